"""Backscatter behind the place where a re-test seems to end. A large loss leaves it visible only in linear power."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from detector.otdr.behind import NOISE_SHARE, highest_rise_m, reflects_at
from detector.otdr.cells import LEVEL_CELLS, PULSE, SETTLED_PULSES, Cells, Floats, median
from detector.otdr.ending import Ending
from detector.otdr.noise import threshold_chi2
from detector.otdr.pairing import Pairing
from detector.otdr.span import SHORTEST_TEST_CORD_M

_PARTS = 6
"""The dim stretch is measured in parts, since the first may still hold the tail of a peak."""
_FEWEST_SAMPLES = 4
_LEVEL_WITHIN = 0.05
"""Parts whose powers differ by less than this share, or 0.1 dB, lie on level backscatter."""
_SIZED_SIGMAS = 3.0
"""Power that is known to a third gives the loss to about 0.8 dB."""
_DB_PER_SHARE = 5 / math.log(10)


@dataclass(slots=True)
class Dimming:
    """A loss so large that the re-test seems to end at it, although the fiber goes on."""

    place_m: float
    """Where the light is lost."""
    ends_as_before: bool
    """The far end shows at the baseline's place, and so is no stray echo."""
    from_m: float
    """The loss is all that was added since this place, a little before the apparent end."""
    loss_db: float | None = None
    """None where only the far end's reflection comes back, and no backscatter."""
    sigma_db: float = math.inf


class _Power(NamedTuple):
    mean: float
    sigma: float

    def exceeds(self, other: "_Power", share: float = 0.0, sigmas: float = _SIZED_SIGMAS) -> bool:
        noise = sigmas * math.hypot(self.sigma, other.sigma)
        return self.mean - other.mean > noise + share * abs(other.mean)


_DARK = _Power(0.0, 0.0)


def find_dimming(pairing: Pairing) -> Dimming | None:
    """Finds a large loss that looks like the end. None if the re-test ends off the link, or nothing shows behind."""
    baseline, retest, span, tolerance = pairing.baseline, pairing.retest, pairing.span, pairing.tolerance_m
    if pairing.match.ends_meet or baseline.ending is not Ending.END or retest.ending is Ending.CUT_OFF:
        return None
    margin_m = -tolerance if pairing.is_part else tolerance
    if not span.start_m - margin_m <= pairing.retest_end_m <= min(span.end_m + margin_m, baseline.end_m):
        return None
    # A part that seems to begin with the link may be the new cord before it, so nothing behind that can be placed.
    if not pairing.is_own_end(0) and span.start_m - pairing.origin_m < tolerance:
        return None
    shift_m = pairing.match.shift_m
    old_end_m, link_end_m = baseline.end_m + shift_m, span.end_m + shift_m
    if baseline.end_peak is not None and reflects_at(retest, old_end_m, tolerance):
        return _measured(pairing, old_end_m, ends_as_before=True)
    # Another receive cord ends elsewhere, and with none the link's own end is open.
    new_end_m = None
    if span.has_receive_cord or pairing.is_part:
        new_end_m = highest_rise_m(retest, max(link_end_m - tolerance, retest.end_m + SHORTEST_TEST_CORD_M))
        # What may be a ghost proves no loss, but at the last connector it is enough to cast doubt.
        is_sure = not pairing.at_far_end(pairing.retest_end_m)
        for end_m in (new_end_m, link_end_m, old_end_m):
            if end_m is not None and reflects_at(retest, end_m, tolerance, is_sure=is_sure):
                return _measured(pairing, end_m, ends_as_before=False)
    has_no_peak = baseline.end_peak is None or baseline.end_peak.is_faint
    for end_m in (old_end_m if has_no_peak else None, new_end_m):
        if end_m is not None:
            dimming = _measured(pairing, end_m, ends_as_before=end_m == old_end_m, is_proved=False)
            if dimming.loss_db is not None:
                return dimming
    return None


