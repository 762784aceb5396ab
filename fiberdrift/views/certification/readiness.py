"""A rack's readiness in words, as `--json` and the report give it."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from alerts.render.certification import describe_missing, describe_problem, title_of
from detector.certify.readiness import Readiness, WalkdownGrade, WalkdownResult
from detector.model.certification import LinkResult
from detector.model.formatting import counted
from detector.model.limit_checks import Grade
from fiberdrift.views.certification.limits import describe_limit

_LINKS_NAMED = 3


class DescribedSignOff(Struct, frozen=True):
    check: str
    title: str
    result: WalkdownGrade
    detail: str
    signed_by: str | None


class DescribedReadiness(Struct, frozen=True):
    rack: str
    result: str
    """go or no-go."""
    reasons: Sequence[str]
    fibers: int
    fibers_certified: int
    checks: Sequence[DescribedSignOff]

    @property
    def checks_passed(self) -> str:
        return f"{sum(each.result is WalkdownGrade.PASS for each in self.checks)} of {len(self.checks)}"


def describe_readiness(rack: Readiness) -> DescribedReadiness:
    checks = [_describe_sign_off(each) for each in rack.checks]
    reasons = [f"{each.title}: {each.detail}" for each in checks if each.result is WalkdownGrade.FAIL]
    reasons += _fiber_faults(rack.links)
    if lacking := [each for each in checks if each.result is WalkdownGrade.MISSING]:
        names = ", ".join(f"{each.title} ({each.detail})" if each.detail else each.title for each in lacking)
        reasons.append(f"not signed off: {names}" if any(each.entry for each in rack.checks) else "no walkdown")
    certified = [fiber.certified for link in rack.links for fiber in link.fibers]
    return DescribedReadiness(
        rack.rack, "go" if rack.is_go else "no-go", reasons, len(certified), sum(certified), checks
    )


def _describe_sign_off(result: WalkdownResult) -> DescribedSignOff:
    check, grade, entry, exceeded, needs_pass = result
    detail = f"{entry.reading:g} {check.unit or ''}".strip() if entry and entry.reading is not None else ""
    if exceeded:
        detail += f", and it must be {describe_limit(exceeded)}"
    elif needs_pass:
        detail += " has no limit, so it needs a pass"
    elif entry and grade is not WalkdownGrade.PASS:
        detail = (
            "nobody signed it" if grade is WalkdownGrade.MISSING else entry.conditions.note or "signed off as a fail"
        )
    return DescribedSignOff(check.name, check.title, grade, detail, entry.conditions.technician if entry else None)


def _fiber_faults(links: Sequence[LinkResult]) -> Iterator[str]:
    failing = [each for each in links if each.result is Grade.FAIL]
    yield from (f"{title_of(each)} {describe_problem(each.problems[0])}" for each in failing[:_LINKS_NAMED])
    if len(failing) > _LINKS_NAMED:
        yield f"failing fibers on {counted(len(failing) - _LINKS_NAMED, 'more link')}"
    if lacking := [each for each in links if each.result is not Grade.FAIL and not each.certified]:
        parts = map(describe_missing, dict.fromkeys(part for each in lacking for part in each.missing))
        yield f"an incomplete record on {counted(len(lacking), 'link')}, missing {', '.join(parts) or 'a usable test'}"
