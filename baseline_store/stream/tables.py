"""The monitor's own state: how far it has read, what it refused, and how much it has seen."""

from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, Table, Text, false

from baseline_store.db.types import UtcTime, id_column, metadata

offsets = Table(
    "offsets",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("partition", Integer, primary_key=True),
    Column("next_offset", BigInteger, nullable=False),
    # The newest broker timestamp read so far. A newer record at an old offset means a re-created topic.
    Column("newest_ms", BigInteger, nullable=False),
    # Committed before a worker's first batch, and cleared by it. Still set, it means that the batch never ended.
    Column("begun", Boolean, nullable=False, server_default=false()),
)

topic_lag = Table(
    "topic_lag",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("messages", BigInteger, nullable=False),
    Column("measured_at", UtcTime, nullable=False),
)

rejects = Table(
    "rejects",
    metadata,
    id_column(),
    Column("fingerprint", Text, nullable=False, unique=True),
    Column("at", UtcTime, nullable=False, index=True),
    Column("kind", Text, nullable=False, index=True),
    Column("origin", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("payload", LargeBinary, nullable=False),
)

tallies = Table(
    "tallies",
    metadata,
    Column("name", Text, primary_key=True),
    Column("label", Text, primary_key=True),
    Column("total", BigInteger, nullable=False),
    Column("last_at", UtcTime, nullable=False),
)

sources = Table(
    "sources",
    metadata,
    Column("collector", Text, primary_key=True),
    Column("source", Text, primary_key=True),
    Column("at", UtcTime, nullable=False),
    Column("error", Text),
)


# One row, which every `serve` moves forward.
heartbeat = Table(
    "heartbeat",
    metadata,
    Column("name", Text, primary_key=True),
    Column("assessed_at", UtcTime, nullable=False),
    Column("consumed_at", UtcTime, nullable=False),
    Column("url", Text, nullable=False),
)
