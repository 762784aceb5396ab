"""How many strands a link's trunk has."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("links", sa.Column("trunk_strands", sa.Integer(), nullable=True))
