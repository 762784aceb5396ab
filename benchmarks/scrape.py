"""The time of a scrape at the reference site, on an ordinary day and with every cap reached.

    python -m benchmarks.scrape [--links 49000] [--db URL]

The database must be empty; the default is a scratch SQLite file. Exits 1 when a scrape takes a second or more.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from statistics import median

from alerts.metrics import render_metrics
from baseline_store.db.database import Database
from baseline_store.db.migrate import upgrade
from baseline_store.plant.links import select_links
from baseline_store.status.assessments import save_assessments
from baseline_store.stream.heartbeat import save_sources
from detector.model.actions import Action, ActionKind
from detector.model.assessment import Assessment, Cause, Condition, State
from detector.model.findings import FindingKind, Severity
from detector.model.links import Direction, End, Link
from detector.model.optics import LinkFinding, OpticalEvidence, OpticalState
from fiberdrift.runtime.monitor import Monitor, open_monitor
from fiberdrift.runtime.settings import Settings
from fiberdrift.services.incidents.alerting import tick
from fiberdrift.services.plant.cable_map import import_links

TARGET_S = 1.0
ROUNDS = 7
DRIFTING_SHARES = (0.005, 0.2)
LINKS_A_HOST, LINKS_A_SWITCH, LINKS_A_RACK = 24, 64, 96


def cable(monitor: Monitor, count: int) -> list[Link]:
    plan = [
        Link(
            name=f"link-{number:05}",
            a=End(f"gpu-{number // LINKS_A_HOST}", f"mlx5_{number % LINKS_A_HOST}", f"R{number // LINKS_A_RACK}", True),
            b=End(f"leaf-{number // LINKS_A_SWITCH}", f"{number % LINKS_A_SWITCH + 1}", f"N{number // 1000}"),
        )
        for number in range(count)
    ]
    with monitor.batch() as batch:
        hosts = range(count // LINKS_A_HOST + 1)
        save_sources(
            batch.connection,
            [{"collector": f"gpu-{n}", "source": "sysfs", "at": batch.now, "error": None} for n in hosts],
        )
        return import_links(batch, plan)


def assess(monitor: Monitor, links: Sequence[Link], share: float, over_budget: bool = False) -> None:
    """Stores assessments directly: a scrape costs the same however they came about."""
    now = monitor.clock()
    finding = LinkFinding(
        kind=FindingKind.CONNECTOR,
        distance_m=42.3,
        added_loss_db=0.82,
        reflectance_db=-31,
        reflectance_change_db=14,
        severity=Severity.CRITICAL,
        fibers=(11,),
        directions=(Direction.AB,),
        wavelengths_nm=(850,),
        first_seen=now,
        last_seen=now,
    )
    drifting = Assessment(
        state=State.DEGRADED,
        cause=Cause.FIBER,
        conditions=(Condition.DRIFT, Condition.OVER_BUDGET if over_budget else Condition.REFLECTION),
        action=Action(ActionKind.REPAIR_FINDING, finding=finding),
        optics=OpticalState(findings=(finding,), budget_left_db=0.3, last_retest_at=now),
        errors_per_hour=0,
        raw_ber=1e-8,
        light_loss_db=0.7,
    )
    healthy, evidence, every = Assessment(state=State.HEALTHY), OpticalEvidence(baseline_at=now), round(1 / share)
    with monitor.database.write() as connection:
        results = [(link, evidence, healthy if index % every else drifting) for index, link in enumerate(links)]
        save_assessments(connection, results, now)


def measure(monitor: Monitor, share: float) -> float:
    started = time.perf_counter()
    tick(monitor)
    step_s, times_s, cpu_started = time.perf_counter() - started, [], time.process_time()
    for _ in range(ROUNDS):
        started = time.perf_counter()
        text = render_metrics(monitor.database, monitor.settings.alerts, monitor.clock())
        times_s.append(time.perf_counter() - started)
    series = sum(not line.startswith(b"#") for line in text.splitlines())
    print(
        f"{share:5.1%} drifting: {series:,} series, {len(text) / 1e6:.1f} MB in {median(times_s):.2f} s "
        f"(slowest {max(times_s):.2f} s, {(time.process_time() - cpu_started) / ROUNDS:.2f} s of this process's CPU); "
        f"the incident step took every link in {step_s:.1f} s"
    )
    return max(times_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--links", type=int, default=49_000)
    parser.add_argument("--db")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        url = arguments.db or f"sqlite:///{folder}/scrape.db"
        with closing(Database(url)) as database:
            upgrade(database)
            with database.read() as connection:
                if select_links(connection):
                    sys.exit("the database has links in it already")
        with open_monitor(Settings.model_validate({"db": url})) as monitor:
            links, slowest_s = cable(monitor, arguments.links), 0.0
            for share in DRIFTING_SHARES:
                assess(monitor, links, share)
                slowest_s = max(slowest_s, measure(monitor, share))
    sys.exit(slowest_s >= TARGET_S)


if __name__ == "__main__":
    main()
