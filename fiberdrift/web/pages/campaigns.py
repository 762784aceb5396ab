"""Campaigns: their progress, their work lists and reports, and the forms that run them."""

from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import HTMLResponse

from alerts.render.campaigns import describe_scope
from detector.model.bounds import MAX_NOTE_CHARS
from detector.model.campaigns import CampaignScope, CampaignState
from detector.model.errors import InputError
from detector.model.formatting import some_of
from fiberdrift.pipeline.intake.requests import campaigns_answering, send_for_places
from fiberdrift.services.campaigns.planning.waves import TO_DO_NOW, WorkStatus
from fiberdrift.services.campaigns.reporting.report import closing_report
from fiberdrift.services.campaigns.reporting.summaries import get_campaign, list_campaigns, list_drained_hosts
from fiberdrift.services.campaigns.reporting.worklist import work_list
from fiberdrift.services.campaigns.running import actions
from fiberdrift.services.campaigns.running.schedules import add_schedule, list_schedules, remove_schedule
from fiberdrift.views.campaigns import documents
from fiberdrift.web.common.dependencies import FormText, Id, Statuses, TheIntake, TheMonitor, WaveNumber
from fiberdrift.web.common.rendering import redirect, render
from ingest.files.host_lists import expand_hosts
from ingest.files.times import parse_duration, parse_time
from ingest.wire.messages import COLDEST_C, HOTTEST_C, CoolingChange

router = APIRouter()

_NEWEST_CLOSED = 50
_MOST_ROWS = 500
"""A larger campaign takes seconds to plan, so its rows and results are left to the work list and the report."""

FormCelsius = Annotated[float | None, Form(ge=COLDEST_C, le=HOTTEST_C)]
FormScopeKind = Annotated[Literal["racks", "zones", "trunks", "links", "queued", "site"], Form()]


def scope_from_form(kind: str, names: str) -> CampaignScope:
    named = tuple(name.strip() for name in names.split(",") if name.strip())
    if kind not in ("queued", "site"):
        return CampaignScope(**{kind: named})  # type: ignore[arg-type]
    scope = CampaignScope(queued=kind == "queued", site=kind == "site")
    if named:
        raise InputError(f"names do not go with {describe_scope(scope)}: clear them, or choose what they are")
    return scope


@router.get("/campaigns")
def campaigns(request: Request, monitor: TheMonitor, done: str = "") -> Response:
    newest_first = list_campaigns(monitor, with_links=False)[::-1]
    live = [each for each in newest_first if each.wave or not each.closed_at]
    closed = [each for each in newest_first if each.closed_at and not each.wave][:_NEWEST_CLOSED]
    return render(request, "campaigns.html", live=live, closed=closed, schedules=list_schedules(monitor), done=done)


@router.get("/campaigns/{campaign_id}")
def campaign(
    request: Request,
    monitor: TheMonitor,
    campaign_id: Id,
    plan: bool = False,
    done: str = "",
    hosts: int = 0,
    added: int = 0,
    idle: int = 0,
) -> Response:
    """`plan` asks for a large campaign's totals and hosts. `done` and the counts say what the last form did."""
    found, work, report = get_campaign(monitor, campaign_id), None, None
    if found.has_opened and len(found.links) <= _MOST_ROWS:
        work = work_list(monitor, campaign_id, list(WorkStatus))
        report = closing_report(monitor, campaign_id) if found.progress.done else None
    elif found.has_opened and plan:
        work = work_list(monitor, campaign_id, ())
    return render(
        request,
        "campaign.html",
        campaign=found,
        work=work,
        report=report,
        drained=list_drained_hosts(monitor, campaign_id),
        most_rows=_MOST_ROWS,
        done=done,
        counts={"hosts": hosts, "added": added, "idle": idle},
    )


@router.get("/campaigns/{campaign_id}/worklist")
def work_page(monitor: TheMonitor, campaign_id: Id, status: Statuses = None, wave: WaveNumber = None) -> Response:
    work = work_list(monitor, campaign_id, status or TO_DO_NOW, wave)
    return HTMLResponse(documents.work_page(work, monitor.settings.zone, is_served=True))


