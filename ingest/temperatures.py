"""A sheet of temperature readings: a time, a rack or a zone, and a temperature in each row."""

from dataclasses import replace

from detector.errors import InputError
from ingest.messages import COLDEST_C, HOTTEST_C, Message, Temperature
from ingest.reading import Document, ReadContext
from ingest.sheets import CELSIUS, Column, Number, Time, is_sheet, read_sheet, refuse

_TIME = Column("time", Time(), ("timestamp", "date time", "date and time", "at", "date"), required=True)
_TEMPERATURE = Column("temperature_c", Number(CELSIUS, COLDEST_C, HOTTEST_C), ("temperature", "temp", "temp_c"))
_RACK = Column("rack", synonyms=("rack name", "rack id", "cabinet"))
_ZONE = Column("zone", synonyms=("cooling zone",))
_COLUMNS = (_TIME, _TEMPERATURE, _RACK, _ZONE, Column("sensor", synonyms=("sensor name", "probe")))


def is_temperature_sheet(document: Document) -> bool:
    return any(
        is_sheet(document.data, [replace(column, required=True) for column in (_TIME, _TEMPERATURE, place)])
        for place in (_RACK, _ZONE)
    )


def read_temperature_sheet(document: Document, context: ReadContext) -> list[Message]:
    """A row with no temperature is a reading that the sensor missed. One with both a rack and a zone is the rack's."""
    sheet = read_sheet(document.name, document.data, _COLUMNS, context.sheet_options)
    rows = [row for row in sheet if row["temperature_c"] is not None]
    refuse([f"{row.place} names no rack and no zone" for row in rows if not (row["rack"] or row["zone"])])
    if not rows:
        raise InputError("holds no temperature readings")
    return [
        Temperature(
            rack=row["rack"],
            zone=None if row["rack"] else row["zone"],
            sensor=row["sensor"] or "rack",
            at=row["time"],
            temperature_c=row["temperature_c"],
        )
        for row in rows
    ]
