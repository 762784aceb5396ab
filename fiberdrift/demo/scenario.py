"""A small simulated cluster's last month, sent to the monitor in the formats that real tools print."""

import math
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path

from fiberdrift.pipeline.intake.embedded import handle_messages
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.baselines.importing import import_baselines
from fiberdrift.services.baselines.storing import ImportOptions
from fiberdrift.services.campaigns.reporting.summaries import list_campaigns
from fiberdrift.services.campaigns.running.actions import drain_hosts, end_wave, start_wave, undrain_hosts
from fiberdrift.services.campaigns.running.lifecycle import tick
from fiberdrift.services.fleet.link_detail import get_link_record
from fiberdrift.services.incidents import alerting
from fiberdrift.services.incidents.maintenance import start_maintenance
from fiberdrift.services.plant.cable_map import MapOptions, import_plan
from fiberdrift.simulate import shifted_connector, shoot_sor
from fiberdrift.simulate.fabric.cluster import LIT_FIBERS, SimulatedCable, make_cluster
from fiberdrift.simulate.fabric.job_log import Job
from fiberdrift.simulate.fabric.network import USUAL_MODULE_C, Network
from fiberdrift.simulate.fabric.reports import File, counter_files, light_files, retest_file
from ingest.files.archives import InputFile
from ingest.files.sheets.cells import SheetOptions
from ingest.formats.cable_map.map_file import read_cable_map
from ingest.formats.cable_map.records import Plan
from ingest.formats.limits import load_limits
from ingest.wire.messages import CoolingChange, SourceReport, Temperature

INTRODUCTION = """\
For 12 days  One lane of gpu-003's first rail has been losing light. It has no errors yet, and a forecast.
Yesterday    Rack R02's coolant went from 24 to 32 °C. A campaign opened once it had settled, and its
             first wave found a shifted connector. It does no harm yet, so it is a ticket. The light of
             gpu-008's second rail, which nobody has unplugged, moved too.
An hour ago  A connector on gpu-011's second rail got dirty. Errors began and the training job failed.
             A re-test said where to clean.
Meanwhile    A laser in gpu-015 is fading and an uplink is congested. Neither is blamed on fiber."""

_COOLED_RACK, _DRAINED_HOSTS = "R02", ("gpu-005", "gpu-006")
_COOLANT_C = (24.0, 32.0)
_SLOW_FAULT, _DIRTY = ("gpu-003-r1", 2), ("gpu-011-r2", 11)
"""Each is a link and its fiber."""
_SLOW_FAULT_DAYS, _MARGIN_LEFT_DB = 12, 0.5
_DAILY_SWING_C = 2.0
_EARLY_POLL = timedelta(hours=4)
_HISTORY_POLL = timedelta(hours=1)
_RECENT_POLL = timedelta(minutes=5)


