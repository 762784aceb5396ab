"""Following NetBox's cables from an interface, through front and rear ports, to the interfaces that they reach."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ingest.formats.cable_map.netbox.objects import (
    FRONT_PORT,
    INTERFACE,
    REAR_PORT,
    Inventory,
    NetBoxCable,
    Termination,
)

MAX_CABLES_IN_A_PATH = 32
_MOST_STEPS = 10_000
_BREAKOUT = re.compile(r"breakout-1c(\d{1,2})p-\1c1p")

PortId = tuple[str, int]
Positions = tuple[int, ...]
"""A stack of positions. Entering a port that has several pops one, and leaving such a port pushes one."""


class Hop(NamedTuple):
    """One cable, in the direction of travel."""

    cable: NetBoxCable
    near: Termination
    far: Termination
    positions: Positions


CablePath = tuple[Hop, ...]


def port_id(termination: Termination) -> PortId:
    return termination.object_type, termination.object_id


def breakout_legs(cable: NetBoxCable) -> int | None:
    match = _BREAKOUT.fullmatch(cable.profile.value) if cable.profile else None
    return int(match[1]) if match else None


class Tracer:
    def __init__(self, inventory: Inventory) -> None:
        self._plugged: dict[PortId, tuple[NetBoxCable, bool, int]] = {}
        self.interfaces: list[Termination] = []
        for cable in inventory.cables:
            for at_a, ends in ((True, cable.a_terminations), (False, cable.b_terminations)):
                self._plugged |= {port_id(end): (cable, at_a, index) for index, end in enumerate(ends)}
                self.interfaces += (end for end in ends if end.object_type == INTERFACE)
        self._sizes = {(REAR_PORT, port.id): port.positions for port in inventory.rear_ports}
        self._inside: defaultdict[PortId, list[tuple[int, PortId, int]]] = defaultdict(list)
        for port in inventory.front_ports:
            self._sizes[front := (FRONT_PORT, port.id)] = port.positions
            for mapping in port.mappings:
                rear = (REAR_PORT, mapping.rear_port)
                self._inside[front].append((mapping.position, rear, mapping.rear_port_position))
                self._inside[rear].append((mapping.rear_port_position, front, mapping.position))

    def paths_from(self, start: Termination) -> list[CablePath]:
        """A path to each interface that is reached. Where nothing says which position to follow, all are followed."""
        found: dict[PortId, CablePath] = {}
        pending: list[tuple[PortId, Positions, CablePath]] = [(port_id(start), (), ())]
        seen: set[tuple[PortId, Positions]] = set()
        for port, positions, path in pending:
            if len(pending) > _MOST_STEPS:
                return []
            for hop, after in self._along_cable(port, positions):
                if hop.far.object_type == INTERFACE:
                    found.setdefault(port_id(hop.far), (*path, hop))
                elif len(path) + 1 < MAX_CABLES_IN_A_PATH:
                    onward = [each for each in self._through_panel(port_id(hop.far), after) if each not in seen]
                    seen.update(onward)
                    pending += ((*each, (*path, hop)) for each in onward)
        return [path for end, path in found.items() if end != port_id(start)]

    def _along_cable(self, port: PortId, positions: Positions) -> Iterator[tuple[Hop, Positions]]:
        if port not in self._plugged:
            return
        cable, at_a, index = self._plugged[port]
        near, far = (cable.a_terminations, cable.b_terminations)[:: 1 if at_a else -1]
        after = positions
        if breakout_legs(cable):
            if not at_a:
                after = (*positions, index + 1)
            elif positions:
                far, after = far[positions[-1] - 1 : positions[-1]], positions[:-1]
        elif cable.profile and cable.profile.value:
            # A shuffle sends one connector's lanes to several, which no single path describes.
            far = () if "shuffle" in cable.profile.value else far[index : index + 1]
        yield from ((Hop(cable, near[index], end, positions), after) for end in far)

    def _through_panel(self, port: PortId, positions: Positions) -> Iterator[tuple[PortId, Positions]]:
        wanted = None
        if self._sizes.get(port, 1) > 1 and positions:
            wanted, positions = positions[-1], positions[:-1]
        for position, other, other_position in self._inside.get(port, ()):
            if wanted in (None, position):
                yield other, (*positions, other_position) if self._sizes.get(other, 1) > 1 else positions
