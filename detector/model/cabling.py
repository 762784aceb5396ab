"""A path as it is built: cables from end A to end B, and the matings that join them.

These records are stored and printed as JSON, so new fields need defaults.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import StrEnum
from functools import cache, lru_cache
from itertools import accumulate
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

PositionMap = Mapping[int, int]
"""For each position of a connector on the side of end A, the position that it reaches towards end B."""

MPO_12 = 12
DUPLEX = 2
SPLITTER_LEGS = (2, 4)
_LANES_OF_AN_MPO_12 = 4

Connector = Literal["MPO", "LC"]


class Polarity(StrEnum):
    """The types of TIA-568. A keeps the positions, B reverses them, and C swaps neighbours."""

    A = "A"
    B = "B"
    C = "C"


@cache
def polarity_map(polarity: Polarity, positions: int) -> PositionMap:
    """
    >>> [polarity_map(each, 12)[1] for each in Polarity]
    [1, 12, 2]
    """
    straight = range(1, positions + 1)
    if polarity is Polarity.C:
        return {n: n + 1 if n % 2 else n - 1 for n in straight}
    return dict(zip(straight, reversed(straight) if polarity is Polarity.B else straight, strict=True))


class Leg(Struct, frozen=True, gc=False):
    """One leg of a splitter, which divides the four lanes of an MPO-12 among its legs in order."""

    number: int
    of: int
    common_at_a: bool = False
    """Whether the connector that the legs share is on the side of end A."""

    @property
    def positions(self) -> int:
        """The size of the leg's own connector. A leg of one lane is duplex."""
        return DUPLEX if self.of == _LANES_OF_AN_MPO_12 else MPO_12

    @property
    def from_common(self) -> PositionMap:
        """
        >>> Leg(2, of=2).from_common
        {3: 1, 10: 12, 4: 2, 9: 11}
        """
        lanes, found = _LANES_OF_AN_MPO_12 // self.of, dict[int, int]()
        for lane in range(1, lanes + 1):
            common = (self.number - 1) * lanes + lane
            found |= {common: lane, MPO_12 + 1 - common: self.positions + 1 - lane}
        return found


