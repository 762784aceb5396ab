"""Maintenance windows. They change how evidence counts, so reassess a window's links on opening or ending it."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, true, update

from baseline_store.db.bulk import as_record, chunked, insert_new, rows_in
from baseline_store.maintenance.tables import maintenance_links, maintenance_windows
from detector.model.grouping import grouped
from detector.model.maintenance import MaintenanceWindow


def open_window(
    connection: Connection, link_ids: Iterable[int], starts_at: datetime, ends_at: datetime, by: str, reason: str
) -> MaintenanceWindow:
    values = {"starts_at": starts_at, "ends_at": ends_at, "opened_by": by, "reason": reason}
    row = connection.execute(insert(maintenance_windows).values(values).returning(maintenance_windows)).one()
    window = as_record(row, MaintenanceWindow)
    insert_new(connection, maintenance_links, [{"window_id": window.id, "link_id": id_} for id_ in sorted(link_ids)])
    return window


def end_window(connection: Connection, window_id: int, at: datetime) -> list[int]:
    """Ends the window and returns its links, or none if it was over. One that had not begun then covers no time."""
    window = get_window(connection, window_id)
    if window is None or window.ends_at <= at:
        return []
    values = {"starts_at": min(window.starts_at, at), "ends_at": at}
    connection.execute(update(maintenance_windows).where(maintenance_windows.c.id == window_id).values(values))
    return sorted(window_link_ids(connection, [window_id]))


def get_window(connection: Connection, window_id: int) -> MaintenanceWindow | None:
    row = connection.execute(select(maintenance_windows).where(maintenance_windows.c.id == window_id)).first()
    return None if row is None else as_record(row, MaintenanceWindow)


def list_windows(connection: Connection, ending_after: datetime | None = None) -> list[MaintenanceWindow]:
    query = select(maintenance_windows).order_by(maintenance_windows.c.starts_at, maintenance_windows.c.id)
    if ending_after:
        query = query.where(maintenance_windows.c.ends_at > ending_after)
    return [as_record(row, MaintenanceWindow) for row in connection.execute(query)]


def window_link_ids(connection: Connection, window_ids: Iterable[int]) -> set[int]:
    rows = rows_in(connection, select(maintenance_links), maintenance_links.c.window_id, window_ids)
    return {row.link_id for row in rows}


def windows_by_link(
    connection: Connection, link_ids: Iterable[int], start: datetime, end: datetime | None = None
) -> dict[int, list[MaintenanceWindow]]:
    """The windows that overlap the range, earliest first. Links that have none are left out."""
    starts_at, ends_at = maintenance_windows.c.starts_at, maintenance_windows.c.ends_at
    query = select(maintenance_links.c.link_id, maintenance_windows).join_from(maintenance_links, maintenance_windows)
    query = query.where(ends_at > start, ends_at > starts_at, starts_at <= end if end else true()).order_by(starts_at)
    rows = rows_in(connection, query, maintenance_links.c.link_id, link_ids)
    return dict(grouped((row.link_id, as_record(row, MaintenanceWindow)) for row in rows))


def release_ended_windows(connection: Connection, now: datetime) -> set[int]:
    """Marks the windows that have ended as released, and returns their links. Each window is returned once."""
    # Whoever is ending a window holds its row while waiting for links, so this must not wait for it.
    ended = select(maintenance_windows.c.id).where(to_release(now)).with_for_update(skip_locked=True, key_share=True)
    window_ids = list(connection.scalars(ended))
    for ids in chunked(window_ids):
        connection.execute(update(maintenance_windows).where(maintenance_windows.c.id.in_(ids)).values(released=True))
    return window_link_ids(connection, window_ids)


def to_release(now: datetime) -> ColumnElement[bool]:
    return ~maintenance_windows.c.released & (maintenance_windows.c.ends_at <= now)


def prune_windows(connection: Connection, before: datetime) -> int:
    old = maintenance_windows.c.ends_at < before
    old_ids = select(maintenance_windows.c.id).where(old)
    connection.execute(delete(maintenance_links).where(maintenance_links.c.window_id.in_(old_ids)))
    return connection.execute(delete(maintenance_windows).where(old)).rowcount


def count_in_maintenance(connection: Connection, now: datetime) -> int:
    query = select(func.count(maintenance_links.c.link_id.distinct())).join_from(maintenance_links, maintenance_windows)
    is_open = maintenance_windows.c.starts_at <= now, maintenance_windows.c.ends_at > now
    return connection.scalar(query.where(*is_open)) or 0
