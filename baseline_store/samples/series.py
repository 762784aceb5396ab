"""Each feed's polls by the hour and by the day, and the series of links' ports that they hold."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import datetime, timedelta

from sqlalchemy import Connection, bindparam, delete, select

from baseline_store.db.bulk import chunked, rows_in, upsert
from baseline_store.samples.evidence import PortRow, ports_of_links
from baseline_store.samples.feeds import PollKey, polls_after, stored_tracks, take_polls
from baseline_store.samples.tables import buckets
from detector.model.columns import PollColumns
from detector.model.links import Side
from detector.model.samples import PowerUnit
from detector.model.series import PortSeries, Resolution
from detector.ports.buckets import (
    Bucket,
    PollId,
    bucket_start_s,
    by_bucket,
    decode_bucket,
    encode_bucket,
    hour_bit,
    microseconds,
    poll_ids,
    summarise,
)
from detector.ports.feed import decode_tracks
from detector.ports.matching import LOG_SOURCE
from detector.ports.series import CONGESTION_WINDOW, congested_ports, port_series

HOURS_KEPT = timedelta(days=35)
_HISTORY_ARRIVES_WITHIN = timedelta(days=1)
"""An old hour stays this long after it was written, so that the rest of its polls can follow."""
_FEEDS_AT_ONCE = 20

_OLD_HOURS = delete(buckets).where(
    buckets.c.feed_id == bindparam("feed"),
    buckets.c.length_s == Resolution.HOUR.value,
    buckets.c.start_s < bindparam("before_s"),
    buckets.c.written_at < bindparam("written_before"),
)


def settle_polls(connection: Connection, until: Mapping[int, datetime], now: datetime) -> None:
    """Moves each feed's recent polls, up to its time in `until`, into its buckets."""
    for at in set(until.values()):
        for feed_ids in chunked((feed_id for feed_id in until if until[feed_id] == at), _FEEDS_AT_ONCE):
            taken = take_polls(connection, feed_ids, at)
            add_to_buckets(connection, {feed_id: _by_id(polls) for feed_id, polls in taken.items()}, now)


def add_to_buckets(
    connection: Connection, polls: Mapping[int, Mapping[PollId, PollColumns]], now: datetime
) -> dict[int, set[PollId]]:
    """Adds polls to their feeds' hour and day buckets, and returns the new ones. The caller has locked the feeds."""
    added: dict[int, set[PollId]] = {feed_id: set() for feed_id in polls}
    for feed_ids in chunked(polls, _FEEDS_AT_ONCE):
        hours = {feed_id: by_bucket(polls[feed_id], Resolution.HOUR) for feed_id in feed_ids}
        stored, changed, opened = _buckets_of_hours(connection, hours), {}, set()
        for feed_id in feed_ids:
            for start_s, given in sorted(hours[feed_id].items()):
                time_us = next(iter(given))[0]
                keys = [(feed_id, each, bucket_start_s(time_us, each)) for each in Resolution]
                hour, day = (stored.setdefault(key, Bucket()) for key in keys)
                is_held: Callable[[PollId], bool] = hour.polls.__contains__
                if not hour.polls and day.hours & hour_bit(time_us):
                    # The hour has expired, so only its day is left to take the polls and to tell a repeat.
                    keys, is_held = keys[1:], day.may_hold
                if not (new := {key: poll for key, poll in given.items() if not is_held(key)}):
                    continue
                if not hour.polls and start_s > (now - HOURS_KEPT).timestamp():
                    opened.add(feed_id)
                summary = summarise(new, hour.polls)
                for key in keys:
                    stored[key].add(new, summary, key[1])
                    changed[key] = stored[key]
                added[feed_id] |= new.keys()
        rows = [
            {"feed_id": id_, "length_s": length.value, "start_s": start, "written_at": now, "data": encode_bucket(each)}
            for (id_, length, start), each in changed.items()
        ]
        upsert(connection, buckets, rows)
        _expire_hours(connection, opened, now)
    return added


