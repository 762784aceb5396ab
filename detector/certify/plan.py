"""Whether a link can work as it is planned: reach, polish and polarity."""

import re
from collections.abc import Iterator
from math import inf

from msgspec.structs import replace

from detector.certify.checks import CheckKind, Grade, LimitCheck
from detector.certify.subject import Criteria
from detector.model.limits import Application, Mode, Quantity

CANDIDATES = ("OM4", "OM5", "OS2")
REACH_TOLERANCE = 0.01
"""An OTDR's length is no better than its group index."""


def judge_plan(criteria: Criteria, measured_m: float) -> Iterator[LimitCheck]:
    """Not for a trunk alone, since reach depends on the optics, and polarity on the cords."""
    faults = (
        (CheckKind.REACH, _reach_fault(criteria, measured_m)),
        (CheckKind.POLISH, _polish_fault(criteria)),
        (CheckKind.POLARITY, polarity_fault(criteria.link.polarity, criteria.glass.connector)),
    )
    return (LimitCheck(kind, Grade.FAIL, reason) for kind, reason in faults if reason)


def _reach_fault(criteria: Criteria, measured_m: float) -> str | None:
    link, application = criteria.link, criteria.application
    if not (fiber_type := criteria.rules.fiber_type(link)):
        return None
    length_m = max(link.length_m or 0.0, measured_m * (1 - REACH_TOLERANCE))
    shown_m = length_m if length_m == link.length_m else round(measured_m, 1)
    optics = application.name if application else f"the {criteria.rules.profile.name} profile"
    if application and Mode.of_fiber(fiber_type) not in (None, application.mode):
        fault = f"{optics} needs {application.mode} fiber, and this is {fiber_type}"
    elif application and not application.channel(fiber_type):
        fault = f"{optics} is not specified for {fiber_type}"
    elif length_m > (reach_m := _reach_m(criteria, application, fiber_type)):
        fault = f"{shown_m:g} m is past the {reach_m:g} m that {optics} reaches on {fiber_type}"
    else:
        return None
    return f"{fault}: {_what_would_do(criteria, length_m)}"


def _reach_m(criteria: Criteria, application: Application | None, fiber_type: str) -> float:
    """The shorter of the profile's reach and the application's."""
    glass = replace(criteria.glass, mode=Mode.of_fiber(fiber_type), fiber_type=fiber_type)
    channel = application.channel(fiber_type) if application else None
    return min(criteria.rules.profile.values(glass).get(Quantity.REACH, inf), channel.reach_m if channel else inf)


def _what_would_do(criteria: Criteria, length_m: float) -> str:
    def reaches(optics: Application, fiber_type: str) -> bool:
        return bool(optics.channel(fiber_type)) and length_m <= _reach_m(criteria, optics, fiber_type)

    application, known = criteria.application, criteria.rules.limits.applications
    if application and (same := [each for each in CANDIDATES if reaches(application, each)]):
        return f"{' or '.join(same)} would do"
    alike = [each for each in known if application and each.name.split("-")[0] == application.name.split("-")[0]]
    options = [
        f"{fiber_type} with {optics.name}"
        for fiber_type in CANDIDATES
        if (optics := next((each for each in alike if reaches(each, fiber_type)), None))
    ]
    if options:
        return f"{', or '.join(options)} would do"
    if any(reaches(each, "OS2") for each in known):
        return "OS2 with single-mode optics of that reach would do"
    return "none of OM4, OM5 and OS2 would do with the optics in the table"


def _polish_fault(criteria: Criteria) -> str | None:
    planned, application, profile = criteria.link.polish, criteria.application, criteria.rules.profile
    if len(criteria.polishes) > 1:
        return f"the plan mates UPC to APC ({planned}), which leaves an air gap and can chip both ferrules"
    needed, whose = (application.polish, application.name) if application else (None, "")
    if needed is None and criteria.glass.connector == "MPO":
        needed, whose = profile.mpo_polish, f"the {profile.name} profile"
    # Duplex optics are normally joined to an angled plant by cords with one end of each polish.
    if needed and criteria.glass.polish not in (None, needed) and criteria.glass.connector != "LC":
        return f"the plan mates UPC to APC: the cable is {planned}, and {whose} has {needed} receptacles"
    return None


def polarity_fault(polarity: str | None, connector: str | None) -> str | None:
    """
    One letter is the whole path's type, and several are its segments'. B reverses the fibers, and C swaps neighbours.

    >>> [polarity_fault(each, "MPO") is None for each in ("B", "A+B+A", "B+B+B", "A", "B+A+B", "C", "B+C", "C+B+C")]
    [True, True, True, False, False, False, False, True]
    """
    segments = re.findall(r"\b[ABC]\b", (polarity or "").upper())
    reversals, swaps = segments.count("B"), segments.count("C")
    if not segments or (connector == "LC" and len(segments) == 1):
        # On a duplex link the letter names a method of cabling, and each method gives the right polarity.
        return None
    if connector == "LC":
        reversals += swaps
    elif swaps % 2:
        return f"polarity {polarity} will not light: type C swaps neighbouring lanes of parallel optics"
    if reversals % 2:
        return None
    return (
        f"polarity {polarity} will not light: it has {reversals or 'no'} reversals and needs an odd number; "
        "change one cord between types A and B"
    ) + (f", or if {polarity} is only the trunk, give each segment, as in A+A+B" if len(segments) == 1 else "")
