"""From a device's buckets to each port's series, and what a window of them shows."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from detector.model import columns
from detector.model.columns import Integers, port_states, widened
from detector.model.links import Side
from detector.model.power_units import MOST_DBM
from detector.model.samples import NO_LIGHT_DBM, Counter
from detector.model.series import Floats, PortSeries
from detector.ports import bit_errors, buckets
from detector.ports.bit_errors import LEAST_SPAN_S, assumed_gbps, bit_counts, error_rates
from detector.ports.buckets import US_PER_S, Bucket, microseconds
from detector.ports.track import track_key

CONGESTION_WINDOW = timedelta(hours=1)
_CONGESTED_WAITS_PER_S = 1e6
"""A wait tick is a few nanoseconds, so at this rate a port waits for some thousandths of its time."""


class _Counts(NamedTuple):
    """One port's counters at the polls that were kept whole, oldest first."""

    times_us: Integers
    counts: Integers
    drops: Floats
    rate_gbps: Floats


def port_series(
    held: Sequence[Bucket], source: str, sides: Mapping[str, Side], in_dbm: Collection[str]
) -> dict[str, PortSeries]:
    """Builds the series of each port in `sides`. `in_dbm` has those whose source turned out to give dBm and not mW."""
    summaries = [bucket.summary for bucket in held if bucket.summary]
    if not summaries:
        return {}
    series_keys = [series_key for summary in summaries for series_key in summary.series_keys]
    wanted = [row for row, series_key in enumerate(series_keys) if series_key.port in sides]
    series_keys, spans = (
        [series_keys[row] for row in wanted],
        np.concatenate([each.spans for each in summaries])[wanted],
    )
    width = max(summary.levels.shape[1] for summary in summaries)
    levels = _mean_levels(np.concatenate([widened(summary.levels, width, 0) for summary in summaries])[wanted])
    if misread := [
        row for row, series_key in enumerate(series_keys) if series_key.is_read_as_mw and series_key.port in in_dbm
    ]:
        for light in (columns.RX, columns.TX):
            levels[misread, light] = 10 ** (np.minimum(levels[misread, light], MOST_DBM) / 10)
    times_s = (spans[:, buckets.FIRST_US] + spans[:, buckets.LAST_US]) / (2 * US_PER_S)
    rows_of = defaultdict(list)
    for row in np.argsort(times_s, kind="stable").tolist():
        rows_of[series_keys[row].port].append(row)
    counted, found = _counts_by_port(held, sides), {}
    for key, rows in rows_of.items():
        own, own_spans = levels[rows], spans[rows]
        raw_ber, lane_ber = _bit_error_rates(counted.get(key), own_spans)
        found[key] = PortSeries(
            side=sides[key],
            source=source,
            times_s=times_s[rows],
            readings=own_spans[:, buckets.READINGS],
            rx_dbm=_used_lanes(own[:, columns.RX]),
            tx_dbm=_used_lanes(own[:, columns.TX]),
            bias_ma=_used_lanes(own[:, columns.BIAS]),
            module_c=own[:, columns.MODULE_C],
            raw_ber=np.where(np.isnan(raw_ber), own[:, columns.STATED_BER], raw_ber),
            lane_ber=_used_lanes(lane_ber),
            serials=tuple(series_keys[row].serial for row in rows),
        )
    return found


def congested_ports(held: Sequence[Bucket], keys: Collection[str], until: datetime) -> set[str]:
    """The ports that waited or discarded in the hour before that time, as far as the polls kept whole can tell."""
    found = set()
    for key, (times_us, counts, *_) in _counts_by_port(held, keys).items():
        waits, discards = counts[:, columns.WAITS], counts[:, columns.DISCARDS]
        waited = (np.diff(waits) > _CONGESTED_WAITS_PER_S * np.diff(times_us) / US_PER_S) & (waits[:-1] >= 0)
        discarded = (np.diff(discards) > 0) & (discards[:-1] >= 0)
        is_within = (times_us[1:] > microseconds(until - CONGESTION_WINDOW)) & (times_us[:-1] < microseconds(until))
        if np.any((waited | discarded) & is_within):
            found.add(key)
    return found


