"""The conclusion about one link. It is stored and printed as JSON, so new fields need defaults."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct, field

from detector.model.actions import Action
from detector.model.drift import Forecast
from detector.model.optics import NOTHING_MEASURED, OpticalState
from detector.model.reasons import Reason
from detector.model.reasons.causes import DevicesSilent


class State(StrEnum):
    """Worst first."""

    DOWN = "down"
    DEGRADED = "degraded"
    WATCH = "watch"
    UNKNOWN = "unknown"
    HEALTHY = "healthy"


class Cause(StrEnum):
    FIBER = "fiber"
    TRANSCEIVER = "transceiver"
    NOT_OPTICAL = "not_optical"
    UNDETERMINED = "undetermined"


class Confidence(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


class Condition(StrEnum):
    """A fact that holds for a link now. Incidents and alert rules act on these."""

    DRIFT = "drift"
    """Added loss of warning size or more."""
    REFLECTION = "reflection"
    BREAK = "break"
    OVER_BUDGET = "over_budget"
    ERRORS = "errors"
    FLAPPING = "flapping"
    PORT_DOWN = "port_down"
    REDUCED_RATE = "reduced_rate"
    """The link has retrained at a lower width or rate than it had."""
    MODULE_FAULT = "module_fault"
    """A module is overheated, or has reported a fault of its own."""
    OUT_OF_SPEC = "out_of_spec"
    """One reading shows it to be past a module's limits, under its planned rate, or bad by the tool's own word."""
    FALLING_LIGHT = "falling_light"
    RAW_BER_DRIFT = "raw_ber_drift"
    NCCL = "nccl"
    NO_BASELINE = "no_baseline"
    UNUSABLE_TRACE = "unusable_trace"
    UNPROVED_REPAIR = "unproved_repair"
    """A cord or trunk was replaced, and nothing shows yet that the new one works."""
    STALE_FEED = "stale_feed"
    REFUSED_POLLS = "refused_polls"
    """The polls of one end arrive and are refused. Its feed counts as stale too."""
    STUCK_COUNTER = "stuck_counter"


HURT_TRAFFIC = frozenset({Condition.ERRORS, Condition.FLAPPING, Condition.REDUCED_RATE, Condition.MODULE_FAULT})
"""The conditions that harm jobs on a link that is still up."""


class Episode(Struct, frozen=True, gc=False):
    """A stretch of errors or flapping that is over, in event time."""

    condition: Condition
    since: datetime
    until: datetime
    errors: int = 0
    drops: int = 0


class FecMargin(Struct, frozen=True, gc=False):
    """How close one receiver has come to losing a codeword, since its counters were cleared."""

    port: str
    correctable_symbols: int
    spare_symbols: int
    """How many more symbol errors FEC could have corrected in the worst codeword."""
    uncorrectable_ratio: float | None
    """The share of codewords that is expected to be lost, where the bins support a figure."""


class Assessment(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    state: State
    cause: Cause | None = None
    confidence: Confidence | None = None
    conditions: tuple[Condition, ...] = ()
    reasons: tuple[Reason, ...] = field(default=(), name="reason_details")
    """The most serious first. They add to the findings and do not repeat them."""
    action: Action | None = field(default=None, name="action_details")
    optics: OpticalState = NOTHING_MEASURED
    needs_retest: bool = False
    drain_hosts: tuple[str, ...] = ()
    has_fiber: bool = True
    """False for copper or an active cable, whether the cable map or a module says so."""
    has_counters: bool = False
    since: datetime | None = None
    """When the present trouble began, in event time."""
    last_error_at: datetime | None = None
    """The last physical error, flap or moment down: a clean soak counts from here."""
    counters_reset_at: datetime | None = None
    """The last reset of a port's counters, which loses what they had counted since the sample before."""
    errors_per_hour: float | None = None
    raw_ber: float | None = None
    fec_margins: tuple[FecMargin, ...] = ()
    light_loss_db: float | None = None
    """The worst lane's in-service loss against its baseline."""
    days_left: tuple[float, float] | None = None
    """The earliest and the latest that errors are expected to begin, where a trend supports a forecast."""
    forecast: Forecast | None = None
    look_again_at: datetime | None = None
    """When the answer changes if no more evidence arrives. A feed's silence is watched once for all of its links."""
    awaits_samples: bool = False
    """The next sample may change the answer even if it shows nothing new."""
    is_dark: bool = False
    """A port was down when last seen, even briefly or during maintenance."""
    last_repair_at: datetime | None = None
    loss_since_repair_db: dict[int, float] = {}
    """By fiber, the worst in-service loss at the receiver that it feeds, where that was read after the last repair."""
    past_trouble: tuple[Episode, ...] = ()
    """The last week's episodes, oldest first, whether or not they were notified."""
    history_until: datetime | None = None
    """The time of its newest sample, while all that is known of its ports is history that was filled in on purpose."""

    @property
    def silent_devices(self) -> tuple[str, ...]:
        """The devices at its ends that stopped reporting when it went down, for longer than a restart takes."""
        return next((each.devices for each in self.reasons if isinstance(each, DevicesSilent)), ())


class FleetRow(Struct, frozen=True, gc=False):
    name: str
    stage: str
    assessment: Assessment
