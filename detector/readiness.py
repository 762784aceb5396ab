"""Go or no-go for a rack before power-on, from its fibers and its walkdown."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from detector.limits import WalkdownCheck
from detector.records import SignOff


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
    """`sign_offs` are one rack's, oldest first. The last of each check counts."""
    last = {each.check: each for each in sign_offs}
    return tuple(_judge(check, last.get(check.name)) for check in checks if check.required)


def _judge(check: WalkdownCheck, entry: SignOff | None) -> CheckResult:
    if entry is None:
        return CheckResult(check.name, check.title, "missing")
    by, reading = entry.conditions.technician, entry.reading
    detail = "" if reading is None else f"{reading:g} {check.unit or ''}".strip()
    if reading is not None and check.is_reading:
        within = (
            (check.at_least is None or reading >= check.at_least)
            and (check.at_most is None or reading <= check.at_most)
            and (check.under is None or reading < check.under)
        )
        if not within:
            return CheckResult(check.name, check.title, "fail", f"{detail}, and it must be {describe_limit(check)}", by)
    if entry.passed is False:
        return CheckResult(check.name, check.title, "fail", entry.conditions.note or "signed off as a fail", by)
    if check.is_reading and reading is None:
        return CheckResult(check.name, check.title, "missing", f"it needs a reading, {describe_limit(check)}", by)
    if not check.is_reading and entry.passed is None:
        return CheckResult(check.name, check.title, "missing", f"{detail} has no limit, so it needs a pass", by)
    if not by:
        return CheckResult(check.name, check.title, "missing", "nobody signed it")
    return CheckResult(check.name, check.title, "pass", detail, by)


def judge_rack(
    rack: str, checks: Sequence[CheckResult], fibers: int, certified: int, fiber_faults: Sequence[str]
) -> Readiness:
    failed = [f"{check.title}: {check.detail}" for check in checks if check.result == "fail"]
    lacking = [check for check in checks if check.result == "missing"]
    names = ", ".join(f"{check.title} ({check.detail})" if check.detail else check.title for check in lacking)
    unsigned = "no walkdown" if all(not (c.detail or c.signed_by) for c in checks) else f"not signed off: {names}"
    reasons = (*failed, *fiber_faults, *([unsigned] if lacking else []))
    return Readiness(
        rack=rack,
        result="no-go" if reasons else "go",
        reasons=reasons,
        fibers=fibers,
        fibers_certified=certified,
        checks=tuple(checks),
    )
