"""Create the tables for baselines, re-tests and comparisons."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "files",
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("sha256", name=op.f("pk_files")),
    )
    op.create_table(
        "baselines",
        sa.Column("id", ID, nullable=False),
        sa.Column("path_id", ID, nullable=False),
        sa.Column("fiber", sa.Integer(), nullable=False),
        sa.Column("direction", sa.Text(), nullable=False),
        sa.Column("wavelength_nm", sa.Integer(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("file_name", sa.Text(), nullable=False),
        sa.Column("instrument_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("launch_m", sa.Float(), nullable=True),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("stored_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("effective_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("stored_by", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("acquisition", sa.Text(), nullable=True),
        sa.Column("header_nm", sa.Integer(), nullable=True),
        sa.Column("operator", sa.Text(), nullable=False),
        sa.Column("instrument", sa.Text(), nullable=False),
        sa.Column("forced", sa.Boolean(), nullable=False),
        sa.Column("events", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["path_id"], ["paths.id"], name=op.f("fk_baselines_path_id")),
        sa.ForeignKeyConstraint(["sha256"], ["files.sha256"], name=op.f("fk_baselines_sha256")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_baselines")),
        sa.UniqueConstraint(
            "path_id",
            "fiber",
            "direction",
            "wavelength_nm",
            "revision",
            name=op.f("uq_baselines_path_id_fiber_direction_wavelength_nm_revision"),
        ),
    )
    op.create_index(op.f("ix_baselines_acquisition"), "baselines", ["acquisition"], unique=False)
    op.create_index(op.f("ix_baselines_sha256"), "baselines", ["sha256"], unique=False)
    op.create_table(
        "kept_traces",
        sa.Column("file_name", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["sha256"], ["files.sha256"], name=op.f("fk_kept_traces_sha256")),
        sa.PrimaryKeyConstraint("file_name", "sha256", name=op.f("pk_kept_traces")),
    )
    op.create_index(op.f("ix_kept_traces_sha256"), "kept_traces", ["sha256"], unique=False)
    op.create_table(
        "retests",
        sa.Column("id", ID, nullable=False),
        sa.Column("link_id", ID, nullable=False),
        sa.Column("path_id", ID, nullable=False),
        sa.Column("fiber", sa.Integer(), nullable=False),
        sa.Column("direction", sa.Text(), nullable=False),
        sa.Column("wavelength_nm", sa.Integer(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("file_name", sa.Text(), nullable=False),
        sa.Column("instrument_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("launch_m", sa.Float(), nullable=True),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("stated_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("sent_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("temperature_c", sa.Float(), nullable=True),
        sa.ForeignKeyConstraint(["link_id"], ["links.id"], name=op.f("fk_retests_link_id")),
        sa.ForeignKeyConstraint(["path_id"], ["paths.id"], name=op.f("fk_retests_path_id")),
        sa.ForeignKeyConstraint(["sha256"], ["files.sha256"], name=op.f("fk_retests_sha256")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_retests")),
        sa.UniqueConstraint(
            "link_id",
            "fiber",
            "direction",
            "wavelength_nm",
            "sha256",
            name=op.f("uq_retests_link_id_fiber_direction_wavelength_nm_sha256"),
        ),
    )
    op.create_index(op.f("ix_retests_path_id"), "retests", ["path_id"], unique=False)
    op.create_index(op.f("ix_retests_sha256"), "retests", ["sha256"], unique=False)
    op.create_table(
        "comparisons",
        sa.Column("retest_id", ID, nullable=False),
        sa.Column("baseline_id", ID, nullable=False),
        sa.Column("compared_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("result", sa.Text(), nullable=False),
        sa.Column("offer", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["baseline_id"], ["baselines.id"], name=op.f("fk_comparisons_baseline_id")),
        sa.ForeignKeyConstraint(["retest_id"], ["retests.id"], name=op.f("fk_comparisons_retest_id")),
        sa.PrimaryKeyConstraint("retest_id", name=op.f("pk_comparisons")),
    )
    op.create_index(op.f("ix_comparisons_baseline_id"), "comparisons", ["baseline_id"], unique=False)
