"""Notices, and what became of each at a receiver."""

from datetime import datetime
from enum import IntEnum, StrEnum

from msgspec import Struct
from msgspec.structs import replace

from detector.model.incidents import IncidentChange, Urgency
from detector.model.shared_parts import SuspectedPart


class Notice(Struct, frozen=True, kw_only=True):
    """A change to an incident, or an overdue campaign, as it leaves for a webhook or a topic."""

    version: int = 1
    id: str
    """The same on every attempt and at every receiver."""
    event: IncidentChange
    at: datetime
    incident: int | None = None
    campaign: int | None = None
    severity: Urgency
    paged: bool = False
    kind: str
    title: str
    text: str
    note: str = ""
    by: str | None = None
    links: tuple[str, ...] = ()
    link_count: int = 0
    repeat_offender: bool = False
    suspected_part: SuspectedPart | None = None
    drain_hosts: tuple[str, ...] = ()
    alert_ids: tuple[str, ...] = ()
    """The ids of the notices that opened, escalated or eased the incident so far. The last is the current alert."""
    url: str
    plot_url: str | None = None
    """Both are stored as paths, and `public_url` goes before them on delivery."""

    def addressed(self, base_url: str) -> "Notice":
        return replace(self, url=base_url + self.url, plot_url=self.plot_url and base_url + self.plot_url)


class DeliveryState(StrEnum):
    WAITING = "waiting"
    FAILING = "failing"
    """The last attempt failed, and another will follow."""
    REFUSED = "refused"
    """The receiver will not take it as it is. It is set aside until someone retries or dismisses it."""
    SENT = "sent"
    SKIPPED = "skipped"
    """The receiver takes no tickets, or was added after the incident had resolved."""
    DISMISSED = "dismissed"
    UNRECORDED = "unrecorded"
    """Version 1 sent or skipped it, and kept no record of which."""


QUEUED = (DeliveryState.WAITING, DeliveryState.FAILING)
UNDELIVERED = (*QUEUED, DeliveryState.REFUSED)


class Priority(IntEnum):
    TICKET = 0
    PAGE_UPDATE = 1
    """A page was acknowledged, eased or resolved."""
    PAGE = 2


class Delivery(Struct, frozen=True, kw_only=True):
    notice: str
    """The notice's `id`, as the receiver sees it."""
    event: IncidentChange
    at: datetime
    incident: int | None
    campaign: int | None
    severity: Urgency
    title: str
    receiver: str
    state: DeliveryState
    attempts: int = 0
    tried_at: datetime | None = None
    retry_at: datetime | None = None
    error: str | None = None
    """Why the last attempt failed."""


def subject_of(notice: Notice) -> str:
    return f"incident-{notice.incident}" if notice.incident else f"campaign-{notice.campaign}"


def priority_of(notice: Notice) -> Priority:
    if notice.severity is Urgency.PAGE and notice.event not in (IncidentChange.ACKNOWLEDGED, IncidentChange.RESOLVED):
        return Priority.PAGE
    return Priority.PAGE_UPDATE if notice.paged else Priority.TICKET


class RetryReceipt(Struct, frozen=True):
    queued: int
    overtaken: int
    """How many notices were dismissed, since the receiver has had later news of the incident."""
