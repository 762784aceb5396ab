"""Finding the samples that may change a port's health, with arithmetic on the ports of many polls at once."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from detector.model import columns
from detector.model.columns import NO_LEVEL, Integers, PollColumns, port_states
from detector.model.fabric_settings import FabricSettings
from detector.model.grouping import grouped
from detector.model.samples import PortSample
from detector.model.series import Floats
from detector.ports import fec
from detector.ports.bands import CLOSE, WIDE, JudgedPorts, level_bands, quiet_until, rate_bands
from detector.ports.bit_errors import (
    EFFECTIVE,
    FIRST_LANE,
    LEAST_SPAN_S,
    RAW,
    ErrorRates,
    assumed_gbps,
    bit_counts,
    error_rates,
    has_bit_errors,
    lanes_in_use,
)
from detector.ports.buckets import US_PER_S, microseconds, time_of
from detector.ports.gauges import qualities_db, spans_half_hours
from detector.ports.track import BitCounts, PortTrack, track_key

_NEVER_US = 2**62
_NO_READING_US = -_NEVER_US
_LEAST_SPAN = timedelta(seconds=LEAST_SPAN_S)
_microseconds = lru_cache(maxsize=16)(microseconds)
_ROWS_AT_ONCE = 1200
"""The ports to screen in one array. Larger arrays leave the processor's cache, and are given fresh pages each time."""

Events = dict[int, ErrorRates | None]
"""The rows of a poll that must be judged, with their error rates where those were due."""


class _Bands(NamedTuple):
    """The ranges within which a sample is not an event. Each field has a row for each port."""

    quiet_until_us: Integers
    lowest_levels: Integers
    highest_levels: Integers
    least_rates: NDArray[np.float32]
    most_rates: NDArray[np.float32]
    is_marginal_bin: NDArray[np.bool_]
    marginal_from: Floats
    bits_per_us: Floats


_RANGES = ("lowest_levels", "highest_levels", "least_rates", "most_rates")
"""The fields in which the close bands differ from the wide ones. They share the rest."""


class PollRun:
    """Polls in a row that give the same fields of the same ports. Until its bands are set, each port is an event."""

    def __init__(
        self, at: datetime, poll: PollColumns, tracks: Sequence[PortTrack], samples: Sequence[PortSample]
    ) -> None:
        self.at, self.poll, self.widths = at, poll, poll.widths
        # A port with no earlier reading of its bit errors is measured from the clearing of its counters.
        self.bits = np.zeros_like(bit_counts(poll.counts))
        self.bits_us = np.array([_bits_since_us(*port) for port in zip(tracks, samples, strict=True)], np.int64)
        for row in np.flatnonzero(abs(self.bits_us) != _NEVER_US).tolist():
            if old := tracks[row].bits:
                counts = (old.bits, old.raw, old.effective, *old.lanes, *[None] * self.bits.shape[1])
                self.bits[row] = counts[: self.bits.shape[1]]
        bands = _Bands(
            quiet_until_us=np.full(len(tracks), -_NEVER_US),
            lowest_levels=np.zeros(poll.levels.shape, np.int32),
            highest_levels=np.zeros(poll.levels.shape, np.int32),
            least_rates=np.zeros(self.bits.shape, np.float32),
            most_rates=np.zeros(self.bits.shape, np.float32),
            is_marginal_bin=np.zeros(poll.fec_bins.shape, bool),
            marginal_from=np.full(len(tracks), np.inf),
            bits_per_us=np.array(list(map(_bits_per_us, samples))),
        )
        self.bands = bands, bands._replace(**{name: getattr(bands, name).copy() for name in _RANGES})

    def bands_at(self, at: datetime) -> _Bands:
        # A rate may be measured from a little before the last poll.
        return self.bands[CLOSE if spans_half_hours(self.at - _LEAST_SPAN, at) else WIDE]

    def has_ports_of(self, at: datetime, poll: PollColumns) -> bool:
        last = self.poll
        is_alike = at > self.at and poll.widths == self.widths and len(poll.levels) == len(last.levels)
        return is_alike and (poll.states == last.states or _layout(poll.states) == _layout(last.states))

    def catch_up(self, tracks: dict[str, PortTrack], rows: Iterable[int]) -> None:
        """Gives these ports' tracks the time of the last poll, and its count of discards, which shows a reset."""
        ports, discards = port_states(self.poll.states), self.poll.counts[:, columns.DISCARDS].tolist()
        for row in rows:
            if (track := tracks[track_key(ports[row])]).seen_at != self.at:
                track.extend_to(self.at)
                if discards[row] >= 0 and track.counted_at == self.at:
                    track.counts = (*track.counts[:-1], discards[row])

    def save(self, tracks: dict[str, PortTrack]) -> None:
        """Leaves in the tracks all that a new run needs to go on from here."""
        ports = port_states(self.poll.states)
        self.catch_up(tracks, range(len(ports)))
        times = {at_us: time_of(at_us) for at_us in set(self.bits_us.tolist()) - {_NEVER_US}}
        counts = _or_none(self.bits, np.uint64)
        for port, at_us, (bits, raw, effective, *lanes) in zip(ports, self.bits_us.tolist(), counts, strict=True):
            if at_us in times:
                tracks[track_key(port)].bits = BitCounts(times[at_us], bits, raw, effective, tuple(lanes))


