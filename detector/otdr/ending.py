"""Where a fiber's backscatter stops, and why."""

import math
from enum import Enum, auto
from itertools import pairwise

import numpy as np

from detector.otdr.cells import NOISIEST_DB, PULSE, Cells, Floats, median, roughness_db
from detector.otdr.peaks import Peak, response_lag_m
from detector.otdr.physics import HALF_POWER_DB

END_DROP_DB = 3.0
"""A fall of this much may be the fiber's end. It is the usual default of instruments."""
_DROP_WITHIN = 16 * PULSE
_DROP_WITHIN_M = 2000.0
"""The longest stretch over which a fall counts as one. Over a longer one, ordinary splices add up to as much."""
_LARGEST_STEP_DB = 12.0
"""The largest fall that fiber can follow. What follows a larger one is the receiver's recovery, however smooth."""
_MOST_LARGE_LOSSES = 20
"""The most large losses to follow in one trace. So many together exceed any instrument's range."""
_LEVEL_WITHIN_DB = 0.1
_SHELF = 2 * PULSE
"""The fewest flat cells that show fiber between two events."""

_TAIL_PARTS = 6
"""The parts that a stretch is cut into. A receiver's tail falls in each, and a staircase of connectors does not."""
_TAIL_DB_PER_M = 0.002
"""A slope this far above the typical attenuation is no fiber's."""
_TAIL_BEGINS = 12 * PULSE
_ABOVE_ITS_TAIL_DB = 5.0
"""An end stands at least this far above the ghosts and the noise on its tail."""
_ECHO_BELOW_DB = 12.0
"""A peak that follows another at once, and is this much lower, is an echo of it."""


class Ending(Enum):
    END = auto()
    """The fiber ends."""
    FADED = auto()
    """Its backscatter sinks into the noise."""
    CUT_OFF = auto()
    """The trace stops first."""


def find_falls(cells: Cells, start: int) -> tuple[list[int], int | None]:
    """The first cell of each large loss, and the first that has fallen for good; None where the trace stops first."""
    levels, reach = cells.levels_db, _drop_reach(cells)
    losses: list[int] = []
    while start < len(levels):
        # Peaks leave the lowest level so far untouched.
        lowest = np.minimum.accumulate(levels[start:])
        earlier = np.empty(len(lowest))
        earlier[:reach], earlier[reach:] = lowest[0], lowest[: max(len(lowest) - reach, 0)]
        fallen = earlier - lowest > END_DROP_DB
        at = int(fallen.argmax())
        if not fallen[at]:
            break
        fall, before_db = start + at, earlier.item(at)
        resume: int | None = fall + 3 * PULSE
        # The fiber may end soon after a large loss, so a short stretch will do if it is cleaner still.
        if not (
            _is_fiber(cells, fall + 3 * PULSE, 2 * _DROP_WITHIN, before_db, 1.0)
            or _is_fiber(cells, fall + 3 * PULSE, 4 * PULSE, before_db, 0.25)
        ):
            resume = _resting_cell(cells, fall)
        if resume is None or len(losses) == _MOST_LARGE_LOSSES:
            return losses, fall
        losses.append(fall)
        start = resume
    return losses, None


def _is_flat(levels: list[float]) -> bool:
    ordered = sorted(levels)
    return len(ordered) == _SHELF and ordered[-1] - ordered[0] < 2 * _LEVEL_WITHIN_DB


def _resting_cell(cells: Cells, fall: int) -> int | None:
    """Where a fall comes to rest on a short stretch of fiber: flat, and then falling for good as no tail does."""
    levels = cells.levels_db[fall : fall + 2 * _DROP_WITHIN].tolist()
    at = 0
    while not _is_flat(levels[at : at + _SHELF]):
        at += 1
        if at > 3 * PULSE or at >= len(levels) or levels[at] > levels[at - 1]:
            return None
    shelf_db = levels[at]
    edge = next((n for n in range(at, len(levels)) if abs(levels[n] - shelf_db) > NOISIEST_DB), len(levels))
    below = next((n for n in range(edge, len(levels)) if levels[n] < shelf_db - END_DROP_DB), len(levels))
    after = levels[below : below + 2 * _SHELF]
    ends = below - edge <= 3 * PULSE and len(after) == 2 * _SHELF and max(after) < shelf_db - END_DROP_DB
    return fall + at if ends else None


