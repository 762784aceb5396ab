"""What the fabric has reported about one link."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from detector.model.drift import LinkHistory
from detector.model.links import Medium, Side
from detector.model.maintenance import MaintenanceWindow
from detector.model.port_health import PortHealth
from detector.model.reasons.causes import SharedLoss
from detector.model.samples import FiberEvidence, LogEvent, PortSample
from detector.model.unused_polls import UnmatchedErrors, UnusedPolls

RESTART_KINDS = ("boot", "shutdown")
UP_KINDS = ("link_up", "port_active")
_MODULE_KINDS = ("module_unplugged", "module_plugged", "module_fault")


def bears_on_links(event: LogEvent) -> bool:
    return event.fiber_evidence is not FiberEvidence.NONE or event.kind in (*RESTART_KINDS, *UP_KINDS, *_MODULE_KINDS)


class PortEvidence(Struct, frozen=True, kw_only=True):
    """One source's view of one end."""

    side: Side
    source: str
    health: PortHealth
    seen_at: datetime
    first_at: datetime | None = None
    counted_at: datetime | None = None
    light_at: datetime | None = None
    undated_errors: int = 0
    anchor: PortHealth | None = None
    """Its health when the link's reference was taken, where that is later than its own first readings."""
    state_at: datetime | None = None
    """When this source last showed whether the port is up."""
    sample: PortSample | None = None
    """Its newest sample. It is None where the link is judged as of a past time."""
    backfilled: tuple[datetime, datetime] | None = None
    """The first and the last of its feed's polls that were history, filled in on purpose."""

    def is_backfilled(self, at: datetime) -> bool:
        return self.backfilled is not None and self.backfilled[0] <= at <= self.backfilled[1]

    @property
    def up_at(self) -> datetime | None:
        return None if self.health.up is False else self.state_at


class LastPoll(Struct, frozen=True, order=True, gc=False):
    """The newest poll of a feed that reports on one end."""

    side: Side
    at: datetime
    source: str
    is_stale: bool


class LoggedEvent(Struct, frozen=True):
    side: Side
    event: LogEvent
    names_port: bool = True
    """False for a line about the host as a whole."""


class Neighbour(Struct, frozen=True):
    """Another link of the device at one end, which tells a device that restarts from a link that fails."""

    side: Side
    trunk: str | None
    own: tuple[PortEvidence, ...]
    """That link's port at the shared device, as the device reports it."""
    far: tuple[PortEvidence, ...]


class FabricEvidence(Struct, frozen=True, kw_only=True):
    ports: tuple[PortEvidence, ...] = ()
    events: tuple[LoggedEvent, ...] = ()
    """Oldest first."""
    reference_at: datetime | None = None
    """When burn-in ended, the link was re-cabled, or someone asked for a new reference."""
    rate_reference_at: datetime | None = None
    """As `reference_at`, but ignoring the end of burn-in, which does not make a reduced rate acceptable."""
    windows: tuple[MaintenanceWindow, ...] = ()
    neighbours: tuple[Neighbour, ...] = ()
    """The other links of the devices at its ends. They are needed only where the link has dropped."""
    refused: tuple[tuple[Side, UnusedPolls], ...] = ()
    """The feeds of either end whose polls are being refused."""
    unmatched: tuple[UnmatchedErrors, ...] = ()
    """The whole site's ports that have errors and match no link, newest first."""

    def at(self, side: Side) -> list[PortEvidence]:
        return [port for port in self.ports if port.side is side]

    @property
    def medium(self) -> Medium | None:
        """The medium that was last reported. A source that has read the module outranks a driver's guess."""
        named = [
            (bool(port.health.module_serial), port.seen_at, medium)
            for port in self.ports
            if (medium := port.health.medium)
        ]
        return max(named)[-1] if named else None


class LevelsAtRepair(Struct, frozen=True):
    """One source's view of one end when a repair was recorded, and as it changed next."""

    at: datetime
    side: Side
    source: str
    before: PortHealth | None
    after: tuple[PortHealth, ...]


class HistoryEvidence(Struct, frozen=True):
    learned: LinkHistory = LinkHistory()
    repairs: tuple[LevelsAtRepair, ...] = ()
    """Oldest first."""
    shared_fall: SharedLoss | None = None


def last_swap(ports: Iterable[PortEvidence], reference_at: datetime | None) -> PortEvidence | None:
    """The end with the newest module, where that came after the link's reference."""
    swapped = [
        (at, port.side, port.source, index, port) for index, port in enumerate(ports) if (at := port.health.swapped_at)
    ]
    if not swapped or (reference_at and max(swapped)[0] <= reference_at):
        return None
    return max(swapped)[-1]


def has_dropped(ports: Iterable[PortEvidence]) -> bool:
    return any(port.health.up is False or any(burst.drops for burst in port.health.all_bursts) for port in ports)
