"""Create the tables for link assessments."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "link_status",
        sa.Column("link_id", ID, nullable=False),
        sa.Column("assessment", sa.Text(), nullable=False),
        sa.Column("assessed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=True),
        sa.Column("conditions", sa.Text(), nullable=False),
        sa.Column("has_findings", sa.Boolean(), nullable=False),
        sa.Column("needs_retest", sa.Boolean(), nullable=False),
        sa.Column("baseline_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("last_retest_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("look_again_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("awaits_samples", sa.Boolean(), nullable=False),
        sa.Column("unreviewed", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["link_id"], ["links.id"], name=op.f("fk_link_status_link_id")),
        sa.PrimaryKeyConstraint("link_id", name=op.f("pk_link_status")),
    )
    op.create_index(op.f("ix_link_status_awaits_samples"), "link_status", ["awaits_samples"], unique=False)
    op.create_index(op.f("ix_link_status_look_again_at"), "link_status", ["look_again_at"], unique=False)
    op.create_index(op.f("ix_link_status_needs_retest"), "link_status", ["needs_retest"], unique=False)
    op.create_index(op.f("ix_link_status_state"), "link_status", ["state"], unique=False)
    op.create_index(op.f("ix_link_status_unreviewed"), "link_status", ["unreviewed"], unique=False)
