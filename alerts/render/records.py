"""An incident as `--json`, the API and the pages give it."""

from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from typing import TypedDict

from alerts.render.pages import incident_page, last_wait, link_summary, link_text
from alerts.render.progress import describe_awaited, describe_event, describe_exit
from detector.model.deliveries import Delivery
from detector.model.incidents import Incident, IncidentChange, IncidentKind, IncidentState, Member, Urgency
from detector.model.shared_parts import SuspectedPart


class MemberRecord(TypedDict):
    link: str
    kind: IncidentKind
    text: str
    waiting_for: str | None
    waiting_until: datetime | None
    left_at: datetime | None
    resolution: str | None
    repeat_offender: bool


class EventRecord(TypedDict):
    at: datetime
    change: IncidentChange
    note: str
    by: str | None


class IncidentRecord(TypedDict):
    id: int
    state: IncidentState
    severity: Urgency
    kind: IncidentKind
    title: str
    text: str
    suspected_part: SuspectedPart
    drain_hosts: tuple[str, ...]
    links: list[str]
    opened_at: datetime
    acknowledged_by: str | None
    waiting_for: str | None
    waiting_until: datetime | None
    resolved_at: datetime | None
    repeat_offender: bool
    members: list[MemberRecord]
    history: list[EventRecord]
    deliveries: list[Delivery]


def incident_record(incident: Incident, deliveries: Sequence[Delivery] = (), zone: tzinfo = UTC) -> IncidentRecord:
    page, wait = incident_page(incident, zone), last_wait(incident.present)
    return {
        "id": incident.id,
        "state": incident.state,
        "severity": incident.urgency,
        "kind": incident.kind,
        "title": page.title,
        "text": page.text,
        "suspected_part": incident.suspected_part,
        "drain_hosts": incident.drain_hosts,
        "links": incident.link_names,
        "opened_at": incident.opened_at,
        "acknowledged_by": incident.acknowledged_by,
        "waiting_for": describe_awaited(wait) if wait else None,
        "waiting_until": wait.until if wait else None,
        "resolved_at": incident.resolved_at,
        "repeat_offender": incident.repeat_offender,
        "members": [
            _member_record(member, incident, zone)
            for member in sorted(incident.members, key=lambda each: each.trouble.link_rank)
        ],
        "history": [
            {"at": event.at, "change": event.change, "note": describe_event(incident, index), "by": event.by}
            for index, event in enumerate(incident.history)
        ],
        "deliveries": list(deliveries),
    }


def _member_record(member: Member, incident: Incident, zone: tzinfo) -> MemberRecord:
    wait, exit = member.wait, member.exit
    return {
        "link": member.link,
        "kind": member.trouble.kind,
        "text": (incident.blames_equipment and link_summary(member.trouble, zone)) or link_text(member.trouble, zone),
        "waiting_for": describe_awaited(wait) if wait else None,
        "waiting_until": wait.until if wait else None,
        "left_at": exit.at if exit else None,
        "resolution": describe_exit(exit) if exit else None,
        "repeat_offender": member.repeat_offender,
    }
