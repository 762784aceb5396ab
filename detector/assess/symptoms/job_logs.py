"""Lines from jobs' logs. They back up a link's other symptoms, and alone are only a hint."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec.structs import replace

from detector.assess.evidence.context import LinkContext
from detector.assess.indication import Indication, Symptom, hint
from detector.model.assessment import Cause, Condition
from detector.model.links import Side
from detector.model.reasons.symptoms import JobLogLine, SymptomReason
from detector.model.samples import CLOCKS_DIFFER, FiberEvidence


def job_lines(
    context: LinkContext, until: datetime | None = None, receiver: Side | None = None
) -> Iterator[JobLogLine]:
    """Yields the lines that bear on the link, oldest first. `until` leaves out those whose trouble began later."""
    for line in context.fabric.events:
        event, port = line.event, context.port(line.side) if line.names_port else None
        is_port_error = event.fiber_evidence is FiberEvidence.STRONG
        has_begun = not until or event.at <= until + timedelta(seconds=event.began_before_s)
        # Every rank of a job logs that its retries ran out, so that says nothing unless it names the port.
        if (
            event.source != "kernel"
            and has_begun
            and (is_port_error or (port and event.fiber_evidence is FiberEvidence.WEAK))
        ):
            is_at_receiver = line.names_port and line.side is receiver
            yield JobLogLine(context.device(line.side), port, event.at, is_port_error, is_at_receiver, event.source)


def with_job_log(context: LinkContext, symptom: Symptom) -> SymptomReason:
    """The symptom's reason, with the strongest line that a job logged during it."""
    start = min([symptom.since, *(burst.start for burst in symptom.bursts[:1])]) - CLOCKS_DIFFER
    end = (symptom.bursts[-1].end if symptom.bursts else max(symptom.seen_at, context.now)) + CLOCKS_DIFFER
    lines = (each for each in job_lines(context, end, symptom.receiver) if each.at >= start)
    return replace(
        symptom.reason, job_log=max(lines, key=lambda each: (each.is_port_error, bool(each.port)), default=None)
    )


def lone_lines(context: LinkContext) -> Indication | None:
    """A hint from the recent lines that give one of the link's ports an error."""
    recent = (each for each in job_lines(context) if each.at > context.now - context.window)
    if not (
        lines := [each for each in recent if each.port and each.is_port_error and not context.is_suppressed(each.at)]
    ):
        return None
    found = hint(Cause.UNDETERMINED, lines[-1], since=lines[0].at)
    return replace(found, conditions=(Condition.NCCL,), look_again_at=lines[-1].at + context.window)
