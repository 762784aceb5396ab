"""A module that is overheated, or that has reported a fault of its own to the kernel."""

from collections.abc import Iterator

from detector.assess.evidence.context import LinkContext
from detector.assess.evidence.suppressions import TOGETHER
from detector.assess.indication import Indication, Symptom, blame
from detector.model.actions import Action, ActionKind
from detector.model.assessment import Condition, Confidence
from detector.model.fabric_evidence import UP_KINDS
from detector.model.reasons import Reason
from detector.model.reasons.symptoms import ModuleFaultLogged, ModuleOverheated


def find_module_fault(context: LinkContext, outage: Symptom | None) -> Symptom | None:
    """A module fault with no work since. A logged one lasts for the error window, or while the link stays down."""
    for fault in _faults(context):
        if isinstance(logged := fault.reason, ModuleFaultLogged):
            is_recent = logged.at > context.now - context.window
            is_of_outage = outage and abs(logged.at - outage.since) <= TOGETHER
            if not logged.port or not (is_recent or is_of_outage) or _has_recovered(context, logged):
                continue
        if all(at <= fault.seen_at for at in context.work_times):
            return fault
    return None


def faulty_module_behind(context: LinkContext, symptom: Symptom) -> Indication | None:
    """Blames a module for a symptom. A line that names no port counts only if the link's trouble came with it."""
    spans = [(symptom.since, symptom.since), *((burst.start, burst.end) for burst in symptom.bursts)]
    for fault in sorted(_faults(context), key=_is_unplaced):
        if symptom.condition is Condition.MODULE_FAULT and fault.since != symptom.since:
            continue
        logged = fault.reason if isinstance(fault.reason, ModuleFaultLogged) else None
        slack = TOGETHER if _is_unplaced(fault) else context.window
        if not logged or any(start - slack <= fault.since <= end + slack for start, end in spans):
            side, is_heat = fault.near_end, not logged or logged.is_heat
            confidence = Confidence.LOW if _is_unplaced(fault) else Confidence.HIGH if is_heat else Confidence.MEDIUM
            cool = Action(ActionKind.CHECK_COOLING, context.port(side))
            action = cool if is_heat else context.unplug(ActionKind.RESEAT_MODULE, side)
            return blame(context.module_cause, confidence, action, fault.reason)
    return None


def unplaced_fault(context: LinkContext) -> Reason | None:
    """A recent fault that names no port. It is noted on every link of the host, since it may belong to any of them."""
    recent = (each for each in _faults(context) if each.since > context.now - context.window)
    return next((each.reason for each in recent if _is_unplaced(each)), None)


def _faults(context: LinkContext) -> Iterator[Symptom]:
    """Yields the overheated modules, then the logged faults, newest first."""
    for port in context.fabric.ports:
        if heat := port.health.overheating:
            hot = ModuleOverheated(context.port(port.side), heat.since, heat.peak_c, heat.alarm_c)
            yield Symptom(Condition.MODULE_FAULT, hot, heat.since, port.seen_at, port.side, awaits_samples=True)
    for line in reversed(context.fabric.events):
        if line.event.kind == "module_fault":
            at, is_heat = line.event.at, "high temperature" in line.event.line.lower()
            name = context.port(line.side) if line.names_port else None
            logged = ModuleFaultLogged(context.device(line.side), name, at, is_heat)
            yield Symptom(Condition.MODULE_FAULT, logged, at, at, line.side, awaits_samples=True)


def _is_unplaced(fault: Symptom) -> bool:
    return isinstance(fault.reason, ModuleFaultLogged) and not fault.reason.port


def _has_recovered(context: LinkContext, fault: ModuleFaultLogged) -> bool:
    """Whether it has worked since, as a module that was pushed in slowly does. Heat will return, so never counts."""
    back = (each.event.at for each in context.logged("module_plugged", *UP_KINDS))
    ups = (port.up_at for port in context.fabric.ports if port.up_at)
    return not fault.is_heat and any(moment > fault.at for moment in (*back, *ups))
