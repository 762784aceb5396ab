"""Traces' results against the limits. They are worked out from the traces, and again when the limits change."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Connection, select

from baseline_store.db.bulk import rows_in, update_by_id
from baseline_store.traces.tables import baselines, retests
from detector.model.findings import Comparison, Finding


def judged_digests(connection: Connection, path_ids: Iterable[int]) -> set[tuple[int, str | None]]:
    """Each path that has baselines, with each digest of limits that one was judged under. None is for not yet."""
    query = select(baselines.c.path_id, baselines.c.limits_digest).distinct()
    return {(row.path_id, row.limits_digest) for row in rows_in(connection, query, baselines.c.path_id, path_ids)}


def baseline_results(connection: Connection, path_ids: Iterable[int]) -> dict[int, Comparison]:
    """Results against the limits, by baseline id. Most baselines pass and have none, so most links load nothing."""
    query = select(baselines.c.id, baselines.c.limits).where(baselines.c.limits.is_not(None))
    return {row.id: row.limits for row in rows_in(connection, query, baselines.c.path_id, path_ids)}


def save_baseline_results(connection: Connection, results: Mapping[int, tuple[str, Comparison | None]]) -> None:
    """By baseline id, the digest of the limits and the result."""
    changes = {id_: {"limits_digest": digest, "limits": each} for id_, (digest, each) in results.items()}
    update_by_id(connection, baselines, changes)


def save_retest_results(connection: Connection, results: Mapping[int, Comparison]) -> None:
    update_by_id(connection, retests, {id_: {"limits": result} for id_, result in results.items()})


def kept_findings(connection: Connection, path_ids: Iterable[int]) -> dict[int, tuple[Finding, ...]]:
    """By baseline id, the findings that stayed open when it was accepted."""
    query = select(baselines.c.id, baselines.c.kept_findings).where(baselines.c.kept_findings.is_not(None))
    return {row.id: row.kept_findings for row in rows_in(connection, query, baselines.c.path_id, path_ids)}
