"""A device's poll as arrays, with a row for each port. It is sent, judged and stored in this form."""

import math
import zlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, zip_longest
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta
from msgspec.structs import replace
from numpy.typing import NDArray

from detector.model.errors import InputError
from detector.model.grouping import grouped
from detector.model.samples import (
    MAX_BIAS_MA,
    MAX_COUNTERS_AGE_S,
    MAX_LANES,
    MAX_MODULE_C,
    MAX_PORTS,
    Counter,
    PortSample,
)

Integers = NDArray[np.signedinteger[Any]]
PackedArray = tuple[int, bytes]
"""The number of columns, and the values."""

# Levels are whole thousandths of their unit, so that their sums are the same in any order.
PER_UNIT = 1000
NO_LEVEL = -(2**30)
MODULE_C, STATED_BER, FIRST_LANE = 0, 1, 2
RX, TX, BIAS = (slice(FIRST_LANE + offset, None, 3) for offset in range(3))
PER_DECADE = 10_000
ZERO_BER = -30 * PER_DECADE
"""A stated BER is kept as its logarithm, and this stands for 0."""

NO_COUNT = -1
MOVING_COUNTERS = (
    Counter.RAW_ERRORS,
    Counter.EFFECTIVE_ERRORS,
    Counter.LINE_BITS,
    Counter.XMIT_WAIT,
    Counter.XMIT_DISCARDS,
    Counter.OTHER_CONGESTION,
    Counter.TRANSPORT_ERRORS,
)
"""The counters that rise on a healthy port. They are stored by position."""
RAW, EFFECTIVE, BITS, WAITS, DISCARDS, _, _, AGE_S, FIRST_LANE_ERRORS = range(len(MOVING_COUNTERS) + 2)
LANE_ERRORS = slice(FIRST_LANE_ERRORS, None)

_MAX_UNPACKED_BYTES = 32 * 1024 * 1024
_LITTLE_ENDIAN: dict[type, np.dtype[Any]] = {np.int32: np.dtype("<i4"), np.int64: np.dtype("<i8")}
_encode = msgspec.msgpack.Encoder().encode
_decode_states = msgspec.msgpack.Decoder(Annotated[tuple[PortSample, ...], Meta(max_length=MAX_PORTS)]).decode
_decode_parts = msgspec.msgpack.Decoder(tuple[int, bytes, PackedArray, PackedArray, PackedArray]).decode


class PollColumns(NamedTuple):
    states: bytes
    """The samples without the values below, in MessagePack. They are the same from poll to poll on a healthy device."""
    levels: Integers
    """Module temperature and stated BER, then Rx, Tx and bias for each lane in turn."""
    counts: Integers
    """`MOVING_COUNTERS` and the counters' age, then each lane's raw errors."""
    fec_bins: Integers

    @property
    def widths(self) -> tuple[int, int, int]:
        return self.levels.shape[1], self.counts.shape[1], self.fec_bins.shape[1]

    def ports(self) -> tuple[PortSample, ...]:
        states = port_states(self.states)
        if len(states) != len(self.levels):
            raise InputError(f"a poll names {len(states)} ports and has readings of {len(self.levels)}")
        return states

    def samples(self, rows: Sequence[int] | None = None) -> list[PortSample]:
        states = self.ports()
        chosen = slice(None) if rows is None else list(rows)
        values = (array[chosen].tolist() for array in (self.levels, self.counts, self.fec_bins))
        return list(map(_sample, states if rows is None else [states[row] for row in rows], *values))


@lru_cache(maxsize=64)
def port_states(states: bytes) -> tuple[PortSample, ...]:
    try:
        ports: tuple[PortSample, ...] = _decode_states(states)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"a poll's ports cannot be read: {error}") from error
    # PostgreSQL takes no NUL in text, and JSON has one spelling for it.
    if rb"\u0000" in msgspec.json.encode(ports).replace(rb"\\", b""):
        raise InputError("a poll's text may not hold a NUL character")
    return ports


def to_columns(samples: Sequence[PortSample]) -> PollColumns:
    levels = _matrix([_levels_of(sample) for sample in samples], FIRST_LANE, None, np.float64) * PER_UNIT
    counts = [
        [
            *(sample.counters.get(counter, NO_COUNT) for counter in MOVING_COUNTERS),
            NO_COUNT if sample.counters_age_s is None else round(sample.counters_age_s),
            *(NO_COUNT if errors is None else errors for errors in sample.lane_errors),
        ]
        for sample in samples
    ]
    return PollColumns(
        _encode([_state_of(sample) for sample in samples]),
        np.where(np.isfinite(levels), levels.round(), NO_LEVEL).astype(np.int32),
        _matrix(counts, FIRST_LANE_ERRORS, NO_COUNT, np.int64),
        _matrix([list(sample.fec_bins) for sample in samples], 0, NO_COUNT, np.int64),
    )


def joined(polls: Sequence[PollColumns]) -> PollColumns:
    """The rows of polls of equal widths as one, without their states."""
    _, *arrays = zip(*polls, strict=True)
    return PollColumns(b"", *map(np.concatenate, arrays))


def pack(poll: PollColumns) -> bytes:
    return zlib.compress(_encode((len(poll.levels), poll.states, *map(pack_array, poll[1:]))))


