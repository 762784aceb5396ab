"""One transaction's worth of work."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from sqlalchemy import Connection

from baseline_store.campaigns.links import Places
from baseline_store.plant.links import hold_links
from baseline_store.status.due import mark_due
from baseline_store.stream.rejects import Reject, add_rejects
from baseline_store.stream.tallies import Tally, add_to_tallies
from detector.model.errors import RejectKind
from fiberdrift.runtime.settings import Settings
from ingest.wire import codec
from ingest.wire.messages import Message

MAX_BATCH_BYTES = 16 * 1024 * 1024
"""A batch ends with the message that passes this, which bounds a transaction's memory and time."""
_MOST_NON_URGENT_LINKS = 200
"""With Kafka, more `touch_soon` links than this are left to the sweep. This many take about 50 ms to assess."""


@dataclass
class Batch:
    connection: Connection
    settings: Settings
    now: datetime
    touched: set[int] = field(default_factory=set)
    touched_soon: set[int] = field(default_factory=set)
    backfilled: set[int] = field(default_factory=set)
    """The touched links whose past has changed, and so must be learned again."""
    counts: Counter[tuple[Tally, str]] = field(default_factory=Counter)
    rejects: list[Reject] = field(default_factory=list)

    @cached_property
    def places(self) -> Places:
        return Places(self.connection)

    def touch(self, link_ids: Iterable[int]) -> None:
        """Has these links assessed again before the commit."""
        self.touched.update(link_ids)

    def touch_soon(self, link_ids: Iterable[int]) -> None:
        """Like `touch`, for links with no urgent news, as when their ports are first seen or end a silence.

        A whole site's may come together. A worker leaves so many to the next sweep, and keeps up with its topics.
        """
        self.touched_soon.update(link_ids)

    def count(self, name: Tally, label: str, amount: int = 1) -> None:
        self.counts[name, label] += amount

    def reject(self, message: Message | bytes, kind: RejectKind, origin: str, reason: str) -> None:
        payload = message if isinstance(message, bytes) else codec.encode(message)
        self.rejects.append(Reject(at=self.now, kind=kind, origin=origin, reason=reason, payload=payload))
        self.count(Tally.REJECTS, kind.value)

    @contextmanager
    def attempt(self) -> Iterator["Batch"]:
        """Runs a part of the batch, with its assessments, in a savepoint that is rolled back if it raises."""
        part = Batch(self.connection, self.settings, self.now)
        with self.connection.begin_nested():
            yield part
            part.assess_touched()
        self.counts.update(part.counts)
        self.rejects.extend(part.rejects)

    def assess_touched(self) -> None:
        if self.settings.kafka_broker and len(later := self.touched_soon - self.touched) > _MOST_NON_URGENT_LINKS:
            hold_links(self.connection, self.touched | later)
            mark_due(self.connection, later, self.now)
        else:
            self.touched |= self.touched_soon
        self.touched_soon.clear()
        if self.touched:
            # The import takes a tenth of a second, which commands that only read should not pay.
            from fiberdrift.runtime.reassess import reassess

            reassess(self.connection, self.touched, self.settings, self.now, self.backfilled)
            self.touched.clear()
            self.backfilled.clear()

    def finish(self) -> None:
        self.assess_touched()
        add_rejects(self.connection, self.rejects)
        add_to_tallies(self.connection, self.counts, self.now)
