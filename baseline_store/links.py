"""Finding, creating and locking links."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, insert, select

from baseline_store.bulk import insert_new, rows_in
from baseline_store.schema.plant import links, paths
from detector.links import End, Link, Medium, Stage

# FOR NO KEY UPDATE, which lets other transactions go on inserting rows that refer to the link.
_LOCKED = select(links).order_by(links.c.id).with_for_update(key_share=True)


def name_key(name: str) -> str:
    """Names that differ only in letter case or spacing are one name."""
    return " ".join(name.split()).casefold()


def link_from_row(row: Row[*tuple[Any, ...]]) -> Link:
    return Link(
        name=row.name,
        id=row.id,
        path_id=row.path_id,
        a=End(row.a_device, row.a_port, row.a_rack, row.a_is_host) if row.a_device else None,
        b=End(row.b_device, row.b_port, row.b_rack, row.b_is_host) if row.b_device else None,
        stage=Stage(row.stage),
        medium=Medium(row.medium),
        fiber_type=row.fiber_type,
        application=row.application,
        budget_db=row.budget_db,
        lit_fibers=row.lit_fibers,
        length_m=row.length_m,
        polarity=row.polarity,
        polish=row.polish,
        connector=row.connector,
        trunk=row.trunk,
        trunk_first_strand=row.trunk_first_strand,
        cooling_zone=row.cooling_zone,
        landmarks=row.landmarks,
    )


def select_links(connection: Connection, *conditions: ColumnElement[bool]) -> list[Link]:
    return [link_from_row(row) for row in connection.execute(select(links).where(*conditions).order_by(links.c.key))]


def links_by_id(connection: Connection, ids: Iterable[int]) -> dict[int, Link]:
    return {row.id: link_from_row(row) for row in rows_in(connection, select(links), links.c.id, ids)}


def links_by_name(connection: Connection, names: Iterable[str]) -> dict[str, Link]:
    """Keyed by the names as given. Those that no link has are left out."""
    keys = {name: name_key(name) for name in names}
    found = {row.key: link_from_row(row) for row in rows_in(connection, select(links), links.c.key, keys.values())}
    return {name: found[key] for name, key in keys.items() if key in found}


def lock_links(connection: Connection, ids: Iterable[int]) -> list[Link]:
    """Holds the links until the transaction ends. Everyone locks in order of id, so nobody deadlocks."""
    return [link_from_row(row) for row in rows_in(connection, _LOCKED, links.c.id, ids)]


def new_paths(connection: Connection, count: int, now: datetime) -> list[int]:
    if not count:
        return []
    return sorted(connection.scalars(insert(paths).returning(paths.c.id), [{"created_at": now}] * count))


def ensure_links(connection: Connection, names: Iterable[str], now: datetime) -> dict[str, Link]:
    """The links of these names, locked. A name that is not in the cable map becomes a link with no ends."""
    keys = {name: name_key(name) for name in names}
    query = select(links.c.key, links.c.id)
    ids = {row.key: row.id for row in rows_in(connection, query, links.c.key, keys.values())}
    missing = {key: name for name, key in reversed(keys.items()) if key not in ids}
    if missing:
        rows = zip(sorted(missing.items()), new_paths(connection, len(missing), now), strict=True)
        insert_new(connection, links, [{"key": key, "name": name, "path_id": path} for (key, name), path in rows])
        ids |= {row.key: row.id for row in rows_in(connection, query, links.c.key, missing)}
    locked = {link.id: link for link in lock_links(connection, ids.values())}
    return {name: locked[ids[key]] for name, key in keys.items()}
