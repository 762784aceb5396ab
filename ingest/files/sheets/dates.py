"""Cells that hold dates and times."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from unicodedata import normalize

from ingest.files.dates import date_order_shown, in_utc, parse_date
from ingest.files.sheets.cells import ALONE, CellType, ColumnContext
from ingest.files.zones import is_zone, zone_named

_EXCEL_DAY_ZERO = datetime.combine(date(1899, 12, 30), time())
_SERIAL = re.compile(r"[3-7]\d{4}([.,]\d+)?")
_CLOCK = re.compile(r"(\d\d?)(?:[:.h]?(\d\d)(?::?(\d\d)(?:[.,]\d+)?)?)? ?(?:([ap])\.?m\.?)? ?(\S*)", re.IGNORECASE)
_PART_OF_A_DAY = re.compile(r"0[.,](?:\d|\d{3,})")


@dataclass(frozen=True)
class Time(CellType):
    """A date, with or without a time of day, as an aware time in UTC."""

    takes_clock: bool = False
    """The time of day may stand in a column of its own."""
    needs_clock: bool = False
    """A date counts as blank if its cell in the column for the time of day is blank."""

    def is_unit(self, text: str) -> bool:
        return is_zone(text)

    def parse(self, cell: object, column: ColumnContext = ALONE) -> datetime | time:
        zone, text = zone_named(column.unit, column.options.zone), normalize("NFKC", str(cell))
        if isinstance(cell, date):
            moment = cell if isinstance(cell, datetime) else datetime.combine(cell, time())
        elif _SERIAL.fullmatch(text):
            moment = _EXCEL_DAY_ZERO + _days(text)
        elif ":" in text[:3] and _CLOCK.fullmatch(text):
            raise ValueError("is a time of day, and the row has no date")
        else:
            moment = parse_date(text, zone, column.options.date_order or column.shown(date_order_shown))
        return in_utc(moment, zone)


class Clock(Time):
    """A time of day with its zone, or else a whole time."""

    def parse(self, cell: object, column: ColumnContext = ALONE) -> datetime | time:
        text = normalize("NFKC", str(cell))
        # A spreadsheet keeps a time of day as a fraction of a day.
        if _PART_OF_A_DAY.fullmatch(text) or (isinstance(cell, float) and 0 <= cell < 1):
            text = str(_days(text))
        if not (match := _CLOCK.fullmatch(text)) or (match[5] and not is_zone(match[5])):
            return super().parse(cell, column)
        hour, minute, second = (int(part or 0) for part in match.groups()[:3])
        if match[4]:
            hour = hour % 12 + 12 * (match[4].lower() == "p")
        if hour > 23 or max(minute, second) > 59:
            raise ValueError("is not a time of day")
        return time(hour, minute, second, tzinfo=zone_named(match[5] or column.unit, column.options.zone))


def _days(number: str) -> timedelta:
    return timedelta(seconds=round(float(number.replace(",", ".")) * 86400))
