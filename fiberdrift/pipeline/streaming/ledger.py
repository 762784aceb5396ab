"""Handling each record exactly once. A partition's checkpoint is its offset in SQL, which overrules Faust.

Faust repeats records after a crash, and acknowledges some that it never delivered during a rebalance. A restored
database is behind the group's offsets too. So repeats are skipped, and holes are read straight from the broker.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from baseline_store.stream.offsets import Checkpoint, lock_checkpoints, note_begun, read_next_offsets, save_checkpoints
from fiberdrift.pipeline.streaming.isolation import commit_apart
from fiberdrift.pipeline.streaming.transaction import TransactionResult, moves_checkpoint, report_gap, transact
from fiberdrift.runtime.batch import MAX_BATCH_BYTES
from fiberdrift.runtime.monitor import Monitor
from ingest.kafka.broker import Broker
from ingest.kafka.partitions import KafkaRecord, PartitionReader

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OffsetLedger:
    monitor: Monitor
    broker: Broker
    on_progress: Callable[[], None]
    """It is called whenever a job of several transactions advances, so that a long one does not look stuck."""
    _moved: set[tuple[str, int]] = field(default_factory=set, init=False)

    def commit(self, topic: str, records: Sequence[KafkaRecord]) -> None:
        """Handles the records, and any that are missing before them. After a ServiceError it is safe to repeat."""
        held = self._store(topic, records, stop_at_holes=True)
        for partition in sorted({record.partition for record in held}):
            own = [record for record in held if record.partition == partition]
            self.catch_up(topic, partition, max(record.offset for record in own))
            self._store(topic, own, stop_at_holes=False)

    def catch_up(self, topic: str, partition: int, until: int) -> None:
        """Handles what lies between the partition's checkpoint and `until`."""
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
        """Handles the last record of a partition that ends before its checkpoint, to see if the topic began anew."""
        with closing(PartitionReader(self.broker, topic, partition)) as reader:
            records = next(reader.read(end - 1, end), [])
        self.commit(topic, records)

    def next_offsets(self) -> dict[tuple[str, int], int]:
        with self.monitor.database.read() as connection:
            return read_next_offsets(connection)

    def _store(self, topic: str, records: Sequence[KafkaRecord], stop_at_holes: bool) -> list[KafkaRecord]:
        """Handles the records in transactions of bounded size, and returns those held back behind missing offsets."""
        held = []
        for part in _by_size(records):
            outcome = self._transact(topic, part, stop_at_holes)
            held += outcome.beyond_holes
            if outcome.handled and len(part) < len(records):
                self.on_progress()
        return held

    def _transact(self, topic: str, records: Sequence[KafkaRecord], stop_at_holes: bool) -> TransactionResult:
        if self._last_try_never_ended(topic, records, stop_at_holes):
            log.warning("A batch from %s was begun and never ended, so its records are handled one by one", topic)
            commit_apart(self.monitor, topic, records, stop_at_holes, self.on_progress)
        outcome = transact(self.monitor, topic, records, stop_at_holes)
        self._moved.update((topic, record.partition) for record in outcome.handled)
        return outcome

    def _last_try_never_ended(self, topic: str, records: Sequence[KafkaRecord], stop_at_holes: bool) -> bool:
        """Notes in SQL that a batch has begun, and returns whether an earlier try began and never committed."""
        # A record that crashed a worker returns in its partition's first batch, so only that one needs the note.
        first = [record for record in records if (topic, record.partition) not in self._moved]
        if not first:
            return False
        with self.monitor.database.write() as connection:
            checkpoints = lock_checkpoints(connection, topic, (record.partition for record in first))
            due = {
                record.partition
                for record in first
                if moves_checkpoint(record, checkpoints[record.partition], stop_at_holes)
            }
            return note_begun(connection, topic, due)

    def _advance(self, topic: str, partition: int, offset: int, dropped: bool) -> int:
        """Moves the checkpoint up to `offset` if it is behind, and returns where it is."""
        with self.monitor.batch() as batch:
            checkpoint = lock_checkpoints(batch.connection, topic, [partition])[partition]
            if checkpoint.next_offset < offset:
                save_checkpoints(batch.connection, topic, {partition: Checkpoint(offset, checkpoint.newest_ms)})
                if dropped:
                    lost = (
                        f"{offset - checkpoint.next_offset} messages (offsets {checkpoint.next_offset} to {offset - 1})"
                    )
                    report_gap(batch, f"{topic}:{partition}", f"the broker dropped {lost} unread: send them again")
        return max(checkpoint.next_offset, offset)


def _by_size(records: Sequence[KafkaRecord]) -> Iterator[Sequence[KafkaRecord]]:
    start = size = 0
    for end, record in enumerate(records, 1):
        size += len(record.payload)
        if size >= MAX_BATCH_BYTES or end == len(records):
            yield records[start:end]
            start, size = end, 0
