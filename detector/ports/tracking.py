"""What each event means for one port's health."""

from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from detector.model.fabric_settings import FabricSettings
from detector.model.port_health import Burst, Gauge, Levels, LinkRate, Overheating, PortHealth
from detector.model.power_units import restate_as_dbm
from detector.model.samples import MEASURED_BER, Counter, ModuleLimits, PortSample, PowerUnit
from detector.ports.bit_errors import USUAL_LANES, BitCounts
from detector.ports.bursts import ERRORS_A_RESTART, ERRORS_A_TRAINING, add_burst, add_reset, age_bursts
from detector.ports.fec import FecCounts, fec_counts, is_marginal
from detector.ports.gauges import LIGHT_STEPS, QUALITY_STEPS, is_dark, read_gauge

_PHYSICAL = (
    Counter.SYMBOL_ERRORS,
    Counter.RCV_ERRORS,
    Counter.LINK_ERROR_RECOVERY,
    Counter.LOCAL_LINK_INTEGRITY,
    Counter.LINK_DOWNED,
)
_WATCHED = (*_PHYSICAL, Counter.BUFFER_OVERRUNS, Counter.MODULE_UNPLUG, Counter.XMIT_DISCARDS)
_SPOILED = (Counter.SYMBOL_ERRORS, Counter.RCV_ERRORS, Counter.BUFFER_OVERRUNS)
_NO_COUNTS = (None,) * len(_WATCHED)
_NO_PHYSICAL_COUNTS = (None,) * len(_PHYSICAL)
_DROPS = _WATCHED.index(Counter.LINK_DOWNED)
BER_CLEARS_AT = 0.8
"""The share of its warning level under which a raw BER is no longer past it."""
_LARGEST_RISE = 10**12
"""A larger count can only be a driver's error, and would overflow the totals."""
_SAVE_ERRORS_EVERY = timedelta(minutes=10)
_MOST_RATES = 12
USUAL_ALARM_C = 80.0
"""For a source that does not give the module's own level. NVIDIA states this as the usual one."""
_COOLED_BY_C = 3.0
"""A module that hovers at its alarm level is overheated once, and not with every other poll."""


class ErrorRates(Struct, frozen=True, gc=False):
    start: datetime | None
    """None for a port's first reading, which gives the mean since its counters were cleared."""
    raw: float
    effective: float
    """This and `raw` are 0 where they were not measured."""
    quality_db: Levels
    """Of each lane in use. Where no lane was measured, the port as a whole stands in as its only one."""


class PortTrack(Struct, array_like=True, gc=False):
    """It is stored by position, so new fields go last."""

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
    """Its last sample at which it had dropped, was down or had just come up."""

    def extend_to(self, at: datetime) -> None:
        """For a later sample that gave the same fields as the last one, and showed nothing new."""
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
        return 0 if self.has_rates else _physical_errors([count or 0 for count in self.counts])


def track_key(sample: PortSample) -> str:
    """The key includes the GUID, since a replaced adapter keeps its name but has new counters."""
    return f"{sample.port}@{sample.guid}" if sample.guid else sample.port


def has_bit_errors(sample: PortSample) -> bool:
    return (
        bool(sample.lane_errors) or Counter.RAW_ERRORS in sample.counters or Counter.EFFECTIVE_ERRORS in sample.counters
    )


def shows_traffic(sample: PortSample) -> bool:
    return has_bit_errors(sample) or Counter.LINE_BITS in sample.counters


def _is_past_limits(sample: PortSample) -> bool:
    """Whether a lane's light or bias is at one of its module's own alarm levels, or beyond."""
    return any(
        (low is not None and value <= low) or (high is not None and value >= high)
        for values, (low, high) in zip(
            (sample.rx_dbm, sample.tx_dbm, sample.bias_ma), alarm_levels(sample), strict=True
        )
        for value in values
        if value is not None
    )


def alarm_levels(sample: PortSample) -> tuple[tuple[float | None, float | None], ...]:
    """The lowest and the highest of Rx, Tx and bias."""
    own = sample.limits or ModuleLimits()
    return (own.rx_low_dbm, own.rx_high_dbm), (own.tx_low_dbm, own.tx_high_dbm), (own.bias_low_ma, own.bias_high_ma)


