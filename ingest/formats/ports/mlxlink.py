"""`mlxlink -m -c --rx_fec_histogram`, as JSON or as text."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PurePath

from detector.model.errors import InputError
from ingest.formats.base.reading import Document, ReadContext
from ingest.formats.base.values import clip, is_absent, parse_count, parse_number
from ingest.formats.ports.common.draft import PortDraft
from ingest.formats.ports.common.fields import (
    BIAS_MA,
    FEC_BINS,
    LANE_ERRORS,
    MODULE_ALARM_C,
    MODULE_C,
    RX_DBM,
    SERIAL,
    TX_DBM,
    Field,
    field_finder,
)
from ingest.formats.ports.common.modules import leading_number, medium_of, parse_advice
from ingest.formats.ports.common.rates import ETHERNET_SPEED, link_rates_gbps, width_lanes
from ingest.formats.ports.common.transcript import (
    SEVERAL_READINGS,
    Run,
    check_one_port,
    json_members,
    json_objects,
    labelled_values,
    split_at_headings,
    split_runs,
)

SIGN = re.compile(
    r"Operational Info|Physical Counters and BER Info|Raw Physical (?:BER|Errors)|[RT]x Power Current"
    r'|"status"\s*:\s*\{\s*"code"\s*:\s*\d+\s*,\s*"message"',
    re.IGNORECASE,
)
_IN_EVERY_REPORT = ("state", "speed", "width", "recommendation")
_LEVELS = {"rx power current": RX_DBM, "tx power current": TX_DBM, "bias current": BIAS_MA}
_LANE_ERRORS, _CABLE_TYPE, _TECHNOLOGY = "raw physical errors per lane", "cable type", "cable technology"
_ADAPTER_IN_NAME = re.compile(r"mlx5_(?:bond_|ib)?\d+")
_DEVICE = re.compile(
    rf"{_ADAPTER_IN_NAME.pattern}|\bmt\d{{4,5}}_pci(?:conf|_cr)\d+(?:\.\d+)?|\bSW_[\w-]+|\blid-\w+"
    r"|\b(?:[0-9a-fA-F]{4}:)?[0-9a-fA-F]{2}:[01][0-9a-fA-F]\.[0-7]\b"
)
_PORT_NUMBER = re.compile(r"(?<!label )(?<!local )\bport[ :=#]{0,4}(\d{1,3}(?:/\d{1,2}){0,2})\b", re.IGNORECASE)
_HEADING = re.compile(f"{_DEVICE.pattern}|{_PORT_NUMBER.pattern}", re.IGNORECASE)
_HEADING_HINT = re.compile(r"_|lid-|Lid-|LID-|port|Port|PORT|:[01]")
_NO_MONITOR = re.compile(r"[0., ]++\[[0. ]++\]")
_SWITCH_ASIC = re.compile(r"\bmt5\d{4}_")
_UP_STATES = ("active", "linkup", "physical linkup")

Fields = dict[str, str]


_find_field = field_finder(
    {
        "state": Field("up", lambda state: None if is_absent(state) else state.lower() in _UP_STATES),
        "width": Field("width_lanes", width_lanes),
        "recommendation": Field("advice", parse_advice),
        "time since last clear": Field("minutes_since_clear", parse_number),
        "vendor serial number": SERIAL,
        "temperature": MODULE_C,
        r"bin (?P<lane0>\d{1,3})": FEC_BINS._replace(
            parse=lambda text: parse_count(text.rpartition("]")[2].strip(" ,"))
        ),
        "symbol errors": Field("symbol_error"),
        "effective physical errors": Field("effective_errors"),
    }
)
_NARROW_ON_INFINIBAND = ("link down counter", "link error recovery counter")
"""mlxlink takes these from InfiniBand's PortCounters, where each has 8 bits (mstflint, `showBer`)."""
_READ_TOGETHER = {"speed", _LANE_ERRORS, _CABLE_TYPE, _TECHNOLOGY, *_LEVELS, *_NARROW_ON_INFINIBAND}
"""The fields that hold several values, or that depend on another."""


def read_ports(document: Document, context: ReadContext) -> list[PortDraft]:
    ports: dict[tuple[str, str], Fields] = {}
    named: dict[tuple[str, str], object] = {}
    for whole in split_runs(document.text, "mlxlink", SIGN):
        reports: dict[tuple[str, str], list[Fields]] = {}
        for run, fields in _reports(whole):
            port = _identify(run, document.name, context)
            if (target := run.option("-d", "--device")) or _port_asked(run) or run.is_labelled:
                check_one_port(named, port, (run.host, target, _port_asked(run) or "1"))
            reports.setdefault(port, []).append(fields)
        for port, own in reports.items():
            # A command that names its port may be repeated. Otherwise a second reading may be another port's.
            earlier = [ports[port]] if port in ports and port not in named else []
            ports.setdefault(port, {}).update(_merge([*earlier, *own]))
    if not ports:
        raise InputError("has no state, counters or light levels: run mlxlink with -m -c")
    return [_draft(device, port, fields, context) for (device, port), fields in ports.items()]


