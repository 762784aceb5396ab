"""Adds the faults of a baseline to each comparison with it, since a comparison shows only what has changed."""

from collections.abc import Sequence

from msgspec.structs import replace

from detector.assess.optics.observations import from_end_a, is_usable
from detector.assess.optics.visits import REPLACEMENTS, repair_times
from detector.model.findings import Comparison, Finding, FindingKind, Verdict
from detector.model.optics import OpticalEvidence, Repair, Retest
from detector.model.places import is_same_place
from detector.model.settings import DetectorSettings


def judged_traces(evidence: OpticalEvidence, settings: DetectorSettings) -> list[Retest]:
    """The judged baselines and the re-tests, oldest first, each with all of its faults and not only the new ones."""
    baselines = {each.baseline_id: each for each in evidence.judged_baselines}
    retests = (_judged(each, baselines.get(each.baseline_id), evidence.repairs, settings) for each in evidence.retests)
    return sorted((*baselines.values(), *retests), key=lambda each: (each.at, each.id))


def needs_limits(retest: Retest, baselines: Sequence[Retest]) -> bool:
    """Whether to judge a re-test by the limits: it has no baseline, is now the baseline, or its baseline is broken."""
    if retest.comparison is None or not (retest.current or is_usable(retest)):
        return True
    broken = (each.baseline_id for each in baselines if each.comparison and each.comparison.verdict is Verdict.BREAK)
    return retest.baseline_id in broken


def _judged(retest: Retest, baseline: Retest | None, repairs: Sequence[Repair], settings: DetectorSettings) -> Retest:
    if needs_limits(retest, [baseline] if baseline else []):
        by_limits = replace(retest, comparison=retest.limits)
        if is_usable(by_limits):
            return by_limits
    if not (comparison := retest.comparison):
        return retest
    if retest.current and comparison.unmeasured_end_m is not None and comparison.verdict is Verdict.INCONCLUSIVE:
        # The verdict is inconclusive only for the last connector, so the rest of the trace can be used.
        retest = replace(retest, comparison=(comparison := replace(comparison, verdict=Verdict.OK)))
    if not (baseline and baseline.comparison and retest.current and is_usable(retest)):
        return retest
    since = [each for each in repairs if baseline.at < each.at <= retest.at]
    length_m = baseline.comparison.length_m or 0.0
    for fault in baseline.comparison.findings:
        if repair_times(from_end_a(fault, baseline.strand.direction, length_m), since, REPLACEMENTS):
            continue
        if retest.offer and fault.over_limit and fault.over_limit.of_total:
            continue
        comparison = _with_fault(comparison, fault, settings)
    return replace(retest, comparison=comparison)


def _with_fault(comparison: Comparison, fault: Finding, settings: DetectorSettings) -> Comparison:
    changes = (*comparison.findings, *comparison.improvements)
    change = next((each for each in changes if not each.is_in_baseline and is_same_place(each, fault)), None)
    breaks = (each for each in comparison.findings if each.kind is FindingKind.BREAK)
    if (change and change.over_limit) or any(each.distance_m <= fault.distance_m for each in breaks):
        return comparison
    findings = [each for each in comparison.findings if each is not change]
    improvements = [each for each in comparison.improvements if each is not change]
    if change and change in comparison.findings and (limit := fault.over_limit):
        # Report only the change. If the baseline's fault was waived, the change is graded as if it were not there.
        excess_db = limit.excess_db + change.loss_db
        limit = replace(limit, excess_db=excess_db, baseline_db=fault.loss_db)
        worse = change if limit.waived or not limit.baseline_db else replace(change, over_limit=limit)
        return replace(comparison, findings=(*findings, worse))
    now = _changed(fault, change) if change else fault
    moved_db = -fault.loss_db
    if _is_fixed(fault, now, changes, settings):
        if not change or change in comparison.findings:
            return comparison
        # The loss that remains is normal for a joint, so it counts as part of the baseline's loss.
        moved_db = change.loss_db
        improvements.append(replace(change, is_in_baseline=True))
    else:
        findings.append(now)
    loss_db = comparison.baseline_loss_db
    return replace(
        comparison,
        verdict=Verdict.DRIFT if findings and comparison.verdict is Verdict.OK else comparison.verdict,
        findings=tuple(findings),
        improvements=tuple(improvements),
        baseline_loss_db=None if loss_db is None else loss_db + moved_db,
    )


def _changed(fault: Finding, change: Finding) -> Finding:
    rise_db = (fault.reflectance_change_db or 0.0) + (change.reflectance_change_db or 0.0)
    limit = fault.over_limit
    return replace(
        fault,
        added_loss_db=round(fault.loss_db + change.loss_db, 3),
        reflectance_db=change.reflectance_db or fault.reflectance_db,
        reflectance_change_db=rise_db if rise_db > 0 else None,
        new_reflection=change.new_reflection or (fault.new_reflection and (limit is not None or rise_db >= 0)),
    )


def _is_fixed(fault: Finding, now: Finding, changes: Sequence[Finding], settings: DetectorSettings) -> bool:
    if fault.kind is FindingKind.BREAK:
        return False
    if not (limit := fault.over_limit):
        reflects = now.new_reflection or (now.reflectance_change_db or 0.0) >= settings.reflection_db
        return now is not fault and not reflects and now.loss_db < settings.floor_db
    if limit.of_total:
        fall_db = -sum(each.loss_db for each in changes)
    elif fault.new_reflection:
        fall_db = (fault.reflectance_db or 0.0) - (now.reflectance_db or 0.0)
    else:
        fall_db = fault.loss_db - now.loss_db
    return fall_db > 0 and fall_db >= limit.excess_db