NextPoll = tuple[PollRun, datetime, PollColumns]
"""A run, and its next poll."""


def set_bands(events: Sequence[tuple[PollRun, list[int], JudgedPorts]], settings: FabricSettings) -> None:
    """Sets new bands for the rows of each run that were just judged. Samples within them will not be events."""
    for group in grouped((each[0].widths, each) for each in events).values():
        ports = [port for _, _, own in group for port in own]
        levels = np.concatenate([run.poll.levels[rows] for run, rows, _ in group])
        counts = bit_counts(np.concatenate([run.poll.counts[rows] for run, rows, _ in group]))
        ranges = *level_bands(ports, levels, settings), *rate_bands(ports, counts, settings)
        first = 0
        for run, rows, own in group:
            chosen, span = np.array(rows), slice(first, first := first + len(rows))
            for look, bands in enumerate(run.bands):
                for name, values in zip(_RANGES, ranges, strict=True):
                    getattr(bands, name)[chosen] = values[look, span]
            bands.quiet_until_us[chosen] = [_microseconds(quiet_until(*port, settings)) for port in own]
            bands.bits_per_us[chosen] = [_bits_per_us(sample) for _, sample in own]
            for row, (track, sample) in zip(rows, own, strict=True):
                if track.fec and len(bins := sample.fec_bins) in fec.WHOLE_HISTOGRAMS:
                    bands.is_marginal_bin[row, fec.first_marginal_bin(bins) : len(bins)] = True
                    bands.marginal_from[row] = track.fec.marginal + fec.LEAST_CODEWORDS


def screen(next_polls: Sequence[NextPoll]) -> list[Events | None]:
    """Returns each poll's events, and advances its run's bit counts. None for a poll that gives other fields."""
    found: list[Events | None] = [None] * len(next_polls)
    for indexes in grouped((run.widths, index) for index, (run, _, _) in enumerate(next_polls)).values():
        at_once = 1 + _ROWS_AT_ONCE * len(indexes) // (1 + sum(len(next_polls[index][2].levels) for index in indexes))
        for part in (indexes[first : first + at_once] for first in range(0, len(indexes), at_once)):
            for index, events in zip(part, _screen_alike([next_polls[index] for index in part]), strict=True):
                found[index] = events
    return found


