"""The fleet in figures, and a page of its links."""

import dataclasses
from collections.abc import Collection, Sequence
from datetime import timedelta

from msgspec import Struct

from alerts.render.assessment import DescribedAssessment, Wording
from baseline_store.incidents.records import count_incidents, list_incidents
from baseline_store.maintenance.windows import count_in_maintenance
from baseline_store.plant.links import links_by_name
from baseline_store.status.search import LinkFilter, count_links, page_of_links
from baseline_store.status.totals import link_groups, rack_states
from detector.model.assessment import Assessment, FleetRow, State
from detector.model.formatting import natural_key
from detector.model.incidents import Incident
from detector.model.links import Link
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.fleet.search import filter_for

_TROUBLED = [state for state in State if state is not State.HEALTHY]
TO_FIX = [state for state in _TROUBLED if state is not State.UNKNOWN]
"""The states that call for a repair. An unknown link needs evidence instead."""


class Totals(Struct, frozen=True, kw_only=True):
    """Retired links are left out."""

    links: int
    states: dict[State, int]
    fiber_links: int
    with_baseline: int
    overdue_retest: int
    """Only links with a baseline can be overdue."""
    queued_for_retest: int
    in_maintenance: int


class Rack(Struct, frozen=True):
    name: str
    state: State
    """The state of the rack's worst link."""
    states: dict[State, int]


class LinkStatus(Struct, frozen=True):
    link: Link
    assessment: DescribedAssessment


class LinkPage(Struct, frozen=True, kw_only=True):
    total: int
    page: int
    pages: int
    links: list[LinkStatus]
    """Worst first."""


def fleet_totals(monitor: Monitor) -> Totals:
    now = monitor.clock()
    with monitor.database.read() as connection:
        groups = link_groups(connection, now - timedelta(days=monitor.settings.alerts.retest_due_days))
        in_maintenance = count_in_maintenance(connection, now)
    fiber = [group for group in groups if group.is_fiber]
    return Totals(
        links=sum(group.links for group in groups),
        states={state: sum(group.links for group in groups if group.state == state) for state in State},
        fiber_links=sum(group.links for group in fiber),
        with_baseline=sum(group.with_baseline for group in fiber),
        overdue_retest=sum(group.overdue for group in fiber),
        queued_for_retest=sum(group.links for group in groups if group.needs_retest),
        in_maintenance=in_maintenance,
    )


def racks_by_state(monitor: Monitor) -> list[Rack]:
    """Worst first."""
    with monitor.database.read() as connection:
        counts, racks = rack_states(connection), []
    for name in dict.fromkeys(name for name, _ in counts):
        states = {state: counts[name, state] for state in State if counts[name, state]}
        racks.append(Rack(name, next(iter(states)), states))
    return sorted(racks, key=lambda rack: ([-rack.states.get(state, 0) for state in _TROUBLED], natural_key(rack.name)))


def links_to_fix(monitor: Monitor, limit: int) -> list[LinkStatus]:
    with monitor.database.read() as connection:
        return _statuses(monitor, page_of_links(connection, LinkFilter(states=TO_FIX), 0, limit))


def with_links(monitor: Monitor, rows: Sequence[FleetRow]) -> list[LinkStatus]:
    with monitor.database.read() as connection:
        links = links_by_name(connection, [row.name for row in rows])
    return _statuses(monitor, [(links[row.name], row.assessment) for row in rows])


def _statuses(monitor: Monitor, found: list[tuple[Link, Assessment]]) -> list[LinkStatus]:
    wording = Wording(monitor.settings.zone, monitor.clock())
    return [LinkStatus(link, wording.assessment(assessment)) for link, assessment in found]


def first_incidents(monitor: Monitor, limit: int) -> tuple[list[Incident], int]:
    """Gives the most urgent of the unresolved incidents, and how many there are in all."""
    with monitor.database.read() as connection:
        return list_incidents(connection, limit=limit), sum(count_incidents(connection).values())


def search_links(
    monitor: Monitor,
    text: str = "",
    states: Collection[State] = (),
    rack: str | None = None,
    *,
    page: int = 1,
    per_page: int,
) -> LinkPage:
    with monitor.database.read() as connection:
        wanted = dataclasses.replace(filter_for(connection, text), states=states, rack=rack)
        total = count_links(connection, wanted)
        found = page_of_links(connection, wanted, (page - 1) * per_page, per_page) if total else []
    return LinkPage(total=total, page=page, pages=-(-total // per_page), links=_statuses(monitor, found))
