"""Which end of which link each reported port is."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from detector.model.links import Side
from detector.model.port_names import device_key, is_guid, same_device, spelling, usual_name
from detector.ports.conventions import PortConventions

LOG_SOURCE = "log"
"""Stands in for a source on the ports that log lines name."""


class MappedPort(Struct, frozen=True, order=True, gc=False):
    """One name for an end of a link. A GUID counts as a device's name, with the port's number as its port."""

    link_id: int
    side: Side
    device: str
    port: str
    retired: bool = False


class SeenPort(NamedTuple):
    source: str
    device: str
    port: str
    number: int | None = None
    guid: str | None = None
    aliases: tuple[str, ...] = ()


class PortMatch(NamedTuple):
    link_id: int | None = None
    side: Side | None = None
    problem: str | None = None
    """Why it matches no link. A log line about a known host as a whole has neither a link nor a problem."""


class _DevicePort(Struct, frozen=True, order=True, gc=False):
    device: str
    port: str


def match_ports(seen: Sequence[SeenPort], mapped: Sequence[MappedPort]) -> list[PortMatch]:
    """Returns a match for each port, in order. An alias that one source reports is used for every source."""
    own = [_names(port) for port in seen]
    cable_map = _CableMap(mapped, own)
    known_as = defaultdict(list)
    for names in own:
        # A port of one name has nothing to teach.
        for name in names if len(names) > 1 else ():
            known_as[device_key(name.device), name.port].append((name.device, names))
    matches = []
    for port, names in zip(seen, own, strict=True):
        # Most ports go by the cable map's own name, and need nothing that other sources have taught.
        if not (match := names and cable_map.only_end(names[0])):
            learned = [
                other
                for name in names
                for device, others in known_as.get((device_key(name.device), name.port), ())
                if others is not names and same_device(device, name.device)
                for other in others
            ]
            match = cable_map.match(port, names, learned)
        matches.append(match)
    return matches


def _names(port: SeenPort) -> list[_DevicePort]:
    names = [_DevicePort(port.device, spelling(name)) for name in (port.port, *port.aliases) if name]
    return [*names, _DevicePort(port.guid, str(port.number or 1))] if port.guid else names


class DevicePorts:
    """One device's ends in the cable map, found by convention."""

    def __init__(
        self,
        mapped: Sequence[MappedPort],
        reported: Sequence[Sequence[str]],
        split_ready: bool | None = None,
        twin_cages: bool | None = None,
    ) -> None:
        """`reported` holds the names of each port that a source reports, as `spelling` gives them."""
        ends = defaultdict(list)
        for each in mapped:
            if not each.retired:
                ends[each.link_id, each.side].append(spelling(each.port))
        self.conventions = PortConventions(
            [spelling(each.port) for each in mapped],
            [name for names in reported for name in names],
            [*ends.values(), *reported],
            split_ready,
            twin_cages,
        )
        self._by_key = defaultdict(list)
        for each in mapped:
            self._by_key[self.conventions.key(spelling(each.port))].append(each)

    def find(self, name: str) -> list[MappedPort]:
        return self._by_key.get(self.conventions.key(name), [])


class _CableMap:
    def __init__(self, mapped: Sequence[MappedPort], reported: Sequence[list[_DevicePort]]) -> None:
        self._mapped, self._reported_names = mapped, reported
        self._by_convention: dict[str, DevicePorts] = {}
        self.exact: defaultdict[tuple[str, str], list[MappedPort]] = defaultdict(list)
        for each in mapped:
            self.exact[device_key(each.device), spelling(each.port)].append(each)

    @cached_property
    def _reported(self) -> dict[str, list[list[_DevicePort]]]:
        found = defaultdict(list)
        for names in self._reported_names:
            for key in {device_key(name.device) for name in names}:
                found[key].append(names)
        return found

    @cached_property
    def devices(self) -> dict[str, list[MappedPort]]:
        found = defaultdict(list)
        for each in self._mapped:
            found[device_key(each.device)].append(each)
        return found

    def only_end(self, name: _DevicePort) -> PortMatch | None:
        match self.exact.get((device_key(name.device), name.port)):
            case [end] if not end.retired and same_device(end.device, name.device):
                return PortMatch(end.link_id, end.side)
        return None

    def match(self, port: SeenPort, names: list[_DevicePort], learned: list[_DevicePort]) -> PortMatch:
        retired = None
        for candidates in self._candidates(port, names, learned):
            live = {(each.link_id, each.side) for each in candidates if not each.retired}
            if len(live) > 1:
                return PortMatch(problem=f"the name fits {len(live)} ends in the cable map")
            if live:
                return PortMatch(*live.pop())
            retired = retired or max(candidates, default=None)
        return PortMatch(retired.link_id, retired.side) if retired else PortMatch(problem=self._problem(port))

    def _candidates(
        self, port: SeenPort, names: list[_DevicePort], learned: list[_DevicePort]
    ) -> Iterator[list[MappedPort]]:
        """Yields possible ends, surest first: by the sample's own names, other sources' names, then convention."""
        for name in (every := names + sorted(learned)):
            yield _on(name.device, self.exact.get((device_key(name.device), name.port), ()))
        # A host that reports both of an adapter's names needs no guess from the naming convention.
        if not all(any(name.port.startswith(prefix) for name in every) for prefix in ("hca-", "mlx")):
            for name in every:
                yield self._ports_of(name.device).find(name.port)
        if port.port in ("", "1"):
            ends = self._ends(port.device)
            is_adapter = not any(usual_name(each.port).isdigit() for each in ends)
            if len({each.link_id for each in ends if not each.retired}) <= 1 and (is_adapter or not port.port):
                yield ends

    def _ports_of(self, device: str) -> DevicePorts:
        if device not in self._by_convention:
            reported = [
                [name.port for name in names if same_device(name.device, device)]
                for names in self._reported.get(device_key(device), ())
            ]
            self._by_convention[device] = DevicePorts(self._ends(device), reported)
        return self._by_convention[device]

    def _ends(self, device: str) -> list[MappedPort]:
        return _on(device, self.devices.get(device_key(device), ()))

    def _problem(self, port: SeenPort) -> str | None:
        if not port.device:
            return "it names no host"
        if not self._ends(port.device):
            return f"the cable map has no such {'GUID' if is_guid(port.device) else 'device'}"
        if port.port:
            doubt = self._ports_of(port.device).conventions.doubt(spelling(port.port))
            return doubt or "the cable map has no such port on this device"
        return None if port.source == LOG_SOURCE else "it names no port, and the device has several links"


def _on(device: str, candidates: Iterable[MappedPort]) -> list[MappedPort]:
    return [each for each in candidates if same_device(each.device, device)]
