"""Give back the original traces, images and sheets, byte for byte, with a manifest."""

from pathlib import Path
from typing import Annotated

import typer

from detector.model.formatting import counted
from fiberdrift.cli.commission.selection import selection_of
from fiberdrift.cli.common.options import takes
from fiberdrift.cli.common.output import progress
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.baselines.originals import MANIFEST, export_originals
from fiberdrift.services.lookup.scope import Selection

_FOLDER = Path("export")


@takes("selection", selection_of)
def export(
    selection: Selection,
    out: Annotated[Path, typer.Option("--out", "-o", help="A new or empty folder, or a new .zip file.")] = _FOLDER,
    current: Annotated[bool, typer.Option("--current", help="Only the baselines that are in use.")] = False,
) -> None:
    with open_monitor() as monitor:
        title, count = export_originals(monitor, selection, out, current, progress)
    print(f"Wrote {counted(count, 'file')} of {title} to {out}. {MANIFEST} lists them.")
