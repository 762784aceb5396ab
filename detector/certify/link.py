"""Certifying a link or a trunk, fiber by fiber, and judging one trace by the same rules."""

from collections.abc import Iterator, Sequence
from statistics import median_high

from msgspec.structs import replace

from detector.certify.checks import CheckKind, Grade, LimitCheck, grade_of, problems_among, worst_first
from detector.certify.joints import Joints, judge_sections
from detector.certify.paperwork import Paperwork, passed_after_failing, sort_records
from detector.certify.plan import judge_plan
from detector.certify.reflections import judge_reflectance, judge_strays, open_end_notes
from detector.certify.results import FiberResult, LinkResult
from detector.certify.sites import EventSite, gather_sites
from detector.certify.subject import Criteria, Rules, Subject, SurveyedTrace
from detector.certify.totals import (
    allowance_db,
    judge_length,
    judge_return_loss,
    judge_total,
    split_by_length,
    total_losses,
)
from detector.model.events import EventTable
from detector.model.formatting import describe_distance
from detector.model.grouping import grouped
from detector.model.limits import Mode
from detector.model.links import Direction, Link
from detector.model.records import LossTest

_MOST_SIBLINGS = 32


class _Fiber:
    """One fiber's record, with its traces and loss readings held against the limits."""

    def __init__(self, traces: Sequence[SurveyedTrace], paperwork: Paperwork, criteria: Criteria) -> None:
        self.traces, self.paperwork, self.criteria = traces, paperwork, criteria
        # Traces from before a replacement are of other glass, and stand in only until the fiber has a newer one.
        self.is_outdated = all(trace.outdated for trace in traces)
        counting = [trace for trace in traces if self.is_outdated or not trace.outdated]
        link, glass, readings = criteria.link, criteria.glass, list(paperwork.losses.values())
        self.checks = [check for trace in counting for check in _misfiled(trace, glass.mode)]
        whole = (trace for trace in counting if trace.table.length_m and trace.table.dimmed_at_m is None)
        self.usable = [trace for trace in whole if trace.mode is glass.mode]
        groups = split_by_length(self.usable)
        self.checks += judge_length(groups, criteria)
        self.sites: list[EventSite] = []
        for length_m, group in reversed(groups):
            # Where the traces disagree on the length, end B's distances cannot be turned round.
            if len(groups) == 1 or any(trace.strand.direction is Direction.AB for trace in group):
                self.sites = gather_sites(group, length_m, link.landmarks, angled=glass.polish == "APC")
                self.checks += filter(None, (judge_reflectance(site, criteria) for site in self.sites))
                self.checks += Joints(self.sites, criteria).checks()
                self.checks += sorted(judge_sections(group, length_m, criteria), key=worst_first)[:1]
        # A trace that stops short holds only part of the loss.
        self.length_m, longest = groups[0] if groups else (0.0, [])
        self.totals = total_losses(longest, readings)
        self.checks += sorted(self._judge_totals(self.sites if len(groups) == 1 else ()), key=worst_first)[:1]
        self.checks += judge_return_loss(self.usable, readings, criteria)

    def _judge_totals(self, sites: Sequence[EventSite]) -> Iterator[LimitCheck]:
        budget_db, largest = self.criteria.link.budget_db, Joints(sites, self.criteria).describe_largest()
        for nm, total in self.totals.items():
            if limit_db := budget_db or allowance_db(sites, self.length_m, nm, self.criteria):
                yield judge_total(nm, total, limit_db, "budget" if budget_db else "its parts allow", largest)

    def result(self, number: int, subject: Subject, plan: Sequence[LimitCheck]) -> FiberResult:
        problems = problems_among((*self.checks, *self.paperwork.problems(self.criteria, subject.trunk_only), *plan))
        grade = grade_of(problems)
        # With no trace and no budget, the tester's own limit is the only one.
        checks = self.checks or list(self.paperwork.tester_checks())
        passes = (check for check in checks if check.margin_db is not None)
        decisive = problems[0] if problems else min(passes, key=lambda check: check.margin_db or 0.0, default=None)
        if grade is not Grade.FAIL and not checks:
            # Nothing was held against a limit, so nothing has passed.
            grade, decisive = Grade.UNTESTED, None
        return FiberResult(
            fiber=number,
            result=grade,
            margin_db=decisive.margin_db if decisive else None,
            reason=decisive.reason if decisive else self._why_untested(subject),
            problems=problems,
            missing=tuple(self.paperwork.missing(self.traces, self.criteria)),
            notes=open_end_notes(self.usable, self.criteria),
            loss_db=round(self.totals[min(self.totals)].loss_db, 2) if self.totals else None,
            length_m=round(self.length_m, 1) if self.length_m else None,
            spare=bool(subject.lit) and number not in subject.lit,
        )

    def _why_untested(self, subject: Subject) -> str:
        if self.traces or self.paperwork.losses:
            return "nothing can be held against a limit: it needs a trace with a launch cord, or a budget"
        if subject.tested_trunk:
            return f"not yet tested port to port; {subject.tested_trunk} has a trunk only record"
        return "no trace and no loss reading"


