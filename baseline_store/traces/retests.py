"""Re-tests and their comparisons."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any

from msgspec.structs import asdict, replace
from sqlalchemy import Connection, Row, delete, func, select, update

from baseline_store.db.bulk import as_new_row, as_record, chunked, insert_new, is_in, rows_in, update_by_id, upsert
from baseline_store.traces.tables import STRAND, baselines, comparisons, retests
from detector.model.findings import Comparison
from detector.model.links import Strand
from detector.model.optics import Withdrawal
from detector.model.stored import Baseline, ComparedRetest, StoredRetest

NO_SAMPLES = ""
"""The acquisition of a re-test whose samples are all alike. It matches no other."""
COUNTS = retests.c.withdrawal.is_(None)


_KEY = ("link_id", *STRAND, "sha256")
_KEYS = select(retests.c.id, *(retests.c[name] for name in _KEY))
_LAST_ID = select(func.max(retests.c.id))
_ITS_BASELINE = baselines.alias("its_baseline")
_RECORDED = (
    select(retests, comparisons.c.baseline_id, comparisons.c.result, comparisons.c.offer)
    .add_columns(_ITS_BASELINE.c.limits.label("baseline_limits"))
    .select_from(
        retests.outerjoin(comparisons).outerjoin(_ITS_BASELINE, _ITS_BASELINE.c.id == comparisons.c.baseline_id)
    )
    .order_by(retests.c.at, retests.c.sent_at, retests.c.id)
)
_COMPARED = _RECORDED.where(COUNTS)
_WITHDRAWN = _RECORDED.where(~COUNTS)
_WAITING = _COMPARED.where(_ITS_BASELINE.c.path_id.is_distinct_from(retests.c.path_id))
_AGE = (
    func.row_number()
    .over(
        partition_by=[retests.c[name] for name in ("path_id", *STRAND)],
        order_by=[retests.c.at.desc(), retests.c.sent_at.desc(), retests.c.id.desc()],
    )
    .label("age")
)


def add_retests(connection: Connection, new: Sequence[StoredRetest]) -> dict[StoredRetest, StoredRetest]:
    """Stores the re-tests, and maps each new one to a copy with its id. The caller holds their links' locks."""
    # Reading the ids back costs a third of what an INSERT that returns them does.
    last_id = connection.scalar(_LAST_ID) or 0
    insert_new(connection, retests, [as_new_row(each) for each in new])
    rows = rows_in(connection, _KEYS.where(retests.c.id > last_id), retests.c.link_id, (each.link_id for each in new))
    ids = {row[1:]: row[0] for row in rows}
    return {each: replace(each, id=id_) for each in new if (id_ := ids.pop(attrgetter(*_KEY)(each), None))}


def retests_of_paths(connection: Connection, path_ids: Iterable[int]) -> list[ComparedRetest]:
    """Each path's re-tests, oldest first."""
    return _compared(rows_in(connection, _COMPARED, retests.c.path_id, path_ids))


def withdrawn_retests(connection: Connection, path_ids: Iterable[int]) -> list[ComparedRetest]:
    """These paths' withdrawn re-tests, which the other functions that read by path leave out."""
    return _compared(rows_in(connection, _WITHDRAWN, retests.c.path_id, path_ids))


def retests_with_acquisitions(
    connection: Connection, link_ids: Iterable[int], acquisitions: Iterable[str]
) -> list[ComparedRetest]:
    """These links' re-tests that have one of these digests of samples, withdrawn ones included."""
    query = _RECORDED.where(retests.c.link_id.in_(set(link_ids)))
    return _compared(rows_in(connection, query, retests.c.acquisition, acquisitions))


def unidentified_retests(connection: Connection, link_ids: Iterable[int]) -> list[StoredRetest]:
    """The re-tests that have no digest of their samples yet, in order of arrival for each link."""
    query = select(retests).where(retests.c.acquisition.is_(None)).order_by(retests.c.id)
    return [as_record(row, StoredRetest) for row in rows_in(connection, query, retests.c.link_id, link_ids)]


