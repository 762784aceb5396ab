"""What noise can cause: how far it is correlated along a fiber, and the threshold that a change must pass."""

import math
from bisect import bisect
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from detector.otdr.cells import MAD_TO_SIGMA, RISE, Floats

FALSE_ALARM_RATE = 3e-4
"""How often noise alone may pass for a change of one kind, in one comparison."""

_SIZES = (4, 16, 64, 256)
"""The lengths, in cells, of the means whose scatter is measured."""
_SLOPE_NOT_NOISE = 1.3
"""Long means that differ this much more than their differences do lie on a slope: loss spread along a section."""
_FEWEST_CONTRASTS = 16
UNMEASURED_FACTOR = 1.5
"""Noise that is correlated over one pulse, and no further, has about this factor."""
_LEAST = 0.3
"""The lowest noise factor. Two traces may share most of their roughness, but are never taken to be quieter still."""
_ROUGH_ESTIMATE = 2.0
"""The scatter of a few cells may be this much less than their true noise."""
_INFLATED = 4.0
"""A noise factor above this is no receiver's own: it is slow wander, or steps that most long means straddle."""
_SHARP_STEP = (1,) * 8 + (-1,) * 8
_GROWING = 1.35
"""Scatter that still grows by this much at the longest length measured is taken to grow once more beyond it."""


@lru_cache(maxsize=4096)
def threshold_chi2(places: int) -> float:
    """Twice the log-likelihood ratio that a change must reach, when it could have been at any of so many places.

    >>> [round(threshold_chi2(places) ** 0.5, 1) for places in (2, 200, 20_000)]
    [3.6, 4.7, 5.5]
    """
    return NormalDist().inv_cdf(FALSE_ALARM_RATE / max(places, 1)) ** 2


CONNECTOR_CHI2 = threshold_chi2(2)
"""The threshold for a change at a known place. It allows for two: chance moves a link's end connectors most."""


def long_run_factor(loss_db: Floats, noise_db: Floats, sections: list[tuple[int, int]], window: int) -> float:
    """How much more a long mean scatters than it would if cells were independent, each with its `noise_db`.

    It comes from the contrasts between neighboring means at several lengths, as an Allan deviation does.
    Medians ignore the few that straddle a real step, and the worst length decides.
    """
    # What is no backscatter is not a number, and so is every mean that touches it.
    clear_db, last_stop = loss_db.copy(), 0
    for start, stop in sections:
        clear_db[last_stop:start], last_stop = math.nan, stop
    clear_db[last_stop:] = math.nan
    factor = _worst_factor(clear_db, noise_db, window)
    if factor > _INFLATED:
        steps = abs(np.convolve(clear_db, _SHARP_STEP, "same")) / noise_db
        clear_db[steps > math.sqrt(threshold_chi2(len(steps))) * _spread(steps)[0]] = math.nan
        if (lower := _worst_factor(clear_db, noise_db, window)) < factor / 2:
            return lower
    return factor


def _worst_factor(clear_db: Floats, noise_db: Floats, window: int) -> float:
    sizes = _SIZES[: bisect(_SIZES, 2 * window)]
    scatters: list[float] = []
    halves = clear_db[:-1:2] + clear_db[1::2]
    for size in sizes:
        # Each sum overlaps the next by half.
        sums = halves[:-1] + halves[1:]
        steps = sums[2:] - sums[:-2]
        steps /= noise_db[size :: size // 2][: len(steps)]
        spread, count = _spread(steps)
        if count < _FEWEST_CONTRASTS:
            break
        # Neighboring means share some noise, which hides about one part in `size` of their scatter.
        scale = (1 + 1 / size) / math.sqrt(2 * size)
        if scatters:
            # The highest of several rough estimates is too high, so a longer length must exceed the rest clearly.
            scale /= 1 + count**-0.5
            if spread * scale > max(scatters):
                spread = min(spread, _SLOPE_NOT_NOISE * _spread(steps[2:] - steps[:-2])[0] / math.sqrt(3))
        scatters.append(max(spread * scale, _LEAST))
        if count < 4 * _FEWEST_CONTRASTS:
            break
        halves = sums[:-2:4] + sums[2::4]
    if not scatters:
        scatter = _spread((clear_db[RISE:] - clear_db[:-RISE]) / noise_db[RISE:])[0] / math.sqrt(2)
        return max(UNMEASURED_FACTOR * min(_ROUGH_ESTIMATE * scatter, 1.0), _LEAST)
    still_growing = 1 < len(scatters) < len(sizes) and scatters[-1] > _GROWING * max(scatters[:-1])
    return max(scatters) * (_GROWING if still_growing else 1.0)


def _spread(values: Floats) -> tuple[float, int]:
    """A robust standard deviation about zero of those that are numbers, and how many are."""
    sizes = abs(values)
    sizes.sort()
    count = int(sizes.searchsorted(math.inf))
    return sizes.item(count // 2) * MAD_TO_SIGMA if count > RISE else math.inf, count
