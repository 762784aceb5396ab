"""Why a link is in its state. To add a reason, add its record here and its sentence in `alerts.render.assessment`.

These are stored, and printed as JSON with the class's name in snake case as `kind`, so new fields need defaults.
Lanes and fibers count from 1.
"""

from datetime import datetime
from typing import TYPE_CHECKING, Literal, Union

from msgspec import Struct

from detector.model.drift import WorkEffect
from detector.model.elements import Element
from detector.model.formatting import snake_case
from detector.model.links import Medium
from detector.model.optics import LinkFinding, LossChange
from detector.model.samples import Counter


class Reason(Struct, frozen=True, gc=False, tag_field="kind", tag=snake_case):
    pass


class LinkRetired(Reason, frozen=True):
    pass


class OutOfDate(Reason, frozen=True):
    """The link is waiting to be assessed again."""

    error_type: str | None = None
    """What its last assessment raised. It is None after an upgrade."""


class JobLogLine(Reason, frozen=True):
    device: str
    port: str | None
    at: datetime
    is_port_error: bool
    """False where retries ran out, which every rank of a job logs."""
    is_at_receiver: bool = False
    """It names the port that has the symptom."""
    library: str = "nccl"


# Symptoms


class SymptomReason(Reason, frozen=True, kw_only=True):
    job_log: JobLogLine | None = None
    """A line that a job logged at the symptom's time."""


class PortDown(SymptomReason, frozen=True):
    port: str
    since: datetime
    was_up: bool
    unplugged_port: str | None = None


class LinkDrops(SymptomReason, frozen=True):
    count: int
    since: datetime


class ReceiveErrors(SymptomReason, frozen=True):
    device: str
    port: str
    lanes: tuple[int, ...]
    since: datetime
    errors: int
    effective_ber: float = 0.0
    raw_ber: float = 0.0
    counted_from: datetime | None = None
    """The poll before the errors, where that was long before them."""
    window_s: float | None = None
    """How far back the count goes, where the errors began before that."""


class RateReduced(SymptomReason, frozen=True):
    since: datetime
    gbps: float | None
    width: int | None
    best_gbps: float | None
    best_width: int | None


class ModuleOverheated(SymptomReason, frozen=True):
    port: str
    since: datetime
    peak_c: float
    alarm_c: float


class ModuleFaultLogged(SymptomReason, frozen=True):
    device: str
    port: str | None
    at: datetime
    is_heat: bool


class RawBerRise(SymptomReason, frozen=True):
    device: str
    port: str
    lanes: tuple[int, ...]
    since: datetime
    raw_ber: float
    reference_ber: float
    reference_predates_swap: bool = False
    days_per_decade: float | None = None
    """Only while it is still rising."""


class RawBerHigh(SymptomReason, frozen=True):
    device: str
    port: str
    lanes: tuple[int, ...]
    raw_ber: float
    warning_ber: float


class MarginalFec(SymptomReason, frozen=True):
    port: str
    since: datetime


class TxPowerFall(SymptomReason, frozen=True):
    port: str
    lanes: tuple[int, ...]
    since: datetime
    fall_db: float
    unit_is_assumed: bool = False
    db_per_day: float | None = None


class BiasRise(SymptomReason, frozen=True):
    port: str
    lanes: tuple[int, ...]
    since: datetime
    bias_ma: float
    usual_ma: float


FarTx = Literal["steady", "fell"] | None


class RxPowerFall(SymptomReason, frozen=True):
    device: str
    lanes: tuple[int, ...]
    since: datetime
    fall_db: float
    far_tx: FarTx = None
    unit_is_assumed: bool = False
    db_per_day: float | None = None


class LaneUnderSiblings(SymptomReason, frozen=True):
    device: str
    lanes: tuple[int, ...]
    gap_db: float


# What one reading shows

ModuleQuantity = Literal["rx", "tx", "bias"]


class PastModuleLimit(Reason, frozen=True):
    port: str
    quantity: ModuleQuantity
    lanes: tuple[int, ...]
    value: float
    """The worst lane's, in dBm or for bias in mA."""
    limit: float
    is_low: bool


class WeakLane(Reason, frozen=True):
    port: str
    quantity: ModuleQuantity
    lanes: tuple[int, ...]
    gap_db: float


class LossPastBudget(Reason, frozen=True):
    port: str
    lanes: tuple[int, ...]
    loss_db: float
    budget_db: float | None


class NoLight(Reason, frozen=True):
    port: str
    lanes: tuple[int, ...]
    """It is empty for all of them."""
    far_end_sends: bool


class LaserOff(Reason, frozen=True):
    port: str
    lanes: tuple[int, ...]
    """It is empty for all of them."""


