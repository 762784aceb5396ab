"""Bit error rates: measuring them between two readings, as arrays, and what they mean for one port's health."""

from datetime import datetime

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from detector.model import columns
from detector.model.columns import Integers
from detector.model.fabric_settings import FabricSettings
from detector.model.port_health import Burst, Gauge, Levels
from detector.model.samples import MEASURED_BER, Counter, PortSample
from detector.model.series import Floats
from detector.ports.gauges import QUALITY_STEPS, read_gauge
from detector.ports.track import PortTrack

LEAST_SPAN_S = 55.0
"""The least time to measure a rate over. mlxlink's clock has steps of 6 s, so less would be off by over a tenth."""
USUAL_LANES = 4
BER_CLEARS_AT = 0.8
"""The share of its warning level under which a raw BER is no longer past it."""
_FASTEST_COMMON_LANE_GBPS = 100.0
"""Assumed where a source gives neither bits nor a rate. It understates a slower port's BER."""

BITS, RAW, EFFECTIVE, FIRST_LANE = range(4)
"""The columns of the counts and of the rates."""


class ErrorRates(Struct, frozen=True, gc=False):
    start: datetime | None
    """None for a port's first reading, which gives the mean since its counters were cleared."""
    raw: float
    effective: float
    """This and `raw` are 0 where they were not measured."""
    quality_db: Levels
    """Each used lane's BER as -10 log10. Where no lane was measured, the whole port stands in as the only one."""


def bit_counts(counts: Integers) -> Floats:
    """The columns of a poll's counts that bear on bit errors. One that was not read is NaN."""
    chosen = counts.take(
        [columns.BITS, columns.RAW, columns.EFFECTIVE, *range(counts.shape[1])[columns.LANE_ERRORS]], 1
    )
    return np.where(chosen < 0, np.nan, chosen)


def error_rates(rises: Floats, nominal_bits: Floats) -> Floats:
    """Each count's rise for each bit that the whole port received. A row is NaN across a reset.

    `nominal_bits` stands in where the source does not count bits.

    >>> error_rates(np.array([[1000, np.nan, 0, 1, 3], [1000, 5, 0, -1, 3]]), np.ones(2)).tolist()
    [[1.0, 0.004, 0.0, 0.001, 0.003], [nan, nan, nan, nan, nan]]

    However low the stated rate, it counts as a bit or more, so that no rate overflows.

    >>> error_rates(np.array([[np.nan, 5, 0]]), np.array([1e-320])).tolist()
    [[nan, 5.0, 0.0]]
    """
    # Sums along short rows are several times quicker where each column lies together.
    rises = np.asfortranarray(rises)
    bits = np.where(rises[:, BITS] > 0, rises[:, BITS], np.maximum(nominal_bits, 1))
    bits[np.fmin.reduce(rises, 1) < 0] = np.nan
    rates: Floats = rises / bits[:, None]
    if (lanes := rates[:, FIRST_LANE:]).size:
        # The sum leaves out the lanes that were not read, and is itself unknown where none was.
        total = np.fmax(lanes, 0).sum(1) + 0 * np.fmax.reduce(lanes, 1)
        rates[:, RAW] = np.fmax(rates[:, RAW], total)
    return rates


def assumed_gbps(lanes: int) -> float:
    return _FASTEST_COMMON_LANE_GBPS * (lanes or USUAL_LANES)


def lanes_in_use(counts: Floats) -> Integers:
    """How many lanes each row of `bit_counts` uses. Tools list more, and those have never counted an error.

    >>> lanes_in_use(np.array([[9, 4, 0, 1, 3, 0], [9, 0, 0, 0, 0, np.nan]])).tolist()
    [2, 2]
    """
    errors = counts[:, FIRST_LANE:]
    numbers = np.arange(1, errors.shape[1] + 1)
    used, listed = ((numbers * marks).max(1, initial=0) for marks in (errors > 0, errors >= 0))
    lanes: Integers = np.where(used, used, listed)
    return lanes


def quiet_ber(settings: FabricSettings) -> float:
    """A raw BER under this is clear of both the warning level and the limit."""
    return min(settings.raw_ber_warning, settings.raw_ber_limit) * BER_CLEARS_AT


def has_bit_errors(sample: PortSample) -> bool:
    return (
        bool(sample.lane_errors) or Counter.RAW_ERRORS in sample.counters or Counter.EFFECTIVE_ERRORS in sample.counters
    )


def shows_traffic(sample: PortSample) -> bool:
    return has_bit_errors(sample) or Counter.LINE_BITS in sample.counters


def read_bit_errors(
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
            is_low = raw < quiet_ber(settings)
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


def read_stated_ber(track: PortTrack, ber: float, settings: FabricSettings) -> None:
    """Notes a stated BER when it crosses a limit. Going over takes a port's first reading, or two in a row."""
    if ber >= MEASURED_BER[1]:
        return
    # A sample that was not judged lay within its band.
    earlier = track.sample.raw_ber if track.sample else 0.0 if track.saved_at else None
    noted, lasting = track.health.raw_ber or 0.0, ber if earlier is None else min(ber, earlier)
    limits = settings.raw_ber_warning, settings.raw_ber_limit
    if any(noted < limit <= lasting or ber / BER_CLEARS_AT < limit <= noted for limit in limits):
        track.health = replace(track.health, raw_ber=lasting)
