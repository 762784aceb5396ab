"""Listing reported ports, forgetting those that are gone, and pruning their history."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from msgspec import Struct
from sqlalchemy import Connection, bindparam, delete, func, select

from baseline_store.db.bulk import chunked, rows_in
from baseline_store.plant.tables import links, repairs
from baseline_store.samples.evidence import anchor_times
from baseline_store.samples.feeds import lock_feeds
from baseline_store.samples.port_names import hold_port_names
from baseline_store.samples.tables import buckets, checkpoints, feeds, log_events, port_history, ports, recent_polls
from baseline_store.samples.unused_polls import links_they_may_be_of
from detector.model.grouping import grouped
from detector.model.links import Side
from detector.model.port_names import device_key, same_device
from detector.ports.feed import current_tracks, decode_ledger

_TRACKS = select(feeds.c.id, feeds.c.ledger, feeds.c.tracks)
_FEEDS_AT_ONCE = 200
_LINKS_AT_ONCE = 2000
_MOST_ROWS_A_DAY = 12
_AROUND_REPAIR = timedelta(hours=6)


class ListedPort(Struct, frozen=True, kw_only=True):
    device: str
    port: str
    source: str
    guid: str | None
    aliases: tuple[str, ...]
    link: str | None
    end: Side | None
    problem: str | None
    """Why it matches no link."""
    up: bool | None
    seen_at: datetime | None


def list_ports(connection: Connection, device: str | None = None, unmatched: bool = False) -> Iterator[ListedPort]:
    named = select(feeds.c.id).order_by(feeds.c.device, feeds.c.source)
    if device is not None:
        named = named.where(feeds.c.device_key == device_key(device))
    last_line = select(func.max(log_events.c.at)).where(log_events.c.port_id == ports.c.id).scalar_subquery()
    query = select(ports, feeds.c.device, feeds.c.source, links.c.name, last_line.label("last_line"))
    query = query.select_from(ports.join(feeds).outerjoin(links))
    query = query.where(ports.c.problem.is_not(None) | (False if unmatched else ports.c.link_id.is_not(None)))
    for ids in chunked(connection.scalars(named).all(), _FEEDS_AT_ONCE):
        rows = list(rows_in(connection, query, ports.c.feed_id, ids))
        keys = grouped((row.feed_id, row.key) for row in rows)
        tracks = {
            feed_id: current_tracks(packed, decode_ledger(ledger), keys[feed_id])
            for feed_id, ledger, packed in rows_in(connection, _TRACKS, feeds.c.id, keys)
        }
        for row in sorted(rows, key=lambda row: (row.device, row.source, len(row.port), row.port)):
            track = tracks[row.feed_id].get(row.key)
            yield ListedPort(
                device=row.device,
                port=row.port,
                source=row.source,
                guid=row.guid,
                aliases=row.aliases,
                link=row.name,
                end=Side(row.side) if row.side else None,
                problem=row.problem,
                up=track.health.up if track else None,
                seen_at=track.seen_at if track else row.last_line,
            )


def forget_device(connection: Connection, device: str, source: str | None = None) -> tuple[int, set[int]]:
    """Deletes all that was reported of the device. Returns the number of its ports, and the links to reassess."""
    named = select(feeds.c.id, feeds.c.device, feeds.c.source).where(feeds.c.device_key == device_key(device))
    ids = [
        row.id for row in connection.execute(named) if same_device(row.device, device) and source in (None, row.source)
    ]
    lock_feeds(connection, ids)
    hold_port_names(connection)
    rows = connection.execute(select(ports).where(ports.c.feed_id.in_(ids))).all()
    in_doubt = links_they_may_be_of(connection, {(row.feed_id, row.port) for row in rows if row.errors_at})
    port_ids = select(ports.c.id).where(ports.c.feed_id.in_(ids))
    for table in (port_history, log_events):
        connection.execute(delete(table).where(table.c.port_id.in_(port_ids)))
    for table in (recent_polls, checkpoints, buckets, ports):
        connection.execute(delete(table).where(table.c.feed_id.in_(ids)))
    connection.execute(delete(feeds).where(feeds.c.id.in_(ids)))
    return len(rows), in_doubt | {row.link_id for row in rows if row.link_id}


def prune_ports(connection: Connection, before: datetime) -> int:
    """Deletes older log lines and history, but keeps each port's health as of then and the row of its reference."""
    old = port_history.c.at < before
    newest = select(port_history.c.port_id, func.max(port_history.c.at).label("at")).where(old)
    newest = newest.group_by(port_history.c.port_id).having(func.count() > 1)
    until = {row.port_id: row.at for row in connection.execute(newest)}
    anchors = _anchors_of_ports(connection, until)
    deleted = connection.execute(delete(log_events).where(log_events.c.at < before)).rowcount
    if until:
        statement = delete(port_history).where(
            port_history.c.port_id == bindparam("port"),
            port_history.c.at < bindparam("until"),
            port_history.c.at != bindparam("anchor"),
        )
        rows = [{"port": port_id, "until": at, "anchor": anchors.get(port_id, at)} for port_id, at in until.items()]
        deleted += connection.execute(statement, rows).rowcount
    return deleted


def thin_history(connection: Connection, before: datetime) -> int:
    """Thins each older day on which a port kept changing to its first and last rows, which hold its totals.

    It also keeps the row of a link's reference, the days around a repair, and all that version 1 stored.
    """
    port_id, at = port_history.c.port_id, port_history.c.at
    days = select(port_id, func.min(at).label("first_at"), func.max(at).label("last_at")).where(at < before)
    crowded = days.group_by(port_id, func.date(at)).having(func.count() > _MOST_ROWS_A_DAY)
    found = connection.execute(crowded).all()
    ids = {day.port_id for day in found}
    anchors, repaired = _anchors_of_ports(connection, ids), defaultdict(list)
    of_ports = select(ports.c.id, repairs.c.at).join(repairs, repairs.c.link_id == ports.c.link_id)
    for row in rows_in(connection, of_ports, ports.c.id, ids):
        repaired[row.id].append(row.at)
    ledgers = rows_in(connection, select(ports.c.id, feeds.c.ledger).join(feeds), ports.c.id, ids)
    upgraded = {row.id: decode_ledger(row.ledger).upgraded_at for row in ledgers}
    rows = [
        {"port": id_, "first": max(first, upgraded[id_] or first), "last": last, "anchor": anchors.get(id_, last)}
        for id_, first, last in found
        if not any(first - _AROUND_REPAIR < each < last + _AROUND_REPAIR for each in repaired[id_])
    ]
    statement = delete(port_history).where(
        port_id == bindparam("port"), at > bindparam("first"), at < bindparam("last"), at != bindparam("anchor")
    )
    return connection.execute(statement, rows).rowcount if rows else 0


def _anchors_of_ports(connection: Connection, port_ids: Iterable[int]) -> dict[int, datetime]:
    of_ports = rows_in(connection, select(ports.c.link_id), ports.c.id, port_ids)
    anchors: dict[int, datetime] = {}
    for ids in chunked({row.link_id for row in of_ports if row.link_id}, _LINKS_AT_ONCE):
        anchors |= anchor_times(connection, ids)
    return anchors
