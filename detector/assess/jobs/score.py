"""How likely it is that a link stopped a job. The points only order the suspects."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

from detector.assess.analysis import FabricAnalysis
from detector.assess.evidence.context import LinkContext
from detector.assess.indication import Symptom
from detector.assess.symptoms.job_logs import job_lines
from detector.model.assessment import Condition
from detector.model.findings import FindingKind, Severity
from detector.model.port_health import Burst
from detector.model.reasons.symptoms import PortDown
from detector.model.samples import CLOCKS_DIFFER

DECISIVE = 50.0
"""The score from which a link is a suspect even though a host restarted or the log points to software."""
_DOWN, _DROP, _NEW_ERRORS, _PORT_ERROR, _BREAK = 100.0, 60.0, DECISIVE, 40.0, 30.0
_OLD_TROUBLE, _NEW_TREND, _HOST_ERROR, _BLIND_DRIFT, _TRACED, _RETRIES = 15.0, 12.0, 10.0, 8.0, 5.0, 3.0
_TIMELY = 10.0
_LASTING = 15.0
"""Extra points for trouble in more than one poll. What shows only once may be a blip that the job survived."""
_TIMESTAMP_SLACK = timedelta(minutes=1)
"""How inexact a failure's time may be, since people type it to the minute."""
_CHRONIC_AFTER = timedelta(hours=1)
_SURGE = 5.0
"""Errors that come this many times faster than before are new trouble on an old link."""
_TOLERABLE_AN_HOUR = 120.0
"""The errors an hour that NVSentinel allows a link."""


@dataclass(frozen=True)
class FailureSpan:
    start: datetime
    at: datetime
    """When the job's trouble began."""
    stopped_at: datetime
    """The latest that the job can have been running. What began after that did not stop it."""
    end: datetime

    def holds(self, moment: datetime) -> bool:
        return self.start <= moment <= self.end

    def could_stop_job(self, moment: datetime) -> bool:
        """Whether trouble first seen then could have stopped the job. It may be seen a poll after it began."""
        return self.start <= moment <= self.stopped_at + CLOCKS_DIFFER

    def meets(self, burst: Burst) -> bool:
        """Whether the burst could have stopped the job. It starts at the poll before its errors, so needs no slack."""
        return burst.start <= self.stopped_at + _TIMESTAMP_SLACK and burst.end >= self.start

    def nearness(self, start: datetime, end: datetime) -> float:
        """1 at the failure, and 0 at the span's far edge."""
        away = max(start - self.at, self.at - end, timedelta(0))
        return max(0.0, 1 - away / max(self.at - self.start, self.end - self.at, timedelta(seconds=1)))


def unreported_drop(context: LinkContext, analysis: FabricAnalysis) -> Symptom | None:
    """A drop that is too few or too new to change the link's state. One is enough to stop a job."""
    if (outage := analysis.outage) and isinstance(outage.reason, PortDown) and outage.reason.was_up:
        return None if context.is_suppressed(outage.since) else outage
    return analysis.lone_drop


def score_link(context: LinkContext, analysis: FabricAnalysis, span: FailureSpan) -> float:
    """The link's points as a suspect: 0 if it shows nothing at that time, whatever else is wrong with it."""
    symptoms = {
        (each.condition, each.receiver): each
        for each in (unreported_drop(context, analysis), *analysis.symptoms)
        if each
    }
    points = sorted((_symptom_points(context, each, span) for each in symptoms.values()), reverse=True)
    score = sum(points[:1]) + sum(points[1:]) / 4
    lines = [each for each in job_lines(context) if span.could_stop_job(each.at) and not context.is_suppressed(each.at)]
    findings = context.lit_findings
    is_blind = not any(port.health.has_counters and port.seen_at >= span.at for port in context.fabric.ports)
    if any(each.port and each.is_port_error for each in lines):
        score += _PORT_ERROR
    elif any(each.is_port_error for each in lines) and (score or is_blind):
        score += _HOST_ERROR
    if any(each.kind is FindingKind.BREAK for each in findings):
        score += _BREAK
    elif is_blind and any(each.severity is not Severity.WATCH for each in findings):
        score += _BLIND_DRIFT
    if score:
        score += _RETRIES * any(not each.is_port_error for each in lines) + _TRACED * bool(findings)
    return round(score, 1)


def _symptom_points(context: LinkContext, symptom: Symptom, span: FailureSpan) -> float:
    timely = [burst for burst in symptom.bursts if span.meets(burst)]
    nearness = _TIMELY * max((span.nearness(burst.start, burst.end) for burst in timely), default=0.0)
    if symptom.condition is Condition.PORT_DOWN:
        if span.could_stop_job(symptom.since):
            return _DOWN + _TIMELY * span.nearness(symptom.since, symptom.since)
        return _OLD_TROUBLE * (span.start - context.window < symptom.since < span.start)
    if not symptom.bursts:
        return _NEW_TREND * span.could_stop_job(symptom.since)
    if not timely:
        # With no sample since, nothing says that it stopped.
        return _OLD_TROUBLE * (symptom.seen_at < span.start and symptom.seen_at > span.start - context.window)
    if symptom.condition is Condition.FLAPPING:
        return _DROP + nearness + _LASTING * (sum(burst.drops for burst in timely) > 1)
    # The errors of a drop are counted with the drop.
    timely = [burst for burst in timely if not burst.drops]
    return _error_points(symptom, timely, span, nearness) if timely else _OLD_TROUBLE


def _error_points(symptom: Symptom, timely: list[Burst], span: FailureSpan, nearness: float) -> float:
    size = 4 * math.log10(1 + sum(burst.errors for burst in timely))
    peak = max(burst.errors / _hours(burst.end - burst.start) for burst in timely)
    before = [burst for burst in symptom.bursts if burst.end < span.start]
    if symptom.since < span.start - _CHRONIC_AFTER and before:
        usual = sum(burst.errors for burst in before) / _hours(timely[0].start - before[0].start)
        if peak <= max(_SURGE * usual, _TOLERABLE_AN_HOUR):
            is_heavy = usual > _TOLERABLE_AN_HOUR or any(burst.raw_ber or burst.effective_ber for burst in timely)
            return (_OLD_TROUBLE + size) * is_heavy
    is_trickle = peak <= _TOLERABLE_AN_HOUR and not any(burst.raw_ber or burst.effective_ber for burst in timely)
    return (_OLD_TROUBLE if is_trickle else _NEW_ERRORS + _LASTING * (len(timely) > 1)) + size + nearness


def _hours(length: timedelta) -> float:
    """The length in hours, but at least five minutes, since two errors in one poll do not make a rate."""
    return max(length / timedelta(hours=1), 1 / 12)
