"""A cluster's ports as time passes, and what can go wrong with them.

A lane's raw BER grows by a fixed factor for each dB that it loses. Errors pass FEC, and then the link drops, at rates
that rise steeply with that BER. The shapes are plausible and the constants are chosen, not measured.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np

from fiberdrift.simulate import faults
from fiberdrift.simulate.fabric.cluster import FIBERS_TO_A, FIBERS_TO_B, Cluster, Port, SimulatedCable
from fiberdrift.simulate.fiber import Route

LANES = 4
LANE_BITS_PER_S = 106.25e9
_DECADES_PER_DB = 1.6
_FEC_KNEE_BER, _DROP_KNEE_BER = 5e-6, 1e-4
_LOSS_OF_SIGNAL_DB = 9.0
_OFF_DB = 60.0
USUAL_MODULE_C = 48.0
_RX_DB_PER_C = -0.02
"""A receiver's power monitor reads lower as it warms, though no light is lost."""


@dataclass
class Transceiver:
    """One end of a cable. Each list has an entry for each lane."""

    port: Port
    serial: str
    tx_dbm: list[float]
    path_loss_db: list[float]
    """The loss on the way to this receiver, together with the error of its own monitor."""
    quiet_log_ber: list[float]
    age_s: float
    """The time since its counters were cleared."""
    lane_errors: list[float]
    fade_db: list[float] = field(default_factory=lambda: [0.0] * LANES)
    added_loss_db: list[float] = field(default_factory=lambda: [0.0] * LANES)
    penalty_db: list[float] = field(default_factory=lambda: [0.0] * LANES)
    """What reflections cost, which a power monitor does not see."""
    module_c: float = USUAL_MODULE_C
    stray_errors_per_s: float = 0.0
    is_congested: bool = False
    up: bool = True
    symbol_errors: int = 0
    drops: int = 0
    waits: int = 0
    discards: int = 0


@dataclass(frozen=True)
class PortEvent:
    at: datetime
    port: Port
    up: bool


