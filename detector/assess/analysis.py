"""Finds a link's symptoms in its counters, light levels and logs, and diagnoses each.

Most links of a site are quiet, so each group of rules runs only where the link has the evidence that it reads.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from detector.assess.evidence.context import SIDES, LinkContext, SuppressionKind
from detector.assess.evidence.suppressions import TOGETHER
from detector.assess.indication import Indication, Symptom
from detector.assess.rules.audit import audit_indications, with_audited_cause
from detector.assess.rules.diagnosis import diagnose, stopped_after_work
from detector.assess.rules.gaps import unsettled_unit
from detector.assess.rules.optical import trace_beside_light
from detector.assess.rules.repairs import work_outcomes
from detector.assess.symptoms.errors import find_drops, find_errors, flap_limits
from detector.assess.symptoms.falling_light import find_falling_light
from detector.assess.symptoms.job_logs import lone_lines, with_job_log
from detector.assess.symptoms.link_rate import find_reduced_rate
from detector.assess.symptoms.module_faults import find_module_fault, unplaced_fault
from detector.assess.symptoms.outages import find_outage, suppress_outage
from detector.assess.symptoms.raw_ber import find_ber_drift, read_lane_ber
from detector.model.assessment import HURT_TRAFFIC, Condition, State
from detector.model.drift import Forecast
from detector.model.reasons import Reason
from detector.model.reasons.notes import ErrorsExpected

_STATES = {Condition.PORT_DOWN: State.DOWN} | dict.fromkeys(HURT_TRAFFIC, State.DEGRADED)


class FabricAnalysis(Struct):
    indications: list[Indication] = []
    symptoms: list[Symptom] = []
    """The symptoms that no repair has cleared, the worst first."""
    outage: Symptom | None = None
    """The link being down. It is set even while the outage is too new to report, or is suppressed."""
    lone_drop: Symptom | None = None
    """Too few drops to be flapping, though one is enough to kill a job."""
    forecast: Forecast | None = None


def analyse_fabric(context: LinkContext) -> FabricAnalysis:
    if not (context.fabric.ports or context.fabric.events):
        return FabricAnalysis()
    analysis = FabricAnalysis(outage=find_outage(context))
    indications, active, outage = analysis.indications, analysis.symptoms, analysis.outage
    if suppressed := outage and suppress_outage(context, outage):
        indications.append(suppressed)
    found = [None if suppressed else outage]
    if context.has_events:
        drops, is_flapping = find_drops(context)
        analysis.lone_drop = None if is_flapping or outage else drops
        found += *(find_errors(context, side) for side in SIDES), drops if is_flapping else None
    found += (None if outage else find_reduced_rate(context)), find_module_fault(context, outage)
    # A link that is down has no light to measure, and its last BER is out of date.
    for side in () if outage else SIDES:
        found += find_falling_light(context, side) if context.has_light else ()
        found.append(find_ber_drift(context, side))

    ended = []
    for symptom in filter(None, found):
        if stopped := stopped_after_work(context, symptom):
            ended.append(stopped)
        else:
            indications.append(_diagnosed(context, symptom, active))
            active.append(symptom)
    if not outage:
        indications += audit_indications(context, active)
        indications += unsettled_unit(context) if context.has_light else ()
    if context.has_events:
        indications += _notes_of_events(context, analysis, ended)
    if active and (forecast := _forecast(context, active)):
        port, limit = context.port(forecast.side), context.settings.raw_ber_limit
        # It follows the first symptom, so that a notice has room for it.
        indications.insert(1, Indication(State.WATCH, ErrorsExpected(port, *forecast.days_left(context.now), limit)))
        analysis.forecast = forecast
    if not outage:
        indications += work_outcomes(context)
        indications += [trace_beside_light(context)] if context.optical.retests else ()
    if context.history.learned.baselines and _is_unconfirmed(context):
        indications.append(Indication(awaits_samples=True))
    return analysis


def _diagnosed(context: LinkContext, symptom: Symptom, earlier: Sequence[Symptom]) -> Indication:
    diagnosis = with_audited_cause(context, symptom, diagnose(context, symptom))
    state = _STATES.get(symptom.condition, State.WATCH)
    is_implied = symptom.condition is Condition.RAW_BER_DRIFT and any(
        each.condition is Condition.ERRORS and each.receiver is symptom.receiver for each in earlier
    )
    return replace(
        diagnosis,
        state=state,
        conditions=symptom.conditions,
        reason=None if is_implied else symptom.reason if earlier else with_job_log(context, symptom),
        needs_retest=diagnosis.needs_retest and symptom.has_worked,
        since=symptom.since,
        look_again_at=_logs_age_at(context) if state is not State.WATCH else None,
        awaits_samples=bool(symptom.bursts) or symptom.awaits_samples or diagnosis.awaits_samples,
    )


def _notes_of_events(context: LinkContext, analysis: FabricAnalysis, ended: Sequence[Reason]) -> Iterator[Indication]:
    """Yields notes from logs and drops. Ended or minor trouble is noted only while the link has no symptom."""
    active, drop = analysis.symptoms, analysis.lone_drop
    lesser = () if active else (*ended, unplaced_fault(context), drop and drop.reason)
    yield from (Indication(reason=reason, look_again_at=_logs_age_at(context)) for reason in lesser if reason)
    # A restart is inferred from other links too, whose polls do not trigger this link's assessment.
    if restarts := [each.end for each in context.suppressions if each.kind is SuppressionKind.RESTART]:
        yield Indication(look_again_at=max(restarts) - context.restart_time + TOGETHER)
    if lines := lone_lines(context):
        is_cited = active and with_job_log(context, active[0]).job_log
        yield Indication(conditions=lines.conditions, look_again_at=lines.look_again_at) if is_cited else lines


def _forecast(context: LinkContext, active: Sequence[Symptom]) -> Forecast | None:
    """The forecast of errors, while its end still drifts, has no errors yet, and its latest date is ahead."""
    if not (forecast := context.history.learned.forecast) or forecast.latest <= context.now:
        return None
    conditions = {each.condition for each in active if each.receiver is forecast.side}
    return forecast if conditions and Condition.ERRORS not in conditions else None


def _is_unconfirmed(context: LinkContext) -> bool:
    falls = (fall for light in context.light.values() for fall in (light.loss, light.fade))
    return any(each and each.is_unconfirmed for each in (*falls, *(read_lane_ber(context, side) for side in SIDES)))


def _logs_age_at(context: LinkContext) -> datetime | None:
    periods = {"link_down": [period for period, _ in flap_limits(context)], "module_fault": [context.window]}
    ends = (each.event.at + period for each in context.fabric.events for period in periods.get(each.event.kind, ()))
    return min((end for end in ends if end > context.now), default=None)
