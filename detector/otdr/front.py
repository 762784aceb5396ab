"""Where a trace begins: the instrument's front panel, and the end of its dead zone."""

from detector.otdr.cells import (
    LONGEST_DEAD_ZONE,
    NOISIEST_DB,
    PULSE,
    QUIETEST_DB,
    SETTLED_PULSES,
    Cells,
    median,
    roughness_db,
)
from detector.otdr.physics import HALF_POWER_DB

_PEAK_DB = 1.0
"""A level this far above the backscatter is on a peak."""
_SETTLED_DB = 0.2
"""A peak is over once the level moves by less than this in a pulse, and its tail once by a quarter of that."""
_SUSTAINED = SETTLED_PULSES * PULSE


def find_front(cells: Cells, stated_m: float) -> float:
    """The front panel: where the header puts it, unless the samples show that it is elsewhere."""
    stated = cells.at(stated_m)
    is_lit = _is_backscatter(cells, stated + 3 * PULSE)
    found_m = _earlier_front_m(cells, stated) if is_lit else _later_front_m(cells, stated)
    return min(max(stated_m, 0.0), len(cells.levels_db) * cells.cell_m) if found_m is None else found_m


def _is_backscatter(cells: Cells, at: int) -> bool:
    """Whether the trace is level there for three pulses, and above the floor that an instrument records in the dark."""
    levels = cells.levels_db[at : at + 3 * PULSE].tolist()
    if not levels or max(levels) - min(levels) > 1.5 * _SETTLED_DB:
        return False
    return bool(levels[0] - cells.trend_db(at) > cells.lowest_db + _PEAK_DB)


def _stands_over_backscatter(cells: Cells, at: int) -> bool:
    """Whether a peak there settles on level backscatter. That is the usual front panel, and is quick to test."""
    levels, settled = cells.levels_db, at + _SUSTAINED
    return _is_backscatter(cells, settled) and levels.item(at + PULSE) > levels.item(settled) + _PEAK_DB


def _earlier_front_m(cells: Cells, stated: int) -> float | None:
    """Finds a front panel before the stated place: backscatter runs through that place, and a peak lies before it.

    Without that peak, the fiber before the stated place is the instrument's own lead.
    """
    if stated <= 4 * PULSE:
        return None
    around = cells.levels_db[stated - 2 * PULSE : stated + 4 * PULSE].tolist()
    if max(around) - min(around) < _PEAK_DB < cells.levels_db[: stated - 2 * PULSE].max() - around[0]:
        return _first_light_m(cells, around[0] - _PEAK_DB)
    return None


def _later_front_m(cells: Cells, stated: int) -> float | None:
    """Finds a front panel after the stated place: the trace is dark there, and lights up further on."""
    levels = cells.levels_db
    if len(levels) < _SUSTAINED or _stands_over_backscatter(cells, stated):
        return None
    backscatter_db = float(levels[: len(levels) // _SUSTAINED * _SUSTAINED].reshape(-1, _SUSTAINED).min(axis=1).max())
    light_m = _first_light_m(cells, backscatter_db - HALF_POWER_DB)
    lit = foot = cells.at(light_m)
    while foot > stated and levels.item(foot) - levels.item(foot - 1) > _SETTLED_DB + cells.trend_db(1):
        foot -= 1
    if foot - stated < PULSE:
        return None
    # A slow receiver takes several pulses to light up.
    if lit - foot > 2 * PULSE:
        light_m = (foot + 1) * cells.cell_m
    return light_m if _is_dark(cells, stated, cells.at(light_m) - 1) else None


def _is_dark(cells: Cells, start: int, stop: int) -> bool:
    """Whether these cells hold only a constant or noise, as an instrument records before the pulse leaves."""
    if stop - start < 2 * PULSE:
        return False
    samples = cells.samples_db[start * cells.samples_per_cell : stop * cells.samples_per_cell]
    if samples[len(samples) // 2 :].min() == cells.lowest_db:
        return True
    return not QUIETEST_DB < roughness_db(samples, PULSE * cells.samples_per_cell) < NOISIEST_DB / 2


def _first_light_m(cells: Cells, level_db: float) -> float:
    lit = int((cells.levels_db >= level_db).argmax())
    first = max(lit - 1, 0) * cells.samples_per_cell
    samples = cells.samples_db[first : (lit + 1) * cells.samples_per_cell]
    return (first + int((samples >= level_db - cells.trend_db(lit)).argmax())) * cells.spacing_m


def first_backscatter(cells: Cells, front_m: float) -> int:
    """The first cell past the front panel's dead zone, and past any connector's that adjoins it."""
    front = cells.at(front_m)
    levels = cells.levels_db[front : front + LONGEST_DEAD_ZONE].tolist()
    at = top = levels.index(max(levels[: 4 * PULSE]))
    while at + PULSE < len(levels) and (abs(levels[at] - levels[at + PULSE]) > _SETTLED_DB or _on_top(levels, top, at)):
        at += 1
    while at + PULSE < len(levels) and levels[at] - levels[at + PULSE] > _SETTLED_DB / 4:
        at += 1
    return front + max(at + 1, 2 * PULSE)


def rise_m(cells: Cells, front_m: float) -> float:
    """How long the trace takes to light up to half its power. An instrument that smooths delays every step as much."""
    first_db = cells.samples_db[int(max(front_m, 0.0) / cells.spacing_m) :][: 3 * PULSE * cells.samples_per_cell]
    return int((first_db > first_db.max() - HALF_POWER_DB).argmax()) * cells.spacing_m


def recovery_m(cells: Cells, clear_m: float) -> float | None:
    """Where the front panel's peak sinks into the backscatter, which shows even if the trace begins after its rise."""
    clear = cells.at(clear_m)
    above = (cells.levels_db[:clear] > median(cells.levels_db[clear : clear + 4 * PULSE]) + _PEAK_DB).nonzero()[0]
    return int(above[-1]) * cells.cell_m if len(above) else None


def _on_top(levels: list[float], front_top: int, at: int) -> bool:
    """Whether a level cell is on the top of a peak. Backscatter is level too, but lies well below it."""
    if levels[at] - levels[min(at + _SUSTAINED, len(levels) - 1)] < _PEAK_DB:
        return False
    return levels[at] > min(levels[front_top] - _SETTLED_DB, min(levels[front_top : at + 1]) + _PEAK_DB)
