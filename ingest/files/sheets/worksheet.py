"""The rows under a worksheet's headers: which of them hold data, and what their cells mean."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, time
from functools import cache, cached_property, lru_cache
from itertools import chain, islice
from typing import Any

from detector.model.errors import InputError
from ingest.files.sheets.cells import BLANKS, CellType, ColumnContext, SheetOptions, as_text, fold, quoted
from ingest.files.sheets.dates import Clock, Time
from ingest.files.sheets.grids import MAX_COLUMNS, Grid, clean
from ingest.files.sheets.headers import Column, HeaderMatch, HeaderRow, split_unit
from ingest.files.sheets.numbers import Number, decimal_mark
from ingest.files.zones import zone_named

ROWS_A_PIECE = 5000
_CACHED_CELLS = 8192
"""Most cells repeat, so the recent ones are cleaned, parsed and stored only once."""
_UNIT_HEADER = re.compile(r"(.*?)(?:units?(?:ofmeasure(?:ment)?)?|uom|scale|timezone|tz|utcoffset)")
_CLOCK_HEADER = re.compile(
    r"(?:test|start|local|sample|reading|log|date(?:and)?)?(?:time(?:stamp)?|hour|clock)(?:of\w+|tested|hhmm(?:ss)?|24h|local)?"
)
_TOTALS = ("total", "totals", "grand total", "subtotal")
_CLOCK = Clock()

Piece = list[Sequence[Any]]
"""Some rows, column by column. The last column has the rows' numbers."""


class Worksheet:
    """A worksheet's headers, units and parsers, which hold for all of its rows however many are in memory."""

    def __init__(self, place: str, grid: Grid, header: HeaderRow, columns: Sequence[Column], options: SheetOptions):
        if len(header.cells) > MAX_COLUMNS:
            raise InputError(f"{place}: has more than the limit of {MAX_COLUMNS} columns")
        if header.repeated:
            raise InputError(f"{place}: row {header.number} has the column {header.repeated[0]} twice")
        self.place, self.header, self.options = place, header, options
        self._grid, self._columns = grid, columns
        self.present = [(column, header.found[column.name]) for column in columns if column.name in header.found]
        self.used = {at.index for _, at in self.present}
        self.distinct: list[set[object]] = [set() for _ in header.cells]
        self.units: dict[int, str] = {}
        """The units that a row under the headers gives, by column."""
        self.parser = cache(self._parser)

    @property
    def unused(self) -> dict[int, str]:
        return {index: cell for index, cell in enumerate(self.header.cells) if cell and index not in self.used}

    def filled(self, index: int, kind: CellType) -> list[object]:
        """A column's distinct cells, less the blank ones."""
        return [cell for cell in self.distinct[index] if cell is not None and not kind.is_blank(cell)]

    def pieces(self, notes: list[str], most_distinct: float) -> Iterator[Piece]:
        """Yields the rows in pieces. Take all before parsing any, as a column's other cells show how to read each."""
        rows = self._rows(notes)
        while piece := list(zip(*islice(rows, ROWS_A_PIECE), strict=True)):
            for seen, cells in zip(self.distinct, piece, strict=False):
                seen.update(cells if len(seen) < most_distinct else ())
            yield list(piece)

    def _rows(self, notes: list[str]) -> Iterator[list[object]]:
        header, width, used = self.header, len(self.header.cells), sorted(self.used)
        used_headers, blanks = [header.cells[index] for index in used], {None, *BLANKS}
        needs_several = sum(column.required for column in self._columns) > 1
        cleaned, is_first = lru_cache(_CACHED_CELLS, typed=True)(clean), True
        for number, raw in islice(enumerate(self._grid.rows(width), 1), header.number, None):
            row = list(map(cleaned, raw))
            # Notes beside the table lie under empty headers, while a stray separator makes the row too long.
            if len(row) > header.width and any(row[width:]):
                cause = f"has more cells than the header: put quotes around any that holds {self._grid.separator!r}"
                raise InputError(f"{self.place}: row {number} {cause}")
            row += [None] * (width - len(row))
            wanted = [row[index] for index in used]
            if blanks.issuperset(wanted) or wanted == used_headers or (is_first and self._take_units(row)):
                continue
            filled = [cell for cell in row if cell is not None]
            text = filled[0].casefold() if isinstance(filled[0], str) else ""
            if (needs_several and len(filled) == 1) or text.rstrip(": ") in _TOTALS or (row[0] and text[:2] == "# "):
                notes.append(f"{self.place}: left out row {number}, {quoted(filled[0])}, as a remark")
                continue
            is_first = False
            yield [*row[:width], number]

    def _take_units(self, row: Sequence[object]) -> bool:
        """Records the row's units and returns True, if the row holds nothing but units."""
        given = {i: cell.strip("()[] ") for i, cell in enumerate(row) if isinstance(cell, str) and cell not in BLANKS}
        known = {fold(unit) for column in self._columns for unit in column.kind.units}
        ours = [(column.kind, given[at.index]) for column, at in self.present if at.index in given]
        if any(isinstance(cell, int | float) for cell in row) or any(fold(unit) not in known for _, unit in ours):
            return False
        if has_units := any(kind.units for kind, _ in ours):
            self.units |= given
        return has_units

    @cached_property
    def _decimal_hint(self) -> str | None:
        numbers = (self.distinct[at.index] for column, at in self.present if isinstance(column.kind, Number))
        # Where the comma is the decimal mark, spreadsheets separate with semicolons.
        return decimal_mark(chain.from_iterable(numbers)) or ("." if self._grid.separator == "," else None)

    def _parser(self, index: int, kind: CellType, unit: str | None, required: bool) -> Callable[..., Any]:
        """A column's parser, which takes a cell and its row's unit. It returns faults, so that they are cached too."""
        filled, mark = self.filled(index, kind), self.options.decimal_mark
        context = cache(lambda own_unit: ColumnContext(filled, self.options, own_unit, mark, self._decimal_hint))

        @lru_cache(_CACHED_CELLS)
        def parse(cell: object, own_unit: str | None) -> Any:
            if cell is None or kind.is_blank(cell):
                return InputError("is empty") if required else None
            try:
                value = kind.parse(cell, context(own_unit))
                if isinstance(kind, Number) and unit and own_unit and not kind.are_alike(unit, own_unit):
                    raise ValueError(f"is in {unit} by its header, and in {own_unit} by its row: mend one")
            except ValueError as error:
                return InputError(f"{quoted(cell)} ", error)
            return value

        return parse


