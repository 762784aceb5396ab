"""Lists of links with their assessments: a search a page at a time, the whole fleet, or a maintenance window."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import msgspec
from sqlalchemy import ColumnElement, Connection, Text, func, or_, select, type_coerce

from baseline_store.maintenance.tables import maintenance_links
from baseline_store.plant.links import link_from_row, name_key
from baseline_store.plant.tables import NOT_RETIRED, link_elements, links
from baseline_store.status.tables import ASSESSED, WORST_FIRST, link_status
from detector.model.assessment import Assessment, Condition, FleetRow, State
from detector.model.links import Link

_ROWS_AT_ONCE = 500
_decode = msgspec.json.Decoder(Assessment).decode
_DOWN = frozenset({Condition.PORT_DOWN, Condition.BREAK})
_SEARCHED = (
    links.c.name,
    links.c.a_device + ":" + links.c.a_port,
    links.c.b_device + ":" + links.c.b_port,
    links.c.a_rack,
    links.c.b_rack,
    links.c.trunk,
)


@dataclass(frozen=True)
class LinkFilter:
    words: Collection[str] = ()
    """Each must be part of the link's name, of an end, of a rack, or of a trunk or panel that it runs through."""
    names: Collection[str] = ()
    """Each must be the whole of one of those, or of a device or a port."""
    states: Collection[State] = ()
    rack: str | None = None
    link_ids: Collection[int] = ()

    def conditions(self) -> list[ColumnElement[bool]]:
        """The filter as SQL conditions. Retired links are included only when words or names are searched for."""
        found = [_mentions(word) for word in set(self.words)] + [_has_name(name) for name in set(self.names)]
        found = found or [NOT_RETIRED]
        found += _in_states_and_rack(self.states, self.rack)
        if self.link_ids:
            found.append(links.c.id.in_(self.link_ids))
        return found


def _in_states_and_rack(states: Collection[State], rack: str | None) -> Iterator[ColumnElement[bool]]:
    if states:
        yield link_status.c.state.in_(state.value for state in states)
    if rack:
        yield or_(*(func.lower(each) == func.lower(rack) for each in (links.c.a_rack, links.c.b_rack)))


def _mentions(word: str) -> ColumnElement[bool]:
    # SQLite ignores the case of ASCII letters alone, and the key is folded in full.
    in_key = links.c.key.contains(word.casefold(), autoescape=True)
    in_element = _runs_through(link_elements.c.key.contains(word.casefold(), autoescape=True))
    return or_(in_key, in_element, *(column.icontains(word, autoescape=True) for column in _SEARCHED))


def _has_name(name: str) -> ColumnElement[bool]:
    columns = (*_SEARCHED, links.c.a_device, links.c.b_device, links.c.a_port, links.c.b_port)
    of_element = _runs_through(link_elements.c.key == name_key(name))
    return or_(links.c.key == name_key(name), of_element, *(func.lower(each) == func.lower(name) for each in columns))


def _runs_through(element: ColumnElement[bool]) -> ColumnElement[bool]:
    return links.c.id.in_(select(link_elements.c.link_id).where(element, link_elements.c.until.is_(None)))


def any_link(connection: Connection, wanted: LinkFilter) -> bool:
    return connection.scalar(select(links.c.id).select_from(ASSESSED).where(*wanted.conditions()).limit(1)) is not None


def count_links(connection: Connection, wanted: LinkFilter) -> int:
    return connection.scalar(select(func.count()).select_from(ASSESSED).where(*wanted.conditions())) or 0


def page_of_links(connection: Connection, wanted: LinkFilter, skip: int, most: int) -> list[tuple[Link, Assessment]]:
    # Sorting ids alone keeps the assessments of the links on other pages out of the sort.
    ids = select(links.c.id).select_from(ASSESSED).where(*wanted.conditions()).order_by(*WORST_FIRST)
    query = select(links, link_status.c.assessment).select_from(ASSESSED).order_by(*WORST_FIRST)
    rows = connection.execute(query.where(links.c.id.in_(ids.offset(skip).limit(most).correlate(None))))
    return [(link_from_row(row), row.assessment) for row in rows]


def fleet_rows(
    connection: Connection, names: Collection[str] = (), states: Collection[State] = (), rack: str | None = None
) -> Sequence[FleetRow]:
    """The fleet's links, worst first. Retired links are left out unless they are named."""
    as_stored = type_coerce(link_status.c.assessment, Text)
    query = select(links.c.name, links.c.stage, as_stored).select_from(ASSESSED)
    query = query.where(links.c.key.in_(map(name_key, names)) if names else NOT_RETIRED)
    query = query.where(*_in_states_and_rack(states, rack))
    # Reading in parts frees each row's JSON once it is decoded, which halves the time at 49,000 links.
    parts = connection.execute(query.order_by(*WORST_FIRST)).partitions(_ROWS_AT_ONCE)
    # Most links of a site have one of a few assessments.
    decode = lru_cache(_ROWS_AT_ONCE)(_decode)
    return [FleetRow(name, stage, decode(stored)) for part in parts for name, stage, stored in part]


def window_links(connection: Connection, window_id: int) -> list[tuple[str, bool]]:
    """A window's links, each as its name and whether it is down or broken now."""
    query = select(links.c.name, link_status.c.conditions).join_from(maintenance_links, links).outerjoin(link_status)
    rows = connection.execute(query.where(maintenance_links.c.window_id == window_id).order_by(links.c.key))
    return [(name, not _DOWN.isdisjoint((conditions or "").split(","))) for name, conditions in rows]
