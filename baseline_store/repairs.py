"""What was done to each path of glass."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec
from sqlalchemy import Connection, insert, select

from baseline_store.bulk import as_record, rows_in
from baseline_store.schema.plant import repairs
from detector.links import Side
from detector.optics import Repair
from detector.segments import Segment


class StoredRepair(Repair, frozen=True, kw_only=True):
    link_id: int
    path_id: int
    segment: Segment | None = None
    """The one that was replaced."""
    end: Side | None = None
    recorded_at: datetime


def add_repairs(connection: Connection, new: Sequence[StoredRepair]) -> None:
    if new:
        connection.execute(insert(repairs), [msgspec.structs.asdict(each) for each in new])


def repairs_of_paths(connection: Connection, path_ids: Iterable[int]) -> defaultdict[int, list[StoredRepair]]:
    """By path, oldest first."""
    found: defaultdict[int, list[StoredRepair]] = defaultdict(list)
    for row in rows_in(connection, select(repairs).order_by(repairs.c.at, repairs.c.id), repairs.c.path_id, path_ids):
        found[row.path_id].append(as_record(row, StoredRepair))
    return found
