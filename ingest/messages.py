"""What travels between collectors and workers. A new field needs a default, and a released one never changes."""

from datetime import datetime

from msgspec import Struct

from detector.links import Direction
from detector.ports import LogEvent, PortSample


class TraceMessage(Struct, frozen=True, kw_only=True, tag="trace"):
    link: str
    fiber: int = 1
    direction: Direction = Direction.AB
    wavelength_nm: int
    file_name: str
    data: bytes
    """The file as the instrument wrote it."""
    sent_at: datetime
    at: datetime | None = None
    """The time that the sender stated, which overrides the instrument's clock."""
    instrument_at: datetime | None = None
    launch_m: float | None = None
    temperature_c: float | None = None


class PortPoll(Struct, frozen=True, kw_only=True, tag="poll"):
    """One device's ports at one time."""

    device: str
    """A host's or switch's name, or its GUID where the source gives no name."""
    source: str
    """The format that it was read from. Counters from different sources are never subtracted from each other."""
    at: datetime
    ports: tuple[PortSample, ...]


class LogEvents(Struct, frozen=True, kw_only=True, tag="log"):
    events: tuple[LogEvent, ...]


class MeasuredLoss(Struct, frozen=True, kw_only=True):
    fiber: int
    direction: Direction = Direction.AB
    wavelength_nm: int
    insertion_loss_db: float
    return_loss_db: float | None = None
    at: datetime


class LossReadings(Struct, frozen=True, kw_only=True, tag="loss"):
    link: str
    readings: tuple[MeasuredLoss, ...]


class CoolingChange(Struct, frozen=True, kw_only=True, tag="cooling"):
    rack: str | None = None
    zone: str | None = None
    at: datetime
    note: str = ""


class Temperature(Struct, frozen=True, kw_only=True, tag="temperature"):
    rack: str | None = None
    zone: str | None = None
    sensor: str = "rack"
    at: datetime
    temperature_c: float


class SourceReport(Struct, frozen=True, kw_only=True, tag="source"):
    """Whether a collector's last read of one of its sources worked."""

    collector: str
    source: str
    at: datetime
    error: str | None = None


class Unreadable(Struct, frozen=True, kw_only=True, tag="unreadable"):
    """A file that the sender could not read, passed on so that it is kept and counted."""

    file_name: str
    reason: str
    data: bytes
    sent_at: datetime


Message = TraceMessage | PortPoll | LogEvents | LossReadings | CoolingChange | Temperature | SourceReport | Unreadable
