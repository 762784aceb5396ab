"""The names of links' ends, and the matching of reported ports to them. Reassess the links that a change returns."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from enum import StrEnum
from types import MappingProxyType
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, delete, select, update

from baseline_store.db.bulk import chunked, claim, insert_new, insert_tuples, rows_in, update_by_id, upsert
from baseline_store.samples.tables import STORED_SIDES, feeds, link_names, link_references, ports
from baseline_store.samples.unused_polls import links_they_may_be_of
from detector.model.links import End, Link, Side, Stage
from detector.model.port_names import device_key, is_guid, port_key
from detector.ports.matching import MappedPort, PortMatch, SeenPort, match_ports

_BEFORE_SERVICE = (Stage.PLANNED, Stage.BURN_IN)
_SEEN = select(ports, feeds.c.source, feeds.c.device, feeds.c.device_key).join(feeds)
_MAPPED = select(link_names, link_references.c.stage).join(
    link_references, link_references.c.link_id == link_names.c.link_id
)
_ENDS = _MAPPED.with_only_columns(
    *link_names.c["link_id", "side", "device", "port"], link_references.c.stage == Stage.RETIRED.value
)


class NameOrigin(StrEnum):
    MAP = "map"
    DISCOVERED = "discovered"
    BY_HAND = "by_hand"


class Alias(NamedTuple):
    """Another name for an end. A GUID goes in `device`, with the port's number in `port`."""

    link_id: int
    side: Side
    device: str
    port: str


def hold_port_names(connection: Connection) -> None:
    """Takes the lock on port names. Take it before locking any link, as the handlers do."""
    claim(connection, "port names")


def set_link_ports(
    connection: Connection,
    links: Sequence[Link],
    at: datetime,
    aliases: Iterable[Alias] = (),
    model_names: Callable[[End], Iterable[str]] = lambda _: (),
) -> set[int]:
    """Records these links' ends and stages. An end keeps its aliases until it moves, or new ones are given."""
    hold_port_names(connection)
    given: defaultdict[tuple[int, str], list[Alias]] = defaultdict(list)
    for alias in aliases:
        given[alias.link_id, alias.side].append(alias)
    devices, recabled, in_service = set[str](), set[int](), set[int]()
    # A whole site's names would take hundreds of megabytes at once.
    for chunk in chunked(links):
        stored, stages = _stored_names(connection, chunk)
        gone, new = [], []
        for link in chunk:
            for side in Side:
                before = stored[link.id, side]
                after, moved = _names_after(link, side, before, given.get((link.id, side), ()), model_names)
                gone += [_name_row(link.id, side, *name) for name in before - after]
                new += [_name_row(link.id, side, *name) for name in after - before]
                if before != after or stages.get(link.id) != link.stage:
                    devices |= {device_key(device) for _, device, _ in before | after}
                if moved:
                    recabled.add(link.id)
            if stages.get(link.id) in _BEFORE_SERVICE and link.stage is Stage.IN_SERVICE:
                in_service.add(link.id)
        _remove_names(connection, gone)
        insert_new(connection, link_names, new)
        restaged = (link for link in chunk if stages.get(link.id) != link.stage)
        upsert(connection, link_references, [{"link_id": link.id, "stage": link.stage.value} for link in restaged])
    renew_references(connection, recabled, at)
    # A rate that fell during burn-in is a fault that burn-in found.
    renew_references(connection, in_service, at, with_rate=False)
    return recabled | in_service | match_devices(connection, devices, recabled_at=at)


def _stored_names(
    connection: Connection, links: Sequence[Link]
) -> tuple[defaultdict[tuple[int, str], set[tuple[str, str, str]]], dict[int, str]]:
    """Each end's names with their origins, and each link's stage as last seen."""
    stored: defaultdict[tuple[int, str], set[tuple[str, str, str]]] = defaultdict(set)
    stages = {}
    for row in rows_in(connection, _MAPPED, link_names.c.link_id, (link.id for link in links)):
        stored[row.link_id, row.side].add((row.origin, row.device, row.port))
        stages[row.link_id] = row.stage
    return stored, stages


def _names_after(
    link: Link,
    side: Side,
    before: set[tuple[str, str, str]],
    aliases: Sequence[Alias],
    model_names: Callable[[End], Iterable[str]],
) -> tuple[set[tuple[str, str, str]], bool]:
    """An end's names once the link is stored, and whether the end has moved to another port."""
    if (end := link.end(side)) is None:
        return {name for name in before if name[0] == NameOrigin.BY_HAND}, False
    were = {port_key(device, port) for origin, device, port in before if origin == NameOrigin.MAP}
    names = {end.port, end.alias or end.port, *model_names(end)}
    moved = bool(were) and were.isdisjoint(port_key(end.device, name) for name in names)
    replaced = (NameOrigin.MAP, NameOrigin.DISCOVERED) if aliases else (NameOrigin.MAP,)
    after = set() if moved else {name for name in before if name[0] not in replaced}
    after |= {(NameOrigin.DISCOVERED.value, alias.device, alias.port) for alias in aliases}
    after |= {(NameOrigin.MAP.value, end.device, name) for name in names}
    if is_guid(end.port):
        after.add((NameOrigin.MAP.value, end.port, "1"))
    return after, moved


