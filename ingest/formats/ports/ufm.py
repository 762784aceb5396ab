"""UFM telemetry: its CSV, the JSON of its streaming plugin, and the field names that its Prometheus text shares."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from itertools import islice
from typing import Any

from detector.model.errors import InputError
from ingest.files.sheets.cells import as_text
from ingest.files.sheets.grids import Grid, clean, open_grids
from ingest.files.sheets.headers import Column, find_header
from ingest.files.sheets.reader import is_sheet
from ingest.files.times import parse_time
from ingest.formats.base.reading import Document, ReadContext
from ingest.formats.base.values import (
    clip,
    is_absent,
    parse_epoch,
    parse_guid,
    parse_number,
    parse_port_number,
    parse_serial,
)
from ingest.formats.ports.common.draft import PortDraft, infiniband_port
from ingest.formats.ports.common.fields import (
    BIAS_MA,
    FEC_BINS,
    LANE_ERRORS,
    MODULE_ALARM_C,
    MODULE_C,
    RX_POWER,
    RX_POWER_LIMIT,
    TX_POWER,
    TX_POWER_LIMIT,
    Field,
    counter,
    field_finder,
)
from ingest.formats.ports.common.modules import medium_of, parse_advice
from ingest.formats.ports.common.polls import name_lone_node
from ingest.formats.ports.common.rates import LANE_GBPS, link_rates_gbps
from ingest.formats.ports.common.transcript import json_objects

STREAM_SIGN = re.compile(r'"(?:node|port)_guid"\s*:', re.IGNORECASE)
_GUIDS = (Column("node_guid", required=True), Column("port_guid", required=True))
_PORT_NUMBER = Column("port_num", synonyms=("port_number",), required=True)
_ROUNDED = re.compile(r"\d(?:[.,]\d{1,5})?E\+\d\d")
_TRAFFIC = re.compile(r"(?:xmit|rcv)(?:data|pkts)|(?:mb|pck)(?:in|out)|time_since_last_clear")
_NARROW = re.compile(
    r"(?:symbolerror|linkerrorrecovery|linkdowned)counter|port[a-z]+|locallink\w+|excessive\w+|vl15\w+"
)
"""The names of the PortCounters attribute. UFM's other counters have 64 bits."""
_SPEED_BITS = {str(2**bit): name for bit, name in enumerate(LANE_GBPS)}
"""As a number, the active speed is one bit of a mask, as in the register that mlxlink reads."""
_WIDTH = re.compile(r"(1|2|4|8|12)x?")
_CABLE_TYPES = {"1": "active cable", "2": "optical module", "3": "passive copper", "5": "twisted pair"}


def _state(up: set[str], down: set[str]) -> Field:
    states = dict.fromkeys(up, True) | dict.fromkeys(down, False)
    return Field("up", lambda value: states.get(_keyword(value)))


def _lane_gbps(value: object) -> float | None:
    rates = link_rates_gbps(_SPEED_BITS.get(speed := _keyword(value), speed), "1x")
    return (rates[0] or None) if rates else None


def _width_lanes(value: object) -> int | None:
    return int(width[1]) if (width := _WIDTH.fullmatch(_keyword(value))) else None


def _ratio(value: object) -> float | None:
    return ber if (ber := parse_number(value)) is not None and 0 <= ber <= 1 else None


def _advice(value: object) -> str | None:
    """The firmware's complaint, or "" where it says that it has none."""
    text = clip(value)
    if not text[:1].isalpha() or is_absent(text):
        return None
    return parse_advice(text.capitalize()) or ""


# A port has 4 lanes. On a twin-port module, the rest may be its neighbour's.
_LANE, _LIMIT = "lane_?(?P<lane0>[0-3])", "(?P<edge>low|high)_th"
_find_measurement = field_finder(
    {
        r"(?:phy_)?raw_errors_lane_?(?P<lane0>[12]?\d)": LANE_ERRORS,
        r"hist(?P<lane0>[12]?\d)": FEC_BINS,
        f"rx_power_{_LANE}": RX_POWER,
        f"tx_power_{_LANE}": TX_POWER,
        f"rx_power_{_LIMIT}": RX_POWER_LIMIT,
        f"tx_power_{_LIMIT}": TX_POWER_LIMIT,
        f"tx_bias_(?:{_LANE}|{_LIMIT})": BIAS_MA,
        "(?:module_)?temperature": MODULE_C,
        "temperature_high_th": MODULE_ALARM_C,
        r"time_since_last_clear_(?:min|\[min\])": Field("minutes_since_clear", parse_number),
        "(?:total_)?raw_ber": Field("raw_ber", _ratio),
        "status_message": Field("advice", _advice),
        "link_speed_active": Field("lane_gbps", _lane_gbps),
        "link_width_active": Field("width_lanes", _width_lanes),
        # The numbers are those of InfiniBand's PortInfo.
        "phy_state": _state({"5", "linkup", "link up"}, {*"12347", "sleep", "polling", "disabled", "training"}),
        "logical_state": _state({"2", "3", "4", "init", "initialize", "arm", "armed", "active"}, {"1", "down"}),
        "phy_manager_state": _state(
            {"active", "physical linkup"}, {"disable", "disabled", "polling", "sleep", "close port"}
        ),
    }
)


