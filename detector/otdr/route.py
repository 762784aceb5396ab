"""Whether a re-test is of the baseline's route at all, and whether it reaches the link's end."""

import math

from detector.model.remarks import About, Remark, remark
from detector.otdr.changes import Feature, FittedLoss
from detector.otdr.elements import has_joint, joints_m
from detector.otdr.ending import Ending
from detector.otdr.layout import LONGEST_PATCH_CORD_M
from detector.otdr.pairing import Pairing
from detector.otdr.reflections import Reflection
from detector.otdr.span import may_hide_connectors

_CRACKS_AT_ONCE = 2
"""More peaks than this that come or go on a route of the same length are connectors."""
_LIKE_A_CONNECTOR_DB = 12.0
"""A peak this much weaker than all of the link's connectors is more likely a ghost."""
_STEPS_WITH_A_BREAK = 2
"""More steps than this that come or go, far from a break, are the splices of a shorter route."""
_CLEAR_STEP_DB = 0.2


def other_route(pairing: Pairing, reflections: list[Reflection], *, goes_on: bool) -> Remark | None:
    """Why the re-test is of another fiber, or None if it may be of this one.

    `goes_on` says that light comes back from behind the place where the re-test seems to end.
    """
    new = [pairing.distance_m(each.place_m) for each in reflections if each.is_new and each.alters_layout]
    gone = [pairing.distance_m(each.place_m) for each in reflections if each.is_gone and each.alters_layout]
    if _end_confirmed(pairing) and not _has_further_connectors(pairing):
        most = _CRACKS_AT_ONCE if pairing.match.ends_meet else 1
        differs = bool(new and gone) or max(len(new), len(gone)) > most
    elif is_broken(pairing):
        # One new peak and then an open end is the far connector of a shorter link, with its receive cord.
        differs = bool(gone) or len(new) > (0 if pairing.retest.end_peak and not goes_on else 1)
    elif _runs_on(pairing):
        return remark(About.RUNS_ON, pairing.distance_m(pairing.span.end_m))
    else:
        differs = bool(new and gone) or len(gone) > 1
    return remark(About.OTHER_CONNECTORS, tuple(gone), tuple(new)) if differs else None


def other_steps(pairing: Pairing, changes: list[FittedLoss], floor_db: float) -> Remark | None:
    """Why a fiber of another length is another route, by its splices and its connectors with no peak.

    What breaks a cable may bend it nearby, but not all along, and it mends nothing.
    """
    if pairing.match.ends_meet or pairing.is_part or pairing.retest.ending is not Ending.END:
        return None
    broken = is_broken(pairing)
    has_only_steps = len(pairing.match.pairs) < 2 and may_hide_connectors(pairing.baseline, pairing.span.start_m)
    if not broken and not has_only_steps:
        return None
    from_m, to_m = pairing.span.start_m + pairing.tolerance_m, pairing.retest_end_m - LONGEST_PATCH_CORD_M
    steps = [
        change
        for change in changes
        if from_m < change.place_m < to_m and change.loss_counts(floor_db) and change.feature is not Feature.SECTION
        if change.loss_db < 0 or (change.feature is Feature.FIBER and change.reflection is None)
    ]
    have_come = any(step.loss_db > _CLEAR_STEP_DB for step in steps)
    # With no connector in common, nothing speaks for this being the baseline's fiber.
    have_gone = any(step.loss_db < -_CLEAR_STEP_DB for step in steps) and (have_come or not pairing.match.pairs)
    if not have_gone and not (broken and len(steps) > _STEPS_WITH_A_BREAK):
        return None
    return remark(About.OTHER_STEPS, tuple(pairing.distance_m(step.place_m) for step in steps))


def is_broken(pairing: Pairing) -> bool:
    """Whether the fiber ends inside the link. One that ends at the last connector only lacks its receive cord."""
    reach_m = pairing.tolerance_m * (1 if pairing.retest.end_peak else 2)
    ends_early = pairing.retest_end_m < pairing.span.end_m - reach_m
    return pairing.retest.ending is Ending.END and ends_early and not pairing.match.ends_meet


def _runs_on(pairing: Pairing) -> bool:
    end_was_seen = pairing.span.has_receive_cord or pairing.baseline.ending is Ending.END
    return end_was_seen and pairing.retest_end_m > pairing.span.end_m + 3 * pairing.tolerance_m


def _has_further_connectors(pairing: Pairing) -> bool:
    """Whether what follows the link has another length and more connectors than it had, and so is no receive cord."""
    if pairing.match.ends_meet or pairing.is_part:
        return False

    baseline, beyond_m = pairing.baseline, pairing.span.end_m + LONGEST_PATCH_CORD_M
    known_m = [*(peak.place_m for peak in baseline.peaks), baseline.end_m]
    least_db = min((seen.reflectance_db for _, seen in pairing.match.pairs), default=-math.inf) - _LIKE_A_CONNECTOR_DB
    peaks = (peak for peak in pairing.retest.connectors if not peak.is_faint and peak.reflectance_db > least_db)
    places_m = (peak.place_m - pairing.match.shift_m for peak in peaks)
    return any(
        place_m > beyond_m and all(abs(place_m - at_m) > pairing.tolerance_m for at_m in known_m)
        for place_m in places_m
    )


def _end_confirmed(pairing: Pairing) -> bool:
    """Whether the re-test shows an end or a connector where the baseline's link ends."""
    ends_there = pairing.retest.ending is Ending.END and pairing.at_far_end(pairing.retest_end_m)
    if ends_there or (pairing.match.ends_meet and not pairing.is_part):
        return True
    # Without a launch cord there is no receive cord either, so a connector at the old end means a longer fiber.
    has_cords = pairing.span.has_launch_cord or pairing.span.has_receive_cord
    return (has_cords or pairing.is_part) and far_connector_shows(pairing)


def far_connector_shows(pairing: Pairing) -> bool:
    baseline, retest, span = pairing.baseline, pairing.retest, pairing.span
    end_m = span.end_m + pairing.match.shift_m
    if end_m >= retest.end_m:
        return False
    if any(pairing.at_far_end(peak.place_m - pairing.match.shift_m) for peak in retest.peaks):
        return True
    # It may have merged with the one before it under a longer pulse, or be too faint to show in either trace.
    if any(seen.place_m < end_m < seen.clear_m + pairing.pulse_m for _, seen in pairing.match.pairs):
        return True
    showed = has_joint(baseline, span.end_m) or any(pairing.at_far_end(peak.place_m) for peak in baseline.peaks)
    if span.has_receive_cord and not showed:
        return True
    return has_joint(retest, end_m) or any(abs(place - end_m) <= 2 * pairing.tolerance_m for place in joints_m(retest))
