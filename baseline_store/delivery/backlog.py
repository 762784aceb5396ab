"""The state of delivery, and retrying or dismissing the notices that have not arrived."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, case, func, or_, select, true, update

from baseline_store.db.bulk import rows_in
from baseline_store.delivery.queue import claim_deliveries
from baseline_store.delivery.tables import deliveries, receivers
from baseline_store.incidents.tables import outbox
from baseline_store.stream.heartbeat import read_heartbeat
from detector.model.deliveries import QUEUED, UNDELIVERED, Delivery, DeliveryState, Priority, RetryReceipt
from detector.model.grouping import grouped
from detector.model.incidents import IncidentChange

_REMOVED_AFTER = timedelta(minutes=5)
"""A receiver counts as removed from the settings once servers have run for this long without it."""

_IS_ITS_DELIVERY = (deliveries.c.notice_id == outbox.c.id) & (deliveries.c.receiver == receivers.c.name)
_NOT_YET_QUEUED = outbox.c.id > receivers.c.queued_id
_STATE = func.coalesce(
    deliveries.c.state, case((_NOT_YET_QUEUED, DeliveryState.WAITING.value), else_=DeliveryState.UNRECORDED.value)
).label("shown_state")
_LISTED = (
    select(outbox.c.id, outbox.c.notice, receivers.c.name, receivers.c.paused_until, _STATE, deliveries)
    .select_from(outbox.join(receivers, true()).outerjoin(deliveries, _IS_ITS_DELIVERY))
    .order_by(outbox.c.id, receivers.c.name)
)


class Backlog(NamedTuple):
    receiver: str
    queued: int
    """How many notices it has yet to take, including those that are failing."""
    oldest_at: datetime | None
    oldest_page_at: datetime | None
    failing: int
    refused: int
    refused_pages: int
    error: str | None
    """The error of the last attempt that failed."""


def backlogs(connection: Connection) -> list[Backlog]:
    found = []
    for receiver in connection.execute(select(receivers).where(_in_use(connection)).order_by(receivers.c.name)).all():
        owed = (deliveries.c.receiver == receiver.name) & deliveries.c.state.in_(UNDELIVERED)
        key = (deliveries.c.state, deliveries.c.priority)
        groups = select(*key, func.count(), func.min(outbox.c.at)).join(outbox).where(owed).group_by(*key)
        rows: list[tuple[Any, ...]] = [tuple(row) for row in connection.execute(groups)]
        unqueued = select(func.count(), func.min(outbox.c.at)).where(outbox.c.id > receiver.queued_id)
        rows.append((DeliveryState.WAITING, None, *connection.execute(unqueued).one()))
        errors = select(deliveries.c.error).where(owed, deliveries.c.state == DeliveryState.FAILING)
        refused = {priority: count for state, priority, count, _ in rows if state == DeliveryState.REFUSED}
        queued = [(priority, at) for state, priority, _, at in rows if at and state in QUEUED]
        found.append(
            Backlog(
                receiver=receiver.name,
                queued=sum(count for state, _, count, _ in rows if state in QUEUED),
                oldest_at=min((at for _, at in queued), default=None),
                oldest_page_at=min((at for priority, at in queued if priority == Priority.PAGE), default=None),
                failing=sum(count for state, _, count, _ in rows if state == DeliveryState.FAILING),
                refused=sum(refused.values()),
                refused_pages=refused.get(Priority.PAGE, 0),
                error=connection.scalar(errors.order_by(deliveries.c.tried_at.desc()).limit(1)),
            )
        )
    return found


def deliveries_of(connection: Connection, incident_ids: Iterable[int]) -> defaultdict[int, list[Delivery]]:
    """Each incident's deliveries, oldest first."""
    query = _LISTED.where(or_(_in_use(connection), ~_NOT_YET_QUEUED))
    rows = rows_in(connection, query, outbox.c.incident_id, incident_ids)
    return grouped((row.notice.incident, _delivery(row)) for row in rows)


def undelivered(connection: Connection, limit: int | None = None) -> list[Delivery]:
    """The notices that were refused, then those that fail, then those that wait, each oldest first."""
    query = _LISTED.where(_in_use(connection), or_(_NOT_YET_QUEUED, deliveries.c.state.in_(UNDELIVERED)))
    rank = case({DeliveryState.REFUSED.value: 0, DeliveryState.FAILING.value: 1}, value=deliveries.c.state, else_=2)
    query = query.order_by(None).order_by(rank, outbox.c.id, receivers.c.name)
    return list(map(_delivery, connection.execute(query.limit(limit))))


def retry_deliveries(connection: Connection, incident_ids: Collection[int], now: datetime) -> RetryReceipt:
    """Retries these incidents' notices, or all. One that a later notice has overtaken is dismissed instead."""
    claim_deliveries(connection)
    chosen = _of_incidents(incident_ids)
    refused = connection.execute(select(deliveries).where(chosen, deliveries.c.state == DeliveryState.REFUSED)).all()
    sent = select(deliveries, outbox.c.notice).join(outbox).where(deliveries.c.state == DeliveryState.SENT)
    newest_sent = {
        (row.receiver, row.subject): row.notice_id
        for row in rows_in(
            connection, sent.order_by(deliveries.c.notice_id), deliveries.c.subject, (each.subject for each in refused)
        )
        if row.notice.event is not IncidentChange.ACKNOWLEDGED
    }
    overtaken = [row for row in refused if newest_sent.get((row.receiver, row.subject), 0) > row.notice_id]
    for row in overtaken:
        this = update(deliveries).where(deliveries.c.notice_id == row.notice_id, deliveries.c.receiver == row.receiver)
        connection.execute(this.values(state=DeliveryState.DISMISSED.value))
    again = update(deliveries).where(chosen, deliveries.c.state.in_((DeliveryState.REFUSED, DeliveryState.FAILING)))
    queued = connection.execute(again.values(state=DeliveryState.FAILING.value, due_at=now)).rowcount
    if queued:
        connection.execute(update(receivers).values(paused_until=now))
    return RetryReceipt(queued, len(overtaken))


def dismiss_deliveries(connection: Connection, incident_ids: Collection[int]) -> int:
    """Gives up these incidents' refused or failing deliveries, or all if none is named. Returns how many."""
    claim_deliveries(connection)
    stuck = deliveries.c.state.in_((DeliveryState.REFUSED, DeliveryState.FAILING))
    statement = update(deliveries).where(_of_incidents(incident_ids), stuck)
    return connection.execute(statement.values(state=DeliveryState.DISMISSED.value)).rowcount


def _of_incidents(incident_ids: Collection[int]) -> ColumnElement[bool]:
    notice_ids = select(outbox.c.id).where(outbox.c.incident_id.in_(incident_ids))
    return deliveries.c.notice_id.in_(notice_ids) if incident_ids else true()


def _in_use(connection: Connection) -> ColumnElement[bool]:
    beat = read_heartbeat(connection)
    return receivers.c.served_at > beat.assessed_at - _REMOVED_AFTER if beat else true()


def _delivery(row: Row[*tuple[Any, ...]]) -> Delivery:
    notice, state = row.notice, DeliveryState(row.shown_state)
    return Delivery(
        notice=notice.id,
        event=notice.event,
        at=notice.at,
        incident=notice.incident,
        campaign=notice.campaign,
        severity=notice.severity,
        title=notice.title,
        receiver=row.name,
        state=state,
        attempts=row.attempts or 0,
        tried_at=row.tried_at,
        retry_at=max(row.due_at, row.paused_until) if state is DeliveryState.FAILING else None,
        error=row.error,
    )
