"""What happened to each link, and when: its names, ends, stages and glass."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec
from sqlalchemy import Connection, select

from baseline_store.db.bulk import as_record, chunked, insert_tuples, rows_in
from baseline_store.plant.tables import link_history
from detector.model.grouping import grouped
from detector.model.stored import LinkEvent, LinkEventKind

_IN_ORDER = select(link_history).order_by(link_history.c.at, link_history.c.id)


def add_link_events(connection: Connection, events: Iterable[LinkEvent]) -> None:
    for chunk in chunked(events):
        insert_tuples(connection, link_history, LinkEvent.__struct_fields__, list(map(msgspec.structs.astuple, chunk)))


def link_events(
    connection: Connection, link_ids: Iterable[int], action: LinkEventKind | None = None
) -> defaultdict[int, list[LinkEvent]]:
    """By link, oldest first."""
    query = _IN_ORDER.where(link_history.c.action == action.value) if action else _IN_ORDER
    rows = rows_in(connection, query, link_history.c.link_id, link_ids)
    return grouped((row.link_id, as_record(row, LinkEvent)) for row in rows)
