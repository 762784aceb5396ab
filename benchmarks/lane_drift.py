"""How well drift is told from a lane's history, on simulated links.

python -m benchmarks.lane_drift --link-months 10000 --faults 1200 --first-seed 4000000
"""

import argparse
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import astuple, replace
from datetime import timedelta
from itertools import product
from math import ceil
from typing import Any

import numpy as np

from benchmarks.simulated_lanes import LaneFault, simulate_link
from detector.drift.baseline import DAY_S, Priors, fit_baselines
from detector.drift.learn import RAMP_SHARE, learn_link, priors_for
from detector.drift.signals import LEAST_ROWS, PortSignals, last_swaps, port_signals
from detector.model.fabric_settings import FabricSettings
from detector.model.series import PortSeries, Start

SETTINGS = FabricSettings()
DAYS = 30
SOON_DAYS = 14
_IN_DOUBT_SHARE = 0.9
_LINKS_AT_ONCE = 200


def from_first_readings(ends: list[PortSeries]) -> list[PortSeries]:
    """As the store starts a history, and so anew for the light of both ends after a swap that has a serial."""
    row = max(each.serials.index(each.serials[-1]) for each in ends)
    return [replace(each, start=Start(tuple(each.rx_dbm[row]), tuple(each.tx_dbm[row]))) for each in ends]


def link_on(day: int, ends: list[PortSeries]) -> list[PortSeries]:
    ends = [each.until(day * DAY_S) for each in ends]
    return from_first_readings(ends) if len(ends[0].times_s) else ends


def stretches(ends: list[PortSeries], last_day: int = DAYS) -> Iterator[tuple[range, list[PortSignals] | None]]:
    """The days between swaps, which can share their signals, and with None the days around each swap."""
    link = link_on(last_day, ends)
    if len(link[0].times_s) < LEAST_ROWS:
        return
    swaps = last_swaps(link)
    swapped = max((ceil(each.time_s / DAY_S) for each in swaps.values()), default=-1)
    yield range(swapped + 2, last_day + 1), [port_signals(near, link, swaps) for near in link]
    if swaps:
        yield range(max(swapped - 1, 1), min(swapped + 1, last_day) + 1), None
        yield from stretches(ends, swapped - 2)


def days_in_doubt(links: dict[int, list[PortSeries]]) -> set[tuple[int, int]]:
    """By seed and day. Every day is fitted from its own past alone, but many ports at once, which is far quicker."""
    doubts, alike = set(), defaultdict(list)
    for seed, ends in links.items():
        for days, ports in stretches(ends):
            doubts |= {(seed, day) for day in days if ports is None or day == 1}
            for port in (each for each in ports or () if each.names):
                alike[days, port.series.times_s.tobytes(), len(port.names)].append((seed, port))
    for (days, *_), members in alike.items():
        times_s, ports = members[0][1].series.times_s, [port for _, port in members]
        parts = ((each.values, each.temperatures_c, *astuple(priors_for(each, SETTINGS))) for each in ports)
        # Single precision is quicker, and near enough to tell what is in doubt.
        stacked: list[Any] = [np.array(each, np.float32) for each in zip(*parts, strict=True)]
        values, celsius, *priors = stacked
        for rows, day in {times_s.searchsorted(day * DAY_S): day for day in days if day > 1}.items():
            if rows >= LEAST_ROWS:
                fit = fit_baselines(times_s[:rows], values[..., :rows], celsius[..., :rows], Priors(*priors))
                stands_out = (fit.change >= _IN_DOUBT_SHARE * fit.limit(RAMP_SHARE)).any(axis=1)
                doubts |= {(members[index][0], day) for index in np.flatnonzero(stands_out)}
    return doubts


def measure_healthy(seeds: range, one_by_one: bool) -> None:
    """Judges each link at the end of each day, from its readings so far, and names the first signal to drift."""
    warnings, started = {}, time.process_time()
    for first in range(0, len(seeds), _LINKS_AT_ONCE):
        links = {seed: simulate_link(seed, DAYS).ends for seed in seeds[first : first + _LINKS_AT_ONCE]}
        days = product(links, range(1, DAYS + 1)) if one_by_one else sorted(days_in_doubt(links))
        for seed, day in days:
            if seed not in warnings and (drifts := learn_link(link_on(day, links[seed]), SETTINGS).drifts):
                warnings[seed] = drifts[0]
                print(f"seed {seed}, day {day}: {drifts[0]}", flush=True)
    print(f"{len(warnings)} false warnings in {len(seeds):,} healthy link-months")
    print(f"{time.process_time() - started:.0f} s of CPU")


def measure_faults(seeds: range) -> None:
    found: defaultdict[str, list[bool]] = defaultdict(list)
    forecasts: Counter[str] = Counter()
    widths, started = [], time.process_time()
    for seed in seeds:
        fault = list(LaneFault)[seed % len(LaneFault)]
        link = simulate_link(seed, DAYS, fault)
        if link.days_left == 0:
            continue
        history = learn_link(from_first_readings(link.ends), SETTINGS)
        found[fault].append(bool(history.drifts))
        forecast, left = history.forecast, link.days_left
        days = forecast and [(at - forecast.at) / timedelta(days=1) for at in (forecast.earliest, forecast.latest)]
        if left is not None and left <= SOON_DAYS:
            found["failing within 14 days"].append(bool(history.drifts))
            forecasts["none" if not days else "late" if left < days[0] else "early" if left > days[1] else "held"] += 1
            widths += [days[1] / max(days[0], 1)] if days else []
        elif left is None or left > DAYS:
            found["forecast within 14 days, with no errors in 30"].append(bool(days and days[1] <= SOON_DAYS))
    for name, flags in sorted(found.items()):
        print(f"{name}: {sum(flags)} of {len(flags)}")
    print(
        f"forecasts of those failing within 14 days: {dict(forecasts)}; high over low {statistics.median(widths):.1f}"
    )
    print(f"{(time.process_time() - started) / len(seeds) * 1000:.1f} ms a link, with its simulation")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--link-months", type=int, default=10_000)
    parser.add_argument("--faults", type=int, default=1200)
    parser.add_argument("--first-seed", type=int, default=4_000_000, help="the limits were set on seeds under this")
    parser.add_argument("--one-by-one", action="store_true", help="learn every day in full, to check the quick way")
    args = parser.parse_args()
    if args.faults:
        measure_faults(range(args.first_seed, args.first_seed + args.faults))
    measure_healthy(range(args.first_seed, args.first_seed + args.link_months), args.one_by_one)


if __name__ == "__main__":
    main()
