"""Loading the port health and log events of many links at once, now or as of a past time."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache
from operator import itemgetter
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection, Row, select

from baseline_store.db.bulk import rows_in
from baseline_store.maintenance.windows import windows_by_link
from baseline_store.plant import tables
from baseline_store.plant.tables import NOT_RETIRED
from baseline_store.samples.feeds import stored_columns
from baseline_store.samples.log_events import newest_events
from baseline_store.samples.port_history import history_around
from baseline_store.samples.tables import STORED_SIDES, feeds, link_names, link_references, ports, recent_polls
from baseline_store.samples.unused_polls import refused_by_link, unmatched_errors
from detector.model.fabric_evidence import (
    FabricEvidence,
    LastPoll,
    LoggedEvent,
    Neighbour,
    PortEvidence,
    has_dropped,
    last_swap,
)
from detector.model.links import Link, Side
from detector.model.port_health import Moment
from detector.model.port_names import device_key, same_device
from detector.model.samples import PortSample
from detector.ports.bursts import KEPT_FOR
from detector.ports.feed import FeedLedger, current_tracks, decode_ledger
from detector.ports.history import choose_anchor, health_until, needs_anchor
from detector.ports.matching import LOG_SOURCE
from detector.ports.track import track_key

PortRow = Row[*tuple[Any, ...]]
LinkPorts = defaultdict[int, dict[int, PortEvidence]]
"""Each port's evidence, by link id and then by port id."""

_PORTS = select(ports.c.id, ports.c.feed_id, ports.c.key, ports.c.link_id, ports.c.side, feeds.c.source).join(feeds)
_NEWEST_POLL = select(recent_polls.c.samples).where(recent_polls.c.feed_id == feeds.c.id)
_NEWEST_POLL = _NEWEST_POLL.order_by(recent_polls.c.at.desc(), recent_polls.c.digest.desc()).limit(1)
_FEEDS = select(feeds.c.id, feeds.c.ledger, feeds.c.tracks, _NEWEST_POLL.scalar_subquery())
_REFERENCES = select(link_references).where(link_references.c.at.is_not(None))
_ROWS_AFTER_REFERENCE = 8
"""How many rows of history to search for settled levels. A swap first shows no module, no light and training."""
_WINDOWS_BACK = KEPT_FOR + timedelta(days=1)


def load_fabric_evidence(
    connection: Connection, links: Sequence[Link], now: datetime, until: Mapping[int, datetime] | None = None
) -> dict[int, FabricEvidence]:
    """Each link's evidence, by link id. A link that has a time in `until` gets only what had happened by then."""
    until, link_ids = until or {}, [link.id for link in links]
    rows = ports_of_links(connection, link_ids)
    stored = _StoredPorts(connection, rows, until.values())
    seen = {link_id: stored.of_link(link_id, until.get(link_id)) for link_id in link_ids}
    references, rate_references = _reference_times(connection, link_ids)
    _set_anchors(connection, seen, references)
    events = _load_events(connection, links, rows, until)
    troubled = [link for link in links if link.id in events or any(map(_has_had_trouble, seen[link.id].values()))]
    neighbours = _load_neighbours(connection, [link for link in troubled if has_dropped(seen[link.id].values())], until)
    oldest = min([now, *until.values(), *(port.seen_at for link in troubled for port in seen[link.id].values())])
    windows = windows_by_link(connection, [link.id for link in troubled], oldest - _WINDOWS_BACK)
    refused = {
        link_id: [(side, run) for side, run in runs if run.first_at <= until.get(link_id, run.first_at)]
        for link_id, runs in refused_by_link(connection, link_ids).items()
    }
    unmatched = () if until else unmatched_errors(connection, now - KEPT_FOR)
    return {
        link_id: FabricEvidence(
            ports=tuple(link_ports.values()),
            events=tuple(events.get(link_id, ())),
            reference_at=references.get(link_id),
            rate_reference_at=rate_references.get(link_id),
            refused=tuple(refused.get(link_id, ())),
            unmatched=unmatched,
            windows=tuple(windows.get(link_id, ())),
            neighbours=tuple(neighbours.get(link_id, ())),
        )
        for link_id, link_ports in seen.items()
    }


def load_port_evidence(connection: Connection, link_ids: Collection[int]) -> dict[int, FabricEvidence]:
    """Like `load_fabric_evidence`, but with only the ports and the reference time, as a series needs no more."""
    seen, (references, _) = load_ports(connection, link_ids), _reference_times(connection, link_ids)
    _set_anchors(connection, seen, references)
    return {id_: FabricEvidence(ports=tuple(seen[id_].values()), reference_at=references.get(id_)) for id_ in link_ids}


def _has_had_trouble(port: PortEvidence) -> bool:
    return bool(port.health.bursts or port.health.earlier_bursts or port.health.down_since or port.health.up is False)


