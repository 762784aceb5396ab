"""`doctor`: whether each thing that the monitor stands on is in order."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Literal

from msgspec import Struct

from baseline_store.database import Database
from baseline_store.migrate import known_revisions, schema_revision
from baseline_store.rejects import count_rejects
from detector.errors import ServiceError
from fiberdrift.monitor import open_monitor
from fiberdrift.settings import Settings
from fiberdrift.streaming.lag import measure_lag
from ingest.broker import Broker
from ingest.topics import count_workers, topic_faults


class Check(Struct, frozen=True):
    check: str
    result: Literal["ok", "warning", "fail"]
    detail: str


def check_up(settings: Settings) -> list[Check]:
    checks = _run("database", lambda: _database(settings))
    database_is_ready = all(each.result != "fail" for each in checks)
    if broker := settings.kafka_broker:
        return checks + _run("broker", lambda: _broker(settings, broker, database_is_ready))
    return [*checks, Check("broker", "ok", "none is set, so input is handled by the process that reads it")]


def _run(name: str, checks: Callable[[], Iterator[Check]]) -> list[Check]:
    done = []
    try:
        for check in checks():
            done.append(check)
    except ServiceError as error:
        done.append(Check(name, "fail", str(error)))
    return done


def _database(settings: Settings) -> Iterator[Check]:
    with closing(Database(settings.db)) as database:
        revision, latest = schema_revision(database), known_revisions()[-1]
        yield Check("database", "ok", str(database))
        if revision != latest:
            yield Check(
                "schema", "fail", f"{revision or 'none'}, and this version needs {latest}: run `fiberdrift init`"
            )
            return
        yield Check("schema", "ok", latest)
        with database.read() as connection:
            kept = ", ".join(f"{count:,} {kind}" for kind, count in count_rejects(connection).items())
    yield (
        Check("rejects", "warning", f"{kept}: see `fiberdrift rejects list`")
        if kept
        else Check("rejects", "ok", "none")
    )


def _broker(settings: Settings, broker: Broker, database_is_ready: bool) -> Iterator[Check]:
    faults = topic_faults(broker)
    yield Check("broker", "ok", broker.servers)
    if faults:
        yield Check("topics", "fail", "; ".join(faults))
        return
    yield Check("topics", "ok", broker.topic("*"))
    workers = count_workers(broker)
    yield Check("workers", "ok", f"{workers} running") if workers else Check("workers", "warning", "none is running")
    if database_is_ready:
        with open_monitor(settings) as monitor:
            yield Check("lag", "ok", f"{sum(measure_lag(monitor).values()):,} messages wait")
