"""What `inspect` prints for each kind of message."""

import collections
import sys
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, tzinfo
from typing import Any

import msgspec
from rich.text import Text

from detector.model.formatting import counted, describe_time
from detector.model.links import Link
from detector.model.samples import NO_LIGHT_DBM, Counter, FiberEvidence, LogEvent, PortSample
from fiberdrift.cli.common.output import console, grid, print_json, print_parts
from fiberdrift.views.layout import Table
from ingest.formats.base.reading import ParsedFile
from ingest.formats.sor.reader import read_sor
from ingest.wire.messages import LogEvents, LossReadings, PortPoll, TraceMessage

_EVIDENCE_STYLES = {FiberEvidence.STRONG: "bold red", FiberEvidence.WEAK: "yellow", FiberEvidence.NONE: "dim"}
_LINKS_SHOWN = 20
_LINK_COUNTERS = (
    Counter.EFFECTIVE_ERRORS,
    Counter.SYMBOL_ERRORS,
    Counter.RCV_ERRORS,
    Counter.LINK_ERROR_RECOVERY,
    Counter.LOCAL_LINK_INTEGRITY,
    Counter.LINK_DOWNED,
    Counter.MODULE_UNPLUG,
)
_OTHER_COUNTERS = tuple(
    counter for counter in Counter if counter not in (*_LINK_COUNTERS, Counter.RAW_ERRORS, Counter.LINE_BITS)
)
_TITLES = {"ufm_stream": "UFM telemetry", "ufm_csv": "UFM telemetry", "sonic": "SONiC", "arista": "Arista EOS"}


def print_records(reading: ParsedFile) -> None:
    for record in _records(reading):
        print_json({"file": reading.name, "format": reading.format, **record})
    for note in reading.notes:
        print(note, file=sys.stderr)


def print_reading(reading: ParsedFile, zone: tzinfo) -> None:
    if traces := [message for message in reading.messages if isinstance(message, TraceMessage)]:
        # Imported late, since it brings in the detector.
        from fiberdrift.cli.try_it.inspect_trace import print_trace

        print_trace(reading.name, read_sor(traces[0].data))
        return
    out = console()
    out.print(
        Text.assemble((reading.name, "bold"), f"  {_TITLES.get(reading.format, reading.format.replace('_', ' '))}")
    )
    if polls := [message for message in reading.messages if isinstance(message, PortPoll)]:
        _print_ports(polls)
    elif reading.format.endswith("_log"):
        _print_events(
            [event for each in reading.messages if isinstance(each, LogEvents) for event in each.events], zone
        )
    elif reading.format == "cable_map":
        _print_links(reading.links)
    else:
        _print_rows(list(_records(reading)), zone)
    for note in reading.notes:
        out.print(f"Note: {note.removeprefix(f'{reading.name}: ')}", style="dim")
    out.print()


def _records(reading: ParsedFile) -> Iterator[dict[str, Any]]:
    for link in reading.links:
        fields = {
            key: value for key, value in msgspec.to_builtins(link).items() if key not in ("id", "path_id", "name")
        }
        yield {"link": link.name or None, **fields}
    for message in reading.messages:
        match message:
            case TraceMessage():
                from fiberdrift.cli.try_it.inspect_trace import trace_record

                named = {"link": message.link, "fiber": message.fiber, "direction": message.direction}
                yield named | trace_record(reading.name, read_sor(message.data))
            case PortPoll():
                yield from (_port_record(message, sample) for sample in message.ports)
            case LogEvents():
                yield from map(msgspec.structs.asdict, message.events)
            case LossReadings():
                for each in msgspec.to_builtins(message.readings, builtin_types=(datetime,)):
                    yield {"link": message.link, **each}
            case _:
                yield {key: value for key, value in msgspec.structs.asdict(message).items() if key != "version"}


def _print_events(events: Sequence[LogEvent], zone: tzinfo) -> None:
    if not events:
        console().print("No link, network, boot or GPU events.")
        return
    rows = grid((f"Time ({zone})", "Host", "Device", "Event", "Fiber evidence", "Points to"), [])
    # Every rank of a job logs the same line.
    for (at, host, device, kind, evidence, points_to), count in collections.Counter(
        _event_row(event, zone) for event in events
    ).items():
        shown = Text(evidence, _EVIDENCE_STYLES[evidence])
        rows.add_row(at, host, device, f"{kind} ×{count}" if count > 1 else kind, shown, points_to)
    console().print(rows)
    if any(event.at_is_assumed for event in events):
        console().print("~ The line has no time of its own. Give --at to set one.", style="dim")


