"""The CPU that it takes to learn the reference site's links again, from 30-second polls with counters.

    python -m benchmarks.learning_pass

It times one turn of healthy links, and drifting links that lie scattered, on a site that is large enough for them to
touch as many switches as on the whole one. Exits 1 if the target is missed.
"""

import sys
import tempfile
import time
from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec import structs
from sqlalchemy import insert, literal, select, update

from baseline_store.samples.feeds import ensure_feeds
from baseline_store.samples.series import add_to_buckets
from baseline_store.samples.tables import buckets, link_histories
from benchmarks.load.reference import POLL_S, ReferenceSite
from detector.model.columns import unpack
from detector.ports.buckets import US_PER_S, poll_ids
from fiberdrift.pipeline.intake.embedded import handle_messages
from fiberdrift.runtime.learning import LINKS_PER_TURN
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.upkeep.sweep import sweep
from tests.support.clock import Clock
from tests.support.site import Site

SITE_LINKS, MOST_S = 49_000, 60
DRIFTING_SHARE, DRIFTING_TURNS_A_DAY = 0.01, 4
GPUS, SWITCH = 2048, "leaf-0000"
TURN, SCATTERED = range(LINKS_PER_TURN, 2 * LINKS_PER_TURN), range(1100, 6000, 560)
"""Links by their ids, which count from 1 in the order of the cable map."""
_CYCLE = timedelta(hours=4)
"""The reference site's jobs repeat after this, so the history is made of one cycle's polls."""
_NOW = datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0)
_LIVE_FROM = _NOW - timedelta(hours=1)


def times(start: datetime, length: timedelta) -> list[datetime]:
    return [start + timedelta(seconds=second) for second in range(0, int(length.total_seconds()), POLL_S)]


def fill(monitor: Monitor, reference: ReferenceSite, days: int) -> None:
    """Gives the timed links' devices their history, and an hour of polls still kept whole. All switches read alike."""
    cabling = list(reference.links.values())
    ends = {end.device: end for link_id in (*TURN, *SCATTERED) for end in cabling[link_id - 1]}
    switches = {device for device, end in ends.items() if not end.is_host} - {SWITCH}
    for device in sorted(ends.keys() - switches | {SWITCH}):
        cycle = [reference.poll(device, at) for at in times(_LIVE_FROM - _CYCLE, _CYCLE)]
        timed = [(poll.at, unpack(poll.columns)) for poll in cycle]
        read = [(poll_id, columns) for poll_id, (_, columns) in zip(poll_ids(timed), timed, strict=True)]
        history = {
            (time_us - cycles * _CYCLE.seconds * US_PER_S, states, digest): columns
            for cycles in range(timedelta(days) // _CYCLE)
            for (time_us, states, digest), columns in read
        }
        alike = [device, *switches] if device == SWITCH else [device]
        with monitor.batch() as batch:
            own, *others = ensure_feeds(batch.connection, [(cycle[0].source, each) for each in alike]).values()
            add_to_buckets(batch.connection, {own: history}, _NOW)
            rest = [column for column in buckets.c if column is not buckets.c.feed_id]
            for other in others:
                copies = select(literal(other), *rest).where(buckets.c.feed_id == own)
                batch.connection.execute(insert(buckets).from_select([buckets.c.feed_id, *rest], copies))
        live = [reference.poll(device, at) for at in times(_LIVE_FROM, _NOW - _LIVE_FROM)]
        assert not handle_messages(monitor, [structs.replace(poll, device=each) for poll in live for each in alike])


def cpu_s_a_link(monitor: Monitor, link_ids: Collection[int]) -> float:
    """To load, learn, assess and save it."""
    with monitor.batch() as batch:
        batch.connection.execute(update(link_histories).values(due_at=_NOW + timedelta(days=1)))
        batch.connection.execute(
            update(link_histories).where(link_histories.c.link_id.in_(link_ids)).values(due_at=_NOW)
        )
    started = time.process_time()
    assert sweep(monitor) == len(link_ids)
    return (time.process_time() - started) / len(link_ids)


def main() -> int:
    most_s = 0.0
    for days, turns_a_day in ((1, 4), (30, 1)):
        reference = ReferenceSite(GPUS)
        with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
            site.run("links", "import", reference.write_cable_map(site.folder / "links.csv"))
            monitor = replace(site.monitor(), clock=Clock(_NOW))
            fill(monitor, reference, days)
            # The first sweep pays for the imports.
            _, healthy_s, drifting_s = (cpu_s_a_link(monitor, each) for each in (SCATTERED[:1], TURN, SCATTERED))
        a_day_s = (1 - DRIFTING_SHARE) * turns_a_day * healthy_s + DRIFTING_SHARE * DRIFTING_TURNS_A_DAY * drifting_s
        site_s = SITE_LINKS * a_day_s / 24
        each = f"{healthy_s * 1000:.1f} ms a link in its turn, {drifting_s * 1000:.0f} ms alone"
        print(f"Day {days}: {each}: {site_s:.0f} s of CPU an hour", flush=True)
        most_s = max(most_s, site_s)
    return most_s >= MOST_S


if __name__ == "__main__":
    sys.exit(main())
