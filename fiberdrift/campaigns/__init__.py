"""Re-test campaigns: what to re-test and when, in which order, and what came of it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fiberdrift.monitor import Monitor


def tick(monitor: "Monitor", *, thorough: bool = False) -> None:
    """Does whatever has fallen due. With `thorough` it looks at every live campaign, due or not."""
    # The settings live in this package, and must load without the database's libraries.
    from fiberdrift.campaigns.ticking import run_due

    run_due(monitor, thorough)
