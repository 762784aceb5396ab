"""Incidents, and each link's share in one. They are stored and printed as JSON, so new fields need defaults."""

from datetime import datetime
from enum import IntEnum, StrEnum

from msgspec import Struct

from detector.model.actions import Action
from detector.model.assessment import Assessment, Episode
from detector.model.elements import Element
from detector.model.links import End, Link, Stage
from detector.model.optics import NOTHING_MEASURED, OpticalState
from detector.model.reasons import Reason
from detector.model.repair_proof import MeasuredFault, Proof
from detector.model.shared_parts import PartKind, SharedPart, SuspectedPart

MAX_DRAIN_HOSTS = 64
"""The most hosts that an incident names to drain: a leaf switch's worth. Draining more is a person's decision."""


class Urgency(StrEnum):
    TICKET = "ticket"
    PAGE = "page"


class IncidentKind(StrEnum):
    """Worst first. Each has an alert rule and a section in the runbook."""

    BREAK = "break"
    DOWN = "down"
    DRIFT_WITH_ERRORS = "drift_with_errors"
    TRANSCEIVER = "transceiver"
    FLAPPING = "flapping"
    ERRORS = "errors"
    REDUCED_RATE = "reduced_rate"
    MODULE_FAULT = "module_fault"
    OVER_BUDGET = "over_budget"
    OUT_OF_SPEC = "out_of_spec"
    DRIFT = "drift"
    REFLECTION = "reflection"
    FALLING_LIGHT = "falling_light"
    RAW_BER_DRIFT = "raw_ber_drift"


MEASURED_KINDS = (IncidentKind.BREAK, IncidentKind.OVER_BUDGET, IncidentKind.DRIFT, IncidentKind.REFLECTION)
"""The kinds that a trace or a loss test set shows by itself."""
_KIND_RANKS = {kind: rank for rank, kind in enumerate(IncidentKind)}
_OUTAGES = (IncidentKind.BREAK, IncidentKind.DOWN)


class Alert(Struct, frozen=True, gc=False):
    """What on-call is told, or would be."""

    kind: IncidentKind
    urgency: Urgency

    @property
    def is_page(self) -> bool:
        return self.urgency is Urgency.PAGE

    @property
    def is_outage(self) -> bool:
        return self.is_page and self.kind in _OUTAGES

    def exceeds(self, other: "Alert") -> bool:
        """Whether it is more serious than the other. The order is ticket, spent budget, harm to traffic, outage."""
        return self._escalation() > other._escalation()

    def _escalation(self) -> tuple[bool, bool, bool]:
        return self.is_page, self.is_page and self.kind is not IncidentKind.OVER_BUDGET, self.is_outage


class IncidentState(StrEnum):
    PENDING = "pending"
    """The trouble is too new for anyone to have been told."""
    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    RESOLVED = "resolved"


class IncidentChange(StrEnum):
    OPENED = "opened"
    ESCALATED = "escalated"
    EASED = "eased"
    """A page became a ticket."""
    ACKNOWLEDGED = "acknowledged"
    RESOLVED = "resolved"
    JOINED = "joined"
    OVERDUE = "overdue"
    """A campaign has passed its due date."""


class FailureMode(IntEnum):
    """How a link fails. A cause fails its links alike, so links are grouped by the highest mode that each shows.

    Flapping is low because a storm makes every link flap, and a fault of a link's own must stand out from that.
    """

    PAST = 0
    """Errors or flapping that were over before their samples arrived."""
    DRIFT = 1
    OVER_BUDGET = 2
    FLAPPING = 3
    MODULE_FAULT = 4
    REDUCED_RATE = 5
    ERRORS = 6
    DOWN = 7

    @property
    def urgency(self) -> Urgency:
        return Urgency.PAGE if self > FailureMode.DRIFT else Urgency.TICKET


