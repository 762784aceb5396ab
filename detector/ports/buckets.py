"""An hour or a day of one device's polls, in a form that does not grow with their number.

A bucket holds each port's states at every poll, the sums of its levels, and whole polls at its edges and steps.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import islice, tee, zip_longest
from operator import itemgetter
from typing import NamedTuple

import msgspec
import numpy as np

from detector.model import columns
from detector.model.columns import Integers, PackedArray, PollColumns, pack_array, port_states, to_columns, unpack_array
from detector.model.grouping import grouped
from detector.model.port_health import DARK_DBM
from detector.model.samples import PowerUnit
from detector.model.series import Resolution
from detector.ports.gauges import LIGHT_STEPS
from detector.ports.track import track_key

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
US_PER_S = 1_000_000
LIT, DARK, TOTAL, LOWEST, HIGHEST = range(5)
READINGS, FIRST_US, LAST_US = range(3)
_FAR = 2**30
_MOST_WHOLE_POLLS = 12
_ZLIB_LEVEL = 8
_USUAL_NAMES = (
    b"\xa4port\xa2up\xc3\xa9rate_gbps\xcb@y\x00\x00\x00\x00\x00\x00\xa8counters\x85\xadsymbol_errors\x00"
    b"\xb3link_error_recovery\x00\xb4local_link_integrity\x00\xaarcv_errors\x00\xablink_downed\x00\xadmodule_serial"
)
"""zlib's preset dictionary: a port's state in MessagePack. Stored buckets need it, so it must never change.

It saves about as much as LZMA would, which takes four times as long to unpack.
"""
_ERROR_RATE_STEP = 6
_FEW_ERRORS_PER_S = 1000
"""A raw BER of 1e-8 on a lane of 100 Gb/s. Changes below it bear on no finding."""

PollId = tuple[int, bytes, int]
"""A poll's time in microseconds since 1970, its ports' states, and a digest of which columns it fills."""


class SeriesKey(NamedTuple):
    """What levels are summed by, so that readings of two modules, or in two units, are never averaged together."""

    port: str
    serial: str | None
    is_read_as_mw: bool


class Summary(NamedTuple):
    series_keys: Sequence[SeriesKey]
    spans: Integers
    """For each key: `READINGS`, `FIRST_US` and `LAST_US`."""
    levels: Integers
    """For each key and column of levels: how many were `LIT` and `DARK`, and the lit ones' `TOTAL` and extremes."""


class _Stored(msgspec.Struct, array_like=True):
    states: list[bytes]
    polls: PackedArray
    whole: list[tuple[int, int, PackedArray, PackedArray, PackedArray]]
    series_keys: list[SeriesKey] | None
    """None where they are those of the first states."""
    spans: PackedArray
    levels: PackedArray
    hours: int


_decode = msgspec.msgpack.Decoder(_Stored).decode


@dataclass(slots=True)
class Bucket:
    polls: dict[PollId, PollColumns | None] = field(default_factory=dict)
    """Each poll's columns, or None where only its states are kept. A day lists only the polls that it keeps whole."""
    summary: Summary | None = None
    hours: int = 0
    """A bit for each hour of the day that has polls."""

    def add(self, polls: Mapping[PollId, PollColumns], summary: Summary, resolution: Resolution) -> None:
        """Takes polls that it does not have yet, with their summary."""
        self.summary = _merged([self.summary, summary]) if self.summary else summary
        for time_us, *_ in polls:
            self.hours |= hour_bit(time_us)
        self.polls |= polls
        alike = defaultdict(list)
        for poll_id, poll in self.whole_polls():
            alike[_port_keys(poll.states), poll.levels.shape, poll.counts.shape].append((poll_id, poll))
        for run in alike.values():
            kept = {0, len(run) - 1, *(_steps(run) if resolution is Resolution.HOUR else ())}
            for index, (poll_id, _) in enumerate(run):
                if index not in kept:
                    self.polls[poll_id] = None
        if resolution is Resolution.DAY:
            self.polls = dict(self.whole_polls())

    def may_hold(self, poll_id: PollId) -> bool:
        """Whether it may have the poll already: one of its ports was read before and since. A day knows no more."""
        assert self.summary
        (time_us, states, _), (series_keys, spans, _) = poll_id, self.summary
        rows = np.flatnonzero((spans[:, FIRST_US] <= time_us) & (time_us <= spans[:, LAST_US])).tolist()
        return not {series_keys[row] for row in rows}.isdisjoint(_series_keys(states))

    def whole_polls(self) -> list[tuple[PollId, PollColumns]]:
        return [(poll_id, poll) for poll_id in sorted(self.polls) if (poll := self.polls[poll_id])]


