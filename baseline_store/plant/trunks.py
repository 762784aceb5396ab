"""Trunks that were tested panel to panel, and the links that run through them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection, select, update

from baseline_store.db.bulk import insert_new, rows_in, update_by_id
from baseline_store.plant.elements import uses_by_name
from baseline_store.plant.links import links_by_id, name_key
from baseline_store.plant.tables import links, paths
from detector.model.elements import ElementKind
from detector.model.grouping import grouped
from detector.model.links import Link, Strand, TrunkUse

_TRUNKS = select(paths).where(paths.c.trunk_key.is_not(None)).order_by(paths.c.trunk_key)


class Trunk(NamedTuple):
    name: str
    path_id: int
    strands: int | None = None
    """How many strands it has, as the cable map last said."""


class TrunkRun(NamedTuple):
    """A link's use of a trunk, with the path that holds the trunk's own baselines."""

    path_id: int
    use: TrunkUse

    def strand(self, of_link: Strand) -> Strand:
        return replace(of_link, fiber=self.use.strands([of_link.fiber])[0])


def all_trunks(connection: Connection) -> list[Trunk]:
    """The trunks that the cable map names, and those that have baselines."""
    return [Trunk(row.trunk_name, row.id, row.strands) for row in connection.execute(_TRUNKS)]


def trunks_by_name(connection: Connection, names: Iterable[str]) -> dict[str, Trunk]:
    keys = {name: name_key(name) for name in names}
    rows = rows_in(connection, _TRUNKS, paths.c.trunk_key, keys.values())
    found = {row.trunk_key: Trunk(row.trunk_name, row.id, row.strands) for row in rows}
    return {name: found[key] for name, key in keys.items() if key in found}


def ensure_trunks(connection: Connection, names: Iterable[str], now: datetime) -> dict[str, Trunk]:
    """Returns the trunks of these names, creating any that are new. A trunk keeps its first spelling."""
    given = list(dict.fromkeys(names))
    insert_new(connection, paths, [{"trunk_key": name_key(n), "trunk_name": n, "created_at": now} for n in given])
    return trunks_by_name(connection, given)


def name_as_trunks(connection: Connection, names: Mapping[int, str]) -> None:
    """Makes trunks of these paths, which were taken for links."""
    changes = {path_id: {"trunk_name": name, "trunk_key": name_key(name)} for path_id, name in names.items()}
    update_by_id(connection, paths, changes)


def set_strand_counts(connection: Connection, counts: Mapping[int, int | None]) -> None:
    """Stores each trunk's number of strands, given by its path id."""
    update_by_id(connection, paths, {path_id: {"strands": strands} for path_id, strands in counts.items()})


def replace_trunk(connection: Connection, trunk: Trunk, now: datetime) -> None:
    """Moves the trunk's name to a new path. The old baselines stay with the old path."""
    connection.execute(update(paths).where(paths.c.id == trunk.path_id).values(trunk_key=None))
    renewed = ensure_trunks(connection, [trunk.name], now)[trunk.name]
    set_strand_counts(connection, {renewed.path_id: trunk.strands})
    connection.execute(update(links).where(links.c.path_id == trunk.path_id).values(path_id=renewed.path_id))


def undo_trunk_replacement(connection: Connection, name: str, recorded_at: datetime) -> tuple[int, int] | None:
    """Undoes the `replace_trunk` of that time, if there was one, and returns the ids of the new path and the old."""
    rows = connection.execute(select(paths).where(paths.c.trunk_name.is_not(None)).order_by(paths.c.id.desc()))
    for renewed, former in pairwise([row for row in rows if name_key(row.trunk_name) == name_key(name)]):
        if renewed.created_at == recorded_at:
            update_by_id(connection, paths, {renewed.id: {"trunk_name": None, "trunk_key": None}})
            update_by_id(connection, paths, {former.id: {"trunk_key": renewed.trunk_key, "strands": renewed.strands}})
            connection.execute(update(links).where(links.c.path_id == renewed.id).values(path_id=former.id))
            return renewed.id, former.id
    return None


def trunks_of(connection: Connection, of_links: Iterable[Link]) -> list[Trunk]:
    return sorted(set(trunks_by_name(connection, (use.name for link in of_links for use in link.trunks)).values()))


def links_in_trunks(connection: Connection, trunks: Iterable[Trunk]) -> list[Link]:
    uses = uses_by_name(connection, [ElementKind.TRUNK], (trunk.name for trunk in trunks))
    return list(links_by_id(connection, (use.link_id for use in uses)).values())


def trunk_runs(connection: Connection, of_links: Iterable[Link]) -> dict[int, list[TrunkRun]]:
    """Each link's trunks, by link id. With no first strand stated, a link counts only if it has the trunk to itself."""
    uses = [use for link in of_links for use in link.trunks]
    trunks = trunks_by_name(connection, (use.name for use in uses))
    unplaced = uses_by_name(connection, [ElementKind.TRUNK], (use.name for use in uses if not use.cable.first_strand))
    users = Counter(name_key(each.element.name) for each in unplaced)
    placed = (use for use in uses if use.name in trunks and (use.cable.first_strand or users[name_key(use.name)] <= 1))
    return dict(grouped((use.link.id, TrunkRun(trunks[use.name].path_id, use)) for use in placed))
