"""A loss test set's figures and verdicts, with a row or a column for each fiber, wavelength and direction."""

import math
import re
from collections.abc import Iterator
from datetime import datetime
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from detector.model.errors import InputError
from detector.model.links import Direction
from detector.model.records import Conditions, LossTest
from ingest.files.sheets.cells import ALONE, PASS_FAIL, CellType, ColumnContext, OneOf, Text, as_text, fold
from ingest.files.sheets.headers import Column
from ingest.files.sheets.numbers import DECIBELS, Number, Whole
from ingest.files.sheets.reader import Row, Sheet

MAX_LOSS_DB = 100.0
"""A fiber that passes no light is recorded with this loss."""
_DARK = math.inf
_NO_LIGHT = re.compile(
    r"open|dark|broken|break|no ?(?:light|signal)|o\.?l|lo|over ?range|inf|∞|> ?[2-9]\d(?:[.,]\d+)? ?(?:db)?",
    re.IGNORECASE,
)
_NEAR_ZERO_DB = 0.1
"""A reference that has drifted can leave a figure this far on the wrong side of zero."""


class _Figure(Enum):
    INSERTION = auto()
    RETURN = auto()
    LIMIT = auto()
    MARGIN = auto()
    VERDICT = auto()


class _LimitCell(Number):
    """A limit in dB. The name of a standard, which testers also put under `Limit`, counts as blank."""

    def parse(self, cell: object, column: ColumnContext = ALONE) -> float:
        return super().parse(_limit_text(cell) if isinstance(cell, str) else cell, column)

    def is_blank(self, cell: object) -> bool:
        return not re.fullmatch(r"[-+−]? ?[\d.,]+ ?(?:db)?", _limit_text(as_text(cell)), re.IGNORECASE)


def _limit_text(text: str) -> str:
    return text.lstrip("<=≤ ").partition("(")[0].strip()


class _InsertionLoss(Number):
    """A loss in dB. Where no light arrives, a tester prints a word or the end of its range, such as `>60`."""

    def parse(self, cell: object, column: ColumnContext = ALONE) -> float:
        return _DARK if isinstance(cell, str) and _NO_LIGHT.fullmatch(cell) else super().parse(cell, column)


class _ReturnLossCell(Number):
    """A return loss in dB. `>60`, which is better than the tester can measure, is read as 60."""

    def parse(self, cell: object, column: ColumnContext = ALONE) -> float:
        return super().parse(cell.lstrip(">≥= ") if isinstance(cell, str) else cell, column)


class _VerdictCell(CellType):
    def parse(self, cell: object, column: ColumnContext = ALONE) -> bool | None:
        return verdict_of(as_text(cell))


_LIMIT = _LimitCell(DECIBELS, -MAX_LOSS_DB, MAX_LOSS_DB)
_KINDS: dict[_Figure, CellType] = {
    _Figure.INSERTION: _InsertionLoss(DECIBELS, -MAX_LOSS_DB, MAX_LOSS_DB),
    _Figure.RETURN: _ReturnLossCell(DECIBELS, -MAX_LOSS_DB, MAX_LOSS_DB),
    _Figure.LIMIT: _LIMIT,
    _Figure.MARGIN: _LIMIT,
}
_HEADERS = {
    _Figure.INSERTION: (
        *("insertion loss", "il", "loss", "measured loss", "total loss", "link loss", "attenuation"),
        *("average loss", "loss average", "avg loss", "loss avg", "average il", "il average", "avg il", "il avg"),
    ),
    _Figure.RETURN: ("return loss", "rl", "orl", "optical return loss"),
    _Figure.LIMIT: (
        *("loss limit", "il limit", "insertion loss limit", "max loss", "maximum loss", "max il", "allowed loss"),
        *("limit", "max", "threshold", "loss budget", "budget", "test limit"),
    ),
    _Figure.MARGIN: ("loss margin", "il margin", "margin"),
}
_FIGURES = {"": _Figure.INSERTION} | {fold(word): figure for figure, words in _HEADERS.items() for word in words}
_WAYS = {Direction.AB: ("a to b", "a", "end 1-2", "oe"), Direction.BA: ("b to a", "b", "end 2-1", "eo")}
_NOMINAL_NM = (850, 1300, 1310, 1550, 1625)
_NM_IN_HEADER = re.compile(rf"(?<!\d)({'|'.join(map(str, _NOMINAL_NM))})(?!\d)(?: ?nm)?")
_FIBER_IN_HEADER = re.compile(r"(?<![a-z])(?:fib(?:er|re)?|strand|core|pos(?:ition)?|f)[\W_]{0,3}(\d{1,3})(?!\d)")
_WAYS_IN_HEADER = {
    **dict.fromkeys(("ab", "atob", "oe", "end12", "enda", "end1"), Direction.AB),
    **dict.fromkeys(("ba", "btoa", "eo", "end21", "endb", "end2"), Direction.BA),
}
_WAY = "|".join(_WAYS_IN_HEADER)
_REST_OF_HEADER = re.compile(rf"({_WAY})?(.*?)(?:db)?(?:from)?({_WAY}|(?<=.)[ab])?(?:at)?(?:db)?")
_FAILED = re.compile(r"fail|reject|notpass|overlimit|outof(?:spec|limit)", re.IGNORECASE)

