"""What the sweep has to look at. Every `status` asks, so this imports nothing that is slow to load."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import Connection, select, update

from baseline_store.db.bulk import chunked, is_in
from baseline_store.samples.tables import feeds, link_histories, ports
from baseline_store.status.tables import link_status
from detector.model.assessment import Condition


def due_link_ids(connection: Connection, now: datetime) -> set[int]:
    """The links that are due to be assessed again, or to have their lanes' history learned."""
    by_time = select(link_status.c.link_id).where(link_status.c.look_again_at <= now)
    to_learn = select(link_histories.c.link_id).where(link_histories.c.due_at <= now)
    return set(connection.scalars(by_time.union(to_learn)))


def mark_due(connection: Connection, link_ids: Iterable[int], now: datetime) -> None:
    """Has the next sweep assess these links. The caller holds their locks."""
    for ids in chunked(sorted(link_ids)):
        chosen = update(link_status).where(is_in(connection, link_status.c.link_id, ids))
        connection.execute(chosen.values(look_again_at=now))


def silent_link_ids(connection: Connection, now: datetime) -> set[int]:
    """The links with a feed that has gone stale since they were assessed. Watching feeds spares each link a timer."""
    query = (
        select(link_status.c.link_id)
        .select_from(feeds.join(ports).join(link_status, link_status.c.link_id == ports.c.link_id))
        .where(feeds.c.stale_at <= now, link_status.c.assessed_at < feeds.c.stale_at)
        .where(~link_status.c.conditions.contains(Condition.STALE_FEED.value))
    )
    return set(connection.scalars(query.distinct()))


def feeds_to_replay(connection: Connection, due_by: datetime | None) -> dict[int, tuple[str, str]]:
    """The source and device of each feed whose late polls are due to be taken in. With no time, all that wait."""
    query = select(feeds.c.id, feeds.c.source, feeds.c.device)
    query = query.where(feeds.c.replay_at <= due_by if due_by else feeds.c.replay_at.is_not(None))
    return {feed_id: (source, device) for feed_id, source, device in connection.execute(query)}
