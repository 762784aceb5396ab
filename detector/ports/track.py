"""What is kept of one port between its samples: its health, and the readings that the next is held against."""

from datetime import datetime

from msgspec import Struct

from detector.model.port_health import PortHealth
from detector.model.samples import Counter, ModuleLimits, PortSample

PHYSICAL_COUNTERS = (
    Counter.SYMBOL_ERRORS,
    Counter.RCV_ERRORS,
    Counter.LINK_ERROR_RECOVERY,
    Counter.LOCAL_LINK_INTEGRITY,
    Counter.LINK_DOWNED,
)
WATCHED_COUNTERS = (*PHYSICAL_COUNTERS, Counter.BUFFER_OVERRUNS, Counter.MODULE_UNPLUG, Counter.XMIT_DISCARDS)
_NO_COUNTS = (None,) * len(WATCHED_COUNTERS)
DROPS = WATCHED_COUNTERS.index(Counter.LINK_DOWNED)


class BitCounts(Struct, frozen=True, array_like=True, gc=False):
    """The reading from which a port's next rates are measured."""

    at: datetime
    bits: int | None
    raw: int | None
    effective: int | None
    lanes: tuple[int | None, ...]


class FecCounts(Struct, frozen=True, array_like=True, gc=False):
    at: datetime
    codewords: int
    marginal: int
    """Counts the codewords in the top quarter of the bins, which FEC only just corrected."""
    usual_share: float
    """The share of codewords that were marginal, from the clearing of the counters to the first sample."""


class PortTrack(Struct, array_like=True, gc=False):
    """One port's health and last readings. It is stored by position, so new fields go last."""

    first_at: datetime
    seen_at: datetime
    health: PortHealth = PortHealth()
    aliases: tuple[str, ...] = ()
    missing: bool = False
    """Its device is still polled, but the polls no longer include this port."""
    counts: tuple[int | None, ...] = _NO_COUNTS
    counted_at: datetime | None = None
    has_rates: bool = False
    waits: int | None = None
    congested_at: datetime | None = None
    """This and `waits` only hold their places in the tracks that version 1 stored."""
    bits: BitCounts | None = None
    light_at: datetime | None = None
    saved_at: datetime | None = None
    unsaved: bool = False
    fec: FecCounts | None = None
    state_at: datetime | None = None
    received: tuple[datetime, int] | None = None
    """A count that rises only while the link is up, from the last sample that had no state."""
    latest: PortSample | None = None
    """Every value as last sent, for a source that sends only changes."""
    sample: PortSample | None = None
    """Its newest sample. None where that is in the feed's newest poll and was not judged."""
    alarms: tuple[str | None, ModuleLimits | None, bool] | None = None
    """The tool's advice, the module's limits, and whether a lane is past them."""
    trained_at: datetime | None = None
    """The time of the last sample at which it had dropped, was down or had just come up."""

    def extend_to(self, at: datetime) -> None:
        """Moves its times on to a later sample that gave the same fields as the last one, and showed nothing new."""
        last, self.seen_at, self.sample = self.seen_at, at, None
        if self.counted_at == last:
            self.counted_at, self.has_rates = at, True
        if self.light_at == last:
            self.light_at = at
        if self.state_at == last:
            self.state_at = at

    @property
    def awaits_swap_rates(self) -> bool:
        return bool(self.health.swapped_at and not self.health.swap_quality)

    @property
    def state_read_at(self) -> datetime | None:
        """When the state was last read. Version 1 did not store that, so its tracks use the last sample's time."""
        return self.state_at or (None if self.health.up is None else self.seen_at)

    @property
    def undated_errors(self) -> int:
        """The errors in a port's only sample. With no earlier count to subtract, they may be years old."""
        return 0 if self.has_rates else physical_errors([count or 0 for count in self.counts])


def track_key(sample: PortSample) -> str:
    """A port's key in its feed. It includes the GUID, since a replaced adapter keeps its name but has new counters."""
    return f"{sample.port}@{sample.guid}" if sample.guid else sample.port


def physical_errors(counts: list[int]) -> int:
    """Totals the errors that a fiber can cause. A bad symbol also spoils a packet, so the two count once."""
    symbol, receive, recovery, integrity, _, overruns, *_ = counts
    return max(symbol, receive - overruns) + recovery + integrity
