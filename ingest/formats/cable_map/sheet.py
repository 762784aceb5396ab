"""A cable schedule with a row a link: our own sheet, NVIDIA's, NetBox's or a contractor's."""

import re
from collections import Counter
from functools import cache
from itertools import islice

from detector.model.cabling import Cable, Cabling
from detector.model.errors import InputError
from detector.model.limits import Limits
from detector.model.links import End, Landmark, Link, Medium, Origin, Stage
from ingest.files.sheets.cells import YES_NO, ColumnContext, OneOf, SheetOptions, Text, fold
from ingest.files.sheets.dates import Time
from ingest.files.sheets.headers import Column
from ingest.files.sheets.numbers import DECIBELS, Number, Whole
from ingest.files.sheets.reader import Row, Sheet, read_sheet
from ingest.formats.cable_map import values
from ingest.formats.cable_map.cable_types import (
    CableType,
    CableTypeCell,
    cable_type,
    connector_kind,
    is_base_8,
    medium_named,
    polish_named,
)
from ingest.formats.cable_map.path import PathCell
from ingest.formats.cable_map.records import Plan, PlannedLink, is_host_port, is_host_role
from ingest.formats.cable_map.values import LENGTH, NAME

_SIDE_WORDS = {
    "a": ("a", "end a", "side a", "from", "source", "src", "a end", "a side", "local", "near end"),
    "b": (
        "b",
        "end b",
        "side b",
        "to",
        "destination",
        "dst",
        "dest",
        "z",
        "b end",
        "b side",
        "z end",
        "z side",
        "remote",
        "far end",
    ),
}
_LANDMARK_COLUMNS = ("landmark", *(f"landmark {number}" for number in range(1, 7)))
_END_PARTS = ("a_device", "a_port", "b_device", "b_port")
_KEPT_IF_BLANK = ("stage", "a_is_host", "b_is_host")
_LABEL_HEADERS = ("cablelabel", "label")
_PANEL_PORT = re.compile(r"dcim\W*(front|rear)\W*port", re.IGNORECASE)
_PANEL_NAME = re.compile(r"(?<![a-z])(pp|odf|front|rear)(?![a-z])|patch|panel|cassette", re.IGNORECASE)
_OTHER_PORT = re.compile(r"dcim\W*(power|console).*|circuits\W.*", re.IGNORECASE)


def _end_columns(side: str) -> list[Column]:
    def spellings(*nouns: str) -> list[str]:
        return [text for noun in nouns for word in _SIDE_WORDS[side] for text in (f"{word} {noun}", f"{noun} {word}")]

    devices = ("device", "hostname", "node", "device name", "node name", "host", "switch", "name")
    ports, units = ("port", "interface", "port name", "hca/port"), ("unit", "rack unit", "u", "ru")
    netbox_port = f"side {side} name"
    return [
        Column(
            f"{side}_device",
            NAME,
            [text for text in spellings(*devices) if text != netbox_port],
            required=True,
            may_be_blank=True,
            paired=(*devices, "server"),
        ),
        Column(
            f"{side}_port",
            values.PORT,
            (*spellings(*ports, "termination"), netbox_port),
            required=True,
            may_be_blank=True,
            paired=(*ports, "hca", "host port", "switch port"),
        ),
        Column(f"{side}_rack", NAME, spellings("rack", "cabinet"), paired=("rack", "cabinet")),
        Column(f"{side}_unit", values.RackUnit(), spellings(*units), paired=units),
        Column(f"{side}_type", Text(), spellings("type", "role"), paired=("type", "role")),
        Column(f"{side}_is_host", YES_NO, spellings("is host")),
        Column(f"{side}_model", NAME, spellings("model", "device model")),
    ]


COLUMNS = (
    Column("link", NAME, ("link name", "link id", "cable id", "cable label", "label", "name", "cable")),
    *_end_columns("a"),
    *_end_columns("b"),
    Column("fiber_type", CableTypeCell(), ("fibre type", "fiber grade", "cable type")),
    # These two headers may mean anything, so words that are not known are passed over.
    Column("type", Text(), ("media", "media type", "cable media", "cable description")),
    Column("status", Text(), ("cable status",)),
    Column("part_number", NAME, ("cable part number", "cable pn", "part no", "part", "pn", "opn")),
    Column("application", NAME, ("optics", "transceiver", "pmd")),
    Column("length_m", LENGTH, ("cable length", "planned length")),
    Column("polarity", values.POLARITY),
    Column("trunk", NAME, ("trunk id", "trunk name")),
    Column("trunk_first_strand", Whole(low=1, high=9999), ("first strand", "trunk strand")),
    Column(
        "trunk_strands",
        Whole(
            dict.fromkeys(("strands", "strand", "F", "fibers", "fiber", "fibres", "fibre", "cores", "core"), 1),
            low=1,
            high=9999,
        ),
        ("strand count", "trunk strand count", "trunk fibers", "trunk fibres", "trunk fiber count", "trunk size"),
    ),
    Column("polish", values.POLISH),
    Column("connector", NAME, ("connector type",)),
    Column("cooling_zone", NAME, ("zone", "cdu")),
    Column("path", PathCell()),
    Column("landmarks", values.Landmarks()),
    *(Column(name, NAME, (f"{name} name",)) for name in _LANDMARK_COLUMNS),
    *(Column(f"{name} distance", LENGTH, (f"{name} at", f"{name} m")) for name in _LANDMARK_COLUMNS),
    Column("budget_db", Number(DECIBELS, low=0.01, high=60), ("loss budget",)),
    Column("medium", values.MEDIUM),
    Column("stage", values.STAGE),
    Column("since", Time(), ("effective", "stage date", "installed", "install date", "date")),
    Column("origin", OneOf(dict.fromkeys(Origin, ()))),
)


