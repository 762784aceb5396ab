"""One transaction for some records' results and their partitions' checkpoints."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from baseline_store.stream.offsets import Checkpoint, lock_checkpoints, save_checkpoints
from detector.model.errors import RejectKind
from fiberdrift.pipeline.handlers import handle_payloads
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.monitor import Monitor
from ingest.kafka.partitions import KafkaRecord

log = logging.getLogger(__name__)


class TransactionResult(NamedTuple):
    handled: list[KafkaRecord]
    beyond_holes: list[KafkaRecord]


def transact(
    monitor: Monitor, topic: str, records: Sequence[KafkaRecord], stop_at_holes: bool, failure: str | None = None
) -> TransactionResult:
    """Handles the new records and saves the checkpoints. With a `failure`, they become rejects without being read."""
    fresh, held = [], []
    with monitor.batch() as batch:
        checkpoints = lock_checkpoints(batch.connection, topic, (record.partition for record in records))
        before = dict(checkpoints)
        for record in records:
            checkpoint = checkpoints[record.partition]
            if _is_repeat(record, checkpoint):
                continue
            if record.offset < checkpoint.next_offset:
                reason = (
                    f"the topic began anew after offset {checkpoint.next_offset - 1}: anything unread before is lost"
                )
                report_gap(batch, f"{topic}:{record.partition}", reason)
                checkpoint = checkpoints[record.partition] = Checkpoint(0, checkpoint.newest_ms)
            if record.offset > checkpoint.next_offset and stop_at_holes:
                held.append(record)
                continue
            fresh.append(record)
            checkpoints[record.partition] = Checkpoint(
                record.offset + 1, max(checkpoint.newest_ms, record.timestamp_ms)
            )
        payloads = [(f"{topic}:{record.partition}:{record.offset}", record.payload) for record in fresh]
        if failure:
            for origin, payload in payloads:
                log.error("%s is kept as a reject: %s", origin, failure)
                batch.reject(payload, RejectKind.FAILED, origin, failure)
        else:
            handle_payloads(batch, payloads)
        # Saving clears the note of an unfinished try. A batch of repeats must keep it for the record that follows.
        save_checkpoints(
            batch.connection,
            topic,
            {number: checkpoint for number, checkpoint in checkpoints.items() if checkpoint != before[number]},
        )
    return TransactionResult(fresh, held)


def moves_checkpoint(record: KafkaRecord, checkpoint: Checkpoint, stop_at_holes: bool) -> bool:
    return not _is_repeat(record, checkpoint) and not (stop_at_holes and record.offset > checkpoint.next_offset)


def _is_repeat(record: KafkaRecord, checkpoint: Checkpoint) -> bool:
    return record.offset < checkpoint.next_offset and record.timestamp_ms <= checkpoint.newest_ms


def report_gap(batch: Batch, origin: str, reason: str) -> None:
    log.warning("%s: %s", origin, reason)
    batch.reject(b"", RejectKind.GAP, origin, reason)
