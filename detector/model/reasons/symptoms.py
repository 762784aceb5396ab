"""Trouble that a link's ports show, and that began at some time."""

from datetime import datetime
from typing import Literal

from detector.model.reasons.base import Tagged

FarTx = Literal["steady", "fell"] | None


class JobLogLine(Tagged, frozen=True):
    device: str
    port: str | None
    at: datetime
    is_port_error: bool
    """False where retries ran out, which every rank of a job logs."""
    is_at_receiver: bool = False
    """It names the port that has the symptom."""
    library: str = "nccl"


class _SymptomBase(Tagged, frozen=True, kw_only=True):
    job_log: JobLogLine | None = None
    """A line that a job logged at the symptom's time."""


class PortDown(_SymptomBase, frozen=True):
    port: str
    since: datetime
    was_up: bool
    unplugged_port: str | None = None


class LinkDrops(_SymptomBase, frozen=True):
    count: int
    since: datetime


class ReceiveErrors(_SymptomBase, frozen=True):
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


class RateReduced(_SymptomBase, frozen=True):
    since: datetime
    gbps: float | None
    width: int | None
    best_gbps: float | None
    best_width: int | None


class ModuleOverheated(_SymptomBase, frozen=True):
    port: str
    since: datetime
    peak_c: float
    alarm_c: float


class ModuleFaultLogged(_SymptomBase, frozen=True):
    device: str
    port: str | None
    at: datetime
    is_heat: bool


class RawBerRise(_SymptomBase, frozen=True):
    device: str
    port: str
    lanes: tuple[int, ...]
    since: datetime
    raw_ber: float
    reference_ber: float
    reference_predates_swap: bool = False
    days_per_decade: float | None = None
    """Only while it is still rising."""


class RawBerHigh(_SymptomBase, frozen=True):
    device: str
    port: str
    lanes: tuple[int, ...]
    raw_ber: float
    warning_ber: float


class MarginalFec(_SymptomBase, frozen=True):
    port: str
    since: datetime


class TxPowerFall(_SymptomBase, frozen=True):
    port: str
    lanes: tuple[int, ...]
    since: datetime
    fall_db: float
    unit_is_assumed: bool = False
    db_per_day: float | None = None


class BiasRise(_SymptomBase, frozen=True):
    port: str
    lanes: tuple[int, ...]
    since: datetime
    bias_ma: float
    usual_ma: float


class RxPowerFall(_SymptomBase, frozen=True):
    device: str
    lanes: tuple[int, ...]
    since: datetime
    fall_db: float
    far_tx: FarTx = None
    unit_is_assumed: bool = False
    db_per_day: float | None = None


class LaneUnderSiblings(_SymptomBase, frozen=True):
    device: str
    lanes: tuple[int, ...]
    gap_db: float


SymptomReason = (
    PortDown
    | LinkDrops
    | ReceiveErrors
    | RateReduced
    | ModuleOverheated
    | ModuleFaultLogged
    | RawBerRise
    | RawBerHigh
    | MarginalFec
    | TxPowerFall
    | BiasRise
    | RxPowerFall
    | LaneUnderSiblings
)
