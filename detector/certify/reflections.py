"""What a fiber reflects: its connectors, its open end, and damage."""

from collections.abc import Iterator, Sequence

from detector.certify.checks import REFLECTANCE_GUARD_DB, CheckKind, Grade, LimitCheck, grade_margin
from detector.certify.sites import DEAD_ZONE_M, EventSite, link_events
from detector.certify.subject import Criteria, SurveyedTrace
from detector.model.events import EventKind
from detector.model.formatting import describe_distance
from detector.model.limits import Quantity

_USUAL_OPEN_END_DB = -14.5
"""What a clean, flat end face reflects into air."""
CRACK_REFLECTANCE_DB = -50.0
FEWEST_SIBLINGS = 4


def judge_reflectance(site: EventSite, criteria: Criteria) -> LimitCheck | None:
    if not (reflections := site.reflections):
        return None
    reflectance_db, is_bound, nm = max(reflections)
    if (limit_db := criteria.limit(Quantity.REFLECTANCE, nm)) is None:
        return None
    margin_db = round(limit_db - reflectance_db, 1)
    grade = grade_margin(margin_db, REFLECTANCE_GUARD_DB, 0.0 if is_bound else REFLECTANCE_GUARD_DB)
    only_bounds = all(bound for _, bound, _ in reflections)
    if grade is Grade.PASS and not only_bounds:
        return None
    name = site.name()
    subject = f"one of {name}" if site.connectors > 1 else name
    reason = f"{subject} reflects {'at least ' * is_bound}{reflectance_db:.1f} dB at {nm} nm (limit {limit_db:g})"
    if only_bounds and grade is not Grade.FAIL:
        reason += ": the peak is clipped, so it may be over; test again with less power or a shorter pulse"
        return LimitCheck(CheckKind.REFLECTANCE, Grade.MARGINAL, reason, None, round(site.start_m, 1), nm)
    return LimitCheck(CheckKind.REFLECTANCE, grade, reason, margin_db, round(site.start_m, 1), nm)


def judge_strays(sites: Sequence[EventSite], siblings: Sequence[Sequence[EventSite]]) -> Iterator[LimitCheck]:
    """A connector crosses every fiber of a cable, so a reflection that most of them lack is damage."""
    for site in sites[1:-1] if len(siblings) >= FEWEST_SIBLINGS else ():
        # A good angled connector may show on no other fiber, but it reflects far less than a crack.
        if not (strongest := max(site.reflections, default=None)) or strongest[0] < CRACK_REFLECTANCE_DB:
            continue
        low_m, high_m = site.start_m - DEAD_ZONE_M, site.end_m + DEAD_ZONE_M
        sharing = sum(any(low_m <= each.end_m and each.start_m <= high_m for each in other) for other in siblings)
        if sharing < len(siblings) / 2:
            reason = (
                f"a reflection of {strongest[0]:.1f} dB at {describe_distance(site.start_m)}, where most of the "
                "cable's fibers have no connector: a crack, or a mechanical splice"
            )
            yield LimitCheck(CheckKind.CRACK, Grade.FAIL, reason, None, round(site.start_m, 1), strongest[2])


def open_end_notes(traces: Sequence[SurveyedTrace], criteria: Criteria) -> tuple[str, ...]:
    """A clipped end is noted only where an ordinary flat one, which clips as well, would be over the limit."""
    notes: dict[str, str] = {}
    ends = ((trace, event) for trace in traces for event in link_events(trace.table) if event.kind is EventKind.END)
    for trace, event in sorted(ends, key=lambda pair: pair[1].reflectance_db or 0.0):
        limit_db = criteria.limit(Quantity.OPEN_END, trace.strand.wavelength_nm)
        if limit_db is None or event.reflectance_db is None:
            continue
        is_over, is_bound = event.reflectance_db > limit_db, event.reflectance_is_bound
        if is_over or (is_bound and limit_db < _USUAL_OPEN_END_DB):
            end = trace.strand.direction[1]
            figure = f"{'at least ' * is_bound}{event.reflectance_db:.1f} dB, {'' if is_over else 'and may be '}above"
            notes[end] = f"the open end {end} reflects {figure} {limit_db:g}: worth inspecting"
    return tuple(notes[end] for end in sorted(notes))
