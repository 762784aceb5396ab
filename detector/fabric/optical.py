"""What traces and loss readings say about a link, before the fabric is heard."""

from detector.assessment import Cause, Condition, Confidence, State
from detector.fabric.opinion import Opinion, Weight
from detector.findings import FindingKind, Severity
from detector.link_optics.proof import last_replaced_at
from detector.links import Link, Medium
from detector.optics import LinkFinding, LossChange, OpticalEvidence, OpticalState
from detector.wording import describe_distance, describe_fibers


def lit_findings(link: Link, optics: OpticalState) -> list[LinkFinding]:
    return [each for each in optics.findings if not link.lit_fibers or set(each.fibers) & set(link.lit_fibers)]


def lit_loss_changes(link: Link, optics: OpticalState) -> list[LossChange]:
    return [each for each in optics.loss_changes if not link.lit_fibers or each.fiber in link.lit_fibers]


def optical_opinions(link: Link, evidence: OpticalEvidence, optics: OpticalState) -> list[Opinion]:
    opinions = (_drift(link, optics), _dark_drift(link, optics), _unusable(optics), _coverage(link, evidence, optics))
    of_new_glass = (_offer(link, evidence, optics), _read_over_budget(evidence, optics))
    return [opinion for opinion in (*opinions, *of_new_glass) if opinion]


def repair_for(finding: LinkFinding) -> str:
    """The repair, and where to make it."""
    at_landmark = finding.landmark and not finding.landmark_offset_m
    place = (
        finding.landmark if at_landmark else f"{describe_distance(finding.distance_m)} from end {finding.measured_from}"
    )
    if finding.kind is FindingKind.CONNECTOR and finding.reflective:
        return f"Inspect and clean {place if at_landmark else f'the connector at {place}'}."
    repair = finding.repair.rstrip(".") or "inspect the fiber"
    return f"At {place}: {repair[0].lower()}{repair[1:]}."


def _drift(link: Link, optics: OpticalState) -> Opinion | None:
    findings, changes = lit_findings(link, optics), lit_loss_changes(link, optics)
    if not findings and not changes:
        return None
    breaks = [each for each in findings if each.kind is FindingKind.BREAK]
    serious = [each for each in findings if each.severity is not Severity.WATCH and each not in breaks]
    holds = {
        Condition.BREAK: breaks,
        Condition.OVER_BUDGET: (optics.budget_left_db or 0.0) < 0,
        Condition.DRIFT: any(not each.reflective or (each.added_loss_db or 0.0) >= 0.1 for each in serious)
        or any(each.severity is not Severity.WATCH for each in changes),
        Condition.REFLECTION: any(each.reflective for each in findings if each not in breaks),
    }
    conditions = tuple(condition for condition, held in holds.items() if held)
    is_serious = serious or holds[Condition.DRIFT] or holds[Condition.OVER_BUDGET]
    fibers = describe_fibers(each.fiber for each in changes)
    return Opinion(
        state=State.DOWN if breaks else State.DEGRADED if is_serious else State.WATCH,
        weight=Weight.BREAK if breaks else Weight.DRIFT,
        cause=Cause.FIBER,
        confidence=Confidence.HIGH if breaks else Confidence.MEDIUM if is_serious else Confidence.LOW,
        conditions=conditions,
        action=repair_for((breaks or findings)[0]) if findings else f"Re-test {fibers} with an OTDR to place the loss.",
        needs_retest=not findings,
        since=min([each.first_seen for each in findings] + [each.at for each in changes]),
    )


def _dark_drift(link: Link, optics: OpticalState) -> Opinion | None:
    lit = lit_findings(link, optics)
    dark = [each for each in optics.findings if each not in lit]
    fibers = {fiber for each in dark for fiber in each.fibers}
    fibers |= {each.fiber for each in optics.loss_changes if each not in lit_loss_changes(link, optics)}
    if not fibers:
        return None
    return Opinion(
        state=State.WATCH,
        weight=Weight.HINT,
        cause=Cause.FIBER,
        confidence=Confidence.LOW,
        reasons=(f"No light runs on {describe_fibers(fibers)}, so the change there does not affect traffic.",),
        since=min((each.first_seen for each in dark), default=None),
    )


