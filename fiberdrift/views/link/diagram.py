"""A link as a line of stops, from end A to end B. It is a schematic: a 3 m cord stays legible beside 500 m of trunk."""

from dataclasses import dataclass, field
from typing import NamedTuple

from detector.model.as_built import PLAN_ERROR_SHARE
from detector.model.cabling import Cable
from detector.model.elements import Element, cable_element, panel_element
from detector.model.links import Side
from detector.model.optics import LinkFinding
from detector.model.places import SAME_PLACE_M
from fiberdrift.services.fleet.link_detail import LinkDetail


class Stretch(NamedTuple):
    cable: Cable
    element: Element | None


@dataclass
class Stop:
    distance_m: float | None
    """None where no length is known to place it."""
    end: Side | None = None
    is_connector: bool = False
    names: list[str] = field(default_factory=list)
    findings: list[LinkFinding] = field(default_factory=list)
    """Worst first."""
    panels: list[Element] = field(default_factory=list)
    cable: Stretch | None = None
    """The cable that begins at this stop."""


def link_stops(detail: LinkDetail) -> list[Stop]:
    link, built, assessment = detail.record.link, detail.built, detail.record.assessment
    cabling, last = built.cabling, Stop(built.length_m, Side.B)
    stops = [Stop(0.0, Side.A), last]
    starts = [stops[0]]
    is_listed = bool(link.cabling and link.cabling.matings)
    for mating in cabling.matings:
        at_m = mating.distance_m
        if is_listed or at_m is None or at_m in built.joints_m:
            stops.insert(-1, stop := Stop(at_m, is_connector=True))
        else:
            stop = _stop_at(stops, at_m)
        stop.panels += filter(None, [panel_element(mating)])
        stop.names += filter(None, [mating.panel])
        starts.append(stop)
    for index, (start, cable) in enumerate(zip(starts, cabling.cables, strict=True)):
        # With too few panels known, the trunk's place along the link is a guess.
        if start is not last and (link.cabling or len(starts) > 2 or not link.trunk):
            start.cable = Stretch(cable, cable_element(link, cabling, index))
    named = {name for stop in stops for name in stop.names}
    for landmark in (each for each in link.landmarks if each.name not in named):
        _stop_at(stops, landmark.distance_m).names.append(landmark.name)
    for at_m in built.joints_m:
        _stop_at(stops, at_m).is_connector = True
    for finding in assessment.optics.findings if assessment else ():
        if finding.measured_from is Side.B:
            last.findings.append(finding)
        else:
            at_landmark = (s for s in stops if finding.landmark in s.names and not finding.landmark_offset_m)
            (next(at_landmark, None) or _stop_at(stops, finding.distance_m)).findings.append(finding)
    return stops


def _stop_at(stops: list[Stop], at_m: float) -> Stop:
    """The stop near this distance. Where there is none, one is added in its order between the ends."""
    placed = [(stop.distance_m, index) for index, stop in enumerate(stops) if stop.distance_m is not None]
    gap_m, nearest = min((abs(stop_m - at_m), index) for stop_m, index in placed)
    if gap_m <= max(SAME_PLACE_M, PLAN_ERROR_SHARE * at_m):
        return stops[nearest]
    before = next((index for stop_m, index in placed if index and stop_m > at_m), len(stops) - 1)
    stops.insert(before, Stop(at_m))
    return stops[before]
