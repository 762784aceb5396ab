"""Whether the monitor does its work. `/healthz`, `/metrics`, the pages' banners and `doctor` all ask here."""

import shutil
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy import Connection

from alerts.render.monitor import FAULT_SUMMARIES, describe_backlog
from baseline_store.db.database import Database
from baseline_store.db.migrate import is_current
from baseline_store.delivery.backlog import backlogs
from baseline_store.stream.heartbeat import Heartbeat, read_heartbeat, save_heartbeat
from baseline_store.stream.offsets import topic_lags
from baseline_store.stream.tallies import Tally, read_tallies
from detector.model.errors import ServiceError
from detector.model.monitor_faults import FoundFault, MonitorFault
from fiberdrift.runtime.monitor import Monitor

_ASSESSING_STOPPED_AFTER = timedelta(minutes=3)
"""The sweep runs every 5 s, and this leaves time for one in which a whole site falls due."""
_CONSUMING_STOPPED_AFTER = timedelta(minutes=10)
_LEAST_FREE_BYTES = 2**20
"""With less free, the disk counts as full. A heartbeat can still succeed there, since SQLite reuses its log."""


def write_heartbeat(monitor: Monitor) -> None:
    """Stores when `serve` last assessed and consumed. It is also the test of whether the database takes writes."""
    status, now = monitor.job_status, monitor.clock()
    try:
        with monitor.database.write() as connection:
            last = read_heartbeat(connection)
            assessed_at = status.assessed_at or (last.assessed_at if last else now)
            consumed_at = _consumed_at(connection, status.started_at or now) if monitor.settings.kafka else now
            save_heartbeat(
                connection, Heartbeat(assessed_at, consumed_at, monitor.settings.alerts.public_url.rstrip("/"))
            )
    except ServiceError as error:
        status.write_error = str(error)
        raise
    status.write_error = None


def _consumed_at(connection: Connection, started_at: datetime) -> datetime:
    times = [started_at, *(total.last_at for total in read_tallies(connection)[Tally.MESSAGES].values())]
    lags = topic_lags(connection)
    if not any(lag.messages for lag in lags):
        times += [lag.measured_at for lag in lags]
    return max(times)


def monitor_faults(monitor: Monitor) -> list[FoundFault]:
    """The monitor's own fault, if any. Only the first is given, since one that cannot write soon stops assessing."""
    status = monitor.job_status
    if error := _full_disk(monitor.database) or status.write_error:
        return [FoundFault(MonitorFault.CANNOT_WRITE, error=error)]
    with monitor.database.read() as connection:
        beat = read_heartbeat(connection)
    assessed_at = max(filter(None, (beat and beat.assessed_at, status.assessed_at, status.started_at)), default=None)
    if assessed_at and monitor.clock() - assessed_at > _ASSESSING_STOPPED_AFTER:
        return [FoundFault(MonitorFault.NOT_ASSESSING, assessed_at)]
    if beat and beat.assessed_at - beat.consumed_at > _CONSUMING_STOPPED_AFTER:
        return [FoundFault(MonitorFault.NOT_CONSUMING, beat.consumed_at)]
    return []


def health_problems(monitor: Monitor) -> list[str]:
    """The monitor's faults for `/healthz`. Anyone may ask for these, so they name no path and no host."""
    with suppress(ServiceError):
        if is_current(monitor.database):
            return [FAULT_SUMMARIES[each.fault] for each in monitor_faults(monitor)]
    return ["the database is not ready"]


def _full_disk(database: Database) -> str | None:
    if not (database.is_sqlite and database.url.database):
        return None
    path = Path(database.url.database).resolve()
    is_full = path.exists() and shutil.disk_usage(path.parent).free < _LEAST_FREE_BYTES
    return f"the disk that holds {path} is full" if is_full else None


def delivery_faults(monitor: Monitor) -> list[str]:
    """Describes each way in which a receiver is not getting its notices."""
    with monitor.database.read() as connection:
        found = backlogs(connection)
    return [fault for backlog in found for fault in describe_backlog(backlog, monitor.clock(), monitor.settings.zone)]
