"""Take back a re-test or a repair that was filed by mistake."""

from typing import Annotated

import typer

from alerts.render.plant import describe_repair
from fiberdrift.cli.common.options import ByOption, LinkArgument, ReasonOption, who
from fiberdrift.cli.common.output import JsonOption, print_result, print_results
from fiberdrift.runtime.monitor import Monitor, open_monitor
from fiberdrift.services.fleet.status import link_states
from fiberdrift.services.repairs.withdraw import (
    look_up_repair,
    look_up_retest,
    restore_retest,
    withdraw_repair,
    withdraw_retest,
)

app = typer.Typer(no_args_is_help=True)


@app.command()
def retest(
    name: LinkArgument,
    which: Annotated[str, typer.Argument(metavar="ID", help="Its id in `link show`, or the name of its file.")],
    reason: ReasonOption,
    by: ByOption = None,
    undo: Annotated[bool, typer.Option("--undo", help="Restore one that was withdrawn by mistake.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Withdraw a trace that was filed under the wrong link or fiber. It can then be sent under the right one."""
    with open_monitor() as monitor:
        link, chosen = look_up_retest(monitor, name, which, withdrawn=undo)
        done = f"Re-test {chosen.id} ({chosen.strand}, {chosen.file_name}) is"
        result: object
        if undo:
            result, lines = restore_retest(monitor, chosen.id, by=who(by), reason=reason), [f"{done} restored."]
        else:
            result = withdrawn = withdraw_retest(monitor, chosen.id, by=who(by), reason=reason)
            lines = [f"{done} withdrawn. Its file can now be sent under the right name."]
            lines += (
                f"It had become baseline revision {each.revision}, which went too." for each in withdrawn.baselines
            )
        lines += _state_lines(monitor, [link.id])
    print_result(as_json, result, *lines)


@app.command()
def repair(
    name: LinkArgument,
    repair_id: Annotated[int, typer.Argument(metavar="ID", help="Its id in `link show`.")],
    reason: ReasonOption,
    by: ByOption = None,
    as_json: JsonOption = False,
) -> None:
    """Withdraw a repair that was not made. A trunk's replacement is withdrawn for every link in it."""
    with open_monitor() as monitor:
        chosen = look_up_repair(monitor, name, repair_id)
        repairs = withdraw_repair(monitor, repair_id, by=who(by), reason=reason)
        states = _state_lines(monitor, [each.link_id for each in repairs])
    print_results(as_json, repairs, [f"Repair {repair_id}, {describe_repair(chosen)}, is withdrawn.", *states])


def _state_lines(monitor: Monitor, link_ids: list[int]) -> list[str]:
    return sorted(f"{name} is now {state}." for name, state in link_states(monitor, link_ids).items())
