"""Create the tables for the cable map."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "paths",
        sa.Column("id", ID, nullable=False),
        sa.Column("trunk_name", sa.Text(), nullable=True),
        sa.Column("trunk_key", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_paths")),
        sa.UniqueConstraint("trunk_key", name=op.f("uq_paths_trunk_key")),
    )
    op.create_table(
        "links",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("path_id", ID, nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("a_device", sa.Text(), nullable=True),
        sa.Column("a_port", sa.Text(), nullable=True),
        sa.Column("a_rack", sa.Text(), nullable=True),
        sa.Column("a_is_host", sa.Boolean(), nullable=False),
        sa.Column("b_device", sa.Text(), nullable=True),
        sa.Column("b_port", sa.Text(), nullable=True),
        sa.Column("b_rack", sa.Text(), nullable=True),
        sa.Column("b_is_host", sa.Boolean(), nullable=False),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("medium", sa.Text(), nullable=False),
        sa.Column("fiber_type", sa.Text(), nullable=True),
        sa.Column("application", sa.Text(), nullable=True),
        sa.Column("budget_db", sa.Float(), nullable=True),
        sa.Column("lit_fibers", sa.Text(), nullable=False),
        sa.Column("length_m", sa.Float(), nullable=True),
        sa.Column("polarity", sa.Text(), nullable=True),
        sa.Column("polish", sa.Text(), nullable=True),
        sa.Column("connector", sa.Text(), nullable=True),
        sa.Column("trunk", sa.Text(), nullable=True),
        sa.Column("trunk_first_strand", sa.Integer(), nullable=True),
        sa.Column("cooling_zone", sa.Text(), nullable=True),
        sa.Column("landmarks", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["path_id"], ["paths.id"], name=op.f("fk_links_path_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_links")),
        sa.UniqueConstraint("key", name=op.f("uq_links_key")),
    )
    op.create_index(op.f("ix_links_a_rack"), "links", ["a_rack"], unique=False)
    op.create_index(op.f("ix_links_b_rack"), "links", ["b_rack"], unique=False)
    op.create_index(op.f("ix_links_path_id"), "links", ["path_id"], unique=False)
    op.create_index(op.f("ix_links_trunk"), "links", ["trunk"], unique=False)
    op.create_table(
        "link_history",
        sa.Column("id", ID, nullable=False),
        sa.Column("link_id", ID, nullable=False),
        sa.Column("path_id", ID, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("changes", sa.Text(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("former_path_id", ID, nullable=True),
        sa.Column("former_key", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["former_path_id"], ["paths.id"], name=op.f("fk_link_history_former_path_id")),
        sa.ForeignKeyConstraint(["link_id"], ["links.id"], name=op.f("fk_link_history_link_id")),
        sa.ForeignKeyConstraint(["path_id"], ["paths.id"], name=op.f("fk_link_history_path_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_link_history")),
    )
    op.create_index(op.f("ix_link_history_former_key"), "link_history", ["former_key"], unique=False)
    op.create_index(op.f("ix_link_history_link_id"), "link_history", ["link_id"], unique=False)
    op.create_table(
        "repairs",
        sa.Column("id", ID, nullable=False),
        sa.Column("link_id", ID, nullable=False),
        sa.Column("path_id", ID, nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("segment", sa.Text(), nullable=True),
        sa.Column("end", sa.Text(), nullable=True),
        sa.Column("span_m", sa.Text(), nullable=True),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("recorded_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["link_id"], ["links.id"], name=op.f("fk_repairs_link_id")),
        sa.ForeignKeyConstraint(["path_id"], ["paths.id"], name=op.f("fk_repairs_path_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_repairs")),
    )
    op.create_index(op.f("ix_repairs_path_id"), "repairs", ["path_id"], unique=False)
