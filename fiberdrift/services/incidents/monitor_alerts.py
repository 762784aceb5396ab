"""Telling the webhook of the monitor's own faults, for a site that has no Prometheus.

These notices bypass the outbox, and what was told is kept in memory, since the database may be what has failed.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

from msgspec.structs import replace
from sqlalchemy import Connection

from alerts.notify.delivery import NoticeRefused, ReceiverBusy
from alerts.render.notices import ended_notice, monitor_notice
from baseline_store.delivery.backlog import backlogs
from baseline_store.samples.unused_polls import unheard_devices
from baseline_store.status.totals import link_groups
from baseline_store.stream.rejects import count_gaps
from detector.model.assessment import Condition
from detector.model.deliveries import Notice
from detector.model.errors import ServiceError
from detector.model.incidents import Urgency
from detector.model.links import Stage
from detector.model.monitor_faults import MonitorWarning
from fiberdrift.runtime.monitor import Monitor, MonitorAlert
from fiberdrift.services.incidents.alerting import public_url
from fiberdrift.services.upkeep.self_check import monitor_faults

_CONFIRM = timedelta(minutes=1)
"""A fault must last this long, and stay away this long, so that one failed write wakes nobody."""
_OF_FEEDS = (MonitorWarning.STALE_FEED, MonitorWarning.UNUSED_POLLS)
_CONFIRM_FEEDS = timedelta(minutes=10)
"""A feed's fault must last this long, since a restarted host or an upgraded collector is back by then."""


def tell_monitor_faults(monitor: Monitor) -> None:
    """Posts each lasting fault of the monitor, and its end. A failed post is repeated next run, with the same id."""
    settings, status, now = monitor.settings.alerts, monitor.job_status, monitor.clock()
    if not (settings.webhook_url or settings.webhook_url_file):
        return
    for notice in _present_faults(monitor):
        status.alerts.setdefault(notice.kind, MonitorAlert(notice, now)).seen_at = now
    if status.webhook_paused_until and now < status.webhook_paused_until:
        return
    for kind, alert in list(status.alerts.items()):
        if not alert.is_told and alert.seen_at - alert.notice.at >= (_CONFIRM_FEEDS if kind in _OF_FEEDS else _CONFIRM):
            _post(monitor, replace(alert.notice, at=now))
            alert.is_told = True
        if now - alert.seen_at >= _CONFIRM:
            if alert.is_told:
                _post(monitor, ended_notice(alert.notice, now))
            del status.alerts[kind]


def _post(monitor: Monitor, notice: Notice) -> None:
    from alerts.notify.webhook import Webhook

    now, webhook = monitor.clock(), Webhook(monitor.settings.alerts)
    try:
        # A refused notice is dropped, since the receiver would refuse it every time.
        with suppress(NoticeRefused):
            if webhook.wants(notice):
                webhook.send(notice.addressed(public_url(monitor)))
    except ReceiverBusy as error:
        monitor.job_status.webhook_paused_until = now + error.wait
        raise


def _present_faults(monitor: Monitor) -> Iterator[Notice]:
    # While the database cannot be read, the heartbeat fails, and that is reported without reading it.
    for each in monitor_faults(monitor):
        yield monitor_notice(each.fault, Urgency.PAGE, monitor.clock())
    with suppress(ServiceError), monitor.database.read() as connection:
        for kind, count in _counts(connection, monitor).items():
            if count:
                urgency = Urgency.PAGE if kind is MonitorWarning.PAGE_REFUSED else Urgency.TICKET
                yield monitor_notice(kind, urgency, monitor.clock(), count)


def _counts(connection: Connection, monitor: Monitor) -> dict[MonitorWarning, int]:
    """How many cases there are of each warning. The last three match the Prometheus rules for stopped or lost input."""
    now, owed = monitor.clock(), backlogs(connection)
    serving = (group for group in link_groups(connection, now) if group.stage == Stage.IN_SERVICE)
    stale = (group for group in serving if Condition.STALE_FEED in group.conditions)
    return {
        MonitorWarning.PAGE_REFUSED: sum(each.refused_pages for each in owed),
        MonitorWarning.TICKET_REFUSED: sum(each.refused - each.refused_pages for each in owed),
        MonitorWarning.STALE_FEED: sum(
            group.links for group in stale if Condition.REFUSED_POLLS not in group.conditions
        ),
        MonitorWarning.UNUSED_POLLS: len(unheard_devices(connection, now, monitor.settings.alerts.unmapped_devices)),
        MonitorWarning.INPUT_GAP: count_gaps(connection),
    }
