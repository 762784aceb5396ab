"""Sheets as people save them, CSV or xlsx, read into typed rows."""

from ingest.sheets.cells import PASS_FAIL, YES_NO, Choice, Kind, SheetOptions, Text, fold
from ingest.sheets.dates import Port, Time
from ingest.sheets.grids import MAX_SHEET_BYTES, is_workbook, read_sheet_file
from ingest.sheets.headers import Column
from ingest.sheets.numbers import CELSIUS, DECIBELS, METERS, Number, Whole
from ingest.sheets.reader import Row, Sheet, is_sheet, read_sheet, refuse
from ingest.sheets.writer import write_csv

__all__ = [
    "CELSIUS",
    "DECIBELS",
    "MAX_SHEET_BYTES",
    "METERS",
    "PASS_FAIL",
    "YES_NO",
    "Choice",
    "Column",
    "Kind",
    "Number",
    "Port",
    "Row",
    "Sheet",
    "SheetOptions",
    "Text",
    "Time",
    "Whole",
    "fold",
    "is_sheet",
    "is_workbook",
    "read_sheet",
    "read_sheet_file",
    "refuse",
    "write_csv",
]
