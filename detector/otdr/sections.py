"""One trace's own losses: a straight line through each section, and the step from each line to the next."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from detector.otdr.cells import PULSE, Floats, median
from detector.otdr.layout import LONGEST_PATCH_CORD_M, Layout
from detector.otdr.peaks import FRONT_TAIL_DB, response_lag_m, tail_db
from detector.otdr.profile import Gap, Profile, absorb, merged
from detector.otdr.ramps import find_ramps, is_sharp
from detector.otdr.steps import FEWEST_CELLS, STEP_SIGMAS, find_steps, middle, thin

SMALLEST_EVENT_DB = 0.05
"""The usual splice threshold of instruments."""

_ATTENUATION_SPREAD = 0.15
"""How much one fiber's attenuation differs from another's of its kind."""
_LONGEST_WINDOW = 80 * PULSE
_SHORTEST_WINDOW = 6 * PULSE
_WINDOW_LOSS_DB = 0.25
"""Over a longer window, an ordinary difference in attenuation would pass for a step."""
_SLOW_TAIL = 32 * PULSE
_SLOW_TAIL_SHARE = 0.25
_FEWEST_STAIRS = 3
"""Two steps close together are the ends of a patch cord."""
_STEEP = 2.0
"""A stretch whose extra loss is this many times the typical attenuation is damaged, not merely other glass."""
_SLOPE_LAG = 16 * PULSE


@dataclass(slots=True)
class Line:
    """Loss against cells, beyond the attenuation that was taken out."""

    center: float
    level_db: float
    level_variance: float
    slope_db: float
    slope_variance: float
    measured_slope_db: float
    measured_slope_variance: float

    def at(self, cell: float) -> tuple[float, float]:
        reach = cell - self.center
        return self.level_db + self.slope_db * reach, self.level_variance + self.slope_variance * reach * reach


@dataclass(slots=True)
class Sections:
    """`lines[i]` runs from `gaps[i]` to `gaps[i + 1]`. Cells are the trace's own."""

    profile: Profile
    gaps: list[Gap]
    lines: list[Line]
    attenuation_db_per_cell: float


def joints_m(layout: Layout) -> list[float]:
    """Where the trace steps with no peak: splices, bends, and angled connectors that reflect too little to show."""
    if layout.joints_m is None:
        sections = find_sections(layout)
        layout.joints_m = list(step_places_m(layout, sections).values()) if sections else []
    return layout.joints_m


def step_places_m(layout: Layout, sections: Sections) -> dict[int, float]:
    """The place of each step, by the index of its gap."""
    gaps = sections.gaps
    steps = [at for at, gap in enumerate(gaps) if gap.is_step and not gap.is_spread]
    lag_m = response_lag_m(layout.cells, layout.peaks) if steps else 0.0
    middles = {at: middle(sections.profile, gaps[at], gaps[at - 1].right, gaps[at + 1].left) for at in steps}
    return {at: cell * layout.cells.cell_m - lag_m for at, cell in middles.items()}


def find_sections(layout: Layout, connectors_m: tuple[float, ...] = ()) -> Sections | None:
    """`connectors_m` are known to be there, with a peak or without."""
    cells = layout.cells
    count = min(cells.at(layout.end_m) - 1, len(layout.noise_db))
    first = round(layout.clear_m / cells.cell_m)
    if count - first < FEWEST_CELLS:
        return None
    zones = merged(_zones(layout, connectors_m, first, count), FEWEST_CELLS)
    if zones[-1].left - zones[0].right < FEWEST_CELLS:
        return None
    typical_db = cells.attenuation_db_per_m * cells.cell_m
    loss_db = -cells.levels_db[:count]
    excess_db = _excess_slope_db(loss_db, zones, typical_db)
    loss_db -= excess_db * np.arange(count)
    window = int(min(max(_WINDOW_LOSS_DB / typical_db, _SHORTEST_WINDOW), _LONGEST_WINDOW))
    profile = Profile(loss_db, layout.noise_db[:count], zones, window)
    steps = _without_tails(profile, find_steps(profile, zones))
    gaps = thin(profile, _with_ramps(profile, steps, typical_db, cells.at(LONGEST_PATCH_CORD_M)))
    lines = _fit_and_prune(profile, gaps, _ATTENUATION_SPREAD * typical_db)
    return Sections(profile, gaps, lines, typical_db + excess_db)


def _zones(layout: Layout, connectors_m: tuple[float, ...], first: int, count: int) -> list[Gap]:
    cell_m = layout.cells.cell_m
    stretches = [(place_m, place_m + 1.5 * layout.cells.pulse_m, 0.0) for place_m in connectors_m]
    stretches += [(peak.place_m, peak.clear_m, tail_db(peak)) for peak in layout.peaks]
    zones = [Gap(0, first, tail_db=FRONT_TAIL_DB)]
    for from_m, to_m, lingers_db in stretches:
        left, right = math.floor(from_m / cell_m - 0.5), math.ceil(to_m / cell_m)
        if right > 0 and left < count:
            zones.append(Gap(max(left, 0), min(right, count), keep=True, tail_db=lingers_db))
    return [*zones, Gap(count, count)]


