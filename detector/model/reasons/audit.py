"""What one reading shows to be wrong, with no history to compare it with."""

from detector.model.reasons.base import ModuleQuantity, Tagged


class PastModuleLimit(Tagged, frozen=True):
    port: str
    quantity: ModuleQuantity
    lanes: tuple[int, ...]
    value: float
    """The worst lane's, in dBm or for bias in mA."""
    limit: float
    is_low: bool


class WeakLane(Tagged, frozen=True):
    port: str
    quantity: ModuleQuantity
    lanes: tuple[int, ...]
    gap_db: float


class LossPastBudget(Tagged, frozen=True):
    port: str
    lanes: tuple[int, ...]
    loss_db: float
    budget_db: float | None


class NoLight(Tagged, frozen=True):
    port: str
    lanes: tuple[int, ...]
    """The dark lanes. It is empty where all are dark."""
    far_end_sends: bool


class LaserOff(Tagged, frozen=True):
    port: str
    lanes: tuple[int, ...]
    """The lanes that send nothing. It is empty where none sends."""


class RateUnderPlan(Tagged, frozen=True):
    gbps: float | None
    width: int | None
    planned_gbps: float | None
    planned_width: int | None


class LifetimeDrops(Tagged, frozen=True):
    port: str
    count: int
    counters_age_s: float


class BadSignalIntegrity(Tagged, frozen=True):
    port: str


AuditReason = (
    PastModuleLimit
    | WeakLane
    | LossPastBudget
    | NoLight
    | LaserOff
    | RateUnderPlan
    | LifetimeDrops
    | BadSignalIntegrity
)
