"""What on-call has been told: list the incidents, or read one."""

from typing import Annotated

import typer

from fiberdrift.cli.common.options import runs_subcommand
from fiberdrift.cli.common.output import JsonOption, print_results
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.incidents.alerting import catch_up, public_url
from fiberdrift.services.incidents.incidents import find_incidents, look_up_incident, records_of_incidents
from fiberdrift.views.incidents import incident_lines, listing_lines

app = typer.Typer()


@app.callback(invoke_without_command=True)
@app.command("list")
def list_(
    context: typer.Context,
    resolved: Annotated[bool, typer.Option("--all", help="Resolved ones too.")] = False,
    link: Annotated[str | None, typer.Option(help="Only this link's.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, max=10**9, help="Only the first so many.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the incidents that are not resolved: pages, then tickets, each newest first. This is the default."""
    if runs_subcommand(context):
        return
    with open_monitor() as monitor:
        catch_up(monitor)
        incidents = find_incidents(monitor, resolved=resolved, link=link, limit=limit)
        records = records_of_incidents(monitor, incidents) if as_json else incidents
    empty = "No incidents." if resolved else "No open incidents."
    print_results(as_json, records, listing_lines(incidents, monitor.settings.zone), empty)


@app.command()
def show(
    name: Annotated[str, typer.Argument(metavar="INCIDENT", help="Its number, or a link that is in it.")],
    as_json: JsonOption = False,
) -> None:
    """Print an incident's page, what it waits for, its history, and where its notices have got to."""
    with open_monitor() as monitor:
        catch_up(monitor)
        incident = look_up_incident(monitor, name)
        (record,) = records_of_incidents(monitor, [incident])
        print_results(as_json, [record], incident_lines(incident, record, public_url(monitor), monitor.settings.zone))
