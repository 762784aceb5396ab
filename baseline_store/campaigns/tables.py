"""Re-test campaigns and their schedules."""

import msgspec
from sqlalchemy import BigInteger, Boolean, Column, Dialect, Float, Index, Integer, Table, Text, TypeDecorator

from baseline_store.db.types import JsonRecord, UtcTime, id_column, metadata, reference
from detector.model.campaign_reasons import CampaignReason, Why
from detector.model.campaigns import CampaignScope

_VERDICTS = (Why.BREAK, Why.DRIFT, Why.OK)


class _Reason(TypeDecorator[CampaignReason]):
    """JSON, or empty where there is none. Version 1 stored a sentence or, for a row that was compared, the verdict."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: CampaignReason | None, dialect: Dialect) -> str:
        return msgspec.json.encode(value).decode() if value else ""

    def process_result_value(self, value: str | None, dialect: Dialect) -> CampaignReason | None:
        if not value:
            return None
        try:
            return msgspec.json.decode(value, type=CampaignReason)
        except msgspec.DecodeError:
            return CampaignReason(Why(value)) if value in _VERDICTS else CampaignReason(Why.STATED, value)


campaigns = Table(
    "campaigns",
    metadata,
    id_column(),
    Column("state", Text, nullable=False, index=True),
    Column("origin", Text, nullable=False),
    Column("title", _Reason, key="title_details", nullable=False),
    Column("scope", JsonRecord(CampaignScope), nullable=False),
    Column("created_at", UtcTime, nullable=False),
    Column("created_by", Text, nullable=False),
    Column("note", Text, nullable=False),
    Column("budget_hours", Float),
    Column("first_change_at", UtcTime),
    Column("last_change_at", UtcTime),
    Column("opens_at", UtcTime),
    Column("due_at", UtcTime),
    Column("closed_at", UtcTime),
    Column("reason", _Reason, key="reason_details", nullable=False),
    # With these two, an idle tick reads no campaign's rows.
    Column("look_again_at", UtcTime),
    Column("traces_seen", BigInteger),
)

campaign_rows = Table(
    "campaign_rows",
    metadata,
    reference("campaign_id", "campaigns", primary_key=True),
    reference("link_id", "links", primary_key=True, index=True),
    Column("state", Text, nullable=False),
    Column("minutes", Float, nullable=False),
    Column("moved", _Reason, nullable=False),
    Column("with_host", Boolean, nullable=False),
    Column("wave", Integer),
    Column("put_back", Boolean, nullable=False),
    Column("note", _Reason, nullable=False),
    Column("counts_from", UtcTime, nullable=False),
    Column("settled_at", UtcTime),
    Column("results_seen", Integer, nullable=False),
    Index(None, "campaign_id", "wave"),
)

campaign_waves = Table(
    "campaign_waves",
    metadata,
    reference("campaign_id", "campaigns", primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("started_at", UtcTime, nullable=False),
    Column("ends_at", UtcTime, nullable=False),
    Column("started_by", Text, nullable=False),
    Column("window_id", BigInteger, nullable=False),
)

drained_hosts = Table(
    "drained_hosts",
    metadata,
    reference("campaign_id", "campaigns", primary_key=True),
    Column("host", Text, primary_key=True),
    Column("until", UtcTime, nullable=False),
)

campaign_schedules = Table(
    "campaign_schedules",
    metadata,
    Column("key", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("scope", JsonRecord(CampaignScope), nullable=False),
    Column("cron", Text),
    Column("every_s", BigInteger),
    Column("starts_at", UtcTime, nullable=False),
    Column("timezone", Text, nullable=False),
    Column("budget_hours", Float),
    Column("due_days", Float),
    Column("next_run_at", UtcTime),
    Column("last_run_at", UtcTime),
    Column("last_result", _Reason, nullable=False),
)
