"""Each link's latest assessment. The columns beside it copy what fleet-wide queries filter and count on."""

from sqlalchemy import Boolean, Column, Float, Integer, Table, Text, func, true

from baseline_store.db.types import JsonRecord, UtcTime, metadata, reference
from baseline_store.plant.tables import links
from detector.model.assessment import Assessment
from detector.model.optics import LinkFinding

link_status = Table(
    "link_status",
    metadata,
    reference("link_id", "links", primary_key=True),
    Column("assessment", JsonRecord(Assessment), nullable=False),
    Column("assessed_at", UtcTime, nullable=False),
    Column("state", Text, nullable=False, index=True),
    Column("cause", Text),
    # Comma-separated, so that a fleet can be counted with one GROUP BY.
    Column("conditions", Text, nullable=False),
    Column("has_fiber", Boolean, nullable=False, server_default=true()),
    Column("has_findings", Boolean, nullable=False),
    Column("needs_retest", Boolean, nullable=False, index=True),
    Column("baseline_at", UtcTime),
    Column("last_retest_at", UtcTime),
    Column("look_again_at", UtcTime, index=True),
    Column("awaits_samples", Boolean, nullable=False, default=False, index=True),
    # Set by each assessment, and cleared by the step that turns assessments into incidents.
    Column("unreviewed", Boolean, nullable=False, index=True),
    Column("baseline_taken_at", UtcTime),
    Column("rank", Integer, nullable=False, server_default="0"),
)

# The findings of the latest assessments that are added loss at a connector.
connector_findings = Table(
    "connector_findings",
    metadata,
    reference("link_id", "links", primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("added_loss_db", Float, nullable=False),
    Column("finding", JsonRecord(LinkFinding), nullable=False),
)

ASSESSED = links.join(link_status)
WORST_FIRST = (link_status.c.rank, links.c.key)

BASELINE_TAKEN_AT = func.coalesce(link_status.c.baseline_taken_at, link_status.c.baseline_at)
"""When the baseline was taken. A row from an earlier version gives the time of storing, until it is reassessed."""
