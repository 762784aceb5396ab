"""Write the whole store to one SQLite file, from either kind of database, while the monitor runs."""

from pathlib import Path
from typing import Annotated

import typer

from fiberdrift.runtime.settings import load_settings
from fiberdrift.services.upkeep.backups import back_up


def backup(file: Annotated[Path, typer.Argument(help="The file to write. It must not exist.")]) -> None:
    rows = back_up(load_settings(), file)
    print(f"Backed up {rows:,} rows to {file}.")
