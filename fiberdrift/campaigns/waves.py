"""The order of the work: racks by risk, each walked once, in waves that the fabric can spare."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from fiberdrift.campaigns.uplinks import Pool, Uplinks


class Task(NamedTuple):
    link_id: int
    rack: str
    host: str | None
    minutes: float
    risk: float


def walk(tasks: Iterable[Task], first_rack: str | None = None) -> list[list[list[Task]]]:
    """Racks, their units and their tasks, each with the riskiest first. A unit is a whole host, or one other link.

    `first_rack` is where the technician stands already.
    """
    units: defaultdict[str | int, list[Task]] = defaultdict(list)
    for task in sorted(tasks, key=lambda task: -task.risk):
        units[task.host or task.link_id].append(task)
    racks: defaultdict[str, list[list[Task]]] = defaultdict(list)
    for unit in units.values():
        racks[unit[0].rack].append(unit)
    return [racks[rack] for rack in sorted(racks, key=lambda rack: rack != first_rack)]


def pack_waves(racks: Iterable[list[list[Task]]], uplinks: Uplinks, most_minutes: float) -> list[list[Task]]:
    """A rack's waves follow each other, and its last goes on into the next rack. No task may have an obstacle."""
    waves: list[list[Task]] = []
    minutes: defaultdict[int, float] = defaultdict(float)
    taken: Counter[tuple[Pool, int]] = Counter()
    # Each pool's first wave with room, and likewise for time, so that no search starts from the beginning.
    first_with_room: Counter[Pool] = Counter()
    for rack in racks:
        first_with_time = max(0, len(waves) - 1)
        for unit in rack:
            pools = [pool for task in unit for pool in uplinks.pools_of(task.link_id)]
            needed = sum(task.minutes for task in unit)
            while minutes[first_with_time] and minutes[first_with_time] + needed > most_minutes:
                first_with_time += 1
            number = max((first_with_time, *(first_with_room[pool] for pool in pools)))
            while (minutes[number] and minutes[number] + needed > most_minutes) or any(
                taken[pool, number] >= uplinks.room(pool) for pool in pools
            ):
                number += 1
            if number == len(waves):
                waves.append([])
            waves[number] += unit
            minutes[number] += needed
            for pool in pools:
                taken[pool, number] += 1
                if taken[pool, number] >= uplinks.room(pool):
                    first_with_room[pool] = number + 1
    return waves
