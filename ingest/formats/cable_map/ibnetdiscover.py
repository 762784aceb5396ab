"""ibnetdiscover's topology file, and its --ports list. Both print each cable from either end."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from detector.model.errors import InputError
from detector.model.links import End
from ingest.formats.base.reading import plain_text
from ingest.formats.base.values import adapter_port, split_description
from ingest.formats.cable_map.records import DiscoveredCable, DiscoveredEnd, Topology

MAX_LINE_CHARS = 1000
"""Far more than any real line has, since a node's description has at most 64 characters."""

_NODE = re.compile(r'(Switch|Ca|Rt)\s+(\d{1,9})\s+"\w-([0-9a-f]{1,16})"(?:\s*#\s*"(.*)")?')
_NUMBER = r"\[(\d{1,4})\](?:\[ext \d+\])?\s*(?:\(([0-9a-f]{1,16})\))?"
_PORT = re.compile(rf'{_NUMBER}\s*"(\w)-([0-9a-f]{{1,16}})"{_NUMBER}[^"]*(?:"(.*)")?')
_LISTED = r"(CA|SW|RT)\s+\d+\s+(\d{1,4})\s+0x([0-9a-f]{1,16})"
_LISTED_PORT = re.compile(_LISTED)
_LISTED_CABLE = re.compile(rf"{_LISTED}\s[^-(]*-\s+{_LISTED}\s+\(\s*'(.*?)' - '(.*)'\s*\)")
_HEAD_BYTES = 64 * 1024
_INSIDE_A_SWITCH = re.compile(r"aggregation node|/U\d+/RT$", re.IGNORECASE)
_SPINE_BOARD = re.compile(r"MF0;.*/S\d+/U\d+")
_PLANE = re.compile(r"(MF0;.*:M?Q3\d00[^/]*)/U\d+")
"""One chip of a Quantum-X800."""
_SPLIT_READY_MODELS = {
    **dict.fromkeys((80, 81), "QM8700 split-ready"),
    **dict.fromkeys((128, 129), "QM9700 split-ready"),
}
"""A split-ready switch's model by its count of ports, which may include one for its aggregation node."""

_Socket = tuple[str, int]
"""A node's GUID and a port's number."""
_Plug = tuple[_Socket, ...]
"""The sockets that one end of a cable is in, lowest first."""


@dataclass
class _Fabric:
    descriptions: dict[str, str] = field(default_factory=dict)
    switches: set[str] = field(default_factory=set)
    port_counts: dict[str, int] = field(default_factory=dict)
    port_guids: dict[_Socket, str] = field(default_factory=dict)
    cables: dict[tuple[_Socket, _Socket], None] = field(default_factory=dict)

    def node(self, guid: str, is_switch: bool, description: str | None) -> str:
        guid = guid.zfill(16)
        self.descriptions[guid] = self.descriptions.get(guid) or description or ""
        if is_switch:
            self.switches.add(guid)
        return guid

    def join(self, one: _Socket, other: _Socket) -> None:
        self.cables[min(one, other), max(one, other)] = None


def is_topology(data: bytes) -> bool:
    lines = (line.strip()[:MAX_LINE_CHARS] for line in plain_text(data[:_HEAD_BYTES]).split("\n"))
    return any(_NODE.match(line) or _LISTED_PORT.match(line) for line in lines)


def read_topology(name: str, data: bytes) -> Topology:
    fabric = _parse(name, plain_text(data))
    inside = {guid for guid, description in fabric.descriptions.items() if _INSIDE_A_SWITCH.search(description)}
    pairs = _join_planes(fabric, [pair for pair in fabric.cables if inside.isdisjoint(guid for guid, _ in pair)])
    ends = _name_ends(fabric, {plug for pair in pairs for plug in pair})
    cables = []
    for pair in pairs:
        a, b = sorted((ends[plug] for plug in pair), key=_hosts_first)
        cables.append(
            DiscoveredCable(a, b, any(_SPINE_BOARD.fullmatch(fabric.descriptions[plug[0][0]]) for plug in pair))
        )
    unnamed = {seen.end.device for seen in ends.values() if not seen.is_named}
    note = f"{name}: nodes that go by their GUIDs, having no description of their own: {len(unnamed):,}"
    return Topology(sorted(cables, key=lambda cable: _hosts_first(cable.a)), [note] if unnamed else [])


