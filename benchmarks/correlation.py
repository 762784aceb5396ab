"""How often `explain` names the guilty link, and how often it blames fiber wrongly. All of it is simulation.

Each incident's files go through the real readers and handlers into a database of their own. Half are explained from
the job's log, and half from its hosts and the time that it ended. Decoys that only a log can show always get theirs.
"""

import argparse
import gc
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

from benchmarks.simulated_failures import Kind, SimulatedFailure, make_incident
from detector.model.assessment import Cause
from detector.model.explanation import Explanation
from detector.model.samples import Counter as PortCounter
from fiberdrift.cli.common.output import progress
from fiberdrift.pipeline.handlers import handle_payloads
from fiberdrift.runtime.monitor import Monitor, open_monitor
from fiberdrift.runtime.settings import Settings
from fiberdrift.services.baselines.importing import import_baselines
from fiberdrift.services.explain.jobs import explain_logs
from fiberdrift.services.plant.cable_map import import_links
from fiberdrift.simulate.fabric.cluster import Cluster, make_cluster
from ingest.files.archives import InputFile
from ingest.formats.base.reading import ReadContext
from ingest.formats.reader import read_bytes
from ingest.wire import codec
from ingest.wire.messages import Message, PortPoll

FAILED_AT = datetime(2026, 3, 2, 3, 12, tzinfo=UTC)
ASKED_AT = FAILED_AT + timedelta(minutes=46)
LEAST_FIRST, MOST_BLAMED = 0.95, 0.01
_DROP_AS_ERRORS = 1000
_ERRORS_TO_BLAME = 3


@dataclass(frozen=True)
class Outcome:
    incident: SimulatedFailure
    explanation: Explanation
    by_counters: str | None

    @property
    def is_first(self) -> bool:
        return bool(self.incident.guilty) and [each.link for each in self.explanation.suspects[:1]] == [self._guilty]

    @property
    def blames_fiber(self) -> bool:
        return any(each.cause is Cause.FIBER for each in self.explanation.suspects)

    @property
    def counters_first(self) -> bool:
        return bool(self.incident.guilty) and self.by_counters == self._guilty

    @property
    def _guilty(self) -> str | None:
        return self.incident.guilty.name if self.incident.guilty else None


def commission(cluster: Cluster, path: Path) -> None:
    with open_monitor(_settings(path), lambda: FAILED_AT - timedelta(days=365)) as monitor:
        context = ReadContext(now=monitor.clock(), zone=UTC, preview=True)
        with monitor.batch() as batch:
            import_links(batch, read_bytes("map.csv", cluster.cable_map(), context).links)
        import_baselines(monitor, (InputFile(name, data) for name, data in cluster.baselines()))


