"""Which fibers feed which receiver and lane, and which of a module's lanes are a port's own."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache

from msgspec.structs import replace

from detector.model.fabric_evidence import FabricEvidence, PortEvidence
from detector.model.fabric_settings import FabricSettings, parse_lane_map
from detector.model.links import Link, Side
from detector.model.port_health import DARK_DBM, Gauge, PortHealth
from detector.model.port_names import first_channel

_LANES_IN_NAME = re.compile(r"(?<![A-Z])(?:[DEFLSV]R|CWDM)(\d?)(?![A-Z])")
"""IEEE's names end in the count of optical lanes, as FR4 does, and leave it out where it is one."""
_LANES_OF_A_PORT = 4
_CHANNELS_OF_A_MODULE = 8

_LaneMap = tuple[tuple[int, ...], tuple[int, ...]]


def feeding_fibers(link: Link, receiver: Side, settings: FabricSettings, lanes: Iterable[int] = ()) -> tuple[int, ...]:
    """The fibers that feed these lanes of a receiver, numbered at end A. All that feed it, if the lanes' are unknown.

    >>> feeding_fibers(Link(name="L1"), Side.A, FabricSettings(), [2])
    (11,)
    """
    fibers = _fibers_by_lane(link, receiver, settings)
    chosen = sorted(lanes)
    if chosen and chosen[-1] <= len(fibers) and not _is_bidirectional(link, settings):
        fibers = tuple(fibers[lane - 1] for lane in chosen)
    return tuple(dict.fromkeys(fibers))


def lanes_fed_by(link: Link, fiber: int, settings: FabricSettings) -> tuple[Side, tuple[int, ...]] | None:
    """The receiver and the lanes that a fiber feeds. No lanes are listed where all of them share the fiber."""
    for side in () if _is_bidirectional(link, settings) else Side:
        if fiber in (fibers := _fibers_by_lane(link, side, settings)):
            lanes = tuple(lane for lane, each in enumerate(fibers, 1) if each == fiber)
            return side, lanes if len(lanes) < len(fibers) else ()
    return None


def optical_lanes(link: Link, settings: FabricSettings, host_lanes: Iterable[int], of: int) -> tuple[int, ...]:
    """Converts host lanes, by which errors are counted, to optical lanes. A module may join two of eight into one.

    >>> optical_lanes(Link(name="L1", application="400GBASE-FR4"), FabricSettings(), [3, 4, 8], of=8)
    (2, 4)
    """
    count = optical_lane_count(link, settings)
    if count is None:
        return tuple(host_lanes) if of <= _LANES_OF_A_PORT else ()
    return tuple(dict.fromkeys(math.ceil(lane / math.ceil(of / count)) for lane in host_lanes))


def with_own_channels(link: Link, fabric: FabricEvidence, settings: FabricSettings) -> FabricEvidence:
    """Drops other ports' channels from the evidence. `ethtool -m` prints all of a module's for each of its ports."""
    if not (channels := own_channels(link, fabric, settings)):
        return fabric
    ports = (_narrowed(port, own) if (own := channels.get((port.side, port.source))) else port for port in fabric.ports)
    return replace(fabric, ports=tuple(ports))


def own_channels(link: Link, fabric: FabricEvidence, settings: FabricSettings) -> dict[tuple[Side, str], slice]:
    """Finds the port's own channels, for each end and source that reports another port's channels too."""
    if not any(_has_neighbours_light(port.health) for port in fabric.ports):
        return {}
    lane_count, found = optical_lane_count(link, settings), {}
    count = lane_count or _LANES_OF_A_PORT
    # `ethtool -m` does not say whether the link is up, so its other sources and its far end do.
    is_up = {port.health.up for port in fabric.ports} - {None} == {True}
    for port in fabric.ports:
        first = first_channel(end, lane_count) if (end := link.end(port.side)) else None
        if first is None and lane_count and is_up:
            first = _only_lit_channels(port.health, lane_count)
        if first is not None and first + count <= _CHANNELS_OF_A_MODULE and _has_neighbours_light(port.health, count):
            found[port.side, port.source] = slice(first, first + count)
    return found


def _has_neighbours_light(health: PortHealth, beyond: int = 1) -> bool:
    """Whether eight channels are listed and one after the first `beyond` has had light. Unfitted ones read dark."""
    return any(
        level is not None and level > DARK_DBM
        for gauge in (health.rx, health.tx)
        if gauge and len(gauge.levels) == _CHANNELS_OF_A_MODULE
        for level in (*gauge.levels[beyond:], *gauge.reference[beyond:])
    )


def _narrowed(port: PortEvidence, own: slice) -> PortEvidence:
    def narrowed(gauge: Gauge | None) -> Gauge | None:
        return gauge and replace(gauge, levels=gauge.levels[own], reference=gauge.reference[own])

    def of_port(health: PortHealth) -> PortHealth:
        return replace(health, rx=narrowed(health.rx), tx=narrowed(health.tx))

    if sample := port.sample:
        sample = replace(sample, rx_dbm=sample.rx_dbm[own], tx_dbm=sample.tx_dbm[own], bias_ma=sample.bias_ma[own])
    return replace(port, health=of_port(port.health), anchor=port.anchor and of_port(port.anchor), sample=sample)


def _only_lit_channels(health: PortHealth, count: int) -> int | None:
    """The index of the port's first channel, if only one port's channels get light: a port that is up must get some."""
    levels = health.rx.levels if health.rx else ()
    lit = {channel // count for channel, level in enumerate(levels) if level is not None and level > DARK_DBM}
    return lit.pop() * count if len(lit) == 1 else None


def optical_lane_count(link: Link, settings: FabricSettings) -> int | None:
    fibers = _fibers_by_lane(link, Side.B, settings) if link.lit_fibers else ()
    if len(fibers) > 1:
        return len(fibers)
    named = _LANES_IN_NAME.search(link.application or "")
    return int(named[1] or 1) or None if named else None


def _fibers_by_lane(link: Link, receiver: Side, settings: FabricSettings) -> tuple[int, ...]:
    to_b, to_a = _lane_map(link.lane_map, link.lit_fibers, settings.lane_maps)
    return to_b if receiver is Side.B else to_a


def _is_bidirectional(link: Link, settings: FabricSettings) -> bool:
    """Whether a fiber carries light both ways. Makers of such optics differ in which lane is on which fiber."""
    to_b, to_a = _lane_map(link.lane_map, link.lit_fibers, settings.lane_maps)
    return not set(to_b).isdisjoint(to_a)


@lru_cache(maxsize=256)
def _lane_map(own: str | None, lit_fibers: tuple[int, ...], defaults: tuple[str, ...]) -> _LaneMap:
    maps = [parse_lane_map(text) for text in (own, *defaults) if text]
    if not lit_fibers:
        return maps[0]
    for to_b, to_a in maps:
        if {*to_b, *to_a} == {*lit_fibers}:
            return to_b, to_a
    lit = sorted(lit_fibers)
    half = len(lit) // 2
    return (tuple(lit[:half]), tuple(reversed(lit[half:]))) if half else (lit_fibers, lit_fibers)
