"""Prometheus and Alertmanager on the shipped files, with only addresses, paths and intervals swapped."""

import json
from contextlib import contextmanager

import yaml

from tests.support.servers import Alertmanager, Prometheus
from tests.support.shared import ROOT

PROMETHEUS = ROOT / "deploy/prometheus"
ALERTMANAGER = ROOT / "deploy/alertmanager"
GRAFANA = ROOT / "deploy/grafana"
OR_ZERO = " or on () vector(0)"
TOKEN = "a-token-for-the-tests-only"


def prometheus_config(folder, serve_port, alertmanager_port=None):
    config = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
    config["global"] = dict.fromkeys(config["global"], "500ms")
    config["rule_files"] = [str(PROMETHEUS / pattern) for pattern in config["rule_files"]]
    managers = [f"127.0.0.1:{alertmanager_port}"] if alertmanager_port else []
    config["alerting"]["alertmanagers"][0]["static_configs"][0]["targets"] = managers
    (job,) = config["scrape_configs"]
    job["static_configs"][0]["targets"] = [f"127.0.0.1:{serve_port}"]
    (folder / "token").write_text(f"{TOKEN}\n")
    job["authorization"]["credentials_file"] = str(folder / "token")
    return config


def alertmanager_config(folder, webhook_url):
    config = yaml.safe_load((ALERTMANAGER / "alertmanager.yml").read_text())
    config["templates"] = [str(ALERTMANAGER / name) for name in config["templates"]]
    config["route"] |= {"group_wait": "200ms", "group_interval": "1s"}
    (folder / "webhook_url").write_text(f"{webhook_url}\n")
    for receiver in config["receivers"]:
        for slack in receiver.get("slack_configs", ()):
            slack["api_url_file"] = str(folder / "webhook_url")
    return config


@contextmanager
def alerting_stack(folder, serve_port, webhook):
    """Start it before `serve`: Prometheus takes five seconds to find its targets, however ready they are."""
    with (
        Alertmanager(folder, alertmanager_config(folder, webhook.url)) as alertmanager,
        Prometheus(folder, prometheus_config(folder, serve_port, alertmanager.port)) as prometheus,
    ):
        yield prometheus


def messages(webhook):
    """What Alertmanager has posted."""
    return [body["attachments"][0] for body in webhook.received if "attachments" in body]


def dashboards():
    return [json.loads(path.read_text()) for path in sorted(GRAFANA.glob("dashboards/*.json"))]


def panel_queries():
    """As the panel's title and its query."""
    panels = (panel for dashboard in dashboards() for panel in dashboard["panels"])
    return [(panel["title"], target) for panel in panels for target in panel["targets"]]


def kafka_only_queries():
    return [target["expr"].removesuffix(OR_ZERO) for _, target in panel_queries() if target["expr"].endswith(OR_ZERO)]
