"""Reflections that have appeared, grown, shrunk or gone between two traces."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from operator import lt

from detector.model.settings import DetectorSettings
from detector.otdr.layout import Layout
from detector.otdr.levels import Term
from detector.otdr.noise import CONNECTOR_CHI2, threshold_chi2
from detector.otdr.pairing import Pairing
from detector.otdr.peaks import Peak, peak_at
from detector.otdr.physics import reflectance_db

_REMATED_REFLECTANCE_DB = 1.8
"""One standard deviation between two matings. On public traces a peak moved by up to 3.2 dB, which is 3.6 of these."""
_UNTOUCHED_DB = 0.5
_OTHER_SIDE_DB = 1.5
"""A connector's two end faces differ, and so does the backscatter that its peak is measured against."""
_FLANK_DB = 2.0
"""A flank is read where it is down to this height, since it falls slowly there."""
_FLANK_DOUBT_DB = 1.0
_JOINT_PLACES = 4
"""The places that a joint test of loss and reflection allows for: twice those of either alone, at each end."""
_OTHER_PULSE_DB = 1.5
"""A receiver does not reach the full height of a short pulse, so heights differ between pulse widths."""
_WELL_SAMPLED = 2.5
_UNDERSAMPLED_DB = 12.0
"""With fewer samples in a pulse, they may miss the top of a peak by up to this much."""
_HEIGHT_SIGMAS = 3.0
_CONNECTOR_DB = 1.5
"""A peak lower than this can come and go with the instrument, so it says nothing about the route."""


@dataclass(slots=True, eq=False)
class Reflection:
    place_m: float
    before: Peak
    after: Peak
    """On the re-test's own scale."""
    is_new: bool = False
    is_gone: bool = False
    flank_db: float | None = None
    """The change as the falling flank shows it, where both tops are clipped. Alone it proves nothing."""
    chi2: float = 0.0
    """The chi-square of the part of the change that noise and clipping cannot explain."""
    stands_alone: bool = False
    """It is large enough even if the instruments' settings explain all that they can."""

    @property
    def is_sure(self) -> bool:
        return self.stands_alone and self.chi2 > CONNECTOR_CHI2

    def is_sure_with(self, loss: Term) -> bool:
        """Whether it is certain, alone or together with this loss. Dirt raises both, so their evidence adds up."""
        rise_together = self.change_db > 0 and loss.loss_db > 0
        return self.is_sure or (rise_together and self.chi2 + loss.chi2 > threshold_chi2(_JOINT_PLACES))

    @property
    def change_db(self) -> float:
        return self.flank_db or self.after.reflectance_db - self.before.reflectance_db

    @property
    def alters_layout(self) -> bool:
        shown = self.after if self.is_new else self.before
        return (self.is_new or self.is_gone) and shown.height_db > _CONNECTOR_DB


def changed_reflections(pairing: Pairing, settings: DetectorSettings) -> list[Reflection]:
    baseline, retest, match = pairing.baseline, pairing.retest, pairing.match
    shift_m, all_match = match.shift_m, not (match.missing or match.new)
    candidates = []
    for known, seen in match.pairs:
        if all_match and abs(seen.reflectance_db - known.reflectance_db) < settings.reflection_db:
            continue
        before = _under_summit(known, match.missing, seen.summit_m - shift_m)
        after = _under_summit(seen, match.new, known.summit_m + shift_m)
        candidates.append(Reflection(before.place_m if after is seen else after.place_m - shift_m, before, after))
    for seen in match.new:
        place_m = seen.place_m - shift_m
        candidates.append(Reflection(place_m, peak_at(baseline.cells, baseline.peaks, place_m), seen, is_new=True))
    for known in match.missing:
        now = peak_at(retest.cells, retest.peaks, known.place_m + shift_m)
        candidates.append(Reflection(known.place_m, known, now, is_gone=True))
    return [reflection for reflection in candidates if _has_changed(pairing, reflection, settings)]


def _under_summit(peak: Peak, unmatched: list[Peak], summit_m: float) -> Peak:
    """The strongest of the close peaks that the other trace shows as one, since that one has its height."""
    for other in unmatched:
        if peak.place_m < other.place_m < summit_m and other.reflectance_db > peak.reflectance_db:
            peak = other
    return peak


