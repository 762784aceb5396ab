"""Input that could not be used, kept with the reason."""

import hashlib
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct
from sqlalchemy import Connection, delete, func, select

from baseline_store.db.bulk import as_record, insert_new
from baseline_store.stream.tables import rejects
from detector.model.errors import RejectKind
from detector.model.formatting import printable

_MAX_TEXT = 1000


class Reject(Struct, frozen=True, kw_only=True):
    id: int = 0
    at: datetime
    kind: RejectKind
    origin: str
    reason: str
    payload: bytes = b""
    """The message in its wire format."""


def add_rejects(connection: Connection, new: Sequence[Reject]) -> None:
    """Stores the rejects. The same input refused twice is kept once."""
    rows = [
        {
            "fingerprint": hashlib.sha256(each.payload or f"{each.origin} {each.reason}".encode()).hexdigest(),
            "at": each.at,
            "kind": each.kind.value,
            "origin": _storable(each.origin),
            "reason": _storable(each.reason),
            "payload": each.payload,
        }
        for each in new
    ]
    insert_new(connection, rejects, rows)


def list_rejects(connection: Connection, kind: RejectKind | None = None, limit: int | None = None) -> list[Reject]:
    """Newest first, without their payloads."""
    query = select(*(column for column in rejects.c if column.name != "payload")).order_by(rejects.c.id.desc())
    rows = connection.execute((query.where(rejects.c.kind == kind) if kind else query).limit(limit))
    return [as_record(row, Reject) for row in rows]


def count_rejects(connection: Connection) -> dict[RejectKind, int]:
    rows = connection.execute(select(rejects.c.kind, func.count()).group_by(rejects.c.kind))
    return {RejectKind(kind): count for kind, count in rows}


def count_gaps(connection: Connection) -> int:
    return connection.scalar(select(func.count()).where(rejects.c.kind == RejectKind.GAP)) or 0


def get_reject(connection: Connection, reject_id: int) -> Reject | None:
    row = connection.execute(select(rejects).where(rejects.c.id == reject_id)).one_or_none()
    return as_record(row, Reject) if row else None


def remove_reject(connection: Connection, reject_id: int) -> bool:
    return connection.execute(delete(rejects).where(rejects.c.id == reject_id)).rowcount > 0


def prune_rejects(connection: Connection, before: datetime) -> int:
    return connection.execute(delete(rejects).where(rejects.c.at < before)).rowcount


def _storable(text: str) -> str:
    """Shortens the text and blanks its control characters, since PostgreSQL takes no NUL in text."""
    return printable(text[:_MAX_TEXT])
