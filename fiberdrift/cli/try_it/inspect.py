"""Show what a trace, a counter dump, a log or a sheet holds. Nothing is stored."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from fiberdrift.cli.common.options import AtOption, DateOrderOption, DecimalOption, HostOption, PortOption
from fiberdrift.cli.common.output import JsonOption, print_error
from fiberdrift.cli.try_it.inspect_views import print_reading, print_records
from fiberdrift.runtime.settings import load_settings, read_context
from ingest.formats.base.reading import Refusal
from ingest.formats.reader import read_paths


def inspect(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files, or folders of them.", readable=False)],
    as_json: JsonOption = False,
    host: HostOption = None,
    port: PortOption = None,
    at: AtOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
) -> None:
    settings = load_settings()
    stated = {"host": host, "port": port, "date_order": date_order, "decimal": decimal}
    limits_dir = settings.commissioning.limits_dir
    context = read_context(settings, datetime.now(UTC), at, preview=True, limits_dir=limits_dir, **stated)
    refused = False
    for result in read_paths(files, context):
        if isinstance(result, Refusal):
            print_error(result.reason)
            refused = True
        elif as_json:
            print_records(result)
        else:
            print_reading(result, context.zone)
    if refused:
        raise typer.Exit(2)
