"""Baseline revisions. They are added, and never changed or removed."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, insert, select

from baseline_store.bulk import rows_in
from baseline_store.schema.traces import baselines
from detector.links import Direction, Strand


class StoredTrace(Struct, frozen=True, kw_only=True):
    id: int = 0
    path_id: int
    fiber: int
    direction: Direction
    wavelength_nm: int
    sha256: str
    file_name: str
    instrument_at: datetime | None = None
    launch_m: float | None = None
    """Overrides the launch cord that the file declares."""

    @property
    def strand(self) -> Strand:
        return Strand(self.fiber, self.direction, self.wavelength_nm)

    def new_row(self) -> dict[str, Any]:
        return {name: value for name, value in msgspec.structs.asdict(self).items() if name != "id"}


class Baseline(StoredTrace, frozen=True, kw_only=True):
    revision: int = 1
    stored_at: datetime
    effective_at: datetime | None = None
    stored_by: str
    reason: str


def baseline_revisions(connection: Connection, path_ids: Iterable[int]) -> list[Baseline]:
    """Each strand's revisions, oldest first."""
    query = select(baselines).order_by(baselines.c.revision)
    rows = rows_in(connection, query, baselines.c.path_id, path_ids)
    return [msgspec.convert(row._asdict(), Baseline) for row in rows]


def current_baselines(connection: Connection, path_ids: Iterable[int]) -> dict[tuple[int, Strand], Baseline]:
    return {(each.path_id, each.strand): each for each in baseline_revisions(connection, path_ids)}


def add_baselines(connection: Connection, revisions: Sequence[Baseline]) -> None:
    if revisions:
        connection.execute(insert(baselines), [each.new_row() for each in revisions])
