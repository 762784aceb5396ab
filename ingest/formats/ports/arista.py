"""Arista's `show interfaces transceiver`: plain, with `detail`, or with `| json`.

A module has a row for each channel, and a port is named after its first one. Only `show interfaces status`, where the
file has that too, shows how a module is split into ports.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise

from detector.model.errors import InputError
from detector.model.samples import NO_LIGHT_DBM
from ingest.formats.base.reading import Document, ReadContext
from ingest.formats.base.values import parse_serial
from ingest.formats.ports.common.draft import PortDraft
from ingest.formats.ports.common.fields import BIAS_MA, RX_DBM, TX_DBM
from ingest.formats.ports.common.modules import leading_number, parse_celsius
from ingest.formats.ports.common.transcript import SEVERAL_READINGS, json_members, json_objects

_NAME = r"Et(?:hernet)?(\d{1,3}(?:/\d{1,3}){0,2})"
_ROW = re.compile(rf"^ *+{_NAME} ++(.*)", re.MULTILINE)
_HEADER = re.compile(r"^ *+Port ++\((?:Celsius|dBm|mA)\)", re.MULTILINE)
_STATUS_ROW = re.compile(rf"^ *+{_NAME} .{{0,300}} (connected|notconnect|disabled|errdisabled|inactive) ", re.MULTILINE)
_JSON_SIGN = re.compile(r'"rxPower" ?:')
_PROMPT = re.compile(r"^([A-Za-z0-9][\w.-]{0,200}+)(?:\([\w-]{1,40}\))?[#>] ?sh.*", re.MULTILINE)
_QUANTITIES = {"Temp": "temperature", "Voltage": "voltage", "Current": "txBias"}
_QUANTITIES |= {"Tx Power": "txPower", "Rx Power": "rxPower"}
"""Each column's header, and its name in JSON."""
_MOST_CHANNELS = 8
_WIDEST_SPANS = ((0, 8), (1, 2), (2, 4), (3, 4), (4, 8), (5, 6), (6, 8), (7, 8))
"""Where the split is not known, the channels that each port can have, since one starts at a multiple of its width."""
_FLOOR_DBM = -30
"""EOS shows no light as this or less."""


@dataclass
class _ChannelRow:
    values: dict[str, float | None] = field(default_factory=dict)
    alarms: dict[str, tuple[float | None, float | None]] = field(default_factory=dict)
    serial: str | None = None


Channels = dict[str, _ChannelRow]
"""A switch's rows by the numbers of the interface's name, such as `3/17/1`."""


def is_arista(document: Document) -> bool:
    head = document.head
    return bool((_HEADER.search(head) and _ROW.search(head)) or (_JSON_SIGN.search(head) and '"interfaces"' in head))


def read_ports(document: Document, context: ReadContext) -> list[PortDraft]:
    switches: dict[str, Channels] = defaultdict(lambda: defaultdict(_ChannelRow))
    in_use: dict[str, set[str]] = defaultdict(set)
    parts = [None, *_PROMPT.split(document.text)]
    for host, output in zip(parts[::2], parts[1::2], strict=True):
        if output and _JSON_SIGN.search(output):
            _read_json(output, switches[context.device(host)])
        elif output and _HEADER.search(output):
            _read_tables(output, switches[context.device(host)])
        for name, status in _statuses(output or ""):
            in_use[context.device(host)] |= set() if status == "inactive" else {name}
    drafts = (
        _draft(device, name, lanes, context.time)
        for device, channels in switches.items()
        for name, lanes in _ports(channels, in_use[device])
    )
    if not (lit := [draft for draft in drafts if any(map(draft.by_lane, draft.lanes))]):
        raise InputError("has no module that reports its light levels")
    return lit


def _statuses(output: str) -> Iterator[tuple[str, object]]:
    yield from _STATUS_ROW.findall(output)
    for report in json_objects(output) if '"interfaceStatuses"' in output else ():
        for name, port in json_members(report.get("interfaceStatuses")).items():
            yield name.removeprefix("Ethernet"), port.get("linkStatus")


