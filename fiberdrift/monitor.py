"""The running monitor: settings, a database and a clock."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from baseline_store.bulk import chunked
from baseline_store.database import Database
from baseline_store.migrate import require_current
from baseline_store.rejects import Reject
from baseline_store.status import due_link_ids
from fiberdrift.batch import Batch
from fiberdrift.handlers import handle_payloads
from fiberdrift.settings import Settings, load_settings
from ingest import wire
from ingest.messages import Message

Clock = Callable[[], datetime]

_BATCH_MESSAGES = 200
_BATCH_BYTES = 32 * 1024 * 1024
_SWEEP_LINKS = 500


def utc_now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Monitor:
    settings: Settings
    database: Database
    clock: Clock = utc_now

    @contextmanager
    def batch(self) -> Iterator[Batch]:
        """A write transaction. The links that it touches are assessed again before it commits."""
        with self.database.write() as connection:
            batch = Batch(connection, self.settings, self.clock())
            yield batch
            batch.finish()

    def send(self, messages: Iterable[Message]) -> list[Reject]:
        """Handles the messages here and now, and returns those that were refused."""
        refused = []
        for payloads in _in_batches(messages):
            with self.batch() as batch:
                handle_payloads(batch, payloads)
            refused += batch.rejects
        return refused

    def sweep(self) -> int:
        """Assesses the links that have fallen due: silence sends no message. Returns how many."""
        with self.database.read() as connection:
            due = due_link_ids(connection, self.clock())
        for link_ids in chunked(sorted(due), _SWEEP_LINKS):
            with self.batch() as batch:
                batch.touch(link_ids)
        return len(due)


@contextmanager
def open_monitor(settings: Settings | None = None, clock: Clock = utc_now) -> Iterator[Monitor]:
    settings = settings or load_settings()
    with closing(Database(settings.db)) as database:
        require_current(database)
        yield Monitor(settings, database, clock)


def _in_batches(messages: Iterable[Message]) -> Iterator[list[tuple[str, bytes]]]:
    """Through the wire format, so that embedded mode checks a message exactly as a worker would."""
    payloads: list[tuple[str, bytes]] = []
    size = 0
    for message in messages:
        payloads.append((getattr(message, "file_name", wire.address(message).key), wire.encode(message)))
        size += len(payloads[-1][1])
        if len(payloads) == _BATCH_MESSAGES or size >= _BATCH_BYTES:
            yield payloads
            payloads, size = [], 0
    if payloads:
        yield payloads
