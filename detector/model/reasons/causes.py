"""What points to the cause of a link's trouble."""

from datetime import datetime
from typing import Literal

from detector.model.elements import Element
from detector.model.links import Medium
from detector.model.reasons.base import Tagged


class DevicesSilent(Tagged, frozen=True):
    devices: tuple[str, ...]
    since: datetime
    is_polled: bool


class CableWithoutFiber(Tagged, frozen=True):
    medium: Medium


class FailingLaser(Tagged, frozen=True):
    port: str
    may_be_off: bool


class AgeingLaser(Tagged, frozen=True):
    port: str
    power_holds: bool


class FailingReceiver(Tagged, frozen=True):
    port: str


class SharedLoss(Tagged, frozen=True):
    """Several links on one part of the plant lost light at about the same time."""

    element: Element
    fallen: int
    links: int


class OldFinding(Tagged, frozen=True):
    last_seen: datetime


class CleanRetest(Tagged, frozen=True):
    fibers: tuple[int, ...]
    at: datetime
    trouble_went_on: bool


class NoFreshTrace(Tagged, frozen=True):
    fibers: tuple[int, ...]
    light: Literal["blocked", "steady", "dirt", "bend"] | None = None
    """What the light does, or what the lanes that lost light point to."""
    lane_loss_db: float | None = None


CauseReason = (
    DevicesSilent
    | CableWithoutFiber
    | FailingLaser
    | AgeingLaser
    | FailingReceiver
    | SharedLoss
    | OldFinding
    | CleanRetest
    | NoFreshTrace
)
