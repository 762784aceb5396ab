"""From a link's evidence to its state, its cause, and its reasons."""

from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter

from msgspec.structs import replace

from detector.assess.analysis import FabricAnalysis, analyse_fabric
from detector.assess.evidence.context import SIDES, Evidence, LinkContext
from detector.assess.evidence.lanes import with_own_channels
from detector.assess.evidence.last_connector import with_last_connectors_settled
from detector.assess.evidence.light import NO_LIGHT_READ, light_into
from detector.assess.evidence.suppressions import find_suppressions
from detector.assess.indication import Indication
from detector.assess.optics import judge_optics
from detector.assess.rules.gaps import baseline_coverage, coverage_indications
from detector.assess.rules.optical import optical_indications
from detector.assess.rules.repairs import loss_since_repair_db, new_part_indications
from detector.assess.symptoms.errors import errors_per_hour, past_episodes
from detector.model.assessment import Assessment, Cause, Condition, FecMargin, State
from detector.model.fabric_settings import FabricSettings
from detector.model.links import Medium, Stage
from detector.model.reasons import Reason
from detector.model.reasons.gaps import LinkRetired
from detector.model.settings import DetectorSettings
from detector.ports.fec import spare_symbols, uncorrectable_ratio

_STATE_ORDER = {state: place for place, state in enumerate(State)}.__getitem__
_CONDITION_ORDER = {condition: place for place, condition in enumerate(Condition)}.__getitem__
_NO_CAUSE = Indication()
_NO_LIGHT = dict.fromkeys(SIDES, NO_LIGHT_READ)
_REASONS_BEFORE_CAUSE = 2
"""The most reasons that come before the one for the cause, since a page has room for three."""


def link_context(
    evidence: Evidence, now: datetime, detector: DetectorSettings, fabric: FabricSettings, recovered_within_db: float
) -> LinkContext:
    link = evidence.link
    # A cable map that names no medium means fiber, so a module that says it is a cable knows better.
    if (medium := evidence.fabric.medium) and link.medium is Medium.FIBER:
        link = replace(link, medium=medium)
    ports, events = evidence.fabric.ports, evidence.fabric.events or evidence.fabric.windows
    context = LinkContext(
        link,
        evidence.optical,
        with_own_channels(link, evidence.fabric, fabric),
        evidence.history,
        optics=judge_optics(link, evidence.optical, detector),
        now=now,
        settings=fabric,
        recovered_within_db=recovered_within_db,
        has_light=bool(evidence.history.learned.drifts or [port for port in ports if port.health.rx or port.health.tx]),
        has_events=bool(events or [port for port in ports if port.health.all_bursts or port.health.down_since]),
        light=_NO_LIGHT,
    )
    if context.has_light:
        context = replace(context, light={side: light_into(context, side) for side in SIDES})
    if context.has_events:
        context = replace(context, suppressions=find_suppressions(context))
    if not evidence.optical.retests or (optical := with_last_connectors_settled(context)) is evidence.optical:
        return context
    return replace(context, optical=optical, optics=judge_optics(link, optical, detector))


def assess(context: LinkContext) -> Assessment:
    if context.link.stage is Stage.RETIRED:
        return Assessment(state=State.UNKNOWN, reasons=(LinkRetired(),))
    return conclude(context, analyse_fabric(context))


