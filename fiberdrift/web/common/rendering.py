"""Templates, and the words and formats that they share."""

import re
from datetime import datetime
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import pass_context
from jinja2.runtime import Context
from markupsafe import Markup, escape

from alerts.render import findings, remarks
from alerts.render.assessment import Wording
from alerts.render.deliveries import describe_delivery
from alerts.render.monitor import describe_fault
from alerts.render.pages import incident_page
from alerts.render.paths import link_path
from alerts.render.plant import describe_part, describe_rack_unit, describe_repair
from alerts.render.reasons.notes import describe_days_left
from detector.model.elements import Element, ElementKind
from detector.model.formatting import counted, describe_distance, describe_fibers, describe_time
from fiberdrift.services.upkeep.self_check import delivery_faults, monitor_faults
from fiberdrift.views.campaigns import wording as campaign_wording
from fiberdrift.views.fleet import describe_time_left
from fiberdrift.views.templates import templates_in
from fiberdrift.web.common.dependencies import monitor_of
from fiberdrift.web.common.downloads import picture_type

_AGE_UNITS_S = (("day", 86400), ("hour", 3600), ("minute", 60))
# A unit is used from two of it, so that 47 hours do not read as one day.
_LEAST_UNITS = 2
_COMMAND = re.compile(r"`([a-z][a-z -]*)`")


def render(request: Request, template: str, status: int = 200, **values: object) -> HTMLResponse:
    monitor, access = monitor_of(request), request.app.state.access
    # Banners need the database and a signed-in user, and these two pages must work without either.
    has_banners = template not in ("sign_in.html", "error.html")
    page = _templates.get_template(template).render(
        request=request,
        path=request.scope["path"],
        status=status,
        now=monitor.clock(),
        zone=monitor.settings.zone,
        wording=Wording(monitor.settings.zone, monitor.clock(), has_forms=True),
        settings=monitor.settings,
        has_token=access.has_token,
        signed_in=request.state.signed_in,
        faults=[describe_fault(each, monitor.settings.zone) for each in monitor_faults(monitor)] if has_banners else (),
        delivery_faults=delivery_faults(monitor) if has_banners else (),
        **values,
    )
    return HTMLResponse(page, status)


def redirect(url: str) -> RedirectResponse:
    return RedirectResponse(url, 303)


def to_last_page(request: Request, pages: int) -> Response:
    """Redirects from a page past the end to the last one, since the list may have shrunk since the link was made."""
    return redirect("?" + urlencode({**request.query_params, "page": max(1, pages)}))


def link_url(name: str, **query: object) -> str:
    path = link_path(_as_segment(name))
    return f"{path}?{urlencode(query)}" if query else path


def _element_url(element: Element) -> str:
    path = f"/plant/{element.kind}/{quote(_as_segment(element.name), safe='')}"
    return f"{path}?{urlencode({'rack': element.rack})}" if element.kind is ElementKind.PANEL and element.rack else path


def _as_segment(name: str) -> str:
    # Browsers resolve "." and ".." even when encoded. Look-ups ignore spacing, so an added space protects them.
    return f"{name} " if name in (".", "..") else " ".join(name.split())


@pass_context
def _this_page(context: Context, **changes: object) -> str:
    """This page's query, changed. None removes a parameter."""
    query = {**context["request"].query_params, "page": None, "done": None, **changes}
    return "?" + urlencode({name: value for name, value in query.items() if value not in (None, "")})


@pass_context
def _when(context: Context, moment: datetime | None) -> str:
    return describe_time(moment, context["zone"], named=False) if moment else ""


@pass_context
def _ago(context: Context, moment: datetime) -> str:
    age_s = (context["now"] - moment).total_seconds()
    for unit, unit_s in _AGE_UNITS_S:
        if age_s >= _LEAST_UNITS * unit_s:
            return f"{counted(int(age_s // unit_s), unit)} ago"
    return "just now"


def _sentence(text: str) -> str:
    """Capitalizes the text and ends it with a stop. A first word with digits or marks is a name, and keeps its case."""
    start = text[:1].upper() if text.partition(" ")[0].rstrip(",").isalpha() else text[:1]
    return start + text[1:] + "." * (not text.endswith((".", "?")))


def _prose(text: str) -> Markup:
    """Escapes a message, and shows the commands that it quotes as code."""
    return Markup(_COMMAND.sub(r"<code>\1</code>", str(escape(text))))


_templates = templates_in("fiberdrift.web")
_templates.filters |= {
    "when": _when,
    "ago": _ago,
    "counted": counted,
    "sentence": _sentence,
    "prose": _prose,
    "rack_unit": lambda place: describe_rack_unit(place.rack, place.unit),
    "number": "{:,}".format,
    "spaced": lambda value: str(value).replace("_", " "),
}
_templates.globals |= {
    "link_url": link_url,
    "incident_page": incident_page,
    "element_url": _element_url,
    "picture_type": picture_type,
    "this_page": _this_page,
    "finding_words": findings,
    "remark_words": remarks,
    "campaign_words": campaign_wording,
    "describe_delivery": describe_delivery,
    "describe_days_left": describe_days_left,
    "describe_time_left": describe_time_left,
    "describe_distance": describe_distance,
    "describe_fibers": describe_fibers,
    "describe_part": describe_part,
    "describe_repair": describe_repair,
}
