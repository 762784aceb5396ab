"""Incidents, and the notices about them."""

from sqlalchemy import BigInteger, Boolean, Column, Table, Text, false

from baseline_store.db.types import JsonRecord, UtcTime, id_column, metadata, reference
from detector.model.deliveries import Notice
from detector.model.incidents import Incident

incidents = Table(
    "incidents",
    metadata,
    id_column(),
    Column("record", JsonRecord(Incident), nullable=False),
    # The other columns copy the fields of the record that queries filter on.
    Column("state", Text, nullable=False, index=True),
    Column("urgency", Text, nullable=False),
    Column("told", Boolean, nullable=False),
    Column("opened_at", UtcTime, nullable=False),
    Column("resolved_at", UtcTime),
    Column("due_at", UtcTime, index=True),
)

incident_links = Table(
    "incident_links",
    metadata,
    reference("incident_id", "incidents", primary_key=True),
    reference("link_id", "links", primary_key=True, index=True),
    # The link's id for as long as it is in the incident, so that no link is ever in two open ones.
    Column("open_key", BigInteger, unique=True),
    # When the link recovered from trouble that on-call was told of.
    Column("recovered_at", UtcTime),
    # Set if its light recovered after a recorded repair. Findings last seen by this time open no new incident.
    Column("settled_through", UtcTime),
    Column("left_at", UtcTime),
    # A fault that comes and goes stays queued for its re-test between its spells.
    Column("needs_retest", Boolean, nullable=False, server_default=false()),
)

outbox = Table(
    "outbox",
    metadata,
    id_column(),
    Column("key", Text, nullable=False, unique=True),
    reference("incident_id", "incidents", nullable=True, index=True),
    Column("at", UtcTime, nullable=False),
    Column("notice", JsonRecord(Notice), nullable=False),
)
