"""Give back the original traces, images and sheets, byte for byte, with a manifest."""

from pathlib import Path
from typing import Annotated

import typer

from detector.model.formatting import counted
from fiberdrift.cli.common.options import HallOption, NamesArgument, RackOption, TrunkOption
from fiberdrift.cli.common.output import progress
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.baselines.originals import MANIFEST, export_originals
from fiberdrift.services.lookup.scope import Selection


def export(
    names: NamesArgument = None,
    rack: RackOption = None,
    hall: HallOption = None,
    trunk: TrunkOption = None,
    out: Annotated[Path, typer.Option("--out", "-o", help="A new or empty folder, or a new .zip file.")] = Path(
        "export"
    ),
    current: Annotated[bool, typer.Option("--current", help="Only the baselines that are in use.")] = False,
) -> None:
    with open_monitor() as monitor:
        title, count = export_originals(
            monitor, Selection(names or (), rack or (), hall or (), trunk or ()), out, current, progress
        )
    print(f"Wrote {counted(count, 'file')} of {title} to {out}. {MANIFEST} lists them.")
