"""How often `compare` finds a simulated fault of each size, and how often it alarms on a healthy pair.

    python -m benchmarks.detection [--healthy 10000] [--trunks 100] [--per-size 50] [--sizes 0.05,0.1,0.2] [--misses]

Every pair has its own route, instrument and set-up, and goes through a SOR file. Seeds fix the result.
"""

import argparse
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from statistics import NormalDist, fmean
from typing import Any, NamedTuple

import numpy as np

from detector.model.findings import Comparison, Finding, Verdict
from detector.model.links import Direction
from detector.model.settings import DetectorSettings
from detector.otdr import SameCords, TraceSetup, compare_with_fit, fit_trace, may_change_verdict
from fiberdrift.simulate import Otdr
from fiberdrift.simulate.fiber import BACKSCATTER_SPREAD_DB
from fiberdrift.simulate.labelled import FAULTS, LOSS_FAULTS, OTHER_CORDS, SETUPS, LabelledPair, TrueChange, random_pair
from ingest.formats.sor.reader import read_sor
from ingest.formats.sor.writer import write_sor

NEAR_M = 2.0
STRANDS = 12
SIZED_WITHIN = 0.1
SIBLING_SIZES_DB = (0.12, 0.15)
LARGE_SIZES_DB = (3, 6, 9, 12, 15)
FALSE_ALARM_RATES = (3e-4, 29e-4)
"""The target for lone pairs, and the rate of version 1."""
PLACES = ("an end", "beside an end", "inside")
"""Beside an end is within eight pulses of an end connector, where the two may share a dead zone."""
SIZES_DB = "0.05,0.08,0.1,0.12,0.15,0.2,0.3,0.5,1.0"


class Trial(NamedTuple):
    seed: int
    fault: str
    loss_db: float | None = None
    direction: Direction = Direction.AB
    has_siblings: bool = False
    """The trunk's other strands are sound, and were shot with the same cords."""


class Outcome(NamedTuple):
    trial: Trial
    setup: str
    verdict: Verdict
    is_right: bool
    """The verdict is the true one, and a true change was found at its place."""
    extra: int
    distance_error_m: float | None
    loss_error_db: float | None
    detail: str
    has_backscatter: bool
    """Behind the fault it is still above the receiver's noise, at the link's far end."""
    ends_differ: bool
    where: str
    """Which of `PLACES` the change is at."""


def run(trial: Trial) -> Outcome:
    pair = random_pair(trial.seed, trial.fault, loss_db=trial.loss_db, direction=trial.direction)
    return judged(trial, pair, compare_files(pair))


def run_among_siblings(seed: int) -> list[Outcome]:
    """One strand of a trunk with each small fault in turn. The others are sound."""
    siblings = [compare_files(random_pair(seed, "none", strand=strand)) for strand in range(1, STRANDS)]
    trials = (Trial(seed, fault, size_db, has_siblings=True) for size_db in SIBLING_SIZES_DB for fault in LOSS_FAULTS)
    pairs = ((trial, random_pair(seed, trial.fault, loss_db=trial.loss_db)) for trial in trials)
    return [judged(trial, pair, with_siblings(pair, compare_files(pair), siblings)) for trial, pair in pairs]


def run_trunk(seed: int) -> list[Outcome]:
    """Every strand of a sound trunk, each with the others as its siblings."""
    pairs = [random_pair(seed, "none", strand=strand) for strand in range(STRANDS)]
    lone = [compare_files(pair) for pair in pairs]
    trial = Trial(seed, "none", has_siblings=True)
    results = (with_siblings(pair, lone[at], lone[:at] + lone[at + 1 :]) for at, pair in enumerate(pairs))
    return [judged(trial, pair, result) for pair, result in zip(pairs, results, strict=True)]


def compare_files(pair: LabelledPair, same_cords: SameCords | None = None) -> Comparison:
    baseline, retest = (read_sor(write_sor(trace)) for trace in (pair.baseline, pair.retest))
    return compare_with_fit(fit_trace(baseline, TraceSetup()), retest, same_cords=same_cords or SameCords())


def with_siblings(pair: LabelledPair, lone: Comparison, siblings: Sequence[Comparison]) -> Comparison:
    """As in the monitor, a pair is compared again only if its siblings may change the verdict."""
    near, far = ([reading for each in siblings if (reading := each.end_readings[end])] for end in (0, 1))
    same_cords = SameCords(siblings=(near, far))
    return compare_files(pair, same_cords) if may_change_verdict(lone, same_cords, DetectorSettings()) else lone


def judged(trial: Trial, pair: LabelledPair, result: Comparison) -> Outcome:
    change, lengths_m = pair.change, [segment.length_m for segment in pair.route.segments]
    own = [finding for finding in result.findings if change and off_m(finding, change) <= NEAR_M]
    loss_error_db = None
    if own and change and change.added_loss_db:
        loss_error_db = abs(sum(finding.added_loss_db or 0 for finding in own) - change.added_loss_db)
    found = [(str(finding.kind), finding.distance_m, finding.added_loss_db) for finding in result.findings]
    return Outcome(
        trial,
        pair.setup,
        result.verdict,
        result.verdict is pair.verdict and bool(own) == bool(change),
        len(result.findings) - len(own),
        min((off_m(finding, change) for finding in own if change), default=None),
        loss_error_db,
        f"{result.doubt or found}, truth {change}",
        (trial.loss_db or 0.0) + pair.route.loss_db(pair.baseline.wavelength_nm) < pair.dynamic_range_db,
        not np.allclose(lengths_m, lengths_m[::-1], atol=0.9),
        place_of(change, pair.route.length_m),
    )


