"""A link's path as it was measured, with the cable map's names on it."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from detector.model.cabling import Cabling, Mating
from detector.model.elements import cabling_between, planned_cabling
from detector.model.links import Landmark, Link
from detector.model.places import SAME_PLACE_ON_MAP_M
from detector.model.segments import SpanM

PLAN_ERROR_SHARE = 0.01
"""Plans round their lengths, and a fiber is about this much longer than its cable."""


class BuiltPath(NamedTuple):
    cabling: Cabling
    """Its matings have their measured distances, where a trace shows them."""
    length_m: float | None
    joints_m: Sequence[float]
    """The connectors that a trace shows or, with no trace, that the cable map places."""

    @property
    def edges_m(self) -> list[float | None]:
        """Where each cable begins, and then where the last one ends."""
        return [0.0, *(mating.distance_m for mating in self.cabling.matings), self.length_m]

    def cable_span_m(self, index: int) -> SpanM | None:
        from_m, to_m = self.edges_m[index : index + 2]
        return None if from_m is None or to_m is None else (from_m, to_m)


def built_path(link: Link, joints_m: Sequence[float] = (), length_m: float | None = None) -> BuiltPath:
    """Lays the cable map's path over a trace's connectors, given from end A, and its length.

    Where the map lists no cables, a nameless one is taken to run from each connector to the next.
    """
    planned = planned_cabling(link)
    planned_m = planned.matings_m(link.length_m)
    is_listed = planned is link.cabling and bool(planned.matings)
    # Cables are often laid longer or shorter than planned, so where every listed mating shows, the order decides.
    places_m = joints_m if is_listed and len(joints_m) == len(planned_m) else _snapped_m(planned_m, joints_m)
    matings = [replace(each, distance_m=at_m) for each, at_m in zip(planned.matings, places_m, strict=True)]
    if not length_m:
        length_m = link.length_m
        joints_m = [at_m for at_m in planned_m if at_m and at_m < (length_m or 0.0)]
    if is_listed or (planned is link.cabling and not joints_m):
        return BuiltPath(replace(planned, matings=tuple(matings)), length_m, joints_m)
    matings += (Mating(distance_m=at_m) for at_m in joints_m if at_m not in places_m)
    matings.sort(key=lambda each: each.distance_m or 0.0)
    return BuiltPath(cabling_between(link, matings, length_m), length_m, joints_m)


def with_measured_panels(link: Link, joints_m: Sequence[float]) -> Link:
    """Where a trace shows every mating that the cable map lists, its distances stand in for the planned ones."""
    if not (link.cabling and joints_m and len(joints_m) == len(link.cabling.matings)):
        return link
    places = list(zip(link.cabling.matings, joints_m, strict=True))
    panels = [Landmark(mating.panel, at_m) for mating, at_m in places if mating.panel]
    others = (each for each in link.landmarks if all(each.name != panel.name for panel in panels))
    matings = tuple(replace(mating, distance_m=at_m) for mating, at_m in places)
    return replace(link, cabling=replace(link.cabling, matings=matings), landmarks=(*panels, *others))


def _snapped_m(planned_m: Sequence[float | None], joints_m: Sequence[float]) -> list[float | None]:
    """Moves planned places onto the connectors near them, the nearest pairs first and each connector once."""
    gaps = sorted(
        (abs(joint_m - at_m), index, joint_m)
        for index, at_m in enumerate(planned_m)
        for joint_m in joints_m
        if at_m is not None and abs(joint_m - at_m) <= max(SAME_PLACE_ON_MAP_M, PLAN_ERROR_SHARE * at_m)
    )
    snapped: dict[int, float] = {}
    for _, index, joint_m in gaps:
        if joint_m not in snapped.values():
            snapped.setdefault(index, joint_m)
    return [snapped.get(index, at_m) for index, at_m in enumerate(planned_m)]
