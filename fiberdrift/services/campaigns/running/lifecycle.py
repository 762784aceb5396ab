"""Moves campaigns on as time passes. Each step checks again under the lock, so any number of processes may tick."""

from datetime import timedelta

from baseline_store.campaigns import records
from baseline_store.cooling.temperatures import unreviewed_sensors
from baseline_store.db.bulk import chunked
from detector.model.campaign_reasons import CampaignReason, Why
from detector.model.campaigns import Campaign, CampaignState
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.campaigns.planning.temperatures import settling_of
from fiberdrift.services.campaigns.running.cooling import REVIEW_AFTER, review_sensors
from fiberdrift.services.campaigns.running.opening import (
    add_queued_links,
    locked_batch,
    move_to,
    newly_queued,
    open_waiting,
)
from fiberdrift.services.campaigns.running.progress import update_rows
from fiberdrift.services.campaigns.running.schedules import run_schedules

_CHECK_EVERY = timedelta(minutes=5)
"""How often a campaign is checked for changes such as readings and retired links. A new trace prompts it at once."""
_SENSORS_AT_ONCE = 50
_CAMPAIGNS_AT_ONCE = 20
"""A building may announce a change rack by rack. Campaigns in one batch share its reading of the cable map."""


def tick(monitor: Monitor, *, thorough: bool = False) -> None:
    """Does whatever has fallen due. With `thorough` it checks every live campaign, due or not."""
    # An idle tick makes a few indexed reads, and takes no lock.
    with monitor.reading() as seen:
        scheduled = records.read_schedules(seen.connection, due_by=seen.now)
        sensors = unreviewed_sensors(seen.connection, seen.now - REVIEW_AFTER)
    if scheduled:
        with locked_batch(monitor) as batch:
            run_schedules(batch)
    for some in chunked(sensors.items(), _SENSORS_AT_ONCE):
        with locked_batch(monitor) as batch:
            review_sensors(batch, some)
    with monitor.reading() as seen:
        due = records.campaigns_due(seen.connection, seen.now, thorough)
    for campaign_ids in chunked(due, _CAMPAIGNS_AT_ONCE):
        with locked_batch(monitor) as batch:
            for campaign_id in campaign_ids:
                advance(batch, records.require_campaign(batch.connection, campaign_id))
    with monitor.reading() as seen:
        queued = newly_queued(seen)
    if queued:
        with locked_batch(monitor) as batch:
            add_queued_links(batch)


def advance(batch: Batch, campaign: Campaign) -> Campaign:
    """Moves one campaign on as far as the time and the evidence allow."""
    connection, again_at = batch.connection, batch.now + _CHECK_EVERY
    # Traces are counted first, so that one stored during this check prompts another.
    traces = records.count_traces(connection)
    lapses_at = campaign.created_at + timedelta(days=batch.settings.campaigns.proposal_days)
    if campaign.state is CampaignState.PROPOSED and batch.now >= lapses_at:
        return move_to(batch, campaign, CampaignState.CANCELLED, CampaignReason(Why.UNCONFIRMED))
    if campaign.state is CampaignState.WAITING:
        at, reason = settling_of(batch, campaign)
        if at <= batch.now:
            campaign = open_waiting(batch, campaign, at, reason)
        else:
            campaign = move_to(batch, campaign, CampaignState.WAITING, CampaignReason(Why.SETTLING), opens_at=at)
            again_at = min(again_at, at)
    if campaign.state is CampaignState.OPEN:
        campaign = update_rows(batch, campaign)
    records.mark_checked(connection, campaign.id, again_at, traces)
    return campaign
