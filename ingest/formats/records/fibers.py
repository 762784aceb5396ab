"""Sheets with a row for a link or a fiber. One sheet may hold any mix of losses, tests and inspections."""

import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from detector.model.bounds import MAX_FIBER, MAX_NAME_CHARS
from detector.model.errors import InputError
from detector.model.records import Conditions, FiberRecord, Inspection, LossTest, PolarityTest, has_failed
from ingest.files.sheets.cells import ALONE, PASS_FAIL, CellType, ColumnContext, OneOf, Text, as_text, fold, quoted
from ingest.files.sheets.headers import Column, column_option
from ingest.files.sheets.numbers import Whole
from ingest.files.sheets.reader import Row, Sheet
from ingest.formats.base.reading import ReadContext
from ingest.formats.cable_map.values import POLARITY_TYPES
from ingest.formats.records.conditions import CONDITION_COLUMNS, conditions_of, time_of
from ingest.formats.records.losses import (
    INSERTION_LOSS,
    LOSS_COLUMNS,
    MAX_LOSS_DB,
    ColumnScope,
    LossReader,
    verdict_of,
    with_verdict,
)

MAX_FIBERS_IN_A_CELL = 32
"""The widest connector."""

_ONE_FIBER = Whole(low=1, high=MAX_FIBER)
_FIBER_RUN = re.compile(
    r"(?:(?:fiber|fibre|strand|core|f)s?[-_ ]?)?(?:#|no\.?)? ?(\d{1,4})(?: ?[-–] ?(\d{1,4}))?", re.IGNORECASE
)
_FIBER_IN_NAME = re.compile(r"(.+)-Fib(?:er|re)(\d{1,4})", re.IGNORECASE)
_END = re.compile(r"(?:end|side)?([ab])(?:end|side)?")
_SHEET_KINDS = "losses (insertion_loss_db or 'IL 850'), polarity, continuity, or inspections (end, result, image)"


class OtherSheet(InputError):
    """A sheet that holds no records."""


class Fibers(CellType):
    """`3`, `F3`, `1-4, 9-12`, or `all`, which is the same as a blank."""

    def is_blank(self, cell: object) -> bool:
        return super().is_blank(cell) or fold(as_text(cell)) in ("all", "*")

    def parse(self, cell: object, column: ColumnContext = ALONE) -> tuple[int, ...]:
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


_POLARITY = OneOf({**PASS_FAIL.spellings, **POLARITY_TYPES})
_CONTINUITY = OneOf({True: (*PASS_FAIL.spellings[True], "continuous"), False: (*PASS_FAIL.spellings[False], "open")})
_FIBER_HEADERS = [
    f"{noun} {word}"
    for word in ("", "no", "number", "num", "nr", "id", "index", "position", "pos")
    for noun in ("fiber", "fibre", "strand", "core")
]

LINK = Column(
    "link",
    Text(MAX_NAME_CHARS),
    (
        *("link name", "link id", "cable id", "cable", "cable label", "circuit", "circuit id", "trunk", "trunk id"),
        *("cable name", "identifier"),
    ),
    required=True,
)
COLUMNS = (
    LINK,
    Column("fiber", Fibers(), (*_FIBER_HEADERS, "fibers", "fibres")),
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
    Column("result", Text(), ("pass/fail", "verdict", "p/f", "test result", "loss result", "outcome", "status")),
    *CONDITION_COLUMNS,
    Column("a_device"),
)


_OTHER_TEST_COLUMNS = frozenset(("polarity", "polarity_result", "continuity", "inspection", "image"))


class RecordRow(NamedTuple):
    name: str
    """The name of a link or a trunk."""
    row: Row
    record: FiberRecord


class _TestedRow(NamedTuple):
    row: Row
    link: str
    at: datetime
    losses: list[LossTest]
    others: list[FiberRecord]


