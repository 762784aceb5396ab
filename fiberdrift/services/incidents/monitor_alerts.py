"""Telling the webhook of the monitor's own faults, for a site that has no Prometheus.

These notices bypass the outbox, and what was told is kept in memory, since the database may be what has failed.
"""

from contextlib import suppress
from datetime import timedelta

from sqlalchemy import Connection

from alerts.notify.delivery import NoticeRefused, ReceiverBusy
from alerts.render.monitor import FAULT_SUMMARIES, describe_monitor_count
from alerts.render.notices import monitor_notice
from baseline_store.delivery.backlog import backlogs
from baseline_store.samples.unused_polls import unheard_devices
from baseline_store.status.totals import link_groups
from baseline_store.stream.rejects import count_gaps
from detector.model.assessment import Condition
from detector.model.errors import ServiceError
from detector.model.incidents import IncidentChange, Urgency
from detector.model.links import Stage
from fiberdrift.runtime.monitor import Monitor, MonitorAlert
from fiberdrift.services.incidents.alerting import public_url
from fiberdrift.services.upkeep.self_check import monitor_faults

_CONFIRM = timedelta(minutes=1)
"""A fault must last this long, and stay away this long, so that one failed write wakes nobody."""
_OF_FEEDS = ("stale_feed", "unused_polls")
_CONFIRM_FEEDS = timedelta(minutes=10)
"""A host that restarts, or a collector that is upgraded, is back by then."""


def tell_monitor_faults(monitor: Monitor) -> None:
    """A job of `serve`. A post that fails is made again on its next run, with the same id."""
    settings, status, now = monitor.settings.alerts, monitor.job_status, monitor.clock()
    if not (settings.webhook_url or settings.webhook_url_file):
        return
    for kind, alert in _present_alerts(monitor).items():
        status.alerts.setdefault(kind, alert).seen_at = now
    if status.webhook_paused_until and now < status.webhook_paused_until:
        return
    for kind, alert in list(status.alerts.items()):
        has_ended = now - alert.seen_at >= _CONFIRM
        if not alert.is_told and alert.seen_at - alert.since >= (_CONFIRM_FEEDS if kind in _OF_FEEDS else _CONFIRM):
            _post(monitor, kind, alert, IncidentChange.OPENED)
            alert.is_told = True
        if has_ended:
            if alert.is_told:
                _post(monitor, kind, alert, IncidentChange.RESOLVED)
            del status.alerts[kind]


def _post(monitor: Monitor, kind: str, alert: MonitorAlert, event: IncidentChange) -> None:
    from alerts.notify.webhook import Webhook

    now, webhook = monitor.clock(), Webhook(monitor.settings.alerts)
    notice = monitor_notice(kind, event, alert.urgency, alert.summary, alert.advice, alert.since, now)
    try:
        # A receiver that refuses this one too would refuse it every time.
        with suppress(NoticeRefused):
            if webhook.wants(notice):
                webhook.send(notice.addressed(public_url(monitor)))
    except ReceiverBusy as error:
        monitor.job_status.webhook_paused_until = now + error.wait
        raise


def _present_alerts(monitor: Monitor) -> dict[str, MonitorAlert]:
    now, found = monitor.clock(), {}
    # While the database cannot be read, the heartbeat fails, and that is reported without reading it.
    for each in monitor_faults(monitor):
        advice = "No link can page until that is mended. `fiberdrift doctor` gives the cause."
        found[each.fault.value] = MonitorAlert(Urgency.PAGE, FAULT_SUMMARIES[each.fault], advice, now, now)
    with suppress(ServiceError), monitor.database.read() as connection:
        for kind, count in _counts(connection, monitor).items():
            if count:
                summary, advice = describe_monitor_count(kind, count)
                urgency = Urgency.PAGE if kind == "page_refused" else Urgency.TICKET
                found[kind] = MonitorAlert(urgency, summary, advice, now, now)
    return found


def _counts(connection: Connection, monitor: Monitor) -> dict[str, int]:
    """A count for each kind of alert. The last three match the Prometheus rules for stopped or lost input."""
    now, owed = monitor.clock(), backlogs(connection)
    serving = (group for group in link_groups(connection, now) if group.stage == Stage.IN_SERVICE)
    stale = (group for group in serving if Condition.STALE_FEED in group.conditions)
    return {
        "page_refused": sum(each.refused_pages for each in owed),
        "ticket_refused": sum(each.refused - each.refused_pages for each in owed),
        "stale_feed": sum(group.links for group in stale if Condition.REFUSED_POLLS not in group.conditions),
        "unused_polls": len(unheard_devices(connection, now, monitor.settings.alerts.unmapped_devices)),
        "input_gap": count_gaps(connection),
    }
