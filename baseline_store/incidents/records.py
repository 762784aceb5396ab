"""Incidents. Whoever writes one holds `claim_incidents` first."""

from collections.abc import Iterable, Sequence, Set
from datetime import datetime
from itertools import product
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection, Row, delete, func, insert, select

from baseline_store.db.bulk import chunked, claim, rows_in, upsert
from baseline_store.incidents.tables import incident_links, incidents, outbox
from detector.model.incidents import ExitReason, Incident, IncidentState, Member, Urgency
from detector.model.repair_proof import Proof

_RECORDS = select(incidents.c.id, incidents.c.record)
_UNRESOLVED = [state.value for state in IncidentState if state is not IncidentState.RESOLVED]
_PAGES_FIRST = (incidents.c.urgency != Urgency.PAGE.value, incidents.c.id.desc())


def claim_incidents(connection: Connection) -> None:
    claim(connection, "incidents")


def incidents_by_id(connection: Connection, ids: Iterable[int]) -> list[Incident]:
    return _read(rows_in(connection, _RECORDS.order_by(incidents.c.id), incidents.c.id, ids))


def open_incidents(connection: Connection, link_ids: Iterable[int]) -> list[Incident]:
    """The incidents that these links are in now."""
    return incidents_by_id(connection, open_incident_ids(connection, link_ids).values())


def list_incidents(
    connection: Connection, *, resolved: bool = False, link_id: int | None = None, limit: int | None = None
) -> list[Incident]:
    """Unresolved pages, then tickets, each newest first; then, if asked, those that were told of and resolved."""
    query = _RECORDS
    if link_id is not None:
        query = query.join(incident_links).where(incident_links.c.link_id == link_id)
    unresolved = query.where(incidents.c.state.in_(_UNRESOLVED)).order_by(*_PAGES_FIRST)
    rows = list(connection.execute(unresolved.limit(limit)))
    if resolved:
        past = query.where(incidents.c.resolved_at.is_not(None), incidents.c.told).order_by(incidents.c.id.desc())
        rows += connection.execute(past.limit(limit and limit - len(rows)))
    return _read(rows)


def alerting_incidents(connection: Connection, most_tickets: int) -> list[Incident]:
    """Every notified page, then the oldest tickets: at the cap, a new one must not make an old one look resolved."""
    query = _RECORDS.where(incidents.c.state.in_(_UNRESOLVED), incidents.c.told).order_by(incidents.c.id)
    is_page = incidents.c.urgency == Urgency.PAGE.value
    rows = [*connection.execute(query.where(is_page)), *connection.execute(query.where(~is_page).limit(most_tickets))]
    return _read(rows)


def count_incidents(connection: Connection) -> dict[tuple[IncidentState, Urgency], int]:
    """Counts the unresolved incidents."""
    query = select(incidents.c.state, incidents.c.urgency, func.count()).where(incidents.c.state.in_(_UNRESOLVED))
    rows = connection.execute(query.group_by(incidents.c.state, incidents.c.urgency))
    return {(IncidentState(state), Urgency(urgency)): count for state, urgency, count in rows}


def due_incident_ids(connection: Connection, now: datetime) -> set[int]:
    return set(connection.scalars(select(incidents.c.id).where(incidents.c.due_at <= now)))


def open_incident_ids(connection: Connection, link_ids: Iterable[int]) -> dict[int, int]:
    """The incident that each link is in, by link."""
    rows = rows_in(connection, select(incident_links), incident_links.c.open_key, link_ids)
    return {row.link_id: row.incident_id for row in rows}


def unresolved_incident_ids(connection: Connection) -> set[int]:
    return set(connection.scalars(select(incidents.c.id).where(incidents.c.state.in_(_UNRESOLVED))))


def save_incidents(connection: Connection, changed: Sequence[Incident], link_ids: Set[int] = frozenset()) -> None:
    """Stores them and gives new ones their ids. Only `link_ids` get new link rows, since a storm has thousands."""
    upsert(connection, incidents, [{"id": incident.id, **_row(incident)} for incident in changed if incident.id])
    # Every link gives up its key in one incident before any takes it in another.
    for some_incidents, some_links in product(chunked(each.id for each in changed if each.id), chunked(link_ids)):
        stale = incident_links.c.incident_id.in_(some_incidents), incident_links.c.link_id.in_(some_links)
        connection.execute(delete(incident_links).where(*stale))
    if new := [incident for incident in changed if not incident.id]:
        statement = insert(incidents).returning(incidents.c.id, sort_by_parameter_order=True)
        for incident, new_id in zip(new, connection.scalars(statement, list(map(_row, new))), strict=True):
            incident.id = new_id
    # A link that left and came back is listed twice, and its last entry is the one that counts.
    rows = {
        (incident.id, member.link_id): _link_row(incident, member)
        for incident in changed
        for member in incident.members
        if member.link_id in link_ids
    }
    if rows:
        connection.execute(insert(incident_links), list(rows.values()))


def prune_incidents(connection: Connection, before: datetime) -> int:
    """Deletes incidents resolved before then, unless a notice of one remains. So prune the outbox first."""
    noticed = select(outbox.c.incident_id).where(outbox.c.incident_id.is_not(None))
    old = (incidents.c.resolved_at < before) & incidents.c.id.not_in(noticed)
    connection.execute(
        delete(incident_links).where(incident_links.c.incident_id.in_(select(incidents.c.id).where(old)))
    )
    return connection.execute(delete(incidents).where(old)).rowcount


def _read(rows: Iterable[Row[*tuple[Any, ...]]]) -> list[Incident]:
    return [replace(row.record, id=row.id) for row in rows]


def _row(incident: Incident) -> dict[str, object]:
    return {
        "record": incident,
        "state": incident.state.value,
        "urgency": incident.urgency.value,
        "told": incident.told_at is not None,
        "opened_at": incident.opened_at,
        "resolved_at": incident.resolved_at,
        "due_at": incident.due_at,
    }


def _link_row(incident: Incident, member: Member) -> dict[str, object]:
    exit, fault = member.exit, member.fault
    return {
        "incident_id": incident.id,
        "link_id": member.link_id,
        "open_key": None if exit else member.link_id,
        "left_at": exit and exit.at,
        "recovered_at": exit.at if exit and exit.reason is ExitReason.RECOVERED else None,
        "settled_through": fault.seen_at if fault and exit and exit.proof is Proof.LIGHT else None,
        "needs_retest": member.needs_retest and not exit and not incident.blames_equipment,
    }
