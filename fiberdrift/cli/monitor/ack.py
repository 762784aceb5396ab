"""Say that you have an incident. It stays open until the link recovers."""

from typing import Annotated

import typer

from fiberdrift.cli.common.options import ByOption, who
from fiberdrift.cli.common.output import JsonOption, print_result
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.incidents.alerting import catch_up
from fiberdrift.services.incidents.incidents import acknowledge_incidents, records_of_incidents


def ack(
    names: Annotated[list[str], typer.Argument(metavar="INCIDENT...", help="Its number, or a link that is in it.")],
    note: Annotated[str, typer.Option(help="What you are doing about it.")] = "",
    by: ByOption = None,
    as_json: JsonOption = False,
) -> None:
    with open_monitor() as monitor:
        catch_up(monitor)
        taken = acknowledge_incidents(monitor, names, who(by), note)
        records = records_of_incidents(monitor, taken)
    for incident, record in zip(taken, records, strict=True):
        print_result(as_json, record, f"{incident.acknowledged_by} has incident {incident.id}: {record['title']}")
