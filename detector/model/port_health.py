"""What one source's samples have shown of one port. These records are stored, so new fields need defaults."""

from datetime import datetime

from msgspec import Struct

from detector.model.links import Medium
from detector.model.samples import Counter, PowerUnit

Levels = tuple[float | None, ...]
"""A level for each lane, lane 1 first."""

DARK_DBM = -30.0
"""A lane at or under this is dark. Receivers lose the signal near -15 dBm, and an unlit monitor reads under this."""


class Burst(Struct, frozen=True, array_like=True, gc=False):
    """What went wrong between two samples. The counters do not say when in between."""

    start: datetime
    end: datetime
    errors: int = 0
    drops: int = 0
    raw_ber: float = 0.0
    """This and `effective_ber` are set only where they were past their limits."""
    effective_ber: float = 0.0


class Gauge(Struct, frozen=True, array_like=True, gc=False):
    """A level for each lane, in dB, where lower is worse. It moves only when a reading differs by more than noise."""

    levels: Levels
    reference: Levels
    reference_at: datetime
    moved_at: datetime
    read_before: datetime | None = None
    """The time of the reading before the one that moved it."""
    low_since: datetime | None = None
    """Since when some lane has been clearly under its reference."""
    wander_db: float = 0.0
    """How much its small step has been widened, because its readings rise and fall by themselves."""


class LinkRate(Struct, frozen=True, array_like=True, gc=False):
    """What a link trained at, the last time that it did. A source may give only one of the two figures."""

    gbps: float | None
    lanes: int | None
    since: datetime
    until: datetime | None = None


class Overheating(Struct, frozen=True, array_like=True, gc=False):
    since: datetime
    peak_c: float
    alarm_c: float


class PortHealth(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """What one source has shown of one port. It stays the same from poll to poll while the port is healthy."""

    up: bool | None = None
    down_since: datetime | None = None
    was_up: bool = False
    has_counters: bool = False
    stuck: tuple[Counter, ...] = ()
    bursts: tuple[Burst, ...] = ()
    """The bursts of the last error window, oldest first."""
    errors_since: datetime | None = None
    """When the errors began that are past their limit now."""
    last_error_at: datetime | None = None
    total_errors: int = 0
    total_drops: int = 0
    reset_at: datetime | None = None
    unplugged_at: datetime | None = None
    congested: bool = False
    """Only in the history that version 1 stored. Congestion is now read from the series."""
    raw_ber: float | None = None
    lane_quality: Gauge | None = None
    """Each lane's raw BER as -10 log10, so that it falls as light does."""
    rx: Gauge | None = None
    tx: Gauge | None = None
    module_serial: str | None = None
    swapped_at: datetime | None = None
    swap_quality: Levels = ()
    """The first `lane_quality` that was measured wholly after the swap."""
    marginal_fec_since: datetime | None = None
    dropped_unseen: bool = False
    """It was never seen up, but has counted a drop, and so did once work."""
    counters_stale: bool = False
    """Its samples go on without the error counters that they had."""
    earlier_bursts: tuple[Burst, ...] = ()
    """Drops, and errors past their limit, that have left the error window. They are kept for a week."""
    earlier_resets: tuple[datetime, ...] = ()
    """The resets before `reset_at`. They show which earlier drops were restarts."""
    came_up: tuple[datetime, datetime] | None = None
    """The times of the samples on either side of the end of its last outage."""
    rates: tuple[LinkRate, ...] = ()
    """Every rate that it has trained at, with the present one last."""
    medium: Medium | None = None
    overheating: Overheating | None = None
    power_unit: PowerUnit | None = None

    @property
    def all_bursts(self) -> tuple[Burst, ...]:
        return self.earlier_bursts + self.bursts

    @property
    def resets(self) -> tuple[datetime, ...]:
        return (*self.earlier_resets, self.reset_at) if self.reset_at else ()


Moment = tuple[datetime, PortHealth]
"""A row of a port's history."""
