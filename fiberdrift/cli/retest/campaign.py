"""Plan re-tests, hand out the work and follow it."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import asdict

from detector.model.campaigns import CampaignScope, CampaignState
from detector.model.errors import InputError, ServiceError
from detector.model.formatting import counted, describe_time, some_of
from fiberdrift.cli.common.options import ByOption, takes, who
from fiberdrift.cli.common.output import (
    JsonOption,
    print_error,
    print_json_lines,
    print_parts,
    print_result,
    print_results,
)
from fiberdrift.cli.retest.campaign_options import (
    Budget,
    Due,
    Id,
    Names,
    current_monitor,
    duration_of,
    hosts_of,
    scope_of,
)
from fiberdrift.runtime.monitor import Monitor, open_monitor
from fiberdrift.services.campaigns.planning.waves import TO_DO_NOW, WorkStatus
from fiberdrift.services.campaigns.reporting.report import closing_report
from fiberdrift.services.campaigns.reporting.summaries import CampaignSummary, get_campaign, list_campaigns
from fiberdrift.services.campaigns.reporting.worklist import work_list
from fiberdrift.services.campaigns.running import actions
from fiberdrift.services.campaigns.running.schedules import add_schedule, list_schedules, remove_schedule, zone_named
from fiberdrift.services.upkeep.sweep import sweep
from fiberdrift.views.campaigns import wording
from fiberdrift.views.campaigns.documents import report_page, work_csv, work_page
from fiberdrift.views.layout import Table
from ingest.collect.slurm import drained_nodes
from ingest.files.folders import file_errors
from ingest.files.times import parse_time

app = typer.Typer(no_args_is_help=True)
wave_app = typer.Typer(no_args_is_help=True, help="Unplug links a wave at a time, with no pages.")
schedule_app = typer.Typer(no_args_is_help=True, help="Open campaigns on a cron line or at an interval.")
app.add_typer(wave_app, name="wave")
app.add_typer(schedule_app, name="schedule")

_MOST_REPORT_ROWS = 50

HtmlOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a page to print; - is standard output.")]
LinkNames = Annotated[list[str], typer.Argument(metavar="LINK...")]
ReasonOption = Annotated[str, typer.Option(help="Why. It stands in the report.")]
ScheduleName = Annotated[str, typer.Argument(help="The schedule's name.")]


@app.command()
@takes("scope", scope_of)
def start(
    scope: CampaignScope,
    budget_hours: Budget = None,
    due: Due = None,
    title: Annotated[str | None, typer.Option(help="Default: what it covers.")] = None,
    note: Annotated[str, typer.Option(help="For the technicians. It is printed on the work list.")] = "",
    by: ByOption = None,
    as_json: JsonOption = False,
) -> None:
    """Open a campaign for racks, zones, trunks or a list of links."""
    due_in = duration_of(due)
    # `current_monitor` is not used, since its tick would open a second campaign for the queued links.
    with open_monitor() as monitor:
        sweep(monitor)
        started = actions.start_campaign(
            monitor, scope, title=title, by=who(by), note=note, budget_hours=budget_hours, due=due_in
        )
        _show(monitor, started, as_json)


@app.command("list")
def list_(
    state: Annotated[list[CampaignState] | None, typer.Option(case_sensitive=False, help="Only in this state.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Print a line a campaign."""
    with current_monitor() as monitor:
        campaigns = list_campaigns(monitor, state or CampaignState, with_links=as_json)
    empty = "No campaigns." + " `campaign start` opens one." * (not state)
    print_results(as_json, campaigns, [wording.campaigns_table(campaigns, monitor.settings.zone)], empty)


@app.command()
def show(campaign_id: Id, as_json: JsonOption = False) -> None:
    """Say how far a campaign is, and what holds it up."""
    with current_monitor() as monitor:
        _show(monitor, get_campaign(monitor, campaign_id), as_json)


