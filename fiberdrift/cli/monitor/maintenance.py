"""Hold back pages while links are worked on."""

import re
from datetime import datetime, timedelta, tzinfo
from typing import Annotated

import typer

from detector.model.errors import InputError
from detector.model.formatting import counted, describe_time
from fiberdrift.cli.common.options import ByOption, who
from fiberdrift.cli.common.output import JsonOption, print_result, print_results
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.incidents.maintenance import end_maintenance, maintenance_windows, start_maintenance
from fiberdrift.services.upkeep.sweep import sweep
from fiberdrift.views.layout import Table, titled_list
from ingest.files.times import parse_duration, parse_time

app = typer.Typer(no_args_is_help=True)

_DEFAULT_LENGTH = "2h"
_MAX_NAMES_SHOWN = 3


@app.command()
def start(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Links, ports, hosts, switches, racks or trunks.")
    ] = None,
    rack: Annotated[list[str] | None, typer.Option(help="Every link with an end in this rack. Repeatable.")] = None,
    host: Annotated[list[str] | None, typer.Option(help="Every link of this host or switch. Repeatable.")] = None,
    trunk: Annotated[list[str] | None, typer.Option(help="Every link in this trunk. Repeatable.")] = None,
    length: Annotated[
        str | None, typer.Option("--for", metavar="DURATION", help=f"Such as 90m. Default: {_DEFAULT_LENGTH}.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="When it ends, in place of --for.")] = None,
    at: Annotated[str, typer.Option(metavar="TIME", help="When it starts.")] = "now",
    reason: Annotated[str, typer.Option(help="What the work is.")] = "maintenance",
    by: ByOption = None,
    as_json: JsonOption = False,
) -> None:
    """Open a window. Evidence is still kept, and a link that is in trouble when it ends pages then."""
    if length and until:
        raise InputError("give --for or --until, not both")
    with open_monitor() as monitor:
        zone = monitor.settings.zone
        starts_at = _upcoming(at, zone, monitor.clock())
        duration = parse_duration(length or _DEFAULT_LENGTH)
        ends_at = _upcoming(until, zone, starts_at) if until else starts_at + duration
        named = [*(names or ()), *(host or ())]
        window = start_maintenance(
            monitor, named, starts_at, ends_at, who(by), reason, racks=rack or (), trunks=trunk or ()
        )
    span = f"from {describe_time(window.starts_at, zone)} until {describe_time(window.ends_at, zone)}"
    print_result(
        as_json, window, f"Window {window.id} holds back the pages of {counted(len(window.links), 'link')} {span}."
    )


@app.command("list")
def list_(
    past: Annotated[bool, typer.Option("--all", help="Those that have ended too.")] = False, as_json: JsonOption = False
) -> None:
    """List the windows that are active or still to come."""
    with open_monitor() as monitor:
        sweep(monitor)
        windows = maintenance_windows(monitor, past)
    rows = []
    for each in windows:
        times = (describe_time(moment, monitor.settings.zone) for moment in (each.starts_at, each.ends_at))
        trouble = f"{len(each.down):,}", _links(each.will_page)
        rows.append((str(each.id), each.state, *times, each.by, each.reason, _links(each.links), *trouble))
    headers = ("Id", "State", "From", "Until", "By", "Reason", "Links", "Down now", "Pages at its end")
    print_results(as_json, windows, [Table(headers, rows)], "No maintenance windows.")


@app.command()
def end(window_id: Annotated[int, typer.Argument(metavar="ID")], as_json: JsonOption = False) -> None:
    """End a window now, or cancel one that has not begun."""
    with open_monitor() as monitor:
        window = end_maintenance(monitor, window_id)
    paging = titled_list("In trouble, and paging now", window.will_page)
    down = titled_list("Still down, with no new page", sorted(set(window.down) - set(window.will_page)))
    print_result(as_json, window, f"Window {window.id} has ended.", *paging, *down)


def _upcoming(text: str, zone: tzinfo, after: datetime) -> datetime:
    """Reads a time for planned work. A bare time of day means the next one to come, or the present minute."""
    is_time_of_day = re.fullmatch(r"[\d:]{4,8}", text.strip())
    return parse_time(text, zone, after + timedelta(days=1, minutes=-1) if is_time_of_day else after)


def _links(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= _MAX_NAMES_SHOWN else counted(len(names), "link")
