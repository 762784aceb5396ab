"""Record what was done to a link. After a replacement, its next trace is offered as the new baseline."""

import sys
from typing import Annotated

import typer
from msgspec.structs import asdict

from detector.model.errors import InputError
from detector.model.formatting import counted
from detector.model.links import Side
from detector.model.optics import RepairAction
from fiberdrift.cli.common.options import ByOption, WhenOption, who
from fiberdrift.cli.common.output import JsonOption, print_json
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.repairs.places import RepairReport
from fiberdrift.services.repairs.record import SharedReplacement, preview_replacement, record_repair
from fiberdrift.views.repairs import describe_next_step, describe_recorded_repair
from ingest.files.sheets.cells import OneOf
from ingest.files.times import parse_time

_SPELLINGS = {
    RepairAction.CLEANED: ("cleaned", "clean"),
    RepairAction.RESEATED: ("reseated", "reseat"),
    RepairAction.CORD_REPLACED: ("cord", "replaced cord", "replace cord"),
    RepairAction.TRUNK_REPLACED: ("trunk", "replaced trunk", "replace trunk"),
    RepairAction.MODULE_REPLACED: ("module", "replaced module", "replace module", "transceiver replaced"),
}


def repair(
    link: Annotated[str, typer.Argument(help="Its name, or either end. A replaced trunk or splitter will do too.")],
    action: Annotated[str, typer.Argument(help=f"One of {', '.join(RepairAction)}.")],
    end: Annotated[Side | None, typer.Option(case_sensitive=False, help="The end that was worked on.")] = None,
    at_m: Annotated[float | None, typer.Option(min=0, help="The place that was worked on, from end A.")] = None,
    part: Annotated[str | None, typer.Option(help="The cable or panel that was worked on, by its name.")] = None,
    at: WhenOption = None,
    by: ByOption = None,
    note: Annotated[str, typer.Option(help="For the record.", show_default=False)] = "",
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before a shared cable changes other links.")] = False,
    as_json: JsonOption = False,
) -> None:
    try:
        done = OneOf(_SPELLINGS).parse(action)
    except ValueError as error:
        raise InputError(f"{action!r} {error}") from None
    with open_monitor() as monitor:
        stated = parse_time(at, monitor.settings.zone, monitor.clock()) if at else None
        said = RepairReport(done, stated, who(by), note, end, at_m, part)
        # The question comes before the write begins, so that no lock waits for the answer.
        if not (yes or as_json) and _is_at_a_terminal() and (shared := preview_replacement(monitor, link, said)):
            _confirm(shared)
        repairs, links, step = record_repair(monitor, link, said)
    advice = describe_next_step(step)
    if as_json:
        for each in repairs:
            fields = {name: value for name, value in asdict(each).items() if not name.endswith("_id")}
            print_json({"link": links[each.link_id].name, **fields})
    elif len(repairs) == 1:
        print(f"{links[repairs[0].link_id].name}: {describe_recorded_repair(repairs[0])}.\n{advice}")
    else:
        names = ", ".join(sorted(each.name for each in links.values()))
        kind = repairs[0].element.kind if repairs and repairs[0].element else "trunk"
        print(f"The {kind} is replaced, for {counted(len(repairs), 'link')}{f': {names}' * bool(names)}.\n{advice}")


def _is_at_a_terminal() -> bool:
    """Whether a question can be asked. A script that captures the output would never show it."""
    return sys.stdin.isatty() and sys.stdout.isatty()


def _confirm(shared: SharedReplacement) -> None:
    cable, link, names = shared
    changes = f"also changes {counted(len(names), 'other link')}" if link else f"changes {counted(len(names), 'link')}"
    lead = f"Replacing {cable.kind} {cable.name} {changes}"
    print(f"{lead}: {', '.join(names) or 'none'}.\nFindings in the {cable.kind} go, and it needs new baselines.")
    typer.confirm("Record it?", abort=True)
