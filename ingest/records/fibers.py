"""Sheets with a row for a link or a fiber. One sheet may hold any mix of losses, tests and inspections."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from detector.errors import InputError
from detector.records import Conditions, FiberRecord, Inspection, LossTest, PolarityTest
from ingest.cable_map.values import POLARITY_TYPES
from ingest.reading import MAX_NAME_CHARS
from ingest.records.conditions import CONDITION_COLUMNS, conditions_of, time_of
from ingest.records.losses import LOSS_COLUMNS, LossReader
from ingest.sheets import (
    PASS_FAIL,
    Choice,
    Column,
    Kind,
    Row,
    Sheet,
    SheetOptions,
    Text,
    Whole,
    fold,
    read_sheet,
    refuse,
)
from ingest.sheets.cells import ColumnContext, Parser, as_text

MAX_FIBERS_IN_A_CELL = 32
"""The widest connector."""

_ONE_FIBER = Whole(low=1, high=9999)
_FIBER_RUN = re.compile(r"(?:fiber|fibre|strand|f|#)?s? ?(\d{1,4})(?: ?[-–] ?(\d{1,4}))?", re.IGNORECASE)
_FIBER_IN_NAME = re.compile(r"(.+)-Fib(?:er|re)(\d{1,4})", re.IGNORECASE)
_END = re.compile(r"(?:end|side)?([ab])(?:end|side)?")
_SHEET_KINDS = "losses (insertion_loss_db or 'IL 850'), polarity, continuity, or inspections (end, result, image)"


class OtherSheet(InputError):
    """A sheet that holds no records."""


class Fibers(Kind):
    """`3`, `F3`, `1-4, 9-12`, or `all`, which is the same as a blank."""

    def is_blank(self, cell: object) -> bool:
        return super().is_blank(cell) or fold(as_text(cell)) in ("all", "*")

    def parser(self, column: ColumnContext) -> Parser:
        return self.parse

    def parse(self, cell: object) -> tuple[int, ...]:
        with suppress(ValueError):
            return (int(_ONE_FIBER.parse(cell)),)
        numbers: list[int] = []
        for part in re.split(r" ?[,;] ?", as_text(cell)):
            if not (run := _FIBER_RUN.fullmatch(part)) or not 0 < int(run[1]) <= int(run[2] or run[1]):
                raise ValueError("is not a fiber's number, a range such as 1-4, or 'all'")
            numbers += range(int(run[1]), int(run[2] or run[1]) + 1)
            if len(numbers) > MAX_FIBERS_IN_A_CELL:
                raise ValueError(f"names more than the limit of {MAX_FIBERS_IN_A_CELL} fibers")
        return tuple(numbers)


_POLARITY = Choice({**PASS_FAIL.spellings, **POLARITY_TYPES})
_CONTINUITY = Choice({True: (*PASS_FAIL.spellings[True], "continuous"), False: (*PASS_FAIL.spellings[False], "open")})

LINK = Column(
    "link",
    Text(MAX_NAME_CHARS),
    ("link name", "link id", "cable id", "cable", "cable label", "circuit", "circuit id", "trunk", "trunk id"),
    required=True,
)
COLUMNS = (
    LINK,
    Column("fiber", Fibers(), ("fibre", "strand", "fiber no", "fiber number", "fibre no", "fibre number", "fibers")),
    *LOSS_COLUMNS,
    Column("polarity", Text(), ("polarity type", "measured polarity")),
    Column("polarity_result", PASS_FAIL, ("polarity ok", "polarity test", "polarity check")),
    Column("continuity", _CONTINUITY, ("continuity result", "continuity ok", "continuity test", "vfl")),
    Column(
        "inspection",
        PASS_FAIL,
        ("IEC 61300-3-35", "IEC 61300-3-35 result", "iec", "iec result", "inspection result", "end face result"),
    ),
    Column("end", Text(200), ("side", "location", "connector", "end face", "panel")),
    Column("image", Text(), ("image file", "image name", "image path", "photo", "picture", "file", "file name")),
    # A tester's verdict on a loss may be any word, and it is not used.
    Column("result", Text(), ("pass/fail", "verdict", "status", "p/f")),
    *CONDITION_COLUMNS,
    Column("a_device"),
)


class Filed(NamedTuple):
    name: str
    """Of a link or a trunk."""
    row: Row
    record: FiberRecord


@dataclass(frozen=True)
class FiberSheet:
    records: list[Filed]
    notes: list[str]


def read_fiber_sheet(name: str, data: bytes, options: SheetOptions, undated_at: datetime, now: datetime) -> FiberSheet:
    sheet = read_sheet(name, data, COLUMNS, options)
    losses = LossReader.of(sheet)
    _check_kind(sheet, losses)
    records: list[Filed] = []
    errors: list[str] = []
    empty: list[int] = []
    for index, row in enumerate(sheet):
        try:
            link, fibers = _link_and_fibers(row)
            at, conditions = time_of(row, undated_at, now), conditions_of(row, options.zone)
            own: list[FiberRecord] = list(_loss_tests(losses, index, row, fibers, at, conditions))
            own += _other_tests(row, fibers, at, conditions, result_is_free=not own)
        except InputError as error:
            errors.append(str(error))
            continue
        records += (Filed(link, row, record) for record in own)
        empty += [] if own or _is_plan(row) else [row.number]
    refuse(errors)
    if empty:
        sheet.notes.append(f"{name}: left out {len(empty):,} rows with no result, the first being row {empty[0]}")
    if unused := [header for header in sheet.other_headers if header not in losses.headers]:
        sheet.notes.append(f"{name}: did not use the columns {', '.join(unused)}")
    return FiberSheet(records, sheet.notes)


def _check_kind(sheet: Sheet, losses: LossReader) -> None:
    measured = losses.wide or any(map(sheet.has, ("insertion_loss_db", "return_loss_db", "inspection", "continuity")))
    if not measured and sheet.has("a_device") and all(map(_is_plan, sheet)):
        raise OtherSheet(f"{sheet.name}: is a cable map: load it with `links import`")
    inspected = sheet.has("result") and (sheet.has("end") or sheet.has("image"))
    if not (measured or inspected or sheet.has("polarity") or sheet.has("polarity_result")):
        raise OtherSheet(f"{sheet.name}: has a link column, and none for {_SHEET_KINDS}")


def _is_plan(row: Row) -> bool:
    """A cable map has a polarity column too, which tells of no test."""
    return row.has("a_device") and not (row.has("polarity_result") or row.has("continuity"))


def _link_and_fibers(row: Row) -> tuple[str, tuple[int, ...]]:
    """A tester's cable label often carries the fiber, as a trace's file name does."""
    if row["fiber"] is None and (named := _FIBER_IN_NAME.fullmatch(row["link"])):
        return named[1], (int(named[2]),)
    return row["link"], row["fiber"] or ()


def _loss_tests(
    losses: LossReader, index: int, row: Row, fibers: tuple[int, ...], at: datetime, conditions: Conditions
) -> Iterator[LossTest]:
    for loss in losses.losses(index, row):
        if len(fibers) > 1 or (not fibers and row.has("fiber")):
            raise row.error("fiber", "a loss reading is of one fiber: give its number")
        yield LossTest(at=at, conditions=conditions, fiber=fibers[0] if fibers else 1, **loss._asdict())


def _other_tests(
    row: Row, fibers: tuple[int, ...], at: datetime, conditions: Conditions, result_is_free: bool
) -> Iterator[FiberRecord]:
    """A column that is only called `result` belongs to whichever test has no verdict of its own."""
    polarity = None if row["polarity"] is None or _is_plan(row) else _choose(row, "polarity", _POLARITY)
    continuity, inspection = row["continuity"], row["inspection"]
    measured = polarity if isinstance(polarity, str) else None
    polarity_ok = row["polarity_result"] if row["polarity_result"] is not None or measured else polarity
    if result_is_free and row["result"] is not None:
        is_polarity_sheet = not _is_plan(row) and any(map(row.has, ("polarity", "continuity", "polarity_result")))
        if not row.has("inspection") and (row.has("image") or (row.has("end") and not is_polarity_sheet)):
            inspection = _choose(row, "result", PASS_FAIL)
        elif is_polarity_sheet and polarity_ok is None and continuity is not False and inspection is not False:
            polarity_ok = _choose(row, "result", PASS_FAIL)
    if row["image"] and inspection is None:
        raise row.error("image", "needs the scope's pass or fail, in a column called inspection")
    for fiber in fibers or (None,):
        if (polarity_ok, measured, continuity) != (None, None, None):
            yield PolarityTest(
                at=at,
                conditions=conditions,
                fiber=fiber,
                polarity_ok=polarity_ok,
                measured=measured,
                continuity_ok=continuity,
            )
        if inspection is not None:
            end = side[1].upper() if (side := _END.fullmatch(fold(row["end"] or ""))) else row["end"] or ""
            yield Inspection(
                at=at, conditions=conditions, fiber=fiber, end=end, passed=inspection, image_name=row["image"]
            )


def _choose(row: Row, column: str, choice: Choice) -> Any:
    try:
        return choice.parse(row[column])
    except ValueError as error:
        raise row.error(column, f"{row[column][:60]!r} {error}") from None
