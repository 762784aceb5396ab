"""What a link's trouble may have in common with another link's."""

import math
from collections.abc import Iterator, Sequence

from detector.incidents import Part, Suspect
from detector.link_optics.places import may_be_at_landmark
from detector.links import Link, Side
from detector.optics import LinkFinding

SAME_PLACE_M = 3.0
"""Cord lengths in a cable map are nominal, so one place on a trunk differs by about this much from link to link."""
CORD_REACH_M = 10.0
"""A panel this near a link's end stands in that end's rack, or in its row."""


def suspects_of(link: Link, finding: LinkFinding | None, is_down: bool) -> tuple[Suspect, ...]:
    if finding and finding.measured_from is Side.A:
        return tuple(_at_finding(link, finding))
    suspects = [Suspect(Part.TRUNK, link.trunk)] if link.trunk else []
    # A host or a switch that dies takes all of its links down. Errors on two of its ports are two faults.
    suspects += [Suspect(Part.DEVICE, end.device) for end in (link.a, link.b) if end and is_down]
    return (*suspects, *(_panel(link, landmark.name) for landmark in link.landmarks))


def _at_finding(link: Link, finding: LinkFinding) -> Iterator[Suspect]:
    if finding.landmark and may_be_at_landmark(finding):
        yield _panel(link, finding.landmark, 0.0)
    if not link.trunk:
        return
    panels_m = sorted(landmark.distance_m for landmark in link.landmarks)
    if len(panels_m) < 2:
        yield Suspect(Part.TRUNK, link.trunk, finding.distance_m)
    elif not finding.landmark_offset_m or panels_m[0] <= finding.distance_m <= panels_m[-1]:
        yield Suspect(Part.TRUNK, link.trunk, finding.distance_m - panels_m[0])


def _panel(link: Link, name: str, along_m: float | None = None) -> Suspect:
    """Every hall may have its PP-1. A cross-connect, far from both ends, serves any rack and goes by its name alone."""
    # With no length given, the last of several panels is the far end's.
    far_end_m = link.length_m or (max(each.distance_m for each in link.landmarks) if link.landmarks[1:] else math.inf)
    places_m = (each.distance_m for each in link.landmarks if each.name == name)
    is_by_a_rack = any(min(place_m, far_end_m - place_m) <= CORD_REACH_M for place_m in places_m)
    has_racks = all(end and end.rack for end in (link.a, link.b))
    racks = tuple(rack.casefold() for rack in link.racks) if is_by_a_rack and has_racks else ()
    return Suspect(Part.PANEL, name, along_m, racks)


def in_common(ours: Sequence[Suspect], theirs: Sequence[Suspect]) -> tuple[Suspect, ...]:
    return tuple(one for one in ours if any(_agree(one, other) for other in theirs))


def are_located(*groups: Sequence[Suspect]) -> bool:
    return all(suspect.along_m is not None for suspects in groups for suspect in suspects)


def _agree(one: Suspect, other: Suspect) -> bool:
    if one.key != other.key or (one.racks and other.racks and set(one.racks).isdisjoint(other.racks)):
        return False
    return one.along_m is None or other.along_m is None or abs(one.along_m - other.along_m) <= SAME_PLACE_M