def settled_buckets(connection: Connection, feed_id: int) -> Iterator[Bucket]:
    """Yields a bucket for each of the feed's days, oldest first, with the polls of its hours where those are kept."""
    query = select(buckets.c.length_s, buckets.c.start_s, buckets.c.data).where(buckets.c.feed_id == feed_id)
    rows = connection.execute(query.order_by(buckets.c.start_s)).all()
    by_day: defaultdict[int, list[tuple[int, bytes]]] = defaultdict(list)
    for length_s, start_s, data in rows:
        by_day[start_s // Resolution.DAY].append((length_s, data))
    for parts in by_day.values():
        day = Bucket()
        # An hour comes after its day, and has all that the day has of it.
        for _, data in sorted(parts, key=lambda part: -part[0]):
            day.polls |= decode_bucket(data).polls
        yield day


def load_series(
    connection: Connection,
    link_ids: Iterable[int],
    resolution: Resolution = Resolution.HOUR,
    since: datetime | None = None,
    until: datetime | None = None,
) -> dict[int, list[PortSeries]]:
    """By link, a series for each end and source, from the bucket that holds `since` to that of `until`.

    A device's ports are stored together, so ask for many links at once.
    """
    found = defaultdict(list)
    for rows, held in _buckets_of_links(connection, link_ids, resolution, since, until):
        in_dbm: set[str] = set()
        if any(series_key.is_read_as_mw for each in held if each.summary for series_key in each.summary.series_keys):
            tracks = decode_tracks(stored_tracks(connection, [rows[0].feed_id])[rows[0].feed_id])
            in_dbm = {key for key, track in tracks.items() if track.health.power_unit is PowerUnit.DBM}
        series = port_series(held, rows[0].source, {row.key: Side(row.side) for row in rows}, in_dbm)
        for row in rows:
            if row.key in series:
                found[row.link_id].append(series[row.key])
    return {link_id: sorted(each, key=lambda one: (one.side, one.source)) for link_id, each in found.items()}


def congested_links(connection: Connection, link_ids: Iterable[int], until: datetime) -> set[int]:
    found = set()
    for rows, held in _buckets_of_links(connection, link_ids, Resolution.HOUR, until - CONGESTION_WINDOW, until):
        keys = congested_ports(held, {row.key for row in rows}, until)
        found |= {row.link_id for row in rows if row.key in keys}
    return found


def _by_id(polls: Mapping[PollKey, PollColumns]) -> dict[PollId, PollColumns]:
    timed = [(at, polls[at, digest]) for at, digest in sorted(polls)]
    return {poll_id: poll for poll_id, (_, poll) in zip(poll_ids(timed), timed, strict=True)}


def _buckets_of_hours(
    connection: Connection, hours: Mapping[int, Collection[int]]
) -> dict[tuple[int, Resolution, int], Bucket]:
    """The stored buckets of these feeds' hours, and of the days that hold them."""
    keys = {
        (feed_id, length.value, start_s - start_s % length)
        for feed_id, starts in hours.items()
        for start_s in starts
        for length in Resolution
    }
    query = select(buckets).where(
        buckets.c.length_s.in_([each.value for each in Resolution]), buckets.c.feed_id.in_(hours)
    )
    rows = rows_in(connection, query, buckets.c.start_s, (start_s for *_, start_s in keys))
    rows = (row for row in rows if (row.feed_id, row.length_s, row.start_s) in keys)
    return {(row.feed_id, Resolution(row.length_s), row.start_s): decode_bucket(row.data) for row in rows}


def _expire_hours(connection: Connection, feed_ids: Iterable[int], now: datetime) -> None:
    """Deletes these feeds' oldest hours. It runs as they gain new ones, so nothing has to be scheduled."""
    before_s = bucket_start_s(microseconds(now - HOURS_KEPT), Resolution.HOUR)
    limits = {"before_s": before_s, "written_before": now - _HISTORY_ARRIVES_WITHIN}
    if rows := [{"feed": feed_id, **limits} for feed_id in sorted(feed_ids)]:
        connection.execute(_OLD_HOURS, rows)


def _buckets_of_links(
    connection: Connection,
    link_ids: Iterable[int],
    resolution: Resolution,
    since: datetime | None,
    until: datetime | None,
) -> Iterator[tuple[list[PortRow], list[Bucket]]]:
    """For each feed, its ports on these links and its buckets, with the polls of the lateness window added."""
    by_feed = defaultdict(list)
    for row in ports_of_links(connection, link_ids):
        if row.source != LOG_SOURCE:
            by_feed[row.feed_id].append(row)
    first_s = bucket_start_s(microseconds(since), resolution) if since else -(2**62)
    last_s = int(until.timestamp()) if until else 2**62
    last_poll_at = until and until + timedelta(seconds=resolution - last_s % resolution)
    query = select(buckets.c.feed_id, buckets.c.start_s, buckets.c.data)
    query = query.where(buckets.c.length_s == resolution.value, buckets.c.start_s.between(first_s, last_s))
    for feed_ids in chunked(sorted(by_feed), _FEEDS_AT_ONCE):
        # These are read first. A poll that a worker settles meanwhile is then read twice, and not missed.
        recent = polls_after(connection, dict.fromkeys(feed_ids), last_poll_at)
        packed: defaultdict[int, dict[int, bytes]] = defaultdict(dict)
        for feed_id, start_s, data in rows_in(connection, query, buckets.c.feed_id, feed_ids):
            packed[feed_id][start_s] = data
        for feed_id in feed_ids:
            # Only the newest can gain polls below.
            newest_s = max(packed[feed_id], default=0)
            held = {start_s: decode_bucket(data, start_s < newest_s) for start_s, data in packed[feed_id].items()}
            settled_us = max((max(each.polls)[0] for each in held.values()), default=-(2**62))
            unsettled = {key: poll for key, poll in _by_id(recent.get(feed_id, {})).items() if key[0] > settled_us}
            for start_s, new in by_bucket(unsettled, resolution).items():
                if first_s <= start_s <= last_s:
                    held.setdefault(start_s, Bucket()).add(new, summarise(new), resolution)
            yield by_feed[feed_id], [held[start_s] for start_s in sorted(held)]
