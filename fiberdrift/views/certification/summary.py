"""A certification in words: the totals first, then like problems together, the worst first."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import asdict

from alerts.render.certification import (
    DescribedCertification,
    describe_fiber,
    describe_missing,
    describe_open_end,
    describe_problem,
    describe_rework,
    title_of,
)
from detector.model.certification import LinkProblem, LinkResult, MissingPart
from detector.model.formatting import counted, describe_fibers
from detector.model.grouping import grouped
from detector.model.limit_checks import CheckKind, Grade
from detector.model.limits import Required
from fiberdrift.runtime.progress import ProgressTracker
from fiberdrift.services.certify.certify import ImportCertification
from fiberdrift.views.layout import Table

SHOWN_IN_A_GROUP = 5
_FROM_SHEETS = (Required.LOSS_READING, Required.INSPECTION, Required.POLARITY_TEST)
HEADINGS = {
    CheckKind.WRONG_MODE: "Trace of the wrong mode",
    CheckKind.DUPLICATE: "One acquisition filed twice",
    CheckKind.UNUSABLE_TRACE: "Unusable trace",
    CheckKind.CONTINUITY: "Continuity",
    CheckKind.LENGTH: "Length",
    CheckKind.CONNECTOR_LOSS: "Connector loss",
    CheckKind.CRACK: "Reflection with no connector",
    CheckKind.BEND: "Bend",
    CheckKind.SPLICE: "Splice or bend",
    CheckKind.ATTENUATION: "Loss along the fiber",
    CheckKind.TOTAL_LOSS: "Total loss",
    CheckKind.TESTER_VERDICT: "Failed by the loss test set",
    CheckKind.REFLECTANCE: "Reflectance",
    CheckKind.RETURN_LOSS: "Return loss",
    CheckKind.INSPECTION: "End-face inspection",
    CheckKind.POLARITY: "Polarity",
    CheckKind.POLISH: "Polish",
    CheckKind.REACH: "Reach",
    CheckKind.CALIBRATION: "Calibration",
}


class CertificationSummary:
    """The totals and problems of a certification. Results are added one at a time, to save a whole site's memory."""

    def __init__(self, profile: str, results: Iterable[LinkResult] = ()) -> None:
        self.profile = profile
        self.links = self.trunks = self.incomplete = self.certified = 0
        self.grades: Counter[Grade] = Counter()
        self.problems: list[tuple[str, LinkProblem]] = []
        self.missing: defaultdict[MissingPart, list[tuple[str, int]]] = defaultdict(list)
        """For each part of the record, the links that lack it, and on how many fibers."""
        self.notes: list[str] = []
        self.reworked: list[str] = []
        for result in results:
            self.add(result)

    def add(self, result: LinkResult) -> None:
        name, fibers = title_of(result), result.fibers
        self.trunks += result.trunk_only
        self.links += not result.trunk_only
        self.grades.update(fiber.result for fiber in fibers)
        self.incomplete += sum(bool(fiber.missing) for fiber in fibers)
        self.certified += sum(fiber.certified for fiber in fibers)
        self.problems += ((name, each) for each in result.problems)
        for part, numbers in result.missing.items():
            # A trunk's result leaves out the strands that its links answer for.
            is_whole = len(numbers) == (fibers[-1].fiber if result.trunk_only else len(fibers))
            some = "" if is_whole else f" ({describe_fibers(numbers)})"
            self.missing[part].append((name + some, len(numbers)))
        self.notes += (f"{name}  fiber {f.fiber}: {describe_open_end(end)}" for f in fibers for end in f.open_ends)
        self.reworked += (f"{name}  {line}" for line in describe_rework(result.reworked))

    @property
    def fibers(self) -> int:
        return self.grades.total()

    @property
    def extent(self) -> str:
        parts = [counted(self.links, "link")] if self.links or not self.trunks else []
        return " and ".join(parts + [f"{counted(self.trunks, 'trunk')} (trunk only)"] * bool(self.trunks))

    def headline(self) -> list[str]:
        lines = [
            f"{self.certified:,} of {counted(self.fibers, 'fiber')} certified against the {self.profile} profile",
            f"  {self.extent}: {_tally(self.grades, self.incomplete)}",
        ]
        if waiting := self.grades[Grade.PASS] + self.grades[Grade.MARGINAL] - self.certified:
            lines.append(f"  {counted(waiting, 'fiber')} within the limits will be certified once nothing is missing")
        return lines

    def groups(self, grade: Grade) -> Iterator[tuple[str, list[tuple[str, LinkProblem]]]]:
        by_kind = grouped((each.worst.kind, (name, each)) for name, each in self.problems if each.worst.grade is grade)
        for kind in filter(by_kind.__contains__, CheckKind):
            fibers = {(name, fiber) for name, each in by_kind[kind] for fiber in each.fibers}
            heading = f"{HEADINGS[kind]}: {counted(len(fibers), 'fiber')} on {counted(len(dict(fibers)), 'link')}"
            yield heading, sorted(by_kind[kind], key=lambda each: (each[1].worst.margin_db or 0.0, each[0]))

    def text(self, everything: bool = False) -> list[str]:
        """The summary as lines, in which one that starts without a space is a heading."""
        whole = self._lines(None)
        if everything or (short := self._lines(SHOWN_IN_A_GROUP)) == whole:
            return whole
        return [*short, "", "`fiberdrift certify --all` lists everything."]

    def _lines(self, most: int | None) -> list[str]:
        lines = self.headline()
        for title, grade in (("Failing", Grade.FAIL), ("Marginal", Grade.MARGINAL)):
            lines += _section(title, list(self._problem_lines(grade, most)))
        lines += _section("Missing", self.missing_lines(most))
        if any(each.part in _FROM_SHEETS for each in self.missing):
            lines.append("  Load such sheets with `records import`. `commissioning.required` sets what is asked for.")
        lines += _section("Worth inspecting", first_few(self.notes, most))
        return lines + _section("Reworked", first_few(self.reworked, most))

    def _problem_lines(self, grade: Grade, most: int | None) -> Iterator[str]:
        for heading, problems in self.groups(grade):
            yield heading
            lines = [f"{name}  {describe_problem(each)}" for name, each in problems]
            yield from (f"  {line}" for line in first_few(lines, most))

    def missing_lines(self, most: int | None) -> list[str]:
        """A line for each missing part of the record, with missing traces first."""
        lines = []
        for part, places in self.missing.items():
            fibers, names = sum(count for _, count in places), first_few([name for name, _ in places], most)
            text = f"{describe_missing(part)}, for {counted(fibers, 'fiber')}: {', '.join(names)}"
            lines.append((part.part is not Required.TRACE or part.is_outdated, text))
        return [text for _, text in sorted(lines)]


