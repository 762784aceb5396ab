"""One measurement or fact held against one limit."""

from collections.abc import Iterable, Sequence
from enum import StrEnum

from msgspec import Struct

# A figure this near its limit is marginal, since measuring it again could carry it over.
EVENT_GUARD_DB = 0.05
OTDR_TOTAL_GUARD_DB = 0.2
TEST_SET_GUARD_DB = 0.1
REFLECTANCE_GUARD_DB = 1.0


class Grade(StrEnum):
    """Worst first."""

    FAIL = "fail"
    UNTESTED = "untested"
    MARGINAL = "marginal"
    PASS = "pass"

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {grade: rank for rank, grade in enumerate(Grade)}


class CheckKind(StrEnum):
    """Among failures, the earlier kind is the likelier cause of the later, so it is named first."""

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


_KIND_RANKS = {kind: rank for rank, kind in enumerate(CheckKind)}


class LimitCheck(Struct, frozen=True, omit_defaults=True):
    kind: CheckKind
    grade: Grade
    reason: str
    margin_db: float | None = None
    """Negative past the limit."""
    distance_m: float | None = None
    """From end A."""
    wavelength_nm: int | None = None


def grade_margin(margin: float, guard: float, uncertainty: float = 0.0) -> Grade:
    """
    A figure past its limit by less than its own uncertainty has not been shown to fail.

    >>> [str(grade_margin(margin, 0.05, 0.02)) for margin in (0.05, 0.0, -0.02, -0.03)]
    ['pass', 'marginal', 'marginal', 'fail']
    """
    if margin < -uncertainty:
        return Grade.FAIL
    return Grade.MARGINAL if margin < guard else Grade.PASS


def problems_among(checks: Iterable[LimitCheck]) -> tuple[LimitCheck, ...]:
    """Those that did not pass, worst first."""
    return tuple(sorted((check for check in checks if check.grade is not Grade.PASS), key=worst_first))


def grade_of(problems: Sequence[LimitCheck]) -> Grade:
    return problems[0].grade if problems else Grade.PASS


def worst_first(check: LimitCheck) -> tuple[int, int, float]:
    return _RANKS[check.grade], _KIND_RANKS[check.kind], check.margin_db or 0.0
