"""Create the tables for re-test campaigns."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "campaign_schedules",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("cron", sa.Text(), nullable=True),
        sa.Column("every_s", sa.BigInteger(), nullable=True),
        sa.Column("starts_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("timezone", sa.Text(), nullable=False),
        sa.Column("budget_hours", sa.Float(), nullable=True),
        sa.Column("due_days", sa.Float(), nullable=True),
        sa.Column("next_run_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("last_run_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("last_result", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_campaign_schedules")),
    )
    op.create_table(
        "campaigns",
        sa.Column("id", ID, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("budget_hours", sa.Float(), nullable=True),
        sa.Column("first_change_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("last_change_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("opens_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("closed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("look_again_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("traces_seen", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_campaigns")),
    )
    op.create_index(op.f("ix_campaigns_state"), "campaigns", ["state"], unique=False)
    op.create_table(
        "cooling_changes",
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("place", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("announced", sa.Boolean(), nullable=False),
        sa.Column("from_c", sa.Float(), nullable=True),
        sa.Column("to_c", sa.Float(), nullable=True),
        sa.Column("note", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("kind", "place", "at", "announced", name=op.f("pk_cooling_changes")),
    )
    op.create_table(
        "temperature_sensors",
        sa.Column("id", ID, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("place", sa.Text(), nullable=False),
        sa.Column("place_key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("unreviewed_from", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_temperature_sensors")),
        sa.UniqueConstraint("place_key", "kind", "name", name=op.f("uq_temperature_sensors_place_key_kind_name")),
    )
    op.create_index(
        op.f("ix_temperature_sensors_unreviewed_from"), "temperature_sensors", ["unreviewed_from"], unique=False
    )
    op.create_table(
        "campaign_waves",
        sa.Column("campaign_id", ID, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ends_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("started_by", sa.Text(), nullable=False),
        sa.Column("window_id", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["campaign_id"], ["campaigns.id"], name=op.f("fk_campaign_waves_campaign_id")),
        sa.PrimaryKeyConstraint("campaign_id", "number", name=op.f("pk_campaign_waves")),
    )
    op.create_table(
        "drained_hosts",
        sa.Column("campaign_id", ID, nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("until", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["campaign_id"], ["campaigns.id"], name=op.f("fk_drained_hosts_campaign_id")),
        sa.PrimaryKeyConstraint("campaign_id", "host", name=op.f("pk_drained_hosts")),
    )
    op.create_table(
        "temperatures",
        sa.Column("sensor_id", ID, nullable=False),
        sa.Column("slot", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("temperature_c", sa.Float(), nullable=False),
        sa.ForeignKeyConstraint(["sensor_id"], ["temperature_sensors.id"], name=op.f("fk_temperatures_sensor_id")),
        sa.PrimaryKeyConstraint("sensor_id", "slot", name=op.f("pk_temperatures")),
    )
    op.create_table(
        "campaign_rows",
        sa.Column("campaign_id", ID, nullable=False),
        sa.Column("link_id", ID, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("minutes", sa.Float(), nullable=False),
        sa.Column("moved", sa.Text(), nullable=False),
        sa.Column("with_host", sa.Boolean(), nullable=False),
        sa.Column("wave", sa.Integer(), nullable=True),
        sa.Column("put_back", sa.Boolean(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("counts_from", sa.DateTime(timezone=True), nullable=False),
        sa.Column("settled_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("results_seen", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["campaign_id"], ["campaigns.id"], name=op.f("fk_campaign_rows_campaign_id")),
        sa.ForeignKeyConstraint(["link_id"], ["links.id"], name=op.f("fk_campaign_rows_link_id")),
        sa.PrimaryKeyConstraint("campaign_id", "link_id", name=op.f("pk_campaign_rows")),
    )
    op.create_index(op.f("ix_campaign_rows_campaign_id_wave"), "campaign_rows", ["campaign_id", "wave"], unique=False)
    op.create_index(op.f("ix_campaign_rows_link_id"), "campaign_rows", ["link_id"], unique=False)
