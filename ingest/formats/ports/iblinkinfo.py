"""`iblinkinfo`, plain or with `-l`: every port's state, width and rate."""

import re

from detector.model.errors import InputError
from ingest.formats.base.reading import Document, ReadContext
from ingest.formats.base.values import parse_guid
from ingest.formats.ports.common.draft import PortDraft, infiniband_port
from ingest.formats.ports.common.rates import LANE_GBPS

_STATE = r"==\((?P<rate>[^=\n]{0,60}?)(?P<state>Down|Init\w{0,7}|Armed|Active)/ {0,9}\w{1,30} ?\)==>"
SIGN = re.compile(rf"\] {_STATE}")
_NODE = re.compile(r"(?:Switch|CA|Router):? (?:(0x[0-9a-fA-F]{1,16}) ?)?(.*):")
_PORT = re.compile(
    r'(?P<guid>0x[0-9a-fA-F]{1,16})? *+(?:"(?P<description>[^"]{0,200}+)")? *+(?:\d{1,5} ++)?'
    rf"(?P<number>\d{{1,3}})\[[ \d]{{0,4}}\] {_STATE}"
)
_RATE = re.compile(r"(\d\d?)X(?: {1,20}(\d{1,3}(?:\.\d{1,6})?) Gbps)?")


def read_ports(document: Document, context: ReadContext) -> list[PortDraft]:
    drafts: dict[tuple[str, str, str | None], PortDraft] = {}
    node_guid, description = None, ""
    for line in map(str.strip, document.text.split("\n")):
        if node := _NODE.fullmatch(line):
            node_guid, description = node.groups()
        elif port := _PORT.match(line):
            guid = parse_guid(port["guid"] or node_guid)
            name = description if port["description"] is None else port["description"]
            draft = infiniband_port("iblinkinfo", name, guid, int(port["number"]), context.time)
            draft.device = draft.device or context.device()
            draft.up = port["state"] != "Down"
            _set_rate(draft, port["rate"])
            # An aggregation node lies inside a switch, and has no cable.
            if "Aggregation Node" not in line and drafts.setdefault((draft.device, draft.port, guid), draft) != draft:
                raise InputError(f"gives {draft.device}:{draft.port} two states: save one file for each run")
    if not drafts:
        raise InputError("has no port of a switch or an adapter")
    return list(drafts.values())


def _set_rate(draft: PortDraft, text: str) -> None:
    """Sets the width and nominal rate. The tool prints one lane's rate on the wire, which is up to 6.25% higher."""
    if rate := _RATE.search(text):
        draft.width_lanes, line_gbps = int(rate[1]), float(rate[2] or 0)
        lane_gbps = next((float(gbps) for gbps in LANE_GBPS.values() if gbps <= line_gbps < 1.1 * gbps), 0)
        draft.rate_gbps = lane_gbps * draft.width_lanes
