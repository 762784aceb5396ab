"""Cells that hold a port's name. A spreadsheet turns `1/23` into 23 January, and this turns it back where it can."""

import re
from collections.abc import Collection
from datetime import date, time, timedelta

from detector.model.errors import InputError, Option
from ingest.files.dates import MONTHS
from ingest.files.sheets.cells import ALONE, ColumnContext, Text

_MONTH = "|".join(MONTHS)
_DAY_AND_MONTH = re.compile(rf"(\d\d?)(?:-|\. ?)({_MONTH})", re.IGNORECASE)
_MONTH_AND_YEAR = re.compile(rf"({_MONTH})[- ](\d\d)", re.IGNORECASE)
_WHOLE_DATE = re.compile(r"(\d\d?[/.]\d\d?[/.](19|20)\d\d|(19|20)\d\d-\d\d-\d\d)( 0?0:00(:00)?)?")
_TWO_PARTS = re.compile(r"(\d{1,9})/\d+")
_NUMBER = re.compile(r"\d+(\.\d+)?")


class PortName(Text):
    def parse(self, cell: object, column: ColumnContext = ALONE) -> str:
        if isinstance(cell, str) and _NUMBER.fullmatch(cell) and column.shown(_are_floats):
            cell = cell.removesuffix(".0")
        if parts := _month_and_year(cell):
            return "{}/{}".format(*parts)
        if isinstance(cell, time | timedelta) or _WHOLE_DATE.fullmatch(cell if isinstance(cell, str) else ""):
            raise ValueError("is a port that a spreadsheet made a date or a time: format the column as text")
        if not (parts := _day_and_month(cell)):
            return super().parse(cell)
        (day, month), order, slots = parts, column.options.date_order, column.shown(_slots)
        if not order and (day == month or (day in slots) != (month in slots)):
            order = "dmy" if day in slots else "mdy"
        if not order:
            raise InputError(
                f"is a port that a spreadsheet made a date, from {month}/{day} or {day}/{month}: "
                "format the column as text",
                Option("date_order", ("mdy",), ", or give {} for the first or dmy for the second"),
            )
        return f"{day}/{month}" if order == "dmy" else f"{month}/{day}"


def _are_floats(cells: Collection[object]) -> bool:
    """Whether every number ends in `.0`, as when a program has taken the column of ports for numbers."""
    return all(cell.endswith(".0") for cell in cells if isinstance(cell, str) and _NUMBER.fullmatch(cell))


def _slots(cells: Collection[object]) -> set[int]:
    """The first parts of the names that are in no doubt."""
    intact = {int(match[1]) for cell in cells if (match := _TWO_PARTS.fullmatch(str(cell)))}
    return intact | {parts[0] for cell in cells if (parts := _month_and_year(cell))}


def _month_and_year(cell: object) -> tuple[int, int] | None:
    """The port's two numbers, if a spreadsheet took them for a month and a year, as 1/32 becomes January 1932."""
    if isinstance(cell, date):
        return (cell.month, cell.year % 100) if cell.day == 1 and cell.year < 2000 else None
    match = _MONTH_AND_YEAR.fullmatch(str(cell))
    return (MONTHS.index(match[1].lower()) + 1, int(match[2])) if match else None


def _day_and_month(cell: object) -> tuple[int, int] | None:
    if isinstance(cell, date):
        # Two parts take the year in which they were typed. An earlier one was a port's third part.
        if cell.year < 2020:
            raise ValueError("is a port that a spreadsheet made a date: format the column as text")
        return cell.day, cell.month
    match = _DAY_AND_MONTH.fullmatch(str(cell))
    return (int(match[1]), MONTHS.index(match[2].lower()) + 1) if match else None
