"""Bringing links' states up to date before a command prints them."""

import sys

from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.upkeep.sweep import sweep


def sweep_or_warn(monitor: Monitor) -> None:
    warning = "The states of {:,} links may be out of date, since `serve` is assessing them."
    sweep(monitor, lambda left: print(warning.format(left), file=sys.stderr))
