"""A campaign's rows, its waves and its drained hosts."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, and_, delete, func, or_, select, update

from baseline_store.campaigns.links import QUEUED_LINK_IDS, TRACEABLE
from baseline_store.campaigns.tables import campaign_rows, campaign_waves, campaigns, drained_hosts
from baseline_store.db.bulk import as_record, chunked, rows_in, upsert
from baseline_store.plant.tables import links
from baseline_store.status.tables import link_status
from baseline_store.traces.tables import comparisons, retests
from detector.model.assessment import State
from detector.model.campaigns import CampaignOrigin, CampaignRow, CampaignState, RowState, Wave

_rows = campaign_rows.c
_PENDING = _rows.state.in_((RowState.TODO, RowState.LEFT_OUT))
_IS_OPEN = campaigns.c.state == CampaignState.OPEN
_STALE = -1
"""A value of `results_seen` that no count equals, so that the row is judged again."""


def save_rows(connection: Connection, rows: Iterable[CampaignRow]) -> None:
    for chunk in chunked(rows):
        upsert(connection, campaign_rows, [msgspec.structs.asdict(row) for row in chunk])


def rows_of(connection: Connection, campaign_id: int, **equal: Any) -> list[CampaignRow]:
    return _select(connection, campaign_id, *(_rows[name] == value for name, value in equal.items()))


def rows_for(connection: Connection, campaign_id: int, link_ids: Iterable[int]) -> list[CampaignRow]:
    query = select(campaign_rows).filter_by(campaign_id=campaign_id)
    return [as_record(row, CampaignRow) for row in rows_in(connection, query, _rows.link_id, link_ids)]


def delete_rows(connection: Connection, campaign_id: int, link_ids: Iterable[int]) -> None:
    for ids in chunked(link_ids):
        connection.execute(delete(campaign_rows).filter_by(campaign_id=campaign_id).where(_rows.link_id.in_(ids)))


def link_names(connection: Connection, campaign_id: int) -> list[str]:
    query = select(links.c.name).join(campaign_rows).where(_rows.campaign_id == campaign_id)
    return list(connection.scalars(query))


def links_with_new_results(connection: Connection, campaign_id: int) -> dict[int, int]:
    """By link id, the count of re-tests and comparisons, where it has changed since the row was last judged."""
    recent = or_(retests.c.sent_at >= _rows.counts_from, retests.c.at >= _rows.counts_from)
    results = func.count(retests.c.id) + func.count(comparisons.c.retest_id)
    query = (
        select(_rows.link_id, results)
        .select_from(
            campaign_rows.join(retests, and_(retests.c.link_id == _rows.link_id, recent)).outerjoin(comparisons)
        )
        .where(_rows.campaign_id == campaign_id)
        .group_by(_rows.link_id)
        .having(results != func.max(_rows.results_seen))
    )
    return {row[0]: row[1] for row in connection.execute(query)}


def judged_rows(connection: Connection, link_ids: Iterable[int], open_at: datetime) -> list[CampaignRow]:
    """These links' rows that have seen a result, in the campaigns that are open or were done after that moment."""
    done_since = (campaigns.c.state == CampaignState.DONE) & (campaigns.c.closed_at >= open_at)
    query = select(campaign_rows).join(campaigns).where(_rows.results_seen != 0, _IS_OPEN | done_since)
    return [as_record(row, CampaignRow) for row in rows_in(connection, query, _rows.link_id, link_ids)]


def mark_results_changed(connection: Connection, link_id: int) -> None:
    """Has open campaigns judge the link's rows again, after a change that leaves the count of results the same."""
    of_open = _rows.campaign_id.in_(select(campaigns.c.id).where(_IS_OPEN))
    rows = update(campaign_rows).where(_rows.link_id == link_id, _rows.results_seen > 0, of_open)
    connection.execute(rows.values(results_seen=_STALE))


def untraceable_rows(connection: Connection, campaign_id: int) -> list[CampaignRow]:
    """The pending rows whose link has been retired since, or has turned out not to be fiber."""
    return _select(connection, campaign_id, _PENDING, _rows.link_id.in_(select(links.c.id).where(~TRACEABLE)))


