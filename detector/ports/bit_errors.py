"""Bit error rates, from the difference between two readings of many ports or at many times."""

from datetime import datetime

import numpy as np
from msgspec import Struct

from detector.model import columns
from detector.model.columns import Integers
from detector.model.series import Floats

LEAST_SPAN_S = 55.0
"""mlxlink's clock has steps of 6 s, so a shorter span would be off by more than a tenth."""
USUAL_LANES = 4
_FASTEST_COMMON_LANE_GBPS = 100.0
"""Assumed where a source gives neither bits nor a rate. It understates a slower port's BER."""

BITS, RAW, EFFECTIVE, FIRST_LANE = range(4)
"""The columns of the counts and of the rates."""


class BitCounts(Struct, frozen=True, array_like=True, gc=False):
    """The reading from which a port's next rates are measured."""

    at: datetime
    bits: int | None
    raw: int | None
    effective: int | None
    lanes: tuple[int | None, ...]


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
    """
    # Sums along short rows are several times quicker where each column lies together.
    rises = np.asfortranarray(rises)
    bits = np.where(rises[:, BITS] > 0, rises[:, BITS], nominal_bits)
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
    """By row of `bit_counts`. Tools list more lanes than a port uses, and those have never counted an error.

    >>> lanes_in_use(np.array([[9, 4, 0, 1, 3, 0], [9, 0, 0, 0, 0, np.nan]])).tolist()
    [2, 2]
    """
    errors = counts[:, FIRST_LANE:]
    numbers = np.arange(1, errors.shape[1] + 1)
    used, listed = ((numbers * marks).max(1, initial=0) for marks in (errors > 0, errors >= 0))
    lanes: Integers = np.where(used, used, listed)
    return lanes
