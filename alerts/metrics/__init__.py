"""The scrape. It is read from SQL, so every server gives the same answer and a rebalance leaves no stale series."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from itertools import chain

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from alerts.incidents.settings import AlertSettings
from alerts.metrics.catalog import Metric
from alerts.metrics.fleet import fleet_samples
from alerts.metrics.pipeline import pipeline_samples
from alerts.metrics.work import campaign_samples, incident_samples
from baseline_store.db.database import Database
from detector.model.monitor_faults import MonitorFault

_Family = CounterMetricFamily | GaugeMetricFamily
_FAMILIES: dict[str, type[_Family]] = {"counter": CounterMetricFamily, "gauge": GaugeMetricFamily}


def render_metrics(
    database: Database,
    settings: AlertSettings,
    now: datetime,
    faults: Collection[MonitorFault] = (),
    zone: tzinfo = UTC,
) -> bytes:
    """Returns the scrape. The server passes in `faults`, since a database that takes no writes cannot record them."""
    families = {each: _FAMILIES[each.type](each.series, each.help, labels=each.labels) for each in Metric}
    for fault in MonitorFault:
        families[Metric.MONITOR_FAULT].add_metric([fault], fault in faults)
    with database.read() as connection:
        for metric, labels, value in chain(
            fleet_samples(connection, settings, now),
            incident_samples(connection, settings, now, zone),
            campaign_samples(connection, settings, now),
            pipeline_samples(connection, settings, now),
        ):
            if value is not None:
                families[metric].add_metric(labels, value)
    return generate_latest(_Scrape([family for family in families.values() if family.samples]))


@dataclass(frozen=True)
class _Scrape(Collector):
    families: list[_Family]

    def collect(self) -> list[_Family]:
        return self.families
