"""The latest report from each collector's sources."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, select

from baseline_store.db.bulk import Values, upsert
from baseline_store.stream.tables import sources


def save_sources(connection: Connection, rows: Sequence[Values]) -> None:
    """A report that waited in a spool never replaces a newer one."""
    upsert(connection, sources, rows, newest_by="at")


def source_reports(connection: Connection) -> Sequence[Row[*tuple[Any, ...]]]:
    """The sources that failed come first, and then the longest silent."""
    return connection.execute(select(sources).order_by(sources.c.error.is_(None), sources.c.at)).all()
