"""Where backscatter begins and ends in a trace."""

import math
from itertools import pairwise

import numpy as np

from detector.otdr.cells import PULSE, Cells, Floats, median, roughness_db

END_DROP_DB = 3.0
"""A fall of this much may be the fiber's end. It is the usual default of instruments."""
NOISIEST_DB = 0.5
"""Backscatter noisier than this is within 3 dB of the noise floor, where levels in dB are biased."""

_DROP_WITHIN = 16 * PULSE
_LARGEST_STEP_DB = 12.0
"""What follows a larger fall is the receiver's recovery, however smooth."""
_LARGE_STEP_DB = 4.5
_NOISIEST_AFTER_LARGE_STEP_DB = 0.25
_SETTLED_DB = 0.2
"""The front panel's peak is over once the level falls by less than this in a pulse."""
_LONGEST_FRONT = 64 * PULSE
_SUSTAINED = 8 * PULSE
_TAIL_FALL_DB = 0.4
_TAIL_DB_PER_M = 0.002
"""A slope this far above the typical attenuation is no fiber's."""


def find_front(cells: Cells, stated_m: float) -> float:
    """The front panel: where the header puts it, unless the samples show that it is elsewhere."""
    levels = cells.levels_db
    stated = cells.at(stated_m)
    after = levels[stated + PULSE : stated + 5 * PULSE].tolist()
    if _looks_dark(after) and len(levels) >= _SUSTAINED:
        sustained = levels[: len(levels) // _SUSTAINED * _SUSTAINED].reshape(-1, _SUSTAINED).min(axis=1).max()
        if max(after, default=-math.inf) < sustained - END_DROP_DB:
            return _first_light_m(cells, float(sustained) - END_DROP_DB / 2)
    if stated > 4 * PULSE and after:
        before = levels.item(stated - 2 * PULSE)
        no_peak_here = abs(levels[stated : stated + 2 * PULSE].max() - before) < 1
        if no_peak_here and levels[: stated - 2 * PULSE].max() > before + 1:
            return _first_light_m(cells, before - 1)
    return min(max(stated_m, 0.0), len(levels) * cells.cell_m)


def _looks_dark(levels: list[float]) -> bool:
    """Before the pulse leaves, an instrument records a constant or noise."""
    rises = [b - a for a, b in pairwise(levels)]
    return not rises or max(rises) - min(rises) < 1e-6 or (max(rises) > NOISIEST_DB and min(rises) < -NOISIEST_DB)


def _first_light_m(cells: Cells, level_db: float) -> float:
    return int((cells.levels_db >= level_db).argmax()) * cells.cell_m


def first_backscatter(cells: Cells, front_m: float) -> int:
    """The first cell past the front panel's dead zone."""
    front = cells.at(front_m)
    levels = cells.levels_db[front : front + _LONGEST_FRONT].tolist()
    top = max(levels[: 4 * PULSE])
    at = levels.index(top)
    # A clipped peak is level too, but backscatter lies well below it.
    lies_below = top - levels[min(at + _SUSTAINED, len(levels) - 1)] > 1
    while at + PULSE < len(levels) and (
        abs(levels[at] - levels[at + PULSE]) > _SETTLED_DB or (lies_below and levels[at] > top - _SETTLED_DB)
    ):
        at += 1
    noise_db = roughness_db(cells.levels_db[front + at : front + at + 2 * _DROP_WITHIN])
    while at + PULSE < len(levels) and levels[at] - levels[at + PULSE] > max(2 * noise_db, _SETTLED_DB / 4):
        at += 1
    return front + max(at + 1, 2 * PULSE)


def find_fall(cells: Cells, start: int) -> int | None:
    """The first cell that has fallen from backscatter for good, or None where the trace stops before the fiber."""
    levels = cells.levels_db
    while start < len(levels) - 1:
        lowest = np.minimum.accumulate(levels[start:])
        earlier = np.concatenate((lowest[:1].repeat(_DROP_WITHIN), lowest))[: len(lowest)]
        fallen = earlier - lowest > END_DROP_DB
        at = int(fallen.argmax())
        if not fallen[at]:
            return None
        resume = start + at + 3 * PULSE
        if not _fiber_resumes(cells, resume, earlier.item(at)):
            return start + at
        start = resume
    return None


def _fiber_resumes(cells: Cells, start: int, level_before_db: float) -> bool:
    """Whether a large loss, and not the end, lies before `start`."""
    levels = cells.levels_db[start : start + 2 * _DROP_WITHIN]
    if len(levels) < 4 * PULSE:
        return False
    # The fiber may end soon after the loss, so a short level stretch will do, if it is clean.
    for stretch, strictness in ((levels, 1.0), (levels[: 4 * PULSE], 0.25)):
        drop_db = level_before_db - median(stretch)
        if drop_db > _LARGEST_STEP_DB:
            continue
        size = cells.samples_per_cell
        samples = cells.samples_db[start * size : (start + len(stretch)) * size]
        limit_db = _NOISIEST_AFTER_LARGE_STEP_DB if drop_db > _LARGE_STEP_DB else NOISIEST_DB
        half = len(stretch) // 2
        fall_db = abs(median(stretch[:half]) - median(stretch[half:]))
        noise_db = roughness_db(samples, PULSE * size)
        is_floor = median(samples) == cells.samples_db.min()
        if not is_floor and noise_db < limit_db * strictness and fall_db < _TAIL_FALL_DB / 4 * strictness + noise_db:
            return True
    return False


def is_tail(levels: Floats, cell_m: float) -> bool:
    """Whether the levels fall all along, as a receiver's do after a strong peak and a fiber's do not."""
    third = len(levels) // 3
    if third < 1 or levels.item(0) - levels.item(-1) < _TAIL_FALL_DB:
        return False
    first, second, last = (median(levels[i * third : (i + 1) * third]) for i in range(3))
    least_db = max(_TAIL_FALL_DB / 2, _TAIL_DB_PER_M * third * cell_m)
    return first - second > least_db and second - last > least_db
