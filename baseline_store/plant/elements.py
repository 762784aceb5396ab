"""Which links run through each panel, trunk, splitter and module, and since when."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, select

from baseline_store.db.bulk import chunked, insert_tuples, rows_in, update_by_id
from baseline_store.plant.links import links_by_id, name_key
from baseline_store.plant.tables import link_elements
from detector.model.elements import Element, ElementKind, shared_elements
from detector.model.grouping import grouped
from detector.model.links import Link, Side

_CURRENT = select(link_elements).where(link_elements.c.until.is_(None)).order_by(link_elements.c.id)
_IS_MODULE = link_elements.c.kind == ElementKind.MODULE.value


class ElementUse(NamedTuple):
    """One link's time in one element."""

    link_id: int
    element: Element
    side: Side | None
    """The end that a module is at."""
    since: datetime
    until: datetime | None


def element_key(element: Element) -> tuple[ElementKind, str, str]:
    """An element's identity. Only a panel's includes its rack, so a module that moves is still the same module."""
    rack = element.rack if element.kind is ElementKind.PANEL else None
    return element.kind, name_key(element.name), name_key(rack or "")


def record_cabling(connection: Connection, changes: Iterable[tuple[Link, datetime]]) -> None:
    """Updates which elements these links run through, each from its time. A retired link leaves its modules too."""
    for chunk in chunked(changes):
        live = {link.id: (link, at) for link, at in chunk if link.is_live}
        retired = {link.id: at for link, at in chunk if link.id not in live}
        wanted = {(id_, each): at for id_, (link, at) in live.items() for each in shared_elements(link)}
        ended = {}
        for row in rows_in(connection, _CURRENT, link_elements.c.link_id, (link.id for link, _ in chunk)):
            if row.link_id in retired:
                ended[row.id] = {"until": max(row.since, retired[row.link_id])}
            elif not row.side and not wanted.pop((row.link_id, _element(row)), None):
                ended[row.id] = {"until": max(row.since, live[row.link_id][1])}
        update_by_id(connection, link_elements, ended)
        _add(connection, [ElementUse(link_id, each, None, at, None) for (link_id, each), at in wanted.items()])


def record_modules(connection: Connection, seen: Mapping[tuple[int, Side], tuple[Element, datetime]]) -> None:
    """Records the module at each link id and end, from when it was first seen. The caller holds the links' locks."""
    new, ended = dict(seen), {}
    for row in rows_in(connection, _CURRENT.where(_IS_MODULE), link_elements.c.link_id, (id_ for id_, _ in seen)):
        if found := new.get(place := (row.link_id, Side(row.side))):
            if found[0] == _element(row):
                del new[place]
            else:
                new[place] = found[0], max(row.since, found[1])
                ended[row.id] = {"until": new[place][1]}
    update_by_id(connection, link_elements, ended)
    _add(connection, [ElementUse(link_id, module, side, at, None) for (link_id, side), (module, at) in new.items()])


def elements_of_links(connection: Connection, link_ids: Iterable[int]) -> defaultdict[int, list[ElementUse]]:
    """By link id, what each runs through now."""
    rows = rows_in(connection, _CURRENT, link_elements.c.link_id, link_ids)
    return grouped((row.link_id, use_from_row(row)) for row in rows)


def uses_by_name(connection: Connection, kinds: Collection[ElementKind], names: Iterable[str]) -> list[ElementUse]:
    """The current uses of elements with these names. A panel's name matches in every rack: see `element_key`."""
    query = _CURRENT.where(link_elements.c.kind.in_([kind.value for kind in kinds]))
    return [use_from_row(row) for row in rows_in(connection, query, link_elements.c.key, map(name_key, names))]


def links_through(connection: Connection, element: Element) -> list[Link]:
    """The links that run through the element now, in order of name."""
    uses = uses_by_name(connection, [element.kind], [element.name])
    link_ids = (use.link_id for use in uses if element_key(use.element) == element_key(element))
    return sorted(links_by_id(connection, link_ids).values(), key=lambda link: name_key(link.name))


def _add(connection: Connection, uses: Collection[ElementUse]) -> None:
    columns = ("link_id", "kind", "key", "rack_key", "name", "rack", "unit", "port", "side", "since")
    rows = [
        (link_id, kind.value, key, rack_key, each.name, each.rack, each.unit, each.port, side and side.value, since)
        for link_id, each, side, since, _ in uses
        for kind, key, rack_key in [element_key(each)]
    ]
    insert_tuples(connection, link_elements, columns, rows)


def _element(row: Row[*tuple[Any, ...]]) -> Element:
    return Element(ElementKind(row.kind), row.name, row.rack, row.unit, row.port)


def use_from_row(row: Row[*tuple[Any, ...]]) -> ElementUse:
    return ElementUse(row.link_id, _element(row), row.side and Side(row.side), row.since, row.until)
