"""Say go or no-go for each rack before power-on, from its fibers and its walkdown.

Exits 0 when every rack is a go, 1 otherwise, and 2 on bad input.
"""

from typing import Annotated

import typer

from detector.model.formatting import counted
from fiberdrift.cli.commission.selection import HallOption, RackOption
from fiberdrift.cli.common.options import ProfileOption
from fiberdrift.cli.common.output import JsonOption, print_results, progress, styled
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.certify.report import judge_readiness
from fiberdrift.services.lookup.scope import Selection
from fiberdrift.views.certification.readiness import describe_readiness


def readiness(
    racks: Annotated[list[str] | None, typer.Argument(metavar="[RACK]...", help="Default: every rack.")] = None,
    rack: RackOption = None,
    hall: HallOption = None,
    profile: ProfileOption = None,
    as_json: JsonOption = False,
) -> None:
    with open_monitor() as monitor:
        selection = Selection(racks=[*(racks or ()), *(rack or ())], halls=hall or ())
        judged = judge_readiness(monitor, selection, profile, progress)
    records = [describe_readiness(each) for each in judged]
    ready = sum(each.is_go for each in judged)
    lines = [f"{ready:,} of {counted(len(judged), 'rack')} ready for power-on\n"]
    for each in records:
        fibers = f"{each.fibers_certified:,} of {counted(each.fibers, 'fiber')} certified"
        lines.append(f"{styled(each.result, 6)} {each.rack}: {fibers}, {each.checks_passed} checks passed")
        lines += (f"         {reason}" for reason in each.reasons)
    print_results(as_json, records, lines)
    if ready < len(judged):
        raise typer.Exit(1)
