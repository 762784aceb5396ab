"""The last stage: what on-call is told of each incident. Its history is the record, and notices are made from that."""

from collections.abc import Sequence
from datetime import datetime

from alerts.incidents.causes import STORM_LINKS, own_suspects
from alerts.incidents.confirm import stragglers
from alerts.incidents.review import Review
from alerts.incidents.transitions import MemberEvent
from detector.model.incidents import (
    Alert,
    ExitReason,
    FailureMode,
    Incident,
    IncidentChange,
    IncidentEvent,
    Member,
    MemberState,
    Urgency,
)
from detector.model.shared_parts import PartKind

_MAX_JOIN_EVENTS = 50
_OUTGROWN_BY = 4


def notify(review: Review) -> None:
    for incident in list(review.incidents):
        incident.version_1_page = None
        if not incident.present:
            _close(incident, review.now)
            continue
        # A link that was regrouped before anyone heard of it was never in this incident.
        incident.members = [each for each in incident.members if each.notified or not each.has_moved]
        present = sorted(incident.present, key=Member.rank)
        if len(incident.members) == 1:
            incident.suspects = own_suspects(present[0].trouble.parts)
        if confirmed := review.confirmed.get(incident):
            _tell(review, incident, sorted(confirmed, key=Member.rank))
        elif not incident.told_at:
            _name_alert(incident, present[0])
        if incident.told_at and incident.alert.is_page and not any(each.is_paged or each.is_paging for each in present):
            _alert(incident, present[0], IncidentChange.EASED, review.now)
        due = (stragglers(incident, review.together)[0], *(member.due_at for member in present))
        incident.due_at = min(filter(None, due), default=None)


def _tell(review: Review, incident: Incident, confirmed: Sequence[Member]) -> None:
    if not incident.told_at:
        _alert(incident, confirmed[0], IncidentChange.OPENED, review.now)
    elif news := _not_yet_covered(review, incident, incident.told_at, confirmed):
        incident.acknowledged_by = None
        _alert(incident, news[0], IncidentChange.ESCALATED, review.now)
    elif (joined := sum(each.notified is None for each in confirmed)) and len(incident.history) < _MAX_JOIN_EVENTS:
        incident.history.append(IncidentEvent(review.now, IncidentChange.JOINED, link_count=joined))
    for member in confirmed:
        review.apply(member, MemberEvent.NOTIFIED)
        member.notified, member.needs_page_since = member.trouble.alert, None
        if member.is_paging or not incident.alert.is_page:
            incident.failed_at = max(incident.failed_at, member.failed_at)


def _not_yet_covered(
    review: Review, incident: Incident, told_at: datetime, confirmed: Sequence[Member]
) -> list[Member]:
    """The links whose trouble the last page or ticket does not cover."""
    paging = [member for member in confirmed if member.is_paging]
    if not incident.alert.is_page or _has_outgrown_its_page(incident, paging):
        return paging
    is_going_on = any(member.state is MemberState.FIRING and member.is_paging for member in incident.members)
    known = {member.notified for member in incident.present if member.notified}

    def is_news(member: Member) -> bool:
        if member.needs_page_since and told_at < member.needs_page_since:
            return True
        # Someone just paged will see it get worse without a second page, unless the first was for the whole site.
        if member.failed_at - told_at <= review.together:
            return incident.is_site_wide and member.trouble.exceeds(incident.alert)
        # Links join or come back with no notice, so a later failure of theirs may be the first of its kind.
        if member.failed_at - incident.failed_at <= review.together:
            return all(map(member.trouble.exceeds, known))
        if member.notified is None:
            return member.trouble.exceeds(incident.alert) or not is_going_on
        return member.trouble.exceeds(member.notified)

    return list(filter(is_news, paging))


def _has_outgrown_its_page(incident: Incident, paging: Sequence[Member]) -> bool:
    """Whether on-call heard of a link or a host, and since then a switch or the site has gone."""
    if not (incident.is_site_wide or (incident.blames_equipment and incident.mode is FailureMode.DOWN)):
        return False
    last = next(event for event in reversed(incident.history) if event.alert)
    if last.suspect and (last.suspect.kind is PartKind.SITE or last.suspect.key == incident.suspects[0].key):
        return False
    has_grown = _failing(incident) >= max(STORM_LINKS, _OUTGROWN_BY * last.link_count)
    # A device that went silent is learned of late, so it may have gone before the last page and still be news.
    return has_grown and any(
        member.since > last.at or any(each.is_silent for each in member.trouble.parts) for member in paging
    )


def _alert(incident: Incident, lead: Member, change: IncidentChange, now: datetime) -> None:
    _name_alert(incident, lead)
    incident.told_at = now
    incident.paged |= incident.alert.is_page
    suspect = next(iter(incident.suspects), None)
    incident.history.append(
        IncidentEvent(now, change, alert=incident.alert, suspect=suspect, link_count=_failing(incident))
    )


def _name_alert(incident: Incident, lead: Member) -> None:
    incident.alert = Alert(lead.trouble.kind, Urgency.PAGE if lead.is_paging else Urgency.TICKET)
    incident.link = lead.link


def _close(incident: Incident, now: datetime) -> None:
    exits = [member.exit for member in reversed(incident.members) if member.exit]
    last = max(exits, key=lambda exit: (exit.at, exit.reason is ExitReason.RECOVERED))
    incident.resolved_at, incident.due_at = now, None
    incident.history.append(IncidentEvent(now, IncidentChange.RESOLVED, exit=last))


def _failing(incident: Incident) -> int:
    return sum(member.is_failing for member in incident.members)
