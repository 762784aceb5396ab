"""Moves campaigns on as time passes. Each step checks again under the lock, so any number of processes may tick."""

from datetime import timedelta

from baseline_store.campaigns import records
from baseline_store.campaigns.links import racks_and_zones
from baseline_store.cooling.temperatures import unreviewed_sensors
from baseline_store.db.bulk import chunked
from detector.model.campaign_reasons import CampaignReason, Why
from detector.model.campaigns import Campaign, CampaignState
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.campaigns.planning.temperatures import RelatedPlaces, settling_of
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
"""A new trace prompts a check at once. This interval catches the rest, such as readings and retired links."""
_SENSORS_AT_ONCE = 50


def tick(monitor: Monitor, *, thorough: bool = False) -> None:
    """Does whatever has fallen due. With `thorough` it checks every live campaign, due or not."""
    # An idle tick makes a few indexed reads, and takes no lock.
    now, read = monitor.clock(), monitor.database.read
    with read() as connection:
        scheduled = records.read_schedules(connection, due_by=now)
        sensors = unreviewed_sensors(connection, now - REVIEW_AFTER)
    if scheduled:
        with locked_batch(monitor) as batch:
            run_schedules(batch)
    for some in chunked(sensors.items(), _SENSORS_AT_ONCE):
        with locked_batch(monitor) as batch:
            review_sensors(batch, some)
    with read() as connection:
        due = records.campaigns_in(connection, records.LIVE) if thorough else records.campaigns_due(connection, now)
        waiting = (each for each in due if each.state is CampaignState.WAITING)
        related = racks_and_zones(connection, (place for each in waiting for place in each.scope.places))
    for campaign in due:
        with locked_batch(monitor) as batch:
            advance(batch, records.require_campaign(batch.connection, campaign.id), related)
    with read() as connection:
        queued = newly_queued(connection, monitor.settings.campaigns, now)
    if queued:
        with locked_batch(monitor) as batch:
            add_queued_links(batch)


def advance(batch: Batch, campaign: Campaign, related: RelatedPlaces | None = None) -> Campaign:
    """Moves one campaign on as far as the time and the evidence allow."""
    connection, again_at = batch.connection, batch.now + _CHECK_EVERY
    # Traces are counted first, so that one stored during this check prompts another.
    traces = records.count_traces(connection)
    lapses_at = campaign.created_at + timedelta(days=batch.settings.campaigns.proposal_days)
    if campaign.state is CampaignState.PROPOSED and batch.now >= lapses_at:
        return move_to(batch, campaign, CampaignState.CANCELLED, CampaignReason(Why.UNCONFIRMED))
    if campaign.state is CampaignState.WAITING:
        at, reason = settling_of(batch, campaign, related)
        if at <= batch.now:
            campaign = open_waiting(batch, campaign, at, reason)
        else:
            campaign = move_to(batch, campaign, CampaignState.WAITING, CampaignReason(Why.SETTLING), opens_at=at)
            again_at = min(again_at, at)
    if campaign.state is CampaignState.OPEN:
        campaign = update_rows(batch, campaign)
    records.mark_checked(connection, campaign.id, again_at, traces)
    return campaign
