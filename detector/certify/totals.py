"""A whole fiber's insertion loss, return loss and length."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from msgspec.structs import replace

from detector.certify.joints import loss_of_sites_db
from detector.certify.sites import MeasuredSite
from detector.certify.subject import (
    OTDR_TOTAL_GUARD_DB,
    REFLECTANCE_GUARD_DB,
    TEST_SET_GUARD_DB,
    Criteria,
    SurveyedTrace,
    grade_margin,
)
from detector.model import limit_checks as why
from detector.model.grouping import grouped
from detector.model.limit_checks import CheckKind, Grade, LimitCheck, LossLimit
from detector.model.limits import Quantity
from detector.model.links import Direction
from detector.model.records import LossTest

OTDR_RETURN_LOSS_UNCERTAINTY_DB = 2.0
_ONE_FIBER_M = 2.0
_ONE_FIBER_SHARE = 0.02
"""The lengths in two traces of one fiber differ by no more, even with a wrong group index."""


def total_losses(traces: Sequence[SurveyedTrace], readings: Sequence[LossTest]) -> dict[int, tuple[float, bool]]:
    """By wavelength, the mean loss of both directions, and whether it is from a loss test set, which is preferred."""
    traced = grouped((each.strand.wavelength_nm, db) for each in traces if (db := each.table.total_loss_db) is not None)
    tested = grouped((each.wavelength_nm, each.insertion_loss_db) for each in readings)
    return {nm: (fmean(tested.get(nm) or traced[nm]), nm in tested) for nm in {*traced, *tested}}


def total_limit_db(connectors: int, steps: int, length_m: float, nm: int, criteria: Criteria) -> float | None:
    """The most that a fiber may lose: the link's budget, or else the sum of its parts' limits."""
    if criteria.link.budget_db:
        return criteria.link.budget_db
    connector_db, per_km = criteria.limit(Quantity.CONNECTOR_LOSS, nm), criteria.limit(Quantity.ATTENUATION, nm)
    if not (connectors or steps) or connector_db is None or per_km is None:
        return None
    splices_db = steps * (criteria.limit(Quantity.SPLICE_LOSS, nm) or 0.0)
    return max(2, connectors) * connector_db + splices_db + per_km * length_m / 1000


def judge_totals(
    totals: dict[int, tuple[float, bool]], sites: Sequence[MeasuredSite], length_m: float, criteria: Criteria
) -> Iterator[LimitCheck]:
    counts = [site.place.connectors for site in sites]
    limit = LossLimit.BUDGET if criteria.link.budget_db else LossLimit.SUM_OF_PARTS
    for nm, total in totals.items():
        if limit_db := total_limit_db(sum(counts), counts.count(0), length_m, nm, criteria):
            yield judge_total(why.TotalLoss(*total, limit_db, limit), nm, sites)


def judge_total(total: why.TotalLoss, nm: int, sites: Sequence[MeasuredSite] = ()) -> LimitCheck:
    if total.from_test_set and total.loss_db < -TEST_SET_GUARD_DB:
        return LimitCheck(CheckKind.TOTAL_LOSS, Grade.FAIL, replace(total, is_gain=True), wavelength_nm=nm)
    margin_db = round(total.limit_db - total.loss_db, 2)
    grade = grade_margin(margin_db, TEST_SET_GUARD_DB if total.from_test_set else OTDR_TOTAL_GUARD_DB)
    if grade is not Grade.PASS and (measured := [site for site in sites if site.losses]):
        site = max(measured, key=lambda each: each.losses[each.worst_nm].db)
        if (loss_db := site.losses[site.worst_nm].db) > 0:
            total = replace(total, largest=(site.place, loss_db / loss_of_sites_db(sites, site.worst_nm)))
    return LimitCheck(CheckKind.TOTAL_LOSS, grade, total, margin_db, wavelength_nm=nm)


def judge_return_loss(
    traces: Sequence[SurveyedTrace], readings: Sequence[LossTest], criteria: Criteria
) -> Iterator[LimitCheck]:
    """Checks the worst return loss. An OTDR's counts only with a receive cord, or it is mostly the open end's."""
    tested = [(r.return_loss_db, r.wavelength_nm, True) for r in readings if r.return_loss_db is not None]
    covered = {nm for _, nm, _ in tested}
    traced = [
        (trace.table.orl_db, trace.strand.wavelength_nm, False)
        for trace in traces
        if trace.table.orl_db is not None and trace.table.has_receive_cord and trace.strand.wavelength_nm not in covered
    ]
    if not tested and not traced:
        return
    loss_db, nm, from_test_set = min(tested + traced)
    if (limit_db := criteria.limit(Quantity.RETURN_LOSS, nm)) is not None:
        margin_db = round(loss_db - limit_db, 1)
        grade = grade_margin(margin_db, REFLECTANCE_GUARD_DB, 0.0 if from_test_set else OTDR_RETURN_LOSS_UNCERTAINTY_DB)
        if grade is not Grade.PASS:
            reason = why.ReturnLoss(loss_db, from_test_set, limit_db)
            yield LimitCheck(CheckKind.RETURN_LOSS, grade, reason, margin_db, wavelength_nm=nm)


def is_same_length(length_m: float, other_m: float) -> bool:
    return abs(length_m - other_m) <= max(_ONE_FIBER_M, _ONE_FIBER_SHARE * length_m)


def split_by_length(traces: Sequence[SurveyedTrace]) -> list[tuple[float, list[SurveyedTrace]]]:
    """The traces that agree on the fiber's length, longest first. One sound fiber gives one group."""
    groups: list[list[SurveyedTrace]] = []
    for trace in sorted(traces, key=_reach_m, reverse=True):
        if not groups or not is_same_length(_reach_m(trace), _reach_m(groups[-1][0])):
            groups.append([])
        groups[-1].append(trace)
    return [(sum(map(_reach_m, group)) / len(group), group) for group in groups]


def _reach_m(trace: SurveyedTrace) -> float:
    return trace.table.length_m or 0.0


def judge_length(groups: Sequence[tuple[float, list[SurveyedTrace]]], criteria: Criteria) -> Iterator[LimitCheck]:
    ways = [{trace.strand.direction for trace in traces} for _, traces in groups]
    if len(groups) == 2 and ways[0].isdisjoint(ways[1]):
        from_a_m, from_b_m = (length_m for length_m, _ in (groups if Direction.AB in ways[0] else groups[::-1]))
        yield LimitCheck(CheckKind.LENGTH, Grade.FAIL, why.EndsDisagree(from_a_m, from_b_m), None, round(from_a_m, 1))
    elif len(groups) > 1:
        seen = tuple((own[0].file_name, length_m) for length_m, own in groups[:2])
        yield LimitCheck(CheckKind.LENGTH, Grade.FAIL, why.TracesDisagree(seen))
    elif groups and not is_as_planned(length_m := groups[0][0], criteria):
        reason = why.NotAsPlanned(length_m, criteria.link.length_m or 0.0)
        yield LimitCheck(CheckKind.LENGTH, Grade.FAIL, reason, distance_m=round(length_m, 1))


def is_as_planned(length_m: float, criteria: Criteria) -> bool:
    if not (planned_m := criteria.link.length_m) or (percent := criteria.limit(Quantity.LENGTH_PERCENT)) is None:
        return True
    return abs(length_m - planned_m) <= max(criteria.limit(Quantity.LENGTH_SLACK) or 0.0, planned_m * percent / 100)
