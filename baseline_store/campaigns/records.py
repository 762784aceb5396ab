"""Campaigns, their progress, and the schedules that start them."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, case, delete, func, insert, or_, select, update

from baseline_store.campaigns.tables import campaign_rows, campaign_schedules, campaign_waves, campaigns, drained_hosts
from baseline_store.cooling.tables import cooling_changes
from baseline_store.db.bulk import as_new_row, as_record, rows_in, upsert
from baseline_store.plant.links import name_key
from baseline_store.stream.tables import tallies
from baseline_store.stream.tallies import Tally
from detector.model.bounds import MAX_ID
from detector.model.campaigns import Campaign, CampaignSchedule, CampaignState, Progress, RowState
from detector.model.errors import NotFoundError

LIVE = (CampaignState.PROPOSED, CampaignState.WAITING, CampaignState.OPEN)


def add_campaign(connection: Connection, campaign: Campaign) -> Campaign:
    new_id = connection.execute(insert(campaigns).values(as_new_row(campaign)).returning(campaigns.c.id)).scalar_one()
    return msgspec.structs.replace(campaign, id=new_id)


def change_campaign(connection: Connection, campaign: Campaign, **changes: Any) -> Campaign:
    """Stores the changes, and has the next tick check the campaign."""
    connection.execute(update(campaigns).where(campaigns.c.id == campaign.id).values(**changes, look_again_at=None))
    return msgspec.structs.replace(campaign, **changes)


def require_campaign(connection: Connection, campaign_id: int) -> Campaign:
    if 0 < campaign_id <= MAX_ID and (found := _select(connection, campaigns.c.id == campaign_id)):
        return found[0]
    raise NotFoundError(f"there is no campaign {campaign_id}")


def campaigns_in(connection: Connection, states: Iterable[CampaignState]) -> list[Campaign]:
    return _select(connection, campaigns.c.state.in_(list(states)))


def campaigns_under_way(connection: Connection, now: datetime) -> list[Campaign]:
    """The live campaigns, and closed ones whose last wave is still running."""
    running = select(campaign_waves.c.campaign_id).where(campaign_waves.c.ends_at > now)
    return _select(connection, campaigns.c.state.in_(LIVE) | campaigns.c.id.in_(running))


def campaigns_settled_after(connection: Connection, moment: datetime) -> list[Campaign]:
    """The cooling campaigns that have not opened, or whose closing, or else whose opening, is after the moment."""
    ended_at = func.coalesce(campaigns.c.closed_at, campaigns.c.opens_at)
    unopened = campaigns.c.state.in_((CampaignState.PROPOSED, CampaignState.WAITING))
    return _select(connection, campaigns.c.last_change_at.is_not(None), or_(unopened, ended_at > moment))


def count_traces(connection: Connection) -> int:
    """A number that grows with every re-test and comparison, in the transaction that stores it."""
    traces = (tallies.c.name == Tally.MESSAGES) & (tallies.c.label == "trace")
    total = select(func.sum(tallies.c.total)).where(or_(traces, tallies.c.name == Tally.COMPARISONS))
    return int(connection.scalar(total) or 0)


def campaigns_due(connection: Connection, now: datetime, thorough: bool) -> Sequence[int]:
    """The ids of the live campaigns that are due for a check or may have new traces. `thorough` gives all live ones."""
    new_traces = (campaigns.c.state == CampaignState.OPEN) & (campaigns.c.traces_seen != count_traces(connection))
    due = or_(campaigns.c.look_again_at.is_(None), campaigns.c.look_again_at <= now, new_traces)
    live = select(campaigns.c.id).where(campaigns.c.state.in_(LIVE)).order_by(campaigns.c.id)
    return connection.scalars(live if thorough else live.where(due)).all()


def mark_checked(connection: Connection, campaign_id: int, again_at: datetime, traces_seen: int) -> None:
    marks = {"look_again_at": again_at, "traces_seen": traces_seen}
    connection.execute(update(campaigns).where(campaigns.c.id == campaign_id).values(marks))


def progress_of(connection: Connection, campaign_ids: Iterable[int]) -> dict[int, Progress]:
    rows = campaign_rows.c

    def total(condition: ColumnElement[bool], amount: Any = 1) -> ColumnElement[Any]:
        return func.sum(case((condition, amount), else_=0))

    todo, left_out = rows.state == RowState.TODO, rows.state == RowState.LEFT_OUT
    query = select(
        rows.campaign_id,
        total(rows.state == RowState.DONE).label("done"),
        total(todo).label("left"),
        total(rows.state == RowState.SKIPPED).label("skipped"),
        total(left_out).label("left_out"),
        total(todo & rows.put_back).label("put_back"),
        total(todo, rows.minutes).label("minutes_left"),
        total(left_out, rows.minutes).label("minutes_left_out"),
    ).group_by(rows.campaign_id)
    found = dict.fromkeys(campaign_ids, Progress())
    for row in rows_in(connection, query, rows.campaign_id, found):
        hours = {"hours_left": round(row.minutes_left / 60, 2), "hours_left_out": round(row.minutes_left_out / 60, 2)}
        found[row.campaign_id] = as_record(row, Progress, **hours)
    return found


def count_campaigns(connection: Connection) -> dict[str, int]:
    """The number of campaigns in each state."""
    counts = connection.execute(select(campaigns.c.state, func.count()).group_by(campaigns.c.state))
    return {row[0]: row[1] for row in counts}


def open_campaigns(connection: Connection) -> list[tuple[Campaign, Progress]]:
    opened = campaigns_in(connection, [CampaignState.OPEN])
    progress = progress_of(connection, [each.id for each in opened])
    return [(each, progress[each.id]) for each in opened]


def prune_campaigns(connection: Connection, before: datetime) -> int:
    """Removes the campaigns that closed before then, and the cooling changes of that time."""
    old = select(campaigns.c.id).where(campaigns.c.closed_at < before)
    for table in (campaign_rows, campaign_waves, drained_hosts):
        connection.execute(delete(table).where(table.c.campaign_id.in_(old)))
    connection.execute(delete(cooling_changes).where(cooling_changes.c.at < before))
    return connection.execute(delete(campaigns).where(campaigns.c.closed_at < before)).rowcount


def _select(connection: Connection, *conditions: ColumnElement[bool]) -> list[Campaign]:
    rows = connection.execute(select(campaigns).where(*conditions).order_by(campaigns.c.id))
    return [as_record(row, Campaign, title_details=row.title, reason_details=row.reason) for row in rows]


def save_schedule(connection: Connection, schedule: CampaignSchedule) -> None:
    row = msgspec.structs.asdict(schedule) | {"key": name_key(schedule.name)}
    row["last_result"] = row.pop("last_result_details")
    upsert(connection, campaign_schedules, [row])


def read_schedules(connection: Connection, due_by: datetime | None = None) -> list[CampaignSchedule]:
    query = select(campaign_schedules).order_by(campaign_schedules.c.key)
    if due_by:
        query = query.where(campaign_schedules.c.next_run_at <= due_by)
    return [as_record(row, CampaignSchedule, last_result_details=row.last_result) for row in connection.execute(query)]


def delete_schedule(connection: Connection, name: str) -> bool:
    return bool(connection.execute(delete(campaign_schedules).filter_by(key=name_key(name))).rowcount)
