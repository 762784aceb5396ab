"""NetBox's paths between interfaces, as planned links."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from detector.model.cabling import SPLITTER_LEGS, Cable, Cabling, Leg, Mating
from detector.model.errors import InputError
from detector.model.limits import Limits
from detector.model.links import End, Link, Medium, Origin, Stage
from detector.model.port_names import leg_label
from ingest.files.sheets.cells import ColumnContext
from ingest.files.sheets.grids import clean
from ingest.formats.cable_map.cable_types import CableType, cable_type
from ingest.formats.cable_map.netbox.objects import (
    FRONT_PORT,
    REAR_PORT,
    Inventory,
    NetBoxCable,
    NetBoxDevice,
    Termination,
)
from ingest.formats.cable_map.netbox.tracing import CablePath, Hop, PortId, Tracer, breakout_legs, port_id
from ingest.formats.cable_map.records import Plan, PlannedLink, is_host_port, is_host_role
from ingest.formats.cable_map.values import LENGTH, NAME, STAGE

_DUPLEX_CONNECTOR = re.compile(r"(lc|cs|sn|mdc)(-\w+)?")
_STAGES_FURTHEST_FROM_SERVICE_FIRST = (Stage.RETIRED, Stage.PLANNED, Stage.BURN_IN, Stage.IN_SERVICE)
_EXAMPLES = 3


def plan_of(inventory: Inventory, limits: Limits) -> Plan:
    """Traces each path between two interfaces, and makes a planned link of it. Raises InputError."""
    tracer, management = Tracer(inventory), {each.id for each in inventory.management_interfaces}
    paths: dict[frozenset[PortId], CablePath] = {}
    dead_ends = []
    for start in tracer.interfaces:
        found = tracer.paths_from(start)
        if not found and start.object_id not in management:
            dead_ends.append(start)
        for path in found:
            if management.isdisjoint((start.object_id, path[-1].far.object_id)):
                paths.setdefault(frozenset(map(port_id, (start, path[-1].far))), path)
    peers = Counter(port for ends in paths for port in ends)
    builder = _LinkBuilder(inventory, limits, peers)
    rows, unpaired = [], []
    for ends, path in paths.items():
        if all(peers[port] > 1 for port in ends):
            unpaired.append(path[0].near)
            continue
        try:
            rows.append(builder.planned(path))
        except ValueError as error:
            raise InputError(f"NetBox: on the path of cable {path[0].cable.id}, a name or a length {error}") from None
    notes = [
        *_left_out(dead_ends, "whose cables reach no other interface, or run through a shuffle"),
        *_left_out(unpaired, "on a cable with several ends on each side and no profile that pairs them"),
    ]
    if common := next(iter(builder.unnumbered_breakouts), None):
        notes.append(
            "NetBox: breakouts with no profile to say which leg is which, so that their legs are numbered as listed "
            f"and their common interfaces' counters match no link: {len(builder.unnumbered_breakouts):,}, such as "
            f"{common}. Give each cable a breakout profile, or each link its leg's port with `links move`, which later "
            "imports keep"
        )
    return Plan(rows, notes, shares_ports=True, labels=builder.labels)


def _left_out(interfaces: list[Termination], why: str) -> Iterator[str]:
    if names := list(dict.fromkeys(repr(":".join(_names(each)))[1:-1] for each in interfaces)):
        yield f"NetBox: left out interfaces {why}: {len(names):,}, such as {', '.join(names[:_EXAMPLES])}"


def _names(end: Termination) -> tuple[str, str]:
    """The names of the device and the port. An id stands in for a missing one, as NetBox lets a device have none."""
    device = end.object and end.object.device
    name = (device.name or "").strip() or f"device-{device.id}" if device else "device"
    return name, (end.object.name.strip() if end.object else "") or str(end.object_id)


def _on_leg(common: End, leg: Leg) -> End:
    """The end with its leg's port name. NetBox cables the whole interface, but the switch counts errors by leg."""
    return replace(common, port=leg_label(common.port, leg.number, leg.of) or common.port)


def _text(text: str | None) -> str | None:
    return NAME.parse(cleaned) if (cleaned := clean(text)) else None


