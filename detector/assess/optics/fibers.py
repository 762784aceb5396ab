"""Combines what a fiber's traces show at one place, from both of its ends and at every wavelength."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean

from msgspec.structs import replace

from detector.assess.optics import trends
from detector.assess.optics.observations import TraceObservation
from detector.assess.optics.places import ObservedPlace, PlaceHistory, is_worse
from detector.assess.optics.visits import REPLACEMENTS, WORK_ON_GLASS, repair_times
from detector.assess.optics.wavelengths import tell_bend_from_splice
from detector.model.findings import Finding
from detector.model.optics import Repair
from detector.model.places import candidates_m, tolerance_m
from detector.model.settings import DetectorSettings


@dataclass(frozen=True)
class FiberFinding:
    fiber: int
    finding: Finding
    traces: tuple[TraceObservation, ...]
    """The traces that still show it, oldest first."""
    first_seen: datetime
    shown_since: datetime
    """When it first showed against the present baseline."""
    working_loss_db: float = 0.0
    """Its loss at the shortest wavelength measured, which is the one that data-center links work at."""
    is_fault: bool = True
    """False for an improvement, which only gives budget back."""
    trend_db_per_year: float | None = None
    follows_temperature: bool = False
    is_dormant: bool = False
    """It follows the temperature, and the last re-test did not show it."""


def judge_fiber(
    place: ObservedPlace, traces: Sequence[TraceObservation], repairs: Sequence[Repair], settings: DetectorSettings
) -> FiberFinding | None:
    if replaced_at := max(repair_times(place.anchor, repairs, REPLACEMENTS), default=None):
        traces = [trace for trace in traces if trace.at >= replaced_at]
    earlier = [trace for trace in traces if not trace.current]
    traces = [trace for trace in traces if trace.current]
    seen = {trace: place.seen[trace] for trace in traces if trace in place.seen}
    if not seen:
        return None
    history = PlaceHistory(traces, seen, repair_times(place.anchor, repairs, WORK_ON_GLASS), settings.floor_db)
    active = [trace for trace in seen if history.is_active(trace)]
    fiber, changes = traces[0].strand.fiber, [seen[trace] for trace in active]
    if not active:
        worst = max(seen, key=lambda trace: seen[trace].loss_db)
        returns = trends.follows_temperature(history.points(worst), settings.floor_db, must_return=True)
        if returns and is_worse(seen[worst]):
            since = next(iter(seen)).at
            return FiberFinding(fiber, seen[worst], (worst,), since, since, follows_temperature=True, is_dormant=True)
        return None

    by_nm = {
        nm: _two_way([seen[trace] for trace in active if trace.strand.wavelength_nm == nm])
        for nm in sorted({trace.strand.wavelength_nm for trace in active})
    }
    worst_nm = max(by_nm, key=lambda nm: by_nm[nm].loss_db)
    worst = next(trace for trace in reversed(active) if trace.strand.wavelength_nm == worst_nm)
    unseen_below_db = history.unseen_at_shorter_db(worst, min(by_nm))
    finding = _placed(by_nm[worst_nm], changes)
    finding = tell_bend_from_splice(finding, by_nm, unseen_below_db)
    points = history.points(worst)
    thermal = trends.follows_temperature(points, settings.floor_db)
    shown_since = next(iter(seen)).at if thermal else history.first_seen(active[0])
    accepted = trends.accepted_drift(earlier, place.seen, worst.strand)
    if accepted:
        absorbed_db = 0.0 if seen[worst].is_in_baseline else accepted[-1].loss_db
        points = accepted + [point._replace(loss_db=point.loss_db + absorbed_db) for point in points]
    return FiberFinding(
        fiber,
        finding,
        tuple(active),
        first_seen=accepted[0].at if accepted else shown_since,
        shown_since=shown_since,
        working_loss_db=0.0 if unseen_below_db else by_nm[min(by_nm)].loss_db,
        # Loss one way that is gain the other way is a change of backscatter, and costs no light.
        is_fault=all(map(is_worse, changes)) or finding.reflective or finding.loss_db >= settings.floor_db,
        trend_db_per_year=None if thermal else trends.trend_db_per_year(points, history.repaired_at),
        follows_temperature=thermal,
    )


def _two_way(changes: Sequence[Finding]) -> Finding:
    """The mean of the directions that show it: backscatter errors have opposite signs from the two ends."""
    lead = max(changes, key=lambda change: change.loss_db)
    losses_db = [change.added_loss_db for change in changes if change.added_loss_db is not None]
    if len(losses_db) < 2:
        return lead
    spread_db = math.hypot(*(change.loss_uncertainty_db or 0.0 for change in changes)) / len(changes)
    return replace(lead, added_loss_db=round(fmean(losses_db), 3), loss_uncertainty_db=round(spread_db, 3) or None)


def _placed(loss: Finding, changes: Sequence[Finding]) -> Finding:
    """Gives `loss` the distance and the reflection from the trace that places the change best."""
    clearest = max(
        filter(is_worse, changes),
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
