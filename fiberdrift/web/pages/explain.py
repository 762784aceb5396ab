"""The page that says whether a link made a job fail."""

from typing import Annotated, NamedTuple

import msgspec
from fastapi import APIRouter, Depends, Request, Response
from starlette.datastructures import UploadFile

from detector.model.errors import InputError
from fiberdrift.pipeline.intake.requests import explain_upload
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.web.common.dependencies import TheMonitor
from fiberdrift.web.common.fields import as_field
from fiberdrift.web.common.rendering import render
from fiberdrift.web.middleware.guard import MAX_BODY_MIB

router = APIRouter()

_MOST_KEPT_MIB = 8
LogFiles = tuple[tuple[str, bytes], ...]


class Question(NamedTuple):
    hosts: str = ""
    at: str = ""
    pasted: str = ""
    files: LogFiles = ()


async def _posted(request: Request, monitor: TheMonitor) -> Question:
    # A large job's log needs the limit of an upload. A URL-encoded one would take seconds to decode, in the event loop.
    is_multipart = request.headers.get("content-type", "").lower().startswith("multipart/")
    limit_mib = monitor.settings.web.max_upload_mib if is_multipart else MAX_BODY_MIB
    async with request.form(max_part_size=int(limit_mib * 2**20)) as form:
        hosts, at, pasted, kept = (
            value if isinstance(value := form.get(name), str) else "" for name in ("hosts", "at", "log", "kept")
        )
        files = [each for each in form.getlist("files") if isinstance(each, UploadFile) and each.filename]
        chosen = tuple([(each.filename or "", await each.read()) for each in files])
    try:
        return Question(hosts, at, pasted, chosen or msgspec.json.decode(kept or "[]", type=LogFiles))
    except msgspec.DecodeError:
        raise InputError("the log that was kept cannot be read: choose it again") from None


def _kept(monitor: Monitor, files: LogFiles) -> str:
    """The files as a form's field, for the next question. A page cannot fill in a file, and the server stores none."""
    limit_mib = min(_MOST_KEPT_MIB, monitor.settings.web.max_upload_mib / 2)
    return msgspec.json.encode(files).decode() if sum(len(data) for _, data in files) <= limit_mib * 2**20 else ""


@router.get("/explain")
def ask(request: Request, monitor: TheMonitor, hosts: str = "", at: str = "") -> Response:
    if hosts:
        return _answer(request, monitor, Question(hosts, at))
    return render(request, "explain.html", question=Question(at=at), kept="", answer=None, problem=None)


@router.post("/explain")
def ask_with_log(request: Request, monitor: TheMonitor, question: Annotated[Question, Depends(_posted)]) -> Response:
    return _answer(request, monitor, question)


def _answer(request: Request, monitor: Monitor, question: Question) -> Response:
    pasted = [("the pasted log", question.pasted.encode())] if question.pasted.strip() else []
    at, answer, problem = question.at.strip() or None, None, None
    try:
        answer = explain_upload(monitor, question.hosts, [*pasted, *question.files], at, as_field)
    except InputError as error:
        problem = error.describe(as_field)
    status, kept = 400 if problem else 200, _kept(monitor, question.files)
    return render(request, "explain.html", status, question=question, kept=kept, answer=answer, problem=problem)
