"""A sheet's rows, typed, with errors that name the file, the row, the column and the cause."""

import math
import pickle
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from tempfile import TemporaryFile
from typing import Any, TypeVar

from detector.model.errors import InputError, Option
from ingest.files.sheets.cells import CellType, SheetOptions, Text, as_text
from ingest.files.sheets.grids import Opener, is_workbook, open_grids
from ingest.files.sheets.headers import Column, choose_headers, find_header, split_unit
from ingest.files.sheets.unused import UnreadCells, describe_clash, may_identify
from ingest.files.sheets.worksheet import ParsedRows, Worksheet

T = TypeVar("T")

_MOST_ERRORS = 10
_HEAD_BYTES = 64 * 1024
_MOST_DISTINCT_CELLS = 20_000
"""The distinct cells kept per column when reading in pieces. Times a minute apart span 13 days, to show date order."""


def refuse(errors: Iterable[str | InputError]) -> None:
    """Raises one InputError that lists the first few errors, so that they can be fixed together."""
    rest = iter(errors)
    if listed := list(islice(rest, _MOST_ERRORS)):
        listed += [f"and {more:,} more"] if (more := sum(1 for _ in rest)) else []
        raise InputError(listed[0], *(InputError("\n", each) for each in listed[1:]))


@dataclass(frozen=True, slots=True)
class Row:
    _rows: ParsedRows
    _index: int

    def __getitem__(self, column: str) -> Any:
        """The cell's value, or None if it is blank or the sheet has no such column."""
        values = self._rows.values.get(column)
        return values[self._index] if values else None

    def has(self, column: str) -> bool:
        return column in self._rows.values

    @property
    def columns(self) -> Collection[str]:
        return self._rows.worksheet.header.found.keys()

    @property
    def number(self) -> int:
        """The row's number, as a spreadsheet shows it."""
        return self._rows.numbers[self._index]

    @property
    def source(self) -> str:
        """The file's name and, in a workbook, the worksheet's."""
        return self._rows.worksheet.place

    @property
    def place(self) -> str:
        return f"{self.source}: row {self.number}"

    @property
    def unread(self) -> UnreadCells:
        sheet = self._rows.worksheet
        cells = {header: self._rows.cells[i][self._index] for i, header in sheet.unused.items()}
        return UnreadCells.of(cells, sheet.place, self.number)

    def header(self, column: str) -> str:
        header = self._rows.worksheet.header
        return header.cells[header.found[column].index] if column in header.found else column.removesuffix("#")

    def error(self, column: str, *cause: str | Option) -> InputError:
        return InputError(f"{self.place}, column {self.header(column)}: ", *cause)


@dataclass(frozen=True)
class Sheet:
    name: str
    _parts: list[ParsedRows]
    notes: list[str]
    """Messages about the rows and columns that were not read."""

    def __iter__(self) -> Iterator[Row]:
        return (Row(part, index) for part in self._parts for index in range(len(part.numbers)))

    def __len__(self) -> int:
        return sum(len(part.numbers) for part in self._parts)

    def has(self, column: str) -> bool:
        return any(column in part.values for part in self._parts)

    def column(self, name: str) -> list[Any]:
        """Its values in the order of the rows, which is far quicker than asking each row."""
        return list(chain.from_iterable(each.values.get(name) or [None] * len(each.numbers) for each in self._parts))

    def read_rows(self, read: Callable[[Row], T]) -> list[T]:
        """Applies `read` to each row. It goes on past a row that raises InputError, and refuses all those together."""
        results, errors = [], []
        for row in self:
            try:
                results.append(read(row))
            except InputError as error:
                errors.append(error)
        refuse(errors)
        return results

    def note(self, text: str) -> None:
        self.notes.append(f"{self.name}: {text}")

    @property
    def other_headers(self) -> list[str]:
        """The headers of the columns that have not been read."""
        return list(dict.fromkeys(header for part in self._parts for header in part.worksheet.unused.values()))

    def peek(self, header: str) -> set[str]:
        """The distinct texts under one of `other_headers`, which does not count as reading it."""
        return {as_text(cell) for part, index in self._under(header) for cell in part.worksheet.filled(index, Text())}

    def read_other(self, header: str, kind: CellType) -> str:
        """Reads one of `other_headers`, and returns the name that rows give its values by."""
        for part, index in self._under(header):
            part.values[f"{header}#"] = part.parse(index, kind, split_unit(header, kind)[1])
        refuse(error for part in self._parts for _, error in part.errors)
        return f"{header}#"

    def _under(self, header: str) -> list[tuple[ParsedRows, int]]:
        return [(each, cells.index(header)) for each in self._parts if header in (cells := each.worksheet.header.cells)]

    def account_for_unused(self, subject: Callable[[Row], Hashable | None] | None = None) -> None:
        """Every reader's last step: notes the columns that it did not use, and refuses rows that only they tell apart.

        Of two rows with one `subject`, one would replace the other. None is the subject of a row that gave nothing.
        By default a row's subject is all that was read from it.
        """
        if any(map(may_identify, self.other_headers)):
            refuse(filter(None, (describe_clash(one.unread, other.unread) for one, other in self._repeats(subject))))
        if unused := self.other_headers:
            self.note(f"did not use the columns {', '.join(unused)}")

    def _repeats(self, subject: Callable[[Row], Hashable | None] | None) -> Iterator[tuple[Row, Row]]:
        for part in self._parts:
            rows = (Row(part, index) for index in range(len(part.numbers)))
            read = zip(*(part.cells[index] for index in part.worksheet.used), strict=True)
            first: dict[Hashable, int] = {}
            for index, key in enumerate(map(subject, rows) if subject else read):
                if key is not None and (earlier := first.setdefault(key, index)) != index:
                    yield Row(part, earlier), Row(part, index)


