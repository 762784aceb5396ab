"""Finding the row of headers, and what each one means."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from detector.model.errors import InputError, Option
from ingest.files.sheets.cells import CellType, SheetOptions, Text, as_text, fold
from ingest.files.sheets.grids import MAX_COLUMNS, BadQuote, Grid, TooManyRows, clean, open_grids

MAX_ROWS_ABOVE_HEADER = 100

_ASIDE = re.compile(r"(.+?) ?[(\[（［]([^()\[\]（）［］]*)[)\]）］]\W*")
_LAST_WORD = re.compile(r"(.+?)(?: in)?[ _/,-]+(\S+?)\W*")
_NUMBERED = re.compile(r"(.+)#([1-9]\d?)")
_MAX_HEADER_CHARS = 200
_GIVEN = -1
"""The rank of a header that no other can displace."""


@dataclass(frozen=True)
class Column:
    name: str
    kind: CellType = field(default_factory=Text)
    synonyms: Sequence[str] = ()
    """Other headers, the most specific first. Case, spacing and punctuation do not matter."""
    required: bool = False
    may_be_blank: bool = False
    """The header of a required column must be there, but its cells may be blank."""
    paired: Sequence[str] = ()
    """Headers that stand once for each end of a cable. Two columns list the same ones, and take them in order."""


@dataclass(frozen=True)
class HeaderMatch:
    index: int
    rank: int
    """Lower for a more specific header."""
    unit: str | None = None


@dataclass(frozen=True)
class HeaderRow:
    number: int
    cells: list[str]
    width: int
    """The number of cells, counting empty ones at the end."""
    found: dict[str, HeaderMatch]
    repeated: list[str]
    """Headers that appear twice."""

    def missing(self, columns: Sequence[Column]) -> list[str]:
        return [column.name for column in columns if column.required and column.name not in self.found]

    def fit(self, columns: Sequence[Column]) -> tuple[int, int]:
        return -len(self.missing(columns)), len(self.found)


def find_header(grid: Grid, columns: Sequence[Column], given: Mapping[str, str] | None = None) -> HeaderRow | None:
    """The first of the rows that fit best. It may lack required columns. `given` has the user's headers by column."""
    names, pairs = _names(columns), _pairs(columns)
    chosen = [(column, given[column.name]) for column in columns if given and column.name in given]
    headers = (_as_header(number, row, names, pairs, chosen) for number, row in enumerate(_top_rows(grid), 1))
    return max((header for header in headers if header.found), key=lambda header: header.fit(columns), default=None)


def choose_headers(
    name: str,
    grids: list[Grid],
    columns: Sequence[Column],
    options: SheetOptions,
    notes: list[str],
    besides: Sequence[Column],
) -> list[tuple[Grid, HeaderRow]]:
    """Text is read with the separator that fits best, and a workbook in each worksheet that has the columns."""
    if options.worksheet and (titles := [grid.worksheet for grid in grids if grid.worksheet]):
        grids = [grid for grid in grids if fold(grid.worksheet or "") == fold(options.worksheet)]
        if not grids:
            raise InputError(f"{name}: has no worksheet {options.worksheet}, only {', '.join(titles)}")
    candidates = [(grid, header) for grid in grids if (header := find_header(grid, columns, options.columns))]
    if not candidates:
        wanted = [column.name for column in columns if column.required] or [column.name for column in columns]
        cause = f"{name}: found no row of headers with {', '.join(wanted)}"
        raise InputError(cause, *headers_and_option(_likely_headers(grids), wanted))
    grid, best = max(candidates, key=lambda candidate: candidate[1].fit(columns))
    for column in (each.name for each in columns if each.name in options.columns):
        if column not in best.found or best.found[column].rank != _GIVEN:
            cause = f"{name}: row {best.number} has no header {options.columns[column]!r}"
            raise InputError(cause, *headers_and_option(_listed(best.cells), [column]))
    if missing := best.missing(columns):
        cause = f"{name}: row {best.number} has no column {', '.join(missing)}"
        raise InputError(cause, *headers_and_option(_listed(best.cells), missing))
    if not grid.worksheet:
        return [(grid, best)]
    chosen = [(grid, header) for grid, header in candidates if not header.missing(columns)]
    rest = (
        (grid, besides and find_header(grid, besides, options.columns)) for grid in grids if grid not in dict(chosen)
    )
    if others := [grid.worksheet or "" for grid, header in rest if not header or header.missing(besides)]:
        notes.append(f"{name}: left out the worksheets that lack the columns: {', '.join(others)}")
    return chosen


