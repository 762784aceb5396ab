"""The rival explanations of a re-test, each with its cost: minus twice the log of its likelihood and its prior."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

from detector.model.findings import EndReading, Verdict
from detector.model.remarks import Remark
from detector.model.settings import DetectorSettings
from detector.otdr import coverage
from detector.otdr.changes import Feature, FittedLoss, dimmed, find_changes, peak_sigma_m
from detector.otdr.difference import Difference, difference_of
from detector.otdr.dimming import Dimming, find_dimming
from detector.otdr.levels import Term
from detector.otdr.pairing import Pairing
from detector.otdr.priors import Prior, end_priors
from detector.otdr.reflections import Reflection, changed_end_reflection, changed_reflections, reflection_chi2
from detector.otdr.route import is_broken, other_route, other_steps
from detector.otdr.setup import SameCords

FAULT_COST = 14.0
"""About one connector in a thousand changes for the worse between two tests."""
REPAIR_COST = 18.0
"""A change for the better is several times rarer still."""
OTHER_END_COST = 8.0
"""About one re-test in fifty is filed under the wrong end."""
_CONSERVED_DB = 0.3
"""Other cords change a link's whole loss by less than this."""
_MIRRORED_WIDTH_COST = 4.0
"""From the other end a connector's loss is less sharply predicted, which costs at least this."""
_FIRST_PEAKS = 4
_FINEST_DB = 0.01


@dataclass(slots=True)
class Hypothesis:
    """What the re-test shows, if it lies over the baseline as `pairing` says."""

    pairing: Pairing
    refusal: tuple[Verdict, Remark] | None = None
    """Why the two cannot be compared that way."""
    dimming: Dimming | None = None
    reflections: list[Reflection] = field(default_factory=list)
    ends: tuple[Prior, Prior] | None = None
    difference: Difference | None = None
    changes: list[FittedLoss] = field(default_factory=list)
    is_broken: bool = False
    is_from_other_end: bool = False
    end_gaps: tuple[Term | None, Term | None] = None, None
    """The terms of the link's first connector and of its last, where they are measured."""

    @property
    def cost(self) -> float:
        if self.refusal:
            return math.inf
        pairing = self.pairing
        changes = [each for each in self.changes if pairing.on_link(each.place_m)]
        cost = FAULT_COST * self.is_broken + sum(FAULT_COST if each.is_worse else REPAIR_COST for each in changes)
        changed_m = [place_m for each in changes for place_m in (each.place_m, *each.also_at_m)]
        cost += sum(
            min(reflection_chi2(pairing, known, seen), FAULT_COST)
            for known, seen in pairing.match.pairs
            if all(abs(known.place_m - place_m) > pairing.tolerance_m for place_m in changed_m)
        )
        # Patch cords of 2 m and 3 m both match under a long pulse, but not equally well.
        sigma_m = math.sqrt(2) * peak_sigma_m(pairing)
        for known, seen in pairing.match.pairs:
            cost += min(((seen.place_m - known.place_m - pairing.match.shift_m) / sigma_m) ** 2, FAULT_COST)
        if self.difference is None:
            return cost
        paid_for = [self.difference.zone_at(each.place_m) for each in changes]
        for gap, _ in self.difference.levels.inner:
            if not gap.is_free and gap not in paid_for and (gap.prior_db or gap.parts_reels):
                cost += gap.chi2 + 2 * math.log(max(gap.sigma_db / _FINEST_DB, 1.0))
        return cost

    def end_readings(self) -> tuple[EndReading | None, EndReading | None]:
        """What the two end connectors changed by, before anything was allowed for their cords."""
        pairing, readings = self.pairing, list[EndReading | None]()
        for at, gap in enumerate(self.end_gaps):
            if gap is None or self.ends is None or pairing.is_mirrored or not pairing.is_own_end(at):
                readings.append(None)
                continue
            was_m, now_m = pairing.cords_m[at]
            readings.append(
                EndReading(
                    baseline_cord_m=round(was_m, 2),
                    cord_m=round(now_m, 2),
                    change_db=round(gap.loss_db + self.ends[at].mean_db, 3) + 0.0,
                    noise_db=round(math.sqrt(max(gap.sigma_db**2 - gap.prior_db**2, 0.0)), 3),
                )
            )
        return readings[0], readings[1]


