"""The parts that a link has in common with others."""

import math
from collections.abc import Collection, Iterator
from itertools import pairwise

from msgspec.structs import replace

from detector.model.cabling import Cabling
from detector.model.elements import ElementKind, cable_element, shared_elements
from detector.model.links import Link
from detector.model.optics import LinkFinding
from detector.model.places import SAME_PLACE_ON_MAP_M, may_be_at_landmark
from detector.model.shared_parts import PartKind, SharedPart


def cabling_of(link: Link) -> Iterator[SharedPart]:
    for element in shared_elements(link):
        yield SharedPart(PartKind(element.kind), element.name, rack=(element.rack or "").casefold())


def equipment_of(link: Link) -> Iterator[SharedPart]:
    yield from (SharedPart(PartKind.DEVICE, end.device) for end in (link.a, link.b) if end)
    yield from (SharedPart(PartKind.RACK, rack) for rack in link.racks)
    if link.cooling_zone:
        yield SharedPart(PartKind.ZONE, link.cooling_zone)


def silent_equipment(link: Link, devices: Collection[str]) -> Iterator[SharedPart]:
    """The link's silent devices, their racks and its zone. An end that still runs is no suspect, nor is its rack."""
    for end in (link.a, link.b):
        if end and end.device in devices:
            yield SharedPart(PartKind.DEVICE, end.device, is_silent=True)
            if end.rack:
                yield SharedPart(PartKind.RACK, end.rack)
    if link.cooling_zone:
        yield SharedPart(PartKind.ZONE, link.cooling_zone)


def parts_at(link: Link, finding: LinkFinding) -> Iterator[SharedPart]:
    """The panel or the place on a shared cable where a trace puts the fault. A fault in a cord is the link's own."""
    if finding.landmark and may_be_at_landmark(finding):
        panels = (each for each in cabling_of(link) if each.kind is PartKind.PANEL and each.name == finding.landmark)
        yield from (replace(panel, along_m=0.0) for panel in panels)
    if link.cabling and (link.cabling.main_trunk is not None or not link.trunk):
        yield from _listed_cables_at(link, link.cabling, finding)
    elif link.trunk:
        yield from _trunk_at(link, link.trunk, finding)


def _listed_cables_at(link: Link, cabling: Cabling, finding: LinkFinding) -> Iterator[SharedPart]:
    """The shared cables that the finding lies on, connectors included. An unknown length sets no bound."""
    edges_m = pairwise([0.0, *cabling.matings_m(link.length_m), link.length_m])
    for index, (from_m, to_m) in enumerate(edges_m):
        element, leg = cable_element(link, cabling, index), cabling.cables[index].leg
        from_m, to_m = from_m or 0.0, to_m or math.inf
        is_inside = from_m - SAME_PLACE_ON_MAP_M <= finding.distance_m <= to_m + SAME_PLACE_ON_MAP_M
        if element and element.kind is not ElementKind.CORD and is_inside:
            # A splitter's legs may differ in length, so their places count from the end that they share.
            from_b = leg and not leg.common_at_a and to_m < math.inf
            along_m = to_m - finding.distance_m if from_b else finding.distance_m - from_m
            yield SharedPart(PartKind(element.kind), element.name, along_m)


def _trunk_at(link: Link, trunk: str, finding: LinkFinding) -> Iterator[SharedPart]:
    panels_m = sorted(landmark.distance_m for landmark in link.landmarks)
    if len(panels_m) < 2:
        yield SharedPart(PartKind.TRUNK, trunk, finding.distance_m)
    elif not finding.landmark_offset_m or panels_m[0] <= finding.distance_m <= panels_m[-1]:
        yield SharedPart(PartKind.TRUNK, trunk, finding.distance_m - panels_m[0])
