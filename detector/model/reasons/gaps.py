"""Evidence that is missing or cannot be used. Most gaps keep a link from being called healthy."""

from datetime import datetime

from detector.model.reasons.base import ModuleQuantity, Tagged
from detector.model.remarks import Remark
from detector.model.samples import Counter


class PortSilent(Tagged, frozen=True):
    port: str
    since: datetime
    only_counters: bool


class NoBaseline(Tagged, frozen=True):
    pass


class NoCounters(Tagged, frozen=True):
    """The link has no fiber to trace, so only its ports can show that it is well."""


class LinkRetired(Tagged, frozen=True):
    pass


class OutOfDate(Tagged, frozen=True):
    """The link is waiting to be assessed again."""

    error_type: str | None = None
    """What its last assessment raised. It is None after an upgrade."""


class PollsRefused(Tagged, frozen=True):
    source: str
    device: str
    port: str
    since: datetime
    is_ahead: bool


class ErrorsOfUnknownPort(Tagged, frozen=True):
    reported_port: str
    port: str
    """The end that it may be."""


class CountersStuck(Tagged, frozen=True):
    port: str
    counters: tuple[Counter, ...]


class UndatedErrors(Tagged, frozen=True):
    port: str
    errors: int


class PowerUnitUnknown(Tagged, frozen=True):
    source: str
    device: str
    quantity: ModuleQuantity
    lane: int
    fall_if_mw_db: float
    fall_if_dbm_db: float


class UnusableRetest(Tagged, frozen=True):
    fibers: tuple[int, ...]
    detail: str | Remark
    """Its comparison's `why`."""


class NoReceiveCord(Tagged, frozen=True):
    fibers: tuple[int, ...]


class RetestAwaitsBaseline(Tagged, frozen=True):
    fibers: tuple[int, ...]


class ReplacementUnmeasured(Tagged, frozen=True):
    fibers: tuple[int, ...]
    """It is empty for the whole link."""
    replaced_at: datetime


GapReason = (
    PortSilent
    | NoBaseline
    | NoCounters
    | LinkRetired
    | OutOfDate
    | PollsRefused
    | ErrorsOfUnknownPort
    | CountersStuck
    | UndatedErrors
    | PowerUnitUnknown
    | UnusableRetest
    | NoReceiveCord
    | RetestAwaitsBaseline
    | ReplacementUnmeasured
)
