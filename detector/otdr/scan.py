"""Find the terms that a trace's levels need: one at a time, each by its likelihood ratio."""

import math
from bisect import bisect
from itertools import pairwise

import numpy as np
from msgspec import Struct

from detector.otdr.cells import PULSE, Floats
from detector.otdr.levels import FEWEST_CELLS, Levels, Shape, Term
from detector.otdr.noise import CONNECTOR_CHI2, threshold_chi2
from detector.otdr.physics import power

_MOST_TERMS = 100
_MOST_BINS = 400
_KNOT_SHARE = 24
"""The ends of a ramp are placed to one part in so many of its length."""
_PLACES_IN_A_CELL = 4
_RISE_CELLS = 0.8
"""The receiver, and the mean over a cell, draw a step out by about this much."""
_SHAPE_SHARE = 0.1
"""A step's shape is known to this share of its size."""
_QUIETER = 0.85
"""Noise that measures less than this share of what it did, once the steps are out of it, is worth another scan."""
_STEP_ODDS = 4.0
_RAMP_ODDS = 5.0
"""In chi-square: a loss that is sure is some ten times likelier at a connector than spread or at a place near it."""
_WIDTH_SHARE = 0.04
_WIDTH_ODDS = 10.0
"""A true ramp fits a quarter better than any step does. Noise alone gains it less than this share, or this much."""
_CLEAR_CHI2 = 200.0
"""A connector's loss that is this sure is taken before any ramp is tried."""
_HINT_CHI2 = 3.0
"""A ramp that could reach the threshold shows at least this much as a step."""


class Smallest(Struct, frozen=True):
    """What is too small to be a term, however quiet the trace."""

    step_db: float
    ramp_cells: int = 8 * PULSE
    ramp_slope_db: float = 0.0


def scan_levels(levels: Levels, smallest: Smallest) -> None:
    if not len(levels.spans):
        return
    scan, zones = _Scan(levels, smallest), len(levels.gaps)
    scan.run()
    # Steps inflate the noise as it was first measured, and may have hidden smaller ones.
    if len(levels.gaps) > zones + 1 and (factor := levels.measured_factor()) < _QUIETER * levels.factor:
        levels.fit(factor)
        scan.run()


