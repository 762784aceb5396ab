"""Runs each source on a thread of its own, so that one that hangs stalls nothing else."""

import logging
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from detector.model.bounds import MAX_NAME_CHARS
from detector.model.errors import InputError, ServiceError
from ingest.collect.sender import OpenOutlet, Sender
from ingest.collect.source import Source, SourceBatch
from ingest.collect.spool import Spool
from ingest.formats.base.reading import ReadContext
from ingest.wire.messages import MAX_SOURCE_CHARS, SourceReport, fit_text

_TICK_S = 0.1
_RETRY_FULL_SPOOL_S = 1.0
_SCAN_FILES_EVERY_S = 1.0
_REST_PER_SCAN = 10
"""Listing a whole site's traces takes seconds, so scans are spaced to use at most a tenth of the time."""
_LAST_DELIVERY_S = 5.0
"""How long sending may go on after a signal, well inside Docker's 10 s. What is unsent stays in the spool."""
_LOSS_REPORTED_FOR_S = 3600.0
_MAX_ERROR_CHARS = 500

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PollSchedule:
    interval_s: float = 30.0
    hung_after_s: float = 60.0
    once: bool = False
    settle_s: float = 5.0
    """With `once`, how long a source may wait for a file to be whole."""


class _SourceThread(threading.Thread):
    def __init__(self, source: Source, collector: "Collector") -> None:
        super().__init__(name=source.name, daemon=True)
        self._source, self._collector = source, collector
        self._checkpoints = collector.spool.checkpoints(source.name)
        self._busy_since: float | None = None
        self._error: str | None = None
        self._batches = 0
        self.has_read = False
        self.is_blocked = False

    @property
    def is_hung(self) -> bool:
        since = self._busy_since
        return since is not None and time.monotonic() - since > self._collector.schedule.hung_after_s

    @property
    def error(self) -> str | None:
        if self.is_blocked:
            return "waiting for room in the spool"
        return f"no answer for over {self._collector.schedule.hung_after_s:g} s" if self.is_hung else self._error

    def run(self) -> None:
        schedule, stopping = self._collector.schedule, self._collector.stopping
        last_try: float | None = None
        while True:
            started, batches = time.monotonic(), self._batches
            self._read()
            if schedule.once:
                if not self._source.is_waiting or (last_try is not None and started >= last_try):
                    return
                last_try = last_try or time.monotonic() + schedule.settle_s
            every_s = schedule.interval_s
            if self._source.keeps_its_data:
                idle_scan_s = time.monotonic() - started if self._batches == batches else 0.0
                every_s = min(every_s, max(_SCAN_FILES_EVERY_S, _REST_PER_SCAN * idle_scan_s))
            if stopping.wait(max(started + every_s - time.monotonic(), _TICK_S)):
                return

    def _read(self) -> None:
        self._busy_since = time.monotonic()
        try:
            for batch in self._source.read(replace(self._collector.context, now=datetime.now(UTC)), self._checkpoints):
                if not self._store(batch) or self._collector.stopping.is_set():
                    return
            self._error = None
        except (InputError, ServiceError, OSError) as error:
            self._error = str(error)
        except Exception as error:
            if self._error != repr(error) and not self._collector.stopping.is_set():
                log.exception("%s failed", self.name)
            self._error = repr(error)
        finally:
            self._busy_since, self.has_read, self.is_blocked = None, True, False

    def _store(self, batch: SourceBatch) -> bool:
        while not self._collector.spool.put(self.name, batch, expendable=not self._source.keeps_its_data):
            self._busy_since, self.is_blocked = None, True
            if self._collector.stopping.wait(_RETRY_FULL_SPOOL_S):
                return False
        self._busy_since, self.is_blocked = time.monotonic(), False
        for key, value in batch.checkpoints.items():
            if value is None:
                self._checkpoints.pop(key, None)
            else:
                self._checkpoints[key] = value
        self._batches += 1
        self._collector.sender.wake()
        return True


class Collector:
    def __init__(
        self,
        name: str,
        sources: Sequence[Source],
        spool: Spool,
        open_outlet: OpenOutlet,
        context: ReadContext,
        schedule: PollSchedule,
    ) -> None:
        self.name, self.spool, self.context, self.schedule = name, spool, context, schedule
        self.sender, self.stopping = Sender(spool, open_outlet), threading.Event()
        self._readers = [_SourceThread(source, self) for source in sources]
        self._reported: dict[str, tuple[float, str | None]] = {}
        self._dropped, self._dropped_at = 0, 0.0
        self._is_asked_to_stop = False

    def stop(self) -> None:
        """Asks `run` to end. It takes no lock, so a signal handler may call it."""
        self._is_asked_to_stop = True

    def run(self) -> dict[str, str | None]:
        """Runs until it is stopped or, with `once`, until all is read and sent. Returns each source's last error."""
        for thread in (self.sender, *self._readers):
            thread.start()
        while not self._is_asked_to_stop and self.sender.is_alive() and not self._has_read_once():
            self._report()
            time.sleep(_TICK_S)
        self._report()
        self.stopping.set()
        self.sender.finish()
        while self.sender.is_alive() and not self._is_asked_to_stop:
            self.sender.join(_TICK_S)
        self.sender.join(_LAST_DELIVERY_S)
        if self.sender.crash:
            raise self.sender.crash
        return {source: error for source, (_, error) in self._reported.items()}

    def _has_read_once(self) -> bool:
        return self.schedule.once and all(
            not reader.is_alive() or reader.is_hung or (reader.is_blocked and self.sender.outage)
            for reader in self._readers
        )

    def _report(self) -> None:
        errors = {reader.name: reader.error for reader in self._readers if reader.has_read or reader.error}
        for source, error in (errors | {"spool": self._spool_error()}).items():
            reported_at, before = self._reported.get(source, (None, None))
            is_due = reported_at is None or time.monotonic() - reported_at >= self.schedule.interval_s
            if bool(error) != bool(before):
                log.log(logging.WARNING if error else logging.INFO, "%s: %s", source, error or "works again")
            elif not is_due:
                continue
            self._reported[source] = time.monotonic(), error
            report = SourceReport(
                collector=fit_text(self.name, MAX_NAME_CHARS),
                source=fit_text(source, MAX_SOURCE_CHARS),
                at=datetime.now(UTC),
                error=error and fit_text(error, _MAX_ERROR_CHARS),
            )
            self.sender.report(report)

    def _spool_error(self) -> str | None:
        """The error to report for dropped polls. It lasts an hour, since no report gets through during the outage."""
        if self.spool.dropped > self._dropped:
            self._dropped, self._dropped_at = self.spool.dropped, time.monotonic()
        if not self._dropped or time.monotonic() - self._dropped_at > _LOSS_REPORTED_FOR_S:
            return None
        return (
            f"it was full at {self.spool.limit_bytes / 2**20:.5g} MiB, and has dropped {self._dropped:,} counter polls"
        )