def ports_of_links(connection: Connection, link_ids: Iterable[int]) -> list[PortRow]:
    return list(rows_in(connection, _PORTS, ports.c.link_id, link_ids))


def load_ports(connection: Connection, link_ids: Iterable[int]) -> LinkPorts:
    return _StoredPorts(connection, ports_of_links(connection, link_ids)).present


def last_polls(connection: Connection, link_ids: Iterable[int], stale_before: datetime) -> dict[int, list[LastPoll]]:
    """When each link's ports were last polled, by their feeds' times. A port left out of recent polls still counts."""
    query = select(ports.c.link_id, ports.c.side, ports.c.feed_id)
    rows = list(rows_in(connection, query, ports.c.link_id, link_ids))
    query = select(feeds.c.id, feeds.c.source, feeds.c.ledger).where(feeds.c.source != LOG_SOURCE)
    polled = {
        feed_id: (at, source, at <= stale_before)
        for feed_id, source, ledger in rows_in(connection, query, feeds.c.id, (feed_id for _, _, feed_id in rows))
        if (at := decode_ledger(ledger).seen_at)
    }
    found = defaultdict(list)
    for link_id, side, feed_id in rows:
        if feed_id in polled:
            found[link_id].append(LastPoll(STORED_SIDES[side], *polled[feed_id]))
    return found


class _StoredPorts:
    """Ports as they are now, with enough of their history to give them as of any of the stated times."""

    def __init__(self, connection: Connection, rows: Sequence[PortRow], times: Collection[datetime] = ()) -> None:
        self.present: LinkPorts = defaultdict(dict)
        self._ledgers: dict[int, FeedLedger] = {}
        by_feed = defaultdict(list)
        for port_id, feed_id, key, link_id, side, source in rows:
            if source != LOG_SOURCE:
                by_feed[feed_id].append((side, source, key, port_id, link_id))
        found = []
        for feed_id, stored, tracks, newest in rows_in(connection, _FEEDS, feeds.c.id, by_feed):
            ledger = decode_ledger(stored)
            own = current_tracks(tracks, ledger, [key for _, _, key, _, _ in by_feed[feed_id]])
            samples = _samples_in(newest, {key for key, track in own.items() if not track.sample})
            for side, source, key, port_id, link_id in by_feed[feed_id]:
                track, self._ledgers[port_id] = own[key], ledger
                port = PortEvidence(
                    side=STORED_SIDES[side],
                    source=source,
                    health=track.health,
                    seen_at=track.seen_at,
                    first_at=track.first_at,
                    counted_at=track.counted_at,
                    light_at=track.light_at,
                    undated_errors=track.undated_errors,
                    state_at=track.state_read_at,
                    sample=track.sample or samples.get(key),
                    backfilled=ledger.backfilled,
                )
                found.append((side, source, key, port_id, link_id, port))
        for _, _, _, port_id, link_id, port in sorted(found):
            self.present[link_id][port_id] = port
        self._history: Mapping[int, list[Moment]] = {}
        if times:
            earliest = min(times)
            later = [port_id for _, _, _, port_id, _, port in found if port.seen_at > earliest]
            self._history = history_around(connection, later, earliest, max(times))

    def of_link(self, link_id: int, until: datetime | None) -> dict[int, PortEvidence]:
        if until is None:
            return self.present[link_id]
        begun = {id_: port for id_, port in self.present[link_id].items() if (port.first_at or until) <= until}
        sources = Counter(port.side for port in begun.values() if port.seen_at > until)
        past = {id_: self._as_of(id_, port, until, sources[port.side] == 1) for id_, port in begun.items()}
        return {port_id: port for port_id, port in past.items() if port}

    def _as_of(self, port_id: int, port: PortEvidence, until: datetime, is_only_source: bool) -> PortEvidence | None:
        if port.seen_at <= until:
            return port
        rows = self._history[port_id]
        if not (count := bisect_right(rows, until, key=itemgetter(0))):
            return None
        after = rows[count][1] if count < len(rows) else port.health
        health = health_until(rows[count - 1][1], after, until, is_only_source)
        seen_at = max([self._ledgers[port_id].seen_by(until), *(burst.end for burst in health.bursts)])
        counted_at, light_at, state_at = (
            at and min(at, seen_at) for at in (port.counted_at, port.light_at, port.state_at)
        )
        return replace(
            port,
            health=health,
            seen_at=seen_at,
            counted_at=counted_at,
            light_at=light_at,
            state_at=state_at,
            sample=None,
        )


def _samples_in(packed: bytes | None, keys: set[str]) -> dict[str, PortSample]:
    if packed is None or not keys:
        return {}
    poll = stored_columns(packed)
    wanted = [index for index, port in enumerate(poll.ports()) if track_key(port) in keys]
    return {track_key(sample): sample for sample in poll.samples(wanted)}


