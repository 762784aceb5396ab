"""The monitor's own health."""

from datetime import datetime
from functools import cache
from importlib import metadata

from sqlalchemy import Connection

from alerts.incidents.settings import AlertSettings
from alerts.metrics.catalog import Metric, Samples
from baseline_store.samples.unused_polls import unheard_devices
from baseline_store.stream.heartbeat import source_reports
from baseline_store.stream.offsets import topic_lags
from baseline_store.stream.rejects import count_gaps
from baseline_store.stream.tallies import Tally, read_tallies
from detector.model.errors import RejectKind
from detector.model.findings import Verdict
from detector.model.unused_polls import PollProblem

# A counter that first appears at 1 shows no increase, so the labels that are known start at 0.
_COUNTERS: tuple[tuple[Metric, Tally, tuple[str, ...]], ...] = (
    (Metric.VERDICTS, Tally.COMPARISONS, tuple(Verdict)),
    (Metric.REJECTS, Tally.REJECTS, tuple(RejectKind)),
    (Metric.MESSAGES, Tally.MESSAGES, ()),
    (Metric.REPEATS, Tally.REPEATS, ()),
    (Metric.PORT_SAMPLES, Tally.PORT_SAMPLES, ()),
    (Metric.UNMATCHED, Tally.UNMATCHED, ()),
)


def pipeline_samples(connection: Connection, settings: AlertSettings, now: datetime) -> Samples:
    yield Metric.BUILD_INFO.of(1, _version())
    yield from _tallies(connection, settings.series_cap)
    reports = source_reports(connection)
    for report in reports[: settings.series_cap]:
        yield Metric.SOURCE_UP.of(report.error is None, report.collector, report.source)
        yield Metric.SOURCE_LAST_REPORT.of(report.at.timestamp(), report.collector, report.source)
    yield Metric.OMITTED.of(len(reports[settings.series_cap :]), "sources")
    yield from _unheard(connection, settings, now)
    yield Metric.INPUT_GAPS.of(count_gaps(connection))
    for lag in topic_lags(connection):
        yield Metric.CONSUMER_LAG.of(lag.messages, lag.topic)
        yield Metric.CONSUMER_LAG_AGE.of(max(0, (now - lag.measured_at).total_seconds()), lag.topic)


def _unheard(connection: Connection, settings: AlertSettings, now: datetime) -> Samples:
    unheard = unheard_devices(connection, now, settings.unmapped_devices)
    for problem in PollProblem:
        yield Metric.UNHEARD_DEVICES.of(sum(run.problem is problem for run in unheard), problem)
    for run in unheard[: settings.series_cap]:
        yield Metric.UNHEARD_DEVICE.of(run.first_at.timestamp(), run.device, run.problem)
    yield Metric.OMITTED.of(len(unheard[settings.series_cap :]), "devices")


def _tallies(connection: Connection, cap: int) -> Samples:
    tallies = read_tallies(connection)
    yield Metric.TRACES_COMPARED.of(sum(each.total for each in tallies[Tally.COMPARISONS].values()))
    for metric, tally, known in _COUNTERS:
        for label in sorted({*known, *tallies[tally]})[: cap + len(known)]:
            yield metric.of(tallies[tally][label].total if label in tallies[tally] else 0, label)
    for metric, tally in ((Metric.LAST_MESSAGE, Tally.MESSAGES), (Metric.LAST_SAMPLE, Tally.PORT_SAMPLES)):
        for label, total in sorted(tallies[tally].items())[:cap]:
            yield metric.of(total.last_at.timestamp(), label)


@cache
def _version() -> str:
    return metadata.version("fiberdrift")