def advance(
    track: PortTrack,
    sample: PortSample,
    rates: ErrorRates | None,
    at: datetime,
    settings: FabricSettings,
    feed_unit: PowerUnit | None,
) -> bool:
    """Updates the track with a sample. Returns whether the port's health should be saved in its history."""
    before, light_before = track.health, track.light_at
    if feed_unit and feed_unit is not before.power_unit and (sample.power_unit or before.rx or before.tx):
        _note_unit(track, feed_unit)
    if sample.raw_ber is not None and not (has_bit_errors(sample) or before.lane_quality):
        _read_stated_ber(track, sample.raw_ber, settings)
    track.sample = sample
    track.alarms = (sample.advice, sample.limits, _is_past_limits(sample)) if sample.advice or sample.limits else None
    if before.congested:
        track.health = replace(track.health, congested=False)
    if sample.module_serial and sample.module_serial != before.module_serial:
        _note_module(track, sample.module_serial, at)
    if sample.medium and sample.medium is not track.health.medium and _may_name_medium(track, sample):
        track.health = replace(track.health, medium=sample.medium)
    if sample.module_c is not None:
        _read_temperature(track, sample.module_c, sample.module_alarm_c or USUAL_ALARM_C, at)
    if sample.rx_dbm or sample.tx_dbm:
        _read_light(track, sample, at, light_before, has_errors=False)
    if sample.up is None:
        _read_traffic(track, sample, at)
    else:
        track.state_at = at
        if sample.up is not before.up:
            _note_state(track, sample.up, at)
    if (sample.rate_gbps or sample.width_lanes or sample.lane_gbps) and track.health.up is not False:
        _read_rate(track, sample, at, before.down_since)
    errors_and_drops = (
        _read_counters(track, sample, at, before.up is False) if sample.counters and at != track.counted_at else None
    )
    if before.up and track.health.up is False and track.counts[_DROPS] is None:
        errors_and_drops = Burst(track.seen_at, at, errors_and_drops.errors if errors_and_drops else 0, 1)
    excess, dropped = None, bool(errors_and_drops and errors_and_drops.drops)
    if has_trained := dropped or False in (before.up, track.health.up):
        track.trained_at = at
    if rates:
        excess = _read_bit_errors(track, sample, rates, at, settings)
    has_ber_moved = before.lane_quality and track.health.lane_quality is not before.lane_quality
    has_errors = errors_and_drops or excess or before.bursts or has_ber_moved
    if has_errors and (sample.rx_dbm or sample.tx_dbm):
        # A small loss of light tells whether the fiber is their cause, and so cannot wait for the half hour.
        _read_light(track, sample, at, light_before, has_errors=True)
    if sample.fec_bins:
        _read_fec_bins(track, sample, at, has_trained, settings)
    if track.counted_at != at or before.counters_stale:
        _note_stale_counters(track, at, settings)
    is_notable = track.health is not before or track.saved_at is None
    track.seen_at, track.missing = at, False

    if errors_and_drops or excess:
        for burst in filter(None, (excess, errors_and_drops)):
            track.health = add_burst(track.health, burst, settings)
        track.unsaved = True
    if is_notable or (track.unsaved and track.saved_at and at - track.saved_at >= _SAVE_ERRORS_EVERY):
        track.saved_at, track.unsaved = at, False
        return True
    if (before.bursts or before.earlier_bursts) and not track.unsaved:
        track.health = age_bursts(track.health, track.counted_at or at, settings)
    return False


def _note_module(track: PortTrack, serial: str, at: datetime) -> None:
    is_swap, health = bool(track.health.module_serial), replace(track.health, module_serial=serial)
    # The BER's reference stays: it is what the new module is checked against.
    track.health = replace(health, swapped_at=at, rx=None, tx=None, swap_quality=()) if is_swap else health
    if is_swap:
        track.health = replace(track.health, medium=None, overheating=None)


def _may_name_medium(track: PortTrack, sample: PortSample) -> bool:
    """A driver's guess at the port's type does not overrule what was read from the module."""
    return bool(sample.module_serial or not (track.health.module_serial and track.health.medium))


def _note_unit(track: PortTrack, unit: PowerUnit) -> None:
    """Once a feed turns out to be in dBm, what was taken for milliwatts is put right."""
    track.health = health = replace(track.health, power_unit=unit)
    if unit is PowerUnit.DBM:
        track.health = replace(health, rx=restate_as_dbm(health.rx), tx=restate_as_dbm(health.tx))


def _read_temperature(track: PortTrack, module_c: float, alarm_c: float, at: datetime) -> None:
    heat = track.health.overheating
    if heat and module_c <= alarm_c - _COOLED_BY_C:
        track.health = replace(track.health, overheating=None)
    elif module_c >= (heat.peak_c + 1 if heat else alarm_c):
        track.health = replace(track.health, overheating=Overheating(heat.since if heat else at, module_c, alarm_c))


