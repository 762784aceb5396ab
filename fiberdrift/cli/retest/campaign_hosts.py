"""The `campaign` commands that say which hosts are drained."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from detector.model.errors import InputError, ServiceError
from detector.model.formatting import counted, some_of
from fiberdrift.cli.common.output import JsonOption, print_error, print_result
from fiberdrift.cli.retest.campaign_options import Id, current_monitor, duration_of, read_list
from fiberdrift.services.campaigns.running import actions
from ingest.collect.slurm import drained_nodes
from ingest.files.host_lists import expand_hosts
from ingest.formats.base.reading import plain_text

app = typer.Typer()

Hosts = Annotated[
    list[str] | None, typer.Argument(metavar="HOSTS...", help="Names, or Slurm host lists such as 'gpu-\\[001-008]'.")
]
HostsFrom = Annotated[Path | None, typer.Option(metavar="FILE", help="A file of them; - is standard input.")]


@app.command()
def drain(campaign_id: Id, hosts: Hosts = None, hosts_from: HostsFrom = None, as_json: JsonOption = False) -> None:
    """Say which hosts are drained, so that their links join the work list. It drains nothing itself."""
    names = _host_names(hosts, hosts_from)
    if names is None:
        raise InputError("name the drained hosts, or give --hosts-from")
    with current_monitor() as monitor:
        result = actions.drain_hosts(monitor, campaign_id, names)
    lines = [f"{counted(len(result.hosts), 'host')} drained for {monitor.settings.campaigns.drained_hours:g} h."]
    if result.links_added:
        lines.append(f"A drained host is tested whole, which adds {counted(result.links_added, 'link')}.")
    if result.without_work:
        lines.append(f"No work in this campaign: {some_of(result.without_work)}.")
    _print_drained(result, lines, as_json)


@app.command()
def undrain(campaign_id: Id, hosts: Hosts = None, hosts_from: HostsFrom = None, as_json: JsonOption = False) -> None:
    """Say that hosts are going back to work. With none named, all are."""
    with current_monitor() as monitor:
        result = actions.undrain_hosts(monitor, campaign_id, _host_names(hosts, hosts_from))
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


def _host_names(typed: list[str] | None, path: Path | None) -> list[str] | None:
    if not typed and not path:
        return None
    text = " ".join([*(typed or ()), plain_text(read_list(path)) if path else ""])
    return expand_hosts(text)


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
