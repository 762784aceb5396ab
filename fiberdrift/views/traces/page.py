"""The page that `compare --plot` writes. It carries its script and its data, so it opens anywhere."""

from collections.abc import Sequence
from pathlib import Path

from plotly.offline import get_plotlyjs

from fiberdrift.services.compare.pool import Compared
from fiberdrift.views.templates import templates_in
from fiberdrift.views.traces.plots import PLOT_CONFIG, comparison_figure
from fiberdrift.views.traces.summary import finding_rows, remarks, tally, worst_first
from ingest.files.folders import file_errors
from ingest.formats.sor.reader import read_trace

MAX_FIGURES = 50
"""Only this many pairs are drawn, since each figure adds up to half a megabyte."""


def write_page(path: Path, results: Sequence[Compared]) -> None:
    worst = sorted(results, key=lambda result: worst_first(result.comparison))[:MAX_FIGURES]
    templates = templates_in(__package__, "")
    page = templates.get_template("page.html").render(
        tally=tally(result.comparison.verdict for result in results) if len(results) > 1 else "",
        left_out=len(results) - len(worst),
        sections=[_section(result) for result in worst],
        config=PLOT_CONFIG,
        plotly_js=get_plotlyjs(),
    )
    with file_errors(path):
        path.write_text(page, encoding="utf-8")


def _section(result: Compared) -> dict[str, object]:
    comparison = result.comparison
    figure = comparison_figure(read_trace(result.files.baseline), read_trace(result.files.retest), comparison)
    return {
        "name": Path(result.pair.retest).name,
        "result": result,
        "rows": finding_rows(comparison),
        "remarks": remarks(comparison),
        "figure": figure.to_json(),
    }
