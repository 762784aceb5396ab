"""Certifying a link or a trunk, fiber by fiber, and judging one trace by the same rules."""

from collections.abc import Iterator, Sequence
from statistics import median_high

from msgspec.structs import replace

from detector.certify.joints import judge_sections, judge_sites, judge_strays, open_ends
from detector.certify.paperwork import Paperwork, passed_after_failing, sort_records
from detector.certify.plan import judge_plan
from detector.certify.sites import MeasuredSite, gather_sites
from detector.certify.subject import Criteria, Rules, Subject, SurveyedTrace
from detector.certify.totals import judge_length, judge_return_loss, judge_totals, split_by_length, total_losses
from detector.model import limit_checks as why
from detector.model.certification import FiberResult, LinkResult, Untested
from detector.model.events import EventTable
from detector.model.grouping import grouped
from detector.model.limit_checks import CheckKind, Grade, LimitCheck, problems_among, worst_first
from detector.model.links import Direction, Link, Mode
from detector.model.records import LossTest

_MOST_SIBLINGS = 32


class _Fiber:
    """One fiber's record, with its traces and loss readings held against the limits."""

    def __init__(self, traces: Sequence[SurveyedTrace], paperwork: Paperwork, criteria: Criteria) -> None:
        self.traces, self.paperwork, self.criteria = traces, paperwork, criteria
        # Traces from before a replacement are of other glass, and stand in only until the fiber has a newer one.
        self.is_outdated = all(trace.outdated for trace in traces)
        counting = [trace for trace in traces if self.is_outdated or not trace.outdated]
        mode, readings = criteria.glass.mode, list(paperwork.losses.values())
        self.checks = [check for trace in counting for check in _misfiled(trace, mode)]
        whole = (trace for trace in counting if trace.table.length_m and trace.table.dimmed_at_m is None)
        self.usable = [trace for trace in whole if trace.mode is mode]
        groups = split_by_length(self.usable)
        self.checks += judge_length(groups, criteria)
        self.sites: list[MeasuredSite] = []
        for length_m, group in reversed(groups):
            # Where the traces disagree on the length, end B's distances cannot be turned round.
            if len(groups) == 1 or any(trace.strand.direction is Direction.AB for trace in group):
                self.sites = gather_sites(group, length_m, criteria)
                self.checks += judge_sites(self.sites, criteria)
                self.checks += sorted(judge_sections(group, length_m, criteria), key=worst_first)[:1]
        # A trace that stops short holds only part of the loss.
        self.length_m, longest = groups[0] if groups else (0.0, [])
        self.totals = total_losses(longest, readings)
        of_totals = judge_totals(self.totals, self.sites if len(groups) == 1 else (), self.length_m, criteria)
        self.checks += sorted(of_totals, key=worst_first)[:1]
        self.checks += judge_return_loss(self.usable, readings, criteria)

    def result(self, number: int, subject: Subject, plan: Sequence[LimitCheck]) -> FiberResult:
        problems = problems_among((*self.checks, *self.paperwork.problems(self.criteria, subject.trunk_only), *plan))
        grade = problems[0].grade if problems else Grade.PASS
        # With no trace and no budget, the tester's own limit is the only one.
        checks = self.checks or list(self.paperwork.tester_checks())
        decisive: LimitCheck | Untested
        if grade is Grade.FAIL or checks:
            decisive = problems[0] if problems else min(checks, key=lambda check: check.margin_db or 0.0)
        else:
            # Nothing was held against a limit, so nothing has passed.
            grade, decisive = Grade.UNTESTED, Untested(bool(self.traces or self.paperwork.losses), subject.tested_trunk)
        return FiberResult(
            fiber=number,
            result=grade,
            decisive=decisive,
            problems=problems,
            missing=tuple(self.paperwork.missing(self.traces, self.criteria)),
            open_ends=open_ends(self.usable, self.criteria),
            loss_db=round(self.totals[min(self.totals)][0], 2) if self.totals else None,
            length_m=round(self.length_m, 1) if self.length_m else None,
            spare=bool(subject.lit) and number not in subject.lit,
        )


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
        reworked=(*subject.reworked, *passed_after_failing(subject.records)),
    )


def judge_trace(
    trace: SurveyedTrace, link: Link, rules: Rules, other_end: EventTable | None = None
) -> tuple[LimitCheck, ...]:
    """The problems of one trace's joints, totals and length, worst first.

    With `other_end`, the same fiber's trace from its far end, each loss is the mean of the two.
    """
    traces, strand = [trace], trace.strand
    if other_end:
        traces.append(SurveyedTrace(replace(strand, direction=strand.direction.other), other_end))
    return problems_among(_Fiber(traces, Paperwork(), Criteria(link, rules, [strand.wavelength_nm])).checks)


def _misfiled(trace: SurveyedTrace, mode: Mode | None) -> Iterator[LimitCheck]:
    name, nm = trace.file_name, trace.header_nm or trace.strand.wavelength_nm
    if trace.mode is not mode:
        yield LimitCheck(CheckKind.WRONG_MODE, Grade.FAIL, why.WrongMode(name, mode), wavelength_nm=nm)
    if trace.also_filed_as:
        yield LimitCheck(CheckKind.DUPLICATE, Grade.FAIL, why.FiledTwice(name, trace.also_filed_as), wavelength_nm=nm)
    if trace.table.dimmed_at_m is not None:
        reason = why.HidesTheRest(trace.table.dimmed_at_m, trace.strand.direction)
        yield LimitCheck(CheckKind.CONNECTOR_LOSS, Grade.FAIL, reason, wavelength_nm=nm)
    elif not trace.table.length_m:
        yield LimitCheck(CheckKind.UNUSABLE_TRACE, Grade.FAIL, why.NoFarEnd(name), wavelength_nm=nm)
