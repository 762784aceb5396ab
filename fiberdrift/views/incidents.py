"""Incidents as lines of text, and how far their notices have got."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo

from alerts.render.deliveries import describe_delivery
from alerts.render.pages import incident_page
from alerts.render.paths import link_path
from alerts.render.records import IncidentRecord, MemberRecord
from detector.model.deliveries import Delivery
from detector.model.formatting import counted, describe_time
from detector.model.incidents import Incident, IncidentState, Urgency


def incident_lines(incident: Incident, record: IncidentRecord, base_url: str, zone: tzinfo) -> Iterator[str]:
    yield from _page_lines(incident, zone)
    yield f"  {base_url}{link_path(incident.link)}"
    yield "\nLinks"
    yield from (f"  {member['link']}: {_progress(member)}" for member in record["members"])
    yield "\nHistory" if incident.history else "\nNobody has been told yet."
    for event in record["history"]:
        detail = ": ".join(filter(None, (event["by"], event["note"])))
        yield f"  {describe_time(event['at'], zone, named=False)}  {event['change']:<12}  {detail}".rstrip()
    if record["deliveries"]:
        yield "\nDelivery"
        yield from (delivery_line(each, zone) for each in record["deliveries"])


def listing_lines(incidents: Sequence[Incident], zone: tzinfo) -> Iterator[str]:
    for incident in incidents:
        yield from (*_page_lines(incident, zone), "")
    unresolved = [incident.urgency for incident in incidents if not incident.resolved_at]
    counts = (counted(unresolved.count(urgency), urgency) for urgency in (Urgency.PAGE, Urgency.TICKET))
    yield f"{' and '.join(counts)} open."


def _page_lines(incident: Incident, zone: tzinfo) -> Iterator[str]:
    page = incident_page(incident, zone)
    state = (
        f"{incident.state} by {incident.acknowledged_by}"
        if incident.state is IncidentState.ACKNOWLEDGED
        else incident.state
    )
    if incident.resolved_at:
        state = f"{state} {describe_time(incident.resolved_at, zone)}"
    opened = describe_time(incident.opened_at, zone)
    yield f"{incident.id}  {incident.urgency.upper()}  {page.title}"
    yield f"  {incident.kind.replace('_', ' ')}, opened {opened}, {state}"
    yield from (f"  {line}" for line in page.text.splitlines())
    if incident.drain_hosts:
        yield f"  Hosts to drain: {', '.join(incident.drain_hosts)}"


def _progress(member: MemberRecord) -> str:
    waiting = f", waiting for {member['waiting_for']}" if member["waiting_for"] else ""
    return member["resolution"] or member["kind"].replace("_", " ") + waiting


def delivery_line(delivery: Delivery, zone: tzinfo) -> str:
    lead = f"{describe_time(delivery.at, zone, named=False)}  {delivery.event:<12}  {delivery.receiver:<7}"
    return f"  {lead}  {delivery.state}: {describe_delivery(delivery, zone)}"
