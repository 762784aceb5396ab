"""Where on a link's path a repair was made, from an end, a distance or the name of a cable or panel."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from baseline_store.plant.links import name_key
from detector.assess.optics.visits import REPLACEMENTS
from detector.model.as_built import BuiltPath
from detector.model.elements import Element, ElementKind, cable_element, element_at, panel_element
from detector.model.errors import InputError, Option
from detector.model.formatting import listed
from detector.model.links import Link, Medium, Side
from detector.model.optics import RepairAction
from detector.model.places import SAME_PLACE_M, SAME_PLACE_ON_MAP_M
from detector.model.segments import CORD_A, CORD_B, TRUNK, CableRange, SpanM

_CORDS = {Side.A: CORD_A, Side.B: CORD_B}
_LONGEST_LINK_M = 200_000.0
_LENGTH_SLACK = 1.1
"""A place may lie at this multiple of the length, since plans are rounded and a new cord may be longer."""


class RepairReport(NamedTuple):
    """What the technician says was done. Only the action is needed."""

    action: RepairAction
    at: datetime | None = None
    by: str = ""
    note: str = ""
    end: Side | None = None
    at_m: float | None = None
    part: str | None = None
    """A cable or a panel, by its name."""


class RepairPlace(NamedTuple):
    cables: CableRange | None = None
    """The cables that were replaced."""
    span_m: SpanM | None = None
    end: Side | None = None
    element: Element | None = None


def place_repair(
    link: Link, path: BuiltPath, said: RepairReport, findings_m: Callable[[], Sequence[float]]
) -> RepairPlace:
    """Finds where a repair was made. `findings_m` gives the findings' places, to tell which cord was replaced."""
    action, end, at_m = said.action, said.end, said.at_m
    if at_m is not None and not 0 <= at_m <= _LONGEST_LINK_M:
        raise InputError(f"{at_m:g} m is not a place on {link.name}")
    if at_m is not None and path.length_m and at_m > path.length_m * _LENGTH_SLACK + SAME_PLACE_ON_MAP_M:
        raise InputError(
            f"{link.name} is {path.length_m:,.0f} m long, so {at_m:,g} m is not on it: "
            "give the metres from end A, without the launch cord"
        )
    if said.part:
        return _at_part(link, path, action, said.part)
    index = _inner_cable_at(path, at_m)
    if action is RepairAction.TRUNK_REPLACED:
        return _of_cable(link, path, index) if index else _of_trunk(link, path)
    if action is RepairAction.CORD_REPLACED:
        if index and not end and not (link.trunk and path.cabling.cables[index].name == link.trunk):
            return _of_cable(link, path, index)
        end = end or _end_of_cord(link, path, findings_m if at_m is None else lambda: [at_m])
        return _of_cord(link, path, end)
    if at_m is not None:
        return RepairPlace(None, (at_m, at_m), end, element_at(link, at_m, SAME_PLACE_ON_MAP_M))
    return _of_cord(link, path, end)._replace(cables=None, element=None) if end else RepairPlace()


def _at_part(link: Link, path: BuiltPath, action: RepairAction, part: str) -> RepairPlace:
    def is_named(name: str | None, kind: ElementKind) -> bool:
        """Whether this is the part that was named, with or without the word for its kind before either name."""
        return name_key(name or "").removeprefix(f"{kind} ") == name_key(part).removeprefix(f"{kind} ")

    cabling = path.cabling
    cables = [index for index, cable in enumerate(cabling.cables) if is_named(cable.name, ElementKind.TRUNK)]
    panels = [mating for mating in cabling.matings if is_named(mating.panel, ElementKind.PANEL)]
    if action is RepairAction.MODULE_REPLACED:
        raise InputError(
            "a module is at an end of a link, and in no cable or panel", Option("end", ("A", "B"), ": give {}")
        )
    if len(cables) + len(panels) > 1:
        raise InputError(f"{link.name} runs through {part} twice", Option("at_m", clause=": give {} instead"))
    if cables:
        place = _of_cable(link, path, cables[0])
        return place if action in REPLACEMENTS else place._replace(cables=None)
    if not panels:
        names = [*filter(None, (*(each.name for each in cabling.cables), *(each.panel for each in cabling.matings)))]
        known = f"it has {listed(names)}" if names else "the cable map names none of its cables and panels"
        raise InputError(f"{link.name} has no part {part}: {known}")
    if action in REPLACEMENTS:
        raise InputError(f"{panels[0].panel} is a panel: name the cable that was replaced")
    at_m = panels[0].distance_m
    return RepairPlace(None, None if at_m is None else (at_m, at_m), None, panel_element(panels[0]))


def _of_cord(link: Link, path: BuiltPath, end: Side | None) -> RepairPlace:
    cord = _CORDS[end or Side.A]
    element = cable_element(link, path.cabling, cord.first % len(path.cabling.cables))
    # With no panels on the map, a trunk's name may have landed on a cord.
    is_sure = link.cabling and (link.cabling.matings or not link.trunk)
    return RepairPlace(cord, _span_m(path, cord), end, element if is_sure else None)


def _of_trunk(link: Link, path: BuiltPath) -> RepairPlace:
    if link.cabling and (index := link.cabling.main_trunk) is not None and link.cabling.matings:
        return _of_cable(link, path, index)
    return RepairPlace(
        TRUNK, _span_m(path, TRUNK), None, Element(ElementKind.TRUNK, link.trunk) if link.trunk else None
    )


def _of_cable(link: Link, path: BuiltPath, index: int) -> RepairPlace:
    element, last = cable_element(link, path.cabling, index), len(path.cabling.matings)
    if last and index in (0, last):
        return _of_cord(link, path, Side.B if index else Side.A)._replace(element=element)
    cables, joints = TRUNK, path.joints_m
    if len(joints) > 2 and (span_m := path.cable_span_m(index)):
        # A comparison counts the cables that a trace shows, which may be fewer or more than the map lists.
        shown = min(max(1, sum(joint_m < sum(span_m) / 2 for joint_m in joints)), len(joints) - 1)
        cables = CableRange(shown, shown)
    return RepairPlace(cables, _span_m(path, cables), None, element)


def _span_m(path: BuiltPath, cables: CableRange) -> SpanM | None:
    return cables.span_m(path.joints_m, path.length_m) if path.length_m else None


def _inner_cable_at(path: BuiltPath, at_m: float | None) -> int | None:
    """The index of a cable between two panels, in a path that has more cables than a trunk and its two cords."""
    for index in range(1, len(path.cabling.matings)) if len(path.cabling.cables) > 3 else ():
        span_m = path.cable_span_m(index)
        if span_m and at_m and span_m[0] + SAME_PLACE_M / 2 < at_m < span_m[1] - SAME_PLACE_M / 2:
            return index
    return None


def _end_of_cord(link: Link, path: BuiltPath, places_m: Callable[[], Sequence[float]]) -> Side | None:
    """The cord that the places are on. None where the link is one cable."""
    if link.medium is not Medium.FIBER or not path.length_m or not path.joints_m:
        return None
    spans_m = {side: cord.span_m(path.joints_m, path.length_m) for side, cord in _CORDS.items()}
    sides = {
        side
        for place_m in places_m()
        for side, (from_m, to_m) in spans_m.items()
        if from_m - SAME_PLACE_M <= place_m <= to_m + SAME_PLACE_M
    }
    if len(sides) != 1:
        ends = f": A is {link.a} and B is {link.b}" if link.a else ""
        raise InputError(
            f"say at which end of {link.name} the cord was replaced", Option("end", ("A", "B"), ", with {}"), ends
        )
    return sides.pop()
