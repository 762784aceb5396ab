"""Whether a link can work as it is planned: reach, polish and polarity."""

import re
from collections.abc import Iterator
from math import inf

from msgspec.structs import replace

from detector.certify.subject import Criteria
from detector.model.limit_checks import CheckKind, Grade, LimitCheck, OutOfReach, WrongPolarity, WrongPolish
from detector.model.limits import Application, Quantity
from detector.model.links import Mode

CANDIDATES = ("OM4", "OM5", "OS2")
REACH_TOLERANCE = 0.01
"""The share by which a measured length may be too long, since an OTDR's is no better than its group index."""


def judge_plan(criteria: Criteria, measured_m: float) -> Iterator[LimitCheck]:
    """Checks a whole link's reach, polish and polarity. They depend on optics and cords, which a trunk alone lacks."""
    faults = (
        (CheckKind.REACH, _reach_fault(criteria, measured_m)),
        (CheckKind.POLISH, _polish_fault(criteria)),
        (CheckKind.POLARITY, polarity_fault(criteria.link.polarity, criteria.glass.connector)),
    )
    return (LimitCheck(kind, Grade.FAIL, reason) for kind, reason in faults if reason)


def _reach_fault(criteria: Criteria, measured_m: float) -> OutOfReach | None:
    link, optics = criteria.link, criteria.application
    if not (fiber_type := criteria.rules.fiber_type(link)):
        return None
    length_m = max(link.length_m or 0.0, measured_m * (1 - REACH_TOLERANCE))
    needs_mode = optics.mode if optics and Mode.of_fiber(fiber_type) not in (None, optics.mode) else None
    reach_m = _reach_m(criteria, optics, fiber_type)
    if not needs_mode and reach_m is not None and length_m <= reach_m:
        return None
    shown_m = length_m if length_m == link.length_m else round(measured_m, 1)
    would_do, profile = _what_would_do(criteria, length_m), criteria.rules.profile.name
    return OutOfReach(optics.name if optics else None, profile, fiber_type, shown_m, would_do, needs_mode, reach_m)


def _reach_m(criteria: Criteria, optics: Application | None, fiber_type: str) -> float | None:
    """The shorter of the profile's reach and the optics'. None where they are not specified for this fiber."""
    glass = replace(criteria.glass, mode=Mode.of_fiber(fiber_type), fiber_type=fiber_type)
    reach_m = criteria.rules.profile.values(glass).get(Quantity.REACH, inf)
    if not optics:
        return reach_m
    return min(reach_m, channel.reach_m) if (channel := optics.channel(fiber_type)) else None


def _what_would_do(criteria: Criteria, length_m: float) -> tuple[tuple[str, str | None], ...]:
    """Other fiber for the same optics, else other optics of the same rate, else any single-mode optics."""

    def reaches(optics: Application, fiber_type: str) -> bool:
        return length_m <= (_reach_m(criteria, optics, fiber_type) or -inf)

    own, known = criteria.application, criteria.rules.limits.applications
    for among in ([own], [each for each in known if each.name.split("-")[0] == own.name.split("-")[0]]) if own else ():
        first = ((fiber, next((each for each in among if reaches(each, fiber)), None)) for fiber in CANDIDATES)
        if options := tuple((fiber, optics.name) for fiber, optics in first if optics):
            return options
    return (("OS2", None),) if any(reaches(each, "OS2") for each in known) else ()


def _polish_fault(criteria: Criteria) -> WrongPolish | None:
    planned, optics, profile = criteria.link.polish or "", criteria.application, criteria.rules.profile
    if len(criteria.polishes) > 1:
        return WrongPolish(planned)
    fault = WrongPolish(planned, optics.polish, optics.name) if optics else WrongPolish(planned)
    if fault.needed is None and criteria.glass.connector == "MPO":
        fault = WrongPolish(planned, profile.mpo_polish, profile=profile.name)
    # Duplex optics are normally joined to an angled plant by cords with one end of each polish.
    is_wrong = fault.needed and criteria.glass.polish not in (None, fault.needed) and criteria.glass.connector != "LC"
    return fault if is_wrong else None


def polarity_fault(polarity: str | None, connector: str | None) -> WrongPolarity | None:
    """The fault, if a path of this polarity does not take each transmitter to its receiver.
    One letter is the whole path's type, and several are its segments'. B reverses the fibers, and C swaps neighbours.

    >>> [polarity_fault(each, "MPO") is None for each in ("B", "A+B+A", "B+B+B", "A", "B+A+B", "C", "B+C", "C+B+C")]
    [True, True, True, False, False, False, False, True]
    """
    segments = re.findall(r"\b[ABC]\b", (polarity or "").upper())
    reversals, swaps = segments.count("B"), segments.count("C")
    if not polarity or not segments or (connector == "LC" and len(segments) == 1):
        # On a duplex link the letter names a method of cabling, and each method gives the right polarity.
        return None
    if connector == "LC":
        reversals += swaps
    elif swaps % 2:
        return WrongPolarity(polarity, len(segments), None)
    return None if reversals % 2 else WrongPolarity(polarity, len(segments), reversals)
