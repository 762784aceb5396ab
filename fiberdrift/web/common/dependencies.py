"""The dependencies and parameter types that routes share."""

from collections.abc import Iterable, Iterator
from typing import Annotated

from fastapi import Depends, Form, Path, Query, Request, UploadFile
from pydantic import BeforeValidator

from detector.model.bounds import MAX_ID, MAX_NAME_CHARS
from fiberdrift.pipeline.intake.requests import SharedIntake
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.campaigns.planning.waves import WorkStatus


def monitor_of(request: Request) -> Monitor:
    monitor: Monitor = request.app.state.monitor
    return monitor


async def _monitor(request: Request) -> Monitor:
    """This is async because FastAPI would run a plain function in a thread."""
    return monitor_of(request)


def _intake_of(request: Request) -> SharedIntake:
    intake: SharedIntake = request.app.state.intake
    return intake


async def _body(request: Request) -> bytes:
    return await request.body()


TheMonitor = Annotated[Monitor, Depends(_monitor)]
TheIntake = Annotated[SharedIntake, Depends(_intake_of)]
RawBody = Annotated[bytes, Depends(_body)]
Id = Annotated[int, Path(ge=0, le=MAX_ID)]
PageNumber = Annotated[int, Query(ge=1, le=10**6)]
SearchText = Annotated[str, Query(max_length=MAX_NAME_CHARS)]
Days = Annotated[int, Query(ge=1, le=3660)]
Hours = Annotated[int, Query(ge=1, le=24 * 366)]
Statuses = Annotated[list[WorkStatus] | None, Query()]
WaveNumber = Annotated[int | None, Query(ge=1)]
FormText = Annotated[str, Form()]
BLANK_IS_NONE = BeforeValidator(lambda value: value or None)
"""A form sends an empty field as an empty string."""


def uploaded_files(files: Iterable[UploadFile]) -> Iterator[tuple[str, bytes]]:
    """Gives each file's name and contents, and reads it only when it is asked for."""
    return ((each.filename or "", each.file.read()) for each in files)
