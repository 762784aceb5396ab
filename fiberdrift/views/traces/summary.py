"""Comparisons put into words, for the terminal and for the plot's page alike."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from alerts.render.findings import (
    describe_budget,
    describe_changes,
    describe_diagnosis,
    describe_finding,
    describe_places,
)
from detector.assess.optics import judge_optics
from detector.model.findings import VERDICTS_WORST_FIRST, Comparison, Finding, Severity, Verdict
from detector.model.formatting import counted, describe_distance
from detector.model.grouping import grouped
from detector.model.links import Link, Strand
from detector.model.optics import OpticalEvidence, Retest
from detector.model.settings import DetectorSettings
from fiberdrift.services.compare.pool import Compared
from ingest.files.folders import printable
from ingest.formats.sor.names import parse_trace_name

_COMMON_TIME = datetime(2000, 1, 1, tzinfo=UTC)
"""Every file of a folder is given this time, so that a wrong OTDR clock cannot make one supersede another."""


class FindingRow(NamedTuple):
    place: str
    change: str
    severity: str
    cause: str
    repair: str


class LinkSummary(NamedTuple):
    name: str
    verdict: Verdict
    findings: Sequence[Finding]
    remarks: Sequence[str]


def finding_rows(comparison: Comparison) -> list[FindingRow]:
    rows = [_row(finding, finding.severity) for finding in comparison.findings]
    return rows + [_row(better, "improved") for better in comparison.improvements]


def _row(finding: Finding, severity: str) -> FindingRow:
    place = "\nor ".join(describe_places(finding, with_uncertainty=True))
    change = "\n".join(describe_changes(finding, with_uncertainty=True))
    return FindingRow(place, change, str(severity), *describe_diagnosis(finding))


def remarks(comparison: Comparison) -> list[str]:
    """What was measured, and what could not be."""
    link = [
        f"{describe_distance(comparison.length_m)} long" if comparison.length_m else "",
        "" if comparison.baseline_loss_db is None else f"{comparison.baseline_loss_db:.2f} dB of loss at the baseline",
        "" if comparison.budget_left_db is None else describe_budget(comparison.budget_left_db),
    ]
    lines = [f"Link: {', '.join(filter(None, link))}."] if any(link) else []
    if comparison.detectable_db is not None:
        lines.append(f"Smallest added loss that this pair could show: {comparison.detectable_db:.2f} dB.")
    if comparison.blind_m:
        stretches = (" to ".join(map(describe_distance, stretch_m)) for stretch_m in comparison.blind_m)
        lines.append(f"Not measured: {', '.join(stretches)}.")
    return [*lines, *comparison.notes]


def tally(verdicts: Iterable[Verdict]) -> str:
    """
    >>> tally([Verdict.OK, Verdict.BREAK, Verdict.OK])
    '3 pairs: 1 break, 2 ok'
    """
    counts = Counter(verdicts)
    each = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS_WORST_FIRST if counts[verdict])
    return f"{counted(counts.total(), 'pair')}: {each}"


def worst_first(result: Comparison | LinkSummary) -> tuple[int, int, float]:
    """A sort key that puts the worst first."""
    severity = max((finding.severity.rank for finding in result.findings), default=Severity.WATCH.rank)
    loss_db = max((finding.added_loss_db or 0.0 for finding in result.findings), default=0.0)
    return VERDICTS_WORST_FIRST.index(result.verdict), -severity, -loss_db


def summarise_links(
    results: Sequence[Compared], folder: Path, settings: DetectorSettings, budget_db: float | None
) -> list[LinkSummary]:
    """A summary for each link, worst first. Files that name one link are judged together, and any other alone."""
    by_link = grouped((parse_trace_name(result.pair.retest).link.casefold(), result) for result in results)
    summaries = []
    for group in by_link.values():
        named = all(parse_trace_name(each.pair.retest).link != Path(each.pair.retest).stem for each in group)
        if named and len(set(map(_strand, group))) == len(group):
            summaries.append(_summarise_link(group, settings, budget_db))
        else:
            summaries += (_summarise_file(result, folder) for result in group)
    return sorted(summaries, key=worst_first)


def _strand(result: Compared) -> Strand:
    name = parse_trace_name(result.pair.retest)
    return Strand(name.fiber, name.direction, name.wavelength_nm or result.wavelength_nm)


def _summarise_file(result: Compared, folder: Path) -> LinkSummary:
    comparison = result.comparison
    name = printable(Path(result.files.retest).relative_to(folder))
    lines = [comparison.reason] if comparison.reason else []
    lines += _improvements(comparison)
    return LinkSummary(name, comparison.verdict, comparison.findings, lines + _budget(comparison.budget_left_db))


def _summarise_link(group: Sequence[Compared], settings: DetectorSettings, budget_db: float | None) -> LinkSummary:
    link = Link(name=parse_trace_name(group[0].pair.retest).link, budget_db=budget_db)
    retests = (Retest(id=n, strand=_strand(r), at=_COMMON_TIME, comparison=r.comparison) for n, r in enumerate(group))
    state = judge_optics(link, OpticalEvidence(retests=tuple(retests)), settings)
    verdict = min((result.comparison.verdict for result in group), key=VERDICTS_WORST_FIRST.index)
    lines = [f"{Path(r.pair.retest).name}: {r.comparison.reason}" for r in group if r.comparison.reason]
    lines += (f"{Path(r.pair.retest).name}: {line}" for r in group for line in _improvements(r.comparison))
    if verdict is Verdict.DRIFT and not state.findings:
        lines.append("Loss from one end is gain from the other, so no light is lost. Was a cord replaced?")
    return LinkSummary(link.name, verdict, state.findings, lines + _budget(state.budget_left_db))


def _improvements(comparison: Comparison) -> list[str]:
    return [f"Improved: {describe_finding(better)}." for better in comparison.improvements]


def _budget(left_db: float | None) -> list[str]:
    return [] if left_db is None else [f"{describe_budget(left_db)}."]