def _read_traffic(track: PortTrack, sample: PortSample, at: datetime) -> None:
    """A port that has received bits was up at some time since the sample before, though neither says so."""
    track.state_at = track.state_read_at
    counters = sample.counters
    count = (
        counters.get(Counter.RAW_ERRORS)
        or max(filter(None, sample.lane_errors), default=0)
        or counters.get(Counter.LINE_BITS)
    )
    if count is None:
        return
    earlier, track.received = track.received, (at, count)
    if not earlier or count <= earlier[1] or (track.state_at and earlier[0] < track.state_at):
        return
    if track.health.up is not False:
        track.state_at = earlier[0]
    elif not _has_unchanged_state(track):
        track.state_at = earlier[0]
        _note_state(track, True, at)


def _has_unchanged_state(track: PortTrack) -> bool:
    """A source that sends only changes confirms the last state by leaving it out."""
    return bool(track.latest and track.latest.up is not None)


def _read_rate(track: PortTrack, sample: PortSample, at: datetime, was_down_since: datetime | None) -> None:
    rates, lanes = track.health.rates, sample.width_lanes
    gbps = sample.rate_gbps or (sample.lane_gbps and sample.lane_gbps * (lanes or USUAL_LANES)) or None
    if rates:
        if (rates[-1].gbps, rates[-1].lanes) == (gbps, lanes):
            return
        earlier = (rate for rate in rates[-_MOST_RATES:-1] if (rate.gbps, rate.lanes) != (gbps, lanes))
        rates = (*earlier, replace(rates[-1], until=was_down_since or at))
    track.health = replace(track.health, rates=(*rates, LinkRate(gbps, lanes, at)))


def _note_state(track: PortTrack, up: bool, at: datetime) -> None:
    if up and track.health.down_since:
        track.health = replace(track.health, came_up=(track.seen_at, at))
    if up and track.health.down_since and track.health.was_up:
        track.health = replace(track.health, last_error_at=at)
    track.health = replace(track.health, up=up, down_since=None if up else at, was_up=up or track.health.was_up)


def _read_light(track: PortTrack, sample: PortSample, at: datetime, before: datetime | None, has_errors: bool) -> None:
    health = track.health
    rx, tx = (
        read_gauge(gauge, levels, at, before, LIGHT_STEPS, has_errors=has_errors) if levels else gauge
        for gauge, levels in ((health.rx, sample.rx_dbm), (health.tx, sample.tx_dbm))
    )
    track.light_at = at
    if rx is not health.rx or tx is not health.tx:
        track.health = replace(health, rx=rx, tx=tx)
    # Where the source gives no state, as `ethtool -m` does not, a receiver that goes wholly dark is a port down.
    if sample.up is None and rx and health.rx and not _has_unchanged_state(track):
        if rx is not health.rx and is_dark(rx) != is_dark(health.rx):
            track.health, track.state_at = replace(track.health, was_up=True), at
            if track.health.up is not (up := not is_dark(rx)):
                _note_state(track, up, at)
        elif health.up is False and sample.rx_dbm and is_dark(rx):
            track.state_at = at


def _read_counters(track: PortTrack, sample: PortSample, at: datetime, was_down: bool) -> Burst | None:
    counts = tuple(map(sample.counters.get, _WATCHED))
    burst = None
    if sample.stuck or track.health.stuck:
        _note_stuck(track, sample)
    if counts != track.counts:
        if _has_physical(track.counts) and not _has_physical(counts):
            return None
        burst = _count_rises(track, counts, at, was_down)
    track.has_rates, track.counted_at = track.counted_at is not None, at
    return burst


def _has_physical(counts: tuple[int | None, ...]) -> bool:
    return counts[: len(_PHYSICAL)] != _NO_PHYSICAL_COUNTS


def _note_stuck(track: PortTrack, sample: PortSample) -> None:
    """A stuck counter stays stuck until a sample gives a value for it."""
    was = track.health.stuck
    stuck = tuple(each for each in _PHYSICAL if each in (sample.stuck if each in sample.counters else was))
    if stuck != was:
        track.health = replace(track.health, stuck=stuck)


def _note_stale_counters(track: PortTrack, at: datetime, settings: FabricSettings) -> None:
    is_stale = (at - (track.counted_at or at)).total_seconds() >= settings.stale_after_s
    if track.health.has_counters and is_stale != track.health.counters_stale:
        track.health = replace(track.health, counters_stale=is_stale)


