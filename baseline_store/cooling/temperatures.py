"""Temperature readings. A sensor keeps one reading in five minutes, and later one an hour."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta

from sqlalchemy import Connection, delete, func, or_, select, update

from baseline_store.cooling.tables import temperature_sensors, temperatures
from baseline_store.db.bulk import insert_into, rows_in, upsert
from baseline_store.plant.links import name_key
from detector.model.campaigns import Location, LocationKind, Sensor, TemperatureReading
from detector.model.links import Link

_SLOT_S = 300
_SLOTS_AN_HOUR = 3600 // _SLOT_S
_NEAR = timedelta(hours=1)
"""How far from a time a reading may be and still stand for it. Thinned readings are an hour apart."""
RACK_SENSOR = "rack"


def known_places(connection: Connection, places: Iterable[Location]) -> dict[Location, Location]:
    """The places that have had a reading, each with its name as the cable map spelt it."""
    wanted = {place: _key(place) for place in places}
    rows = rows_in(
        connection, select(temperature_sensors), temperature_sensors.c.place_key, (key for _, key in wanted.values())
    )
    found = {(row.kind, row.place_key): Location(LocationKind(row.kind), row.place) for row in rows}
    return {place: found[key] for place, key in wanted.items() if key in found}


def add_readings(connection: Connection, readings: Mapping[Sensor, Sequence[TemperatureReading]]) -> None:
    """Stores the readings and marks their sensors for review. The result is the same in any order of arrival."""
    new_sensors = [
        {"kind": sensor.place.kind, "place": sensor.place.name, "place_key": name_key(sensor.place.name)}
        | {"name": sensor.name, "unreviewed_from": min(readings[sensor]).at}
        for sensor in sorted(readings)
    ]
    insert = insert_into(connection, temperature_sensors)
    earlier = or_(
        temperature_sensors.c.unreviewed_from.is_(None),
        insert.excluded.unreviewed_from < temperature_sensors.c.unreviewed_from,
    )
    marks = {"unreviewed_from": insert.excluded.unreviewed_from}
    key = ["place_key", "kind", "name"]
    connection.execute(insert.on_conflict_do_update(index_elements=key, set_=marks, where=earlier), new_sensors)
    ids = {sensor: sensor_id for sensor_id, sensor in sensors_at(connection, {each.place for each in readings}).items()}
    rows = [
        {"sensor_id": ids[sensor], "slot": _slot(reading.at), "at": reading.at, "temperature_c": reading.temperature_c}
        for sensor in sorted(readings)
        for reading in sorted(readings[sensor])
    ]
    upsert(connection, temperatures, rows, newest_by="at")


def readings_at(
    connection: Connection, places: Iterable[Location], start: datetime, end: datetime
) -> dict[Sensor, list[TemperatureReading]]:
    """Each sensor's readings at these places, oldest first. A sensor with none in that time is left out."""
    found = sensors_at(connection, places)
    return {found[sensor_id]: each for sensor_id, each in readings_of(connection, found, start, end).items()}


def readings_of(
    connection: Connection, sensor_ids: Iterable[int], start: datetime, end: datetime
) -> dict[int, list[TemperatureReading]]:
    in_time = temperatures.c.slot.between(_slot(start), _slot(end)), temperatures.c.at.between(start, end)
    query = select(temperatures).where(*in_time).order_by(temperatures.c.sensor_id, temperatures.c.slot)
    series: defaultdict[int, list[TemperatureReading]] = defaultdict(list)
    for sensor_id, _, at, temperature_c in rows_in(connection, query, temperatures.c.sensor_id, sensor_ids):
        series[sensor_id].append(TemperatureReading(at, temperature_c))
    return dict(series)


