"""Input over HTTP."""

import re
from datetime import datetime
from typing import Annotated, Literal

import msgspec
from fastapi import Body, Depends, File, Query, Request, UploadFile
from msgspec import Struct
from pydantic import BeforeValidator, Field
from starlette.datastructures import UploadFile as FormFile

from detector.model.bounds import MAX_FIBER, MAX_NAME_CHARS, MAX_NOTE_CHARS
from detector.model.errors import InputError
from detector.model.links import Direction
from fiberdrift.pipeline.intake.requests import Receipt, campaigns_answering, send_for_places
from fiberdrift.pipeline.intake.uploads import Uploaded, UploadOverrides, take_retests
from fiberdrift.runtime.settings import read_context
from fiberdrift.services.campaigns.reporting.summaries import CampaignSummary
from fiberdrift.views.repairs import describe_backdated
from fiberdrift.web.api.routing import ANY_FILE, MESSAGES, JsonBody, Time, api_router
from fiberdrift.web.common.dependencies import RawBody, TheIntake, TheMonitor, uploaded_files
from fiberdrift.web.common.fields import as_parameter
from ingest.formats.base.reading import ParsedFile
from ingest.formats.reader import messages_of, read_upload
from ingest.wire import codec
from ingest.wire.messages import COLDEST_C, HOTTEST_C, MAX_ENTRIES, MAX_LAUNCH_M, CoolingChange, Message, Temperature

router = api_router("Input")

MAX_MESSAGES = 100_000
"""The most in one request. A poll of a whole site is a few thousand."""

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARS)]
Celsius = Annotated[float, Field(ge=COLDEST_C, le=HOTTEST_C)]
LaunchCord = Annotated[float | None, Query(ge=0, le=MAX_LAUNCH_M)]


class _AtPlace(JsonBody):
    rack: Name | None = None
    zone: Name | None = None
    at: Time | None = None

    def fields(self, now: datetime) -> dict[str, object]:
        return dict(self) | {"at": self.at or now}


class NewCoolingChange(_AtPlace):
    """Name a rack or a zone, or list all that the change affects. With no time, it is now."""

    racks: list[Name] = Field([], max_length=MAX_ENTRIES)
    zones: list[Name] = Field([], max_length=MAX_ENTRIES)
    note: str = Field("", max_length=MAX_NOTE_CHARS)
    from_c: Celsius | None = None
    to_c: Celsius | None = None


class NewTemperature(_AtPlace):
    """Name a rack or a zone. With no time, it is now."""

    sensor: Name = "rack"
    temperature_c: Celsius


_Readings = Annotated[list[NewTemperature], Field(min_length=1, max_length=MAX_MESSAGES)]
_ONE_OR_MANY = BeforeValidator(lambda body: body if isinstance(body, list) else [body], NewTemperature | _Readings)


class CoolingReceipt(Struct):
    queued: bool
    campaigns: list[CampaignSummary]
    """The campaign that the change started or prolonged. With Kafka it may not exist yet."""


async def _named_files(request: Request, name: str = "") -> list[tuple[str, bytes]]:
    if not request.headers.get("content-type", "").lower().startswith("multipart/"):
        return [(name, await request.body())]
    async with request.form() as form:
        files = [each for _, each in form.multi_items() if isinstance(each, FormFile)]
        return [(name or each.filename or "", await each.read()) for each in files]


@router.post("/files", openapi_extra={"requestBody": ANY_FILE})
def send_files(
    monitor: TheMonitor,
    intake: TheIntake,
    files: Annotated[list[tuple[str, bytes]], Depends(_named_files)],
    host: str | None = None,
    port: str | None = None,
    at: str | None = None,
    launch_m: LaunchCord = None,
    temperature_c: Annotated[float | None, Query(ge=COLDEST_C, le=HOTTEST_C)] = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
) -> Receipt:
    """Any file that `fiberdrift send` takes, as the body or as multipart files. A trace needs its `name`."""
    now = monitor.clock()
    stated = {"host": host, "port": port, "launch_m": launch_m, "temperature_c": temperature_c}
    context = read_context(
        monitor.settings, now, at, date_order=date_order, decimal=decimal, option_wording=as_parameter, **stated
    )
    results = []
    for name, data in files:
        results.append(result := read_upload(name or "the file", data, context))
        if not name and isinstance(result, ParsedFile) and result.format == "sor":
            raise InputError("a trace's name gives its link and fiber: add ?name=LINK-Fiber1.sor")
    messages = [message for result in results for message in messages_of(result)]
    receipt = intake.send(messages, [note for each in results if isinstance(each, ParsedFile) for note in each.notes])
    if not files or (receipt.refused and not receipt.accepted):
        raise InputError("; ".join(receipt.refused[:5]) or "the request holds no file")
    return receipt


def _decode_messages(body: RawBody) -> list[Message]:
    """Decodes one JSON object, an array of them, or one a line. One malformed message refuses them all."""
    try:
        if re.match(rb"\s*\[", body):
            payloads = msgspec.json.decode(body, type=list[msgspec.Raw])
        else:
            payloads = msgspec.json.Decoder(msgspec.Raw).decode_lines(body)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"not JSON: {error}") from error
    if not 0 < len(payloads) <= MAX_MESSAGES:
        raise InputError(f"a request holds 1 to {MAX_MESSAGES:,} messages")
    return [_decode(number, bytes(payload)) for number, payload in enumerate(payloads, 1)]


def _decode(number: int, payload: bytes) -> Message:
    try:
        return codec.decode(payload)
    except InputError as error:
        raise InputError(f"message {number}: {error}") from error


@router.post("/messages", openapi_extra={"requestBody": MESSAGES})
def send_messages(intake: TheIntake, body: Annotated[list[Message], Depends(_decode_messages)]) -> Receipt:
    """Messages as they travel on Kafka: one JSON object, an array, or one a line."""
    return intake.send(body)


@router.post("/retests")
def send_retests(
    monitor: TheMonitor,
    files: Annotated[list[UploadFile], File()],
    link: str | None = None,
    fiber: Annotated[int | None, Query(ge=0, le=MAX_FIBER)] = None,
    direction: Direction | None = None,
    launch_m: LaunchCord = None,
    at: str | None = None,
) -> list[Uploaded]:
    """Compare traces now, with or without Kafka, and return the verdicts. The parameters override the files' names."""
    overrides, zone = UploadOverrides(link, fiber, direction, launch_m, at), monitor.settings.zone
    results = take_retests(monitor, uploaded_files(files), overrides, as_parameter)
    return [
        msgspec.structs.replace(each, notes=describe_backdated(each.backdated, zone, as_parameter)) for each in results
    ]


@router.post("/cooling")
def announce_cooling(monitor: TheMonitor, intake: TheIntake, body: NewCoolingChange) -> CoolingReceipt:
    """Announce a cooling change. Its campaign opens once temperatures settle."""
    change = msgspec.convert(body.fields(monitor.clock()), CoolingChange)
    receipt = send_for_places(monitor, intake, [change])
    return CoolingReceipt(receipt.queued, campaigns_answering(monitor, change))


@router.post("/temperatures")
def send_temperatures(
    monitor: TheMonitor,
    intake: TheIntake,
    body: Annotated[_Readings, _ONE_OR_MANY, Body()],
) -> Receipt:
    """One reading of a rack's or a zone's temperature, or an array of them."""
    readings = [each.fields(monitor.clock()) for each in body]
    return send_for_places(monitor, intake, msgspec.convert(readings, list[Temperature]))
