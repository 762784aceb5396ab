"""Opening a campaign: its links become rows, and its budget chooses among them."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from baseline_store.bulk import claim
from baseline_store.campaign_links import Standing, host_links, links_in_scope, standings
from baseline_store.campaign_rows import last_chosen, rows_of, save_rows
from baseline_store.campaigns import add_campaign, change_campaign
from baseline_store.links import links_by_id
from detector.campaigns import Campaign, CampaignRow, CampaignState, Origin, RowState, Scope
from detector.errors import InputError
from fiberdrift.batch import Batch
from fiberdrift.campaigns.budget import Candidate, choose
from fiberdrift.campaigns.movement import moved_across
from fiberdrift.campaigns.risk import UNASSESSED, Risk, judge_risk
from fiberdrift.campaigns.scope import describe_scope
from fiberdrift.campaigns.shots import Shots

MAX_BUDGET_HOURS = 100_000
MAX_TEXT_CHARS = 2000


def take_turn(batch: Batch) -> None:
    """Every change to campaigns starts here, so that no two processes open one twice."""
    claim(batch.connection, "campaigns")


def check_budget(hours: float | None) -> None:
    if hours is not None and not 0 < hours <= MAX_BUDGET_HOURS:
        raise InputError(f"a budget must be above 0 and at most {MAX_BUDGET_HOURS:,} hours")


def check_texts(*texts: str) -> None:
    if any(len(text) > MAX_TEXT_CHARS or "\0" in text for text in texts):
        raise InputError(f"a title, note, name or reason is plain text of at most {MAX_TEXT_CHARS:,} characters")


def open_now(
    batch: Batch,
    origin: Origin,
    title: str,
    scope: Scope,
    *,
    by: str = "",
    note: str = "",
    budget_hours: float | None = None,
    due: timedelta | None = None,
    link_ids: Iterable[int] | None = None,
) -> Campaign:
    """Raises InputError, and stores nothing, where there would be no work."""
    ids = list(links_in_scope(batch.connection, scope) if link_ids is None else link_ids)
    if not ids:
        if scope == Scope(queued=True):
            raise InputError("no link is queued for a re-test")
        raise InputError(f"nothing to re-test in {describe_scope(scope)}: copper, AOC and retired links have no traces")
    campaign = Campaign(
        state=CampaignState.OPEN,
        origin=origin,
        title=title,
        scope=scope,
        created_at=batch.now,
        created_by=by,
        note=note,
        budget_hours=budget_hours,
        opens_at=batch.now,
        due_at=batch.now + (due or timedelta(days=batch.settings.campaigns.due_days)),
    )
    rows = within_budget(batch, campaign, new_rows(batch, campaign, ids, batch.now))
    if not any(row.state is RowState.TODO for row in rows):
        raise InputError(f"a budget of {budget_hours:g} hours is too small for any link, or any whole host")
    campaign = add_campaign(batch.connection, campaign)
    save_rows(batch.connection, (replace(row, campaign_id=campaign.id) for row in rows))
    return campaign


def open_waiting(batch: Batch, campaign: Campaign, at: datetime, reason: str) -> Campaign:
    """It may have been open before, until word of a later change put it back. What was skipped then stays skipped."""
    earlier = {row.link_id: row for row in rows_of(batch.connection, campaign.id)}
    skipped = {link_id for link_id, row in earlier.items() if row.state is RowState.SKIPPED}
    rows = new_rows(batch, campaign, {*links_in_scope(batch.connection, campaign.scope), *earlier} - skipped, at)
    moved = moved_across(batch.connection, (row.link_id for row in rows), campaign.changes[0])
    for index, row in enumerate(rows):
        before = earlier.get(row.link_id, row)
        rows[index] = replace(row, moved=moved.get(row.link_id, ""), wave=before.wave, with_host=before.with_host)
    save_rows(batch.connection, within_budget(batch, campaign, rows))
    due_at = max(at, campaign.created_at) + timedelta(days=batch.settings.campaigns.due_days)
    return change_campaign(
        batch.connection, campaign, state=CampaignState.OPEN, opens_at=at, due_at=due_at, reason=reason
    )


def new_rows(batch: Batch, campaign: Campaign, link_ids: Iterable[int], since: datetime) -> list[CampaignRow]:
    links = list(links_by_id(batch.connection, link_ids).values())
    shots = Shots(batch.connection, links, campaign.scope)
    # An instrument's clock counts whole seconds.
    since = since.replace(microsecond=0)
    return [
        CampaignRow(
            campaign_id=campaign.id,
            link_id=link.id,
            minutes=shots.minutes(link, batch.settings.campaigns),
            counts_from=since,
        )
        for link in links
    ]


def risk_of(row: CampaignRow, standing: Mapping[int, Standing], now: datetime) -> Risk:
    assessment, taken_at = standing.get(row.link_id) or Standing(UNASSESSED, None)
    return judge_risk(assessment, assessment.optics.last_retest_at or taken_at, row.moved, now)


def within_budget(batch: Batch, campaign: Campaign, rows: Sequence[CampaignRow]) -> Sequence[CampaignRow]:
    if campaign.budget_hours is None:
        return rows
    connection, minutes = batch.connection, {row.link_id: row.minutes for row in rows}
    links_of_host = {host: ids for host, ids in host_links(connection).items() if not minutes.keys().isdisjoint(ids)}
    siblings = {link_id for ids in links_of_host.values() for link_id in ids} - minutes.keys()
    standing, chosen_at = standings(connection, minutes), last_chosen(connection)
    minutes |= {row.link_id: row.minutes for row in new_rows(batch, campaign, siblings, batch.now)}
    host_of = {link_id: host for host, ids in links_of_host.items() for link_id in ids}
    candidates = []
    for row in rows:
        retested_at = standing[row.link_id].assessment.optics.last_retest_at if row.link_id in standing else None
        sampled_at = max(filter(None, (retested_at, chosen_at.get(row.link_id))), default=None)
        risk = risk_of(row, standing, batch.now)
        candidates.append(
            Candidate(row.link_id, host_of.get(row.link_id), row.minutes, risk, bool(row.moved), sampled_at)
        )
    host_minutes = {host: sum(minutes[link_id] for link_id in ids) for host, ids in links_of_host.items()}
    chosen = choose(candidates, campaign.budget_hours, host_minutes)
    return [row if row.link_id in chosen else replace(row, state=RowState.LEFT_OUT) for row in rows]
