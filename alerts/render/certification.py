"""A link's certification in words, as `--json`, the API, the pages and the report give it."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from alerts.render.limit_checks import describe_check, describe_end_face
from alerts.render.plant import describe_repair
from detector.model.certification import FiberResult, LinkProblem, LinkResult, MissingPart, OpenEnd, Rework, Untested
from detector.model.formatting import describe_fibers
from detector.model.grouping import grouped
from detector.model.limit_checks import CheckKind, Grade
from detector.model.limits import Required
from detector.model.links import Link
from detector.model.optics import Repair
from detector.model.records import Inspection, LossTest
from detector.model.stored import Baseline

_PARTS = {
    Required.TRACE: "every trace",
    Required.LAUNCH_CORD: "a launch cord",
    Required.LOSS_READING: "a loss reading",
    Required.INSPECTION: "an inspection",
    Required.POLARITY_TEST: "a polarity test",
    Required.CALIBRATION: "a calibration date",
}


class DescribedCheck(Struct, frozen=True, omit_defaults=True):
    kind: CheckKind
    grade: Grade
    reason: str
    margin_db: float | None = None
    distance_m: float | None = None
    wavelength_nm: int | None = None


class DescribedFiber(Struct, frozen=True, kw_only=True):
    fiber: int
    result: Grade
    margin_db: float | None
    """The margin of the check that `reason` describes."""
    reason: str
    problems: tuple[DescribedCheck, ...]
    missing: tuple[str, ...]
    notes: tuple[str, ...]
    loss_db: float | None
    length_m: float | None
    spare: bool
    certified: bool


class DescribedCertification(Struct, frozen=True):
    link: Link
    trunk_only: bool
    result: Grade
    fibers: tuple[DescribedFiber, ...]
    reworked: tuple[str, ...]

    @property
    def missing(self) -> dict[str, list[int]]:
        return grouped((part, fiber.fiber) for fiber in self.fibers for part in fiber.missing)


def describe_certification(result: LinkResult) -> DescribedCertification:
    fibers, reworked = tuple(map(describe_fiber, result.fibers)), describe_rework(result.reworked)
    return DescribedCertification(result.link, result.trunk_only, result.result, fibers, reworked)


def describe_fiber(fiber: FiberResult) -> DescribedFiber:
    decisive = fiber.decisive
    return DescribedFiber(
        fiber=fiber.fiber,
        result=fiber.result,
        margin_db=None if isinstance(decisive, Untested) else decisive.margin_db,
        reason=_why_untested(decisive) if isinstance(decisive, Untested) else describe_check(decisive),
        problems=tuple(
            DescribedCheck(
                each.kind, each.grade, describe_check(each), each.margin_db, each.distance_m, each.wavelength_nm
            )
            for each in fiber.problems
        ),
        missing=tuple(map(describe_missing, fiber.missing)),
        notes=tuple(map(describe_open_end, fiber.open_ends)),
        loss_db=fiber.loss_db,
        length_m=fiber.length_m,
        spare=fiber.spare,
        certified=fiber.certified,
    )


def title_of(result: LinkResult | DescribedCertification) -> str:
    return f"{result.link.name} (trunk only)" if result.trunk_only else result.link.name


def describe_problem(problem: LinkProblem) -> str:
    is_measured = problem.worst.margin_db is not None or problem.worst.wavelength_nm is not None
    which = f" (worst on {problem.worst_fiber})" if len(problem.fibers) > 1 and is_measured else ""
    return f"{describe_fibers(problem.fibers)}{which}: {describe_check(problem.worst)}"


def describe_missing(missing: MissingPart) -> str:
    part, direction, nm, is_outdated = missing
    if direction:
        return f"the trace from end {direction[0]} at {nm} nm" if nm else f"traces from end {direction[0]}"
    return f"traces at {nm} nm" if nm else "baselines since a replacement" if is_outdated else _PARTS[part]


def describe_open_end(end: OpenEnd) -> str:
    above = "above" if end.reflectance_db > end.limit_db else "and may be above"
    figure = f"{'at least ' * end.is_bound}{end.reflectance_db:.1f} dB, {above} {end.limit_db:g}"
    return f"the open end {end.direction[1]} reflects {figure}: worth inspecting"


def _why_untested(untested: Untested) -> str:
    if untested.has_measurements:
        return "nothing can be held against a limit: it needs a trace with a launch cord, or a budget"
    if untested.tested_trunk:
        return f"not yet tested port to port; {untested.tested_trunk} has a trunk only record"
    return "no trace and no loss reading"


def describe_rework(reworked: Sequence[Rework]) -> tuple[str, ...]:
    return tuple(sorted(_rework_lines(reworked)))


def _rework_lines(reworked: Sequence[Rework]) -> Iterator[str]:
    revisions = []
    for each in reworked:
        if isinstance(each, Baseline):
            revisions.append(((each.stored_at.date(), each.stored_by, each.reason, each.forced), each.fiber))
        elif isinstance(each, Repair):
            yield f"{each.at:%Y-%m-%d}: {describe_repair(each)}"
        else:
            test = "the polarity and continuity test"
            if isinstance(each, LossTest):
                test = f"the loss test at {each.wavelength_nm} nm from end {each.direction[0]}"
            elif isinstance(each, Inspection):
                test = f"the inspection of {describe_end_face(each.end)}"
            whose = "" if each.fiber is None else f"fiber {each.fiber} "
            yield f"{each.at:%Y-%m-%d}: {whose}passed {test} after failing it"
    for (day, by, reason, forced), fibers in grouped(revisions).items():
        how = "forced" if forced else "accepted"
        yield f"{day}: new baseline for {describe_fibers(fibers)}, {how} by {by} ({reason})"