def add_alias(connection: Connection, link: Link, alias: Alias) -> set[int]:
    """Stores an alias that was given by hand, in place of any earlier one for the same name."""
    touched = remove_alias(connection, alias.device, alias.port) or set()
    insert_new(connection, link_references, [{"link_id": link.id, "stage": link.stage.value}])
    insert_new(
        connection, link_names, [_name_row(alias.link_id, alias.side, NameOrigin.BY_HAND, alias.device, alias.port)]
    )
    return touched | match_devices(connection, {device_key(alias.device)})


def remove_alias(connection: Connection, device: str, port: str) -> set[int] | None:
    """Removes an alias that was given by hand. Returns the links to reassess, or None if there was no such alias."""
    hold_port_names(connection)
    query = select(link_names).where(
        link_names.c.origin == NameOrigin.BY_HAND, link_names.c.device_key == device_key(device)
    )
    rows = [row for row in connection.execute(query) if port_key(row.device, row.port) == port_key(device, port)]
    _remove_names(connection, [_name_row(row.link_id, row.side, row.origin, row.device, row.port) for row in rows])
    return match_devices(connection, {device_key(device)}) if rows else None


def renew_references(connection: Connection, link_ids: Iterable[int], at: datetime, *, with_rate: bool = True) -> None:
    """From now on, these links' light, BER and rate are compared with their levels at that time."""
    if rows := [{"renewed": link_id} for link_id in sorted(link_ids)]:
        statement = update(link_references).where(link_references.c.link_id == bindparam("renewed"))
        connection.execute(statement.values({"at": at, "rate_at": at} if with_rate else {"at": at}), rows)


def mapped_ports(connection: Connection, device_keys: Iterable[str]) -> list[MappedPort]:
    rows = rows_in(connection, _ENDS, link_names.c.device_key, device_keys)
    return [
        MappedPort(link_id, STORED_SIDES[side], device, port, retired) for link_id, side, device, port, retired in rows
    ]


def match_unstored(connection: Connection, wanted: Sequence[SeenPort]) -> list[PortMatch]:
    """What these ports would match, with nothing written."""
    return _matched(connection, {device_key(port.device) for port in wanted}, wanted)[0]


def match_devices(
    connection: Connection,
    device_keys: set[str],
    recabled_at: datetime | None = None,
    new: Mapping[tuple[int, str], SeenPort] = MappingProxyType({}),
) -> set[int]:
    """Matches these devices' ports again, and stores the `new` ones. The caller must first call `hold_port_names`."""
    device_keys = device_keys | {port.guid for port in new.values() if port.guid}
    added, stored = _matched(connection, device_keys, list(new.values()))
    rows = [(*name, *port[2:], *match) for (name, port), match in zip(new.items(), added, strict=True)]
    insert_tuples(connection, ports, ("feed_id", "key", *SeenPort._fields[2:], *PortMatch._fields), rows)
    changed = [(row, match) for row, match in stored if (row.link_id, row.side, row.problem) != match]
    update_by_id(connection, ports, {row.id: match._asdict() for row, match in changed})
    if recabled_at:
        moved = {match.link_id for row, match in changed if match.link_id and row.link_id not in (None, match.link_id)}
        renew_references(connection, moved, recabled_at)
    touched = [match.link_id for match in added] + [id_ for row, now in changed for id_ in (row.link_id, now.link_id)]
    erring = {(row.feed_id, row.port) for row, _ in changed if row.errors_at}
    return set(filter(None, touched)) | links_they_may_be_of(connection, erring)


def _matched(
    connection: Connection, device_keys: set[str], unstored: Sequence[SeenPort]
) -> tuple[list[PortMatch], list[tuple[Row[*tuple[Any, ...]], PortMatch]]]:
    """The matches of the unstored ports, and each stored port of these devices with its own."""
    rows, keys = _seen_on(connection, device_keys)
    if not (rows or unstored):
        return [], []
    matches = match_ports([*map(_seen_port, rows), *unstored], mapped_ports(connection, keys))
    return matches[len(rows) :], list(zip(rows, matches, strict=False))


def _seen_on(connection: Connection, device_keys: set[str]) -> tuple[list[Row[*tuple[Any, ...]]], set[str]]:
    """The ports of these devices under all of their names and GUIDs, and those names."""
    found: dict[int, Row[*tuple[Any, ...]]] = {}
    asked, fresh = set[str](), device_keys
    while fresh:
        asked |= fresh
        rows = [*rows_in(connection, _SEEN, feeds.c.device_key, fresh)]
        guids = {key for key in fresh if is_guid(key)}
        rows += rows_in(connection, _SEEN, ports.c.guid, guids)
        found |= {row.id: row for row in rows}
        fresh = {key for row in rows for key in (row.device_key, row.guid) if key} - asked
    return [found[port_id] for port_id in sorted(found)], asked


def _seen_port(row: Row[*tuple[Any, ...]]) -> SeenPort:
    return SeenPort(row.source, row.device, row.port, row.number, row.guid, row.aliases)


def _name_row(link_id: int, side: str, origin: str, device: str, port: str) -> dict[str, Any]:
    names = {"side": str(side), "origin": str(origin), "device": device, "port": port}
    return {"link_id": link_id, **names, "device_key": device_key(device)}


def _remove_names(connection: Connection, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        connection.execute(
            delete(link_names).where(*(key == bindparam(key.name) for key in link_names.primary_key)), rows
        )
