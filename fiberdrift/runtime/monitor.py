"""The running monitor: settings, a database and a clock."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from baseline_store.db.database import Database
from baseline_store.db.migrate import require_current
from detector.model.deliveries import Notice
from detector.model.errors import InputError, Option
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.settings import Settings, load_settings

SWEEP_JOB, INCIDENT_JOB = "sweep", "incidents"
Clock = Callable[[], datetime]


class _DryRunEnded(Exception):
    """Rolls back the transaction of a dry run."""


def utc_now() -> datetime:
    return datetime.now(UTC)


@dataclass
class MonitorAlert:
    """A fault of the monitor itself, with when it was last seen and whether the webhook has been told."""

    notice: Notice
    seen_at: datetime
    is_told: bool = False


@dataclass
class JobStatus:
    """How this process's periodic jobs have fared. It is kept in memory, since a full disk could not record itself."""

    started_at: datetime | None = None
    """None in a process that runs no jobs."""
    finished_at: dict[str, datetime] = field(default_factory=dict)
    """When each job last ran to its end."""
    write_error: str | None = None
    """Why the last heartbeat could not be written."""
    alerts: dict[str, MonitorAlert] = field(default_factory=dict)
    """The monitor's present faults, by kind."""
    webhook_paused_until: datetime | None = None

    @property
    def assessed_at(self) -> datetime | None:
        times = [at for job in (SWEEP_JOB, INCIDENT_JOB) if (at := self.finished_at.get(job))]
        return min(times) if len(times) == 2 else None


@dataclass(frozen=True)
class Monitor:
    settings: Settings
    database: Database
    clock: Clock = utc_now
    job_status: JobStatus = field(default_factory=JobStatus, compare=False)

    @contextmanager
    def reading(self) -> Iterator[Batch]:
        """A batch that only reads."""
        with self.database.read() as connection:
            yield Batch(connection, self.settings, self.clock())

    @contextmanager
    def batch(self, dry_run: bool = False) -> Iterator[Batch]:
        """A write transaction. The links that it touches are assessed again before it commits.

        A dry run does all of the work and then rolls it back.
        """
        with suppress(_DryRunEnded), self.database.write() as connection:
            batch = Batch(connection, self.settings, self.clock())
            yield batch
            if dry_run:
                raise _DryRunEnded
            batch.finish()


@contextmanager
def open_monitor(settings: Settings | None = None, clock: Clock = utc_now, create: bool = True) -> Iterator[Monitor]:
    settings = settings or load_settings()
    with closing(Database(settings.db)) as database:
        if not create and database.is_sqlite and not Path(database.url.database or "").is_file():
            raise InputError(f"there is no database at {database}", Option("server", clause=": give {} or --db"))
        require_current(database)
        yield Monitor(settings, database, clock)
