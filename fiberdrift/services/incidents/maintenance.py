"""Maintenance windows, as commands and pages start, list and end them."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from alerts.incidents.settings import AlertSettings
from alerts.incidents.suppress import would_page
from alerts.incidents.trouble import present_trouble
from baseline_store.incidents.records import open_incidents
from baseline_store.incidents.review import load_facts
from baseline_store.maintenance import windows
from baseline_store.plant.trunks import links_in_trunks
from baseline_store.status.search import window_links
from detector.model.assessment import Condition
from detector.model.bounds import MAX_ID, MAX_NAME_CHARS, MAX_NOTE_CHARS
from detector.model.errors import InputError
from detector.model.maintenance import MaintenanceWindow
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.incidents.incidents import typed_line
from fiberdrift.services.lookup.scope import Scope, ScopeFinder

LONGEST_WINDOW = timedelta(days=90)
"""Links that are out of service for longer belong in another stage."""
_CAUSED_BY_WORK = (Condition.ERRORS, Condition.FLAPPING)
"""The conditions that the work itself causes. Unless they began before the window, they do not page at its end."""


class WindowReport(Struct, frozen=True, kw_only=True):
    id: int
    state: Literal["scheduled", "active", "ended"]
    starts_at: datetime
    ends_at: datetime
    by: str
    reason: str
    links: list[str]
    down: list[str]
    """The links that are down now."""
    will_page: list[str]
    """The links that will page when it ends, if they stay as they are."""


def start_maintenance(
    monitor: Monitor,
    names: Sequence[str],
    starts_at: datetime,
    ends_at: datetime,
    by: str,
    reason: str,
    *,
    racks: Sequence[str] = (),
    trunks: Sequence[str] = (),
) -> WindowReport:
    """Opens a window. Each name is a link's, a trunk's, a port's, a rack's or a device's, whichever fits first."""
    with monitor.batch() as batch:
        by, reason = typed_line("the name", by, MAX_NAME_CHARS), typed_line("the reason", reason, MAX_NOTE_CHARS)
        if ends_at <= max(starts_at, batch.now):
            raise InputError("a window must end in the future, and after it starts")
        if ends_at - starts_at > LONGEST_WINDOW:
            raise InputError(f"a window lasts at most {LONGEST_WINDOW.days} days: for longer, change the links' stage")
        finder = ScopeFinder(batch.connection)
        scopes = (*map(finder.find, names), *map(finder.rack, racks), *map(finder.trunk, trunks))
        if not (link_ids := {link_id for scope in scopes for link_id in _link_ids(batch.connection, scope)}):
            raise InputError(
                "no link runs there" if scopes else "name the links, racks, hosts or trunks to be worked on"
            )
        window = windows.open_window(batch.connection, link_ids, starts_at, ends_at, by, reason)
        batch.touch(link_ids)
        return _report(batch.connection, window, batch.settings.alerts, batch.now)


def end_maintenance(monitor: Monitor, window_id: int) -> WindowReport:
    """Ends a window now, or cancels one that has not begun."""
    with monitor.batch() as batch:
        if 0 < window_id <= MAX_ID:
            batch.touch(windows.end_window(batch.connection, window_id, batch.now))
            if window := windows.get_window(batch.connection, window_id):
                return _report(batch.connection, window, batch.settings.alerts, batch.now)
        raise InputError(f"there is no maintenance window {window_id}")


def maintenance_windows(monitor: Monitor, past: bool = False) -> list[WindowReport]:
    """Lists the windows that are active or still to come, and with `past`, those that have ended too."""
    now = monitor.clock()
    with monitor.database.read() as connection:
        listed = windows.list_windows(connection, None if past else now)
        return [_report(connection, window, monitor.settings.alerts, now) for window in listed]


def _link_ids(connection: Connection, scope: Scope) -> set[int]:
    # A rack's scope also lists its links' trunks, which may carry other racks' links.
    in_trunks = [] if scope.racks else links_in_trunks(connection, scope.trunks)
    return {link.id for link in (*scope.links, *in_trunks)}


def _report(connection: Connection, window: MaintenanceWindow, settings: AlertSettings, now: datetime) -> WindowReport:
    links = window_links(connection, window.id)
    return WindowReport(
        id=window.id,
        state="ended" if window.ends_at <= now else "active" if window.covers(now) else "scheduled",
        starts_at=window.starts_at,
        ends_at=window.ends_at,
        by=window.opened_by,
        reason=window.reason,
        links=[name for name, _ in links],
        down=[name for name, is_down in links if is_down],
        will_page=sorted(_paging_at_end(connection, window, settings, now), key=str.casefold),
    )


def _paging_at_end(
    connection: Connection, window: MaintenanceWindow, settings: AlertSettings, now: datetime
) -> Iterator[str]:
    if not window.starts_at <= now <= window.ends_at:
        return
    link_ids = windows.window_link_ids(connection, [window.id])
    link_ids -= windows.windows_by_link(connection, link_ids, window.ends_at, window.ends_at).keys()
    members = {each.link_id: each for incident in open_incidents(connection, link_ids) for each in incident.present}
    for facts in load_facts(connection, link_ids, now, timedelta()):
        assessment = facts.assessment
        if not (assessment.since and assessment.since < window.starts_at):
            assessment = replace(assessment, conditions=tuple(set(assessment.conditions).difference(_CAUSED_BY_WORK)))
        trouble = present_trouble(replace(facts, assessment=assessment), settings)
        if trouble and would_page(trouble, members.get(facts.link.id)):
            yield facts.link.name
