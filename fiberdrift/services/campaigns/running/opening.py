"""Opens campaigns: on request, after a wait, or for the links that the assessment has queued."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from msgspec.structs import replace

from alerts.render.campaigns import describe_reason
from baseline_store.campaigns.records import LIVE, add_campaign, campaigns_in, change_campaign
from baseline_store.campaigns.rows import queued_outside_campaigns, rows_of, save_rows
from baseline_store.db.bulk import claim
from detector.model.bounds import MAX_NOTE_CHARS
from detector.model.campaign_reasons import CampaignReason, Why
from detector.model.campaigns import Campaign, CampaignOrigin, CampaignScope, CampaignState, RowState
from detector.model.errors import InputError
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.campaigns.planning.light import light_shifts
from fiberdrift.services.campaigns.planning.selection import new_rows, within_budget


def lock_campaigns(batch: Batch) -> None:
    """Takes the lock that every change to campaigns needs, so that two processes never open the same one."""
    claim(batch.connection, "campaigns")


@contextmanager
def locked_batch(monitor: Monitor) -> Iterator[Batch]:
    with monitor.batch() as batch:
        lock_campaigns(batch)
        yield batch


def check_texts(*texts: str) -> None:
    if any(len(text) > MAX_NOTE_CHARS or "\0" in text for text in texts):
        raise InputError(f"a title, note, name or reason is plain text of at most {MAX_NOTE_CHARS:,} characters")


def move_to(
    batch: Batch, campaign: Campaign, state: CampaignState, reason: CampaignReason | None, **times: datetime | None
) -> Campaign:
    """Puts a campaign in a state. One that is cancelled before it has opened loses its forecast time of opening."""
    times["closed_at"] = None if state in LIVE else batch.now
    if state is CampaignState.CANCELLED and campaign.state is not CampaignState.OPEN:
        times["opens_at"] = None
    return change_campaign(batch.connection, campaign, state=state, reason_details=reason, **times)


class NoWorkError(InputError):
    def __init__(self, reason: CampaignReason, scope: CampaignScope) -> None:
        super().__init__(describe_reason(reason, scope))
        self.reason = reason


def open_now(batch: Batch, draft: Campaign, due: timedelta | None = None, link_ids: Collection[int] = ()) -> Campaign:
    """Opens a campaign for these links, or else all in its scope. With no work it raises NoWorkError."""
    scope = draft.scope
    if not (link_ids := link_ids or batch.places.links_in(scope)):
        why = Why.NOTHING_QUEUED if scope == CampaignScope(queued=True) else Why.NOTHING_TO_TRACE
        raise NoWorkError(CampaignReason(why), scope)
    rows = within_budget(batch, draft, new_rows(batch, draft, link_ids, batch.now))
    if not any(row.state is RowState.TODO for row in rows):
        raise NoWorkError(CampaignReason(Why.BUDGET_TOO_SMALL, hours=draft.budget_hours or 0.0), scope)
    due_at = batch.now + (due or timedelta(days=batch.settings.campaigns.due_days))
    campaign = add_campaign(batch.connection, replace(draft, opens_at=batch.now, due_at=due_at))
    save_rows(batch.connection, (replace(row, campaign_id=campaign.id) for row in rows))
    return campaign


def open_waiting(batch: Batch, campaign: Campaign, at: datetime, reason: CampaignReason) -> Campaign:
    """Opens a waiting campaign. If it was open before and a later change made it wait, its skipped rows are kept."""
    earlier = {row.link_id: row for row in rows_of(batch.connection, campaign.id)}
    skipped = {link_id for link_id, row in earlier.items() if row.state is RowState.SKIPPED}
    rows = new_rows(batch, campaign, {*batch.places.links_in(campaign.scope), *earlier} - skipped, at)
    moves = {id_: each.move for id_, each in light_shifts(batch, campaign, (row.link_id for row in rows)).items()}
    for index, row in enumerate(rows):
        before = earlier.get(row.link_id, row)
        rows[index] = replace(row, moved=moves.get(row.link_id), wave=before.wave, with_host=before.with_host)
    save_rows(batch.connection, within_budget(batch, campaign, rows))
    due_at = max(at, campaign.created_at) + timedelta(days=batch.settings.campaigns.due_days)
    return move_to(batch, campaign, CampaignState.OPEN, reason, opens_at=at, due_at=due_at)


def newly_queued(batch: Batch) -> list[int]:
    """The queued links that no campaign has. One that was tested, skipped or cancelled is left out for `due_days`."""
    settings = batch.settings.campaigns
    asked_since = batch.now - timedelta(days=settings.due_days)
    return queued_outside_campaigns(batch.connection, asked_since) if settings.open_for_queued else []


def add_queued_links(batch: Batch) -> None:
    connection = batch.connection
    if not (link_ids := newly_queued(batch)):
        return
    for campaign in campaigns_in(connection, [CampaignState.OPEN]):
        if campaign.origin is CampaignOrigin.FABRIC:
            save_rows(connection, new_rows(batch, campaign, link_ids, batch.now))
            change_campaign(connection, campaign)
            return
    title, scope = CampaignReason(Why.QUEUE), CampaignScope(queued=True)
    draft = Campaign(origin=CampaignOrigin.FABRIC, title_details=title, scope=scope, created_at=batch.now)
    open_now(batch, draft, link_ids=link_ids)
