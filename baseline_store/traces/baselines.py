"""Baseline revisions. Their files are never changed or removed, and the rest is worked out from those."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Row, delete, exists, func, insert, select, update

from baseline_store.db.bulk import as_new_row, rows_in, update_by_id
from baseline_store.plant.tables import links, paths
from baseline_store.traces.tables import STRAND, baselines, comparisons
from detector.model.events import EventTable
from detector.model.findings import Comparison, Finding
from detector.model.links import Strand
from detector.model.stored import Baseline

# Event tables are by far the largest part of a row, and few readers need them.
_WORKED_OUT = ("events", "fit", "limits", "limits_digest", "kept_findings")
_BASELINES = select(*(column for column in baselines.c if column.name not in _WORKED_OUT)).order_by(
    baselines.c.revision
)
_newer = baselines.alias()
IS_CURRENT = ~exists().where(
    *(_newer.c[name] == baselines.c[name] for name in ("path_id", *STRAND)), _newer.c.revision > baselines.c.revision
)


def baseline_revisions(connection: Connection, path_ids: Iterable[int]) -> list[Baseline]:
    """Each strand's revisions, oldest first."""
    return _as_baselines(rows_in(connection, _BASELINES, baselines.c.path_id, path_ids))


def current_baselines(connection: Connection, path_ids: Iterable[int]) -> dict[tuple[int, Strand], Baseline]:
    return {(each.path_id, each.strand): each for each in baseline_revisions(connection, path_ids)}


def traced_fibers(connection: Connection, path_ids: Iterable[int]) -> defaultdict[int, set[int]]:
    """By path, the fibers that have a baseline."""
    fibers: defaultdict[int, set[int]] = defaultdict(set)
    query = select(baselines.c.path_id, baselines.c.fiber).distinct()
    for row in rows_in(connection, query, baselines.c.path_id, path_ids):
        fibers[row.path_id].add(row.fiber)
    return fibers


def baselines_by_id(connection: Connection, ids: Iterable[int]) -> dict[int, Baseline]:
    return {each.id: each for each in _as_baselines(rows_in(connection, _BASELINES, baselines.c.id, ids))}


def baselines_with_acquisitions(connection: Connection, acquisitions: Iterable[str]) -> list[Baseline]:
    return _as_baselines(rows_in(connection, _BASELINES, baselines.c.acquisition, acquisitions))


def current_baselines_with_acquisitions(connection: Connection, acquisitions: Iterable[str]) -> list[Baseline]:
    return _as_baselines(rows_in(connection, _BASELINES.where(IS_CURRENT), baselines.c.acquisition, acquisitions))


def _as_baselines(rows: Iterable[Row[*tuple[Any, ...]]]) -> list[Baseline]:
    names = [str(column.name) for column in _BASELINES.selected_columns]
    return msgspec.convert([dict(zip(names, row, strict=True)) for row in rows], list[Baseline])


def event_tables(connection: Connection, baseline_ids: Iterable[int]) -> dict[int, EventTable]:
    query = select(baselines.c.id, baselines.c.events)
    return {row[0]: row[1] for row in rows_in(connection, query, baselines.c.id, baseline_ids)}


class NewBaseline(NamedTuple):
    baseline: Baseline
    events: EventTable
    fit: bytes | None = None
    kept_findings: tuple[Finding, ...] | None = None


def add_baselines(connection: Connection, new: Sequence[NewBaseline]) -> None:
    rows = [as_new_row(each) | {"events": events, "fit": fit, "kept_findings": kept} for each, events, fit, kept in new]
    if rows:
        connection.execute(insert(baselines), rows)


def stored_fits(connection: Connection, baseline_ids: Iterable[int]) -> dict[int, bytes | None]:
    query = select(baselines.c.id, baselines.c.fit)
    return {row.id: row.fit for row in rows_in(connection, query, baselines.c.id, baseline_ids)}


def save_fits(connection: Connection, fits: Mapping[int, bytes]) -> None:
    update_by_id(connection, baselines, {id_: {"fit": fit} for id_, fit in fits.items()})


def shared_acquisitions(connection: Connection, path_ids: Iterable[int]) -> dict[int, str]:
    """The current baselines whose samples are also another strand's baseline, by id, each with that other strand."""
    twin = baselines.alias()
    has_twin = exists().where(twin.c.acquisition == baselines.c.acquisition, twin.c.id != baselines.c.id)
    own = select(baselines.c.id, baselines.c.acquisition).where(has_twin, IS_CURRENT)
    digests = {row.id: row.acquisition for row in rows_in(connection, own, baselines.c.path_id, path_ids)}
    name = func.coalesce(paths.c.trunk_name, links.c.name).label("name")
    filed = (
        select(baselines.c.id, baselines.c.acquisition, name, *(baselines.c[part] for part in STRAND))
        .select_from(baselines.join(paths).outerjoin(links, links.c.path_id == paths.c.id))
        .where(IS_CURRENT, name.is_not(None))
        .order_by(baselines.c.id)
    )
    places: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for row in rows_in(connection, filed, baselines.c.acquisition, digests.values()):
        places[row.acquisition][row.id] = f"{row.name} {Strand(row.fiber, row.direction, row.wavelength_nm)}"
    return {
        baseline_id: other
        for baseline_id, digest in digests.items()
        if (other := next((place for other_id, place in places[digest].items() if other_id != baseline_id), None))
    }


def set_event_tables(connection: Connection, tables: Mapping[int, EventTable]) -> None:
    """Replaces these baselines' event tables. That loses nothing, since a table is worked out from the file."""
    update_by_id(connection, baselines, {id_: {"events": table} for id_, table in tables.items()})


def refile_baselines(connection: Connection, ids: Collection[int], path_id: int) -> None:
    """Moves baselines that turn out to be of another path. Their re-tests wait for a baseline again."""
    connection.execute(delete(comparisons).where(comparisons.c.baseline_id.in_(ids)))
    connection.execute(update(baselines).where(baselines.c.id.in_(ids)).values(path_id=path_id))


def judged_digests(connection: Connection, path_ids: Iterable[int]) -> set[tuple[int, str | None]]:
    """Pairs of a path id and the digest of the limits that a baseline of it was judged under, or None if not yet."""
    query = select(baselines.c.path_id, baselines.c.limits_digest).distinct()
    return {(row.path_id, row.limits_digest) for row in rows_in(connection, query, baselines.c.path_id, path_ids)}


def baseline_results(connection: Connection, path_ids: Iterable[int]) -> dict[int, Comparison]:
    """Results against the limits, by baseline id. Most baselines pass and have none, so most links load nothing."""
    query = select(baselines.c.id, baselines.c.limits).where(baselines.c.limits.is_not(None))
    return {row.id: row.limits for row in rows_in(connection, query, baselines.c.path_id, path_ids)}


def save_baseline_results(connection: Connection, results: Mapping[int, tuple[str, Comparison | None]]) -> None:
    """Stores, by baseline id, the digest of the limits and the result against them."""
    changes = {id_: {"limits_digest": digest, "limits": each} for id_, (digest, each) in results.items()}
    update_by_id(connection, baselines, changes)


def kept_findings(connection: Connection, path_ids: Iterable[int]) -> dict[int, tuple[Finding, ...]]:
    """By baseline id, the findings that stayed open when it was accepted."""
    query = select(baselines.c.id, baselines.c.kept_findings).where(baselines.c.kept_findings.is_not(None))
    return {row.id: row.kept_findings for row in rows_in(connection, query, baselines.c.path_id, path_ids)}
