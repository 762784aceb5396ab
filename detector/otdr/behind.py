"""Reflections behind the place where a trace seems to end, which show that the fiber goes on."""

import math

import numpy as np
from msgspec.structs import replace

from detector.otdr.cells import LEVEL_CELLS, PULSE, RISE, SETTLED_PULSES, Cells
from detector.otdr.ending import END_DROP_DB, Ending
from detector.otdr.ghosts import GHOST_MARGIN_DB, could_be_ghost
from detector.otdr.layout import Layout
from detector.otdr.peaks import Peak

NOISE_SHARE = 0.9
"""Of the samples after an end, this share lies within 1.3 standard deviations; a peak 3 dB higher is at five."""
_UNEXPECTED_PEAK_DB = 4.5
"""The least height of a peak that could be anywhere. It is more than is asked of one at a known place."""
_MOST_PEAKS_BEHIND = 12
_INNER_LEAD_M = 50.0
"""How far inside an instrument a reflector of its own may lie. One public trace has it 23 m behind the front panel."""


def reflection_behind_m(layout: Layout) -> float | None:
    """Finds, with no baseline to say where, a peak behind the apparent end that is neither noise nor a ghost."""
    cells = layout.cells
    first = cells.at(layout.end_m + SETTLED_PULSES * cells.pulse_m)
    levels = cells.levels_db[first:]
    if layout.ending is not Ending.END or len(levels) < LEVEL_CELLS // 2:
        return None
    # A reflection lasts a pulse, and a spike of noise does not.
    tops = np.minimum(levels[RISE:-1], levels[RISE + 1 :])
    rises = tops - np.maximum(levels[: -RISE - 1], _noise_top_db(cells, first, len(cells.levels_db)))
    tolerance_m = 2 * cells.pulse_m
    risen = np.flatnonzero(rises >= _UNEXPECTED_PEAK_DB)
    for at in risen[np.diff(risen, prepend=-LEVEL_CELLS) > RISE][:_MOST_PEAKS_BEHIND].tolist():
        place_m = (first + at + RISE - 1) * cells.cell_m
        # A real front panel may echo the end far more strongly than a worn port is assumed to.
        is_echo = abs(2 * layout.end_m - layout.front_m - place_m) <= tolerance_m
        top_db = float(levels[at : at + 2 * RISE].max())
        if not is_echo and not _is_ghost(layout, layout.connectors, place_m, top_db, tolerance_m, _INNER_LEAD_M):
            return float(place_m)
    return None


def _is_ghost(
    layout: Layout, mated: list[Peak], place_m: float, top_db: float, tolerance_m: float, lead_m: float = 0.0
) -> bool:
    if layout.end_peak is None:
        return False
    # Its reflectance as it would be with no loss before it, which is how a ghost's is reckoned.
    seeming_db = layout.cells.pulse_backscatter_db + 2 * (top_db - layout.end_peak.base_db)
    parents = [*mated, layout.end_peak]
    return could_be_ghost(place_m, seeming_db, parents, layout.front_m, tolerance_m, lead_m)


def _noise_top_db(cells: Cells, start: int, stop: int) -> float:
    """The level that `NOISE_SHARE` of these cells' samples stay under. Samples are more Gaussian than means in dB."""
    if stop - start < LEVEL_CELLS // 4:
        return math.inf
    samples = np.sort(cells.samples_db[start * cells.samples_per_cell : stop * cells.samples_per_cell])
    return samples.item(int(NOISE_SHARE * len(samples))) + cells.trend_db(stop)


def over_the_dark_db(layout: Layout, level_db: float) -> float:
    """How far a level stands above the noise at the end of the trace, where a tail has had longest to fade."""
    count = len(layout.cells.levels_db)
    start = max((layout.cells.at(layout.end_m) + count) // 2, count - 2 * LEVEL_CELLS)
    return level_db - _noise_top_db(layout.cells, start, count)


def reflects_at(layout: Layout, place_m: float, tolerance_m: float, *, is_sure: bool = True) -> bool:
    """Whether a peak rises there that neither the noise nor a ghost of the end explains.

    To be sure of that, a ghost gets its margin, and a clipped connector is taken to reflect as an open end does.
    """
    cells = layout.cells
    levels, end = cells.levels_db, cells.at(layout.end_m) + RISE
    first, last = cells.at(place_m - tolerance_m), cells.at(place_m + tolerance_m) + RISE
    if first < end or last > len(levels):
        return False
    settled = min(last + SETTLED_PULSES * PULSE, len(levels))
    # A tail may cover either side.
    noise_db = min(
        _noise_top_db(cells, max(end, first - 2 * LEVEL_CELLS), first),
        _noise_top_db(cells, settled, min(settled + 2 * LEVEL_CELLS, len(levels))),
    )
    top_db = float(levels[first:last].max())
    if top_db < max(noise_db, levels.item(first - 1), levels.item(first)) + END_DROP_DB:
        return False
    if is_sure:
        return not _is_ghost(layout, layout.connectors, place_m, top_db, 2 * tolerance_m)
    mated = [replace(peak, clipped=False) for peak in layout.connectors]
    return not _is_ghost(layout, mated, place_m, top_db + GHOST_MARGIN_DB / 2, 2 * tolerance_m)


def highest_rise_m(layout: Layout, from_m: float) -> float | None:
    cells = layout.cells
    first = cells.at(from_m)
    levels = cells.levels_db[first:]
    if len(levels) < LEVEL_CELLS // 2:
        return None
    rises = levels[RISE:] - np.maximum(levels[:-RISE], _noise_top_db(cells, first, len(cells.levels_db)))
    return (first + int(rises.argmax()) + RISE - 1) * cells.cell_m
