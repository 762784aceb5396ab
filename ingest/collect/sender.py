"""Empties the spool into the monitor, and keeps trying while the broker or the database is down."""

import gc
import logging
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from typing import Protocol

from detector.model.errors import InputError, ServiceError
from ingest.collect.spool import Spool
from ingest.formats.reader import unreadable
from ingest.wire import codec
from ingest.wire.messages import Message, SourceReport

_RETRY_S = (1.0, 2.0, 5.0, 10.0)

log = logging.getLogger(__name__)


class Outlet(Protocol):
    def send(self, messages: Iterable[Message]) -> Sequence[object] | None:
        """Returns once every message is safe, with those that were refused if it knows, or raises ServiceError."""


OpenOutlet = Callable[[], AbstractContextManager[Outlet]]


class Sender(threading.Thread):
    def __init__(self, spool: Spool, open_outlet: OpenOutlet) -> None:
        super().__init__(name="sender", daemon=True)
        self._spool, self._open_outlet = spool, open_outlet
        self._reports: dict[str, SourceReport] = {}
        self._lock, self._woken, self._finishing = threading.Lock(), threading.Event(), threading.Event()
        self._failures = 0
        self.outage: ServiceError | None = None
        self.crash: Exception | None = None

    def report(self, report: SourceReport) -> None:
        """Queues a source's report in place of its last. Reports skip the spool, so they get through a full disk."""
        with self._lock:
            self._reports[report.source] = report
        self.wake()

    def wake(self) -> None:
        self._woken.set()

    def finish(self) -> None:
        """The thread ends once the spool is empty, or at the next failure."""
        self._finishing.set()
        self.wake()

    def run(self) -> None:
        try:
            while not self._connect_and_send() and not self._finishing.is_set():
                # A Kafka client that failed holds its sockets until a full collection, and those are rare.
                gc.collect()
                self._finishing.wait(_RETRY_S[min(self._failures, len(_RETRY_S)) - 1])
        except Exception as error:
            self.crash = error

    def _connect_and_send(self) -> bool:
        try:
            with self._open_outlet() as outlet:
                while True:
                    self._woken.clear()
                    is_last = self._finishing.is_set()
                    self._drain(outlet)
                    if is_last:
                        return True
                    self._woken.wait()
        except ServiceError as error:
            if not self.outage:
                log.warning("%s; messages wait in %s", error, self._spool.folder)
            self.outage, self._failures = error, self._failures + 1
            return False

    def _drain(self, outlet: Outlet) -> None:
        while True:
            with self._lock:
                reports = list(self._reports.values())
            last, payloads = self._spool.oldest()
            if not (reports or payloads):
                return
            if refused := outlet.send([*map(_decode, payloads), *reports]):
                log.warning("%d messages were refused: see `fiberdrift rejects`", len(refused))
            self._spool.remove(last)
            with self._lock:
                for report in reports:
                    if self._reports[report.source] is report:
                        del self._reports[report.source]
            if self.outage:
                log.info("sending again")
            self.outage, self._failures = None, 0


def _decode(payload: bytes) -> Message:
    """Turns a malformed message into an `Unreadable`, since it would otherwise block the spool for good."""
    try:
        return codec.decode(payload)
    except InputError as error:
        return unreadable("spool", error, datetime.now(UTC), payload)
