"""A discovered topology: links where there is no plan, and miswires where there is one."""

from msgspec.structs import replace

from baseline_store.plant.links import name_key, select_links
from baseline_store.samples.port_names import mapped_ports
from detector.model.links import End, Link, Medium, Origin, Side
from detector.model.port_names import device_key, same_device
from fiberdrift.runtime.batch import Batch
from fiberdrift.services.plant.cable_map import MapOptions, MapReport
from fiberdrift.services.plant.link_edits import Edit, apply_edits, hold_plant, retirement, time_of_change
from fiberdrift.services.plant.link_fields import Applications
from fiberdrift.services.plant.link_identity import identify, new_name
from fiberdrift.services.plant.wiring import UncheckedPort, Wiring, names_of, swapped_rails
from ingest.formats.cable_map.records import DiscoveredCable, DiscoveredEnd, Topology
from ingest.formats.limits import load_limits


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
    devices = {device_key(device) for seen in seen_ends for device, _ in names_of(seen)}
    limits = load_limits(batch.settings.commissioning.limits_dir)
    wiring = Wiring(topology.cables, mapped_ports(batch.connection, devices), stored, limits)
    applications = Applications(limits)

    def edit(before: Link | None, link: Link, cable: DiscoveredCable) -> Edit:
        return Edit(before, applications.with_aliases(_as_seen(link, cable)), at, aliases=_aliases(cable))

    edits: dict[int, Edit] = {}
    unplanned: list[DiscoveredCable] = []
    unchecked: list[UncheckedPort] = []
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

    for port, usual in swapped_rails(unchecked).items():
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
    return tuple((side, *name) for side, seen in ((Side.A, cable.a), (Side.B, cable.b)) for name in names_of(seen))
