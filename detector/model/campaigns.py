"""Re-test campaigns. These records are stored and printed as JSON, so new fields need defaults."""

from collections.abc import Collection
from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from detector.model.campaign_reasons import CampaignReason


class CampaignState(StrEnum):
    PROPOSED = "proposed"
    WAITING = "waiting"
    OPEN = "open"
    DONE = "done"
    CANCELLED = "cancelled"


class CampaignOrigin(StrEnum):
    MANUAL = "manual"
    SCHEDULE = "schedule"
    COOLING = "cooling"
    FABRIC = "fabric"


class RowState(StrEnum):
    TODO = "todo"
    DONE = "done"
    SKIPPED = "skipped"
    LEFT_OUT = "left_out"
    """The link is in scope, but beyond the budget of hours."""


class LocationKind(StrEnum):
    RACK = "rack"
    ZONE = "zone"


class Location(Struct, frozen=True, order=True):
    kind: LocationKind
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class CampaignScope(Struct, frozen=True, omit_defaults=True):
    """The links that any of the fields selects."""

    racks: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()
    trunks: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    queued: bool = False
    """Selects the links that their assessments have queued for a re-test."""
    site: bool = False

    @property
    def places(self) -> frozenset[Location]:
        racks = (Location(LocationKind.RACK, name) for name in self.racks)
        return frozenset((*racks, *(Location(LocationKind.ZONE, name) for name in self.zones)))

    @classmethod
    def of(cls, places: Collection[Location]) -> "CampaignScope":
        return cls(
            racks=tuple(sorted(place.name for place in places if place.kind is LocationKind.RACK)),
            zones=tuple(sorted(place.name for place in places if place.kind is LocationKind.ZONE)),
        )


class Campaign(Struct, frozen=True, kw_only=True):
    id: int = 0
    state: CampaignState = CampaignState.OPEN
    origin: CampaignOrigin
    title_details: CampaignReason
    """What it is for."""
    scope: CampaignScope
    created_at: datetime
    created_by: str = ""
    note: str = ""
    budget_hours: float | None = None
    first_change_at: datetime | None = None
    last_change_at: datetime | None = None
    """The cooling change that the wait counts from."""
    opens_at: datetime | None = None
    """Traces count from this time. While the campaign waits, it is when it opens if no more readings come."""
    due_at: datetime | None = None
    closed_at: datetime | None = None
    reason_details: CampaignReason | None = None
    """Why it is in this state."""

    @property
    def changes(self) -> tuple[datetime, datetime]:
        """The times of the first and the last cooling change or, with none, the time of its creation."""
        return self.first_change_at or self.created_at, self.last_change_at or self.created_at

    @property
    def has_opened(self) -> bool:
        return self.state not in (CampaignState.PROPOSED, CampaignState.WAITING) and self.opens_at is not None

    def is_overdue(self, now: datetime) -> bool:
        return self.state is CampaignState.OPEN and self.due_at is not None and now > self.due_at


class Progress(Struct, frozen=True, kw_only=True):
    done: int = 0
    left: int = 0
    skipped: int = 0
    left_out: int = 0
    put_back: int = 0
    """How many of those left were put back on the list."""
    hours_left: float = 0.0
    hours_left_out: float = 0.0


class CampaignRow(Struct, frozen=True, kw_only=True):
    """One link in one campaign."""

    campaign_id: int
    link_id: int
    state: RowState = RowState.TODO
    minutes: float
    moved: CampaignReason | None = None
    """How its light levels or raw BER moved across the change."""
    with_host: bool = False
    """The link is outside the scope, and is on the list only while its host is drained."""
    wave: int | None = None
    put_back: bool = False
    note: CampaignReason | None = None
    """Its outcome, or why it was skipped or is still to do."""
    counts_from: datetime
    settled_at: datetime | None = None
    """When it was done or skipped."""
    results_seen: int = 0
    """How many re-tests and comparisons it was last judged on."""


class Wave(Struct, frozen=True):
    campaign_id: int
    number: int
    started_at: datetime
    ends_at: datetime
    started_by: str
    window_id: int
    """The maintenance window that the wave opened."""


class CampaignSchedule(Struct, frozen=True, kw_only=True):
    name: str
    scope: CampaignScope
    cron: str | None = None
    every_s: int | None = None
    starts_at: datetime
    """No run comes earlier, and intervals count from here."""
    timezone: str
    budget_hours: float | None = None
    due_days: float | None = None
    next_run_at: datetime | None = None
    last_run_at: datetime | None = None
    last_result_details: CampaignReason | None = None


class CoolingEvent(Struct, frozen=True, kw_only=True):
    """A cooling change that someone announced, or a step that a sensor's readings showed."""

    place: Location
    at: datetime
    announced: bool = True
    from_c: float | None = None
    to_c: float | None = None
    note: str = ""


class Sensor(Struct, frozen=True, order=True):
    place: Location
    name: str


class TemperatureReading(Struct, frozen=True, order=True):
    at: datetime
    temperature_c: float
