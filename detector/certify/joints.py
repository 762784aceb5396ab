"""What each connector, splice and bend of one fiber loses and reflects, and what the glass between them loses."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace

from detector.certify.sites import ONE_WAY_SIGMA_DB, MeasuredSite, connectors_of
from detector.certify.subject import (
    DEAD_ZONE_M,
    EVENT_GUARD_DB,
    OTDR_TOTAL_GUARD_DB,
    REFLECTANCE_GUARD_DB,
    Criteria,
    SurveyedTrace,
    grade_margin,
)
from detector.model import limit_checks as why
from detector.model.certification import OpenEnd
from detector.model.events import EventKind
from detector.model.limit_checks import CheckKind, Grade, LimitCheck, SiteKind, problems_among
from detector.model.limits import Quantity
from detector.model.links import Direction

AIR_GAP_LOSS_DB = 1.5
AIR_GAP_REFLECTANCE_DB = -25.0
"""A flat ferrule against an angled one leaves an air gap, which both loses and reflects."""
CRACK_REFLECTANCE_DB = -50.0
FEWEST_SIBLINGS = 4
_USUAL_OPEN_END_DB = -14.5
"""What a clean, flat end face reflects into air."""
_SIGMAS = 2
_UNPLACED_DB = _SIGMAS * ONE_WAY_SIGMA_DB
"""A group's connectors may add up to this much less than its loss by measuring error alone."""
_RULES = {
    SiteKind.CONNECTOR: (CheckKind.CONNECTOR_LOSS, Quantity.CONNECTOR_LOSS),
    SiteKind.STRETCH: (CheckKind.ATTENUATION, Quantity.BEND_LOSS),
    SiteKind.BEND: (CheckKind.BEND, Quantity.BEND_LOSS),
    SiteKind.SPLICE: (CheckKind.SPLICE, Quantity.SPLICE_LOSS),
    SiteKind.STEP: (CheckKind.SPLICE, Quantity.SPLICE_LOSS),
}


def judge_sites(sites: Sequence[MeasuredSite], criteria: Criteria) -> Iterator[LimitCheck]:
    """Checks each site's reflectance and loss against the limits. A loss is judged at its worst wavelength."""
    yield from filter(None, (_judge_reflectance(site, criteria) for site in sites))
    for site in sites:
        if site.losses and (whole := _judge_loss(site, site.worst_nm, sites, criteria)):
            yield from _judge_group(site, whole, sites, criteria) if site.place.connectors > 1 else [whole]


def loss_of_sites_db(sites: Sequence[MeasuredSite], nm: int) -> float:
    return sum(max(0.0, site.losses[nm].db) for site in sites if nm in site.losses)


def _judge_loss(site: MeasuredSite, nm: int, sites: Sequence[MeasuredSite], criteria: Criteria) -> LimitCheck | None:
    place, (loss_db, sigma_db), (kind, quantity) = site.place, site.losses[nm], _RULES[site.place.kind]
    if (each_db := criteria.limit(quantity, nm)) is None:
        return None
    reason = why.SiteLoss(place, loss_db, each_db * max(1, place.connectors))
    margin_db = round(reason.limit_db - loss_db, 2)
    grade = grade_margin(margin_db, EVENT_GUARD_DB, _SIGMAS * sigma_db)
    aim_db = None if place.connectors else criteria.limit(Quantity.SPLICE_AIM, nm)
    if grade is Grade.PASS and aim_db is not None and round(loss_db, 2) > aim_db:
        grade, reason = Grade.MARGINAL, replace(reason, aim_db=aim_db)
    if grade is not Grade.PASS and 0 < loss_db < (all_db := loss_of_sites_db(sites, nm)):
        reason = replace(reason, share=loss_db / all_db)
    if grade is Grade.FAIL and loss_db >= AIR_GAP_LOSS_DB:
        reason = replace(reason, is_air_gap=any(db >= AIR_GAP_REFLECTANCE_DB for db, *_ in site.reflections))
    return LimitCheck(kind, grade, reason, margin_db, round(place.start_m, 1), nm)


def _judge_group(
    group: MeasuredSite, whole: LimitCheck, sites: Sequence[MeasuredSite], criteria: Criteria
) -> Sequence[LimitCheck]:
    """Checks connectors that share a dead zone. Loss that no trace assigns to one of them may all be on one."""
    loss_db, each_db = group.losses[group.worst_nm].db, criteria.limit(Quantity.CONNECTOR_LOSS, group.worst_nm) or 0.0
    if loss_db <= each_db - EVENT_GUARD_DB - _UNPLACED_DB:
        return [whole]
    checks, placed_db = [], []
    for member in connectors_of(group, criteria):
        # Some wavelengths part the connectors better than others, so the one that proves the most loss counts.
        proved_db = {nm: loss.db - _SIGMAS * loss.sigma_db for nm, loss in sorted(member.losses.items())}
        nm = max(proved_db, key=proved_db.__getitem__, default=None)
        if nm and (check := _judge_loss(member, nm, sites, criteria)):
            checks.append(check)
            placed_db.append(member.losses[nm].db)
    problems, unplaced_db = problems_among(checks), loss_db - sum(placed_db)
    most_db = max(placed_db, default=0.0) + unplaced_db
    may_hide_one = unplaced_db > _UNPLACED_DB and most_db > each_db + EVENT_GUARD_DB
    has_failed = any(each.grade is Grade.FAIL for each in (whole, *problems))
    if may_hide_one and loss_db > each_db * (group.place.connectors + 1) / 2 and not has_failed:
        return [replace(whole, grade=Grade.MARGINAL, reason=replace(whole.reason, one_may_lose_db=most_db))]
    return [whole, *problems] if all(whole.grade.rank < each.grade.rank for each in problems) else problems


