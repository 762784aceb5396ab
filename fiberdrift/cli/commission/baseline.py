"""Commissioning traces and their revisions."""

from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from detector.model.errors import InputError
from fiberdrift.cli.common.options import ByOption, DryRunOption, LaunchOption, LinkArgument, ReasonOption, who
from fiberdrift.cli.common.output import (
    JsonOption,
    print_error,
    print_json,
    print_lines,
    print_parts,
    print_result,
    print_results,
    progress,
)
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.baselines.accept import accept_retests, pending_offers
from fiberdrift.services.baselines.history import revision_history
from fiberdrift.services.baselines.importing import import_baselines, kept_files, unplaced_traces
from fiberdrift.services.baselines.storing import ImportOptions
from fiberdrift.services.baselines.withdraw import withdraw_baseline
from fiberdrift.services.compare.pool import usable_cores
from fiberdrift.views.baselines import (
    accepted_lines,
    accepted_record,
    import_lines,
    import_record,
    offer_record,
    offers_table,
    revisions_table,
)
from fiberdrift.views.certification.summary import import_summary
from ingest.formats.sor.handover import count_files, read_handover

app = typer.Typer(no_args_is_help=True)

Fibers = Annotated[list[int] | None, typer.Option(help="Only this fiber. May be repeated.")]


@app.command("import")
def import_(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="PATH...", help="Traces, folders or zips.")] = None,
    name_pattern: Annotated[str | None, typer.Option(help="Such as '{link}_F{fiber}_{direction}_{nm}'.")] = None,
    trunk: Annotated[bool, typer.Option("--trunk", help="They are trunks, tested panel to panel.")] = False,
    new_links: Annotated[bool, typer.Option("--new-links", help="Add links that the cable map lacks.")] = False,
    kept: Annotated[bool, typer.Option("--kept", help="Try again the files that earlier imports kept.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Make new revisions. Needs --reason.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace even where that absorbs an open finding.")] = False,
    reason: Annotated[str | None, typer.Option(help="Why, for the history.")] = None,
    by: ByOption = None,
    launch_m: LaunchOption = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Processes. Default: one for each core.")] = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Store a hand-over's traces as baselines, and say where it stands. Exits 2 if a file could not be read."""
    if not paths and not kept:
        raise InputError("give the traces, or a folder or zip of them")
    if replace and not reason:
        raise InputError("--replace needs --reason, which goes into each baseline's history")
    options = ImportOptions(
        by=who(by),
        reason=reason or "commissioning",
        replace=replace,
        force=force,
        launch_m=launch_m,
        name_pattern=name_pattern,
        as_trunks=trunk,
        new_links=new_links,
        dry_run=dry_run,
        jobs=jobs or usable_cores(),
    )
    total = count_files(paths or ())
    summary: list[str] = []
    with open_monitor() as monitor:
        files = chain(read_handover(paths or ()), kept_files(monitor) if kept else ())
        report = import_baselines(
            monitor,
            progress(files, "Measuring", None if kept else total),
            options,
            track=progress,
            summarize=lambda certification: summary.extend(import_summary(certification, progress)),
        )
    if as_json:
        print_json(import_record(report, dry_run) | {"summary": summary})
    else:
        for remark in report.unreadable:
            print_error(f"{remark.file}: {remark.reason}")
        print_parts(*import_lines(report, dry_run))
        print_lines(["", *summary] if summary else [])
    if report.unreadable or not (report.imported or report.unchanged or report.conflicts or kept):
        raise typer.Exit(2)


@app.command()
def accept(
    names: Annotated[list[str], typer.Argument(metavar="LINK...", help="Each by its name, or by either end.")],
    reason: ReasonOption,
    by: ByOption = None,
    fiber: Fibers = None,
    force: Annotated[
        bool, typer.Option("--force", help="Accept a trace that fails its limits, and absorb open findings.")
    ] = False,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Make each strand's last re-test its new baseline. Earlier revisions stay, and so does the drift since them."""
    with open_monitor() as monitor:
        results = accept_retests(
            monitor, names, by=who(by), reason=reason, force=force, fibers=fiber or (), dry_run=dry_run
        )
    for link, accepted in results:
        for each in accepted:
            print_result(as_json, accepted_record(link, each, dry_run), *accepted_lines(link, each, dry_run))


@app.command()
def history(
    name: Annotated[str, typer.Argument(metavar="LINK", help="Its name, either end, or a trunk.")],
    fiber: Fibers = None,
    as_json: JsonOption = False,
) -> None:
    """Each revision, with who and why, and how far it and the last re-test have drifted since first commissioning."""
    with open_monitor() as monitor:
        link, entries = revision_history(monitor, name, fiber or ())
    empty = f"{link.name} has no baseline{f' of its own: see its trunk, {link.trunk}' * bool(link.trunk)}."
    print_results(as_json, entries, [revisions_table(link, entries, monitor.settings.zone)], empty)


@app.command()
def withdraw(
    name: LinkArgument,
    file: Annotated[str, typer.Argument(help="The name of the baseline's file, as `baseline history` gives it.")],
    reason: ReasonOption,
    by: ByOption = None,
) -> None:
    """Take away a baseline that was filed by mistake, such as one of the wrong mode. Its file is kept."""
    with open_monitor() as monitor:
        link, strands = withdraw_baseline(monitor, name, Path(file).name, by=who(by), reason=reason)
    print(f"{link.name} has no baseline for {', '.join(map(str, strands))} now.")


@app.command()
def offers(as_json: JsonOption = False) -> None:
    """Re-tests of new cords and trunks, each against the limits, that wait for `baseline accept`."""
    with open_monitor() as monitor:
        waiting = pending_offers(monitor)
    shown = offers_table(waiting, monitor.settings.zone), "Take them with `baseline accept LINK --reason WHY`."
    print_results(as_json, [*map(offer_record, waiting)], shown, "No trace of new glass is waiting.")


@app.command()
def kept(as_json: JsonOption = False) -> None:
    """The files that imports could not place, each with the reason. `baseline import --kept` tries them again."""
    with open_monitor() as monitor:
        files = unplaced_traces(monitor)
    records = [{"file": each.file_name, "reason": each.reason, "sha256": each.sha256, "at": each.at} for each in files]
    print_results(as_json, records, (f"{each.file_name}: {each.reason}" for each in files), "No file is waiting.")
