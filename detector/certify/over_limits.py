"""Judges a trace that has no baseline by the limits. Each failure becomes a finding with a distance."""

import math
from collections.abc import Iterable

from msgspec.structs import replace

from detector.certify.far_end import blocked, broken, ends_like_a_link
from detector.certify.link import judge_trace
from detector.certify.sites import site_tolerance_m
from detector.certify.subject import DEAD_ZONE_M, Criteria, Rules, SurveyedTrace
from detector.certify.totals import is_as_planned, is_same_length, total_limit_db
from detector.model.events import Event, EventKind, EventTable
from detector.model.findings import Comparison, Defect, Diagnosis, Finding, FindingKind, OverLimit, Verdict
from detector.model.grading import grade
from detector.model.limit_checks import CheckKind, Grade, LimitCheck, SectionLoss
from detector.model.limits import Quantity
from detector.model.links import Direction, Link
from detector.model.places import SAME_PLACE_M
from detector.model.remarks import About, remark
from detector.model.settings import DetectorSettings

_SAME_TOTAL_DB = 0.3
"""The two ends' totals differ by up to this much, since other cords meet the end connectors."""
_OF_EVENTS = (
    Quantity.CONNECTOR_LOSS,
    Quantity.SPLICE_LOSS,
    Quantity.BEND_LOSS,
    Quantity.REFLECTANCE,
    Quantity.ATTENUATION,
)
_FINDING_KINDS = {
    CheckKind.CONNECTOR_LOSS: FindingKind.CONNECTOR,
    CheckKind.REFLECTANCE: FindingKind.CONNECTOR,
    CheckKind.BEND: FindingKind.BEND,
    CheckKind.SPLICE: FindingKind.BEND,
    CheckKind.ATTENUATION: FindingKind.SECTION,
}


def against_limits(
    trace: SurveyedTrace,
    link: Link,
    rules: Rules,
    settings: DetectorSettings,
    other_end: EventTable | None,
    is_rebuilt: bool,
) -> Comparison:
    """Judges one trace by the limits, as a comparison whose distances are from the trace's own start.

    `other_end` is the same visit's trace from the far end: as in `certify`, a fault must show in the mean of the two.
    `is_rebuilt` says that a cord or trunk was replaced, so that the planned length may be out of date.
    """
    table, nm = trace.table, trace.strand.wavelength_nm
    failed = [check for check in judge_trace(trace, link, rules) if check.grade is Grade.FAIL]
    of_kind = {check.kind: check for check in failed}
    if CheckKind.WRONG_MODE in of_kind:
        return Comparison(verdict=Verdict.INCONCLUSIVE, doubt=remark(About.FAILED_CHECK, of_kind[CheckKind.WRONG_MODE]))
    if not table.events and table.dimmed_at_m is None:
        return Comparison(verdict=Verdict.INCONCLUSIVE, doubt=remark(About.SHOWS_NO_FIBER))
    if table.dimmed_at_m is not None:
        return replace(blocked(table.dimmed_at_m), length_m=link.length_m)
    is_short = CheckKind.LENGTH in of_kind and (table.length_m or 0.0) < (link.length_m or 0.0)
    if is_short and not ends_like_a_link(table):
        short = Diagnosis(Defect.SHORTER_THAN_MAP, length_m=link.length_m or 0.0)
        return replace(broken(table.length_m or 0.0, short, over_limit=OverLimit()), length_m=link.length_m)

    if failed and other_end and _agree(table, other_end):
        both_ways = [check for check in judge_trace(trace, link, rules, other_end) if check.grade is Grade.FAIL]
        failed = [check for check in failed if any(_is_same(check, each) for each in both_ways)]
    left_db = budget_left_db(link, table)
    findings = placed_findings(failed, trace) or _whole_fiber_findings(failed, trace)
    doubt = of_kind.get(CheckKind.UNUSABLE_TRACE) or (None if is_rebuilt else of_kind.get(CheckKind.LENGTH))
    total_db = table.total_loss_db
    return Comparison(
        verdict=Verdict.DRIFT if findings else Verdict.INCONCLUSIVE if doubt else Verdict.OK,
        doubt=remark(About.FAILED_CHECK, doubt) if doubt and not findings else None,
        findings=tuple(replace(each, severity=grade(each, settings, left_db)) for each in findings),
        detectable_db=Criteria(link, rules, [nm]).limit(Quantity.CONNECTOR_LOSS, nm),
        length_m=table.length_m,
        baseline_loss_db=total_db and round(total_db - sum(each.added_loss_db or 0.0 for each in findings), 3),
        budget_left_db=left_db,
        blind_m=_blind_m(table),
    )


