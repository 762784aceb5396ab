"""What is behind a symptom. The rules are tried in the order of `diagnose`, and the first that fits decides."""

from datetime import datetime, timedelta
from typing import Literal

from msgspec.structs import replace

from detector.assess.evidence.context import Light, LinkContext
from detector.assess.evidence.lanes import feeding_fibers
from detector.assess.evidence.readings import lanes_past
from detector.assess.indication import Indication, Symptom, blame
from detector.assess.optics.proof import could_show_any_fault
from detector.assess.symptoms.module_faults import faulty_module_behind
from detector.model.actions import Action, ActionKind
from detector.model.assessment import Cause, Condition, Confidence
from detector.model.drift import LIGHT_SIGNALS, Signal
from detector.model.findings import FindingKind, Severity
from detector.model.links import Medium, Side
from detector.model.port_health import Burst
from detector.model.reasons.causes import (
    AgeingLaser,
    CableWithoutFiber,
    CleanRetest,
    FailingLaser,
    FailingReceiver,
    NoFreshTrace,
    OldFinding,
)
from detector.model.reasons.notes import StoppedAfterWork
from detector.model.reasons.symptoms import BiasRise
from detector.model.samples import Counter
from detector.ports.bursts import past_limit
from detector.ports.gauges import LIGHT_STEPS

_RECENT = timedelta(days=3)
"""A finding last seen more than this long before the trouble began is old, and may not be all that is wrong."""
_PLUGGED_BACK_IN = timedelta(minutes=2)


def diagnose(context: LinkContext, symptom: Symptom) -> Indication:
    return (
        # An overheated module dims its lasers and drops its link, so it comes first.
        faulty_module_behind(context, symptom)
        or cable_at_fault(context)
        or _failing_laser(context, symptom)
        or _traced_fault(context, symptom)
        or _clean_trace(context, symptom)
        or _shared_part(context, symptom)
        or _failing_receiver(context, symptom)
        or _untraced(context, symptom)
    )


def stopped_after_work(context: LinkContext, symptom: Symptom) -> StoppedAfterWork | None:
    """The reason to give for errors or drops that have not recurred since a repair or a clean re-test.

    A re-test counts because technicians clean the connectors before they test.
    """
    if not symptom.bursts or _stuck_end(context, symptom):
        return None
    traced_at = _fresh_clean_trace(context, symptom)
    worked_at = max([at for at in (traced_at, *context.work_times) if at and at >= symptom.since], default=None)
    is_read_since = worked_at and symptom.seen_at > max(worked_at, symptom.bursts[-1].end)
    if not (worked_at and is_read_since) or _shows_after(context, symptom, worked_at):
        return None
    port = context.port(symptom.receiver) if symptom.receiver else None
    return StoppedAfterWork(port, worked_at, was_retest=worked_at == traced_at)


def _shows_after(context: LinkContext, symptom: Symptom, moment: datetime) -> bool:
    if not symptom.bursts:
        return symptom.seen_at >= moment + _PLUGGED_BACK_IN
    later = [burst for burst in symptom.bursts if burst.start >= moment or _mostly_after(burst, moment, symptom)]
    return bool(later) if symptom.condition is Condition.FLAPPING else past_limit(later, context.settings)


def _mostly_after(burst: Burst, moment: datetime, symptom: Symptom) -> bool:
    """Whether the newest burst lies mostly after the moment. Polls may be hours apart, so it may span a repair."""
    return burst.end == symptom.seen_at and burst.end - moment >= max(moment - burst.start, _PLUGGED_BACK_IN)


def _fibers_behind(context: LinkContext, symptom: Symptom) -> tuple[int, ...]:
    """The fibers that feed the symptom's lanes. Without an application, those of them that have a baseline."""
    link, settings = context.link, context.settings
    fibers = {fiber for side in symptom.receivers for fiber in feeding_fibers(link, side, settings, symptom.lanes)}
    known = {strand.fiber for strand in context.optical.baselines}
    return tuple(sorted(fibers if context.link.lit_fibers or not fibers & known else fibers & known))


def _fresh_clean_trace(context: LinkContext, symptom: Symptom) -> datetime | None:
    """When the last of the fibers behind a symptom was re-tested, if all were, since it began, and all are clean."""
    fibers = set(_fibers_behind(context, symptom))
    if any(fibers & set(finding.fibers) for finding in context.optics.findings):
        return None
    traced = {
        retest.strand.fiber: retest.at
        for retest in sorted(context.optical.retests, key=lambda retest: retest.at)
        if retest.strand.fiber in fibers and retest.at >= symptom.since and could_show_any_fault(retest)
    }
    return max(traced.values()) if traced.keys() == fibers else None