def _hosts_first(seen: DiscoveredEnd) -> tuple[bool, str, int, str]:
    return not seen.end.is_host, seen.end.device, seen.sockets[0][1], seen.end.port


def _parse(name: str, text: str) -> _Fabric:
    fabric, node = _Fabric(), None
    for number, line in _lines(name, text):
        if match := _NODE.match(line):
            node = fabric.node(match[3], match[1] == "Switch", match[4])
            fabric.port_counts[node] = int(match[2])
        elif node and (match := _PORT.match(line)):
            near, far = (node, int(match[1])), (fabric.node(match[4], match[3] == "S", match[7]), int(match[5]))
            fabric.port_guids |= {at: guid.zfill(16) for at, guid in ((near, match[2]), (far, match[6])) if guid}
            fabric.join(near, far)
        elif match := _LISTED_CABLE.match(line):
            near = fabric.node(match[3], match[1] == "SW", match[7]), int(match[2])
            fabric.join(near, (fabric.node(match[6], match[4] == "SW", match[8]), int(match[5])))
        elif re.match(r"\[\d+\]", line) or (_LISTED_PORT.match(line) and " - " in line.partition("'")[0]):
            raise InputError(f"{name}: line {number} is a port that cannot be read: is the file cut short?")
    return fabric


def _lines(name: str, text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > MAX_LINE_CHARS:
            raise InputError(f"{name}: line {number} is longer than the limit of {MAX_LINE_CHARS:,} characters")
        yield number, line.strip()


def _join_planes(fabric: _Fabric, pairs: list[tuple[_Socket, _Socket]]) -> list[tuple[_Plug, _Plug]]:
    """Merges the entries of an XDR cable, which is listed once for each chip of its switch at one port number."""
    bearers = Counter(fabric.descriptions.values())
    chassis = {
        guid: plane[1]
        for guid, description in fabric.descriptions.items()
        if (plane := _PLANE.fullmatch(description)) and bearers[description] == 1
    }

    def receptacle(socket: _Socket, is_planar: bool) -> _Socket:
        guid, number = socket
        if guid in fabric.switches or not is_planar:
            return chassis.get(guid, guid), number
        # An adapter shows its planes as ports, or as nodes with one description.
        return fabric.descriptions[guid] if split_description(fabric.descriptions[guid])[1] else guid, 0

    cables: defaultdict[tuple[_Socket, ...], tuple[list[_Socket], list[_Socket]]] = defaultdict(lambda: ([], []))
    for pair in pairs:
        is_planar = any(guid in chassis for guid, _ in pair)
        (here, one), (there, other) = sorted((receptacle(socket, is_planar), socket) for socket in pair)
        # Chips of one switch are joined inside it, where a looped cable would return to the same chip.
        if here[0] != there[0] or one[0] == other[0]:
            cables[here, there][0].append(one)
            cables[here, there][1].append(other)
    return [(tuple(sorted(set(near))), tuple(sorted(set(far)))) for near, far in cables.values()]


def _name_ends(fabric: _Fabric, plugs: set[_Plug]) -> dict[_Plug, DiscoveredEnd]:
    """Names each end by its node's description, or by GUID if nodes share that, as with `localhost HCA-1`."""
    names: dict[_Plug, tuple[str | None, str, str]] = {}
    bearers: defaultdict[tuple[str | None, str], set[str]] = defaultdict(set)
    for plug in plugs:
        guid, number = plug[0]
        device, adapter = split_description(fabric.descriptions[guid])
        port = adapter_port(adapter, number) if adapter else str(number)
        # The chips of one switch share its name, so there only a port's number must be unique.
        is_whole_switch = guid in fabric.switches and not _PLANE.fullmatch(fabric.descriptions[guid])
        names[plug] = device, port, "" if is_whole_switch else port
        bearers[device, names[plug][2]].add(guid)
    ends = {}
    for plug, (device, port, unique_part) in names.items():
        guid, number = plug[0]
        if not device or device == "localhost" or len(bearers[device, unique_part]) > 1:
            device, port = guid, str(number)
        is_host = guid not in fabric.switches
        count = None if is_host else fabric.port_counts.get(guid)
        model = _SPLIT_READY_MODELS.get(count or 0)
        sockets = dict.fromkeys(
            [*plug, *((fabric.port_guids[each], each[1]) for each in plug if each in fabric.port_guids)]
        )
        end = End(device, port, is_host=is_host, model=model)
        ends[plug] = DiscoveredEnd(end, tuple(sockets), bool(model) if count else None)
    return ends