def read_plan(name: str, data: bytes, limits: Limits, options: SheetOptions) -> Plan:
    sheet = read_sheet(name, data, COLUMNS, options)
    reader = _RowReader(limits, sheet)
    rows = [planned for planned in sheet.read_rows(reader.read) if planned]
    notes = [f"{name}: {start}{count:,}{end}" for (start, end), count in reader.counted.items()]
    notes += (f"{name}: {note}" for note in (*reader.assumed, *islice(reader.passed_over, 10)))
    ends = (end for row in rows for end in (row.link.a, row.link.b) if end and end.device in reader.hosts)
    if numbered := next(ends, None):
        notes.append(
            f"{name}: a host's port number, as in {numbered}, does not say which adapter it is, so its counters stay "
            "unmatched: write the adapter's name or the cage's label instead, or use `ports alias`"
        )
    sheet.account_for_unused()
    return Plan(rows, sheet.notes + notes)


def _cable_type(row: Row) -> CableType:
    found: CableType | None = row["fiber_type"] or (cable_type(row["type"]) if row["type"] else None)
    return found or CableType()


def _why_no_link(row: Row) -> str | None:
    kinds = [kind for side in "ab" if (kind := row[f"{side}_type"])]
    if not _cable_type(row).carries_data or any(map(_OTHER_PORT.fullmatch, kinds)):
        return "power, console and other cables that join no interfaces"
    # NetBox's table has no column for the kind of port, so only the names can tell.
    names = [row[part] or "" for part in _END_PARTS] if "termination" in row.header("a_port").casefold() else []
    if any(map(_PANEL_PORT.fullmatch, kinds)) or any(map(_PANEL_NAME.search, names)):
        return "cables to panels' front and rear ports, which only `links import --netbox` can follow"
    if any("," in name for name in names):
        return "cables with several ends on a side, which only `links import --netbox` can pair"
    return None


def _hosts_by_layout(sheet: Sheet) -> set[str]:
    """Under NVIDIA's header HCA/Port, a plain number is a host's adapter unless the device is a switch elsewhere."""
    if not any(port and port.isdecimal() for port in {*sheet.column("a_port"), *sheet.column("b_port")}):
        return set()
    numbered, switches = set[str](), set[str]()
    for row in sheet:
        for port, device in (("a_port", "a_device"), ("b_port", "b_device")):
            is_numbered = "hca" in row.header(port).casefold() and (row[port] or "").isdecimal()
            (numbered if is_numbered else switches).add(row[device])
    return numbered - switches


