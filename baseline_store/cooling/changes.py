"""Cooling changes, announced or seen in the readings. Each is identified by its place and time."""

from collections.abc import Iterable
from datetime import datetime

import msgspec
from sqlalchemy import Connection, bindparam, select

from baseline_store.cooling.tables import cooling_changes
from baseline_store.db.bulk import rows_in, upsert
from detector.model.campaigns import CoolingEvent, Location, LocationKind

_PLACES = select(cooling_changes.c.kind, cooling_changes.c.place).distinct()
_PLACES = _PLACES.where(cooling_changes.c.at.between(bindparam("start"), bindparam("end")))


def save_change(connection: Connection, change: CoolingEvent) -> None:
    place = {"kind": change.place.kind, "place": change.place.name}
    upsert(connection, cooling_changes, [msgspec.structs.asdict(change) | place])


def changed_places(connection: Connection, start: datetime, end: datetime) -> set[Location]:
    rows = connection.execute(_PLACES, {"start": start, "end": end})
    return {Location(LocationKind(kind), name) for kind, name in rows}


def changes_at(
    connection: Connection, places: Iterable[Location], start: datetime, end: datetime
) -> list[CoolingEvent]:
    """The cooling changes at these places in that time, oldest first."""
    wanted = set(places)
    query = select(cooling_changes).where(cooling_changes.c.at.between(start, end))
    found = (
        CoolingEvent(place=place, at=row.at, announced=row.announced, from_c=row.from_c, to_c=row.to_c, note=row.note)
        for row in rows_in(connection, query, cooling_changes.c.place, (place.name for place in wanted))
        if (place := Location(LocationKind(row.kind), row.place)) in wanted
    )
    return sorted(found, key=lambda change: (change.at, change.place))
