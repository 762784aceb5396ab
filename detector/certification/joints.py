"""Each connector, splice and bend of one fiber, and the glass between them, against a profile."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from detector.certification.checks import (
    EVENT_GUARD_DB,
    OTDR_TOTAL_GUARD_DB,
    Check,
    CheckKind,
    Grade,
    grade_margin,
    problems_among,
)
from detector.certification.places import Place, finer_places, link_events, name_place, true_losses
from detector.certification.reflections import judge_reflectance, reflections_at
from detector.certification.subject import Shot
from detector.limits import Glass, Mode, Profile, Quantity
from detector.links import Direction
from detector.wording import describe_distance

BEND_EXCESS_DB = 0.1
BEND_RATIO = 1.5
"""A single-mode bend loses this much more at the longer wavelength, where a splice loses about the same."""
AIR_GAP_LOSS_DB = 1.5
AIR_GAP_REFLECTANCE_DB = -25.0
"""A flat ferrule against an angled one leaves an air gap, which both loses and reflects."""
ONE_WAY_SIGMA_DB = 0.05
"""What unequal backscatter adds to a loss that is seen from one end only."""
_SIGMAS = 2

Losses = Mapping[int, tuple[float, float]]


class Joints(NamedTuple):
    checks: list[Check]
    notes: list[str]
    largest: str | None
    """The place that loses most, with its share."""


def judge_places(places: Sequence[Place], shots: Sequence[Shot], glass: Glass, profile: Profile) -> Joints:
    checks = [check for place in places if (check := judge_reflectance(place, glass, profile))]
    measured = [(place, own) for place in places if (own := true_losses(place, shots, places))]
    notes, largest = [], None
    for place, own in measured:
        nm = max(own, key=own.__getitem__)
        loss_db, limits = own[nm][0], profile.values(glass, nm)
        all_db = sum(max(0.0, each[nm][0]) for _, each in measured if nm in each)
        whole = _loss(place, own, nm, all_db, glass, limits)
        each_db = limits.get(Quantity.CONNECTOR_LOSS, math.inf)
        may_hide_one = place.connectors > 1 and loss_db > each_db - EVENT_GUARD_DB - _SIGMAS * ONE_WAY_SIGMA_DB
        members = problems_among(_members(place, shots, all_db, glass, profile)) if may_hide_one else ()
        if whole and all(whole.grade.rank < each.grade.rank for each in members):
            checks.append(whole)
            suspect_db = each_db * (place.connectors + 1) / 2
            if whole.grade is Grade.PASS and place.connectors > 1 and loss_db > suspect_db:
                notes.append(
                    f"{name_place(place)} lose {loss_db:.2f} dB in one dead zone, so one may be over its limit"
                )
        checks += members
        if loss_db > 0 and (largest is None or loss_db > largest[0]):
            largest = loss_db, all_db, place
    return Joints(checks, notes, largest and f"{largest[0] / largest[1]:.0%} of it at {name_place(largest[2])}")


def _members(group: Place, shots: Sequence[Shot], all_db: float, glass: Glass, profile: Profile) -> Iterator[Check]:
    """One trace's long dead zone must not hide a bad connector that another trace shows alone."""
    for place in finer_places(group):
        if losses := true_losses(place, [shot for shot in shots if shot.strand in place.seen], ()):
            nm = max(losses, key=losses.__getitem__)
            if len({strand.direction for strand in place.seen}) == 1:
                losses[nm] = losses[nm][0], max(losses[nm][1], ONE_WAY_SIGMA_DB)
            if check := _loss(place, losses, nm, all_db, glass, profile.values(glass, nm)):
                yield check


