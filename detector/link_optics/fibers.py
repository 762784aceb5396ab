"""One place on one fiber, from both of its ends and every wavelength."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import fmean

from msgspec.structs import replace

from detector.findings import Finding, FindingKind
from detector.link_optics import history
from detector.link_optics.looks import Look
from detector.link_optics.places import Place, candidates_m, tolerance_m
from detector.link_optics.visits import REPLACEMENTS, WORK_ON_GLASS, repair_times, same_visit
from detector.link_optics.wavelengths import hidden_at_shorter, tell_bend_from_splice
from detector.optics import Repair
from detector.settings import DetectorSettings

_SURE_TO_SEE = 1.5
"""A loss this many times a trace's smallest visible one cannot have slipped under it."""
_ONE_BATCH = timedelta(seconds=1)
"""Files that were sent together have no order among them."""


@dataclass(frozen=True)
class FiberView:
    fiber: int
    finding: Finding
    looks: tuple[Look, ...]
    """Those that show it, oldest first."""
    first_seen: datetime
    working_loss_db: float = 0.0
    """What it costs now at the shortest wavelength measured, which is the one that data-center links work at."""
    is_fault: bool = True
    """False for an improvement, which only gives budget back."""
    trend_db_per_year: float | None = None
    follows_temperature: bool = False
    is_dormant: bool = False
    """It follows the temperature, and the last re-test did not show it."""


def judge_fiber(
    place: Place, looks: Sequence[Look], repairs: Sequence[Repair], settings: DetectorSettings
) -> FiberView | None:
    if replaced_at := max(repair_times(place.anchor, repairs, REPLACEMENTS), default=None):
        looks = [look for look in looks if look.at >= replaced_at]
    seen = {look: place.seen[look] for look in looks if look in place.seen}
    if not seen:
        return None
    story = _Story(looks, seen, repair_times(place.anchor, repairs, WORK_ON_GLASS), settings.floor_db)
    standing = [look for look in seen if story.stands(look)]
    fiber = looks[0].strand.fiber
    if not standing:
        worst = max(seen, key=lambda look: seen[look].added_loss_db or 0.0)
        if history.follows_temperature(story.points(worst), settings.floor_db, must_return=True):
            return FiberView(
                fiber, seen[worst], (worst,), next(iter(seen)).at, follows_temperature=True, is_dormant=True
            )
        return None

    by_nm = {
        nm: _two_way([seen[look] for look in standing if look.strand.wavelength_nm == nm])
        for nm in sorted({look.strand.wavelength_nm for look in standing})
    }
    worst_nm = max(by_nm, key=lambda nm: by_nm[nm].added_loss_db or 0.0)
    worst = next(look for look in reversed(standing) if look.strand.wavelength_nm == worst_nm)
    unseen_below_db = story.unseen_at_shorter_db(worst, min(by_nm))
    finding = _placed(by_nm[worst_nm], [seen[look] for look in standing])
    finding = tell_bend_from_splice(finding, by_nm, unseen_below_db)
    points = story.points(worst)
    thermal = history.follows_temperature(points, settings.floor_db)
    return FiberView(
        fiber,
        finding,
        tuple(standing),
        first_seen=next(iter(seen)).at if thermal else story.first_seen(standing[0]),
        working_loss_db=0.0 if unseen_below_db else by_nm[min(by_nm)].added_loss_db or 0.0,
        is_fault=_is_fault(finding, [seen[look] for look in standing], settings.floor_db),
        trend_db_per_year=None if thermal else history.trend_db_per_year(points, story.repaired_at),
        follows_temperature=thermal,
    )


