"""What the API's routes share. FastAPI validates and describes the requests, and msgspec writes the answers.

The services' records are msgspec Structs, which FastAPI can neither write nor describe. msgspec writes a page of 1,000
links in 1 ms, where a detour through builtins takes 9 ms with Pydantic and 220 ms with FastAPI's own encoder.
"""

from collections.abc import Callable, Coroutine, Sequence
from datetime import datetime
from functools import wraps
from importlib import metadata
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute
from pydantic import BaseModel, BeforeValidator, ConfigDict
from starlette.datastructures import MutableHeaders

from alerts.render.findings import with_words
from detector.model import samples
from fiberdrift.web.middleware.errors import Problem
from ingest.wire.messages import YEARS, Message

PREFIX = "/api/v1"
JSON = "application/json"
ANY_FILE = {"content": {"*/*": {"schema": {"type": "string", "format": "binary"}}}}
MESSAGES = {"content": {JSON: {"schema": {"$ref": "#/components/schemas/Messages"}}}}


class JsonBody(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


def _read_time(text: object) -> datetime:
    """Reads a time by the rules for a message's time. Pydantic would take a number too."""
    moment: datetime = msgspec.convert(text, samples.Time)
    if moment.year not in YEARS:
        raise ValueError(f"must be in the years {YEARS[0]} to {YEARS[-1]}")
    return moment


Time = Annotated[datetime, BeforeValidator(_read_time)]


class _JsonRequest(Request):
    async def body(self) -> bytes:
        return await super().body() or b"{}"

    async def json(self) -> Any:
        """Decodes with msgspec. Python's parser lets through NaN and lone surrogates, which no database stores."""
        try:
            return msgspec.json.decode(await self.body())
        except (ValueError, RecursionError) as error:
            raise HTTPException(400, f"the body does not fit: {error}") from error


class StructRoute(APIRoute):
    """Encodes what the endpoint returns, unless that is a Response already."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        @wraps(endpoint)
        def encoding(**arguments: Any) -> Response:
            result = endpoint(**arguments)
            if isinstance(result, Response):
                return result
            return Response(msgspec.json.encode(with_words(result)), media_type=JSON)

        options.update(response_model=None, operation_id=endpoint.__name__)
        super().__init__(path, encoding, **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_as_json(request: Request) -> Response:
            # `curl -d` labels its JSON as a form.
            MutableHeaders(scope=request.scope)["content-type"] = JSON
            return await handle(_JsonRequest(request.scope, request.receive))

        return handle_as_json if any(each.name == "body" for each in self.dependant.body_params) else handle


def api_router(tag: str) -> APIRouter:
    failure = {"model": Problem, "description": "4xx for a bad request, 503 for one to try again."}
    return APIRouter(prefix=PREFIX, tags=[tag], route_class=StructRoute, responses={"default": failure})


def openapi_document(routes: Sequence[APIRoute]) -> dict[str, Any]:
    """FastAPI's document, with the schemas of the answers and of the messages added."""
    document = get_openapi(
        title="fiberdrift",
        version=metadata.version("fiberdrift"),
        description="Writes need `Authorization: Bearer TOKEN` once a token is set, and off loopback so do reads.",
        routes=routes,
    )
    results = [route.endpoint.__annotations__["return"] for route in routes]
    structs = [Any if result is Response else result for result in results]
    (messages, *schemas), components = msgspec.json.schema_components(
        [list[Message], *structs], ref_template="#/components/schemas/{name}"
    )
    for route, result, schema in zip(routes, results, schemas, strict=True):
        (method,) = route.methods or set()
        content = (
            (route.responses.get(200) or ANY_FILE) if result is Response else {"content": {JSON: {"schema": schema}}}
        )
        document["paths"][route.path_format][method.lower()]["responses"]["200"] |= content
    document["components"]["schemas"] |= components | {"Messages": messages}
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return document | {"security": [{"token": []}, {}]}