def _event_row(event: LogEvent, zone: tzinfo) -> tuple[str, str, str, str, FiberEvidence, str]:
    at = f"{describe_time(event.at, zone, seconds=True, named=False)}{' ~' * event.at_is_assumed}"
    kind = event.kind.replace("_", " ")
    return at, event.host or "", event.device or "", kind, event.fiber_evidence, event.points_to or event.line


def _print_links(links: Sequence[Link]) -> None:
    devices = {end.device for link in links for end in (link.a, link.b) if end}
    racks = {rack for link in links for rack in link.racks}
    places = f" in {counted(len(racks), 'rack')}" if racks else ""
    console().print(f"{counted(len(links), 'link')} between {counted(len(devices), 'device')}{places}.")
    shown = [
        {"Link": link.name, "End A": link.a, "End B": link.b, "Fiber": link.fiber_type, "Length m": link.length_m}
        for link in links[:_LINKS_SHOWN]
    ]
    _print_rows(shown, UTC)
    if len(links) > _LINKS_SHOWN:
        console().print(f"… and {len(links) - _LINKS_SHOWN:,} more, which --json lists.", style="dim")


def _cell(value: object, zone: tzinfo) -> str:
    if isinstance(value, datetime):
        return describe_time(value, zone, seconds=True, named=False)
    return "" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _print_rows(records: Sequence[dict[str, Any]], zone: tzinfo) -> None:
    columns = list(dict.fromkeys(key for record in records for key, value in record.items() if value not in (None, "")))
    print_parts(Table(columns, [[_cell(record.get(column), zone) for column in columns] for record in records]))


def _port_record(poll: PortPoll, sample: PortSample) -> dict[str, Any]:
    return {
        "source": poll.source,
        "device": poll.device or None,
        "at": poll.at,
        **msgspec.structs.asdict(sample),
        "port": sample.port or None,
        "limits": msgspec.to_builtins(sample.limits),
        "mean_raw_ber": _mean_raw_ber(sample),
    }


def _print_ports(polls: Sequence[PortPoll]) -> None:
    """Prints each port's state, counters and light. One reading gives no rates, so counts are since the last clear."""
    cells = [_port_cells(poll, sample) for poll in polls for sample in poll.ports]
    columns = [column for column in cells[0] if any(row[column] for row in cells)]
    if len(cells) == 1:
        for column in columns:
            console().print(f"  {column:<16}{cells[0][column]}")
    else:
        print_parts(Table(columns, [[row[column] for column in columns] for row in cells]))
    if any(sample.stuck for poll in polls for sample in poll.ports):
        console().print("A stuck counter is at its maximum, and counts nothing until it is cleared.", style="dim")


def _port_cells(poll: PortPoll, sample: PortSample) -> dict[str, str]:
    ber = _mean_raw_ber(sample)
    state = {True: "up", False: "down", None: ""}[sample.up]
    return {
        "Device": poll.device,
        "Port": sample.port,
        "State": f"{state} {sample.rate_gbps:g} Gb/s".strip() if sample.rate_gbps else state,
        "Link errors": _counts(sample, _LINK_COUNTERS),
        "Not optical": _counts(sample, _OTHER_COUNTERS),
        "Mean raw BER": "" if ber is None else f"{ber:.1e}",
        "Lane errors": "  ".join("?" if errors is None else f"{errors:,}" for errors in sample.lane_errors),
        "Top FEC bin": str(max((index for index, count in enumerate(sample.fec_bins) if count), default="")),
        "Rx dBm": _levels(sample.rx_dbm),
        "Tx dBm": _levels(sample.tx_dbm),
        "Bias mA": "  ".join("?" if ma is None else f"{ma:.2f}" for ma in sample.bias_ma),
        "Module": sample.module_serial or "",
        "Temperature": "" if sample.module_c is None else f"{sample.module_c:g} °C",
        "Tool's advice": sample.advice or "",
    }


def _counts(sample: PortSample, counters: Sequence[Counter]) -> str:
    counts = {counter: sample.counters[counter] for counter in counters if counter in sample.counters}
    shown = (
        f"{counter.replace('_', ' ')} {count:,}{' (stuck)' * (counter in sample.stuck)}"
        for counter, count in counts.items()
        if count
    )
    return (", ".join(shown) or "none") if counts else ""


def _levels(levels_dbm: Sequence[float | None]) -> str:
    return "  ".join("?" if dbm is None else "dark" if dbm <= NO_LIGHT_DBM else f"{dbm:.2f}" for dbm in levels_dbm)


def _mean_raw_ber(sample: PortSample) -> float | None:
    errors, bits = sample.counters.get(Counter.RAW_ERRORS), sample.counters.get(Counter.LINE_BITS)
    return errors / bits if errors is not None and bits else sample.raw_ber
