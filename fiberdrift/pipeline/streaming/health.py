"""The health check that distinguishes a stuck worker from an idle one."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from detector.model.errors import ServiceError


class Health:
    """Times each of a worker's troubles. One fails the health check at half the limit, and ends the worker at it."""

    def __init__(self, limit_s: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._limit_s = limit_s
        self._clock = clock
        self._since: dict[str, float] = {}
        self._lock = threading.Lock()

    def begin(self, trouble: str) -> None:
        self._since.setdefault(trouble, self._clock())

    def end(self, trouble: str) -> None:
        with self._lock:
            self._since.pop(trouble, None)

    def renew(self, trouble: str) -> None:
        self._since[trouble] = self._clock()

    def renew_all(self) -> None:
        with self._lock:
            self._since.update(dict.fromkeys(self._since.copy(), self._clock()))

    def failing(self) -> str | None:
        return self._older_than(self._limit_s / 2)

    def stuck(self) -> str | None:
        return self._older_than(self._limit_s)

    def _older_than(self, age_s: float) -> str | None:
        now = self._clock()
        ages = ((trouble, now - since) for trouble, since in self._since.copy().items())
        return next((f"{trouble} for {age:.0f} s" for trouble, age in ages if age >= age_s), None)


@contextmanager
def serve_health(health: Health, address: tuple[str, int]) -> Iterator[None]:
    """Answers health checks over HTTP, on a thread of its own, so that it answers while the event loop hangs."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            trouble = health.failing()
            self.send_response(HTTPStatus.SERVICE_UNAVAILABLE if trouble else HTTPStatus.OK)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(f"{trouble or 'ok'}\n".encode())

        def log_message(self, format: str, *args: object) -> None:
            """Logs nothing, since probes would fill the log."""

    try:
        server = ThreadingHTTPServer(address, Handler)
    except OSError as error:
        raise ServiceError(f"cannot listen on {address[0]}:{address[1]}: {error.strerror}") from error
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield
        server.shutdown()
