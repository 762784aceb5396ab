"""A trunk keeps its count of strands when the link that gave it leaves."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("paths", sa.Column("strands", sa.Integer(), nullable=True))
    op.execute(
        "UPDATE paths SET strands = (SELECT max(trunk_strands) FROM links WHERE links.trunk = paths.trunk_name)"
        " WHERE trunk_key IS NOT NULL"
    )