def is_sheet(data: bytes, columns: Sequence[Column], options: SheetOptions | None = None) -> bool:
    """Whether the required headers are there."""
    given, encoding = (options.columns, options.encoding) if options else ({}, None)
    if not given and not is_workbook(data):
        # Our own headers are plain letters in every encoding, so text need not be decoded well to find them.
        data, encoding = data[:_HEAD_BYTES].decode("ascii", "ignore").replace("\0", "").encode(), "ascii"
    try:
        with open_grids("", data, encoding) as grids:
            return any((header := find_header(grid, columns, given)) and not header.missing(columns) for grid in grids)
    except InputError:
        return False


def read_sheet(
    name: str,
    data: bytes,
    columns: Sequence[Column],
    options: SheetOptions | None = None,
    besides: Sequence[Column] = (),
) -> Sheet:
    """Reads the sheet or raises InputError. Worksheets with the `besides` columns, another reader's, get no note."""
    sheet = Sheet(name, [], [])
    for worksheet in _worksheets(name, data, columns, options or SheetOptions(), sheet.notes, besides):
        cells: list[list[Any]] = [[] for _ in range(len(worksheet.header.cells) + 1)]
        for piece in worksheet.pieces(sheet.notes, math.inf):
            for whole, part in zip(cells, piece, strict=True):
                whole += part
        sheet._parts.append(_checked(ParsedRows(worksheet, list(cells))))
    return sheet


def read_in_pieces(
    name: str, source: bytes | Opener, columns: Sequence[Column], options: SheetOptions, notes: list[str]
) -> Iterator[Sheet]:
    """Reads a sheet of any length. Its rows wait in a temporary file until each column has been seen whole."""
    for worksheet in _worksheets(name, source, columns, options, notes):
        with TemporaryFile() as waiting:
            for piece in worksheet.pieces(notes, _MOST_DISTINCT_CELLS):
                pickle.dump(piece, waiting)
            waiting.seek(0)
            while waiting.peek():
                yield Sheet(name, [_checked(ParsedRows(worksheet, pickle.load(waiting)))], notes)


def _worksheets(
    name: str,
    source: bytes | Opener,
    columns: Sequence[Column],
    options: SheetOptions,
    notes: list[str],
    besides: Sequence[Column] = (),
) -> Iterator[Worksheet]:
    with open_grids(name, source, options.encoding) as grids:
        chosen = choose_headers(name, grids, columns, options, notes, besides)
        for grid, header in chosen:
            place = f"{name}, worksheet {grid.worksheet}" if len(chosen) > 1 else name
            yield Worksheet(place, grid, header, columns, options)


def _checked(part: ParsedRows) -> ParsedRows:
    refuse(error for _, error in sorted(part.errors, key=lambda error: error[0]))
    return part
