"""Sends the polls through the real handlers, sweep and incident step, on a clock that jumps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlalchemy import select

from baseline_store.db.database import Database
from baseline_store.db.migrate import upgrade
from baseline_store.incidents.tables import outbox
from benchmarks.paging.causes import DAY, MINUTE, RootCause
from benchmarks.paging.polling import STEP_S, Polling
from benchmarks.paging.site import Site
from detector.model.deliveries import Notice
from detector.model.fabric_settings import FabricSettings
from fiberdrift.pipeline.intake.embedded import handle_messages
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.runtime.settings import Settings
from fiberdrift.services.incidents.alerting import catch_up
from fiberdrift.services.incidents.maintenance import start_maintenance
from fiberdrift.services.plant.cable_map import import_links
from ingest.wire.messages import PortPoll

START = datetime(2026, 3, 2, tzinfo=UTC)
_IDLE_STEP_S = 15 * MINUTE
_STEPS_AFTER_A_POLL = 4


@dataclass
class Player:
    site: Site
    database: Database
    now_s: int = 0

    def __post_init__(self) -> None:
        # Quiet devices are polled only once a day, and must not count as stale for it.
        settings = Settings.model_validate({"timezone": "UTC", "fabric": FabricSettings(stale_after_s=2 * DAY)})
        self.monitor = Monitor(settings, self.database, lambda: _time(self.now_s))
        with self.monitor.batch() as batch:
            import_links(batch, self.site.links)

    def play(self, causes: Sequence[RootCause], seed: int) -> Iterator[Notice]:
        """Yields each notice before the clock moves on."""
        polling, last_id = Polling(self.site, causes, seed), 0
        arriving: dict[int, list[PortPoll]] = defaultdict(list)
        for cause in causes:
            if cause.window:
                start, end = map(_time, cause.window)
                start_maintenance(self.monitor, sorted(cause.links), start, end, "day-shift", "re-test")
        arrivals = {polling.arrives_at(device, at) for at, devices in polling.due.items() for device in devices}
        steps = {at + step * STEP_S for at in (*polling.due, *arrivals) for step in range(_STEPS_AFTER_A_POLL + 1)}
        for at in sorted(steps.union(range(0, polling.end_s, _IDLE_STEP_S))):
            self.now_s = at
            for device in sorted(polling.due.get(at, ())):
                if ports := polling.read(device, at):
                    poll = PortPoll(device=device, source="sysfs", at=_time(at), ports=ports)
                    arriving[polling.arrives_at(device, at)].append(poll)
            if refused := handle_messages(self.monitor, arriving.pop(at, ())):
                raise RuntimeError(refused[0].reason)
            catch_up(self.monitor)
            with self.database.read() as connection:
                query = select(outbox.c.id, outbox.c.notice).where(outbox.c.id > last_id).order_by(outbox.c.id)
                rows = connection.execute(query).all()
            last_id = rows[-1].id if rows else last_id
            yield from (row.notice for row in rows)


@contextmanager
def open_player(site: Site, folder: Path) -> Iterator[Player]:
    with closing(Database(f"sqlite:///{folder}/paging.db")) as database:
        upgrade(database)
        yield Player(site, database)


def _time(seconds: float) -> datetime:
    return START + timedelta(seconds=seconds)