def _excess_slope_db(loss_db: Floats, zones: list[Gap], typical_db: float) -> float:
    """How much more than is typical this fiber loses in a cell, where it is long enough to tell."""
    runs = [loss_db[a.right : b.left] for a, b in pairwise(zones)]
    lag = min(_SLOPE_LAG, max(len(run) for run in runs) // 8)
    if lag < PULSE:
        return 0.0
    slopes = np.concatenate([run[lag:] - run[:-lag] for run in runs if len(run) > lag]) / lag
    slope_db = median(slopes)
    variance = (2 * median(np.abs(slopes - slope_db))) ** 2 * PULSE / len(slopes)
    return slope_db * typical_db**2 / (typical_db**2 + 4 * variance)


def _without_tails(profile: Profile, gaps: list[Gap]) -> list[Gap]:
    """A small step just after a peak is the end of that peak's tail, and so is a blunt one further on."""
    kept = [gaps[0]]
    for gap, after in zip(gaps[1:], [*gaps[2:], gaps[-1]], strict=True):
        peak = kept[-1]
        may_be_slow_tail = gap.left - peak.right < _SLOW_TAIL and 0 < gap.loss_db < _SLOW_TAIL_SHARE * peak.tail_db
        if gap.is_step and (peak.tail_explains(gap) or (may_be_slow_tail and not is_sharp(profile, peak, gap, after))):
            absorb(kept[-1], gap)
        else:
            kept.append(gap)
    return kept


def _with_ramps(profile: Profile, gaps: list[Gap], typical_db: float, shortest: int) -> list[Gap]:
    """Loss spread along a stretch becomes one wide step, in place of a staircase. A shorter one is a patch cord."""
    if sum(gap.is_step for gap in gaps) < _FEWEST_STAIRS:
        return gaps
    for before, ramp, after in find_ramps(profile, gaps):
        left, right = max(ramp.start, before.right + FEWEST_CELLS), min(ramp.stop, after.left - FEWEST_CELLS)
        outside = [gap for gap in gaps if gap.right <= before.right or gap.left >= after.left]
        is_steep = ramp.loss_db > _STEEP * typical_db * (ramp.stop - ramp.start)
        if is_steep and right - left > shortest and len(gaps) - len(outside) >= _FEWEST_STAIRS:
            gaps = sorted([*outside, Gap(left, right, is_step=True, is_spread=True)], key=lambda gap: gap.left)
    for at in range(len(gaps)):
        profile.measure(gaps, at)
    return gaps


def _fit_and_prune(profile: Profile, gaps: list[Gap], slope_spread_db: float) -> list[Line]:
    """Measure each gap between fitted lines, and remove the steps that a slope explains."""
    lines = [_fit(profile, a.right, b.left, slope_spread_db) for a, b in pairwise(gaps)]
    while True:
        for gap, before, after in zip(gaps[1:], lines, lines[1:], strict=False):
            (from_db, from_variance), (to_db, to_variance) = before.at(gap.left + 1), after.at(gap.left + 1)
            gap.loss_db, gap.sigma_db = to_db - from_db, math.sqrt(from_variance + to_variance)
        margins = [
            (min(gap.sigmas / STEP_SIGMAS, abs(gap.loss_db) / SMALLEST_EVENT_DB), at)
            for at, gap in enumerate(gaps)
            if gap.is_step
        ]
        margin, at = min(margins, default=(1.0, 0))
        if margin >= 1:
            return lines
        del gaps[at]
        lines[at - 1 : at + 1] = [_fit(profile, gaps[at - 1].right, gaps[at].left, slope_spread_db)]


def _fit(profile: Profile, start: int, stop: int, slope_spread_db: float) -> Line:
    """Least squares, with the slope drawn toward the fiber's own as far as the section is too short to show it."""
    level_db, level_variance = profile.mean(start, stop)
    weights = (profile.weight_sums[start + 1 : stop + 1] - profile.weight_sums[start:stop]) / profile.factor**2
    places = np.arange(start, stop) + 0.5
    center = float(weights @ places) * level_variance
    places -= center
    weights *= places
    information = max(float(weights @ places), 1e-12)
    moment = float(weights @ (profile.loss_db[start:stop] - level_db))
    slope_variance = 1 / (information + slope_spread_db**-2)
    return Line(
        center, level_db, level_variance, moment * slope_variance, slope_variance, moment / information, 1 / information
    )
