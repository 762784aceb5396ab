"""Whether a re-test is of the baseline's route at all, and whether it reaches the link's end."""

from detector.otdr.layout import Ending
from detector.otdr.pairing import Pairing
from detector.otdr.reflections import Reflection
from detector.otdr.sections import joints_m
from detector.otdr.span import steps_at

_CHECK = (
    "Check the port, the strand and the file's name. If the link was re-cabled, record that and accept a new baseline."
)
_CRACKS_AT_ONCE = 2
"""More new peaks than this on a route of the same length are connectors."""


def other_route(pairing: Pairing, reflections: list[Reflection]) -> str | None:
    """Why the re-test is of another fiber, or None if it may be of this one."""
    new = [each for each in reflections if each.is_new and each.alters_layout]
    gone = [each for each in reflections if each.is_gone and each.alters_layout]
    if _end_confirmed(pairing):
        differs = (new and gone) or len(gone) > _CRACKS_AT_ONCE or len(new) > _CRACKS_AT_ONCE
    elif is_broken(pairing):
        differs = gone or len(new) > 1 or (new and pairing.retest.end_peak is not None)
    elif _runs_on(pairing):
        length_m = pairing.span.end_m - pairing.span.start_m
        return f"The fiber runs on past {length_m:,.1f} m, where the baseline's link ends. {_CHECK}"
    elif pairing.span.has_receive_cord and pairing.retest.ending is Ending.END and not (new or gone):
        length_m = pairing.span.end_m - pairing.span.start_m
        return f"The re-test shows no connector at {length_m:,.1f} m, where the baseline's link ends. {_CHECK}"
    else:
        differs = pairing.retest.ending is Ending.END or (new and gone) or len(gone) > 1
    if not differs:
        return None
    changes = [f"no connector at {_listed(pairing, gone)}"] if gone else []
    changes += [f"a connector at {_listed(pairing, new)} that the baseline lacks"] if new else []
    return f"The re-test shows another layout: {', and '.join(changes)}. {_CHECK}"


def is_broken(pairing: Pairing) -> bool:
    """The fiber ends inside the link. One that ends at the link's last connector only lacks its receive cord."""
    ends_early = pairing.retest_end_m < pairing.span.end_m - pairing.tolerance_m * _end_reach(pairing)
    return pairing.retest.ending is Ending.END and ends_early and not pairing.match.ends_meet


def _end_reach(pairing: Pairing) -> int:
    return 1 if pairing.retest.end_peak else 2


def _at_far_end(pairing: Pairing, place_m: float) -> bool:
    return abs(place_m - pairing.span.end_m) <= pairing.tolerance_m


def _end_confirmed(pairing: Pairing) -> bool:
    """Something stands in the re-test where the baseline's link ends."""
    if pairing.retest.ending is Ending.END and _at_far_end(pairing, pairing.retest_end_m):
        return True
    if pairing.match.ends_meet and not pairing.trunk_only:
        return True
    # Without a launch cord there is no receive cord either, so a connector at the old end means a longer fiber.
    if not pairing.span.has_launch_cord and not pairing.trunk_only:
        return False
    retest, shift_m = pairing.retest, pairing.match.shift_m
    if any(_at_far_end(pairing, peak.place_m - shift_m) for peak in retest.peaks):
        return True
    # The connector may have merged with the one before it under a longer pulse, or be too faint to show.
    end_m = pairing.span.end_m + shift_m
    if any(seen.place_m < end_m < seen.clear_m + pairing.pulse_m for _, seen in pairing.match.pairs):
        return True
    baseline, span = pairing.baseline, pairing.span
    was_marked = steps_at(baseline, span.end_m) or any(_at_far_end(pairing, peak.place_m) for peak in baseline.peaks)
    return end_m < retest.end_m and (
        (span.has_receive_cord and not was_marked)
        or steps_at(retest, end_m)
        or any(abs(place - end_m) <= 2 * pairing.tolerance_m for place in joints_m(retest))
    )


def _runs_on(pairing: Pairing) -> bool:
    if pairing.baseline.ending is not Ending.END or pairing.span.has_receive_cord:
        return False
    return pairing.retest_end_m > pairing.span.end_m + 3 * pairing.tolerance_m


def _listed(pairing: Pairing, reflections: list[Reflection]) -> str:
    shown = ", ".join(f"{pairing.distance_m(each.place_m):,.1f}" for each in reflections[:4])
    return f"{shown} m{' and more' if len(reflections) > 4 else ''}"
