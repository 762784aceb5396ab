"""The cable map."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from detector.model.bounds import MAX_FIBER
from detector.model.errors import InputError
from detector.model.formatting import counted
from detector.model.links import Stage
from fiberdrift.cli.common.options import (
    ByOption,
    ColumnOption,
    DateOrderOption,
    DecimalOption,
    DryRunOption,
    LinkArgument,
    ReasonOption,
    WhenOption,
    who,
)
from fiberdrift.cli.common.output import JsonOption, print_json, print_parts, print_result, print_results, progress
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.plant.cable_map import MapOptions
from fiberdrift.services.plant.importing import MapFile, NetBox, import_cable_map
from fiberdrift.services.plant.link_changes import Move, history_of_link, mapped_links, move_link, stage_links
from fiberdrift.services.plant.link_fields import COLUMNS, Applications, export_row, fields_of
from fiberdrift.views.layout import titled_list
from fiberdrift.views.plant.edits import (
    describe_edit,
    history_records,
    history_table,
    map_report_lines,
    map_report_record,
)
from ingest.files.sheets.cells import SheetOptions
from ingest.files.sheets.headers import parse_column_options
from ingest.files.sheets.writer import write_csv
from ingest.formats.cable_map import sheet
from ingest.formats.cable_map.values import STAGE

app = typer.Typer(no_args_is_help=True)

NamesArgument = Annotated[list[str], typer.Argument(metavar="NAME...", help="Links, ends, devices, trunks or racks.")]


@app.command("import")
def import_(
    file: Annotated[
        Path | None, typer.Argument(help="A cable schedule as CSV or xlsx, a UFM NDT plan, or ibnetdiscover's output.")
    ] = None,
    netbox: Annotated[
        str | None, typer.Option(metavar="URL", help="Read NetBox instead, with the token in FIBERDRIFT_NETBOX_TOKEN.")
    ] = None,
    site: Annotated[
        list[str] | None, typer.Option(metavar="SLUG", help="Only this site of NetBox. Repeatable.")
    ] = None,
    column: ColumnOption = None,
    retire_missing: Annotated[bool, typer.Option("--retire-missing", help="Retire the links that it lacks.")] = False,
    keep_baselines: Annotated[
        bool, typer.Option("--keep-baselines", help="A changed trunk is a correction, and the glass is the same.")
    ] = False,
    shared_ports: Annotated[bool, typer.Option("--shared-ports", help="Let links share a port.")] = False,
    at: WhenOption = None,
    by: ByOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    encoding: Annotated[str | None, typer.Option(help="Such as cp1251, where it is not Unicode or Western.")] = None,
    worksheet: Annotated[str | None, typer.Option(help="Default: every one that has the columns.")] = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Add and change links, and say what changed. A topology is compared with the plan, where there is one."""
    if bool(file) == bool(netbox) or (site and file) or (column and netbox):
        raise InputError("give either a file, with any --column, or --netbox URL, with any --site")
    columns = parse_column_options(column or (), sheet.COLUMNS)
    with open_monitor() as monitor:
        sheets = SheetOptions(monitor.settings.zone, date_order, decimal, encoding, worksheet, columns)
        source = MapFile(file, sheets) if file else NetBox(str(netbox), site or ())
        options = MapOptions(who(by), at, retire_missing, keep_baselines, shared_ports, dry_run)
        report = import_cable_map(monitor, source, options, progress)
    print_result(as_json, map_report_record(report, dry_run), *map_report_lines(report, dry_run))


@app.command()
def export(as_json: JsonOption = False) -> None:
    """Print the cable map as CSV, a row a link. Importing it changes nothing."""
    with open_monitor() as monitor:
        links = mapped_links(monitor)
    if as_json:
        for link in links:
            print_json(fields_of(link) | {"landmarks": link.landmarks, "lit_fibers": link.lit_fibers})
    else:
        applications = Applications.of(monitor.settings)
        write_csv(sys.stdout, COLUMNS, (export_row(link, applications) for link in links))


@app.command()
def move(
    link: LinkArgument,
    a: Annotated[str | None, typer.Option("--a", metavar="DEVICE:PORT", help="Its new A end.")] = None,
    b: Annotated[str | None, typer.Option("--b", metavar="DEVICE:PORT", help="Its new B end.")] = None,
    a_rack: Annotated[str | None, typer.Option(help="The rack of its A end.")] = None,
    b_rack: Annotated[str | None, typer.Option(help="The rack of its B end.")] = None,
    name: Annotated[str | None, typer.Option(help="Its new name. Files with the old one still find it.")] = None,
    trunk: Annotated[str | None, typer.Option(help="The trunk that it now runs in, which is other glass.")] = None,
    first_strand: Annotated[
        int | None, typer.Option(min=1, max=MAX_FIBER, help="That trunk's strand for fiber 1.")
    ] = None,
    new_glass: Annotated[bool, typer.Option("--new-glass", help="It was re-cabled, and needs new baselines.")] = False,
    at: WhenOption = None,
    by: ByOption = None,
    reason: ReasonOption = "",
) -> None:
    """Give a link other ports or another name. It keeps its baselines for as long as it keeps its glass."""
    if not any((a, b, a_rack, b_rack, name, trunk, first_strand, new_glass)):
        raise InputError("say what changed: --a, --b, a rack, --name, --trunk or --new-glass")
    with open_monitor() as monitor:
        move = Move(a, b, a_rack, b_rack, name, trunk, first_strand, new_glass)
        edit, notes = move_link(monitor, link, move, at=at, by=who(by), reason=reason)
    print(describe_edit(edit))
    print("Its old baselines stay with the old glass." if edit.new_glass else "It keeps its baselines.")
    for note in notes:
        print(f"Note: {note}")


@app.command()
def retire(names: NamesArgument, at: WhenOption = None, by: ByOption = None, reason: ReasonOption = "") -> None:
    """Take links out of use. They go quiet, and keep their records."""
    stage([*names, Stage.RETIRED], at, by, reason)


@app.command()
def stage(
    words: Annotated[list[str], typer.Argument(metavar="NAME... STAGE", help=f"STAGE is one of {', '.join(Stage)}.")],
    at: WhenOption = None,
    by: ByOption = None,
    reason: ReasonOption = "",
) -> None:
    """Set the stage of links, or of every link of a device, trunk or rack. Only links in service page."""
    *names, last = words
    try:
        chosen = STAGE.parse(last)
    except ValueError as error:
        raise InputError(f"the stage comes last, and {last!r} {error}") from None
    if not names:
        raise InputError("name the links before the stage")
    with open_monitor() as monitor:
        results = stage_links(monitor, names, chosen, at=at, by=who(by), reason=reason)
    changed = [describe_edit(each) for each in results if each.action]
    print(f"{counted(len(results), 'link')} now {chosen}.")
    print_parts(*titled_list("Changed", changed, rest="`links export` lists"))


@app.command()
def history(link: LinkArgument, as_json: JsonOption = False) -> None:
    """A link's names, ends, stages and glass, with their dates."""
    with open_monitor() as monitor:
        found, events = history_of_link(monitor, link)
    print_results(as_json, history_records(found, events), [history_table(found, events, monitor.settings.zone)])