def tally_of(result: DescribedCertification) -> str:
    return _tally(Counter(each.result for each in result.fibers), sum(bool(each.missing) for each in result.fibers))


def _tally(grades: Counter[Grade], incomplete: int) -> str:
    order = (Grade.PASS, Grade.MARGINAL, Grade.FAIL, Grade.UNTESTED)
    tally = ", ".join(f"{grades[each]:,} {each}" for each in order if grades[each] or each is not Grade.UNTESTED)
    return f"{tally}; {incomplete:,} with an incomplete record" if incomplete else tally


def _section(title: str, lines: Sequence[str]) -> list[str]:
    return ["", title, *(f"  {line}" for line in lines)] if lines else []


def first_few(items: Sequence[str], most: int | None) -> Sequence[str]:
    return items if most is None or len(items) <= most + 1 else [*items[:most], f"and {len(items) - most:,} more"]


def fiber_results(result: DescribedCertification) -> Iterator[str | Table]:
    """One link in full."""
    rows = [
        (
            f"{fiber.fiber}{' spare' * fiber.spare}",
            fiber.result,
            "" if fiber.margin_db is None else f"{fiber.margin_db:+z.2f} dB",
            "" if fiber.loss_db is None else f"{fiber.loss_db:z.2f} dB",
            "" if fiber.length_m is None else f"{fiber.length_m:,.1f} m",
            "\n".join([*dict.fromkeys((fiber.reason, *(check.reason for check in fiber.problems))), *fiber.notes]),
        )
        for fiber in result.fibers
    ]
    # A link in service often has no test at all, and a row for each fiber would say that over and over.
    is_untested = all(fiber.result == "untested" and not (fiber.problems or fiber.notes) for fiber in result.fibers)
    if is_untested and len(reasons := {fiber.reason for fiber in result.fibers}) == 1:
        yield f"Every fiber is untested: {min(reasons)}"
    else:
        yield Table(("Fiber", "Result", "Margin", "Loss", "Length", "Reason"), rows)
    yield from (f"Missing: {part}, for {describe_fibers(numbers)}" for part, numbers in result.missing.items())
    yield from (f"Reworked {line}" for line in result.reworked)


def fiber_lines(result: LinkResult, profile: str) -> Iterator[dict[str, object]]:
    """A record for each fiber, as `--json` prints it."""
    whole = {"trunk_only": result.trunk_only, "profile": profile, "reworked": describe_rework(result.reworked)}
    return ({"link": result.link.name, **asdict(describe_fiber(fiber)), **whole} for fiber in result.fibers)


def import_summary(certification: ImportCertification, track: ProgressTracker) -> list[str]:
    results, lines = certification.results, []
    if results:
        lines = CertificationSummary(results.rules.profile.name, track(results, "Certifying", len(results))).text()
    if left_out := certification.links_left_out:
        lines += [""] * bool(lines)
        lines += ["Not in this import", f"  {counted(left_out, 'link')}, which `fiberdrift certify` judges too"]
    if bare := certification.without_records:
        names = ", ".join(first_few(bare, SHOWN_IN_A_GROUP))
        lines.append(f"  every trace and record is missing for {counted(len(bare), 'link')}: {names}")
    return lines
