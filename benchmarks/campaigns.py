"""What a campaign over a whole site costs, in CPU time, at a tenth of the reference site and at all of it."""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from baseline_store.campaigns.records import count_campaigns, open_campaigns
from detector.model.campaigns import CampaignScope
from detector.model.links import End, Link
from fiberdrift.runtime.monitor import Monitor, open_monitor
from fiberdrift.runtime.settings import Settings
from fiberdrift.services.campaigns.reporting.report import closing_report
from fiberdrift.services.campaigns.reporting.worklist import work_list
from fiberdrift.services.campaigns.running.actions import drain_hosts, start_campaign, start_wave
from fiberdrift.services.campaigns.running.lifecycle import tick
from fiberdrift.services.plant.cable_map import import_links
from fiberdrift.views.campaigns.documents import work_csv

PORTS = 32
"""Down to hosts on each leaf, and as many up."""
LINKS_OF_A_HOST = 8
IDLE_TICKS = 100


def site_links(count: int) -> Iterator[Link]:
    for leaf in range(round(count / (2 * PORTS))):
        rack, switch = f"R{leaf}", f"leaf-{leaf}"
        for port in range(PORTS):
            host = End(f"gpu-{leaf}-{port // LINKS_OF_A_HOST}", f"mlx5_{port % LINKS_OF_A_HOST}", rack, is_host=True)
            spine = End(f"spine-{leaf // PORTS}-{port}", str(leaf % PORTS + 1), f"N{leaf // PORTS}")
            yield Link(name=f"h{leaf}-{port}", a=host, b=End(switch, str(port + 1), rack))
            yield Link(name=f"u{leaf}-{port}", a=End(switch, str(PORTS + port + 1), rack), b=spine)


def cpu_s(action: Callable[[], object], times: int = 1) -> float:
    started = time.process_time()
    for _ in range(times):
        action()
    return (time.process_time() - started) / times


def read_totals(monitor: Monitor) -> None:
    with monitor.database.read() as connection:
        count_campaigns(connection)
        open_campaigns(connection)


def measure(count: int, folder: Path) -> dict[str, float]:
    now = datetime.now(UTC)
    settings = Settings.model_validate({"db": f"sqlite:///{folder / f'{count}.db'}"})
    with open_monitor(settings, lambda: now) as monitor:
        with monitor.batch() as batch:
            links = import_links(batch, site_links(count))
        hosts = {link.a.device for link in links if link.a and link.a.is_host}
        return {
            "open": cpu_s(partial(start_campaign, monitor, CampaignScope(site=True))),
            "tick that looks at every row": cpu_s(partial(tick, monitor, thorough=True)),
            "idle tick": cpu_s(partial(tick, monitor), IDLE_TICKS),
            "totals for the metrics": cpu_s(partial(read_totals, monitor)),
            "drain every host": cpu_s(partial(drain_hosts, monitor, 1, hosts)),
            "work list as CSV": cpu_s(lambda: work_csv(work_list(monitor, 1))),
            "start a wave": cpu_s(partial(start_wave, monitor, 1)),
            "report": cpu_s(partial(closing_report, monitor, 1)),
            "open with a budget": cpu_s(partial(start_campaign, monitor, CampaignScope(site=True), budget_hours=40)),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--links", type=int, default=49_000)
    count = parser.parse_args().links
    with tempfile.TemporaryDirectory() as folder:
        small, large = (measure(links, Path(folder)) for links in (count // 10, count))
    print(f"{'CPU ms':30}{count // 10:>10,}{count:>10,}{'ratio':>8}")
    for step, seconds in large.items():
        print(f"{step:30}{small[step] * 1000:10,.1f}{seconds * 1000:10,.1f}{seconds / small[step]:8.1f}")


if __name__ == "__main__":
    main()