def conclude(context: LinkContext, analysis: FabricAnalysis) -> Assessment:
    indications = analysis.indications + coverage_indications(context) + optical_indications(context)
    indications += baseline_coverage(context) + new_part_indications(context)
    # The sort is stable, so the fabric's indications keep their order: down, errors, flaps, light.
    ranked = sorted(
        [each for each in indications if each.cause or each.action], key=Indication.precedence, reverse=True
    )
    lead = next((each for each in ranked if each.cause), _NO_CAUSE)
    worst_first = sorted(indications, key=lambda each: _STATE_ORDER(each.state))
    due = [at for each in indications if (at := each.look_again_at) and at > context.now]
    must_unplug = lead.cause is not Cause.NOT_OPTICAL and (lead.hurts_traffic or lead.is_trend)
    # A link whose break is already located needs a repair, and no further trace.
    may_ask_retest = [lead] if Condition.BREAK in lead.conditions else indications
    assessment = Assessment(
        state=worst_first[0].state if worst_first else State.HEALTHY,
        cause=lead.cause,
        confidence=lead.confidence,
        conditions=tuple(sorted({held for each in indications for held in each.conditions}, key=_CONDITION_ORDER)),
        reasons=_reasons(worst_first, lead),
        action=lead.action or next((each.action for each in ranked if each.action), None),
        optics=context.optics,
        has_fiber=context.link.medium is Medium.FIBER,
        needs_retest=any(each.needs_retest for each in may_ask_retest),
        drain_hosts=context.hosts if must_unplug else (),
        since=lead.since,
        look_again_at=min(due) if due else None,
        awaits_samples=any(each.awaits_samples for each in indications),
        last_repair_at=context.last_repair_at,
    )
    return _with_figures(assessment, context, analysis) if context.fabric.ports or context.fabric.events else assessment


def _reasons(worst_first: Sequence[Indication], lead: Indication) -> tuple[Reason, ...]:
    """The reasons, worst first. The one for the cause follows the first troubles, and precedes any gap or note."""
    reasons = [each.reason for each in worst_first if each.reason]
    if lead.cause_reason and lead.cause_reason not in reasons:
        troubles = sum(each.state not in (State.UNKNOWN, State.HEALTHY) for each in worst_first if each.reason)
        reasons.insert(min(troubles, _REASONS_BEFORE_CAUSE), lead.cause_reason)
    return tuple(reasons)


def _with_figures(assessment: Assessment, context: LinkContext, analysis: FabricAnalysis) -> Assessment:
    ports, is_down = context.fabric.ports, assessment.state is State.DOWN
    errors_at = [each.event.at for each in context.logged("link_down")]
    resets_at, raw_bers, has_counters, is_history = [], [], False, bool(ports)
    for port in ports:
        health = port.health
        if error_at := port.seen_at if health.down_since and is_down else health.last_error_at:
            errors_at.append(error_at)
        if health.reset_at:
            resets_at.append(health.reset_at)
        if health.raw_ber is not None:
            raw_bers.append(health.raw_ber)
        has_counters |= health.has_counters
        is_history &= port.is_backfilled(port.seen_at)
    fresh = [light for light in context.light.values() if light.read_at and not context.is_stale(light.read_at)]
    losses_db = [light.loss.worst_db for light in fresh if light.loss.db]
    return replace(
        assessment,
        has_counters=has_counters,
        fec_margins=_fec_margins(context),
        forecast=analysis.forecast,
        days_left=analysis.forecast and analysis.forecast.days_left(context.now),
        past_trouble=past_episodes(context),
        history_until=max(port.seen_at for port in ports) if is_history else None,
        is_dark=analysis.outage is not None,
        last_error_at=max(errors_at) if errors_at else None,
        counters_reset_at=max(resets_at) if resets_at else None,
        errors_per_hour=errors_per_hour(context, analysis.symptoms) if has_counters else None,
        raw_ber=max(raw_bers) if raw_bers else None,
        loss_since_repair_db=loss_since_repair_db(context),
        light_loss_db=max(losses_db) if losses_db else None,
    )


def _fec_margins(context: LinkContext) -> tuple[FecMargin, ...]:
    """Each end's FEC margin, from its newest whole histogram."""
    margins = {
        port.side: FecMargin(context.port(port.side), len(bins) - 1, spare, uncorrectable_ratio(bins))
        for port in sorted(context.fabric.ports, key=attrgetter("seen_at"))
        if port.sample and (bins := port.sample.fec_bins) and (spare := spare_symbols(bins)) is not None
    }
    return tuple([margins[side] for side in sorted(margins)])