INSERTION_LOSS = Column("insertion_loss_db", _KINDS[_Figure.INSERTION], _HEADERS[_Figure.INSERTION])
WAVELENGTH = Column("wavelength_nm", Whole({"nm": 1.0}, 600, 1700), ("wavelength", "lambda", "λ", "nm", "wl"))
LOSS_COLUMNS = (
    Column("direction", OneOf(_WAYS), ("dir", "from end")),
    WAVELENGTH,
    INSERTION_LOSS,
    Column("return_loss_db", _KINDS[_Figure.RETURN], _HEADERS[_Figure.RETURN]),
    Column("limit_db", _LIMIT, _HEADERS[_Figure.LIMIT]),
    Column("margin_db", _LIMIT, _HEADERS[_Figure.MARGIN]),
    Column("summary", Text(), ("overall", "overall result", "cable result", "link result")),
)


_Strand = tuple[int | None, Direction, int]
"""A fiber, a direction and a wavelength. The fiber is None where it is the row's own."""


class ColumnScope(NamedTuple):
    """The readings that a column applies to. A field is None where the header does not name it."""

    fiber: int | None = None
    direction: Direction | None = None
    wavelength_nm: int | None = None

    def covers(self, other: _Strand) -> bool:
        return all(own in (None, theirs) for own, theirs in zip(self, other, strict=True))


@lru_cache(maxsize=256)
def verdict_of(text: str | None) -> bool | None:
    """
    >>> [verdict_of(each) for each in ("PASS*", "Marginal fail", "Installed")]
    [True, False, None]
    """
    if (passed := PASS_FAIL.find(text)) is not None:
        return bool(passed)
    return False if _FAILED.search(fold(text or "")) else True if "pass" in fold(text or "") else None


def _split_header(header: str) -> tuple[str, ColumnScope]:
    """
    >>> _split_header("Fiber 3 ORL 1310 nm B>A (dB)")
    ('orl', ColumnScope(fiber=3, direction=<Direction.BA: 'BA'>, wavelength_nm=1310))
    """
    nm = _NM_IN_HEADER.search(text := header.casefold())
    fiber = _FIBER_IN_HEADER.search(text := _NM_IN_HEADER.sub(" ", text, 1))
    words = _REST_OF_HEADER.fullmatch("".join(filter(str.isalnum, _FIBER_IN_HEADER.sub("", text, 1))))
    way = words and (words[1] or words[3])
    direction = _WAYS_IN_HEADER.get(way) or _WAYS_IN_HEADER[f"end{way}"] if way else None
    scope = ColumnScope(int(fiber[1]) if fiber else None, direction, int(nm[1]) if nm else None)
    return words[2] if words else header, scope


