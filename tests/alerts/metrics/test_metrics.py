import subprocess
from datetime import timedelta

from prometheus_client.parser import text_string_to_metric_families

from alerts.metrics import render_metrics
from alerts.metrics.catalog import Metric
from baseline_store.campaigns.records import open_campaigns
from baseline_store.samples.unused_polls import save_unused_polls
from baseline_store.stream.heartbeat import save_sources
from baseline_store.stream.offsets import save_lag
from baseline_store.stream.tallies import Tally, add_to_tallies
from detector.model.assessment import Cause, State
from detector.model.campaigns import CampaignScope
from detector.model.unused_polls import PollProblem, UnusedPolls
from fiberdrift.services.campaigns.running.actions import start_campaign
from fiberdrift.services.incidents.alerting import deliver, notice_overdue_campaigns
from tests.support.processes import program
from tests.support.site import metric
from tests.support.timeline import with_alert_settings

AWKWARD = 'R1 "a\\b" {{ x }} ↔'


def render(monitor):
    return render_metrics(monitor.database, monitor.settings.alerts, monitor.clock())


def samples(monitor):
    return [each for family in text_string_to_metric_families(render(monitor).decode()) for each in family.samples]


def labelled(all_samples, name, label):
    return {each.labels[label]: each.value for each in all_samples if each.name == f"fiberdrift_{name}"}


def test_every_metric_is_scraped_and_passes_promtool(any_line, webhook):
    line, now = any_line, any_line.clock()
    line.cable(AWKWARD, "fine", rack=AWKWARD)
    start_campaign(line.monitor, CampaignScope(links=("fine",)), title=AWKWARD)
    finding = line.finding(reflectance_db=-31, reflectance_change_db=14)
    figures = {"budget_left_db": 0.3, "errors_per_hour": 1800, "raw_ber": 1e-6, "light_loss_db": 0.8}
    line.see([AWKWARD], "drift", finding, cause=Cause.FIBER, baseline_at=now, days_left=(2, 9), **figures)
    line.see("fine", baseline_at=now - timedelta(days=400))
    with line.monitor.database.write() as connection:
        add_to_tallies(connection, {(tally, "ok"): 2 for tally in Tally} | {(Tally.COMPARISONS, "drift"): 3}, now)
        save_sources(connection, [{"collector": "gpu-1", "source": AWKWARD, "at": now, "error": "refused"}])
        save_unused_polls(
            connection,
            [UnusedPolls(device=AWKWARD, source="sysfs", problem=PollProblem.AHEAD, first_at=now, last_at=now)],
            [],
        )
        save_lag(connection, {"traces": 7}, now)
    webhook.status = 500
    deliver(with_alert_settings(line.monitor, webhook_url=webhook.url))
    line.clock.advance(seconds=30)

    promtool = program("promtool", package="Prometheus (Debian: prometheus)")
    check = subprocess.run([promtool, "check", "metrics"], input=render(line.monitor), capture_output=True, check=False)
    assert (check.returncode, check.stderr) == (0, b"")
    scraped = samples(line.monitor)
    assert {(each.name, *sorted(each.labels)) for each in scraped} == {
        (each.series, *sorted(each.labels)) for each in Metric
    }
    for name, value in {
        "link_added_loss_decibels": 0.82,
        "link_fault_distance_meters": 42.3,
        "link_reflectance_decibels": -31,
        "link_margin_decibels": 0.3,
        "link_errors_per_second": 0.5,
        "link_trace_age_seconds": 30,
    }.items():
        assert labelled(scraped, name, "link") == {AWKWARD: value}
    for name, value in {
        "traces_compared_total": 5,
        "links": 2,
        "links_retest_overdue": 1,
        "baseline_coverage_ratio": 1,
        "oldest_trace_age_seconds": 400 * 86400 + 30,
        "source_up": 0,
        "consumer_lag_messages": 7,
        "outbox_notices": 1,
        "outbox_failing_notices": 1,
        "unheard_devices": 1,
        "outbox_oldest_age_seconds": 30,
    }.items():
        assert metric(scraped, f"fiberdrift_{name}") == value, name
    assert labelled(scraped, "rack_links", "state") == {"degraded": 1, "healthy": 1}


