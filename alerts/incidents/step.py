"""The one step that writes incidents. It takes a lock in SQL, so any number of servers and commands may run it."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import chain

import msgspec
from sqlalchemy import Connection

from alerts.incidents.confirm import confirm
from alerts.incidents.group import group
from alerts.incidents.notify import notify
from alerts.incidents.resolve import resolve
from alerts.incidents.review import Review
from alerts.incidents.settings import AlertSettings
from alerts.incidents.suppress import suppress
from alerts.incidents.trouble import WATCHED_STAGES, shows_trouble
from alerts.render.notices import notices_of
from baseline_store.incidents.outbox import add_notices
from baseline_store.incidents.records import (
    claim_incidents,
    due_incident_ids,
    incidents_by_id,
    open_incident_ids,
    save_incidents,
    unresolved_incident_ids,
)
from baseline_store.incidents.review import links_on_parts, load_facts, take_unreviewed
from baseline_store.maintenance.windows import release_ended_windows
from detector.model.assessment import Assessment
from detector.model.incidents import Incident
from detector.model.links import Link
from detector.model.shared_parts import SharedPart

LINKS_AT_ONCE = 5000
STAGES = (suppress, confirm, group, resolve, notify)
"""The stages that turn assessments into incidents, in order. None reads a clock or writes to the store."""


def run_step(connection: Connection, settings: AlertSettings, now: datetime, zone: tzinfo = UTC) -> bool:
    """Runs the stages on a batch of links, saves incidents and notices, and returns whether more may be waiting."""
    claim_incidents(connection)
    lookups = _StoreLookups(connection)
    taken = take_unreviewed(connection, LINKS_AT_ONCE)
    released = release_ended_windows(connection, now)
    homes = open_incident_ids(connection, {*taken, *released})
    incidents = lookups.load({*homes.values(), *due_incident_ids(connection, now)})
    due = {each.link_id for incident in incidents for each in incident.present if each.due_at and each.due_at <= now}
    troubled = {link_id for link_id, assessment in taken.items() if shows_trouble(assessment)}
    all_facts = load_facts(connection, {*homes, *due, *troubled, *released}, now, timedelta(days=settings.repeat_days))

    review = Review(incidents, all_facts, lookups, settings, now)
    for stage in STAGES:
        stage(review)

    changed = [each for each in review.incidents if msgspec.json.encode(each) != lookups.as_read.get(each)]
    save_incidents(connection, changed, review.changed_link_ids)
    notices = (notices_of(each, lookups.events_read.get(each, 0), zone) for each in changed)
    add_notices(connection, list(chain.from_iterable(notices)))
    return len(taken) == LINKS_AT_ONCE


class _StoreLookups:
    """Remembers each incident as it was read, to tell what has changed."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.as_read: dict[Incident, bytes] = {}
        self.events_read: dict[Incident, int] = {}

    def load(self, incident_ids: Collection[int]) -> list[Incident]:
        incidents = incidents_by_id(self._connection, incident_ids)
        for each in incidents:
            self.as_read[each], self.events_read[each] = msgspec.json.encode(each), len(each.history)
        return incidents

    def unresolved_incidents(self, known_ids: Collection[int]) -> list[Incident]:
        return self.load(unresolved_incident_ids(self._connection).difference(known_ids))

    def incident(self, incident_id: int) -> Incident | None:
        known = (each for each in self.as_read if each.id == incident_id)
        return next(known, None) or next(iter(self.load([incident_id])), None)

    def links_on(self, parts: Collection[SharedPart]) -> list[tuple[Link, Assessment]]:
        return links_on_parts(self._connection, parts, WATCHED_STAGES)
