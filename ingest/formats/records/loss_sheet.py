"""A sheet of later loss readings, as `send` reads it."""

from collections import defaultdict
from dataclasses import replace

from msgspec import UNSET

from detector.model.errors import InputError
from detector.model.records import LossTest
from ingest.files.sheets.cells import Text
from ingest.files.sheets.reader import is_sheet, read_sheet, refuse
from ingest.formats.base.reading import Document, ParsedFile, ReadContext
from ingest.formats.records.fibers import COLUMNS, LINK, read_fiber_sheet
from ingest.formats.records.losses import INSERTION_LOSS, WAVELENGTH, wide_headers
from ingest.wire.messages import LossReadings, MeasuredLoss, Message

_READINGS_IN_A_MESSAGE = 1000
_MOST_GAIN_DB = 1.0
"""The largest gain that a drifted reference explains. More may be a large loss with the other sign."""


def is_loss_sheet(document: Document) -> bool:
    if not is_sheet(document.data, [LINK]):
        return False
    if is_sheet(document.data, [LINK, replace(INSERTION_LOSS, required=True)]):
        return True
    try:
        columns = [replace(LINK, required=False), replace(WAVELENGTH, kind=Text())]
        sheet = read_sheet(document.name, document.data, columns)
    except InputError:
        return False
    return any(wide_headers(sheet))


def read_loss_sheet(document: Document, context: ReadContext) -> ParsedFile:
    """Reads the losses into messages by link. `--at` overrides the sheet's dates, as it does an instrument's clock."""
    sheet = read_sheet(document.name, document.data, COLUMNS, context.sheet_options)
    records = read_fiber_sheet(sheet, context)
    losses = [(name, row, record) for name, row, record in records if isinstance(record, LossTest)]
    refuse(
        f"{row.place}: shows a gain of {-record.insertion_loss_db:.2f} dB: give every loss the same sign"
        for _, row, record in losses
        if record.insertion_loss_db < -_MOST_GAIN_DB
    )
    by_link: defaultdict[str, list[MeasuredLoss]] = defaultdict(list)
    for name, _, record in losses:
        reading = MeasuredLoss(
            fiber=record.fiber,
            direction=record.direction,
            wavelength_nm=record.wavelength_nm,
            insertion_loss_db=record.insertion_loss_db,
            return_loss_db=record.return_loss_db,
            at=context.at or record.at,
            tester_limit_db=UNSET if record.tester_limit_db is None else record.tester_limit_db,
            tester_passed=UNSET if record.tester_passed is None else record.tester_passed,
        )
        by_link[name].append(reading)
    if others := len(records) - len(losses):
        sheet.note(f"left out {others:,} polarity, continuity or inspection results: use `records import`")
    if not by_link:
        raise InputError("holds no loss reading")
    messages: list[Message] = [
        LossReadings(link=name, readings=tuple(readings[start : start + _READINGS_IN_A_MESSAGE]))
        for name, readings in by_link.items()
        for start in range(0, len(readings), _READINGS_IN_A_MESSAGE)
    ]
    return ParsedFile(document.name, "loss_sheet", messages, tuple(sheet.notes))
