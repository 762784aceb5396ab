"""Each baseline's fit. Those that have none are fitted from their files when a re-test first needs them."""

import sqlalchemy as sa
from alembic import op

revision = "0024"
down_revision = "0023"


def upgrade() -> None:
    op.add_column("baselines", sa.Column("fit", sa.LargeBinary, nullable=True))
    if op.get_bind().dialect.name == "postgresql":
        # Samples are mostly noise. Compressing them saves a sixth, and takes as long as comparing them.
        op.execute("ALTER TABLE files ALTER data SET STORAGE EXTERNAL")
        op.execute("ALTER TABLE baselines ALTER fit SET STORAGE EXTERNAL")