class Trouble(Alert, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """What one link's assessment means for on-call. Its page is worded from this, long after the assessment is gone.

    It keeps only a part of the assessment, whose figures move with each poll and would have a storm stored anew.
    """

    mode: FailureMode
    since: datetime
    parts: tuple[SharedPart, ...] = ()
    fault: MeasuredFault | None = None
    drain_hosts: tuple[str, ...] = ()
    link_rank: int = 0
    """Its link's place in the order that `status` uses. Lower is worse."""
    optics: OpticalState = NOTHING_MEASURED
    reasons: tuple[Reason, ...] = ()
    action: Action | None = None
    episodes: tuple[Episode, ...] = ()
    """Where the trouble was over before its samples arrived."""
    version_1_text: str = ""
    """The text that version 1 stored in place of these fields."""
    ends: tuple[End, ...] = ()
    """Given where the cable map goes as far as rack units, so that the page can say where the devices stand."""
    panels: tuple[Element, ...] = ()
    """Given where the advice is to clean every connector, for the panels that the cable map places."""

    @property
    def alert(self) -> Alert:
        return Alert(self.kind, self.urgency)

    @property
    def is_certain(self) -> bool:
        """Whether it needs no confirming, as it was measured or is over. Only what counters show now can flicker."""
        return self.kind in MEASURED_KINDS or self.mode is FailureMode.PAST


class WaitReason(StrEnum):
    RETEST = "retest"
    RETEST_OR_LIGHT = "retest_or_light"
    COUNTERS = "counters"
    STUCK_COUNTER = "stuck_counter"
    SOAK = "soak"
    QUIET = "quiet"
    """A fault that comes and goes must stay away for longer than a soak."""
    WINDOW_END = "window_end"

    @property
    def is_for_proof(self) -> bool:
        return self in (WaitReason.RETEST, WaitReason.RETEST_OR_LIGHT)


class Wait(Struct, frozen=True):
    reason: WaitReason
    until: datetime | None = None
    """When the wait ends or, in a wait for proof, when the page becomes a ticket if none has come."""


class ExitReason(StrEnum):
    RECOVERED = "recovered"
    CLEARED_UNTOLD = "cleared_untold"
    SUPPRESSED_UNTOLD = "suppressed_untold"
    OUT_OF_SERVICE = "out_of_service"
    MOVED = "moved"
    RETEST_WITHDRAWN = "retest_withdrawn"
    """The trace that showed its fault was withdrawn."""
    REPAIR_WITHDRAWN = "repair_withdrawn"
    """It left on the strength of a repair that was withdrawn later."""


class Exit(Struct, frozen=True, omit_defaults=True):
    """When and why a link left its incident."""

    at: datetime
    reason: ExitReason
    proof: Proof | None = None
    """What showed that a measured fault was gone."""
    clean_minutes: float | None = None
    """How long it had to run clean."""
    was_repaired: bool = False
    stage: Stage | None = None
    to_incident: int | None = None
    """None where it moved to a new one."""
    by: str = ""
    note: str = ""
    """Who withdrew the re-test, and the reason that they typed."""


class IncidentEvent(Struct, frozen=True, omit_defaults=True):
    at: datetime
    change: IncidentChange
    by: str | None = None
    note: str = ""
    """What `by` typed."""
    alert: Alert | None = None
    suspect: SharedPart | None = None
    link_count: int = 0
    """The links that were in trouble, or those that joined."""
    exit: Exit | None = None
    """How the last link left, where this event resolved the incident."""


class LinkFacts(Struct, frozen=True, kw_only=True):
    """All that the incident step knows of one link."""

    link: Link
    assessment: Assessment
    assessed_at: datetime
    baseline_at: datetime | None = None
    window_ends_at: datetime | None = None
    """The end of the maintenance window that it is in, or else of one that it was in lately."""
    cooling_changes: tuple[SharedPart, ...] = ()
    """The changes that were announced lately for the link's racks and zone."""
    shared_modules: tuple[str, ...] = ()
    """The modules at its ends that carry other links too. They are looked up only for a link in trouble."""
    earlier_incidents: int = 0
    last_incident_id: int | None = None
    last_left_at: datetime | None = None
    settled_through: datetime | None = None
    """Findings last seen by then were dealt with by a recorded repair."""


class MemberState(StrEnum):
    """`alerts.incidents.transitions` has the table of how one follows another."""

    PENDING = "pending"
    """Its trouble is new or worse than on-call knows, and is being confirmed."""
    FIRING = "firing"
    RECONFIRMING = "reconfirming"
    """Its trouble is back or has changed, so it may have another cause than on-call was told."""
    SUPPRESSED = "suppressed"
    RECOVERING = "recovering"
    """Its trouble is less than on-call was told, and it waits for proof or for a soak."""
    LEFT = "left"


class Member(Struct, kw_only=True, omit_defaults=True):
    """One link's share in an incident."""

    link_id: int
    link: str
    title: str
    """Both of its ends, or else its name."""
    state: MemberState
    trouble: Trouble
    """The link's trouble when it was last seen."""
    is_clear: bool = False
    """It shows no trouble now."""
    needs_retest: bool = False
    fault: MeasuredFault | None = None
    """The last fault that was measured. It needs proof of repair even after the trouble has passed."""

    # These decide whether on-call is told.
    since: datetime
    """When the trouble began, in event time."""
    failed_at: datetime
    """When it was learned of."""
    confirm_at: datetime
    """When it will have lasted long enough to be told."""
    notified: Alert | None = None
    """The worst that on-call has been told of and that has not eased since."""
    needs_page_since: datetime | None = None
    """A page that was sent before this does not cover the trouble: a repair or a window has ended since."""

    # These decide when it has recovered.
    improved_at: datetime | None = None
    mended_at: datetime | None = None
    """When its measured fault cleared."""
    soak_from: datetime | None = None
    quiet_s: float = 0.0
    """How long a fault that comes and goes must stay away, unless it is repaired."""
    wait: Wait | None = None
    exit: Exit | None = None

    earlier_incidents: int = 0
    repeat_days: float = 30.0
    """How far back `earlier_incidents` were counted."""
    repeat_offender: bool = False
    returns_from: int | None = None
    """The incident that it left lately, where this may be the same fault again."""

    @property
    def is_paging(self) -> bool:
        """Its trouble is worth a page now."""
        return not self.is_clear and self.trouble.is_page

    @property
    def is_paged(self) -> bool:
        """On-call was paged for it, and that has not eased."""
        return self.notified is not None and self.notified.is_page

    @property
    def is_unconfirmed(self) -> bool:
        return self.state in (MemberState.PENDING, MemberState.RECONFIRMING)

    @property
    def is_failing(self) -> bool:
        return self.is_unconfirmed or self.state is MemberState.FIRING

    @property
    def has_moved(self) -> bool:
        return self.exit is not None and self.exit.reason is ExitReason.MOVED

    @property
    def due_at(self) -> datetime | None:
        """When it changes if no more evidence arrives."""
        if self.is_unconfirmed:
            return self.confirm_at
        return self.wait.until if self.wait and self.state is not MemberState.SUPPRESSED else None

    def rank(self) -> tuple[bool, bool, int, int, int]:
        """Sorts the worst first."""
        return self.is_clear, not self.is_paging, _KIND_RANKS[self.trouble.kind], self.trouble.link_rank, self.link_id


class Incident(Struct, kw_only=True, eq=False):
    id: int = 0
    opened_at: datetime
    alert: Alert
    link: str
    """This and `alert` name it in Prometheus, so they change only when on-call is told of a change."""
    mode: FailureMode
    members: list[Member]
    suspects: tuple[SharedPart, ...] = ()
    """The parts that explain its links best. A link that fails alone may have none."""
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
    version_1_page: tuple[str, str] | None = None
    """Version 1 kept only a title and a text. They stand until the incident is next reviewed."""

    @property
    def kind(self) -> IncidentKind:
        return self.alert.kind

    @property
    def urgency(self) -> Urgency:
        return self.alert.urgency

    @property
    def state(self) -> IncidentState:
        if self.resolved_at:
            return IncidentState.RESOLVED
        if self.acknowledged_by:
            return IncidentState.ACKNOWLEDGED
        return IncidentState.OPEN if self.told_at else IncidentState.PENDING

    @property
    def escalations(self) -> int:
        return sum(event.change is IncidentChange.ESCALATED for event in self.history)

    @property
    def present(self) -> list[Member]:
        return [member for member in self.members if not member.exit]

    @property
    def link_names(self) -> list[str]:
        """The links that are in it or, once it is resolved, all that were. The worst come first."""
        members = sorted(self.present or self.members, key=lambda member: member.trouble.link_rank)
        return list(dict.fromkeys(member.link for member in members))

    @property
    def repeat_offender(self) -> bool:
        return any(member.repeat_offender for member in self.members)

    @property
    def suspected_part(self) -> SuspectedPart:
        if not self.suspects:
            return SuspectedPart(PartKind.LINK, self.link)
        return SuspectedPart(self.suspects[0].kind, self.suspects[0].name)

    @property
    def blames_equipment(self) -> bool:
        return self.suspected_part.part.is_equipment

    @property
    def is_site_wide(self) -> bool:
        return self.suspected_part.part is PartKind.SITE

    @property
    def drain_hosts(self) -> tuple[str, ...]:
        """The hosts to drain before work on it. Automation acts on this, so a storm or a trend names none."""
        if self.suspected_part.part in (PartKind.SITE, PartKind.ZONE):
            return ()
        troubled = (member.trouble for member in self.present if not member.is_clear)
        hosts = {host for each in troubled if each.mode is not FailureMode.DRIFT for host in each.drain_hosts}
        return tuple(sorted(hosts)) if len(hosts) <= MAX_DRAIN_HOSTS else ()
