"""What each usable trace observed, with every distance converted to run from end A."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import asdict, replace

from detector.model.findings import USABLE_VERDICTS, Comparison, Finding, FindingKind
from detector.model.links import Direction, Link, Side
from detector.model.optics import Retest
from detector.model.places import SAME_PLACE_M

_EDGE_M = SAME_PLACE_M / 2
"""One trace misplaces a connector by up to half the tolerance, so a place this near a dead zone may lie in it."""
_SAME_LENGTH = 0.02
"""Two ends' lengths that differ by less than this share differ only by the group index that was typed in."""


class TraceObservation(Retest, frozen=True, kw_only=True, eq=False):
    comparison: Comparison
    changes: tuple[Finding, ...]
    """Findings and improvements."""
    unseen_m: tuple[tuple[float, float], ...]
    """The ranges that it cannot see: dead zones, anything behind a break, and the cords of a trunk compared alone."""
    measured_from: Side
    fixed: tuple[Finding, ...] = ()
    """The faults of its baseline that it no longer shows."""
    unmeasured_m: float | None = None
    """The last connector's distance, where the trace cannot show that any light passes it."""

    @property
    def is_by_limits(self) -> bool:
        """Whether it was judged by limits for lack of a baseline, so that it shows only what fails one."""
        return self.comparison.limits_digest is not None

    def may_be_dark_at(self, finding: Finding) -> bool:
        slack_m = 2 * max(_EDGE_M, finding.distance_uncertainty_m)
        places_m = () if self.unmeasured_m is None else (finding.distance_m, *finding.also_at_m)
        return any(abs(place_m - (self.unmeasured_m or 0.0)) <= slack_m for place_m in places_m)

    def sees(self, finding: Finding) -> bool:
        end_m = finding.distance_m if finding.end_m is None else finding.end_m
        slack_m = max(_EDGE_M, finding.distance_uncertainty_m)
        return not self.may_be_dark_at(finding) and not any(
            start - slack_m <= finding.distance_m and end_m <= stop + slack_m for start, stop in self.unseen_m
        )


def is_usable(retest: Retest) -> bool:
    return retest.comparison is not None and retest.comparison.verdict in USABLE_VERDICTS


def observations_by_fiber(link: Link, retests: Sequence[Retest]) -> dict[int, list[TraceObservation]]:
    """Groups the usable re-tests by fiber, in the order given, with distances from end A where possible."""
    usable = [(r, r.comparison) for r in retests if r.comparison and is_usable(r)]
    from_a = [c for retest, c in reversed(usable) if retest.current and retest.strand.direction == Direction.AB]
    traces: dict[int, list[TraceObservation]] = {}
    for retest, comparison in usable:
        changes, unseen_m, side = (*comparison.findings, *comparison.improvements), _unseen_m(comparison), Side.A
        unmeasured_m = comparison.unmeasured_end_m
        if retest.strand.direction == Direction.BA:
            if reversal := _reversal_for(comparison, from_a, link.length_m):
                changes = tuple(map(reversal.finding, changes))
                unseen_m = tuple((reversal.edge(stop_m), reversal.edge(start_m)) for start_m, stop_m in unseen_m)
                unmeasured_m = None if unmeasured_m is None else reversal.place(unmeasured_m)
            else:
                side = Side.B
        fixed = tuple(each for each in changes[len(comparison.findings) :] if each.is_in_baseline)
        changes = tuple(each for each in changes if each not in fixed)
        trace = TraceObservation(
            **asdict(retest),
            changes=changes,
            unseen_m=unseen_m,
            measured_from=side,
            fixed=fixed,
            unmeasured_m=unmeasured_m,
        )
        traces.setdefault(retest.strand.fiber, []).append(trace)
    return traces


def from_end_a(finding: Finding, direction: Direction, length_m: float) -> Finding:
    return _Reversal(length_m, 1.0).finding(finding) if direction == Direction.BA else finding


def _unseen_m(comparison: Comparison) -> tuple[tuple[float, float], ...]:
    behind_breaks = ((f.distance_m, math.inf) for f in comparison.findings if f.kind is FindingKind.BREAK)
    trunk_m = comparison.trunk_m
    cords_m = ((-math.inf, trunk_m[0]), (trunk_m[1], math.inf)) if trunk_m else ()
    return (*comparison.blind_m, *behind_breaks, *cords_m)


def _reversal_for(from_b: Comparison, from_a: Sequence[Comparison], planned_m: float | None) -> "_Reversal | None":
    if from_b.trunk_m:
        # This trace's length is the trunk's alone. The link's length follows from where each end sees that trunk.
        known_m = (other.trunk_m[0] + from_b.trunk_m[1] if other.trunk_m else other.length_m for other in from_a)
        own_m = None
    else:
        known_m = (other.length_m for other in from_a if not other.trunk_m)
        own_m = from_b.length_m
    from_a_m = next(filter(None, known_m), None)
    if own_m and from_a_m and math.isclose(from_a_m, own_m, rel_tol=_SAME_LENGTH):
        return _Reversal(from_a_m, from_a_m / own_m)
    length_m = own_m or from_a_m or planned_m
    return _Reversal(length_m, 1.0) if length_m else None


@dataclass(frozen=True)
class _Reversal:
    length_m: float
    scale: float

    def edge(self, from_b_m: float) -> float:
        return round(self.length_m - from_b_m * self.scale, 2)

    def place(self, from_b_m: float) -> float:
        return max(0.0, self.edge(from_b_m))

    def finding(self, finding: Finding) -> Finding:
        if finding.end_m is not None:
            return replace(finding, distance_m=self.place(finding.end_m), end_m=self.place(finding.distance_m))
        others_m = tuple(sorted(map(self.place, finding.also_at_m)))
        return replace(finding, distance_m=self.place(finding.distance_m), also_at_m=others_m)