def place_of(change: TrueChange | None, length_m: float) -> str:
    at_an_end = [not 0 < m < length_m - 1e-6 for m in ((change.distance_m, *change.also_at_m) if change else ())]
    return PLACES[0 if any(at_an_end[:1]) else 1 if any(at_an_end) else 2]


def off_m(finding: Finding, change: TrueChange) -> float:
    if change.end_m is not None:
        return max(0.0, change.distance_m - (finding.end_m or finding.distance_m), finding.distance_m - change.end_m)
    places_m = (change.distance_m,) if change.reflective else (change.distance_m, *change.also_at_m)
    return min(abs(finding.distance_m - place_m) for place_m in places_m)


class Trials:
    """Hands out fresh seeds, and keeps what went wrong."""

    def __init__(self, pool: Executor, first_seed: int) -> None:
        self._pool, self._seed = pool, first_seed
        self.wrong: list[Outcome] = []

    def run(self, count: int, fault: str, loss_db: float | None = None, **options: Any) -> list[Outcome]:
        trials = [Trial(self._seed + offset, fault, loss_db, **options) for offset in range(count)]
        self._seed += count
        outcomes = list(self._pool.map(run, trials, chunksize=25))
        self.wrong += (outcome for outcome in outcomes if outcome.extra or not outcome.is_right)
        return outcomes

    def run_trunks(self, count: int, run_one: Callable[[int], list[Outcome]]) -> list[Outcome]:
        seeds = range(self._seed, self._seed + count)
        self._seed += count
        outcomes = [each for trunk in self._pool.map(run_one, seeds, chunksize=5) for each in trunk]
        self.wrong += (each for each in outcomes if not each.is_right)
        return outcomes


def percent(flags: Sequence[bool]) -> str:
    return f"{100 * sum(flags) / len(flags):.1f}%"


def p95(errors: Iterator[float | None], unit: str) -> str:
    known = [error for error in errors if error is not None]
    return f"{np.percentile(known, 95):.3f} {unit}" if known else "-"


def report_healthy(outcomes: Sequence[Outcome], what: str) -> None:
    count = len(outcomes)
    verdicts = Counter(outcome.verdict for outcome in outcomes)
    alarms = count - verdicts[Verdict.OK] - verdicts[Verdict.INCONCLUSIVE]
    print(f"{count:,} healthy {what}: {alarms} false alarms ({100 * alarms / count:.3f}%);", end=" ")
    print(", ".join(f"{verdict} {number:,}" for verdict, number in verdicts.most_common()))
    wrong = Counter(outcome.setup for outcome in outcomes if not outcome.is_right)
    print("not ok, by set-up:", ", ".join(f"{setup} {wrong[setup]}" for setup in SETUPS), end="\n\n")


def most_found(outcomes: Sequence[Outcome], size_db: float, false_alarm_rate: float) -> float:
    """The share of shifted connectors that an oracle finds, which no detector of lone pairs can beat.

    It reads every loss without noise, and so finds all but those at an end that meets another cord. There it reads the
    loss plus two cords' backscatter and two matings, and may spend all of its false alarms.
    """
    chance = NormalDist(0, math.sqrt(2) * math.hypot(BACKSCATTER_SPREAD_DB, Otdr().remating_loss_db))
    ends_in_doubt = 2 * len(OTHER_CORDS) / len(SETUPS)
    least_db = chance.inv_cdf(1 - false_alarm_rate / ends_in_doubt)
    in_doubt = (o.setup in OTHER_CORDS and o.where == PLACES[0] for o in outcomes)
    return fmean(chance.cdf(size_db - least_db) if each else 1.0 for each in in_doubt)


def report_bound(shifted: dict[float, list[Outcome]]) -> None:
    splits = [f"other cords, {place}" for place in PLACES]
    columns = ("added loss", "all", *(f"oracle at {rate:.2%}" for rate in FALSE_ALARM_RATES), "same cords", *splits)
    print("\nThe same shifted connectors, found:\n")
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    for size_db, outcomes in shifted.items():
        groups = [[o for o in outcomes if o.setup not in OTHER_CORDS]]
        groups += ([o for o in outcomes if o.setup in OTHER_CORDS and o.where == place] for place in PLACES)
        cells = [
            percent([o.is_right for o in outcomes]),
            *(f"{most_found(outcomes, size_db, rate):.1%}" for rate in FALSE_ALARM_RATES),
            *(f"{sum(o.is_right for o in group)} of {len(group)}" for group in groups),
        ]
        print(f"| {size_db:.2f} dB |", " | ".join(cells), "|")


