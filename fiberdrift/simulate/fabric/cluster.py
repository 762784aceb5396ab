"""A rail-optimised leaf-spine cluster: its cables, its cable map and its commissioning traces."""

import csv
import io
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from fiberdrift.simulate.fiber import OS2, Route, make_route
from fiberdrift.simulate.otdr import shoot_sor

FIBERS_TO_B, FIBERS_TO_A = (1, 2, 3, 4), (12, 11, 10, 9)
LIT_FIBERS = tuple(sorted(FIBERS_TO_B + FIBERS_TO_A))
_STRANDS_A_CABLE = 12
_CORDS_M = (3.0, 5.0)
_COLUMNS = (
    *("link", "a_device", "a_port", "a_rack", "b_device", "b_port", "b_rack", "fiber_type", "application"),
    *("length_m", "polarity", "trunk", "trunk_first_strand", "cooling_zone", "landmarks"),
)


@dataclass(frozen=True)
class Port:
    device: str
    number: int
    """Ports count from 1."""
    rack: str
    is_host: bool = False

    @property
    def name(self) -> str:
        return f"mlx5_{self.number - 1}" if self.is_host else f"1/{self.number}"


@dataclass(frozen=True)
class SimulatedCable:
    name: str
    a: Port
    b: Port
    trunk: str
    first_strand: int
    trunk_m: float
    seed: int

    @property
    def panels_m(self) -> tuple[float, float]:
        return _CORDS_M[0], _CORDS_M[0] + self.trunk_m

    def route(self, fiber: int) -> Route:
        return make_route([_CORDS_M[0], self.trunk_m, _CORDS_M[1]], OS2, "APC", seed=self.seed * 16 + fiber)


@dataclass(frozen=True)
class Cluster:
    cables: tuple[SimulatedCable, ...]
    """The hosts' cables come first. End A is the one further from the spines."""

    @cached_property
    def hosts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(cable.a.device for cable in self.cables if cable.a.is_host))

    def cable_map(self) -> bytes:
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(_COLUMNS)
        for cable in self.cables:
            ends = [part for port in (cable.a, cable.b) for part in (port.device, port.name, port.rack)]
            panels = zip((cable.a.rack, cable.b.rack), cable.panels_m, strict=True)
            landmarks = "; ".join(f"panel PP-{rack} @ {distance_m:g} m" for rack, distance_m in panels)
            glass = ("OS2", "400G DR4", f"{cable.trunk_m + sum(_CORDS_M):g}", "B", cable.trunk, cable.first_strand)
            writer.writerow((cable.name, *ends, *glass, f"CDU-{cable.a.rack}", landmarks))
        return text.getvalue().encode()

    def baselines(
        self, cables: Iterable[SimulatedCable] | None = None, fibers: Iterable[int] = LIT_FIBERS
    ) -> Iterator[tuple[str, bytes]]:
        """The name and the bytes of each fiber's commissioning trace."""
        chosen = tuple(fibers)
        for cable in self.cables if cables is None else cables:
            for fiber in chosen:
                yield f"{cable.name}-Fiber{fiber}.sor", shoot_sor(cable.route(fiber), seed=cable.seed * 16 + fiber)


def make_cluster(
    hosts: int = 16,
    rails: int = 4,
    hosts_a_leaf: int = 32,
    hosts_a_rack: int = 4,
    spines: int = 2,
    uplinks: int = 4,
    seed: int = 0,
) -> Cluster:
    """Builds a cluster in which each host has a port on each rail, and each leaf `uplinks` links to the spines."""
    draw = random.Random(seed)
    pairs, leaves = [], {}
    for host in range(hosts):
        pod, rack = host // hosts_a_leaf, f"R{host // hosts_a_rack + 1:02}"
        for rail in range(rails):
            leaf = f"leaf-{pod * rails + rail + 1:02}"
            leaves[leaf] = f"L{pod + 1:02}"
            pairs.append(
                (Port(f"gpu-{host + 1:03}", rail + 1, rack, True), Port(leaf, host % hosts_a_leaf + 1, leaves[leaf]))
            )
    for index, (leaf, rack) in enumerate(leaves.items()):
        for uplink in range(uplinks):
            taken, spine = divmod(index * uplinks + uplink, spines)
            spine_port = Port(f"spine-{spine + 1:02}", taken + 1, f"S{spine // 8 + 1:02}")
            pairs.append((Port(leaf, hosts_a_leaf + uplink + 1, rack), spine_port))
    lengths_m: dict[str, float] = {}
    filled: dict[str, int] = {}
    cables = []
    for a, b in pairs:
        trunk = f"T-{a.rack}-{b.rack}"
        filled[trunk] = filled.get(trunk, 0) + 1
        trunk_m = lengths_m.setdefault(trunk, round(draw.uniform(20, 90), 1))
        name = f"{a.device}-{'r' if a.is_host else 'p'}{a.number}"
        cables.append(
            SimulatedCable(name, a, b, trunk, (filled[trunk] - 1) * _STRANDS_A_CABLE + 1, trunk_m, draw.getrandbits(24))
        )
    return Cluster(tuple(cables))
