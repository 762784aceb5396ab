"""`ethtool`, plain or with `-S` or `-m`, for RoCE ports. One file may hold them all, as text or as JSON."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

from detector.model.errors import InputError
from ingest.formats.base.parallel_shell import LABEL
from ingest.formats.base.reading import Document, ReadContext
from ingest.formats.base.values import clip
from ingest.formats.ports.common.draft import PortDraft
from ingest.formats.ports.common.fields import (
    BIAS_MA,
    LANE_ERRORS,
    MODULE_ALARM_C,
    MODULE_C,
    RX_DBM,
    SERIAL,
    TX_DBM,
    Field,
    counter,
    field_finder,
)
from ingest.formats.ports.common.modules import medium_of_connector
from ingest.formats.ports.common.transcript import (
    SEVERAL_READINGS,
    Run,
    check_one_port,
    json_objects,
    labelled_values,
    split_at_headings,
    split_runs,
)

_JSON_SIGNS = re.compile(r'"(?:vendor_sn|transmit_avg_optical_power|eth-mac|eth-phy|link-detected)" ?:')
SIGN = re.compile(
    rf"^(?:{LABEL})?[ \t]{{0,40}}"
    r"(?:NIC statistics:|Standard stats for |Link detected: |Settings for \S{1,40}:$"
    r"|(?:rx_\w{1,40}_phy|link_down_events_phy|eth-mac-\w{1,40}) ?:"
    r"|Identifier\s{1,60}: 0x|Vendor SN\s{1,60}:|Rcvr signal avg optical power|Receiver signal average optical power)"
    rf"|{_JSON_SIGNS.pattern}",
    re.MULTILINE | re.IGNORECASE,
)
_NETDEV = re.compile(r"(?<![a-z0-9])(?:eth|ib|en[ops]|ib[ops]|rdma)\d[a-z0-9]*")
_OWN_HEADING = re.compile(r"^[ \t]{0,40}(?:Settings|Standard stats) for (\S{1,40}):", re.MULTILINE)
_ECHOED_HEADING = re.compile(rf"^(?![ \t]*(?:Settings|Standard stats) for |\s).*?({_NETDEV.pattern})(?![_-])")
_STATE = "link detected"
_TEMPERATURE = "module temperature"
_TECHNOLOGY = "transmitter technology"
_TECHNOLOGY_LINES = (_TECHNOLOGY, "media interface technology", "transceiver type")
_MOST_TECHNOLOGY_CHARS = 2000
_SPEED_MBPS = re.compile(r"(\d{1,8})(?:Mb/s)?")
_JSON_NAMES = {
    "vendor_sn": "vendor sn",
    "speed": "speed",
    "lanes": "lanes",
    "port": "port",
    "connector_description": "connector",
    "transmitter_technology_description": _TECHNOLOGY,
    "module_temperature": _TEMPERATURE,
    "module_temperature_measurement": _TEMPERATURE,
}
# The standard statistics' names, and Broadcom's and Intel's, each with NVIDIA's name for the same counter. The standard
# count of symbol errors is left out: it is lower than that of plain `-S`, and would read as a reset and new errors.
OTHER_DRIVERS = {
    "eth-mac-framechecksequenceerrors": "rx_crc_errors_phy",
    "rx_fcs_err_frames": "rx_crc_errors_phy",
    "rx_crc_errors.nic": "rx_crc_errors_phy",
    "rx_pcs_symbol_err": "rx_pcs_symbol_err_phy",
    "rx_corrected_bits": "rx_corrected_bits_phy",
    "rx_bits": "rx_bits_phy",
}
_CHANNEL = r"(?: ?(?:\(chan(?:nel)? (?P<lane1>\d{1,3})\))?| (?P<edge>low|high) alarm threshold)"
_find_field = field_finder(
    {
        r"rx_err_lane_(?P<lane0>\d{1,3})_phy": LANE_ERRORS,
        f"(?:(?:rcvr|receiver) signal (?:(?:avg|average) optical power|oma)|laser rx power){_CHANNEL}": RX_DBM,
        f"(?:transmit avg optical power|laser (?:output|tx) power){_CHANNEL}": TX_DBM,
        f"laser (?:tx )?bias current{_CHANNEL}": BIAS_MA,
        "vendor sn": SERIAL,
        _TEMPERATURE: MODULE_C,
        f"{_TEMPERATURE} high alarm threshold": MODULE_ALARM_C,
        "speed": Field(
            "rate_gbps", lambda text: int(mbps[1]) / 1000 if (mbps := _SPEED_MBPS.fullmatch(text)) else None
        ),
        "lanes": Field("width_lanes", lambda text: int(text) if re.fullmatch(r"[1-9]\d?", text) else None),
    },
    counter,
)


def read_ports(document: Document, context: ReadContext) -> list[PortDraft]:
    ports: dict[tuple[str, str], dict[str, str]] = {}
    named: dict[tuple[str, str], object] = {}
    for run in split_runs(document.text, "ethtool", SIGN):
        for asked, values in _reports(run):
            if fields := _gather(values):
                in_name = _NETDEV.search(PurePath(document.name).name)
                port = context.port or asked or (clip(in_name[0]) if in_name else "")
                device = context.device(run.host)
                if asked or run.is_labelled:
                    check_one_port(named, (device, port), (run.host, asked))
                ports.setdefault((device, port), {}).update(fields)
    if not ports and re.search(r'"eth-(?:mac|phy)"|Standard stats for |eth-mac-', document.head):
        raise InputError("has only standard statistics, and no FCS errors among them: run plain `ethtool -S`")
    if not ports:
        raise InputError("has no physical-layer counters and no light levels: is this a virtual function?")
    return [_draft(device, port, fields, context) for (device, port), fields in ports.items()]


def _reports(run: Run) -> Iterator[tuple[str | None, Iterable[tuple[str, str]]]]:
    """For each interface, the values of the text, then of each JSON object."""
    for asked, output in _interfaces(run):
        yield asked, ((label, value) for label, value in labelled_values(output) if '"' not in label)
        if _JSON_SIGNS.search(output):
            by_interface: dict[str | None, list[tuple[str, str]]] = {}
            for report in json_objects(output):
                by_interface.setdefault(clip(report.get("ifname") or "") or asked, []).extend(_json_values(report))
            yield from by_interface.items()


def _interfaces(run: Run) -> list[tuple[str | None, str]]:
    """The output by interface, as the command, ethtool's own headings or those that a loop echoed name it."""
    asked = run.option("-S", "--statistics", "-m", "--module-info", "--dump-module-eeprom")
    if not asked and (plain := re.fullmatch(r"\s*(\w[\w.-]{0,40})\s*", run.arguments)):
        asked = plain[1]
    names = set(_OWN_HEADING.findall(run.output))
    for heading in (_ECHOED_HEADING, _OWN_HEADING):
        (_, above), *parts = split_at_headings(run.output, heading)
        named = [
            (found[1], output) for line, output in parts if (found := heading.search(line)) and SIGN.search(output)
        ]
        if len({name for name, _ in named} | {asked} - {None}) > 1:
            # What stands above the first name may be the first interface's, with every name below its output.
            if SIGN.search(above) and not asked:
                raise InputError(SEVERAL_READINGS)
            return [(asked, above), *named]
    return [(asked or next(iter(names), None), run.output)]


