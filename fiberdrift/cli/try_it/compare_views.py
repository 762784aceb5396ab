"""What `compare` prints for a person."""

from collections.abc import Sequence

from rich.text import Text

from alerts.render.findings import describe_diagnosis, describe_finding
from detector.model.findings import Verdict
from fiberdrift.cli.common.output import colored, console, grid
from fiberdrift.services.compare.pool import Compared
from fiberdrift.views.traces.summary import LinkSummary, finding_rows, remarks, tally

_MOST_OK_ROWS = 30
"""With more ok links than this, none of them is listed, since they would push the faults off the screen."""


def print_pair(result: Compared) -> None:
    comparison, out = result.comparison, console()
    files = f": {result.pair.retest} against {result.pair.baseline}, at {result.wavelength_nm} nm"
    out.print(Text.assemble(colored(comparison.verdict), files), soft_wrap=True)
    if comparison.reason:
        out.print(comparison.reason)
    if found := finding_rows(comparison):
        rows = ((row.place, row.change, colored(row.severity), _advice(row.cause, row.repair)) for row in found)
        out.print()
        out.print(grid(("Distance", "Change", "Severity", "Likely cause, and what to do"), rows))
        out.print()
    for line in remarks(comparison):
        out.print(line, style="dim")


def print_links(links: Sequence[LinkSummary], results: Sequence[Compared]) -> None:
    ok_count = sum(link.verdict is Verdict.OK for link in links)
    rows = grid(("Link or file", "Verdict", "Severity", "Finding, and what to do"), [])
    for link in links:
        if link.verdict is Verdict.OK and ok_count > _MOST_OK_ROWS:
            continue
        lines = [
            (colored(f.severity), Text.assemble((describe_finding(f), "bold"), "\n", _advice(*describe_diagnosis(f))))
            for f in link.findings
        ]
        lines += [(Text(), Text(line)) for line in link.remarks]
        for number, line in enumerate(lines or [(Text(), Text())]):
            rows.add_row(*(("", "") if number else (link.name, colored(link.verdict))), *line)
    out = console()
    if rows.row_count:
        out.print(rows)
        out.print()
    unlisted = " (not listed)" if ok_count > _MOST_OK_ROWS else ""
    out.print(f"{tally(result.comparison.verdict for result in results)}{unlisted}.")


def _advice(cause: str, repair: str) -> str:
    return "\n".join(filter(None, (cause, repair)))
