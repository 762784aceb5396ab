from datetime import timedelta

import pytest
from msgspec.structs import replace

from alerts.incidents.settings import AlertSettings
from alerts.notify.pagerduty import pagerduty_events
from alerts.render.notices import ended_notice, monitor_notice
from detector.model.campaigns import CampaignScope
from detector.model.incidents import IncidentChange, Urgency
from detector.model.monitor_faults import MonitorFault
from fiberdrift.services.campaigns.running.actions import cancel_campaign, start_campaign
from fiberdrift.services.incidents.alerting import deliver, notice_overdue_campaigns
from tests.support.clock import START
from tests.support.timeline import with_alert_settings

KEY = "0123456789abcdef0123456789abcdef"


def delivered(line, webhook, **more):
    """Each event's action and severity, with its alert numbered in order of appearance."""
    settings = {"webhook_url": webhook.url, "webhook_format": "pagerduty", "pagerduty_routing_key": KEY}
    deliver(with_alert_settings(line.monitor, **settings, **more))
    keys = list(dict.fromkeys(each["dedup_key"] for each in webhook.received))
    assert {each["routing_key"] for each in webhook.received} <= {KEY}
    return [
        f"{each['event_action']} {keys.index(each['dedup_key'])} {each.get('payload', {}).get('severity', '')}".strip()
        for each in webhook.received
    ]


def test_a_page_is_triggered_acknowledged_and_resolved_under_one_key(line, webhook):
    line.see("a", "break", line.finding(None), has_counters=False)
    line.acknowledge()
    assert delivered(line, webhook) == ["trigger 0 critical", "acknowledge 0"]
    line.see("a", retest_at=line.clock.advance(seconds=1), has_counters=False)
    assert delivered(line, webhook)[2:] == ["resolve 0"]
    trigger = webhook.received[0]
    title, (lead, *_) = line.notices()[0].title, line.notices()[0].text.splitlines()
    assert (trigger["payload"]["summary"], trigger["payload"]["source"]) == (f"{title}: {lead}", "a")
    assert trigger["links"][0]["href"].endswith("/incidents/1")


def test_an_escalation_raises_a_new_alert_before_it_resolves_the_acknowledged_one(line, webhook):
    line.see("a", "drift", line.finding())
    line.acknowledge()
    delivered(line, webhook)
    line.see("a", "break", line.finding(None))
    line.acknowledge()
    assert delivered(line, webhook) == [
        *("trigger 0 warning", "acknowledge 0"),
        *("trigger 1 critical", "resolve 0", "acknowledge 1"),
    ]


def test_an_acknowledgement_from_before_the_page_follows_it(line, webhook):
    line.see("a", "errors")
    line.acknowledge()
    line.wait(minutes=2)
    assert delivered(line, webhook) == ["trigger 0 critical", "acknowledge 0"]


def test_a_page_that_eases_wakes_nobody_where_tickets_are_off(line):
    line.see("a", "break", line.finding(None))
    (page,) = line.notices()
    eased = replace(page, id="2", event=IncidentChange.EASED, severity=Urgency.TICKET, alert_ids=(page.id, "2"))
    assert pagerduty_events(eased, KEY, with_tickets=False) == [
        {"routing_key": KEY, "event_action": "resolve", "dedup_key": page.id}
    ]
    assert len(pagerduty_events(replace(page, title="x" * 2000), KEY, True)[0]["payload"]["summary"]) == 1024


def test_an_overdue_campaign_resolves_once_when_it_closes(line, webhook):
    line.cable("a")
    start_campaign(line.monitor, CampaignScope(site=True), due=timedelta(days=1))
    line.wait(days=2)
    notice_overdue_campaigns(line.monitor)
    assert delivered(line, webhook) == ["trigger 0 warning"]
    cancel_campaign(line.monitor, 1, "hall closed")
    for _ in range(2):
        line.wait(minutes=1)
        notice_overdue_campaigns(line.monitor)
        assert delivered(line, webhook) == ["trigger 0 warning", "resolve 0"]


def test_a_fault_of_the_monitor_resolves_its_own_alert():
    notice = monitor_notice(MonitorFault.CANNOT_WRITE, Urgency.PAGE, START)
    opened, resolved = (pagerduty_events(each, KEY, True)[0] for each in (notice, ended_notice(notice, START)))
    assert (resolved["event_action"], resolved["dedup_key"]) == ("resolve", opened["dedup_key"])


def test_the_format_needs_its_key_and_keeps_it_secret():
    settings = {"webhook_format": "pagerduty", "webhook_url": "http://127.0.0.1/"}
    with pytest.raises(ValueError, match="pagerduty_routing_key"):
        AlertSettings(**settings)
    assert KEY not in repr(AlertSettings(**settings, pagerduty_routing_key=KEY))
