"""When a link's newest baseline was taken, which may be years before it was stored."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("link_status", sa.Column("baseline_taken_at", sa.DateTime(timezone=True), nullable=True))
