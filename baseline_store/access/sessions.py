"""Browser sessions, each known by a digest of its cookie."""

from datetime import datetime

from sqlalchemy import Connection, delete, insert, select

from baseline_store.access.tables import web_sessions


def add_session(connection: Connection, digest: str, now: datetime, expires_at: datetime) -> None:
    """Stores the session and removes expired ones, so the table needs no other pruning."""
    connection.execute(delete(web_sessions).where(web_sessions.c.expires_at <= now))
    connection.execute(insert(web_sessions).values(digest=digest, expires_at=expires_at))


def has_session(connection: Connection, digest: str, now: datetime) -> bool:
    query = select(web_sessions.c.digest).filter_by(digest=digest).where(web_sessions.c.expires_at > now)
    return connection.scalar(query) is not None


def delete_session(connection: Connection, digest: str) -> None:
    connection.execute(delete(web_sessions).filter_by(digest=digest))
