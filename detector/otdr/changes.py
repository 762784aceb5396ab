"""From the fitted terms and the reflections that differ, to changes at places on the link."""

import math
from dataclasses import dataclass
from enum import Enum, auto

from detector.model.settings import DetectorSettings
from detector.otdr.cells import SETTLED_PULSES
from detector.otdr.difference import Difference
from detector.otdr.dimming import Dimming
from detector.otdr.elements import has_joint
from detector.otdr.levels import Shape, Term
from detector.otdr.noise import CONNECTOR_CHI2
from detector.otdr.pairing import Pairing
from detector.otdr.reflections import Reflection, risen_flanks
from detector.otdr.scan import Smallest, middle, scan_levels

_SMALLEST = Smallest(step_db=0.03)
"""The smallest step to look for. Backscatter changes by about this much from one day to the next."""
_RIVAL_CHI2 = 9.0
"""A connector that is at least a hundredth as likely to carry a loss is named with the likeliest."""
_HINT_SIGMAS = 1.5
_PEAK_PLACE_PULSES = 0.15


class Feature(Enum):
    """What the baseline has where a change is."""

    CONNECTOR = auto()
    JOINT = auto()
    """A step with no reflection: a splice, or an angled connector."""
    FIBER = auto()
    SECTION = auto()


@dataclass(slots=True)
class FittedLoss:
    feature: Feature
    place_m: float
    place_sigma_m: float
    loss_db: float
    sigma_db: float | None
    """The loss's standard deviation, with re-mating. None where one side has no backscatter to measure a loss by."""
    reflection: Reflection | None = None
    also_at_m: tuple[float, ...] = ()
    end_m: float | None = None
    prior_db: float = 0.0
    """The part of `sigma_db` that re-testing alone causes."""

    @property
    def is_worse(self) -> bool:
        return self.reflection.change_db > 0 if self.reflection else self.loss_db > 0

    def _chi2(self, sigma_db: float) -> float:
        return (self.loss_db / sigma_db) ** 2

    def loss_counts(self, floor_db: float) -> bool:
        """Whether the loss stands out of the noise and reaches the floor, give or take that noise."""
        is_sure_with_reflection = self.reflection is not None and not self.reflection.is_sure
        if self.sigma_db is None or not (is_sure_with_reflection or self._chi2(self.sigma_db) > CONNECTOR_CHI2):
            return False
        noise_db = math.sqrt(max(self.sigma_db**2 - self.prior_db**2, 0.0))
        return round(abs(self.loss_db) + min(noise_db, floor_db / 10), 2) >= floor_db


def find_changes(
    pairing: Pairing, difference: Difference, reflections: list[Reflection], settings: DetectorSettings
) -> list[FittedLoss]:
    """Every change that stands out of the noise, however small, test cords included."""
    levels = difference.levels
    scan_levels(levels, _SMALLEST)
    changes = [_spread(pairing, difference, ramp) for ramp in levels.ramps]
    unplaced = [each for each in reflections if each.is_sure]
    for gap in levels.gaps[1:-1]:
        if gap.shape is Shape.STEP:
            changes.append(_step(pairing, difference, gap))
            continue
        is_hinted = gap.loss_db > _HINT_SIGMAS * gap.sigma_db
        if not (is_hinted or gap.is_free or reflections):
            continue
        from_m, to_m = difference.place_m(gap.left), difference.place_m(gap.right)
        here = [each for each in reflections if from_m <= each.place_m < to_m]
        if is_hinted and not any(each.is_sure for each in here):
            here = risen_flanks(pairing, from_m, to_m, settings) or here
        # A peak close behind a large loss is measured against the backscatter before it, and so seems to shrink.
        shrunk = [each for each in here if 0 < -each.change_db < 2 * gap.loss_db + settings.reflection_db / 2]
        sure = [each for each in here if each.is_sure_with(gap) and each not in shrunk]
        reflection = max(sure, key=lambda each: each.change_db) if sure else None
        unplaced = [each for each in unplaced if each is not reflection and each not in shrunk]
        if gap.is_free or reflection:
            changes.append(_at_zone(pairing, difference, gap, reflection))
    changes += [
        FittedLoss(_feature(pairing, each.place_m), each.place_m, peak_sigma_m(pairing), 0.0, None, each)
        for each in unplaced
    ]
    return sorted(changes, key=lambda change: change.place_m)


