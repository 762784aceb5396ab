"""Bringing links' states up to date before a command prints them."""

import sys

from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.upkeep.sweep import links_left_to_serve, sweep


def sweep_or_warn(monitor: Monitor) -> None:
    sweep(monitor)
    if left := links_left_to_serve(monitor):
        print(f"The states of {left:,} links may be out of date, since `serve` is assessing them.", file=sys.stderr)
