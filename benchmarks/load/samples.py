"""Port samples for each CPU second of one worker, and their bytes in Kafka, beside a release in the same run.

    python -m benchmarks.load.samples [--gpus 16384] [--against CHECKOUT]

The release reads the JSON polls that its own producers wrote. Exits 1 if a target is missed.
"""

import argparse
import sys
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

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


class Figures(NamedTuple):
    per_cpu_s: dict[str, float]
    bytes_a_sample: float
    memory_mb: float
    sweep_s: float
    """The CPU time of the assessments that the worker left to `serve`, which is not in the rates."""


def measure(folder: Path, database: str, kafka: str, gpus: int, checkout: Path | None) -> Figures:
    folder.mkdir()
    reference, rates, sent, sent_bytes, sweep_s = ReferenceSite(gpus), {}, 0, 0, 0.0
    phases = RELEASE_ROUNDS if checkout else ROUNDS
    with Site(folder, database, kafka) as site:
        if checkout:
            site.env["PYTHONPATH"] = str(checkout.resolve())
        for command in (["init"], ["links", "import", str(reference.write_cable_map(folder / "links.csv"))]):
            with site.start(*command) as process:
                if process.popen.wait():
                    raise SystemExit(process.log)
        engine, worker = create_engine(site.settings().db), psutil.Process(site.start("worker").popen.pid)
        broker = site.settings().kafka_broker
        assert broker
        # The rounds span more time than a poll may be ahead of the clock, so they are sent as a backlog.
        at = datetime.now(UTC).replace(minute=0, second=0) - timedelta(hours=2)
        with closing(Producer(broker)) as producer:
            for phase, rounds in {"starting": 0, **phases}.items():
                reference.is_congested, records = phase == "congestion starting", []
                # One poll of a device that is on no link shows when the worker has started.
                polls = [] if rounds else [codec.decode(_spare_poll(at))]
                for _ in range(rounds):
                    at += timedelta(seconds=POLL_S)
                    for device in reference.devices:
                        poll = reference.poll(device, at)
                        records.append((*codec.address(poll), codec.encode(_as_json(poll) if checkout else poll)))
                records += [(*codec.address(poll), codec.encode(poll)) for poll in polls]
                sent, sent_bytes = sent + len(records), sent_bytes + sum(len(payload) for *_, payload in records)
                used_s = 0.0
                # A round at a time, so that a batch holds one poll of each device as it does on a live site.
                for first in range(0, len(records), len(reference.devices)):
                    part, before_s = records[first : first + len(reference.devices)], _cpu_s(worker)
                    producer.publish(part)
                    _wait_for(engine, worker, sent - len(records) + first + len(part))
                    used_s += _cpu_s(worker) - before_s
                if rounds:
                    rates[phase] = rounds * reference.port_count / used_s
                if phase == "first rounds" and not checkout:
                    sweep_s = -time.process_time()
                    sweep(site.monitor())
                    sweep_s += time.process_time()
        samples = sum(phases.values()) * reference.port_count
        engine.dispose()
        return Figures(rates, sent_bytes / samples, worker.memory_info().rss / 1e6, sweep_s)


def _as_json(poll: PackedPoll) -> PortPoll:
    return PortPoll(device=poll.device, source=poll.source, at=poll.at, ports=tuple(unpack(poll.columns).samples()))


def _spare_poll(at: datetime) -> bytes:
    return f'{{"type": "poll", "device": "spare", "source": "ufm", "at": "{at.isoformat()}", "ports": []}}'.encode()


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
    found = []
    with tempfile.TemporaryDirectory() as folder, Kafka(Path(folder)) as kafka, Postgres(durable=True) as postgres:
        for name, checkout in [("this", None)] + [("release", options.against)] * bool(options.against):
            figures = measure(Path(folder, name), postgres.new_database(), kafka.address, options.gpus, checkout)
            rates = ", ".join(f"{phase} {rate:,.0f}" for phase, rate in figures.per_cpu_s.items())
            print(f"{name}: {rates}; {figures.bytes_a_sample:.0f} bytes; {figures.memory_mb:.0f} MB", flush=True)
            found.append(figures)
    ours, steady = found[0], found[0].per_cpu_s["steady"]
    print(f"The sweep took {ours.sweep_s:.1f} s of CPU to assess the links after their first rounds.")
    met = {phase: rate >= LEAST_SHARE_OF_STEADY * steady for phase, rate in ours.per_cpu_s.items()}
    met["memory"] = ours.memory_mb < MOST_MB
    for release in found[1:]:
        speed_up, share = steady / release.per_cpu_s["steady"], ours.bytes_a_sample / release.bytes_a_sample
        print(f"{speed_up:.1f} times the release's steady rate, with {share:.2f} of its bytes")
        met |= {"speed": speed_up >= SPEED_UP, "bytes": share <= BYTES_SHARE}
    if missed := [name for name, is_met in met.items() if not is_met]:
        print("MISSED:", ", ".join(missed))
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