def microseconds(at: datetime) -> int:
    return (at - EPOCH) // timedelta.resolution


def time_of(time_us: int) -> datetime:
    return EPOCH + timedelta(microseconds=time_us)


def poll_ids(polls: Sequence[tuple[datetime, PollColumns]]) -> list[PollId]:
    """Each poll's identity. It includes the columns filled, since one moment's light and errors may come apart."""
    digests = [0] * len(polls)
    for indexes in grouped(((len(poll.levels), poll.widths), n) for n, (_, poll) in enumerate(polls)).values():
        _, levels, counts, bins = zip(*(polls[index][1] for index in indexes), strict=True)
        given = np.array(levels) != columns.NO_LEVEL, np.array(counts) >= 0, np.array(bins) >= 0
        for index, kinds in zip(indexes, zip(*(each.any(1).tolist() for each in given), strict=True), strict=True):
            digests[index] = zlib.crc32(b"|".join([bytes(each).rstrip(b"\0") for each in kinds]))
    return [(microseconds(at), poll.states, digest) for (at, poll), digest in zip(polls, digests, strict=True)]


def bucket_start_s(time_us: int, resolution: Resolution) -> int:
    return time_us // US_PER_S // resolution * resolution


def hour_bit(time_us: int) -> int:
    return 1 << time_us // US_PER_S // Resolution.HOUR % 24


def by_bucket(polls: Mapping[PollId, PollColumns], resolution: Resolution) -> dict[int, dict[PollId, PollColumns]]:
    found: defaultdict[int, dict[PollId, PollColumns]] = defaultdict(dict)
    for poll_id, poll in polls.items():
        found[bucket_start_s(poll_id[0], resolution)][poll_id] = poll
    return found


def summarise(polls: Mapping[PollId, PollColumns], counted: Iterable[PollId] = ()) -> Summary:
    """Sums the polls' levels. A sample that is also in a `counted` poll, as in overlapping sheets, counts once."""
    alike, earlier = defaultdict(list), defaultdict(list)
    for time_us, states, digest in counted:
        earlier[time_us, digest].append(states)
    for (time_us, states, digest), poll in polls.items():
        series_keys, levels = _series_keys(states), poll.levels
        if others := earlier[time_us, digest]:
            rows = _new_rows(states, others)
            series_keys, levels = tuple(series_keys[row] for row in rows), levels[rows]
        others.append(states)
        alike[series_keys, levels.shape[1]].append((time_us, levels))
    parts = []
    for (series_keys, width), run in alike.items():
        times, levels = [time_us for time_us, _ in run], np.array([levels for _, levels in run])
        lit = levels > _dark_levels(width)
        figures = (
            lit.sum(0),
            (~lit & (levels != columns.NO_LEVEL)).sum(0),
            np.where(lit, levels, 0).sum(0, np.int64),
            np.where(lit, levels, _FAR).min(0),
            np.where(lit, levels, -_FAR).max(0),
        )
        spans = np.full((len(series_keys), 3), (len(run), min(times), max(times)))
        parts.append(Summary(series_keys, spans, np.stack(figures, -1)))
    return parts[0] if len(parts) == 1 else _merged(parts)


def _new_rows(states: bytes, others: Sequence[bytes]) -> list[int]:
    known = {msgspec.msgpack.encode(port) for each in others for port in port_states(each)}
    return [row for row, port in enumerate(port_states(states)) if msgspec.msgpack.encode(port) not in known]


def polls_to_replay(buckets: Iterable[Bucket], after: datetime | None) -> Iterator[tuple[datetime, PollColumns | None]]:
    """Yields the polls since `after`, oldest first. One not kept whole has columns only where the states change."""
    polls, later = tee(each for bucket in buckets for each in sorted(bucket.polls.items(), key=itemgetter(0)))
    before = None
    for ((time_us, states, _), poll), following in zip_longest(polls, islice(later, 1, None)):
        if not after or time_of(time_us) > after:
            is_change = not following or not before == states == following[0][1]
            yield time_of(time_us), poll or (to_columns(port_states(states)) if is_change else None)
        before = states


