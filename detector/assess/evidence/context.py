"""Everything that is known of one link at one moment."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from msgspec import Struct

from detector.model.actions import Action, ActionKind
from detector.model.assessment import Cause
from detector.model.fabric_evidence import FabricEvidence, HistoryEvidence, LoggedEvent, PortEvidence, last_swap
from detector.model.fabric_settings import FabricSettings
from detector.model.links import Link, Medium, Side
from detector.model.optics import OpticalEvidence, OpticalState

if TYPE_CHECKING:
    from detector.assess.evidence.light import Light
    from detector.assess.evidence.suppressions import Suppression

SIDES = tuple(Side)
"""For loops that run for every link, since iterating an enum is slow."""


class Evidence(Struct, frozen=True):
    link: Link
    optical: OpticalEvidence = OpticalEvidence()
    fabric: FabricEvidence = FabricEvidence()
    history: HistoryEvidence = HistoryEvidence()


class LinkContext(Evidence, frozen=True, kw_only=True):
    """The evidence, the time and the limits that it is judged by, and what is measured from it once for every rule."""

    optics: OpticalState
    now: datetime
    settings: FabricSettings
    recovered_within_db: float
    """Light this near its reference after a repair is back."""
    has_light: bool
    has_events: bool
    """It has log lines, a maintenance window, errors or drops. Most links have neither these nor light levels."""
    light: Mapping[Side, "Light"]
    """By receiver."""
    suppressions: Sequence["Suppression"] = ()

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
        """A copper cable's plug has no optics."""
        return Cause.NOT_OPTICAL if self.link.medium is Medium.COPPER else Cause.TRANSCEIVER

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
        """Work that starts at that end and takes the link down, so its hosts are drained first."""
        return Action(kind, self.port(side), self.port(side.other), drain_hosts=self.hosts)
