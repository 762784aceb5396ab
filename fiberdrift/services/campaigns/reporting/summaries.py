"""Campaigns with their progress, for lists and status lines."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from msgspec.structs import asdict
from sqlalchemy import Connection

from alerts.render.campaigns import describe_reason, describe_title
from baseline_store.campaigns import records
from baseline_store.campaigns.links import links_in_scope, racks_and_zones, spellings_once
from baseline_store.campaigns.rows import drained, link_names, running_wave
from baseline_store.cooling.changes import changes_at
from detector.model.campaigns import Campaign, CampaignState, Progress, Wave
from detector.model.errors import InputError
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.campaigns.planning.scope import places_of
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
    """Oldest first."""
    with monitor.database.read() as connection:
        return _summarize(connection, records.campaigns_in(connection, states), monitor.clock(), with_links=with_links)


def list_under_way(monitor: Monitor) -> list[CampaignSummary]:
    """Oldest first. A closed campaign is under way until its wave ends, since its links page nobody until then."""
    now = monitor.clock()
    with monitor.database.read() as connection:
        return _summarize(connection, records.campaigns_under_way(connection, now), now, with_links=False)


def get_campaign(monitor: Monitor, campaign_id: int) -> CampaignSummary:
    with monitor.database.read() as connection:
        return _summarize(connection, [records.require_campaign(connection, campaign_id)], monitor.clock())[0]


def list_drained_hosts(monitor: Monitor, campaign_id: int) -> list[str]:
    with monitor.database.read() as connection:
        return sorted(drained(connection, campaign_id, monitor.clock()))


def campaigns_for_change(monitor: Monitor, change: CoolingChange) -> list[CampaignSummary]:
    """For each place that the change names, the campaign that covers it."""
    with monitor.database.read() as connection:
        places, since = places_of(change, spellings_once(connection)), change.at - SAME_CHANGE
        related, found = racks_and_zones(connection, places), {}
        later = [
            each
            for each in records.campaigns_settled_after(connection, since)
            if each.changes[1] >= since and each.state is not CampaignState.PROPOSED
        ]
        later.sort(key=lambda each: (each.state is CampaignState.CANCELLED, each.changes[1] < change.at, each.changes))
        for place in places:
            if first := next((each for each in later if each.scope.places & {place, *related[place]}), None):
                found[first.id] = first
        return _summarize(connection, list(found.values()), monitor.clock())


@contextmanager
def opened_campaign(monitor: Monitor, campaign_id: int) -> Iterator[tuple[Batch, CampaignSummary]]:
    """Gives a batch that only reads. Refuses a campaign that has no rows yet."""
    with monitor.database.read() as connection:
        batch = Batch(connection, monitor.settings, monitor.clock())
        campaign = records.require_campaign(connection, campaign_id)
        if not campaign.has_opened:
            raise InputError(f"campaign {campaign.id} is {campaign.state}, and has not opened")
        yield batch, summary_of(batch, campaign)


def summary_of(batch: Batch, campaign: Campaign) -> CampaignSummary:
    return _summarize(batch.connection, [campaign], batch.now)[0]


def _summarize(
    connection: Connection, campaigns: Sequence[Campaign], now: datetime, *, with_links: bool = True
) -> list[CampaignSummary]:
    progress = records.progress_of(connection, [each.id for each in campaigns if each.has_opened])
    known, summaries = spellings_once(connection), []
    for each in campaigns:
        links: Iterable[str] = ()
        if with_links and each.has_opened:
            links = link_names(connection, each.id)
        elif with_links:
            links = links_in_scope(connection, each.scope, known).values()
        changes = changes_at(connection, each.scope.places, *each.changes) if each.last_change_at else []
        from_c, to_c = stated_temperatures(changes)
        summary = CampaignSummary(
            **asdict(each),
            title=describe_title(each),
            reason=describe_reason(each.reason_details),
            links=tuple(sorted(links)),
            progress=progress.get(each.id, Progress()),
            overdue=each.is_overdue(now),
            wave=running_wave(connection, each.id, now),
            from_c=from_c,
            to_c=to_c,
        )
        summaries.append(summary)
    return summaries
