"""A sheet of modules' readings, with a row for each port and time. It may be far larger than the memory."""

import sqlite3
import weakref
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from gzip import BadGzipFile
from itertools import repeat
from typing import Any

from msgspec import msgpack

from detector.model.bounds import MAX_NAME_CHARS
from detector.model.errors import InputError, ServiceError
from detector.model.formatting import counted
from detector.model.samples import MAX_BIAS_MA, MAX_MODULE_C, NO_LIGHT_DBM, PortSample
from ingest.files.sheets.cells import ALONE, ColumnContext, Text
from ingest.files.sheets.dates import Time
from ingest.files.sheets.grids import Opener
from ingest.files.sheets.headers import Column
from ingest.files.sheets.numbers import CELSIUS, SensorValue
from ingest.files.sheets.port_names import PortName
from ingest.files.sheets.reader import Sheet, is_sheet, read_in_pieces, refuse
from ingest.files.sheets.unused import UnreadCells, describe_clash, may_identify
from ingest.formats.base.reading import Document, ParsedFile, ReadContext
from ingest.formats.base.values import parse_serial
from ingest.formats.ports.common.polls import MAX_PORTS_A_MESSAGE
from ingest.wire.messages import Message, PortPoll

SOURCE = "readings"
_MOST_LANES = 16


class _LightLevel(SensorValue):
    def parse(self, cell: object, column: ColumnContext = ALONE) -> float:
        """Tools write no light as -inf, or as any level under the monitor's floor."""
        if str(cell).casefold().replace("−", "-") in ("-inf", "-infinity", "-∞"):
            return NO_LIGHT_DBM
        return max(super().parse(cell, column), NO_LIGHT_DBM)


_DBM = _LightLevel({"dBm": 1.0}, -100, -NO_LIGHT_DBM)
_BY_LANE = {"rx_dbm": _DBM, "tx_dbm": _DBM, "bias_ma": SensorValue({"mA": 1.0}, 0, MAX_BIAS_MA)}


def _lane_column(name: str, lane: int) -> Column:
    """The column of one quantity and lane. Every spelling holds the unit, since a bare `Rx 1` may be in mW."""
    quantity, unit = name.split("_")
    words = ("bias", "txbias", "biascurrent") if quantity == "bias" else (quantity, f"{quantity}power")
    numbers = (f"{lane}", f"lane{lane}", *[""] * (lane == 1))
    spellings = [each for word in words for n in numbers for each in (word + n + unit, word + unit + n)]
    return Column(f"{name}_{lane}", _BY_LANE[name], spellings)


_KEYS = (
    Column("date", Time(takes_clock=True, needs_clock=True), ("time", "timestamp", "date time", "at"), required=True),
    Column("device", Text(MAX_NAME_CHARS), ("host", "hostname", "switch", "node", "device name"), required=True),
    Column("port", PortName(MAX_NAME_CHARS), ("interface", "port name"), required=True),
)
_VALUES = (
    Column("serial", Text(MAX_NAME_CHARS), ("module serial", "serial number", "vendor sn", "sn")),
    Column("module_c", SensorValue(CELSIUS, -MAX_MODULE_C, MAX_MODULE_C), ("module temperature", "module temp")),
    Column("raw_ber", SensorValue(low=0, high=1), ("pre-FEC BER",)),
    *(_lane_column(name, lane) for name in _BY_LANE for lane in range(_MOST_LANES + 1)),
)


