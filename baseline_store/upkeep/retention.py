"""Removing old re-tests. Nothing here, or anywhere else, removes a baseline."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Table, delete, exists, select

from baseline_store.traces.retests import COUNTS
from baseline_store.traces.tables import STRAND, comparisons, files, retests
from baseline_store.upkeep.schema import metadata
from detector.model.findings import USABLE_VERDICTS


def superseded_retests(connection: Connection, before: datetime) -> list[int]:
    """The older re-tests that a usable one of the same strand has followed, so that no finding is removed."""
    later = retests.alias()
    followed = exists(
        select(later.c.id)
        .join(comparisons, comparisons.c.retest_id == later.c.id)
        .where(*(later.c[name] == retests.c[name] for name in ("path_id", *STRAND)))
        .where(later.c.at > retests.c.at, comparisons.c.verdict.in_(USABLE_VERDICTS), later.c.withdrawal.is_(None))
    )
    # An instrument's clock can be years slow, so the day of sending must be old too.
    old = (retests.c.at < before) & (retests.c.sent_at < before)
    # One that was withdrawn stays, as the record of who withdrew it and why.
    query = select(retests.c.id).where(old, followed, COUNTS, *_unreferenced(retests.c.id, but_by=comparisons))
    return list(connection.scalars(query.order_by(retests.c.id)))


def remove_retests(connection: Connection, ids: list[int]) -> set[int]:
    """Removes the re-tests, their comparisons, and the files that nothing else uses. Returns their links."""
    connection.execute(delete(comparisons).where(comparisons.c.retest_id.in_(ids)))
    removal = delete(retests).where(retests.c.id.in_(ids)).returning(retests.c.link_id, retests.c.sha256)
    removed = connection.execute(removal).all()
    digests = [row.sha256 for row in removed]
    connection.execute(delete(files).where(files.c.sha256.in_(digests), *_unreferenced(files.c.sha256)))
    return {row.link_id for row in removed}


def _unreferenced(column: Column[Any], but_by: Table | None = None) -> Iterator[ColumnElement[bool]]:
    for table in metadata.tables.values():
        for key in table.foreign_keys:
            if key.column is column and table is not but_by:
                yield ~exists().where(key.parent == column)
