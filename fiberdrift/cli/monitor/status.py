"""Print a line a link, worst first: its state, the cause and the findings."""

import sys
from typing import Annotated

import typer

from alerts.render.assessment import Wording
from alerts.render.monitor import describe_fault
from detector.model.assessment import State
from detector.model.monitor_faults import MonitorFault
from fiberdrift.cli.common.output import JsonOption, print_json_lines, styled
from fiberdrift.cli.common.sweeping import sweep_or_warn
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.fleet.overview import with_links
from fiberdrift.services.fleet.status import link_statuses
from fiberdrift.services.upkeep.self_check import monitor_faults
from fiberdrift.views.fleet import status_lines, status_record, write_ranking_csv

_NO_LINKS = "No links yet: start with `fiberdrift links import` or `fiberdrift baseline import`."


def status(
    links: Annotated[
        list[str] | None, typer.Argument(metavar="[LINK]...", help="Default: all but the retired.")
    ] = None,
    state: Annotated[
        list[State] | None, typer.Option(case_sensitive=False, help="Only this state. Repeatable.")
    ] = None,
    rack: Annotated[str | None, typer.Option(help="Only links with an end in this rack.")] = None,
    as_json: JsonOption = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, with each rank, reason and time left.")] = False,
) -> None:
    if as_json and as_csv:
        raise typer.BadParameter("give --json or --csv, not both")
    with open_monitor() as monitor:
        sweep_or_warn(monitor)
        for found in monitor_faults(monitor):
            # The sweep above has done the assessing that a stopped `serve` left undone.
            if found.fault is not MonitorFault.NOT_ASSESSING:
                why = describe_fault(found, monitor.settings.zone)
                print(f"These states may be out of date, since {why}.", file=sys.stderr)
        rows = link_statuses(monitor, links or (), state or (), rack)
        to_export = with_links(monitor, rows) if as_csv else []
    wording = Wording(monitor.settings.zone, monitor.clock())
    if as_json:
        print_json_lines(status_record(row, wording) for row in rows)
    elif as_csv:
        write_ranking_csv(sys.stdout, to_export, wording)
    elif rows:
        print("".join(status_lines(rows, wording, styled)), end="")
    else:
        print("No link fits." if links or state or rack else _NO_LINKS)
