"""The connectors that have open findings, so that the fleet's worst are one query."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from baseline_store.db.bulk import is_in
from baseline_store.plant.elements import element_key
from baseline_store.plant.links import link_from_row
from baseline_store.plant.tables import NOT_RETIRED, links
from baseline_store.status.tables import connector_findings
from detector.model.elements import ElementKind
from detector.model.findings import FindingKind
from detector.model.links import Link
from detector.model.optics import LinkFinding

_MOST_LINKS_OF_A_CONNECTOR = 12


class DriftingConnector(NamedTuple):
    finding: LinkFinding
    """The worst finding that any of its links has at this connector."""
    links: list[Link]
    """The links through the connector, starting with that of the worst finding."""


def save_connector_findings(connection: Connection, findings: dict[int, Sequence[LinkFinding]]) -> None:
    """Replaces each link's stored connector findings. It takes all of the link's findings, by link id."""
    connection.execute(
        delete(connector_findings).where(is_in(connection, connector_findings.c.link_id, list(findings)))
    )
    rows = [
        {"link_id": link_id, "number": number, "added_loss_db": each.added_loss_db, "finding": each}
        for link_id, found in findings.items()
        for number, each in enumerate(found)
        if each.kind is FindingKind.CONNECTOR and (each.added_loss_db or 0.0) > 0
    ]
    if rows:
        connection.execute(insert(connector_findings), rows)


def drifting_connectors(connection: Connection, limit: int) -> list[DriftingConnector]:
    """The connectors with most added loss. Links on one panel port or splitter's common end share an entry."""
    query = select(links, connector_findings.c.finding).join(connector_findings).where(NOT_RETIRED)
    worst_first = query.order_by(connector_findings.c.added_loss_db.desc(), links.c.key, connector_findings.c.number)
    found: dict[object, DriftingConnector] = {}
    for row in connection.execute(worst_first.limit(limit * _MOST_LINKS_OF_A_CONNECTOR)):
        link = link_from_row(row)
        found.setdefault(_identity(link, row.finding), DriftingConnector(row.finding, [])).links.append(link)
    return list(found.values())[:limit]


def _identity(link: Link, finding: LinkFinding) -> object:
    element = finding.element
    if element and element.kind is ElementKind.PANEL and element.port:
        return element_key(element), element.port, element.rack or frozenset(link.racks)
    if element and element.kind is ElementKind.SPLITTER and not element.port:
        return element_key(element)
    return link.id, finding.distance_m
