"""Telling a sheet's kind from its columns. A workbook may hold several kinds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from detector.model.limits import WalkdownCheck
from detector.model.records import SignOff
from ingest.files.archives import InputFile
from ingest.files.sheets.cells import SheetOptions
from ingest.files.sheets.grids import is_workbook
from ingest.files.sheets.headers import headers_and_option, headers_found
from ingest.files.sheets.reader import Row, is_sheet, read_sheet
from ingest.formats.base.reading import ReadContext
from ingest.formats.records.fibers import COLUMNS, LINK, OtherSheet, RecordRow, read_fiber_sheet
from ingest.formats.records.walkdown import RACK, WALKDOWN_COLUMNS, read_walkdown

RECORD_COLUMNS = (*(column for column in COLUMNS if column.name != "a_device"), RACK)
"""The columns that a user can give a header for."""


@dataclass
class RecordSheet:
    fibers: list[RecordRow] = field(default_factory=list)
    walkdown: list[tuple[Row, SignOff]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_records(
    file: InputFile, options: SheetOptions, checks: Sequence[WalkdownCheck], undated_at: datetime, now: datetime
) -> RecordSheet:
    """Reads fiber records and walkdowns. Raises OtherSheet for unknown columns, and InputError for a bad cell."""
    records, context = RecordSheet(), ReadContext(now, options.zone, at=undated_at)
    other: OtherSheet | None = None
    if is_sheet(file.data, [LINK], options):
        try:
            sheet = read_sheet(file.name, file.data, COLUMNS, options, besides=[RACK])
            records = RecordSheet(read_fiber_sheet(sheet, context), notes=sheet.notes)
            other = OtherSheet(f"{file.name}: no row holds a result")
        except OtherSheet as error:
            other = error
    if (is_workbook(file.data) or not records.fibers) and is_sheet(file.data, [RACK], options):
        sheet = read_sheet(file.name, file.data, WALKDOWN_COLUMNS, options, besides=[LINK] if records.fibers else ())
        records.walkdown = read_walkdown(sheet, checks, context)
        other = other or OtherSheet(
            f"{file.name}: has a rack column, and no check with a result: see `fiberdrift limits`"
        )
        if records.walkdown:
            records.notes = list(dict.fromkeys((*records.notes, *sheet.notes)))
    if not records.fibers and not records.walkdown:
        raise other or OtherSheet(
            f"{file.name}: found no row of headers with link (for fibers' records) or rack (for a walkdown)",
            *headers_and_option(headers_found(file.name, file.data, options), [LINK.name]),
        )
    return records
