"""Show what a trace, a counter dump, a log or a sheet holds. Nothing is stored."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from fiberdrift.cli.common.options import Facts, stated_facts, takes
from fiberdrift.cli.common.output import JsonOption, print_error
from fiberdrift.cli.try_it.inspect_views import print_reading, print_records
from fiberdrift.runtime.settings import load_settings, read_context
from ingest.formats.reader import read_paths
from ingest.wire.messages import Unreadable


@takes("stated", stated_facts)
def inspect(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files, or folders of them.", readable=False)],
    stated: Facts,
    as_json: JsonOption = False,
) -> None:
    settings = load_settings()
    limits_dir = settings.commissioning.limits_dir
    context = read_context(settings, datetime.now(UTC), preview=True, limits_dir=limits_dir, **stated)
    refused = False
    for result in read_paths(files, context):
        if isinstance(result, Unreadable):
            print_error(result.reason)
            refused = True
        elif as_json:
            print_records(result)
        else:
            print_reading(result, context.zone)
    if refused:
        raise typer.Exit(2)