class _Scan:
    def __init__(self, levels: Levels, smallest: Smallest) -> None:
        self.levels, self.smallest = levels, smallest
        pulses = (levels.gaps[-1].left - levels.gaps[0].right) // PULSE
        self.needed_chi2 = threshold_chi2(pulses)
        """For a step or a ramp, which could be anywhere."""
        self.tried: set[tuple[int, int]] = set()
        """Steps that were proposed, with the number of free terms at the time, so that none is proposed for ever."""

    def run(self) -> None:
        levels = self.levels
        for _ in range(_MOST_TERMS):
            if len(levels.spans) > _MOST_BINS:
                self._free_all_that_stand_out()
                break
            if not self._add():
                break
            while self._drop():
                pass

    def _free_all_that_stand_out(self) -> None:
        """Frees all terms past their threshold at once. No link has so many, and one at a time would take minutes."""
        for gap in self.levels.gaps[1:-1]:
            gap.is_free = gap.is_free or self._margin(gap) >= 1
        self.levels.refit()

    def _add(self) -> bool:
        """Free the one term that explains most beyond its threshold, if any does."""
        levels = self.levels
        chi2 = levels.step_chi2()
        zone, zone_chi2 = self._best_zone(chi2, levels.scores)
        for _, at in levels.inner:
            chi2[at] = 0.0
        at = int(chi2.argmax())
        is_hinted = chi2.item(at) > _HINT_CHI2
        if chi2.item(at) > self.needed_chi2 / 2:
            chi2[abs(levels.scores) < self.smallest.step_db * levels.information] = 0.0
            at = int(chi2.argmax())
        # A step between two edges of bins shows less than it will once it is placed.
        if chi2.item(at) > max(self.needed_chi2 / 2, zone_chi2 - _STEP_ODDS) and (step := self._add_step(at)):
            self._weigh(step)
            return True
        # No term can explain more than all that is left.
        may_be_ramp = is_hinted and zone_chi2 < _CLEAR_CHI2 and levels.scores.dot(levels.changes) > self.needed_chi2
        ramp, ramp_chi2 = self._best_ramp(levels.scores, levels.precision) if may_be_ramp else (None, 0.0)
        if ramp and ramp_chi2 - _RAMP_ODDS > zone_chi2:
            self._add_ramp(ramp)
        elif zone:
            zone.is_free = True
            levels.refit()
        return bool(ramp or zone)

    def _best_zone(self, chi2: Floats, scores: Floats) -> tuple[Term | None, float]:
        best, best_chi2 = None, CONNECTOR_CHI2
        for gap, at in self.levels.inner:
            own = chi2.item(at)
            if own > best_chi2 and not gap.is_free and own > self.smallest.step_db * abs(scores.item(at)):
                best, best_chi2 = gap, own
        return best, best_chi2 if best else 0.0

    def _add_step(self, at: int) -> Term | None:
        levels = self.levels
        section = bisect(levels.first_bins, at) - 1
        before, after = levels.gaps[section : section + 2]
        cell = self._locate(levels.starts[at], levels.stops[at + 1], before.right, after.left)
        if cell is None or (attempt := (cell, len(levels.free))) in self.tried:
            return None
        self.tried.add(attempt)
        step = Term(cell - PULSE, cell + PULSE, shape=Shape.STEP, is_free=True)
        for other, apart in ((before, step.left - before.right), (after, after.left - step.right)):
            # With no level between them, two steps are the slope of one event, drawn out by the receiver.
            if apart < FEWEST_CELLS and other.shape is Shape.STEP and other.loss_db * levels.scores.item(at) > 0:
                other.left, other.right = min(other.left, step.left), max(other.right, step.right)
                step = other
                break
        else:
            step.left = max(step.left, before.right + FEWEST_CELLS)
            step.right = min(step.right, after.left - FEWEST_CELLS)
            levels.gaps.insert(section + 1, step)
        levels.rebin()
        return step

    def _locate(self, first: int, last: int, start: int, stop: int) -> int | None:
        """The cell from `first` to `last` that best parts the section around it into two levels."""
        reach = last - first
        first, last = max(first, start + 2 * PULSE), min(last, stop - 2 * PULSE)
        if last < first:
            return None
        sums = self.levels.sums
        start, stop = max(start, first - reach), min(stop, last + reach)
        weight, loss = (sums[:, stop] - sums[:, start]).tolist()
        weights, losses = sums[:, first : last + 1] - sums[:, start, None]
        excess = losses - weights * (loss / weight)
        return first + int((excess * excess / np.maximum(weights * (weight - weights), 1e-300)).argmax())

    def _weigh(self, step: Term) -> None:
        """Keep a step that was just placed, unless it is noise, or a connector or a ramp explains the same loss."""
        levels = self.levels
        scores, precision = levels.without(step)
        chi2 = scores * scores / np.maximum(precision.diagonal(), 1e-6)
        zone, zone_chi2 = self._best_zone(chi2, scores)
        # A ramp can only do better than the step if the step leaves something unexplained.
        is_hinted = levels.step_chi2().max() > _HINT_CHI2
        ramp, ramp_chi2 = self._best_ramp(scores, precision) if is_hinted else (None, 0.0)
        step_chi2 = step.chi2 - _STEP_ODDS if self._margin(step) >= 1 else -math.inf
        ramp_chi2 -= min(_WIDTH_SHARE * step.chi2, _WIDTH_ODDS)
        if ramp and ramp_chi2 - _RAMP_ODDS > max(step_chi2, zone_chi2) and not self._is_row_of_bends(step, ramp):
            levels.gaps.remove(step)
            self._add_ramp(ramp)
        elif zone and zone_chi2 > step_chi2:
            levels.gaps.remove(step)
            zone.is_free = True
            levels.rebin()

    def _is_row_of_bends(self, step: Term, ramp: Term) -> bool:
        """Whether a seeming ramp is a row of bends: the step shows on top of it, or with a second one replaces it."""
        levels = self.levels
        if self._lead_over(ramp, step) + ramp.chi2 > self.needed_chi2 / 2 and step.loss_db * ramp.loss_db >= 0:
            return True
        chi2 = levels.step_chi2()
        chi2[(levels.centers[1:] < ramp.left) | (levels.centers[:-1] > ramp.right)] = 0.0
        chi2[[at for _, at in levels.inner]] = 0.0
        count = len(levels.gaps)
        if chi2.max() < self.needed_chi2 or (second := self._add_step(int(chi2.argmax()))) is None:
            return False
        if len(levels.gaps) == count or self._lead_over(ramp, step, second) > _WIDTH_ODDS:
            return True
        levels.gaps.remove(second)
        return False

    def _lead_over(self, ramp: Term, *steps: Term) -> float:
        """How much more some steps explain than a ramp does, when all are free."""
        levels = self.levels
        levels.ramps.append(ramp)
        levels.refit()
        lead = sum(step.chi2 for step in steps) - ramp.chi2
        levels.ramps.pop()
        levels.refit()
        return lead

    def _best_ramp(self, scores: Floats, precision: Floats) -> tuple[Term | None, float]:
        """Finds the best ramp, trying all pairs of bins in a section at once: a ramp is two hinges' difference."""
        levels, count = self.levels, len(scores) + 1
        totals, gram = np.zeros(count), np.zeros((count, count))
        (scores * levels.spans).cumsum(out=totals[1:])
        gram[1:, 1:] = (precision * levels.spans * levels.spans[:, None]).cumsum(axis=0).cumsum(axis=1)
        best, best_chi2 = None, self.needed_chi2
        bounds = [first for gap, first in zip(levels.gaps, levels.first_bins, strict=True) if gap.shape is Shape.ZONE]
        # The best ramp is in a section where steps hint at one.
        hints = (scores * scores > _HINT_CHI2 * precision.diagonal()).tolist()
        for first, stop in pairwise(bounds):
            if not any(hints[first : stop - 1]):
                continue
            centers = levels.centers[first:stop]
            own = gram[first:stop, first:stop]
            information = np.maximum(own.diagonal() + own.diagonal()[:, None] - 2 * own, 1e-6)
            slopes = (totals[first:stop] - totals[first:stop, None]) / information
            chi2 = slopes * slopes * information
            if chi2.max() <= best_chi2:
                continue
            lengths = centers - centers[:, None]
            least_db = np.maximum(2 * self.smallest.step_db, self.smallest.ramp_slope_db * lengths)
            chi2[(abs(slopes) * lengths < least_db) | (lengths < self.smallest.ramp_cells)] = 0.0
            for ramp in levels.ramps:
                chi2[(centers[:, None] < ramp.right) & (centers > ramp.left)] = 0.0
            left, right = divmod(int(chi2.argmax()), len(centers))
            if chi2.item(left, right) > best_chi2:
                best_chi2 = chi2.item(left, right)
                best = Term(round(centers.item(left)), round(centers.item(right)), shape=Shape.RAMP, is_free=True)
        return best, best_chi2

    def _add_ramp(self, ramp: Term) -> None:
        """Cut the bins finer at its two ends, and place those again."""
        levels = self.levels
        width = max((ramp.right - ramp.left) // _KNOT_SHARE, PULSE)
        for knot in (ramp.left, ramp.right):
            at = max(bisect(levels.starts, knot) - 1, 0)
            reach = min(levels.stops[at] - levels.starts[at], 8 * width)
            levels.cuts.update(range(knot - reach, knot + reach + 1, width))
        levels.rebin()
        levels.ramps.append(self._best_ramp(levels.scores, levels.precision)[0] or ramp)
        levels.refit()

    def _drop(self) -> bool:
        """Hold at zero again the one term that the others have made least needed."""
        levels = self.levels
        optional = [term for term in levels.free if not term.is_required]
        term = min(optional, key=self._margin, default=None)
        if term is None or self._margin(term) >= 1:
            return False
        term.is_free = False
        if term.shape is Shape.STEP:
            levels.gaps.remove(term)
            levels.rebin()
            return True
        if term.shape is Shape.RAMP:
            levels.ramps.remove(term)
        levels.refit()
        return True

    def _margin(self, term: Term) -> float:
        needed_chi2 = CONNECTOR_CHI2 if term.shape is Shape.ZONE else self.needed_chi2
        return min(term.chi2 / needed_chi2, abs(term.loss_db) / self.smallest.step_db)


def middle(levels: Levels, step: Term) -> tuple[float, float]:
    """Where a step is half done, in cells, and one standard deviation of that. Each place counts by how it fits."""
    at = levels.gaps.index(step)
    start, stop = levels.gaps[at - 1].right, levels.gaps[at + 1].left
    before, _ = levels.mean(max(start, step.left - 16 * PULSE), step.left)
    after, _ = levels.mean(step.right, min(stop, step.right + 16 * PULSE))
    first, last = max(start, step.left - 2 * PULSE), min(stop, step.right + 2 * PULSE)
    if abs(after - before) < 1e-6:
        return (step.left + step.right) / 2, (last - first) / 2
    places = np.arange(first + 1, last - 1, 1 / _PLACES_IN_A_CELL)
    # The pulse slides over the step, so the power changes evenly, and the level does not.
    width = max(step.right - step.left - PULSE, PULSE) + _RISE_CELLS
    done = ((np.arange(first + 0.5, last) - places[:, None]) / width + 0.5).clip(0.0, 1.0)
    shapes_db = before - 5 * np.log10(1 + done * (power(min(before - after, 50.0)) - 1) + 1e-12)
    noise_db = math.hypot(levels.factor * levels.noise_db.item(step.left), _SHAPE_SHARE * (after - before))
    chi2 = ((levels.loss_db[first:last] - shapes_db) ** 2).sum(axis=1) / noise_db**2
    weights = np.exp((chi2.min() - chi2) / 2)
    weights /= weights.sum()
    cell = float(weights @ places)
    return cell, math.sqrt(weights @ (places - cell) ** 2)