@app.command()
def worklist(
    campaign_id: Id,
    wave: Annotated[int | None, typer.Option(help="Only this wave.")] = None,
    every_row: Annotated[
        bool, typer.Option("--all", help="Also the rows that wait for a drain, or are held, done, skipped or left out.")
    ] = False,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write CSV; - is standard output.")] = None,
    html: HtmlOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the links that may be unplugged, in the order of the walk, with settings and file names."""
    _one_output(as_json, csv, html)
    with current_monitor() as monitor:
        work = work_list(monitor, campaign_id, list(WorkStatus) if every_row else TO_DO_NOW, wave)
    if not (as_json or csv or html):
        _brief(monitor, work.campaign, as_json=False)
        print(*wording.work_lines(work), "", *wording.describe_work(work), sep="\n")
        return
    if csv:
        # Without the byte order mark, Excel reads a file in the machine's code page.
        _write_document(csv, work_csv(work), "utf-8-sig")
    if html:
        _write_document(html, work_page(work, monitor.settings.zone))
    if as_json:
        print_json_lines(work.rows)
    print(*wording.describe_work(work) or ["No work is left."], sep="\n", file=sys.stderr)


@app.command()
def confirm(
    campaign_id: Id,
    now: Annotated[bool, typer.Option("--now", help="Open it at once, without waiting for temperatures.")] = False,
    by: ByOption = None,
    as_json: JsonOption = False,
) -> None:
    """Accept a campaign that a step in temperature proposed."""
    with current_monitor() as monitor:
        _show(monitor, actions.confirm_campaign(monitor, campaign_id, by=who(by), at_once=now), as_json)


@app.command()
def budget(
    campaign_id: Id,
    hours: Annotated[float | None, typer.Argument(help="Hours of work in all.")] = None,
    lift: Annotated[bool, typer.Option("--none", help="Lift the budget.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Set or change a campaign's budget of hours, and choose its links again."""
    if lift == (hours is not None):
        raise InputError("give either the hours or --none")
    with current_monitor() as monitor:
        _show(monitor, actions.set_budget(monitor, campaign_id, hours), as_json)


@app.command()
def skip(
    campaign_id: Id, links: LinkNames, reason: ReasonOption, by: ByOption = None, as_json: JsonOption = False
) -> None:
    """Take links off the work list."""
    with current_monitor() as monitor:
        campaign = actions.skip_rows(monitor, campaign_id, links, reason, by=who(by))
        _brief(monitor, campaign, as_json)
    if campaign.closed_at:
        print(f"No link is left, so it has closed. `campaign unskip {campaign.id}` reopens it.", file=sys.stderr)


@app.command()
def unskip(
    campaign_id: Id,
    links: Annotated[list[str] | None, typer.Argument(metavar="LINK...", help="Default: all the skipped.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Put skipped or left-out links on the work list. That reopens a campaign that is done."""
    with current_monitor() as monitor:
        _brief(monitor, actions.unskip_rows(monitor, campaign_id, links or None), as_json)


@app.command()
def cancel(
    campaign_id: Id, reason: ReasonOption = "cancelled by hand", by: ByOption = None, as_json: JsonOption = False
) -> None:
    """Stop a campaign, or turn down a proposal. Results that came stay."""
    with current_monitor() as monitor:
        cancelled = actions.cancel_campaign(monitor, campaign_id, reason, by=who(by))
        _brief(monitor, cancelled, as_json)
    if wave := cancelled.wave:
        print(f"Wave {wave.number} keeps its window: `campaign wave end {cancelled.id}` ends it.", file=sys.stderr)


@app.command()
def report(campaign_id: Id, html: HtmlOption = None, as_json: JsonOption = False) -> None:
    """Compare before and after: what moved, by rack and by connector, and what to rework."""
    _one_output(as_json, html)
    with current_monitor() as monitor:
        result = closing_report(monitor, campaign_id)
    if html:
        _write_document(html, report_page(result, monitor.settings.zone))
    if as_json:
        print_json_lines([result])
    elif not html:
        _brief(monitor, result.campaign, as_json=False)
        print(f"\n{wording.report_headline(result)}")
        for headers, rows, title in wording.report_sections(result):
            print_parts("", Table(headers, rows[:_MOST_REPORT_ROWS], title))
            if more := len(rows[_MOST_REPORT_ROWS:]):
                print(f"and {more:,} more, which --html and --json list")


@app.command()
@takes("hosts", hosts_of)
def drain(campaign_id: Id, hosts: Names, as_json: JsonOption = False) -> None:
    """Say which hosts are drained, so that their links join the work list. It drains nothing itself."""
    if hosts is None:
        raise InputError("name the drained hosts, or give --hosts-from")
    with current_monitor() as monitor:
        result = actions.drain_hosts(monitor, campaign_id, hosts)
    lines = [f"{counted(len(result.hosts), 'host')} drained for {monitor.settings.campaigns.drained_hours:g} h."]
    if result.links_added:
        lines.append(f"A drained host is tested whole, which adds {counted(result.links_added, 'link')}.")
    if result.without_work:
        lines.append(f"No work in this campaign: {some_of(result.without_work)}.")
    _print_drained(result, lines, as_json)


@app.command()
@takes("hosts", hosts_of)
def undrain(campaign_id: Id, hosts: Names, as_json: JsonOption = False) -> None:
    """Say that hosts are going back to work. With none named, all are."""
    with current_monitor() as monitor:
        result = actions.undrain_hosts(monitor, campaign_id, hosts)
    _print_drained(result, [f"{counted(len(result.hosts), 'host')} no longer drained."], as_json)


@app.command()
def follow(
    campaign_id: Id,
    every: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Ask again this often, until the campaign closes.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Take the drained hosts from Slurm, in place of those listed so far. It drains nothing itself."""
    pause, last = duration_of(every), None
    with current_monitor() as monitor:
        while True:
            try:
                if last and not actions.is_campaign_open(monitor, campaign_id):
                    break
                result = actions.follow_drained_hosts(monitor, campaign_id, drained_nodes())
            except ServiceError as error:
                if last is None:
                    raise
                print_error(error)
            else:
                if last is None or result.hosts != last.hosts or result.returned:
                    _print_followed(result, as_json)
                last = result
            if not pause:
                return
            time.sleep(pause.total_seconds())
    print(f"Campaign {campaign_id} has closed.", file=sys.stderr)


@wave_app.command("start")
def wave_start(
    campaign_id: Id,
    duration: Annotated[
        str | None,
        typer.Option("--for", metavar="DURATION", help="The window. Default: the estimate, and some to spare."),
    ] = None,
    by: ByOption = None,
    as_json: JsonOption = False,
) -> None:
    """Open a maintenance window for the next wave's links, and list them."""
    with current_monitor() as monitor:
        wave = actions.start_wave(monitor, campaign_id, by=who(by), duration=duration_of(duration))
        work = work_list(monitor, campaign_id, wave=wave.number)
    until = describe_time(wave.ends_at, monitor.settings.zone)
    lead = f"Wave {wave.number}: unplug {counted(len(work.rows), 'link')}. Any that is still down at {until} pages."
    print_result(as_json, asdict(wave) | {"rows": work.rows}, lead, *wording.work_lines(work))


@wave_app.command("end")
def wave_end(
    campaign_id: Id,
    number: Annotated[int | None, typer.Option("--wave", help="End it only if it is this wave.")] = None,
    as_json: JsonOption = False,
) -> None:
    """End the running wave, once its links are plugged in again. Those with no result go into a later wave."""
    with current_monitor() as monitor:
        wave = actions.end_wave(monitor, campaign_id, number)
    warning = f"Any link of it that is down in {actions.RETRAINING.seconds // 60} minutes pages."
    print_result(as_json, wave, f"Wave {wave.number} has ended. {warning}")


@schedule_app.command("add")
@takes("scope", scope_of)
def schedule_add(
    name: ScheduleName,
    scope: CampaignScope,
    cron: Annotated[str | None, typer.Option(help="Minute, hour, day, month and weekday: '0 6 1 */3 *'.")] = None,
    every: Annotated[str | None, typer.Option(metavar="DURATION", help="An interval, such as 90d.")] = None,
    start: Annotated[
        str | None, typer.Option(metavar="TIME", help="An interval's first run, or a cron line's earliest.")
    ] = None,
    timezone: Annotated[str | None, typer.Option(help="Such as Europe/Berlin. Default: the site's.")] = None,
    budget_hours: Budget = None,
    due: Due = None,
    as_json: JsonOption = False,
) -> None:
    """Add a schedule."""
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
    first_run = wording.time_or_blank(schedule.next_run_at, local)
    print_result(as_json, schedule, f"Added {schedule.name}. Its first run is at {first_run}.")


@schedule_app.command("list")
def schedule_list(as_json: JsonOption = False) -> None:
    """Print the schedules, with their next and last runs."""
    with current_monitor() as monitor:
        schedules = list_schedules(monitor)
    empty = "No schedules. `campaign schedule add` makes one."
    print_results(as_json, schedules, [wording.schedules_table(schedules, monitor.settings.zone)], empty)


@schedule_app.command("remove")
def schedule_remove(name: ScheduleName) -> None:
    """Remove a schedule. The campaigns that it opened stay."""
    with open_monitor() as monitor:
        remove_schedule(monitor, name)
    print(f"Removed {name}.")


def _print_drained(result: actions.DrainResult, lines: list[str], as_json: bool) -> None:
    if result.unknown and not (result.hosts or result.without_work):
        raise InputError(f"the cable map has no host {some_of(result.unknown)} with a fiber link")
    print_result(as_json, result, *lines)
    if result.unknown:
        print(f"Not hosts of any fiber link in the cable map: {some_of(result.unknown)}.", file=sys.stderr)


def _print_followed(result: actions.DrainResult, as_json: bool) -> None:
    names = f": {some_of(result.hosts)}" if result.hosts else ""
    lines = [f"Slurm has drained {counted(len(result.hosts), 'host')} with work in this campaign{names}."]
    if result.returned:
        lines.append(f"No longer drained: {some_of(result.returned)}.")
    print_result(as_json, result, *lines)
    sys.stdout.flush()
    if result.at_risk:
        print(f"Stop: the running wave unplugs {some_of(result.at_risk)}, where jobs may run again.", file=sys.stderr)


def _write_document(path: Path, text: str, encoding: str = "utf-8") -> None:
    if str(path) == "-":
        sys.stdout.write(text)
        return
    with file_errors(path):
        path.write_text(text, encoding=encoding)
    print(f"Wrote {path}.", file=sys.stderr)


def _one_output(as_json: bool, *paths: Path | None) -> None:
    if as_json + sum(str(path) == "-" for path in paths) > 1:
        raise InputError("only one format can go to standard output")


def _brief(monitor: Monitor, campaign: CampaignSummary, as_json: bool) -> None:
    print_result(as_json, campaign, *wording.summary_lines(campaign, monitor.settings.zone))


def _show(monitor: Monitor, campaign: CampaignSummary, as_json: bool) -> None:
    work = work_list(monitor, campaign.id, statuses=()) if campaign.has_opened and not as_json else None
    print_result(as_json, campaign, *wording.detail_lines(campaign, work, monitor.settings.zone))
