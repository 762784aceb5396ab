"""What one line of evidence says about a link. An assessment combines these."""

from collections.abc import Collection
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from detector.assess.evidence.context import SIDES
from detector.model.actions import Action
from detector.model.assessment import HURT_TRAFFIC, Cause, Condition, Confidence, State
from detector.model.links import Side
from detector.model.port_health import Burst
from detector.model.reasons import Reason
from detector.model.reasons.causes import DevicesSilent
from detector.model.reasons.symptoms import SymptomReason

_TRENDS = frozenset({Condition.FALLING_LIGHT, Condition.RAW_BER_DRIFT})


class Symptom(Struct, frozen=True, gc=False):
    """Trouble that the ports show. Its diagnosis makes an indication of it."""

    condition: Condition
    reason: SymptomReason
    since: datetime
    seen_at: datetime
    """The newest sample that could have shown it to be over."""
    receiver: Side | None = None
    """The end whose receiver shows it, or None where it is the whole link's."""
    lanes: tuple[int, ...] = ()
    """The optical lanes that show it. Its reason gives errors by host lane, as the tools do."""
    bursts: tuple[Burst, ...] = ()
    has_worked: bool = True
    """False for a port that was never up, and so may never have been powered."""
    awaits_samples: bool = False
    """The next sample from any source may end it."""

    @property
    def receivers(self) -> tuple[Side, ...]:
        return (self.receiver,) if self.receiver else SIDES

    @property
    def near_end(self) -> Side:
        """The end at which a technician should start."""
        return self.receiver or Side.A

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """The conditions that it gives the link: none for a port that was never up."""
        return (self.condition,) if self.has_worked else ()

    def is_on(self, lanes: Collection[int]) -> bool:
        """Whether it may be on one of these lanes."""
        return any(lane in self.lanes or not self.lanes for lane in lanes)


class Indication(Struct, frozen=True, gc=False):
    state: State = State.HEALTHY
    reason: Reason | None = None
    action: Action | None = None
    conditions: tuple[Condition, ...] = ()
    cause: Cause | None = None
    confidence: Confidence | None = None
    cause_reason: Reason | None = None
    """What points to the cause, where the findings and the symptoms do not show it by themselves."""
    is_hint: bool = False
    """It names the cause only where nothing else does."""
    needs_retest: bool = False
    since: datetime | None = None
    look_again_at: datetime | None = None
    awaits_samples: bool = False

    @property
    def hurts_traffic(self) -> bool:
        return self.state is State.DOWN or not HURT_TRAFFIC.isdisjoint(self.conditions)

    @property
    def is_trend(self) -> bool:
        return not _TRENDS.isdisjoint(self.conditions)

    def precedence(self) -> tuple[bool, ...]:
        """A sort key: the highest gives the link its cause and action. What hurts traffic outranks what only might."""
        is_explained = self.cause not in (None, Cause.UNDETERMINED) or isinstance(self.reason, DevicesSilent)
        return (
            Condition.BREAK in self.conditions,
            self.hurts_traffic,
            is_explained and not self.is_hint,
            self.is_trend,
            self.cause is not None,
            Condition.NO_BASELINE not in self.conditions,
        )


def blame(cause: Cause, confidence: Confidence, action: Action, why: Reason | None = None, **flags: bool) -> Indication:
    """A diagnosis: what is behind a symptom, and what to do about it."""
    return replace(Indication(action=action, cause=cause, confidence=confidence, cause_reason=why), **flags)


def hint(cause: Cause, reason: Reason, since: datetime | None) -> Indication:
    return Indication(State.WATCH, reason, cause=cause, confidence=Confidence.LOW, is_hint=True, since=since)
