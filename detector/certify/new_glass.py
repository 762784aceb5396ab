"""Judges a trace with cables that no baseline shows: replacements, or those around cables that were tested alone.

Each stretch that a baseline shows is compared with it. The rest has no past, so it is held against the limits.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from detector.certify.dead_zones import compare_beside_new_matings
from detector.certify.far_end import blocked, cut_short, doubt_far_end, may_end_dark
from detector.certify.link import judge_trace
from detector.certify.over_limits import budget_left_db, placed_findings
from detector.certify.subject import Rules, SurveyedTrace
from detector.model.events import EventTable
from detector.model.findings import Comparison, Finding, NewGlassResult, Verdict
from detector.model.grading import grade
from detector.model.links import Direction, Link
from detector.model.places import SAME_PLACE_M
from detector.model.remarks import About, remark
from detector.model.segments import CableRange, KeptCables, SpanM, connectors_m, joints_m, kept_cables
from detector.model.settings import DetectorSettings
from detector.model.trace import Trace
from detector.otdr import LONGEST_PATCH_CORD_M, Part, compare, event_table

_CUT_SHORT = 0.9
"""A trace with fewer connectors than the link, and less than this share of its length, does not reach the far end."""
_WHOLE = (Verdict.OK, Verdict.DRIFT)


class LaunchedTrace(NamedTuple):
    trace: Trace
    launch_m: float | None = None


class _KnownCables(NamedTuple):
    """Cables in a row that a baseline shows. Its launch cord and `length_m` mark them out."""

    baseline: LaunchedTrace
    length_m: float | None
    first_cable: int
    part: Part


@dataclass
class NewGlassRetest:
    """A re-test that shows cables with no baseline, with what is needed to judge it."""

    link: Link
    direction: Direction
    retest: LaunchedTrace
    rules: Rules
    settings: DetectorSettings

    def against_cables(self, tested_alone: Mapping[int | None, LaunchedTrace]) -> Comparison:
        """Compares it with the baselines of cables that were tested alone. Distances are the re-test's.

        Each is keyed by its index in the link's path, or by None where the cable map lists no cables.
        """
        joints = len(self.link.cabling.matings) if self.link.cabling else 0
        stretches = []
        for index, baseline in tested_alone.items():
            cable = 0 if index is None else CableRange(index, index).seen_from(self.direction).first % (joints + 1)
            starts_m = connectors_m(self._table)[cable : cable + 1] if len(joints_m(self._table)) == joints > 0 else ()
            stretches.append(_KnownCables(baseline, None, cable, Part(starts_m=tuple(starts_m))))
        stretches.sort(key=lambda each: each.first_cable)
        kept, _ = self._compare(stretches, self._cut_short(joints, self.link.length_m))
        # A cable's own faults are no link's findings yet, so the whole trace is held against the limits.
        comparison = self._with_the_rest(kept, self.link, ())
        whole_m = self.link.length_m if kept.verdict is Verdict.BREAK else self._table.length_m
        return replace(comparison, length_m=whole_m, trunk_m=None) if whole_m else comparison

    def after_replacing(self, baseline: LaunchedTrace, old: EventTable, replaced: Collection[CableRange]) -> Comparison:
        """Compares it with the old baseline, in whose distances it answers so that findings in kept cables stay put."""
        new, cables = self._table, kept_cables(old, self.direction, replaced)
        stretches = [
            _KnownCables(
                baseline._replace(launch_m=old.launch_m + each.from_m) if each.first else baseline,
                each.to_m - each.from_m,
                each.first,
                Part(not each.first, each.to_m == old.length_m, each.likely_starts_m(old, new)),
            )
            for each in cables
        ]
        doubt = self._cut_short(len(joints_m(old)), old.length_m) or doubt_far_end(old, new, self.direction, replaced)
        kept, found_m = self._compare(stretches, doubt)
        for each, span_m in zip(cables, found_m, strict=False):
            kept = compare_beside_new_matings(kept, old, new, each, span_m[0], self.settings)
        comparison = self._with_the_rest(replace(kept, remarks=()), replace(self.link, length_m=None), found_m)
        if not old.length_m or comparison.verdict in (Verdict.INCONCLUSIVE, Verdict.WRONG_FIBER):
            return comparison

        places_m = {0.0: 0.0}
        for each, span_m in zip(cables, found_m, strict=False):
            places_m |= zip(span_m, (each.from_m, each.to_m), strict=True)
        # A new cable that the light does not leave has no known length, so it is taken to be as long as the old one.
        last_m, next_m = max(places_m), next((each.from_m for each in cables[len(found_m) :]), old.length_m)
        if places_m[last_m] < next_m:
            places_m[(comparison.new_glass and new.length_m) or last_m + next_m - places_m[last_m]] = next_m
        comparison = _rescaled(comparison, places_m, baseline.trace.m_per_ns)
        dark_m = old.length_m if comparison.new_glass and may_end_dark(old, new) else None
        return replace(comparison, length_m=old.length_m, unmeasured_end_m=dark_m)

    @cached_property
    def _table(self) -> EventTable:
        return event_table(self.retest.trace, launch_m=self.retest.launch_m, length_m=self.link.length_m)

    def _cut_short(self, joints: int, length_m: float | None) -> Comparison | None:
        """A break, where the re-test stops short of a link with this many connectors between its ends."""
        table = self._table
        if table.dimmed_at_m is not None:
            return blocked(table.dimmed_at_m)
        if not table.length_m or len(joints_m(table)) >= joints:
            return None
        # What is left of a broken link would pass for a receive cord, so its end is taken with no cords assumed.
        end_m = round((event_table(self.retest.trace, launch_m=0).length_m or 0.0) - table.launch_m, 2)
        return cut_short(end_m) if end_m < _CUT_SHORT * (length_m or 0.0) else None

    def _compare(self, stretches: Sequence[_KnownCables], doubt: Comparison | None) -> tuple[Comparison, list[SpanM]]:
        """All of the stretches as one comparison, and where the re-test shows each, as far as the light gets.

        `doubt` is the verdict on a re-test that seems to end early. Kept glass that reaches the far end overrules it.
        """
        results: list[Comparison] = []
        for baseline, length_m, first_cable, part in stretches:
            if doubt and first_cable >= len(connectors_m(self._table)):
                break
            result = compare(
                baseline.trace,
                self.retest.trace,
                settings=self.settings,
                launch_m=self.retest.launch_m,
                baseline_launch_m=baseline.launch_m,
                length_m=length_m,
                part=part,
            )
            if result.verdict is Verdict.INCONCLUSIVE and result.trunk_m and _is_short(result.trunk_m):
                # A short cable may lie wholly in its connectors' dead zones, which says nothing against the rest.
                result = replace(result, verdict=Verdict.OK, doubt=None, detectable_db=None, blind_m=(result.trunk_m,))
            if not result.trunk_m or result.verdict is Verdict.INCONCLUSIVE:
                return result, []
            results.append(result)
            if result.verdict is Verdict.BREAK or (part.has_far_end and self._table.dimmed_at_m is None):
                doubt = None
                break
        found_m = [each.trunk_m for each in results if each.trunk_m]
        if doubt and not any(_is_measured(each, place.distance_m) for each in results for place in doubt.findings):
            if doubt.verdict is Verdict.INCONCLUSIVE:
                return doubt, []
            results.append(doubt)
        longest = max(results, key=lambda each: (each.alignment and each.length_m) or 0, default=None)
        findings = tuple(finding for each in results for finding in each.findings)
        is_broken = any(each.verdict is Verdict.BREAK for each in results)
        merged = replace(
            longest or Comparison(verdict=Verdict.OK),
            verdict=Verdict.BREAK if is_broken else Verdict.DRIFT if findings else Verdict.OK,
            findings=findings,
            improvements=tuple(finding for each in results for finding in each.improvements),
            blind_m=tuple(span_m for each in results for span_m in each.blind_m),
        )
        return merged, found_m

    def _with_the_rest(self, kept: Comparison, link: Link, known_m: Sequence[SpanM]) -> Comparison:
        """Adds what fails its limits, except inside `known_m`. A connector at either end of those is mated anew."""
        if kept.verdict not in _WHOLE:
            return kept
        table = self._table
        if not table.length_m and not kept.findings:
            doubt = table.remarks[-1] if table.remarks else remark(About.SHOWS_NO_END)
            return Comparison(verdict=Verdict.INCONCLUSIVE, doubt=doubt)
        surveyed = SurveyedTrace.alone(table, self.direction, self.retest.trace.wavelength_nm)
        problems = judge_trace(surveyed, link, self.rules)
        total_db, left_db = table.total_loss_db, budget_left_db(link, table)
        findings = list(kept.findings)
        for each in placed_findings(problems, surveyed):
            middle_m = (each.distance_m + (each.end_m or each.distance_m)) / 2
            is_known = any(from_m + SAME_PLACE_M < middle_m < to_m - SAME_PLACE_M for from_m, to_m in known_m)
            if not is_known and not _is_measured(kept, each.distance_m):
                findings.append(each)
        findings = [replace(each, severity=grade(each, self.settings, left_db)) for each in findings]
        changed_db = sum(each.added_loss_db or 0.0 for each in (*findings, *kept.improvements))
        return replace(
            kept,
            verdict=Verdict.DRIFT if findings else Verdict.OK,
            findings=tuple(sorted(findings, key=lambda finding: finding.distance_m)),
            baseline_loss_db=None if total_db is None else round(total_db - changed_db, 2),
            budget_left_db=left_db,
            new_glass=NewGlassResult(self.rules.profile.name, next(iter(problems), None), bool(known_m)),
        )


def on_own_scale(
    findings: Iterable[Finding], kept: Sequence[KeptCables], old: EventTable, new: EventTable
) -> list[Finding]:
    """Moves findings in the kept cables from the old baseline's distances to those of the trace that follows it."""

    def move(distance_m: float) -> float:
        for each in kept:
            if each.from_m - SAME_PLACE_M <= distance_m <= each.to_m + SAME_PLACE_M:
                starts_m = (*each.likely_starts_m(old, new), *connectors_m(new)[each.first :], each.from_m)
                return round(distance_m - each.from_m + starts_m[0], 2)
        return distance_m

    return [_moved(each, move) for each in findings]