@router.get("/campaigns/{campaign_id}/report")
def report_page(monitor: TheMonitor, campaign_id: Id) -> Response:
    return HTMLResponse(documents.report_page(closing_report(monitor, campaign_id), monitor.settings.zone))


@router.post("/campaigns")
def start(
    monitor: TheMonitor,
    kind: FormScopeKind,
    names: FormText = "",
    by: FormText = "",
    budget_hours: Annotated[float | None, Form()] = None,
) -> Response:
    scope = scope_from_form(kind, names)
    return _back_to(actions.start_campaign(monitor, scope, by=by, budget_hours=budget_hours).id)


@router.post("/cooling")
def cooling(
    monitor: TheMonitor,
    intake: TheIntake,
    kind: Annotated[Literal["rack", "zone"], Form()],
    name: FormText,
    at: FormText = "now",
    note: Annotated[str, Form(max_length=MAX_NOTE_CHARS)] = "",
    from_c: FormCelsius = None,
    to_c: FormCelsius = None,
) -> Response:
    rack, zone = (name, None) if kind == "rack" else (None, name)
    moment = parse_time(at, monitor.settings.zone, monitor.clock())
    change = CoolingChange(rack=rack, zone=zone, at=moment, note=note, from_c=from_c, to_c=to_c)
    receipt = send_for_places(monitor, intake, [change])
    answering = [each for each in campaigns_answering(monitor, change) if each.state is not CampaignState.CANCELLED]
    if not answering and not receipt.queued:
        raise InputError(
            "this very change was announced before, and its campaign was cancelled: "
            "correct its time or its temperatures, or start a campaign by hand"
        )
    return _back_to(answering[0].id) if answering else redirect("/campaigns?done=cooling")


@router.post("/campaigns/{campaign_id}/{step}")
def take_step(
    monitor: TheMonitor,
    campaign_id: Id,
    step: Literal["confirm", "open", "cancel", "skip", "unskip", "drain", "undrain", "start-wave", "end-wave"],
    by: FormText = "",
    reason: FormText = "",
    link: FormText = "",
    hosts: FormText = "",
    wave: Annotated[int | None, Form()] = None,
) -> Response:
    match step:
        case "confirm" | "open":
            actions.confirm_campaign(monitor, campaign_id, by=by, at_once=step == "open")
        case "cancel":
            actions.cancel_campaign(monitor, campaign_id, reason, by=by)
        case "skip":
            actions.skip_rows(monitor, campaign_id, [link], reason, by=by)
        case "unskip":
            actions.unskip_rows(monitor, campaign_id, [link] if link else None)
        case "drain" | "undrain":
            change = actions.drain_hosts if step == "drain" else actions.undrain_hosts
            result = change(monitor, campaign_id, expand_hosts(hosts))
            if result.unknown:
                raise InputError(f"the cable map has no host {some_of(result.unknown)}. Any others were recorded")
            counts = {"hosts": len(result.hosts), "added": result.links_added, "idle": len(result.without_work)}
            return redirect(f"/campaigns/{campaign_id}?{urlencode({'done': step, **counts})}")
        case "start-wave":
            actions.start_wave(monitor, campaign_id, by=by)
        case "end-wave":
            actions.end_wave(monitor, campaign_id, wave)
    return _back_to(campaign_id)


def _back_to(campaign_id: int) -> Response:
    return redirect(f"/campaigns/{campaign_id}")


@router.post("/schedules")
def add_a_schedule(
    monitor: TheMonitor,
    name: FormText,
    kind: FormScopeKind,
    runs: FormText,
    names: FormText = "",
    timezone: FormText = "",
    budget_hours: Annotated[float | None, Form()] = None,
) -> Response:
    runs = runs.strip().removeprefix("every ")
    is_cron = runs.startswith("@") or "*" in runs or len(runs.split()) > 2
    add_schedule(
        monitor,
        name,
        scope_from_form(kind, names),
        cron=runs if is_cron else None,
        every=None if is_cron else parse_duration(runs),
        timezone=timezone.strip() or None,
        budget_hours=budget_hours,
    )
    return redirect("/campaigns?done=add_schedule")


@router.post("/schedules/remove")
def remove_a_schedule(monitor: TheMonitor, name: FormText) -> Response:
    remove_schedule(monitor, name)
    return redirect("/campaigns?done=remove_schedule")
