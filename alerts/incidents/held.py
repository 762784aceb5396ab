"""What a maintenance window is holding back."""

from collections.abc import Collection
from datetime import datetime, timedelta

from msgspec.structs import replace
from sqlalchemy import Connection

from alerts.incidents.settings import AlertSettings
from alerts.incidents.suppress import would_page
from alerts.incidents.trouble import present_trouble
from baseline_store.incidents.records import open_incidents
from baseline_store.incidents.review import load_facts
from baseline_store.maintenance.windows import windows_by_link
from detector.model.assessment import Condition
from detector.model.incidents import LinkFacts
from detector.model.maintenance import MaintenanceWindow

_FORGIVEN = (Condition.ERRORS, Condition.FLAPPING)
"""What the work itself makes a port count is written off when the window ends."""


def paging_at_end(
    connection: Connection, window: MaintenanceWindow, link_ids: Collection[int], settings: AlertSettings, now: datetime
) -> list[str]:
    """The names of the links that will page when the window ends, if they stay as they are."""
    if not window.starts_at <= now <= window.ends_at:
        return []
    still_held = windows_by_link(connection, link_ids, window.ends_at, window.ends_at)
    members = {
        member.link_id: member for incident in open_incidents(connection, link_ids) for member in incident.present
    }
    names = []
    for facts in load_facts(connection, set(link_ids) - still_held.keys(), now, timedelta()):
        trouble = present_trouble(_after(window, facts), settings)
        if trouble and would_page(trouble, members.get(facts.link.id)):
            names.append(facts.link.name)
    return sorted(names, key=str.casefold)


def _after(window: MaintenanceWindow, facts: LinkFacts) -> LinkFacts:
    assessment = facts.assessment
    if assessment.since and assessment.since < window.starts_at:
        return facts
    lasting = tuple(condition for condition in assessment.conditions if condition not in _FORGIVEN)
    return replace(facts, assessment=replace(assessment, conditions=lasting))