def _moved(finding: Finding, move: Callable[[float], float]) -> Finding:
    end_m, others_m = finding.end_m and move(finding.end_m), tuple(map(move, finding.also_at_m))
    return replace(finding, distance_m=move(finding.distance_m), end_m=end_m, also_at_m=others_m)


def _is_short(span_m: SpanM) -> bool:
    return span_m[1] - span_m[0] < LONGEST_PATCH_CORD_M


def _is_measured(kept: Comparison, place_m: float) -> bool:
    return any(abs(finding.distance_m - place_m) <= 2 * SAME_PLACE_M for finding in kept.findings)


def _rescaled(comparison: Comparison, places_m: Mapping[float, float], m_per_ns: float) -> Comparison:
    """Moves a comparison to the baseline's distances, interpolating in `places_m`, which maps the re-test's to them."""
    new_m, old_m = zip(*sorted(places_m.items()), strict=True)

    def move(distance_m: float) -> float:
        return round(float(np.interp(distance_m, new_m, old_m)), 2)

    alignment, trunk_m = comparison.alignment, comparison.trunk_m
    if alignment and trunk_m:
        shift_ns = (trunk_m[0] - move(trunk_m[0])) / m_per_ns
        alignment = replace(
            alignment,
            baseline_start_ns=round(alignment.baseline_start_ns + shift_ns, 3),
            retest_start_ns=round(alignment.retest_start_ns + shift_ns, 3),
        )
    return replace(
        comparison,
        findings=tuple(_moved(each, move) for each in comparison.findings),
        improvements=tuple(_moved(each, move) for each in comparison.improvements),
        blind_m=tuple((move(start_m), move(end_m)) for start_m, end_m in comparison.blind_m),
        trunk_m=None,
        alignment=alignment,
    )