def _unusable(optics: OpticalState) -> Opinion | None:
    if not optics.unusable:
        return None
    fibers = describe_fibers(each.strand.fiber for each in optics.unusable)
    last = max(optics.unusable, key=lambda each: (each.at, each.strand))
    why = last.comparison and (last.comparison.reason or last.comparison.verdict.value)
    return Opinion(
        state=State.UNKNOWN,
        weight=Weight.GAP,
        conditions=(Condition.UNUSABLE_TRACE,),
        reasons=(f"The last re-test of {fibers} could not be used: {str(why).rstrip('.')}.",),
        action=f"Re-test {fibers}.",
        needs_retest=True,
    )


def _offer(link: Link, evidence: OpticalEvidence, optics: OpticalState) -> Opinion | None:
    """After a replacement, a trace of the new glass is judged against the limits and offered as the baseline."""
    last = {each.strand: each for each in sorted(evidence.retests, key=lambda each: each.at) if each.current}
    replaced_at = last_replaced_at(evidence)
    offered = [each for each in last.values() if each.offer and not (replaced_at and each.at < replaced_at)]
    if not offered:
        return None
    if failing := [each.strand.fiber for each in offered if each.offer == "fail"]:
        reason = f"The new glass on {describe_fibers(failing)} fails its limits, so its trace is no fit baseline."
        if optics.findings or (link.lit_fibers and not set(failing) & set(link.lit_fibers)):
            return Opinion(reasons=(reason,))
        # No one joint need be over its limit for the whole to be.
        return _unplaced_fault(optics, reason, "See why with `fiberdrift baseline offers`, mend that, and test again.")
    fibers = describe_fibers(each.strand.fiber for each in offered)
    reason = f"The new glass on {fibers} is within its limits: take its trace with `fiberdrift baseline accept`."
    return Opinion(reasons=(reason,))


def _read_over_budget(evidence: OpticalEvidence, optics: OpticalState) -> Opinion | None:
    """A reading of new glass may have no commissioning reading to have risen from."""
    replaced_at, read_at = last_replaced_at(evidence), optics.last_reading_at
    if not (replaced_at and read_at) or read_at < replaced_at or optics.findings or optics.loss_changes:
        return None
    if (optics.budget_left_db or 0.0) >= 0 or (evidence.baseline_at and evidence.baseline_at >= read_at):
        return None
    return _unplaced_fault(optics, "The new glass is over the link's budget.", "Place the loss with an OTDR.")


def _unplaced_fault(optics: OpticalState, reason: str, action: str) -> Opinion:
    is_over = (optics.budget_left_db or 0.0) < 0
    return Opinion(
        state=State.DEGRADED if is_over else State.WATCH,
        weight=Weight.DRIFT if is_over else Weight.HINT,
        cause=Cause.FIBER,
        confidence=Confidence.MEDIUM,
        conditions=(Condition.OVER_BUDGET,) if is_over else (),
        reasons=(reason,),
        action=action,
    )


def _coverage(link: Link, evidence: OpticalEvidence, optics: OpticalState) -> Opinion | None:
    if link.medium is not Medium.FIBER:
        return None
    waiting = {each.strand.fiber for each in evidence.retests if each.comparison is None}
    # Another direction or wavelength of a fiber that has a baseline is a matter of coverage only.
    bare = waiting - {strand.fiber for strand in evidence.baselines}
    if link.lit_fibers and evidence.baselines:
        bare &= set(link.lit_fibers)
    reasons = (f"A re-test of {describe_fibers(bare or waiting)} is waiting for its baseline.",) if waiting else ()
    if evidence.baselines and not bare:
        return Opinion(reasons=reasons) if optics.awaiting_baseline else None
    return Opinion(
        state=State.UNKNOWN,
        conditions=(Condition.NO_BASELINE,),
        reasons=reasons or ("The link has no baseline.",),
        action="Import its commissioning traces with `fiberdrift baseline import`.",
    )
