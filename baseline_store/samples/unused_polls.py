"""Samples that reach no link: polls that are refused or match nothing, and errors at unmatched ports."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta

from msgspec.structs import asdict
from sqlalchemy import Connection, bindparam, delete, exists, select

from baseline_store.db.bulk import as_record, rows_in, update_by_id, upsert
from baseline_store.samples.tables import feeds, link_names, ports, unused_polls
from detector.model.links import Side
from detector.model.port_names import device_key, may_be_port, may_be_renumbered, same_device
from detector.model.unused_polls import LAPSES_AFTER, PollProblem, UnmatchedErrors, UnusedPolls, is_unmapped
from detector.ports.matching import LOG_SOURCE

_PORTS = select(ports.c.id, ports.c.feed_id, ports.c.port, ports.c.errors_at)
_IS_REFUSED = unused_polls.c.problem != PollProblem.UNMATCHED.value


def unused_polls_of(connection: Connection, devices: Iterable[str]) -> list[UnusedPolls]:
    rows = rows_in(connection, select(unused_polls), unused_polls.c.device_key, map(device_key, devices))
    return [as_record(row, UnusedPolls) for row in rows]


def save_unused_polls(connection: Connection, runs: Sequence[UnusedPolls], ended: Sequence[UnusedPolls]) -> None:
    upsert(connection, unused_polls, [_row(run) for run in runs])
    if ended:
        statement = delete(unused_polls).where(*(key == bindparam(key.name) for key in unused_polls.primary_key))
        connection.execute(statement, [_row(run) for run in ended])


def forget_unused_polls(connection: Connection, device: str, source: str | None) -> list[UnusedPolls]:
    known = unused_polls_of(connection, [device])
    ended = [run for run in known if same_device(run.device, device) and source in (None, run.source)]
    save_unused_polls(connection, [], ended)
    return ended


def links_of_devices(connection: Connection, devices: Collection[str]) -> set[int]:
    rows = rows_in(connection, select(link_names), link_names.c.device_key, map(device_key, devices))
    return {row.link_id for row in rows}


def refused_by_link(
    connection: Connection, link_ids: Iterable[int]
) -> defaultdict[int, list[tuple[Side, UnusedPolls]]]:
    """Each link's lasting runs of refused polls. They match by device name, as a feed never accepted has no ports."""
    found: defaultdict[int, list[tuple[Side, UnusedPolls]]] = defaultdict(list)
    if not connection.scalar(select(exists().where(_IS_REFUSED))):
        return found
    query = select(unused_polls, link_names.c.link_id, link_names.c.side, link_names.c.device.label("mapped"))
    query = query.join_from(link_names, unused_polls, link_names.c.device_key == unused_polls.c.device_key)
    query = query.where(_IS_REFUSED).distinct().order_by(unused_polls.c.source)
    for row in rows_in(connection, query, link_names.c.link_id, link_ids):
        if (run := as_record(row, UnusedPolls)).is_lasting and same_device(row.mapped, run.device):
            found[row.link_id].append((Side(row.side), run))
    return found


def unheard_devices(connection: Connection, now: datetime, unmapped: Collection[str]) -> list[UnusedPolls]:
    """One run for each device and problem that goes on now, the oldest first. `unmapped` are patterns to leave out."""
    query = select(unused_polls).where(unused_polls.c.last_at > now - LAPSES_AFTER)
    runs = [
        run
        for row in connection.execute(query.order_by(unused_polls.c.first_at, unused_polls.c.device))
        if (run := as_record(row, UnusedPolls)).is_lasting and not is_unmapped(run.device, unmapped)
    ]
    # Another source may report the device's mapped ports, or an alias may have been given since the last poll.
    matched = select(feeds.c.device_key, feeds.c.device).join(ports).distinct()
    matched = matched.where(ports.c.link_id.is_not(None), feeds.c.source != LOG_SOURCE)
    heard = defaultdict(list)
    for key, device in rows_in(connection, matched, feeds.c.device_key, (device_key(run.device) for run in runs)):
        heard[key].append(device)
    unheard: dict[tuple[str, PollProblem], UnusedPolls] = {}
    for run in runs:
        is_heard = any(same_device(run.device, device) for device in heard[device_key(run.device)])
        if run.problem is not PollProblem.UNMATCHED or not is_heard:
            unheard.setdefault((run.device, run.problem), run)
    return list(unheard.values())


def _row(run: UnusedPolls) -> dict[str, object]:
    return asdict(run) | {"problem": run.problem.value, "device_key": device_key(run.device)}


def note_unmatched_errors(connection: Connection, last_at: Mapping[int, datetime], window: timedelta) -> set[int]:
    """Stores the time of each unmatched port's last error, given by port id. Returns the links to reassess."""
    rows = [
        row
        for row in rows_in(connection, _PORTS, ports.c.id, last_at)
        if not row.errors_at or row.errors_at < last_at[row.id]
    ]
    update_by_id(connection, ports, {row.id: {"errors_at": last_at[row.id]} for row in rows})
    # Only errors that have just begun count: a link is reassessed anyway when earlier ones leave the window.
    begun = [row for row in rows if not row.errors_at or row.errors_at <= last_at[row.id] - window / 2]
    return links_they_may_be_of(connection, {(row.feed_id, row.port) for row in begun})


def links_they_may_be_of(connection: Connection, unmatched: Collection[tuple[int, str]]) -> set[int]:
    """The links with an end that nothing reports on, and that may be one of these ports, each by feed and name."""
    if not unmatched:
        return set()
    reports = select(ports.c.id).join(feeds).where(feeds.c.source != LOG_SOURCE)
    is_reported = reports.where(ports.c.link_id == link_names.c.link_id, ports.c.side == link_names.c.side).exists()
    ends = select(link_names.c.link_id, link_names.c.device_key, link_names.c.port).where(~is_reported)
    query = select(feeds.c.id, feeds.c.device_key)
    devices = {row.id: row.device_key for row in rows_in(connection, query, feeds.c.id, dict(unmatched))}
    names, by_device = {name for _, name in unmatched}, defaultdict(set)
    for feed_id, name in unmatched:
        by_device[devices[feed_id]].add(name)
    return {
        link_id
        for link_id, device, port in connection.execute(ends)
        if any(may_be_port(name, port) for name in names)
        or any(may_be_renumbered(name, port) for name in by_device.get(device, ()))
    }


def unmatched_errors(connection: Connection, since: datetime) -> tuple[UnmatchedErrors, ...]:
    """The ports that match no link and have had errors since then, newest first."""
    is_mapped = exists().where(link_names.c.device_key == feeds.c.device_key)
    query = select(feeds.c.device, ports.c.port, ports.c.errors_at, is_mapped).join(feeds)
    query = query.where(ports.c.errors_at > since, ports.c.link_id.is_(None))
    return tuple(
        UnmatchedErrors(*row) for row in connection.execute(query.order_by(ports.c.errors_at.desc(), ports.c.id))
    )
