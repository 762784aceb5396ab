"""Which links share a module: by the serial number that their ports report, or by their labels in the cable map."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from sqlalchemy import Connection, select

from baseline_store.db.bulk import rows_in
from baseline_store.plant.links import name_key
from baseline_store.plant.tables import NOT_RETIRED, link_elements, links
from baseline_store.samples.tables import link_names
from detector.model.elements import ElementKind
from detector.model.links import Link, Side, Stage
from detector.model.port_names import cages_of, device_key, full_device
from detector.model.twins import Twin

_MOST_PORTS_OF_A_MODULE = 8
"""A serial number that more ports than this report is a placeholder, and not one module's."""
_ENDS = (
    select(link_names.c.link_id, link_names.c.side, link_names.c.device, link_names.c.port, links.c.name, links.c.stage)
    .add_columns(links.c.a_device, links.c.a_is_host, links.c.b_device, links.c.b_is_host)
    .join(links)
    .where(link_names.c.origin == "map", NOT_RETIRED)
)
_SERIALS = select(link_elements.c.link_id, link_elements.c.side, link_elements.c.name).where(
    link_elements.c.kind == ElementKind.MODULE.value, link_elements.c.until.is_(None)
)

_LinkEnd = tuple[int, str]


def twins_of(connection: Connection, wanted: Collection[Link]) -> defaultdict[int, list[Twin]]:
    """By link id, the other links that share a module with it. Planned links carry nothing, and are left out."""
    keys = {device_key(end.device) for link in wanted for end in (link.a, link.b) if end}
    labels: defaultdict[str, dict[str, _LinkEnd]] = defaultdict(dict)
    carrying = {}
    for row in rows_in(connection, _ENDS, link_names.c.device_key, keys):
        link_id, side, device, port, name, stage, a, a_is_host, b, b_is_host = row
        labels[full_device(device)][port] = link_id, side
        if stage != Stage.PLANNED and link_id not in carrying:
            carrying[link_id] = name, (a,) * a_is_host + (b,) * b_is_host
    reported = rows_in(connection, _SERIALS, link_elements.c.link_id, carrying)
    serials = {(row.link_id, row.side): row.name for row in reported}
    wanted_ids = {link.id for link in wanted}
    found: defaultdict[int, list[Twin]] = defaultdict(list)
    for device, ends_by_label in labels.items():
        for module, members in _modules(device, ends_by_label, serials):
            for link_id, side in members:
                others = (id_ for id_, _ in members if link_id in wanted_ids and id_ != link_id and id_ in carrying)
                for other in others:
                    found[link_id].append(Twin(Side(side), module, other, *carrying[other]))
    return found


def _modules(
    device: str, ends_by_label: dict[str, _LinkEnd], serials: dict[_LinkEnd, str]
) -> Iterator[tuple[str, list[_LinkEnd]]]:
    """A device's shared modules, each with its ends. A port with no serial number takes that of its cage."""
    cages = {ends_by_label[label]: cage for label, cage in cages_of(*sorted(ends_by_label)).items()}
    in_cage = {cage: serials[end] for end, cage in sorted(cages.items()) if end in serials}
    modules: dict[str, tuple[str, list[_LinkEnd]]] = {}
    for end in sorted(set(ends_by_label.values())):
        name = serials.get(end) or (in_cage.get(cages[end], f"{device} cage {cages[end]}") if end in cages else None)
        if name:
            modules.setdefault(name_key(name), (name, []))[1].append(end)
    return ((name, ends) for name, ends in modules.values() if 1 < len(ends) <= _MOST_PORTS_OF_A_MODULE)
