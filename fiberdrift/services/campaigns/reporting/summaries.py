"""Campaigns with their progress, for lists and status lines."""

from collections.abc import Iterable, Sequence

from msgspec.structs import asdict

from alerts.render.campaigns import describe_reason, describe_title
from baseline_store.campaigns import records
from baseline_store.campaigns.rows import drained, link_names, running_wave
from baseline_store.cooling.changes import changes_at
from detector.model.campaigns import Campaign, CampaignState, Progress, Wave
from detector.model.errors import InputError
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.campaigns.planning.scope import cooling_campaigns_near, places_of
from fiberdrift.services.campaigns.planning.temperatures import SAME_CHANGE, stated_temperatures
from ingest.wire.messages import CoolingChange


class CampaignSummary(Campaign, frozen=True, kw_only=True):
    title: str
    reason: str
    """Its `title_details` and `reason_details` in words."""
    links: tuple[str, ...]
    """Every link that it covers, including those that wait for a drain or are beyond the budget."""
    progress: Progress
    overdue: bool
    wave: Wave | None
    """The wave that is running now."""
    from_c: float | None
    to_c: float | None
    """The temperatures that its cooling changes state."""


def list_campaigns(
    monitor: Monitor, states: Iterable[CampaignState] = CampaignState, *, with_links: bool = True
) -> list[CampaignSummary]:
    """Lists the campaigns in these states, oldest first."""
    with monitor.reading() as batch:
        return _summarize(batch, records.campaigns_in(batch.connection, states), with_links)


def list_under_way(monitor: Monitor) -> list[CampaignSummary]:
    """Lists the live campaigns, oldest first, with any closed one whose wave still holds back its links' pages."""
    with monitor.reading() as batch:
        return _summarize(batch, records.campaigns_under_way(batch.connection, batch.now), with_links=False)


def get_campaign(monitor: Monitor, campaign_id: int) -> CampaignSummary:
    with monitor.reading() as batch:
        return summary_of(batch, records.require_campaign(batch.connection, campaign_id))


def list_drained_hosts(monitor: Monitor, campaign_id: int) -> list[str]:
    with monitor.reading() as batch:
        return sorted(drained(batch.connection, campaign_id, batch.now))


def campaigns_for_change(monitor: Monitor, change: CoolingChange) -> list[CampaignSummary]:
    """For each place that the change names, the campaign that covers it."""
    with monitor.reading() as batch:
        places, since = places_of(batch, change), change.at - SAME_CHANGE
        nearby = cooling_campaigns_near(batch, places, since)
        later = [each for each in nearby if each.changes[1] >= since and each.state is not CampaignState.PROPOSED]
        later.sort(key=lambda each: (each.state is CampaignState.CANCELLED, each.changes[1] < change.at, each.changes))
        firsts = (next((each for each in later if each.scope.places & batch.places.near(at)), None) for at in places)
        return _summarize(batch, list(dict.fromkeys(filter(None, firsts))))


def opened_campaign(batch: Batch, campaign_id: int) -> CampaignSummary:
    """Returns a campaign's summary, and raises InputError if it has not opened and so has no rows."""
    campaign = records.require_campaign(batch.connection, campaign_id)
    if not campaign.has_opened:
        raise InputError(f"campaign {campaign.id} is {campaign.state}, and has not opened")
    return summary_of(batch, campaign)


def summary_of(batch: Batch, campaign: Campaign) -> CampaignSummary:
    return _summarize(batch, [campaign])[0]


def _summarize(batch: Batch, campaigns: Sequence[Campaign], with_links: bool = True) -> list[CampaignSummary]:
    connection, summaries = batch.connection, []
    progress = records.progress_of(connection, [each.id for each in campaigns if each.has_opened])
    for each in campaigns:
        links: Iterable[str] = ()
        if with_links:
            links = link_names(connection, each.id) if each.has_opened else batch.places.links_in(each.scope).values()
        changes = changes_at(connection, each.scope.places, *each.changes) if each.last_change_at else []
        from_c, to_c = stated_temperatures(changes)
        summary = CampaignSummary(
            **asdict(each),
            title=describe_title(each),
            reason=describe_reason(each.reason_details),
            links=tuple(sorted(links)),
            progress=progress.get(each.id, Progress()),
            overdue=each.is_overdue(batch.now),
            wave=running_wave(connection, each.id, batch.now),
            from_c=from_c,
            to_c=to_c,
        )
        summaries.append(summary)
    return summaries
