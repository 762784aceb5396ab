"""What a comparison concludes. These records are stored and printed as JSON, so new fields need defaults."""

from enum import StrEnum, auto

from msgspec import Struct

from detector.model.limit_checks import Grade, LimitCheck
from detector.model.remarks import Remark

BEND_RATIO = 1.4
"""The least ratio of loss at 1550 nm to loss at 1310 that marks a bend. Bends have 2 to 10, and splices 0.8 to 1.1."""


class Verdict(StrEnum):
    OK = "ok"
    DRIFT = "drift"
    BREAK = "break"
    WRONG_FIBER = "wrong_fiber"
    INCONCLUSIVE = "inconclusive"


USABLE_VERDICTS = (Verdict.OK, Verdict.DRIFT, Verdict.BREAK)
"""A re-test with any other verdict says nothing of its fiber."""
VERDICTS_WORST_FIRST = (Verdict.BREAK, Verdict.DRIFT, Verdict.WRONG_FIBER, Verdict.INCONCLUSIVE, Verdict.OK)


class Severity(StrEnum):
    WATCH = "watch"
    WARNING = "warning"
    CRITICAL = "critical"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


class FindingKind(StrEnum):
    CONNECTOR = "connector"
    BEND = "bend"
    SPLICE = "splice"
    CRACK = "crack"
    BREAK = "break"
    SECTION = "section"


class Defect(StrEnum):
    """What a change most likely is. `alerts.render.findings` has the words for each."""

    DIRTY_CONNECTOR = auto()
    AIR_GAP = auto()
    SHIFTED_CONNECTOR = auto()
    DISTURBED_CONNECTOR = auto()
    OPENED_JOINT = auto()
    BEND = auto()
    SPLICE_OR_BEND = auto()
    BEND_BY_WAVELENGTH = auto()
    SPLICE_BY_WAVELENGTH = auto()
    CRACK = auto()
    STRAINED_SECTION = auto()
    BREAK = auto()
    UNPLUGGED = auto()
    BLOCKED_CONNECTOR = auto()
    CRUSHED_FIBER = auto()
    BLOCKED = auto()
    DARK_LAST_CONNECTOR = auto()
    CUT_SHORT = auto()
    SHORTER_THAN_MAP = auto()
    OVER_LIMIT = auto()
    MENDED_CONNECTOR = auto()
    MENDED_JOINT = auto()
    MENDED_BEND = auto()
    MENDED_SECTION = auto()


class Diagnosis(Struct, frozen=True, omit_defaults=True):
    defect: Defect
    losses_db: tuple[tuple[int, float], ...] = ()
    """The wavelengths in nm that told a bend from a splice, longest first, each with its loss."""
    length_m: float | None = None
    """The length of a fiber that is cut short, or the cable map's length that it falls short of."""
    failed_check: LimitCheck | None = None
    """For a place that is over its limit."""


class OverLimit(Struct, frozen=True, kw_only=True):
    excess_db: float = 0.0
    """How far the loss, or the reflectance, has to fall to meet the limit."""
    of_total: bool = False
    """The fiber's total loss is what fails, and this place adds most to it."""
    baseline_db: float = 0.0
    """What the place lost in the baseline, where it has got worse since and the finding gives only that change."""
    waived: bool = False
    """It is in a baseline that was accepted by force."""