def column_option(missing: Sequence[str]) -> Option:
    return Option("column", (" --column ".join(f"{name}=HEADER" for name in missing),), ": say which is which with {}")


def headers_found(name: str, data: bytes, options: SheetOptions) -> str:
    """The headers that a sheet of no known kind seems to have, for the message that refuses it."""
    try:
        with open_grids(name, data, options.encoding) as grids:
            return _likely_headers(grids)
    except TooManyRows:
        raise
    except InputError:
        return ""


def _listed(headers: Sequence[str]) -> str:
    """The headers as one line. One that appears twice is numbered, as `--column` takes it."""
    shown = (
        f"{each}#{headers[: index + 1].count(each)}" if headers.count(each) > 1 else each
        for index, each in enumerate(headers)
        if each and each.isprintable()
    )
    return ", ".join(shown)[:400]


def headers_and_option(listed: str, missing: Sequence[str]) -> list[str | Option]:
    return [f"; its headers are {listed}", column_option(missing)] if listed else []


def _likely_headers(grids: Sequence[Grid]) -> str:
    """For a sheet with no known header: the first of its fullest rows."""
    rows = ([cell for cell in _texts(row) if cell] for grid in grids for row in _top_rows(grid))
    return _listed(max(rows, key=len, default=[]))


def _top_rows(grid: Grid) -> list[Sequence[object]]:
    rows: list[Sequence[object]] = []
    # Read with a wrong separator, sound text may seem to have a bad quote. The right one meets it again later.
    with suppress(BadQuote):
        rows.extend(islice(grid.rows(MAX_COLUMNS + 1), MAX_ROWS_ABOVE_HEADER + 1))
    return rows


def split_unit(header: str, kind: CellType) -> tuple[str, str | None]:
    """
    >>> from ingest.files.sheets.numbers import METERS, Number
    >>> split_unit("Length (ft)", Number(METERS)), split_unit("length_m", Number(METERS))
    (('Length', 'ft'), ('length', 'm'))
    """
    match = _ASIDE.fullmatch(header) or _LAST_WORD.fullmatch(header)
    if match and kind.is_unit(match[2]):
        return match[1], match[2]
    return header, None


def _names(columns: Sequence[Column]) -> dict[str, tuple[Column, int]]:
    spellings = [
        (spelling, column, rank) for column in columns for rank, spelling in enumerate((column.name, *column.synonyms))
    ]
    without_units = {fold(split_unit(text, column.kind)[0]): (column, rank) for text, column, rank in spellings[::-1]}
    return without_units | {fold(text): (column, rank) for text, column, rank in spellings[::-1]}


def _pairs(columns: Sequence[Column]) -> dict[frozenset[str], list[Column]]:
    pairs: dict[frozenset[str], list[Column]] = {}
    for column in columns:
        if column.paired:
            pairs.setdefault(frozenset(map(fold, column.paired)), []).append(column)
    return pairs


