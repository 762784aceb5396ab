"""One measurement or fact held against one limit, and why it came out so. `alerts.render.limit_checks` has the words.

These are stored with a finding and printed as JSON, so new fields need defaults. Distances are from end A.
"""

from collections.abc import Iterable
from enum import StrEnum, auto

from msgspec import Struct

from detector.model.formatting import snake_case
from detector.model.links import Direction, Mode


class Grade(StrEnum):
    """Worst first."""

    FAIL = "fail"
    UNTESTED = "untested"
    MARGINAL = "marginal"
    PASS = "pass"

    @property
    def rank(self) -> int:
        return _RANKS[self]


class CheckKind(StrEnum):
    """What a check tests. Among failures, an earlier kind is the likelier cause of a later, so it is named first."""

    WRONG_MODE = "wrong_mode"
    DUPLICATE = "duplicate"
    UNUSABLE_TRACE = "unusable_trace"
    CONTINUITY = "continuity"
    LENGTH = "length"
    CONNECTOR_LOSS = "connector_loss"
    CRACK = "crack"
    BEND = "bend"
    SPLICE = "splice"
    ATTENUATION = "attenuation"
    TOTAL_LOSS = "total_loss"
    TESTER_VERDICT = "tester_verdict"
    REFLECTANCE = "reflectance"
    RETURN_LOSS = "return_loss"
    INSPECTION = "inspection"
    POLARITY = "polarity"
    POLISH = "polish"
    REACH = "reach"
    CALIBRATION = "calibration"


_RANKS = {each: rank for kind in (Grade, CheckKind) for rank, each in enumerate(kind)}


class SiteKind(StrEnum):
    CONNECTOR = auto()
    STRETCH = auto()
    """Loss that is spread along the fiber."""
    SPLICE = auto()
    BEND = auto()
    STEP = auto()
    """A splice or a bend, where the wavelengths do not tell which."""


class LossSite(Struct, frozen=True, omit_defaults=True, gc=False):
    """A place where a fiber loses or reflects. Connectors in one dead zone are one site."""

    kind: SiteKind
    start_m: float
    end_m: float
    connectors: int = 0
    first_number: int = 0
    """The number of its first connector, counted from end A."""
    landmark: str | None = None


class CheckReason(Struct, frozen=True, omit_defaults=True, gc=False, tag_field="kind", tag=snake_case):
    pass


class WrongMode(CheckReason, frozen=True):
    file_name: str
    fiber_mode: Mode | None


class FiledTwice(CheckReason, frozen=True):
    file_name: str
    also_filed_as: str


class NoFarEnd(CheckReason, frozen=True):
    file_name: str


class HidesTheRest(CheckReason, frozen=True):
    """A loss too large to measure. Its distance is from the trace's own start."""

    distance_m: float
    direction: Direction


class EndsDisagree(CheckReason, frozen=True):
    from_a_m: float
    from_b_m: float


class TracesDisagree(CheckReason, frozen=True):
    lengths_m: tuple[tuple[str, float], ...]
    """Each length, after the name of a file that shows it."""


class NotAsPlanned(CheckReason, frozen=True):
    length_m: float
    planned_m: float


class SiteLoss(CheckReason, frozen=True):
    site: LossSite
    loss_db: float
    limit_db: float
    aim_db: float | None = None
    """Set where a splice misses only its aim."""
    share: float | None = None
    """This site's share of what all the fiber's sites lose."""
    is_air_gap: bool = False
    one_may_lose_db: float | None = None
    """The most that one connector of a group may lose, where the traces cannot separate them and that is too much."""


class SectionLoss(CheckReason, frozen=True):
    start_m: float
    end_m: float
    db_per_km: float
    limit_db_per_km: float


class SiteReflection(CheckReason, frozen=True):
    site: LossSite
    reflectance_db: float
    is_bound: bool
    limit_db: float


class StrayReflection(CheckReason, frozen=True):
    distance_m: float
    reflectance_db: float


class LossLimit(StrEnum):
    BUDGET = auto()
    SUM_OF_PARTS = auto()
    TESTER = auto()


class TotalLoss(CheckReason, frozen=True):
    loss_db: float
    from_test_set: bool
    limit_db: float
    limit: LossLimit
    largest: tuple[LossSite, float] | None = None
    """The site that loses most, with its share."""
    is_gain: bool = False


class ReturnLoss(CheckReason, frozen=True):
    loss_db: float
    from_test_set: bool
    limit_db: float


class FailedByTester(CheckReason, frozen=True):
    loss_db: float


class FailedInspection(CheckReason, frozen=True):
    end: str
    fiber: int | None
    """None for the whole connector."""
    image_sha256: str | None


class FailedContinuity(CheckReason, frozen=True):
    pass


class FailedPolarityTest(CheckReason, frozen=True):
    measured: str | None


class StaleCalibration(CheckReason, frozen=True):
    instrument: str | None
    days: int
    limit_days: int


class WrongPolarity(CheckReason, frozen=True):
    polarity: str
    segments: int
    reversals: int | None
    """None where the fault is that type C swaps the lanes."""
    is_measured: bool = False


class WrongPolish(CheckReason, frozen=True):
    planned: str
    needed: str | None = None
    """None where the plan has both polishes."""
    optics: str | None = None
    """None where it is the profile that needs another."""
    profile: str = ""


class OutOfReach(CheckReason, frozen=True):
    optics: str | None
    profile: str
    fiber_type: str
    length_m: float
    would_do: tuple[tuple[str, str | None], ...]
    """The types of fiber that would reach, each with its optics. None stands for any optics of that reach."""
    needs_mode: Mode | None = None
    reach_m: float | None = None
    """None where the optics do not run on this fiber at all."""


_OfTraces = WrongMode | FiledTwice | NoFarEnd | HidesTheRest | EndsDisagree | TracesDisagree | NotAsPlanned
_OfFigures = SiteLoss | SectionLoss | SiteReflection | StrayReflection | TotalLoss | ReturnLoss
_OfSheets = FailedByTester | FailedInspection | FailedContinuity | FailedPolarityTest | StaleCalibration
AnyCheckReason = _OfTraces | _OfFigures | _OfSheets | WrongPolarity | WrongPolish | OutOfReach


class LimitCheck(Struct, frozen=True, omit_defaults=True, gc=False):
    kind: CheckKind
    grade: Grade
    reason: AnyCheckReason
    margin_db: float | None = None
    """Negative past the limit."""
    distance_m: float | None = None
    wavelength_nm: int | None = None


def worst_first(check: LimitCheck) -> tuple[int, int, float]:
    return _RANKS[check.grade], _RANKS[check.kind], check.margin_db or 0.0


def problems_among(checks: Iterable[LimitCheck]) -> tuple[LimitCheck, ...]:
    """Those that did not pass, worst first."""
    return tuple(sorted((check for check in checks if check.grade is not Grade.PASS), key=worst_first))
