"""The loss of each connector, splice and bend of one fiber, and of the glass between them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace

from detector.certify.checks import (
    EVENT_GUARD_DB,
    OTDR_TOTAL_GUARD_DB,
    CheckKind,
    Grade,
    LimitCheck,
    grade_margin,
    problems_among,
)
from detector.certify.sites import ONE_WAY_SIGMA_DB, EventSite, link_events, split_group
from detector.certify.subject import Criteria, SurveyedTrace
from detector.model.formatting import describe_distance
from detector.model.limits import Mode, Quantity
from detector.model.links import Direction

BEND_EXCESS_DB = 0.1
BEND_RATIO = 1.5
"""A single-mode bend loses this much more at the longer wavelength, where a splice loses about the same."""
AIR_GAP_LOSS_DB = 1.5
AIR_GAP_REFLECTANCE_DB = -25.0
"""A flat ferrule against an angled one leaves an air gap, which both loses and reflects."""
_SIGMAS = 2
_UNPLACED_DB = _SIGMAS * ONE_WAY_SIGMA_DB
"""A group's connectors may add up to this much less than its loss by measuring error alone."""


class Joints:
    """The sites of one fiber whose loss was measured. Each is judged at the wavelength where it loses most."""

    def __init__(self, sites: Sequence[EventSite], criteria: Criteria) -> None:
        self._criteria = criteria
        self._sites = [(site, max(site.losses, key=site.losses.__getitem__)) for site in sites if site.losses]

    def checks(self) -> Iterator[LimitCheck]:
        for site, nm in self._sites:
            if whole := self._check(site, nm):
                yield from self._of_group(site, nm, whole) if site.connectors > 1 else [whole]

    def describe_largest(self) -> str | None:
        """The site that loses most, with its share of what they all lose."""
        if not (losing := [(site, nm) for site, nm in self._sites if site.losses[nm].db > 0]):
            return None
        site, nm = max(losing, key=lambda each: each[0].losses[each[1]].db)
        return f"{site.losses[nm].db / self._total_db(nm):.0%} of it at {site.name()}"

    def _total_db(self, nm: int) -> float:
        return sum(max(0.0, site.losses[nm].db) for site, _ in self._sites if nm in site.losses)

    def _of_group(self, group: EventSite, nm: int, whole: LimitCheck) -> Sequence[LimitCheck]:
        """Judges connectors that share a dead zone. Loss that no trace assigns to one of them may all be on one."""
        loss_db, each_db = group.losses[nm].db, self._criteria.limit(Quantity.CONNECTOR_LOSS, nm) or 0.0
        if loss_db <= each_db - EVENT_GUARD_DB - _UNPLACED_DB:
            return [whole]
        checks, placed_db = [], []
        for member in split_group(group, self._criteria.link.landmarks):
            # Some wavelengths part the connectors better than others, so the one that proves the most loss counts.
            proved_db = {nm: loss.db - _SIGMAS * loss.sigma_db for nm, loss in sorted(member.losses.items())}
            if proved_db and (check := self._check(member, best_nm := max(proved_db, key=proved_db.__getitem__))):
                checks.append(check)
                placed_db.append(member.losses[best_nm].db)
        problems, unplaced_db = problems_among(checks), loss_db - sum(placed_db)
        most_db = max(placed_db, default=0.0) + unplaced_db
        may_hide_one = unplaced_db > _UNPLACED_DB and most_db > each_db + EVENT_GUARD_DB
        has_failed = any(each.grade is Grade.FAIL for each in (whole, *problems))
        if may_hide_one and loss_db > each_db * (group.connectors + 1) / 2 and not has_failed:
            reason = (
                f"{whole.reason}; the traces cannot part them, and one may lose up to {most_db:.2f} dB "
                f"(limit {each_db:.2f}): clean them, or test again with a shorter pulse"
            )
            return [replace(whole, grade=Grade.MARGINAL, reason=reason)]
        return [whole, *problems] if all(whole.grade.rank < each.grade.rank for each in problems) else problems

    def _check(self, site: EventSite, nm: int) -> LimitCheck | None:
        loss_db, sigma_db = site.losses[nm]
        kind, quantity, name = _classify(site, self._criteria.glass.mode)
        if (each_db := self._criteria.limit(quantity, nm)) is None:
            return None
        limit_db = each_db * max(1, site.connectors)
        margin_db = round(limit_db - loss_db, 2)
        grade = grade_margin(margin_db, EVENT_GUARD_DB, _SIGMAS * sigma_db)
        reason = f"{name} lose{'s' * (site.connectors < 2)} {loss_db:z.2f} dB at {nm} nm (limit {limit_db:.2f}"
        reason += f" for {site.connectors} in one dead zone)" if site.connectors > 1 else ")"
        aim_db = None if site.connectors else self._criteria.limit(Quantity.SPLICE_AIM, nm)
        if grade is Grade.PASS and aim_db is not None and round(loss_db, 2) > aim_db:
            grade, reason = Grade.MARGINAL, f"{reason[:-1]}, aim {aim_db:.2f})"
        if grade is not Grade.PASS and 0 < loss_db < self._total_db(nm):
            reason += f": {loss_db / self._total_db(nm):.0%} of the loss"
        is_air_gap = loss_db >= AIR_GAP_LOSS_DB and any(db >= AIR_GAP_REFLECTANCE_DB for db, *_ in site.reflections)
        if grade is Grade.FAIL and is_air_gap:
            reason += "; with its reflection, that suggests UPC mated to APC, or a connector that is not seated"
        return LimitCheck(kind, grade, reason, margin_db, round(site.start_m, 1), nm)


