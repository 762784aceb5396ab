"""The columns that any record may have: date, technician, instrument, temperature and humidity."""

from datetime import datetime, tzinfo

from detector.model.errors import Option
from detector.model.records import Conditions
from ingest.files.sheets.cells import Text
from ingest.files.sheets.dates import Time
from ingest.files.sheets.headers import Column
from ingest.files.sheets.numbers import CELSIUS, Number
from ingest.files.sheets.reader import Row
from ingest.formats.base.reading import ReadContext

DATE = Column(
    "date",
    Time(takes_clock=True),
    (
        "test date",
        "date tested",
        "tested at",
        "tested on",
        "date time",
        "date and time",
        "timestamp",
        "signed at",
        "at",
        "time",
        "test time",
    ),
)
TECHNICIAN = Column(
    "technician",
    Text(200),
    ("signed by", "signed off by", "tested by", "operator", "tech", "inspector", "by", "signed"),
)
CONDITION_COLUMNS = (
    DATE,
    TECHNICIAN,
    Column("instrument", Text(200), ("test set", "equipment", "meter", "scope", "tester", "instrument id")),
    Column("serial", Text(200), ("instrument serial", "serial number", "serial no", "s/n")),
    Column(
        "calibration_date",
        Time(),
        ("calibrated", "calibrated on", "cal date", "calibration", "last calibration", "instrument calibration date"),
    ),
    Column("temperature_c", Number(CELSIUS, -60, 100), ("temperature", "temp", "ambient", "ambient temperature")),
    Column(
        "humidity_percent",
        Number(dict.fromkeys(("%", "%RH", "RH", "percent", "pct"), 1.0), 0, 100),
        ("humidity", "relative humidity", "rh"),
    ),
    Column("note", Text(), ("notes", "comment", "comments", "remark", "remarks")),
)
_CONDITION_NAMES = frozenset(column.name for column in CONDITION_COLUMNS if column is not DATE)
_UNSTATED = Conditions()


def conditions_of(row: Row, zone: tzinfo) -> Conditions:
    if _CONDITION_NAMES.isdisjoint(row.columns):
        return _UNSTATED
    calibrated_at, humidity = row["calibration_date"], row["humidity_percent"]
    return Conditions(
        technician=row["technician"],
        instrument=" ".join(filter(None, (row["instrument"], row["serial"]))) or None,
        calibrated_on=calibrated_at and calibrated_at.astimezone(zone).date(),
        temperature_c=row["temperature_c"],
        # A spreadsheet keeps 45% as 0.45, and no hall is as dry as 1%.
        humidity_percent=round(humidity * 100, 6) if humidity and humidity < 1 else humidity,
        note=row["note"],
    )


def time_of(row: Row, context: ReadContext) -> datetime:
    """The row's date, or else the sender's. A future one is refused, since it would outrank every later record."""
    at: datetime = row["date"] or context.time
    if row["date"] and (at - context.now).days >= 1:
        raise row.error(
            "date", f"{at:%Y-%m-%d} is in the future: check it", Option("date_order", clause=", or give {}")
        )
    return at
