"""When the monitor's own parts last worked, as any `serve` saw it and as collectors reported of their sources."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, delete, select

from baseline_store.db.bulk import Values, claim, upsert
from baseline_store.stream.tables import heartbeat, sources

_SERVE = "serve"
_PROBE = "probe"
_LAST = select(heartbeat.c.assessed_at, heartbeat.c.consumed_at, heartbeat.c.url).where(heartbeat.c.name == _SERVE)


class Heartbeat(NamedTuple):
    assessed_at: datetime
    """When both the sweep and the incident step had last run to their end."""
    consumed_at: datetime
    """When the workers had last handled a message, or had none waiting."""
    url: str
    """Where people reach the server."""


def read_heartbeat(connection: Connection) -> Heartbeat | None:
    """The last heartbeat, or None if no `serve` has run."""
    row = connection.execute(_LAST).first()
    return Heartbeat(*row) if row else None


def save_heartbeat(connection: Connection, new: Heartbeat) -> None:
    """Keeps the later of each time, so that one stuck server does not hide those that work."""
    claim(connection, "heartbeat")
    old = read_heartbeat(connection) or new
    latest = Heartbeat(max(old.assessed_at, new.assessed_at), max(old.consumed_at, new.consumed_at), new.url)
    upsert(connection, heartbeat, [{"name": _SERVE, **latest._asdict()}])


def try_writing(connection: Connection, now: datetime) -> None:
    """Tests that the database takes writes. It leaves no row, since `restore` takes only an empty database."""
    upsert(connection, heartbeat, [{"name": _PROBE, **Heartbeat(now, now, "")._asdict()}])
    connection.execute(delete(heartbeat).where(heartbeat.c.name == _PROBE))


def save_sources(connection: Connection, rows: Sequence[Values]) -> None:
    """Stores collectors' reports on their sources. One that waited in a spool never replaces a newer one."""
    upsert(connection, sources, rows, newest_by="at")


def source_reports(connection: Connection) -> Sequence[Row[*tuple[Any, ...]]]:
    """The last report on each source: those that failed first, and then the longest silent."""
    return connection.execute(select(sources).order_by(sources.c.error.is_(None), sources.c.at)).all()
