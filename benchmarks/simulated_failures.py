"""Seeded job failures with a known cause, among links that have harmless troubles of their own."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from functools import partial

from fiberdrift.simulate.fabric.cluster import LIT_FIBERS, Cluster, SimulatedCable
from fiberdrift.simulate.fabric.job_log import Job
from fiberdrift.simulate.fabric.network import Network
from fiberdrift.simulate.fabric.reports import File, counter_files, kernel_file, light_files, retest_file

_POLL_MINUTES = (-180, -120, -90, -60, -45, -30, -20, -10, -5, -2, 0, 2, 5, 10, 20, 30, 45)
"""They count from the failure. A real site polls far more often, which only sharpens the times."""
_LIGHT_MINUTES = (-180, -60, -5, 2, 10, 45)


class Kind(StrEnum):
    DIRTY_CONNECTOR = "dirty connector"
    SHIFTED_CONNECTOR = "shifted connector"
    BEND = "bend"
    BREAK = "break"
    MENDED_BREAK = "break, mended within minutes"
    CONGESTION = "congestion"
    REBOOT = "reboot"
    GPU_FAULT = "GPU fault"
    WRONG_GID = "wrong GID"
    FAILING_LASER = "failing laser"
    OLD_DRIFT = "hang beside old drift"
    GPU_FAULT_BESIDE_BAD_FIBER = "GPU fault beside a bad fiber"
    ERRORS_AFTERWARDS = "hang, and a fiber that fails afterwards"

    @property
    def needs_log(self) -> bool:
        """The fiber really is bad in these, and only the job's log shows that something else stopped the job."""
        return self in (Kind.GPU_FAULT_BESIDE_BAD_FIBER, Kind.ERRORS_AFTERWARDS)

    @property
    def is_fiber(self) -> bool:
        return self in (Kind.DIRTY_CONNECTOR, Kind.SHIFTED_CONNECTOR, Kind.BEND, Kind.BREAK, Kind.MENDED_BREAK)


_SILENT_HANGS = (Kind.GPU_FAULT, Kind.OLD_DRIFT, Kind.GPU_FAULT_BESIDE_BAD_FIBER, Kind.ERRORS_AFTERWARDS)


@dataclass
class SimulatedFailure:
    kind: Kind
    guilty: SimulatedCable | None
    has_light: bool
    has_trace: bool
    """Whether the guilty fiber is re-tested afterwards."""
    job: Job
    files: list[File] = field(default_factory=list)
    """All that the site's collectors send, oldest first. The job's log is not among them."""


def make_incident(cluster: Cluster, kind: Kind, at: datetime, seed: int) -> SimulatedFailure:
    return _FailureSimulation(cluster, kind, at, seed).run()