def wide_headers(sheet: Sheet) -> Iterator[tuple[str, _Figure, ColumnScope]]:
    """The columns whose header names a fiber, a wavelength or a direction, such as `IL 850` and `Fiber 3`."""
    has_wavelength = sheet.has(WAVELENGTH.name)
    for header in sheet.other_headers:
        word, scope = _split_header(header)
        if header.isdecimal() and len(header) < 3 and has_wavelength and not sheet.has(INSERTION_LOSS.name):
            word, scope = "", ColumnScope(int(header))
        has_scope = scope.fiber or scope.wavelength_nm or (word and scope.direction)
        if word not in _FIGURES or scope.fiber == 0 or not has_scope:
            continue
        if not word and scope.fiber:
            # Under `Fiber 3`, a polarity sheet has a verdict or the position at the far end.
            texts = sheet.peek(header)
            is_loss = has_wavelength or scope.wavelength_nm or any(re.search(r"\d[.,]\d", text) for text in texts)
            if not is_loss or _are_verdicts(texts):
                continue
        yield header, _FIGURES[word], scope


def _are_verdicts(texts: set[str]) -> bool:
    return bool(texts) and {fold(text) for text in texts} <= {"pass", "passed", "fail", "failed", "marginal", "ok"}


class LossReader:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        # Each figure's columns, by the name that rows give their values by. A later one overrides an earlier.
        columns: dict[_Figure, dict[str, ColumnScope]] = {figure: {} for figure in _Figure}
        self._insertion, self._return, self._limits, self._margins, self._verdicts = columns.values()
        for figure, name in ((_Figure.INSERTION, INSERTION_LOSS.name), (_Figure.RETURN, "return_loss_db")):
            if sheet.has(name):
                columns[figure][name] = ColumnScope()
        headers: dict[tuple[_Figure, ColumnScope], str] = {}
        for header, figure, scope in wide_headers(sheet):
            if (other := headers.setdefault((figure, scope), header)) != header:
                raise InputError(f"{sheet.name}: the columns {other} and {header} say the same: keep one")
            columns[figure][sheet.read_other(header, _KINDS[figure])] = scope
        if headers or sheet.has(INSERTION_LOSS.name):
            # Whatever its header, a column of passes and fails beside losses is a verdict of the tester's.
            for header in (header for header in sheet.other_headers if _are_verdicts(sheet.peek(header))):
                self._verdicts[sheet.read_other(header, _VerdictCell())] = _split_header(header)[1]
        self.has_losses = bool(self._insertion or self._return)
        losses = [each for name in self._insertion for each in sheet.column(name) if each and each != _DARK]
        # A power meter shows loss as a negative level. The sum decides, since a short fiber may read just over 0.
        self.is_negated = sum(losses) < 0 and min(losses) < -_NEAR_ZERO_DB

    def has_figures(self, row: Row) -> bool:
        return any(row[name] is not None for name in self._insertion)

    def read(
        self, row: Row, fibers: tuple[int, ...], at: datetime, conditions: Conditions, other_test_failed: bool
    ) -> list[LossTest]:
        """The row's loss tests. If another test failed in the row, a FAIL for the whole row is put down to that."""
        verdicts = [(scope, row[name]) for name, scope in self._verdicts.items() if row[name] is not None]
        if (result := verdict_of(row["result"])) is not None:
            verdicts.append((ColumnScope(), result))
        says_fail = not all(passed for _, passed in verdicts)
        insertion = _figures(row, self._insertion)
        if not insertion and says_fail and not other_test_failed:
            insertion = self._all_dark(row)
        if len(fibers) != 1 and (fibers or row.has("fiber")) and any(fiber is None for fiber, _, _ in insertion):
            raise row.error("fiber", "a loss reading is of one fiber: give its number")
        returned, tests = self._return_losses(row, insertion, says_fail) if self._return else {}, []
        for strand, figure_db in insertion.items():
            is_dark = figure_db == _DARK
            loss_db = MAX_LOSS_DB if is_dark else (-figure_db if self.is_negated else figure_db) + 0.0
            test = LossTest(
                at=at,
                conditions=conditions,
                fiber=strand[0] or (fibers[0] if fibers else 1),
                direction=strand[1],
                wavelength_nm=strand[2],
                insertion_loss_db=loss_db,
                return_loss_db=abs(returned[strand]) if strand in returned else None,
                tester_limit_db=None if is_dark else self._limit_db(row, strand, loss_db, len(insertion) == 1),
                tester_passed=False if is_dark else None,
            )
            tests.append(test)
        # Passes come first and then the narrowest FAIL, so that a wider FAIL can go to the readings known to fail.
        for scope, passed in sorted(verdicts, key=lambda verdict: (verdict[1] is False, verdict[0].count(None))):
            if passed or any(scope) or not other_test_failed:
                tests = with_verdict(tests, passed, scope)
        return tests

    def _all_dark(self, row: Row) -> dict[_Strand, float]:
        """The row's readings as no light, for a FAIL with no figure, which is how a tester reports a dark fiber."""
        # A sheet may have columns for wavelengths or fibers that this link is not tested at.
        in_use = [name for name in self._insertion if (row["link"], name) in self._measured]
        return {_strand(row, name, self._insertion[name]): _DARK for name in in_use or self._insertion}

    @cached_property
    def _measured(self) -> set[tuple[str, str]]:
        return {(row["link"], name) for row in self._sheet for name in self._insertion if row[name] is not None}

    def _return_losses(self, row: Row, insertion: dict[_Strand, float], says_fail: bool) -> dict[_Strand, float]:
        returned = _figures(row, self._return)
        for fiber, way, nm in returned.keys() - insertion.keys():
            # A return loss that names no direction goes with a loss that names one.
            other = (fiber, Direction.BA if way is Direction.AB else Direction.AB, nm)
            if other in insertion:
                returned[other] = min(abs(returned[fiber, way, nm]), abs(returned.get(other, MAX_LOSS_DB)))
            elif not says_fail:
                raise InputError(f"{row.place}: has a return loss at {nm} nm and no insertion loss beside it")
            elif insertion:
                raise InputError(f"{row.place}: has no insertion loss at {nm} nm: give the figure, or 'no light'")
        return returned

    def _limit_db(self, row: Row, strand: _Strand, loss_db: float, is_alone: bool) -> float | None:
        """The tester's limit, as stated or from a margin. A whole row's margin counts only if it has one reading."""
        limits = [row[name] for name, scope in self._limits.items() if scope.covers(strand)]
        margins = [row[name] for name, scope in self._margins.items() if scope.covers(strand)]
        if limit_db := (limits and limits[-1]) or row["limit_db"]:
            return abs(float(limit_db))
        margin_db = margins[-1] if margins else row["margin_db"] if is_alone else None
        return None if margin_db is None else min(max(round(loss_db + float(margin_db), 3), 0.001), MAX_LOSS_DB)


