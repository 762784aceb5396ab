"""Gaps in a link's evidence. Most of them keep it from being called healthy."""

from operator import attrgetter, itemgetter

from detector.assess.evidence import readings
from detector.assess.evidence.context import SIDES, LinkContext
from detector.assess.indication import Indication
from detector.model.actions import Action, ActionKind
from detector.model.assessment import Condition, State
from detector.model.fabric_evidence import PortEvidence
from detector.model.links import Medium, Side
from detector.model.reasons.gaps import (
    CountersStuck,
    ErrorsOfUnknownPort,
    NoBaseline,
    NoCounters,
    PollsRefused,
    PortSilent,
    PowerUnitUnknown,
    RetestAwaitsBaseline,
    UndatedErrors,
)
from detector.model.samples import PowerUnit
from detector.model.unused_polls import PollProblem
from detector.ports.gauges import falls_db, is_dark


def baseline_coverage(context: LinkContext) -> list[Indication]:
    """Reports missing baselines or counters. They make a link unknown only where its ports show nothing either."""
    link, evidence = context.link, context.optical
    is_measured = any(map(_is_measured, context.fabric.ports))
    awaits = any(port.undated_errors for port in context.fabric.ports)
    if link.medium is not Medium.FIBER:
        return [] if is_measured else [Indication(State.UNKNOWN, NoCounters(), awaits_samples=awaits)]
    waiting = {each.strand.fiber for each in evidence.retests if each.comparison is None}
    # Another direction or wavelength of a fiber that has a baseline is a matter of coverage only.
    bare = waiting - {strand.fiber for strand in evidence.baselines}
    if link.lit_fibers and evidence.baselines:
        bare &= set(link.lit_fibers)
    reason = RetestAwaitsBaseline(tuple(sorted(bare or waiting))) if waiting else None
    if evidence.baselines and not bare:
        return [Indication(reason=reason)] if context.optics.awaiting_baseline else []
    conditions, action = (Condition.NO_BASELINE,), Action(ActionKind.IMPORT_BASELINE)
    if is_measured:
        return [Indication(conditions=conditions, reason=reason, action=action if reason else None)]
    return [Indication(State.UNKNOWN, reason or NoBaseline(), action, conditions, awaits_samples=awaits)]


def _is_measured(port: PortEvidence) -> bool:
    """Whether it gives something that would show a fault. A state alone does not, nor errors of unknown age."""
    health = port.health
    has_ber = port.sample is not None and port.sample.raw_ber is not None
    return (health.has_counters and not port.undated_errors) or has_ber or bool(health.rx and not is_dark(health.rx))


def coverage_indications(context: LinkContext) -> list[Indication]:
    gaps = [gap for side in SIDES if (gap := _refusal(context, side))] if context.fabric.refused else []
    for side in SIDES:
        if ports := context.fabric.at(side):
            gaps += _at_end(context, side, ports)
        elif context.fabric.unmatched and (gap := _errors_under_another_name(context, side)):
            gaps.append(gap)
    return gaps


def _errors_under_another_name(context: LinkContext, side: Side) -> Indication | None:
    """The gap at an end with no samples, which many sites' hosts are, while unmatched errors may be its own."""
    end, since = context.link.end(side), context.now - context.window
    for each in context.fabric.unmatched:
        if end and each.last_at > since and each.may_be_at(end):
            reason = ErrorsOfUnknownPort(f"{each.device}:{each.port}", str(end))
            action = Action(ActionKind.NAME_PORT, reason.reported_port, devices=(each.device,))
            return Indication(State.UNKNOWN, reason, action, look_again_at=each.last_at + context.window)
    return None


def _refusal(context: LinkContext, side: Side) -> Indication | None:
    """The gap at an end whose polls are refused. The other end cannot fill it, as each counts what it receives."""
    runs = [run for end, run in context.fabric.refused if end is side]
    counting = {
        port.source
        for port in context.fabric.at(side)
        if port.health.has_counters and not (port.health.counters_stale or context.is_stale(port.seen_at))
    }
    if not runs or counting - {run.source for run in runs}:
        return None
    run = max(runs, key=lambda each: each.last_at)
    device, is_ahead = context.device(side), run.problem is PollProblem.AHEAD
    reason = PollsRefused(run.source, device, context.port(side), run.first_at, is_ahead)
    conditions = (
        (Condition.STALE_FEED, Condition.REFUSED_POLLS) if context.now < run.lapses_at else (Condition.STALE_FEED,)
    )
    action = Action(ActionKind.CHECK_CLOCK, devices=(device,))
    return Indication(State.UNKNOWN, reason, action, conditions, look_again_at=run.lapses_at)


def _at_end(context: LinkContext, side: Side, ports: list[PortEvidence]) -> list[Indication]:
    name, live, gaps = context.port(side), [port for port in ports if not context.is_stale(port.seen_at)], []
    if stuck := {counter for port in live or ports for counter in port.health.stuck}:
        counters, clear = CountersStuck(name, tuple(sorted(stuck))), Action(ActionKind.CLEAR_COUNTERS, name)
        gaps.append(Indication(State.UNKNOWN, counters, clear, (Condition.STUCK_COUNTER,)))
    counting = [port for port in live if port.health.has_counters]
    if not live or (counting and all(port.health.counters_stale for port in counting)):
        newest = max(counting or ports, key=attrgetter("seen_at"))
        silent = PortSilent(name, (newest.counted_at if live else None) or newest.seen_at, bool(live))
        action = Action(ActionKind.CHECK_COLLECTOR, devices=(context.device(side),), source=newest.source)
        gaps.append(Indication(State.UNKNOWN, silent, action, (Condition.STALE_FEED,)))
    if not stuck and all(undated := [port.undated_errors for port in ports]):
        gaps.append(Indication(reason=UndatedErrors(name, max(undated)), awaits_samples=bool(live)))
    return gaps


def unsettled_unit(context: LinkContext) -> list[Indication]:
    """Reports a fall whose size depends on whether a source's values are milliwatts or dBm."""
    for port in (each for each in context.fabric.ports if each.health.power_unit is PowerUnit.ASSUMED_MW):
        for reading in filter(None, (readings.newest([port], port.side, way) for way in readings.WAYS)):
            falls = falls_db(reading.first_levels, reading.gauge.levels)
            lane, if_mw_db = max(falls.items(), key=itemgetter(1), default=(0, 0.0))
            if if_mw_db >= context.settings.light_loss_db:
                device, if_dbm_db = context.device(port.side), reading.falls_if_dbm(reading.first_levels)[lane]
                reason = PowerUnitUnknown(port.source, device, reading.way, lane, if_mw_db, if_dbm_db)
                return [Indication(State.UNKNOWN, reason, Action(ActionKind.READ_POWER_UNIT, context.port(port.side)))]
    return []
