"""Cooling changes, announced or seen in the readings. One is known by its place and time."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, select

from baseline_store.bulk import insert_new, rows_in
from baseline_store.schema.campaigns import cooling_changes
from detector.campaigns import Change, Place, PlaceKind


def add_change(connection: Connection, change: Change, campaign_id: int | None) -> None:
    place = {"kind": change.place.kind, "place": change.place.name, "campaign_id": campaign_id}
    rest = {name: getattr(change, name) for name in ("at", "announced", "from_c", "to_c", "note")}
    insert_new(connection, cooling_changes, [place | rest])


def changes_at(connection: Connection, places: Iterable[Place], start: datetime, end: datetime) -> list[Change]:
    wanted = set(places)
    query = select(cooling_changes).where(cooling_changes.c.at.between(start, end))
    found = map(_change, rows_in(connection, query, cooling_changes.c.place, (place.name for place in wanted)))
    return [change for change in found if change.place in wanted]


def changes_of(connection: Connection, campaign_id: int) -> list[Change]:
    query = select(cooling_changes).filter_by(campaign_id=campaign_id).order_by(cooling_changes.c.at)
    return [_change(row) for row in connection.execute(query)]


def _change(row: Row[*tuple[Any, ...]]) -> Change:
    return msgspec.convert(row._asdict() | {"place": Place(PlaceKind(row.kind), row.place)}, Change)
