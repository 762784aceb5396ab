"""`mlxlink -m -c --rx_fec_histogram`, as JSON or as text."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

from detector.errors import InputError
from ingest.fabric.polls import PortDraft, build_polls
from ingest.fabric.transcript import Run, check_one_port, json_objects, labelled_values, split_runs
from ingest.fabric.values import clip, in_lane_order, is_absent, parse_count, parse_dbm, parse_number, parse_serial
from ingest.messages import Message
from ingest.reading import Document, ReadContext

_SIGNS = re.compile(
    r"Operational Info|Physical Counters and BER Info|Raw Physical (?:BER|Errors)|[RT]x Power Current"
    r'|"status"\s*:\s*\{\s*"code"\s*:\s*\d+\s*,\s*"message"',
    re.IGNORECASE,
)
_COUNTERS = ("symbol errors", "effective physical errors", "link down counter", "link error recovery counter")
_LANE_ERRORS, _MINUTES, _SERIAL = "raw physical errors per lane", "time since last clear", "vendor serial number"
_RX, _TX = "rx power current", "tx power current"
_FIELDS = {*_COUNTERS, _LANE_ERRORS, _MINUTES, _SERIAL, _RX, _TX, "state", "speed", "width"}
_FEC_BIN = re.compile(r"bin (\d{1,3})")
_ADAPTER_IN_NAME = re.compile(r"mlx5_(?:bond_|ib)?\d+")
_SWITCH_ASIC = re.compile(r"\bmt5\d{4}_")
_UP_STATES = ("active", "linkup", "physical linkup")

# Per lane, in Gb/s: the nominal rate, and the rate on the wire with coding and FEC (IBTA volume 2, IEEE 802.3).
_INFINIBAND_LANE_GBPS = {"SDR": 2.5, "DDR": 5, "QDR": 10, "FDR10": 10, "FDR": 14, "EDR": 25, "HDR": 50, "NDR": 100}
_INFINIBAND_LANE_GBPS["XDR"] = 200
_LINE_GBPS = {10: 10.3125, 14: 14.0625, 25: 25.78125, 50: 53.125, 100: 106.25, 200: 212.5}

Fields = dict[str, str]


def is_mlxlink(document: Document) -> bool:
    return bool(_SIGNS.search(document.head))


def read_mlxlink(document: Document, context: ReadContext) -> list[Message]:
    ports: dict[tuple[str, str], Fields] = {}
    named: dict[tuple[str, str], object] = {}
    for run in split_runs(document.text, "mlxlink", _SIGNS):
        if fields := _gather(_json_values(run) if '"status"' in run.output else labelled_values(run.output)):
            port = _identify(run, document.name, context)
            if (target := run.option("-d", "--device")) or run.is_labelled:
                check_one_port(named, port, (run.host, target, _port_asked(run) or "1"))
            ports.setdefault(port, {}).update(fields)
    if not ports:
        raise InputError("has no state, counters or light levels: run mlxlink with -m -c")
    return build_polls(_draft(device, port, fields, context) for (device, port), fields in ports.items())


def _identify(run: Run, file_name: str, context: ReadContext) -> tuple[str, str]:
    target, asked = run.option("-d", "--device") or "", _port_asked(run)
    if re.search(r"lid-|SW_", target):
        return context.device(), context.port or asked or ""
    # On a switch, the device is its ASIC. An adapter has a device for each port.
    if asked and (asked != "1" or _SWITCH_ASIC.search(target)) and not target.startswith("mlx"):
        return context.device(run.host), context.port or asked
    in_name = _ADAPTER_IN_NAME.search(PurePath(file_name).name)
    return context.device(run.host), context.port or PurePath(target).name or (clip(in_name[0]) if in_name else "")


def _port_asked(run: Run) -> str | None:
    asked = run.option("-p", "--port")
    return str(int(asked, 16)) if asked and re.fullmatch(r"0x[0-9a-fA-F]{1,3}", asked) else asked


def _json_values(run: Run) -> Iterator[tuple[str, str]]:
    for report in json_objects(run.output):
        sections = _member(_member(report, "result"), "output")
        # One host's failure must not cost the readings of all the others.
        if not sections and not run.is_labelled:
            raise InputError(f"mlxlink failed: {' '.join(clip(_member(report, 'status').get('message')).split())}")
        for title in sections:
            for name, value in _member(sections, title).items():
                lanes = value.get("values") if isinstance(value, dict) else value
                yield name.lower(), ",".join(map(str, lanes)) if isinstance(lanes, list) else str(lanes)


def _member(parent: dict[str, Any], name: str) -> dict[str, Any]:
    child = parent.get(name)
    return child if isinstance(child, dict) else {}


def _gather(values: Iterable[tuple[str, str]]) -> Fields:
    """Each run of mlxlink repeats the port's state, but a second set of readings is another port or another time."""
    fields: Fields = {}
    for label, value in values:
        name = label.partition("[")[0].strip()
        if name in _FIELDS or _FEC_BIN.fullmatch(name):
            if name in fields and name in (_LANE_ERRORS, _RX, _SERIAL):
                raise InputError("holds several readings and does not say whose each is: save one file a port")
            fields[name] = value
    return fields


def _draft(device: str, port: str, fields: Fields, context: ReadContext) -> PortDraft:
    draft = PortDraft("mlxlink", device, port, context.time)
    if not is_absent(fields.get("state")):
        draft.up = fields["state"].lower() in _UP_STATES
    for name in _COUNTERS:
        draft.count(name, fields.get(name), wide=True)
    draft.lane_errors = dict(enumerate(map(parse_count, _lanes(fields.get(_LANE_ERRORS, "")))))
    draft.fec_bins = {
        int(found[1]): parse_count(value.rpartition("]")[2].strip(" ,"))
        for name, value in fields.items()
        if (found := _FEC_BIN.fullmatch(name))
    }
    draft.rx_dbm, draft.tx_dbm = (
        in_lane_order(dict(enumerate(map(parse_dbm, _lanes(fields.get(name, "")))))) for name in (_RX, _TX)
    )
    draft.module_serial = parse_serial(fields.get(_SERIAL))
    if rates := link_rates_gbps(fields.get("speed", ""), fields.get("width", "")):
        draft.rate_gbps, line_gbps = rates
        if (minutes := parse_number(fields.get(_MINUTES))) is not None:
            draft.count("phy_received_bits", f"{minutes * 60 * line_gbps * 1e9:.0f}", wide=True)
    return draft


def _lanes(value: str) -> list[str]:
    """Without the alarm range that follows them in brackets."""
    return value.partition("[")[0].split(",")


def link_rates_gbps(speed: str, width: str) -> tuple[float, float] | None:
    """The nominal rate, and the rate on the wire.

    >>> link_rates_gbps("IB-NDR", "4x"), link_rates_gbps("100GbE", "4x")
    ((400.0, 425.0), (100.0, 103.125))
    """
    stated = re.match(r"([1-9]\d?)x", width.lower())
    lanes = int(stated[1]) if stated else 4
    if ethernet := re.match(r"(\d{1,4})G", speed.upper()):
        lane_gbps = int(ethernet[1]) / lanes
    elif not (lane_gbps := _INFINIBAND_LANE_GBPS.get(speed.upper().removeprefix("IB-"), 0)):
        return None
    return float(lane_gbps * lanes), _LINE_GBPS.get(int(lane_gbps), lane_gbps) * lanes
