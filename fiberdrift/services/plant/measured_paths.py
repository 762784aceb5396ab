"""A link's path as its traces show it, and as they show it once its planned length is known."""

import math
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection

from baseline_store.db.bulk import chunked
from baseline_store.traces.baselines import current_baselines, event_tables, set_event_tables
from baseline_store.traces.retests import retests_of_paths
from detector.model.as_built import BuiltPath, built_path
from detector.model.links import Direction, Link
from detector.model.segments import joints_from_a_m
from detector.model.stored import Baseline
from fiberdrift.services.lookup.stored import read_events

_LINKS_AT_ONCE = 50
_AS_PLANNED_SHARE = 0.05
"""Within this share of the planned length, a table ends at the right connector already."""


def baseline_path(connection: Connection, link: Link, baselines: Iterable[Baseline]) -> BuiltPath | None:
    """The link's path from the newest of its baselines that shows an end."""
    for each in sorted(baselines, key=lambda b: (b.stored_at, b.revision, b.direction == Direction.AB), reverse=True):
        if (table := event_tables(connection, [each.id])[each.id]).length_m:
            return built_path(link, joints_from_a_m(table, each.direction), table.length_m)
    return None


def measured_path(connection: Connection, link: Link) -> BuiltPath:
    """The link's path from its baselines, else from the last re-test of new glass, else from the plan."""
    if path := baseline_path(connection, link, current_baselines(connection, [link.path_id]).values()):
        return path
    offered = [retest for retest in retests_of_paths(connection, [link.path_id]) if retest.offer]
    if offered and (table := read_events(connection, offered[-1], link)).length_m:
        return built_path(link, joints_from_a_m(table, offered[-1].direction), table.length_m)
    return built_path(link)


def fit_event_tables(connection: Connection, links: Sequence[Link]) -> None:
    """Makes baselines' event tables again where their length is not the planned one."""
    # A table made without a planned length may have taken the link's last segment for a receive cord.
    for some in chunked((link for link in links if link.length_m), _LINKS_AT_ONCE):
        by_path = {link.path_id: link for link in some}
        baselines = current_baselines(connection, by_path).values()
        tables, refitted = event_tables(connection, (each.id for each in baselines)), {}
        for each in baselines:
            link = by_path[each.path_id]
            if not math.isclose(tables[each.id].length_m or 0.0, link.length_m or 0.0, rel_tol=_AS_PLANNED_SHARE):
                refitted[each.id] = read_events(connection, each, link)
        set_event_tables(connection, refitted)