def _drop_reach(cells: Cells) -> int:
    return int(min(max(_DROP_WITHIN_M / cells.cell_m, 2 * PULSE), _DROP_WITHIN))


def _is_fiber(cells: Cells, start: int, count: int, before_db: float, leeway: float) -> bool:
    """Whether the cells after a fall are level, and either too clean or too bright to be the instrument's floor."""
    levels = cells.levels_db[start : start + count]
    if len(levels) < 4 * PULSE or before_db - median(levels) > _LARGEST_STEP_DB:
        return False
    size = cells.samples_per_cell
    samples = cells.samples_db[start * size : (start + len(levels)) * size]
    noise_db, level_db = roughness_db(samples, PULSE * size), median(samples)
    if noise_db > leeway * NOISIEST_DB or level_db == cells.lowest_db:
        return False
    is_clean = noise_db <= leeway * NOISIEST_DB / 2
    half = len(levels) // 2
    is_level = abs(median(levels[:half]) - median(levels[half:])) < leeway * _LEVEL_WITHIN_DB + noise_db
    return is_level and (is_clean or level_db > median(cells.samples_db[-count * size :]) + END_DROP_DB)


def drop_db(cells: Cells, place_m: float, from_m: float, to_m: float) -> float:
    """From the level just before a place to that of a stretch after it; infinite where the trace stops first."""
    at = cells.at(place_m)
    before, after = cells.levels_db[max(at - 4 * PULSE, 0) : at], cells.levels_db[cells.at(from_m) : cells.at(to_m)]
    # The lowest, since a connector's peak may lie just before the place.
    return float(before.min()) - median(after) if len(before) and len(after) else math.inf


