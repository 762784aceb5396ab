"""Failures as responses: JSON for programs, and a page for people."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from detector.model.errors import InputError, NotFoundError, ServiceError
from fiberdrift.web.common.fields import as_field, as_parameter, describe_field_fault
from fiberdrift.web.common.rendering import render
from fiberdrift.web.common.unsaved import read_unsaved

log = logging.getLogger(__name__)

_FOR_PROGRAMS = ("/api/", "/metrics", "/healthz")
_RETRY_AFTER_S = 5
_MOST_PROBLEMS = 20


class Problem(BaseModel):
    """The body of every response with a status of 400 or more."""

    error: str


def handle_errors(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, InputError, ServiceError, ClientDisconnect):
        app.add_exception_handler(kind, respond_to_error)
    # Starlette logs the traceback after this one.
    app.add_exception_handler(Exception, respond_to_error)


def respond_to_error(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            return error_response(request, error.status_code, error.detail, error.headers)
        case RequestValidationError():
            return _respond_to_invalid(request, error.errors())
        case InputError():
            message = error.describe(as_parameter if _is_for_programs(request) else as_field)
            return error_response(request, 404 if isinstance(error, NotFoundError) else 400, message)
        case ClientDisconnect():
            return Response(status_code=400)
        case ServiceError():
            log.warning("%s", error)
            return error_response(request, 503, str(error), {"Retry-After": str(_RETRY_AFTER_S)})
        case _:
            return error_response(request, 500, "this is a fault in fiberdrift: the server's log has the details")


def _respond_to_invalid(request: Request, faults: Sequence[Mapping[str, Any]]) -> Response:
    if _is_for_programs(request):
        problems = (_describe_for_programs(fault) for fault in faults)
    elif any(fault["loc"][0] == "path" for fault in faults):
        return error_response(request, 404, "Not Found")
    else:
        problems = (describe_field_fault(_field(fault["loc"]), fault) for fault in faults)
    return error_response(request, 400, "; ".join(list(dict.fromkeys(problems))[:_MOST_PROBLEMS]))


def _describe_for_programs(fault: Mapping[str, Any]) -> str:
    name, problem = _field(fault["loc"]), fault["msg"].lower().removeprefix("value error, ")
    return f"unknown field `{name}`" if fault["type"] == "extra_forbidden" else f"{name}: {problem}"


async def respond_to_refusal(request: Request, refusal: Exception) -> Response:
    """Answers a request that the guard refused. A form that needs a sign-in is kept, so nobody types it twice."""
    if (
        isinstance(refusal, HTTPException)
        and request.method == "POST"
        and _asks_to_sign_in(request, refusal.status_code)
    ):
        unsaved, then = await read_unsaved(request), _page_after_sign_in(request)
        kept = unsaved.encode() if unsaved else ""
        return render(request, "sign_in.html", 403, then=then, refused=False, was_posted=True, unsaved=kept)
    return respond_to_error(request, refusal)


def error_response(request: Request, status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    if _is_for_programs(request):
        return JSONResponse({"error": message}, status, headers)
    if _asks_to_sign_in(request, status):
        return RedirectResponse(f"/sign-in?{urlencode({'next': _page_after_sign_in(request)})}", 303)
    response = render(request, "error.html", status, message=message)
    response.headers.update(headers or {})
    return response


def _is_for_programs(request: Request) -> bool:
    return bool(request.scope["path"].startswith(_FOR_PROGRAMS))


def _asks_to_sign_in(request: Request, status: int) -> bool:
    return status == 401 and "text/html" in request.headers.get("accept", "") and not _is_for_programs(request)


def _page_after_sign_in(request: Request) -> str:
    """The page that was asked for, or the one that held the form."""
    if request.method == "GET":
        path, query = quote(request.scope["path"]), request.scope["query_string"].decode("latin-1")
    else:
        _, _, path, query, _ = urlsplit("//site/" + request.headers.get("referer", "").split("/", 3)[-1])
    return f"{path}?{query}" if query else path


def _field(location: tuple[object, ...]) -> str:
    return next(part for part in reversed(location) if isinstance(part, str))
