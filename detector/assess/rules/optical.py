"""What traces and loss readings say about a link, and whether its light agrees."""

from collections import defaultdict

from detector.assess.evidence.context import LinkContext
from detector.assess.evidence.lanes import feeding_fibers
from detector.assess.evidence.light import WORTH_TELLING_DB
from detector.assess.indication import Indication, hint
from detector.assess.optics.observations import is_usable
from detector.assess.optics.proof import could_show_any_fault
from detector.model.actions import Action, ActionKind
from detector.model.assessment import Cause, Condition, Confidence, State
from detector.model.findings import FindingKind, Severity
from detector.model.optics import NOTHING_MEASURED, Retest
from detector.model.reasons.gaps import NoReceiveCord, UnusableRetest
from detector.model.reasons.notes import BaselineWaived, ChangeOnUnlitFibers, TraceBesideLight

_AGREE_WITHIN_SHARE = 0.4
"""Traced loss and lost light agree within this share, as an OTDR and a module fill a multimode fiber differently."""


def optical_indications(context: LinkContext) -> list[Indication]:
    if context.optics is NOTHING_MEASURED:
        return []
    return [each for rule in (_drift, _unlit_drift, _unusable, _unmeasured_end) if (each := rule(context))]


def _drift(context: LinkContext) -> Indication | None:
    findings, changes = context.lit_findings, context.lit_loss_changes
    if not findings and not changes:
        return None
    if not changes and all(each.is_waived for each in findings):
        return hint(Cause.FIBER, BaselineWaived(), min(each.first_seen for each in findings))
    findings = [each for each in findings if not each.is_waived]
    breaks = [each for each in findings if each.kind is FindingKind.BREAK]
    serious = [each for each in findings if each.severity is not Severity.WATCH and each not in breaks]
    holds = {
        Condition.BREAK: breaks,
        Condition.OVER_BUDGET: context.optics.is_over_budget,
        Condition.DRIFT: any(not each.reflective or each.loss_db >= 0.1 for each in serious)
        or any(each.severity is not Severity.WATCH for each in changes),
        Condition.REFLECTION: any(each.reflective for each in findings if each not in breaks),
    }
    conditions = tuple(condition for condition, held in holds.items() if held)
    is_serious = serious or holds[Condition.DRIFT] or holds[Condition.OVER_BUDGET]
    locate = Action(ActionKind.LOCATE_LOSS, fibers=tuple(sorted({each.fiber for each in changes})))
    return Indication(
        state=State.DOWN if breaks else State.DEGRADED if is_serious else State.WATCH,
        cause=Cause.FIBER,
        confidence=Confidence.HIGH if breaks else Confidence.MEDIUM if is_serious else Confidence.LOW,
        conditions=conditions,
        action=Action(ActionKind.REPAIR_FINDING, finding=(breaks or findings)[0]) if findings else locate,
        needs_retest=not findings,
        since=min([each.first_seen for each in findings] + [each.at for each in changes]),
    )


def _unlit_drift(context: LinkContext) -> Indication | None:
    lit = context.lit_findings
    unlit = [each for each in context.optics.findings if each not in lit]
    fibers = {fiber for each in unlit for fiber in each.fibers}
    fibers |= {each.fiber for each in context.optics.loss_changes if not context.link.may_light(each.fiber)}
    since = min((each.first_seen for each in unlit), default=None)
    return hint(Cause.FIBER, ChangeOnUnlitFibers(tuple(sorted(fibers))), since) if fibers else None


def _unusable(context: LinkContext) -> Indication | None:
    if not (unusable := context.optics.unusable):
        return None
    fibers = tuple(sorted({each.strand.fiber for each in unusable}))
    last = max(unusable, key=lambda each: (each.at, each.strand)).comparison
    reason = UnusableRetest(fibers, (last.why or last.verdict) if last else "")
    awaits = any(map(_has_unmeasured_end, unusable))
    action, conditions = Action(ActionKind.RETEST_FIBERS, fibers=fibers), (Condition.UNUSABLE_TRACE,)
    return Indication(State.UNKNOWN, reason, action, conditions, needs_retest=True, awaits_samples=awaits)


def _has_unmeasured_end(retest: Retest) -> bool:
    """Whether it left the last connector unmeasured. That connector's distance may be 0 m, seen from the other end."""
    return retest.comparison is not None and retest.comparison.unmeasured_end_m is not None


def _unmeasured_end(context: LinkContext) -> Indication | None:
    """Notes re-tests that left the last connector unmeasured. Most had no receive cord, and the light may settle it."""
    last = context.optical.last_retests
    unmeasured = (each for each in last if is_usable(each) and _has_unmeasured_end(each))
    fibers = tuple(sorted(filter(context.link.may_light, {each.strand.fiber for each in unmeasured})))
    return Indication(reason=NoReceiveCord(fibers), awaits_samples=True) if fibers else None


def trace_beside_light(context: LinkContext) -> Indication:
    """Compares the traced loss with the lost light, and reports the fiber that disagrees or else has lost most."""
    traced_db: defaultdict[int, float] = defaultdict(float)
    retests = (each for each in context.optical.retests if each.current and could_show_any_fault(each))
    traced_at = {each.strand.fiber: each.at for each in retests}
    for finding in context.optics.findings:
        for fiber in finding.fibers:
            traced_db[fiber] += finding.loss_db
            traced_at[fiber] = max(finding.last_seen, traced_at.get(fiber, finding.last_seen))
    repaired_at, pairs, awaits = context.last_repair_at, [], False
    for side, light in context.light.items():
        for lane, light_db in light.loss.db.items():
            fiber, *others = feeding_fibers(context.link, side, context.settings, [lane])
            if others or not (at := traced_at.get(fiber)) or (repaired_at and at < repaired_at):
                continue
            # A trace from before the light fell is of another state of the fiber.
            if lane in light.loss.lanes and light.loss.since and light.loss.since > at:
                continue
            larger_db = max(trace_db := traced_db[fiber], light_db)
            agree = abs(trace_db - light_db) <= max(WORTH_TELLING_DB, _AGREE_WITHIN_SHARE * larger_db)
            if larger_db < WORTH_TELLING_DB or (not agree and light_db < trace_db <= light.blind_db):
                continue
            # Connectors are cleaned for a re-test, so only light that was read after it is of the same glass.
            if light.read_at and light.read_at >= at:
                pairs.append(TraceBesideLight(fiber, context.device(side), lane, round(trace_db, 2), light_db, agree))
            else:
                awaits = True
    best = max(pairs, key=lambda each: (not each.agree, max(each.traced_db, each.light_db)), default=None)
    return Indication(reason=best, awaits_samples=awaits)
