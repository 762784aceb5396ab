"""What a job's log says of when and why it failed."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from detector.assess.jobs.score import FailureSpan
from detector.model.fabric_evidence import UP_KINDS
from detector.model.grouping import grouped
from detector.model.samples import CLOCKS_DIFFER, FiberEvidence, LogEvent

LOOK_BACK = timedelta(minutes=35)
"""How far before a failure to look for its cause. PyTorch's watchdog ends a job up to 30 minutes after it stalled."""
_BEFORE_FIRST_LINE = timedelta(minutes=10)
_AFTERMATH = ("watchdog_timeout", "remote_error", "warning")
"""Kinds of line that follow any failure, and so do not show its cause."""
_HARMLESS = ("warning", "sm_event", "module_plugged", *UP_KINDS)
_HOST_FAULTS = ("gpu_fault", "nvlink_fault", "shutdown", "boot")
"""Faults of a host, which no job survives and no link can cause."""
_SOFTWARE_FAULTS = ("out_of_memory", "memlock")
"""No link can cause these either, but a job may catch one and go on."""


def span_around(at: datetime, look_back: timedelta = LOOK_BACK) -> FailureSpan:
    return FailureSpan(at - look_back, at, at, at + CLOCKS_DIFFER)


def failure_span(events: Iterable[LogEvent]) -> FailureSpan | None:
    """Dates the log's last failure, since a long job also logs trouble that it survived. It needs a dated line."""
    dated = [event for event in events if not event.at_is_assumed and event.kind not in _HARMLESS]
    if not dated:
        return None
    last = max(event.at for event in dated)
    reach = min(_began(event) for event in dated if event.at >= last - LOOK_BACK) - _BEFORE_FIRST_LINE
    recent = [event for event in dated if event.at >= min(reach, last - LOOK_BACK)]
    timeouts = [event for event in recent if event.kind == "watchdog_timeout"]
    # A stalled job goes on logging until its watchdog ends it, and those lines did not stall it.
    hung_from = max(map(_began, timeouts), default=last) + CLOCKS_DIFFER
    hung_until = max((event.at for event in timeouts), default=last)
    causes = [event for event in recent if event.kind not in _AFTERMATH and not hung_from < event.at <= hung_until]
    at = min(event.at for event in causes) if causes else min(map(_began, recent))
    stopped_at = max([at, *map(_began, timeouts), *(event.at for event in causes)])
    return FailureSpan(min(map(_began, causes or recent)) - _BEFORE_FIRST_LINE, at, stopped_at, last + CLOCKS_DIFFER)


def other_cause(job_lines: Sequence[LogEvent], kernel_lines: Iterable[LogEvent] = ()) -> LogEvent | None:
    """The first line that gives a cause, if that cause is not a link. The job's own port error outranks the kernel."""
    first = _first_cause(job_lines)
    if not first or first.fiber_evidence is not FiberEvidence.STRONG:
        first = _first_cause([*job_lines, *(line for line in kernel_lines if line.kind in _HOST_FAULTS)])
    return first if first and first.fiber_evidence is FiberEvidence.NONE else None


def rules_out_links(cause: LogEvent, job_lines: Iterable[LogEvent]) -> bool:
    """Whether no dead link could have led to that line. A failed connection, for example, may come from one."""
    has_port_error = any(line.fiber_evidence is FiberEvidence.STRONG for line in job_lines)
    return cause.kind in _HOST_FAULTS or (cause.kind in _SOFTWARE_FAULTS and not has_port_error)


def _first_cause(lines: Iterable[LogEvent]) -> LogEvent | None:
    """The earliest line that gives a cause. Ties keep the log's order, as does a traceback, which has no time.

    A port error goes first and an undated kernel line last, since each may come from another file.
    """
    return min(
        (line for line in lines if line.kind not in (*_AFTERMATH, *_HARMLESS)),
        key=lambda line: (
            line.at,
            line.fiber_evidence is not FiberEvidence.STRONG,
            line.at_is_assumed and line.source == "kernel",
        ),
        default=None,
    )


def group_lines(events: Sequence[LogEvent]) -> list[list[LogEvent]]:
    """A group for each thing that the log points to, the earliest first and the aftermath last."""
    pointing = (event for event in events if event.points_to and event.kind not in UP_KINDS)
    in_order = sorted(pointing, key=lambda event: (event.kind in _AFTERMATH, event.at))
    return list(grouped(((event.kind, event.points_to), event) for event in in_order).values())


def _began(event: LogEvent) -> datetime:
    return event.at - timedelta(seconds=min(event.began_before_s, timedelta(days=1).total_seconds()))
