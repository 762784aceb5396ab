"""Feeds (one source's view of one device), their recent polls, their checkpoints and their ports."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime

from msgspec import Struct
from sqlalchemy import Connection, bindparam, delete, select

from baseline_store.db.bulk import insert_new, is_in, rows_in, update_by_id, upsert
from baseline_store.samples.port_names import hold_port_names, match_devices
from baseline_store.samples.tables import checkpoints, feeds, port_history, ports, recent_polls
from detector.model.columns import PollColumns, port_states, to_columns, unpack
from detector.model.errors import InputError
from detector.model.port_names import device_key
from detector.model.samples import PortSample
from detector.ports.matching import SeenPort

FeedName = tuple[str, str]
"""The source, and the device's full name."""
PollKey = tuple[datetime, int]
"""A poll's time, and a digest of its samples."""

_NAMES = select(feeds.c.id, feeds.c.source, feeds.c.device)
_LOCKED = select(feeds.c.id, feeds.c.ledger).order_by(feeds.c.id).with_for_update(key_share=True)
_TRACKS = select(feeds.c.id, feeds.c.tracks)


class StoredPort(Struct, frozen=True, gc=False):
    id: int
    link_id: int | None
    problem: str | None


def ensure_feeds(connection: Connection, names: Collection[FeedName]) -> dict[FeedName, int]:
    def look_up(wanted: Collection[FeedName]) -> dict[FeedName, int]:
        rows = rows_in(connection, _NAMES, feeds.c.device_key, (device_key(device) for _, device in wanted))
        return {(source, device): feed_id for feed_id, source, device in rows if (source, device) in wanted}

    ids = look_up(names)
    if missing := set(names) - ids.keys():
        rows = [{"source": source, "device": name, "device_key": device_key(name)} for source, name in sorted(missing)]
        insert_new(connection, feeds, rows)
        ids |= look_up(missing)
    return ids


def lock_feeds(connection: Connection, ids: Iterable[int]) -> dict[int, bytes | None]:
    """Locks the feeds, and returns their packed ledgers by id."""
    return {row[0]: row[1] for row in rows_in(connection, _LOCKED, feeds.c.id, ids)}


def stored_tracks(connection: Connection, ids: Iterable[int]) -> dict[int, bytes | None]:
    return {row.id: row.tracks for row in rows_in(connection, _TRACKS, feeds.c.id, ids)}


def save_feeds(connection: Connection, states: Sequence[tuple[int, bytes, bytes | None, datetime | None]]) -> None:
    """Stores feeds, each given as its id, its ledger, its tracks if they changed, and when it goes stale."""
    update_by_id(connection, feeds, {id_: {"ledger": ledger, "stale_at": at} for id_, ledger, _, at in states})
    update_by_id(connection, feeds, {id_: {"tracks": tracks} for id_, _, tracks, _ in states if tracks})


def set_replay_time(connection: Connection, ids: Iterable[int], at: datetime | None) -> None:
    update_by_id(connection, feeds, {feed_id: {"replay_at": at} for feed_id in ids})


def polls_after(
    connection: Connection, starts: Mapping[int, datetime | None], before: datetime | None = None
) -> dict[int, dict[PollKey, PollColumns]]:
    """Each feed's recent polls after its time in `starts`, or all of them where that is None."""
    found: dict[int, dict[PollKey, PollColumns]] = {}
    # A site's devices are polled together, so one start that covers all of theirs adds little else.
    query, times = select(recent_polls), list(filter(None, starts.values()))
    if times and len(times) == len(starts):
        query = query.where(recent_polls.c.at > min(times))
    if before:
        query = query.where(recent_polls.c.at < before)
    for feed_id, at, digest, packed in rows_in(connection, query, recent_polls.c.feed_id, starts):
        if (start := starts[feed_id]) is None or at > start:
            found.setdefault(feed_id, {})[at, digest] = stored_columns(packed)
    return found


def take_polls(connection: Connection, feed_ids: list[int], until: datetime) -> dict[int, dict[PollKey, PollColumns]]:
    """Deletes these feeds' recent polls up to that time, and returns them."""
    taken = delete(recent_polls).where(is_in(connection, recent_polls.c.feed_id, feed_ids), recent_polls.c.at <= until)
    found: dict[int, dict[PollKey, PollColumns]] = {feed_id: {} for feed_id in feed_ids}
    for feed_id, at, digest, packed in connection.execute(taken.returning(recent_polls)).all():
        found[feed_id][at, digest] = stored_columns(packed)
    return found


