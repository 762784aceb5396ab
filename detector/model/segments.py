"""Where a path's cables lie in a trace, as its connectors divide it."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from detector.model.events import EventKind, EventTable
from detector.model.links import Direction

SHORTEST_CORD_M = 0.5
"""No patch cord is shorter, so a connector this near an end is the end's own."""

SpanM = tuple[float, float]


class CableRange(NamedTuple):
    """Some cables in a row, by their indexes from end A. As in Python, -1 is the last."""

    first: int
    last: int

    @classmethod
    def named(cls, name: str) -> "CableRange":
        index = int(name.removeprefix("cable_")) - 1 if name not in _BY_NAME else 0
        return _BY_NAME.get(name) or cls(index, index)

    @property
    def name(self) -> str:
        """The name that a repair stores and prints.

        >>> CORD_B.name, CableRange(2, 2).name
        ('cord_b', 'cable_3')
        """
        return next((name for name, each in _BY_NAME.items() if each == self), f"cable_{self.first + 1}")

    def seen_from(self, direction: Direction) -> "CableRange":
        """The same cables, counted from the end that a trace was shot at."""
        return self if direction == Direction.AB else CableRange(-1 - self.last, -1 - self.first)

    def span_m(self, joints: Sequence[float], length_m: float) -> SpanM:
        """Where these cables begin and end. If the path has too few cables, its longest is taken for the trunk.

        >>> CORD_B.span_m([3, 43], 48), TRUNK.span_m([3, 23, 25, 43], 48), TRUNK.span_m([3], 48)
        ((43, 48), (3, 43), (3, 48))
        """
        cables_m = list(pairwise((0.0, *joints, length_m)))
        chosen = cables_m[self.first : self.last + 1 or None]
        return (chosen[0][0], chosen[-1][1]) if chosen else max(cables_m, key=lambda span: span[1] - span[0])


CORD_A, CORD_B = CableRange(0, 0), CableRange(-1, -1)
TRUNK = CableRange(1, -2)
"""Everything between the two cords."""
_BY_NAME = {"cord_a": CORD_A, "trunk": TRUNK, "cord_b": CORD_B}


def joints_m(table: EventTable) -> list[float]:
    """The connectors between the two ends, in order."""
    connectors = (event for event in table.events if event.kind in (EventKind.CONNECTOR, EventKind.END))
    places_m = (place_m for event in connectors for place_m in (event.distance_m, *event.also_at_m))
    last_m = (table.length_m or 0) - SHORTEST_CORD_M
    return sorted(place_m for place_m in places_m if SHORTEST_CORD_M < place_m < last_m)


def connectors_m(table: EventTable) -> list[float]:
    """The connectors that have fiber behind them, from the link's first. Cable n begins at connector n."""
    return [0.0, *joints_m(table), *([table.length_m] if table.has_receive_cord and table.length_m else [])]


def joints_from_a_m(table: EventTable, direction: Direction) -> list[float]:
    joints = joints_m(table)
    return joints if direction == Direction.AB else [(table.length_m or 0.0) - at_m for at_m in reversed(joints)]


class KeptCables(NamedTuple):
    """Cables in a row that were not replaced, in the distances of a trace that was taken before."""

    first: int
    """The index of the first cable, counted from that trace's start."""
    from_m: float
    to_m: float

    def likely_starts_m(self, old: EventTable, new: EventTable) -> tuple[float, ...]:
        """Where they begin in a later trace, likeliest first. Empty where only a search can tell."""
        if not self.first:
            return (0.0,)
        counted_m = connectors_m(new)[self.first : self.first + 1]
        moved_m = self.from_m + (new.length_m or 0.0) - (old.length_m or 0.0)
        by_end_m = [moved_m] if new.length_m and moved_m > 0 else []
        if len(joints_m(new)) == len(joints_m(old)):
            return tuple(counted_m)
        # A crack adds a reflection, and an angled connector may show none.
        return (*by_end_m, *counted_m) if self.to_m == old.length_m else ()


def kept_cables(table: EventTable, direction: Direction, replaced: Collection[CableRange]) -> list[KeptCables]:
    """The runs of a trace's cables that were not replaced, in order. Empty where the trace shows no end."""
    if not table.length_m:
        return []
    joints, kept = joints_m(table), list[KeptCables]()
    new_m = [each.seen_from(direction).span_m(joints, table.length_m) for each in replaced]
    for index, (from_m, to_m) in enumerate(pairwise((0.0, *joints, table.length_m))):
        if any(start_m <= from_m < end_m for start_m, end_m in new_m):
            continue
        if kept and kept[-1].to_m == from_m:
            kept[-1] = kept[-1]._replace(to_m=to_m)
        else:
            kept.append(KeptCables(index, from_m, to_m))
    return kept