def _texts(row: Sequence[object]) -> list[str]:
    cells = [as_text(clean(cell) or "")[:_MAX_HEADER_CHARS] for cell in row[: MAX_COLUMNS + 1]]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _as_header(
    number: int,
    row: Sequence[object],
    names: dict[str, tuple[Column, int]],
    pairs: Mapping[frozenset[str], Sequence[Column]],
    chosen: Sequence[tuple[Column, str]],
) -> HeaderRow:
    """Reads a row as headers: first the user's, then those that stand once for each end, then names and synonyms."""
    cells = _texts(row)
    settled = {
        column.name: HeaderMatch(index, _GIVEN, split_unit(cells[index], column.kind)[1])
        for column, header in chosen
        if (index := _index_of(header, cells)) is not None
    }
    found, repeated = _by_name(cells, names, settled)
    # Programs that need distinct headers write the second as Port2 or Port.1.
    words = [fold(cell).rstrip("0123456789") for cell in cells] if pairs else []
    for spellings, columns in pairs.items():
        indexes = [index for index, word in enumerate(words) if word in spellings]
        if len(indexes) > len(columns):
            taken = {at.index for at in found.values()}
            twice = [index for index in indexes if words.count(words[index]) > 1]
            indexes = twice or [index for index in indexes if index not in taken]
        is_free = not any(at.index in indexes for at in settled.values())
        if len(indexes) == len(columns) and is_free and not any(column.name in found for column in columns):
            settled |= {column.name: HeaderMatch(index, _GIVEN) for column, index in zip(columns, indexes, strict=True)}
            found, repeated = _by_name(cells, names, settled)
    return HeaderRow(number, cells, len(row), found, repeated)


def _index_of(header: str, cells: Sequence[str]) -> int | None:
    numbered = _NUMBERED.fullmatch(header) if header not in cells else None
    text, place = (numbered[1], int(numbered[2])) if numbered else (header, 1)
    indexes = [index for index, cell in enumerate(cells) if fold(cell) == fold(text)]
    return indexes[place - 1] if place <= len(indexes) else None


def _by_name(
    cells: Sequence[str], names: dict[str, tuple[Column, int]], settled: Mapping[str, HeaderMatch]
) -> tuple[dict[str, HeaderMatch], list[str]]:
    found, repeated, taken = dict(settled), [], {at.index for at in settled.values()}
    for index, cell in enumerate(cells):
        if (match := cell and index not in taken and _match_header(cell, names)) and match[0].name not in settled:
            column, rank, unit = match
            if column.name not in found or rank < found[column.name].rank:
                found[column.name] = HeaderMatch(index, rank, unit)
            elif fold(cell) == fold(cells[found[column.name].index]):
                repeated.append(cell)
    return found, repeated


def _match_header(cell: str, names: dict[str, tuple[Column, int]]) -> tuple[Column, int, str | None] | None:
    if known := names.get(fold(cell)):
        return *known, split_unit(cell, known[0].kind)[1]
    aside = _ASIDE.fullmatch(cell)
    if not (match := aside or _LAST_WORD.fullmatch(cell)) or not (known := names.get(fold(match[1]))):
        return None
    unit = split_unit(cell, known[0].kind)[1]
    # Brackets in a number's header may hold an unknown unit or a wavelength, so they cannot be ignored.
    is_remark = aside and (not known[0].kind.units or fold(aside[2]) in ("optional", "required"))
    return (*known, unit) if unit or is_remark else None


def parse_column_options(typed: Sequence[str], columns: Sequence[Column]) -> dict[str, str]:
    """Reads `--column NAME=HEADER`.

    >>> parse_column_options(["A-Device=Host name"], [Column("a_device")])
    {'a_device': 'Host name'}
    """
    names = {fold(column.name): column.name for column in columns}
    given: dict[str, str] = {}
    for each in typed:
        name, _, header = (part.strip() for part in each.partition("="))
        if fold(name) not in names or not header:
            raise InputError(f"--column takes NAME=HEADER, not {each!r}. NAME is one of {', '.join(names.values())}")
        if names[fold(name)] in given or header in given.values():
            raise InputError(f"--column {each!r} repeats a name or a header: the second of two is {header}#2")
        given[names[fold(name)]] = header
    return given
