"""Notices, and how far each receiver has got through them.

Notices are written under `claim_incidents`, so their ids are in the order of their commits and a cursor misses none.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, or_, select, update

from baseline_store.bulk import insert_new, rows_in
from baseline_store.schema.campaigns import campaigns
from baseline_store.schema.incidents import incidents, outbox, receivers
from detector.incidents import Notice


class Backlog(NamedTuple):
    receiver: str
    notices: int
    oldest_at: datetime | None
    busy_until: datetime


def add_notices(connection: Connection, notices: Sequence[Notice]) -> None:
    rows = [{"key": each.id, "incident_id": each.incident, "at": each.at, "notice": each} for each in notices]
    insert_new(connection, outbox, rows)


def unwritten(connection: Connection, notices: Sequence[Notice]) -> list[Notice]:
    written = {
        row.key for row in rows_in(connection, select(outbox.c.key), outbox.c.key, (each.id for each in notices))
    }
    return [notice for notice in notices if notice.id not in written]


def is_delivery_due(connection: Connection, receiver: str, now: datetime) -> bool:
    row = connection.execute(select(receivers).where(receivers.c.name == receiver)).first()
    return row is None or (row.busy_until <= now and row.delivered_id < _newest_id(connection))


def take_lease(connection: Connection, receiver: str, now: datetime, until: datetime) -> int | None:
    """The receiver's failures in a row, or None where it is backing off or another server is delivering to it."""
    insert_new(
        connection,
        receivers,
        [{"name": receiver, "added_at": now, "delivered_id": 0, "failures": 0, "busy_until": now}],
    )
    free = update(receivers).where(receivers.c.name == receiver, receivers.c.busy_until <= now)
    failures: int | None = connection.scalar(free.values(busy_until=until).returning(receivers.c.failures))
    return failures


def waiting_notices(connection: Connection, receiver: str, limit: int) -> list[tuple[int, Notice | None]]:
    """In order, by id. A receiver has no use for what was over before it was added: those notices are None."""
    cursor = connection.execute(select(receivers).where(receivers.c.name == receiver)).one()
    is_news = or_(incidents.c.resolved_at.is_(None), incidents.c.resolved_at >= cursor.added_at)
    query = select(outbox.c.id, outbox.c.notice, is_news).outerjoin_from(outbox, incidents)
    rows = connection.execute(query.where(outbox.c.id > cursor.delivered_id).order_by(outbox.c.id).limit(limit)).all()
    closed = select(campaigns.c.id).where(campaigns.c.closed_at < cursor.added_at)
    over = {
        row.id for row in rows_in(connection, closed, campaigns.c.id, filter(None, (row[1].campaign for row in rows)))
    }
    return [(row_id, notice if wanted and notice.campaign not in over else None) for row_id, notice, wanted in rows]


def renew_lease(
    connection: Connection,
    receiver: str,
    held_until: datetime,
    until: datetime,
    failures: int,
    delivered_id: int | None = None,
) -> bool:
    """False where the lease ran out and another server took it."""
    values = {"busy_until": until, "failures": failures, **({"delivered_id": delivered_id} if delivered_id else {})}
    ours = update(receivers).where(receivers.c.name == receiver, receivers.c.busy_until == held_until)
    return bool(connection.execute(ours.values(values)).rowcount)


def backlogs(connection: Connection) -> list[Backlog]:
    query = select(receivers.c.name, func.count(outbox.c.id), func.min(outbox.c.at), receivers.c.busy_until)
    query = query.outerjoin_from(receivers, outbox, outbox.c.id > receivers.c.delivered_id)
    return list(map(Backlog._make, connection.execute(query.group_by(receivers.c.name, receivers.c.busy_until))))


def prune_outbox(connection: Connection, before: datetime) -> int:
    """Keeps what a receiver still waits for, and the newest row, since SQLite would use its id again."""
    slowest_id = connection.scalar(select(func.min(receivers.c.delivered_id)).where(receivers.c.busy_until >= before))
    old = delete(outbox).where(outbox.c.at < before, outbox.c.id < _newest_id(connection))
    return connection.execute(old if slowest_id is None else old.where(outbox.c.id <= slowest_id)).rowcount


def _newest_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(outbox.c.id))) or 0