def _reference_times(connection: Connection, link_ids: Iterable[int]) -> tuple[dict[int, datetime], ...]:
    """By link, the time whose light and BER it is compared with, and the time from which its rates count."""
    rows = list(rows_in(connection, _REFERENCES, link_references.c.link_id, link_ids))
    return {row.link_id: row.at for row in rows}, {row.link_id: row.rate_at for row in rows}


def anchor_times(connection: Connection, link_ids: Collection[int]) -> dict[int, datetime]:
    """By port, the time of the row of history that its light is compared with, where that is not its first."""
    return _set_anchors(connection, load_ports(connection, link_ids), _reference_times(connection, link_ids)[0])


def _set_anchors(
    connection: Connection, seen: Mapping[int, dict[int, PortEvidence]], references: Mapping[int, datetime]
) -> dict[int, datetime]:
    """Sets each port's anchor, the row of history that its light is compared with, and returns their times by port."""
    wanted: defaultdict[tuple[datetime, bool], dict[int, int]] = defaultdict(dict)
    for link_id, link_ports in seen.items():
        swap = last_swap(link_ports.values(), references.get(link_id))
        if moment := swap.health.swapped_at if swap else references.get(link_id):
            for port_id, port in link_ports.items():
                if needs_anchor(port.health, moment):
                    wanted[moment, swap is not None][port_id] = link_id
    times = {}
    # Links leave burn-in by the thousand at one moment, and modules are swapped a few a day.
    for (moment, is_swap), link_of in wanted.items():
        for port_id, rows in history_around(connection, link_of, moment, following=_ROWS_AFTER_REFERENCE).items():
            if anchor := choose_anchor(rows, moment, is_swap):
                times[port_id], link_ports = anchor[0], seen[link_of[port_id]]
                link_ports[port_id] = replace(link_ports[port_id], anchor=anchor[1])
    return times


def _load_events(
    connection: Connection, links: Sequence[Link], rows: Sequence[PortRow], until: Mapping[int, datetime]
) -> dict[int, list[LoggedEvent]]:
    """Each link's log events, oldest first. Links that have none are left out."""
    ends = _ends_by_device(links)
    query = select(ports.c.id, feeds.c.device_key, feeds.c.device).join(feeds)
    query = query.where(feeds.c.source == LOG_SOURCE, ports.c.key == "", ports.c.link_id.is_(None))
    places = {id_: [(link_id, Side(side), True)] for id_, _, _, link_id, side, source in rows if source == LOG_SOURCE}
    for port_id, key, host in rows_in(connection, query, feeds.c.device_key, ends):
        places[port_id] = [(link_id, side, False) for link_id, side, device in ends[key] if same_device(device, host)]
    found: defaultdict[int, list[LoggedEvent]] = defaultdict(list)
    span = (min(until.values(), default=None), max(until.values(), default=None))
    for port_id, events in newest_events(connection, places, *span).items():
        for link_id, side, names_port in places[port_id]:
            found[link_id] += [
                LoggedEvent(side, each, names_port) for each in events if each.at <= until.get(link_id, each.at)
            ]
    return {
        id_: sorted(own, key=lambda each: (each.event.at, each.side, each.event.line)) for id_, own in found.items()
    }


def _load_neighbours(
    connection: Connection, links: Sequence[Link], until: Mapping[int, datetime]
) -> dict[int, list[Neighbour]]:
    ends = _ends_by_device(links)
    query = select(link_names, tables.links.c.trunk).join(tables.links)
    query = query.where(link_names.c.origin == "map", NOT_RETIRED)
    rows = list(rows_in(connection, query, link_names.c.device_key, ends))
    stored = _StoredPorts(connection, ports_of_links(connection, (row.link_id for row in rows)), until.values())

    @cache
    def split(link_id: int, side: str, at: datetime | None) -> tuple[tuple[PortEvidence, ...], ...]:
        seen = stored.of_link(link_id, at).values()
        return tuple(port for port in seen if port.side == side), tuple(port for port in seen if port.side != side)

    found = defaultdict(list)
    for row in rows:
        other_id, other_side, name, trunk = row.link_id, row.side, row.device, row.trunk
        for link_id, side, device in ends[row.device_key]:
            own, far = split(other_id, other_side, until.get(link_id))
            if other_id != link_id and (own or far) and same_device(name, device):
                found[link_id].append(Neighbour(side, trunk, own, far))
    return found


def _ends_by_device(links: Sequence[Link]) -> defaultdict[str, list[tuple[int, Side, str]]]:
    """Each end as its link's id, its side and its device's name."""
    ends = defaultdict(list)
    for link in links:
        for side, end in zip(STORED_SIDES.values(), (link.a, link.b), strict=True):
            if end:
                ends[device_key(end.device)].append((link.id, side, end.device))
    return ends