def _screen_alike(next_polls: Sequence[NextPoll]) -> list[Events | None]:
    runs, times, polls = zip(*next_polls, strict=True)
    sizes = [len(poll.levels) for poll in polls]
    starts, poll_of_row = [0, *accumulate(sizes)], np.repeat(range(len(next_polls)), sizes)
    at_us = np.repeat(list(map(_microseconds, times)), sizes)
    new, last = columns.joined(polls), columns.joined([run.poll for run in runs])
    bands = _Bands._make(map(np.concatenate, zip(*(run.bands_at(at) for run, at, _ in next_polls), strict=True)))

    counts, since_us = bit_counts(new.counts), np.concatenate([run.bits_us for run in runs])
    is_due = since_us <= at_us - int(LEAST_SPAN_S * US_PER_S)
    earlier, rates = np.concatenate([run.bits for run in runs]), np.full(counts.shape, np.nan)
    if is_due.any():
        rises = np.where(is_due[:, None], counts - earlier, np.nan)
        rates = error_rates(rises, bands.bits_per_us * (at_us - since_us))

    found: list[Events | None] = [{} for _ in next_polls]
    for index in set(poll_of_row[_rows_with_other_values(new, last)].tolist()):
        found[index] = None
    rows = _rows_outside(new, last, rates, at_us, bands)
    for index, (run, _, poll) in enumerate(next_polls):
        if poll.states != run.poll.states:
            pairs = zip(port_states(poll.states), port_states(run.poll.states), strict=True)
            rows += [row for row, (now, before) in enumerate(pairs, starts[index]) if now != before]
    if rows := sorted(set(rows)):
        due = [row for row, is_so in zip(rows, is_due[rows].tolist(), strict=True) if is_so]
        measured = dict(zip(due, _as_error_rates(since_us[due], rates[due], counts[due]), strict=True))
        for row, index in zip(rows, poll_of_row[rows].tolist(), strict=True):
            if (events := found[index]) is not None:
                events[row - starts[index]] = measured.get(row)

    earlier, since_us = np.where(is_due[:, None], counts, earlier), np.where(is_due, at_us, since_us)
    for index in np.flatnonzero(np.bincount(poll_of_row[is_due])).tolist():
        if found[index] is not None:
            own = slice(starts[index], starts[index + 1])
            runs[index].bits[:], runs[index].bits_us[:] = earlier[own], since_us[own]
    return found


def _as_error_rates(since_us: Integers, rates: Floats, counts: Floats) -> Iterator[ErrorRates]:
    starts = {at_us: None if at_us == _NO_READING_US else time_of(at_us) for at_us in set(since_us.tolist())}
    lanes, by_lane = lanes_in_use(counts), rates[:, FIRST_LANE:]
    is_measured = (~np.isnan(by_lane) & (np.arange(by_lane.shape[1]) < lanes[:, None])).any(1)
    qualities = _or_none(qualities_db(np.column_stack([rates[:, RAW], by_lane * lanes[:, None]])))
    figures = since_us.tolist(), np.nan_to_num(rates[:, [RAW, EFFECTIVE]]).tolist(), (lanes * is_measured).tolist()
    for at_us, (raw, effective), count, (whole, *own) in zip(*figures, qualities, strict=True):
        quality = tuple(own[:count]) if count else () if whole is None else (whole,)
        yield ErrorRates(starts[at_us], raw, effective, quality)


def _or_none(values: Floats, kind: type = float) -> list[list[Any]]:
    """The rows as lists, with None for NaN."""
    is_unread = np.isnan(values)
    found = np.where(is_unread, 0, values).astype(kind).astype(object)
    found[is_unread] = None
    return list(found.tolist())


def _rows_with_other_values(new: PollColumns, last: PollColumns) -> list[int]:
    """The rows that give a field that they did not, or leave one out, or have a count that rose for the first time."""
    return _rows_of(
        (new.levels == NO_LEVEL) != (last.levels == NO_LEVEL),
        np.sign(new.counts) != np.sign(last.counts),
        (new.fec_bins < 0) != (last.fec_bins < 0),
    )


def _rows_outside(new: PollColumns, last: PollColumns, rates: Floats, at_us: Integers, bands: _Bands) -> list[int]:
    return _rows_of(
        bands.quiet_until_us <= at_us,
        (new.levels < bands.lowest_levels) | (new.levels > bands.highest_levels),
        (rates < bands.least_rates) | (rates > bands.most_rates),
        (new.fec_bins * bands.is_marginal_bin).sum(1, np.float64) >= bands.marginal_from,
        # A count that falls was reset. Those that seldom move are among the states.
        new.counts < last.counts,
        new.fec_bins < last.fec_bins,
    )


def _rows_of(*marks: NDArray[Any]) -> list[int]:
    return [row for each in marks if each.any() for row in each.nonzero()[0].tolist()]


def _bits_since_us(track: PortTrack, sample: PortSample) -> int:
    if not has_bit_errors(sample):
        return _NEVER_US
    return _microseconds(track.bits.at) if track.bits else _NO_READING_US


def _bits_per_us(sample: PortSample) -> float:
    return (sample.rate_gbps or assumed_gbps(len(sample.lane_errors))) * 1e3


def _layout(states: bytes) -> list[tuple[object, ...]]:
    return [(port.port, port.guid, port.power_unit, port.changes_only) for port in port_states(states)]