def _measured(pairing: Pairing, end_m: float, *, ends_as_before: bool, is_proved: bool = True) -> Dimming:
    """The loss, if backscatter runs from the apparent end to `end_m`.

    Unless a reflection there has proved that light passes, the backscatter must: level throughout, as no tail is.
    """
    baseline, cells, pulse_m, shift_m = pairing.baseline, pairing.retest.cells, pairing.pulse_m, pairing.match.shift_m
    place_m = pairing.retest_end_m
    from_m = max(place_m - LEVEL_CELLS / PULSE * pulse_m, baseline.clear_m, pairing.retest.clear_m - shift_m)
    dimming = Dimming(place_m, ends_as_before, (from_m + place_m - pulse_m) / 2)
    cell_m = pulse_m / PULSE
    count = int((place_m - pulse_m - from_m) / cell_m)
    samples_db, expected_db = _dim_samples(pairing, min(end_m - shift_m, baseline.end_m) - pulse_m)
    if count < 1 or len(samples_db) < _PARTS * _FEWEST_SAMPLES:
        return dimming
    before_db = baseline.cells.coarse_means(from_m, cell_m, count)
    offset_db = median(before_db - cells.means(from_m + shift_m, cell_m, count))
    expected_db -= offset_db
    bounds = [len(samples_db) * part // _PARTS for part in range(_PARTS + 1)]

    def share(first: int, stop: int) -> _Power:
        """The power in some parts, as a share of the backscatter that they would show with no added loss."""
        parts = slice(bounds[first], bounds[min(stop, _PARTS)])
        return _power(cells, samples_db[parts], float(expected_db[parts].mean()))

    if not is_proved and not share(_PARTS // 2, _PARTS).exceeds(_DARK):
        return dimming
    starts = range(_PARTS - 1 if is_proved else _PARTS // 2)
    first = next((at for at in starts if not share(at, at + 1).exceeds(share(at + 1, at + 3), _LEVEL_WITHIN, 2)), None)
    if first is None:
        return dimming
    # A further loss, such as a kink in the receive cord, ends the level stretch.
    stops = range(first + 2, _PARTS)
    stop = next((at for at in stops if share(first, at).exceeds(share(at, _PARTS), _LEVEL_WITHIN)), _PARTS)
    light = share(first, stop)
    dark = _floor(cells, end_m, float(expected_db[bounds[first] : bounds[stop]].mean()))
    if not is_proved and not (stop == _PARTS and dark and light.exceeds(dark, 2.0)):
        return dimming
    if dark and dark.exceeds(_DARK):
        if not light.exceeds(dark, 1.0):
            return dimming
        light = _Power(light.mean - dark.mean, math.hypot(light.sigma, dark.sigma))
    if light.exceeds(_DARK, sigmas=_SIZED_SIGMAS if is_proved else math.sqrt(threshold_chi2(LEVEL_CELLS))):
        dimming.loss_db = -5 * math.log10(light.mean)
        dimming.sigma_db = math.hypot(_DB_PER_SHARE * light.sigma / light.mean, dimming.loss_db / 100)
        dimming.place_m = _last_undimmed_m(pairing, offset_db, dimming.loss_db)
    return dimming


def _dim_samples(pairing: Pairing, to_m: float) -> tuple[Floats, Floats]:
    """The re-test's samples behind its apparent end, clear of dead zones, and the baseline's level at each."""
    baseline, cells, pulse_m, shift_m = pairing.baseline, pairing.retest.cells, pairing.pulse_m, pairing.match.shift_m
    first = max(int((pairing.retest.end_m + 3 * pulse_m) / cells.spacing_m), 0)
    samples = cells.samples_db[first : max(int((to_m + shift_m) / cells.spacing_m), 0)]
    places_m = (first + np.arange(len(samples))) * cells.spacing_m - shift_m
    clear = places_m > baseline.clear_m
    for peak in baseline.peaks:
        clear[slice(*np.searchsorted(places_m, (peak.place_m - pulse_m, peak.clear_m + 2 * pulse_m)))] = False
    at = (places_m[clear] / baseline.cells.cell_m).astype(np.intp)
    # Cells have the typical attenuation added back, and samples do not.
    trend_db = baseline.cells.attenuation_db_per_m * places_m[clear]
    return samples[clear], baseline.cells.levels_db.take(at, mode="clip") - trend_db


def _power(cells: Cells, samples_db: Floats, unit_db: float) -> _Power:
    """The mean power under Gaussian noise, of which the instrument kept only what lay above its floor."""
    power = 10 ** (np.minimum(samples_db - unit_db, 100.0) / 5)
    floor = 10 ** (min(cells.lowest_db - unit_db, 100.0) / 5)
    ordered = np.sort(power)
    middle, high = ordered.item(len(power) // 2), ordered.item(int(NOISE_SHARE * len(power)))
    # Ghosts stand far above the noise.
    power = power[power <= high + 2 * (high - middle)]
    mean, spread = float(power.mean()), float(power.std())
    clipped = np.count_nonzero(power <= floor * 1.001) / len(power)
    if clipped == 1:
        return _Power(0.0, floor)
    if clipped > 0.02:
        cut = NormalDist().inv_cdf(clipped)
        spread = (mean - floor) / (NormalDist().pdf(cut) - cut * (1 - clipped))
        mean = floor - cut * spread
    independent = len(power) / max(cells.samples_per_pulse / 2, 1.0)
    return _Power(mean, spread * (1 + clipped / 2) / math.sqrt(max(independent, 1.0)))


def _floor(cells: Cells, end_m: float, unit_db: float) -> _Power | None:
    """What the instrument records in the dark, well behind the far end."""
    size = cells.samples_per_cell
    samples_db = cells.samples_db[cells.at(end_m + SETTLED_PULSES * cells.pulse_m) * size :]
    samples_db = samples_db[-min(max(len(samples_db) // 3, LEVEL_CELLS * size // 4), 4 * LEVEL_CELLS * size) :]
    return _power(cells, samples_db, unit_db) if len(samples_db) >= 2 * PULSE * size else None


def _last_undimmed_m(pairing: Pairing, offset_db: float, loss_db: float) -> float:
    """Where the loss is: the apparent end, or a connector before it if the end's peak sank with the backscatter."""
    end_m, end = pairing.retest_end_m, pairing.retest.end_peak
    was = pairing.connector_at(end_m)
    offset_db -= pairing.baseline.cells.attenuation_db_per_m * pairing.match.shift_m
    if end is None or was is None or was.top_db - end.top_db - offset_db < loss_db / 2:
        return end_m
    reach_m = 3 * SETTLED_PULSES * pairing.pulse_m
    return max((place_m for place_m in pairing.connectors_m if 0 < was.place_m - place_m < reach_m), default=end_m)
