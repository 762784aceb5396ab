"""What travels between collectors and workers. A new field needs a default, and a released one never changes."""

from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from detector.model.bounds import MAX_FIBER, MAX_NAME_CHARS, MAX_NOTE_CHARS
from detector.model.links import Direction
from detector.model.samples import MAX_PORTS, Keyword, LogEvent, PortSample, Time

VERSION = 1
"""Raised when a worker of the previous version would misread a message."""

PACKED_VERSION = 2
"""The version of packed polls. It is higher, so that a worker of version 1 keeps them for a replay."""

MAX_SOURCE_CHARS = 400
"""With a collector's name, it still fits in a PostgreSQL index."""
MAX_TEXT_CHARS = 10_000
MAX_ENTRIES = 10_000
"""The most log events, loss readings, racks or zones in one message."""
MAX_LAUNCH_M = 100_000
YEARS = range(1900, 2300)
"""The years that a message's times may be in: far enough from the calendar's ends for any sum."""

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_CHARS)]
Text = Annotated[str, Meta(max_length=MAX_TEXT_CHARS)]
Decibels = Annotated[float, Meta(ge=-100, le=100)]
FiberNumber = Annotated[int, Meta(ge=0, le=MAX_FIBER)]
COLDEST_C, HOTTEST_C = -40, 120
"""Beyond these a sensor is broken or unplugged."""
Celsius = Annotated[float, Meta(ge=COLDEST_C, le=HOTTEST_C)]
Nanometers = Annotated[int, Meta(ge=0, le=9999)]


class Versioned(Struct, frozen=True, kw_only=True):
    version: int = VERSION


class TraceMessage(Versioned, frozen=True, kw_only=True, tag="trace"):
    link: Name
    fiber: FiberNumber = 1
    direction: Direction = Direction.AB
    wavelength_nm: Nanometers
    file_name: Text
    data: bytes
    """The file as the instrument wrote it."""
    sent_at: Time
    at: Time | None = None
    """The time that the sender stated, which overrides the instrument's clock."""
    instrument_at: Time | None = None
    launch_m: Annotated[float, Meta(ge=0, le=MAX_LAUNCH_M)] | None = None
    temperature_c: Celsius | None = None
    name_to_match: Name | UnsetType = UNSET
    """A name that may start with a link's label, as `C-7_003_OE` does. Where it does, it overrides the strand above."""


class PortPoll(Versioned, frozen=True, kw_only=True, tag="poll"):
    """One device's ports at one time."""

    device: Name
    """A host's or switch's name, or its GUID where the source gives no name."""
    source: Keyword
    """The format that it was read from. Counters from different sources are never subtracted from each other."""
    at: Time
    ports: Annotated[tuple[PortSample, ...], Meta(max_length=MAX_PORTS)]
    backfill: bool = False
    """It is history that is filled in on purpose, so trouble in it that is long over opens no incident."""


class PackedPoll(Versioned, frozen=True, kw_only=True, tag="packed_poll"):
    """A `PortPoll` as our own producers send it: in compressed columns, which a worker stores as they are."""

    version: int = PACKED_VERSION
    device: Name
    source: Keyword
    at: Time
    columns: bytes
    backfill: bool = False


class LogEvents(Versioned, frozen=True, kw_only=True, tag="log"):
    events: Annotated[tuple[LogEvent, ...], Meta(max_length=MAX_ENTRIES)]


class MeasuredLoss(Struct, frozen=True, kw_only=True):
    fiber: FiberNumber
    direction: Direction = Direction.AB
    wavelength_nm: Nanometers
    insertion_loss_db: Decibels
    return_loss_db: Decibels | None = None
    at: Time
    tester_limit_db: Decibels | UnsetType = UNSET
    tester_passed: bool | UnsetType = UNSET
    """The test set's own limit and verdict. A message leaves out what the sheet did not give."""


class LossReadings(Versioned, frozen=True, kw_only=True, tag="loss"):
    link: Name
    readings: Annotated[tuple[MeasuredLoss, ...], Meta(max_length=MAX_ENTRIES)]


class CoolingChange(Versioned, frozen=True, kw_only=True, tag="cooling"):
    rack: Name | None = None
    zone: Name | None = None
    racks: Annotated[tuple[Name, ...], Meta(max_length=MAX_ENTRIES)] = ()
    zones: Annotated[tuple[Name, ...], Meta(max_length=MAX_ENTRIES)] = ()
    """For one change that affects several places, which then share one campaign."""
    at: Time
    note: Annotated[str, Meta(max_length=MAX_NOTE_CHARS)] = ""
    from_c: Celsius | None = None
    to_c: Celsius | None = None
    """The temperatures before and after, for a site that sends no readings."""


class Temperature(Versioned, frozen=True, kw_only=True, tag="temperature"):
    rack: Name | None = None
    zone: Name | None = None
    sensor: Name = "rack"
    at: Time
    temperature_c: Celsius


class SourceReport(Versioned, frozen=True, kw_only=True, tag="source"):
    """Whether a collector's last read of one of its sources worked."""

    collector: Name
    source: Annotated[str, Meta(max_length=MAX_SOURCE_CHARS)]
    at: Time
    error: Text | None = None


class Unreadable(Versioned, frozen=True, kw_only=True, tag="unreadable"):
    """A file that the sender could not read, passed on so that it is kept and counted."""

    file_name: Text
    reason: Text
    data: bytes
    sent_at: Time


Message = (
    TraceMessage
    | PortPoll
    | PackedPoll
    | LogEvents
    | LossReadings
    | CoolingChange
    | Temperature
    | SourceReport
    | Unreadable
)


def fit_text(text: str, most_chars: int = MAX_TEXT_CHARS) -> str:
    r"""Any text, made fit for a message. The middle goes, since paths and errors differ most at their ends.

    >>> fit_text("log /scratch/jobs/\udcff\0.out", 15)
    'log /sc…/??.out'
    """
    if len(text) > most_chars:
        half = (most_chars - 1) // 2
        text = f"{text[:half]}…{text[-half:]}"
    return text.replace("\0", "?").encode(errors="replace").decode()
