"""The whole fleet at a glance, reading no more of each link than a line needs."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, func, or_, select

from baseline_store.links import name_key
from baseline_store.schema.plant import links
from baseline_store.schema.status import link_status
from detector.assessment import Assessment, State
from detector.links import Stage

_ROWS_AT_ONCE = 500
_RANKS = {state: rank for rank, state in enumerate(State)}


class FleetRow(NamedTuple):
    name: str
    stage: str
    assessment: Assessment


def fleet_rows(
    connection: Connection, names: Collection[str] = (), states: Collection[State] = (), rack: str | None = None
) -> Sequence[FleetRow]:
    """Worst first, then by name. Retired links are left out unless they are named."""
    query = select(links.c.name, links.c.stage, link_status.c.assessment).join_from(links, link_status)
    query = query.where(links.c.key.in_(map(name_key, names)) if names else links.c.stage != Stage.RETIRED.value)
    if states:
        query = query.where(link_status.c.state.in_(state.value for state in states))
    if rack:
        query = query.where(or_(*(func.lower(column) == rack.lower() for column in (links.c.a_rack, links.c.b_rack))))
    # In parts, so that each row's JSON is freed once it is decoded: at 49,000 links that halves the time.
    rows = (FleetRow(*row) for part in connection.execute(query).partitions(_ROWS_AT_ONCE) for row in part)
    return sorted(rows, key=lambda row: (_RANKS[row.assessment.state], row.name.casefold()))