class _FailureSimulation:
    def __init__(self, cluster: Cluster, kind: Kind, at: datetime, seed: int) -> None:
        self.draw = draw = random.Random(seed)
        self.at, self.cables = at, cluster.cables
        self.network = Network(cluster, self._time(_POLL_MINUTES[0]), seed)
        self.cable, self.fiber = draw.choice(self.cables), draw.choice(LIT_FIBERS)
        self.job = Job(cluster.hosts, is_recent_nccl=draw.random() < 0.6)
        guilty = self.cable if kind.is_fiber or kind is Kind.FAILING_LASER else None
        self.incident = SimulatedFailure(
            kind, guilty, draw.random() < 0.5, kind.is_fiber and draw.random() < 0.4, self.job
        )
        self.plan: list[tuple[float, Callable[[], object]]] = []

    def run(self) -> SimulatedFailure:
        network, files = self.network, self.incident.files
        self.job.start(network.now)
        self._bystanders()
        self._cause()
        for minute in _POLL_MINUTES:
            self.plan.append((minute, lambda: files.extend(counter_files(network))))
        for minute in _LIGHT_MINUTES if self.incident.has_light else ():
            self.plan.append((minute, lambda: files.extend(light_files(network))))
        for planned_minute, step in sorted(self.plan, key=lambda planned: planned[0]):
            if (seconds := (self._time(planned_minute) - network.now).total_seconds()) > 0:
                network.advance(seconds)
            step()
        for event in () if self.incident.kind is Kind.GPU_FAULT_BESIDE_BAD_FIBER else network.port_events:
            if not event.up and self.at - timedelta(minutes=3) <= event.at <= self.job.ended_at:
                self.job.port_error(event.at, event.port)
        if self.draw.random() < 0.5 and (syslog := kernel_file(network)):
            files.append(syslog)
        return self.incident

    def _time(self, minute: float) -> datetime:
        return self.at + timedelta(minutes=minute)

    def _bystanders(self) -> None:
        """Adds harmless troubles, any of which may fall on the guilty link too."""
        draw, network = self.draw, self.network
        ends = list(network.ends.values())
        for end in draw.sample(ends, 6):
            end.symbol_errors, end.drops = int(10 ** draw.uniform(1, 4.9)), draw.randrange(20)
        for end in draw.sample(ends, draw.randrange(3)):
            end.stray_errors_per_s = 10 ** draw.uniform(0.3, 2.3) / 3600
        for cable in draw.sample(self.cables, draw.randrange(3) + (self.incident.kind is Kind.OLD_DRIFT)):
            self._old_drift(cable, draw.choice(LIT_FIBERS))
        if draw.random() < 0.3:
            port = draw.choice(ends).port
            self.plan.append((draw.uniform(-100, -4), lambda: network.flap(port)))
        if draw.random() < 0.3:
            noisy, errors = draw.choice(ends), int(10 ** draw.uniform(0.5, 3))
            self.plan.append(
                (draw.uniform(-100, -4), lambda: setattr(noisy, "symbol_errors", noisy.symbol_errors + errors))
            )

    def _old_drift(self, cable: SimulatedCable, fiber: int) -> None:
        network, now = self.network, self.network.now
        network.shift(cable, fiber, self.draw.uniform(0.15, 0.6))
        network.now = now - timedelta(days=self.draw.uniform(5, 90))
        self.incident.files.append(retest_file(network, cable, fiber))
        network.now = now

    def _cause(self) -> None:
        draw, network, job, kind = self.draw, self.network, self.job, self.incident.kind
        host = draw.choice(job.hosts)
        if kind is Kind.MENDED_BREAK:
            self._break_and_mend()
        elif self.incident.guilty:
            self.plan.append((-0.2 if kind is Kind.BREAK else -(10 ** draw.uniform(-0.3, 1.6)), self._damage))
            if self.incident.has_trace:
                self.plan.append((40, self._retest))
        elif kind is Kind.GPU_FAULT_BESIDE_BAD_FIBER:
            self.plan += [(draw.uniform(-40, 4), self._damage), (40, self._retest)]
            draw.choice((job.gpu_fault, job.gpu_fell_off))(self.at, host)
        elif kind is Kind.ERRORS_AFTERWARDS:
            self.plan += [(draw.uniform(6, 25), self._damage), (40, self._retest)]
        elif kind is Kind.CONGESTION:
            busy = draw.sample(list(network.ends.values()), 8)
            self.plan += [(-draw.uniform(1, 40), partial(setattr, end, "is_congested", True)) for end in busy]
        elif kind is Kind.REBOOT:
            self.plan.append((-0.2, lambda: network.power_off(host, cleanly=draw.random() < 0.5)))
            self.plan.append((draw.uniform(4, 15), lambda: network.power_on(host)))
        elif kind is Kind.GPU_FAULT:
            job.gpu_fault(self.at, host)
        elif kind is Kind.WRONG_GID and draw.random() < 0.5:
            job.connect_failed(self.at, host)
        hangs_silently = kind in _SILENT_HANGS or draw.random() < 0.2
        if not hangs_silently:
            # Whichever ranks were waiting report it, wherever on the path the packets were lost.
            senders = [cable.a for cable in self.cables if cable.a.is_host]
            for port in draw.sample(senders, 3):
                job.retries_exceeded(self.at + timedelta(seconds=draw.uniform(5, 30)), port)
        if hangs_silently or draw.random() < 0.5:
            job.watchdog(self.at, timedelta(minutes=draw.choice((10, 30))))

    def _retest(self) -> None:
        self.incident.files.append(retest_file(self.network, self.cable, self.fiber))

    def _break_and_mend(self) -> None:
        mended = self.draw.uniform(3, 25)
        self.plan += [(-0.2, self._damage), (mended, partial(self.network.clean, self.cable, self.fiber))]
        self.plan += [(mended - 1, self._retest)] * self.incident.has_trace + [(mended + 1, self._retest)]

    def _damage(self) -> None:
        """From just enough for a trickle of errors to enough for a link that drops every minute."""
        draw, network, cable, fiber = self.draw, self.network, self.cable, self.fiber
        total_db = network.margin_db(cable, fiber) + draw.uniform(0.2, 1.3)
        at_m = cable.panels_m[0] + draw.uniform(0.2, 0.8) * cable.trunk_m
        match self.incident.kind:
            case Kind.DIRTY_CONNECTOR | Kind.GPU_FAULT_BESIDE_BAD_FIBER | Kind.ERRORS_AFTERWARDS:
                loss_db = draw.uniform(0.3, 1.5)
                network.dirty(cable, fiber, loss_db, total_db - loss_db, panel=draw.randrange(2))
            case Kind.SHIFTED_CONNECTOR:
                network.shift(cable, fiber, total_db, panel=draw.randrange(2))
            case Kind.BEND:
                network.bend(cable, fiber, total_db, at_m)
            case Kind.BREAK | Kind.MENDED_BREAK:
                network.cut(cable, fiber, at_m)
            case _:
                network.fade_laser(cable, fiber, total_db)