def encode_bucket(bucket: Bucket) -> bytes:
    """Compresses a bucket. Each value is stored as its difference from one like it, since small numbers compress."""
    assert bucket.summary
    ids = sorted(bucket.polls)
    numbers = {states: number for number, states in enumerate(dict.fromkeys(states for _, states, _ in ids))}
    polls = np.array([(time_us, numbers[states], digest) for time_us, states, digest in ids])
    polls[1:] = np.diff(polls, axis=0)
    series_keys, spans, figures = bucket.summary
    lit, dark, total, lowest, highest = np.moveaxis(figures, -1, 0)
    mean, rest = np.divmod(total, np.maximum(lit, 1))
    small = np.concatenate((lit, dark, mean, rest, mean - lowest, highest - mean), 1).astype(np.int32)
    whole, counts_before, bins_before = [], None, None
    for index, poll_id in enumerate(ids):
        if poll := bucket.polls[poll_id]:
            counts = _offset_by_lanes(poll.counts, -1)
            arrays = (
                _to_zigzag(_offset(poll.levels, mean, -1)),
                _offset(counts, counts_before, -1),
                _offset(poll.fec_bins, bins_before, -1),
            )
            whole.append((index, len(counts), pack_array(arrays[0]), pack_array(arrays[1]), pack_array(arrays[2])))
            counts_before, bins_before = counts, poll.fec_bins
    own_keys = None if tuple(series_keys) == _series_keys(ids[0][1]) else list(series_keys)
    stored = _Stored(
        list(numbers), pack_array(polls), whole, own_keys, pack_array(spans), pack_array(small), bucket.hours
    )
    packer = zlib.compressobj(_ZLIB_LEVEL, zdict=_USUAL_NAMES)
    return packer.compress(msgspec.msgpack.encode(stored)) + packer.flush()


