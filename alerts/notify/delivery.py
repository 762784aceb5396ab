"""From the outbox to the receivers: at least once, pages first, and each incident's notices in order.

A receiver that answers promptly gets one notice at a time. When an answer is slow, the next incident's notice starts
beside it. No transaction is open while a receiver is waited for.
"""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple, Protocol

from sqlalchemy import Connection

from baseline_store.db.database import Database
from baseline_store.delivery import queue
from baseline_store.delivery.queue import Attempt
from detector.model.deliveries import Notice, Priority, subject_of
from detector.model.errors import ServiceError

log = logging.getLogger(__name__)

MAX_BACKOFF_S = 60
LEASE = timedelta(seconds=30)
"""How long a server holds a notice that it is sending, unless it renews. If it dies, another then takes over."""
HEAD_START_S = 0.25
"""How long to wait for an answer before the next notice to the same receiver starts."""
_MOST_IN_FLIGHT = {Priority.TICKET: 16, Priority.PAGE_UPDATE: 32, Priority.PAGE: 64}
"""A notice starts only while its receiver has fewer than this, so slow tickets always leave room for a page."""
_DOWN_AFTER_FAILURES = 3
_PAUSE_WHILE_DOWN = timedelta(seconds=1)
"""The pause between attempts on a receiver that is down, however many notices wait."""


class NoticeRefused(ServiceError):
    """The receiver works, and will never take this notice as it is."""


class ReceiverBusy(ServiceError):
    """The receiver has asked to be left alone for a time."""

    def __init__(self, message: str, wait: timedelta) -> None:
        super().__init__(message)
        self.wait = wait


class Sink(Protocol):
    name: str
    """The receiver's name, under which its deliveries are stored."""

    def wants(self, notice: Notice) -> bool: ...

    def send(self, notice: Notice) -> None:
        """Returns once the receiver has it, or raises ServiceError with no secret in it. It must be thread-safe."""


class _Flight(NamedTuple):
    attempt: Attempt
    started_s: float


def deliver_to(sinks: Sequence[Sink], database: Database, public_url: str, clock: Callable[[], datetime]) -> None:
    """Sends notices until none is due or in flight. Any number of servers may run it."""
    if not sinks:
        return
    with ThreadPoolExecutor(len(sinks) * _MOST_IN_FLIGHT[Priority.PAGE], "delivery") as pool:
        dispatcher = _Dispatcher(database, public_url.rstrip("/"), clock, pool, renewed_at=clock())
        while True:
            for sink in sinks:
                dispatcher.start_next(sink)
            if not dispatcher.flights:
                return
            dispatcher.await_answers()


@dataclass
class _Dispatcher:
    database: Database
    base_url: str
    clock: Callable[[], datetime]
    pool: ThreadPoolExecutor
    renewed_at: datetime
    flights: dict[Future[None], _Flight] = field(default_factory=dict)

    def start_next(self, sink: Sink) -> None:
        ahead = [flight for flight in self.flights.values() if flight.attempt.receiver == sink.name]
        least = next((priority for priority, most in _MOST_IN_FLIGHT.items() if len(ahead) < most), None)
        if least is None or (ahead and time.monotonic() - ahead[-1].started_s < HEAD_START_S):
            return
        # Most calls have nothing to do, and must not take SQLite's write lock to find that out.
        with self.database.read() as connection:
            is_behind = queue.is_queue_behind(connection, sink.name, self.clock())
            if not (is_behind or queue.next_attempt(connection, sink.name, least, self.clock())):
                return
        with self.database.write() as connection:
            now = self._claim(connection)
            if is_behind:
                queue.queue_notices(connection, sink.name, sink.wants, now)
            if not (attempt := queue.next_attempt(connection, sink.name, least, now)):
                return
            queue.begin_attempt(connection, attempt, now, now + LEASE)
        self.flights[self.pool.submit(sink.send, attempt.notice.addressed(self.base_url))] = _Flight(
            attempt, time.monotonic()
        )

    def await_answers(self) -> None:
        done, _ = wait(self.flights, HEAD_START_S, FIRST_COMPLETED)
        if done or self._leases_are_old():
            with self.database.write() as connection:
                now = self._claim(connection)
                for future in done:
                    _record(connection, self.flights.pop(future).attempt, _error_of(future), now)

    def _claim(self, connection: Connection) -> datetime:
        """Takes the deliveries' lock, renews leases that may have aged during the wait, and returns the time."""
        queue.claim_deliveries(connection)
        if self._leases_are_old():
            self.renewed_at = self.clock()
            queue.renew_leases(connection, (each.attempt for each in self.flights.values()), self.renewed_at + LEASE)
        return self.clock()

    def _leases_are_old(self) -> bool:
        return self.clock() - self.renewed_at >= LEASE / 3


def _error_of(future: Future[None]) -> ServiceError | None:
    try:
        future.result()
    except ServiceError as error:
        return error
    except Exception as error:
        log.exception("Sending a notice met a bug")
        return ServiceError(f"sending it met a bug ({type(error).__name__})")
    return None


def _record(connection: Connection, attempt: Attempt, error: ServiceError | None, now: datetime) -> None:
    subject = subject_of(attempt.notice)
    if error is None:
        queue.record_answer(connection, attempt, None, now)
    elif isinstance(error, NoticeRefused):
        log.error("The %s refused a notice of %s, which is set aside: %s", attempt.receiver, subject, error)
        queue.record_answer(connection, attempt, str(error), now)
    else:
        backoff = timedelta(seconds=min(2 ** min(attempt.number - 1, 10), MAX_BACKOFF_S))
        pause = error.wait if isinstance(error, ReceiverBusy) else backoff
        failures = queue.record_failure(connection, attempt, str(error), now, now + pause)
        if isinstance(error, ReceiverBusy):
            queue.pause_receiver(connection, attempt.receiver, now + pause)
        elif failures >= _DOWN_AFTER_FAILURES:
            queue.pause_receiver(connection, attempt.receiver, now + _PAUSE_WHILE_DOWN)
        message = "Delivery of %s to the %s failed, and is tried again in %d s: %s"
        log.warning(message, subject, attempt.receiver, pause.total_seconds(), error)