def links_with_unidentified_retests(connection: Connection) -> list[int]:
    return sorted(set(connection.scalars(select(retests.c.link_id).where(retests.c.acquisition.is_(None)))))


def latest_retests(connection: Connection, path_ids: Iterable[int], per_strand: int) -> list[ComparedRetest]:
    """The last few of each strand, oldest first."""
    found = []
    for chunk in chunked(sorted(set(path_ids))):
        ranked = select(retests.c.id, _AGE).where(is_in(connection, retests.c.path_id, chunk), COUNTS).subquery()
        query = _COMPARED.where(retests.c.id.in_(select(ranked.c.id).where(ranked.c.age <= per_strand)))
        found += _compared(connection.execute(query))
    return found


def waiting_retests(connection: Connection, path_ids: Iterable[int]) -> list[ComparedRetest]:
    """The re-tests that have had no baseline of their own path to be compared with."""
    return _compared(rows_in(connection, _WAITING, retests.c.path_id, path_ids))


def links_with_offers(connection: Connection) -> list[int]:
    """The links that have ever had a re-test offered as a new baseline."""
    query = select(retests.c.link_id).join(comparisons).where(comparisons.c.offer.is_not(None)).distinct()
    return list(connection.scalars(query))


def set_retest_times(connection: Connection, times: dict[int, datetime]) -> None:
    update_by_id(connection, retests, {id_: {"at": at} for id_, at in times.items()})


def save_retest_results(connection: Connection, results: Mapping[int, Comparison]) -> None:
    """Stores each re-test's result against the limits, by re-test id."""
    update_by_id(connection, retests, {id_: {"limits": result} for id_, result in results.items()})


def set_acquisitions(connection: Connection, digests: Mapping[int, str]) -> None:
    update_by_id(connection, retests, {id_: {"acquisition": digest} for id_, digest in digests.items()})


def set_withdrawal(connection: Connection, retest_id: int, withdrawal: Withdrawal | None) -> None:
    connection.execute(update(retests).where(retests.c.id == retest_id).values(withdrawal=withdrawal))


def state_retest_time(connection: Connection, retest_id: int, at: datetime, path_id: int) -> None:
    """Sets a re-test's time and path, and drops its comparison, since the time decides which baseline applies."""
    connection.execute(update(retests).where(retests.c.id == retest_id).values(at=at, stated_at=at, path_id=path_id))
    drop_comparisons(connection, [retest_id])


def refile_retests(connection: Connection, from_path_id: int, to_path_id: int) -> None:
    connection.execute(update(retests).where(retests.c.path_id == from_path_id).values(path_id=to_path_id))


def drop_comparisons(connection: Connection, retest_ids: Sequence[int]) -> None:
    connection.execute(delete(comparisons).where(comparisons.c.retest_id.in_(retest_ids)))


def save_comparisons(
    connection: Connection, results: Sequence[tuple[StoredRetest, Baseline, Comparison, str | None]], now: datetime
) -> None:
    """Stores each comparison with its grade as a new baseline, if any. It replaces the re-test's earlier one."""
    rows = [
        {"retest_id": retest.id, "baseline_id": baseline.id, "compared_at": now, "verdict": result.verdict.value}
        | {"result": result, "offer": offer}
        for retest, baseline, result, offer in results
    ]
    upsert(connection, comparisons, rows)


def retest_by_id(connection: Connection, retest_id: int) -> ComparedRetest | None:
    return next(iter(_compared(rows_in(connection, _RECORDED, retests.c.id, [retest_id]))), None)


def find_retest(connection: Connection, link_id: int, strand: Strand, sha256: str) -> ComparedRetest | None:
    equal = {"link_id": link_id, "sha256": sha256, **asdict(strand)}
    query = _RECORDED.where(*(retests.c[name] == value for name, value in equal.items()))
    return next(iter(_compared(connection.execute(query))), None)


def _compared(rows: Iterable[Row[*tuple[Any, ...]]]) -> list[ComparedRetest]:
    return [as_record(row, ComparedRetest) for row in rows]
