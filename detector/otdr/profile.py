"""Loss along a fiber, cell by cell, with weights that come from its own measured noise."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from detector.otdr.cells import PULSE, Floats
from detector.otdr.correlation import long_run_factor

_TAIL_CELLS = 4 * PULSE
_LARGEST_TAIL_DB = 0.3
_RESIDUAL_TAIL_DB = 0.12
"""What is left of a peak past its dead zone, summed over cells. It limits what a short stretch can show."""


@dataclass(slots=True, eq=False)
class Gap:
    """Cells `left` to `right` that hold no steady backscatter: a dead zone, or the slope of a step."""

    left: int
    right: int
    is_step: bool = False
    """Found in the levels, not given by a connector."""
    is_spread: bool = False
    keep: bool = False
    """Something is known to have changed here, so its loss is measured however small."""
    tail_db: float = 0.0
    """The most that the receiver's recovery from its peak can add to the cells after it."""
    loss_db: float = 0.0
    sigma_db: float = math.inf

    @property
    def sigmas(self) -> float:
        return abs(self.loss_db) / self.sigma_db

    def extend(self, right: int) -> None:
        """Take in more of the tail, which leaves less of it beyond."""
        self.tail_db *= math.exp((self.right - right) / _TAIL_CELLS)
        self.right = right

    def tail_explains(self, step: "Gap") -> bool:
        """Whether a later step is small and near enough to be the end of this peak's tail."""
        return abs(step.loss_db) < min(
            self.tail_db * math.exp((self.right - step.left) / _TAIL_CELLS), _LARGEST_TAIL_DB
        )


class Profile:
    """`gaps` are in order and apart. The first and the last stand for the two ends, and carry no loss."""

    def __init__(self, loss_db: Floats, noise_db: Floats, gaps: list[Gap], window: int) -> None:
        self.loss_db = loss_db
        self.noise_db = noise_db
        self.window = window
        """The most cells that a mean takes in, so that a slight slope does not pass for a step."""
        weights = 1 / (noise_db * noise_db)
        for gap in gaps:
            weights[gap.left : gap.right] = 0.0
        self.weight_sums = np.zeros(len(loss_db) + 1)
        self.loss_sums = np.zeros(len(loss_db) + 1)
        weights.cumsum(out=self.weight_sums[1:])
        (weights * loss_db).cumsum(out=self.loss_sums[1:])
        self.factor = self.measure_noise(gaps)
        """How much more a long mean scatters than it would if cells were independent."""

    def mean(self, start: int, stop: int) -> tuple[float, float]:
        """The mean loss over some cells, and its variance."""
        weight = self.weight_sums.item(stop) - self.weight_sums.item(start)
        if weight <= 0:
            return 0.0, math.inf
        return (self.loss_sums.item(stop) - self.loss_sums.item(start)) / weight, self.factor**2 / weight

    def is_usable(self, *cells: int) -> bool:
        return all(self.weight_sums.item(cell + 1) > self.weight_sums.item(cell) for cell in cells)

    def step(self, gap: Gap, start: int, stop: int, window: int | None = None) -> tuple[float, float]:
        """The loss across a gap and its standard deviation, from cells no further out than `start` and `stop`."""
        window = window or self.window
        before, before_variance = self.mean(max(start, gap.left - window), gap.left)
        after, after_variance = self.mean(gap.right, min(stop, gap.right + window))
        tails = _RESIDUAL_TAIL_DB / max(min(gap.left - start, stop - gap.right), 1)
        return after - before, math.sqrt(before_variance + after_variance + tails * tails)

    def measure(self, gaps: list[Gap], at: int) -> None:
        if 0 < at < len(gaps) - 1:
            gaps[at].loss_db, gaps[at].sigma_db = self.step(gaps[at], gaps[at - 1].right, gaps[at + 1].left)

    def measure_noise(self, gaps: list[Gap]) -> float:
        """The long-run factor, from the cells between these gaps."""
        return long_run_factor(self.loss_db, self.noise_db, [(a.right, b.left) for a, b in pairwise(gaps)], self.window)


def merged(gaps: list[Gap], fewest_between: int) -> list[Gap]:
    """Gaps in order, joined wherever too few cells lie between them to give a level. The ends stay two."""
    first, *inner, last = gaps
    joined = [first]
    for gap in sorted(inner, key=lambda gap: gap.left):
        if gap.left - joined[-1].right >= fewest_between:
            joined.append(gap)
        else:
            absorb(joined[-1], gap)
    while len(joined) > 1 and last.left - joined[-1].right < fewest_between:
        absorb(last, joined.pop())
    return [*joined, last]


def absorb(gap: Gap, other: Gap) -> None:
    gap.left, gap.right = min(gap.left, other.left), max(gap.right, other.right)
    gap.is_step &= other.is_step
    gap.keep |= other.keep
    gap.tail_db = max(gap.tail_db, other.tail_db)
