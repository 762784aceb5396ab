"""Incidents and maintenance windows. They are stored and printed as JSON, so new fields need defaults."""

from datetime import datetime
from enum import IntEnum, StrEnum

from msgspec import Struct

from detector.assessment import Assessment
from detector.links import Link


class MaintenanceWindow(Struct, frozen=True, kw_only=True):
    id: int
    starts_at: datetime
    ends_at: datetime
    """Moved forward when the window is ended early."""
    opened_by: str
    reason: str

    def covers(self, moment: datetime) -> bool:
        return self.starts_at <= moment < self.ends_at


class Urgency(StrEnum):
    TICKET = "ticket"
    PAGE = "page"


class Impact(IntEnum):
    """What a link's trouble costs now. Anything above NONE pages."""

    NONE = 0
    OVER_BUDGET = 1
    ERRORS = 2
    DOWN = 3

    @property
    def urgency(self) -> Urgency:
        return Urgency.PAGE if self else Urgency.TICKET


class IncidentKind(StrEnum):
    """Worst first. Each has an alert rule and a section in the runbook."""

    BREAK = "break"
    DOWN = "down"
    DRIFT_WITH_ERRORS = "drift_with_errors"
    TRANSCEIVER = "transceiver"
    FLAPPING = "flapping"
    ERRORS = "errors"
    OVER_BUDGET = "over_budget"
    DRIFT = "drift"
    REFLECTION = "reflection"
    FALLING_LIGHT = "falling_light"
    RAW_BER_DRIFT = "raw_ber_drift"


class IncidentState(StrEnum):
    PENDING = "pending"
    """The trouble is too new for anyone to have been told."""
    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    RESOLVED = "resolved"


class Change(StrEnum):
    OPENED = "opened"
    ESCALATED = "escalated"
    EASED = "eased"
    """A page became a ticket."""
    ACKNOWLEDGED = "acknowledged"
    RESOLVED = "resolved"
    JOINED = "joined"
    OVERDUE = "overdue"
    """Of a campaign."""


class IncidentEvent(Struct, frozen=True):
    at: datetime
    change: Change
    note: str = ""
    by: str | None = None


class Part(StrEnum):
    TRUNK = "trunk"
    PANEL = "panel"
    DEVICE = "device"


class Suspect(Struct, frozen=True):
    """Something that several links pass through, and that could have failed them all."""

    part: Part
    name: str
    along_m: float | None = None
    """How far along it a trace puts the fault, or None where no trace does."""
    racks: tuple[str, ...] = ()
    """Those of the link, for a panel that stands by one of them. Empty where it may be anywhere."""

    @property
    def key(self) -> tuple[Part, str]:
        return self.part, self.name.casefold()


class Page(Struct, frozen=True):
    """What on-call reads. It is plain text, and holds names from users' files."""

    title: str
    text: str


class LinkFacts(Struct, frozen=True, kw_only=True):
    """All that the incident step knows of one link."""

    link: Link
    assessment: Assessment
    assessed_at: datetime
    baseline_at: datetime | None = None
    in_maintenance: bool = False
    window_just_ended: bool = False
    earlier_incidents: int = 0
    settled_through: datetime | None = None
    """Findings last seen by then were dealt with by a recorded repair."""


class Member(Struct, kw_only=True):
    """One link's share in an incident."""

    link_id: int
    link: str
    kind: IncidentKind
    page: Page
    """This and `kind` are from the last look that found trouble."""
    impact: Impact | None
    """At the last look. None where that found no trouble."""
    confirmed_at: datetime
    """When the present impact has lasted long enough to be told."""
    told: Impact | None = None
    """The worst that on-call has been told of and that has not eased since."""
    finding_seen_at: datetime | None = None
    """The last measurement that showed the fault, where one did."""
    distance_m: float | None = None
    mended_at: datetime | None = None
    """When that fault cleared, where other trouble outlasted it."""
    soak_from: datetime | None = None
    waiting_for: str | None = None
    left_at: datetime | None = None
    resolution: str | None = None
    recovered: bool = False
    """False where it left for another reason, such as joining a wider incident."""
    repaired: bool = False
    """It recovered on a recorded repair, so its finding still stands in the traces."""
    earlier_incidents: int = 0
    repeat_offender: bool = False


class Incident(Struct, kw_only=True):
    id: int = 0
    opened_at: datetime
    kind: IncidentKind
    link: str
    """This, `kind` and `impact` name the alert, so they change only when on-call is told of a change."""
    impact: Impact
    page: Page
    members: list[Member]
    suspects: tuple[Suspect, ...] = ()
    """What all of its links have in common."""
    failed_at: datetime
    """When a link last joined it or got worse."""
    told_at: datetime | None = None
    paged: bool = False
    """It has been a page, now or earlier."""
    acknowledged_by: str | None = None
    resolved_at: datetime | None = None
    due_at: datetime | None = None
    """When it changes if no more evidence arrives."""
    history: list[IncidentEvent] = []

    @property
    def urgency(self) -> Urgency:
        return self.impact.urgency

    @property
    def state(self) -> IncidentState:
        if self.resolved_at:
            return IncidentState.RESOLVED
        if self.acknowledged_by:
            return IncidentState.ACKNOWLEDGED
        return IncidentState.OPEN if self.told_at else IncidentState.PENDING

    @property
    def escalations(self) -> int:
        return sum(event.change is Change.ESCALATED for event in self.history)

    @property
    def present(self) -> list[Member]:
        return [member for member in self.members if not member.left_at]

    @property
    def link_names(self) -> list[str]:
        """Those that are in it or, once it is resolved, all that were."""
        return list(dict.fromkeys(member.link for member in self.present or self.members))

    @property
    def repeat_offender(self) -> bool:
        return any(member.repeat_offender for member in self.members)


class Notice(Struct, frozen=True, kw_only=True):
    """A change to an incident, or an overdue campaign, as it leaves for a webhook or a topic."""

    version: int = 1
    id: str
    """The same on every attempt and at every receiver."""
    event: Change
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
    url: str
    plot_url: str | None = None
    """Both are stored as paths, and `public_url` goes before them on delivery."""