def _judge_reflectance(site: MeasuredSite, criteria: Criteria) -> LimitCheck | None:
    if not (reflections := site.reflections):
        return None
    reflectance_db, is_bound, nm = max(reflections)
    if (limit_db := criteria.limit(Quantity.REFLECTANCE, nm)) is None:
        return None
    margin_db = round(limit_db - reflectance_db, 1)
    grade = grade_margin(margin_db, REFLECTANCE_GUARD_DB, 0.0 if is_bound else REFLECTANCE_GUARD_DB)
    reason, at_m = why.SiteReflection(site.place, reflectance_db, is_bound, limit_db), site.place.start_m
    if is_bound and grade is not Grade.FAIL and all(bound for _, bound, _ in reflections):
        # A peak that every trace clips has no known margin.
        return LimitCheck(CheckKind.REFLECTANCE, Grade.MARGINAL, reason, None, round(at_m, 1), nm)
    return (
        None if grade is Grade.PASS else LimitCheck(CheckKind.REFLECTANCE, grade, reason, margin_db, round(at_m, 1), nm)
    )


def judge_strays(sites: Sequence[MeasuredSite], siblings: Sequence[Sequence[MeasuredSite]]) -> Iterator[LimitCheck]:
    """Fails as damage each reflection that most of the cable's fibers lack, since a connector would show on all."""
    for site in sites[1:-1] if len(siblings) >= FEWEST_SIBLINGS else ():
        # A good angled connector may show on no other fiber, but it reflects far less than a crack.
        if not (strongest := max(site.reflections, default=None)) or strongest[0] < CRACK_REFLECTANCE_DB:
            continue
        low_m, high_m = site.place.start_m - DEAD_ZONE_M, site.place.end_m + DEAD_ZONE_M
        sharing = sum(any(low_m <= at.end_m and at.start_m <= high_m for at, _, _ in other) for other in siblings)
        if sharing < len(siblings) / 2:
            reason = why.StrayReflection(site.place.start_m, strongest[0])
            yield LimitCheck(CheckKind.CRACK, Grade.FAIL, reason, None, round(site.place.start_m, 1), strongest[2])


def judge_sections(traces: Sequence[SurveyedTrace], length_m: float, criteria: Criteria) -> Iterator[LimitCheck]:
    """The stretches of glass that lose too much. A slope over a few meters is mostly noise, so the excess is in dB."""
    for trace in traces:
        nm = trace.strand.wavelength_nm
        limit = criteria.limit(Quantity.ATTENUATION, nm)
        for event, following in pairwise(trace.events):
            if limit is None or (slope := event.attenuation_db_per_km) is None or slope <= limit:
                continue
            near_m, far_m = max((event.distance_m, *event.also_at_m)), following.distance_m
            if (margin_db := round((limit - slope) * (far_m - near_m) / 1000, 2)) > -OTDR_TOTAL_GUARD_DB / 2:
                continue
            if trace.strand.direction is Direction.BA:
                near_m, far_m = length_m - far_m, length_m - near_m
            grade = grade_margin(margin_db, 0.0, OTDR_TOTAL_GUARD_DB)
            reason = why.SectionLoss(near_m, far_m, slope, limit)
            yield LimitCheck(CheckKind.ATTENUATION, grade, reason, margin_db, round(near_m, 1), nm)


def open_ends(traces: Sequence[SurveyedTrace], criteria: Criteria) -> tuple[OpenEnd, ...]:
    """The open ends that reflect too much. A clipped one counts if a usual flat end, which clips too, would fail."""
    ends = [
        OpenEnd(trace.strand.direction, event.reflectance_db, event.reflectance_is_bound, limit_db)
        for trace in traces
        for event in (() if trace.table.has_receive_cord else trace.table.events)
        if event.kind is EventKind.END and event.reflectance_db is not None
        if (limit_db := criteria.limit(Quantity.OPEN_END, trace.strand.wavelength_nm)) is not None
        if event.reflectance_db > limit_db or (event.reflectance_is_bound and limit_db < _USUAL_OPEN_END_DB)
    ]
    strongest = {each.direction: each for each in sorted(ends, key=lambda each: each.reflectance_db)}
    return tuple(strongest[way] for way in (Direction.BA, Direction.AB) if way in strongest)
