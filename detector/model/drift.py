"""What a link's own history says of its lanes. These records are stored, so new fields need defaults."""

from datetime import datetime, timedelta
from enum import StrEnum

from msgspec import Struct

from detector.model.links import Side

SAME_ONSET = timedelta(hours=12)
"""Drifts that begin this close together count as simultaneous, since a slow one's start is known no better."""


class Signal(StrEnum):
    """What is followed over time. Each is expressed so that higher is worse."""

    LOSS = "loss"
    """The far end's Tx less this end's Rx, in dB."""
    RX = "rx"
    """Minus the Rx in dBm. It stands in for the loss where the far end's Tx is missing or too coarse."""
    TX = "tx"
    """Minus the Tx in dBm."""
    BIAS = "bias"
    """The logarithm to base 10 of the laser's current in mA."""
    BER = "ber"
    """The logarithm to base 10 of the raw BER."""


LIGHT_SIGNALS = (Signal.LOSS, Signal.RX)


class LaneBaseline(Struct, frozen=True, array_like=True, gc=False):
    """The usual level of one signal, in the signal's unit, at the temperatures that the modules last had."""

    side: Side
    source: str
    signal: Signal
    lane: int
    """Lanes count from 1, and 0 is the whole port."""
    level: float
    limit: float
    """The change that counts as drift on this lane."""
    scatter: float
    """The standard deviation of one hour's reading."""
    change: float
    """How much worse than `level` the last day was."""


class Drift(Struct, frozen=True, gc=False):
    """A signal that has left its baseline."""

    baseline: LaneBaseline
    since: datetime
    change: float
    per_day: float | None = None
    """How fast it is getting worse, or None where it no longer is."""


class Forecast(Struct, frozen=True, gc=False):
    """When the raw BER of one end will reach its limit."""

    side: Side
    at: datetime
    """The time of the last reading that it rests on."""
    raw_ber: float
    earliest: datetime
    latest: datetime

    def days_left(self, now: datetime) -> tuple[float, float]:
        earliest, latest = ((at - now) / timedelta(days=1) for at in (self.earliest, self.latest))
        return round(max(earliest, 0.0), 1), round(max(latest, 0.1), 1)


class LevelChange(Struct, frozen=True, gc=False):
    """One signal on either side of a moment, both at the same temperatures, in the signal's unit."""

    side: Side
    signal: Signal
    lane: int
    before: float
    after: float
    limit: float
    """A smaller change than this may be the lane's own scatter or a re-mated connector."""
    usual: float
    """The lane's baseline."""

    @property
    def change(self) -> float:
        return self.after - self.before

    @property
    def is_usual_after(self) -> bool:
        return self.after - self.usual < self.limit / 2

    @property
    def is_halved(self) -> bool:
        return self.after - self.usual < (self.before - self.usual) / 2


class WorkEffect(Struct, frozen=True, gc=False):
    """What a repair or a module swap did."""

    at: datetime
    level: LevelChange
    """The signal and the lane that say most about it."""
    worked: bool | None
    """Whether it cured the fault. None where nothing was wrong before."""
    side: Side | None = None
    """The end whose module was swapped."""


class LinkHistory(Struct, frozen=True, kw_only=True, gc=False):
    baselines: tuple[LaneBaseline, ...] = ()
    drifts: tuple[Drift, ...] = ()
    forecast: Forecast | None = None
    repair: WorkEffect | None = None
    """The effect of the last repair, once there are readings on both sides of it."""
    swap: WorkEffect | None = None
    """The same for the last module swap."""
    has_unnamed_swap: bool = False
    """A module with no serial number was swapped, so the link's first readings are of another one."""
    first_at: datetime | None = None
    last_at: datetime | None = None
    """These two are the times of the readings that it was learned from."""
    restarts: tuple[datetime, ...] = ()
    """The repairs, swaps and new references that were known then. Another one puts all of this out of date."""

    @property
    def light_fell_at(self) -> datetime | None:
        return min((each.since for each in self.drifts if each.baseline.signal in LIGHT_SIGNALS), default=None)

    def by_lane(self, side: Side, source: str, *signals: Signal) -> dict[int, LaneBaseline]:
        own = (each for each in self.baselines if each.side is side and each.source == source)
        return {each.lane: each for each in own if each.signal in signals}

    def drifting(self, side: Side, *signals: Signal) -> list[Drift]:
        return [each for each in self.drifts if each.baseline.side is side and each.baseline.signal in signals]
