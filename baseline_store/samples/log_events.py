"""Log lines that matter, each kept once."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

import msgspec
from sqlalchemy import Connection, func, select, true

from baseline_store.db.bulk import chunked, insert_new, rows_in
from baseline_store.samples.tables import feeds, log_events, ports
from detector.model.fabric_evidence import bears_on_links
from detector.model.samples import LogEvent

_NEWEST_A_PORT = 100
"""How many of a port's lines are loaded. A job's ranks all repeat a line, and a flapping port logs without end."""


def add_log_events(connection: Connection, events: Sequence[tuple[int, LogEvent]]) -> list[tuple[int, LogEvent]]:
    """Stores events, each given with its port's id, and returns those that were new."""
    keyed = {hashlib.sha256(msgspec.json.encode(event)).hexdigest()[:32]: (port_id, event) for port_id, event in events}
    for (known,) in rows_in(connection, select(log_events.c.fingerprint), log_events.c.fingerprint, list(keyed)):
        del keyed[known]
    rows = [
        {
            "fingerprint": key,
            "port_id": port_id,
            "at": event.at,
            "bears_on_links": bears_on_links(event),
            "event": event,
        }
        for key, (port_id, event) in sorted(keyed.items())
    ]
    insert_new(connection, log_events, rows)
    return list(keyed.values())


def newest_events(
    connection: Connection, port_ids: Collection[int], since: datetime | None, until: datetime | None
) -> dict[int, list[LogEvent]]:
    """By port, those that bear on links: the newest up to `since`, and all from then to `until`."""
    at, port_id = log_events.c.at, log_events.c.port_id
    rank = func.row_number().over(partition_by=port_id, order_by=(at.desc(), log_events.c.fingerprint)).label("rank")
    query = select(port_id, log_events.c.event).where(log_events.c.bears_on_links)
    found = defaultdict(list)
    for ids in chunked(sorted(port_ids)):
        ranked = query.add_columns(rank).where(port_id.in_(ids), at <= since if since else true()).subquery()
        for row in connection.execute(select(ranked).where(ranked.c.rank <= _NEWEST_A_PORT)):
            found[row.port_id].append(row.event)
    for row in rows_in(connection, query.where(at > since, at <= until), port_id, port_ids) if since else ():
        found[row.port_id].append(row.event)
    return dict(found)


def events_on_hosts(
    connection: Connection, device_keys: Iterable[str], start: datetime, end: datetime
) -> list[LogEvent]:
    query = (
        select(log_events.c.event)
        .select_from(log_events.join(ports).join(feeds))
        .where(log_events.c.at.between(start, end))
    )
    return [row.event for row in rows_in(connection, query, feeds.c.device_key, device_keys)]