def decode_bucket(data: bytes, for_series: bool = False) -> Bucket:
    """Decodes a bucket or, with `for_series`, only its summary and the whole polls' counts, in half the time."""
    stored = _decode(zlib.decompressobj(zdict=_USUAL_NAMES).decompress(data))
    polls = unpack_array(stored.polls, len(stored.polls[1]) // 24).cumsum(0)
    chosen = [index for index, *_ in stored.whole] if for_series else range(len(polls))
    ids = {
        index: (time_us, stored.states[number], digest)
        for index, (time_us, number, digest) in zip(chosen, polls[chosen].tolist(), strict=True)
    }
    series_keys = _series_keys(stored.states[0]) if stored.series_keys is None else stored.series_keys
    rows = len(series_keys)
    small = unpack_array(stored.levels, rows, np.int32).astype(np.int64).reshape(rows, 6, stored.levels[0] // 6)
    lit, dark, mean, rest, below, above = small.swapaxes(0, 1)
    figures = np.array((lit, dark, mean * lit + rest, mean - below, mean + above)).transpose(1, 2, 0)
    summary = Summary(series_keys, unpack_array(stored.spans, rows), figures)
    bucket, counts, bins = Bucket(dict.fromkeys(ids.values()), summary, stored.hours), None, None
    for index, ports, packed_levels, packed_counts, packed_bins in stored.whole:
        counts = _offset(unpack_array(packed_counts, ports), counts, 1)
        if for_series:
            levels = bins = counts[:, :0]
        else:
            levels = _offset(_from_zigzag(unpack_array(packed_levels, ports, np.int32)), mean, 1)
            bins = _offset(unpack_array(packed_bins, ports), bins, 1)
        bucket.polls[ids[index]] = PollColumns(ids[index][1], levels, _offset_by_lanes(counts, 1), bins)
    return bucket


def _offset(array: Integers, like: Integers | None, sign: int) -> Integers:
    return array if like is None or like.shape != array.shape else (array + sign * like).astype(array.dtype, copy=False)


def _offset_by_lanes(counts: Integers, sign: int) -> Integers:
    """Takes the lanes' errors off a port's raw errors, or adds them back. That mostly leaves 0, which compresses."""
    counts = counts.copy()
    counts[:, columns.RAW] += sign * counts[:, columns.LANE_ERRORS].sum(1)
    return counts


def _to_zigzag(levels: Integers) -> Integers:
    """Moves the sign to the lowest bit, so that a small negative number has high bytes of zero too."""
    return (levels << 1) ^ (levels >> 31)


def _from_zigzag(levels: Integers) -> Integers:
    return ((levels >> 1) & (2**31 - 1)) ^ -(levels & 1)


@lru_cache(maxsize=64)
def _series_keys(states: bytes) -> tuple[SeriesKey, ...]:
    return tuple(
        SeriesKey(track_key(port), port.module_serial, port.power_unit in (PowerUnit.MW, PowerUnit.ASSUMED_MW))
        for port in port_states(states)
    )


@lru_cache(maxsize=64)
def _port_keys(states: bytes) -> tuple[str, ...]:
    return tuple(series_key.port for series_key in _series_keys(states))


@lru_cache
def _dark_levels(width: int) -> Integers:
    levels = np.full(width, columns.NO_LEVEL, np.int32)
    levels[columns.STATED_BER] = columns.ZERO_BER
    levels[columns.RX] = levels[columns.TX] = DARK_DBM * columns.PER_UNIT
    return levels


def _merged(parts: Sequence[Summary]) -> Summary:
    rows: dict[SeriesKey, int] = {}
    places = [[rows.setdefault(series_key, len(rows)) for series_key in part.series_keys] for part in parts]
    spans = np.full((len(rows), 3), (0, 2**62, -(2**62)))
    levels = np.full((len(rows), max(part.levels.shape[1] for part in parts), 5), (0, 0, 0, _FAR, -_FAR))
    for part, place in zip(parts, places, strict=True):
        old_spans, old = spans[place], levels[place, : part.levels.shape[1]]
        for column, combine in ((READINGS, np.add), (FIRST_US, np.minimum), (LAST_US, np.maximum)):
            old_spans[:, column] = combine(old_spans[:, column], part.spans[:, column])
        old[..., :LOWEST] += part.levels[..., :LOWEST]
        old[..., LOWEST] = np.minimum(old[..., LOWEST], part.levels[..., LOWEST])
        old[..., HIGHEST] = np.maximum(old[..., HIGHEST], part.levels[..., HIGHEST])
        spans[place], levels[place, : part.levels.shape[1]] = old_spans, old
    return Summary(list(rows), spans, levels)


def _steps(run: Sequence[tuple[PollId, PollColumns]]) -> list[int]:
    """The polls on either side of a step in some port's light or in its rate of bit errors."""
    if len(run) < 3:
        return []
    marks = np.zeros(len(run), bool)
    levels = np.array([poll.levels for _, poll in run])
    light = np.concatenate((levels[..., columns.RX], levels[..., columns.TX]), -1)
    moves = np.abs(np.diff(np.maximum(light, int(DARK_DBM * columns.PER_UNIT)), axis=0))
    is_read = light != columns.NO_LEVEL
    is_step = ((moves >= LIGHT_STEPS.large_db * columns.PER_UNIT) & is_read[1:] & is_read[:-1]).any((1, 2))
    marks[1:] |= is_step
    marks[:-1] |= is_step

    counts = np.array([poll.counts for _, poll in run])
    counts = np.concatenate((counts[..., : columns.BITS], counts[..., columns.LANE_ERRORS]), -1)
    spans_s = np.maximum(np.diff([time_us for (time_us, *_), _ in run]), 1) / US_PER_S
    rates = np.maximum(np.diff(counts, axis=0), 0) / spans_s[:, None, None]
    # An error that FEC could not correct matters a million times sooner.
    rates[..., columns.EFFECTIVE] *= 1e6
    ratios = (rates[1:] + _FEW_ERRORS_PER_S) / (rates[:-1] + _FEW_ERRORS_PER_S)
    is_read = counts >= 0
    is_step = (ratios > _ERROR_RATE_STEP) | (ratios < 1 / _ERROR_RATE_STEP)
    marks[1:-1] |= (is_step & is_read[2:] & is_read[1:-1] & is_read[:-2]).any((1, 2))
    return list(map(int, np.flatnonzero(marks)[:_MOST_WHOLE_POLLS]))
