"""A panel, trunk, splitter or module with its links and its history, and the connectors that drift most."""

from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from baseline_store.plant.elements import elements_of_links
from baseline_store.plant.links import name_key
from baseline_store.status.assessments import assessments_by_id
from baseline_store.status.connectors import drifting_connectors
from baseline_store.status.element_links import ElementRows, worst_others
from detector.model.assessment import State
from detector.model.elements import Element, ElementKind, shared_elements
from detector.model.errors import NotFoundError
from detector.model.grouping import grouped
from detector.model.links import Link, Side
from detector.model.optics import LinkFinding, RepairAction
from detector.model.stored import StoredRepair
from fiberdrift.runtime.monitor import Monitor

_NEIGHBORS_SHOWN = 12
_HISTORY_ROWS = 500


class ElementLink(Struct, frozen=True, kw_only=True):
    link: str
    state: State
    element: Element
    """It has the rack, unit and port at which this link meets the element."""
    since: datetime
    findings: list[LinkFinding]
    """The link's open findings in this element."""


class HistoryKind(StrEnum):
    DISCONNECTED = "disconnected"
    CONNECTED = "connected"
    REPAIRED = "repaired"


class ElementEvent(Struct, frozen=True, kw_only=True):
    at: datetime
    kind: HistoryKind
    links: list[str]
    repair: StoredRepair | None = None


class ElementDetail(Struct, frozen=True, kw_only=True):
    kind: ElementKind
    name: str
    racks: list[str]
    """Every rack that has a panel of this name."""
    total: int
    page: int
    pages: int
    links: list[ElementLink]
    """Worst first."""
    history: list[ElementEvent]
    """Newest first."""


class Neighbors(Struct, frozen=True):
    """The other links on one of a link's elements."""

    element: Element
    side: Side | None
    """The end that a module is at."""
    total: int
    worst: list[tuple[str, State]]


class ConnectorDrift(Struct, frozen=True):
    finding: LinkFinding
    """The worst finding that any link has at this connector."""
    links: list[str]
    """The link of that finding comes first."""


def element_detail(
    monitor: Monitor, kind: ElementKind, name: str, rack: str | None = None, *, page: int = 1, per_page: int
) -> ElementDetail:
    """An element's links and history. With no rack, panels of that name in every rack are given together."""
    with monitor.database.read() as connection:
        rows = ElementRows(connection, kind, name)
        racks = rows.racks() if kind is ElementKind.PANEL else []
        if rack and kind is ElementKind.PANEL:
            rows.keep_to(rack)
        if not (latest := rows.latest(_HISTORY_ROWS)):
            raise NotFoundError(f"no link has run through a {kind} {name}{f' in rack {rack}' if rack else ''}")
        total, shown = rows.count_links(), rows.worst_first((page - 1) * per_page, per_page)
        assessments = assessments_by_id(connection, (each.use.link_id for each in shown))
        links = [
            ElementLink(
                link=link,
                state=state,
                element=use.element,
                since=use.since,
                findings=[each for each in assessments[use.link_id].optics.findings if _is(each.element, kind, name)],
            )
            for use, link, state in shown
        ]
        changes = [((use.since, HistoryKind.CONNECTED), link) for use, link, _ in latest]
        changes += [((use.until, HistoryKind.DISCONNECTED), link) for use, link, _ in latest if use.until]
        together = grouped(changes)
        events = [ElementEvent(at=at, kind=what, links=sorted(set(names))) for (at, what), names in together.items()]
        events += _repair_events(rows, kind, name)
    return ElementDetail(
        kind=kind,
        name=latest[0].use.element.name,
        racks=racks,
        total=total,
        page=page,
        pages=-(-total // per_page),
        links=links,
        history=sorted(events, key=lambda event: (event.at, list(HistoryKind).index(event.kind)), reverse=True),
    )


def neighbors_of(connection: Connection, link: Link) -> Iterator[Neighbors]:
    """One entry for each element that the link runs through, from end A to end B."""
    uses = elements_of_links(connection, [link.id])[link.id]
    order = {each: index for index, each in enumerate(shared_elements(link))}
    for use in sorted(
        uses, key=lambda use: {Side.A: -1, Side.B: len(order), None: order.get(use.element, 0)}[use.side]
    ):
        yield Neighbors(use.element, use.side, *worst_others(connection, use, _NEIGHBORS_SHOWN))


def worst_connectors(monitor: Monitor, limit: int) -> list[ConnectorDrift]:
    with monitor.database.read() as connection:
        found = drifting_connectors(connection, limit)
    return [ConnectorDrift(finding, [link.name for link in links]) for finding, links in found]


def _is(element: Element | None, kind: ElementKind, name: str) -> bool:
    return element is not None and element.kind is kind and name_key(element.name) == name_key(name)


def _repair_events(rows: ElementRows, kind: ElementKind, name: str) -> list[ElementEvent]:
    """The element's repairs as events. A cable that was replaced for several links is one event."""
    events: dict[object, ElementEvent] = {}
    for repair, link in rows.repairs(_HISTORY_ROWS):
        # Version 1 stored no element, and knew of one trunk for each link.
        is_old_trunk = kind is ElementKind.TRUNK and repair.action is RepairAction.TRUNK_REPLACED and not repair.element
        if is_old_trunk or _is(repair.element, kind, name):
            event = ElementEvent(at=repair.at, kind=HistoryKind.REPAIRED, links=[], repair=repair)
            events.setdefault((repair.recorded_at, repair.action), event).links.append(link)
    return [replace(each, links=sorted(each.links)) for each in events.values()]
