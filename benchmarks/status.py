"""CPU time of `status` at the reference site on SQLite, with its feeds live and with all of them just gone stale.

    python -m benchmarks.status [--gpus 16384] [--keep FOLDER]

Each figure is the least of three runs. Exits 1 if a target is missed.
"""

import argparse
import shutil
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.cable_map import measure
from benchmarks.load.reference import POLL_S, ReferenceSite
from fiberdrift.pipeline.intake.embedded import handle_messages
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.runtime.settings import Settings

TARGETS_S = {"every feed stale": 5.0, "feeds live": 1.0}
CHECKOUT, RUNS = Path(__file__).parents[1], 3
ROUNDS = 3


def poll(site: ReferenceSite, store: Path, at: datetime) -> None:
    with open_monitor(Settings.model_validate({"db": f"sqlite:///{store}"}), clock=lambda: at) as monitor:
        # A collector reaches each device at a moment of its own.
        times = (at - timedelta(milliseconds=number) for number in range(len(site.devices)))
        handle_messages(monitor, map(site.poll, site.devices, times))


def time_status(store: Path, folder: Path) -> float:
    """On a copy, since `status` stores what it finds."""
    folder.mkdir(exist_ok=True)
    shutil.copy(store, folder)
    return measure(CHECKOUT, folder, ("status",))[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gpus", type=int, default=16384, help="a multiple of 64, from 640")
    parser.add_argument("--keep", type=Path, help="an empty folder to leave the stores in")
    options, failed = parser.parse_args(), False
    with tempfile.TemporaryDirectory() as temporary:
        folder, site = options.keep or Path(temporary), ReferenceSite(options.gpus)
        store, an_hour_ago = folder / "fiberdrift.db", datetime.now(UTC) - timedelta(hours=1)
        measure(CHECKOUT, folder, ("links", "import", str(site.write_cable_map(folder / "map.csv"))))
        for number in range(ROUNDS):
            poll(site, store, an_hour_ago + timedelta(seconds=number * POLL_S))
        for name, target_s in TARGETS_S.items():
            if name == "feeds live":
                poll(site, store, datetime.now(UTC))
            cpu_s = min(time_status(store, folder / name) for _ in range(RUNS))
            print(f"{len(site.links):,} links, {name}: {cpu_s:.2f} s of CPU", flush=True)
            failed |= cpu_s > target_s
    return failed


if __name__ == "__main__":
    sys.exit(main())
