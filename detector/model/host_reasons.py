"""Why a host is fit or not. `alerts/render/host_check.py` has the sentence for each ground."""

from enum import StrEnum, auto

from msgspec import Struct

from detector.model.host_check import Fitness
from detector.model.incidents import IncidentKind
from detector.model.monitor_faults import MonitorFault
from detector.model.shared_parts import PartKind


class HostGround(StrEnum):
    MONITOR_FAULT = auto()
    NO_SUCH_HOST = auto()
    SEVERAL_DOMAINS = auto()
    PAGED = auto()
    WIDE_TROUBLE = auto()
    OVER_LIMIT = auto()
    IN_MAINTENANCE = auto()
    UNPAGED_TROUBLE = auto()
    STALE_FEED = auto()
    UNMEASURED = auto()
    NO_PAGE = auto()

    @property
    def fitness(self) -> Fitness:
        if self in (HostGround.WIDE_TROUBLE, HostGround.OVER_LIMIT):
            return Fitness.HELD
        return {HostGround.NO_PAGE: Fitness.FIT, HostGround.PAGED: Fitness.UNFIT}.get(self, Fitness.UNKNOWN)


class HostReason(Struct, frozen=True):
    """Each ground fills in only the fields that its sentence needs."""

    ground: HostGround
    fault: MonitorFault | None = None
    link: str = ""
    incident: int | None = None
    trouble: IncidentKind | None = None
    is_recovering: bool = False
    more_links: int = 0
    part: PartKind | None = None
    count: int = 0
    total: int = 0
    """With `count`, the hosts that are in pages or the links that are measured, and how many there are in all."""
    max_percent: int = 0
