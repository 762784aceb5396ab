"""`fiberdrift inspect`: what a file holds."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from fiberdrift.cli.output import JsonOption, print_error


def inspect(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files, or folders of them.", readable=False)],
    as_json: JsonOption = False,
    host: Annotated[str | None, typer.Option(help="The host or switch, for files that do not say.")] = None,
    port: Annotated[str | None, typer.Option(help="The port, such as mlx5_2, for files that do not say.")] = None,
    at: Annotated[str | None, typer.Option(help="The time, for files that do not say. Default: now.")] = None,
) -> None:
    """Show what a trace, a counter dump, a log or a sheet holds. Nothing is stored."""
    from fiberdrift.cli.inspect_views import print_reading, print_records
    from fiberdrift.settings import load_settings
    from ingest.formats import ReadContext, Refusal, read_paths
    from ingest.times import parse_time

    now, zone = datetime.now(UTC), load_settings().zone
    context = ReadContext(now, zone, host, parse_time(at, zone, now) if at else None, port, preview=True)
    refused = False
    for result in read_paths(files, context):
        if isinstance(result, Refusal):
            print_error(result.reason)
            refused = True
        elif as_json:
            print_records(result)
        else:
            print_reading(result, zone)
    if refused:
        raise typer.Exit(2)
