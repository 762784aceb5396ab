"""Load a backup into an empty database of either kind, and bring its schema up to date."""

from pathlib import Path
from typing import Annotated

import typer

from fiberdrift.runtime.settings import load_settings
from fiberdrift.services.upkeep.backups import restore_backup


def restore(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A file from `backup`.")]) -> None:
    rows, target = restore_backup(load_settings(), file)
    print(f"Restored {rows:,} rows to {target}.")
