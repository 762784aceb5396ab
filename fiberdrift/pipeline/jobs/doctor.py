"""The checks of `doctor`: the database, the monitor, delivery, polls and the broker."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Literal

from msgspec import Struct

from alerts.render.monitor import describe_fault
from baseline_store.db.database import Database
from baseline_store.db.migrate import known_revisions, schema_revision
from baseline_store.samples.unused_polls import unheard_devices
from baseline_store.stream.heartbeat import read_heartbeat, try_writing
from baseline_store.stream.rejects import count_rejects
from detector.model.errors import ServiceError
from detector.model.formatting import some_of
from detector.model.unused_polls import PollProblem
from fiberdrift.pipeline.streaming.lag import measure_lag
from fiberdrift.runtime.monitor import Monitor, open_monitor
from fiberdrift.runtime.settings import Settings
from fiberdrift.services.upkeep.self_check import delivery_faults, monitor_faults
from ingest.kafka.broker import Broker
from ingest.kafka.topics import count_workers, topic_faults


class DoctorCheck(Struct, frozen=True):
    check: str
    result: Literal["ok", "warning", "fail"]
    detail: str


def check_up(settings: Settings) -> list[DoctorCheck]:
    checks = _run("database", lambda: _database(settings))
    database_is_ready = all(each.result != "fail" for each in checks)
    if database_is_ready:
        with open_monitor(settings) as monitor:
            for name, check in (("monitor", _monitor), ("delivery", _delivery), ("polls", _polls)):
                checks += _run(name, partial(check, monitor))
    if broker := settings.kafka_broker:
        return checks + _run("broker", lambda: _broker(settings, broker, database_is_ready))
    return [*checks, DoctorCheck("broker", "ok", "none is set, so input is handled by the process that reads it")]


def _run(name: str, checks: Callable[[], Iterator[DoctorCheck]]) -> list[DoctorCheck]:
    done = []
    try:
        for check in checks():
            done.append(check)
    except ServiceError as error:
        done.append(DoctorCheck(name, "fail", str(error)))
    return done


def _database(settings: Settings) -> Iterator[DoctorCheck]:
    with closing(Database(settings.db)) as database:
        revision, latest = schema_revision(database), known_revisions()[-1]
        yield DoctorCheck("database", "ok", str(database))
        if revision != latest:
            yield DoctorCheck(
                "schema", "fail", f"{revision or 'none'}, and this version needs {latest}: run `fiberdrift init`"
            )
            return
        yield DoctorCheck("schema", "ok", latest)
        with database.read() as connection:
            kept = ", ".join(f"{count:,} {kind}" for kind, count in count_rejects(connection).items())
    if kept:
        yield DoctorCheck("rejects", "warning", f"{kept}: see `fiberdrift rejects list`")
    else:
        yield DoctorCheck("rejects", "ok", "none")


def _monitor(monitor: Monitor) -> Iterator[DoctorCheck]:
    try:
        with monitor.database.write() as connection:
            try_writing(connection, monitor.clock())
    except ServiceError as error:
        monitor.job_status.write_error = str(error)
    faults = monitor_faults(monitor)
    with monitor.database.read() as connection:
        beat = read_heartbeat(connection)
    if faults:
        yield DoctorCheck("monitor", "fail", "; ".join(describe_fault(each, monitor.settings.zone) for each in faults))
    else:
        serving = "no `serve` has run yet"
        if beat:
            serving = f"`serve` at {beat.url} assessed {(monitor.clock() - beat.assessed_at).total_seconds():.0f} s ago"
        yield DoctorCheck("monitor", "ok", f"the database takes writes, and {serving}")


def _delivery(monitor: Monitor) -> Iterator[DoctorCheck]:
    if faults := delivery_faults(monitor):
        yield DoctorCheck("delivery", "fail", f"{'; '.join(faults)}. See `fiberdrift notices`")
    else:
        yield DoctorCheck("delivery", "ok", "no notice is failing")


def _polls(monitor: Monitor) -> Iterator[DoctorCheck]:
    with monitor.database.read() as connection:
        unheard = unheard_devices(connection, monitor.clock(), monitor.settings.alerts.unmapped_devices)
    refused = [run.device for run in unheard if run.problem is not PollProblem.UNMATCHED]
    unmatched = [run.device for run in unheard if run.problem is PollProblem.UNMATCHED]
    if refused:
        yield DoctorCheck("polls", "fail", f"those of {some_of(refused)} are refused: see `fiberdrift rejects list`")
    if unmatched:
        advice = "see `fiberdrift ports --unmatched`"
        yield DoctorCheck("matching", "warning", f"the polls of {some_of(unmatched)} match no link: {advice}")
    if not unheard:
        yield DoctorCheck("polls", "ok", "none keep being refused or matching nothing")


def _broker(settings: Settings, broker: Broker, database_is_ready: bool) -> Iterator[DoctorCheck]:
    faults = topic_faults(broker)
    yield DoctorCheck("broker", "ok", broker.servers)
    if faults:
        yield DoctorCheck("topics", "fail", "; ".join(faults))
        return
    yield DoctorCheck("topics", "ok", broker.topic("*"))
    if workers := count_workers(broker):
        yield DoctorCheck("workers", "ok", f"{workers} running")
    else:
        yield DoctorCheck("workers", "warning", "none is running")
    if database_is_ready:
        with open_monitor(settings) as monitor:
            yield DoctorCheck("lag", "ok", f"{sum(measure_lag(monitor).values()):,} messages wait")
