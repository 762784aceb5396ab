"""The scrape. It is read from SQL, so every server gives the same answer and a rebalance leaves no stale series."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from alerts.metrics.catalog import Metric, Sample
from alerts.metrics.fleet import fleet_samples
from alerts.metrics.pipeline import pipeline_samples
from alerts.metrics.work import campaign_samples, incident_samples
from alerts.settings import AlertSettings
from baseline_store.database import Database

_SECTIONS = (fleet_samples, incident_samples, campaign_samples, pipeline_samples)


def render_metrics(database: Database, settings: AlertSettings, now: datetime) -> bytes:
    with database.read() as connection:
        samples = [sample for section in _SECTIONS for sample in section(connection, settings, now)]
    return generate_latest(_Scrape(samples))


@dataclass(frozen=True)
class _Scrape(Collector):
    samples: Iterable[Sample]

    def collect(self) -> Iterator[CounterMetricFamily | GaugeMetricFamily]:
        families = {metric: _family(metric) for metric in Metric}
        for metric, labels, value in self.samples:
            if value is not None:
                families[metric].add_metric(labels, value)
        return (family for family in families.values() if family.samples)


def _family(metric: Metric) -> CounterMetricFamily | GaugeMetricFamily:
    spec = metric.value
    family = CounterMetricFamily if spec.type == "counter" else GaugeMetricFamily
    return family(spec.series, spec.help, labels=spec.labels)