def unqueued_rows(connection: Connection, campaign_id: int) -> list[CampaignRow]:
    untouched = _rows.wave.is_(None), ~_rows.with_host, _rows.results_seen == 0
    return _select(
        connection, campaign_id, _rows.state == RowState.TODO, *untouched, _rows.link_id.not_in(QUEUED_LINK_IDS)
    )


def queued_outside_campaigns(connection: Connection, asked_since: datetime) -> list[int]:
    """The queued links with a sign of trouble that no open campaign has on its list, or has dealt with since then.

    One that is merely unknown, after a trace that could not be used, is not worth unplugging unasked.
    """
    listed = _IS_OPEN & (_rows.state == RowState.TODO)
    dealt_with = (campaigns.c.origin == CampaignOrigin.FABRIC) & (
        func.coalesce(_rows.settled_at, campaigns.c.closed_at) > asked_since
    )
    taken = select(_rows.link_id).join(campaigns).where(_rows.link_id == links.c.id, listed | dealt_with).exists()
    # In one query, statistics from when a new site was all unknown have PostgreSQL read the queue once for each link.
    queued = connection.scalars(QUEUED_LINK_IDS).all()
    query = select(links.c.id).join(link_status).where(link_status.c.state != State.UNKNOWN, TRACEABLE, ~taken)
    return [row.id for row in rows_in(connection, query, links.c.id, queued)]


def waiting_since(connection: Connection, campaign_id: int) -> datetime | None:
    """When the oldest row that is still to do came on the list, or None where no work is left."""
    to_do = _rows.campaign_id == campaign_id, _rows.state == RowState.TODO
    since: datetime | None = connection.scalar(select(func.min(_rows.counts_from)).where(*to_do))
    return since


def last_chosen(connection: Connection) -> dict[int, datetime]:
    """When a campaign that was not cancelled last put each link on its list."""
    chosen = _rows.state != RowState.LEFT_OUT, campaigns.c.state != CampaignState.CANCELLED
    query = select(_rows.link_id, func.max(_rows.counts_from)).join(campaigns).where(*chosen).group_by(_rows.link_id)
    return {row[0]: row[1] for row in connection.execute(query)}


def save_wave(connection: Connection, wave: Wave) -> None:
    upsert(connection, campaign_waves, [msgspec.structs.asdict(wave)])


def last_wave(connection: Connection, campaign_id: int) -> Wave | None:
    query = select(campaign_waves).filter_by(campaign_id=campaign_id).order_by(campaign_waves.c.number.desc())
    row = connection.execute(query.limit(1)).first()
    return as_record(row, Wave) if row else None


def running_wave(connection: Connection, campaign_id: int, now: datetime) -> Wave | None:
    wave = last_wave(connection, campaign_id)
    return wave if wave and wave.ends_at > now else None


def unplugged_by_others(connection: Connection, campaign_id: int, now: datetime) -> dict[int, int]:
    """The links of other campaigns' running waves, each with its campaign."""
    waves = campaign_waves.c
    query = select(_rows.link_id, _rows.campaign_id).join(
        campaign_waves, and_(waves.campaign_id == _rows.campaign_id, waves.number == _rows.wave)
    )
    rows = connection.execute(query.where(waves.ends_at > now, waves.campaign_id != campaign_id))
    return {row.link_id: row.campaign_id for row in rows}


def set_drained(connection: Connection, campaign_id: int, hosts: Sequence[str], until: datetime) -> None:
    upsert(connection, drained_hosts, [{"campaign_id": campaign_id, "host": host, "until": until} for host in hosts])


def drained(connection: Connection, campaign_id: int, now: datetime) -> set[str]:
    query = select(drained_hosts.c.host).filter_by(campaign_id=campaign_id).where(drained_hosts.c.until > now)
    return set(connection.scalars(query))


def _select(connection: Connection, campaign_id: int, *conditions: ColumnElement[bool]) -> list[CampaignRow]:
    query = select(campaign_rows).filter_by(campaign_id=campaign_id).where(*conditions)
    return [as_record(row, CampaignRow) for row in connection.execute(query)]
