"""The second stage: compares each link's trouble with what on-call was told. New trouble must last to count."""

from datetime import datetime, timedelta

from alerts.incidents.recurrence import may_be_same_fault, note_return, note_trouble, repaired_at
from alerts.incidents.review import Review
from alerts.incidents.transitions import MemberEvent
from detector.model.incidents import (
    Exit,
    ExitReason,
    FailureMode,
    Incident,
    IncidentKind,
    LinkFacts,
    Member,
    MemberState,
    Trouble,
)

_SEEN_WITHIN = timedelta(minutes=2)
"""An outage this soon after a maintenance window counts as left by it, since it is first seen a poll late."""
_MOSTLY_BACK = 0.75


def confirm(review: Review) -> None:
    for link_id, (facts, trouble) in review.observations.items():
        if trouble and trouble.mode is FailureMode.PAST and link_id in review.members:
            review.leave(review.members[link_id], Exit(review.now, ExitReason.MOVED))
        if member := review.members.get(link_id):
            _follow(review, member, facts, trouble)
        elif trouble:
            review.members[link_id] = member = _new_member(review, facts, trouble)
            _start_confirming(review, member, facts, trouble)
            _record(member, facts, trouble)
    for incident in review.incidents:
        due_at, left_behind = stragglers(incident, review.together)
        for member in left_behind if due_at and due_at <= review.now else ():
            review.apply(member, MemberEvent.UNEXPLAINED)
            member.failed_at = member.confirm_at = review.now
    review.must_regroup |= any(
        member.is_unconfirmed and member.confirm_at <= review.now for member in review.members.values()
    )


def stragglers(incident: Incident, grace: timedelta) -> tuple[datetime | None, list[Member]]:
    """The links that stay down after their switch, rack or site is back, and when that becomes a fault of their own."""
    if not incident.blames_equipment or incident.mode is not FailureMode.DOWN:
        return None, []
    back_at = [member.improved_at for member in incident.members if member.improved_at]
    if not back_at or len(back_at) < _MOSTLY_BACK * len(incident.members):
        return None, []
    last_back_at, firing = max(back_at), (each for each in incident.members if each.state is MemberState.FIRING)
    left_behind = [each for each in firing if each.trouble.mode is FailureMode.DOWN and each.failed_at < last_back_at]
    return last_back_at + grace if left_behind else None, left_behind


def _follow(review: Review, member: Member, facts: LinkFacts, trouble: Trouble | None) -> None:
    incident, was = review.homes[member.link_id], member.state
    event = _event(review, incident, member, facts, trouble)
    review.apply(member, event)
    if member.fault and not member.mended_at and not (trouble and trouble.fault):
        member.mended_at = facts.assessed_at
    if event is MemberEvent.BETTER and was is not MemberState.RECOVERING:
        member.improved_at = review.now
    if trouble is None:
        if not member.is_clear and member.trouble.mode is not FailureMode.PAST:
            member.soak_from = member.wait = None
        member.is_clear = True
        return
    # Worse trouble that was measured need not wait for the lesser trouble to be confirmed.
    is_overtaken = trouble.is_certain and (trouble.is_page if member.is_clear else trouble.exceeds(member.trouble))
    if member.is_unconfirmed and (member.state is not was or is_overtaken):
        _start_confirming(review, member, facts, trouble)
        if member.state is MemberState.RECONFIRMING:
            _reconfirm(review, incident, member, facts, trouble, was)
        note_return(member, facts, trouble, review.now)
    if member.state is not MemberState.RECOVERING:
        member.soak_from = member.wait = None
    _record(member, facts, trouble)


def _event(
    review: Review, incident: Incident, member: Member, facts: LinkFacts, trouble: Trouble | None
) -> MemberEvent:
    if trouble is None or (member.notified and member.notified.exceeds(trouble)):
        return MemberEvent.BETTER
    if member.notified is None or trouble.exceeds(member.notified):
        return MemberEvent.WORSE
    if member.state is MemberState.FIRING and (
        _has_own_fault(review, incident, member, facts, trouble) or _broke_after_repair(member, facts, trouble)
    ):
        return MemberEvent.UNEXPLAINED
    return MemberEvent.SAME


def _has_own_fault(review: Review, incident: Incident, member: Member, facts: LinkFacts, trouble: Trouble) -> bool:
    """Whether a link in an equipment incident has a fault of its own, which hours in that incident would hide."""
    if not incident.blames_equipment or not trouble.is_page:
        return False
    dropped_at = facts.assessment.last_error_at
    flaps_on = trouble.mode is FailureMode.FLAPPING and dropped_at and dropped_at > incident.failed_at + review.together
    return trouble.mode > max(member.trouble.mode, incident.mode) or bool(flaps_on)


def _broke_after_repair(member: Member, facts: LinkFacts, trouble: Trouble) -> bool:
    """Whether the link was repaired and broke again since the last pass, as can happen where no server runs."""
    mended_at, findings = facts.assessment.last_repair_at, facts.assessment.optics.findings
    if trouble.kind is not IncidentKind.BREAK or not (member.fault and mended_at and findings):
        return False
    return member.fault.seen_at <= mended_at < findings[0].first_seen


def _start_confirming(review: Review, member: Member, facts: LinkFacts, trouble: Trouble) -> None:
    ended_at = facts.window_ends_at
    is_left_down = trouble.is_outage and ended_at is not None and trouble.since <= ended_at + _SEEN_WITHIN
    member.since, member.failed_at = trouble.since, review.now
    member.needs_page_since = ended_at if is_left_down else None
    member.confirm_at = min(facts.assessed_at, review.now)
    if not (trouble.is_certain or is_left_down):
        member.confirm_at += review.confirm_time
    review.must_regroup = True


def _reconfirm(
    review: Review, incident: Incident, member: Member, facts: LinkFacts, trouble: Trouble, was: MemberState
) -> None:
    """Marks returning trouble to page again, if it follows a repair or is a new outage."""
    if member.needs_page_since:
        return
    last_repair_at = repaired_at(member, facts)
    if trouble.is_outage and was is not MemberState.FIRING:
        member.needs_page_since = member.improved_at
        is_repaired = last_repair_at and incident.told_at and last_repair_at >= incident.told_at
        if not (is_repaired or trouble.is_certain or incident.blames_equipment):
            # It may be the same fault coming and going, so it must stay down for longer this time.
            member.confirm_at = min(facts.assessed_at, review.now) + max(review.together, review.confirm_time)
    elif was is not MemberState.FIRING or trouble.kind is IncidentKind.BREAK:
        member.needs_page_since = last_repair_at


def _new_member(review: Review, facts: LinkFacts, trouble: Trouble) -> Member:
    return Member(
        link_id=facts.link.id,
        link=facts.link.name,
        title=facts.link.title,
        state=MemberState.PENDING,
        trouble=trouble,
        since=trouble.since,
        failed_at=review.now,
        confirm_at=review.now,
        earlier_incidents=facts.earlier_incidents,
        repeat_days=review.settings.repeat_days,
        repeat_offender=facts.earlier_incidents + 1 >= review.settings.repeat_incidents,
        returns_from=facts.last_incident_id if may_be_same_fault(facts, trouble, review.now) else None,
    )


def _record(member: Member, facts: LinkFacts, trouble: Trouble) -> None:
    member.link, member.title = facts.link.name, facts.link.title
    member.trouble, member.is_clear, member.needs_retest = trouble, False, facts.assessment.needs_retest
    if trouble.fault:
        member.fault, member.mended_at = trouble.fault, None
    note_trouble(member, trouble)