def _mean_levels(figures: Integers) -> Floats:
    lit, dark, total, lowest, highest = np.moveaxis(figures, -1, 0)
    is_trimmed = lit > 2
    means: Floats = (total - is_trimmed * (lowest + highest)) / np.where(lit, lit - 2 * is_trimmed, np.nan)
    ber = 10 ** (means[:, columns.STATED_BER] / columns.PER_DECADE)
    means /= columns.PER_UNIT
    is_dark = (lit == 0) & (dark > 0)
    means[is_dark] = NO_LIGHT_DBM
    means[:, columns.STATED_BER] = np.where(is_dark[:, columns.STATED_BER], 0.0, ber)
    return means


def _used_lanes(values: Floats) -> Floats:
    used = np.flatnonzero(~np.isnan(values).all(0))
    return values[:, : used[-1] + 1 if len(used) else 0]


@lru_cache(maxsize=64)
def _ports_in(states: bytes) -> tuple[list[str], Floats]:
    """Each port's key, with its count of drops and its rate. A port that is down has no count that a BER may use."""
    ports = port_states(states)
    figures = [
        (np.nan if port.up is False else port.counters.get(Counter.LINK_DOWNED, 0), port.rate_gbps or 0)
        for port in ports
    ]
    return [track_key(port) for port in ports], np.array(figures, np.float64).reshape(-1, 2)


def _counts_by_port(held: Sequence[Bucket], keys: Collection[str]) -> dict[str, _Counts]:
    polls = [(time_us, poll) for bucket in held for (time_us, *_), poll in bucket.whole_polls()]
    if not polls:
        return {}
    width = max(poll.counts.shape[1] for _, poll in polls)
    counts = np.concatenate([widened(poll.counts, width, columns.NO_COUNT) for _, poll in polls])
    times_us = np.repeat([time_us for time_us, _ in polls], [len(poll.counts) for _, poll in polls])
    ports = [_ports_in(poll.states) for _, poll in polls]
    figures = np.concatenate([each for _, each in ports])
    rows_of = defaultdict(list)
    for row, key in enumerate(chain.from_iterable(poll_keys for poll_keys, _ in ports)):
        if key in keys:
            rows_of[key].append(row)
    return {key: _Counts(times_us[rows], counts[rows], *figures[rows].T) for key, rows in rows_of.items()}


def _bit_error_rates(port: _Counts | None, spans: Integers) -> tuple[Floats, Floats]:
    """Each bucket's port and lane BERs, from its edges or, if too close, the poll before. NaN over a drop or reset."""
    unknown = np.full(len(spans), np.nan), np.empty((len(spans), 0))
    if port is None:
        return unknown
    has_errors = (port.counts[:, columns.RAW] >= 0) | (port.counts[:, columns.LANE_ERRORS] >= 0).any(1)
    if not has_errors.any():
        return unknown
    times_us, counts = port.times_us[has_errors], port.counts[has_errors]
    drops, rate_gbps = port.drops[has_errors], port.rate_gbps[has_errors]
    last = np.maximum(np.searchsorted(times_us, spans[:, buckets.LAST_US], "right") - 1, 0)
    first = np.minimum(np.searchsorted(times_us, spans[:, buckets.FIRST_US]), last)
    first = np.where(times_us[last] - times_us[first] >= LEAST_SPAN_S * US_PER_S, first, np.maximum(first - 1, 0))
    spans_s = (times_us[last] - times_us[first]) / US_PER_S
    counted = bit_counts(counts)
    # Tools list more lanes than a port uses, and those have never counted an error.
    used = np.flatnonzero((counted[:, bit_errors.FIRST_LANE :] > 0).any(0))
    lanes = used[-1] + 1 if len(used) else _used_lanes(counted[:, bit_errors.FIRST_LANE :]).shape[1]
    is_usable = (spans_s > 0) & (times_us[last] >= spans[:, buckets.FIRST_US]) & (drops[first] == drops[last])
    gbps = np.where(rate_gbps[last] > 0, rate_gbps[last], assumed_gbps(lanes))
    rates = error_rates(np.where(is_usable[:, None], counted[last] - counted[first], np.nan), gbps * 1e9 * spans_s)
    return rates[:, bit_errors.RAW], rates[:, bit_errors.FIRST_LANE :][:, :lanes] * lanes