@lru_cache(maxsize=4096)
def find_field(name: str) -> Field | None:
    """
    >>> find_field("Infiniband_LinkDowned_u_Errors").name, find_field("PortRcvErrors").wide
    ('linkdowned', False)
    """
    stated = name.lower().partition("_u_")[0]
    bare = stated.removeprefix("infiniband_").removesuffix("extended").removesuffix("ext")
    return _find_measurement(bare) or counter(bare, wide=bare != stated or not _NARROW.fullmatch(bare))


def _keyword(value: object) -> str:
    return clip(value).lower().removesuffix(".0")


def identify(labels: Mapping[str, Any], at: datetime) -> PortDraft | None:
    """The port that these labels or fields name, if they name one. Their keys are in lower case."""
    node, guid = parse_guid(labels.get("node_guid")), parse_guid(labels.get("port_guid"))
    stated = labels.get("port_num", labels.get("port_number"))
    if stated is None or not (node or guid):
        return None
    description = str(labels.get("node_description") or labels.get("node_desc") or "")
    draft = infiniband_port("ufm", description, node, parse_port_number(stated), at, guid)
    draft.aliases = (clip(labels.get("port_label") or ""),) if draft.port.isdecimal() else ()
    draft.module_serial = parse_serial(labels.get("cable_sn"))
    cable_type = _keyword(labels.get("cable_type", ""))
    draft.medium = medium_of(_CABLE_TYPES.get(cable_type, cable_type), clip(labels.get("cable_technology", "")))
    return draft


def read_stream(document: Document, context: ReadContext) -> list[PortDraft]:
    return _named([draft for message in json_objects(document.text) for draft in _drafts(message, context)], context)


def is_csv(document: Document) -> bool:
    return any(is_sheet(document.data, [guid, _PORT_NUMBER]) for guid in _GUIDS)


def read_csv(document: Document, context: ReadContext) -> list[PortDraft]:
    """The endpoint's default page, or a file that UFM Telemetry exported. Each row is a whole sample of a port."""
    with open_grids(document.name, document.data, None) as grids:
        return _named([draft for grid in grids for draft in _rows(grid, context)], context)


def _named(drafts: list[PortDraft], context: ReadContext) -> list[PortDraft]:
    if not drafts:
        raise InputError("has no port with a GUID, a number and counters")
    return name_lone_node(drafts, context)


def _rows(grid: Grid, context: ReadContext) -> Iterator[PortDraft]:
    header = find_header(grid, [*_GUIDS, _PORT_NUMBER], {})
    if not header or _PORT_NUMBER.name not in header.found:
        return
    names = [cell.lower().replace(" ", "_") for cell in header.cells]
    fields = list(filter(find_field, names))
    for number, row in islice(enumerate(grid.rows(len(names)), 1), header.number, None):
        cells = [as_text(clean(cell) or "") if cell != 0 else "0" for cell in row]
        # Pages that were appended to one file each bring the header again.
        if sum(map(bool, cells)) < 2 or cells[: len(names)] == header.cells:
            continue
        try:
            if len(cells) < len(names) or any(cells[len(names) :]):
                raise InputError(f"has {len(cells)} cells, and the header has {len(names)}")
            record = dict(zip(names, cells, strict=False))
            if rounded := next((n for n in ("timestamp", *fields) if _ROUNDED.fullmatch(record.get(n, ""))), None):
                raise InputError(f"a spreadsheet has rounded {rounded} to {record[rounded]}: send UFM's own file")
            if not (draft := identify(record, _time(record.get("timestamp"), context))):
                raise InputError("has no GUID")
            draft.read(find_field, record if grid.separator == "," else {n: _with_point(record[n]) for n in fields})
        except InputError as error:
            raise InputError(f"row {number}: ", error) from None
        if draft.has_values:
            yield draft


def _with_point(cell: str) -> str:
    """Turns a decimal comma into a point. A comma that may mark thousands stays, and is refused later."""
    return cell.replace(",", ".") if re.fullmatch(r"-?\d+,(?:\d\d?|\d{4,})|-?0,\d+", cell) else cell


def _drafts(message: dict[str, Any], context: ReadContext) -> Iterator[PortDraft]:
    values = message.get("values", message)
    for record in values if isinstance(values, list) else [values]:
        if not isinstance(record, dict):
            continue
        fields = {name.lower(): value for name, value in record.items()}
        if draft := identify(fields, _time(fields.get("timestamp") or message.get("timestamp"), context)):
            draft.read(find_field, fields)
            # The plugin calls a message "full" even where it holds only changes, such as the traffic counters.
            draft.changes_only = True
            if draft.has_values or draft.advice is not None or any(map(_TRAFFIC.search, fields)):
                yield draft


def _time(stamp: object, context: ReadContext) -> datetime:
    if not stamp:
        return context.time
    return parse_time(clip(stamp), context.zone, context.now) if ":" in str(stamp) else parse_epoch(stamp)
