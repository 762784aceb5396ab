"""What `inspect` prints for each kind of message."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from typing import Any

import msgspec
from rich.text import Text

from detector.ports import FiberEvidence, LogEvent
from fiberdrift.cli.inspect_ports import port_record, print_ports
from fiberdrift.cli.output import console, print_json, table
from ingest.messages import LogEvents, LossReadings, PortPoll, TraceMessage
from ingest.reading import Reading

_EVIDENCE_STYLES = {FiberEvidence.STRONG: "bold red", FiberEvidence.WEAK: "yellow", FiberEvidence.NONE: "dim"}
_TITLES = {"job_log": "NCCL or PyTorch log", "kernel_log": "kernel log", "ufm_stream": "UFM telemetry"}


def print_records(reading: Reading) -> None:
    for record in _records(reading):
        print_json({"file": reading.name, "format": reading.format, **record})


def print_reading(reading: Reading, zone: tzinfo) -> None:
    if traces := [message for message in reading.messages if isinstance(message, TraceMessage)]:
        from fiberdrift.cli.inspect_trace import print_trace
        from ingest.sor import read_sor

        print_trace(reading.name, read_sor(traces[0].data))
        return
    out = console()
    out.print(
        Text.assemble((reading.name, "bold"), f"  {_TITLES.get(reading.format, reading.format.replace('_', ' '))}")
    )
    if polls := [message for message in reading.messages if isinstance(message, PortPoll)]:
        print_ports(polls)
    elif reading.format.endswith("_log"):
        _print_events(
            [event for each in reading.messages if isinstance(each, LogEvents) for event in each.events], zone
        )
    else:
        _print_rows(list(_records(reading)))
    out.print()


def _records(reading: Reading) -> Iterator[dict[str, Any]]:
    for message in reading.messages:
        match message:
            case TraceMessage():
                from fiberdrift.cli.inspect_trace import trace_record
                from ingest.sor import read_sor

                named = {"link": message.link, "fiber": message.fiber, "direction": message.direction}
                yield named | trace_record(reading.name, read_sor(message.data))
            case PortPoll():
                yield from (port_record(message, sample) for sample in message.ports)
            case LogEvents():
                yield from map(msgspec.structs.asdict, message.events)
            case LossReadings():
                yield from ({"link": message.link, **msgspec.to_builtins(each)} for each in message.readings)
            case _:
                yield {
                    key: value for key, value in msgspec.to_builtins(message).items() if key not in ("type", "version")
                }


def _print_events(events: Sequence[LogEvent], zone: tzinfo) -> None:
    if not events:
        console().print("No link, network, boot or GPU events.")
        return
    rows = table(f"Time ({zone})", "Host", "Device", "Event", "Fiber evidence", "Points to")
    # Every rank of a job logs the same line.
    for (at, host, device, kind, evidence, points_to), count in Counter(_row(event, zone) for event in events).items():
        shown = Text(evidence, _EVIDENCE_STYLES[evidence])
        rows.add_row(at, host, device, f"{kind} ×{count}" if count > 1 else kind, shown, points_to)
    console().print(rows)
    if any(event.at_is_assumed for event in events):
        console().print("~ The line has no time of its own. Give --at to set one.", style="dim")


def _row(event: LogEvent, zone: tzinfo) -> tuple[str, str, str, str, FiberEvidence, str]:
    at = f"{event.at.astimezone(zone):%Y-%m-%d %H:%M:%S}{' ~' * event.at_is_assumed}"
    kind = event.kind.replace("_", " ")
    return at, event.host or "", event.device or "", kind, event.fiber_evidence, event.points_to or event.line


def _print_rows(records: Sequence[dict[str, Any]]) -> None:
    columns = list(dict.fromkeys(key for record in records for key, value in record.items() if value not in (None, "")))
    rows = table(*columns)
    for record in records:
        rows.add_row(*("" if record.get(column) is None else str(record[column]) for column in columns))
    console().print(rows)
