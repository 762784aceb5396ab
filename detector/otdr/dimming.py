"""Light beyond the place where a re-test seems to end. A large loss leaves too little of it for the survey."""

import math
from dataclasses import dataclass

import numpy as np

from detector.otdr.cells import NOISIEST_DB, PULSE, RISE, Cells, Floats, median, roughness_db
from detector.otdr.ending import END_DROP_DB, LARGEST_STEP_DB, SETTLED_PULSES, Ending
from detector.otdr.ghosts import could_be_ghost
from detector.otdr.layout import Layout
from detector.otdr.pairing import Pairing
from detector.otdr.span import SHORTEST_TEST_CORD_M

_WINDOW = 32 * PULSE
"""Cells that give a level near the noise floor."""
_FEWEST = 2 * PULSE
_NOISE_SHARE = 0.9
"""Of the samples after an end, this share lies within 1.3 standard deviations; a peak 3 dB higher is at five."""
_UNEXPECTED_PEAK_DB = 4.5
"""More is asked of a peak that could be anywhere than of one at a known place."""
_MOST_PEAKS_BEHIND = 12
_SIGMA_SHARE = 0.1
"""Levels near the noise floor are biased, so a loss that reaches it is known only to this share."""


@dataclass(slots=True)
class Dimming:
    """The fiber goes on behind the re-test's apparent end."""

    loss_db: float | None
    """None where only the far end's reflection comes back, and no backscatter."""
    ends_as_before: bool
    """The far end shows at the baseline's place, and so is no stray echo."""
    from_m: float
    """The loss is all that was added since this place, a little before the apparent end."""

    @property
    def sigma_db(self) -> float:
        return _SIGMA_SHARE * max(self.loss_db or 0.0, END_DROP_DB)


def find_dimming(pairing: Pairing) -> Dimming | None:
    """None where the re-test ends outside the link, or nothing shows behind its end."""
    baseline, retest, span, tolerance = pairing.baseline, pairing.retest, pairing.span, pairing.tolerance_m
    if pairing.match.ends_meet or pairing.trunk_only or not baseline.ending is retest.ending is Ending.END:
        return None
    if not span.start_m - tolerance <= pairing.retest_end_m <= min(span.end_m + tolerance, baseline.end_m):
        return None
    old_end_m = baseline.end_m + pairing.match.shift_m
    from_m = sum(_stretch_before_m(pairing)) / 2
    if baseline.end_peak is not None and _reflects_at(pairing, old_end_m):
        return Dimming(_loss_db(pairing, old_end_m, _last_level_db(pairing, old_end_m)), True, from_m)
    if (baseline.end_peak is None or baseline.end_peak.is_faint) and _is_clean_before(pairing, old_end_m):
        loss_db = _loss_db(pairing, old_end_m, _level_after_db(pairing, old_end_m))
        if loss_db is not None:
            return Dimming(loss_db, True, from_m)
    # Another receive cord ends elsewhere.
    if span.has_receive_cord and pairing.at_far_end(pairing.retest_end_m):
        end_m = _highest_rise_m(pairing)
        if end_m is not None and _reflects_at(pairing, end_m):
            return Dimming(_loss_db(pairing, end_m, _last_level_db(pairing, end_m)), False, from_m)
    return None


def reflection_behind_m(layout: Layout) -> float | None:
    """With no baseline to say where to look: a peak behind the apparent end that is neither noise nor a ghost."""
    cells = layout.cells
    first = cells.at(layout.end_m + SETTLED_PULSES * cells.pulse_m)
    levels = cells.levels_db[first:]
    if layout.ending is not Ending.END or len(levels) < _WINDOW // 2:
        return None
    # A reflection lasts a pulse, and a spike of noise does not.
    tops = np.minimum(levels[RISE:-1], levels[RISE + 1 :])
    rises = tops - np.maximum(levels[: -RISE - 1], _noise_top_db(cells, first, len(cells.levels_db)))
    tolerance_m = 2 * cells.pulse_m
    risen = np.flatnonzero(rises >= _UNEXPECTED_PEAK_DB)
    for at in risen[np.diff(risen, prepend=-_WINDOW) > RISE][:_MOST_PEAKS_BEHIND].tolist():
        place_m = (first + at + RISE - 1) * cells.cell_m
        # A real front panel may echo the end far more strongly than a worn port is assumed to.
        is_echo = abs(2 * layout.end_m - layout.front_m - place_m) <= tolerance_m
        if not is_echo and not _is_ghost(layout, place_m, float(levels[at : at + 2 * RISE].max()), tolerance_m):
            return float(place_m)
    return None


def _is_ghost(layout: Layout, place_m: float, top_db: float, tolerance_m: float) -> bool:
    if layout.end_peak is None:
        return False
    # Its reflectance as it would be with no loss before it, which is how a ghost's is reckoned.
    seeming_db = layout.cells.pulse_backscatter_db + 2 * (top_db - layout.end_peak.base_db)
    return could_be_ghost(place_m, seeming_db, [*layout.connectors, layout.end_peak], layout.front_m, tolerance_m)


