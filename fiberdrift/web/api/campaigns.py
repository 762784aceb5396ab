"""Re-test campaigns."""

from datetime import timedelta
from typing import Annotated

import msgspec
from fastapi import Query, Response
from pydantic import Field

from detector.model.campaigns import CampaignScope, CampaignState, Wave
from fiberdrift.services.campaigns.planning.waves import TO_DO_NOW
from fiberdrift.services.campaigns.reporting import report, summaries, worklist
from fiberdrift.services.campaigns.reporting.summaries import CampaignSummary
from fiberdrift.services.campaigns.running import actions, schedules
from fiberdrift.views.campaigns.documents import work_csv
from fiberdrift.web.api.routing import JsonBody, api_router
from fiberdrift.web.common.dependencies import Id, Statuses, TheMonitor, WaveNumber
from fiberdrift.web.common.downloads import csv_attachment
from ingest.files.host_lists import expand_hosts

router = api_router("Campaigns")
_Positive = Annotated[float, Field(gt=0, le=100_000)]


class _Signed(JsonBody):
    by: str = ""


class NewScope(JsonBody):
    """The links that any of the fields selects."""

    racks: list[str] = []
    zones: list[str] = []
    trunks: list[str] = []
    links: list[str] = []
    queued: bool = False
    site: bool = False


class NewCampaign(_Signed):
    scope: NewScope
    title: str | None = None
    note: str = ""
    budget_hours: float | None = None
    due_days: _Positive | None = None


class Confirmation(_Signed):
    at_once: bool = False


class Cancellation(_Signed):
    reason: str


class Skip(Cancellation):
    links: list[str]


class LinkNames(JsonBody):
    links: list[str] | None = None


class Budget(JsonBody):
    hours: float | None


class HostList(JsonBody):
    """As Slurm writes it, such as `gpu-[001-064]`."""

    hosts: str


class NewWave(_Signed):
    minutes: _Positive | None = None


class WaveEnd(_Signed):
    wave: int | None = None


@router.get("/campaigns")
def list_campaigns(
    monitor: TheMonitor, state: Annotated[list[CampaignState] | None, Query()] = None
) -> list[CampaignSummary]:
    """Campaigns with their progress, oldest first."""
    return summaries.list_campaigns(monitor, state or CampaignState)


@router.post("/campaigns")
def start_campaign(monitor: TheMonitor, body: NewCampaign) -> CampaignSummary:
    """Open a campaign now."""
    due = timedelta(days=body.due_days) if body.due_days else None
    scope = msgspec.convert(body.scope.model_dump(), CampaignScope)
    return actions.start_campaign(
        monitor, scope, title=body.title, by=body.by, note=body.note, budget_hours=body.budget_hours, due=due
    )


@router.get("/campaigns/{campaign_id}")
def get_campaign(monitor: TheMonitor, campaign_id: Id) -> CampaignSummary:
    """One campaign with its progress."""
    return summaries.get_campaign(monitor, campaign_id)


@router.get("/campaigns/{campaign_id}/worklist")
def get_work_list(
    monitor: TheMonitor, campaign_id: Id, status: Statuses = None, wave: WaveNumber = None
) -> worklist.WorkList:
    """The rows in the order of the work. By default, those that can be done now."""
    return worklist.work_list(monitor, campaign_id, status or TO_DO_NOW, wave)


@router.get("/campaigns/{campaign_id}/worklist.csv", responses={200: {"content": {"text/csv": {}}}})
def get_work_list_csv(
    monitor: TheMonitor, campaign_id: Id, status: Statuses = None, wave: WaveNumber = None
) -> Response:
    """The same rows as CSV."""
    sheet = work_csv(get_work_list(monitor, campaign_id, status, wave))
    return csv_attachment(sheet, f"campaign-{campaign_id}.csv")


@router.get("/campaigns/{campaign_id}/report")
def get_report(monitor: TheMonitor, campaign_id: Id) -> report.ClosingReport:
    """What moved, by rack and by connector, and what to rework. For an open campaign, the results so far."""
    return report.closing_report(monitor, campaign_id)


@router.post("/campaigns/{campaign_id}/confirm")
def confirm_campaign(monitor: TheMonitor, campaign_id: Id, body: Confirmation) -> CampaignSummary:
    """Confirm a proposal. With `at_once`, open it without waiting for temperatures to settle."""
    return actions.confirm_campaign(monitor, campaign_id, by=body.by, at_once=body.at_once)


@router.post("/campaigns/{campaign_id}/cancel")
def cancel_campaign(monitor: TheMonitor, campaign_id: Id, body: Cancellation) -> CampaignSummary:
    """Cancel a campaign."""
    return actions.cancel_campaign(monitor, campaign_id, body.reason, by=body.by)


@router.post("/campaigns/{campaign_id}/budget")
def set_budget(monitor: TheMonitor, campaign_id: Id, body: Budget) -> CampaignSummary:
    """Change the budget of hours. Null lifts it."""
    return actions.set_budget(monitor, campaign_id, body.hours)


@router.post("/campaigns/{campaign_id}/skip")
def skip_rows(monitor: TheMonitor, campaign_id: Id, body: Skip) -> CampaignSummary:
    """Skip these links' rows."""
    return actions.skip_rows(monitor, campaign_id, body.links, body.reason, by=body.by)


@router.post("/campaigns/{campaign_id}/unskip")
def unskip_rows(monitor: TheMonitor, campaign_id: Id, body: LinkNames) -> CampaignSummary:
    """Put these skipped or left-out rows on the list, or else all the skipped. That reopens a done campaign."""
    return actions.unskip_rows(monitor, campaign_id, body.links)


@router.post("/campaigns/{campaign_id}/drain")
def drain_hosts(monitor: TheMonitor, campaign_id: Id, body: HostList) -> actions.DrainResult:
    """Record that these hosts run no job, so that their links may be unplugged."""
    return actions.drain_hosts(monitor, campaign_id, expand_hosts(body.hosts))


@router.post("/campaigns/{campaign_id}/undrain")
def undrain_hosts(monitor: TheMonitor, campaign_id: Id, body: HostList) -> actions.DrainResult:
    """Record that these hosts may run jobs again."""
    return actions.undrain_hosts(monitor, campaign_id, expand_hosts(body.hosts))


@router.post("/campaigns/{campaign_id}/start-wave")
def start_wave(monitor: TheMonitor, campaign_id: Id, body: NewWave) -> Wave:
    """Open a maintenance window for the next wave's links."""
    duration = timedelta(minutes=body.minutes) if body.minutes else None
    return actions.start_wave(monitor, campaign_id, by=body.by, duration=duration)


@router.post("/campaigns/{campaign_id}/end-wave")
def end_wave(monitor: TheMonitor, campaign_id: Id, body: WaveEnd) -> Wave:
    """End the running wave, once everything is plugged in again. With `wave`, no other wave is ended."""
    return actions.end_wave(monitor, campaign_id, body.wave)


@router.get("/schedules")
def list_schedules(monitor: TheMonitor) -> list[schedules.ScheduleSummary]:
    """The schedules that start campaigns."""
    return schedules.list_schedules(monitor)