def read_fiber_sheet(sheet: Sheet, context: ReadContext) -> list[RecordRow]:
    """Returns the records of a sheet that was read with `COLUMNS`, and adds to its notes."""
    reader = LossReader(sheet)
    _check_kind(sheet, reader)
    tested = sheet.read_rows(partial(_read_row, reader=reader, context=context))
    if sheet.has("summary"):
        _apply_summaries(tested)
    by_place = {each.row.place: each for each in tested} if sheet.other_headers else {}
    sheet.account_for_unused(lambda row: _subject(by_place[row.place], context))
    if reader.is_negated:
        sheet.note("the losses are negative, as a power meter shows them, so signs are turned")
    words = {each.row["result"] for each in tested if each.losses} - {None}
    if unknown := sorted(word for word in words if verdict_of(word) is None):
        sheet.note(f"took these results for neither a pass nor a fail: {', '.join(unknown[:10])}")
    if dark := [each.row.number for each in tested for test in each.losses if test.insertion_loss_db == MAX_LOSS_DB]:
        sheet.note(f"took {len(dark):,} readings for no light ({MAX_LOSS_DB:g} dB), the first in row {dark[0]}")
    if empty := [each.row.number for each in tested if not (each.losses or each.others or _is_plan(each.row))]:
        sheet.note(f"left out {len(empty):,} rows with no result, the first being row {empty[0]}")
    return [RecordRow(each.link, each.row, record) for each in tested for record in (*each.losses, *each.others)]


def _read_row(row: Row, reader: LossReader, context: ReadContext) -> _TestedRow:
    link, fibers = _link_and_fibers(row)
    at, conditions = time_of(row, context), conditions_of(row, context.zone)
    result_is_free = not reader.has_figures(row)
    has_others = result_is_free or not _OTHER_TEST_COLUMNS.isdisjoint(row.columns)
    others = list(_other_tests(row, fibers, at, conditions, result_is_free)) if has_others else []
    return _TestedRow(row, link, at, reader.read(row, fibers, at, conditions, any(map(has_failed, others))), others)


def _apply_summaries(tested: list[_TestedRow]) -> None:
    """A summary verdict is for the whole cable, so its FAIL counts only where no row of the cable fails by itself."""
    failed = {(each.link, each.at) for each in tested if any(map(has_failed, (*each.losses, *each.others)))}
    for each in tested:
        if verdict_of(each.row["summary"]) is False and (each.link, each.at) not in failed:
            each.losses[:] = with_verdict(each.losses, False, ColumnScope())


def _subject(tested: _TestedRow, context: ReadContext) -> Hashable | None:
    ends = [(each.fiber, each.end.casefold() if isinstance(each, Inspection) else None) for each in tested.others]
    parts = (*(each.strand for each in tested.losses), *ends)
    # With no fiber named, readings minutes apart are as likely to be of several fibers as of one.
    when = tested.at if tested.row["fiber"] else tested.at.astimezone(context.zone).date()
    return (tested.link.casefold(), when, parts) if parts else None


def _check_kind(sheet: Sheet, losses: LossReader) -> None:
    measured = losses.has_losses or sheet.has("inspection") or sheet.has("continuity")
    if not measured and sheet.has("a_device") and all(map(_is_plan, sheet)):
        raise OtherSheet(f"{sheet.name}: is a cable map: load it with `links import`")
    inspected = sheet.has("result") and (sheet.has("end") or sheet.has("image"))
    if not (measured or inspected or sheet.has("polarity") or sheet.has("polarity_result")):
        others = f"; its other headers are {', '.join(sheet.other_headers)[:400]}" * bool(sheet.other_headers)
        cause = f"{sheet.name}: has a link column, and none for {_SHEET_KINDS}{others}"
        raise OtherSheet(cause, column_option([INSERTION_LOSS.name]))


def _is_plan(row: Row) -> bool:
    """Whether the row is a cable map's, whose polarity column states the plan and is not a test result."""
    return row.has("a_device") and not (row.has("polarity_result") or row.has("continuity"))


def _link_and_fibers(row: Row) -> tuple[str, tuple[int, ...]]:
    """The row's link and fibers. A tester's cable label often carries the fiber, as a trace's file name does."""
    if row["fiber"] is None and (named := _FIBER_IN_NAME.fullmatch(row["link"])):
        return named[1], (int(named[2]),)
    return row["link"], row["fiber"] or ()


def _other_tests(
    row: Row, fibers: tuple[int, ...], at: datetime, conditions: Conditions, result_is_free: bool
) -> Iterator[FiberRecord]:
    """The row's polarity tests and inspections. A plain `result` column goes to the test that has no verdict."""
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


def _choose(row: Row, column: str, choice: OneOf) -> Any:
    try:
        return choice.parse(row[column])
    except ValueError as error:
        raise row.error(column, f"{quoted(row[column])} {error}") from None
