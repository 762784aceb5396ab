"""Gradual changes in a loss profile: loss spread along a section, and the receiver's recovery after a peak."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from detector.otdr.cells import PULSE, Floats
from detector.otdr.peaks import FRONT_TAIL_DB
from detector.otdr.profile import Gap, Profile, merged
from detector.otdr.steps import FEWEST_CELLS, KEEP_SIGMAS, STEP_SIGMAS, find_steps, thin

_SHORTEST_RAMP = 8 * PULSE
_BINS = 48
_SHARP_SHARE = 0.7
"""A sharp step shows at least this share of its loss within four pulses."""
_STEP_COST = 12.0
"""How much chi-square a further step must explain to be worth its place and its size."""
_RAMP_COST = 9.0
"""And how much a ramp must, for its width: noise blurs a sharp step by less than this."""
_STAIRS = 3
_STAIRCASE_SHARE = 0.95
_FLATTENING = 1.4
"""An exponential falls twice as far in one third of its ramp as in the next, and a true ramp just as far."""
_CURVED_TAIL_SHARE = 10.0
"""A ramp with the shape of a tail is one even where the receiver is this much slower than expected."""
_SMALLEST_RAMP_DB = 0.06
_FAR_TAIL = 64 * PULSE
"""The longest tail on the public traces lasts about 40 pulses."""
_ROUNDS = 4


@dataclass(slots=True)
class Ramp:
    start: int
    stop: int
    loss_db: float
    sigma_db: float


def segment(loss_db: Floats, noise_db: Floats, gaps: list[Gap], window: int) -> tuple[Profile, list[Gap], list[Ramp]]:
    """Explain a profile by ramps, and by steps at the given gaps and between them."""
    ramps: list[Ramp] = []
    for rounds_left in reversed(range(_ROUNDS)):
        profile = Profile(loss_db, noise_db, gaps, window)
        found = find_steps(profile, gaps)
        if not rounds_left:
            break
        if _widen_over_near_tails(profile, found):
            gaps = merged(gaps, FEWEST_CELLS)
            continue
        gradual = find_ramps(profile, found)
        if not gradual:
            break
        for before, ramp, after in gradual:
            if _is_far_tail(profile, before, ramp, after, is_front=before is gaps[0]):
                before.extend(ramp.stop)
            else:
                ramps.append(ramp)
                loss_db = loss_db - np.interp(np.arange(len(loss_db)), (ramp.start, ramp.stop), (0, ramp.loss_db))
        gaps = merged(gaps, FEWEST_CELLS)
    return profile, thin(profile, found), ramps


def _widen_over_near_tails(profile: Profile, gaps: list[Gap]) -> bool:
    """A small step just after a strong peak is the end of that peak's tail, unless level backscatter lies between."""
    widened = False
    for before, step, after in zip(gaps, gaps[1:], gaps[2:], strict=False):
        if not step.is_step or not before.tail_explains(step) or _is_level_before(profile, before.right, step):
            continue
        # A tail dies away, so a next step of the same size makes this one the start of a ramp.
        as_large = after.loss_db * step.loss_db > _SHARP_SHARE * step.loss_db**2
        if not (after.is_step and as_large and after.left - step.right < _SHORTEST_RAMP):
            before.extend(step.right + min(step.left - before.right, (after.left - step.right) // 3))
            widened = True
    return widened


def _is_level_before(profile: Profile, start: int, step: Gap) -> bool:
    half = (step.left - start) // 2
    if half < FEWEST_CELLS:
        return False
    drift_db = profile.mean(start + half, step.left)[0] - profile.mean(start, start + half)[0]
    return abs(drift_db) < abs(step.loss_db) / 4


def _is_far_tail(profile: Profile, before: Gap, ramp: Ramp, after: Gap, *, is_front: bool) -> bool:
    """A slow tail begins at its peak and dies away, where loss along a section need do neither.

    The front panel's may undershoot first, and so come in two parts. With a tail's shape it may be of any length.
    """
    if ramp.stop - before.right >= (after.left - before.right) // 2:
        return False
    is_front, is_near = is_front and before.tail_db > 0, ramp.stop - before.right < _FAR_TAIL
    if is_front and is_near:
        return abs(ramp.loss_db) < FRONT_TAIL_DB
    if ramp.start - before.right > 4 * PULSE:
        return False
    third = (ramp.stop - before.right) // 3
    first, second, last = (profile.mean(at, at + third)[0] for at in range(before.right, ramp.stop, third)[:3])
    flattens = abs(second - first) > _FLATTENING * abs(last - second)
    if not is_near:
        return is_front and flattens and abs(ramp.loss_db) < FRONT_TAIL_DB
    return abs(ramp.loss_db) < before.tail_db * (_CURVED_TAIL_SHARE if flattens else 1.0)


def find_ramps(profile: Profile, gaps: list[Gap]) -> list[tuple[Gap, Ramp, Gap]]:
    """The ramp in each stretch between connectors and sharp steps, where it fits better than the steps there."""
    ramps = []
    before, blunt = gaps[0], []
    for at, gap in enumerate(gaps[1:], 1):
        if gap.is_step and not is_sharp(profile, gaps[at - 1], gap, gaps[at + 1]):
            blunt.append(gap)
            continue
        start, stop = before.right, gap.left
        worth_fitting = stop - start > _SHORTEST_RAMP and (blunt or _slopes(profile, start, stop))
        if worth_fitting and (ramp := _better_ramp(profile, start, stop, blunt)):
            ramps.append((before, ramp, gap))
        before, blunt = gap, []
    return ramps


def is_sharp(profile: Profile, before: Gap, step: Gap, after: Gap) -> bool:
    if any(other.is_step and abs(other.left - step.left) < _SHORTEST_RAMP for other in (before, after)):
        return False
    near_db, sigma_db = profile.step(step, before.right, after.left, 4 * PULSE)
    return near_db * step.loss_db > _SHARP_SHARE * step.loss_db**2 and abs(near_db) > (STEP_SIGMAS - 1) * sigma_db


def _slopes(profile: Profile, start: int, stop: int) -> bool:
    """Whether a stretch with no step in it still ends at another level than it began."""
    quarter = (stop - start) // 4
    (first, first_variance), (last, last_variance) = (
        profile.mean(start, start + quarter),
        profile.mean(stop - quarter, stop),
    )
    return abs(last - first) > max(_SMALLEST_RAMP_DB, STEP_SIGMAS * math.sqrt(first_variance + last_variance))


def _better_ramp(profile: Profile, start: int, stop: int, steps: list[Gap]) -> Ramp | None:
    ramp = _fit(profile, start, stop)
    # A ramp that spans few bins is fitted again, up close.
    reach = 4 * (stop - start) // _BINS
    while ramp.stop - ramp.start < reach and reach > _SHORTEST_RAMP:
        start, stop = max(start, ramp.start - reach), min(stop, ramp.stop + reach)
        ramp = _fit(profile, start, stop)
        reach = 4 * (stop - start) // _BINS
    edges = [start, *(at for step in steps if start < (at := (step.left + step.right) // 2) < stop), stop]
    overall, _ = profile.mean(start, stop)
    levels = [profile.mean(a, b) for a, b in pairwise(edges)]
    by_steps = sum((level - overall) ** 2 / variance for level, variance in levels) - _STEP_COST * (len(levels) - 2)
    # A staircase can follow a curve more closely than a ramp does, and is one gradual change all the same.
    is_staircase = len(levels) > _STAIRS and len({b[0] > a[0] for a, b in pairwise(levels)}) == 1
    stairs = [step for step in steps if step.sigmas > KEEP_SIGMAS]
    is_gradual = is_staircase and not any(_is_level(profile, ramp, a.right, b.left) for a, b in pairwise(stairs))
    needed = _STAIRCASE_SHARE * by_steps if is_gradual else by_steps + _RAMP_COST
    fits_better = (ramp.loss_db / ramp.sigma_db) ** 2 > max(needed, _RAMP_COST)
    return ramp if fits_better and ramp.stop - ramp.start >= _SHORTEST_RAMP else None


def _is_level(profile: Profile, ramp: Ramp, start: int, stop: int) -> bool:
    """Whether the fiber between two steps clearly lacks the ramp's slope, as it does between two connectors."""
    start, stop = max(start + PULSE, ramp.start), min(stop - PULSE, ramp.stop)
    half = (stop - start) // 2
    if half < _SHORTEST_RAMP:
        return False
    (first, first_variance), (last, last_variance) = profile.mean(start, start + half), profile.mean(stop - half, stop)
    expected_db = abs(ramp.loss_db) * half / (ramp.stop - ramp.start)
    return expected_db > max(4 * abs(last - first), STEP_SIGMAS * math.sqrt(first_variance + last_variance))


def _fit(profile: Profile, start: int, stop: int) -> Ramp:
    """Weighted least squares over every pair of knots at once: a ramp is the difference of two hinges."""
    knots = start + np.arange(min(_BINS, stop - start) + 1) * (stop - start) // min(_BINS, stop - start)
    weight_sums, loss_sums = profile.weight_sums[knots], profile.loss_sums[knots]
    weights = weight_sums[1:] - weight_sums[:-1]
    hinges = np.maximum((knots[1:] + knots[:-1]) / 2 - knots[:, None], 0)
    hinges -= (hinges @ weights / weights.sum())[:, None]
    gram = (hinges * weights) @ hinges.T
    projections = hinges @ (loss_sums[1:] - loss_sums[:-1])
    norms = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
    norms[norms <= 0] = math.inf
    differences = projections[:, None] - projections
    first, last = sorted(divmod(int((differences * differences / norms).argmax()), len(knots)))
    length, norm = int(knots[last] - knots[first]), float(norms[first, last])
    if not length:
        return Ramp(start, stop, 0.0, math.inf)
    loss_db = float(differences[first, last]) / norm * length
    return Ramp(int(knots[first]), int(knots[last]), loss_db, profile.factor * length / math.sqrt(norm))
