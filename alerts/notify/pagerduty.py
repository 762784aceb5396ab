"""Notices as events of PagerDuty's Events API v2.

A trigger on an open alert neither changes its severity nor wakes anyone who has acknowledged it. So each escalation
or easing raises an alert of its own, and only then resolves the one before. Posting any of these twice does no harm.
"""

from detector.model.deliveries import Notice
from detector.model.incidents import IncidentChange, Urgency

_MAX_SUMMARY_CHARS = 1024
_SEVERITIES = {Urgency.PAGE: "critical", Urgency.TICKET: "warning"}


def pagerduty_events(notice: Notice, routing_key: str, with_tickets: bool) -> list[dict[str, object]]:
    """Returns the notice's events, in the order in which they must be posted."""

    def event(action: str, alert_id: str) -> dict[str, object]:
        return {"routing_key": routing_key, "event_action": action, "dedup_key": alert_id}

    if notice.event is IncidentChange.ACKNOWLEDGED:
        return [event("acknowledge", each) for each in notice.alert_ids[-1:]]
    if notice.event is IncidentChange.RESOLVED:
        # An earlier alert is still open if the notice that replaced it was refused or dismissed.
        return [event("resolve", each) for each in reversed(notice.alert_ids)]
    replaced = [event("resolve", each) for each in notice.alert_ids[-2:-1]]
    if notice.severity is Urgency.TICKET and not with_tickets:
        return replaced
    return [event("trigger", notice.id) | _details(notice), *replaced]


def _details(notice: Notice) -> dict[str, object]:
    links = (("Details", notice.url), ("Plot", notice.plot_url))
    # A phone shows the summary alone, and the title says only where.
    summary = ": ".join([notice.title, *notice.text.splitlines()[:1]])
    return {
        "payload": {
            "summary": summary[:_MAX_SUMMARY_CHARS],
            "source": (notice.suspected_part and notice.suspected_part.name) or "fiberdrift",
            "severity": _SEVERITIES[notice.severity],
            "timestamp": notice.at,
            "class": notice.kind,
            "custom_details": {
                "text": notice.text,
                "incident": notice.incident,
                "links": notice.links,
                "drain_hosts": notice.drain_hosts,
            },
        },
        "client": "fiberdrift",
        "client_url": notice.url,
        "links": [{"href": url, "text": label} for label, url in links if url],
    }