def unpack(packed: bytes) -> PollColumns:
    try:
        inflater = zlib.decompressobj()
        ports, states, levels, counts, bins = _decode_parts(inflater.decompress(packed, _MAX_UNPACKED_BYTES))
        if not (inflater.eof and 0 <= ports <= MAX_PORTS):
            raise ValueError("it is cut short or too large")
        return PollColumns(
            states, unpack_array(levels, ports, np.int32), unpack_array(counts, ports), unpack_array(bins, ports)
        )
    except (zlib.error, ValueError, OverflowError) as error:
        raise InputError(f"a poll's columns cannot be read: {error}") from error


def check_columns(*polls: PollColumns) -> None:
    """Raises InputError where columns from outside break the limits that a sample's types state."""
    for alike in grouped((poll.widths, poll) for poll in polls).values():
        _check_limits(joined(alike))


def _check_limits(poll: PollColumns) -> None:
    lanes, odd = divmod(poll.levels.shape[1] - FIRST_LANE, 3)
    widths = lanes, poll.counts.shape[1] - FIRST_LANE_ERRORS, poll.fec_bins.shape[1]
    if odd or min(widths) < 0 or max(widths) > MAX_LANES:
        raise InputError(f"a poll's columns fit no number of lanes up to {MAX_LANES}")
    lowest, highest = _level_limits(lanes)
    if np.count_nonzero((poll.levels > highest) | ((poll.levels < lowest) & (poll.levels != NO_LEVEL))):
        raise InputError("a poll has a level, a temperature or a BER that no module can report")
    if np.count_nonzero(poll.counts[:, AGE_S] > MAX_COUNTERS_AGE_S):
        raise InputError("a poll's counters are older than any can be")


def pack_array(array: Integers) -> PackedArray:
    """Packs an array by column, with all lowest bytes first, so that like bytes are adjacent and compress well."""
    values = np.ascontiguousarray(array.T, array.dtype.newbyteorder("<")).reshape(-1, 1)
    return array.shape[1], values.view(np.uint8).T.tobytes()


def unpack_array(packed: PackedArray, rows: int, kind: type[np.signedinteger[Any]] = np.int64) -> Integers:
    (columns, data), dtype = packed, _LITTLE_ENDIAN[kind]
    planes = np.frombuffer(data, np.uint8).reshape(dtype.itemsize, columns, rows)
    return np.ndarray((rows, planes.shape[1]), dtype, planes.T.copy())


def widened(array: NDArray[Any], columns: int, fill: float) -> NDArray[Any]:
    if array.shape[1] == columns:
        return array
    wide = np.full((len(array), columns, *array.shape[2:]), fill, array.dtype)
    wide[:, : array.shape[1]] = array
    return wide


@lru_cache
def _level_limits(lanes: int) -> tuple[Integers, Integers]:
    limits = np.array([(-MAX_MODULE_C, MAX_MODULE_C), (0, 0), *[(-100, 100), (-100, 100), (0, MAX_BIAS_MA)] * lanes])
    limits *= PER_UNIT
    limits[STATED_BER, 0] = ZERO_BER
    return limits[:, 0].copy(), limits[:, 1].copy()


def _matrix(rows: list[list[Any]], least_columns: int, fill: int | None, kind: type) -> NDArray[Any]:
    columns = max(map(len, rows), default=least_columns)
    return np.array([row + [fill] * (columns - len(row)) for row in rows], kind).reshape(len(rows), columns)


def _levels_of(sample: PortSample) -> list[float | None]:
    ber = sample.raw_ber
    if ber is not None:
        ber = max(math.log10(ber) * PER_DECADE if ber > 0 else ZERO_BER, ZERO_BER) / PER_UNIT
    return [sample.module_c, ber, *chain.from_iterable(zip_longest(sample.rx_dbm, sample.tx_dbm, sample.bias_ma))]


def _state_of(sample: PortSample) -> PortSample:
    counters = {name: count for name, count in sample.counters.items() if name not in MOVING_COUNTERS}
    return replace(
        sample,
        counters=counters,
        lane_errors=(),
        fec_bins=(),
        rx_dbm=(),
        tx_dbm=(),
        bias_ma=(),
        module_c=None,
        raw_ber=None,
        counters_age_s=None,
    )


def _sample(state: PortSample, levels: list[int], counts: list[int], bins: list[int]) -> PortSample:
    values = [None if level == NO_LEVEL else level / PER_UNIT for level in levels]
    ber: float | None = None
    if levels[STATED_BER] != NO_LEVEL:
        ber = 0.0 if levels[STATED_BER] == ZERO_BER else float(f"{10 ** (levels[STATED_BER] / PER_DECADE):.3g}")
    has_lanes, errors, counters = len(values) > FIRST_LANE, counts[LANE_ERRORS], state.counters.copy()
    rx_dbm, tx_dbm, bias_ma = map(_trimmed, (values[RX], values[TX], values[BIAS])) if has_lanes else ((), (), ())
    for name, count in zip(MOVING_COUNTERS, counts, strict=False):
        if count >= 0:
            counters[name] = count
    return replace(
        state,
        counters=counters,
        lane_errors=_trimmed([None if count < 0 else count for count in errors]),
        fec_bins=tuple([count for count in bins if count >= 0]) if bins else (),
        rx_dbm=rx_dbm,
        tx_dbm=tx_dbm,
        bias_ma=bias_ma,
        module_c=values[MODULE_C],
        raw_ber=ber,
        counters_age_s=None if counts[AGE_S] < 0 else float(counts[AGE_S]),
    )


def _trimmed(values: list[Any]) -> tuple[Any, ...]:
    while values and values[-1] is None:
        values.pop()
    return tuple(values)
