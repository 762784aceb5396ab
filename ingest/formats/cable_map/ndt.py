"""UFM's NDT cable plans."""

import re

from detector.model.links import End, Link, Origin
from ingest.files.sheets.cells import SheetOptions
from ingest.files.sheets.headers import Column
from ingest.files.sheets.reader import Row, read_sheet
from ingest.formats.cable_map.records import Plan, PlannedLink, is_host_port
from ingest.formats.cable_map.values import LENGTH, NAME, PORT

NDT_COLUMNS = (
    Column("StartDevice", NAME, ("#Fields:StartDevice",), required=True),
    Column("StartPort", PORT, required=True),
    Column("EndDevice", NAME, required=True),
    Column("EndPort", PORT, required=True),
    Column("StartDeviceLocation", NAME),
    Column("EndDeviceLocation", NAME),
    Column("rack #", NAME),
    Column("LinkType"),
    Column("Cable Length", LENGTH),
)
_FIELDS = {"StartDeviceLocation": "a_rack", "EndDeviceLocation": "b_rack", "Cable Length": "length_m"}
_NOT_THE_FABRIC = re.compile("power|serial|console|mgmt|management", re.IGNORECASE)
_HEIGHT_IN_RACK = re.compile(r"U\d+", re.IGNORECASE)


def read_ndt(name: str, data: bytes, options: SheetOptions) -> Plan:
    sheet = read_sheet(name, data, NDT_COLUMNS, options)
    stated = frozenset(field for column, field in _FIELDS.items() if sheet.has(column))
    rows = [
        PlannedLink(
            Link(name="", origin=Origin.PLAN, a=_end(row, "Start"), b=_end(row, "End"), length_m=row["Cable Length"]),
            stated,
            row.source,
            f"row {row.number}",
        )
        for row in sheet
        if _is_fabric(row)
    ]
    sheet.account_for_unused(lambda row: (_end(row, "Start"), _end(row, "End")) if _is_fabric(row) else None)
    if others := len(sheet) - len(rows):
        sheet.note(f"power, console and management cables that were left out: {others:,}")
    return Plan(rows, sheet.notes, shares_ports=True)


def _is_fabric(row: Row) -> bool:
    return not _NOT_THE_FABRIC.search(row["LinkType"] or "")


def _end(row: Row, which: str) -> End:
    device, rack = row[f"{which}Device"], row[f"{which}DeviceLocation"]
    # A host's port is given as its whole node description.
    port = row[f"{which}Port"].removeprefix(f"{device} ")
    if rack and _HEIGHT_IN_RACK.fullmatch(rack):
        rack = row["rack #"] if which == "Start" else None
    return End(device, port, rack, is_host_port(port))