@dataclass(frozen=True)
class _Story:
    """What each look at a fiber said of one place, oldest first."""

    looks: Sequence[Look]
    seen: dict[Look, Finding]
    repaired_at: Sequence[datetime]
    floor_db: float

    def stands(self, look: Look) -> bool:
        later_looks = self.looks[self.looks.index(look) + 1 :]
        return not any(self._supersedes(later, look) for later in later_looks)

    def _supersedes(self, later: Look, look: Look) -> bool:
        if later.strand == look.strand:
            return True
        if later in self.seen:
            # A shorter wavelength's figure does not stand in for a bend's loss at a longer one.
            is_bend = self.seen[look].kind is FindingKind.BEND and hidden_at_shorter(self.seen[look], look, later)
            repaired = any(look.at < at <= later.at for at in self.repaired_at)
            return not same_visit(look, later, self.repaired_at) and (repaired or not is_bend)
        return later.at - look.at > _ONE_BATCH and self._would_show(later, look)

    def _would_show(self, other: Look, look: Look) -> bool:
        """Whether `other` would have shown what `look` showed, had it been there."""
        finding = self.seen[look]
        if other.measured_from is not look.measured_from or not other.sees(finding):
            return False
        if finding.kind is FindingKind.BREAK or finding.reflective:
            return True
        losses = [finding]
        if hidden_at_shorter(finding, look, other):
            nm = other.strand.wavelength_nm
            losses = [each for by, each in self.seen.items() if by.strand.wavelength_nm <= nm and by.at < other.at]
        if not losses:
            return False
        margin = 1.0 if other.strand == look.strand else _SURE_TO_SEE
        return abs(losses[-1].added_loss_db or 0.0) >= margin * self._visible_db(other)

    def _visible_db(self, look: Look) -> float:
        return max(look.comparison.detectable_db or 0.0, self.floor_db)

    def unseen_at_shorter_db(self, look: Look, shortest_nm: int) -> float | None:
        """The most that a shorter wavelength, which saw nothing on the same visit or since, can have missed."""
        bounds_db = (
            self._visible_db(other)
            for other in self.looks
            if other not in self.seen
            and other.strand.wavelength_nm < shortest_nm
            and other.sees(self.seen[look])
            and (other.at > look.at or same_visit(look, other, self.repaired_at))
        )
        return min(bounds_db, default=None)

    def points(self, like: Look) -> list[history.Point]:
        """The loss over time at one wavelength. A look that would have shown it and did not counts as 0."""
        return [
            history.Point.of(look, self.seen.get(look))
            for look in self.looks
            if look.strand.wavelength_nm == like.strand.wavelength_nm
            and (look in self.seen or self._would_show(look, like))
        ]

    def first_seen(self, standing: Look) -> datetime:
        """The start of the unbroken run of sightings that leads to this one."""
        first = standing
        for look in reversed(self.looks[: self.looks.index(standing)]):
            if look in self.seen and _is_worse(self.seen[look]):
                first = look
            elif self._would_show(look, first):
                break
        return first.at


def _is_worse(change: Finding) -> bool:
    return change.kind is FindingKind.BREAK or change.reflective or (change.added_loss_db or 0.0) > 0


def _is_fault(finding: Finding, changes: Sequence[Finding], floor_db: float) -> bool:
    if all(map(_is_worse, changes)):
        return True
    # Loss one way that is gain the other way is a change of backscatter, and costs no light.
    return finding.reflective or (finding.added_loss_db or 0.0) >= floor_db


def _two_way(changes: Sequence[Finding]) -> Finding:
    """The mean of the directions that show it: backscatter errors have opposite signs from the two ends."""
    lead = max(changes, key=lambda change: change.added_loss_db or 0.0)
    losses_db = [change.added_loss_db for change in changes if change.added_loss_db is not None]
    if len(losses_db) < 2:
        return lead
    spread_db = math.hypot(*(change.loss_uncertainty_db or 0.0 for change in changes)) / len(changes)
    return replace(lead, added_loss_db=round(fmean(losses_db), 3), loss_uncertainty_db=round(spread_db, 3) or None)


def _placed(loss: Finding, changes: Sequence[Finding]) -> Finding:
    """That loss, at the place and with the reflection that the clearest view gives."""
    clearest = max(
        filter(_is_worse, changes),
        key=lambda c: (c.reflective, c.reflectance_change_db or 0.0, -len(candidates_m(c)), -c.distance_uncertainty_m),
        default=loss,
    )
    finding = replace(clearest, added_loss_db=loss.added_loss_db, loss_uncertainty_db=loss.loss_uncertainty_db)
    if len(candidates_m(finding)) == 1:
        return finding
    # Each end's dead zone takes in other connectors; the fault is on one that they share.
    shared_m = [
        place_m
        for place_m in candidates_m(finding)
        if all(any(abs(place_m - m) <= tolerance_m(finding, c) for m in candidates_m(c)) for c in changes)
    ]
    return replace(finding, distance_m=shared_m[0], also_at_m=tuple(shared_m[1:])) if shared_m else finding
