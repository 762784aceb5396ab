"""Whether work on a link has cured it. One with a new cord or trunk is healthy only once a measurement shows that."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec.structs import replace

from detector.assess.evidence.context import LinkContext
from detector.assess.evidence.lanes import feeding_fibers
from detector.assess.evidence.light import WORTH_TELLING_DB
from detector.assess.indication import Indication
from detector.assess.optics.visits import is_of_old_glass, last_replaced_at
from detector.model.actions import Action, ActionKind
from detector.model.assessment import Cause, Condition, Confidence, State
from detector.model.drift import LevelChange, Signal, WorkEffect
from detector.model.links import Medium
from detector.model.optics import PAPERWORK_WITHIN
from detector.model.reasons import Reason
from detector.model.reasons.gaps import ReplacementUnmeasured
from detector.model.reasons.notes import AfterWork, NewGlass
from detector.model.repair_proof import unproved_by_light

_SHOWN_FOR = timedelta(days=7)


def work_outcomes(context: LinkContext) -> Iterator[Indication]:
    for effect in filter(None, (_repair_effect(context), context.history.learned.swap)):
        if context.now < (until := effect.at + _SHOWN_FOR):
            reason = AfterWork(context.port(effect.level.side), effect, effect.side and context.port(effect.side))
            yield Indication(reason=reason, look_again_at=until)


def _repair_effect(context: LinkContext) -> WorkEffect | None:
    """What the last repair did: from the gauges, until the series have some hours on either side of it."""
    if not (at := context.last_repair_at):
        return None
    if (effect := context.history.learned.repair) and effect.at == at:
        return effect
    within_db = context.recovered_within_db
    levels = [
        LevelChange(side, Signal.LOSS, lane, round(before_db, 2), round(after_db, 2), limit=within_db, usual=0.0)
        for side, light in context.light.items()
        if light.read_at and light.read_at > at
        for lane, (before_db, after_db) in light.across_repair_db.items()
        if before_db >= WORTH_TELLING_DB
    ]
    worst = max(levels, key=lambda each: (max(each.after, within_db), each.before), default=None)
    return WorkEffect(at, worst, worked=worst.after <= within_db) if worst else None


def new_part_indications(context: LinkContext) -> list[Indication]:
    if not (context.optical.retests or context.optical.repairs):
        return []
    return [each for rule in (_offer, _read_over_budget, _unproved, _light_awaited) if (each := rule(context))]


def _offer(context: LinkContext) -> Indication | None:
    """Reports how traces of replaced fiber, which are offered as its baselines, stand against the limits."""
    evidence = context.optical
    offered = [each for each in evidence.last_retests if each.offer and not is_of_old_glass(each.at, evidence.repairs)]
    for grade in ("fail", "marginal", "pass"):
        if fibers := tuple(sorted({each.strand.fiber for each in offered if each.offer == grade})):
            reason = NewGlass(grade, fibers)
            # The total can be over its limit while every joint is within its own.
            is_unplaced = grade == "fail" and not context.optics.findings and any(map(context.link.may_light, fibers))
            return (
                _unplaced_fault(context, reason, ActionKind.MEND_REPLACEMENT)
                if is_unplaced
                else Indication(reason=reason)
            )
    return None


def _read_over_budget(context: LinkContext) -> Indication | None:
    """A loss reading over the budget after a replacement. It may have no earlier reading to be compared with."""
    evidence, optics = context.optical, context.optics
    replaced_at, read_at = last_replaced_at(evidence.repairs), optics.last_reading_at
    if not (replaced_at and read_at) or read_at < replaced_at or optics.findings or optics.loss_changes:
        return None
    if not optics.is_over_budget or (evidence.baseline_at and evidence.baseline_at >= read_at):
        return None
    return _unplaced_fault(context, NewGlass("over_budget"), ActionKind.LOCATE_LOSS)


def _unplaced_fault(context: LinkContext, reason: Reason, action: ActionKind) -> Indication:
    fault = Indication(State.DEGRADED, reason, Action(action), (Condition.OVER_BUDGET,), Cause.FIBER, Confidence.MEDIUM)
    return fault if context.optics.is_over_budget else replace(fault, state=State.WATCH, conditions=(), is_hint=True)


def _unproved(context: LinkContext) -> Indication | None:
    if context.link.medium is not Medium.FIBER or not (replaced_at := last_replaced_at(context.optical.repairs)):
        return None
    fibers = context.optics.unproved_fibers
    light_db = loss_since_repair_db(context)
    unproved = tuple(sorted(unproved_by_light(fibers, context.optics, light_db, context.recovered_within_db)))
    if not unproved and (fibers or not context.optical.baselines or _was_seen_working(context, replaced_at)):
        return None
    reason, action = ReplacementUnmeasured(unproved, replaced_at), Action(ActionKind.RETEST_FIBERS, fibers=unproved)
    return Indication(
        State.UNKNOWN, reason, action, (Condition.UNPROVED_REPAIR,), needs_retest=True, awaits_samples=True
    )


def loss_since_repair_db(context: LinkContext) -> dict[int, float]:
    if not (repaired_at := context.last_repair_at):
        return {}
    return {
        fiber: into.loss.worst_db
        for side, into in context.light.items()
        if into.loss.db and into.read_at and into.read_at > repaired_at
        for fiber in feeding_fibers(context.link, side, context.settings)
    }


def _light_awaited(context: LinkContext) -> Indication | None:
    """Asks for the next sample after a repair. Light that is already back would not trigger an assessment itself."""
    repaired_at = context.last_repair_at
    if not repaired_at or not (context.optics.findings or context.optics.loss_changes):
        return None
    is_unread = any(into.read_at and into.read_at <= repaired_at for into in context.light.values())
    return Indication(awaits_samples=True) if is_unread else None


def _was_seen_working(context: LinkContext, since: datetime) -> bool:
    """Whether there is any measurement or sample since then, which is proof enough if the old part had no fault."""
    measured_at = context.optics.last_measured_at
    return (
        bool(measured_at and measured_at >= since - PAPERWORK_WITHIN)
        or bool(context.optical.baseline_at and context.optical.baseline_at >= since)
        or any(port.seen_at > since and port.health.up is not False for port in context.fabric.ports)
    )