def _read_tables(output: str, channels: Channels) -> None:
    """The plain table has a column for each quantity. With `detail`, each has a table, with four thresholds."""
    columns: list[str] = []
    above, seen = "", set()
    for line in output.split("\n"):
        if line.lstrip().startswith("Port "):
            columns = [_QUANTITIES[header] for header in re.findall("|".join(_QUANTITIES), above)]
        elif columns and (row := _ROW.match(line)):
            if (row[1], columns[0]) in seen or (len(columns) > 1 and columns[0] in channels[row[1]].values):
                raise InputError(SEVERAL_READINGS)
            seen.add((row[1], columns[0]))
            # Signs such as `--` after a value mark an alarm, and are no cells.
            cells = [leading_number(cell) for cell in row[2].split() if cell.strip("+-")]
            if len(cells) < len(columns):
                raise InputError(f"the row of Et{row[1]} is cut short")
            channels[row[1]].values |= zip(columns, cells, strict=False)
            if len(columns) == 1 and len(thresholds := [cell for cell in cells[1:] if cell is not None]) == 4:
                channels[row[1]].alarms[columns[0]] = min(thresholds), max(thresholds)
        above = line


def _read_json(output: str, channels: Channels) -> None:
    for report in json_objects(output):
        for name, port in json_members(report.get("interfaces")).items():
            if numbers := re.fullmatch(_NAME, name):
                channel = channels[numbers[1]]
                channel.values |= {each: leading_number(port.get(each)) for each in _QUANTITIES.values()}
                channel.serial = parse_serial(port.get("vendorSn"))
                for each, levels in json_members(port.get("details")).items():
                    low, high = (leading_number(levels.get(edge)) for edge in ("lowAlarm", "highAlarm"))
                    channel.alarms[each] = low, high


def _ports(channels: Channels, in_use: set[str]) -> Iterator[tuple[str, list[_ChannelRow]]]:
    cages: dict[str, dict[int, _ChannelRow]] = defaultdict(dict)
    for name, channel in channels.items():
        cage, slash, number = name.rpartition("/")
        cages[cage + slash][int(number)] = channel
    for cage, rows in cages.items():
        if not (cage and _is_one_module(rows)):
            yield from ((f"{cage}{number}", [channel]) for number, channel in rows.items())
            continue
        lanes = [rows.get(number, _ChannelRow()) for number in range(1, max(rows) + 1)]
        firsts = [index for index in range(len(lanes)) if f"{cage}{index + 1}" in in_use]
        spans = pairwise([*firsts, len(lanes)]) if firsts else _WIDEST_SPANS
        yield from ((f"{cage}{first + 1}", lanes[first:end]) for first, end in spans if first + 1 in rows)


def _is_one_module(rows: dict[int, _ChannelRow]) -> bool:
    """Whether the rows share their sensors. If not, `Et3/1` and `Et3/2` are two modules on line card 3."""
    sensors = {(each.values.get("temperature"), each.values.get("voltage"), each.serial) for each in rows.values()}
    return min(rows) == 1 and max(rows) <= _MOST_CHANNELS and len(sensors - {(None, None, None)}) <= 1


def _draft(device: str, numbers: str, lanes: list[_ChannelRow], at: datetime) -> PortDraft:
    first = lanes[0]
    draft = PortDraft("arista", device, f"Ethernet{numbers}", at, aliases=(f"Et{numbers}",), module_serial=first.serial)
    draft.module_c = parse_celsius(first.values.get("temperature"))
    draft.module_alarm_c = parse_celsius(first.alarms.get("temperature", (None, None))[1])
    for name, quantity in (("rxPower", RX_DBM), ("txPower", TX_DBM), ("txBias", BIAS_MA)):
        levels = [each.values.get(name) for each in lanes]
        draft.set_lanes(quantity, levels if quantity is BIAS_MA else map(_dbm, levels))
        draft.set_limits(quantity, *first.alarms.get(name, (None, None)))
    return draft


def _dbm(level: float | None) -> float | None:
    return None if level is None else NO_LIGHT_DBM if level <= _FLOOR_DBM else round(level, 2)
