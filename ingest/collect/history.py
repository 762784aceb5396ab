"""Filling in the past from a Prometheus, a page of time after another."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from msgspec import structs

from detector.model.errors import InputError
from ingest.collect.remote import COMMIT_DELAY, PrometheusServer
from ingest.collect.sender import Outlet
from ingest.collect.source import SourceBatch
from ingest.collect.spool import Spool
from ingest.formats.base.reading import ReadContext
from ingest.formats.ports.prometheus import ScrapedPorts
from ingest.wire.messages import PortPoll

VALUES_A_PAGE = 200_000
"""How many values to ask for at once, which bounds the memory. A page still holds at least one step."""
_MOST_STEPS_A_PAGE = 96


class Backfill:
    """Sends a Prometheus' history. It reads at multiples of the step, so a page sent twice has the same samples."""

    def __init__(
        self, server: PrometheusServer, since: datetime, step: timedelta, spool: Spool, context: ReadContext
    ) -> None:
        self._server, self._spool, self._context = server, spool, replace(context, host=None)
        self._step_s = step_s = max(round(step.total_seconds()), 1)
        first_s, last_s = -(-int(since.timestamp()) // step_s) * step_s, int(context.now.timestamp()) // step_s * step_s
        if first_s > last_s:
            raise InputError("--since must be more than one --step ago")
        self._metrics = server.metrics(since)
        self._name, self._key = f"history {server.name.rstrip('/')}", f"{server.match} {step_s}"
        self._begun_s, next_s = first_s, first_s
        # An earlier run counts only if it began no later than this one.
        match spool.checkpoints(self._name).get(self._key, "").split():
            case [begun_s, reached_s] if int(begun_s) <= first_s <= int(reached_s):
                self._begun_s, next_s = int(begun_s), int(reached_s)
        self.resumes_at = datetime.fromtimestamp(next_s, UTC) if next_s > first_s else None
        now_s = int((context.now - COMMIT_DELAY).timestamp())
        present = range(now_s, now_s + 1)
        newest = ScrapedPorts(self._context, passed_over=set(server.unknown_metrics))
        values_a_step = server.read_range(newest, self._metrics, present)
        self.note = newest.note
        steps = min(max(VALUES_A_PAGE // max(values_a_step, 1), 1), _MOST_STEPS_A_PAGE)
        moments = range(next_s, last_s + 1, step_s)
        self.pages = [moments[start : start + steps] for start in range(0, len(moments), steps)]
        # Without the present, every port would seem to have fallen silent at the last step.
        self.pages += [present] * (now_s > last_s)
        self.samples = self.refused = self.faults = 0
        self.first_fault = ""
        self.oldest: datetime | None = None

    def send(self, outlet: Outlet) -> Iterator[range]:
        """Yields each page once the monitor has it and its place is saved."""
        for page in self.pages:
            scrape = ScrapedPorts(self._context)
            self._server.read_range(scrape, self._metrics, page)
            polls = [structs.replace(each, backfill=True) for each in scrape.found() if isinstance(each, PortPoll)]
            polls.sort(key=lambda poll: poll.at)
            self.refused += len(outlet.send(polls) or ())
            self.samples += sum(len(poll.ports) for poll in polls)
            self.faults, self.first_fault = self.faults + scrape.faults, self.first_fault or scrape.first_fault
            self.oldest = self.oldest or (polls[0].at if polls else None)
            self._save(f"{self._begun_s} {(page[-1] // self._step_s + 1) * self._step_s}")
            yield page
        # The next run may be for another database, so it starts afresh.
        self._save(None)

    def _save(self, place: str | None) -> None:
        self._spool.put(self._name, SourceBatch(checkpoints={self._key: place}), expendable=False)
