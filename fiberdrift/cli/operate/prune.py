"""Remove old history. Baselines, commissioning records and each fiber's last re-test always stay."""

from typing import Annotated

import typer

from alerts.render.monitor import describe_removed
from detector.model.errors import InputError
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.upkeep import retention


def prune(
    days: Annotated[int | None, typer.Option(min=1, max=36500, help="Default: the retention_days setting.")] = None,
) -> None:
    with open_monitor() as monitor:
        if not (days := days or monitor.settings.retention_days):
            raise InputError("say how many days to keep, with --days or the retention_days setting")
        print(describe_removed(retention.prune(monitor, days)))
