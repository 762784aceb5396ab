"""A log's events. Job output lands in syslog and dmesg in job output, so every log is read for both kinds."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from detector.model.errors import InputError
from detector.model.formatting import describe_time
from detector.model.samples import CLOCKS_DIFFER, LogEvent
from ingest.formats.base.parallel_shell import is_one_host, split_by_label, without_labels
from ingest.formats.base.reading import Document, ReadContext
from ingest.formats.logs import journal, kernel, nccl, rdma_libraries
from ingest.formats.logs.rules import ParsedLine
from ingest.formats.logs.times import stated_time, uptime_s
from ingest.wire.messages import LogEvents, Message

MAX_EVENTS = 250_000
_EVENTS_A_MESSAGE = 500
"""An event is at most 3 kB, so a message stays under 4 MiB."""
_KEPT_CHARS = 500
_AROUND_KEYWORD_CHARS = 1000
"""How much of a line is read on each side of a keyword. Progress bars make lines of any length."""
_PREFIX_CHARS = 120
_NEARBY_LINES = 10


def is_job_log(document: Document) -> bool:
    return any(sign in document.text for sign in (*nccl.SIGNS, *rdma_libraries.SIGNS))


def is_kernel_log(document: Document) -> bool:
    head = document.head
    if journal.SIGN in head or kernel.looks_like_a_log(head) or kernel.looks_like_a_log(without_labels(head)):
        return True
    return any(kernel.parse_line(line) for _, line in _lines(head, kernel.KEYWORDS))


def read_log(document: Document, context: ReadContext, this_host: str | None = None) -> list[Message]:
    """The log's events. `this_host` applies to kernel lines only, as a job's log is often read on another host."""
    whole = journal.as_syslog(document.text)
    events: list[LogEvent] = []
    # Each host's dmesg counts from its own boot. A job's lines stay in order, since they lend each other their times.
    for label, text in [(None, whole)] if is_job_log(document) else split_by_label(whole, kernel.DMESG):
        found = _parsed_lines(text, MAX_EVENTS - len(events))
        times = _times(text, [(start, parsed.prefix) for start, _, parsed in found], context) if found else []
        host = label if label and is_one_host(label) else None
        events += (
            _event(line, parsed, *time, parsed.host or host or _unstated_host(parsed, context, this_host))
            for (_, line, parsed), time in zip(found, times, strict=True)
        )
    events = kernel.name_interfaces(events)
    batches = range(0, len(events), _EVENTS_A_MESSAGE)
    return [LogEvents(events=tuple(events[first : first + _EVENTS_A_MESSAGE])) for first in batches]


def notes(name: str, messages: list[Message], context: ReadContext) -> Iterator[str]:
    """Warns of lines dated in the future. The usual cause is a container that logs in UTC at a site that does not."""
    events = (event for message in messages if isinstance(message, LogEvents) for event in message.events)
    last = max((event.at for event in events if not event.at_is_assumed), default=context.now)
    if last > context.now + CLOCKS_DIFFER:
        when = describe_time(last, context.zone)
        yield f"{name}: has a line dated {when}, which is still to come: are its times in {context.zone}?"


def _parsed_lines(text: str, most: int) -> list[tuple[int, str, ParsedLine]]:
    found = []
    for start, line in _lines(text, nccl.KEYWORDS + rdma_libraries.KEYWORDS + kernel.KEYWORDS):
        if parsed := nccl.parse_line(line) or rdma_libraries.parse_line(line) or kernel.parse_line(line):
            found.append((start, line[max(len(parsed.prefix) - 2 * _PREFIX_CHARS, 0) :].strip(), parsed))
        if len(found) > most:
            raise InputError(f"has more than the limit of {MAX_EVENTS:,} events: split it")
    return found


def _lines(text: str, keywords: tuple[str, ...]) -> Iterator[tuple[int, str]]:
    """The lines that have a keyword, with where each starts. `str.find` skips the rest far faster than a pattern."""
    ends: dict[int, int] = {}
    for keyword in keywords:
        position = 0
        while (hit := text.find(keyword, position)) >= 0:
            earliest, latest = max(hit - _AROUND_KEYWORD_CHARS, 0), hit + _AROUND_KEYWORD_CHARS
            start = max(text.rfind("\n", earliest, hit) + 1, earliest)
            end = text.find("\n", hit, latest)
            position = ends[start] = latest if end < 0 else end
    covered = 0
    for start in sorted(ends):
        if start >= covered or ends[start] > covered + _AROUND_KEYWORD_CHARS:
            covered = ends[start]
            yield start, text[start:covered]


def _times(text: str, places: list[tuple[int, str]], context: ReadContext) -> list[tuple[datetime, bool]]:
    """Each event's time, and whether it is assumed.

    dmesg counts from boot, so its last line is put at the time of reading. Another line with no time takes that of
    `--at`, else that of a line shortly before it, else that of the next event, else that of reading.
    """
    last_uptime_s = next(filter(None, map(uptime_s, reversed(_heads(text, 0, len(text))))), 0.0)
    times: list[tuple[datetime | None, bool]] = []
    nearby, searched_to = None, 0
    for start, prefix in places:
        if stated := stated_time(prefix, context):
            times.append((stated, False))
            nearby = stated
        elif (seconds := uptime_s(prefix)) is not None:
            times.append((context.time - timedelta(seconds=max(last_uptime_s - seconds, 0)), True))
        else:
            before = (stated_time(head, context) for head in reversed(_heads(text, searched_to, start)))
            nearby = next(filter(None, before), nearby)
            times.append((context.at or nearby, True))
        searched_to = start
    first = next((time for time, _ in times if time), context.now)
    return [(time or first, assumed) for time, assumed in times]


def _heads(text: str, start: int, end: int) -> list[str]:
    """How the last few lines before `end` begin."""
    lines = text[max(start, end - _NEARBY_LINES * _KEPT_CHARS) : end].split("\n")
    return [line[:_PREFIX_CHARS] for line in lines if line][-_NEARBY_LINES:]


def _unstated_host(parsed: ParsedLine, context: ReadContext, this_host: str | None) -> str | None:
    return (context.device(this_host) if parsed.source == "kernel" else context.host) or None


def _event(line: str, parsed: ParsedLine, at: datetime, at_is_assumed: bool, host: str | None) -> LogEvent:
    return LogEvent(
        source=parsed.source,
        kind=parsed.event_type.kind,
        fiber_evidence=parsed.event_type.fiber_evidence,
        at=at,
        at_is_assumed=at_is_assumed,
        began_before_s=parsed.event_type.began_before_s,
        host=host,
        device=parsed.device,
        peer=parsed.peer,
        points_to=parsed.event_type.points_to,
        line=line[:_KEPT_CHARS],
    )
