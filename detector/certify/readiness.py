"""Go or no-go for a rack before power-on, from its fibers and its walkdown."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from detector.certify.checks import Grade
from detector.certify.results import LinkResult
from detector.model.formatting import counted
from detector.model.limits import WalkdownCheck
from detector.model.records import SignOff

_WORST_FIRST = ("fail", "missing", "pass")
_LINKS_NAMED = 3


class CheckResult(Struct, frozen=True):
    check: str
    title: str
    result: str
    """pass, fail or missing."""
    detail: str = ""
    signed_by: str | None = None


class Readiness(Struct, frozen=True, kw_only=True):
    rack: str
    result: str
    """go or no-go."""
    reasons: tuple[str, ...]
    fibers: int
    fibers_certified: int
    checks: tuple[CheckResult, ...]


def describe_limit(check: WalkdownCheck) -> str:
    bounds = (("at least", check.at_least), ("at most", check.at_most), ("under", check.under))
    limit = " and ".join(f"{words} {value:g}" for words, value in bounds if value is not None)
    return f"{limit} {check.unit or ''}".strip() if limit else "a pass"


def judge_walkdown(checks: Sequence[WalkdownCheck], sign_offs: Iterable[SignOff]) -> tuple[CheckResult, ...]:
    """`sign_offs` are one rack's, oldest first. A check that is not on the list counts only while it fails."""
    parts: dict[str, dict[str, SignOff]] = {}
    for entry in sign_offs:
        # Signing the whole check again settles its parts.
        earlier = parts.get(entry.check, {}) if entry.label else {}
        parts[entry.check] = earlier | {entry.label.casefold(): entry}
    listed = {check.name: check for check in checks}
    results = []
    for name in dict.fromkeys((*listed, *parts)):
        check = listed.get(name) or WalkdownCheck(name=name, title=name, source="the sheet", required=False)
        judged = (CheckResult(name, check.title, *_judge(check, entry)) for entry in parts.get(name, {}).values())
        worst = min(judged, key=lambda each: _WORST_FIRST.index(each.result), default=None)
        if check.required or (worst and worst.result == "fail"):
            results.append(worst or CheckResult(name, check.title, "missing"))
    return tuple(results)


def _judge(check: WalkdownCheck, entry: SignOff) -> tuple[str, str, str | None]:
    by, reading = entry.conditions.technician, entry.reading
    detail = "" if reading is None else f"{reading:g} {check.unit or ''}".strip()
    own = replace(check, at_least=entry.at_least, at_most=entry.at_most, under=None)
    for limits in (check, own):
        if reading is not None and not _is_within(reading, limits):
            return "fail", f"{detail}, and it must be {describe_limit(limits)}", by
    if entry.passed is False:
        return "fail", entry.conditions.note or "signed off as a fail", by
    if entry.passed is None and not (check.is_reading or own.is_reading):
        return "missing", f"{detail} has no limit, so it needs a pass", by
    return ("pass", detail, by) if by else ("missing", "nobody signed it", None)


def _is_within(reading: float, limits: WalkdownCheck) -> bool:
    return (
        (limits.at_least is None or reading >= limits.at_least)
        and (limits.at_most is None or reading <= limits.at_most)
        and (limits.under is None or reading < limits.under)
    )


def judge_rack(rack: str, checks: Sequence[CheckResult], links: Sequence[LinkResult]) -> Readiness:
    fibers = [fiber for link in links for fiber in link.fibers]
    failed = [f"{check.title}: {check.detail}" for check in checks if check.result == "fail"]
    lacking = [check for check in checks if check.result == "missing"]
    names = ", ".join(f"{check.title} ({check.detail})" if check.detail else check.title for check in lacking)
    unsigned = "no walkdown" if all(not (c.detail or c.signed_by) for c in checks) else f"not signed off: {names}"
    reasons = (*failed, *_fiber_faults(links), *([unsigned] if lacking else []))
    return Readiness(
        rack=rack,
        result="no-go" if reasons else "go",
        reasons=reasons,
        fibers=len(fibers),
        fibers_certified=sum(fiber.certified for fiber in fibers),
        checks=tuple(checks),
    )


def _fiber_faults(links: Sequence[LinkResult]) -> Iterator[str]:
    failing = [each for each in links if each.result is Grade.FAIL]
    yield from (f"{each.title} {each.problems[0].text}" for each in failing[:_LINKS_NAMED])
    if len(failing) > _LINKS_NAMED:
        yield f"failing fibers on {counted(len(failing) - _LINKS_NAMED, 'more link')}"
    if lacking := [each for each in links if each.result is not Grade.FAIL and not each.certified]:
        parts = dict.fromkeys(part for each in lacking for part in each.missing)
        yield f"an incomplete record on {counted(len(lacking), 'link')}, missing {', '.join(parts) or 'a usable test'}"
