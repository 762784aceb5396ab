"""The one table by which a link's state in its incident changes."""

from enum import Enum, auto

from detector.model.incidents import Exit, Member, MemberState


class MemberEvent(Enum):
    WORSE = auto()
    """Its trouble is worse than on-call was told."""
    SAME = auto()
    """Its trouble is what on-call was told."""
    BETTER = auto()
    """Its trouble is less than on-call was told, or gone."""
    UNEXPLAINED = auto()
    """The incident's cause no longer accounts for its trouble."""
    HELD = auto()
    """A maintenance window holds back what would be a page."""
    NOTIFIED = auto()
    EASED = auto()
    """It has soaked, and lesser trouble remains."""
    EXITED = auto()


_PRESENT = [state for state in MemberState if state is not MemberState.LEFT]

TRANSITIONS: dict[MemberEvent, dict[MemberState, MemberState]] = {
    MemberEvent.WORSE: dict.fromkeys(_PRESENT, MemberState.PENDING),
    MemberEvent.SAME: dict.fromkeys(_PRESENT, MemberState.RECONFIRMING)
    | dict.fromkeys((MemberState.PENDING, MemberState.FIRING), MemberState.FIRING),
    MemberEvent.BETTER: dict.fromkeys(_PRESENT, MemberState.RECOVERING),
    MemberEvent.UNEXPLAINED: {MemberState.FIRING: MemberState.RECONFIRMING},
    MemberEvent.HELD: dict.fromkeys(_PRESENT, MemberState.SUPPRESSED),
    MemberEvent.NOTIFIED: dict.fromkeys((MemberState.PENDING, MemberState.RECONFIRMING), MemberState.FIRING),
    MemberEvent.EASED: {MemberState.RECOVERING: MemberState.FIRING},
    MemberEvent.EXITED: dict.fromkeys(_PRESENT, MemberState.LEFT),
}
"""For each event, the state that follows each state. A pair that is not listed cannot happen."""


def advance(member: Member, event: MemberEvent) -> None:
    """Moves the link to the state that follows the event. Nothing else changes a link's state."""
    member.state = TRANSITIONS[event][member.state]


def leave(member: Member, exit: Exit) -> None:
    advance(member, MemberEvent.EXITED)
    member.exit, member.wait = exit, None
