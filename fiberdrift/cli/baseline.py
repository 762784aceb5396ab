from pathlib import Path
from typing import Annotated

import typer

from detector.errors import InputError
from fiberdrift.cli.output import JsonOption, print_json, progress
from fiberdrift.cli.sheet_options import ByOption, DryRunOption, who

app = typer.Typer(help="Commissioning traces and their revisions.", no_args_is_help=True)


@app.command("import")
def import_(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="PATH...", help="Traces, folders or zips.")] = None,
    name_pattern: Annotated[str | None, typer.Option(help="Such as '{link}_F{fiber}_{direction}_{nm}'.")] = None,
    trunk: Annotated[bool, typer.Option("--trunk", help="They are trunks, tested panel to panel.")] = False,
    new_links: Annotated[bool, typer.Option("--new-links", help="Add links that the cable map lacks.")] = False,
    kept: Annotated[bool, typer.Option("--kept", help="Try again the files that earlier imports kept.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Make new revisions. Needs --reason.")] = False,
    reason: Annotated[str | None, typer.Option(help="Why, for the history.")] = None,
    by: ByOption = None,
    launch_m: Annotated[float | None, typer.Option(min=0, help="The launch cord, whatever the traces declare.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Processes. Default: one for each core.")] = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Store a hand-over's traces as baselines, and say where it stands. Exits 2 if a file could not be read."""
    from itertools import chain

    from fiberdrift.cli.baseline_views import import_record, print_import
    from fiberdrift.commissioning.baseline_import import ImportOptions, import_baselines, kept_files
    from fiberdrift.comparing.pool import usable_cores
    from fiberdrift.monitor import open_monitor
    from ingest.handover import count_files, read_handover

    if not paths and not kept:
        raise InputError("give the traces, or a folder or zip of them")
    if replace and not reason:
        raise InputError("--replace needs --reason, which goes into each baseline's history")
    options = ImportOptions(
        by=who(by),
        reason=reason or "commissioning",
        replace=replace,
        launch_m=launch_m,
        name_pattern=name_pattern,
        as_trunks=trunk,
        new_links=new_links,
        dry_run=dry_run,
        jobs=jobs or usable_cores(),
    )
    total = count_files(paths or ())
    standing: list[str] = []
    with open_monitor() as monitor:
        files = chain(read_handover(paths or ()), kept_files(monitor) if kept else ())
        report = import_baselines(
            monitor,
            progress(files, "Measuring", None if kept else total),
            options,
            track=lambda traces, count: progress(traces, "Storing", count),
        )
    if as_json:
        print_json(import_record(report, dry_run))
    else:
        print_import(report, dry_run, standing)
    if report.unreadable or not (report.imported or report.unchanged or report.conflicts or kept):
        raise typer.Exit(2)