class Demo:
    def __init__(self, monitor: Monitor) -> None:
        self._today = monitor.clock()
        self.cluster = make_cluster(hosts=16, rails=2)
        self._network = Network(self.cluster, self._ago(days=30))
        self._live = monitor
        # The history is handled on the simulation's clock, and not on the real one.
        self._monitor = replace(monitor, clock=lambda: self._network.now)
        self._coolant_c = _COOLANT_C[0]
        self.job = Job(self.cluster.hosts)
        self._dimming = self._cable(_SLOW_FAULT[0]), _SLOW_FAULT[1]
        self._dimming_db_per_day = (self._network.margin_db(*self._dimming) - _MARGIN_LEFT_DB) / _SLOW_FAULT_DAYS

    def simulate_history(self) -> None:
        self._commission()
        self._lose_light_slowly()
        self._change_the_cooling()
        self._run_the_first_wave()
        self._fail_the_job()
        ends_at = self._today + timedelta(hours=8)
        start_maintenance(self._monitor, ["gpu-016"], self._monitor.clock(), ends_at, "demo", "Firmware upgrade")
        self._run_until(self._today, _RECENT_POLL)

    def poll_now(self) -> None:
        """Sends the polls up to now. The dirty connector turns clean once the user records a repair or a re-test."""
        now, name = self._live.clock(), _DIRTY[0]
        record = get_link_record(self._live, name)
        if record.repairs or any(each.at > self._today for each in record.retests):
            self._network.clean(self._cable(name), _DIRTY[1])
        self._run_until(now, _RECENT_POLL)

    def write_files(self, folder: Path) -> None:
        """Writes the files that the guides send: the job's log, the cleaned fiber's trace and gpu-001's traces."""
        (folder / "job.log").write_bytes(self.job.file().data)
        (folder / "gpu-011-r2-Fiber11.sor").write_bytes(shoot_sor(self._cable("gpu-011-r2").route(11), seed=1))
        (folder / "wave-1").mkdir()
        for seed, (name, fiber) in enumerate(product(("gpu-001-r1", "gpu-001-r2"), LIT_FIBERS)):
            cable = self._cable(name)
            route = cable.route(fiber)
            if (name, fiber) == ("gpu-001-r2", 4):
                route = shifted_connector(route, cable.panels_m[0], 0.4)
            (folder / "wave-1" / f"{name}-Fiber{fiber}_AB_1310.sor").write_bytes(shoot_sor(route, seed=seed))

    def _commission(self) -> None:
        settings = self._monitor.settings
        limits = load_limits(settings.commissioning.limits_dir)
        plan = read_cable_map("links.csv", self.cluster.cable_map(), limits, SheetOptions(settings.zone))
        assert isinstance(plan, Plan)
        with self._monitor.batch() as batch:
            import_plan(batch, plan, MapOptions(by="demo"))
        traces = [InputFile(name, data) for name, data in self.cluster.baselines()]
        import_baselines(self._monitor, traces, ImportOptions(by="demo"))

    def _lose_light_slowly(self) -> None:
        """Sends the first weeks' light levels. For speed, only the dimming link is read, and later the warmed rack."""
        files: list[File] = []
        cooled = [cable for cable in self.cluster.cables if cable.a.rack == _COOLED_RACK]
        while self._network.now < self._ago(hours=34):
            self._advance(min(_EARLY_POLL, self._ago(hours=34) - self._network.now))
            others = cooled if self._network.now > self._ago(days=4) else []
            files += light_files(self._network, [self._dimming[0], *others])
        self._send(files)

    def _change_the_cooling(self) -> None:
        change = CoolingChange(rack=_COOLED_RACK, at=self._ago(hours=28), note="Warmer supply coolant")
        handle_messages(self._monitor, [change])
        self._run_until(self._ago(hours=28), _HISTORY_POLL)
        self._coolant_c = _COOLANT_C[1]
        self._network.shift(self._cable("gpu-006-r1"), fiber=3, loss_db=0.35)
        self._network.shift(self._cable("gpu-008-r2"), fiber=10, loss_db=0.8)
        self._run_until(self._ago(hours=3), _HISTORY_POLL)

    def _run_the_first_wave(self) -> None:
        campaign = min(list_campaigns(self._monitor), key=lambda each: each.id)
        drain_hosts(self._monitor, campaign.id, _DRAINED_HOSTS)
        start_wave(self._monitor, campaign.id, by="demo")
        self._network.advance(600)
        self._retest(cable for cable in self.cluster.cables if cable.a.device in _DRAINED_HOSTS)
        end_wave(self._monitor, campaign.id)
        undrain_hosts(self._monitor, campaign.id)
        self._run_until(self._ago(minutes=60), 3 * _RECENT_POLL)

    def _fail_the_job(self) -> None:
        network, dirty, fading = self._network, self._cable("gpu-011-r2"), self._cable("gpu-015-r1")
        self.job.start(network.now)
        network.ends[self.cluster.cables[-1].a].is_congested = True
        network.fade_laser(fading, fiber=2, fade_db=network.margin_db(fading, 2) - 0.6)
        network.dirty(dirty, fiber=11, loss_db=0.82, reflection_penalty_db=network.margin_db(dirty, 11) - 0.5)
        self._run_until(self._ago(minutes=50), _RECENT_POLL)
        network.flap(dirty.a)
        self.job.port_error(network.now, dirty.a)
        self.job.retries_exceeded(network.now + timedelta(seconds=20), self._cable("gpu-002-r2").a)
        self._run_until(self._ago(minutes=45), _RECENT_POLL)
        self._send([self.job.file()])
        self._run_until(self._ago(minutes=20), _RECENT_POLL)
        self._retest([dirty])

    def _run_until(self, end: datetime, step: timedelta) -> None:
        network = self._network
        while network.now < end:
            self._advance(min(step, end - network.now))
            self._send([*counter_files(network), *light_files(network)])
            coolant = Temperature(rack=_COOLED_RACK, sensor="coolant", at=network.now, temperature_c=self._coolant_c)
            handle_messages(
                self._monitor, [coolant, SourceReport(collector="demo", source="simulator", at=network.now)]
            )
            tick(self._monitor)
            alerting.catch_up(self._monitor)

    def _advance(self, step: timedelta) -> None:
        """Moves the simulation on. The slow fault grows, and modules' temperatures follow the day and the coolant."""
        network, day = self._network, timedelta(days=1)
        if self._ago(days=_SLOW_FAULT_DAYS) <= network.now < self._today:
            network.dim(*self._dimming, self._dimming_db_per_day * (step / day))
        network.advance(step.total_seconds())
        usual_c = USUAL_MODULE_C + _DAILY_SWING_C * math.sin(math.tau * ((network.now - self._today) / day))
        for port, end in network.ends.items():
            end.module_c = usual_c + (self._coolant_c - _COOLANT_C[0]) * (port.rack == _COOLED_RACK)

    def _retest(self, cables: Iterable[SimulatedCable]) -> None:
        self._send(retest_file(self._network, cable, fiber) for cable in cables for fiber in LIT_FIBERS)

    def _send(self, files: Iterable[File]) -> None:
        handle_messages(self._monitor, (message for file in files for message in file.messages()))

    def _cable(self, name: str) -> SimulatedCable:
        return next(cable for cable in self.cluster.cables if cable.name == name)

    def _ago(self, **duration: float) -> datetime:
        return self._today - timedelta(**duration)
