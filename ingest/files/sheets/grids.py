"""From a file's bytes to rows of cells."""

import csv
import io
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING
from zipfile import ZipFile, ZipInfo

from detector.model.errors import InputError
from ingest.files.archives import FREE_EXPANSION_BYTES, MAX_EXPANSION, PLAIN_METHODS, is_zip, open_zip
from ingest.files.folders import check_size, printable, read_file
from ingest.files.sheets.writer import unguard

if TYPE_CHECKING:
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet

MAX_SHEET_BYTES = 512 * 2**20
MAX_STREAMED_BYTES = 32 * 2**30
"""For text that is read in pieces. A month of hourly readings from a 100,000-GPU site is about 30 GB."""
MAX_WORKBOOK_BYTES = 4 * FREE_EXPANSION_BYTES
"""The most that a workbook may unpack to."""
FREE_WORKBOOK_BYTES = 2**20
"""Any workbook may unpack to this much. It is far less than a zip may, since XML takes dozens of times its size."""
MAX_ROWS = 5_000_000
"""A 400,000-fiber site, measured from both ends at two wavelengths, has 1.6 million."""
MAX_COLUMNS = 256
MAX_WORKSHEETS = 1000
MAX_WORKSHEET_ROWS = 2**20
"""Excel's own limit. Without it, one cell with a huge row number would make us read every empty row above."""

# Guessing among all code pages misreads short Western text, so the others have to be named.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_END_OF_TEXT = "\ud800"
"""A marker that no decoded text holds. If it ends up inside a cell, a quote was never closed."""
_BLOCK_BYTES = 2**20
_MAX_LINE_CHARS = 2**22
_NOT_ASCII = bytes(range(128, 256))
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})" ?/>')
_INVISIBLE = re.compile("[\0\u200b\u200e\u200f\u2060\ufeff]")

Rows = Iterator[Sequence[object]]
Opener = Callable[[], IO[bytes]]
"""Opens a text file at its start, as often as it is called."""


@dataclass(frozen=True)
class Grid:
    """A worksheet, or a text file read with one of the separators that it may have."""

    rows: Callable[[int], Rows]
    """Yields the rows, given the number of columns that are wanted."""
    worksheet: str | None = None
    separator: str | None = None


class TooManyRows(InputError):
    """No reader can take the sheet, whatever its headers."""


class BadQuote(InputError):
    """With this separator, the text has a quote that is never closed."""


def read_sheet_file(path: Path) -> bytes:
    """Returns the file's bytes. Text that is past the row limit is refused before it is loaded."""
    # Any fault in reading is reported below.
    with suppress(OSError):
        if path.is_file() and MAX_ROWS < path.stat().st_size <= MAX_SHEET_BYTES:
            with path.open("rb") as stream:
                if not is_zip(stream.peek(4)[:4]):
                    _check_rows(printable(path), _count_lines(stream), MAX_ROWS)
    return read_file(path, MAX_SHEET_BYTES)


def is_workbook(source: Path | bytes) -> bool:
    with suppress(InputError), open_zip("", source) as archive:
        return "xl/workbook.xml" in archive.namelist()
    return False


@contextmanager
def open_grids(name: str, source: bytes | Opener, encoding: str | None) -> Iterator[list[Grid]]:
    if isinstance(source, bytes):
        check_size(name, len(source), MAX_SHEET_BYTES)
        if source.startswith(_OLD_EXCEL):
            raise InputError(f"{name}: an .xls workbook, or one with a password: save it as plain .xlsx or as CSV")
        if is_zip(source):
            with _worksheets(name, source) as grids:
                yield grids
            return
        _check_rows(name, _count_lines(io.BytesIO(source)), MAX_ROWS)
        source = partial(io.BytesIO, source)
    lines = partial(_lines, name, source, encoding or _encoding(name, source))
    declared = _SEPARATOR_LINE.match(next(lines(), ""))
    separators = declared[1] if declared else _SEPARATORS
    yield [Grid(partial(_text_rows, name, lines, separator), separator=separator) for separator in separators]


def clean(cell: object) -> object:
    """None for an empty cell, and text with its spacing made plain."""
    if not isinstance(cell, str):
        # A workbook's whole number may have more digits than a float can hold.
        return str(cell) if isinstance(cell, int) and abs(cell) > sys.float_info.max else cell
    if not cell.isprintable():
        cell = _INVISIBLE.sub("", cell)
    text = " ".join(cell.split())
    # Exports write ="007" to keep text from becoming a number.
    return (text[2:-1] if text.startswith('="') and text.endswith('"') else unguard(text)) or None


def _check_rows(name: str, rows: int, limit: int) -> None:
    if rows > limit:
        raise TooManyRows(f"{name}: has more than the limit of {limit:,} rows")


def _count_lines(stream: IO[bytes]) -> int:
    feeds = returns = 0
    ends_open = False
    while block := stream.read(_BLOCK_BYTES):
        feeds, returns = feeds + block.count(b"\n"), returns + block.count(b"\r")
        ends_open = not block.rstrip(b"\0").endswith((b"\n", b"\r"))
    return max(feeds, returns) + ends_open


def _check_worksheet_rows(name: str, archive: ZipFile) -> None:
    """Counts the rows' tags, which takes a hundredth of the time that parsing them does."""
    total = 0
    for part in archive.namelist():
        if part.startswith("xl/worksheets/"):
            rows, rest = 0, b""
            with archive.open(part) as stream:
                while rows <= MAX_WORKSHEET_ROWS and (block := stream.read(_BLOCK_BYTES)):
                    text = rest + block
                    rows, rest = rows + text.count(b"</row>") + text.count(b":row>"), text[-4:]
            _check_rows(name, rows, MAX_WORKSHEET_ROWS)
            _check_rows(name, total := total + rows, MAX_ROWS)


