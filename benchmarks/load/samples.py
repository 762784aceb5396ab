"""Port samples for each CPU second of one worker, and their bytes in Kafka, beside a release in the same run.

    python -m benchmarks.load.samples [--gpus 16384] [--against CHECKOUT]

The release reads the JSON polls that its own producers wrote. Exits 1 if a target is missed.
"""

import argparse
import heapq
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
from sqlalchemy import Engine, create_engine, text

from benchmarks.load.reference import POLL_S, ReferenceSite
from detector.model.columns import unpack
from fiberdrift.services.upkeep.sweep import sweep
from ingest.kafka.producer import Producer
from ingest.wire import codec
from ingest.wire.messages import PackedPoll, PortPoll
from tests.support.servers import Kafka, Postgres
from tests.support.site import Site

# Each hour is settled in the half hour after it, so the steady rate is taken from one half past to the next.
ROUNDS = {"first rounds": 4, "filling the window": 56, "steady": 120, "congestion starting": 4}
# Version 1's polls leave its lateness window 21 at a time, so one turn of that is its whole cycle.
RELEASE_ROUNDS = ROUNDS | {"filling the window": 20, "steady": 21}
SPEED_UP, BYTES_SHARE, LEAST_SHARE_OF_STEADY, MOST_MB = 4, 0.25, 0.5, 500
_HANDLED = text("SELECT coalesce(sum(next_offset), 0) FROM offsets WHERE topic LIKE '%counters'")


@dataclass
class Figures:
    per_cpu_s: dict[str, float] = field(default_factory=dict)
    bytes_a_sample: float = 0.0
    memory_mb: float = 0.0
    sweep_s: float = 0.0
    """The CPU time of the assessments that the worker left to `serve`, which is not in the rates."""


def measure(site: Site, gpus: int, checkout: Path | None, figures: Figures) -> Iterator[float]:
    """After each round it yields how far through the phases it is."""
    reference, phases = ReferenceSite(gpus), RELEASE_ROUNDS if checkout else ROUNDS
    if checkout:
        site.env["PYTHONPATH"] = str(checkout.resolve())
    for command in (["init"], ["links", "import", str(reference.write_cable_map(site.folder / "links.csv"))]):
        with site.start(*command) as process:
            if process.popen.wait():
                raise SystemExit(process.log)
    engine, worker = create_engine(site.settings().db), psutil.Process(site.start("worker").popen.pid)
    broker = site.settings().kafka_broker
    assert broker
    # The rounds span more time than a poll may be ahead of the clock, so they are sent as a backlog.
    at, sent, sent_bytes = datetime.now(UTC).replace(minute=0, second=0) - timedelta(hours=2), 0, 0
    with closing(Producer(broker)) as producer:

        def cpu_s_for(polls: Iterable[PortPoll | PackedPoll]) -> float:
            nonlocal sent, sent_bytes
            records, before_s = [(*codec.address(poll), codec.encode(poll)) for poll in polls], _cpu_s(worker)
            sent, sent_bytes = sent + len(records), sent_bytes + sum(len(payload) for *_, payload in records)
            producer.publish(records)
            _wait_for(engine, worker, sent)
            return _cpu_s(worker) - before_s

        # One poll of a device that is on no link shows when the worker has started.
        cpu_s_for([PortPoll(device="spare", source="ufm", at=at, ports=())])
        for number, (phase, rounds) in enumerate(phases.items()):
            reference.is_congested, used_s = phase == "congestion starting", 0.0
            # A round at a time, so that a batch holds one poll of each device as it does on a live site.
            for done in range(rounds):
                yield number + done / rounds
                at += timedelta(seconds=POLL_S)
                polls = [reference.poll(device, at) for device in reference.devices]
                used_s += cpu_s_for(map(_as_json, polls) if checkout else polls)
            figures.per_cpu_s[phase] = rounds * reference.port_count / used_s
            if not (number or checkout):
                started_s = time.process_time()
                sweep(site.monitor())
                figures.sweep_s = time.process_time() - started_s
    engine.dispose()
    figures.bytes_a_sample = sent_bytes / (sum(phases.values()) * reference.port_count)
    figures.memory_mb = worker.memory_info().rss / 1e6


def _as_json(poll: PackedPoll) -> PortPoll:
    return PortPoll(device=poll.device, source=poll.source, at=poll.at, ports=tuple(unpack(poll.columns).samples()))


def _cpu_s(process: psutil.Process) -> float:
    return float(sum(process.cpu_times()[:2]))


def _wait_for(engine: Engine, worker: psutil.Process, messages: int) -> None:
    while worker.status() != psutil.STATUS_ZOMBIE:
        with engine.connect() as connection:
            if connection.execute(_HANDLED).scalar_one() >= messages:
                return
        time.sleep(0.03)
    raise SystemExit("the worker ended")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gpus", type=int, default=16384, help="a multiple of 64, from 640")
    parser.add_argument("--against", type=Path, help="a checkout of version 1")
    options = parser.parse_args()
    checkouts = {"this": None} | ({"release": options.against} if options.against else {})
    found = {name: Figures() for name in checkouts}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        kafka, postgres = stack.enter_context(Kafka(folder)), stack.enter_context(Postgres(durable=True))
        runs = []
        for name, checkout in checkouts.items():
            (folder / name).mkdir()
            site = stack.enter_context(Site(folder / name, postgres.new_database(), kafka.address))
            runs.append(measure(site, options.gpus, checkout, found[name]))
        # They take turns through each phase, so that a machine whose speed wanders slows both alike.
        deque(heapq.merge(*runs), maxlen=0)
    for name, figures in found.items():
        rates = ", ".join(f"{phase} {rate:,.0f}" for phase, rate in figures.per_cpu_s.items())
        print(f"{name}: {rates}; {figures.bytes_a_sample:.0f} bytes; {figures.memory_mb:.0f} MB")
    ours, steady = found["this"], found["this"].per_cpu_s["steady"]
    print(f"The sweep took {ours.sweep_s:.1f} s of CPU to assess the links after their first rounds.")
    met = {phase: rate >= LEAST_SHARE_OF_STEADY * steady for phase, rate in ours.per_cpu_s.items()}
    met["memory"] = ours.memory_mb < MOST_MB
    if release := found.get("release"):
        speed_up, share = steady / release.per_cpu_s["steady"], ours.bytes_a_sample / release.bytes_a_sample
        print(f"{speed_up:.1f} times the release's steady rate, with {share:.2f} of its bytes")
        met |= {"speed": speed_up >= SPEED_UP, "bytes": share <= BYTES_SHARE}
    if missed := [name for name, is_met in met.items() if not is_met]:
        print("MISSED:", ", ".join(missed))
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
