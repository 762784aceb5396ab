"""Who may read, and who may write."""

import hmac
import ipaddress
from collections.abc import Callable
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from detector.errors import InputError
from fiberdrift.settings import Settings

SESSION_COOKIE = "fiberdrift_session"


def is_loopback(host: str) -> bool:
    """No name is looked up, since what it points to may change."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def require_protection(settings: Settings, host: str) -> None:
    if not (is_loopback(host) or _token(settings) or settings.web.proxy_authenticates):
        raise InputError(
            f"anyone who can reach {host} could read and change the monitor: set FIBERDRIFT_TOKEN, "
            "or FIBERDRIFT_WEB__PROXY_AUTHENTICATES=true if a proxy in front signs users in"
        )


class Access:
    def __init__(self, settings: Settings, listen_host: str, clock: Callable[[], datetime]) -> None:
        require_protection(settings, listen_host)
        self._token = _token(settings)
        self._on_loopback = is_loopback(listen_host)
        self._proxied = settings.web.proxy_authenticates
        self._public = urlsplit(settings.alerts.public_url)
        self._clock = clock
        self.session_life = timedelta(hours=settings.web.session_hours)

    @property
    def has_token(self) -> bool:
        return bool(self._token)

    def check(self, request: HTTPConnection, *, writes: bool) -> None:
        if self.is_signed_in(request):
            return
        reads_freely = self._reads_freely(request)
        if self._token and (writes or not reads_freely):
            problem = "that is not this server's token" if "authorization" in request.headers else "a token is needed"
            raise HTTPException(401, f"{problem}: send `Authorization: Bearer TOKEN`", {"WWW-Authenticate": "Bearer"})
        if not reads_freely:
            raise HTTPException(
                403,
                "this server answers only as localhost or 127.0.0.1. For another name, set a token, "
                "or set web.proxy_authenticates and put that name in alerts.public_url",
            )

    def check_same_site(self, request: HTTPConnection) -> None:
        """Browsers say whose page made a request, and no page can hide that. Programs send neither header."""
        if site := request.headers.get("sec-fetch-site"):
            is_ours = site in ("same-origin", "none")
        elif origin := request.headers.get("origin"):
            # Over plain HTTP, browsers send the first header to loopback alone.
            ours = (request.headers.get("host", ""), self._public.netloc)
            is_ours = origin.partition("://")[2].lower() in {name.lower() for name in ours if name}
        else:
            return
        if not is_ours:
            raise HTTPException(403, "a page on another site may not send this")

    def is_signed_in(self, request: HTTPConnection) -> bool:
        scheme, _, offered = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self.is_token(offered.encode("latin-1")):
            return True
        expiry, _, seal = request.cookies.get(SESSION_COOKIE, "").partition(".")
        is_sealed = self.has_token and hmac.compare_digest(seal.encode(), self._seal(expiry).encode())
        return is_sealed and self._clock().timestamp() < int(expiry)

    def is_token(self, offered: bytes) -> bool:
        return self.has_token and hmac.compare_digest(offered.strip(), self._token)

    def new_session(self) -> str:
        """It does not hold the token. Every server with that token accepts it, and a new token ends it."""
        expiry = str(int((self._clock() + self.session_life).timestamp()))
        return f"{expiry}.{self._seal(expiry)}"

    def _seal(self, expiry: str) -> str:
        return hmac.digest(self._token, f"session until {expiry}".encode(), "sha256").hex()

    def _reads_freely(self, request: HTTPConnection) -> bool:
        if not self._on_loopback:
            return self._proxied
        # Any site can point its own name at 127.0.0.1, and the browser then takes these pages for that site's.
        name = _host_name(request.headers.get("host", "localhost"))
        return is_loopback(name) or (self._proxied and name == self._public.hostname)


def _token(settings: Settings) -> bytes:
    return settings.token.get_secret_value().strip().encode() if settings.token else b""


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""
