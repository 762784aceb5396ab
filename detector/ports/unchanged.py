"""Completing samples that leave something out: UFM's streaming plugin sends only changes, and light with no unit."""

from itertools import zip_longest
from typing import TypeVar

from msgspec.structs import asdict, replace

from detector.model.power_units import stated_values
from detector.model.samples import Counter, ModuleLimits, PortSample, PowerUnit
from detector.ports.track import PortTrack

T = TypeVar("T")

_BIT_COUNTERS = (Counter.RAW_ERRORS, Counter.EFFECTIVE_ERRORS, Counter.LINE_BITS)


def needs_completing(sample: PortSample, feed_unit: PowerUnit | None) -> bool:
    return sample.changes_only or _is_misread(sample, feed_unit)


def completed(track: PortTrack, sample: PortSample, feed_unit: PowerUnit | None) -> PortSample:
    if track.latest and feed_unit is PowerUnit.DBM and track.health.power_unit not in (None, PowerUnit.DBM):
        track.latest = _with_stated_levels(track.latest)
    if _is_misread(sample, feed_unit):
        sample = _with_stated_levels(sample)
    if not sample.changes_only:
        return sample
    track.latest = _latest_values(track.latest, sample)
    return _as_read_now(track.latest, sample)


def _is_misread(sample: PortSample, feed_unit: PowerUnit | None) -> bool:
    return feed_unit is PowerUnit.DBM and sample.power_unit in (PowerUnit.MW, PowerUnit.ASSUMED_MW)


def _with_stated_levels(sample: PortSample) -> PortSample:
    return replace(sample, rx_dbm=stated_values(sample.rx_dbm), tx_dbm=stated_values(sample.tx_dbm))


def _latest_values(known: PortSample | None, changes: PortSample) -> PortSample:
    known = known or PortSample(port=changes.port)
    counters = {name: count for name, count in known.counters.items() if name not in changes.unavailable}
    counters |= changes.counters
    lanes = _by_lane(known.lane_errors, changes.lane_errors)
    if changes.lane_errors and Counter.RAW_ERRORS not in changes.counters:
        # The lanes add up to it where bit error rates are worked out.
        counters.pop(Counter.RAW_ERRORS, None)
    return replace(
        changes,
        up=known.up if changes.up is None else changes.up,
        counters=counters,
        stuck=(*(name for name in known.stuck if name not in changes.counters), *changes.stuck),
        lane_errors=lanes,
        fec_bins=_fec_bins(known.fec_bins, changes.fec_bins),
        rx_dbm=_by_lane(known.rx_dbm, changes.rx_dbm),
        tx_dbm=_by_lane(known.tx_dbm, changes.tx_dbm),
        bias_ma=_by_lane(known.bias_ma, changes.bias_ma),
        limits=_limits(known.limits, changes.limits),
        advice=known.advice if changes.advice is None else changes.advice or None,
        width_lanes=changes.width_lanes or known.width_lanes,
        lane_gbps=changes.lane_gbps or known.lane_gbps,
        module_c=changes.module_c or known.module_c,
        module_alarm_c=changes.module_alarm_c or known.module_alarm_c,
    )


def _as_read_now(latest: PortSample, changes: PortSample) -> PortSample:
    """The whole sample, less the state and bit errors if it left those out: UFM reads them only every 300 s.

    Repeating the former in between would vouch for a state that nobody has read, and skew the bit error rates.
    """
    sample = replace(latest, up=changes.up, fec_bins=latest.fec_bins if changes.fec_bins else ())
    if changes.lane_errors or any(name in changes.counters for name in _BIT_COUNTERS):
        return sample
    counters = {name: count for name, count in latest.counters.items() if name not in _BIT_COUNTERS}
    return replace(sample, counters=counters, lane_errors=())


def _by_lane(known: tuple[T | None, ...], changes: tuple[T | None, ...]) -> tuple[T | None, ...]:
    return tuple(old if new is None else new for old, new in zip_longest(known, changes)) if changes else known


def _limits(known: ModuleLimits | None, changes: ModuleLimits | None) -> ModuleLimits | None:
    if not (known and changes):
        return changes or known
    return replace(known, **{name: level for name, level in asdict(changes).items() if level is not None})


def _fec_bins(known: tuple[int, ...], changes: tuple[int, ...]) -> tuple[int, ...]:
    """Fills in the bins that were left out, unless all were cleared, which shows as a fall in the first."""
    was_cleared = known and changes and 0 < changes[0] < known[0]
    return tuple(new if was_cleared else new or old for old, new in zip_longest(known, changes, fillvalue=0))
