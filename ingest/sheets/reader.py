"""A sheet's rows, typed, with errors that name the file, the row, the column and the cause."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from detector.errors import InputError
from ingest.sheets.cells import BLANKS, ColumnContext, Kind, SheetOptions, as_text, fold
from ingest.sheets.grids import MAX_COLUMNS, MAX_ROWS, Grid, clean, is_workbook, open_grids
from ingest.sheets.headers import Column, Header, find_header, split_unit
from ingest.sheets.numbers import Number, decimal_mark

_MOST_ERRORS = 10
_QUOTED_CHARS = 60
_HEAD_BYTES = 64 * 1024


def refuse(errors: Sequence[str]) -> None:
    """Raises with the first few, a line each, so that a sheet is not mended one cell at a time."""
    if errors:
        rest = [f"and {len(errors) - _MOST_ERRORS:,} more"] if len(errors) > _MOST_ERRORS else []
        raise InputError("\n".join([*errors[:_MOST_ERRORS], *rest]))


@dataclass
class _Table:
    """One worksheet, column by column."""

    place: str
    header: Header
    options: SheetOptions
    numbers: list[int] = field(default_factory=list)
    cells: list[list[object]] = field(default_factory=list)
    values: dict[str, list[Any]] = field(default_factory=dict)
    decimal_hint: str | None = None
    units: dict[int, str] = field(default_factory=dict)
    """From a row of their own under the headers."""

    def parse(
        self, index: int, kind: Kind, unit: str | None, required: bool, errors: list[tuple[int, str]]
    ) -> list[Any]:
        distinct = dict.fromkeys(self.cells[index])
        filled = [cell for cell in distinct if cell is not None and not kind.is_blank(cell)]
        unit = (self.units.get(index) if kind.unit_names else None) or unit
        parse = kind.parser(ColumnContext(filled, self.options, unit, self.decimal_hint))
        causes = dict.fromkeys(distinct.keys() - filled, "is empty") if required else {}
        for cell in filled:
            try:
                distinct[cell] = parse(cell)
            except ValueError as error:
                causes[cell] = f"{as_text(cell)[:_QUOTED_CHARS]!r} {error}"
        if causes:
            errors += (
                (number, f"{self.place}: row {number}, column {self.header.cells[index]}: {causes[cell]}")
                for number, cell in zip(self.numbers, self.cells[index], strict=True)
                if cell in causes
            )
        return [distinct[cell] for cell in self.cells[index]]


@dataclass(frozen=True, slots=True)
class Row:
    _table: _Table
    _index: int

    def __getitem__(self, column: str) -> Any:
        """None where the cell is blank, or the sheet has no such column."""
        values = self._table.values.get(column)
        return values[self._index] if values else None

    def has(self, column: str) -> bool:
        return column in self._table.values

    @property
    def columns(self) -> Collection[str]:
        return self._table.values.keys()

    @property
    def number(self) -> int:
        """As the spreadsheet shows it."""
        return self._table.numbers[self._index]

    @property
    def place(self) -> str:
        return f"{self._table.place}: row {self.number}"

    def error(self, column: str, cause: str) -> InputError:
        found = self._table.header.found.get(column)
        return InputError(f"{self.place}, column {self._table.header.cells[found.index] if found else column}: {cause}")


@dataclass(frozen=True)
class Sheet:
    name: str
    _tables: list[_Table]
    notes: list[str]
    """What was passed over."""

    def __iter__(self) -> Iterator[Row]:
        return (Row(table, index) for table in self._tables for index in range(len(table.numbers)))

    def __len__(self) -> int:
        return sum(len(table.numbers) for table in self._tables)

    def has(self, column: str) -> bool:
        return any(column in table.values for table in self._tables)

    @property
    def other_headers(self) -> list[str]:
        """Those that are none of the columns."""
        others: dict[str, None] = {}
        for header in (table.header for table in self._tables):
            taken = {found.index for found in header.found.values()}
            others |= {cell: None for index, cell in enumerate(header.cells) if cell and index not in taken}
        return list(others)

    def other(self, header: str, kind: Kind) -> list[Any]:
        """The values under one of `other_headers`, in the order of the rows."""
        values: list[Any] = []
        errors: list[tuple[int, str]] = []
        for table in self._tables:
            if header in table.header.cells:
                values += table.parse(
                    table.header.cells.index(header), kind, split_unit(header, kind)[1], False, errors
                )
            else:
                values += [None] * len(table.numbers)
        refuse([error for _, error in errors])
        return values


def is_sheet(data: bytes, columns: Sequence[Column]) -> bool:
    """Whether the required headers are there."""
    # Headers are plain letters in every encoding, so text need not be decoded well to find them.
    head = data if is_workbook(data) else data[:_HEAD_BYTES].decode("ascii", "ignore").replace("\0", "").encode()
    try:
        with open_grids("", head, "ascii") as grids:
            return any(not header.missing(columns) for _, header in _headers(grids, columns))
    except InputError:
        return False


def read_sheet(name: str, data: bytes, columns: Sequence[Column], options: SheetOptions | None = None) -> Sheet:
    """Raises InputError."""
    options = options or SheetOptions()
    sheet = Sheet(name, [], [])
    with open_grids(name, data, options.encoding) as grids:
        chosen = _choose(name, grids, columns, options, sheet.notes)
        for grid, header in chosen:
            table = _Table(f"{name}, worksheet {grid.worksheet}" if len(chosen) > 1 else name, header, options)
            _gather(table, grid, columns, MAX_ROWS - len(sheet), sheet.notes)
            _parse(table, grid, columns)
            sheet._tables.append(table)
    return sheet


def _headers(grids: Sequence[Grid], columns: Sequence[Column]) -> Iterator[tuple[Grid, Header]]:
    return ((grid, header) for grid in grids if (header := find_header(grid, columns)))


def _choose(
    name: str, grids: list[Grid], columns: Sequence[Column], options: SheetOptions, notes: list[str]
) -> list[tuple[Grid, Header]]:
    if options.worksheet and (titles := [grid.worksheet for grid in grids if grid.worksheet]):
        grids = [grid for grid in grids if fold(grid.worksheet or "") == fold(options.worksheet)]
        if not grids:
            raise InputError(f"{name}: has no worksheet {options.worksheet}, only {', '.join(titles)}")
    candidates = list(_headers(grids, columns))
    if not candidates:
        wanted = [column.name for column in columns if column.required] or [column.name for column in columns]
        raise InputError(f"{name}: found no row of headers with {', '.join(wanted)}")
    grid, best = max(candidates, key=lambda candidate: candidate[1].fit(columns))
    if missing := best.missing(columns):
        headers = ", ".join(filter(None, best.cells))[:400]
        raise InputError(f"{name}: row {best.number} has no column {', '.join(missing)}; its headers are {headers}")
    if not grid.worksheet:
        return [(grid, best)]
    chosen = [(grid, header) for grid, header in candidates if not header.missing(columns)]
    if others := [grid.worksheet or "" for grid in grids if all(grid is not each for each, _ in chosen)]:
        notes.append(f"{name}: left out the worksheets that lack the columns: {', '.join(others)}")
    return chosen


def _gather(table: _Table, grid: Grid, columns: Sequence[Column], most_rows: int, notes: list[str]) -> None:
    header, width = table.header, len(table.header.cells)
    if width > MAX_COLUMNS:
        raise InputError(f"{table.place}: has more than the limit of {MAX_COLUMNS} columns")
    if header.repeated:
        raise InputError(f"{table.place}: row {header.number} has the column {header.repeated[0]} twice")
    table.cells = [[] for _ in range(width)]
    used = [found.index for found in header.found.values()]
    needs_several = sum(column.required for column in columns) > 1
    once: dict[str, str] = {}
    for number, raw in islice(enumerate(grid.rows(width), 1), header.number, None):
        if number > most_rows:
            raise InputError(f"{table.place}: has more than the limit of {MAX_ROWS:,} rows")
        row = [clean(cell) if cell != "" else None for cell in raw]
        # Notes beside the table lie under empty headers, while a stray separator makes the row too long.
        if len(row) > header.width and any(row[width:]):
            cause = f"has more cells than the header: put quotes around any that holds {grid.separator!r}"
            raise InputError(f"{table.place}: row {number} {cause}")
        row += [None] * (width - len(row))
        if all(row[index] is None for index in used) or all(row[index] == header.cells[index] for index in used):
            continue
        if not table.numbers and (units := _units_in(row, header, columns)):
            table.units |= units
            continue
        filled = [cell for cell in row if cell is not None]
        if (needs_several and len(filled) == 1) or _is_remark(filled[0], row[0]):
            notes.append(f"{table.place}: left out row {number}, {as_text(filled[0])[:_QUOTED_CHARS]!r}, as a remark")
            continue
        table.numbers.append(number)
        for cells, cell in zip(table.cells, row, strict=False):
            cells.append(once.setdefault(cell, cell) if isinstance(cell, str) else cell)


def _units_in(row: Sequence[object], header: Header, columns: Sequence[Column]) -> dict[int, str]:
    """Empty unless the row holds nothing but units."""
    kinds = {header.found[each.name].index: each.kind for each in columns if each.name in header.found}
    given = {
        index: cell.strip("()[] ") for index, cell in enumerate(row) if isinstance(cell, str) and cell not in BLANKS
    }
    known = {fold(unit) for each in columns for unit in each.kind.unit_names}
    if any(isinstance(cell, int | float) for cell in row) or any(
        fold(given[i]) not in known for i in given if i in kinds
    ):
        return {}
    return given if any(kinds[index].unit_names for index in given if index in kinds) else {}


def _is_remark(first_filled: object, first: object) -> bool:
    text = first_filled.casefold() if isinstance(first_filled, str) else ""
    return text.rstrip(": ") in ("total", "totals", "grand total", "subtotal") or (
        first is not None and text[:2] == "# "
    )


def _parse(table: _Table, grid: Grid, columns: Sequence[Column]) -> None:
    present = [(column, table.header.found[column.name]) for column in columns if column.name in table.header.found]
    numbers = chain.from_iterable(
        set(table.cells[at.index]) for column, at in present if isinstance(column.kind, Number)
    )
    # Where the comma is the decimal mark, spreadsheets separate with semicolons.
    table.decimal_hint = decimal_mark(numbers) or ("." if grid.separator == "," else None)
    errors: list[tuple[int, str]] = []
    for column, at in present:
        must_be_filled = column.required and not column.may_be_blank
        table.values[column.name] = table.parse(at.index, column.kind, at.unit, must_be_filled, errors)
    refuse([error for _, error in sorted(errors, key=lambda error: error[0])])
