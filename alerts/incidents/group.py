"""The third stage: links that have just failed are grouped by cause, and each group is given its incident."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from alerts.incidents.causes import FailureGroup, find_causes
from alerts.incidents.recurrence import note_period
from alerts.incidents.review import Review
from detector.model.grouping import grouped
from detector.model.incidents import (
    Exit,
    ExitReason,
    FailureMode,
    Incident,
    IncidentChange,
    Member,
    MemberState,
    Trouble,
)
from detector.model.shared_parts import PartKind, SharedPart

_ONE_SHIFT = timedelta(hours=8)
"""Faults that traces put at one place within this time share a ticket: a technician takes hours over a panel."""
_MOST_CONFIRMS = 3


def group(review: Review) -> None:
    if not review.must_regroup:
        return
    others = review.lookups.unresolved_incidents({incident.id for incident in review.incidents})
    for incident in others:
        review.index(incident)
    storms = [each for each in (*review.incidents, *others) if each.is_site_wide and _is_going_on(review, each)]
    taken: set[Incident] = set()
    causes = find_causes(dict(_concurrent_failures(review)), review.lookups.links_on)
    _wait_while_spreading(review, causes)
    for cause in causes:
        members = [review.members[link_id] for link_id in sorted(cause.link_ids)]
        if any(member.is_unconfirmed for member in members):
            _place(review, cause, members, storms, taken)


def _concurrent_failures(review: Review) -> Iterator[tuple[int, Trouble]]:
    """The links that are being confirmed, and those that failed near enough in time to have the same cause."""
    # Flapping dates from the first of up to a week's drops, which says nothing of why the link has dropped now.
    waiting = (member for member in review.members.values() if member.is_unconfirmed)
    onsets = sorted(member.since for member in waiting if member.trouble.mode is not FailureMode.FLAPPING)
    for link_id, member in review.members.items():
        if not member.is_failing:
            continue
        # One cause may be learned of twice, since a device that seems to restart is given time to come back.
        if member.is_unconfirmed or _is_recent(review, review.homes[link_id]) or _is_near(member, onsets, review):
            yield link_id, replace(member.trouble, since=member.since)
        # An older page takes in no more links, since that would hide a new failure from on-call.
        elif not member.is_paging and (parts := _lasting_parts(member, review.now - review.homes[link_id].failed_at)):
            yield link_id, replace(member.trouble, parts=parts)


def _is_recent(review: Review, incident: Incident) -> bool:
    return review.now - incident.failed_at < review.together + review.confirm_time


def _is_going_on(review: Review, incident: Incident) -> bool:
    return _is_recent(review, incident) and any(member.state is MemberState.FIRING for member in incident.members)


def _is_near(member: Member, onsets: Sequence[datetime], review: Review) -> bool:
    index = bisect_left(onsets, member.since - review.together)
    return index < len(onsets) and onsets[index] <= member.since + review.together


def _lasting_parts(member: Member, age: timedelta) -> tuple[SharedPart, ...]:
    placed = (part for part in member.trouble.parts if part.is_evidenced)
    return tuple(part for part in placed if part.kind is PartKind.COOLING_CHANGE or age <= _ONE_SHIFT)


def _wait_while_spreading(review: Review, causes: Sequence[FailureGroup]) -> None:
    """Delays confirmation while devices fail one after another, so that one page covers them all."""
    local = (each for each in causes if each.blames_equipment and each.suspects[0].kind is not PartKind.SITE)
    failing = ((cause.mode, review.members[link_id]) for cause in local for link_id in cause.link_ids)
    for members in grouped((mode, member) for mode, member in failing if member.is_unconfirmed).values():
        lull_at = max(member.confirm_at for member in members) - review.confirm_time / 2
        for member in members:
            review.postpone(member, min(lull_at, member.failed_at + _MOST_CONFIRMS * review.confirm_time))


def _place(
    review: Review, cause: FailureGroup, members: Sequence[Member], storms: Sequence[Incident], taken: set[Incident]
) -> None:
    """Moves a group's links into the incident for its cause, which may be new, reopened or open already.

    `taken` has the incidents that larger groups have kept. Those of them not yet notified are not used again.
    """
    confirmed = _confirmed(members, review.now)
    by_home = grouped((review.homes.get(member.link_id), member) for member in members)
    told = [home for home, inside in by_home.items() if home and home.told_at and _accounts_for(home, cause, inside)]
    told += [storm for storm in storms if cause.blames_equipment and storm.mode is cause.mode]
    untold = [home for home in by_home if home and not home.told_at and home not in taken]

    # A link that on-call knows of leaves its incident only once the new cause is confirmed.
    movers = [
        member
        for member in members
        if member.notified is None
        or member.link_id in confirmed
        or (confirmed and not member.is_unconfirmed and review.homes[member.link_id] in told)
    ]
    if not movers:
        return
    now, lead = review.now, movers[0]
    target = (
        min(told, key=lambda each: (not each.alert.is_page, each.id), default=None)
        or (_reopened(review, cause, members) if confirmed else None)
        or min(untold, key=lambda each: (not each.acknowledged_by, each.id), default=None)
        or Incident(opened_at=now, failed_at=now, alert=lead.trouble.alert, link=lead.link, mode=cause.mode, members=[])
    )
    taken.add(target)
    for member in movers:
        if review.homes.get(member.link_id) is not target:
            _move(review, member, target)
    if not target.told_at or (confirmed and 2 * len(members) > len(target.present)):
        target.suspects, target.mode = cause.suspects, cause.mode
    review.incidents[target] = None
    review.confirmed[target] += [review.members[link_id] for link_id in sorted(confirmed)]


def _confirmed(members: Sequence[Member], now: datetime) -> set[int]:
    """Returns the links to notify now. A page includes all unconfirmed links, so that none pages a poll later."""
    waiting = [member for member in members if member.is_unconfirmed]
    due = [member for member in waiting if member.confirm_at <= now]
    is_page = any(member.is_paging for member in due)
    return {member.link_id for member in waiting if due and (is_page or not member.is_paging)}


def _accounts_for(incident: Incident, cause: FailureGroup, inside: Sequence[Member]) -> bool:
    """Whether a notified incident is about this cause. `inside` are those of its links that the cause explains."""
    present, suspects = incident.present, {part.key for part in incident.suspects}
    if len(inside) == len(present) or any(part.key in suspects for part in cause.suspects):
        return True
    if any(member.state is MemberState.FIRING for member in inside):
        return 2 * len(inside) >= sum(member.is_failing for member in present)
    if incident.suspected_part.part.is_cabling and not incident.alert.is_page:
        return any(part.key in suspects and part.is_evidenced for part in inside[0].trouble.parts)
    has_come_back = all(
        member.state is MemberState.RECONFIRMING and member.trouble.mode <= incident.mode for member in inside
    )
    # A switch or the site explains a device that fails again, but not one link.
    return (
        has_come_back
        and cause.mode is not FailureMode.DOWN
        and (cause.blames_equipment or not incident.blames_equipment)
    )


def _reopened(review: Review, cause: FailureGroup, members: Sequence[Member]) -> Incident | None:
    """Reopens and returns the resolved incident of the same fault, if most of its links are back in that trouble."""
    earlier_id, count = Counter(member.returns_from for member in members).most_common(1)[0]
    incident = review.lookups.incident(earlier_id) if earlier_id else None
    if not (incident and incident.resolved_at and incident.told_at) or incident.is_site_wide:
        return None
    was_repaired = any(member.exit and member.exit.was_repaired for member in incident.members)
    if was_repaired or incident.mode is not cause.mode or 2 * count <= max(len(members), len(incident.link_names)):
        return None
    for member in members:
        note_period(member, review.now - incident.resolved_at + review.soak)
        # The incident that opens again was counted among the link's earlier ones.
        member.earlier_incidents = max(0, member.earlier_incidents - 1)
        member.repeat_offender = member.earlier_incidents + 1 >= review.settings.repeat_incidents
    incident.resolved_at = incident.told_at = incident.acknowledged_by = None
    return incident


def _move(review: Review, member: Member, target: Incident) -> None:
    moved = replace(member, state=MemberState.PENDING, notified=None) if member.is_unconfirmed else replace(member)
    if home := review.homes.get(member.link_id):
        review.leave(member, Exit(review.now, ExitReason.MOVED, to_incident=target.id or None))
        # An acknowledgement of a pending incident follows its links to the pending incident that they move to.
        if home.acknowledged_by and not home.told_at and not target.acknowledged_by and not target.told_at:
            target.acknowledged_by = home.acknowledged_by
            target.history += [event for event in home.history if event.change is IncidentChange.ACKNOWLEDGED]
    review.join(moved, target)