@dataclass
class ParsedRows:
    """A worksheet's rows, or a piece of them, with the values of each column that has been read."""

    worksheet: Worksheet
    cells: Piece
    values: dict[str, list[Any]] = field(default_factory=dict)
    errors: list[tuple[int, InputError]] = field(default_factory=list)
    """Each cell's error, with the number of its row."""

    def __post_init__(self) -> None:
        self.numbers: Sequence[int] = self.cells[-1]
        for column, at in self.worksheet.present:
            values = self.parse(at.index, column.kind, at.unit, column.required and not column.may_be_blank)
            if isinstance(column.kind, Time) and column.kind.takes_clock and not self.errors:
                values = self._with_clock(values, column.kind, at)
            self.values[column.name] = values

    def parse(self, index: int, kind: CellType, unit: str | None, required: bool = False) -> list[Any]:
        sheet = self.worksheet
        sheet.used.add(index)
        unit = (sheet.units.get(index) if kind.units else None) or unit
        values = list(map(sheet.parser(index, kind, unit, required), self.cells[index], self._units(index, kind, unit)))
        self.errors += (
            (number, InputError(f"{sheet.place}: row {number}, column {sheet.header.cells[index]}: ", value))
            for number, value in zip(self.numbers, values, strict=True)
            if isinstance(value, InputError)
        )
        return values

    def _units(self, index: int, kind: CellType, unit: str | None) -> list[str | None]:
        """Each row's unit for a column: from a column such as `Unit` or `Time zone`, or else the header's."""
        sheet = self.worksheet
        taken = {at.index for _, at in sheet.present}
        for other, header in enumerate(sheet.header.cells):
            if other in taken or not (named := _UNIT_HEADER.fullmatch(fold(header))):
                continue
            # `Length unit` applies only to the length column, and `Rack unit` holds no units.
            is_ours = named[1] in ("", "eng", "engineering") or named[1][:4] in fold(sheet.header.cells[index])
            texts = {cell: as_text(cell) for cell in sheet.filled(other, kind) if cell}
            if is_ours and any(map(kind.is_unit, texts.values())):
                sheet.used.add(other)
                # A unit that is stated once stands for the rows that leave it blank.
                usual = unit or (next(iter(texts.values())) if len(texts) == 1 else None)
                return [texts.get(cell, usual) for cell in self.cells[other]]
        return [unit] * len(self.numbers)

    def _with_clock(self, dates: list[datetime | None], kind: Time, at: HeaderMatch) -> list[datetime | None]:
        """Dates, joined to the times of day that another column gives."""
        sheet = self.worksheet
        taken = {each.index for _, each in sheet.present}
        headers = ((i, *split_unit(header, kind)) for i, header in enumerate(sheet.header.cells) if i not in taken)
        clock = next(((index, zone) for index, name, zone in headers if _CLOCK_HEADER.fullmatch(fold(name))), None)
        if clock is None:
            return dates
        zones = zip(dates, self._units(at.index, kind, at.unit), strict=True)
        days = [day and day.astimezone(zone_named(zone, sheet.options.zone)) for day, zone in zones]
        if any(day and day.time() != time() for day in days):
            return dates
        moments: list[datetime | None] = []
        for number, day, own in zip(self.numbers, days, self.parse(clock[0], _CLOCK, clock[1] or at.unit), strict=True):
            if not isinstance(own, time):
                moments.append(own or (day.astimezone(UTC) if day and not kind.needs_clock else None))
            elif day:
                moments.append(datetime.combine(day.date(), own).astimezone(UTC))
            else:
                self.errors.append((number, InputError(f"{sheet.place}: row {number} has a time of day and no date")))
        return moments
