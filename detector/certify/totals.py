"""A whole fiber's insertion loss, return loss and length."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from detector.certify.checks import (
    OTDR_TOTAL_GUARD_DB,
    REFLECTANCE_GUARD_DB,
    TEST_SET_GUARD_DB,
    CheckKind,
    Grade,
    LimitCheck,
    grade_margin,
)
from detector.certify.sites import EventSite
from detector.certify.subject import Criteria, SurveyedTrace
from detector.model.formatting import describe_distance
from detector.model.grouping import grouped
from detector.model.limits import Quantity
from detector.model.links import Direction
from detector.model.records import LossTest

OTDR_RETURN_LOSS_UNCERTAINTY_DB = 2.0
_SAME_LENGTH_M = 2.0
_SAME_LENGTH_SHARE = 0.02
"""Two traces of one fiber differ by no more, even with a wrong group index."""


class TotalLoss(NamedTuple):
    loss_db: float
    from_test_set: bool


def total_losses(traces: Sequence[SurveyedTrace], readings: Sequence[LossTest]) -> dict[int, TotalLoss]:
    """By wavelength, as the mean of both directions. A loss test set's figure wins."""
    traced = grouped((each.strand.wavelength_nm, db) for each in traces if (db := each.table.total_loss_db) is not None)
    tested = grouped((each.wavelength_nm, each.insertion_loss_db) for each in readings)
    return {nm: TotalLoss(fmean(tested.get(nm) or traced[nm]), nm in tested) for nm in {*traced, *tested}}


def allowance_db(sites: Sequence[EventSite], length_m: float, nm: int, criteria: Criteria) -> float | None:
    """With no application to give a budget, a fiber may lose the sum of its parts' limits."""
    connector_db, per_km = criteria.limit(Quantity.CONNECTOR_LOSS, nm), criteria.limit(Quantity.ATTENUATION, nm)
    if not sites or connector_db is None or per_km is None:
        return None
    connectors = max(2, sum(site.connectors for site in sites))
    splices_db = sum(not site.connectors for site in sites) * (criteria.limit(Quantity.SPLICE_LOSS, nm) or 0.0)
    return connectors * connector_db + splices_db + per_km * length_m / 1000


def judge_total(nm: int, total: TotalLoss, limit_db: float, limit_name: str, largest: str | None = None) -> LimitCheck:
    margin_db = round(limit_db - total.loss_db, 2)
    source, guard_db = ("loss test set", TEST_SET_GUARD_DB) if total.from_test_set else ("OTDR", OTDR_TOTAL_GUARD_DB)
    reason = f"total loss is {total.loss_db:z.2f} dB at {nm} nm by {source} ({limit_name} {limit_db:.2f})"
    if total.from_test_set and total.loss_db < -TEST_SET_GUARD_DB:
        reason += ": glass has no gain, so set the reference again"
        return LimitCheck(CheckKind.TOTAL_LOSS, Grade.FAIL, reason, wavelength_nm=nm)
    grade = grade_margin(margin_db, guard_db)
    reason += f", with {largest}" if largest and grade is not Grade.PASS else ""
    return LimitCheck(CheckKind.TOTAL_LOSS, grade, reason, margin_db, wavelength_nm=nm)


def judge_return_loss(
    traces: Sequence[SurveyedTrace], readings: Sequence[LossTest], criteria: Criteria
) -> Iterator[LimitCheck]:
    """Without a receive cord, an OTDR's figure is mostly that of the open end, and says nothing of the link."""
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
            source = "loss test set" if from_test_set else "OTDR"
            reason = f"return loss is {loss_db:.1f} dB at {nm} nm by {source} (at least {limit_db:g})"
            yield LimitCheck(CheckKind.RETURN_LOSS, grade, reason, margin_db, wavelength_nm=nm)


def is_same_length(length_m: float, other_m: float) -> bool:
    return abs(length_m - other_m) <= max(_SAME_LENGTH_M, _SAME_LENGTH_SHARE * length_m)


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
        reason = (
            f"the fiber ends {describe_distance(from_a_m)} from end A, but {describe_distance(from_b_m)} from end B: "
            "a break there, or traces of two fibers"
        )
        yield LimitCheck(CheckKind.LENGTH, Grade.FAIL, reason, distance_m=round(from_a_m, 1))
    elif len(groups) > 1:
        seen = " but ".join(f"{describe_distance(length_m)} in {own[0].file_name}" for length_m, own in groups[:2])
        yield LimitCheck(CheckKind.LENGTH, Grade.FAIL, f"the fiber is {seen}: a break, or a trace of another fiber")
    elif groups and (planned_m := criteria.link.length_m):
        length_m = groups[0][0]
        percent, slack_m = criteria.limit(Quantity.LENGTH_PERCENT), criteria.limit(Quantity.LENGTH_SLACK) or 0.0
        if percent is not None and abs(length_m - planned_m) > max(slack_m, planned_m * percent / 100):
            cause = "a break or another cable" if length_m < planned_m else "another cable, or a test cord counted in"
            reason = f"measures {describe_distance(length_m)}, and the plan says {planned_m:g} m: {cause}"
            yield LimitCheck(CheckKind.LENGTH, Grade.FAIL, reason, distance_m=round(length_m, 1))