def _count_rises(track: PortTrack, counts: tuple[int | None, ...], at: datetime, was_down: bool) -> Burst | None:
    if not track.health.has_counters and _has_physical(counts):
        track.health = replace(track.health, has_counters=True)
    if track.counted_at is None:
        track.counts = counts
        if track.health.up is False and counts[_DROPS]:
            track.health = replace(track.health, dropped_unseen=True)
        return None
    pairs = list(zip(track.counts, counts, strict=True))
    rises = [0 if old is None or new is None else min(new - old, _LARGEST_RISE) for old, new in pairs]
    track.counts = tuple([old if new is None else new for old, new in pairs])
    if min(rises) < 0:
        # A counter that falls was reset, and has not wrapped. A few errors since then may be from link training.
        track.health = add_reset(track.health, at)
        rises = [
            rise if rise >= 0 else _errors_since_reset(counter, count or 0, track)
            for counter, rise, count in zip(_WATCHED, rises, counts, strict=True)
        ]
    *_, drops, _, unplugs, _ = rises
    if unplugs:
        track.health = replace(track.health, unplugged_at=at)
    errors = _physical_errors(rises)
    if errors <= ERRORS_A_TRAINING * max(drops, was_down):
        errors = 0
    return Burst(track.counted_at, at, errors, drops) if errors or drops else None


def _errors_since_reset(counter: Counter, count: int, track: PortTrack) -> int:
    """A fall to a saturated value is no reset: the source has read a narrow counter in place of its wide copy."""
    is_telling = counter in _SPOILED and count > ERRORS_A_RESTART and counter not in track.health.stuck
    return min(count, _LARGEST_RISE) * is_telling


def _physical_errors(counts: list[int]) -> int:
    """A bad symbol also spoils a packet, and a buffer overrun is a receive error that no fiber caused."""
    symbol, receive, recovery, integrity, _, overruns, *_ = counts
    return max(symbol, receive - overruns) + recovery + integrity


def _read_bit_errors(
    track: PortTrack, sample: PortSample, rates: ErrorRates, at: datetime, settings: FabricSettings
) -> Burst | None:
    health, start, raw, effective, quality = track.health, rates.start, rates.raw, rates.effective, rates.quality_db
    if not health.has_counters and health.up is not False:
        track.health = health = replace(health, has_counters=True)
    if track.trained_at and (start is None or start < track.trained_at or health.up is False):
        # A link makes errors by the million as it falls and as it trains.
        return None
    if start is None:
        # The mean since the counters were cleared, whenever that was, can be a reference but cannot fail a link.
        # A low one stands as the level too, until a measured rate differs from it.
        if raw and sample.counters.get(Counter.LINE_BITS) and not health.lane_quality:
            is_low = raw < min(settings.raw_ber_warning, settings.raw_ber_limit) * BER_CLEARS_AT
            first = Gauge(quality if is_low else (), quality, at, at)
            track.health = replace(health, lane_quality=first, raw_ber=raw if is_low else health.raw_ber)
        return None
    if quality:
        warning = settings.raw_ber_warning
        crossed = raw < warning * BER_CLEARS_AT if (health.raw_ber or 0.0) >= warning else raw >= warning
        if is_first := bool(track.awaits_swap_rates and health.swapped_at and start >= health.swapped_at):
            health = replace(health, swap_quality=quality)
        gauge = read_gauge(health.lane_quality, quality, at, start, QUALITY_STEPS, crossed or is_first)
        if gauge is not health.lane_quality:
            track.health = replace(health, lane_quality=gauge, raw_ber=raw)
    retransmits = Counter.SYMBOL_ERRORS in sample.counters
    effective_limit = settings.effective_ber_limit if retransmits else settings.unretried_ber_limit
    raw, effective = raw * (raw >= settings.raw_ber_limit), effective * (effective >= effective_limit)
    return Burst(start, at, raw_ber=raw, effective_ber=effective) if raw or effective else None


def _read_stated_ber(track: PortTrack, ber: float, settings: FabricSettings) -> None:
    """Only a BER past a limit is noted. That takes a port's first reading, or two in a row."""
    if ber >= MEASURED_BER[1]:
        return
    # A sample that was not judged lay within its band.
    earlier = track.sample.raw_ber if track.sample else 0.0 if track.saved_at else None
    noted, lasting = track.health.raw_ber or 0.0, ber if earlier is None else min(ber, earlier)
    limits = settings.raw_ber_warning, settings.raw_ber_limit
    if any(noted < limit <= lasting or ber / BER_CLEARS_AT < limit <= noted for limit in limits):
        track.health = replace(track.health, raw_ber=lasting)


def _read_fec_bins(track: PortTrack, sample: PortSample, at: datetime, trained: bool, settings: FabricSettings) -> None:
    old, since = track.fec, track.health.marginal_fec_since
    if (new := fec_counts(sample.fec_bins, at, old)) is None:
        return
    if (marginal := False if old is None or trained else is_marginal(old, new, settings.raw_ber_rise)) is None:
        return
    track.fec = new
    if marginal != bool(since):
        track.health = replace(track.health, marginal_fec_since=at if marginal else None)
