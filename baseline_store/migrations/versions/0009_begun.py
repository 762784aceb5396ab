"""Note where a worker began a partition, so that the next one knows if it died there."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("offsets", sa.Column("begun", sa.Boolean(), nullable=False, server_default=sa.false()))
