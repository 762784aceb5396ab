"""The shipped Prometheus and Alertmanager files, checked by their own tools."""

import re
import subprocess
from datetime import UTC, datetime, timedelta

import httpx
import pytest
import yaml

from alerts.metrics.catalog import Metric
from detector.model.incidents import IncidentKind
from tests.support.alerting import ALERTMANAGER, PROMETHEUS, alertmanager_config, messages, prometheus_config
from tests.support.processes import eventually, program
from tests.support.servers import Alertmanager
from tests.support.shared import ROOT

RULES = [
    rule
    for path in PROMETHEUS.glob("rules/*.yml")
    for group in yaml.safe_load(path.read_text())["groups"]
    for rule in group["rules"]
]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}


def run(tool, *arguments):
    path = program(tool, package="Prometheus and Alertmanager (Debian: prometheus, prometheus-alertmanager)")
    done = subprocess.run([path, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_promtool_accepts_the_configuration_and_passes_the_cases(tmp_path):
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(prometheus_config(tmp_path, 9464, 9093)))
    assert "2 rule files found" in run("promtool", "check", "config", tmp_path / "prometheus.yml")
    run("promtool", "test", "rules", *PROMETHEUS.glob("tests/*.yml"))


def test_every_alert_fires_in_a_case_and_has_a_runbook_section():
    runbook = (ROOT / "docs/runbook.md").read_text()
    sections = {part.partition("\n")[0].lower().replace(" ", "-"): part for part in runbook.split("\n## ")}
    anchors = {
        case["alertname"]: case["exp_alerts"][0]["exp_annotations"]["runbook"].removeprefix("docs/runbook.md#")
        for path in PROMETHEUS.glob("tests/*.yml")
        for test in yaml.safe_load(path.read_text())["tests"]
        for case in test["alert_rule_test"]
        if case.get("exp_alerts")
    }
    assert anchors.keys() == ALERTS.keys()
    assert [name for name, anchor in anchors.items() if f"`{name}`" not in sections.get(anchor, "")] == []


def test_the_rules_cover_every_kind_of_incident_and_name_only_real_metrics():
    expressions = " ".join(rule["expr"] for rule in RULES)
    assert sorted(re.findall(r'kind="(\w+)"', expressions)) == sorted(IncidentKind)
    assert set(re.findall(r"fiberdrift_\w+", expressions)) <= {metric.series for metric in Metric}


@pytest.mark.parametrize(
    ("labels", "receiver"),
    [
        ("severity=page incident=4", "pager,chat"),
        ("severity=page", "pager,chat"),
        ("severity=ticket incident=4", "chat"),
    ],
)
def test_amtool_accepts_the_configuration_and_routes_by_severity(labels, receiver):
    path = ALERTMANAGER / "alertmanager.yml"
    run("amtool", "check-config", path)
    assert run("amtool", "config", "routes", "test", f"--config.file={path}", *labels.split()).strip() == receiver


def alert(name, severity, ended=False, **labels):
    ends_at = datetime.now(UTC) + timedelta(hours=0 if ended else 1)
    labels |= {"alertname": f"Fiberdrift{name}", "severity": severity}
    return {
        "labels": labels,
        "annotations": {"summary": name, "description": f"{name}."},
        "endsAt": ends_at.isoformat(),
    }


def test_alertmanager_inhibits_what_a_page_explains_and_words_each_change_once(tmp_path, webhook):
    with Alertmanager(tmp_path, alertmanager_config(tmp_path, webhook.url)) as alertmanager:
        url = f"{alertmanager.url}/api/v2/alerts"
        sources = [alert("WorkersStalled", "page"), alert("OverBudget", "page", incident="1")]
        targets = [alert("StaleFeed", "ticket"), *(alert("Drift", "ticket", incident=number) for number in "12")]
        httpx.post(url, json=sources + targets).raise_for_status()
        eventually(lambda: len(messages(webhook)) >= 3)
        escalation = [alert("OverBudget", "page", ended=True, incident="1"), alert("LinkDown", "page", incident="1")]
        httpx.post(url, json=escalation).raise_for_status()
        eventually(lambda: len(messages(webhook)) >= 4)
        left_down = {"incident": "1", "escalations": "2"}
        again = [alert("LinkDown", "page", ended=True, incident="1"), alert("LinkDown", "page", **left_down)]
        httpx.post(url, json=again).raise_for_status()
        eventually(lambda: len(messages(webhook)) >= 5)
        easing = [alert("LinkDown", "page", ended=True, **left_down), alert("Drift", "ticket", incident="1")]
        httpx.post(url, json=easing).raise_for_status()
        eventually(lambda: len(messages(webhook)) >= 6)
    assert sorted((each["title"], each["text"]) for each in messages(webhook)) == [
        ("Page, incident 1: LinkDown", "LinkDown."),
        ("Page, incident 1: LinkDown", "LinkDown."),
        ("Page, incident 1: OverBudget", "OverBudget."),
        ("Page: WorkersStalled", "WorkersStalled."),
        ("Ticket, incident 1: Drift", "Drift."),
        ("Ticket, incident 2: Drift", "Drift."),
    ]


def test_messages_that_are_worded_at_the_same_moment_stay_whole(tmp_path, webhook):
    severities = {str(number): ("page", "ticket")[number % 2] for number in range(200)}
    with Alertmanager(tmp_path, alertmanager_config(tmp_path, webhook.url)) as alertmanager:
        alerts = [alert("Drift", severity, incident=number) for number, severity in severities.items()]
        httpx.post(f"{alertmanager.url}/api/v2/alerts", json=alerts).raise_for_status()
        eventually(lambda: len({each["title"] for each in messages(webhook)}) >= len(alerts))
    expected = {f"{severity.title()}, incident {number}: Drift" for number, severity in severities.items()}
    assert {each["title"] for each in messages(webhook)} == expected
