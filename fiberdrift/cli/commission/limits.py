"""Print the profiles, the applications, the models of device and the walkdown list, with each figure's source."""

from pathlib import Path
from typing import Annotated

import typer

from detector.model.errors import InputError
from fiberdrift.cli.common.output import JsonOption, print_results
from fiberdrift.runtime.settings import load_settings
from fiberdrift.views.certification.limits import limit_records, limit_tables
from ingest.files.folders import file_errors
from ingest.formats.limits import BUILT_IN, TABLES, load_limits


def limits(
    copy_to: Annotated[Path | None, typer.Option(help="Write the built-in tables to this folder, to edit.")] = None,
    as_json: JsonOption = False,
) -> None:
    if copy_to:
        _copy(copy_to)
        return
    tables = load_limits(load_settings().commissioning.limits_dir)
    shown = [part for table in limit_tables(tables) for part in (table, "")]
    print_results(
        as_json, limit_records(tables), [*shown, "Every figure is second-hand, and † marks one that is unconfirmed."]
    )


def _copy(folder: Path) -> None:
    if taken := [name for name in TABLES if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} is there already")
    with file_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name in TABLES:
            (folder / name).write_bytes((BUILT_IN / name).read_bytes())
    print(f"Wrote {', '.join(TABLES)} to {folder}. To use them, set commissioning.limits_dir to that folder.")
