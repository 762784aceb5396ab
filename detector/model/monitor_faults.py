"""The ways in which the monitor itself can fail while it still answers."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct


class MonitorFault(StrEnum):
    CANNOT_WRITE = "cannot_write"
    NOT_ASSESSING = "not_assessing"
    """The sweep or the incident step has stopped."""
    NOT_CONSUMING = "not_consuming"
    """Messages wait in Kafka and no worker takes them, or the broker does not answer."""


class MonitorWarning(StrEnum):
    """The monitor works, but its notices do not arrive, or its input has stopped or was lost."""

    PAGE_REFUSED = "page_refused"
    TICKET_REFUSED = "ticket_refused"
    STALE_FEED = "stale_feed"
    UNUSED_POLLS = "unused_polls"
    INPUT_GAP = "input_gap"


class FoundFault(Struct, frozen=True):
    fault: MonitorFault
    since: datetime | None = None
    """When the work was last done."""
    error: str | None = None
    """What the database or the disk answered."""
