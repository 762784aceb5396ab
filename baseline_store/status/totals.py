"""What a scrape reads. The database does the counting, so that few rows leave it."""

from collections import Counter
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, case, func, or_, select

from baseline_store.plant.tables import NOT_RETIRED, links
from baseline_store.status.tables import ASSESSED, BASELINE_TAKEN_AT, WORST_FIRST, link_status
from detector.model.assessment import Assessment, State
from detector.model.links import Medium

_LAST_TRACE_AT = func.coalesce(link_status.c.last_retest_at, BASELINE_TAKEN_AT)


class LinkGroup(NamedTuple):
    """The counts for all links that have one stage, state, cause, set of conditions and set of flags."""

    stage: str
    state: str
    cause: str | None
    conditions: str
    is_fiber: bool
    has_findings: bool
    needs_retest: bool
    links: int
    with_baseline: int
    overdue: int
    oldest_trace_at: datetime | None


class NotableLink(NamedTuple):
    name: str
    assessment: Assessment
    last_trace_at: datetime | None


def link_groups(connection: Connection, overdue_before: datetime) -> list[LinkGroup]:
    status = link_status.c
    alike = (status.state, status.cause, status.conditions, links.c.medium, status.has_findings, status.needs_retest)
    counts = (func.count(), func.count(status.baseline_at), func.count(case((overdue_before > _LAST_TRACE_AT, 1))))
    query = select(links.c.stage, *alike, *counts, func.min(_LAST_TRACE_AT), status.has_fiber).select_from(ASSESSED)
    rows = connection.execute(query.where(NOT_RETIRED).group_by(links.c.stage, *alike, status.has_fiber))
    return [LinkGroup._make((*row[:4], row.medium == Medium.FIBER and row.has_fiber, *row[5:-1])) for row in rows]


def rack_states(connection: Connection) -> Counter[tuple[str, str]]:
    """Links by rack and state. A link between two racks counts in both."""
    totals: Counter[tuple[str, str]] = Counter()
    alike = (links.c.a_rack, links.c.b_rack, link_status.c.state)
    query = select(*alike, func.count()).select_from(ASSESSED).where(NOT_RETIRED).group_by(*alike)
    for a_rack, b_rack, state, count in connection.execute(query).all():
        for rack in {a_rack, b_rack} - {None}:
            totals[rack, state] += count
    return totals


def notable_links(connection: Connection, limit: int) -> list[NotableLink]:
    """Links that have a finding or are not healthy, worst first."""
    status = link_status.c
    notable = or_(status.state != State.HEALTHY.value, status.has_findings)
    worst = select(status.link_id).select_from(ASSESSED).where(NOT_RETIRED, notable)
    worst = worst.order_by(*WORST_FIRST).limit(limit)
    query = select(links.c.name, status.assessment, _LAST_TRACE_AT).select_from(ASSESSED).order_by(*WORST_FIRST)
    return list(map(NotableLink._make, connection.execute(query.where(links.c.id.in_(worst.correlate(None)))).all()))
