"""The notices that leave through the outbox."""

import uuid
from collections.abc import Iterator
from datetime import datetime, tzinfo

from msgspec.structs import replace

from alerts.render.monitor import describe_monitor_alert
from alerts.render.pages import incident_page
from alerts.render.paths import incident_path, link_path
from alerts.render.progress import describe_event
from detector.model.deliveries import Notice
from detector.model.formatting import capitalized, describe_time
from detector.model.incidents import Incident, IncidentChange, Urgency
from detector.model.monitor_faults import MonitorFault, MonitorWarning

MAX_LINKS_NAMED = 500
_ALERTS = (IncidentChange.OPENED, IncidentChange.ESCALATED, IncidentChange.EASED)


def notices_of(incident: Incident, first_event: int, zone: tzinfo) -> Iterator[Notice]:
    """Makes a notice of each event from that index on, except joins. An incident never notified gives none."""
    if not (incident.told_at and (events := _events_to_tell(incident, first_event))):
        return
    names, page = incident.link_names, incident_page(incident, zone)
    alerts = [index for index, event in enumerate(incident.history) if event.change in _ALERTS]
    for index in events:
        event = incident.history[index]
        # An acknowledgement from before it opened is of the alert that opened it.
        so_far = [each for each in alerts if each <= index] or alerts[:1]
        yield Notice(
            id=_stable_id("incident", incident.id, incident.opened_at, index),
            event=event.change,
            at=event.at,
            incident=incident.id,
            severity=incident.urgency,
            paged=incident.paged,
            kind=incident.kind,
            title=page.title,
            text=page.text,
            note=describe_event(incident, index),
            by=event.by,
            links=tuple(names[:MAX_LINKS_NAMED]),
            link_count=len(names),
            repeat_offender=incident.repeat_offender,
            suspected_part=incident.suspected_part,
            drain_hosts=incident.drain_hosts,
            alert_ids=tuple(_stable_id("incident", incident.id, incident.opened_at, each) for each in so_far),
            url=incident_path(incident.id),
            plot_url=link_path(incident.link),
        )


def _events_to_tell(incident: Incident, first_event: int) -> list[int]:
    """The indexes of the events to send. An acknowledgement made while it was pending goes after the opening."""
    changes = [event.change for event in incident.history]
    fresh = [index for index in range(first_event, len(changes)) if changes[index] is not IncidentChange.JOINED]
    if not incident.acknowledged_by or IncidentChange.OPENED not in changes[first_event:]:
        return fresh
    last_taken = max(index for index, change in enumerate(changes) if change is IncidentChange.ACKNOWLEDGED)
    return [*(index for index in fresh if changes[index] is not IncidentChange.ACKNOWLEDGED), last_taken]


def overdue_notice(campaign_id: int, title: str, due_at: datetime, left: int, now: datetime) -> Notice:
    return Notice(
        id=_stable_id("campaign", campaign_id, due_at, 0),
        event=IncidentChange.OVERDUE,
        at=now,
        campaign=campaign_id,
        severity=Urgency.TICKET,
        kind="campaign_overdue",
        title=title,
        text=f"It was due on {describe_time(due_at)}, and has {left:,} left to re-test.",
        url=f"/campaigns/{campaign_id}",
    )


def monitor_notice(kind: MonitorFault | MonitorWarning, urgency: Urgency, since: datetime, count: int = 0) -> Notice:
    """The notice of a fault of the monitor itself, which names neither an incident nor a campaign."""
    notice_id, (summary, advice) = _stable_id(kind, 0, since, 0), describe_monitor_alert(kind, count)
    is_of_notices = kind in (MonitorWarning.PAGE_REFUSED, MonitorWarning.TICKET_REFUSED)
    return Notice(
        id=notice_id,
        event=IncidentChange.OPENED,
        at=since,
        severity=urgency,
        paged=urgency is Urgency.PAGE,
        kind=kind,
        title=capitalized(summary),
        text=advice,
        alert_ids=(notice_id,),
        url="/notices" if is_of_notices else "/",
    )


def ended_notice(opened: Notice, now: datetime) -> Notice:
    """Resolves the notice of an overdue campaign, or of a fault of the monitor."""
    noun, text = ("campaign", "The campaign has closed.") if opened.campaign else (opened.kind, "This has ended.")
    notice_id = _stable_id(noun, opened.campaign or 0, opened.at, 1)
    return replace(opened, id=notice_id, event=IncidentChange.RESOLVED, at=now, text=text, alert_ids=(opened.id,))


def _stable_id(noun: str, number: int, at: datetime, index: int) -> str:
    """An id that is the same on each call. The time keeps ids apart where a restored database reuses a number."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"fiberdrift:{noun}/{number}/{at.timestamp()}/{index}"))