class Finding(Struct, frozen=True, kw_only=True):
    """One change at one distance from the link's start, on the baseline's scale."""

    kind: FindingKind
    distance_m: float
    added_loss_db: float | None
    """None at a break; negative for an improvement."""
    distance_uncertainty_m: float = 0.0
    loss_uncertainty_db: float | None = None
    """One standard deviation."""
    end_m: float | None = None
    """Where loss spread along a section ends."""
    also_at_m: tuple[float, ...] = ()
    """Other connectors in the same dead zone, any of which may carry the loss."""
    reflectance_db: float | None = None
    reflectance_is_bound: bool = False
    """The peak was clipped, so the true reflectance is at least this."""
    reflectance_change_db: float | None = None
    """Set only where an existing reflection changed by more than re-mating and noise explain."""
    new_reflection: bool = False
    passes_light: bool = False
    """At a break: the far end still reflects through it, so it may be a loss too large to measure."""
    severity: Severity = Severity.WATCH
    diagnosis: Diagnosis | None = None
    cause: str = ""
    repair: str = ""
    """The diagnosis in words. These are filled in on the way out, and only version 1 stored them."""
    over_limit: OverLimit | None = None
    """Set where it fails a limit. Unless it has got worse since a baseline, `added_loss_db` is its whole loss."""
    is_in_baseline: bool = False
    """The baseline has it too: it failed its limits, or it was accepted for new glass elsewhere."""

    @property
    def loss_db(self) -> float:
        """The added loss, with a break's counted as 0."""
        return self.added_loss_db or 0.0

    @property
    def faulty_loss_db(self) -> float:
        """The added loss, plus the baseline's loss here where that was already over the limit."""
        return self.loss_db + (self.over_limit.baseline_db if self.over_limit else 0.0)

    @property
    def is_waived(self) -> bool:
        return self.over_limit is not None and self.over_limit.waived

    @property
    def reflective(self) -> bool:
        return self.new_reflection or (self.reflectance_change_db or 0.0) > 0


class Alignment(Struct, frozen=True, kw_only=True):
    """How the two traces overlay: enough to draw them again without comparing again."""

    baseline_start_ns: float
    """The link's start, after the baseline's first sample."""
    retest_start_ns: float
    level_offset_db: float
    """Add this to the re-test's levels to bring them onto the baseline's."""


class EndReading(Struct, frozen=True, kw_only=True):
    """What an end connector seemed to lose since the baseline, whether or not that is a finding."""

    baseline_cord_m: float
    """The test cord at that end."""
    cord_m: float
    change_db: float
    noise_db: float


class NewGlassResult(Struct, frozen=True):
    """How a trace that could become the baseline, since it shows new glass, fares against the limits."""

    profile: str
    worst: LimitCheck | None
    is_partly_compared: bool
    """Glass that was not replaced was compared with its baseline."""

    @property
    def grade(self) -> Grade:
        return self.worst.grade if self.worst else Grade.PASS


class Comparison(Struct, frozen=True, kw_only=True):
    verdict: Verdict
    reason: str | None = None
    findings: tuple[Finding, ...] = ()
    improvements: tuple[Finding, ...] = ()
    detectable_db: float | None = None
    """The smallest added loss that this comparison could have seen."""
    length_m: float | None = None
    baseline_loss_db: float | None = None
    """The link's whole loss at the baseline, end connectors included where they can be measured."""
    budget_left_db: float | None = None
    blind_m: tuple[tuple[float, float], ...] = ()
    """Stretches of the link where a change could not be measured or placed."""
    notes: tuple[str, ...] = ()
    """With `reason`, the `remarks` and the `doubt` in words. Filled in on the way out; only version 1 stored them."""
    doubt: Remark | None = None
    """Why the verdict is `inconclusive` or `wrong_fiber`."""
    remarks: tuple[Remark, ...] = ()
    alignment: Alignment | None = None
    trunk_m: tuple[float, float] | None = None
    """Where a trunk that was tested alone lies in this port-to-port trace."""
    unmeasured_end_m: float | None = None
    """The last connector, where the trace cannot tell a missing receive cord from a connector that passes no light."""
    from_other_end: bool = False
    """The re-test was shot from the opposite end to the baseline. Distances are the baseline's all the same."""
    end_readings: tuple[EndReading | None, EndReading | None] = (None, None)
    """At the first and the last connector. Later comparisons with the same cords learn their offset from these."""
    new_glass: NewGlassResult | None = None
    limits_digest: str | None = None
    """Set where the trace was held against limits and not against a baseline. It changes when they do."""

    @property
    def why(self) -> Remark | str | None:
        return self.doubt or self.reason
