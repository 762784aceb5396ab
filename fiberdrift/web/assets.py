"""The style sheet and the scripts. Plotly's comes from its own package, so that pages need no internet."""

import gzip
import hashlib
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from fastapi import APIRouter, HTTPException, Request, Response

router = APIRouter(include_in_schema=False)

_OWN = files(__package__) / "static"
_SOURCES = {
    "app.css": (_OWN, "text/css"),
    "app.js": (_OWN, "text/javascript"),
    "icon.svg": (_OWN, "image/svg+xml"),
    "plotly.min.js": (files("plotly") / "package_data", "text/javascript"),
}


class _Asset(NamedTuple):
    data: bytes
    version: str


@cache
def _load(name: str) -> _Asset:
    data = (_SOURCES[name][0] / name).read_bytes()
    return _Asset(data, hashlib.sha256(data).hexdigest()[:12])


@cache
def _packed(name: str) -> bytes:
    return gzip.compress(_load(name).data, compresslevel=6)


def asset_url(name: str) -> str:
    """It changes with the content, so a browser may keep what it got for good."""
    return f"/static/{name}?v={_load(name).version}"


@router.get("/static/{name}")
def asset(request: Request, name: str) -> Response:
    if name not in _SOURCES:
        raise HTTPException(404)
    headers = {"Cache-Control": "private, max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(_packed(name), 200, headers | {"Content-Encoding": "gzip"}, _SOURCES[name][1])
    return Response(_load(name).data, 200, headers, _SOURCES[name][1])
