"""What was done to each path of glass."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, insert, select, update

from baseline_store.db.bulk import as_new_row, as_record, rows_in
from baseline_store.plant.tables import repairs
from detector.model.grouping import grouped
from detector.model.optics import PAPERWORK_WITHIN, Withdrawal
from detector.model.stored import StoredRepair

_IN_ORDER = select(repairs).order_by(repairs.c.at, repairs.c.id)
_NOT_WITHDRAWN = _IN_ORDER.where(repairs.c.withdrawal.is_(None))
_WITHDRAWN = _IN_ORDER.where(repairs.c.withdrawal.is_not(None))


def add_repair(connection: Connection, new: StoredRepair) -> StoredRepair:
    """Stores the repair and returns it with its id."""
    return as_record(connection.execute(insert(repairs).returning(repairs), as_new_row(new)).one(), StoredRepair)


def repair_by_id(connection: Connection, repair_id: int) -> StoredRepair | None:
    row = connection.execute(_IN_ORDER.where(repairs.c.id == repair_id)).one_or_none()
    return as_record(row, StoredRepair) if row else None


def repairs_recorded_with(connection: Connection, repair: StoredRepair) -> list[StoredRepair]:
    """The repairs recorded along with this one, itself included. A replaced trunk gives one for each of its links."""
    query = _IN_ORDER.filter_by(action=repair.action, recorded_at=repair.recorded_at, withdrawal=None)
    return [as_record(row, StoredRepair) for row in connection.execute(query)]


def withdraw_repairs(connection: Connection, ids: Iterable[int], withdrawal: Withdrawal) -> None:
    connection.execute(update(repairs).where(repairs.c.id.in_(list(ids))).values(withdrawal=withdrawal))


def withdrawn_repairs(connection: Connection, path_ids: Iterable[int]) -> list[StoredRepair]:
    """These paths' withdrawn repairs, which the other functions that read by path leave out."""
    rows = rows_in(connection, _WITHDRAWN, repairs.c.path_id, path_ids)
    return [as_record(row, StoredRepair) for row in rows]


def repairs_of_paths(connection: Connection, path_ids: Iterable[int]) -> defaultdict[int, list[StoredRepair]]:
    """By path, oldest first."""
    recorded = recorded_repairs(connection, path_ids)
    return defaultdict(list, {path_id: without_corrected(each) for path_id, each in recorded.items()})


def recorded_repairs(connection: Connection, path_ids: Iterable[int]) -> defaultdict[int, list[StoredRepair]]:
    """As `repairs_of_paths`, but with the records whose time a later record corrected."""
    rows = rows_in(connection, _NOT_WITHDRAWN, repairs.c.path_id, path_ids)
    return grouped((row.path_id, as_record(row, StoredRepair)) for row in rows)


def without_corrected(repairs: Sequence[StoredRepair]) -> list[StoredRepair]:
    """Drops a replacement that was recorded with no time, if it was soon recorded again with an earlier one."""

    def corrects(second: StoredRepair, first: StoredRepair) -> bool:
        is_next = first.recorded_at <= second.recorded_at <= first.recorded_at + PAPERWORK_WITHIN
        return is_next and second.cables == first.cables and second.at < first.at == first.recorded_at

    return [each for each in repairs if not (each.cables and any(corrects(other, each) for other in repairs))]
