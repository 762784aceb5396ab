"""What certification concludes, and each link's faults across its fibers. `certify --json` prints these fields."""

from typing import NamedTuple

from msgspec import Struct

from detector.certify.checks import CheckKind, Grade, LimitCheck, worst_first
from detector.model.formatting import describe_fibers
from detector.model.grouping import grouped
from detector.model.links import Link
from detector.model.places import SAME_PLACE_M

_SAME_PROBLEM_M = 1.5 * SAME_PLACE_M
"""This is wider than the tolerance between two traces, since each fiber's distance is itself taken from several."""


class FiberResult(Struct, frozen=True, kw_only=True):
    fiber: int
    result: Grade
    margin_db: float | None = None
    """The margin of the check that `reason` describes."""
    reason: str
    """The worst problem or, on a pass, the loss that is nearest its limit."""
    problems: tuple[LimitCheck, ...] = ()
    missing: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    loss_db: float | None = None
    """At the shortest wavelength, from a loss test set where there is a reading."""
    length_m: float | None = None
    spare: bool = False
    """No optics light it."""

    @property
    def certified(self) -> bool:
        return self.result in (Grade.PASS, Grade.MARGINAL) and not self.missing


class CertificationProblem(NamedTuple):
    """One fault of one link, with every fiber that has it."""

    name: str
    fibers: set[int]
    worst: LimitCheck
    worst_fiber: int

    @property
    def text(self) -> str:
        measured = self.worst.margin_db is not None or self.worst.wavelength_nm is not None
        which = f" (worst on {self.worst_fiber})" if len(self.fibers) > 1 and measured else ""
        return f"{describe_fibers(self.fibers)}{which}: {self.worst.reason}"


class LinkResult(Struct, frozen=True, kw_only=True):
    link: Link
    trunk_only: bool = False
    result: Grade
    fibers: tuple[FiberResult, ...]
    reworked: tuple[str, ...] = ()

    @property
    def certified(self) -> bool:
        return all(fiber.certified for fiber in self.fibers)

    @property
    def title(self) -> str:
        return f"{self.link.name} (trunk only)" if self.trunk_only else self.link.name

    @property
    def missing(self) -> dict[str, list[int]]:
        """For each part of the record, the fibers that lack it."""
        return grouped((part, fiber.fiber) for fiber in self.fibers for part in fiber.missing)

    @property
    def problems(self) -> list[CertificationProblem]:
        """Worst first. Fibers that fail in the same way at the same place share one."""
        found = [(check, fiber.fiber) for fiber in self.fibers for check in fiber.problems]
        problems: list[CertificationProblem] = []
        for check, fiber in sorted(found, key=lambda each: worst_first(each[0])):
            if same := next((each for each in problems if _is_same_fault(each.worst, check)), None):
                same.fibers.add(fiber)
            else:
                problems.append(CertificationProblem(self.title, {fiber}, check, fiber))
        return problems


def _is_same_fault(one: LimitCheck, other: LimitCheck) -> bool:
    if (one.grade, one.kind) != (other.grade, other.kind):
        return False
    if one.kind is CheckKind.INSPECTION:
        return one.reason == other.reason
    return abs((one.distance_m or 0) - (other.distance_m or 0)) <= _SAME_PROBLEM_M
