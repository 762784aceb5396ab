"""How far each Kafka partition has been read. It commits with the results, so the two never disagree."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, delete, select, update

from baseline_store.db.bulk import insert_new, upsert
from baseline_store.stream.tables import offsets, topic_lag


class Checkpoint(NamedTuple):
    next_offset: int = 0
    newest_ms: int = 0


def lock_checkpoints(connection: Connection, topic: str, partitions: Iterable[int]) -> dict[int, Checkpoint]:
    """Locks and returns these partitions' offsets. In a rebalance, a second worker with the same records waits here."""
    wanted = sorted(set(partitions))
    insert_new(connection, offsets, _rows(topic, dict.fromkeys(wanted, Checkpoint())))
    query = select(offsets).where(offsets.c.topic == topic, offsets.c.partition.in_(wanted))
    rows = connection.execute(query.order_by(offsets.c.partition).with_for_update())
    return {row.partition: Checkpoint(row.next_offset, row.newest_ms) for row in rows}


def note_begun(connection: Connection, topic: str, partitions: Iterable[int]) -> bool:
    """Flags these partitions until their offsets are next saved. Returns whether any was still flagged."""
    theirs = (offsets.c.topic == topic) & offsets.c.partition.in_(list(lock_checkpoints(connection, topic, partitions)))
    was_begun = any(connection.scalars(select(offsets.c.begun).where(theirs)).all())
    connection.execute(update(offsets).where(theirs).values(begun=True))
    return was_begun


def read_next_offsets(connection: Connection) -> dict[tuple[str, int], int]:
    """The next offset to read, by topic and partition."""
    return {(row.topic, row.partition): row.next_offset for row in connection.execute(select(offsets))}


def save_checkpoints(connection: Connection, topic: str, checkpoints: Mapping[int, Checkpoint]) -> None:
    upsert(connection, offsets, _rows(topic, checkpoints))


def save_lag(connection: Connection, lag: Mapping[str, int], now: datetime) -> None:
    connection.execute(delete(topic_lag).where(topic_lag.c.topic.not_in(lag)))
    upsert(
        connection, topic_lag, [{"topic": topic, "messages": lag[topic], "measured_at": now} for topic in sorted(lag)]
    )


def _rows(topic: str, checkpoints: Mapping[int, Checkpoint]) -> list[dict[str, object]]:
    return [
        {"topic": topic, "partition": number, "begun": False, **checkpoint._asdict()}
        for number, checkpoint in checkpoints.items()
    ]


def topic_lags(connection: Connection) -> Sequence[Row[*tuple[Any, ...]]]:
    return connection.execute(select(topic_lag)).all()
