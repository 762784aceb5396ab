"""Each receiver's queue of notices. Whoever changes one holds `claim_deliveries` first."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, exists, func, or_, select, update

from baseline_store.campaigns.tables import campaigns
from baseline_store.db.bulk import chunked, claim, insert_new, rows_in
from baseline_store.delivery.tables import deliveries, receivers
from baseline_store.incidents.outbox import newest_notice_id
from baseline_store.incidents.tables import incidents, outbox
from detector.model.deliveries import QUEUED, UNDELIVERED, DeliveryState, Notice, Priority, priority_of, subject_of

_MARK_SERVED_EVERY = timedelta(minutes=1)
_LONGEST_TICKET_HOLD = timedelta(minutes=5)
"""The longest that a ticket waits behind a failing page, which may be the only notice that the receiver fails on."""


class Attempt(NamedTuple):
    notice_id: int
    receiver: str
    number: int
    """The count of attempts. It tells this one from that of a server which took over after the lease ran out."""
    priority: Priority
    notice: Notice


def claim_deliveries(connection: Connection) -> None:
    claim(connection, "deliveries")


def is_queue_behind(connection: Connection, receiver: str, now: datetime) -> bool:
    row = connection.execute(select(receivers).where(receivers.c.name == receiver)).first()
    if row is None or row.served_at is None or now - row.served_at >= _MARK_SERVED_EVERY:
        return True
    return bool(row.queued_id < newest_notice_id(connection))


def queue_notices(connection: Connection, receiver: str, wants: Callable[[Notice], bool], now: datetime) -> None:
    """Gives each new notice a delivery, marked skipped if it is unwanted or was over before the receiver was added."""
    first = {"name": receiver, "added_at": now, "queued_id": 0, "failures": 0, "paused_until": now}
    insert_new(connection, receivers, [first])
    known = connection.execute(select(receivers).where(receivers.c.name == receiver)).one()
    is_news = or_(incidents.c.resolved_at.is_(None), incidents.c.resolved_at >= known.added_at)
    query = select(outbox.c.id, outbox.c.notice, is_news).outerjoin_from(outbox, incidents)
    new = connection.execute(query.where(outbox.c.id > known.queued_id).order_by(outbox.c.id)).all()
    closed = select(campaigns.c.id).where(campaigns.c.closed_at < known.added_at)
    named = filter(None, (row.notice.campaign for row in new))
    over = {row.id for row in rows_in(connection, closed, campaigns.c.id, named)}
    rows = [
        {
            "notice_id": notice_id,
            "receiver": receiver,
            "subject": subject_of(notice),
            "priority": priority_of(notice).value,
            "state": (
                DeliveryState.WAITING
                if is_current and notice.campaign not in over and wants(notice)
                else DeliveryState.SKIPPED
            ).value,
            "attempts": 0,
            "due_at": now,
        }
        for notice_id, notice, is_current in new
    ]
    insert_new(connection, deliveries, rows)
    _change_receiver(connection, receiver, queued_id=new[-1].id if new else known.queued_id, served_at=now)


def next_attempt(connection: Connection, receiver: str, least: Priority, now: datetime) -> Attempt | None:
    """The next notice to send. Only a subject's oldest may go, with the highest priority of any waiting behind it."""
    known = connection.execute(select(receivers).where(receivers.c.name == receiver)).one()
    if known.paused_until > now:
        return None
    queued = (deliveries.c.receiver == receiver) & deliveries.c.state.in_(QUEUED)
    oldest, urgency = func.min(deliveries.c.notice_id).label("id"), func.max(deliveries.c.priority).label("priority")
    heads = select(oldest, urgency).where(queued).group_by(deliveries.c.subject).subquery()
    query = select(heads.c.id, heads.c.priority, deliveries.c.attempts)
    query = query.join_from(heads, deliveries, (deliveries.c.notice_id == heads.c.id) & queued)
    if known.failing_since:
        failing_page = query.where(heads.c.priority == Priority.PAGE, deliveries.c.failing_since >= known.failing_since)
        if connection.scalar(select(exists(failing_page))):
            # The pages probe a receiver that is down, so that they arrive first when it is back.
            has_waited = or_(deliveries.c.tried_at.is_(None), deliveries.c.tried_at <= now - _LONGEST_TICKET_HOLD)
            query = query.where(or_(heads.c.priority == Priority.PAGE, has_waited))
    is_free = or_(deliveries.c.leased_until.is_(None), deliveries.c.leased_until <= now)
    query = query.where(heads.c.priority >= least, deliveries.c.due_at <= now, is_free)
    row = connection.execute(
        query.order_by(heads.c.priority.desc(), deliveries.c.attempts, heads.c.id).limit(1)
    ).first()
    if row is None:
        return None
    notice = connection.execute(select(outbox.c.notice).where(outbox.c.id == row.id)).scalar_one()
    return Attempt(row.id, receiver, row.attempts + 1, Priority(row.priority), notice)


