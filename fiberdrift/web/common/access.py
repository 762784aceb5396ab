"""Who may read, and who may write."""

import hmac
import ipaddress
import secrets
from datetime import timedelta
from urllib.parse import urlsplit

from pydantic import SecretStr
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from detector.model.errors import InputError
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.runtime.settings import Settings
from fiberdrift.services.sessions import close_session, is_session_open, open_session

SESSION_COOKIE = "fiberdrift_session"


def is_loopback(host: str) -> bool:
    """Whether the host is `localhost` or a loopback address. Names are not resolved, as their addresses may change."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def require_protection(settings: Settings, host: str) -> None:
    token = _bytes_of(settings.token)
    if token and token == _bytes_of(settings.check_token):
        raise InputError("check_token is the same as token, so every node could change the monitor: make another")
    if not (is_loopback(host) or token or settings.web.proxy_authenticates):
        raise InputError(
            f"anyone who can reach {host} could read and change the monitor: set FIBERDRIFT_TOKEN, "
            "or FIBERDRIFT_WEB__PROXY_AUTHENTICATES=true if a proxy in front signs users in"
        )


class Access:
    def __init__(self, monitor: Monitor, listen_host: str) -> None:
        settings = monitor.settings
        require_protection(settings, listen_host)
        self._token, self._check_token = _bytes_of(settings.token), _bytes_of(settings.check_token)
        self._on_loopback = is_loopback(listen_host)
        self._proxied = settings.web.proxy_authenticates
        self._public = urlsplit(settings.alerts.public_url)
        self._monitor = monitor
        self.session_life = timedelta(hours=settings.web.session_hours)

    @property
    def has_token(self) -> bool:
        return bool(self._token)

    def check_anonymous(self, request: HTTPConnection, *, writes: bool) -> None:
        """Refuses what a request that is not signed in may not do."""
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
        """Refuses cross-site requests by Sec-Fetch-Site or Origin, which browsers set and programs leave out."""
        if site := request.headers.get("sec-fetch-site"):
            is_ours = site in ("same-origin", "none")
        elif origin := request.headers.get("origin"):
            # Over plain HTTP, browsers send Sec-Fetch-Site to loopback alone.
            ours = (request.headers.get("host", ""), self._public.netloc)
            is_ours = origin.partition("://")[2].lower() in {name.lower() for name in ours if name}
        else:
            return
        if not is_ours:
            raise HTTPException(403, "a page on another site may not send this")

    def is_signed_in(self, request: HTTPConnection) -> bool:
        if self.is_token(_bearer_token(request)):
            return True
        digest = self._session_of(request)
        return digest is not None and is_session_open(self._monitor, digest)

    def has_check_token(self, request: HTTPConnection) -> bool:
        return bool(self._check_token) and hmac.compare_digest(_bearer_token(request).strip(), self._check_token)

    def is_token(self, offered: bytes) -> bool:
        return self.has_token and hmac.compare_digest(offered.strip(), self._token)

    def start_session(self) -> str:
        """Returns the cookie's value, which every server with this token and database accepts."""
        cookie = secrets.token_urlsafe(32)
        open_session(self._monitor, self._digest(cookie), self.session_life)
        return cookie

    def end_session(self, request: HTTPConnection) -> None:
        if digest := self._session_of(request):
            close_session(self._monitor, digest)

    def _session_of(self, request: HTTPConnection) -> str | None:
        cookie = request.cookies.get(SESSION_COOKIE)
        return self._digest(cookie) if cookie and self.has_token else None

    def _digest(self, cookie: str) -> str:
        """The cookie's HMAC under the token, so that changing the token ends every session."""
        return hmac.digest(self._token, cookie.encode(), "sha256").hex()

    def _reads_freely(self, request: HTTPConnection) -> bool:
        if not self._on_loopback:
            return self._proxied
        # The Host header is checked against DNS rebinding, in which another site points its own name at 127.0.0.1.
        name = _host_name(request.headers.get("host", "localhost"))
        return is_loopback(name) or (self._proxied and name == self._public.hostname)


def _bytes_of(token: SecretStr | None) -> bytes:
    return token.get_secret_value().strip().encode() if token else b""


def _bearer_token(request: HTTPConnection) -> bytes:
    scheme, _, offered = request.headers.get("authorization", "").partition(" ")
    return offered.encode("latin-1") if scheme.lower() == "bearer" else b""


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""