def _reports(run: Run) -> list[tuple[Run, Fields]]:
    """What each call of mlxlink printed, with the arguments that an echoed heading or the loop's words stand for."""
    if run.is_labelled and _DEVICE.fullmatch(run.host or ""):
        run = replace(run, arguments=f"-d {run.host}", host=None)
    parts = split_at_headings(run.output, _HEADING, _HEADING_HINT)
    may_fail = run.is_labelled or len(parts) > 2
    found = [(heading, fields) for heading, output in parts for fields in _split_reports(output, may_fail)]
    headings = {heading for heading, _ in found}
    if any(headings) and (len(found) > 1 or len(parts) == 2 or "$" in run.arguments):
        # A name that comes only after the first output may belong to the output above it.
        if "" in headings and not run.option("-d", "--device"):
            raise InputError(SEVERAL_READINGS)
        return [(_under_heading(run, heading), fields) for heading, fields in found]
    calls = run.loop.expand(run.arguments) if run.loop else []
    if len(calls) != len(found) or run.has_failure:
        calls = [run.arguments] * len(found)
    return [(replace(run, arguments=call), fields) for call, (_, fields) in zip(calls, found, strict=True)]


def _under_heading(run: Run, heading: str) -> Run:
    device, number = _DEVICE.search(heading), _PORT_NUMBER.search(heading)
    named = [f"-d {device[0]}" if device else "", f"-p {number[1]}" if number else ""]
    return replace(run, arguments=" ".join([*named, run.arguments]))


def _split_reports(output: str, may_fail: bool) -> Iterator[Fields]:
    """Yields each report's fields. A report is a JSON object, or text up to a field that comes again."""
    for values in _json_reports(output, may_fail) if '"status"' in output else [labelled_values(output)]:
        fields: Fields = {}
        for label, value in values:
            name = label.partition("[")[0].strip()
            if name in _READ_TOGETHER or _find_field(name):
                if name in fields:
                    yield fields
                    fields = {}
                fields[name] = value
        if fields:
            yield fields


def _merge(reports: list[Fields]) -> Fields:
    """Joins one port's `-m` and `-c` that were run apart. They must agree on its state, and share no reading."""
    merged = dict(reports[0])
    for report in reports[1:]:
        common = merged.keys() & report.keys()
        if common == report.keys() or any(
            name not in _IN_EVERY_REPORT or merged[name] != report[name] for name in common
        ):
            raise InputError(SEVERAL_READINGS)
        merged |= report
    return merged


def _identify(run: Run, file_name: str, context: ReadContext) -> tuple[str, str]:
    target, asked = run.option("-d", "--device") or "", _port_asked(run)
    if re.search(r"lid-|SW_", target):
        return context.device(), context.port or asked or ""
    # On a switch, the device is its ASIC. An adapter has a device for each port.
    if asked and (asked != "1" or not target or _SWITCH_ASIC.search(target)) and not target.startswith("mlx"):
        return context.device(run.host), context.port or asked
    in_name = _ADAPTER_IN_NAME.search(PurePath(file_name).name)
    return context.device(run.host), context.port or PurePath(target).name or (clip(in_name[0]) if in_name else "")


def _port_asked(run: Run) -> str | None:
    asked = run.option("-p", "--port")
    return str(int(asked, 16)) if asked and re.fullmatch(r"0x[0-9a-fA-F]{1,3}", asked) else asked


def _json_reports(output: str, may_fail: bool) -> Iterator[Iterable[tuple[str, str]]]:
    for report in map(json_members, json_objects(output)):
        sections = json_members(report.get("result")).get("output")
        # One host's or port's failure must not cost the readings of all the others.
        if not sections and not may_fail:
            raise InputError(f"mlxlink failed: {' '.join(clip(report.get('status', {}).get('message')).split())}")
        # A name may stand in two sections of one report.
        values = {name.lower(): value for each in json_members(sections).values() for name, value in each.items()}
        yield ((name, _as_text(value)) for name, value in values.items())


def _as_text(value: object) -> str:
    lanes = value.get("values") if isinstance(value, dict) else value
    return ",".join(map(str, lanes)) if isinstance(lanes, list) else str(lanes)


def _draft(device: str, port: str, fields: Fields, context: ReadContext) -> PortDraft:
    draft = PortDraft("mlxlink", device, port, context.time)
    draft.read(_find_field, fields)
    is_ethernet = bool(ETHERNET_SPEED.match(fields.get("speed", "")))
    draft.read_counters({name: fields.get(name) for name in _NARROW_ON_INFINIBAND}, wide=is_ethernet)
    draft.set_lanes(LANE_ERRORS, _lanes(fields.get(_LANE_ERRORS, "")))
    for name, field in _LEVELS.items():
        # A cable with no monitor prints zeros, with zeros for its alarm range too.
        if not _NO_MONITOR.fullmatch(value := fields.get(name, "")):
            draft.set_lanes(field, _lanes(value))
            draft.set_limits(field, *map(leading_number, value.partition("[")[2].partition("..")[::2]))
    has_light = bool(draft.by_lane(RX_DBM.name))
    draft.medium = medium_of(fields.get(_CABLE_TYPE, ""), fields.get(_TECHNOLOGY, ""), has_light=has_light)
    draft.set(MODULE_ALARM_C, fields.get("temperature", "").partition("..")[2])
    if rates := link_rates_gbps(fields.get("speed", ""), fields.get("width", "")):
        draft.rate_gbps, line_gbps = rates
        if (minutes := draft.minutes_since_clear) is not None:
            draft.count("phy_received_bits", f"{minutes * 60 * line_gbps * 1e9:.0f}", wide=True)
    return draft


def _lanes(value: str) -> list[str]:
    """Each lane's value, without the alarm range that follows in brackets."""
    return value.partition("[")[0].split(",")
