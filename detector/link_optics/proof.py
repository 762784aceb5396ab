"""A replacement takes the old glass's findings away. That the new glass is sound takes a measurement."""

from collections.abc import Mapping, Sequence

from detector.link_optics.fibers import judge_fiber
from detector.link_optics.looks import Look
from detector.link_optics.places import Place
from detector.link_optics.visits import REPLACEMENTS, repair_times
from detector.links import Link
from detector.optics import LossReading, OpticalEvidence, Repair
from detector.settings import DetectorSettings


def telling_readings(link: Link, evidence: OpticalEvidence) -> list[LossReading]:
    """Those that would show a fault, since there is a budget or a commissioning reading to hold them against."""
    referenced = {(r.strand.fiber, r.strand.wavelength_nm) for r in evidence.loss_readings if r.is_reference}
    return [
        each
        for each in evidence.loss_readings
        if link.budget_db is not None or (each.strand.fiber, each.strand.wavelength_nm) in referenced
    ]


def unproved_fibers(
    link: Link,
    repairs: Sequence[Repair],
    readings: Sequence[LossReading],
    places: Sequence[Place],
    looks: Mapping[int, Sequence[Look]],
    settings: DetectorSettings,
) -> tuple[int, ...]:
    """The lit fibers whose fault went with a replacement, and that nothing has measured since."""
    kept = [repair for repair in repairs if repair.action not in REPLACEMENTS]
    unproved = set()
    for place in places:
        if not (replaced_at := max(repair_times(place.anchor, repairs, REPLACEMENTS), default=None)):
            continue
        read = {each.strand.fiber for each in readings if each.at >= replaced_at}
        for fiber in place.fibers:
            if fiber in read or looks[fiber][-1].at >= replaced_at or not link.may_light(fiber):
                continue
            if (was := judge_fiber(place, looks[fiber], kept, settings)) and was.is_fault:
                unproved.add(fiber)
    return tuple(sorted(unproved))