def play(monitor: Monitor, cluster: Cluster, commissioned: Path, seed: int) -> Outcome:
    """Starts the monitor's SQLite file anew from the commissioned one."""
    fibers, decoys = [kind for kind in Kind if kind.is_fiber], [kind for kind in Kind if not kind.is_fiber]
    kinds = decoys if seed % 2 else fibers
    incident = make_incident(cluster, kinds[seed // 2 % len(kinds)], FAILED_AT, seed)
    messages = [message for file in incident.files for message in file.messages()]
    incident.files.clear()
    monitor.database.close()
    shutil.copy(commissioned, str(monitor.database.url.database))
    with monitor.batch() as batch:
        handle_payloads(batch, ((f"seed {seed}", codec.encode(message)) for message in messages))
    if batch.rejects:
        raise RuntimeError(f"seed {seed}: {batch.rejects[0].reason}")
    explanation = _ask(monitor, incident, from_log=incident.kind.needs_log or seed // 2 // len(kinds) % 2 == 0)
    return Outcome(incident, explanation, _by_counters(cluster, messages, explanation.start, explanation.end))


def _settings(path: Path) -> Settings:
    return Settings.model_validate({"db": f"sqlite:///{path}", "timezone": "UTC"})


def _ask(monitor: Monitor, incident: SimulatedFailure, from_log: bool) -> Explanation:
    job = incident.job
    if not from_log:
        return explain_logs(monitor, (), job.hosts, job.ended_at)
    at = None if job.is_recent_nccl else job.ended_at
    reading = read_bytes("job.log", job.file().data, ReadContext(now=ASKED_AT, zone=UTC, at=at, preview=True))
    return explain_logs(monitor, [reading], at=at)


def _by_counters(cluster: Cluster, messages: Sequence[Message], start: datetime, end: datetime) -> str | None:
    """The baseline: the link whose error counters rose most in the same span, if any rose past UFM's limit."""
    names = {
        (port.device, port.name if port.is_host else str(port.number)): cable.name
        for cable in cluster.cables
        for port in (cable.a, cable.b)
    }
    series = defaultdict(list)
    for poll in (each for each in messages if isinstance(each, PortPoll) and each.source != "mlxlink"):
        for sample in poll.ports:
            count = (
                sample.counters[PortCounter.SYMBOL_ERRORS] + _DROP_AS_ERRORS * sample.counters[PortCounter.LINK_DOWNED]
            )
            series[poll.device, sample.port].append((poll.at, count))
    rises: Counter[str] = Counter()
    for port, points in series.items():
        steps = (new - old for (since, old), (at, new) in pairwise(points) if at >= start and since < end)
        rises[names[port]] += sum(max(step, 0) for step in steps)
    link, rise = rises.most_common(1)[0]
    return link if rise > _ERRORS_TO_BLAME else None


def _share(outcomes: Sequence[Outcome], holds: Callable[[Outcome], object]) -> float:
    return sum(bool(holds(each)) for each in outcomes) / max(len(outcomes), 1)


def _table(
    title: str, groups: dict[str, list[Outcome]], columns: dict[str, Callable[[Outcome], object]]
) -> Iterator[str]:
    yield f"\n| {title} | incidents | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 2)}"
    for name, group in groups.items():
        yield f"| {name} | {len(group)} | {' | '.join(f'{_share(group, holds):.1%}' for holds in columns.values())} |"


def report(outcomes: Sequence[Outcome]) -> bool:
    """Returns whether both targets hold."""
    faults = [each for each in outcomes if each.incident.kind.is_fiber]
    decoys = [each for each in outcomes if not each.incident.kind.is_fiber]

    def by_kind(group: list[Outcome]) -> dict[str, list[Outcome]]:
        return {"all": group} | {
            kind.value: found for kind in Kind if (found := [e for e in group if e.incident.kind is kind])
        }

    by_data = {
        f"{'with' if light else 'no'} light levels, {'with a' if trace else 'no'} fresh trace": [
            each for each in faults if (each.incident.has_light, each.incident.has_trace) == (light, trace)
        ]
        for light in (True, False)
        for trace in (True, False)
    }
    found: dict[str, Callable[[Outcome], object]] = {
        "guilty link first": lambda each: each.is_first,
        "first, with cause `fiber`": lambda each: each.is_first and each.explanation.suspects[0].cause is Cause.FIBER,
        "counters alone: first": lambda each: each.counters_first,
    }
    blamed: dict[str, Callable[[Outcome], object]] = {
        "fiber blamed": lambda each: each.blames_fiber,
        "any link suspected": lambda each: each.explanation.suspects,
        "counters alone: a link blamed": lambda each: each.by_counters,
    }
    print(*_table("fiber fault", by_kind(faults) | by_data, found), *_table("decoy", by_kind(decoys), blamed), sep="\n")
    return (
        _share(faults, lambda e: e.is_first) >= LEAST_FIRST and _share(decoys, lambda e: e.blames_fiber) <= MOST_BLAMED
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--incidents", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--misses", action="store_true", help="print each wrong answer")
    options = parser.parse_args()
    cluster = make_cluster(hosts=8, rails=2, hosts_a_leaf=4, spines=2, uplinks=2)
    with tempfile.TemporaryDirectory() as folder:
        commission(cluster, commissioned := Path(folder, "commissioned.db"))
        # Collections that walk every imported module would slow every incident.
        gc.freeze()
        gc.set_threshold(50_000)
        seeds = range(options.first_seed, options.first_seed + options.incidents)
        with open_monitor(_settings(Path(folder, "incident.db")), lambda: ASKED_AT) as monitor:
            outcomes = [play(monitor, cluster, commissioned, seed) for seed in progress(seeds, "Incidents")]
    for seed, each in zip(seeds, outcomes, strict=True):
        if options.misses and (not each.is_first if each.incident.kind.is_fiber else each.blames_fiber):
            print(f"seed {seed}: {each.incident.kind} on {each.incident.guilty and each.incident.guilty.name}")
            print(*(f"  {one.link} {one.score} {one.reasons}" for one in each.explanation.suspects), sep="\n")
    raise SystemExit(0 if report(outcomes) else 1)


if __name__ == "__main__":
    main()
