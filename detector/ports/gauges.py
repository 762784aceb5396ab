"""Levels that move only on a real change, so that a steady port writes no history."""

from datetime import datetime, timedelta
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from detector.model.port_health import DARK_DBM, Gauge, Levels
from detector.model.series import Floats

SETTLE = timedelta(minutes=30)
_SETTLE_S = SETTLE.total_seconds()
QUIETEST_BER = 1e-11
"""Below this a lane counts a few dozen errors a minute, and the figure is mostly chance."""


class Steps(NamedTuple):
    small_db: float
    """The least move at a close look: on the half hour, or while there are errors. At most one is taken a half hour."""
    large_db: float
    low_db: float
    """This far under its reference, a lane has begun to fall."""


LIGHT_STEPS = Steps(0.3, 0.8, 0.5)
"""A module's monitor repeats to about 0.1 dB."""
QUALITY_STEPS = Steps(4.0, 8.0, 6.0)
"""Raw BER wanders by a factor of 2 with temperature."""


def read_gauge(
    gauge: Gauge | None,
    levels: Levels,
    at: datetime,
    read_before: datetime | None,
    steps: Steps,
    force: bool = False,
    has_errors: bool = False,
) -> Gauge:
    """Returns the same object where nothing moved. A lane's first lit reading becomes its reference."""
    if gauge is None:
        return Gauge(levels, tuple(map(_if_lit, levels)), at, at)
    is_close_look = has_errors or not read_before or spans_half_hours(read_before, at)
    if not force and not _moves(gauge, levels, step_db(gauge, steps, is_close_look and at - gauge.moved_at >= SETTLE)):
        return gauge
    # A link does not mend itself, so a small rise is noise or temperature, and such moves are ignored from now on.
    wanders = any(steps.small_db <= -fall < steps.large_db for fall in falls_db(gauge.levels, levels).values())
    wander_db = min(gauge.wander_db + wanders * steps.small_db, steps.large_db)
    levels = tuple(old if new is None else new for old, new in zip_longest(gauge.levels, levels))
    reference = tuple(_if_lit(new) if old is None else old for old, new in zip_longest(gauge.reference, levels))
    reference_at = gauge.reference_at if any(old is not None for old in gauge.reference) else at
    is_low = any(fall >= steps.low_db for fall in falls_db(reference, levels).values())
    return Gauge(
        levels, reference, reference_at, at, read_before, (gauge.low_since or at) if is_low else None, wander_db
    )


def spans_half_hours(start: datetime, end: datetime) -> bool:
    """Whether a half hour begins between these times. Small steps are taken only then, or noise would take many."""
    return start.timestamp() // _SETTLE_S != end.timestamp() // _SETTLE_S


def step_db(gauge: Gauge, steps: Steps, is_close_look: bool) -> float:
    """The least change that moves the gauge. One that is low is followed closely, whatever its noise."""
    if not is_close_look:
        return steps.large_db
    return steps.small_db if gauge.low_since else min(steps.small_db + gauge.wander_db, steps.large_db)


def falls_db(reference: Levels, levels: Levels) -> dict[int, float]:
    """By lane, for those that were lit at the reference."""
    return {
        lane: round(before - now, 2)
        for lane, (before, now) in enumerate(zip(reference, levels, strict=False), 1)
        if before is not None and now is not None and before > DARK_DBM
    }


def is_dark(gauge: Gauge) -> bool:
    return not any(level is not None and level > DARK_DBM for level in gauge.levels)


def quality_db(ber: float) -> float:
    """
    >>> quality_db(1e-7), quality_db(0)
    (70.0, 110.0)
    """
    return float(qualities_db(ber))


def qualities_db(bers: Floats | float) -> Floats:
    """Each BER as -10 log10, to a tenth of a decibel."""
    levels: Floats = np.rint(-100 * np.log10(np.minimum(np.maximum(bers, QUIETEST_BER), 1))) / 10
    return levels


def ber_of(level_db: float) -> float:
    return float(10 ** (-level_db / 10))


def _moves(gauge: Gauge, levels: Levels, step_db: float) -> bool:
    if len(levels) > len(gauge.levels):
        return True
    for old, new in zip(gauge.levels, levels, strict=False):
        # A dark monitor jumps by whole decibels with each count of its last digit.
        if new is not None and (old is None or (not -step_db < new - old < step_db and max(new, old) > DARK_DBM)):
            return True
    return False


def _if_lit(level: float | None) -> float | None:
    return level if level is not None and level > DARK_DBM else None