def _stuck_end(context: LinkContext, symptom: Symptom) -> Side | None:
    """The end whose counter showed the symptom and is now saturated, so that it only seems to have stopped."""
    is_of_drops = symptom.condition is Condition.FLAPPING
    for port in context.fabric.ports:
        ends = {burst.end for burst in port.health.bursts}
        showed_it = port.side in symptom.receivers and any(burst.end in ends for burst in symptom.bursts)
        if showed_it and any((each is Counter.LINK_DOWNED) is is_of_drops for each in port.health.stuck):
            return port.side
    return None


def cable_at_fault(context: LinkContext) -> Indication | None:
    """Blames a copper or active cable, which has no connector to clean and no module to swap. None for fiber."""
    if context.link.medium is Medium.FIBER:
        return None
    why = CableWithoutFiber(context.link.medium)
    return blame(context.module_cause, Confidence.MEDIUM, context.unplug(ActionKind.RESEAT_CABLE), why)


def _failing_laser(context: LinkContext, symptom: Symptom) -> Indication | None:
    """Blames the far laser if its power falls or its bias rises. A worn one draws more current until it cannot."""
    found = []
    for side in symptom.receivers:
        light, port = context.light[side], context.port(side.other)
        ageing = {each.baseline.lane for each in context.history.learned.drifting(side.other, Signal.BIAS)}
        fading = set(light.fade.lanes) - set(light.loss.lanes)
        fading |= ageing if isinstance(symptom.reason, BiasRise) else set()
        if symptom.is_on(fading):
            power_holds, replace_it = not light.fade.lanes, context.unplug(ActionKind.REPLACE_MODULE, side.other)
            failing = FailingLaser(port, may_be_off=not symptom.receiver)
            why = AgeingLaser(port, power_holds) if ageing & fading else failing
            found.append(
                blame(Cause.TRANSCEIVER, Confidence.MEDIUM if power_holds else Confidence.HIGH, replace_it, why)
            )
    # Some modules turn their lasers off when the link is down, and two do not fail at once.
    return found[0] if len(found) == 1 else None


def _traced_fault(context: LinkContext, symptom: Symptom) -> Indication | None:
    fibers = set(_fibers_behind(context, symptom))
    findings = [each for each in context.lit_findings if not symptom.receiver or fibers & set(each.fibers)]
    is_fresh = any(each.last_seen >= symptom.since - _RECENT for each in findings)
    if not is_fresh and symptom.condition in (Condition.PORT_DOWN, Condition.FLAPPING, Condition.REDUCED_RATE):
        findings = [each for each in findings if each.kind is FindingKind.BREAK]
    if findings:
        is_serious = findings[0].severity is not Severity.WATCH
        # It gains a step for a serious finding, and one for a finding that is fresh or on the symptom's own lane.
        confidence = list(Confidence)[is_serious + (is_fresh or bool(symptom.lanes))]
        why = None if is_fresh else OldFinding(findings[0].last_seen)
        repair = Action(ActionKind.REPAIR_FINDING, finding=findings[0])
        return blame(Cause.FIBER, confidence, repair, why, needs_retest=not is_fresh)
    if changed := tuple(each.fiber for each in context.lit_loss_changes if each.fiber in fibers):
        clean = clean_all_connectors(context, symptom.near_end)
        return blame(Cause.FIBER, Confidence.MEDIUM, clean, NoFreshTrace(changed), needs_retest=True)
    return None


def _clean_trace(context: LinkContext, symptom: Symptom) -> Indication | None:
    if not (traced_at := _fresh_clean_trace(context, symptom)):
        return None
    goes_on = _shows_after(context, symptom, traced_at)
    clean = CleanRetest(_fibers_behind(context, symptom), traced_at, goes_on)
    if not goes_on:
        stuck = _stuck_end(context, symptom)
        wait = (
            Action(ActionKind.CLEAR_COUNTERS_AND_WAIT, context.port(stuck))
            if stuck
            else Action(ActionKind.AWAIT_SAMPLES)
        )
        return blame(Cause.UNDETERMINED, Confidence.LOW, wait, clean, awaits_samples=True)
    confidence = Confidence.HIGH if symptom.condition is Condition.ERRORS else Confidence.MEDIUM
    return blame(Cause.TRANSCEIVER, confidence, context.unplug(ActionKind.TRY_EACH_MODULE, symptom.near_end), clean)


