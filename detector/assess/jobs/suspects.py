"""A link's part in the explanation of a job's failure."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from detector.assess.analysis import FabricAnalysis, analyse_fabric
from detector.assess.evidence.context import LinkContext, SuppressionKind
from detector.assess.jobs.score import DECISIVE, FailureSpan, score_link, unreported_drop
from detector.assess.link import conclude
from detector.assess.rules.diagnosis import diagnose
from detector.assess.symptoms.job_logs import job_lines, with_job_log
from detector.model.assessment import Assessment, Cause, Condition, Confidence, State
from detector.model.explanation import MissingData, Suspect
from detector.model.fabric_evidence import FabricEvidence
from detector.model.fabric_settings import FabricSettings
from detector.model.links import Link, Medium, Side
from detector.model.optics import OpticalEvidence, Retest

_TRACED_WITHIN = timedelta(days=3)
"""What a re-test finds this soon after a failure was most likely there at the time."""


def is_marked(fabric: FabricEvidence, assessment: Assessment | None, span: FailureSpan) -> bool:
    """Whether the link has any event, finding or recent work, and so is worth judging."""
    healths = [port.health for port in fabric.ports]
    return bool(
        fabric.events
        or any(port.anchor for port in fabric.ports)
        or any(each.bursts or each.down_since or each.swapped_at or each.marginal_fec_since for each in healths)
        or any(gauge and gauge.low_since for each in healths for gauge in (each.rx, each.tx, each.lane_quality))
        or (assessment and (assessment.cause or assessment.last_repair_at))
        or (assessment and (at := assessment.optics.last_retest_at) and at >= span.start)
    )


def moments_to_judge(
    optical: OpticalEvidence, fabric: FabricEvidence, span: FailureSpan, until: datetime
) -> list[datetime]:
    """The times to judge a link at: just before any work on it, since a repair hides the fault that it mends.

    A job may hang for a long time before it is ended, so work that came before its end may have followed its stall.
    """
    visits = [each.at for each in optical.retests] + [each.at for each in optical.repairs]
    visits += filter(None, (port.health.swapped_at for port in fabric.ports))
    before_work = (
        (at - timedelta(seconds=1) for at in visits if at > after) for after in (span.start, span.stopped_at)
    )
    return sorted({min([until, *moments]) for moments in before_work})


def optics_until(optical: OpticalEvidence, span: FailureSpan, until: datetime) -> OpticalEvidence:
    """The optical evidence up to `until`, and traces soon after that found something, even against an old baseline."""
    repaired_at = min((each.at for each in optical.repairs if each.at > until), default=until + _TRACED_WITHIN)
    retests = (
        replace(each, current=True) if span.start <= each.at < repaired_at else each
        for each in optical.retests
        if each.at <= until or (each.at <= until + _TRACED_WITHIN and _found_something(each))
    )
    return replace(
        optical,
        retests=tuple(retests),
        loss_readings=tuple(each for each in optical.loss_readings if each.at <= until or each.is_reference),
        repairs=tuple(each for each in optical.repairs if each.at <= until),
    )


def _found_something(retest: Retest) -> bool:
    result = retest.comparison or retest.limits
    return bool(result and result.findings)


def missing_data(
    link: Link, fabric: FabricEvidence, assessment: Assessment | None, span: FailureSpan, settings: FabricSettings
) -> tuple[MissingData, ...]:
    fresh_after = span.at - timedelta(seconds=settings.stale_after_s)
    counting = [port for port in fabric.ports if port.health.has_counters]
    sides = {
        port.side for port in counting if (port.counted_at or port.seen_at) > fresh_after and not port.undated_errors
    }
    has_no_baseline = not assessment or Condition.NO_BASELINE in assessment.conditions
    holds = {
        MissingData.COUNTERS: not counting,
        MissingData.COUNTERS_AT_THAT_TIME: counting and not sides,
        MissingData.COUNTERS_FROM_A: sides == {Side.B},
        MissingData.COUNTERS_FROM_B: sides == {Side.A},
        MissingData.STUCK_COUNTER: any(port.health.stuck for port in fabric.ports if port.seen_at > fresh_after),
        MissingData.BASELINE: link.medium is Medium.FIBER and has_no_baseline,
    }
    return tuple(missing for missing, held in holds.items() if held)


def judge_suspect(contexts: Sequence[LinkContext], span: FailureSpan) -> tuple[Suspect | None, set[str]]:
    """The link as a suspect, from its contexts in time order, and its ends' devices that restarted at the failure."""
    best: Suspect | None = None
    restarted: set[str] = set()
    for context in contexts:
        analysis = analyse_fabric(context)
        score = score_link(context, analysis, span)
        if (context is contexts[-1] or score >= DECISIVE) and not (best and best.score > score):
            best = _as_suspect(context, analysis, score)
        restarts = (each for each in context.suppressions if each.kind is SuppressionKind.RESTART)
        restarted = {context.device(each.side) for each in restarts if each.side and each.covers(span.at)}
    return best, restarted


def _as_suspect(context: LinkContext, analysis: FabricAnalysis, score: float) -> Suspect | None:
    """None for a link that shows no trouble."""
    assessment = conclude(context, analysis)
    if not score and assessment.state in (State.HEALTHY, State.UNKNOWN):
        return None
    cause, confidence, action = assessment.cause, assessment.confidence, assessment.action
    reasons, drain_hosts = list(assessment.reasons), assessment.drain_hosts
    if score and not analysis.symptoms and (symptom := unreported_drop(context, analysis)):
        # Old drift does not explain a drop merely by being there.
        diagnosis = diagnose(context, symptom)
        cause, confidence, action, drain_hosts = diagnosis.cause, diagnosis.confidence, diagnosis.action, context.hosts
        reasons = [with_job_log(context, symptom), *filter(None, [diagnosis.cause_reason])]
    elif score and not analysis.symptoms and (lines := [each for each in job_lines(context) if not each.port]):
        # Before 2.20, NCCL did not say which of a host's ports had the error.
        reasons.insert(0, lines[-1])
    if 0 < score < DECISIVE and cause is Cause.FIBER and assessment.needs_retest and context.optics.findings:
        # An old finding beside old or slight trouble is a reason to re-test, and does not explain this failure.
        cause, confidence = Cause.UNDETERMINED, Confidence.LOW
    if score and not cause:
        cause, confidence, action = Cause.UNDETERMINED, Confidence.LOW, None
    return Suspect(
        link=context.link.name,
        title=context.link.title,
        score=score,
        state=assessment.state,
        cause=cause,
        confidence=confidence,
        optics=context.optics,
        reasons=tuple(reasons),
        action=action,
        drain_hosts=drain_hosts,
    )
