"""Cell types. Each sees the whole column, because other cells can show the decimal mark or the date order."""

import re
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, tzinfo
from functools import cached_property
from typing import Any, TypeVar
from unicodedata import normalize

from detector.model.errors import InputError

BLANKS = frozenset(("-", "--", "–", "—", "n/a", "#n/a", "n.a.", "tbd", "null"))
"""What people write where they have no value."""
_EXCEL_ERRORS = frozenset(("#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"))
_NOT_A_WORD = re.compile(r"[\W_]+")

T = TypeVar("T")


@dataclass(frozen=True)
class SheetOptions:
    zone: tzinfo = UTC
    """The zone of times that state none."""
    date_order: str | None = None
    """The order of day and month in dates: `dmy` or `mdy`."""
    decimal: str | None = None
    """The decimal mark: `point` or `comma`."""
    encoding: str | None = None
    worksheet: str | None = None
    """The worksheet to read. By default, every visible one that has the columns is read."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The header that a user gives for a column. `Port#2` is the second that is called Port."""

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(f"{self.encoding!r} is not an encoding, such as cp1251 or shift_jis") from None

    @property
    def decimal_mark(self) -> str | None:
        return {"point": ".", "comma": ","}.get(self.decimal or "")


@dataclass(frozen=True)
class ColumnContext:
    cells: Collection[object] = ()
    """The column's distinct cells."""
    options: SheetOptions = SheetOptions()
    unit: str | None = None
    """The unit that the header or a column of units states. A time's unit is its zone."""
    mark: str | None = None
    """The decimal mark, where it is known."""
    likely_mark: str | None = None
    """The decimal mark of the rest of the sheet."""
    _shown: dict[object, Any] = field(default_factory=dict, init=False)

    def shown(self, find: Callable[[Collection[object]], T]) -> T:
        """What `find` makes of the column's cells. It is worked out once, and only if a cell needs it."""
        if find not in self._shown:
            self._shown[find] = find(self.cells)
        result: T = self._shown[find]
        return result


ALONE = ColumnContext()
"""The context for a value that is in no column."""


class CellType:
    units: Mapping[str, Any] = {}

    def is_unit(self, text: str) -> bool:
        return fold(text) in map(fold, self.units)

    def parse(self, cell: object, column: ColumnContext = ALONE) -> Any:
        """Parses a cell that is not blank. Raises ValueError with the cause, worded to follow the quoted cell."""
        raise NotImplementedError

    def is_blank(self, cell: object) -> bool:
        return isinstance(cell, str) and cell.casefold() in BLANKS


def fold(text: str) -> str:
    """The text without case, spacing or punctuation."""
    return _NOT_A_WORD.sub("", normalize("NFKC", text).casefold()) or text.strip()


def as_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    return str(cell)


def quoted(cell: object) -> str:
    """The start of the cell's text in quotes, for a message."""
    return repr(as_text(cell)[:60])


@dataclass(frozen=True)
class Text(CellType):
    max_chars: int = 1000

    def parse(self, cell: object, column: ColumnContext = ALONE) -> str:
        text = as_text(cell)
        if text in _EXCEL_ERRORS:
            raise ValueError("is a formula's error")
        if len(text) > self.max_chars:
            raise ValueError(f"is longer than the limit of {self.max_chars:,} characters")
        if not text.isprintable() and re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", text):
            raise ValueError("holds a control character")
        return text


@dataclass(frozen=True, eq=False)
class OneOf(CellType):
    spellings: Mapping[Any, Sequence[str]]
    """Each value's spellings. A value that is text is one of its own."""

    @cached_property
    def _values(self) -> dict[str, Hashable]:
        own = {fold(value): value for value in self.spellings if isinstance(value, str)}
        return own | {fold(spelling): value for value, each in self.spellings.items() for spelling in each}

    def is_blank(self, cell: object) -> bool:
        return super().is_blank(cell) and fold(str(cell)) not in self._values

    def find(self, cell: object) -> Any:
        """The value that the cell spells, or None."""
        return None if isinstance(cell, date) else self._values.get(fold(as_text(cell)))

    def parse(self, cell: object, column: ColumnContext = ALONE) -> Any:
        if (found := self.find(cell)) is None:
            names = (value if isinstance(value, str) else each[0] for value, each in self.spellings.items())
            raise ValueError(f"is not one of {', '.join(names)}")
        return found


_YES = ("y", "true", "1", "✓", "✔", "☑", "✅")
_NO = ("n", "false", "0", "✗", "✘", "❌")
YES_NO = OneOf({True: ("yes", "x", *_YES), False: ("no", *_NO)})
PASS_FAIL = OneOf(
    {
        True: ("pass", "passed", "p", "ok", "good", "go", "yes", *_YES),
        False: ("fail", "failed", "f", "nok", "not ok", "bad", "ng", "no go", "no", *_NO),
    }
)