def link_temperatures(connection: Connection, wanted: Sequence[tuple[Link, datetime]]) -> list[float | None]:
    """The temperature of each link within an hour of each time: of end A's rack, else end B's, else its zone's.

    A link's history keeps to one sensor, since air and coolant differ by more than any change does.
    """
    places = {link.id: _places_of(link) for link, _ in wanted}
    found = sensors_at(connection, {place for each in places.values() for place in each})
    best: dict[tuple[LocationKind, str], int] = {}
    for sensor_id, sensor in sorted(found.items(), key=lambda each: (each[1].name != RACK_SENSOR, each[0])):
        best.setdefault(_key(sensor.place), sensor_id)
    chosen = {
        link_id: next((best[key] for key in map(_key, each) if key in best), 0) for link_id, each in places.items()
    }
    by_day: defaultdict[int, list[int]] = defaultdict(list)
    for index, (link, at) in enumerate(wanted):
        if chosen[link.id]:
            by_day[at.toordinal()].append(index)
    answers: list[float | None] = [None] * len(wanted)
    for indexes in by_day.values():
        times = [wanted[index][1] for index in indexes]
        ids = [chosen[wanted[index][0].id] for index in indexes]
        series = readings_of(connection, ids, min(times) - _NEAR, max(times) + _NEAR)
        for index, sensor_id, at in zip(indexes, ids, times, strict=True):
            answers[index] = _nearest(series.get(sensor_id, []), at)
    return answers


def unreviewed_sensors(connection: Connection, before: datetime) -> dict[int, Sensor]:
    rows = connection.execute(
        select(temperature_sensors)
        .where(temperature_sensors.c.unreviewed_from <= before)
        .order_by(temperature_sensors.c.id)
    )
    return {row.id: Sensor(Location(LocationKind(row.kind), row.place), row.name) for row in rows}


def take_for_review(connection: Connection, sensor_id: int) -> datetime | None:
    """Marks the sensor reviewed and returns its oldest new reading's time, or None while a worker is adding to it."""
    this = temperature_sensors.c.id == sensor_id
    since: datetime | None = connection.scalar(
        select(temperature_sensors.c.unreviewed_from).where(this).with_for_update(skip_locked=True)
    )
    if since:
        connection.execute(update(temperature_sensors).where(this).values(unreviewed_from=None))
    return since


def thin_readings(connection: Connection, sensor_id: int, start: datetime, end: datetime) -> None:
    """Keeps the last reading of each hour in that time."""
    slot = temperatures.c.slot
    within = temperatures.c.sensor_id == sensor_id, slot.between(_slot(start), _slot(end))
    kept = select(func.max(slot)).where(*within).group_by(slot // _SLOTS_AN_HOUR).correlate(None)
    connection.execute(delete(temperatures).where(*within, slot.not_in(kept)))


def prune_temperatures(connection: Connection, before: datetime) -> int:
    return connection.execute(delete(temperatures).where(temperatures.c.slot < _slot(before))).rowcount


def sensors_at(connection: Connection, places: Iterable[Location]) -> dict[int, Sensor]:
    wanted = {_key(place): place for place in places}
    rows = rows_in(connection, select(temperature_sensors), temperature_sensors.c.place_key, (key for _, key in wanted))
    return {row.id: Sensor(place, row.name) for row in rows if (place := wanted.get((row.kind, row.place_key)))}


def _places_of(link: Link) -> list[Location]:
    zones = [Location(LocationKind.ZONE, link.cooling_zone)] if link.cooling_zone else []
    return [*(Location(LocationKind.RACK, rack) for rack in link.racks), *zones]


def _nearest(readings: Sequence[TemperatureReading], at: datetime) -> float | None:
    after = bisect_left(readings, at, key=lambda reading: reading.at)
    nearest = min(readings[max(0, after - 1) : after + 1], key=lambda reading: abs(reading.at - at), default=None)
    return nearest.temperature_c if nearest and abs(nearest.at - at) <= _NEAR else None


def _key(place: Location) -> tuple[LocationKind, str]:
    return place.kind, name_key(place.name)


def _slot(at: datetime) -> int:
    return int(at.timestamp() // _SLOT_S)
