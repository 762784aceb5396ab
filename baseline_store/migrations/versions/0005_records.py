"""Create the tables for commissioning records."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "record_sheets",
        sa.Column("id", ID, nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("file_name", sa.Text(), nullable=False),
        sa.Column("stored_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["sha256"], ["files.sha256"], name=op.f("fk_record_sheets_sha256")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_record_sheets")),
        sa.UniqueConstraint("sha256", name=op.f("uq_record_sheets_sha256")),
    )
    op.create_table(
        "fiber_records",
        sa.Column("id", ID, nullable=False),
        sa.Column("path_id", ID, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("fiber", sa.Integer(), nullable=True),
        sa.Column("wavelength_nm", sa.Integer(), nullable=True),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("record", sa.Text(), nullable=False),
        sa.Column("image_sha256", sa.Text(), nullable=True),
        sa.Column("sheet_id", ID, nullable=True),
        sa.ForeignKeyConstraint(["image_sha256"], ["files.sha256"], name=op.f("fk_fiber_records_image_sha256")),
        sa.ForeignKeyConstraint(["path_id"], ["paths.id"], name=op.f("fk_fiber_records_path_id")),
        sa.ForeignKeyConstraint(["sheet_id"], ["record_sheets.id"], name=op.f("fk_fiber_records_sheet_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_fiber_records")),
        sa.UniqueConstraint("path_id", "digest", name=op.f("uq_fiber_records_path_id_digest")),
    )
    op.create_index(op.f("ix_fiber_records_image_sha256"), "fiber_records", ["image_sha256"], unique=False)
    op.create_table(
        "sign_offs",
        sa.Column("id", ID, nullable=False),
        sa.Column("rack_key", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("record", sa.Text(), nullable=False),
        sa.Column("sheet_id", ID, nullable=False),
        sa.ForeignKeyConstraint(["sheet_id"], ["record_sheets.id"], name=op.f("fk_sign_offs_sheet_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_sign_offs")),
        sa.UniqueConstraint("rack_key", "digest", name=op.f("uq_sign_offs_rack_key_digest")),
    )
