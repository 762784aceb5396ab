"""What traces and loss readings say about a link, without its counters and light levels."""

from detector.assess.evidence.context import LinkContext
from detector.assess.indication import Indication, hint
from detector.assess.optics.observations import is_usable
from detector.model.actions import Action, ActionKind
from detector.model.assessment import Cause, Condition, Confidence, State
from detector.model.findings import FindingKind, Severity
from detector.model.optics import NOTHING_MEASURED, LinkFinding, LossChange
from detector.model.reasons.gaps import NoReceiveCord, UnusableRetest
from detector.model.reasons.notes import BaselineWaived, ChangeOnUnlitFibers


def lit_findings(context: LinkContext) -> list[LinkFinding]:
    return [each for each in context.optics.findings if any(map(context.link.may_light, each.fibers))]


def lit_loss_changes(context: LinkContext) -> list[LossChange]:
    return [each for each in context.optics.loss_changes if context.link.may_light(each.fiber)]


def optical_indications(context: LinkContext) -> list[Indication]:
    if context.optics is NOTHING_MEASURED:
        return []
    return [each for rule in (_drift, _unlit_drift, _unusable, _unmeasured_end) if (each := rule(context))]


def _drift(context: LinkContext) -> Indication | None:
    findings, changes = lit_findings(context), lit_loss_changes(context)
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
    lit = lit_findings(context)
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
    reason = UnusableRetest(fibers, str(last and (last.reason or last.verdict)))
    awaits = any(each.comparison and each.comparison.unmeasured_end_m for each in unusable)
    action, conditions = Action(ActionKind.RETEST_FIBERS, fibers=fibers), (Condition.UNUSABLE_TRACE,)
    return Indication(State.UNKNOWN, reason, action, conditions, needs_retest=True, awaits_samples=awaits)


def _unmeasured_end(context: LinkContext) -> Indication | None:
    """Most such re-tests simply had no receive cord, so this is a note. The link's next light may settle it."""
    last = context.optical.last_retests
    unmeasured = (each for each in last if is_usable(each) and each.comparison and each.comparison.unmeasured_end_m)
    fibers = tuple(sorted(filter(context.link.may_light, {each.strand.fiber for each in unmeasured})))
    return Indication(reason=NoReceiveCord(fibers), awaits_samples=True) if fibers else None