class RateUnderPlan(Reason, frozen=True):
    gbps: float | None
    width: int | None
    planned_gbps: float | None
    planned_width: int | None


class LifetimeDrops(Reason, frozen=True):
    port: str
    count: int
    counters_age_s: float


class BadSignalIntegrity(Reason, frozen=True):
    port: str


# Trouble that is too new to report, is not the link's own, or is over


class WentDown(Reason, frozen=True):
    at: datetime
    maintenance_ends_at: datetime | None = None
    restarting_device: str | None = None


class DevicesSilent(Reason, frozen=True):
    devices: tuple[str, ...]
    since: datetime
    is_polled: bool


class StoppedAfterWork(Reason, frozen=True):
    port: str | None
    """The port that had errors. It is None where the link had drops."""
    at: datetime
    was_retest: bool


# What points to a cause


class CableWithoutFiber(Reason, frozen=True):
    medium: Medium


class FailingLaser(Reason, frozen=True):
    port: str
    may_be_off: bool


class AgeingLaser(Reason, frozen=True):
    port: str
    power_holds: bool


class FailingReceiver(Reason, frozen=True):
    port: str


class SharedLoss(Reason, frozen=True):
    element: Element
    fallen: int
    links: int


class OldFinding(Reason, frozen=True):
    last_seen: datetime


class CleanRetest(Reason, frozen=True):
    fibers: tuple[int, ...]
    at: datetime
    trouble_went_on: bool


class NoFreshTrace(Reason, frozen=True):
    fibers: tuple[int, ...]
    light: Literal["blocked", "steady", "dirt", "bend"] | None = None
    """What the light does, or what the lanes that lost light point to."""
    lane_loss_db: float | None = None


# What a lane's history adds


class ErrorsExpected(Reason, frozen=True):
    port: str
    earliest_days: float
    latest_days: float
    limit_ber: float


class AfterWork(Reason, frozen=True):
    port: str
    """The one that was read."""
    effect: WorkEffect
    swapped_port: str | None = None
    """None after a repair."""


class TraceBesideLight(Reason, frozen=True):
    fiber: int
    device: str
    lane: int
    traced_db: float
    light_db: float
    agree: bool


# Traces and loss readings


class MeasuredChange(Reason, frozen=True):
    """Only `explain` gives this, since an assessment lists its findings apart from its reasons."""

    finding: LinkFinding | None = None
    loss_change: LossChange | None = None
    budget_left_db: float | None = None


class BaselineWaived(Reason, frozen=True):
    pass


class ChangeOnUnlitFibers(Reason, frozen=True):
    fibers: tuple[int, ...]


class UnusableRetest(Reason, frozen=True):
    fibers: tuple[int, ...]
    detail: str
    """The comparison's own `reason`."""


class NoReceiveCord(Reason, frozen=True):
    fibers: tuple[int, ...]


class NoBaseline(Reason, frozen=True):
    pass


class NoCounters(Reason, frozen=True):
    """The link has no fiber to trace, so only its ports can show that it is well."""


class RetestAwaitsBaseline(Reason, frozen=True):
    fibers: tuple[int, ...]


class NewGlass(Reason, frozen=True):
    """How a replaced cord or trunk fares against the limits."""

    grade: Literal["pass", "marginal", "fail", "over_budget"]
    fibers: tuple[int, ...] = ()


class ReplacementUnmeasured(Reason, frozen=True):
    fibers: tuple[int, ...]
    """It is empty for the whole link."""
    replaced_at: datetime


# Gaps in the fabric's data


class PollsRefused(Reason, frozen=True):
    source: str
    device: str
    port: str
    since: datetime
    is_ahead: bool


class ErrorsOfUnknownPort(Reason, frozen=True):
    reported_port: str
    port: str
    """The end that it may be."""


class CountersStuck(Reason, frozen=True):
    port: str
    counters: tuple[Counter, ...]


class PortSilent(Reason, frozen=True):
    port: str
    since: datetime
    only_counters: bool


class UndatedErrors(Reason, frozen=True):
    port: str
    errors: int


class PowerUnitUnknown(Reason, frozen=True):
    source: str
    device: str
    quantity: ModuleQuantity
    lane: int
    fall_if_mw_db: float
    fall_if_dbm_db: float


# msgspec decodes a tagged record only through a union of the classes that it may be.
if TYPE_CHECKING:
    AnyReason = Reason
else:
    _KINDS = (*Reason.__subclasses__(), *SymptomReason.__subclasses__())
    AnyReason = Union[*(kind for kind in _KINDS if kind is not SymptomReason)]
