"""How often certification fails a sound simulated fiber or misses a bad one, and how long a large site takes.

python -m benchmarks.certification accuracy --fibers 200
python -m benchmarks.certification speed --fibers 15000
"""

import argparse
import io
import os
import resource
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stdout, suppress
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from alerts.render.certification import DescribedFiber, describe_fiber
from baseline_store.plant.links import select_links
from baseline_store.traces.baselines import NewBaseline, add_baselines
from baseline_store.traces.files import store_files
from detector.certify import Rules, Subject, SurveyedTrace, certify_link
from detector.model.links import Direction, Link, Strand
from detector.model.stored import Baseline
from detector.otdr import event_table
from fiberdrift.cli import main as run_command
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.simulate import OM4, OS2, Otdr, bend, cut, dirty_connector, make_route, shoot
from fiberdrift.simulate.fiber import Route
from ingest.formats.limits import load_limits

LIT = (1, 2, 3, 4, 9, 10, 11, 12)
DEFECTS: dict[str, Callable[[Route], Route]] = {
    "sound": lambda route: route,
    "connector +1.0 dB": lambda route: dirty_connector(route, route.connectors_m[2], 1.0),
    "bend 0.5 dB": lambda route: bend(route, 0.45 * route.length_m, 0.5),
    "break": lambda route: cut(route, 0.45 * route.length_m),
}


def shots_of(route: Route, otdr: Otdr, seed: int) -> Iterator[SurveyedTrace]:
    for way, nm in product(Direction, list(route.fiber.optics)[:2]):
        trace = shoot(route, otdr, seed=seed, wavelength_nm=nm, direction=way)
        yield SurveyedTrace(Strand(1, way, nm), event_table(trace, length_m=route.length_m))


def judge_random_fiber(seed: int, defect: str) -> DescribedFiber:
    rng = np.random.default_rng(seed)
    fiber, budget_db, longest_m = (OM4, 1.8, 80) if seed % 2 else (OS2, 3.0, 400)
    lengths_m = [rng.uniform(2, 10), rng.uniform(15, longest_m), rng.uniform(2, 10)]
    route = make_route(lengths_m, fiber, "APC" if seed % 4 < 2 else "UPC", seed)
    link = Link(name="L", fiber_type=fiber.name, polish=route.polish, length_m=route.length_m, budget_db=budget_db)
    otdr = Otdr(pulse_ns=int(rng.choice([3, 5, 10])), cord_seed=seed)
    subject = Subject(link=link, traces=list(shots_of(DEFECTS[defect](route), otdr, seed)))
    return describe_fiber(certify_link(subject, Rules(load_limits(), load_limits().profile("default"))).fibers[0])


def accuracy(fibers: int, first_seed: int, show_misses: bool) -> None:
    for defect in DEFECTS:
        tally: Counter[str] = Counter()
        for seed in range(first_seed, first_seed + fibers):
            result = judge_random_fiber(seed, defect)
            tally[result.result] += 1
            if show_misses and result.result != ("pass" if defect == "sound" else "fail"):
                print(f"  seed {seed}: {result.result}: {result.reason}")
        print(f"{defect}: {', '.join(f'{count} {name}' for name, count in tally.most_common())}")


def timed(*arguments: str) -> None:
    start_s = time.process_time()
    with redirect_stdout(io.StringIO()) as out, suppress(SystemExit):
        run_command(list(arguments))
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    lines = out.getvalue().count("\n")
    print(f"{' '.join(arguments):<36}{time.process_time() - start_s:6.1f} s CPU, {lines:,} lines, peak {peak_mb} MB")


def store_event_tables() -> None:
    """Straight into the store, since reading traces is measured elsewhere. One fiber in fifty has a bad connector."""
    routes = [DEFECTS["sound" if seed else "connector +1.0 dB"](make_route(seed=seed)) for seed in range(50)]
    samples = [list(shots_of(route, Otdr(), seed)) for seed, route in enumerate(routes)]
    with open_monitor() as monitor, monitor.batch() as batch:
        (digest,) = store_files(batch.connection, [b"trace"])
        for link in select_links(batch.connection):
            revisions = [
                NewBaseline(
                    Baseline(
                        path_id=link.path_id,
                        fiber=fiber,
                        direction=shot.strand.direction,
                        wavelength_nm=shot.strand.wavelength_nm,
                        sha256=digest,
                        file_name=f"{link.name}-Fiber{fiber}.sor",
                        acquisition=f"{link.id} {fiber} {shot.strand}",
                        stored_at=batch.now,
                        stored_by="benchmark",
                        reason="commissioning",
                    ),
                    shot.table,
                )
                for fiber in LIT
                for shot in samples[(link.id * len(LIT) + fiber) % len(samples)]
            ]
            add_baselines(batch.connection, revisions)


def speed(fibers: int) -> None:
    links = range(fibers // len(LIT))
    sheets = {
        "map.csv": [
            "link,a_device,a_port,a_rack,b_device,b_port,application,length_m",
            *(f"L{n},gpu-{n // 8},mlx5_{n % 8},H1-R{n // 72},leaf-{n // 32},{n % 32 + 1},400G SR4,48" for n in links),
        ],
        "loss.csv": ["link,fiber,IL 850,IL 1300", *(f"L{n},{fiber},1.1,0.9" for n in links for fiber in LIT)],
        "scope.csv": ["link,end,result", *(f"L{n},{end},pass" for n in links for end in "AB")],
    }
    with TemporaryDirectory() as folder, chdir(folder):
        os.environ["FIBERDRIFT_DB"] = f"sqlite:///{folder}/site.db"
        for name, lines in sheets.items():
            Path(name).write_text("\n".join(lines))
        timed("links", "import", "map.csv")
        store_event_tables()
        for command in ("records import loss.csv scope.csv", "certify", "certify --json", "readiness", "report"):
            timed(*command.split())
        timed("link", "show", "gpu-3", "HCA-2")
        print(f"the report's page has {Path('report-site.html').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("accuracy", "speed"))
    parser.add_argument("--fibers", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--misses", action="store_true", help="print each fiber that was judged otherwise than planted")
    options = parser.parse_args()
    if options.what == "accuracy":
        accuracy(options.fibers, options.first_seed, options.misses)
    else:
        speed(options.fibers)
