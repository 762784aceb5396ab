"""Re-tests and their comparisons."""

from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec
from sqlalchemy import Connection, bindparam, insert, select, update

from baseline_store.baselines import Baseline, StoredTrace
from baseline_store.bulk import insert_into, rows_in
from baseline_store.schema.traces import comparisons, retests
from detector.findings import Comparison


class StoredRetest(StoredTrace, frozen=True, kw_only=True):
    link_id: int
    at: datetime
    stated_at: datetime | None = None
    sent_at: datetime
    temperature_c: float | None = None


class ComparedRetest(StoredRetest, frozen=True, kw_only=True):
    baseline_id: int | None = None
    result: Comparison | None = None
    """None while the strand has no baseline."""


_COMPARED = (
    select(retests, comparisons.c.baseline_id, comparisons.c.result)
    .select_from(retests.outerjoin(comparisons))
    .order_by(retests.c.at, retests.c.sent_at, retests.c.id)
)


def add_retests(connection: Connection, new: Sequence[StoredRetest]) -> list[StoredRetest]:
    """Returns those that were not there before, with their ids."""
    if not new:
        return []
    statement = insert_into(connection, retests).on_conflict_do_nothing().returning(retests)
    rows = connection.execute(statement, [each.new_row() for each in new])
    return [msgspec.convert(row._asdict(), StoredRetest) for row in rows]


def retests_of_paths(connection: Connection, path_ids: Iterable[int]) -> list[ComparedRetest]:
    """Each path's re-tests, oldest first."""
    rows = rows_in(connection, _COMPARED, retests.c.path_id, path_ids)
    return [msgspec.convert(row._asdict(), ComparedRetest) for row in rows]


def waiting_retests(connection: Connection, path_ids: Iterable[int]) -> list[StoredRetest]:
    """Those that have had no baseline to be compared with."""
    rows = rows_in(connection, _COMPARED.where(comparisons.c.retest_id.is_(None)), retests.c.path_id, path_ids)
    return [msgspec.convert(row._asdict(), StoredRetest) for row in rows]


def set_retest_times(connection: Connection, times: dict[int, datetime]) -> None:
    if times:
        statement = update(retests).where(retests.c.id == bindparam("retest_id"))
        connection.execute(statement, [{"retest_id": retest_id, "at": at} for retest_id, at in times.items()])


def add_comparisons(
    connection: Connection, results: Sequence[tuple[StoredRetest, Baseline, Comparison]], now: datetime
) -> None:
    rows = [
        {"retest_id": retest.id, "baseline_id": baseline.id, "compared_at": now, "verdict": result.verdict.value}
        | {"result": result}
        for retest, baseline, result in results
    ]
    if rows:
        connection.execute(insert(comparisons), rows)
