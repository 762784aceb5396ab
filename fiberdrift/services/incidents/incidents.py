"""Listing, reading and acknowledging incidents."""

import re
from collections.abc import Sequence

from sqlalchemy import Connection

from alerts.render.notices import notices_of
from alerts.render.records import IncidentRecord, incident_record
from baseline_store.delivery.backlog import deliveries_of
from baseline_store.incidents.outbox import add_notices
from baseline_store.incidents.records import (
    claim_incidents,
    incidents_by_id,
    list_incidents,
    open_incidents,
    save_incidents,
)
from baseline_store.plant.links import links_by_name
from detector.model.bounds import MAX_ID, MAX_NAME_CHARS, MAX_NOTE_CHARS
from detector.model.errors import InputError, NotFoundError
from detector.model.incidents import Incident, IncidentChange, IncidentEvent
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.lookup.scope import links_named


def find_incidents(
    monitor: Monitor, *, resolved: bool = False, link: str | None = None, limit: int | None = None
) -> list[Incident]:
    """Lists open pages, then tickets, each newest first. With `resolved`, the resolved ones follow."""
    with monitor.database.read() as connection:
        link_id = links_named(connection, [link])[0].id if link else None
        return list_incidents(connection, resolved=resolved, link_id=link_id, limit=limit)


def look_up_incident(monitor: Monitor, name: str | int) -> Incident:
    with monitor.database.read() as connection:
        return require_incident(connection, name)


def require_incident(connection: Connection, name: str | int) -> Incident:
    """Finds an incident by its number, or by the name of a link that is in it."""
    if isinstance(name, int) or re.fullmatch(r"#?[0-9]{1,30}", name):
        number = int(str(name).lstrip("#"))
        if not (0 < number <= MAX_ID and (found := incidents_by_id(connection, [number]))):
            raise NotFoundError(f"there is no incident {number}")
    elif not (link := links_by_name(connection, [name]).get(name)):
        raise InputError(f"{name!r} is neither an incident's number nor a link's name")
    elif not (found := open_incidents(connection, [link.id])):
        raise InputError(f"{link.name} is in no open incident")
    return found[0]


def records_of_incidents(monitor: Monitor, incidents: Sequence[Incident]) -> list[IncidentRecord]:
    with monitor.database.read() as connection:
        deliveries = deliveries_of(connection, (incident.id for incident in incidents))
    return [incident_record(incident, deliveries[incident.id], monitor.settings.zone) for incident in incidents]


def acknowledge_incidents(monitor: Monitor, names: Sequence[str | int], by: str, note: str = "") -> list[Incident]:
    """Acknowledges all of the incidents or none. It replaces an earlier acknowledgement, and an escalation ends it."""
    with monitor.database.write() as connection:
        claim_incidents(connection)
        incidents = list({each.id: each for each in (require_incident(connection, name) for name in names)}.values())
        by, note = (
            typed_line("the name", by, MAX_NAME_CHARS),
            typed_line("the note", note, MAX_NOTE_CHARS, required=False),
        )
        for incident in incidents:
            if incident.resolved_at:
                raise InputError(f"incident {incident.id} is resolved already")
            if incident.acknowledged_by != by or note:
                incident.acknowledged_by = by
                incident.history.append(IncidentEvent(monitor.clock(), IncidentChange.ACKNOWLEDGED, by, note))
                save_incidents(connection, [incident])
                add_notices(connection, list(notices_of(incident, len(incident.history) - 1, monitor.settings.zone)))
        return incidents


def typed_line(what: str, text: str, most_chars: int, required: bool = True) -> str:
    line = " ".join(text.split())
    if required and not line:
        raise InputError(f"{what} must not be empty")
    if len(line) > most_chars or not line.isprintable():
        raise InputError(f"{what} must be plain text of at most {most_chars:,} characters")
    return line
