"""Load loss readings, polarity tests, inspections and walkdowns."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from detector.model.formatting import counted
from fiberdrift.cli.common.options import ColumnOption, DateOrderOption, DecimalOption, DryRunOption, who
from fiberdrift.cli.common.output import JsonOption, print_lines, print_result, progress
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.certify.certify import ImportCertification
from fiberdrift.services.certify.records_import import RecordOptions, import_records
from fiberdrift.views.certification.summary import import_summary
from ingest.files.sheets.cells import SheetOptions
from ingest.files.sheets.headers import parse_column_options
from ingest.files.times import parse_time
from ingest.formats.records.package import HandoverFiles
from ingest.formats.records.recognise import RECORD_COLUMNS

app = typer.Typer(no_args_is_help=True)


@app.command("import")
def import_(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Sheets, and folders or zips with images.")],
    at: Annotated[str | None, typer.Option(help="The date of rows that have none. Default: now.")] = None,
    by: Annotated[
        str | None, typer.Option(metavar="WHO", help="Signs a walkdown that names nobody. Default: the login name.")
    ] = None,
    skip_unknown: Annotated[
        bool, typer.Option("--skip-unknown", help="Leave out rows of links and racks that are not in the cable map.")
    ] = False,
    column: ColumnOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    encoding: Annotated[str | None, typer.Option(help="Of a CSV file that is read wrongly, such as cp1251.")] = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Load the commissioning record from sheets, each known by its columns. Importing again adds only what is new."""
    package = HandoverFiles(paths)
    summary: list[str] = []

    def summarize(certification: ImportCertification) -> None:
        if certification.path_ids:
            summary.extend(import_summary(certification, progress))

    with open_monitor() as monitor:
        zone = monitor.settings.zone
        sheets = SheetOptions(
            zone, date_order, decimal, encoding, columns=parse_column_options(column or (), RECORD_COLUMNS)
        )
        options = RecordOptions(sheets, parse_time(at, zone, monitor.clock()) if at else None, who(by), skip_unknown)
        reports, passed_over = import_records(
            monitor, package, options, dry_run=dry_run, track=progress, summarize=None if as_json else summarize
        )
    for report in reports:
        parts = [counted(count, noun) for noun, count in (*report.records.items(), ("image", report.images)) if count]
        known = report.records.total() - report.new
        lead = f"{report.file}: {', '.join(parts) or 'nothing'}" + f" ({known:,} known already)" * bool(known)
        notes = (f"  {note.removeprefix(f'{report.file}: ')}" for note in report.notes)
        print_result(as_json, {**vars(report), "dry_run": dry_run}, lead, *notes)
    for name in passed_over:
        print(f"{name}: passed over, as it is no sheet of records", file=sys.stderr)
    print_lines(["", *summary] if summary else [])
    if dry_run and not as_json:
        print("\nThis was a dry run, and nothing was stored.")
