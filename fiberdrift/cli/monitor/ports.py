"""List the ports that have reported, and the link that each one is an end of."""

import sys
from typing import Annotated

import typer

from detector.model.errors import InputError
from detector.model.formatting import counted, describe_time
from detector.model.links import Side
from fiberdrift.cli.common.options import runs_subcommand
from fiberdrift.cli.common.output import JsonOption, print_results
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.fleet.ports import alias_port, forget_reports, reported_ports, reset_references, unalias_port

app = typer.Typer()

Device = Annotated[str, typer.Argument(help="The device, as the samples name it.")]
Port = Annotated[str, typer.Argument(help="The port, as the samples name it.")]
_MAX_COLUMN = 40


@app.callback(invoke_without_command=True)
def ports(
    context: typer.Context,
    device: Annotated[str | None, typer.Option(help="Only this host or switch.")] = None,
    unmatched: Annotated[bool, typer.Option("--unmatched", help="Only those that match no link.")] = False,
    as_json: JsonOption = False,
) -> None:
    if runs_subcommand(context):
        return
    with open_monitor() as monitor:
        listed, zone = reported_ports(monitor, device, unmatched), monitor.settings.zone
    if as_json or not listed:
        empty = "Every port that has reported matches a link." if unmatched else "No such port has reported."
        print_results(as_json, listed, [empty])
        return
    rows = [("DEVICE", "PORT", "SOURCE", "STATE", "LAST SEEN", "LINK")]
    for port in listed:
        state = "" if port.up is None else "up" if port.up else "down"
        seen = describe_time(port.seen_at, zone) if port.seen_at else ""
        link = f"{port.link}, end {port.end}" if port.link else f"none: {port.problem}"
        rows.append((port.device or "-", port.port or "-", port.source, state, seen, link))
    widths = [min(max(map(len, column)), _MAX_COLUMN) for column in zip(*rows, strict=True)]
    sys.stdout.writelines("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)
    if strays := sum(not port.link for port in listed):
        print(f"\n{strays:,} unmatched. Add each to the cable map, or name its end with `fiberdrift ports alias`.")


@app.command()
def alias(
    device: Device,
    port: Port,
    link: Annotated[str, typer.Option(help="The link that it is an end of.")],
    end: Annotated[str, typer.Option(help="A or B.")],
) -> None:
    """Say which end of which link a port is. Its earlier samples count at once."""
    if end.strip().upper() not in Side.__members__:
        raise InputError(f"--end must be A or B, not {end!r}")
    side = Side(end.strip().upper())
    with open_monitor() as monitor:
        found = alias_port(monitor, device, port, link, side)
    print(f"{device}:{port} is now end {side} of {found.name}.")


@app.command()
def unalias(device: Device, port: Port) -> None:
    """Take back a name that `ports alias` gave."""
    with open_monitor() as monitor:
        unalias_port(monitor, device, port)
    print(f"{device}:{port} is no longer an alias.")


@app.command()
def reference(links: Annotated[list[str], typer.Argument(metavar="LINK...")]) -> None:
    """Accept these links' present light levels, raw BER and rate as their reference."""
    with open_monitor() as monitor:
        found = reset_references(monitor, links)
    for link in found:
        print(f"{link.name}: light, raw BER and rate are now compared with their present levels.")


@app.command()
def forget(
    device: Device, source: Annotated[str | None, typer.Option(help="Only what came from this source.")] = None
) -> None:
    """Delete what a device has reported, history too, so that a feed that is gone for good is no longer stale."""
    with open_monitor() as monitor:
        count = forget_reports(monitor, device, source)
    print(f"Forgot {counted(count, 'port')} of {device}.")
