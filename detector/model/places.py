"""When two distances along a link are the same place. Every such tolerance is derived from `SAME_PLACE_M`."""

import math

from detector.model.findings import Finding, FindingKind
from detector.model.optics import LinkFinding

SAME_PLACE_M = 1.0
"""The tolerance between two traces. It is less than the shortest patch cord that an OTDR resolves."""
SAME_PLACE_SHARE = 0.002
"""The tolerance is at least this share of the distance, since strands of one cable differ that much in length."""
SAME_PLACE_ON_MAP_M = 2 * SAME_PLACE_M
"""The tolerance between a trace and the cable map, whose lengths are as ordered and so add an error of their own."""
SAME_PLACE_ACROSS_LINKS_M = SAME_PLACE_ON_MAP_M + SAME_PLACE_M
"""The tolerance between two links on one trunk, whose distances each include a cord of nominal length."""


def candidates_m(finding: Finding) -> tuple[float, ...]:
    """Where the change may be. A reflection marks its own connector; loss alone may be anywhere in its dead zone."""
    if finding.reflective or finding.kind is FindingKind.BREAK:
        return (finding.distance_m,)
    return (finding.distance_m, *finding.also_at_m)


def may_be_at_landmark(finding: LinkFinding) -> bool:
    """Whether the finding is at its nearest landmark, or in the same dead zone."""
    landmark_m = finding.distance_m - finding.landmark_offset_m
    gaps_m = (abs(place_m - landmark_m) for place_m in candidates_m(finding))
    return finding.landmark is not None and min(gaps_m) <= tolerance_m(finding)


def tolerance_m(*findings: Finding) -> float:
    uncertainty_m = math.hypot(*(finding.distance_uncertainty_m for finding in findings))
    return max(SAME_PLACE_M, 2 * uncertainty_m, SAME_PLACE_SHARE * findings[0].distance_m)


def is_same_place(one: Finding, other: Finding) -> bool:
    return distance_between_m(one, other) <= tolerance_m(one, other)


def distance_between_m(one: Finding, other: Finding) -> float:
    """The gap between findings: infinite for a break and a loss, or a section and a point, as they are two faults."""
    if (one.kind is FindingKind.BREAK) != (other.kind is FindingKind.BREAK):
        return math.inf
    if one.end_m is not None and other.end_m is not None:
        return max(0.0, one.distance_m - other.end_m, other.distance_m - one.end_m)
    if one.end_m is not None or other.end_m is not None:
        return math.inf
    return min(abs(here_m - there_m) for here_m in candidates_m(one) for there_m in candidates_m(other))