class Network:
    def __init__(self, cluster: Cluster, start: datetime, seed: int = 0) -> None:
        self.cluster, self.now, self.random = cluster, start, np.random.default_rng(seed)
        self.ends = {port: self._new_transceiver(port) for cable in cluster.cables for port in (cable.a, cable.b)}
        self.far = {a: b for cable in cluster.cables for a, b in ((cable.a, cable.b), (cable.b, cable.a))}
        self.off: set[str] = set()
        self.port_events: list[PortEvent] = []
        self.kernel_lines: list[tuple[datetime, str, str]] = []
        """Each line comes after its time and its host."""
        self._routes: dict[tuple[str, int], Route] = {}

    def advance(self, seconds: float) -> None:
        for cable in self.cluster.cables:
            self._run(self.ends[cable.a], self.ends[cable.b], seconds)
        self.now += timedelta(seconds=seconds)

    def route(self, cable: SimulatedCable, fiber: int) -> Route:
        return self._routes.get((cable.name, fiber)) or cable.route(fiber)

    def rx_dbm(self, end: Transceiver) -> list[float]:
        far = self.ends[self.far[end.port]]
        return [
            tx - path - added + _RX_DB_PER_C * (end.module_c - USUAL_MODULE_C)
            for tx, path, added in zip(self.sent_dbm(far), end.path_loss_db, end.added_loss_db, strict=True)
        ]

    def sent_dbm(self, end: Transceiver) -> list[float]:
        off_db = _OFF_DB * (end.port.device in self.off)
        return [tx - fade - off_db for tx, fade in zip(end.tx_dbm, end.fade_db, strict=True)]

    def lane_fed_by(self, cable: SimulatedCable, fiber: int) -> tuple[Transceiver, int]:
        """The receiver that this fiber feeds, and its lane, counted from 0."""
        port, fibers = (cable.b, FIBERS_TO_B) if fiber in FIBERS_TO_B else (cable.a, FIBERS_TO_A)
        return self.ends[port], fibers.index(fiber)

    def margin_db(self, cable: SimulatedCable, fiber: int) -> float:
        """How much more this fiber can lose before errors pass FEC."""
        end, lane = self.lane_fed_by(cable, fiber)
        return float((np.log10(_FEC_KNEE_BER) - end.quiet_log_ber[lane]) / _DECADES_PER_DB - self._lost_db(end, lane))

    def dirty(
        self, cable: SimulatedCable, fiber: int, loss_db: float, reflection_penalty_db: float = 0.0, panel: int = 1
    ) -> None:
        at_m = cable.panels_m[panel]
        self._damage(
            cable,
            fiber,
            lambda route: faults.dirty_connector(route, at_m, loss_db, 14.0),
            loss_db,
            reflection_penalty_db,
        )

    def shift(self, cable: SimulatedCable, fiber: int, loss_db: float, panel: int = 0) -> None:
        self._damage(
            cable, fiber, lambda route: faults.shifted_connector(route, cable.panels_m[panel], loss_db), loss_db
        )

    def bend(self, cable: SimulatedCable, fiber: int, loss_db: float, at_m: float) -> None:
        self._damage(cable, fiber, lambda route: faults.bend(route, at_m, loss_db), loss_db)

    def cut(self, cable: SimulatedCable, fiber: int, at_m: float) -> None:
        self._damage(cable, fiber, lambda route: faults.cut(route, at_m), _OFF_DB)

    def clean(self, cable: SimulatedCable, fiber: int) -> None:
        end, lane = self.lane_fed_by(cable, fiber)
        end.added_loss_db[lane] = end.penalty_db[lane] = 0.0
        self._routes.pop((cable.name, fiber), None)

    def dim(self, cable: SimulatedCable, fiber: int, loss_db: float) -> None:
        """Loss at the module's own connector, which a trace does not show."""
        end, lane = self.lane_fed_by(cable, fiber)
        end.added_loss_db[lane] += loss_db

    def fade_laser(self, cable: SimulatedCable, fiber: int, fade_db: float) -> None:
        end, lane = self.lane_fed_by(cable, fiber)
        self.ends[self.far[end.port]].fade_db[lane] += fade_db

    def flap(self, port: Port, at: datetime | None = None) -> None:
        ends = (self.ends[port], self.ends[self.far[port]])
        self._set_state(ends, False, at or self.now)
        self._set_state(ends, True, (at or self.now) + timedelta(seconds=9))

    def power_off(self, device: str, cleanly: bool = True) -> None:
        self.off.add(device)
        if cleanly:
            self.kernel_lines.append((self.now, device, "systemd-logind[912]: System is rebooting."))

    def power_on(self, device: str) -> None:
        self.off.discard(device)
        self.kernel_lines.append((self.now, device, "kernel: Linux version 6.8.0-generic (build@localhost) #1 SMP"))
        for end in (end for end in self.ends.values() if end.port.device == device):
            end.age_s, end.lane_errors = 0.0, [0.0] * LANES
            end.symbol_errors = end.drops = end.waits = end.discards = 0

    def _damage(
        self,
        cable: SimulatedCable,
        fiber: int,
        change: Callable[[Route], Route],
        loss_db: float,
        penalty_db: float = 0.0,
    ) -> None:
        self._routes[cable.name, fiber] = change(self.route(cable, fiber))
        end, lane = self.lane_fed_by(cable, fiber)
        end.added_loss_db[lane] += loss_db
        end.penalty_db[lane] += penalty_db

    def _new_transceiver(self, port: Port) -> Transceiver:
        uniform, age_s = self.random.uniform, self.random.uniform(1, 60) * 86400
        quiet = (uniform(-9.5, -8) + uniform(-0.6, 0.6, LANES)).tolist()
        return Transceiver(
            port,
            serial=f"SIM{self.random.integers(10**9):09}",
            tx_dbm=(uniform(0, 2.5) + uniform(-0.4, 0.4, LANES)).tolist(),
            path_loss_db=(uniform(0, 3) + uniform(-0.4, 0.4, LANES)).tolist(),
            quiet_log_ber=quiet,
            age_s=age_s,
            lane_errors=[10**log_ber * LANE_BITS_PER_S * age_s for log_ber in quiet],
        )

    def _lost_db(self, end: Transceiver, lane: int) -> float:
        return end.added_loss_db[lane] + end.penalty_db[lane] + self.ends[self.far[end.port]].fade_db[lane]

    def _run(self, a: Transceiver, b: Transceiver, seconds: float) -> None:
        lost_db = [[self._lost_db(end, lane) for lane in range(LANES)] for end in (a, b)]
        has_signal = max(map(max, lost_db)) < _LOSS_OF_SIGNAL_DB and not self.off & {a.port.device, b.port.device}
        if has_signal != a.up:
            self._set_state((a, b), has_signal, self.now)
        for end, lanes_db in zip((a, b), lost_db, strict=True):
            end.age_s += seconds
            if has_signal:
                self._receive(end, lanes_db, seconds)

    def _receive(self, end: Transceiver, lost_db: list[float], seconds: float) -> None:
        wander = self.random.normal(0, 0.1)
        bers = [
            min(10 ** (quiet + wander + _DECADES_PER_DB * lost), 2e-3)
            for quiet, lost in zip(end.quiet_log_ber, lost_db, strict=True)
        ]
        end.lane_errors = [
            count + ber * LANE_BITS_PER_S * seconds for count, ber in zip(end.lane_errors, bers, strict=True)
        ]
        errors_per_s = min(0.02 * (max(bers) / _FEC_KNEE_BER) ** 3, 40.0) + end.stray_errors_per_s
        end.symbol_errors += int(self.random.poisson(errors_per_s * seconds))
        drops_per_s = min((max(bers) / _DROP_KNEE_BER) ** 3 / 300, 1 / 60)
        for moment_s in sorted(self.random.uniform(0, seconds, self.random.poisson(drops_per_s * seconds))):
            self.flap(end.port, self.now + timedelta(seconds=moment_s))
        end.waits += int(seconds * (3e7 if end.is_congested else 200))
        end.discards += int(self.random.poisson(seconds / 2)) if end.is_congested else 0

    def _set_state(self, ends: tuple[Transceiver, Transceiver], up: bool, at: datetime) -> None:
        for end in ends:
            end.up = up
            if end.port.device in self.off:
                continue
            end.drops += not up
            # Training lets a few errors through.
            end.symbol_errors += int(self.random.integers(0, 12)) * up
            if end.port.is_host:
                self.port_events.append(PortEvent(at, end.port, up))
                line = f"systemd-networkd[870]: ib{end.port.number - 1}: {'gained' if up else 'lost'} carrier"
                self.kernel_lines.append((at, end.port.device, line))
