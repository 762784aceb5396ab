"""`fiberdrift campaign schedule`."""

from typing import Annotated

import typer

from fiberdrift.cli.common.output import JsonOption, print_result, print_results
from fiberdrift.cli.retest import campaign_options as options
from fiberdrift.cli.retest.campaign_options import current_monitor, duration_of, scope_of
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.campaigns.running.schedules import add_schedule, list_schedules, remove_schedule, zone_named
from fiberdrift.views.campaigns import wording
from ingest.files.times import parse_time

app = typer.Typer(no_args_is_help=True, help="Open campaigns on a cron line or at an interval.")

NameArgument = Annotated[str, typer.Argument(help="The schedule's name.")]


@app.command("add")
def schedule_add(
    name: NameArgument,
    cron: Annotated[str | None, typer.Option(help="Minute, hour, day, month and weekday: '0 6 1 */3 *'.")] = None,
    every: Annotated[str | None, typer.Option(metavar="DURATION", help="An interval, such as 90d.")] = None,
    start: Annotated[
        str | None, typer.Option(metavar="TIME", help="An interval's first run, or a cron line's earliest.")
    ] = None,
    timezone: Annotated[str | None, typer.Option(help="Such as Europe/Berlin. Default: the site's.")] = None,
    rack: options.Racks = None,
    zone: options.Zones = None,
    trunk: options.Trunks = None,
    link: options.Links = None,
    links_from: options.LinksFrom = None,
    queued: options.Queued = False,
    site: options.Site = False,
    budget_hours: options.Budget = None,
    due: options.Due = None,
    as_json: JsonOption = False,
) -> None:
    """Add a schedule."""
    scope = scope_of(rack, zone, trunk, link, links_from, queued, site)
    with current_monitor() as monitor:
        local = zone_named(timezone) if timezone else monitor.settings.zone
        schedule = add_schedule(
            monitor,
            name,
            scope,
            cron=cron,
            every=duration_of(every),
            starts_at=parse_time(start, local, monitor.clock()) if start else None,
            timezone=timezone,
            budget_hours=budget_hours,
            due=duration_of(due),
        )
    print_result(
        as_json,
        schedule,
        f"Added {schedule.name}. Its first run is at {wording.time_or_blank(schedule.next_run_at, local)}.",
    )


@app.command("list")
def schedule_list(as_json: JsonOption = False) -> None:
    """Print the schedules, with their next and last runs."""
    with current_monitor() as monitor:
        schedules = list_schedules(monitor)
    empty = "No schedules. `campaign schedule add` makes one."
    print_results(as_json, schedules, [wording.schedules_table(schedules, monitor.settings.zone)], empty)


@app.command("remove")
def schedule_remove(name: NameArgument) -> None:
    """Remove a schedule. The campaigns that it opened stay."""
    with open_monitor() as monitor:
        remove_schedule(monitor, name)
    print(f"Removed {name}.")
