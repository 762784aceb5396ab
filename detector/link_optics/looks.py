"""Usable re-tests, turned round so that every distance is from end A."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from detector.findings import Comparison, Finding, FindingKind, Verdict
from detector.links import Direction, Link, Side, Strand
from detector.optics import Retest

_USABLE = (Verdict.OK, Verdict.DRIFT, Verdict.BREAK)
_SAME_LENGTH = 0.02
"""Two ends' lengths that differ by less than this share differ only by the group index that was typed in."""


@dataclass(frozen=True, eq=False)
class Look:
    strand: Strand
    at: datetime
    temperature_c: float | None
    comparison: Comparison
    changes: tuple[Finding, ...]
    """Findings and improvements."""
    unseen_m: tuple[tuple[float, float], ...]
    """Dead zones, and whatever lies behind a break."""
    measured_from: Side

    def sees(self, finding: Finding) -> bool:
        end_m = finding.distance_m if finding.end_m is None else finding.end_m
        return not any(start_m <= finding.distance_m and end_m <= stop_m for start_m, stop_m in self.unseen_m)


def is_usable(retest: Retest) -> bool:
    return retest.comparison is not None and retest.comparison.verdict in _USABLE


def gather_looks(link: Link, retests: Sequence[Retest]) -> dict[int, list[Look]]:
    """By fiber, in the order given."""
    usable = [(retest, retest.comparison) for retest in retests if retest.current and is_usable(retest)]
    from_a_m = [c.length_m for retest, c in usable if c and c.length_m and retest.strand.direction == Direction.AB]
    length_m = from_a_m[-1] if from_a_m else None
    looks: dict[int, list[Look]] = {}
    for retest, comparison in usable:
        assert comparison is not None
        looks.setdefault(retest.strand.fiber, []).append(_look(retest, comparison, length_m, link.length_m))
    return looks


def _look(retest: Retest, comparison: Comparison, from_a_m: float | None, planned_m: float | None) -> Look:
    changes = (*comparison.findings, *comparison.improvements)
    behind_breaks = ((change.distance_m, math.inf) for change in changes if change.kind is FindingKind.BREAK)
    unseen_m = (*comparison.blind_m, *behind_breaks)
    side = Side.A if retest.strand.direction == Direction.AB else Side.B
    own_m = comparison.length_m or from_a_m or planned_m
    if side is Side.B and own_m:
        length_m = from_a_m if from_a_m and math.isclose(from_a_m, own_m, rel_tol=_SAME_LENGTH) else own_m
        turn = _Turn(length_m, length_m / own_m)
        changes = tuple(map(turn.finding, changes))
        unseen_m = tuple((turn.edge(stop_m), turn.edge(start_m)) for start_m, stop_m in unseen_m)
        side = Side.A
    return Look(retest.strand, retest.at, retest.temperature_c, comparison, changes, unseen_m, side)


@dataclass(frozen=True)
class _Turn:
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
