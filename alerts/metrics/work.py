"""What people have to act on: incidents, their delivery, and campaigns."""

from datetime import datetime, tzinfo

from sqlalchemy import Connection

from alerts.incidents.settings import AlertSettings
from alerts.metrics.catalog import Metric, Samples
from alerts.render.campaigns import describe_title
from alerts.render.pages import incident_page
from alerts.render.paths import link_path
from baseline_store.campaigns.records import count_campaigns, open_campaigns
from baseline_store.delivery.backlog import backlogs
from baseline_store.incidents.records import alerting_incidents, count_incidents
from baseline_store.incidents.review import count_unreviewed
from detector.model.campaigns import CampaignState
from detector.model.incidents import IncidentState, Urgency


def incident_samples(connection: Connection, settings: AlertSettings, now: datetime, zone: tzinfo) -> Samples:
    counts = count_incidents(connection)
    for state in (IncidentState.PENDING, IncidentState.OPEN, IncidentState.ACKNOWLEDGED):
        for urgency in Urgency:
            yield Metric.INCIDENTS.of(counts.get((state, urgency), 0), state, urgency)
    shown = alerting_incidents(connection, settings.series_cap)
    for incident in shown:
        number, url = str(incident.id), settings.public_url.rstrip("/") + link_path(incident.link)
        labels = number, incident.kind, incident.urgency, incident.link, str(incident.escalations)
        yield Metric.INCIDENT_LINKS.of(len(incident.present), *labels)
        page, suspect, hosts = incident_page(incident, zone), incident.suspected_part, ",".join(incident.drain_hosts)
        yield Metric.INCIDENT_INFO.of(
            1, number, incident.state, page.title, page.text, url, suspect.part, suspect.name, hosts
        )
    told = sum(count for (state, _), count in counts.items() if state is not IncidentState.PENDING)
    yield Metric.OMITTED.of(max(0, told - len(shown)), "incidents")
    yield Metric.REVIEW_BACKLOG.of(count_unreviewed(connection))
    for backlog in backlogs(connection):
        yield Metric.OUTBOX_NOTICES.of(backlog.queued, backlog.receiver)
        yield Metric.OUTBOX_OLDEST_AGE.of((now - (backlog.oldest_at or now)).total_seconds(), backlog.receiver)
        yield Metric.OUTBOX_PAGE_AGE.of((now - (backlog.oldest_page_at or now)).total_seconds(), backlog.receiver)
        yield Metric.OUTBOX_FAILING.of(backlog.failing, backlog.receiver)
        yield Metric.OUTBOX_REFUSED.of(backlog.refused_pages, backlog.receiver, Urgency.PAGE)
        yield Metric.OUTBOX_REFUSED.of(backlog.refused - backlog.refused_pages, backlog.receiver, Urgency.TICKET)


def campaign_samples(connection: Connection, settings: AlertSettings, now: datetime) -> Samples:
    by_state, opened = count_campaigns(connection), open_campaigns(connection)
    for state in CampaignState:
        yield Metric.CAMPAIGNS.of(by_state.get(state, 0), state)
    for campaign, progress in opened[: settings.series_cap]:
        finished, labels = progress.done + progress.skipped, (str(campaign.id), describe_title(campaign))
        yield Metric.CAMPAIGN_PROGRESS.of(finished / max(1, finished + progress.left), *labels)
        yield Metric.CAMPAIGN_OVERDUE.of(campaign.is_overdue(now), *labels)
    yield Metric.OMITTED.of(len(opened[settings.series_cap :]), "campaigns")
