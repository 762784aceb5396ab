"""Every record exactly once. SQL says what has been handled; what Faust delivers is only a prompt.

Faust repeats records after a crash, and acknowledges some that it never delivered during a rebalance. A restored
database is behind the group's offsets too. So repeats are skipped, and holes are read straight from the broker.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from baseline_store.offsets import Mark, lock_marks, read_next_offsets, save_marks
from baseline_store.rejects import RejectKind
from fiberdrift.batch import MAX_BATCH_BYTES, Batch
from fiberdrift.handlers import handle_payloads
from fiberdrift.monitor import Monitor
from ingest.broker import Broker
from ingest.partitions import PartitionReader, Record

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ledger:
    monitor: Monitor
    broker: Broker
    on_progress: Callable[[], None]
    """Called after each transaction of a job that takes several, and so may rightly take long."""

    def commit(self, topic: str, records: Sequence[Record]) -> None:
        """Raises ServiceError where the database or the broker fails, and is safe to call again."""
        held = self._store(topic, records, stop_at_holes=True)
        for partition in sorted({record.partition for record in held}):
            own = [record for record in held if record.partition == partition]
            self.catch_up(topic, partition, max(record.offset for record in own))
            self._store(topic, own, stop_at_holes=False)

    def catch_up(self, topic: str, partition: int, until: int) -> None:
        """Handles what lies between the partition's mark and `until`."""
        with closing(PartitionReader(self.broker, topic, partition)) as reader:
            first, end = reader.bounds()
            start = self._advance(topic, partition, first, dropped=True)
            if start < min(until, end):
                for records in reader.read(start, min(until, end)):
                    self._store(topic, records, stop_at_holes=False)
                    self.on_progress()
                # Transaction markers take offsets and are not records.
                self._advance(topic, partition, min(until, end), dropped=False)

    def check_last(self, topic: str, partition: int, end: int) -> None:
        """For a partition that ends before its mark. The last record's time tells whether the topic began anew."""
        with closing(PartitionReader(self.broker, topic, partition)) as reader:
            records = next(reader.read(end - 1, end), [])
        self.commit(topic, records)

    def next_offsets(self) -> dict[tuple[str, int], int]:
        with self.monitor.database.read() as connection:
            return read_next_offsets(connection)

    def _store(self, topic: str, records: Sequence[Record], stop_at_holes: bool) -> list[Record]:
        """Returns the records that lie beyond a hole."""
        held = []
        for part in _by_size(records):
            held += self._transact(topic, part, stop_at_holes)
            if len(part) < len(records):
                self.on_progress()
        return held

    def _transact(self, topic: str, records: Sequence[Record], stop_at_holes: bool) -> list[Record]:
        """One transaction for the results and the marks."""
        fresh, held = [], []
        with self.monitor.batch() as batch:
            marks = lock_marks(batch.connection, topic, (record.partition for record in records))
            for record in records:
                mark = marks[record.partition]
                if record.offset < mark.next_offset:
                    if record.timestamp_ms <= mark.newest_ms:
                        continue
                    reason = f"the topic began anew after offset {mark.next_offset - 1}: anything unread before is lost"
                    _report_gap(batch, f"{topic}:{record.partition}", reason)
                    mark = marks[record.partition] = Mark(0, mark.newest_ms)
                if record.offset > mark.next_offset and stop_at_holes:
                    held.append(record)
                    continue
                fresh.append((f"{topic}:{record.partition}:{record.offset}", record.payload))
                marks[record.partition] = Mark(record.offset + 1, max(mark.newest_ms, record.timestamp_ms))
            handle_payloads(batch, fresh)
            save_marks(batch.connection, topic, marks)
        return held

    def _advance(self, topic: str, partition: int, offset: int, dropped: bool) -> int:
        """Moves the mark up to `offset` if it is behind, and returns where it is."""
        with self.monitor.batch() as batch:
            mark = lock_marks(batch.connection, topic, [partition])[partition]
            if mark.next_offset < offset:
                save_marks(batch.connection, topic, {partition: Mark(offset, mark.newest_ms)})
                if dropped:
                    lost = f"{offset - mark.next_offset} messages (offsets {mark.next_offset} to {offset - 1})"
                    _report_gap(batch, f"{topic}:{partition}", f"the broker dropped {lost} unread: send them again")
        return max(mark.next_offset, offset)


def _by_size(records: Sequence[Record]) -> Iterator[Sequence[Record]]:
    start = size = 0
    for end, record in enumerate(records, 1):
        size += len(record.payload)
        if size >= MAX_BATCH_BYTES or end == len(records):
            yield records[start:end]
            start, size = end, 0


def _report_gap(batch: Batch, origin: str, reason: str) -> None:
    log.warning("%s: %s", origin, reason)
    batch.reject(b"", RejectKind.GAP, origin, reason)
