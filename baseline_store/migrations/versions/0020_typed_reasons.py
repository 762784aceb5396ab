"""An assessment holds its reasons and its action as records, where it held sentences."""

import json
import re
from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"

# These now follow from a finding's fields, and are added to its cause when it is shown.
CLUES = re.compile(r"(^|; )(the loss comes and goes with temperature|\d+ fibers show it, so it is the whole \w+)")


def upgrade() -> None:
    status = sa.table(
        "link_status",
        sa.column("link_id"),
        sa.column("assessment"),
        sa.column("unreviewed", sa.Boolean),
        sa.column("look_again_at", sa.DateTime(timezone=True)),
    )
    connection, changes = op.get_bind(), []
    for link_id, text in connection.execute(sa.select(status.c.link_id, status.c.assessment)):
        assessment = json.loads(text)
        if any((assessment.pop("reasons", None), assessment.pop("action", None))):
            assessment["reason_details"] = [{"kind": "out_of_date"}]
            for finding in assessment["optics"]["findings"]:
                finding["cause"] = CLUES.sub("", finding["cause"])
            changes.append({"id": link_id, "text": json.dumps(assessment)})
    if changes:
        # The state, cause, conditions and findings stay. The next sweep works the reasons out again, and only then
        # is the link reviewed for incidents, so that no first page goes out without them.
        update = status.update().where(status.c.link_id == sa.bindparam("id"))
        due = datetime(2000, 1, 1, tzinfo=UTC)
        connection.execute(update.values(assessment=sa.bindparam("text"), unreviewed=False, look_again_at=due), changes)
