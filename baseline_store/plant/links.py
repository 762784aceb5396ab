"""Finding, creating and locking links."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from operator import attrgetter, itemgetter
from typing import Any

from msgspec.structs import astuple, replace
from sqlalchemy import ColumnElement, Connection, Row, insert, select

from baseline_store.db.bulk import chunked, insert_new, insert_tuples, rows_in, update_by_id
from baseline_store.plant.tables import link_history, links, paths
from detector.model.links import End, Link, Medium, Origin, Side, Stage

_LINKS, _IDS = select(links), select(links.c.key, links.c.id)
# FOR NO KEY UPDATE, which lets other transactions go on inserting rows that refer to the link.
_LOCKED = select(links).order_by(links.c.id).with_for_update(key_share=True)
_RENAMED = select(link_history.c.former_key, link_history.c.link_id).order_by(link_history.c.id)
_OWN_FIELDS = tuple(name for name in Link.__struct_fields__ if name not in ("a", "b"))
_A_COLUMNS, _B_COLUMNS = (tuple(f"{side}_{part}" for part in End.__struct_fields__) for side in "ab")
_READ_OWN, _READ_A, _READ_B = (
    itemgetter(*map(links.c.keys().index, names)) for names in (_OWN_FIELDS, _A_COLUMNS, _B_COLUMNS)
)
_ENUMS = {kind.__name__.lower(): {each.value: each for each in kind} for kind in (Origin, Stage, Medium)}
_WRITTEN_FIELDS = tuple(name for name in _OWN_FIELDS if name != "id")
_WRITTEN = ("key", *_WRITTEN_FIELDS, *_A_COLUMNS, *_B_COLUMNS)
_NO_END = tuple(False if part == "is_host" else None for part in End.__struct_fields__)


def name_key(name: str) -> str:
    """The form in which names are compared, which ignores letter case and spacing."""
    return " ".join(name.split()).casefold()


def link_from_row(row: Row[*tuple[Any, ...]]) -> Link:
    """Builds a link from a row that starts with the table's columns. Reading by name would take seconds a site."""
    a, b = (End(*parts) if parts[0] else None for parts in (_READ_A(row), _READ_B(row)))
    fields = dict(zip(_OWN_FIELDS, _READ_OWN(row), strict=True))
    for name, members in _ENUMS.items():
        fields[name] = members[fields[name]]
    return Link(a=a, b=b, **fields)


def select_links(connection: Connection, *conditions: ColumnElement[bool]) -> list[Link]:
    return [link_from_row(row) for row in connection.execute(select(links).where(*conditions).order_by(links.c.key))]


def links_by_id(connection: Connection, ids: Iterable[int]) -> dict[int, Link]:
    return {row.id: link_from_row(row) for row in rows_in(connection, _LINKS, links.c.id, ids)}


def links_by_name(connection: Connection, names: Iterable[str]) -> dict[str, Link]:
    """The links, keyed by the names as given, which may be former ones. Unknown names are left out."""
    keys = {name: name_key(name) for name in names}
    ids = _ids_by_key(connection, set(keys.values()))
    found = links_by_id(connection, ids.values())
    return {name: found[ids[key]] for name, key in keys.items() if key in ids}


def _ids_by_key(connection: Connection, keys: set[str]) -> dict[str, int]:
    ids = {row.key: row.id for row in rows_in(connection, _IDS, links.c.key, keys)}
    former = rows_in(connection, _RENAMED, link_history.c.former_key, keys - ids.keys())
    return ids | {row.former_key: row.link_id for row in former}


def lock_links(connection: Connection, ids: Iterable[int]) -> list[Link]:
    """Locks and returns the links until the transaction ends. All callers lock in order of id, so none deadlocks."""
    return [link_from_row(row) for row in rows_in(connection, _LOCKED, links.c.id, ids)]


def hold_links(connection: Connection, ids: Iterable[int]) -> None:
    """As `lock_links`, but it reads nothing of them."""
    list(rows_in(connection, _LOCKED.with_only_columns(links.c.id), links.c.id, ids))


def lock_ends(connection: Connection, ids: Iterable[int]) -> dict[int, dict[Side, End]]:
    """As `lock_links`, but it reads only each end's device and port, and leaves out a link that lacks an end."""
    query = _LOCKED.with_only_columns(links.c.id, links.c.a_device, links.c.a_port, links.c.b_device, links.c.b_port)
    return {
        link_id: {Side.A: End(a_device, a_port), Side.B: End(b_device, b_port)}
        for link_id, a_device, a_port, b_device, b_port in rows_in(connection, query, links.c.id, ids)
        if a_device and b_device
    }


def new_paths(connection: Connection, count: int, now: datetime) -> list[int]:
    if not count:
        return []
    return sorted(connection.scalars(insert(paths).returning(paths.c.id), [{"created_at": now}] * count))


def ensure_links(connection: Connection, names: Iterable[str], now: datetime) -> dict[str, Link]:
    """The links of these names, locked. A name that is not in the cable map becomes a link with no ends.

    Where it is a trunk's name, the link runs on the trunk's glass, so that its strands can be tested again.
    """
    keys = {name: name_key(name) for name in names}
    ids = _ids_by_key(connection, set(keys.values()))
    missing = {key: name for name, key in reversed(keys.items()) if key not in ids}
    if missing:
        glass = {row.trunk_key: row.id for row in rows_in(connection, select(paths), paths.c.trunk_key, missing)}
        unlaid = sorted(missing.keys() - glass.keys())
        glass |= zip(unlaid, new_paths(connection, len(unlaid), now), strict=True)
        rows = [{"key": key, "name": missing[key], "path_id": glass[key]} for key in sorted(missing)]
        insert_new(connection, links, rows)
        ids |= _ids_by_key(connection, set(missing))
    locked = {link.id: link for link in lock_links(connection, ids.values())}
    return {name: locked[ids[key]] for name, key in keys.items()}


def links_by_every_name(connection: Connection) -> dict[str, Link]:
    """All links, keyed by `name_key` of their names and of their former ones."""
    by_id = {link.id: link for link in select_links(connection)}
    former = connection.execute(_RENAMED.where(link_history.c.former_key.is_not(None)))
    return {row.former_key: by_id[row.link_id] for row in former} | {
        name_key(each.name): each for each in by_id.values()
    }


def add_links(connection: Connection, new: Sequence[Link], now: datetime) -> list[Link]:
    """Stores the links, each on a new path, and returns them with their ids."""
    laid = [replace(link, path_id=path) for link, path in zip(new, new_paths(connection, len(new), now), strict=True)]
    ids: dict[str, int] = {}
    for chunk in chunked(laid):
        insert_tuples(connection, links, _WRITTEN, [_as_row(link) for link in chunk])
        ids |= _ids_by_key(connection, {name_key(link.name) for link in chunk})
    return [replace(link, id=ids[name_key(link.name)]) for link in laid]


def update_links(connection: Connection, changed: Iterable[Link]) -> None:
    for chunk in chunked(changed):
        update_by_id(connection, links, {link.id: dict(zip(_WRITTEN, _as_row(link), strict=True)) for link in chunk})


def _as_row(link: Link) -> tuple[Any, ...]:
    a, b = (astuple(end) if end else _NO_END for end in (link.a, link.b))
    return name_key(link.name), *attrgetter(*_WRITTEN_FIELDS)(link), *a, *b