class _SortedPolls(Sequence[Message]):
    """Rows in any order become polls in order of time. They wait on disk, in a temporary database."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.execute("CREATE TABLE rows (at, device, port, readings, unread)")

    def add(self, piece: Sheet) -> None:
        keys = (at.timestamp() for at in piece.column("date")), piece.column("device"), piece.column("port")
        singles = map(piece.column, ("serial", "module_c", "raw_ber"))
        readings = map(msgpack.encode, zip(*singles, *(_lanes(piece, name) for name in _BY_LANE), strict=False))
        may_clash = any(map(may_identify, piece.other_headers))
        unread = (msgpack.encode(row.unread) for row in piece) if may_clash else repeat(None)
        self._database.executemany(
            "INSERT INTO rows VALUES (?, ?, ?, ?, ?)", zip(*keys, readings, unread, strict=False)
        )

    def sort(self) -> int:
        """Orders the polls, and counts the rows that a later one replaces. Raises if an unread column differs."""
        run = self._database.execute
        run("CREATE INDEX by_poll ON rows (at, device, port, unread)")
        # The texts come first in `unread`, so if any two rows differ in them, the least and the greatest do.
        pairs = run("SELECT min(unread), max(unread) FROM rows GROUP BY at, device, port HAVING count(unread) > 1")
        refuse(
            filter(None, (describe_clash(*(msgpack.decode(each, type=UnreadCells) for each in two)) for two in pairs))
        )
        run("CREATE TABLE polls (at, device, first_port)")
        replaced = 0
        for at, device, rows, ports in run("SELECT at, device, count(*), count(DISTINCT port) FROM rows GROUP BY 1, 2"):
            replaced += rows - ports
            for first_port in range(0, ports, MAX_PORTS_A_MESSAGE):
                run("INSERT INTO polls VALUES (?, ?, ?)", (at, device, first_port))
        return replaced

    def __len__(self) -> int:
        return int(self._database.execute("SELECT max(rowid) FROM polls").fetchone()[0])

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        run = self._database.execute
        at, device, first = run("SELECT * FROM polls WHERE rowid = ?", (range(len(self))[index] + 1,)).fetchone()
        latest = dict(run("SELECT port, readings FROM rows WHERE at = ? AND device = ? ORDER BY rowid", (at, device)))
        ports = tuple(_sample(*each) for each in sorted(latest.items())[first : first + MAX_PORTS_A_MESSAGE])
        return PortPoll(device=device, source=SOURCE, at=datetime.fromtimestamp(at, UTC), ports=ports, backfill=True)


def is_readings(document: Document) -> bool:
    return is_sheet(document.data, _KEYS)


def read_readings(document: Document, context: ReadContext) -> ParsedFile:
    return stream_readings(document.name, document.data, context)


def stream_readings(name: str, source: bytes | Opener, context: ReadContext) -> ParsedFile:
    """Reads a sheet of any size into polls. It is checked whole first, so a refused one sends nothing."""
    polls, has_values = _SortedPolls(), False
    notes: list[str] = []
    unused: dict[str, None] = {}
    try:
        for piece in read_in_pieces(name, source, (*_KEYS, *_VALUES), context.sheet_options, notes):
            if None in piece.column("date"):
                refuse(f"{row.place} has no time of day" for row in piece if row["date"] is None)
            has_values = has_values or any(value is not None for each in _VALUES for value in piece.column(each.name))
            unused |= dict.fromkeys(piece.other_headers)
            polls.add(piece)
        replaced = polls.sort()
    except BadGzipFile:
        raise
    except (sqlite3.OperationalError, OSError) as error:
        raise ServiceError(f"{name}: its rows cannot be kept in the temporary folder, TMPDIR: {error}") from error
    if not has_values:
        raise InputError("holds no readings under serial, module_c, raw_ber, rx_dbm_1, tx_dbm_1 or bias_ma_1")
    if unused:
        notes.append(f"{name}: did not use the columns {', '.join(unused)}")
    if replaced:
        notes.append(f"{name}: left out {counted(replaced, 'row')} whose port and time a later row has")
    return ParsedFile(name, SOURCE, polls, tuple(notes))


def _lanes(sheet: Sheet, name: str) -> Iterator[tuple[float | None, ...]]:
    """Each row's levels by lane. A sheet that has a lane 0 counts all its lanes from there."""
    first = 0 if any(sheet.has(f"{each}_0") for each in _BY_LANE) else 1
    last = max((lane for lane in range(_MOST_LANES + 1) if sheet.has(f"{name}_{lane}")), default=-1)
    lanes = [sheet.column(f"{name}_{lane}") for lane in range(first, last + 1)]
    return zip(*lanes, strict=True) if lanes else repeat(())


def _sample(port: str, readings: bytes) -> PortSample:
    serial, module_c, raw_ber, *by_lane = msgpack.decode(readings)
    for levels in by_lane:
        while levels and levels[-1] is None:
            levels.pop()
    rx, tx, bias = map(tuple, by_lane)
    serial = serial and parse_serial(serial)
    return PortSample(
        port=port, module_serial=serial, module_c=module_c, raw_ber=raw_ber, rx_dbm=rx, tx_dbm=tx, bias_ma=bias
    )
