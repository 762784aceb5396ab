"""A fault that comes back is the same fault, until it is repaired or has been quiet for much longer than its period."""

from datetime import datetime, timedelta

from detector.model.incidents import FailureMode, IncidentKind, LinkFacts, Member, Trouble

LONGEST_PERIOD = timedelta(days=3)
"""Trouble that returns later than this is a new fault."""
QUIET_PERIODS = 3

_INTERMITTENT = (IncidentKind.FLAPPING, IncidentKind.FALLING_LIGHT, IncidentKind.RAW_BER_DRIFT)
_OVER_A_DAY = timedelta(hours=26)
"""The least quiet time for `_INTERMITTENT` trouble, which follows load and temperature and may return daily."""


def note_trouble(member: Member, trouble: Trouble) -> None:
    if trouble.kind in _INTERMITTENT and not trouble.is_certain:
        member.quiet_s = max(member.quiet_s, _OVER_A_DAY.total_seconds())


def note_return(member: Member, facts: LinkFacts, trouble: Trouble, now: datetime) -> None:
    if member.improved_at and _can_recur(trouble) and not is_repaired_since(member.improved_at, member, facts):
        note_period(member, now - min(member.improved_at, member.soak_from or member.improved_at))
    member.improved_at = None


def note_period(member: Member, period: timedelta) -> None:
    if period <= LONGEST_PERIOD:
        member.quiet_s = max(member.quiet_s, QUIET_PERIODS * period.total_seconds())


def may_be_same_fault(facts: LinkFacts, trouble: Trouble, now: datetime) -> bool:
    """Whether this may be the fault of the incident that the link last left, come back."""
    left_at, last_repair_at = facts.last_left_at, facts.assessment.last_repair_at
    if left_at is None or now - left_at > LONGEST_PERIOD or not _can_recur(trouble):
        return False
    return last_repair_at is None or last_repair_at < left_at


def repaired_at(member: Member, facts: LinkFacts) -> datetime | None:
    """When the link was last repaired. A measured fault that has cleared counts, even with no repair on record."""
    return max(filter(None, (facts.assessment.last_repair_at, member.mended_at)), default=None)


def is_repaired_since(moment: datetime, member: Member, facts: LinkFacts) -> bool:
    return (at := repaired_at(member, facts)) is not None and at >= moment


def _can_recur(trouble: Trouble) -> bool:
    return not trouble.is_certain and trouble.mode is not FailureMode.DOWN
