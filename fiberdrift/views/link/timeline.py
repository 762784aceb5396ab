"""A link's errors and drops, in slots of equal time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from detector.model.grouping import grouped
from detector.model.links import Side
from detector.model.timeline import Timeline, TimelinePoint

SLOTS = 48


@dataclass
class Slot:
    start: datetime
    errors: int = 0
    drops: int = 0
    down: bool = False
    watched: bool = False
    """Some source reported on the port then."""
    log_lines: int = 0


@dataclass(frozen=True)
class EndActivity:
    """The errors, drops and light at one end of the link."""

    side: Side
    slots: list[Slot]
    light: TimelinePoint | None
    """The newest point that has light levels."""
    raw_ber: float | None


def activity_by_end(timeline: Timeline, start: datetime, span: timedelta) -> list[EndActivity]:
    ends = []
    for side in Side:
        points = [point for point in timeline.points if point.side is side]
        logged = [each.event.at for each in timeline.events if each.side is side]
        if points or logged:
            slots = _slots(points, logged, start, span / SLOTS)
            light = next((point for point in reversed(points) if point.rx_dbm), None)
            raw_ber = next((point.raw_ber for point in reversed(points) if point.raw_ber), None)
            ends.append(EndActivity(side, slots, light, raw_ber))
    return ends


def _slots(points: Sequence[TimelinePoint], logged: Sequence[datetime], start: datetime, step: timedelta) -> list[Slot]:
    def index(at: datetime) -> int:
        return min(max((at - start) // step, 0), SLOTS - 1)

    slots = [Slot(start + number * step) for number in range(SLOTS)]
    for own in grouped((point.source, point) for point in points).values():
        errors, drops = [0] * SLOTS, [0] * SLOTS
        for point, following in pairwise([*own, own[-1]]):
            errors[index(point.at)] += point.errors
            drops[index(point.at)] += point.drops
            for slot in slots[index(point.at) : index(following.at) + 1]:
                slot.watched, slot.down = True, slot.down or point.up is False
        # Two sources count the same errors, so a slot takes the larger count and not the sum.
        for slot, counted, dropped in zip(slots, errors, drops, strict=True):
            slot.errors, slot.drops = max(slot.errors, counted), max(slot.drops, dropped)
    for at in logged:
        slots[index(at)].log_lines += 1
    return slots
