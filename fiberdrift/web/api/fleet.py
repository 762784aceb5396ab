"""The fleet, its links and their traces."""

import io
from datetime import timedelta
from typing import Annotated

from fastapi import Query, Response
from msgspec.structs import asdict
from pydantic import Strict

from alerts.render.assessment import Wording
from detector.model.assessment import State
from detector.model.links import Side
from detector.model.optics import RepairAction
from detector.model.stored import Baseline, ComparedRetest, StoredRepair
from detector.model.timeline import Timeline
from fiberdrift.services.baselines.accept import accept_retests
from fiberdrift.services.fleet import overview as fleet
from fiberdrift.services.fleet import traces
from fiberdrift.services.fleet.lane_series import DEFAULT_DAYS, LinkSeries, link_series
from fiberdrift.services.fleet.link_detail import get_link_record, recent_timeline
from fiberdrift.services.fleet.link_record import LinkRecord
from fiberdrift.services.fleet.status import link_statuses
from fiberdrift.services.lookup import stored
from fiberdrift.services.repairs import withdraw as withdrawing
from fiberdrift.services.repairs.places import RepairReport
from fiberdrift.services.repairs.record import record_repair
from fiberdrift.views.fleet import write_ranking_csv
from fiberdrift.views.repairs import describe_next_step
from fiberdrift.views.traces.retest import retest_figure_json
from fiberdrift.web.api.routing import JSON, JsonBody, Time, api_router
from fiberdrift.web.common.dependencies import Days, Hours, Id, PageNumber, SearchText, TheMonitor
from fiberdrift.web.common.downloads import attachment, csv_attachment, picture_type
from fiberdrift.web.common.fields import as_parameter

router = api_router("Links")
MAX_PER_PAGE = 1000


class NewRepair(JsonBody):
    link: str
    action: Annotated[RepairAction, Strict(False)]
    by: str = ""
    note: str = ""
    end: Annotated[Side, Strict(False)] | None = None
    at_m: float | None = None
    part: str | None = None
    at: Time | None = None


class RecordedRepair(StoredRepair, frozen=True, kw_only=True):
    next_step: str


class Acceptance(JsonBody):
    link: str
    by: str
    reason: str
    fibers: list[int] = []
    force: bool = False


class Signature(JsonBody):
    """Both go into the link's history."""

    by: str
    reason: str


@router.get("/fleet")
def get_fleet(monitor: TheMonitor) -> fleet.Totals:
    """Links by state, and how many have a baseline."""
    return fleet.fleet_totals(monitor)


@router.get("/racks")
def list_racks(monitor: TheMonitor) -> list[fleet.Rack]:
    """Each rack's links by state, worst rack first."""
    return fleet.racks_by_state(monitor)


@router.get("/links")
def list_links(
    monitor: TheMonitor,
    q: SearchText = "",
    state: Annotated[list[State] | None, Query()] = None,
    rack: str | None = None,
    page: PageNumber = 1,
    per_page: Annotated[int, Query(ge=1, le=MAX_PER_PAGE)] = 100,
) -> fleet.LinkPage:
    """Links with their assessments, worst first. Each word of `q` is part of the name, an end, a rack or the trunk."""
    return fleet.search_links(monitor, q, state or (), rack, page=page, per_page=per_page)


@router.get("/fix-first.csv", responses={200: {"content": {"text/csv": {}}}})
def export_links_to_fix(monitor: TheMonitor) -> Response:
    """Every link that is down, degraded or to be watched, worst first, with the reason and the time left."""
    rows, sheet = fleet.with_links(monitor, link_statuses(monitor, states=fleet.TO_FIX)), io.StringIO()
    write_ranking_csv(sheet, rows, Wording(monitor.settings.zone, monitor.clock()))
    return csv_attachment(sheet.getvalue(), "fix-first.csv")


@router.get("/links/{name:path}")
def get_link(monitor: TheMonitor, name: str) -> LinkRecord:
    """All that is known of one link. Percent-encode its name."""
    return get_link_record(monitor, name)


@router.get("/timeline")
def get_timeline(monitor: TheMonitor, link: str, hours: Hours = 24) -> Timeline:
    """Errors, drops, light levels and log lines at both ends of a link."""
    return recent_timeline(monitor, link, timedelta(hours=hours))


