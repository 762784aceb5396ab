"""A walkdown sheet, with a row for each rack and check, or a row for each rack and a column for each check."""

import re
from collections.abc import Hashable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import msgspec

from detector.model.bounds import MAX_NAME_CHARS
from detector.model.errors import InputError
from detector.model.limits import WalkdownCheck
from detector.model.records import SignOff
from ingest.files.sheets.cells import (
    ALONE,
    PASS_FAIL,
    CellType,
    ColumnContext,
    OneOf,
    Text,
    as_text,
    fold,
    quoted,
)
from ingest.files.sheets.headers import Column
from ingest.files.sheets.numbers import Number, Units, decimal_mark
from ingest.files.sheets.reader import Row, Sheet
from ingest.formats.base.reading import ReadContext
from ingest.formats.records.conditions import CONDITION_COLUMNS, conditions_of, time_of

_UNITS: dict[str, Units] = {
    "ohm": {**dict.fromkeys(("ohm", "ohms", "Ω"), 1.0), **dict.fromkeys(("mohm", "mΩ", "milliohm", "milliohms"), 1e-3)},
    "V": {**dict.fromkeys(("V", "VAC", "volt", "volts"), 1.0), "kV": 1e3},
    "min": {
        **dict.fromkeys(("min", "mins", "minutes", "m"), 1.0),
        **dict.fromkeys(("h", "hr", "hours"), 60.0),
        "s": 1 / 60,
    },
    "L/min": {"L/min": 1.0, "lpm": 1.0, "gpm": 3.785},
    "Nm": {"Nm": 1.0, "in-lb": 0.113, "lbf-in": 0.113, "ft-lb": 1.356},
}
_WORD = re.compile(r"[^\W_]+")
_SIGNED = ("done", "signed", "signed off", "complete", "verified")
_VERDICT = OneOf({**PASS_FAIL.spellings, True: (*PASS_FAIL.spellings[True], *_SIGNED)})


class _Cell(NamedTuple):
    value: object
    mark: str | None
    hint: str | None


class _Mixed(CellType):
    """A column of verdicts and readings. Its cells are parsed later, once each row's check gives the unit."""

    def parse(self, cell: object, column: ColumnContext = ALONE) -> _Cell:
        return _Cell(cell, column.mark or column.shown(decimal_mark), column.likely_mark)


RACK = Column("rack", Text(MAX_NAME_CHARS), ("rack name", "rack id", "cabinet"), required=True)
WALKDOWN_COLUMNS = (
    RACK,
    Column("check", Text(200), ("check name", "item", "checklist item", "test", "description")),
    Column("result", _Mixed(), ("pass/fail", "status", "verdict", "outcome")),
    Column("reading", _Mixed(), ("value", "measured", "measurement")),
    Column("unit", Text(20), ("units",)),
    Column("min", _Mixed(), ("minimum", "at least", "lower limit")),
    Column("max", _Mixed(), ("maximum", "at most", "upper limit")),
    *CONDITION_COLUMNS,
)


def read_walkdown(sheet: Sheet, checks: Sequence[WalkdownCheck], context: ReadContext) -> list[tuple[Row, SignOff]]:
    """Returns the sign-offs of a sheet that was read with `WALKDOWN_COLUMNS`, and adds to its notes."""
    match = cache(partial(match_checks, checks=checks))
    headers = [] if sheet.has("check") else filter(match, sheet.other_headers)
    wide = {header: sheet.read_other(header, _Mixed()) for header in headers}

    def read(row: Row) -> list[SignOff]:
        said = [(row["check"], [row["result"], row["reading"]])] if row["check"] else []
        said += ((header, [row[name]]) for header, name in wide.items())
        blank = SignOff(
            at=time_of(row, context), conditions=conditions_of(row, context.zone), rack=row["rack"], check=""
        )
        return [each for label, cells in said for each in _sign_offs(blank, row, label, match(label), cells)]

    def subject(row: Row) -> Hashable | None:
        signed = [each.label or each.check for each in read(row)]
        return (row["rack"].casefold(), row["date"], *signed) if signed else None

    entries = [(row, each) for row, own in zip(sheet, sheet.read_rows(read), strict=True) for each in own]
    sheet.account_for_unused(subject)
    if extra := sorted({each.check for _, each in entries} - {check.name for check in checks}):
        sheet.note(f"not on the walkdown list, so only a fail counts: {', '.join(extra[:20])}")
    return entries


def match_checks(label: str, checks: Sequence[WalkdownCheck]) -> list[WalkdownCheck]:
    """The checks whose name is the label, or has all its words in the label. A label with `and` may name two."""
    if exact := [check for check in checks if _is_named(label, check)]:
        return exact
    words = set(_WORD.findall(label.casefold()))
    sizes = {
        check: max(len(own) * (own <= words) for own in (set(_WORD.findall(each.casefold())) for each in _names(check)))
        for check in checks
    }
    best = max(sizes.values(), default=0)
    found = [check for check, size in sizes.items() if size and (size == best or "and" in words)]
    return found if len(found) == 1 or "and" in words else []


def _names(check: WalkdownCheck) -> tuple[str, ...]:
    return check.name, check.title, *check.aliases


def _is_named(label: str, check: WalkdownCheck) -> bool:
    return fold(label) in map(fold, _names(check))


def _sign_offs(
    blank: SignOff, row: Row, label: str, checks: Sequence[WalkdownCheck], cells: Sequence[_Cell | None]
) -> Iterator[SignOff]:
    unlisted = WalkdownCheck(name=label, title=label, source="the sheet")
    for check in checks or [unlisted]:
        units = _UNITS.get(check.unit or "", {check.unit: 1.0} if check.unit else {})
        # In a column's header, the last word may be the unit.
        last_word = (_WORD.findall(label) or [""])[-1]
        unit = row["unit"] or (last_word if not row["check"] and fold(last_word) in map(fold, units) else None)
        number = partial(_number, row=row, label=label, kind=Number(units, low=0), unit=unit)
        passed, reading = None, None
        for cell in filter(None, cells):
            is_figure = bool(check.unit) and any(each.isdigit() for each in as_text(cell.value))
            verdict = _VERDICT.find(cell.value)
            if is_figure or (check.unit and verdict is None and cell is not cells[0]):
                reading = number(cell)
            elif verdict is not None:
                passed = verdict and passed is not False
            elif cell is cells[0] or cells[0] is None:
                raise InputError(f"{row.place}: {label}: {quoted(cell.value)} is not a pass or a fail")
        if passed is not None or reading is not None:
            at_least, at_most = (
                number(row[end]) if row[end] and reading is not None else None for end in ("min", "max")
            )
            yield msgspec.structs.replace(
                blank,
                check=check.name,
                label="" if _is_named(label, check) or not row["check"] else label,
                passed=passed,
                reading=reading,
                at_least=at_least,
                at_most=at_most,
            )


def _number(cell: _Cell, row: Row, label: str, kind: Number, unit: str | None) -> float:
    try:
        return kind.parse(cell.value, ColumnContext(unit=unit, mark=cell.mark, likely_mark=cell.hint))
    except ValueError as error:
        raise InputError(f"{row.place}: {label}: {quoted(cell.value)} ", error) from None
