"""The monitor while every port is polled each 30 s: first rounds, latency, a burst of traces, and the steady state."""

import bisect
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import cycle, islice
from pathlib import Path
from statistics import median, quantiles

import httpx
import psutil

from baseline_store.status.due import due_link_ids
from baseline_store.stream.tallies import Tally
from benchmarks.load.reference import POLL_S
from benchmarks.load.rig import Rig, rate_between
from fiberdrift.pipeline.intake.route import open_intake
from fiberdrift.runtime.settings import read_context
from ingest.formats.reader import messages_of, read_paths

LATENCY_S = 1.0
MEMORY_MB = 500
FLAT_WITHIN = 0.05
_FIRST_ROUNDS = 4
"""They name the ports, take references and assess each link, which happens once in a site's life."""
_CAUGHT_UP_S = 2.0
_GIVE_UP_S = 1200
_STEP_S = 0.5
_RETEST_EVERY_S = 0.25
_COUNTER = "\nfiberdrift_traces_compared_total "


class Polling:
    """Sends the reference load, and notes after each step how long the oldest unhandled sample has waited."""

    def __init__(self, rig: Rig, worker_pid: int) -> None:
        self._rig, self._worker = rig, psutil.Process(worker_pid)
        self.delays_s: list[float] = []
        self.memory_mb: list[float] = []
        self.stopping = threading.Event()

    def cpu_s(self) -> float:
        return float(sum(self._worker.cpu_times()[:2]))

    def run(self) -> None:
        reference, started = self._rig.reference, time.monotonic()
        devices, polls_sent = cycle(reference.devices), 0
        samples_sent, sent_at = [self._rig.total(Tally.PORT_SAMPLES)], [started]
        with open_intake(self._rig.monitor.settings) as intake:
            while not self.stopping.wait(_STEP_S):
                waiting = bisect.bisect_right(samples_sent, self._rig.total(Tally.PORT_SAMPLES))
                self.delays_s.append(time.monotonic() - sent_at[waiting] if waiting < len(sent_at) else 0.0)
                self.memory_mb.append(self._worker.memory_info().rss / 1e6)
                due = int((time.monotonic() - started) / POLL_S * len(reference.devices)) - polls_sent
                polled = list(islice(devices, due))
                intake.send([reference.poll(device, datetime.now(UTC)) for device in polled])
                polls_sent += due
                samples_sent.append(samples_sent[-1] + sum(len(reference.devices[device]) for device in polled))
                sent_at.append(time.monotonic())


@contextmanager
def polling(rig: Rig, worker_pid: int) -> Iterator[Polling]:
    load = Polling(rig, worker_pid)
    thread = threading.Thread(target=load.run)
    thread.start()
    try:
        yield load
    finally:
        load.stopping.set()
        thread.join()


def first_rounds(rig: Rig, load: Polling) -> None:
    started, wanted = time.monotonic(), _FIRST_ROUNDS * rig.reference.port_count
    while rig.total(Tally.PORT_SAMPLES) < wanted or load.delays_s[-1] > _CAUGHT_UP_S:
        if time.monotonic() - started > _GIVE_UP_S:
            raise SystemExit(f"the worker is still {load.delays_s[-1]:.0f} s behind")
        time.sleep(_STEP_S)
    figure = f"{load.cpu_s():.0f} s of the worker's CPU; a port sample waited at most {max(load.delays_s):.0f} s"
    rig.report("a site's first rounds", f"level with the polls after {time.monotonic() - started:.0f} s; {figure}")
    while _has_links_due(rig):
        if time.monotonic() - started > _GIVE_UP_S:
            raise SystemExit("`serve` has still not assessed every link")
        time.sleep(1)
    rig.report("every link assessed", f"after {time.monotonic() - started:.0f} s")


def _has_links_due(rig: Rig) -> bool:
    with rig.monitor.database.read() as connection:
        return bool(due_link_ids(connection, rig.monitor.clock()))


def latency(rig: Rig, url: str, retests: Path) -> None:
    """From the start of a send to the end of the first scrape that counts it, with scrapes back to back."""
    now = datetime.now(UTC)
    readings = read_paths([retests], read_context(rig.monitor.settings, now))
    messages = [message for reading in readings for message in messages_of(reading)]
    sent_at: list[float] = []

    def send_each() -> None:
        with open_intake(rig.monitor.settings) as intake:
            for message in messages:
                time.sleep(_RETEST_EVERY_S)
                sent_at.append(time.monotonic())
                intake.send([message])

    before, waits_s = rig.total(Tally.COMPARISONS), list[float]()
    threading.Thread(target=send_each).start()
    with httpx.Client(timeout=60) as client:
        while len(waits_s) < len(messages):
            shown = float(client.get(f"{url}/metrics").text.partition(_COUNTER)[2].split()[0]) - before
            waits_s += [time.monotonic() - at for at in sent_at[len(waits_s) : round(shown)]]
    p99_s = quantiles(waits_s, n=100, method="inclusive")[-1]
    figure = f"median {median(waits_s):.2f} s, p99 {p99_s:.2f} s over {len(waits_s)} re-tests"
    rig.report("a re-test shows in /metrics", figure, p99_s <= LATENCY_S)


def burst(rig: Rig, load: Polling, retests: Path, count: int) -> None:
    before, first_step = rig.total(Tally.COMPARISONS), len(load.delays_s)
    rig.site.start("send", retests)
    rate = rate_between(lambda: rig.total(Tally.COMPARISONS), before, before + count)
    # The delay is looked at once a step, so it may have been that much longer.
    worst_s = max(load.delays_s[first_step:]) + _STEP_S
    figure = f"{count:,} traces at {rate:,.0f}/s; a port sample waited at most {worst_s:.1f} s"
    rig.report("a burst beside the counters", figure, worst_s < POLL_S)


def steady_state(rig: Rig, load: Polling, minutes: float) -> None:
    first_step, cpu_s, samples = len(load.memory_mb), load.cpu_s(), rig.total(Tally.PORT_SAMPLES)
    time.sleep(seconds := minutes * 60)
    rate, share = (rig.total(Tally.PORT_SAMPLES) - samples) / seconds, (load.cpu_s() - cpu_s) / seconds
    worst_s = max(load.delays_s[first_step:]) + _STEP_S
    figure = f"{rate:,.0f}/s on {share:.0%} of a core; one waited at most {worst_s:.1f} s"
    rig.report("port samples", figure, worst_s < POLL_S)
    steady = load.memory_mb[first_step:]
    fifth = max(1, len(steady) // 5)
    early, late, peak = median(steady[:fifth]), median(steady[-fifth:]), max(load.memory_mb)
    figure = f"peak {peak:.0f} MB; {early:.0f} MB, then {late:.0f} MB after {minutes:g} minutes"
    rig.report("the worker's memory", figure, peak < MEMORY_MB and late <= early * (1 + FLAT_WITHIN))