def _json_values(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """A JSON report's values under the text's names. Powers are in mW: a list by lane, or one number from an SFP."""
    if isinstance(detected := report.get("link-detected"), bool):
        yield _STATE, "yes" if detected else "no"
    yield from (
        (label, str(report[name])) for name, label in _JSON_NAMES.items() if not isinstance(report.get(name, {}), dict)
    )
    if isinstance(mac := report.get("eth-mac"), dict):
        yield from ((f"eth-mac-{name.lower()}", str(count)) for name, count in mac.items())
    rx = report.get("rx_power")
    for label, powers in (
        ("laser rx power", rx.get("values", rx.get("value")) if isinstance(rx, dict) else None),
        ("laser tx power", report.get("transmit_avg_optical_power")),
        ("laser tx bias current", report.get("laser_tx_bias_current", report.get("laser_bias_current"))),
    ):
        for lane, power in enumerate(powers if isinstance(powers, list) else [powers], 1):
            if power is not None and not isinstance(power, dict):
                yield f"{label} (channel {lane})", f"{power} mW" if "power" in label else str(power)
    for name in ("laser_rx_power", "laser_output_power", "laser_bias_current", "module_temperature"):
        for level, value in report[name].items() if isinstance(report.get(name), dict) else ():
            yield f"{name} {level}".replace("_", " "), f"{value} mW" if "power" in name else str(value)


def _gather(values: Iterable[tuple[str, str]]) -> dict[str, str]:
    fields: dict[str, str] = {}
    for label, value in values:
        name = OTHER_DRIVERS.get(label, label)
        is_wanted = name in (_STATE, "port", "connector") or _find_field(name)
        if is_wanted and fields.setdefault(name, value) != value:
            raise InputError(SEVERAL_READINGS)
        if name in _TECHNOLOGY_LINES:
            fields[_TECHNOLOGY] = f"{value} {fields.get(_TECHNOLOGY, '')}"[:_MOST_TECHNOLOGY_CHARS]
    return fields


def _draft(device: str, port: str, fields: dict[str, str], context: ReadContext) -> PortDraft:
    draft = PortDraft("ethtool", device, port, context.time)
    draft.read(_find_field, fields)
    # A reason may follow in brackets, as in `no (Autoneg, No partner detected)`.
    state, _, reason = fields.get(_STATE, "").partition(" ")
    draft.up, draft.advice = {"yes": True, "no": False}.get(state.lower()), clip(reason.strip("() ")) or None
    # mlx5 counts these from 0. Only a whole set from 1 shows that a driver does otherwise.
    if sorted(errors := draft.lanes.get(LANE_ERRORS.name, {})) in ([1, 2, 3, 4], [1, 2, 3, 4, 5, 6, 7, 8]):
        draft.lanes[LANE_ERRORS.name] = {lane - 1: count for lane, count in errors.items()}
    # The module's own memory decides. Plain `ethtool` has only the driver's guess.
    draft.medium = medium_of_connector(fields.get("connector") or fields.get("port", ""), fields.get(_TECHNOLOGY, ""))
    return draft
