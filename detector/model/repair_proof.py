"""Whether a measured fault is gone. That takes an observation that is newer than the fault and able to show it.

A link's state and its incident both ask here.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from detector.model.assessment import Assessment, Condition
from detector.model.findings import Severity
from detector.model.links import Link
from detector.model.optics import LinkFinding, OpticalState
from detector.model.places import SAME_PLACE_ACROSS_LINKS_M


class MeasuredFault(Struct, frozen=True):
    """What traces or a loss test set showed on one link."""

    seen_at: datetime
    distance_m: float | None = None
    """The worst finding's distance. None where a loss test set measured the fault."""
    fibers: tuple[int, ...] = ()
    """The lit fibers that have the fault."""
    may_predate_light: bool = False
    """It is over a limit and not a change, so the light's reference may include it."""


class Proof(StrEnum):
    RETEST = "retest"
    BASELINE = "baseline"
    LIGHT = "light"
    """The light recovered after a recorded repair, so the finding may still stand in the traces."""
    WITHDRAWN = "withdrawn"
    """The measurement no longer counts, as when the link was laid on other glass."""


def serious_findings(optics: OpticalState) -> list[LinkFinding]:
    return [finding for finding in optics.findings if finding.severity is not Severity.WATCH]


def measured_fault(link: Link, optics: OpticalState) -> MeasuredFault | None:
    findings = serious_findings(optics)
    changes = [change for change in optics.loss_changes if change.severity is not Severity.WATCH]
    if not findings and not changes:
        return None
    fibers = {fiber for each in findings for fiber in each.fibers} | {each.fiber for each in changes}
    return MeasuredFault(
        seen_at=max((*(each.last_seen for each in findings), *(each.at for each in changes))),
        distance_m=findings[0].distance_m if findings else None,
        fibers=tuple(sorted(filter(link.may_light, fibers))),
        may_predate_light=any(each.over_limit for each in findings),
    )


def prove_repair(
    fault: MeasuredFault,
    assessment: Assessment,
    baseline_at: datetime | None,
    clear_below_db: float,
    recovered_within_db: float,
) -> Proof | None:
    """What shows that the fault is gone, or None while nothing does."""
    optics, measured_at = assessment.optics, assessment.optics.last_measured_at
    is_repaired = assessment.last_repair_at is not None and assessment.last_repair_at >= fault.seen_at
    still_shows = _still_shows(fault, optics, clear_below_db)
    # Recording a new cord drops the old one's findings, but proves nothing about the new one.
    if not still_shows and not optics.unproved_fibers:
        if baseline_at and baseline_at >= max(fault.seen_at, measured_at or fault.seen_at):
            return Proof.BASELINE
        if optics.is_measured_after(fault.seen_at):
            return Proof.RETEST
        if not is_repaired:
            return Proof.WITHDRAWN
    is_lit = {Condition.FALLING_LIGHT, Condition.PORT_DOWN}.isdisjoint(assessment.conditions)
    if not (is_repaired and is_lit) or fault.may_predate_light:
        return None
    fibers = optics.unproved_fibers if optics.unproved_fibers and not still_shows else fault.fibers
    light_db = assessment.loss_since_repair_db
    return Proof.LIGHT if light_db and not unproved_by_light(fibers, optics, light_db, recovered_within_db) else None


def unproved_by_light(
    fibers: Iterable[int], optics: OpticalState, loss_since_repair_db: Mapping[int, float], recovered_within_db: float
) -> set[int]:
    """The fibers whose light has not been read since the repair, is not back at its reference, or can prove nothing."""
    recovered = {fiber for fiber, loss_db in loss_since_repair_db.items() if loss_db <= recovered_within_db}
    return set(fibers) - recovered.difference(optics.unprovable_by_light)


def _still_shows(fault: MeasuredFault, optics: OpticalState, clear_below_db: float) -> bool:
    """Whether the fault is still measured. `clear_below_db` is under the warning size, so that it cannot flicker."""
    if fault.distance_m is None:
        return any(change.at == fault.seen_at for change in optics.loss_changes)
    # A cord may have been replaced since, which moves distances as much as another link's cord does.
    return any(
        finding.last_seen == fault.seen_at or finding.loss_db >= clear_below_db
        for finding in optics.findings
        if abs(finding.distance_m - fault.distance_m) <= SAME_PLACE_ACROSS_LINKS_M
    )