def certify_link(subject: Subject, rules: Rules) -> LinkResult:
    tested = [each for each in subject.records if isinstance(each, LossTest)]
    wavelengths_nm = [trace.strand.wavelength_nm for trace in subject.traces] or [each.wavelength_nm for each in tested]
    criteria = Criteria(subject.link, rules, wavelengths_nm)
    traces = grouped((trace.strand.fiber, trace) for trace in subject.traces)
    recorded = (each.fiber for each in subject.records if each.fiber is not None)
    numbers = sorted({*subject.fibers, *subject.covered, *traces, *recorded}) or [1]
    left_to_links = {*subject.covered} - {*traces, *(each.fiber for each in tested)}
    paperwork = sort_records(subject.records, numbers, subject.replaced_at)
    fibers = {number: _Fiber(traces[number], paperwork[number], criteria) for number in numbers}
    for siblings in grouped((each.is_outdated, each) for each in fibers.values() if each.sites).values():
        sample = [each.sites for each in siblings[:: 1 + len(siblings) // _MOST_SIBLINGS]]
        for each in siblings:
            each.checks += judge_strays(each.sites, sample)
    usual_m = median_high([each.length_m for each in fibers.values() if each.length_m] or [0.0])
    plan = [] if subject.trunk_only else list(judge_plan(criteria, usual_m))
    results = tuple(
        replace(each, missing=()) if each.fiber in left_to_links else each
        for each in (fiber.result(number, subject, plan) for number, fiber in fibers.items())
        if each.fiber not in left_to_links or each.result is Grade.FAIL
    )
    return LinkResult(
        link=subject.link,
        trunk_only=subject.trunk_only,
        result=min((each.result for each in results), key=lambda grade: grade.rank, default=Grade.PASS),
        fibers=results,
        reworked=tuple(sorted((*subject.reworked, *passed_after_failing(subject.records)))),
    )


def judge_trace(
    trace: SurveyedTrace, link: Link, rules: Rules, other_end: EventTable | None = None
) -> tuple[LimitCheck, ...]:
    """The problems of one trace's joints, totals and length, worst first. Reasons give distances from end A.

    With `other_end`, the same fiber's trace from its far end, each loss is the mean of the two.
    """
    traces, strand = [trace], trace.strand
    if other_end:
        traces.append(SurveyedTrace(replace(strand, direction=strand.direction.other), other_end))
    return problems_among(_Fiber(traces, Paperwork(), Criteria(link, rules, [strand.wavelength_nm])).checks)


def _misfiled(trace: SurveyedTrace, mode: Mode | None) -> Iterator[LimitCheck]:
    name, nm = trace.file_name, trace.header_nm or trace.strand.wavelength_nm
    if trace.mode is not mode:
        reason = f"{name} is a {trace.mode} trace ({nm} nm), and the fiber is {mode}"
        yield LimitCheck(CheckKind.WRONG_MODE, Grade.FAIL, reason, wavelength_nm=nm)
    if trace.also_filed_as:
        reason = f"{name} is the same acquisition as {trace.also_filed_as}: test both again"
        yield LimitCheck(CheckKind.DUPLICATE, Grade.FAIL, reason, wavelength_nm=nm)
    if trace.table.dimmed_at_m is not None:
        place = f"{describe_distance(trace.table.dimmed_at_m)} from end {trace.strand.direction[0]}"
        reason = f"3 dB or more is lost {place}, and hides the rest: clean the connector or ease the bend there"
        yield LimitCheck(CheckKind.CONNECTOR_LOSS, Grade.FAIL, reason, wavelength_nm=nm)
    elif not trace.table.length_m:
        reason = f"{name} does not show where the fiber ends: test again with a longer range or more averaging"
        yield LimitCheck(CheckKind.UNUSABLE_TRACE, Grade.FAIL, reason, wavelength_nm=nm)