def _shared_part(context: LinkContext, symptom: Symptom) -> Indication | None:
    shared = context.history.shared_fall
    if not shared or not _losing_light(context, symptom):
        return None
    inspect = Action(ActionKind.INSPECT_ROUTE, element=shared.element)
    return blame(Cause.FIBER, Confidence.MEDIUM, inspect, shared, needs_retest=True)


def _failing_receiver(context: LinkContext, symptom: Symptom) -> Indication | None:
    """Blames the receiver if its BER keeps rising under steady light. Reflecting dirt would raise it only once."""
    learned, side = context.history.learned, symptom.receiver
    if not side or not any(each.per_day for each in learned.drifting(side, Signal.BER)):
        return None
    arriving = [each for each in learned.baselines if each.side is side and each.signal in LIGHT_SIGNALS]
    light = context.light[side]
    has_dimmed = light.loss.lanes or light.fade.lanes or any(each.change > each.limit for each in arriving)
    # A coarse reading may hide a whole decibel.
    if not arriving or has_dimmed or max(each.limit for each in arriving) > context.settings.light_loss_db:
        return None
    why = FailingReceiver(context.port(side))
    return blame(Cause.TRANSCEIVER, Confidence.LOW, context.unplug(ActionKind.TRY_EACH_MODULE, side), why)


def _loss_pattern(context: LinkContext) -> Literal["dirt", "bend"] | None:
    """Tells dirt, which dims a few fibers, from a bend, which dims all. Showing a bend takes both ends' light."""
    losses = [each.loss for each in context.light.values() if each.loss.db]
    half_db = max(each.worst_db for each in losses) / 2
    if any(2 * len(lanes_past(each.db, half_db)) <= len(each.db) for each in losses):
        return "dirt"
    return "bend" if len(losses) == len(Side) else None


def _untraced(context: LinkContext, symptom: Symptom) -> Indication:
    """Diagnoses from the light alone, where there is no trace to go by, and asks for a re-test."""
    arriving, losing = [context.light[side] for side in symptom.receivers], _losing_light(context, symptom)
    fibers, clean = _fibers_behind(context, symptom), clean_all_connectors(context, symptom.near_end)
    if any(each.far_is_known for each in losing):
        is_down = symptom.condition is Condition.PORT_DOWN
        pattern = None if is_down or not context.history.learned.light_fell_at else _loss_pattern(context)
        why = NoFreshTrace(fibers, "blocked" if is_down else pattern)
        action = Action(ActionKind.INSPECT_ROUTE) if pattern == "bend" else clean
        return blame(Cause.FIBER, Confidence.MEDIUM, action, why, needs_retest=True)
    why = NoFreshTrace(fibers)
    if not losing and all(each.loss.db and each.far_is_known for each in arriving):
        # A loss too small to report by itself counts when it is on the lane that has the errors.
        lane_db = max((arriving[0].loss.db.get(lane, 0.0) for lane in symptom.lanes), default=0.0)
        if lane_db >= context.settings.light_loss_db / 2:
            return blame(Cause.FIBER, Confidence.LOW, clean, replace(why, lane_loss_db=lane_db), needs_retest=True)
        if all(each.loss.worst_db < LIGHT_STEPS.low_db for each in arriving):
            why = replace(why, light="steady")
    awaits = bool(losing) and any(port.health.tx for port in context.fabric.ports)
    return blame(Cause.UNDETERMINED, Confidence.LOW, clean, why, needs_retest=True, awaits_samples=awaits)


def _losing_light(context: LinkContext, symptom: Symptom) -> list[Light]:
    arriving = (context.light[side] for side in symptom.receivers)
    return [each for each in arriving if symptom.is_on(each.loss.lanes + each.under_siblings.lanes)]


def clean_all_connectors(context: LinkContext, near: Side) -> Action:
    """The action for a fault that no trace has placed: clean every connector, starting at the `near` end."""
    landmarks = sorted(context.link.landmarks, key=lambda each: each.distance_m)
    in_order = tuple(landmarks if near is Side.A else reversed(landmarks))
    serious = (each for each in context.lit_findings if each.severity is not Severity.WATCH and not each.is_waived)
    clean = context.unplug(ActionKind.CLEAN_ALL_CONNECTORS, near)
    return replace(clean, landmarks=in_order, finding=next(serious, None))
