"""Reading NetBox's cables, devices and ports in bulk. Its own `trace` costs a request for each interface."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import msgspec

from detector.model.errors import InputError, ServiceError
from ingest.formats.cable_map.netbox.objects import (
    FrontPort,
    Inventory,
    NetBoxCable,
    NetBoxDevice,
    RearPort,
    Related,
)

_PAGE_SIZE = 1000
_TIMEOUT_S = 120
_TOKEN_SETTING = "FIBERDRIFT_NETBOX_TOKEN"


def fetch_inventory(url: str, token: str | None, sites: Sequence[str] = ()) -> Inventory:
    """Reads the cables, devices and ports of these sites, given as slugs, or of all sites if none is given."""
    try:
        import pynetbox
        import requests
    except ImportError:
        raise InputError("reading NetBox needs pynetbox: install fiberdrift[netbox]") from None

    url = _base_url(url)
    api = pynetbox.api(url, token=_bare_token(token))
    api.http_session.request = partial(api.http_session.request, timeout=_TIMEOUT_S)
    fetch = partial(_fetch, site=list(sites)) if sites else _fetch
    try:
        with api.http_session:
            return Inventory(
                cables=list(fetch(api.dcim.cables, NetBoxCable)),
                devices=list(fetch(api.dcim.devices, NetBoxDevice, exclude="config_context")),
                front_ports=list(fetch(api.dcim.front_ports, FrontPort)),
                rear_ports=list(fetch(api.dcim.rear_ports, RearPort)),
                management_interfaces=list(fetch(api.dcim.interfaces, Related, mgmt_only="true")),
            )
    except pynetbox.RequestError as error:
        raise _refusal(url, error.req.status_code, bool(token), sites) from None
    except (pynetbox.ContentError, msgspec.ValidationError) as error:
        raise InputError(f"{url}: does not answer as NetBox's API does ({error})") from None
    except requests.exceptions.SSLError:
        raise ServiceError(f"{url}: TLS failed. For a private CA, set REQUESTS_CA_BUNDLE to its file") from None
    except requests.RequestException as error:
        raise ServiceError(f"{url}: NetBox cannot be reached ({type(error).__name__})") from None


def _fetch(endpoint: Any, shape: Any, **filters: object) -> Iterator[Any]:
    """Pages by id, so that an edit meanwhile skips nothing, and the token never follows a `next` link elsewhere."""
    fields, last = ",".join(shape.__struct_fields__), 0
    while page := [
        msgspec.convert(dict(record), shape)
        for record in endpoint.filter(id__gt=last, ordering="id", limit=_PAGE_SIZE, offset=0, fields=fields, **filters)
    ]:
        if page[-1].id <= last:
            raise msgspec.ValidationError("it gives the same page again")
        yield from page
        last = page[-1].id


def _base_url(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = None
    if not parts or parts.scheme not in ("http", "https") or not parts.hostname or parts.query or "@" in parts.netloc:
        raise InputError(f"--netbox takes an address such as https://netbox.example.com, and {_TOKEN_SETTING} a token")
    return url.rstrip("/").removesuffix("/api")


def _bare_token(token: str | None) -> str | None:
    """Strips the scheme that NetBox shows before a token, and checks the rest, as a header error would print it."""
    bare = re.sub(r"^(Bearer|Token) +", "", (token or "").strip())
    if not re.fullmatch(r"[!-~]*", bare):
        raise InputError(f"{_TOKEN_SETTING} holds characters that no token has")
    return bare or None


def _refusal(url: str, status: int, has_token: bool, sites: Sequence[str]) -> Exception:
    if status in (401, 403):
        cause = "refused the token" if has_token else "asks for a token"
        return InputError(
            f"{url}: NetBox {cause}. Set {_TOKEN_SETTING} to one that may view cables, devices, interfaces and ports"
        )
    if status == 400 and sites:
        return InputError(f"{url}: NetBox does not know the site {' or '.join(sites)}: give its slug")
    if status == 404:
        return InputError(f"{url}: has no NetBox API: give the address of NetBox's front page")
    return ServiceError(f"{url}: NetBox answered with status {status}")
