"""Go or no-go for a rack before power-on, from its fibers and its walkdown."""

from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from msgspec.structs import replace

from detector.model.certification import LinkResult
from detector.model.limits import WalkdownCheck
from detector.model.records import SignOff


class WalkdownGrade(StrEnum):
    """Worst first."""

    FAIL = "fail"
    MISSING = "missing"
    PASS = "pass"


class WalkdownResult(NamedTuple):
    check: WalkdownCheck
    grade: WalkdownGrade
    entry: SignOff | None = None
    exceeded: WalkdownCheck | None = None
    """The limits that its reading is outside: the list's, or the sheet's own."""
    needs_pass: bool = False
    """Its reading has no limit, and nobody signed it as a pass."""


class Readiness(NamedTuple):
    rack: str
    checks: Sequence[WalkdownResult]
    links: Sequence[LinkResult]

    @property
    def is_go(self) -> bool:
        is_signed_off = all(each.grade is WalkdownGrade.PASS for each in self.checks)
        return is_signed_off and all(each.certified for each in self.links)


def judge_walkdown(checks: Sequence[WalkdownCheck], sign_offs: Iterable[SignOff]) -> Iterator[WalkdownResult]:
    """Grades each check from one rack's sign-offs, oldest first. An unlisted check counts only while it fails."""
    parts: dict[str, dict[str, SignOff]] = {}
    for entry in sign_offs:
        # Signing the whole check again settles its parts.
        earlier = parts.get(entry.check, {}) if entry.label else {}
        parts[entry.check] = earlier | {entry.label.casefold(): entry}
    listed = {check.name: check for check in checks}
    for name in dict.fromkeys((*listed, *parts)):
        check = listed.get(name) or WalkdownCheck(name=name, title=name, source="the sheet", required=False)
        judged = (_judge(check, entry) for entry in parts.get(name, {}).values())
        unsigned = WalkdownResult(check, WalkdownGrade.MISSING)
        worst = min(judged, key=lambda each: list(WalkdownGrade).index(each.grade), default=unsigned)
        if check.required or worst.grade is WalkdownGrade.FAIL:
            yield worst


def _judge(check: WalkdownCheck, entry: SignOff) -> WalkdownResult:
    own = replace(check, at_least=entry.at_least, at_most=entry.at_most, under=None)
    exceeded = next((each for each in (check, own) if not _is_within(entry.reading, each)), None)
    if exceeded or entry.passed is False:
        return WalkdownResult(check, WalkdownGrade.FAIL, entry, exceeded)
    needs_pass = entry.passed is None and not (check.is_reading or own.is_reading)
    grade = WalkdownGrade.PASS if entry.conditions.technician and not needs_pass else WalkdownGrade.MISSING
    return WalkdownResult(check, grade, entry, needs_pass=needs_pass)


def _is_within(reading: float | None, limits: WalkdownCheck) -> bool:
    return reading is None or (
        (limits.at_least is None or reading >= limits.at_least)
        and (limits.at_most is None or reading <= limits.at_most)
        and (limits.under is None or reading < limits.under)
    )
