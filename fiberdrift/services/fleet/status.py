"""The present state of links."""

from collections.abc import Sequence

from baseline_store.status.assessments import assessed_links
from baseline_store.status.search import fleet_rows
from detector.model.assessment import FleetRow, State
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.lookup.scope import links_named


def link_statuses(
    monitor: Monitor, names: Sequence[str] = (), states: Sequence[State] = (), rack: str | None = None
) -> Sequence[FleetRow]:
    """The worst comes first. With no names, retired links are left out. An unknown name is refused."""
    with monitor.database.read() as connection:
        links_named(connection, names)
        return fleet_rows(connection, names, states, rack)


def link_states(monitor: Monitor, link_ids: Sequence[int]) -> dict[str, State]:
    """The result is keyed by the links' names."""
    with monitor.database.read() as connection:
        return {link.name: assessment.state for link, assessment in assessed_links(connection, link_ids)}