def is_plainly_within_limits(trace: SurveyedTrace, criteria: Criteria) -> bool:
    """Whether each figure is within the tightest limit that could apply to it, so that no check can fail.

    Nearly every trace of a hand-over is, and this takes a tenth of the time of the checks.
    """
    table, events, nm = trace.table, trace.events, trace.strand.wavelength_nm
    if not table.length_m or table.dimmed_at_m is not None or trace.mode is not criteria.glass.mode:
        return False
    limits = criteria.rules.profile.values(criteria.glass, nm)
    connector_db, step_db, bend_db, reflectance_db, per_km = (limits.get(each, math.inf) for each in _OF_EVENTS)
    reach_m, tolerance_m = -math.inf, site_tolerance_m(table.length_m)
    for event in events:
        limit_db = connector_db if event.kind is EventKind.CONNECTOR else min(connector_db, step_db, bend_db)
        places_m = (event.distance_m, event.end_m or event.distance_m, *event.also_at_m)
        # Events that lie together may be judged by their sum.
        if (
            min(places_m) - reach_m <= tolerance_m
            or max([event.loss_db or 0.0, *(share[0] for share in event.shares_db if share)]) > limit_db
            or (
                event.kind is EventKind.CONNECTOR
                and event.reflectance_db is not None
                and event.reflectance_db > reflectance_db
            )
            or (event.attenuation_db_per_km or 0.0) > per_km
        ):
            return False
        reach_m = max(places_m)
    connectors = sum([event.kind is EventKind.CONNECTOR for event in events])
    return (
        (table.total_loss_db or 0.0)
        <= (total_limit_db(max(2, connectors), 0, table.length_m, nm, criteria) or math.inf)
        and not (
            table.has_receive_cord and table.orl_db is not None and table.orl_db < limits.get(Quantity.RETURN_LOSS, 0.0)
        )
        and is_as_planned(table.length_m, criteria)
    )


def budget_left_db(link: Link, table: EventTable) -> float | None:
    if link.budget_db is None or table.total_loss_db is None:
        return None
    return round(link.budget_db - table.total_loss_db, 2)


def placed_findings(checks: Iterable[LimitCheck], trace: SurveyedTrace) -> list[Finding]:
    """One finding for each place that fails, not yet graded. `checks` are worst first."""
    by_place: dict[float, Finding] = {}
    for check in checks:
        if check.grade is Grade.FAIL and check.kind in _FINDING_KINDS and check.distance_m is not None:
            finding = _finding_of(check, trace)
            by_place.setdefault(finding.distance_m, finding)
    return [by_place[place_m] for place_m in sorted(by_place)]


def _agree(one: EventTable, other: EventTable) -> bool:
    """Whether the two ends' traces agree in total loss and length. If not, the fiber changed between them."""
    if one.total_loss_db is None or other.total_loss_db is None or not one.length_m or not other.length_m:
        return False
    return (
        is_same_length(one.length_m, other.length_m) and abs(one.total_loss_db - other.total_loss_db) <= _SAME_TOTAL_DB
    )


def _is_same(one: LimitCheck, other: LimitCheck) -> bool:
    if one.distance_m is None or other.distance_m is None:
        return one.kind is other.kind
    # The other end may have it in one dead zone with a neighbor.
    return one.kind is other.kind and abs(one.distance_m - other.distance_m) <= DEAD_ZONE_M


def _finding_of(check: LimitCheck, trace: SurveyedTrace) -> Finding:
    from_a_m, length_m, is_from_a = (
        check.distance_m or 0.0,
        trace.table.length_m or 0.0,
        trace.strand.direction is Direction.AB,
    )
    place_m = from_a_m if is_from_a else length_m - from_a_m

    def gap_m(event: Event) -> float:
        return min(abs(m - place_m) for m in (event.distance_m, event.end_m or event.distance_m, *event.also_at_m))

    event = min(trace.events, key=gap_m)
    if not isinstance(section := check.reason, SectionLoss):
        return _at_event(check, event, _FINDING_KINDS[check.kind])
    ends_m = (section.start_m, section.end_m)
    start_m, end_m = sorted(round(m if is_from_a else length_m - m, 6) for m in ends_m)
    # It begins clear of the connector before it, which may be a finding too.
    finding = _at_event(check, Event(kind=event.kind, distance_m=start_m + SAME_PLACE_M / 2), FindingKind.SECTION)
    return replace(finding, end_m=end_m, added_loss_db=round(section.db_per_km * (end_m - start_m) / 1000, 3))


def _whole_fiber_findings(failed: Iterable[LimitCheck], trace: SurveyedTrace) -> list[Finding]:
    """A total that fails with no part over its own limit is put on the part that adds most to it."""
    events = [event for event in trace.events if event.loss_db is not None]
    for check in failed if events else ():
        if check.kind is CheckKind.TOTAL_LOSS:
            event = max(events, key=lambda each: each.loss_db or 0.0)
        elif check.kind is CheckKind.RETURN_LOSS:
            event = max(events, key=lambda each: each.reflectance_db or -math.inf)
        else:
            continue
        return [_at_event(check, event, FindingKind.BEND if event.reflectance_db is None else FindingKind.CONNECTOR)]
    return []


def _at_event(check: LimitCheck, event: Event, kind: FindingKind) -> Finding:
    reflects = check.kind in (CheckKind.REFLECTANCE, CheckKind.RETURN_LOSS)
    return Finding(
        kind=kind,
        distance_m=event.distance_m,
        added_loss_db=0.0 if reflects else event.loss_db or 0.0,
        loss_uncertainty_db=None if reflects else event.loss_uncertainty_db,
        end_m=event.end_m,
        also_at_m=event.also_at_m,
        reflectance_db=event.reflectance_db,
        reflectance_is_bound=event.reflectance_is_bound,
        new_reflection=reflects,
        diagnosis=Diagnosis(Defect.OVER_LIMIT, failed_check=check),
        over_limit=OverLimit(excess_db=-(check.margin_db or 0.0), of_total=check.kind is CheckKind.TOTAL_LOSS),
    )


def _blind_m(table: EventTable) -> tuple[tuple[float, float], ...]:
    """The ranges that the trace cannot measure. An end connector's loss shows only against a test cord."""
    last = table.events[-1]
    near = () if table.launch_m else ((0.0, DEAD_ZONE_M),)
    far = () if table.has_receive_cord else ((last.distance_m, table.length_m or max(last.distance_m, 1e6)),)
    return (*near, *far)
