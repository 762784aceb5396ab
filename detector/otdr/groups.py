"""How a group's loss is shared among its connectors, from the dips between their peaks."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from detector.otdr.cells import LEVEL_CELLS, PULSE, RISE
from detector.otdr.levels import Levels
from detector.otdr.peaks import Peak, tail_db

_LARGEST_TAIL_DB = 0.4
"""A dip that may lie further above the backscatter says nothing useful of the connector after it."""
_TAIL_PULSES = 4
"""The time constant of a slow receiver. What is left of its tail is at most this many times its last pulse's fall."""


class _Level(NamedTuple):
    loss_db: float
    noise_db: float
    tail_db: float = 0.0


def split_group(
    fit: Levels, at: int, places_m: Sequence[float], peaks: Sequence[Peak], cell_m: float
) -> tuple[tuple[float, float] | None, ...]:
    """Each connector's loss in the gap `at`, and one standard deviation of how much less it may be.

    A peak's tail can only lift the dip after it, which takes loss from the connector before the dip and gives it to
    the one after. So the first is never overstated, and a later one is None where that tail may be large.
    """
    gap, loss_db = fit.gaps[at], fit.loss_db
    start = max((fit.gaps[at - 1].right + gap.left) // 2, gap.left - LEVEL_CELLS)
    levels = [_Level(fit.mean(start, gap.left)[0], gap.sigma_db)]
    for place_m, following_m in pairwise(places_m):
        last = int(following_m / cell_m)
        if last - RISE - PULSE < int(place_m / cell_m):
            return ()
        dip = max(range(last - RISE, last), key=loss_db.item)
        tails_db = [tail_db(peak) for peak in peaks if peak.place_m < following_m]
        tails_db.append(_TAIL_PULSES * abs(loss_db.item(dip) - loss_db.item(dip - PULSE)))
        # A connector has no gain, so a dip above the level before it is all tail.
        level_db = max(loss_db.item(dip), levels[-1].loss_db)
        levels.append(_Level(level_db, fit.noise_db.item(dip), max(tails_db)))
    levels.append(_Level(levels[0].loss_db + gap.loss_db, gap.sigma_db))
    return tuple(_between(*pair) for pair in pairwise(levels))


def _between(before: _Level, after: _Level) -> tuple[float, float] | None:
    if before.tail_db > _LARGEST_TAIL_DB:
        return None
    sigma_db = math.hypot(before.noise_db, after.noise_db, before.tail_db / 2)
    return round(after.loss_db - before.loss_db, 3) + 0.0, round(sigma_db, 3)