def _figures(row: Row, columns: dict[str, ColumnScope]) -> dict[_Strand, float]:
    return {_strand(row, name, scope): value for name, scope in columns.items() if (value := row[name]) is not None}


def _strand(row: Row, column: str, scope: ColumnScope) -> _Strand:
    if (nm := scope.wavelength_nm or row[WAVELENGTH.name]) is None:
        raise row.error(column, "needs a wavelength: give it in a column wavelength_nm, or as in 'IL 850'")
    return scope.fiber, scope.direction or row["direction"] or Direction.AB, _nominal_nm(nm)


def with_verdict(tests: list[LossTest], passed: bool, scope: ColumnScope) -> list[LossTest]:
    """Gives the verdict to the tests in scope. A FAIL goes to those known to fail, or else to the lossiest fiber."""
    judged = [test for test in tests if scope.covers((test.fiber, test.direction, test.wavelength_nm))]
    if judged and not passed:
        worst = max(judged, key=lambda test: test.insertion_loss_db)
        judged = [test for test in judged if test.fails_by_tester] or [t for t in judged if t.fiber == worst.fiber]
    return [replace(test, tester_passed=passed) if test in judged else test for test in tests]


@lru_cache(maxsize=256)
def _nominal_nm(nm: int) -> int:
    """The nominal wavelength within 20 nm, if there is one, since a source's label may give its true center."""
    nearest = min(_NOMINAL_NM, key=lambda nominal: abs(nominal - nm))
    return nearest if abs(nearest - nm) <= 20 else nm
