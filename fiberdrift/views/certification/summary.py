"""A certification in words: the totals first, then like problems together, the worst first."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import asdict

from detector.certify import CheckKind, Grade, LinkResult
from detector.certify.results import CertificationProblem
from detector.model.formatting import counted, describe_fibers
from fiberdrift.runtime.progress import ProgressTracker
from fiberdrift.services.certify.certify import ImportCertification
from fiberdrift.views.layout import Table

SHOWN_IN_A_GROUP = 5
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
    """Results are added one at a time, so that a whole site's need not be held in memory."""

    def __init__(self, profile: str, results: Iterable[LinkResult] = ()) -> None:
        self.profile = profile
        self.links = self.trunks = self.incomplete = self.certified = 0
        self.grades: Counter[Grade] = Counter()
        self.problems: list[CertificationProblem] = []
        self.missing: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
        """For each part of the record, the links that lack it, and on how many fibers."""
        self.notes: list[str] = []
        self.reworked: list[str] = []
        for result in results:
            self.add(result)

    def add(self, result: LinkResult) -> None:
        name, fibers = result.title, result.fibers
        self.trunks += result.trunk_only
        self.links += not result.trunk_only
        self.grades.update(fiber.result for fiber in fibers)
        self.incomplete += sum(bool(fiber.missing) for fiber in fibers)
        self.certified += sum(fiber.certified for fiber in fibers)
        self.problems += result.problems
        for part, numbers in result.missing.items():
            # A trunk's result leaves out the strands that its links answer for.
            is_whole = len(numbers) == (fibers[-1].fiber if result.trunk_only else len(fibers))
            some = "" if is_whole else f" ({describe_fibers(numbers)})"
            self.missing[part].append((name + some, len(numbers)))
        self.notes += (f"{name}  fiber {fiber.fiber}: {note}" for fiber in fibers for note in fiber.notes)
        self.reworked += (f"{name}  {line}" for line in result.reworked)

    @property
    def fibers(self) -> int:
        return self.grades.total()

    @property
    def extent(self) -> str:
        parts = [counted(self.links, "link")] if self.links or not self.trunks else []
        return " and ".join(parts + [f"{counted(self.trunks, 'trunk')} (trunk only)"] * bool(self.trunks))

    @property
    def tally(self) -> str:
        order = (Grade.PASS, Grade.MARGINAL, Grade.FAIL, Grade.UNTESTED)
        tally = ", ".join(f"{self.grades[g]:,} {g}" for g in order if self.grades[g] or g is not Grade.UNTESTED)
        return f"{tally}; {self.incomplete:,} with an incomplete record" if self.incomplete else tally

    def headline(self) -> list[str]:
        lines = [
            f"{self.certified:,} of {counted(self.fibers, 'fiber')} certified against the {self.profile} profile",
            f"  {self.extent}: {self.tally}",
        ]
        if waiting := self.grades[Grade.PASS] + self.grades[Grade.MARGINAL] - self.certified:
            lines.append(f"  {counted(waiting, 'fiber')} within the limits will be certified once nothing is missing")
        return lines

    def groups(self, grade: Grade) -> Iterator[tuple[str, list[CertificationProblem]]]:
        for kind in CheckKind:
            if problems := [each for each in self.problems if (each.worst.grade, each.worst.kind) == (grade, kind)]:
                fibers = len({(each.name, fiber) for each in problems for fiber in each.fibers})
                links = len({each.name for each in problems})
                heading = f"{HEADINGS[kind]}: {counted(fibers, 'fiber')} on {counted(links, 'link')}"
                yield heading, sorted(problems, key=lambda each: (each.worst.margin_db or 0.0, each.name))

    def text(self, everything: bool = False) -> list[str]:
        """A line that starts without a space is a heading."""
        whole = self._lines(None)
        if everything or (short := self._lines(SHOWN_IN_A_GROUP)) == whole:
            return whole
        return [*short, "", "`fiberdrift certify --all` lists everything."]

    def _lines(self, most: int | None) -> list[str]:
        lines = self.headline()
        for title, grade in (("Failing", Grade.FAIL), ("Marginal", Grade.MARGINAL)):
            lines += _section(title, list(self._problem_lines(grade, most)))
        lines += _section("Missing", [self.missing_line(part, most) for part in self.missing_parts()])
        if not self.missing.keys().isdisjoint(("a loss reading", "an inspection", "a polarity test")):
            lines.append("  Load such sheets with `records import`. `commissioning.required` sets what is asked for.")
        lines += _section("Worth inspecting", first_few(self.notes, most))
        return lines + _section("Reworked", first_few(self.reworked, most))

    def _problem_lines(self, grade: Grade, most: int | None) -> Iterator[str]:
        for heading, problems in self.groups(grade):
            yield heading
            yield from (f"  {line}" for line in first_few([f"{each.name}  {each.text}" for each in problems], most))

    def missing_parts(self) -> list[str]:
        return sorted(self.missing, key=lambda part: ("trace" not in part, part))

    def missing_line(self, part: str, most: int | None) -> str:
        places = self.missing[part]
        names = ", ".join(first_few([name for name, _ in places], most))
        return f"{part}, for {counted(sum(fibers for _, fibers in places), 'fiber')}: {names}"


def _section(title: str, lines: Sequence[str]) -> list[str]:
    return ["", title, *(f"  {line}" for line in lines)] if lines else []


def first_few(items: Sequence[str], most: int | None) -> Sequence[str]:
    return items if most is None or len(items) <= most + 1 else [*items[:most], f"and {len(items) - most:,} more"]


def fiber_results(result: LinkResult) -> Iterator[str | Table]:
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
    for fiber in result.fibers:
        whole = {"trunk_only": result.trunk_only, "profile": profile, "reworked": result.reworked}
        yield {"link": result.link.name, **asdict(fiber), "certified": fiber.certified, **whole}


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
