"""Baselines, re-tests and their comparisons, the rest of the commissioning record, and the original files."""

from typing import Any

from sqlalchemy import Boolean, Column, Float, ForeignKey, Integer, LargeBinary, Table, Text, UniqueConstraint

from baseline_store.db.types import JsonRecord, UtcTime, id_column, metadata, reference
from detector.model.events import EventTable
from detector.model.findings import Comparison, Finding
from detector.model.optics import Withdrawal
from detector.model.records import FiberRecord, SignOff
from detector.model.setups import Setup

STRAND = ("fiber", "direction", "wavelength_nm")


def _trace_columns() -> list[Column[Any]]:
    return [
        Column("fiber", Integer, nullable=False),
        Column("direction", Text, nullable=False),
        Column("wavelength_nm", Integer, nullable=False),
        Column("sha256", Text, ForeignKey("files.sha256"), nullable=False, index=True),
        Column("file_name", Text, nullable=False),
        Column("instrument_at", UtcTime),
        Column("launch_m", Float),
    ]


files = Table(
    "files",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

baselines = Table(
    "baselines",
    metadata,
    id_column(),
    reference("path_id", "paths"),
    *_trace_columns(),
    Column("revision", Integer, nullable=False),
    Column("stored_at", UtcTime, nullable=False),
    # Set where a re-test became the baseline: re-tests taken before it no longer count.
    Column("effective_at", UtcTime),
    Column("stored_by", Text, nullable=False),
    Column("reason", Text, nullable=False),
    # A digest of the samples alone, which an edit of the header does not change.
    Column("acquisition", Text, index=True),
    Column("header_nm", Integer),
    Column("operator", Text, nullable=False),
    Column("instrument", Text, nullable=False),
    Column("forced", Boolean, nullable=False),
    Column("events", JsonRecord(EventTable), nullable=False),
    # Its levels, peaks, ends and noise, as the detector packs them. A comparison reads this in place of the file.
    Column("fit", LargeBinary),
    # Its result against the limits, where that matters to an assessment, and a digest of the limits that it met.
    Column("limits", JsonRecord(Comparison)),
    Column("limits_digest", Text),
    # Findings in the kept glass that stayed open when it was accepted after a replacement.
    Column("kept_findings", JsonRecord(tuple[Finding, ...])),
    UniqueConstraint("path_id", *STRAND, "revision"),
)

# Files of a hand-over that became no baseline, kept until they can.
kept_traces = Table(
    "kept_traces",
    metadata,
    Column("file_name", Text, primary_key=True),
    Column("sha256", Text, ForeignKey("files.sha256"), primary_key=True, index=True),
    Column("reason", Text, nullable=False),
    Column("at", UtcTime, nullable=False),
)

retests = Table(
    "retests",
    metadata,
    id_column(),
    reference("link_id", "links"),
    reference("path_id", "paths", index=True),
    *_trace_columns(),
    Column("at", UtcTime, nullable=False),
    Column("stated_at", UtcTime),
    Column("sent_at", UtcTime, nullable=False),
    Column("temperature_c", Float),
    # As for baselines, but empty where there are no samples to tell by. Null until a version 1 row has been read again.
    Column("acquisition", Text, index=True),
    Column("withdrawal", JsonRecord(Withdrawal)),
    # Its result against the limits, where it has had no baseline to be compared with.
    Column("limits", JsonRecord(Comparison)),
    Column("setup", JsonRecord(Setup)),
    UniqueConstraint("link_id", *STRAND, "sha256"),
)

comparisons = Table(
    "comparisons",
    metadata,
    reference("retest_id", "retests", primary_key=True),
    reference("baseline_id", "baselines", index=True),
    Column("compared_at", UtcTime, nullable=False),
    Column("verdict", Text, nullable=False),
    Column("result", JsonRecord(Comparison), nullable=False),
    # Set where the trace shows glass that its baseline does not: pass, marginal or fail against the limits.
    Column("offer", Text),
)

record_sheets = Table(
    "record_sheets",
    metadata,
    id_column(),
    Column("sha256", Text, ForeignKey("files.sha256"), nullable=False, unique=True),
    Column("file_name", Text, nullable=False),
    Column("stored_at", UtcTime, nullable=False),
)

fiber_records = Table(
    "fiber_records",
    metadata,
    id_column(),
    reference("path_id", "paths"),
    # A digest of what the row says, so that importing it again adds nothing.
    Column("digest", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("fiber", Integer),
    Column("wavelength_nm", Integer),
    Column("at", UtcTime, nullable=False),
    Column("record", JsonRecord(FiberRecord), nullable=False),
    Column("image_sha256", Text, ForeignKey("files.sha256"), index=True),
    reference("sheet_id", "record_sheets", nullable=True),
    UniqueConstraint("path_id", "digest"),
)

sign_offs = Table(
    "sign_offs",
    metadata,
    id_column(),
    Column("rack_key", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("at", UtcTime, nullable=False),
    Column("record", JsonRecord(SignOff), nullable=False),
    reference("sheet_id", "record_sheets"),
    UniqueConstraint("rack_key", "digest"),
)