@router.get("/series")
def get_series(monitor: TheMonitor, link: str, days: Days = DEFAULT_DAYS) -> LinkSeries:
    """Each lane's light, raw BER and bias with its baseline band, the forecast, and what was done to the link."""
    return link_series(monitor, get_link_record(monitor, link), days)


@router.post("/repairs")
def add_repair(monitor: TheMonitor, body: NewRepair) -> list[RecordedRepair]:
    """Record what was done to a link. A replaced trunk or splitter gives one record for each link that runs in it.

    `part` names a cable or panel of its path.
    `at` is when it was done. If a new cord has been traced already, give a time before that trace.
    """
    link = stored.get_link(monitor, body.link)
    said = RepairReport(body.action, body.at, body.by, body.note, body.end, body.at_m, body.part)
    receipt = record_repair(monitor, link, said)
    advice = describe_next_step(receipt.next_step, as_parameter)
    return [RecordedRepair(**asdict(each), next_step=advice) for each in receipt.repairs]


@router.post("/repairs/{repair_id}/withdraw")
def withdraw_repair(monitor: TheMonitor, repair_id: Id, body: Signature) -> list[StoredRepair]:
    """Take back a repair that was not made. A trunk's replacement is withdrawn for every link in it."""
    return withdrawing.withdraw_repair(monitor, repair_id, by=body.by, reason=body.reason)


@router.post("/retests/{retest_id}/withdraw")
def withdraw_retest(monitor: TheMonitor, retest_id: Id, body: Signature) -> withdrawing.WithdrawnRetest:
    """Take back a trace that was filed under the wrong link or fiber. Its file can then be sent under the right one."""
    return withdrawing.withdraw_retest(monitor, retest_id, by=body.by, reason=body.reason)


@router.post("/retests/{retest_id}/restore")
def restore_retest(monitor: TheMonitor, retest_id: Id, body: Signature) -> ComparedRetest:
    """Undo the withdrawal of a re-test."""
    return withdrawing.restore_retest(monitor, retest_id, by=body.by, reason=body.reason)


@router.post("/baselines/accept")
def accept_as_baselines(monitor: TheMonitor, body: Acceptance) -> list[Baseline]:
    """Make a link's last re-tests its baselines. Failing its limits, or absorbing a finding, needs `force`."""
    link = stored.get_link(monitor, body.link)
    ((_, accepted),) = accept_retests(
        monitor, [link], by=body.by, reason=body.reason, force=body.force, fibers=body.fibers
    )
    added = {(each.baseline.strand, each.baseline.revision) for each in accepted}
    return [each for each in get_link_record(monitor, link.name).baselines if (each.strand, each.revision) in added]


@router.get("/retests/{retest_id}")
def get_retest(monitor: TheMonitor, retest_id: Id) -> ComparedRetest:
    """A re-test with its comparison."""
    return traces.get_retest(monitor, retest_id)


@router.get("/retests/{retest_id}/figure", responses={200: {"content": {JSON: {}}}})
def get_retest_figure(monitor: TheMonitor, retest_id: Id) -> Response:
    """The re-test over its baseline, as JSON for `Plotly.newPlot`."""
    return Response(retest_figure_json(traces.retest_traces(monitor, retest_id)), media_type=JSON)


@router.get("/retests/{retest_id}/file")
def get_retest_file(monitor: TheMonitor, retest_id: Id) -> Response:
    """The re-test's file, as the instrument wrote it."""
    return attachment(*traces.retest_file(monitor, retest_id))


@router.get("/baselines/{baseline_id}/file")
def get_baseline_file(monitor: TheMonitor, baseline_id: Id) -> Response:
    """The baseline's file, as the instrument wrote it."""
    return attachment(*traces.baseline_file(monitor, baseline_id))


@router.get("/images/{sha256}")
def get_inspection_image(monitor: TheMonitor, sha256: str, link: str) -> Response:
    """An end face as the scope saved it, by the `image_sha256` of one of the link's inspections."""
    data, name = traces.inspection_image(monitor, link, sha256)
    media_type = picture_type(name)
    return Response(data, media_type=media_type) if media_type else attachment(data, name)
