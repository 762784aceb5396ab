"""Create the tables for port health and log events."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "checkpoints",
        sa.Column("feed_id", ID, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("tracks", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("feed_id", "at", name=op.f("pk_checkpoints")),
    )
    op.create_table(
        "feeds",
        sa.Column("id", ID, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("device_key", sa.Text(), nullable=False),
        sa.Column("stale_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("ledger", sa.LargeBinary(), nullable=True),
        sa.Column("tracks", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_feeds")),
        sa.UniqueConstraint("source", "device", name=op.f("uq_feeds_source_device")),
    )
    op.create_index(op.f("ix_feeds_device_key"), "feeds", ["device_key"], unique=False)
    op.create_table(
        "recent_polls",
        sa.Column("feed_id", ID, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("digest", sa.BigInteger(), nullable=False),
        sa.Column("samples", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("feed_id", "at", "digest", name=op.f("pk_recent_polls")),
    )
    op.create_table(
        "link_names",
        sa.Column("link_id", ID, nullable=False),
        sa.Column("side", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("port", sa.Text(), nullable=False),
        sa.Column("device_key", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["link_id"], ["links.id"], name=op.f("fk_link_names_link_id")),
        sa.PrimaryKeyConstraint("link_id", "side", "origin", "device", "port", name=op.f("pk_link_names")),
    )
    op.create_index(op.f("ix_link_names_device_key"), "link_names", ["device_key"], unique=False)
    op.create_table(
        "link_references",
        sa.Column("link_id", ID, nullable=False),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["link_id"], ["links.id"], name=op.f("fk_link_references_link_id")),
        sa.PrimaryKeyConstraint("link_id", name=op.f("pk_link_references")),
    )
    op.create_table(
        "ports",
        sa.Column("id", ID, nullable=False),
        sa.Column("feed_id", ID, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("port", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=True),
        sa.Column("guid", sa.Text(), nullable=True),
        sa.Column("aliases", sa.Text(), nullable=False),
        sa.Column("link_id", ID, nullable=True),
        sa.Column("side", sa.Text(), nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["feed_id"], ["feeds.id"], name=op.f("fk_ports_feed_id")),
        sa.ForeignKeyConstraint(["link_id"], ["links.id"], name=op.f("fk_ports_link_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_ports")),
        sa.UniqueConstraint("feed_id", "key", name=op.f("uq_ports_feed_id_key")),
    )
    op.create_index(op.f("ix_ports_guid"), "ports", ["guid"], unique=False)
    op.create_index("ix_ports_link_id_feed_id", "ports", ["link_id", "feed_id"], unique=False)
    op.create_table(
        "log_events",
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("port_id", ID, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("bears_on_links", sa.Boolean(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["port_id"], ["ports.id"], name=op.f("fk_log_events_port_id")),
        sa.PrimaryKeyConstraint("fingerprint", name=op.f("pk_log_events")),
    )
    op.create_index(op.f("ix_log_events_at"), "log_events", ["at"], unique=False)
    op.create_index("ix_log_events_port_id_at", "log_events", ["port_id", "at"], unique=False)
    op.create_table(
        "port_history",
        sa.Column("port_id", ID, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("health", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["port_id"], ["ports.id"], name=op.f("fk_port_history_port_id")),
        sa.PrimaryKeyConstraint("port_id", "at", name=op.f("pk_port_history")),
    )
