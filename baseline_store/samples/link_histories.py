"""What has been learned from each link's series, and when it is next to be learned."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, select

from baseline_store.db.bulk import rows_in, upsert
from baseline_store.samples.evidence import ports_of_links
from baseline_store.samples.port_history import history_around
from baseline_store.samples.tables import link_histories
from detector.model.drift import LinkHistory
from detector.model.fabric_evidence import LevelsAtRepair
from detector.model.links import Side

_ROWS_AFTER_REPAIR = 4
"""How many rows of history to search for settled levels. A repair first shows no light and a link that trains."""
_SETTLES_WITHIN = timedelta(days=1)


class StoredHistory(NamedTuple):
    history: LinkHistory
    due_at: datetime


def load_histories(connection: Connection, link_ids: Iterable[int]) -> dict[int, StoredHistory]:
    rows = rows_in(connection, select(link_histories), link_histories.c.link_id, link_ids)
    return {row.link_id: StoredHistory(row.history, row.due_at) for row in rows}


def save_histories(connection: Connection, histories: Mapping[int, StoredHistory]) -> None:
    rows = [
        {"link_id": link_id, "history": history, "due_at": due_at, "light_fell_at": history.light_fell_at}
        for link_id, (history, due_at) in histories.items()
    ]
    upsert(connection, link_histories, rows)


def light_falls(connection: Connection) -> dict[int, datetime]:
    """When each link that is losing light began to."""
    query = select(link_histories.c.link_id, link_histories.c.light_fell_at)
    rows = connection.execute(query.where(link_histories.c.light_fell_at.is_not(None)))
    return {row.link_id: row.light_fell_at for row in rows}


def levels_at_repairs(
    connection: Connection, repairs: Mapping[int, Sequence[datetime]]
) -> defaultdict[int, list[LevelsAtRepair]]:
    """Each link's port health before and after each of its repair times. An hour's bucket would mix the two."""
    by_time = defaultdict(list)
    for port in ports_of_links(connection, repairs):
        for at in repairs[port.link_id]:
            by_time[at].append(port)
    found: defaultdict[int, list[LevelsAtRepair]] = defaultdict(list)
    for at, ports in sorted(by_time.items()):
        history = history_around(connection, [port.id for port in ports], at, following=_ROWS_AFTER_REPAIR)
        for port in ports:
            before = next((health for moved_at, health in history[port.id] if moved_at <= at), None)
            settled = tuple(health for moved_at, health in history[port.id] if at < moved_at <= at + _SETTLES_WITHIN)
            found[port.link_id].append(LevelsAtRepair(at, Side(port.side), port.source, before, settled))
    return found
