"""`ibdiagnet2.db_csv`: CSV tables between `START_NAME` and `END_NAME` lines.

The names of tables and columns are those that public parsers of the file use. No capture of one has been seen.
"""

import csv
import re
from collections.abc import Iterator
from datetime import datetime

from detector.model.errors import InputError
from detector.model.samples import NO_LIGHT_DBM
from ingest.files.times import parse_time
from ingest.formats.base.reading import Document, ReadContext
from ingest.formats.base.values import parse_count, parse_guid, parse_port_number
from ingest.formats.ports import ufm
from ingest.formats.ports.common.draft import PortDraft, infiniband_port
from ingest.formats.ports.common.fields import (
    BIAS_MA,
    LOGICAL_STATE,
    MODULE_ALARM_C,
    MODULE_C,
    RX_DBM,
    RX_POWER,
    SERIAL,
    TX_DBM,
    TX_POWER,
    field_finder,
)
from ingest.formats.ports.common.modules import dbm_of, leading_number, medium_of

Row = dict[str, str]

SIGN = re.compile(r"^START_(?:NODES|PORTS|PM_INFO|CABLE_INFO)$", re.MULTILINE)
_TIME = re.compile(r"^# Running timestamp *: (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) (?:\S+ )?([+-]\d{4})", re.MULTILINE)
_WIDTH_LANES = {1: 1, 2: 4, 4: 8, 8: 12, 16: 2}
_LANE_GBPS = {1: 2.5, 2: 5, 4: 10, 1 << 8: 14, 2 << 8: 25, 4 << 8: 50, 8 << 8: 100, 1 << 16: 10, 1 << 24: 200}
"""A lane's rate for each value of ibutils' IBLinkSpeed."""
_find_module_field = field_finder(
    {
        "sn": SERIAL,
        "temperature": MODULE_C,
        "alarmtemperaturehighthresh": MODULE_ALARM_C,
        "tx(?:(?P<lane1>[1-4])bias|bias(?P<edge>low|high)thresh)": BIAS_MA,
    }
)


def read_ports(document: Document, context: ReadContext) -> list[PortDraft]:
    at = _time(document, context)
    names = {parse_guid(row.get("nodeguid")): row.get("nodedesc", "") for _, row in _rows(document.text, "NODES")}
    drafts: dict[tuple[str, int], PortDraft] = {}
    for table, read in (("PORTS", _read_state), ("PM_INFO", _read_counters), ("CABLE_INFO", _read_module)):
        for line, row in _rows(document.text, table):
            try:
                node = parse_guid(row.get("nodeguid"))
                number = parse_port_number(row.get("portnum", row.get("portnumber")))
                # Neither a switch's port 0 nor its aggregation node has a cable.
                if node and number and "Aggregation Node" not in (name := names.get(node, "")):
                    guid = parse_guid(row.get("portguid"))
                    new = infiniband_port("ibdiagnet", name, node, number, at, guid)
                    read(drafts.setdefault((node, number), new), row)
            except InputError as error:
                raise InputError(f"line {line}: ", error) from None
    if not (found := [draft for draft in drafts.values() if draft.has_values]):
        raise InputError("has no port's state, counters or light levels: run ibdiagnet with --get_cable_info")
    return found


def _time(document: Document, context: ReadContext) -> datetime:
    stated = _TIME.search(document.head)
    return parse_time(stated[1] + stated[2], context.zone, context.now) if stated else context.time


def _rows(text: str, table: str) -> Iterator[tuple[int, Row]]:
    """One table's rows, each with its line number. The headers are put in lower case."""
    before, found, rest = f"\n{text}".partition(f"\nSTART_{table}\n")
    if not found:
        return
    body, ended, _ = f"\n{rest}".partition(f"\nEND_{table}")
    if not ended:
        raise InputError(f"is cut short in the table {table}")
    headers: list[str] = []
    for number, line in enumerate(body.split("\n"), before.count("\n") + 1):
        try:
            cells = next(csv.reader([line]), [])
        except csv.Error:
            raise InputError(f"line {number} has a cell that is too long") from None
        if not headers:
            headers = [cell.strip().lower() for cell in cells]
        elif any(cells[len(headers) :]) or 0 < len(cells) < len(headers):
            raise InputError(f"line {number} has {len(cells)} cells, and the header of {table} has {len(headers)}")
        elif cells:
            yield number, dict(zip(headers, cells, strict=False))


def _read_state(draft: PortDraft, row: Row) -> None:
    if state := parse_count(row.get("portstate")):
        draft.set(LOGICAL_STATE, state)
    draft.width_lanes = _WIDTH_LANES.get(parse_count(row.get("linkwidthactv")) or 0)
    draft.rate_gbps = float(_LANE_GBPS.get(parse_count(row.get("linkspeedactv")) or 0, 0) * (draft.width_lanes or 0))


def _read_counters(draft: PortDraft, row: Row) -> None:
    """Reads a PM_INFO row, whose columns have the names of UFM's fields."""
    draft.read(ufm.find_field, {name: value for name, value in row.items() if value != "ERR"})


def _read_module(draft: PortDraft, row: Row) -> None:
    draft.read(_find_module_field, row)
    draft.medium = medium_of(row.get("typedesc", ""))
    for way, in_dbm, unitless in (("rx", RX_DBM, RX_POWER), ("tx", TX_DBM, TX_POWER)):
        for lane in range(4):
            if (stated := row.get(f"{way}{lane + 1}power")) is None:
                continue
            if stated.strip().lower().endswith(("dbm", "mw")):
                draft.set(in_dbm._replace(lane=lane), stated)
            else:
                draft.set(unitless._replace(lane=lane), NO_LIGHT_DBM if stated == "-inf" else leading_number(stated))
        # Whole numbers are microwatts if the high level reaches 100, which none does in mW or dBm.
        low, high = (row.get(f"{way}power{edge}thresh", "") for edge in ("low", "high"))
        if (leading_number(high) or 0) >= 100:
            draft.set_limits(in_dbm, _dbm_of_microwatts(low), _dbm_of_microwatts(high))


def _dbm_of_microwatts(stated: str) -> float | None:
    return dbm_of(int(stated) / 1000) if stated.isdecimal() and len(stated) < 6 else None
