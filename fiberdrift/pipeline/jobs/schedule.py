"""The periodic jobs of `serve`. Schedules and claims live in SQL, so any number of servers may run these."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import NamedTuple

from apscheduler.schedulers.background import BackgroundScheduler

from detector.model.errors import ServiceError
from fiberdrift.pipeline.streaming.lag import record_lag
from fiberdrift.runtime.monitor import INCIDENT_JOB, SWEEP_JOB, Monitor
from fiberdrift.services.campaigns.running.lifecycle import tick
from fiberdrift.services.incidents import alerting
from fiberdrift.services.incidents.monitor_alerts import tell_monitor_faults
from fiberdrift.services.upkeep.retention import apply_retention
from fiberdrift.services.upkeep.self_check import write_heartbeat
from fiberdrift.services.upkeep.sweep import sweep

log = logging.getLogger(__name__)


class PeriodicJob(NamedTuple):
    name: str
    run: Callable[[Monitor], object]
    every_s: float


JOBS = (
    PeriodicJob(SWEEP_JOB, sweep, 5),
    PeriodicJob(INCIDENT_JOB, alerting.tick, 1),
    PeriodicJob("delivery", alerting.deliver, 1),
    PeriodicJob("heartbeat", write_heartbeat, 5),
    PeriodicJob("monitor alerts", tell_monitor_faults, 15),
    PeriodicJob("campaigns", tick, 5),
    PeriodicJob("overdue campaigns", alerting.notice_overdue_campaigns, 60),
    PeriodicJob("lag", record_lag, 15),
    PeriodicJob("retention", apply_retention, 6 * 3600),
)


@contextmanager
def running_jobs(monitor: Monitor, more: Iterable[PeriodicJob] = ()) -> Iterator[None]:
    """Runs the jobs in the background: each at once, for what fell due with no server up, and then at its interval."""
    # A run that outlasts its interval is ordinary after an import, and not worth a warning each second.
    logging.getLogger("apscheduler.scheduler").setLevel(logging.ERROR)
    scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None})
    for job in (*JOBS, *more):
        scheduler.add_job(
            _run, "interval", (job, monitor), name=job.name, seconds=job.every_s, next_run_time=datetime.now(UTC)
        )
    monitor.job_status.started_at = monitor.clock()
    scheduler.start()
    try:
        yield
    finally:
        scheduler.shutdown(wait=False)


def _run(job: PeriodicJob, monitor: Monitor) -> None:
    try:
        job.run(monitor)
    except ServiceError as error:
        log.warning("%s: %s", job.name, error)
    else:
        monitor.job_status.finished_at[job.name] = monitor.clock()
