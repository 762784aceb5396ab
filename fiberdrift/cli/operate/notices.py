"""List the notices that have not reached the webhook or the topic, and retry or dismiss them."""

from typing import Annotated

import typer

from alerts.render.deliveries import describe_retry
from detector.model.formatting import counted
from fiberdrift.cli.common.output import JsonOption, print_result, print_results
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.incidents.notices import dismiss_notices, retry_notices, waiting_notices
from fiberdrift.views.incidents import delivery_line

app = typer.Typer()

Incidents = Annotated[
    list[int] | None, typer.Argument(metavar="[INCIDENT]...", min=1, max=2**31 - 1, help="Default: all.")
]


@app.callback(invoke_without_command=True)
def notices(context: typer.Context, as_json: JsonOption = False) -> None:
    if context.invoked_subcommand:
        # The flag may stand before the subcommand too.
        context.obj = as_json
        return
    with open_monitor() as monitor:
        found = waiting_notices(monitor)
    lines = []
    for each in found:
        subject = f"Incident {each.incident}" if each.incident else f"Campaign {each.campaign}"
        lines += [f"{subject}  {each.severity.upper()}  {each.title}", delivery_line(each, monitor.settings.zone)]
    print_results(as_json, found, lines, "No notice is waiting.")


@app.command()
def retry(context: typer.Context, incidents: Incidents = None, as_json: JsonOption = False) -> None:
    """Have `serve` send again, at once, the notices that were refused or are failing."""
    with open_monitor() as monitor:
        retried = retry_notices(monitor, incidents or ())
    print_result(as_json or context.obj, retried, describe_retry(retried))


@app.command()
def dismiss(context: typer.Context, incidents: Incidents = None, as_json: JsonOption = False) -> None:
    """Give up the notices that were refused or are failing, once their incidents are known some other way."""
    with open_monitor() as monitor:
        count = dismiss_notices(monitor, incidents or ())
    print_result(as_json or context.obj, {"dismissed": count}, f"Dismissed {counted(count, 'notice')}.")