def stored_columns(packed: bytes) -> PollColumns:
    try:
        return unpack(packed)
    except InputError:
        # Version 1 stored the samples themselves.
        return to_columns(port_states(zlib.decompress(packed)))


def keep_polls(connection: Connection, polls: Iterable[tuple[int, PollKey, bytes]]) -> None:
    """Stores recent polls, each given as its feed's id, its key and its packed columns."""
    rows = [
        {"feed_id": feed_id, "at": at, "digest": digest, "samples": samples} for feed_id, (at, digest), samples in polls
    ]
    insert_new(connection, recent_polls, rows)


def save_checkpoints(
    connection: Connection, changes: Mapping[int, tuple[Collection[datetime], Mapping[datetime, bytes]]]
) -> None:
    """For each feed, deletes the checkpoints whose times are not listed, and stores the new ones' tracks."""
    stored = rows_in(connection, select(checkpoints.c.feed_id, checkpoints.c.at), checkpoints.c.feed_id, changes)
    if old := [{"feed": feed_id, "old_at": at} for feed_id, at in stored if at not in changes[feed_id][0]]:
        is_old = checkpoints.c.feed_id == bindparam("feed"), checkpoints.c.at == bindparam("old_at")
        connection.execute(delete(checkpoints).where(*is_old), old)
    new = [
        {"feed_id": id_, "at": at, "tracks": tracks} for id_, (_, own) in changes.items() for at, tracks in own.items()
    ]
    upsert(connection, checkpoints, new)


def checkpoint_at(connection: Connection, feed_id: int, at: datetime | None) -> bytes | None:
    query = select(checkpoints.c.tracks).where(checkpoints.c.feed_id == feed_id, checkpoints.c.at == at)
    return connection.execute(query).scalar_one() if at else None


def drop_history(connection: Connection, feed_id: int, start: datetime) -> None:
    own = port_history.c.port_id.in_(select(ports.c.id).where(ports.c.feed_id == feed_id))
    connection.execute(delete(port_history).where(own, port_history.c.at >= start))


def name_ports(connection: Connection, named: Sequence[tuple[int, str, PortSample]]) -> set[int]:
    """Stores new or renamed ports, each given as feed id, key and sample. Returns the links whose ports changed."""
    if not named:
        return set()
    hold_port_names(connection)
    names = {id_: name for id_, *name in rows_in(connection, _NAMES, feeds.c.id, (feed_id for feed_id, _, _ in named))}
    known, new, renamed = ports_of_feeds(connection, names), {}, {}
    for feed_id, key, sample in named:
        if port := known[feed_id].get(key):
            renamed[port.id] = {"aliases": sample.aliases}
        else:
            source, device = names[feed_id]
            new[feed_id, key] = SeenPort(source, device, sample.port, sample.number, sample.guid, sample.aliases)
    update_by_id(connection, ports, renamed)
    return match_devices(connection, {device_key(device) for _, device in names.values()}, new=new)


def ports_of_feeds(connection: Connection, feed_ids: Iterable[int]) -> defaultdict[int, dict[str, StoredPort]]:
    """The feeds' ports, by feed id and then by key."""
    found: defaultdict[int, dict[str, StoredPort]] = defaultdict(dict)
    query = select(ports.c.feed_id, ports.c.key, ports.c.id, ports.c.link_id, ports.c.problem)
    for feed_id, key, port_id, link_id, problem in rows_in(connection, query, ports.c.feed_id, feed_ids):
        found[feed_id][key] = StoredPort(port_id, link_id, problem)
    return found


def unmatched_keys(connection: Connection, feed_ids: Iterable[int]) -> dict[int, set[str]]:
    found = defaultdict(set)
    query = select(ports.c.feed_id, ports.c.key).where(ports.c.link_id.is_(None))
    for feed_id, key in rows_in(connection, query, ports.c.feed_id, feed_ids):
        found[feed_id].add(key)
    return dict(found)
