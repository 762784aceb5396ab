"""The overview, the search, the racks, and the page of a panel, trunk, splitter or module."""

from typing import Annotated

from fastapi import APIRouter, Request, Response

from detector.model.assessment import State
from detector.model.elements import ElementKind
from detector.model.formatting import natural_key
from fiberdrift.services.campaigns.reporting.summaries import list_under_way
from fiberdrift.services.fleet.elements import element_detail, worst_connectors
from fiberdrift.services.fleet.overview import first_incidents, fleet_totals, links_to_fix, racks_by_state, search_links
from fiberdrift.web.common.dependencies import BLANK_IS_NONE, PageNumber, SearchText, TheMonitor
from fiberdrift.web.common.rendering import link_url, redirect, render, to_last_page

router = APIRouter()

_LINKS_A_PAGE = 50
_LINKS_OF_AN_ELEMENT = 100
_LINKS_TO_FIX = 10
_WORST_CONNECTORS = 5
_WORST_RACKS = 48
_INCIDENTS = 5


@router.get("/")
def overview(request: Request, monitor: TheMonitor, q: SearchText = "") -> Response:
    if q:
        return links(request, monitor, q)
    racks = racks_by_state(monitor)
    incidents, incident_count = first_incidents(monitor, _INCIDENTS)
    return render(
        request,
        "overview.html",
        totals=fleet_totals(monitor),
        to_fix=links_to_fix(monitor, _LINKS_TO_FIX),
        connectors=worst_connectors(monitor, _WORST_CONNECTORS),
        incidents=incidents,
        incident_count=incident_count,
        racks=racks[:_WORST_RACKS],
        rack_count=len(racks),
        campaigns=list_under_way(monitor),
    )


@router.get("/links")
def links(
    request: Request,
    monitor: TheMonitor,
    q: SearchText = "",
    state: Annotated[State | None, BLANK_IS_NONE] = None,
    rack: SearchText = "",
    page: PageNumber = 1,
) -> Response:
    found = search_links(monitor, q, [state] if state else (), rack, page=page, per_page=_LINKS_A_PAGE)
    if page > max(1, found.pages):
        return to_last_page(request, found.pages)
    if q and not state and found.total == len(found.links) == 1:
        return redirect(link_url(found.links[0].link.name))
    return render(request, "links.html", found=found, q=q, state=state, rack=rack, states=State)


@router.get("/racks")
def racks(request: Request, monitor: TheMonitor) -> Response:
    return render(request, "racks.html", racks=sorted(racks_by_state(monitor), key=lambda rack: natural_key(rack.name)))


@router.get("/plant/{kind}/{name:path}")
def element_page(
    request: Request, monitor: TheMonitor, kind: ElementKind, name: str, rack: SearchText = "", page: PageNumber = 1
) -> Response:
    detail = element_detail(monitor, kind, name, rack, page=page, per_page=_LINKS_OF_AN_ELEMENT)
    if page > max(1, detail.pages):
        return to_last_page(request, detail.pages)
    return render(request, "element.html", detail=detail, rack=rack)
