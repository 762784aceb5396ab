"""A discovered topology: links where there is no plan, and miswires where there is one."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from baseline_store.plant.links import name_key, select_links
from baseline_store.samples.port_names import mapped_ports
from detector.model.grouping import grouped
from detector.model.limits import Limits
from detector.model.links import End, Link, Medium, Origin, Side
from detector.model.port_names import device_key, is_guid, same_device, spelling
from detector.ports.matching import DevicePorts, MappedPort
from fiberdrift.runtime.batch import Batch
from fiberdrift.services.plant.cable_map import MapOptions, MapReport
from fiberdrift.services.plant.link_edits import Edit, apply_edits, hold_plant, retirement, time_of_change
from fiberdrift.services.plant.link_fields import Applications
from fiberdrift.services.plant.link_identity import identify, new_name
from ingest.formats.cable_map.records import DiscoveredCable, DiscoveredEnd, Topology
from ingest.formats.limits import load_limits

_KIND_OF_NAME = re.compile(r"mlx\d_|hca-|ib[ops]|(?=\d+$)")

LinkEnds = set[tuple[int, Side]]


class _UncheckedPort(NamedTuple):
    """A planned end that is taken for a discovered one only because the rest of the cable fits."""

    link: Link
    planned: End
    seen: End


class _Wiring:
    """Which link of the cable map each discovered cable is, and how much of that could be checked."""

    def __init__(
        self, cables: Iterable[DiscoveredCable], mapped: Iterable[MappedPort], links: Mapping[int, Link], limits: Limits
    ) -> None:
        self._links, self._limits = links, limits
        live = [each for each in mapped if not each.retired]
        self._exact = grouped(((device_key(each.device), spelling(each.port)), each) for each in live)
        self._mapped = grouped((device_key(each.device), each) for each in live)
        ends = (seen for cable in cables for seen in (cable.a, cable.b))
        self._seen = grouped((device, seen) for seen in ends for device in {seen.end.device, seen.sockets[0][0]})
        self._devices: dict[str, DevicePorts] = {}

    def ends_at(self, seen: DiscoveredEnd) -> LinkEnds:
        """The mapped ends at this port. Its name counts before its GUIDs, which move with a card to another host."""
        for device, port in _names_of(seen):
            exact = self._exact.get((device_key(device), spelling(port)))
            ports = exact or (self._ports_of(device).find(spelling(port)) if device_key(device) in self._mapped else ())
            if found := {(each.link_id, each.side) for each in ports if same_device(each.device, device)}:
                return found
        return set()

    def link_of(self, cable: DiscoveredCable) -> tuple[Link, DiscoveredCable] | None:
        """The link that this cable is, and the cable turned to match it."""
        at_a, at_b = self.ends_at(cable.a), self.ends_at(cable.b)
        for lying, at_near, at_far in ((cable, at_a, at_b), (cable.turned(), at_b, at_a)):
            for link_id, side in sorted(at_near or (() if at_far else self._only_link_between(lying))):
                link = self._links[link_id]
                if (link_id, side.other) in at_far or (not at_far and self._could_be(lying.b, link.end(side.other))):
                    return link, lying if side is Side.A else lying.turned()
        return None

    def unchecked(self, link: Link, cable: DiscoveredCable) -> Iterator[_UncheckedPort]:
        for planned, seen in ((link.a, cable.a), (link.b, cable.b)):
            if link.origin is Origin.PLAN and planned and not self._is_comparable(seen, planned):
                yield _UncheckedPort(link, planned, seen.end)

    def _ports_of(self, device: str) -> DevicePorts:
        if device not in self._devices:
            mapped = [each for each in self._mapped.get(device_key(device), ()) if same_device(each.device, device)]
            seen = self._seen.get(device, [])
            model = self._limits.model(seen[0].end.model) if seen and seen[0].end.model else None
            self._devices[device] = DevicePorts(
                mapped,
                [[spelling(each.end.port)] for each in seen],
                seen[0].split_ready if seen else None,
                model.twin_cages if model else None,
            )
        return self._devices[device]

    def _only_link_between(self, cable: DiscoveredCable) -> LinkEnds:
        """Where neither port's name can be compared, the one planned link between the cable's two devices."""
        ends = {
            (each.link_id, each.side)
            for each in self._mapped.get(device_key(cable.a.end.device), ())
            if (link := self._links[each.link_id]).origin is Origin.PLAN and cable.b.is_named
            if self._could_be(cable.b, link.end(each.side.other)) and self._could_be(cable.a, link.end(each.side))
        }
        return ends if len(ends) == 1 else set()

    def _could_be(self, seen: DiscoveredEnd, planned: End | None) -> bool:
        """Whether the seen end may be the planned one: it has no description, or the plan names it another way."""
        if not planned or not seen.is_named:
            return bool(planned and seen.end.is_host == planned.is_host)
        return same_device(seen.end.device, planned.device) and not self._is_comparable(seen, planned)

    def _is_comparable(self, seen: DiscoveredEnd, planned: End) -> bool:
        """Whether the plan names the port as the fabric does, or in a way that convention can translate."""
        if is_guid(planned.device) or is_guid(planned.port):
            return True
        if not seen.is_named:
            return False
        key = self._ports_of(seen.end.device).conventions.key
        reported = key(spelling(seen.end.port))
        names = [key(spelling(name)) for name in (planned.port, planned.alias) if name]
        return reported in names or (_kind(reported) is not None and _kind(reported) in map(_kind, names))


def _kind(name: str) -> str | None:
    kind = _KIND_OF_NAME.match(name)
    return kind[0] if kind else None


def _names_of(seen: DiscoveredEnd) -> list[tuple[str, str]]:
    names = [(seen.end.device, seen.end.port), *((guid, str(number)) for guid, number in seen.sockets)]
    return list(dict.fromkeys(names))


def _swapped_rails(unchecked: Sequence[_UncheckedPort]) -> dict[_UncheckedPort, End]:
    """Finds swapped cables on hosts that differ from most, since one model has the same adapter behind each label.

    Returns the ports that reach another label's adapter, each with the port that it would be on most hosts.
    """
    on_hosts = [each for each in unchecked if each.seen.is_host and not is_guid(each.seen.device)]
    adapters: defaultdict[tuple[str | None, str], Counter[str]] = defaultdict(Counter)
    for each in on_hosts:
        adapters[each.planned.model, spelling(each.planned.port)][each.seen.port] += 1
    usual = {
        label: adapter
        for label, counts in adapters.items()
        for adapter, count in counts.most_common(1)
        if count > max(counts.total() / 2, 1)
    }
    has_a_label = {(model, adapter) for (model, _), adapter in usual.items()}
    odd = {
        each: replace(each.seen, port=adapter)
        for each in on_hosts
        if (adapter := usual.get((each.planned.model, spelling(each.planned.port)))) and adapter != each.seen.port
        if (each.planned.model, each.seen.port) in has_a_label
    }
    # A host with one more adapter shifts all its names. In a swap, the missing adapter is on another cable.
    misplaced = {(each.seen.device, each.seen.port) for each in odd}
    shifted = {end.device for end in odd.values() if (end.device, end.port) not in misplaced}
    return {each: end for each, end in odd.items() if end.device not in shifted}


def import_topology(batch: Batch, topology: Topology, options: MapOptions) -> MapReport:
    hold_plant(batch)
    report = MapReport(is_plan=False, notes=list(topology.notes))
    report.links = apply_edits(batch, _compare(batch, topology, options, report), options.by)
    return report


def _compare(batch: Batch, topology: Topology, options: MapOptions, report: MapReport) -> list[Edit]:
    """Returns the edits to make, and adds what disagrees or is missing to the report."""
    at = time_of_change(options.at, batch)
    stored = {link.id: link for link in select_links(batch.connection)}
    seen_ends = [seen for cable in topology.cables for seen in (cable.a, cable.b)]
    devices = {device_key(device) for seen in seen_ends for device, _ in _names_of(seen)}
    limits = load_limits(batch.settings.commissioning.limits_dir)
    wiring = _Wiring(topology.cables, mapped_ports(batch.connection, devices), stored, limits)
    applications = Applications(limits)

    def edit(before: Link | None, link: Link, cable: DiscoveredCable) -> Edit:
        return Edit(before, applications.with_aliases(_as_seen(link, cable)), at, aliases=_aliases(cable))

    edits: dict[int, Edit] = {}
    unplanned: list[DiscoveredCable] = []
    unchecked: list[_UncheckedPort] = []
    contested: set[int] = set()
    for cable in topology.cables:
        if (known := wiring.link_of(cable)) and known[0].id not in edits:
            link, turned = known
            edits[link.id] = edit(link, link, turned)
            unchecked += wiring.unchecked(link, turned)
            continue
        link_ids = [link_id for seen in (cable.a, cable.b) for link_id, _ in sorted(wiring.ends_at(seen))]
        contested.update(link_ids)
        if planned := [stored[link_id] for link_id in link_ids if stored[link_id].origin is Origin.PLAN]:
            seen = f"{cable.a.end} ↔ {cable.b.end}"
            report.miswires.append(f"{planned[0].name} is planned as {planned[0].title}, but {seen} was seen")
        else:
            unplanned.append(cable)

    for port, usual in _swapped_rails(unchecked).items():
        edits.pop(port.link.id, None)
        contested.add(port.link.id)
        report.miswires.append(
            f"{port.link.name} is planned as {port.link.title}, but reaches {port.seen}: on most hosts "
            f"{port.planned.port} is {usual.port}, so rails seem to be swapped"
        )
    report.unchecked = [
        f"{port.link.name}  {port.planned} was taken for {port.seen}" for port in unchecked if port.link.id in edits
    ]

    free = [link for link in stored.values() if link.id not in edits and link.origin is not Origin.PLAN]
    rows = [Link(name="", origin=Origin.DISCOVERED, a=cable.a.end, b=cable.b.end) for cable in unplanned]
    taken = {name_key(link.name) for link in stored.values()}
    added = []
    for cable, row, before in zip(unplanned, rows, identify(rows, free), strict=True):
        if before:
            is_turned = (before.id, Side.A) in wiring.ends_at(cable.b) or (before.id, Side.B) in wiring.ends_at(cable.a)
            lying = cable.turned() if is_turned else cable
            edits[before.id] = edit(before, replace(before, origin=Origin.DISCOVERED), lying)
        else:
            added.append(edit(None, replace(row, name=new_name(row, taken)), cable))

    for link in stored.values():
        if link.id in edits or not (link.ends and link.is_live):
            continue
        if link.origin is Origin.DISCOVERED and (link.id in contested or options.retire_missing):
            edits[link.id] = retirement(link, at, "no longer in the topology")
        elif link.id not in contested and not devices.isdisjoint(device_key(end.device) for end in link.ends):
            report.missing.append(link)
    return [*edits.values(), *added]


def _as_seen(link: Link, cable: DiscoveredCable) -> Link:
    def end(known: End | None, seen: DiscoveredEnd) -> End:
        if known and link.origin is Origin.PLAN:
            return replace(known, is_host=seen.end.is_host)
        if not known or not same_device(known.device, seen.end.device):
            return seen.end
        model = known.model if seen.split_ready is None else seen.end.model
        return replace(known, device=seen.end.device, port=seen.end.port, is_host=seen.end.is_host, model=model)

    medium = Medium.COPPER if cable.is_backplane else link.medium
    return replace(link, a=end(link.a, cable.a), b=end(link.b, cable.b), medium=medium)


def _aliases(cable: DiscoveredCable) -> tuple[tuple[Side, str, str], ...]:
    return tuple((side, *name) for side, seen in ((Side.A, cable.a), (Side.B, cable.b)) for name in _names_of(seen))
