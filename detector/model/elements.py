"""The elements of the plant that links share and that findings point at."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from detector.model.cabling import Cable, Cabling, Mating
from detector.model.links import Link

CORD_REACH_M = 10.0
"""A panel this near a link's end stands in that end's rack, or in its row."""


class ElementKind(StrEnum):
    PANEL = "panel"
    TRUNK = "trunk"
    SPLITTER = "splitter"
    MODULE = "module"
    CORD = "cord"
    """A patch cord. Only one link uses it, so it has no web page."""


class Element(Struct, frozen=True, omit_defaults=True, gc=False):
    """An element, and where one link meets it. It is stored and printed as JSON, so new fields need defaults."""

    kind: ElementKind
    name: str
    """Its name in the cable map, or a module's serial number."""
    rack: str | None = None
    """Sites repeat a panel's name from rack to rack, so the rack is a part of its identity."""
    unit: str | None = None
    port: str | None = None
    """A panel's port, a trunk's first strand, a splitter's leg, or a module's device and port.

    A finding at the connector that a splitter's legs share has none.
    """


def planned_cabling(link: Link) -> Cabling:
    """The cable map's path. Where it gives only landmarks and a trunk, the cables between them are nameless."""
    if link.cabling and (link.cabling.matings or not link.landmarks):
        return link.cabling
    matings = tuple(Mating(panel=each.name, distance_m=each.distance_m) for each in link.landmarks)
    return cabling_between(link, matings, link.length_m)


def cabling_between(link: Link, matings: Sequence[Mating], length_m: float | None) -> Cabling:
    """Lays cables between matings. The trunk is the longest between two matings or, failing that, of them all."""
    edges_m = [0.0, *(mating.distance_m for mating in matings), length_m]
    lengths_m = [
        round(to_m - from_m, 3) if from_m is not None and to_m and to_m > from_m else None
        for from_m, to_m in pairwise(edges_m)
    ]
    cables = [Cable(length_m=each) for each in lengths_m]
    for trunk in link.trunks[:1]:
        index = max(range(1, len(matings)) or range(len(cables)), key=lambda n: lengths_m[n] or 0.0)
        cables[index] = replace(trunk.cable, length_m=lengths_m[index])
    return Cabling(tuple(cables), tuple(matings))


def panel_element(mating: Mating) -> Element | None:
    return Element(ElementKind.PANEL, mating.panel, mating.rack, mating.unit, mating.port) if mating.panel else None


def cable_element(link: Link, cabling: Cabling, index: int) -> Element | None:
    cable = cabling.cables[index]
    if not cable.name:
        return None
    if cable.leg:
        return Element(ElementKind.SPLITTER, cable.name, port=str(cable.leg.number))
    if cable.name == link.trunk or index in cabling.trunks:
        return _trunk_element(cable.name, cable.first_strand)
    return Element(ElementKind.CORD, cable.name)


def shared_elements(link: Link) -> Iterator[Element]:
    """The panels, trunks and splitters that the cable map puts the link through, from end A.

    A panel whose rack is not stated is taken to be in that of the end which it is near.
    """
    if not link.cabling:
        # Most maps list no cables, and building them for a whole site would slow its import.
        found = [Element(ElementKind.PANEL, each.name, _rack_by(link, each.distance_m)) for each in link.landmarks]
        if link.trunk:
            found.insert(1, _trunk_element(link.trunk, link.trunk_first_strand))
        yield from found
        return
    cabling = planned_cabling(link)
    places_m = cabling.matings_m(link.length_m)
    for index in range(len(cabling.cables)):
        if (cable := cable_element(link, cabling, index)) and cable.kind is not ElementKind.CORD:
            yield cable
        if index < len(places_m) and (panel := panel_element(cabling.matings[index])):
            yield panel if panel.rack else replace(panel, rack=_rack_by(link, places_m[index]))
    if link.trunk and all(cable.name != link.trunk for cable in cabling.cables):
        yield _trunk_element(link.trunk, link.trunk_first_strand)


def element_at(link: Link, distance_m: float, within_m: float) -> Element | None:
    """The named element at a distance from end A: a panel that is near enough, and otherwise the cable there."""
    cabling = planned_cabling(link)
    places_m = cabling.matings_m(link.length_m)
    near = [(abs(at_m - distance_m), n) for n, at_m in enumerate(places_m) if at_m is not None]
    if near and min(near)[0] <= within_m:
        return panel_element(cabling.matings[min(near)[1]])
    # A trunk with no panels on the map could begin anywhere along the link.
    if None in places_m or (not link.cabling and len(places_m) < 2):
        return None
    index = sum(at_m is not None and at_m < distance_m for at_m in places_m)
    element, leg = cable_element(link, cabling, index), cabling.cables[index].leg
    common_m = None if not leg else 0.0 if leg.common_at_a else link.length_m
    is_common = common_m is not None and abs(distance_m - common_m) <= within_m
    return replace(element, port=None) if element and is_common else element


def _trunk_element(name: str, first_strand: int | None) -> Element:
    return Element(ElementKind.TRUNK, name, port=str(first_strand) if first_strand else None)


def _rack_by(link: Link, distance_m: float | None) -> str | None:
    """The rack of the end that a panel is near. One that is far from both is a cross-connect, and gets none."""
    if distance_m is None or not (link.a and link.b):
        return None
    # With no length given, the last of several panels is the far end's.
    far_end_m = link.length_m or (link.landmarks[-1].distance_m if link.landmarks[1:] else float("inf"))
    from_end_m, end = (distance_m, link.a) if 2 * distance_m <= far_end_m else (far_end_m - distance_m, link.b)
    return end.rack if from_end_m <= CORD_REACH_M else None