def _encoding(name: str, opener: Opener) -> str:
    """Detects the file's encoding from its first block that is not plain ASCII."""
    from charset_normalizer import from_bytes

    sample = b""
    with opener() as stream:
        while block := stream.read(_BLOCK_BYTES):
            check_size(name, stream.tell(), MAX_STREAMED_BYTES)
            if not sample and not block.isascii():
                # A full block may end in the middle of a character.
                sample = block.rstrip(_NOT_ASCII) if len(block) == _BLOCK_BYTES else block
    found = [each.encoding for each in from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100)]
    if not found:
        raise InputError(f"{name}: not UTF-8, UTF-16 or Western text: save it as CSV UTF-8")
    # The library ranks by how much a text looks like prose, which a sheet never does.
    return min(found, key=lambda encoding: not encoding.startswith("utf"))


def _lines(name: str, opener: Opener, encoding: str) -> Iterator[str]:
    try:
        with io.TextIOWrapper(opener(), encoding, newline="") as text:
            yield text.readline(_MAX_LINE_CHARS).removeprefix("\ufeff")
            yield from iter(partial(text.readline, _MAX_LINE_CHARS), "")
    except UnicodeError:
        raise InputError(f"{name}: not {encoding} text: save it as CSV UTF-8") from None


def _text_rows(name: str, lines: Callable[[], Iterator[str]], separator: str, _width: int) -> Rows:
    number = 0
    try:
        for row in csv.reader(chain(lines(), [_END_OF_TEXT]), delimiter=separator, skipinitialspace=True):
            if row == [_END_OF_TEXT]:
                return
            if row and row[-1].endswith(_END_OF_TEXT):
                raise BadQuote(f"{name}: row {number + 1} has a quote that is never closed")
            number += 1
            yield row
    except csv.Error:
        raise BadQuote(
            f"{name}: row {number + 1} has a cell that is too long, or a quote that is never closed"
        ) from None


@contextmanager
def _worksheets(name: str, data: bytes) -> Iterator[list[Grid]]:
    from openpyxl import load_workbook

    with open_zip(name, data) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(f"{name}: a zip or an OpenDocument file, not a sheet: save the sheet as .xlsx or as CSV")
        _check_packing(name, len(data), archive.infolist())
        with _damage_as_input_error(name):
            _check_worksheet_rows(name, archive)
    with warnings.catch_warnings():
        # openpyxl's warnings are about styles and extensions, which are not read.
        warnings.filterwarnings("ignore", module="openpyxl")
        with _damage_as_input_error(name):
            book = load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
        with closing(book):
            if len(book.worksheets) > MAX_WORKSHEETS:
                raise InputError(f"{name}: has more than the limit of {MAX_WORKSHEETS:,} worksheets")
            visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
            yield [Grid(partial(_worksheet_rows, name, sheet), worksheet=sheet.title) for sheet in visible]


def _check_packing(name: str, size: int, parts: Sequence[ZipInfo]) -> None:
    unpacked = sum(part.file_size for part in parts)
    if unpacked > MAX_WORKBOOK_BYTES:
        raise InputError(f"{name}: unpacks to more than the limit of {MAX_WORKBOOK_BYTES // 2**20:,} MiB")
    if unpacked > max(FREE_WORKBOOK_BYTES, MAX_EXPANSION * size):
        raise InputError(f"{name}: unpacks to more than the limit of {MAX_EXPANSION} times its size: save it as CSV")
    if any(part.compress_type not in PLAIN_METHODS for part in parts):
        raise InputError(f"{name}: is packed in a way that no spreadsheet program uses: save it again")


def _worksheet_rows(name: str, sheet: "ReadOnlyWorksheet", width: int) -> Rows:
    with _damage_as_input_error(name):
        # Some programs write a wrong size, which would cut the sheet short.
        sheet.reset_dimensions()
        merged = _merged_down(sheet)
        reaching_down: dict[int, tuple[int, object]] = {}
        rows = sheet.iter_rows(max_col=width, values_only=True)  # type: ignore[misc]
        for number, cells in enumerate(rows, 1):
            _check_rows(name, number, MAX_WORKSHEET_ROWS)
            row: list[object] = list(cells)
            for index, (last, value) in reaching_down.items():
                row[index] = value if number <= last else row[index]
            reaching_down |= {index: (last, row[index]) for index, last in merged.get(number, ()) if index < len(row)}
            yield row


def _merged_down(sheet: "ReadOnlyWorksheet") -> dict[int, list[tuple[int, int]]]:
    """Cells merged over several rows, as one rack's name often is: by first row, each one's column and last row."""
    from openpyxl.utils import column_index_from_string

    merged: dict[int, list[tuple[int, int]]] = {}
    text = b""
    # openpyxl reads them only when it holds the whole workbook in memory.
    with sheet._get_source() as source:  # type: ignore[attr-defined]
        while block := source.read(_BLOCK_BYTES):
            text = text[text.rfind(b">") + 1 :][-200:] + block
            for column, first, last in _MERGED.findall(text):
                if first != last:
                    merged.setdefault(int(first), []).append((column_index_from_string(column.decode()) - 1, int(last)))
    return merged


@contextmanager
def _damage_as_input_error(name: str) -> Iterator[None]:
    try:
        yield
    except TooManyRows:
        raise
    # openpyxl lets through whatever its zip, XML and number parsers raise.
    except Exception as error:
        raise InputError(f"{name}: a damaged workbook ({str(error).partition(chr(10))[0]})") from None