def _classify(site: EventSite, mode: Mode | None) -> tuple[CheckKind, Quantity, str]:
    """Its kind of check, the limit that applies, and its name."""
    if site.connectors:
        return CheckKind.CONNECTOR_LOSS, Quantity.CONNECTOR_LOSS, site.name()
    if site.is_stretch:
        return CheckKind.ATTENUATION, Quantity.BEND_LOSS, site.name()
    short_db, long_db = site.losses[min(site.losses)].db, site.losses[max(site.losses)].db
    if mode is not Mode.SINGLE_MODE or len(site.losses) == 1:
        return CheckKind.SPLICE, Quantity.SPLICE_LOSS, site.name()
    if long_db >= max(short_db + BEND_EXCESS_DB, short_db * BEND_RATIO):
        return CheckKind.BEND, Quantity.BEND_LOSS, site.name("bend")
    return CheckKind.SPLICE, Quantity.SPLICE_LOSS, site.name("splice")


def judge_sections(traces: Sequence[SurveyedTrace], length_m: float, criteria: Criteria) -> Iterator[LimitCheck]:
    """The stretches of glass that lose too much. A slope over a few meters is mostly noise, so the excess is in dB."""
    for trace in traces:
        nm = trace.strand.wavelength_nm
        limit = criteria.limit(Quantity.ATTENUATION, nm)
        for event, following in pairwise(link_events(trace.table)):
            if limit is None or (slope := event.attenuation_db_per_km) is None or slope <= limit:
                continue
            near_m, far_m = max((event.distance_m, *event.also_at_m)), following.distance_m
            if (margin_db := round((limit - slope) * (far_m - near_m) / 1000, 2)) > -OTDR_TOTAL_GUARD_DB / 2:
                continue
            if trace.strand.direction is Direction.BA:
                near_m, far_m = length_m - far_m, length_m - near_m
            reason = (
                f"the fiber from {describe_distance(near_m)} to {describe_distance(far_m)} loses {slope:.1f} dB/km at "
                f"{nm} nm (limit {limit:g}): look for a crushed or tightly tied stretch"
            )
            grade = grade_margin(margin_db, 0.0, OTDR_TOTAL_GUARD_DB)
            yield LimitCheck(CheckKind.ATTENUATION, grade, reason, margin_db, round(near_m, 1), nm)
