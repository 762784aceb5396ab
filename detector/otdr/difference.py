"""The added loss along a link: the baseline less the re-test, on one grid, with both traces' dead zones marked."""

import math
from dataclasses import dataclass

import numpy as np

from detector.otdr.cells import PULSE, Floats
from detector.otdr.layout import Layout
from detector.otdr.pairing import Pairing
from detector.otdr.peaks import FRONT_TAIL_DB, tail_db
from detector.otdr.profile import Gap, Profile, merged
from detector.otdr.ramps import Ramp, segment
from detector.otdr.reflections import Reflection
from detector.otdr.steps import FEWEST_CELLS, STEP_SIGMAS

WINDOW = 80 * PULSE
"""The longest mean on either side of a step. Beyond it, slow wander costs more than averaging gains."""


@dataclass(slots=True)
class Difference:
    start_m: float
    cell_m: float
    baseline_db: Floats
    profile: Profile
    zones: list[Gap]
    """Every dead zone."""
    gaps: list[Gap]
    """The zones and steps across which the loss has changed."""
    ramps: list[Ramp]

    def place_m(self, cell: float) -> float:
        return self.start_m + cell * self.cell_m

    def cell(self, place_m: float) -> int:
        return min(max(int((place_m - self.start_m) / self.cell_m), 0), len(self.baseline_db))

    def detectable_db(self, place_m: float) -> float:
        """The smallest step that would stand out of the noise near a place."""
        first, last = self.zones[0].right, self.zones[-1].left
        margin = min(WINDOW // 2, (last - first) // 2)
        at = min(max(self.cell(place_m), first + margin), last - margin)
        _, before = self.profile.mean(max(at - WINDOW, first), at)
        _, after = self.profile.mean(at, min(at + WINDOW, last))
        return STEP_SIGMAS * math.sqrt(before + after)

    def level_offset_db(self, link_start_m: float) -> float:
        """The difference just before the link, or at its beginning where there is no launch cord."""
        first, at = self.zones[0].right, self.cell(link_start_m) - 1
        if at - first >= FEWEST_CELLS:
            return self.profile.mean(max(first, at - WINDOW), at)[0]
        return self.profile.mean(first, min(first + WINDOW, self.gaps[1].left))[0]


def subtract(pairing: Pairing, reflections: list[Reflection]) -> Difference | None:
    """None where the two traces share too little backscatter."""
    baseline, retest, span, shift_m = pairing.baseline, pairing.retest, pairing.span, pairing.match.shift_m
    cell_m = max(baseline.cells.cell_m, retest.cells.cell_m)
    # The trace with the shorter pulse is blurred to the longer, so that a splice in both cancels.
    baseline_lead_m, retest_lead_m = pairing.pulse_m - baseline.cells.pulse_m, pairing.pulse_m - retest.cells.pulse_m
    cord_m = 1.5 * WINDOW * cell_m
    start_m = max(baseline.clear_m + baseline_lead_m, retest.clear_m + retest_lead_m - shift_m, span.start_m - cord_m)
    stop_m = min(min(baseline.end_m, pairing.retest_end_m) - pairing.pulse_m, span.end_m + cord_m)
    count = int((stop_m - start_m) / cell_m)
    if count < FEWEST_CELLS:
        return None

    edges_m = start_m + cell_m * np.arange(count + 1, dtype=np.float64)
    shifted_m = edges_m + shift_m
    baseline_db = baseline.cells.means(edges_m, baseline_lead_m)
    loss_db = baseline_db - retest.cells.means(shifted_m, retest_lead_m)
    noise_db = np.sqrt(_variance(baseline, edges_m, cell_m) + _variance(retest, shifted_m, cell_m))

    zones = merged(_zones(pairing, reflections, start_m, cell_m, count), FEWEST_CELLS)
    if zones[-1].left - zones[0].right < FEWEST_CELLS:
        return None
    profile, gaps, ramps = segment(loss_db, noise_db, zones, WINDOW)
    return Difference(start_m, cell_m, baseline_db, profile, merged(zones, FEWEST_CELLS), gaps, ramps)


def _variance(layout: Layout, edges_m: Floats, cell_m: float) -> Floats:
    own_m = layout.cells.cell_m
    noise_db = layout.noise_db.take((edges_m[:-1] / own_m).astype(np.intp), mode="clip")
    return noise_db * noise_db * (own_m / cell_m)


def _zones(pairing: Pairing, reflections: list[Reflection], start_m: float, cell_m: float, count: int) -> list[Gap]:
    baseline, retest, span, shift_m = pairing.baseline, pairing.retest, pairing.span, pairing.match.shift_m
    pulse_m = pairing.pulse_m
    same_pulse = math.isclose(baseline.cells.pulse_m, retest.cells.pulse_m, rel_tol=0.1)
    # Equal peaks leave equal tails, which cancel.
    partners = {id(a): b for pair in pairing.match.pairs for a, b in (pair, pair[::-1])} if same_pulse else {}
    stretches = [(place_m, place_m + 1.5 * pulse_m, False, 0.0) for place_m in (span.start_m, span.end_m)]
    stretches += [(each.place_m, each.place_m + pulse_m, True, 0.0) for each in reflections]
    for layout, offset_m in ((baseline, 0.0), (retest, shift_m)):
        lead_m = pulse_m - layout.cells.pulse_m
        for peak in layout.peaks:
            lingers_db = tail_db(peak, partners.get(id(peak)))
            stretches.append((peak.place_m - offset_m, peak.clear_m + lead_m - offset_m, False, lingers_db))

    zones = [
        Gap(
            0,
            0,
            tail_db=FRONT_TAIL_DB if start_m < max(baseline.clear_m, retest.clear_m - shift_m) + 8 * pulse_m else 0.0,
        )
    ]
    for from_m, to_m, keep, lingers_db in stretches:
        left, right = math.floor((from_m - start_m) / cell_m - 0.5), math.ceil((to_m - start_m) / cell_m)
        if right > 0 and left < count:
            zones.append(Gap(max(left, 0), min(right, count), keep=keep, tail_db=lingers_db))
    return [*zones, Gap(count, count)]
