"""Write the guides' sample files, and the units, rules, dashboards and scripts for a deployment."""

from pathlib import Path
from typing import Annotated

import typer

from fiberdrift.demo.examples import write_examples
from fiberdrift.runtime.monitor import utc_now


def examples(
    folder: Annotated[Path, typer.Argument(help="Where to write them. Nothing there is overwritten.")],
) -> None:
    if written := write_examples(folder, utc_now()):
        print(f"Wrote {', '.join(f'{name}/' for name in written)} to {folder}. The samples are simulated.")
    else:
        print(f"{folder} has them already. For a fresh copy of one of its folders, remove it first.")