def overlay(pairing: Pairing, settings: DetectorSettings, same_cords: SameCords) -> Hypothesis:
    """Finds the re-test's changed reflections and its difference from the baseline, or why it cannot be compared."""
    dimming = find_dimming(pairing)
    if reason := (None if dimming else coverage.link_not_reached(pairing)) or coverage.same_fall(pairing):
        return Hypothesis(pairing, (Verdict.INCONCLUSIVE, reason))
    reflections = changed_reflections(pairing, settings)
    sure = [each for each in reflections if each.is_sure]
    doubt = None if dimming else coverage.link_end_unknown(pairing)
    if not doubt and (reason := other_route(pairing, sure, goes_on=dimming is not None)):
        return Hypothesis(pairing, (Verdict.WRONG_FIBER, reason))
    ends, refusal = end_priors(pairing, same_cords), (Verdict.INCONCLUSIVE, doubt) if doubt else None
    return Hypothesis(pairing, refusal, dimming, reflections, ends, difference_of(pairing, sure, ends))


def fit(overlaid: Sequence[Hypothesis]) -> None:
    """Measure the noise of each, and then its added loss at the baseline's elements."""
    unfitted = [each.difference.levels for each in overlaid if each.difference]
    factors = [levels.measured_factor() for levels in unfitted]
    for levels, factor in zip(unfitted, factors, strict=True):
        levels.fit(factor)


def scan(fitted: Hypothesis, settings: DetectorSettings) -> Hypothesis:
    """Find the changes in what the fit has left. They may yet show that the fiber is another."""
    pairing, dimming, difference = fitted.pairing, fitted.dimming, fitted.difference
    if difference:
        fitted.changes = find_changes(pairing, difference, fitted.reflections, settings)
        fitted.end_gaps = difference.zone_at(pairing.span.start_m), difference.zone_at(pairing.span.end_m)
    if dimming and dimming.loss_db is not None:
        fitted.changes = dimmed(pairing, dimming, fitted.changes, changed_end_reflection(pairing, settings))
    elif not dimming and (reason := other_steps(pairing, fitted.changes, settings.floor_db)):
        fitted.refusal = Verdict.WRONG_FIBER, reason
    else:
        fitted.is_broken = is_broken(pairing) or bool(dimming and dimming.ends_as_before)
    return fitted


def may_be_from_other_end(stated: Hypothesis) -> bool:
    """Whether the other end could explain it better. This quick bound spares nearly every re-test a second fit."""
    pairing = stated.pairing
    if stated.refusal or not pairing.match.is_sure:
        return _has_last_spacing(pairing)
    if not stated.changes and not stated.is_broken:
        return False
    span = pairing.span
    # What the link has lost on the whole, or in plain fiber, it has lost from the other end too.
    changes = [each for each in stated.changes if pairing.on_link(each.place_m)]
    total_db = sum(each.loss_db for each in changes)
    in_fiber = sum(each.feature is not Feature.CONNECTOR for each in changes) * all(each.is_worse for each in changes)
    least = OTHER_END_COST + FAULT_COST * max(in_fiber + stated.is_broken, abs(total_db) > _CONSERVED_DB)
    least += _MIRRORED_WIDTH_COST
    opposites = [
        (pairing.connector_at(span.start_m + span.end_m - known.place_m), known, seen)
        for known, seen in pairing.match.pairs
    ]
    if not all(opposite or pairing.is_at_an_end(known.place_m) for opposite, known, _ in opposites):
        return False
    spare = stated.cost - least
    for opposite, _, seen in opposites:
        if opposite and spare > 0:
            spare -= min(reflection_chi2(pairing, opposite, seen), FAULT_COST)
    return spare > 0


def _has_last_spacing(pairing: Pairing) -> bool:
    """Whether two of the re-test's peaks are as far apart as the link's last two, with which it would then begin."""
    known_m = [peak.place_m for peak in pairing.baseline.connectors if pairing.on_link(peak.place_m)]
    if not pairing.span.has_receive_cord or len(known_m) < 2:
        return True
    retest = pairing.retest
    seen_m = [retest.front_m, *(peak.place_m for peak in retest.connectors[:_FIRST_PEAKS]), retest.end_m]
    return any(abs(b - a - known_m[-1] + known_m[-2]) <= 2 * pairing.tolerance_m for a, b in combinations(seen_m, 2))


def _starts_meet(pairing: Pairing) -> bool:
    """Whether the link's start can be confirmed: a baseline's open end must be a connector now, or the front panel."""
    start_m, retest = pairing.span.start_m + pairing.match.shift_m, pairing.retest
    places_m = (retest.front_m, *(peak.place_m for peak in retest.connectors))
    return pairing.span.has_launch_cord or any(abs(place_m - start_m) <= pairing.tolerance_m for place_m in places_m)


def is_likelier(other: Hypothesis, stated: Hypothesis) -> bool:
    """Whether the other end explains the re-test clearly better than the stated one does."""
    # It must account for every connector, and for any light from behind the re-test's apparent end.
    is_supported = other.pairing.match.is_sure and _starts_meet(other.pairing) and (other.dimming or not stated.dimming)
    return bool(is_supported) and other.cost + OTHER_END_COST < stated.cost
