"""What the incident step takes from the workers. It never waits for one, so the two cannot deadlock."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Connection, case, exists, func, select, update

from baseline_store.bulk import rows_in
from baseline_store.links import link_from_row
from baseline_store.maintenance import to_release, windows_by_link
from baseline_store.schema.incidents import incident_links, incidents
from baseline_store.schema.plant import links
from baseline_store.schema.status import link_status
from detector.incidents import LinkFacts


def is_review_due(connection: Connection, now: datetime) -> bool:
    reasons = (link_status.c.unreviewed, incidents.c.due_at <= now, to_release(now))
    return any(connection.scalar(select(exists().where(reason))) for reason in reasons)


def has_window_ended(connection: Connection, now: datetime) -> bool:
    return bool(connection.scalar(select(exists().where(to_release(now)))))


def count_unreviewed(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(link_status).where(link_status.c.unreviewed)) or 0


def take_unreviewed(connection: Connection, limit: int) -> dict[int, list[str]]:
    """Each link's conditions. A row that a worker holds stays unreviewed, and so does one that it writes later."""
    query = select(link_status.c.link_id, link_status.c.conditions).where(link_status.c.unreviewed)
    rows = connection.execute(query.limit(limit).with_for_update(skip_locked=True, key_share=True))
    taken = {row.link_id: row.conditions.split(",") for row in rows}
    if taken:
        connection.execute(update(link_status).where(link_status.c.link_id.in_(taken)).values(unreviewed=False))
    return taken


def load_facts(
    connection: Connection, link_ids: Collection[int], now: datetime, repeats_since: datetime
) -> list[LinkFacts]:
    held = windows_by_link(connection, link_ids, now, now)
    past = incident_links.c
    recent = func.count(case((past.recovered_at >= repeats_since, 1)))
    summary = select(past.link_id, recent, func.max(past.settled_through)).group_by(past.link_id)
    pasts = {
        link_id: (count, settled) for link_id, count, settled in rows_in(connection, summary, past.link_id, link_ids)
    }
    query = select(links, link_status.c.assessment, link_status.c.assessed_at, link_status.c.baseline_at).join(
        link_status
    )
    return [
        LinkFacts(
            link=link_from_row(row),
            assessment=row.assessment,
            assessed_at=row.assessed_at,
            baseline_at=row.baseline_at,
            in_maintenance=row.id in held,
            earlier_incidents=pasts[row.id][0] if row.id in pasts else 0,
            settled_through=pasts[row.id][1] if row.id in pasts else None,
        )
        for row in rows_in(connection, query, links.c.id, link_ids)
    ]
