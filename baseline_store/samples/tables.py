"""Ports and their health. A feed is one source's view of one device, and a healthy poll rewrites only its row."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, Table, Text, UniqueConstraint

from baseline_store.db.types import Deflated, Id, JsonRecord, UtcTime, id_column, metadata, reference
from detector.model.drift import LinkHistory
from detector.model.links import Side
from detector.model.port_health import PortHealth
from detector.model.samples import LogEvent

STORED_SIDES = {side.value: side for side in Side}
"""Each side by its stored value, since calling the enum for each row of a whole site would be slow."""

link_names = Table(
    "link_names",
    metadata,
    reference("link_id", "links", primary_key=True),
    Column("side", Text, primary_key=True),
    Column("origin", Text, primary_key=True),
    Column("device", Text, primary_key=True),
    Column("port", Text, primary_key=True),
    Column("device_key", Text, nullable=False, index=True),
)

link_references = Table(
    "link_references",
    metadata,
    reference("link_id", "links", primary_key=True),
    # The link's stage when this row was last written, so that the end of burn-in is noticed.
    Column("stage", Text, nullable=False),
    # Light and BER are compared with their levels at this time. With none, with their first readings.
    Column("at", UtcTime),
    # A higher rate from before this time no longer counts.
    Column("rate_at", UtcTime),
)

feeds = Table(
    "feeds",
    metadata,
    id_column(),
    Column("source", Text, nullable=False),
    Column("device", Text, nullable=False),
    Column("device_key", Text, nullable=False, index=True),
    # No index: every poll changes it, and a site has only a few thousand feeds.
    Column("stale_at", UtcTime),
    Column("ledger", LargeBinary),
    Column("tracks", Deflated),
    # When to fold in the polls that came too late for the window.
    Column("replay_at", UtcTime),
    UniqueConstraint("source", "device"),
)

# This table and the next hold only the lateness window. They have no foreign key, which would slow every poll.
recent_polls = Table(
    "recent_polls",
    metadata,
    Column("feed_id", Id, primary_key=True),
    Column("at", UtcTime, primary_key=True),
    Column("digest", BigInteger, primary_key=True),
    Column("samples", LargeBinary, nullable=False),
)

checkpoints = Table(
    "checkpoints",
    metadata,
    Column("feed_id", Id, primary_key=True),
    Column("at", UtcTime, primary_key=True),
    Column("tracks", Deflated, nullable=False),
)

# An hour or a day of a feed's polls, once they have left the lateness window.
buckets = Table(
    "buckets",
    metadata,
    Column("feed_id", Id, primary_key=True),
    Column("length_s", Integer, primary_key=True),
    Column("start_s", BigInteger, primary_key=True),
    Column("written_at", UtcTime, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

ports = Table(
    "ports",
    metadata,
    id_column(),
    reference("feed_id", "feeds"),
    Column("key", Text, nullable=False),
    Column("port", Text, nullable=False),
    Column("number", Integer),
    Column("guid", Text, index=True),
    Column("aliases", JsonRecord(tuple[str, ...]), nullable=False),
    reference("link_id", "links", nullable=True),
    Column("side", Text),
    Column("problem", Text),
    # Its last error past the limit while it matched no link.
    Column("errors_at", UtcTime, index=True),
    UniqueConstraint("feed_id", "key"),
    Index("ix_ports_link_id_feed_id", "link_id", "feed_id"),
)

port_history = Table(
    "port_history",
    metadata,
    reference("port_id", "ports", primary_key=True),
    Column("at", UtcTime, primary_key=True),
    Column("health", JsonRecord(PortHealth), nullable=False),
)

# What was last learned from a link's series. All of it can be learned again.
link_histories = Table(
    "link_histories",
    metadata,
    reference("link_id", "links", primary_key=True),
    Column("due_at", UtcTime, nullable=False, index=True),
    Column("light_fell_at", UtcTime, index=True),
    Column("history", JsonRecord(LinkHistory), nullable=False),
)

log_events = Table(
    "log_events",
    metadata,
    Column("fingerprint", Text, primary_key=True),
    reference("port_id", "ports"),
    Column("at", UtcTime, nullable=False, index=True),
    # Whether it can change a link's assessment. The rest only help `explain`.
    Column("bears_on_links", Boolean, nullable=False),
    Column("event", JsonRecord(LogEvent), nullable=False),
    Index("ix_log_events_port_id_at", "port_id", "at"),
)

# A feed has a row here while all of its polls are refused or match no link.
unused_polls = Table(
    "unused_polls",
    metadata,
    Column("device_key", Text, primary_key=True),
    Column("device", Text, primary_key=True),
    Column("source", Text, primary_key=True),
    Column("problem", Text, nullable=False),
    Column("first_at", UtcTime, nullable=False),
    Column("last_at", UtcTime, nullable=False),
)
