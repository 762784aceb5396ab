"""What a link's trouble may have in common with another link's."""

from collections.abc import Iterator, Sequence

from detector.incidents import Part, Suspect
from detector.links import Link, Side
from detector.optics import LinkFinding

SAME_PLACE_M = 3.0
"""Cord lengths in a cable map are nominal, so one place on a trunk differs by about this much from link to link."""


def suspects_of(link: Link, finding: LinkFinding | None, is_down: bool) -> tuple[Suspect, ...]:
    if finding and finding.measured_from is Side.A:
        return tuple(_at_finding(link, finding))
    suspects = [Suspect(Part.TRUNK, link.trunk)] if link.trunk else []
    # A host or a switch that dies takes all of its links down. Errors on two of its ports are two faults.
    suspects += [Suspect(Part.DEVICE, end.device) for end in (link.a, link.b) if end and is_down]
    return (*suspects, *(Suspect(Part.PANEL, landmark.name) for landmark in link.landmarks))


def _at_finding(link: Link, finding: LinkFinding) -> Iterator[Suspect]:
    if finding.landmark and not finding.landmark_offset_m:
        yield Suspect(Part.PANEL, finding.landmark, 0.0)
    if not link.trunk:
        return
    panels_m = sorted(landmark.distance_m for landmark in link.landmarks)
    if len(panels_m) < 2:
        yield Suspect(Part.TRUNK, link.trunk, finding.distance_m)
    elif not finding.landmark_offset_m or panels_m[0] <= finding.distance_m <= panels_m[-1]:
        yield Suspect(Part.TRUNK, link.trunk, finding.distance_m - panels_m[0])


def in_common(ours: Sequence[Suspect], theirs: Sequence[Suspect]) -> tuple[Suspect, ...]:
    return tuple(one for one in ours if any(_agree(one, other) for other in theirs))


def are_located(*groups: Sequence[Suspect]) -> bool:
    return all(suspect.along_m is not None for suspects in groups for suspect in suspects)


def _agree(one: Suspect, other: Suspect) -> bool:
    if one.key != other.key:
        return False
    return one.along_m is None or other.along_m is None or abs(one.along_m - other.along_m) <= SAME_PLACE_M
