"""What the incident step reads of the workers' results. It never waits for a worker, so they cannot deadlock."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, Row, exists, func, select, update

from baseline_store.cooling.tables import cooling_changes
from baseline_store.db.bulk import rows_in
from baseline_store.incidents.tables import incident_links, incidents
from baseline_store.maintenance.windows import to_release, windows_by_link
from baseline_store.plant.elements import uses_by_name
from baseline_store.plant.links import link_from_row, name_key
from baseline_store.plant.tables import links
from baseline_store.samples.twins import twins_of
from baseline_store.status.assessments import assessed_links
from baseline_store.status.tables import link_status
from detector.model.assessment import Assessment
from detector.model.campaigns import Location, LocationKind
from detector.model.elements import ElementKind
from detector.model.grouping import grouped
from detector.model.incidents import LinkFacts
from detector.model.links import Link, Stage
from detector.model.shared_parts import PartKind, SharedPart

_WINDOW_REMEMBERED_FOR = timedelta(hours=1)
"""How long an ended window is still loaded. A link that it left down may look like a restart for a while."""
_COOLING_REMEMBERED_FOR = timedelta(days=90)


def is_review_due(connection: Connection, now: datetime) -> bool:
    reasons = (link_status.c.unreviewed, incidents.c.due_at <= now, to_release(now))
    return any(connection.scalar(select(exists().where(reason))) for reason in reasons)


def has_window_ended(connection: Connection, now: datetime) -> bool:
    return bool(connection.scalar(select(exists().where(to_release(now)))))


def count_unreviewed(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(link_status).where(link_status.c.unreviewed)) or 0


def take_unreviewed(connection: Connection, limit: int) -> dict[int, Assessment]:
    """Takes new assessments, by link id. A row that a worker has locked, or writes later, stays unreviewed."""
    query = select(link_status.c.link_id, link_status.c.assessment).where(link_status.c.unreviewed)
    rows = connection.execute(query.limit(limit).with_for_update(skip_locked=True, key_share=True))
    taken = {row.link_id: row.assessment for row in rows}
    if taken:
        connection.execute(update(link_status).where(link_status.c.link_id.in_(taken)).values(unreviewed=False))
    return taken


def load_facts(
    connection: Connection, link_ids: Collection[int], now: datetime, repeats_within: timedelta
) -> list[LinkFacts]:
    if not link_ids:
        return []
    windows = windows_by_link(connection, link_ids, now - _WINDOW_REMEMBERED_FOR, now)
    query = select(incident_links).where(incident_links.c.left_at.is_not(None)).order_by(incident_links.c.left_at)
    pasts = grouped((past.link_id, past) for past in rows_in(connection, query, incident_links.c.link_id, link_ids))
    cooling = _announced_cooling_changes(connection, now)

    status = link_status.c.assessment, link_status.c.assessed_at, link_status.c.baseline_at
    rows = list(rows_in(connection, select(links, *status).join(link_status), links.c.id, link_ids))
    twins = twins_of(
        connection, [link_from_row(row) for row in rows if row.assessment.cause or row.assessment.past_trouble]
    )

    def facts_of(row: Row[*tuple[Any, ...]]) -> LinkFacts:
        link, past = link_from_row(row), pasts[row.id]
        places = [(LocationKind.ZONE, link.cooling_zone or ""), *((LocationKind.RACK, rack) for rack in link.racks)]
        return LinkFacts(
            link=link,
            assessment=row.assessment,
            assessed_at=row.assessed_at,
            baseline_at=row.baseline_at,
            window_ends_at=max((window.ends_at for window in windows.get(link.id, ())), default=None),
            cooling_changes=tuple(each for kind, name in places for each in cooling.get((kind, name_key(name)), ())),
            shared_modules=tuple(dict.fromkeys(twin.module for twin in twins[link.id])),
            earlier_incidents=sum(
                bool(each.recovered_at and each.recovered_at >= now - repeats_within) for each in past
            ),
            last_incident_id=past[-1].incident_id if past else None,
            last_left_at=past[-1].left_at if past else None,
            settled_through=max(filter(None, (each.settled_through for each in past)), default=None),
        )

    return list(map(facts_of, rows))


def links_on_parts(
    connection: Connection, parts: Collection[SharedPart], stages: Collection[Stage]
) -> list[tuple[Link, Assessment]]:
    """The links that run through one of the parts, and perhaps more. The search reads only the narrow columns."""
    keys = {(part.kind, part.name.casefold()) for part in parts}
    cabling = [part for part in parts if part.kind.is_cabling]
    uses = uses_by_name(connection, {ElementKind(part.kind) for part in cabling}, (part.name for part in cabling))
    cabled = {use.link_id for use in uses}
    columns = (
        (PartKind.DEVICE, links.c.a_device),
        (PartKind.DEVICE, links.c.b_device),
        (PartKind.RACK, links.c.a_rack),
        (PartKind.RACK, links.c.b_rack),
        (PartKind.ZONE, links.c.cooling_zone),
    )
    query = select(links.c.id, *(column for _, column in columns))
    link_ids = [
        link_id
        for link_id, *names in connection.execute(query.where(links.c.stage.in_(stages)))
        if any(name and (kind, name.casefold()) in keys for (kind, _), name in zip(columns, names, strict=True))
        or link_id in cabled
    ]
    return assessed_links(connection, link_ids)


def _announced_cooling_changes(
    connection: Connection, now: datetime
) -> dict[tuple[LocationKind, str], list[SharedPart]]:
    """Each place's changes, oldest first. Announcements with the same time count as one change."""
    changes = cooling_changes.c
    query = select(cooling_changes).where(changes.announced, changes.at.between(now - _COOLING_REMEMBERED_FOR, now))
    rows = connection.execute(query.order_by(changes.at, changes.kind, changes.place))
    found = defaultdict(list)
    for at, together in groupby(rows, key=lambda row: row.at):
        places = [Location(LocationKind(row.kind), row.place) for row in together]
        change = SharedPart(PartKind.COOLING_CHANGE, ", ".join(map(str, places)), changed_at=at)
        for place in places:
            found[place.kind, name_key(place.name)].append(change)
    return dict(found)
