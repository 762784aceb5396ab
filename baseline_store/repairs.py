"""What was done to each path of glass."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec
from sqlalchemy import Connection, insert, select

from baseline_store.bulk import as_record, rows_in
from baseline_store.schema.plant import repairs
from detector.links import Side
from detector.optics import PAPERWORK_WITHIN, Repair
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
    recorded = recorded_repairs(connection, path_ids)
    return defaultdict(list, {path_id: _without_corrected(each) for path_id, each in recorded.items()})


def recorded_repairs(connection: Connection, path_ids: Iterable[int]) -> defaultdict[int, list[StoredRepair]]:
    """Those whose time was corrected too."""
    found: defaultdict[int, list[StoredRepair]] = defaultdict(list)
    for row in rows_in(connection, select(repairs).order_by(repairs.c.at, repairs.c.id), repairs.c.path_id, path_ids):
        found[row.path_id].append(as_record(row, StoredRepair))
    return found


def _without_corrected(repairs: Sequence[StoredRepair]) -> list[StoredRepair]:
    """A replacement that was recorded with no time, and soon again with an earlier one, was made once."""

    def corrects(second: StoredRepair, first: StoredRepair) -> bool:
        is_next = first.recorded_at <= second.recorded_at <= first.recorded_at + PAPERWORK_WITHIN
        return is_next and second.segment is first.segment and second.at < first.at == first.recorded_at

    return [each for each in repairs if not (each.segment and any(corrects(other, each) for other in repairs))]
