"""The model of loss along a fiber, and its fit by generalized least squares.

The loss is level but for its terms: a step at each connector, splice or bend, and a ramp where loss is spread.
A term is either held at zero, within its prior, or freed and measured. What is no term is noise with a known
covariance: each cell's own, slow wander, the receiver's tail after a peak, and small errors of slope.

The fit works on the differences between neighboring bins of cells. There a step is one entry, so a single inverse
gives the likelihood ratio of a step at every place.
"""

import math
from bisect import bisect_left
from enum import Enum, auto
from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from detector.otdr.cells import PULSE, Floats
from detector.otdr.noise import long_run_factor

WINDOW_CELLS = 80 * PULSE
"""The longest useful mean on either side of a step. Beyond it, slow wander costs more than averaging gains."""
FEWEST_CELLS = 3
"""The shortest stretch of backscatter that gives a level."""

_EVEN_BINS = 8
"""Away from the terms, a trace is cut into about this many bins. They are finer beside each term."""
_NARROWEST_BIN = 2 * PULSE
_BIN_GROWTH = 4
_MOST_FINE_SECTIONS = 40
"""The fit's time grows as the cube of the bins, so a trace with more sections gets one bin for each."""
_LONG_WINDOWS = 3
_MOST_CUTS = 60
_LIKELY_CHI2 = 10.0
"""In a section longer than so many windows, up to so many places that reach this as a step get an edge of their own."""
_LEAST_TAIL_DB = 0.03
"""What a peak may leave in the first pulse past its dead zone."""
_FAST_TAIL_NOISES = 4.0
"""A dead zone ends where the fall is lost in the noise, so a fast tail can leave only a few times that noise."""
_NEGLIGIBLE_DB = 0.005
_WIDEST_DB = 100.0
_FAST_TAIL_CELLS, _FAST_TAIL_SHARE = 4 * PULSE, 0.4
_SLOW_TAILS = ((14 * PULSE, 0.12), (45 * PULSE, 0.06))
"""A receiver's recovery is taken as a sum of exponentials. The longest on the public traces lasts about 40 pulses.

Each has a time constant, and one standard deviation of its size as a share of the most that the tail can be.
"""


class Shape(Enum):
    ZONE = auto()
    """A dead zone, whose place is known beforehand."""
    STEP = auto()
    RAMP = auto()


class Term(Struct, eq=False, gc=False):
    """A loss across cells `left` to `right`. Only a ramp's cells are data."""

    left: int
    right: int
    tail_db: float = 0.0
    """The most that the receiver's recovery from its peak can add to the cells after it."""
    slow_tail_db: float = 0.0
    """As much of that as may last for tens of pulses."""
    shape: Shape = Shape.ZONE
    prior_db: float = 0.0
    """One standard deviation of its loss when nothing is wrong, as at a connector that was mated anew."""
    parts_reels: bool = False
    """Another reel begins here, with a level of its own."""
    is_required: bool = False
    """It is measured however small its loss, since something else shows that it is there."""
    is_free: bool = False
    loss_db: float = 0.0
    sigma_db: float = math.inf
    """One standard deviation, its prior included."""

    @property
    def chi2(self) -> float:
        return (self.loss_db / self.sigma_db) ** 2

    def absorb(self, other: "Term") -> None:
        """Takes in another term, which must begin no earlier."""
        if other.right > self.right:
            self.right = other.right
        if other.tail_db > self.tail_db:
            self.tail_db = other.tail_db
        if other.slow_tail_db > self.slow_tail_db:
            self.slow_tail_db = other.slow_tail_db
        if other.prior_db:
            self.prior_db = math.hypot(self.prior_db, other.prior_db)
        self.parts_reels |= other.parts_reels
        self.is_required |= other.is_required


def touching(place: float, length: float, tail_db: float = 0.0, slow_share: float = 0.0) -> Term:
    """A dead zone over every cell that a stretch touches. `slow_share` of its tail may last for tens of pulses."""
    return Term(math.floor(place - 0.5), math.ceil(place + length), tail_db, slow_share * tail_db)


