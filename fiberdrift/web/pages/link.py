"""One link's page, and its forms: uploads, repairs, new baselines and maintenance."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, File, Form, Query, Request, Response, UploadFile
from msgspec.structs import replace

from detector.model.bounds import MAX_FIBER, MAX_ID
from detector.model.errors import InputError
from detector.model.links import Direction, Side
from detector.model.optics import RepairAction
from fiberdrift.pipeline.intake.uploads import UploadOverrides, take_retests
from fiberdrift.services.baselines.accept import accept_retests
from fiberdrift.services.fleet.lane_series import DEFAULT_DAYS, link_series
from fiberdrift.services.fleet.link_detail import link_detail
from fiberdrift.services.incidents.maintenance import LONGEST_WINDOW, start_maintenance
from fiberdrift.services.lookup.stored import get_link
from fiberdrift.services.repairs.places import RepairReport
from fiberdrift.services.repairs.record import NextStep, preview_replacement, record_repair
from fiberdrift.views.link.diagram import link_stops
from fiberdrift.views.link.lanes import MARK_LETTERS, lane_charts
from fiberdrift.views.link.record import plan_lines, record_sections
from fiberdrift.views.link.timeline import activity_by_end
from fiberdrift.views.repairs import describe_backdated
from fiberdrift.web.common.dependencies import Days, FormText, Hours, TheMonitor, uploaded_files
from fiberdrift.web.common.fields import as_field
from fiberdrift.web.common.rendering import link_url, redirect, render
from ingest.files.times import parse_time
from ingest.wire.messages import MAX_LAUNCH_M

router = APIRouter()


@router.get("/links/{name:path}")
def link_page(
    request: Request,
    monitor: TheMonitor,
    name: str,
    retest: Annotated[int | None, Query(ge=0, le=MAX_ID)] = None,
    hours: Hours = 24,
    days: Days = DEFAULT_DAYS,
    done: str = "",
    step: NextStep = NextStep.RETEST,
) -> Response:
    if not name:
        return redirect("/links")
    span, zone = timedelta(hours=hours), monitor.settings.zone
    detail = link_detail(monitor, name, span, retest)
    record, link = detail.record, detail.record.link
    series = link_series(monitor, record, days)
    return render(
        request,
        "link.html",
        **vars(detail),
        link=link,
        assessment=record.assessment,
        done=done,
        step=step,
        stops=link_stops(detail),
        fibers=sorted({each.fiber for each in record.baselines} | set(link.lit_fibers)),
        hours=hours,
        days=days,
        series=series,
        charts=lane_charts(series, monitor.clock()),
        mark_letters=MARK_LETTERS,
        tracks=activity_by_end(detail.timeline, detail.timeline_start, span),
        logged=detail.timeline.events,
        plan=plan_lines(link),
        sections=record_sections(record, zone),
        backdated=describe_backdated(record.backdated, zone, as_field),
        repair_actions=RepairAction,
    )


@router.get("/upload")
def upload_page(request: Request) -> Response:
    return render(request, "upload.html", results=[])


@router.post("/upload")
def upload(
    request: Request,
    monitor: TheMonitor,
    files: Annotated[list[UploadFile], File()],
    link: FormText = "",
    fiber: Annotated[int | None, Form(ge=0, le=MAX_FIBER)] = None,
    direction: Annotated[Direction | None, Form()] = None,
    launch_m: Annotated[float | None, Form(ge=0, le=MAX_LAUNCH_M)] = None,
    at: FormText = "",
) -> Response:
    first, *others = results = take_retests(
        monitor, uploaded_files(files), UploadOverrides(link, fiber, direction, launch_m, at.strip()), as_field
    )
    if first.link and first.retest and not others:
        return redirect(link_url(first.link, retest=first.retest.id, done="upload"))
    zone = monitor.settings.zone
    results = [replace(each, notes=describe_backdated(each.backdated, zone, as_field)) for each in results]
    return render(request, "upload.html", results=results)


@router.post("/repairs")
def repair(
    request: Request,
    monitor: TheMonitor,
    link: FormText,
    action: Annotated[RepairAction, Form()],
    by: FormText = "",
    note: FormText = "",
    end: Annotated[Side | None, Form()] = None,
    at_m: Annotated[float | None, Form()] = None,
    part: FormText = "",
    at: FormText = "",
    confirmed: Annotated[bool, Form()] = False,
) -> Response:
    found = get_link(monitor, link)
    stated = parse_time(at, monitor.settings.zone, monitor.clock()) if at.strip() else None
    said = RepairReport(action, stated, by, note, end, at_m, part)
    if not confirmed and (shared := preview_replacement(monitor, found, said)):
        fields = {"link": link, "action": action, "by": by, "note": note, "at": at, "confirmed": "true"}
        place = {"end": end, "at_m": at_m, "part": part}
        fields |= {name: str(value) for name, value in place.items() if value not in (None, "")}
        return render(
            request,
            "confirm_replacement.html",
            link=found,
            cable=shared.cable,
            others=shared.other_links,
            fields=fields,
        )
    receipt = record_repair(monitor, found, said)
    return redirect(link_url(link, done="repair", step=receipt.next_step))


@router.post("/baselines/accept")
def accept(
    monitor: TheMonitor,
    link: FormText,
    by: FormText,
    reason: FormText,
    force: Annotated[bool, Form()] = False,
    fibers: Annotated[list[int] | None, Form()] = None,
    has_choice: Annotated[bool, Form()] = False,
) -> Response:
    if has_choice and not fibers:
        raise InputError("tick the fibers whose re-tests are to become baselines")
    accept_retests(monitor, [get_link(monitor, link)], by=by, reason=reason, force=force, fibers=fibers or ())
    return redirect(link_url(link, done="accept"))


@router.post("/maintenance")
def hold_pages(
    monitor: TheMonitor,
    link: FormText,
    by: FormText,
    reason: FormText,
    hours: Annotated[float, Form(gt=0, le=LONGEST_WINDOW / timedelta(hours=1))],
) -> Response:
    name, now = get_link(monitor, link).name, monitor.clock()
    start_maintenance(monitor, [name], now, now + timedelta(hours=hours), by, reason)
    return redirect(link_url(link))
