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
    """Links with their assessments, worst first. With no names, retired links are left out. An unknown name raises."""
    with monitor.database.read() as connection:
        links_named(connection, names)
        return fleet_rows(connection, names, states, rack)


def link_states(monitor: Monitor, link_ids: Sequence[int]) -> dict[str, State]:
    """Each link's state, by its name."""
    with monitor.database.read() as connection:
        return {link.name: assessment.state for link, assessment in assessed_links(connection, link_ids)}
