"""Runs the monitor at the size of the reference site, with every server on this machine.

    python -m benchmarks.load [--gpus 16384] [--traces 15000] [--minutes 15]

It needs what the tests need. Exits 1 if a target is missed.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import httpx
from sqlalchemy import text

from benchmarks.load import live, throughput
from benchmarks.load.large_traces import large_traces
from benchmarks.load.reference import ReferenceSite
from benchmarks.load.rig import Rig
from tests.support.servers import Kafka, Postgres
from tests.support.site import Site

ANSWER_S = 1.0
# Ten times the links, with a fifth to spare for indexes and noise.
IMPORT_RATIO = 12
_REPEATS = 5
_LARGEST_TABLES = """
SELECT relname, pg_total_relation_size(relid), n_live_tup FROM pg_stat_user_tables ORDER BY 2 DESC LIMIT 12
"""


def imports(rig: Rig, small_site: Site, gpus: int, traces: int) -> None:
    small = ReferenceSite(gpus // 640 * 64)
    rig.time_command("init", site=small_site)
    small_s = rig.time_command("links", "import", small.write_cable_map(rig.folder / "small.csv"), site=small_site)
    full_s = rig.time_command("links", "import", rig.reference.write_cable_map(rig.folder / "links.csv"))
    figure = f"{len(rig.reference.links):,} links in {full_s:.1f} s, {len(small.links):,} in {small_s:.1f} s"
    rig.report("links import", figure, full_s <= IMPORT_RATIO * small_s)
    baselines = rig.reference.write_traces(rig.folder / "baseline", traces, visit=0)
    rig.report("baseline import", f"{traces:,} traces in {rig.time_command('baseline', 'import', baselines):.0f} s")


def answers(rig: Rig, url: str) -> None:
    def time_page(path: str) -> float:
        started = time.perf_counter()
        httpx.get(url + path, timeout=60).raise_for_status()
        return time.perf_counter() - started

    waits = {
        " ".join(words): [rig.time_command(*words) for _ in range(_REPEATS)]
        for words in (["status"], ["status", "--json"])
    }
    for path in ("/", f"/links/{next(iter(rig.reference.links))}", "/metrics"):
        waits[f"GET {path}"] = [time_page(path) for _ in range(_REPEATS)]
    for name, waits_s in waits.items():
        rig.report(name, f"median {median(waits_s):.2f} s, worst {max(waits_s):.2f} s", median(waits_s) <= ANSWER_S)


def storage(rig: Rig) -> None:
    with rig.monitor.database.read() as connection:
        for name, size, rows in connection.execute(text(_LARGEST_TABLES)):
            rig.report(f"table {name}", f"{size / 1e6:,.0f} MB, {rows:,} rows")
        total = connection.execute(text("SELECT pg_database_size(current_database())")).scalar_one()
        rig.report("the database", f"{total / 1e6:,.0f} MB")


def run(rig: Rig, small_site: Site, options: argparse.Namespace) -> None:
    imports(rig, small_site, options.gpus, options.traces)
    throughput.traces(rig, options.traces)
    single = rig.reference.write_traces(rig.folder / "single", options.retests, visit=2)
    many = rig.reference.write_traces(rig.folder / "many", options.traces, visit=3)
    worker, server = rig.site.start("worker"), rig.site.serve()
    with live.polling(rig, worker.popen.pid) as load:
        live.first_rounds(rig, load)
        time.sleep(options.settle_s)
        live.latency(rig, server.url, single)
        answers(rig, server.url)
        live.burst(rig, load, many, options.traces)
        live.steady_state(rig, load, options.minutes)
    storage(rig)
    worker.stop()
    server.stop()
    if options.large_traces:
        large_traces(rig)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gpus", type=int, default=16384, help="a multiple of 64, from 640")
    parser.add_argument("--traces", type=int, default=15000)
    parser.add_argument("--retests", type=int, default=200, help="for the latency")
    parser.add_argument("--large-traces", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--settle-s", type=float, default=20, help="under load before the latency is measured")
    parser.add_argument("--minutes", type=float, default=15, help="of the steady state")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Kafka(Path(folder)) as kafka,
        Postgres(durable=True) as postgres,
        Site(Path(folder), postgres.new_database(), kafka.address) as site,
    ):
        del site.env["FIBERDRIFT_BROKER__PARTITIONS"], site.env["FIBERDRIFT_BROKER__SESSION_TIMEOUT_S"]
        site.run("init")
        rig = Rig(site, site.monitor(), ReferenceSite(options.gpus))
        run(rig, Site(Path(folder), postgres.new_database()), options)
    return bool(rig.missed)


if __name__ == "__main__":
    sys.exit(main())