def begin_attempt(connection: Connection, attempt: Attempt, now: datetime, leased_until: datetime) -> None:
    statement = update(deliveries).where(_of(attempt))
    connection.execute(statement.values(attempts=attempt.number, tried_at=now, leased_until=leased_until))


def renew_leases(connection: Connection, attempts: Iterable[Attempt], until: datetime) -> None:
    for attempt in attempts:
        connection.execute(update(deliveries).where(_still_ours(attempt)).values(leased_until=until))


def record_answer(connection: Connection, attempt: Attempt, refusal: str | None, now: datetime) -> None:
    """Records that the receiver took or refused the notice. It is up, so what failed in its outage is due at once."""
    state = DeliveryState.REFUSED if refusal else DeliveryState.SENT
    statement = update(deliveries).where(_still_ours(attempt) if refusal else _of(attempt))
    connection.execute(statement.values(state=state.value, error=refusal, leased_until=None, failing_since=None))
    if since := connection.scalar(select(receivers.c.failing_since).where(receivers.c.name == attempt.receiver)):
        failing = (deliveries.c.receiver == attempt.receiver) & (deliveries.c.state == DeliveryState.FAILING)
        connection.execute(update(deliveries).where(failing, deliveries.c.failing_since >= since).values(due_at=now))
        _change_receiver(connection, attempt.receiver, failures=0, failing_since=None)


def record_failure(connection: Connection, attempt: Attempt, error: str, now: datetime, retry_at: datetime) -> int:
    """Records the failure and its retry time, and returns how many of the receiver's attempts have failed in a row."""
    statement = update(deliveries).where(_still_ours(attempt))
    connection.execute(
        statement.values(state=DeliveryState.FAILING.value, error=error, due_at=retry_at, leased_until=None)
    )
    connection.execute(
        update(deliveries).where(_of(attempt), deliveries.c.failing_since.is_(None)).values(failing_since=now)
    )
    known = connection.execute(select(receivers).where(receivers.c.name == attempt.receiver)).one()
    failures: int = known.failures + 1
    _change_receiver(connection, attempt.receiver, failures=failures, failing_since=known.failing_since or now)
    return failures


def pause_receiver(connection: Connection, receiver: str, until: datetime) -> None:
    sooner = update(receivers).where(receivers.c.name == receiver, receivers.c.paused_until < until)
    connection.execute(sooner.values(paused_until=until))


def _change_receiver(connection: Connection, receiver: str, **values: object) -> None:
    connection.execute(update(receivers).where(receivers.c.name == receiver).values(values))


def _of(attempt: Attempt) -> ColumnElement[bool]:
    return (deliveries.c.notice_id == attempt.notice_id) & (deliveries.c.receiver == attempt.receiver)


def _still_ours(attempt: Attempt) -> ColumnElement[bool]:
    return _of(attempt) & (deliveries.c.attempts == attempt.number) & deliveries.c.state.in_(QUEUED)


def prune_outbox(connection: Connection, before: datetime) -> int:
    """Deletes old notices, except those still owed to a receiver and the newest, whose id SQLite would use again."""
    in_use = receivers.c.served_at >= before
    slowest_id = connection.scalar(select(func.min(receivers.c.queued_id)).where(in_use))
    owed = select(deliveries.c.notice_id).join(receivers, receivers.c.name == deliveries.c.receiver)
    owed = owed.where(in_use, deliveries.c.state.in_(UNDELIVERED))
    old = (outbox.c.at < before) & (outbox.c.id < newest_notice_id(connection)) & outbox.c.id.not_in(owed)
    if slowest_id is not None:
        old &= outbox.c.id <= slowest_id
    notice_ids = connection.scalars(select(outbox.c.id).where(old)).all()
    for ids in chunked(notice_ids):
        connection.execute(delete(deliveries).where(deliveries.c.notice_id.in_(ids)))
        connection.execute(delete(outbox).where(outbox.c.id.in_(ids)))
    return len(notice_ids)
