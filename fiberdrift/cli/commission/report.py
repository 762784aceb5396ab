"""Write the certification of a hall or a rack as one HTML page and a CSV sheet."""

from pathlib import Path
from typing import Annotated

import typer

from fiberdrift.cli.commission.selection import selection_of
from fiberdrift.cli.common.options import ProfileOption, takes
from fiberdrift.cli.common.output import progress
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.baselines.originals import safe_name
from fiberdrift.services.certify.report import certification_report
from fiberdrift.services.lookup.scope import Selection
from fiberdrift.views.certification.report import write_page, write_sheet
from fiberdrift.views.certification.summary import CertificationSummary
from ingest.files.folders import file_errors


@takes("selection", selection_of)
def report(
    selection: Selection,
    profile: ProfileOption = None,
    out: Annotated[
        Path, typer.Option("--out", "-o", help="A folder, or the page's name. The sheet is written beside the page.")
    ] = Path(),
) -> None:
    with open_monitor() as monitor:
        made = certification_report(monitor, selection, profile, progress)
    summary = CertificationSummary(made.rules.profile.name, made.results)
    if out.suffix.lower() not in (".html", ".csv"):
        out /= safe_name(f"report {'site' if made.is_whole_site else made.title}.html".replace(" ", "-"))
    page, sheet = out.with_suffix(".html"), out.with_suffix(".csv")
    with file_errors(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        with page.open("w", encoding="utf-8") as stream:
            write_page(made, summary, stream)
        # The byte order mark tells Excel that the sheet is UTF-8.
        with sheet.open("w", encoding="utf-8-sig", newline="") as stream:
            write_sheet(made, stream)
    print(*summary.headline(), f"Wrote {page} and {sheet}", sep="\n")