def merged(first: Term, zones: list[Term], count: int) -> list[Term] | None:
    """Zones in order, joined wherever too few cells lie between them to give a level, and one more for the end.

    None where no level is left among the `count` cells.
    """
    joined = [first]
    for zone in sorted([*zones, Term(count, count)], key=attrgetter("left")):
        if zone.left - joined[-1].right >= FEWEST_CELLS and joined[-1].right < count:
            joined.append(zone)
        else:
            joined[-1].absorb(zone)
    return joined if len(joined) > 1 else None


class Wander(Struct, frozen=True, gc=False):
    """How far the level may drift with nothing to cause it."""

    window_cells: int
    """Over this length the drift is as large as the noise of a mean, so a longer mean gains nothing."""
    section_slope_db: float
    """One standard deviation of each section's own slope, for one cell."""
    common_slope_db: float = 0.0
    reel_db: float = 0.0
    """One standard deviation of each reel's own level."""
    cords_db: float = 0.0
    """One standard deviation of a level that all reels share, against the test cords on either side of them."""


class Levels:
    """The fit of loss along a fiber. `gaps` are its dead zones and steps, in order, with the ends first and last.

    Nothing is measured before `fit`.
    """

    def __init__(self, loss_db: Floats, noise_db: Floats, zones: list[Term], wander: Wander) -> None:
        self.loss_db, self.noise_db, self.wander = loss_db, noise_db, wander
        self.gaps = zones
        self.sections = sections_between(zones)
        for zone in zones[1:-1]:
            zone.is_free = zone.is_required
        self.ramps: list[Term] = []
        self.cuts: set[int] = set()
        """Edges of bins beyond the usual ones."""
        self.sums = np.zeros((2, len(loss_db) + 1))
        """Running sums of the weights, and of the weighted losses."""
        weights = np.reciprocal(noise_db * noise_db)
        np.add.accumulate(weights, out=self.sums[0, 1:])
        np.add.accumulate(weights * loss_db, out=self.sums[1, 1:])

    def fit(self, factor: float) -> None:
        self.factor = factor
        for start, stop in self.sections:
            if stop - start > _LONG_WINDOWS * self.wander.window_cells:
                self._cut_at_likely_steps(start, stop)
        self.rebin()

    def measured_factor(self) -> float:
        """How much more a long mean scatters than it would if cells were independent."""
        return long_run_factor(self.loss_db, self.noise_db, self.sections, self.wander.window_cells)

    def _cut_at_likely_steps(self, start: int, stop: int) -> None:
        """Adds bin edges at likely steps in a long section, where a step inside a wide bin would pass for wander."""
        reach = self.wander.window_cells // 2
        totals = self.sums[:, start + reach : stop + 1] - self.sums[:, start : stop + 1 - reach]
        variances = np.reciprocal(np.maximum(totals[0], 1e-12))
        means = totals[1] * variances
        changes = means[reach:] - means[:-reach]
        chi2 = changes * changes / (variances[reach:] + variances[:-reach])
        for _ in range(_MOST_CUTS):
            at = int(chi2.argmax())
            if chi2.item(at) < _LIKELY_CHI2 * self.factor**2:
                break
            chi2[max(at - reach, 0) : at + reach] = 0.0
            cell = start + reach + at
            self.cuts.update(cut for cut in (cell - reach, cell, cell + reach) if start + PULSE < cut < stop - PULSE)

    def mean(self, start: int, stop: int) -> tuple[float, float]:
        """The mean loss over some cells, and its variance."""
        sums = self.sums
        weight = sums.item(0, stop) - sums.item(0, start)
        if weight <= 0:
            return 0.0, math.inf
        return (sums.item(1, stop) - sums.item(1, start)) / weight, self.factor**2 / weight

    def rebin(self) -> None:
        """Fit again, after a change to the gaps, the cuts or the noise."""
        gaps, cuts = self.gaps, self.cuts
        self.sections = sections_between(gaps)
        widest = max((gaps[-1].left - gaps[0].right) // _EVEN_BINS, 3 * _NARROWEST_BIN)
        self.starts: list[int] = []
        self.stops: list[int] = []
        self.first_bins = [0]
        """Of each section, and one more for the end."""
        for start, stop in self.sections:
            edges = _edges(start, stop, widest) if len(gaps) <= _MOST_FINE_SECTIONS else [start, stop]
            if cuts:
                edges = sorted({*edges, *(cut for cut in cuts if start < cut < stop)})
            self.starts += edges[:-1]
            self.stops += edges[1:]
            self.first_bins.append(len(self.starts))
        self.inner = [(gaps[at], self.first_bins[at] - 1) for at in range(1, len(gaps) - 1)]
        """Each gap between the two ends, and the difference that spans it."""
        count, bounds = len(self.starts), np.array(self.starts + self.stops, np.intp)
        sums, places = self.sums.take(bounds, 1), bounds.astype(np.float64)
        starts, stops = places[:count], places[count:]
        weights = sums[0, count:] - sums[0, :count]
        means = (sums[1, count:] - sums[1, :count]) / weights
        self.centers = (starts + stops) * 0.5
        self.spans = self.centers[1:] - self.centers[:-1]
        self.changes = means[1:] - means[:-1]
        self._held: NDArray[Any] = np.linalg.inv(self._covariance(self.factor**2 / weights, stops - starts))
        self.refit()

    def _covariance(self, variances: Floats, widths: Floats) -> Floats:
        """The covariance of the differences between bins, from the variance of each bin's own noise."""
        # The wander is a random walk, which adds to each difference in proportion to the distance that it spans.
        own = (variances * widths)[1:] * self.spans / self.wander.window_cells**2
        for gap, at in self.inner:
            if gap.prior_db:
                own[at] += gap.prior_db**2
        of_bins = self._tails(variances)
        self._add_slopes_and_reels(of_bins)
        of_bins.ravel()[:: len(variances) + 1] += variances
        rows = (of_bins[1:] - of_bins[:-1]).T.copy()
        covariance = rows[1:] - rows[:-1]
        covariance.ravel()[:: len(variances)] += own
        return covariance

    def _tails(self, variances: Floats) -> Floats:
        """The bins' covariance from tails, each of a known shape and an unknown size. It adds to `variances` too."""
        tails: list[float] = []
        for gap, first in zip(self.gaps[:-1], self.first_bins, strict=False):
            start, fast_db = gap.right, _FAST_TAIL_SHARE * gap.tail_db
            if fast_db > _NEGLIGIBLE_DB:
                if first:
                    fast_db = min(fast_db, _FAST_TAIL_NOISES * self.noise_db.item(start))
                tails += start, _FAST_TAIL_CELLS, fast_db
                for cells, share in _SLOW_TAILS:
                    if share * gap.slow_tail_db > _NEGLIGIBLE_DB:
                        tails += start, cells, share * gap.slow_tail_db
            # What is left of the peak lies in the first pulse, so a wide first bin dilutes it.
            diluted = PULSE / max(self.stops[first] - start - 1, PULSE + 1)
            variances[first] = variances.item(first) + (max(fast_db, _LEAST_TAIL_DB) * diluted) ** 2
        table = np.array(tails, np.float64).reshape(-1, 3, 1)
        decays = (table[:, 0] - self.centers) / table[:, 1]
        decays[decays > 0] = -math.inf
        shapes = np.exp(decays) * table[:, 2]
        covariance: Floats = shapes.T.dot(shapes)
        return covariance

    def _add_slopes_and_reels(self, of_bins: Floats) -> None:
        wander, centers = self.wander, self.centers
        slopes = [centers * wander.common_slope_db] if wander.common_slope_db else []
        for at, (start, stop) in enumerate(self.sections):
            if (stop - start) * wander.section_slope_db > _NEGLIGIBLE_DB:
                first, last = self.first_bins[at], self.first_bins[at + 1] - 1
                within = np.minimum(np.maximum(centers, centers[first]), centers[last])
                slopes.append((within - start) * wander.section_slope_db)
        if slopes:
            shapes = np.array(slopes)
            of_bins += shapes.T.dot(shapes)
        if wander.reel_db:
            bounds = [first for gap, first in zip(self.gaps, self.first_bins, strict=True) if gap.parts_reels]
            for first, stop in pairwise(bounds):
                of_bins[first:stop, first:stop] += wander.reel_db**2
            of_bins[bounds[0] : bounds[-1], bounds[0] : bounds[-1]] += wander.cords_db**2

    def refit(self) -> None:
        """Measure every term, after a change to which of them are free."""
        spanned = [(gap, at) for gap, at in self.inner if gap.is_free]
        self.free = [gap for gap, _ in spanned] + self.ramps
        self.precision: Floats = self._held
        """The inverse covariance of the differences, with the free terms projected out."""
        if self.free:
            shapes = np.zeros((len(self.free), len(self.spans)))
            for row, (_, at) in enumerate(spanned):
                shapes[row, at] = 1.0
            for row, ramp in enumerate(self.ramps, len(spanned)):
                done = np.interp(self.centers, (ramp.left, ramp.right), (0.0, 1.0))
                shapes[row] = done[1:] - done[:-1]
            weighted = shapes.dot(self._held)
            information = weighted.dot(shapes.T)
            # Two terms may have one shape. A very wide prior then shares the loss between them.
            information.ravel()[:: len(self.free) + 1] += _WIDEST_DB**-2
            covariance = np.reciprocal(information) if len(self.free) == 1 else np.linalg.inv(information)
            self._estimators = covariance.dot(weighted)
            self.precision = self._held - weighted.T.dot(self._estimators)
            for row, loss_db in enumerate(self._estimators.dot(self.changes).tolist()):
                self.free[row].loss_db = loss_db
                self.free[row].sigma_db = math.sqrt(max(covariance.item(row, row), 1e-12))
        self.scores = self.precision.dot(self.changes)
        self.information = np.maximum(self.precision.diagonal(), 1e-6)
        """A step at a difference would measure its score over its information, with a variance of 1 over that."""
        for gap, at in self.inner:
            if not gap.is_free:
                known = self.information.item(at)
                gap.loss_db, gap.sigma_db = self.scores.item(at) / known, known**-0.5

    def step_chi2(self) -> Floats:
        chi2: Floats = self.scores * self.scores / self.information
        return chi2

    def without(self, term: Term) -> tuple[Floats, Floats]:
        """The scores and the precision as they would be if a free term were held at zero."""
        estimator = self._estimators[self.free.index(term)]
        scaled = estimator / term.sigma_db**2
        return self.scores + scaled * term.loss_db, self.precision + scaled[:, None] * estimator

    def rivals(self, term: Term, within_chi2: float) -> list[Term]:
        """The zones at which a free term's loss would fit nearly as well."""
        scores, precision = self.without(term)
        least = max(term.chi2 - within_chi2, term.chi2 / 2)
        held = ((gap, at) for gap, at in self.inner if not gap.is_free)
        return [gap for gap, at in held if scores.item(at) ** 2 > least * precision.item(at, at)]

    def step_sigma_db(self, first: int, last: int) -> float:
        """How well a step can be measured in the long stretches of fiber nearest to two cells: the worse of them."""
        window = self.wander.window_cells
        enough = min(max([stop - start for start, stop in self.sections]), window)
        long = [section for section in self.sections if section[1] - section[0] >= enough]
        variances = []
        for cell in first, last:
            _, start, stop = min([(max(start - cell, cell - stop), start, stop) for start, stop in long])
            reach = min((stop - start) // 2, window)
            at = min(max(cell, start + reach), stop - reach)
            edge = bisect_left(self.starts, at)
            if reach > _NARROWEST_BIN and edge < len(self.starts):
                variances.append(1 / self.information.item(edge - 1) if self.starts[edge] < stop else math.inf)
            else:
                variances.append(self.mean(at - reach, at)[1] + self.mean(at, at + reach)[1])
        return math.sqrt(max(variances))


def sections_between(gaps: list[Term]) -> list[tuple[int, int]]:
    return [(before.right, after.left) for before, after in pairwise(gaps)]


def _edges(start: int, stop: int, widest: int) -> list[int]:
    """Bins that grow from both ends of a section toward its middle."""
    edges, width = [start, stop], _NARROWEST_BIN
    while width < widest and stop - start >= 3 * width:
        start, stop, width = start + width, stop - width, width * _BIN_GROWTH
        edges += start, stop
    if (count := round((stop - start) / (width if width < widest else widest))) > 1:
        step = (stop - start) // count
        edges += range(start + step, start + step * count, step)
    edges.sort()
    return edges