class _RowReader:
    def __init__(self, limits: Limits, sheet: Sheet) -> None:
        self.hosts = _hosts_by_layout(sheet)
        self.counted: Counter[tuple[str, str]] = Counter()
        """Notes that give a number of rows, each by its words before and after the number."""
        self.assumed: dict[str, None] = {}
        self.passed_over: dict[str, None] = {}
        self._application = cache(limits.application)
        self._usual_application = cache(limits.usual_application)
        self._stated: dict[frozenset[str], frozenset[str]] = {}
        # A label beside the link's name is the cable's own.
        label_header = next((header for header in sheet.other_headers if fold(header) in _LABEL_HEADERS), None)
        self._label = sheet.read_other(label_header, NAME) if label_header else ""

    def read(self, row: Row) -> PlannedLink | None:
        if why := _why_no_link(row):
            self.counted[f"left out {why}: ", ""] += 1
            return None
        kind, label = _cable_type(row), row[self._label]
        named_medium = kind.medium if kind.medium in (Medium.COPPER, Medium.AOC) else medium_named(row["application"])
        status = values.STAGE.find(row["status"]) if row["status"] and not row["stage"] else None
        for column, is_known in (("type", kind.medium), ("status", status or row["stage"])):
            if row[column] and not is_known:
                self.passed_over[f"passed over the {column} {row[column]!r}"] = None
        if kind.is_multimode and not kind.grade:
            note = "multimode links with no grade, which reach and budget depend on: "
            self.counted[note, ". Write OM3, OM4 or OM5 to have those checked for it"] += 1
        medium = named_medium or row["medium"] or Medium.FIBER
        as_hosts = {side: _stated_as_host(row, side, self.hosts) for side in "ab"}
        a, b = _ends(row, as_hosts)
        link = Link(
            name=row["link"] or "",
            origin=Origin.TRACE if not a else Origin.DISCOVERED if row["origin"] is Origin.DISCOVERED else Origin.PLAN,
            a=a,
            b=b,
            stage=row["stage"] or status or Stage.IN_SERVICE,
            medium=medium,
            fiber_type=kind.grade,
            application=self._application_name(row, kind) if medium is Medium.FIBER else row["application"],
            budget_db=row["budget_db"],
            length_m=row["length_m"] or None,
            polarity=row["polarity"],
            polish=row["polish"] or polish_named(row["connector"]) or kind.polish,
            connector=row["connector"] or kind.connector,
            connector_kind=connector_kind(row["connector"] or kind.connector),
            base_8=is_base_8(row["connector"]),
            trunk=row["trunk"],
            trunk_first_strand=row["trunk_first_strand"],
            trunk_strands=row["trunk_strands"],
            cooling_zone=row["cooling_zone"],
            landmarks=_landmarks(row),
            cabling=_cabling(row, label),
        )
        stated = {name for name in row.columns if name not in _KEPT_IF_BLANK or row[name] is not None}
        if kind.medium is Medium.FIBER and not kind.grade:
            stated.discard("fiber_type")
        implied = {
            "medium": kind.medium or named_medium,
            "fiber_type": kind.grade,
            "polish": link.polish,
            "connector": link.connector,
            "landmarks": link.landmarks,
            "stage": status,
            "part_number": label,
            **{f"{side}_is_host": is_host is not None for side, is_host in as_hosts.items()},
        }
        fields = frozenset(stated.union(name for name, value in implied.items() if value))
        fields = self._stated.setdefault(fields, fields)
        return PlannedLink(link, fields, row.source, f"row {row.number}", row["since"], bool(status))

    def _application_name(self, row: Row, kind: CableType) -> str | None:
        if not (typed := row["application"]):
            return None
        try:
            if found := self._application(typed):
                return found.name
        except InputError as error:
            raise row.error("application", str(error)) from None
        if found := self._usual_application(typed, kind.grade or ("OM4" if kind.is_multimode else None)):
            self.assumed[f"took {typed!r} on {kind.grade or 'multimode'} for {found.name}"] = None
            return found.name
        note = f"the application {typed!r} is not in `fiberdrift limits`, so it gives no lit fibers and no budget"
        self.counted[f"{note} (links: ", "): add it to the limits, or give budget_db"] += 1
        return str(typed)


def _stated_as_host(row: Row, side: str, hosts: set[str]) -> bool | None:
    stated: bool | None = row[f"{side}_is_host"]
    if stated is None and row[f"{side}_type"]:
        stated = is_host_role(row[f"{side}_type"])
    return True if stated is None and row[f"{side}_device"] in hosts else stated


def _ends(row: Row, as_hosts: dict[str, bool | None]) -> tuple[End | None, End | None]:
    blank = [part for part in _END_PARTS if row[part] is None]
    if len(blank) == len(_END_PARTS) and row["link"] and row["origin"] is Origin.TRACE:
        return None, None
    if blank:
        raise row.error(blank[0], "is empty")
    a, b = (
        End(
            row[f"{side}_device"],
            row[f"{side}_port"],
            row[f"{side}_rack"],
            is_host_port(row[f"{side}_port"]) if is_host is None else is_host,
            row[f"{side}_model"],
            unit=row[f"{side}_unit"],
        )
        for side, is_host in as_hosts.items()
    )
    if str(a).casefold() == str(b).casefold():
        raise row.error("b_port", f"both ends are {a}")
    return a, b


def _cabling(row: Row, label: str | None) -> Cabling | None:
    cabling: Cabling | None = row["path"]
    if not cabling and (label or row["part_number"]):
        return Cabling((Cable(name=label, part_number=row["part_number"]),))
    is_repeated = row["trunk"] or row["trunk_first_strand"] or row["trunk_strands"]
    if cabling and is_repeated and (index := cabling.main_trunk) is not None:
        trunk = cabling.cables[index]
        in_path = {"trunk": trunk.name, "trunk_first_strand": trunk.first_strand, "trunk_strands": trunk.strands}
        for column, value in in_path.items():
            if value and row[column] and str(value).casefold() != str(row[column]).casefold():
                raise row.error(column, f"is {row[column]}, and the path says {value}: mend one, or empty this cell")
    return cabling


def _landmarks(row: Row) -> tuple[Landmark, ...]:
    found = list(row["landmarks"] or ())
    for column in filter(row.columns.__contains__, _LANDMARK_COLUMNS):
        if (name := row[column]) and (distance_m := row[f"{column} distance"]) is not None:
            found.append(Landmark(name, distance_m))
        elif name:
            try:
                found += values.Landmarks().parse(name, ColumnContext(likely_mark="."))
            except ValueError:
                raise row.error(column, f"{name!r} has no distance: give it in `{column} distance`") from None
    return values.in_order(found)
