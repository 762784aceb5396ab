"""Where backscatter begins and ends in a trace."""

from itertools import pairwise

import numpy as np

from detector.otdr.cells import PULSE, QUIETEST_DB, Cells, Floats, median, roughness_db

END_DROP_DB = 3.0
"""A fall of this much may be the fiber's end. It is the usual default of instruments."""
NOISIEST_DB = 0.5
"""Backscatter noisier than this is within 3 dB of the noise floor, where levels in dB are biased."""

_DROP_WITHIN = 16 * PULSE
_DROP_WITHIN_M = 2000.0
"""Over a longer stretch, ordinary splices add up to as much."""
_LARGEST_STEP_DB = 12.0
"""What follows a larger fall is the receiver's recovery, however smooth."""
_LARGE_STEP_DB = 4.5
_NOISIEST_AFTER_LARGE_STEP_DB = 0.25
_SETTLED_DB = 0.2
"""The front panel's peak is over once the level falls by less than this in a pulse."""
_LONGEST_FRONT = 64 * PULSE
_SUSTAINED = 8 * PULSE
_LEVEL_WITHIN_DB = 0.1
_TAIL_DB = 1.5
_TAIL_PARTS = 6
_TAIL_DB_PER_M = 0.002
"""A slope this far above the typical attenuation is no fiber's."""


def find_front(cells: Cells, stated_m: float) -> float:
    """The front panel: where the header puts it, unless the samples show that it is elsewhere."""
    levels = cells.levels_db
    stated = cells.at(stated_m)
    after = levels[stated + 3 * PULSE : stated + 6 * PULSE].tolist()
    is_backscatter = (
        after and abs(after[-1] - after[0] - _trend_db(cells, len(after))) > 1e-6 and max(after) - min(after) < 0.3
    )
    if not is_backscatter and (light_m := _light_after_dark_m(cells, stated)) is not None:
        return light_m
    if stated > 4 * PULSE and is_backscatter:
        before = levels.item(stated - 2 * PULSE)
        no_peak_here = max(abs(levels[stated : stated + 3 * PULSE].max() - before), abs(after[0] - before)) < 1
        if no_peak_here and levels[: stated - 2 * PULSE].max() > before + 1:
            return _first_light_m(cells, before - 1)
    return min(max(stated_m, 0.0), len(levels) * cells.cell_m)


def _trend_db(cells: Cells, count: int) -> float:
    """How much a constant rises over some cells, once the attenuation has been taken out."""
    return cells.attenuation_db_per_m * cells.cell_m * (count - 1)


def _light_after_dark_m(cells: Cells, stated: int) -> float | None:
    """Before the pulse leaves, an instrument records a constant or noise."""
    levels = cells.levels_db
    if len(levels) < _SUSTAINED:
        return None
    sustained = levels[: len(levels) // _SUSTAINED * _SUSTAINED].reshape(-1, _SUSTAINED).min(axis=1).max()
    light_m = _first_light_m(cells, float(sustained) - END_DROP_DB / 2)
    foot = cells.at(light_m)
    while foot > stated and levels.item(foot) - levels.item(foot - 1) > _SETTLED_DB + _trend_db(cells, 2):
        foot -= 1
    if foot - stated < PULSE:
        return None
    if cells.at(light_m) - foot > 2 * PULSE:
        light_m = (foot + 1) * cells.cell_m
    size = cells.samples_per_cell
    dark = cells.samples_db[stated * size : max(cells.at(light_m) - 1, 0) * size]
    if len(dark) < 2 * PULSE * size:
        return None
    at_floor = dark[len(dark) // 2 :].min() == cells.samples_db.min()
    return light_m if at_floor or not QUIETEST_DB < roughness_db(dark, PULSE * size) < NOISIEST_DB / 2 else None


def _first_light_m(cells: Cells, level_db: float) -> float:
    lit = int((cells.levels_db >= level_db).argmax())
    first = max(lit - 1, 0) * cells.samples_per_cell
    samples = cells.samples_db[first : (lit + 1) * cells.samples_per_cell]
    return (first + int((samples >= level_db - _trend_db(cells, lit)).argmax())) * cells.spacing_m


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


def drop_reach(cells: Cells) -> int:
    """The cells within which the level falls at an end."""
    return int(min(max(_DROP_WITHIN_M / cells.cell_m, 2 * PULSE), _DROP_WITHIN))


def find_fall(cells: Cells, start: int) -> int | None:
    """The first cell that has fallen from backscatter for good, or None where the trace stops before the fiber."""
    levels = cells.levels_db
    reach = drop_reach(cells)
    while start < len(levels) - 1:
        lowest = np.minimum.accumulate(levels[start:])
        earlier = np.concatenate((lowest[:1].repeat(reach), lowest))[: len(lowest)]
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
        if not is_floor and noise_db < limit_db * strictness and fall_db < _LEVEL_WITHIN_DB * strictness + noise_db:
            return True
    return False


def is_tail(levels: Floats, cell_m: float) -> bool:
    """Whether the levels fall all along, as a receiver's do after a strong peak and a fiber's do not."""
    parts = min(len(levels) // 2, _TAIL_PARTS)
    if parts < 3 or levels.item(0) - levels.item(-1) < _TAIL_DB:
        return False
    size = len(levels) // parts
    steps = [median(levels[part * size : (part + 1) * size]) for part in range(parts)]
    least_db = max(_TAIL_DB / parts / 2, _TAIL_DB_PER_M * size * cell_m)
    return all(before - after > least_db for before, after in pairwise(steps))
