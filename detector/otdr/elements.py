"""One trace's own levels, fitted: the loss of each connector, and the steps between them."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from detector.otdr.cells import LEVEL_CELLS, PULSE, Floats, median
from detector.otdr.layout import LONGEST_PATCH_CORD_M, Layout
from detector.otdr.levels import FEWEST_CELLS, WINDOW_CELLS, Levels, Shape, Term, Wander, merged, touching
from detector.otdr.noise import UNMEASURED_FACTOR, threshold_chi2
from detector.otdr.peaks import FRONT_TAIL_DB, tail_db
from detector.otdr.scan import Smallest, middle, scan_levels

_SMALLEST_STEP_DB = 0.04
"""Backscatter itself wanders by nearly this much along a fiber."""
_ATTENUATION_SPREAD = 0.15
"""How much one fiber's attenuation differs from another's of its kind."""
_SHORTEST_WINDOW = 6 * PULSE
_WINDOW_LOSS_DB = 0.25
"""Over a longer window, an ordinary change of attenuation would pass for a step."""
_STEEP = 2.0
"""A stretch whose extra loss is this many times the typical attenuation is damaged, not merely other glass."""


@dataclass(slots=True)
class Elements:
    """One trace's fitted losses, counted in that trace's own cells."""

    levels: Levels
    attenuation_db_per_cell: float
    """The attenuation that was taken out of the levels."""
    steps_m: dict[Term, float]
    """The place of each step."""


def joints_m(layout: Layout) -> list[float]:
    """Where the trace steps with no peak: splices, bends, and angled connectors that reflect too little to show."""
    if layout.joints_m is None:
        elements = fit_elements(layout)
        layout.joints_m = list(elements.steps_m.values()) if elements else []
    return layout.joints_m


def has_joint(layout: Layout, place_m: float) -> bool:
    """Whether the trace steps at a known place, which takes less proof than a step that could be anywhere."""
    cells = layout.cells
    clear_m = max((start_m for start_m, _ in layout.sections_m if start_m < place_m), default=layout.clear_m)
    next_m = min((stop_m for _, stop_m in layout.sections_m if stop_m > place_m + cells.pulse_m), default=0.0)
    first, last = cells.at(place_m - cells.pulse_m), cells.at(place_m + 2 * cells.pulse_m)
    before = cells.levels_db[max(first - LEVEL_CELLS, cells.at(clear_m)) : first]
    after = cells.levels_db[last : min(last + LEVEL_CELLS, cells.at(next_m))]
    if not len(before) or not len(after):
        return False
    sigma_db = UNMEASURED_FACTOR * layout.noise_at(place_m) * math.sqrt(1 / len(before) + 1 / len(after))
    slope_db = _ATTENUATION_SPREAD * cells.trend_db(len(before) + len(after)) / 2
    least_db = max(_SMALLEST_STEP_DB, math.sqrt(threshold_chi2(1)) * sigma_db) + slope_db
    return abs(median(before) - median(after)) > least_db


def fit_elements(layout: Layout, connectors_m: tuple[float, ...] = (), least_lag_m: float = 0.0) -> Elements | None:
    """Fits a trace's losses, or gives None for too little backscatter. `connectors_m` count with a peak or without."""
    cells = layout.cells
    count = min(cells.at(layout.end_m) - 1, len(layout.noise_db))
    front = Term(0, round(layout.clear_m / cells.cell_m), FRONT_TAIL_DB, FRONT_TAIL_DB)
    known = [touching(place_m / cells.cell_m, 1.5 * cells.pulse_m / cells.cell_m) for place_m in connectors_m]
    for peak in layout.peaks:
        length = (peak.clear_m - peak.place_m) / cells.cell_m
        known.append(touching(peak.place_m / cells.cell_m, length, tail_db(peak), layout.slow_tail))
    for zone in known:
        zone.is_required = True
    if (zones := merged(front, known, count)) is None:
        return None
    typical_db = cells.attenuation_db_per_m * cells.cell_m
    loss_db = -cells.levels_db[:count]
    excess_db = _excess_slope_db(loss_db, zones, typical_db)
    loss_db -= excess_db * np.arange(count)
    window = int(min(max(_WINDOW_LOSS_DB / typical_db, _SHORTEST_WINDOW), WINDOW_CELLS))
    wander = Wander(window, _ATTENUATION_SPREAD * typical_db, _ATTENUATION_SPREAD * typical_db)
    # A shorter ramp is two connectors with no peak, and the patch cord between them.
    smallest = Smallest(_SMALLEST_STEP_DB, max(cells.at(LONGEST_PATCH_CORD_M) + 2, 8 * PULSE), _STEEP * typical_db)
    levels = Levels(loss_db, layout.noise_db[:count], zones, wander)
    levels.fit(levels.measured_factor())
    scan_levels(levels, smallest)
    steps = [gap for gap in levels.gaps if gap.shape is Shape.STEP]
    lag_m = max(layout.lag_m, least_lag_m) if steps else 0.0
    return Elements(
        levels, typical_db + excess_db, {gap: middle(levels, gap)[0] * cells.cell_m - lag_m for gap in steps}
    )


def _excess_slope_db(loss_db: Floats, zones: list[Term], typical_db: float) -> float:
    """How much more than is typical this fiber loses in a cell, where it is long enough to tell."""
    runs = [loss_db[a.right : b.left] for a, b in pairwise(zones)]
    lag = min(LEVEL_CELLS // 2, max(len(run) for run in runs) // 8)
    if lag < PULSE:
        return 0.0
    slopes = np.concatenate([run[lag:] - run[:-lag] for run in runs if len(run) > lag]) / lag
    slope_db = median(slopes)
    variance = (2 * median(np.abs(slopes - slope_db))) ** 2 * PULSE / len(slopes)
    return slope_db * typical_db**2 / (typical_db**2 + 4 * variance)


def section_slope(elements: Elements, start: int, stop: int) -> tuple[float, float]:
    """The attenuation over some cells, for one cell, and its standard deviation."""
    levels = elements.levels
    if stop - start < FEWEST_CELLS:
        return elements.attenuation_db_per_cell, math.inf
    weights = 1 / (levels.factor * levels.noise_db[start:stop]) ** 2
    places = np.arange(stop - start, dtype=np.float64)
    places -= weights @ places / weights.sum()
    information = float(weights @ (places * places))
    slope_db = float((weights * places) @ levels.loss_db[start:stop]) / information
    return elements.attenuation_db_per_cell + slope_db, information**-0.5