def is_tail(levels: Floats, cell_m: float, parts: int = _TAIL_PARTS) -> bool:
    """Whether the levels fall all along, as a receiver's do after a strong peak and a fiber's do not."""
    parts = min(len(levels) // 2, max(len(levels) // _SHELF, _TAIL_PARTS // 2), parts)
    if parts < _TAIL_PARTS / 2 or levels.item(0) - levels.item(-1) < HALF_POWER_DB:
        return False
    size = len(levels) // parts
    steps = [median(levels[part * size : (part + 1) * size]) for part in range(parts)]
    least_db = max(HALF_POWER_DB / parts / 2, _TAIL_DB_PER_M * size * cell_m)
    return all(before - after > least_db for before, after in pairwise(steps))


def find_end(
    cells: Cells, noise_db: Floats, peaks: list[Peak], start: int, fall: int | None
) -> tuple[float, Peak | None, Ending]:
    """Returns where the backscatter stops, the peak that stands there, and the kind of ending."""
    stop = len(noise_db)
    peak = _peak_with_long_tail(cells, peaks, stop, fell=fall is not None)
    if peak is None and fall is not None:
        peak = _peak_at_fall(cells, peaks, fall)
    if peak is not None:
        return peak.place_m, peak, Ending.END
    if noise_db.item(-1) > NOISIEST_DB:
        faded_m = int((noise_db > NOISIEST_DB).argmax()) * cells.cell_m
        # Backscatter that is clean before a dead zone, and noise before that is over, was lost at that connector.
        for peak in peaks:
            if peak.place_m <= faded_m <= peak.clear_m and noise_db.item(cells.at(peak.place_m)) < NOISIEST_DB / 2:
                return peak.place_m, peak, Ending.END
        return faded_m, None, Ending.FADED
    if fall is None:
        return (stop - 1) * cells.cell_m, None, Ending.CUT_OFF
    if peaks:
        start = max(start, min(cells.at(peaks[-1].clear_m), fall - 1))
    lead = cells.levels_db[max(start, fall - _drop_reach(cells) - PULSE) : fall]
    if len(lead) > _DROP_WITHIN / 2 and roughness_db(lead) > NOISIEST_DB:
        return (fall - len(lead)) * cells.cell_m, None, Ending.FADED
    return _dark_end_m(cells, peaks, _last_level_db(lead), fall), None, Ending.END


def _last_level_db(lead: Floats) -> float:
    """The level that an end falls from, which a step just before it has lowered."""
    usual_db, levels = median(lead), lead.tolist()
    shelves = (levels[at : at + _SHELF] for at in reversed(range(len(levels))))
    last_db = next((shelf[0] for shelf in shelves if _is_flat(shelf)), usual_db)
    return last_db if last_db < usual_db - NOISIEST_DB else usual_db


def _peak_with_long_tail(cells: Cells, peaks: list[Peak], stop: int, *, fell: bool) -> Peak | None:
    """Finds an open end's peak by its tail, which may run for hundreds of pulses, with ghosts on it."""
    found, later_db = None, -math.inf
    for peak in reversed(peaks):
        if (top_db := peak.top_db) <= later_db:
            continue
        if peak.height_db > END_DROP_DB and top_db > later_db + _ABOVE_ITS_TAIL_DB:
            after = cells.levels_db[min(cells.at(peak.clear_m), cells.at(peak.place_m) + _TAIL_BEGINS) : stop]
            # A tail flattens out into the noise, so it is judged as far as it takes to fall for good.
            fallen = int((after < peak.base_db - END_DROP_DB).argmax()) if len(after) else 0
            if (fell or fallen) and is_tail(after[:fallen] if fallen > _TAIL_BEGINS else after, cells.cell_m):
                found = peak
        later_db = top_db
    return found


def _peak_at_fall(cells: Cells, peaks: list[Peak], fall: int) -> Peak | None:
    """Of the peaks that lead up to the fall with no backscatter between them, the last that is no echo."""
    chain = []
    for peak in reversed(peaks):
        if _holds_backscatter(cells, peak, fall):
            break
        chain.append(peak)
        fall = cells.at(peak.place_m)
    highest_db = max((peak.top_db for peak in chain), default=0.0)
    # Noise on a peak's falling edge passes for a low peak of its own.
    clear = (peak for peak in chain if not peak.ghost and peak.height_db > HALF_POWER_DB)
    real = (peak for peak in clear if peak.top_db > highest_db - _ECHO_BELOW_DB)
    return next(real, chain[-1] if chain else None)


def _holds_backscatter(cells: Cells, after: Peak, stop: int) -> bool:
    levels = cells.levels_db[cells.at(after.clear_m) : stop]
    if len(levels) > _DROP_WITHIN / 2:
        return True
    # A dead zone runs on into a fall that follows closely, over what backscatter lies between.
    zone = cells.levels_db[cells.at(after.summit_m) : stop].tolist()
    rests = (at for at, level in enumerate(zone) if abs(level - after.base_db) < HALF_POWER_DB)
    steep = len(zone) > 3 * PULSE and zone[-3 * PULSE] - cells.levels_db.item(stop) > HALF_POWER_DB
    return steep and any(_is_flat(zone[at : at + _SHELF]) for at in rests)


def _dark_end_m(cells: Cells, peaks: list[Peak], level_db: float, fall: int) -> float:
    """The place of an end with no reflection. It is a step to nothing, whose middle is at half the power."""
    size = cells.samples_per_cell
    first = max(fall - _DROP_WITHIN, 0) * size
    samples = cells.samples_db[first : (fall + 1) * size].tolist()
    half_db = level_db - cells.trend_db(fall) - HALF_POWER_DB
    last = max((at for at, level in enumerate(samples) if level > half_db), default=0)
    return (first + last + 0.5) * cells.spacing_m - response_lag_m(cells, peaks)
