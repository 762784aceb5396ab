"""Each connector, splice and bend of one fiber, and the glass between them, against a profile."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from detector.certification.checks import (
    EVENT_GUARD_DB,
    OTDR_TOTAL_GUARD_DB,
    REFLECTANCE_GUARD_DB,
    Check,
    CheckKind,
    Grade,
    grade_margin,
)
from detector.certification.places import Place, link_events, true_losses
from detector.certification.subject import Shot
from detector.events import EventKind
from detector.limits import Glass, Mode, Profile, Quantity
from detector.links import Direction
from detector.wording import describe_distance

BEND_EXCESS_DB = 0.1
BEND_RATIO = 1.5
"""A single-mode bend loses this much more at the longer wavelength, where a splice loses about the same."""
AIR_GAP_LOSS_DB = 1.5
AIR_GAP_REFLECTANCE_DB = -25.0
"""A flat ferrule against an angled one leaves an air gap, which both loses and reflects."""
_SIGMAS = 2

Losses = Mapping[int, tuple[float, float]]


def judge_places(places: Sequence[Place], shots: Sequence[Shot], glass: Glass, profile: Profile) -> Iterator[Check]:
    losses = [true_losses(place, shots, places) for place in places]
    for place, own in zip(places, losses, strict=True):
        reflection = _reflectance(place, glass, profile)
        if reflection:
            yield reflection
        if own:
            nm = max(own, key=own.__getitem__)
            all_db = sum(max(0.0, each[nm][0]) for each in losses if nm in each)
            if check := _loss(place, own, nm, all_db, glass, profile.values(glass, nm)):
                yield check


def name_place(place: Place, step: str = "splice or bend") -> str:
    first, last = place.first_number, place.first_number + place.connectors - 1
    where = describe_distance(place.start_m if place.connectors > 1 else (place.start_m + place.end_m) / 2)
    if place.connectors > 1:
        name = f"connectors {first}{' and ' if last == first + 1 else '-'}{last} at {where}"
        name += f" to {describe_distance(place.end_m)}"
    else:
        name = f"{f'connector {first}' if place.connectors else step} at {where}"
    return f"{name} ({place.landmark})" if place.landmark else name


def _loss(
    place: Place, losses: Losses, nm: int, all_db: float, glass: Glass, limits: Mapping[Quantity, float]
) -> Check | None:
    loss_db, sigma_db = losses[nm]
    if place.connectors:
        kind, name, each_db = CheckKind.CONNECTOR_LOSS, name_place(place), limits.get(Quantity.CONNECTOR_LOSS)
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
    reason = f"{name} loses {loss_db:z.2f} dB at {nm} nm (limit {limit_db:.2f}"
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


def _reflections(place: Place) -> list[tuple[float, bool, int]]:
    """An open end reflects because nothing is mated to it."""
    return [
        (event.reflectance_db, event.reflectance_is_bound, strand.wavelength_nm)
        for strand, events in place.seen.items()
        for event in events
        if event.kind is EventKind.CONNECTOR and event.reflectance_db is not None
    ]


def _looks_like_an_air_gap(place: Place, loss_db: float) -> bool:
    return loss_db >= AIR_GAP_LOSS_DB and any(each[0] >= AIR_GAP_REFLECTANCE_DB for each in _reflections(place))


def _reflectance(place: Place, glass: Glass, profile: Profile) -> Check | None:
    if not (reflections := _reflections(place)):
        return None
    reflectance_db, is_bound, nm = max(reflections)
    if (limit_db := profile.values(glass, nm).get(Quantity.REFLECTANCE)) is None:
        return None
    margin_db = round(limit_db - reflectance_db, 1)
    grade = grade_margin(margin_db, REFLECTANCE_GUARD_DB)
    only_bounds = all(bound for _, bound, _ in reflections)
    if grade is Grade.PASS and not only_bounds:
        return None
    name = name_place(place)
    subject = f"one of {name}" if place.connectors > 1 else name
    reason = f"{subject} reflects {'at least ' * is_bound}{reflectance_db:.1f} dB at {nm} nm (limit {limit_db:g})"
    if only_bounds and grade is not Grade.FAIL:
        reason += ": the peak is clipped, so it may be over; test again with less power or a shorter pulse"
        return Check(CheckKind.REFLECTANCE, Grade.MARGINAL, reason, None, round(place.start_m, 1), nm)
    return Check(CheckKind.REFLECTANCE, grade, reason, margin_db, round(place.start_m, 1), nm)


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


def open_end_notes(shots: Sequence[Shot], glass: Glass, profile: Profile) -> tuple[str, ...]:
    worst: dict[str, tuple[float, float]] = {}
    for shot in shots:
        limit_db = profile.values(glass, shot.strand.wavelength_nm).get(Quantity.OPEN_END)
        for event in () if shot.table.has_receive_cord or limit_db is None else shot.table.events:
            if event.kind is EventKind.END and limit_db is not None and (event.reflectance_db or limit_db) > limit_db:
                end = shot.strand.direction[1]
                found = (event.reflectance_db or limit_db, limit_db)
                worst[end] = max(worst.get(end, found), found)
    return tuple(
        f"the open end {end} reflects {reflectance_db:.1f} dB, above {limit_db:g}: worth inspecting"
        for end, (reflectance_db, limit_db) in sorted(worst.items())
    )