class _LinkBuilder:
    def __init__(self, inventory: Inventory, limits: Limits, peers: Counter[PortId]) -> None:
        self._limits, self._peers = limits, peers
        self._devices = {device.id: device for device in inventory.devices}
        self._duplex_ports = {
            (FRONT_PORT, port.id)
            for port in inventory.front_ports
            if port.type and port.positions == 1 and _DUPLEX_CONNECTOR.fullmatch(port.type.value)
        }
        self._label_owners: dict[str, int] = {}
        for cable in inventory.cables:
            self._label_owners.setdefault(_label_key(cable), cable.id)
        self._stated: dict[frozenset[str], frozenset[str]] = {}
        self.labels: dict[str, str] = {}
        self.unnumbered_breakouts: dict[str, None] = {}

    def planned(self, path: CablePath) -> PlannedLink:
        """The path as a link, with a host as end A. What NetBox leaves blank is not stated, so a sheet may add it."""
        a, b = self._end(path[0].near), self._end(path[-1].far)
        if (not b.is_host, str(b)) < (not a.is_host, str(a)):
            a, b, path = b, a, tuple(hop._replace(near=hop.far, far=hop.near) for hop in reversed(path))
        cables = tuple(self._cable(path, index) for index in range(len(path)))
        # Only a profile says which leg is which.
        has_profile = any(breakout_legs(hop.cable) for hop in path)
        for hop, cable in zip(path, cables, strict=True):
            if (leg := cable.leg) and breakout_legs(hop.cable):
                a, b = (_on_leg(a, leg), b) if leg.common_at_a else (a, _on_leg(b, leg))
            elif leg:
                self.unnumbered_breakouts[str(a if leg.common_at_a else b)] = None
        cabling = Cabling(cables, tuple(map(self._mating, path, path[1:])))
        types = [cable_type(hop.cable.type or "") or CableType() for hop in path]
        media = {each.medium for each in types if each.medium}
        grades = {each.grade for each in types if each.grade}
        stages = {STAGE.find(hop.cable.status.value) for hop in path}
        is_one_cable = len(path) == len(path[0].cable.a_terminations) == len(path[0].cable.b_terminations) == 1
        link = Link(
            name=(cables[0].name or "") if is_one_cable else "",
            origin=Origin.PLAN,
            a=a,
            b=b,
            stage=next((each for each in _STAGES_FURTHEST_FROM_SERVICE_FIRST if each in stages), Stage.IN_SERVICE),
            medium=Medium.FIBER if Medium.FIBER in media or not media else min(media),
            # The lowest grade limits the reach. A path of both modes has no grade.
            fiber_type=min(grades) if len({grade[:2] for grade in grades}) == 1 else None,
            cabling=cabling,
        )
        given = {"path": True, "stage": True, "medium": media, "fiber_type": grades, "length_m": cabling.length_m}
        given["leg"] = has_profile
        for side, end, termination in (("a", a, path[0].near), ("b", b, path[-1].far)):
            given |= {f"{side}_{part}": getattr(end, part) for part in ("rack", "unit", "model")}
            given[f"{side}_is_host"] = self._is_host(termination) is not None
        stated = frozenset(name for name, value in given.items() if value)
        position = f"cable {path[0].cable.id}"
        return PlannedLink(link, self._stated.setdefault(stated, stated), "NetBox", position, from_inventory=True)

    def _device(self, end: Termination) -> NetBoxDevice:
        device = end.object and end.object.device
        return self._devices.get(device.id if device else 0) or NetBoxDevice(0)

    def _is_host(self, end: Termination) -> bool | None:
        role = self._device(end).role
        return is_host_role(role.name if role else None)

    def _place(self, end: Termination) -> tuple[str | None, str | None]:
        device = self._device(end)
        return _text(device.rack.name if device.rack else None), f"{device.position:g}" if device.position else None

    def _end(self, end: Termination) -> End:
        device, port = (_text(name) or "?" for name in _names(end))
        (rack, unit), kind, is_host = self._place(end), self._device(end).device_type, self._is_host(end)
        model = _text(kind.model) if kind and self._limits.model(kind.model) else None
        return End(device, port, rack, is_host_port(port) if is_host is None else is_host, model, unit=unit)

    def _mating(self, before: Hop, after: Hop) -> Mating:
        """The panel between two cables, named by its front port, which is where a technician reaches it."""
        panel, port = _names(before.far if before.far.object_type == FRONT_PORT else after.near)
        rack, unit = self._place(before.far)
        return Mating(panel=_text(panel), rack=rack, unit=unit, port=_text(port))

    def _cable(self, path: CablePath, index: int) -> Cable:
        """One cable of the path. Links share a cable by its name, so an unlabelled trunk or splitter goes by its id."""
        cable, leg = path[index].cable, self._leg(path, path[index])
        name = _text(cable.label)
        is_trunk = path[index].near.object_type == path[index].far.object_type == REAR_PORT
        if (name and self._label_owners[_label_key(cable)] != cable.id) or (not name and (leg or is_trunk)):
            name = _text(f"{name or 'cable'} #{cable.id}")
        if name and is_trunk:
            self.labels[f"cable #{cable.id}"] = name
        length_m = (
            cable.length
            and cable.length_unit
            and LENGTH.parse(cable.length, ColumnContext(unit=cable.length_unit.value))
        )
        first_strand = self._first_strand(path, index) if is_trunk else None
        return Cable(name=name, length_m=length_m or None, first_strand=first_strand, leg=leg)

    def _leg(self, path: CablePath, hop: Hop) -> Leg | None:
        """The splitter's leg that the hop takes, or None. A cord with two ends on one side may be one duplex link."""
        common, legs = sorted((hop.cable.a_terminations, hop.cable.b_terminations), key=len)
        is_shared = any(self._peers[port_id(end)] > 1 for end in (path[0].near, path[-1].far))
        count = breakout_legs(hop.cable)
        if is_shared and not hop.cable.profile and len(legs) > 1:
            # A leg may be unplugged, so this is the smallest splitter that has enough.
            count = next((each for each in SPLITTER_LEGS if each >= len(legs)), None)
        if len(common) != 1 or not count or count not in SPLITTER_LEGS or len(legs) > count:
            return None
        common_at_a = hop.near in common
        return Leg(legs.index(hop.far if common_at_a else hop.near) + 1, count, common_at_a)

    def _first_strand(self, path: CablePath, index: int) -> int | None:
        """The link's first strand in the trunk. It is known only behind a duplex port, where a position is a pair."""
        before, trunk = path[index - 1], path[index]
        is_plain = all(len(hop.cable.a_terminations) == len(hop.cable.b_terminations) == 1 for hop in (before, trunk))
        if is_plain and port_id(before.far) in self._duplex_ports and len(trunk.positions) == 1:
            return 2 * trunk.positions[0] - 1
        return None


def _label_key(cable: NetBoxCable) -> str:
    return str(clean(cable.label) or "").casefold()
