"""The CPU time of reading and comparing a pair, against otdrparser only reading it; and how that grows with samples.

    python -m benchmarks.compare_speed [PAIRS_DIR] [--rounds 5]

PAIRS_DIR holds baseline/ and retest/. Without one, simulated pairs are used. Exits 1 when a target is missed.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import otdrparser

from detector.otdr import TraceFit, TracePair, TraceSetup, compare_all, fit_trace, unpack_fit
from fiberdrift import compare
from fiberdrift.pipeline.streaming.agents import BATCH_MESSAGES
from fiberdrift.services.compare.pairs import Pair, pair_folders
from fiberdrift.simulate import OS2, Otdr, bend, make_route, shoot_sor
from fiberdrift.simulate.labelled import random_pair
from ingest.formats.sor.reader import read_sor, read_trace
from ingest.formats.sor.writer import write_sor

TARGET_RATIO = 0.26
STORED_TARGET_RATIO = TARGET_RATIO / 2
LINEAR_WITHIN = 2.0
"""The cost of a sample in the largest trace, over that in one a tenth of its size."""
SAMPLE_COUNTS = (5_000, 50_000, 500_000)
SIMULATED_PAIRS = 200


def cpu_s(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def command_cpu_s(folder: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    call = [sys.executable, "-m", "fiberdrift", "compare", folder / "baseline", folder / "retest", "--json", "--jobs=1"]
    if subprocess.run(list(map(str, call)), stdout=subprocess.DEVNULL, check=False).returncode not in (0, 1):
        sys.exit("the command could not read every pair")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def parse_with_otdrparser(pairs: list[Pair]) -> None:
    for pair in pairs:
        for path in pair:
            with Path(path).open("rb") as file:
                otdrparser.parse(file)


def packed_fit(baseline: str) -> bytes:
    fit = fit_trace(read_trace(baseline), TraceSetup())
    return fit.pack() if isinstance(fit, TraceFit) else b""


def compare_stored(stored: list[tuple[str, str, bytes]]) -> None:
    """In batches, as the monitor does. A baseline's file is read only where it has no fit."""
    setup, size = TraceSetup(), BATCH_MESSAGES["traces"]
    for batch in (stored[at : at + size] for at in range(0, len(stored), size)):
        traces = [read_trace(retest) for _, retest, _ in batch]
        fits = [unpack_fit(packed, setup) or fit_trace(read_trace(baseline), setup) for baseline, _, packed in batch]
        compare_all(list(map(TracePair, fits, traces)))


def report_ratio(folder: Path, rounds: int) -> bool:
    pairs = pair_folders(folder / "baseline", folder / "retest").pairs
    stored = [(baseline, retest, packed_fit(baseline)) for baseline, retest in pairs]
    jobs: dict[str, Callable[[], float]] = {
        "otdrparser, reading": lambda: cpu_s(partial(parse_with_otdrparser, pairs)),
        "reading": lambda: cpu_s(lambda: all(read_trace(path) for pair in pairs for path in pair)),
        "reading and comparing": lambda: cpu_s(lambda: all(compare(*pair) for pair in pairs)),
        "the same, against a stored fit": lambda: cpu_s(partial(compare_stored, stored)),
        "the command, with start-up": partial(command_cpu_s, folder),
    }
    # Rounds alternate, so that a busy spell slows every job alike.
    timings = [[job() for job in jobs.values()] for _ in range(rounds)]
    best_s: dict[str, float] = dict(zip(jobs, map(min, zip(*timings, strict=True)), strict=True))
    theirs_s = best_s["otdrparser, reading"]
    print(f"{len(pairs)} pairs, best of {rounds}:\n\n| | CPU ms a pair | of otdrparser |\n|---|---|---|")
    for name, spent_s in best_s.items():
        print(f"| {name} | {1000 * spent_s / len(pairs):.2f} | {spent_s / theirs_s:.3f} |")
    fresh_s, stored_s = best_s["reading and comparing"], best_s["the same, against a stored fit"]
    return fresh_s <= TARGET_RATIO * theirs_s and stored_s <= STORED_TARGET_RATIO * theirs_s


def read_and_compare(baseline: bytes, retest: bytes) -> None:
    if not compare(read_sor(baseline), read_sor(retest)).findings:
        sys.exit("the bend was missed, so the timing would mean nothing")


def report_scaling(rounds: int) -> bool:
    print("\n| samples | CPU ms | ns a sample | peak MB | bytes a sample |\n|---|---|---|---|---|")
    costs = []
    for samples in SAMPLE_COUNTS:
        range_m = samples * 0.08
        route = make_route([5, 0.6 * range_m, 5], OS2)
        otdr = Otdr(range_m=range_m, spacing_ns=0.3917, dynamic_range_db=22)
        retest = shoot_sor(bend(route, 0.3 * range_m, 0.5), otdr, seed=2)
        work = partial(read_and_compare, shoot_sor(route, otdr, seed=1), retest)
        spent_s = min(cpu_s(work) for _ in range(rounds))
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        costs.append((1e9 * spent_s / samples, peak / samples))
        print(f"| {samples:,} | {1000 * spent_s:.1f} | {costs[-1][0]:.0f} | {peak / 1e6:.1f} | {costs[-1][1]:.0f} |")
    return all(large <= LINEAR_WITHIN * small for small, large in zip(costs[-2], costs[-1], strict=True))


def write_simulated(folder: Path) -> Path:
    for seed in range(SIMULATED_PAIRS):
        pair = random_pair(seed)
        for side, trace in (("baseline", pair.baseline), ("retest", pair.retest)):
            (folder / side).mkdir(exist_ok=True)
            (folder / side / f"{seed}.sor").write_bytes(write_sor(trace))
    return folder


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pairs", type=Path, nargs="?")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        is_fast = report_ratio(options.pairs or write_simulated(Path(scratch)), options.rounds)
    is_linear = report_scaling(options.rounds)
    print(f"\nWithin both shares of otdrparser's time: {is_fast}. Linear in time and memory: {is_linear}.")
    return not (is_fast and is_linear)


if __name__ == "__main__":
    sys.exit(main())