def report_sizes(trials: Trials, count: int, sizes_db: Sequence[float]) -> None:
    print(f"Found, of {count} pairs for each fault and size:\n")
    print("| added loss |", " | ".join(LOSS_FAULTS), "| extra findings | distance p95 | loss p95 |")
    print("|---" * (len(LOSS_FAULTS) + 4) + "|")
    shifted = {}
    for size_db in sizes_db:
        by_fault = [trials.run(count, fault, size_db) for fault in LOSS_FAULTS]
        shifted[size_db] = by_fault[LOSS_FAULTS.index("shifted")]
        every = [outcome for outcomes in by_fault for outcome in outcomes]
        cells = [
            f"{size_db:.2f} dB",
            *(percent([outcome.is_right for outcome in outcomes]) for outcomes in by_fault),
            percent([outcome.extra > 0 for outcome in every]),
            p95((outcome.distance_error_m for outcome in every), "m"),
            p95((outcome.loss_error_db for outcome in every), "dB"),
        ]
        print("|", " | ".join(cells), "|", flush=True)
    report_bound(shifted)
    others = {fault: trials.run(count, fault) for fault in ("break", "repair", "swap")}
    print(f"\nRight, of {count} pairs each:", end=" ")
    print(", ".join(f"{fault} {percent([o.is_right for o in outcomes])}" for fault, outcomes in others.items()))


def report_large_losses(trials: Trials, count: int) -> None:
    """With no backscatter left, a break at the right place is the best that can be said."""
    print(f"\nLarge losses, of {count} dirty and {count} shifted connectors each:\n")
    columns = ("added loss", "with backscatter left", "sized within 10%", "ok", "the rest", "sized", "as a break", "ok")
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    for size_db in LARGE_SIZES_DB:
        outcomes = [*trials.run(count, "dirty", size_db), *trials.run(count, "shifted", size_db)]
        cells = [f"{size_db} dB"]
        for is_lit in (True, False):
            own = [each for each in outcomes if each.has_backscatter == is_lit]
            sized = sum(each.is_right and (each.loss_error_db or 0.0) <= SIZED_WITHIN * size_db for each in own)
            broken = sum(each.verdict is Verdict.BREAK and each.distance_error_m is not None for each in own)
            passed = sum(each.verdict is Verdict.OK for each in own)
            cells += map(str, (len(own), sized, passed) if is_lit else (len(own), sized, broken, passed))
        print("|", " | ".join(cells), "|", flush=True)


def report_other_end(trials: Trials, count: int) -> None:
    print(f"\nShot from the other end, of {count} pairs for each fault, with losses of 0.15 to 1.5 dB:\n")
    print("| the link's ends | healthy, read ok | faults, right and in place | all |\n" + "|---" * 4 + "|")
    outcomes = [each for fault in FAULTS for each in trials.run(count, fault, direction=Direction.BA)]
    for name, differ in (("differ", True), ("look alike", False)):
        own = [each for each in outcomes if each.ends_differ == differ]
        healthy = [each for each in own if each.trial.fault == "none"]
        groups = (healthy, [each for each in own if each.trial.fault in (*LOSS_FAULTS, "break")], own)
        print(f"| {name} |", " | ".join(f"{percent([o.is_right for o in g])} of {len(g):,}" for g in groups), "|")


def report_siblings(trials: Trials, count: int) -> None:
    print(f"\nFound with {STRANDS - 1} siblings, of {count} trunks:\n")
    print("| added loss |", " | ".join(LOSS_FAULTS), "|\n" + "|---" * (len(LOSS_FAULTS) + 1) + "|")
    outcomes = trials.run_trunks(count, run_among_siblings)
    for size_db in SIBLING_SIZES_DB:
        found = ([o.is_right for o in outcomes if o.trial[1:3] == (fault, size_db)] for fault in LOSS_FAULTS)
        print(f"| {size_db:.2f} dB |", " | ".join(map(percent, found)), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--healthy", type=int, default=10_000, help="healthy pairs")
    parser.add_argument("--trunks", type=int, default=100, help=f"healthy trunks of {STRANDS} strands")
    parser.add_argument("--per-size", type=int, default=50, help="pairs for each fault and size")
    parser.add_argument("--with-siblings", type=int, default=50, help="trunks with one faulty strand")
    parser.add_argument("--sizes", default=SIZES_DB, help="added losses in dB, with commas between")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--misses", action="store_true", help="list each wrong pair, with its seed")
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs) as pool:
        trials = Trials(pool, options.seed)
        if options.healthy:
            report_healthy(trials.run(options.healthy, "none"), "lone pairs")
        if options.per_size:
            report_sizes(trials, options.per_size, [float(size) for size in options.sizes.split(",")])
            report_large_losses(trials, options.per_size)
            report_other_end(trials, options.per_size)
        if options.trunks:
            report_healthy(trials.run_trunks(options.trunks, run_trunk), f"pairs in trunks of {STRANDS}")
        if options.with_siblings:
            report_siblings(trials, options.with_siblings)
    for each in trials.wrong if options.misses else ():
        print(f"{each.trial} {each.setup}: {each.verdict} {each.detail}")


if __name__ == "__main__":
    main()
