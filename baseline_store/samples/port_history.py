"""Each port's health, kept when it changed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, func, select

from baseline_store.db.bulk import chunked, rows_in, upsert
from baseline_store.samples.tables import port_history
from detector.model.grouping import grouped
from detector.model.port_health import Moment, PortHealth


def add_history(connection: Connection, rows: Iterable[tuple[int, datetime, PortHealth]]) -> None:
    upsert(connection, port_history, [{"port_id": port_id, "at": at, "health": health} for port_id, at, health in rows])


def history_around(
    connection: Connection, port_ids: Collection[int], start: datetime, end: datetime | None = None, following: int = 1
) -> defaultdict[int, list[Moment]]:
    """By port and oldest first, the rows that were in force at `start` and up to any `end`, and some that follow."""
    rows = [*_nearest(connection, port_ids, start, 1, later=False)]
    if end:
        between = select(port_history).where(port_history.c.at > start, port_history.c.at <= end)
        rows += rows_in(connection, between.order_by(port_history.c.at), port_history.c.port_id, port_ids)
    if following:
        rows += _nearest(connection, port_ids, end or start, following, later=True)
    return grouped((port_id, (at, health)) for port_id, at, health in rows)


def _nearest(
    connection: Connection, port_ids: Iterable[int], moment: datetime, most: int, later: bool
) -> Iterator[Row[*tuple[Any, ...]]]:
    at, port_id = port_history.c.at, port_history.c.port_id
    rank = func.row_number().over(partition_by=port_id, order_by=at if later else at.desc()).label("rank")
    for ids in chunked(sorted(port_ids)):
        ranked = select(port_id, at, rank).where(port_id.in_(ids), at > moment if later else at <= moment).subquery()
        query = select(port_history).join(ranked, (ranked.c.port_id == port_id) & (ranked.c.at == at))
        yield from connection.execute(query.where(ranked.c.rank <= most).order_by(at)).all()
