"""What travels between collectors and workers. A new field needs a default, and a released one never changes."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from detector.links import Direction
from detector.ports import LogEvent, PortSample

VERSION = 1
"""Raised when a worker of the previous version would misread a message."""

Time = Annotated[datetime, Meta(tz=True)]
Name = Annotated[str, Meta(min_length=1, max_length=255)]
FiberNumber = Annotated[int, Meta(ge=0, le=9999)]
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
    file_name: str
    data: bytes
    """The file as the instrument wrote it."""
    sent_at: Time
    at: Time | None = None
    """The time that the sender stated, which overrides the instrument's clock."""
    instrument_at: Time | None = None
    launch_m: float | None = None
    temperature_c: float | None = None


class PortPoll(Versioned, frozen=True, kw_only=True, tag="poll"):
    """One device's ports at one time."""

    device: Name
    """A host's or switch's name, or its GUID where the source gives no name."""
    source: str
    """The format that it was read from. Counters from different sources are never subtracted from each other."""
    at: Time
    ports: tuple[PortSample, ...]


class LogEvents(Versioned, frozen=True, kw_only=True, tag="log"):
    events: tuple[LogEvent, ...]


class MeasuredLoss(Struct, frozen=True, kw_only=True):
    fiber: FiberNumber
    direction: Direction = Direction.AB
    wavelength_nm: Nanometers
    insertion_loss_db: float
    return_loss_db: float | None = None
    at: Time


class LossReadings(Versioned, frozen=True, kw_only=True, tag="loss"):
    link: Name
    readings: tuple[MeasuredLoss, ...]


class CoolingChange(Versioned, frozen=True, kw_only=True, tag="cooling"):
    rack: Name | None = None
    zone: Name | None = None
    at: Time
    note: Annotated[str, Meta(max_length=2000)] = ""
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

    collector: str
    source: str
    at: Time
    error: str | None = None


class Unreadable(Versioned, frozen=True, kw_only=True, tag="unreadable"):
    """A file that the sender could not read, passed on so that it is kept and counted."""

    file_name: str
    reason: str
    data: bytes
    sent_at: Time


Message = TraceMessage | PortPoll | LogEvents | LossReadings | CoolingChange | Temperature | SourceReport | Unreadable