def test_a_links_values_show_before_the_incident_step_runs(line):
    line.cable("a")
    with line.monitor.database.write() as connection:
        line.store(connection, ["a"], "drift", line.finding())
    scraped = samples(line.monitor)
    assert labelled(scraped, "link_added_loss_decibels", "link") == {"a": 0.82}
    assert metric(scraped, "fiberdrift_links_awaiting_review") == 1


def test_the_alerts_labels_change_with_every_notice_and_only_then(line):
    def alert():
        return [each.labels for each in samples(line.monitor) if each.name == "fiberdrift_incident_links"]

    assert line.see("a", "port_down") + line.wait(minutes=30) == ["opened 1 page down"]
    (first,) = alert()
    for escalations in "12":
        before = alert()
        line.see("a")
        line.window("a", hours=1)
        assert line.see("a", "port_down") + line.wait(minutes=59) == []
        assert alert() == before
        assert line.wait(minutes=1) == ["escalated 1 page down"]
        assert alert() == [first | {"escalations": escalations}] != before


def test_at_the_cap_the_worst_stay_and_the_rest_are_counted(any_line):
    line = any_line
    for name in ("unknown", "healthy", "ticket-1", "ticket-2", "broken"):
        line.cable(name, rack=f"rack of {name}")
    line.see("unknown", "no_baseline", state=State.UNKNOWN)
    line.see("healthy")
    line.see("ticket-1 ticket-2", "drift", line.finding())
    line.see("broken", "break", line.finding(None), state=State.DOWN)
    scraped = samples(with_alert_settings(line.monitor, series_cap=2))
    assert labelled(scraped, "link_state", "link").keys() == {"broken", "ticket-1"}
    assert labelled(scraped, "incident_links", "link").keys() == {"broken", "ticket-1", "ticket-2"}
    assert labelled(scraped, "rack_links", "rack").keys() == {"rack of broken", "rack of ticket-1"}
    assert labelled(scraped, "series_omitted", "of") == {
        "links": 2,
        "racks": 3,
        "incidents": 0,
        "sources": 0,
        "devices": 0,
        "campaigns": 0,
    }
    assert metric(scraped, "fiberdrift_links") == 5


def test_a_page_has_its_series_whatever_came_before(line):
    line.see("ticket-1 ticket-2 ticket-3", "drift", line.finding())
    line.see("storm-1 storm-2 storm-3", "break", line.finding(None))
    line.see("last", "break", line.finding(None))
    scraped = samples(with_alert_settings(line.monitor, series_cap=2))
    pages = {"storm-1", "storm-2", "storm-3", "last"}
    assert labelled(scraped, "incident_links", "link").keys() == pages | {"ticket-1", "ticket-2"}
    assert labelled(scraped, "series_omitted", "of")["incidents"] == 1


def test_an_overdue_campaign_shows_in_the_scrape_and_leaves_one_notice(line):
    line.cable("a")
    start_campaign(line.monitor, CampaignScope(links=("a",)), title="Quarterly")
    with line.monitor.database.read() as connection:
        due_at = open_campaigns(connection)[0][0].due_at
    for hours, overdue in [(-1, 0), (1, 1), (24, 1)]:
        line.clock.now = due_at + timedelta(hours=hours)
        notice_overdue_campaigns(line.monitor)
        assert labelled(samples(line.monitor), "campaign_overdue", "name") == {"Quarterly": overdue}
        assert [(each.event, each.severity, each.title) for each in line.notices()] == [
            ("overdue", "ticket", "Quarterly")
        ] * overdue