def _loss(
    place: Place, losses: Losses, nm: int, all_db: float, glass: Glass, limits: Mapping[Quantity, float]
) -> Check | None:
    loss_db, sigma_db = losses[nm]
    if place.connectors:
        kind, name, each_db = CheckKind.CONNECTOR_LOSS, name_place(place), limits.get(Quantity.CONNECTOR_LOSS)
    elif place.is_stretch:
        kind, name, each_db = CheckKind.ATTENUATION, name_place(place), limits.get(Quantity.BEND_LOSS)
    elif _is_bend(losses, glass):
        kind, name, each_db = CheckKind.BEND, name_place(place, "bend"), limits.get(Quantity.BEND_LOSS)
    else:
        step = "splice" if glass.mode is Mode.SINGLE_MODE and len(losses) > 1 else "splice or bend"
        kind, name, each_db = CheckKind.SPLICE, name_place(place, step), limits.get(Quantity.SPLICE_LOSS)
    if each_db is None:
        return None
    limit_db = each_db * max(1, place.connectors)
    margin_db = round(limit_db - loss_db, 2)
    grade = grade_margin(margin_db, EVENT_GUARD_DB, _SIGMAS * sigma_db)
    reason = f"{name} lose{'s' * (place.connectors < 2)} {loss_db:z.2f} dB at {nm} nm (limit {limit_db:.2f}"
    reason += f" for {place.connectors} in one dead zone)" if place.connectors > 1 else ")"
    aim_db = limits.get(Quantity.SPLICE_AIM)
    if grade is Grade.PASS and not place.connectors and aim_db is not None and round(loss_db, 2) > aim_db:
        grade, reason = Grade.MARGINAL, f"{reason[:-1]}, aim {aim_db:.2f})"
    if grade is not Grade.PASS and 0 < loss_db < all_db:
        reason += f": {loss_db / all_db:.0%} of the loss"
    if grade is Grade.FAIL and _looks_like_an_air_gap(place, loss_db):
        reason += "; with its reflection, that suggests UPC mated to APC, or a connector that is not seated"
    return Check(kind, grade, reason, margin_db, round(place.start_m, 1), nm)


def _is_bend(losses: Losses, glass: Glass) -> bool:
    short_db, long_db = losses[min(losses)][0], losses[max(losses)][0]
    return glass.mode is Mode.SINGLE_MODE and long_db >= max(short_db + BEND_EXCESS_DB, short_db * BEND_RATIO)


def _looks_like_an_air_gap(place: Place, loss_db: float) -> bool:
    return loss_db >= AIR_GAP_LOSS_DB and any(each[0] >= AIR_GAP_REFLECTANCE_DB for each in reflections_at(place))


def judge_sections(shots: Sequence[Shot], length_m: float, glass: Glass, profile: Profile) -> Check | None:
    """The worst stretch of glass. A slope over a few meters is mostly noise, so the excess is weighed in dB."""
    worst: Check | None = None
    for shot in shots:
        nm = shot.strand.wavelength_nm
        limit = profile.values(glass, nm).get(Quantity.ATTENUATION)
        for event, following in pairwise(link_events(shot.table)):
            if limit is None or (slope := event.attenuation_db_per_km) is None or slope <= limit:
                continue
            near_m, far_m = max((event.distance_m, *event.also_at_m)), following.distance_m
            margin_db = round((limit - slope) * (far_m - near_m) / 1000, 2)
            if margin_db > -OTDR_TOTAL_GUARD_DB / 2 or (worst and (worst.margin_db or 0.0) <= margin_db):
                continue
            if shot.strand.direction is Direction.BA:
                near_m, far_m = length_m - far_m, length_m - near_m
            reason = (
                f"the fiber from {describe_distance(near_m)} to {describe_distance(far_m)} loses {slope:.1f} dB/km at "
                f"{nm} nm (limit {limit:g}): look for a crushed or tightly tied stretch"
            )
            grade = grade_margin(margin_db, 0.0, OTDR_TOTAL_GUARD_DB)
            worst = Check(CheckKind.ATTENUATION, grade, reason, margin_db, round(near_m, 1), nm)
    return worst