def dimmed(
    pairing: Pairing, dimming: Dimming, changes: list[FittedLoss], reflection: Reflection | None
) -> list[FittedLoss]:
    """Adds the large loss at the place where the re-test only seems to end, in place of the changes from there on."""
    place_m = min(pairing.connectors_m, key=lambda place: abs(place - dimming.place_m))
    feature, sigma_m = Feature.CONNECTOR, peak_sigma_m(pairing)
    if abs(place_m - dimming.place_m) > pairing.tolerance_m:
        place_m, feature, sigma_m = dimming.place_m, _feature(pairing, dimming.place_m), pairing.pulse_m / 2
    # What was found from that place on is this same loss, and the peaks that it dims.
    kept = [each for each in changes if each.place_m < place_m - pairing.tolerance_m]
    reflections = [reflection, *(each.reflection for each in changes)]
    own = next((each for each in reflections if each and abs(each.place_m - place_m) <= pairing.tolerance_m), None)
    loss_db = (dimming.loss_db or 0.0) - sum(each.loss_db for each in kept if each.place_m > dimming.from_m)
    reach_m = SETTLED_PULSES * pairing.pulse_m if feature is Feature.CONNECTOR else 0.0
    close = tuple(place for place in pairing.connectors_m if 0 < abs(place - place_m) < reach_m)
    return [*kept, FittedLoss(feature, place_m, sigma_m, loss_db, dimming.sigma_db, own, close)]


def _feature(pairing: Pairing, place_m: float) -> Feature:
    if any(abs(place - place_m) <= pairing.tolerance_m for place in pairing.connectors_m):
        return Feature.CONNECTOR
    return Feature.JOINT if has_joint(pairing.baseline, place_m) else Feature.FIBER


def peak_sigma_m(pairing: Pairing) -> float:
    return _PEAK_PLACE_PULSES * pairing.pulse_m + pairing.baseline.cells.spacing_m / 2


def _at_zone(pairing: Pairing, difference: Difference, gap: Term, reflection: Reflection | None) -> FittedLoss:
    def connectors_m(zone: Term) -> list[float]:
        from_m, to_m = difference.place_m(zone.left), difference.place_m(zone.right)
        return [place_m for place_m in pairing.connectors_m if from_m <= place_m < to_m]

    own = connectors_m(gap)
    rivals = difference.levels.rivals(gap, _RIVAL_CHI2) if gap.is_free and not reflection else []
    group = sorted(own + [place_m for rival in rivals for place_m in connectors_m(rival)])
    place_m = reflection.place_m if reflection else own[0] if own else difference.place_m(gap.left + 1)
    return FittedLoss(
        _feature(pairing, place_m),
        place_m,
        peak_sigma_m(pairing),
        gap.loss_db,
        gap.sigma_db,
        reflection,
        also_at_m=tuple(place for place in group if abs(place - place_m) > pairing.tolerance_m),
        prior_db=gap.prior_db,
    )


def _step(pairing: Pairing, difference: Difference, gap: Term) -> FittedLoss:
    longer = max(pairing.baseline, pairing.retest, key=lambda layout: layout.cells.pulse_m)
    cell, sigma = middle(difference.levels, gap)
    place_m = difference.place_m(cell) - longer.lag_m
    sigma_m = math.hypot(pairing.pulse_m / 4, sigma * difference.cell_m)
    return FittedLoss(_feature(pairing, place_m), place_m, sigma_m, gap.loss_db, gap.sigma_db)


def _spread(pairing: Pairing, difference: Difference, ramp: Term) -> FittedLoss:
    from_m, to_m = (difference.place_m(cell) - pairing.pulse_m / 2 for cell in (ramp.left, ramp.right))
    place_sigma_m = pairing.pulse_m + (to_m - from_m) * min(2 * ramp.sigma_db / abs(ramp.loss_db), 0.5)
    return FittedLoss(Feature.SECTION, from_m, place_sigma_m, ramp.loss_db, ramp.sigma_db, end_m=to_m)
