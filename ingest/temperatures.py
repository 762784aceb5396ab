"""A sheet of temperature readings: a time, a rack or a zone, and a temperature in each row."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, tzinfo

from detector.errors import InputError
from ingest.messages import COLDEST_C, HOTTEST_C, Message, Temperature
from ingest.reading import MAX_NAME_CHARS, Document, ReadContext
from ingest.sheets import CELSIUS, Column, Number, Row, Text, Time, is_sheet, read_sheet, refuse
from ingest.sheets.cells import ColumnContext, Parser

_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?(?:([ap])\.?m\.?)?", re.IGNORECASE)


@dataclass(frozen=True)
class _TimeOrClock(Time):
    """Building management systems often give the date and the time of day a column each."""

    def parser(self, column: ColumnContext) -> Parser:
        whole = super().parser(column)
        return lambda cell: _time_of_day(cell) or whole(cell)


@dataclass(frozen=True)
class _Measured(Number):
    def is_blank(self, cell: object) -> bool:
        """Loggers write NaN for a reading that they missed."""
        return super().is_blank(cell) or str(cell).casefold() == "nan"


_TIME = Column("time", _TimeOrClock(), ("timestamp", "date time", "date and time", "at", "time of day"))
_DATE = Column("date", Time(), ("day",))
_TEMPERATURE = Column("temperature_c", _Measured(CELSIUS, COLDEST_C, HOTTEST_C), ("temperature", "temp", "temp_c"))
_NAME = Text(MAX_NAME_CHARS)
_RACK = Column("rack", _NAME, ("rack name", "rack id", "cabinet"))
_ZONE = Column("zone", _NAME, ("cooling zone",))
_COLUMNS = (_TIME, _DATE, _TEMPERATURE, _RACK, _ZONE, Column("sensor", _NAME, ("sensor name", "probe")))


def is_temperature_sheet(document: Document) -> bool:
    return any(
        is_sheet(document.data, [replace(column, required=True) for column in (when, _TEMPERATURE, place)])
        for when in (_TIME, _DATE)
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
            at=_moment(row, context.zone),
            temperature_c=row["temperature_c"],
        )
        for row in rows
    ]


def _moment(row: Row, zone: tzinfo) -> datetime:
    when: datetime | time | None = row["time"] if row.has("time") else row["date"]
    if when is None:
        raise row.error("time" if row.has("time") else "date", "is empty")
    if isinstance(when, datetime):
        return when
    if row["date"] is None:
        raise row.error("time", "is a time of day, and the row has no date")
    return datetime.combine(row["date"].astimezone(zone).date(), when, zone).astimezone(UTC)


def _time_of_day(cell: object) -> time | None:
    if not (match := _CLOCK.fullmatch(str(cell))):
        return None
    hour, minute, second = (int(part or 0) for part in match.groups()[:3])
    if match[4]:
        hour = hour % 12 + 12 * (match[4].lower() == "p")
    try:
        return time(hour, minute, second)
    except ValueError:
        raise ValueError("is not a time of day") from None
