"""Look up one link's whole record."""

from typing import Annotated

import typer
from msgspec.structs import asdict

from fiberdrift.cli.commission.link_views import print_list, print_record
from fiberdrift.cli.common.options import ProfileOption
from fiberdrift.cli.common.output import JsonOption, print_json_lines
from fiberdrift.cli.common.sweeping import sweep_or_warn
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.fleet.lane_series import link_series, series_in_brief
from fiberdrift.services.fleet.link_record import find_link_records

app = typer.Typer(no_args_is_help=True)

_SHOWN_IN_FULL = 3


@app.command()
def show(
    words: Annotated[
        list[str], typer.Argument(metavar="NAME...", help="A link, either end (gpu-041 mlx5_2), a device or a rack.")
    ],
    profile: ProfileOption = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Print every link that fits in full, with every re-test and reading.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Print a link's plan, state, lanes, certification, traces, readings, inspections and repairs."""
    with open_monitor() as monitor:
        sweep_or_warn(monitor)
        records = find_link_records(monitor, " ".join(words), profile)
        in_full = everything or len(records) <= _SHOWN_IN_FULL
        if as_json:
            print_json_lines(
                asdict(each) | {"series": series_in_brief(link_series(monitor, each)) if in_full else None}
                for each in records
            )
        elif in_full:
            for record in records:
                print_record(record, link_series(monitor, record), monitor.settings.zone, everything)
        else:
            print_list(records)
