"""Re-tests and their comparisons."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from sqlalchemy import Connection, bindparam, exists, func, select, update

from baseline_store.baselines import Baseline, StoredTrace
from baseline_store.bulk import as_record, chunked, insert_into, rows_in, upsert
from baseline_store.schema.traces import STRAND, baselines, comparisons, retests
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
    offer: str | None = None
    """Its grade against the limits, where it shows glass that its baseline does not."""


_COMPARED = (
    select(retests, comparisons.c.baseline_id, comparisons.c.result, comparisons.c.offer)
    .select_from(retests.outerjoin(comparisons))
    .order_by(retests.c.at, retests.c.sent_at, retests.c.id)
)
_AGE = (
    func.row_number()
    .over(
        partition_by=[retests.c[name] for name in ("path_id", *STRAND)],
        order_by=[retests.c.at.desc(), retests.c.sent_at.desc(), retests.c.id.desc()],
    )
    .label("age")
)


def add_retests(connection: Connection, new: Sequence[StoredRetest]) -> list[StoredRetest]:
    """Returns those that were not there before, with their ids."""
    if not new:
        return []
    statement = insert_into(connection, retests).on_conflict_do_nothing().returning(retests)
    rows = connection.execute(statement, [each.new_row() for each in new])
    return [as_record(row, StoredRetest) for row in rows]


def retests_of_paths(connection: Connection, path_ids: Iterable[int]) -> list[ComparedRetest]:
    """Each path's re-tests, oldest first."""
    rows = rows_in(connection, _COMPARED, retests.c.path_id, path_ids)
    return [as_record(row, ComparedRetest) for row in rows]


def latest_retests(connection: Connection, path_ids: Iterable[int], per_strand: int) -> list[ComparedRetest]:
    """The last few of each strand, oldest first."""
    found = []
    for chunk in chunked(sorted(set(path_ids))):
        ranked = select(retests.c.id, _AGE).where(retests.c.path_id.in_(chunk)).subquery()
        query = _COMPARED.where(retests.c.id.in_(select(ranked.c.id).where(ranked.c.age <= per_strand)))
        found += [as_record(row, ComparedRetest) for row in connection.execute(query)]
    return found


def waiting_retests(connection: Connection, path_ids: Iterable[int]) -> list[ComparedRetest]:
    """Those that have had no baseline of their own path to be compared with."""
    own = exists().where(baselines.c.id == comparisons.c.baseline_id, baselines.c.path_id == retests.c.path_id)
    return [
        as_record(row, ComparedRetest)
        for row in rows_in(connection, _COMPARED.where(~own), retests.c.path_id, path_ids)
    ]


def links_with_offers(connection: Connection) -> list[int]:
    """Those that have ever had one."""
    query = select(retests.c.link_id).join(comparisons).where(comparisons.c.offer.is_not(None)).distinct()
    return list(connection.scalars(query))


def set_retest_times(connection: Connection, times: dict[int, datetime]) -> None:
    if times:
        statement = update(retests).where(retests.c.id == bindparam("retest_id"))
        connection.execute(statement, [{"retest_id": retest_id, "at": at} for retest_id, at in times.items()])


def save_comparisons(
    connection: Connection, results: Sequence[tuple[StoredRetest, Baseline, Comparison, str | None]], now: datetime
) -> None:
    """Each with its offer. A re-test has one comparison, which a later one replaces."""
    rows = [
        {"retest_id": retest.id, "baseline_id": baseline.id, "compared_at": now, "verdict": result.verdict.value}
        | {"result": result, "offer": offer}
        for retest, baseline, result, offer in results
    ]
    upsert(connection, comparisons, rows)