def risen_flanks(pairing: Pairing, from_m: float, to_m: float, settings: DetectorSettings) -> list[Reflection]:
    """Finds clipped peaks that have grown. Such a peak falls back later, so at one place its flank stands higher."""
    if not pairing.has_same_pulse or not pairing.has_same_instrument or pairing.is_mirrored:
        return []
    old, new, risen = pairing.baseline.cells, pairing.retest.cells, []
    for known, seen in pairing.match.pairs:
        if not (seen.clipped and from_m <= known.place_m < to_m):
            continue
        first = old.at(known.summit_m) + 1
        flank_db = old.levels_db[first : old.at(known.clear_m)].tolist()
        high = list(takewhile(partial(lt, known.base_db + _FLANK_DB), flank_db))
        if not high:
            continue
        # The traces are aligned only to half a sample, which counts on a steep flank. So the re-test is read that late.
        place_m = (first + high.index(min(high))) * old.cell_m + pairing.match.shift_m
        now_db = new.means(place_m, old.cell_m, 1).item() + new.attenuation_db_per_m * place_m
        change_db = reflectance_db(now_db - seen.base_db, 0.0) - reflectance_db(min(high) - known.base_db, 0.0)
        if change_db > settings.reflection_db + _FLANK_DOUBT_DB:
            chi2 = ((change_db - _FLANK_DOUBT_DB) / _sigma_db(pairing, known.place_m)) ** 2
            risen.append(Reflection(known.place_m, known, seen, flank_db=change_db, chi2=min(chi2, CONNECTOR_CHI2)))
    return risen


def changed_end_reflection(pairing: Pairing, settings: DetectorSettings) -> Reflection | None:
    """The peak at which the re-test ends, if the baseline has none there or one of another height."""
    baseline, now, place_m = pairing.baseline, pairing.retest.end_peak, pairing.retest_end_m
    if now is None:
        return None
    was = pairing.connector_at(place_m)
    reflection = Reflection(place_m, was or peak_at(baseline.cells, baseline.peaks, place_m), now, is_new=was is None)
    return reflection if _has_changed(pairing, reflection, settings) and reflection.stands_alone else None


def _has_changed(pairing: Pairing, reflection: Reflection, settings: DetectorSettings) -> bool:
    # What stands where one trace has no peak is only a bound, such as a stronger neighbor's flank.
    rise_db = reflection.change_db
    if (-rise_db if reflection.is_gone else rise_db if reflection.is_new else abs(rise_db)) < settings.reflection_db:
        return False
    change_db, allowed_db = _least_change_db(pairing, reflection.before, reflection.after)
    allowed_db += _OTHER_SIDE_DB * pairing.is_mirrored
    reflection.chi2 = change_db**2 / (_sigma_db(pairing, reflection.place_m) ** 2 + (allowed_db / _HEIGHT_SIGMAS) ** 2)
    reflection.stands_alone = change_db - allowed_db > settings.reflection_db
    return change_db > settings.reflection_db


def reflection_chi2(pairing: Pairing, before: Peak, after: Peak) -> float:
    """How badly two peaks fit one unchanged connector."""
    sigma_db = math.hypot(_sigma_db(pairing, before.place_m), _OTHER_SIDE_DB / 2)
    change_db, allowed_db = _least_change_db(pairing, before, after)
    return (max(change_db - allowed_db, 0.0) / sigma_db) ** 2


def _sigma_db(pairing: Pairing, place_m: float) -> float:
    return _REMATED_REFLECTANCE_DB if pairing.setup.is_mated_anew and pairing.is_at_an_end(place_m) else _UNTOUCHED_DB


def _least_change_db(pairing: Pairing, before: Peak, after: Peak) -> tuple[float, float]:
    """The part of a change that noise and clipping cannot explain, and the most that the settings can explain.

    A short pulse and sparse samples only ever lower a peak, so only those of the lower peak count.
    """
    low, lower, high, higher = pairing.baseline, before, pairing.retest, after
    if before.reflectance_db > after.reflectance_db:
        low, lower, high, higher = high, higher, low, lower
    allowed_db = _OTHER_PULSE_DB * (not pairing.has_same_pulse and low.cells.pulse_m < high.cells.pulse_m)
    allowed_db += _UNDERSAMPLED_DB * max(1 - low.cells.samples_per_pulse / _WELL_SAMPLED, 0.0)
    change_db = _bound_db(high, higher, -_HEIGHT_SIGMAS) - _bound_db(low, lower, _HEIGHT_SIGMAS)
    return 0.0 if lower.clipped else max(change_db, 0.0), allowed_db


def _bound_db(layout: Layout, peak: Peak, sigmas: float) -> float:
    height_db = max(peak.height_db, 0.0) + sigmas * layout.noise_at(peak.place_m)
    return reflectance_db(height_db, layout.cells.pulse_backscatter_db)
