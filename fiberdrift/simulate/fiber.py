"""One simulated strand of glass: its segments, and the joints along it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Literal, NamedTuple

import numpy as np

Polish = Literal["UPC", "APC"]


class Optics(NamedTuple):
    attenuation_db_per_km: float
    backscatter_db: float
    """The backscatter coefficient for a 1 ns pulse."""
    group_index: float
    bend_factor: float = 1.0
    """A bend's loss here, over its loss at the fiber's working wavelength."""


@dataclass(frozen=True)
class FiberType:
    name: str
    optics: Mapping[int, Optics] = field(repr=False, compare=False)
    """By wavelength in nm. The first is the working one."""
    single_mode: bool = False

    @property
    def wavelength_nm(self) -> int:
        return next(iter(self.optics))


OM4 = FiberType("OM4", {850: Optics(2.3, -68.0, 1.482), 1300: Optics(0.6, -76.0, 1.477)})
OS2 = FiberType(
    "OS2",
    {1310: Optics(0.33, -79.4, 1.4677), 1550: Optics(0.19, -81.9, 1.4682, 3), 1625: Optics(0.21, -82.5, 1.4685, 4.5)},
    single_mode=True,
)

_MATED_REFLECTANCE_DB = {
    (False, "UPC"): (-42.0, -30.0),
    (False, "APC"): (-52.0, -42.0),
    (True, "UPC"): (-56.0, -46.0),
    (True, "APC"): (-70.0, -61.0),
}
"""The range for a clean pair, by whether the fiber is single-mode and by its polish."""
_MATED_LOSS_DB = (0.08, 0.3)
BACKSCATTER_SPREAD_DB = 0.04
"""The standard deviation of the backscatter between reels of one fiber type, as a trace shows it."""


@dataclass(frozen=True)
class Joint:
    """Anything that loses or reflects light at one place."""

    distance_m: float
    loss_db: float = 0.0
    reflectance_db: float | None = None
    kind: Literal["connector", "splice", "bend", "crack", "break"] = "connector"

    def loss_at(self, optics: Optics) -> float:
        return self.loss_db * (optics.bend_factor if self.kind == "bend" else 1.0)


@dataclass(frozen=True)
class CableSegment:
    """A cord or a trunk."""

    length_m: float
    backscatter_offset_db: float = 0.0
    """How much higher than its type this reel lies on a trace. A step up at a joint makes a gainer."""


class SpreadLoss(NamedTuple):
    start_m: float
    end_m: float
    loss_db: float


@dataclass(frozen=True)
class Route:
    """One strand from end A, where its distances start, to end B. The connectors at both ends are joints too."""

    fiber: FiberType
    segments: tuple[CableSegment, ...]
    joints: tuple[Joint, ...]
    polish: Polish = "UPC"
    spread: tuple[SpreadLoss, ...] = ()

    @property
    def length_m(self) -> float:
        return sum(segment.length_m for segment in self.segments)

    @property
    def connectors_m(self) -> tuple[float, ...]:
        return tuple(joint.distance_m for joint in self.joints if joint.kind == "connector")

    def loss_db(self, wavelength_nm: int | None = None) -> float:
        """What a loss test set would read, with both end connectors. It is infinite after a break."""
        optics = self.fiber.optics[wavelength_nm or self.fiber.wavelength_nm]
        glass_db = self.length_m * optics.attenuation_db_per_km / 1000 + sum(part.loss_db for part in self.spread)
        return glass_db + sum(joint.loss_at(optics) for joint in self.joints)

    def with_joint(self, joint: Joint) -> "Route":
        if not 0 <= joint.distance_m <= self.length_m:
            raise ValueError(f"{joint.distance_m} m is not on a route of {self.length_m} m")
        return replace(self, joints=tuple(sorted((*self.joints, joint), key=lambda each: each.distance_m)))

    def reversed(self) -> "Route":
        """The route as end B sees it."""
        end_m = self.length_m
        return replace(
            self,
            segments=self.segments[::-1],
            joints=tuple(replace(joint, distance_m=end_m - joint.distance_m) for joint in self.joints[::-1]),
            spread=tuple(SpreadLoss(end_m - stop, end_m - start, loss) for start, stop, loss in self.spread),
        )

    def segment_alone(self, index: int) -> "Route":
        """One segment with its two connectors, as a trunk is certified before its cords exist."""
        start_m = sum(segment.length_m for segment in self.segments[:index])
        length_m = self.segments[index].length_m

        def inside(distance_m: float) -> float:
            return min(max(distance_m - start_m, 0.0), length_m)

        joints = tuple(
            replace(joint, distance_m=inside(joint.distance_m))
            for joint in self.joints
            if abs(inside(joint.distance_m) + start_m - joint.distance_m) < 1e-6
        )
        spread = tuple(
            SpreadLoss(inside(start), inside(stop), loss * (inside(stop) - inside(start)) / (stop - start))
            for start, stop, loss in self.spread
            if inside(stop) > inside(start)
        )
        return replace(self, segments=(self.segments[index],), joints=joints, spread=spread)

    def with_segment_replaced(self, index: int, length_m: float | None = None, seed: int = 1) -> "Route":
        """A new cord or trunk: its faults go, and both of its connectors are new."""
        index %= len(self.segments)
        old = self.segments[index]
        new = make_route([length_m or old.length_m], self.fiber, self.polish, seed)
        start_m = sum(segment.length_m for segment in self.segments[:index])
        stop_m, grown_m = start_m + old.length_m, new.length_m - old.length_m
        joints = (
            *(joint for joint in self.joints if joint.distance_m < start_m - 1e-6),
            *(replace(joint, distance_m=joint.distance_m + start_m) for joint in new.joints),
            *(replace(j, distance_m=j.distance_m + grown_m) for j in self.joints if j.distance_m > stop_m + 1e-6),
        )
        spread = (
            *(part for part in self.spread if part.end_m <= start_m),
            *(SpreadLoss(a + grown_m, b + grown_m, loss) for a, b, loss in self.spread if a >= stop_m),
        )
        segments = (*self.segments[:index], *new.segments, *self.segments[index + 1 :])
        return replace(self, segments=segments, joints=joints, spread=spread)


def make_route(
    lengths_m: Sequence[float] = (3.0, 40.0, 5.0), fiber: FiberType = OM4, polish: Polish = "UPC", seed: int = 0
) -> Route:
    """Segments of these lengths, with a clean connector at each end of each. Sibling strands differ by their seed."""
    rng = np.random.default_rng([seed, 1])
    reflectance_db = _MATED_REFLECTANCE_DB[fiber.single_mode, polish]
    segments = tuple(CableSegment(float(length_m), rng.normal(0, BACKSCATTER_SPREAD_DB)) for length_m in lengths_m)
    joints = tuple(
        Joint(distance_m, rng.uniform(*_MATED_LOSS_DB), rng.uniform(*reflectance_db))
        for distance_m in accumulate((segment.length_m for segment in segments), initial=0.0)
    )
    return Route(fiber, segments, joints, polish)
