"""Combines the traces and loss readings of one link into its findings and its loss budget."""

from msgspec.structs import replace

from detector.assess.optics.baseline_faults import judged_traces
from detector.assess.optics.budget import comparable_readings, fiber_loss_db, loss_changes, worst_left_db
from detector.assess.optics.fibers import judge_fiber
from detector.assess.optics.merge import merge_fibers, without_measured_breaks
from detector.assess.optics.observations import is_usable, observations_by_fiber
from detector.assess.optics.places import group_places
from detector.assess.optics.proof import unproved_fibers
from detector.model.as_built import with_measured_panels
from detector.model.findings import FindingKind, Severity
from detector.model.grading import grade_loss
from detector.model.links import Link
from detector.model.optics import NOTHING_MEASURED, LinkFinding, LossChange, OpticalEvidence, OpticalState, Retest
from detector.model.settings import DetectorSettings


def judge_optics(link: Link, evidence: OpticalEvidence, settings: DetectorSettings) -> OpticalState:
    if not (evidence.retests or evidence.loss_readings or evidence.judged_baselines):
        return NOTHING_MEASURED
    judged = judged_traces(evidence, settings)
    traces = observations_by_fiber(link, judged)
    grouped = group_places(traces)
    found = (
        (judge_fiber(place, traces[fiber], evidence.repairs, settings) for fiber in place.fibers) for place in grouped
    )
    places = without_measured_breaks([list(filter(None, at_place)) for at_place in found])
    per_fiber = [found for place in places for found in place]
    current = {fiber: [trace for trace in traces[fiber] if trace.current] for fiber in traces}
    changes = loss_changes(link, evidence, current, per_fiber, settings)

    left_db: dict[int, float | None] = {}
    if link.budget_db is not None:
        for fiber in filter(link.may_light, {*current, *(reading.fiber for reading in evidence.loss_readings)}):
            loss_db = fiber_loss_db(link, fiber, evidence, current.get(fiber, []), per_fiber, changes)
            left_db[fiber] = None if loss_db is None else round(link.budget_db - loss_db, 3)
    built = with_measured_panels(link, evidence.joints_m)
    findings = [finding for place in places if (finding := merge_fibers(built, place, left_db, settings))]
    broken = any(found.finding.kind is FindingKind.BREAK and found.fiber in left_db for found in per_fiber)
    readings = comparable_readings(link, evidence)
    unproved = unproved_fibers(traces, grouped, evidence.repairs, readings, settings)
    lit_unproved = tuple(filter(link.may_light, sorted(unproved)))

    return OpticalState(
        findings=tuple(sorted(findings, key=_worst_first)),
        loss_changes=tuple(_graded(change, left_db.get(change.fiber), settings) for change in changes),
        budget_left_db=None if broken else worst_left_db(left_db, left_db),
        unusable=_unusable(evidence),
        awaiting_baseline=sum(retest.comparison is None for retest in evidence.retests),
        last_retest_at=max((each.at for each in judged if _is_a_usable_retest(each, evidence)), default=None),
        last_reading_at=max((reading.at for reading in readings), default=None),
        unproved_fibers=lit_unproved,
        unprovable_by_light=tuple(fiber for fiber in lit_unproved if unproved[fiber]),
    )


def _is_a_usable_retest(trace: Retest, evidence: OpticalEvidence) -> bool:
    """Whether it is usable and is no baseline. A trace that had no baseline counts until it becomes one itself."""
    has_become_the_baseline = not trace.current and trace.comparison is trace.limits
    return is_usable(trace) and not has_become_the_baseline and trace not in evidence.judged_baselines


def _graded(change: LossChange, budget_left_db: float | None, settings: DetectorSettings) -> LossChange:
    severity = grade_loss(change.added_loss_db, settings, budget_left_db)
    return replace(change, severity=Severity.WARNING if change.failure and severity is Severity.WATCH else severity)


def _worst_first(finding: LinkFinding) -> tuple[int, bool, float, float]:
    is_break = finding.kind is FindingKind.BREAK
    return -finding.severity.rank, not is_break, -finding.loss_db, finding.distance_m


def _unusable(evidence: OpticalEvidence) -> tuple[Retest, ...]:
    retests = sorted(evidence.retests, key=lambda retest: (retest.at, retest.id))
    last = {retest.strand: retest for retest in retests if retest.current and retest.comparison}
    return tuple(last[strand] for strand in sorted(last) if not is_usable(last[strand]))
