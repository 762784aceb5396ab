"""A sheet of later loss readings, as `send` reads it."""

from collections import defaultdict
from dataclasses import replace

from detector.errors import InputError
from detector.records import LossTest
from ingest.messages import LossReadings, MeasuredLoss, Message
from ingest.reading import Document, ReadContext
from ingest.records.fibers import LINK, read_fiber_sheet
from ingest.records.losses import INSERTION_LOSS, wide_header
from ingest.sheets import is_sheet, read_sheet

_READINGS_IN_A_MESSAGE = 1000


def is_loss_sheet(document: Document) -> bool:
    if not is_sheet(document.data, [LINK]):
        return False
    if is_sheet(document.data, [LINK, replace(INSERTION_LOSS, required=True)]):
        return True
    try:
        headers = read_sheet(document.name, document.data, [replace(LINK, required=False)]).other_headers
    except InputError:
        return False
    return any(map(wide_header, headers))


def read_loss_sheet(document: Document, context: ReadContext) -> list[Message]:
    """`--at` overrides the sheet's dates, as it does an instrument's clock."""
    sheet = read_fiber_sheet(document.name, document.data, context.sheet_options, context.time, context.now)
    by_link: defaultdict[str, list[MeasuredLoss]] = defaultdict(list)
    for name, _, record in sheet.records:
        if isinstance(record, LossTest):
            reading = MeasuredLoss(
                fiber=record.fiber,
                direction=record.direction,
                wavelength_nm=record.wavelength_nm,
                insertion_loss_db=record.insertion_loss_db,
                return_loss_db=record.return_loss_db,
                at=context.at or record.at,
            )
            by_link[name].append(reading)
    if not by_link:
        raise InputError("holds no loss reading")
    return [
        LossReadings(link=name, readings=tuple(readings[start : start + _READINGS_IN_A_MESSAGE]))
        for name, readings in by_link.items()
        for start in range(0, len(readings), _READINGS_IN_A_MESSAGE)
    ]
