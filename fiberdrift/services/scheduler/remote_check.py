"""Asking a running `serve` about a host. It imports nothing of the store, so that it starts quickly."""

import httpx
import msgspec

from detector.model.errors import InputError, ServiceError
from detector.model.host_check import HostCheck

_TIMEOUT_S = 3


class _ErrorBody(msgspec.Struct):
    error: str


def ask_server(server: str, token: str | None, host: str, max_unfit_percent: int | None) -> HostCheck:
    url = (server if "://" in server else f"http://{server}").rstrip("/")
    try:
        response = httpx.get(
            f"{url}/api/v1/check",
            params={"host": host} | ({"max_unfit_percent": str(max_unfit_percent)} if max_unfit_percent else {}),
            headers={"Authorization": f"Bearer {token.strip()}"} if token else {},
            timeout=_TIMEOUT_S,
        )
        if response.is_success:
            return msgspec.json.decode(response.content, type=HostCheck)
        problem = msgspec.json.decode(response.content, type=_ErrorBody).error
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError):
        raise InputError("the server must be a URL such as http://fiber.example:9464, and names plain text") from None
    except httpx.HTTPError as error:
        # The error's own text may quote the token.
        raise ServiceError(f"the server gave no answer ({type(error).__name__})") from None
    except msgspec.DecodeError:
        raise ServiceError(f"the server answered {response.status_code}, and not as fiberdrift does") from None
    raise ServiceError(f"the server answered {response.status_code}: {problem}")
