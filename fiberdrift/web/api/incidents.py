"""Incidents, maintenance windows, `explain`, undelivered notices and the monitor's own health."""

from typing import Annotated

from fastapi import Query
from msgspec import Struct

from alerts.render.explanation import DescribedExplanation
from alerts.render.records import IncidentRecord
from detector.model.deliveries import Delivery, RetryReceipt
from detector.model.monitor_faults import FoundFault
from fiberdrift.pipeline.intake.requests import explain_upload
from fiberdrift.services.incidents import maintenance, notices
from fiberdrift.services.incidents.incidents import (
    acknowledge_incidents,
    find_incidents,
    look_up_incident,
    records_of_incidents,
)
from fiberdrift.services.incidents.maintenance import WindowReport
from fiberdrift.services.upkeep.self_check import delivery_faults, monitor_faults
from fiberdrift.web.api.routing import ANY_FILE, JsonBody, Time, api_router
from fiberdrift.web.common.dependencies import Id, RawBody, TheMonitor
from fiberdrift.web.common.fields import as_parameter

router = api_router("Incidents")


class MonitorHealth(Struct):
    faults: list[FoundFault]
    """While there is one, links' states may be out of date."""
    delivery: list[str]


class Acknowledgement(JsonBody):
    by: str
    note: str = ""


class NewWindow(JsonBody):
    names: list[str]
    starts_at: Time | None = None
    ends_at: Time
    by: str
    reason: str


@router.get("/incidents")
def list_incidents(
    monitor: TheMonitor,
    resolved: bool = False,
    link: str | None = None,
    limit: Annotated[int, Query(ge=1, le=100_000)] = 1000,
) -> list[IncidentRecord]:
    """Open pages, then tickets, each newest first. With `resolved`, the resolved ones follow."""
    return records_of_incidents(monitor, find_incidents(monitor, resolved=resolved, link=link, limit=limit))


@router.get("/incidents/{incident_id}")
def get_incident(monitor: TheMonitor, incident_id: Id) -> IncidentRecord:
    """One incident, with its links and its history."""
    return records_of_incidents(monitor, [look_up_incident(monitor, incident_id)])[0]


@router.post("/incidents/{incident_id}/ack")
def acknowledge_incident(monitor: TheMonitor, incident_id: Id, body: Acknowledgement) -> IncidentRecord:
    """Say who has an incident."""
    return records_of_incidents(monitor, acknowledge_incidents(monitor, [incident_id], body.by, body.note))[0]


@router.get("/maintenance")
def list_maintenance(monitor: TheMonitor, past: bool = False) -> list[WindowReport]:
    """The windows that are active or scheduled."""
    return maintenance.maintenance_windows(monitor, past)


@router.post("/maintenance")
def start_maintenance(monitor: TheMonitor, body: NewWindow) -> WindowReport:
    """Hold back the pages of these links, trunks, racks, ports or devices."""
    starts_at = body.starts_at or monitor.clock()
    return maintenance.start_maintenance(monitor, body.names, starts_at, body.ends_at, body.by, body.reason)


@router.post("/maintenance/{window_id}/end")
def end_maintenance(monitor: TheMonitor, window_id: Id) -> WindowReport:
    """End a window now."""
    return maintenance.end_maintenance(monitor, window_id)


@router.get("/explain")
def explain_hosts(monitor: TheMonitor, hosts: str, at: str | None = None) -> DescribedExplanation:
    """Whether a link failed a job on these hosts, such as `gpu-[001-064]`, at that time or now."""
    return explain_upload(monitor, hosts, [], at, as_parameter)


@router.post("/explain", openapi_extra={"requestBody": ANY_FILE})
def explain_log(monitor: TheMonitor, body: RawBody, hosts: str = "", at: str | None = None) -> DescribedExplanation:
    """The same, from the job's log as the body. Nothing of it is stored."""
    return explain_upload(monitor, hosts, [("the log", body)], at, as_parameter)


@router.get("/health")
def get_health(monitor: TheMonitor) -> MonitorHealth:
    """What the pages' banners say. Both lists are empty while all is well."""
    return MonitorHealth(monitor_faults(monitor), delivery_faults(monitor))


@router.get("/notices")
def list_notices(monitor: TheMonitor, limit: Annotated[int, Query(ge=1, le=100_000)] = 1000) -> list[Delivery]:
    """The notices that have not reached a receiver: refused, then failing, then waiting."""
    return notices.waiting_notices(monitor, limit)


@router.post("/notices/retry")
def retry_notices(monitor: TheMonitor) -> RetryReceipt:
    """Send again, at once, the notices that were refused or are failing."""
    return notices.retry_notices(monitor)
