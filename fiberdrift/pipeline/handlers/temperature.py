"""Temperature readings. They are only stored here: the campaigns' tick searches them for steps."""

from collections import defaultdict
from collections.abc import Sequence

from baseline_store.cooling.temperatures import add_readings, known_places, sensors_at
from baseline_store.plant.links import name_key
from detector.model.campaigns import Location, Sensor, TemperatureReading
from detector.model.errors import InputError, RejectKind
from detector.model.formatting import describe_time
from fiberdrift.runtime.batch import Batch
from fiberdrift.services.campaigns.planning.scope import place_named, places_of
from fiberdrift.services.campaigns.planning.temperatures import FURTHEST_READING
from ingest.wire.messages import Temperature

MAX_SENSORS = 200
"""The most sensors that one rack or zone may have."""


def handle(batch: Batch, messages: Sequence[Temperature]) -> None:
    named = [place_named(message.rack, message.zone) for message in messages]
    known = known_places(batch.connection, named)
    names: defaultdict[Location, set[str]] = defaultdict(set)
    for sensor in sensors_at(batch.connection, known.values()).values():
        names[sensor.place].add(sensor.name)
    readings: defaultdict[Sensor, list[TemperatureReading]] = defaultdict(list)
    for message, typed in zip(messages, named, strict=True):
        # Readings are refused one by one, since a building's feed may hold many racks that have no links.
        try:
            place = known.get(typed) or places_of(batch, message)[0]
            sensor = Sensor(place, name_key(message.sensor))
            _check(batch, message, sensor, names[place])
        except InputError as error:
            batch.reject(message, RejectKind.REFUSED, str(typed), str(error))
        else:
            names[place].add(sensor.name)
            readings[sensor].append(TemperatureReading(message.at, message.temperature_c))
    if readings:
        add_readings(batch.connection, readings)


def _check(batch: Batch, message: Temperature, sensor: Sensor, others: set[str]) -> None:
    if message.at > batch.now + FURTHEST_READING:
        raise InputError(f"a reading dated {describe_time(message.at)} lies ahead: check the sender's clock and zone")
    if sensor.name not in others and len(others) >= MAX_SENSORS:
        raise InputError(f"{sensor.place} has reached the limit of {MAX_SENSORS} sensors")
