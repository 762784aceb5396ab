"""What certification concludes for each fiber and link. `alerts.render.certification` has the words."""

from typing import NamedTuple

from msgspec import Struct

from detector.model.grouping import grouped
from detector.model.limit_checks import FailedInspection, Grade, LimitCheck, worst_first
from detector.model.limits import Required
from detector.model.links import Direction, Link
from detector.model.optics import Repair
from detector.model.places import SAME_PLACE_M
from detector.model.records import FiberRecord
from detector.model.stored import Baseline

_SAME_PROBLEM_M = 1.5 * SAME_PLACE_M
"""Problems this close on two fibers are one. It exceeds `SAME_PLACE_M`, as each distance comes from several traces."""

Rework = Repair | Baseline | FiberRecord
"""A repair, a later revision of a baseline, or a test that passed after failing."""


class MissingPart(NamedTuple):
    """A part of a fiber's record. Traces may be lacking from one end or at one wavelength only."""

    part: Required
    direction: Direction | None = None
    wavelength_nm: int | None = None
    is_outdated: bool = False
    """There are traces, but of glass that has been replaced."""


class OpenEnd(NamedTuple):
    """A far end that reflects enough to be worth inspecting."""

    direction: Direction
    reflectance_db: float
    is_bound: bool
    limit_db: float


class Untested(NamedTuple):
    has_measurements: bool
    """Whether the fiber has measurements, although none can be checked against a limit."""
    tested_trunk: str | None


class FiberResult(Struct, frozen=True, kw_only=True):
    fiber: int
    result: Grade
    decisive: LimitCheck | Untested
    """The worst problem or, on a pass, the loss that is nearest its limit."""
    problems: tuple[LimitCheck, ...]
    missing: tuple[MissingPart, ...]
    open_ends: tuple[OpenEnd, ...]
    loss_db: float | None
    """The total loss at the shortest wavelength, from a loss test set where there is a reading."""
    length_m: float | None
    spare: bool
    """No optics light it."""

    @property
    def certified(self) -> bool:
        return self.result in (Grade.PASS, Grade.MARGINAL) and not self.missing


class LinkProblem(NamedTuple):
    """One fault of one link, with every fiber that has it."""

    fibers: set[int]
    worst: LimitCheck
    worst_fiber: int


class LinkResult(Struct, frozen=True, kw_only=True):
    link: Link
    trunk_only: bool
    result: Grade
    fibers: tuple[FiberResult, ...]
    reworked: tuple[Rework, ...]

    @property
    def certified(self) -> bool:
        return all(fiber.certified for fiber in self.fibers)

    @property
    def missing(self) -> dict[MissingPart, list[int]]:
        """For each part of the record, the fibers that lack it."""
        return grouped((part, fiber.fiber) for fiber in self.fibers for part in fiber.missing)

    @property
    def problems(self) -> list[LinkProblem]:
        """Worst first. Fibers that fail in the same way at the same place share one."""
        found = [(check, fiber.fiber) for fiber in self.fibers for check in fiber.problems]
        problems: list[LinkProblem] = []
        for check, fiber in sorted(found, key=lambda each: worst_first(each[0])):
            if same := next((each for each in problems if _is_same_fault(each.worst, check)), None):
                same.fibers.add(fiber)
            else:
                problems.append(LinkProblem({fiber}, check, fiber))
        return problems


def _is_same_fault(one: LimitCheck, other: LimitCheck) -> bool:
    if (one.grade, one.kind) != (other.grade, other.kind):
        return False
    if isinstance(one.reason, FailedInspection) and isinstance(other.reason, FailedInspection):
        return one.reason.end == other.reason.end
    return abs((one.distance_m or 0) - (other.distance_m or 0)) <= _SAME_PROBLEM_M
