"""What a job's log says of when and why it failed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta, tzinfo

from detector.fabric.case import listed
from detector.fabric.evidence import UP_KINDS
from detector.fabric.log_support import CLOCKS_DIFFER
from detector.fabric.suspicion import Span
from detector.ports import FiberEvidence, LogEvent
from detector.wording import counted

LOOK_BACK = timedelta(minutes=35)
"""PyTorch's watchdog ends a job up to 30 minutes after it stalled."""
_BEFORE_FIRST_LINE = timedelta(minutes=10)
_AFTERMATH = ("watchdog_timeout", "remote_error", "warning")
"""These follow any failure, and point nowhere."""
_HARMLESS = ("warning", "sm_event", "module_plugged", *UP_KINDS)
_HOSTS_NAMED = 3


def span_around(at: datetime, look_back: timedelta = LOOK_BACK) -> Span:
    return Span(at - look_back, at, at + CLOCKS_DIFFER)


def failure_span(events: Iterable[LogEvent]) -> Span | None:
    """Of the last failure, since a long job's log also holds trouble that it survived. None with no dated line."""
    dated = [event for event in events if not event.at_is_assumed and event.kind not in _HARMLESS]
    if not dated:
        return None
    last = max(event.at for event in dated)
    reach = min(_began(event) for event in dated if event.at >= last - LOOK_BACK) - _BEFORE_FIRST_LINE
    recent = [event for event in dated if event.at >= min(reach, last - LOOK_BACK)]
    telling = [event for event in recent if event.kind not in _AFTERMATH]
    at = min(event.at for event in telling) if telling else min(map(_began, recent))
    return Span(min(map(_began, telling or recent)) - _BEFORE_FIRST_LINE, at, last + CLOCKS_DIFFER)


def points_elsewhere(events: Iterable[LogEvent]) -> bool:
    """Whether the first line that tells anything names a cause other than the network's links."""
    telling = [event for event in events if event.kind not in (*_AFTERMATH, *_HARMLESS)]
    first = min(telling, key=lambda event: (event.at, event.fiber_evidence is FiberEvidence.NONE), default=None)
    return first is not None and first.fiber_evidence is FiberEvidence.NONE


def summarise(events: Sequence[LogEvent], zone: tzinfo) -> list[str]:
    """A line for each thing that the log points to, the earliest first and the aftermath last."""
    groups = defaultdict(list)
    for event in sorted(events, key=lambda event: (event.kind in _AFTERMATH, event.at)):
        if event.points_to and event.kind not in UP_KINDS:
            groups[event.kind, event.points_to].append(event)
    lines = []
    for (kind, points_to), group in groups.items():
        places = list(dict.fromkeys(":".join(filter(None, (each.host, each.device))) for each in group if each.host))
        if len(places) > _HOSTS_NAMED:
            places[_HOSTS_NAMED:] = [f"{len(places) - _HOSTS_NAMED:,} more"]
        where = f" on {listed(places)}" if places else ""
        when = "" if group[0].at_is_assumed else f", from {group[0].at.astimezone(zone):%H:%M:%S %Z}"
        lines.append(f"{points_to[0].upper()}{points_to[1:]} ({counted(len(group), f'{kind} line')}{where}{when}).")
    return lines


def _began(event: LogEvent) -> datetime:
    return event.at - timedelta(seconds=min(event.began_before_s, timedelta(days=1).total_seconds()))