def _noise_top_db(cells: Cells, start: int, stop: int) -> float:
    """On the cells' scale, but from single samples: their noise is nearer to Gaussian than that of a mean in dB."""
    if stop - start < _WINDOW // 4:
        return math.inf
    samples = np.sort(cells.samples_db[start * cells.samples_per_cell : stop * cells.samples_per_cell])
    return samples.item(int(_NOISE_SHARE * len(samples))) + cells.trend_db(stop)


def _reflects_at(pairing: Pairing, place_m: float) -> bool:
    """Whether a peak rises there that neither the noise nor a ghost of the re-test's end explains."""
    retest, cells = pairing.retest, pairing.retest.cells
    levels, end = cells.levels_db, cells.at(retest.end_m) + RISE
    first, last = cells.at(place_m - pairing.tolerance_m), cells.at(place_m + pairing.tolerance_m) + RISE
    if first < end or last > len(levels):
        return False
    settled = min(last + SETTLED_PULSES * PULSE, len(levels))
    # A tail may cover either side.
    noise_db = min(
        _noise_top_db(cells, max(end, first - 2 * _WINDOW), first),
        _noise_top_db(cells, settled, min(settled + 2 * _WINDOW, len(levels))),
    )
    top_db = float(levels[first:last].max())
    if top_db < max(noise_db, levels.item(first - 1), levels.item(first)) + END_DROP_DB:
        return False
    return not _is_ghost(retest, place_m, top_db, 2 * pairing.tolerance_m)


def _highest_rise_m(pairing: Pairing) -> float | None:
    cells = pairing.retest.cells
    first = cells.at(pairing.retest.end_m + SHORTEST_TEST_CORD_M)
    levels = cells.levels_db[first:]
    if len(levels) < _WINDOW // 2:
        return None
    rises = levels[RISE:] - np.maximum(levels[:-RISE], _noise_top_db(cells, first, len(cells.levels_db)))
    return (first + int(rises.argmax()) + RISE - 1) * cells.cell_m


def _is_clean_before(pairing: Pairing, end_m: float) -> bool:
    """With no peak to vouch for it, the light before an end must be steadier than noise or a tail is."""
    cells = pairing.retest.cells
    stop = cells.at(end_m - pairing.pulse_m)
    levels = cells.levels_db[max(cells.at(pairing.retest.end_m + 2 * pairing.pulse_m), stop - _WINDOW) : stop]
    return len(levels) >= _FEWEST and median(np.abs(levels - median(levels))) < NOISIEST_DB / 2


def _level_after_db(pairing: Pairing, end_m: float) -> float:
    """Just behind an end with no peak, so that a tail that falls all along shows no step there."""
    cells = pairing.retest.cells
    first = cells.at(end_m + 2 * pairing.pulse_m)
    count = min(max(cells.at(end_m - pairing.retest.end_m), 2 * _FEWEST), _WINDOW)
    levels = cells.levels_db[first : first + count]
    return median(levels) if len(levels) >= 2 * _FEWEST else math.inf


def _last_level_db(pairing: Pairing, end_m: float) -> float:
    """The floor behind an end with a peak, once its tail has died away."""
    cells = pairing.retest.cells
    first = cells.at(end_m + SETTLED_PULSES * pairing.pulse_m)
    levels = cells.levels_db[first : first + 8 * _WINDOW][-_WINDOW:]
    return median(levels) if len(levels) >= _FEWEST else math.inf


def _loss_db(pairing: Pairing, end_m: float, floor_db: float) -> float | None:
    """The added loss, if backscatter runs from the apparent end to `end_m`: level, and well above the floor."""
    baseline, retest, pulse_m = pairing.baseline, pairing.retest, pairing.pulse_m
    place_m, far_m = pairing.retest_end_m, end_m - pairing.match.shift_m - pulse_m
    from_m = place_m + min(max((far_m - place_m) / 3, 2 * pulse_m), SETTLED_PULSES * pulse_m)
    last = retest.cells.levels_db[retest.cells.at(from_m + pairing.match.shift_m) : retest.cells.at(end_m - pulse_m)]
    if len(last) < _FEWEST or median(last[-_WINDOW:]) < floor_db + END_DROP_DB:
        return None
    before = _added_db(pairing, *_stretch_before_m(pairing))
    after = _added_db(pairing, from_m, min(far_m, baseline.end_m - pulse_m))
    if not len(before) or len(after) < _FEWEST:
        return None
    half = len(after) // 2
    if abs(median(after[:half]) - median(after[half:])) > NOISIEST_DB + roughness_db(after) / 2:
        return None
    loss_db = median(after[: 4 * _WINDOW]) - median(before)
    return loss_db if -NOISIEST_DB < loss_db < LARGEST_STEP_DB else None


def _stretch_before_m(pairing: Pairing) -> tuple[float, float]:
    clear_m = max(pairing.baseline.clear_m, pairing.retest.clear_m - pairing.match.shift_m)
    place_m, pulse_m = pairing.retest_end_m, pairing.pulse_m
    return max(place_m - _WINDOW / PULSE * pulse_m, clear_m), place_m - pulse_m


def _added_db(pairing: Pairing, from_m: float, to_m: float) -> Floats:
    """The baseline less the re-test, in cells."""
    edges_m = np.arange(from_m, to_m, pairing.pulse_m / PULSE)
    if len(edges_m) < 2:
        return np.empty(0)
    return pairing.baseline.cells.means(edges_m) - pairing.retest.cells.means(edges_m + pairing.match.shift_m)