class Cable(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """A cord, a trunk or a splitter, as one link uses it. Links that give the same name share the cable."""

    name: str | None = None
    length_m: float | None = None
    polarity: Polarity | None = None
    """Its TIA-568 type. One that is not stated counts as straight."""
    part_number: str | None = None
    strands: int | None = None
    """How many strands a trunk has, spares included."""
    first_strand: int | None = None
    """The trunk's strand at position 1 of the connector that this link uses."""
    base_8: bool = False
    leg: Leg | None = None

    def strand(self, position: int, positions: int) -> int:
        """The strand at a position of the connector. A Base-8 trunk has none for an MPO-12's four middle positions.

        >>> Cable(first_strand=9).strand(12, MPO_12), Cable(first_strand=9, base_8=True).strand(12, MPO_12)
        (20, 16)
        """
        return (self.first_strand or 1) + position - (5 if self.base_8 and positions == MPO_12 >= position >= 9 else 1)


class Mating(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """Where two cables' connectors meet, which is usually a port of a panel."""

    panel: str | None = None
    rack: str | None = None
    unit: str | None = None
    port: str | None = None
    polarity: Polarity | None = None
    """A cassette's TIA-568 type. A plain adapter keeps the positions."""
    distance_m: float | None = None
    """From end A. Where it is not given, the cables' lengths give it."""


class FiberChannel(Struct, frozen=True):
    """The glass that carries one lane in one direction."""

    strands: tuple[int, ...]
    """One for each cable, from end A. A splitter's are numbered at its common connector."""
    position_at_b: int


class Cabling(Struct, frozen=True, omit_defaults=True, gc=False):
    cables: tuple[Cable, ...]
    matings: tuple[Mating, ...] = ()
    """Mating n joins cable n to the next."""

    def __post_init__(self) -> None:
        if len(self.cables) != len(self.matings) + 1:
            raise ValueError("a path has one more cable than it has matings")

    @property
    def length_m(self) -> float | None:
        lengths_m = [cable.length_m for cable in self.cables if cable.length_m]
        return round(sum(lengths_m), 3) if len(lengths_m) == len(self.cables) else None

    def matings_m(self, length_m: float | None = None) -> list[float | None]:
        """Each mating's distance from end A. With the whole length, the cables on either side of it may give it."""
        places_m = _places_m(tuple([cable.length_m for cable in self.cables]), length_m)
        pairs = zip(self.matings, places_m, strict=True)
        return [at_m if mating.distance_m is None else mating.distance_m for mating, at_m in pairs]

    @property
    def trunks(self) -> list[int]:
        """The indexes of the cables with numbered strands, and of the other named ones that run between panels.

        A cable that joins two numbered trunks is a cross-connect's cord.
        """
        numbered, last = [cable.first_strand or cable.strands for cable in self.cables], len(self.matings)
        return [
            index
            for index, cable in enumerate(self.cables)
            if numbered[index] or (0 < index < last and not (numbered[index - 1] and numbered[index + 1]))
            if cable.name and not cable.leg
        ]

    @property
    def main_trunk(self) -> int | None:
        """The index of the trunk that the `trunk` column names: the longest, preferring those with numbered strands."""
        cables, trunks = self.cables, self.trunks
        if len(trunks) == 1:
            return trunks[0]
        return max(trunks, key=lambda n: (bool(cables[n].first_strand), cables[n].length_m or 0), default=None)

    @property
    def polarity(self) -> str | None:
        """Each cable's and cassette's type in order, as in `B+A+B`. None unless every cable has one."""
        if not all(cable.polarity for cable in self.cables):
            return None
        return "+".join(each for polarity, _, cassette in self._turns for each in (polarity, cassette) if each)

    def reversed(self, length_m: float | None = None) -> "Cabling":
        """The same path, listed from its other end. `length_m` serves where the cables' own lengths are not known."""
        length_m = self.length_m or length_m
        cables = (replace(c, leg=c.leg and replace(c.leg, common_at_a=not c.leg.common_at_a)) for c in self.cables)
        matings = (replace(m, distance_m=length_m and m.distance_m and length_m - m.distance_m) for m in self.matings)
        return Cabling(tuple(cables)[::-1], tuple(matings)[::-1])

    def channel(self, fiber: int, positions: int = MPO_12) -> FiberChannel | None:
        """Follows a position of the connector at end A to end B. None where it has no glass, as in another leg.

        `positions` is the size of that connector, which a splitter overrules.
        """
        if not (found := _compose(self._turns, positions).get(fiber)):
            return None
        strands = (cable.strand(*entry) for cable, entry in zip(self.cables, found.entries, strict=True))
        return FiberChannel(tuple(strands), found.position_at_b)

    def strands(self, index: int, fibers: Iterable[int], positions: int) -> list[int]:
        """The strands of one cable that carry these fibers. One that has no glass is taken to enter it straight."""
        cable, courses = self.cables[index], _compose(self._turns, positions)
        entries = (courses[fiber].entries[index] if fiber in courses else (fiber, positions) for fiber in fibers)
        return [cable.strand(*entry) for entry in entries]

    @property
    def _turns(self) -> tuple["_Turn", ...]:
        cassettes = (*(mating.polarity for mating in self.matings), None)
        return tuple((cable.polarity, cable.leg, each) for cable, each in zip(self.cables, cassettes, strict=True))


@lru_cache(4096)
def _places_m(lengths_m: tuple[float | None, ...], whole_m: float | None) -> tuple[float | None, ...]:
    """The distances at which cables of these lengths meet. It is cached, since a site has few sets of lengths."""

    def add(total_m: float | None, cable_m: float | None) -> float | None:
        return None if total_m is None or cable_m is None else round(total_m + cable_m, 3)

    from_a_m, to_b_m = accumulate(lengths_m[:-1], add), list(accumulate(lengths_m[:0:-1], add))[::-1]
    return tuple(at_m or add(whole_m, rest_m and -rest_m) for at_m, rest_m in zip(from_a_m, to_b_m, strict=True))


_Turn = tuple[Polarity | None, Leg | None, Polarity | None]
"""All that moves a fiber in one cable and the mating after it: the cable's type, its leg, and the cassette's type."""


class _Course(NamedTuple):
    entries: tuple[tuple[int, int], ...]
    """For each cable, the position and the size of the connector that numbers its strands."""
    position_at_b: int


@lru_cache(1024)
def _compose(turns: tuple[_Turn, ...], positions: int) -> Mapping[int, _Course]:
    """The course of each fiber at end A through a path. It is cached, since a site has few kinds of path."""
    if leg := next((leg for _, leg, _ in turns if leg), None):
        positions = MPO_12 if leg.common_at_a else leg.positions
    found = {}
    for fiber in range(1, positions + 1):
        with suppress(KeyError):
            found[fiber] = _follow(turns, fiber, positions)
    return found


def _follow(turns: tuple[_Turn, ...], position: int, positions: int) -> _Course:
    """Follows one position through the path. Raises KeyError where it meets a position that has no fiber."""
    entries = []
    for polarity, leg, cassette in turns:
        turned = polarity_map(polarity or Polarity.A, leg.positions if leg else positions)
        if not leg:
            entries.append((position, positions))
            position = turned[position]
        elif leg.common_at_a:
            entries.append((position, MPO_12))
            position, positions = turned[leg.from_common[position]], leg.positions
        else:
            position, positions = {own: common for common, own in leg.from_common.items()}[turned[position]], MPO_12
            entries.append((position, positions))
        position = polarity_map(cassette or Polarity.A, positions)[position]
    return _Course(tuple(entries), position)
