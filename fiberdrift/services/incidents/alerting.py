"""The periodic jobs that turn assessments into incidents, and deliver them."""

from contextlib import ExitStack, closing
from threading import Lock
from typing import TYPE_CHECKING

import msgspec

from alerts.incidents.step import run_step
from alerts.notify.delivery import Sink, deliver_to
from alerts.render.campaigns import describe_title
from alerts.render.notices import ended_notice, overdue_notice
from baseline_store.campaigns.records import open_campaigns
from baseline_store.incidents.outbox import add_notices, campaign_notices
from baseline_store.incidents.records import claim_incidents
from baseline_store.incidents.review import has_window_ended, is_review_due
from baseline_store.stream.heartbeat import read_heartbeat
from detector.model.deliveries import Notice, subject_of
from detector.model.errors import InputError, ServiceError
from detector.model.incidents import IncidentChange
from fiberdrift.runtime.listen import DEFAULT_LISTEN
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.upkeep.sweep import sweep
from ingest.kafka.broker import ALERTS_TOPIC, Broker

if TYPE_CHECKING:
    from ingest.kafka.producer import Producer


def tick(monitor: Monitor) -> None:
    # Most ticks have nothing to do, and must not take SQLite's write lock to find that out.
    with monitor.database.read() as connection:
        is_due = is_review_due(connection, monitor.clock())
        must_sweep = is_due and has_window_ended(connection, monitor.clock())
    if must_sweep:
        # Otherwise a page would quote an assessment that still has the link in maintenance.
        sweep(monitor)
    while is_due:
        with monitor.database.write() as connection:
            is_due = run_step(connection, monitor.settings.alerts, monitor.clock(), monitor.settings.zone)


def catch_up(monitor: Monitor) -> None:
    """Assesses what is due and updates the incidents, so that a command is right even where no `serve` runs."""
    sweep(monitor)
    tick(monitor)


def notice_overdue_campaigns(monitor: Monitor) -> None:
    """Queues one notice when a campaign is overdue, and one more when it has closed."""
    now, zone = monitor.clock(), monitor.settings.zone
    with monitor.database.read() as connection:
        running, written = open_campaigns(connection), campaign_notices(connection)
    notices = [
        overdue_notice(campaign.id, describe_title(campaign), campaign.due_at.astimezone(zone), progress.left, now)
        for campaign, progress in running
        if campaign.is_overdue(now) and campaign.due_at
    ]
    open_ids, written_ids = {campaign.id for campaign, _ in running}, {each.id for each in written}
    overdue = (each for each in written if each.event is IncidentChange.OVERDUE)
    notices += (ended_notice(each, now) for each in overdue if each.campaign not in open_ids)
    notices = [each for each in notices if each.id not in written_ids]
    if notices:
        with monitor.database.write() as connection:
            claim_incidents(connection)
            add_notices(connection, notices)


def deliver(monitor: Monitor) -> None:
    """Sends the due notices to the webhook and the topic, and returns once none is due or on its way."""
    from alerts.notify.webhook import Webhook

    settings = monitor.settings.alerts
    with ExitStack() as stack:
        sinks: list[Sink] = []
        if settings.webhook_url or settings.webhook_url_file:
            sinks.append(Webhook(settings))
        if broker := monitor.settings.kafka_broker:
            sinks.append(stack.enter_context(closing(_Topic(broker))))
        deliver_to(sinks, monitor.database, public_url(monitor), monitor.clock)


def public_url(monitor: Monitor) -> str:
    """The pages' address: the setting, or else the one in `serve`'s last heartbeat, or else the default."""
    if url := monitor.settings.alerts.public_url:
        return url.rstrip("/")
    with monitor.database.read() as connection:
        beat = read_heartbeat(connection)
    return beat.url if beat else f"http://{DEFAULT_LISTEN}"


class _Topic:
    """Publishes notices to the alerts topic. It connects only when there is something to send."""

    name = "topic"

    def __init__(self, broker: Broker) -> None:
        self._broker, self._connecting = broker, Lock()
        self._producer: Producer | None = None

    def wants(self, notice: Notice) -> bool:
        return True

    def send(self, notice: Notice) -> None:
        from ingest.kafka.producer import Producer

        try:
            with self._connecting:
                self._producer = self._producer or Producer(self._broker)
            self._producer.publish([(ALERTS_TOPIC, subject_of(notice), msgspec.json.encode(notice))])
        except InputError as error:
            raise ServiceError(str(error)) from error

    def close(self) -> None:
        if self._producer:
            self._producer.close()
