"""The links that the assessment has queued for a re-test gather in one campaign."""

from datetime import datetime, timedelta

from sqlalchemy import Connection

from baseline_store.campaign_rows import queued_outside_campaigns, save_rows
from baseline_store.campaigns import campaigns_in, change_campaign
from detector.campaigns import CampaignState, Origin, Scope
from fiberdrift.batch import Batch
from fiberdrift.campaigns.opening import new_rows, open_now
from fiberdrift.campaigns.settings import CampaignSettings


def newly_queued(connection: Connection, settings: CampaignSettings, now: datetime) -> list[int]:
    """One that was tested, skipped or cancelled and stays queued is not asked for again at once."""
    if not settings.open_for_queued:
        return []
    return queued_outside_campaigns(connection, asked_since=now - timedelta(days=settings.due_days))


def take_in_queued(batch: Batch) -> None:
    connection = batch.connection
    if not (link_ids := newly_queued(connection, batch.settings.campaigns, batch.now)):
        return
    for campaign in campaigns_in(connection, [CampaignState.OPEN]):
        if campaign.origin is Origin.FABRIC:
            save_rows(connection, new_rows(batch, campaign, link_ids, batch.now))
            change_campaign(connection, campaign)
            return
    open_now(batch, Origin.FABRIC, "Links queued for a re-test", Scope(queued=True), link_ids=link_ids)
