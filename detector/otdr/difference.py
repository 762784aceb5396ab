"""The added loss along a link: the baseline less the re-test, on one grid, with a term for each of its elements."""

import math
from dataclasses import dataclass

import numpy as np

from detector.otdr.cells import PULSE, Floats
from detector.otdr.elements import joints_m
from detector.otdr.layout import Layout
from detector.otdr.levels import FEWEST_CELLS, WINDOW_CELLS, Levels, Term, Wander, merged, touching
from detector.otdr.noise import threshold_chi2
from detector.otdr.pairing import Pairing
from detector.otdr.peaks import FRONT_TAIL_DB, tail_db
from detector.otdr.priors import BACKSCATTER_SPREAD_DB, Prior
from detector.otdr.reflections import Reflection

_MIRRORED_DB = (2 * BACKSCATTER_SPREAD_DB, math.sqrt(2) * BACKSCATTER_SPREAD_DB)
"""The spreads of reels and of cords from the other end: a reel's backscatter counts twice, and each cord's once."""
_LINEARITY = 0.025
"""One standard deviation of an instrument's scale, which tilts a trace in proportion to the fiber's own slope."""


@dataclass(slots=True)
class Difference:
    start_m: float
    cell_m: float
    levels: Levels

    def place_m(self, cell: float) -> float:
        return self.start_m + cell * self.cell_m

    def cell(self, place_m: float) -> int:
        return min(max(int((place_m - self.start_m) / self.cell_m), 0), len(self.levels.loss_db))

    def zone_at(self, place_m: float) -> Term | None:
        """The gap at a place, if there is backscatter on both of its sides."""
        cell = (place_m - self.start_m) / self.cell_m
        return next((gap for gap, _ in self.levels.inner if gap.left <= cell < gap.right), None)

    def detectable_db(self, from_m: float, to_m: float) -> float:
        """The smallest step that would stand out of the noise near both of two places."""
        needed = threshold_chi2(len(self.levels.loss_db) // PULSE)
        return math.sqrt(needed) * self.levels.step_sigma_db(self.cell(from_m), self.cell(to_m))

    def level_offset_db(self, link_start_m: float) -> float:
        """The difference just before the link, or at its beginning where there is no launch cord."""
        first, second = self.levels.gaps[:2]
        at = self.cell(link_start_m) - 1
        if at - first.right >= FEWEST_CELLS:
            return self.levels.mean(max(first.right, at - WINDOW_CELLS), at)[0]
        return self.levels.mean(first.right, min(first.right + WINDOW_CELLS, second.left))[0]


def difference_of(pairing: Pairing, reflections: list[Reflection], ends: tuple[Prior, Prior]) -> Difference | None:
    """Subtracts the traces, or gives None if they share too little backscatter. `ends` is from `end_priors`."""
    baseline, retest, span, shift_m = pairing.baseline, pairing.retest, pairing.span, pairing.match.shift_m
    # The grid is of the baseline's own cells, as many at a time as come nearest to the re-test's.
    own_m, edge_m = baseline.cells.cell_m, -baseline.cells.spacing_m / 2
    cell_m = own_m * max(round(retest.cells.cell_m / own_m), 1)
    # The trace with the shorter pulse is blurred to the longer, so that a splice in both cancels.
    baseline_lead_m, retest_lead_m = pairing.pulse_m - baseline.cells.pulse_m, pairing.pulse_m - retest.cells.pulse_m
    cord_m = 1.5 * WINDOW_CELLS * cell_m
    clear_m = max(baseline.clear_m + baseline_lead_m, retest.clear_m + retest_lead_m - shift_m)
    start_m = edge_m + own_m * math.ceil((max(clear_m, span.start_m - cord_m) - edge_m) / own_m)
    stop_m = min(min(baseline.end_m, pairing.retest_end_m) - pairing.pulse_m, span.end_m + cord_m)
    count = int((stop_m - start_m) / cell_m)
    if count < FEWEST_CELLS:
        return None

    loss_db = baseline.cells.coarse_means(start_m, cell_m, count, baseline_lead_m)
    loss_db -= retest.cells.means(start_m + shift_m, cell_m, count, retest_lead_m)
    old_db, new_db = _noise_db(baseline, start_m, cell_m, count), _noise_db(retest, start_m + shift_m, cell_m, count)
    noise_db = np.sqrt(old_db * old_db + new_db * new_db)

    front_db = FRONT_TAIL_DB * math.exp(3 * (clear_m - start_m) / cord_m)
    front = Term(0, 0, tail_db=front_db, slow_tail_db=front_db)
    if (zones := merged(front, _dead_zones(pairing, reflections, ends, start_m, cell_m), count)) is None:
        return None
    for place_m, prior in zip((span.start_m, span.end_m), ends, strict=True):
        if prior.mean_db and start_m < place_m:
            loss_db[int((place_m - start_m) / cell_m) :] -= prior.mean_db
    slope_db = _LINEARITY * baseline.cells.attenuation_db_per_m * cell_m
    wander = Wander(WINDOW_CELLS, slope_db, 0.0, *(_MIRRORED_DB if pairing.is_mirrored else ()))
    return Difference(start_m, cell_m, Levels(loss_db, noise_db, zones, wander))


def _noise_db(layout: Layout, start_m: float, cell_m: float, count: int) -> Floats:
    """A trace's noise in each of the difference's cells."""
    first, ratio = layout.cells.at(start_m), cell_m / layout.cells.cell_m
    if abs(ratio - 1) * count < 1 and first + count <= len(layout.noise_db):
        return layout.noise_db[first : first + count]
    return layout.noise_db.take((first + ratio * np.arange(count)).astype(np.intp), mode="clip") / math.sqrt(ratio)


def _dead_zones(
    pairing: Pairing, reflections: list[Reflection], ends: tuple[Prior, Prior], start_m: float, cell_m: float
) -> list[Term]:
    """Where either trace holds no backscatter, with what is known of the loss there."""
    baseline, retest, span, pulse_m = pairing.baseline, pairing.retest, pairing.span, pairing.pulse_m

    def zone(place_m: float, length_m: float = 1.5 * pulse_m, tail_db: float = 0.0, slow_share: float = 0.0) -> Term:
        return touching((place_m - start_m) / cell_m, length_m / cell_m, tail_db, slow_share)

    first, last = zones = [zone(span.start_m), zone(span.end_m)]
    first.prior_db, last.prior_db = ends[0].sigma_db, ends[1].sigma_db
    zones += map(zone, span.unseen_connectors_m)
    if pairing.is_mirrored:
        inner_m = (m for m in (*pairing.connectors_m, *joints_m(baseline)) if not pairing.is_at_an_end(m))
        zones += [zone(place_m, 2 * pulse_m) for place_m in inner_m if pairing.on_link(place_m)]
        for each in zones:
            each.parts_reels = True
    for reflection in reflections:
        zones.append(zone(reflection.place_m, pulse_m))
        zones[-1].is_required = True
    partners = {}
    # Equal peaks leave equal tails, which cancel.
    if pairing.has_same_pulse and not pairing.is_mirrored:
        for known, seen in pairing.match.pairs:
            partners[id(known)], partners[id(seen)] = seen, known
    for layout, offset_m in ((baseline, 0.0), (retest, pairing.match.shift_m)):
        blur_m = pulse_m - layout.cells.pulse_m
        for peak in layout.peaks:
            length_m, lingers_db = peak.clear_m - peak.place_m + blur_m, tail_db(peak, partners.get(id(peak)))
            zones.append(zone(peak.place_m - offset_m, length_m, lingers_db, layout.slow_tail))
    return zones
