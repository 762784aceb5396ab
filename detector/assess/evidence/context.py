"""Everything that is known of one link at one moment."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from enum import Enum, auto

from msgspec import Struct

from detector.model.actions import Action, ActionKind
from detector.model.assessment import Cause
from detector.model.drift import Drift
from detector.model.fabric_evidence import FabricEvidence, HistoryEvidence, LoggedEvent, PortEvidence, last_swap
from detector.model.fabric_settings import FabricSettings
from detector.model.links import Link, Medium, Side
from detector.model.optics import LinkFinding, LossChange, OpticalEvidence, OpticalState
from detector.ports.gauges import LIGHT_STEPS

SIDES = tuple(Side)
"""Both ends, as a tuple for loops that run for every link, since iterating an enum is slow."""


class Evidence(Struct, frozen=True):
    link: Link
    optical: OpticalEvidence = OpticalEvidence()
    fabric: FabricEvidence = FabricEvidence()
    history: HistoryEvidence = HistoryEvidence()


class Fall(Struct, frozen=True):
    """How far each lane is under its baseline. Lanes count from 1."""

    db: dict[int, float] = {}
    lanes: tuple[int, ...] = ()
    """The lanes that have fallen enough to report, suddenly or against their own scatter."""
    since: datetime | None = None
    drifts: tuple[Drift, ...] = ()
    """The drifts in the lanes' history that show this fall."""
    is_unconfirmed: bool = False
    """The last reading fell away from a learned baseline, and the next will tell whether it was a bad one."""

    @property
    def worst_db(self) -> float:
        return max(self.db.values())

    @property
    def db_per_day(self) -> float | None:
        return max((each.per_day for each in self.drifts if each.per_day), default=None)


class Light(Struct, frozen=True):
    """What reaches one receiver."""

    loss: Fall = Fall()
    """The fall in Rx, less the fall in far Tx where that is known."""
    fade: Fall = Fall()
    """The fall in far Tx."""
    under_siblings: Fall = Fall()
    """How far each lane is under the others. It is measured after a swap, as a new module has no baseline."""
    far_is_known: bool = False
    """The far end has been read since Rx last moved."""
    read_at: datetime | None = None
    unit_is_assumed: bool = False
    """The figures hold if the values of a source that states no unit are milliwatts."""
    across_repair_db: dict[int, tuple[float, float]] = {}
    """By lane, the loss just before the last repair and just after it. A later fall is left out."""
    blind_db: float = LIGHT_STEPS.large_db
    """The least loss that is sure to show. A smaller one may be too new, or lost in the readings' steps or scatter."""


class SuppressionKind(Enum):
    MAINTENANCE = auto()
    WORK = auto()
    RESTART = auto()
    TRAINING = auto()
    """The link was coming up, which explains a few errors at either end, but no drop."""


class Suppression(Struct, frozen=True):
    kind: SuppressionKind
    start: datetime
    end: datetime
    side: Side | None = None
    """The end that restarted."""
    most_errors: int = 0
    """The most errors that link training explains."""

    def covers(self, moment: datetime) -> bool:
        """Whether it explains a link that went down then."""
        return self.kind is not SuppressionKind.TRAINING and self.start <= moment <= self.end


class LinkContext(Evidence, frozen=True, kw_only=True):
    """The evidence, the time and the limits that it is judged by, and what is measured from it once for every rule."""

    optics: OpticalState
    now: datetime
    settings: FabricSettings
    recovered_within_db: float
    """Light that is this near its reference after a repair counts as recovered."""
    has_light: bool
    has_events: bool
    """Whether it has log lines, a maintenance window, errors or drops. Most links have none, nor light levels."""
    light: Mapping[Side, Light]
    """The light that reaches each end's receiver."""
    suppressions: Sequence[Suppression] = ()

    @property
    def window(self) -> timedelta:
        return timedelta(seconds=self.settings.error_window_s)

    @property
    def restart_time(self) -> timedelta:
        return timedelta(seconds=self.settings.reboot_s)

    @property
    def hosts(self) -> tuple[str, ...]:
        return tuple(end.device for end in (self.link.a, self.link.b) if end and end.is_host)

    @property
    def module_cause(self) -> Cause:
        """The cause to give for a faulty module: not optical for a copper cable, whose plug has no optics."""
        return Cause.NOT_OPTICAL if self.link.medium is Medium.COPPER else Cause.TRANSCEIVER

    @property
    def lit_findings(self) -> list[LinkFinding]:
        return [each for each in self.optics.findings if any(map(self.link.may_light, each.fibers))]

    @property
    def lit_loss_changes(self) -> list[LossChange]:
        return [each for each in self.optics.loss_changes if self.link.may_light(each.fiber)]

    @property
    def last_repair_at(self) -> datetime | None:
        return max(repair.at for repair in self.optical.repairs) if self.optical.repairs else None

    @property
    def work_times(self) -> list[datetime]:
        """When repairs were recorded, and when modules were swapped."""
        swaps = [at for port in self.fabric.ports if (at := port.health.swapped_at)]
        return [repair.at for repair in self.optical.repairs] + swaps

    @property
    def swapped_port(self) -> PortEvidence | None:
        return last_swap(self.fabric.ports, self.fabric.reference_at)

    def is_suppressed(self, moment: datetime) -> bool:
        """Whether something explains a link that went down then."""
        return any(each.covers(moment) for each in self.suppressions)

    def logged(self, *kinds: str) -> list[LoggedEvent]:
        """The log lines of these kinds that name one of the link's own ports, oldest first."""
        return [each for each in self.fabric.events if each.names_port and each.event.kind in kinds]

    def is_stale(self, seen_at: datetime) -> bool:
        return (self.now - seen_at).total_seconds() >= self.settings.stale_after_s

    def device(self, side: Side) -> str:
        return end.device if (end := self.link.end(side)) else f"end {side}"

    def port(self, side: Side) -> str:
        return str(self.link.end(side) or f"end {side}")

    def unplug(self, kind: ActionKind, side: Side = Side.A) -> Action:
        """An action that starts at that end and takes the link down, so its hosts are drained first."""
        return Action(kind, self.port(side), self.port(side.other), drain_hosts=self.hosts)
