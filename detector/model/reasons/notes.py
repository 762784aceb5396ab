"""What is worth knowing beside a link's symptoms and findings: trouble that is too new or over, work, and forecasts."""

from datetime import datetime
from typing import Literal

from detector.model.drift import WorkEffect
from detector.model.reasons.base import Tagged


class WentDown(Tagged, frozen=True):
    at: datetime
    maintenance_ends_at: datetime | None = None
    restarting_device: str | None = None


class StoppedAfterWork(Tagged, frozen=True):
    port: str | None
    """The port that had errors. It is None where the link had drops."""
    at: datetime
    was_retest: bool


class AfterWork(Tagged, frozen=True):
    port: str
    """The port whose readings show the effect."""
    effect: WorkEffect
    swapped_port: str | None = None
    """The port whose module was swapped. It is None after a repair."""


class ErrorsExpected(Tagged, frozen=True):
    port: str
    earliest_days: float
    latest_days: float
    limit_ber: float


class TraceBesideLight(Tagged, frozen=True):
    fiber: int
    device: str
    lane: int
    traced_db: float
    light_db: float
    agree: bool


class BaselineWaived(Tagged, frozen=True):
    pass


class ChangeOnUnlitFibers(Tagged, frozen=True):
    fibers: tuple[int, ...]


class NewGlass(Tagged, frozen=True):
    """How a replaced cord or trunk fares against the limits."""

    grade: Literal["pass", "marginal", "fail", "over_budget"]
    fibers: tuple[int, ...] = ()


NoteReason = (
    WentDown
    | StoppedAfterWork
    | AfterWork
    | ErrorsExpected
    | TraceBesideLight
    | BaselineWaived
    | ChangeOnUnlitFibers
    | NewGlass
)
