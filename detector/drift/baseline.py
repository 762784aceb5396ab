"""Fits a baseline to each signal: its slopes against temperature, its usual level, and its scatter.

Arrays have time as their last axis and signals before that. Any further leading axes are ports with the same times.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from detector.model.series import Floats

DAY_S = 86400.0
SIGMAS = 5.0
"""How many standard deviations a change must reach to be a drift.

A link has some 25 signals, each judged 30 times a month, and is to warn falsely less than once in 1,000 months.
"""
LEAST_BLOCK_ROWS = 3
_SIGMA_PER_MAD = 1.4826
_LAG_ROWS = 4
"""The rows that a difference spans: enough for the day's cycle to move the temperature beyond its sensor's noise."""
_OUTLIER_SIGMAS = 4.0
_LEARNING_BLOCKS = 7
"""The most blocks to learn a level from. A week takes in the working days and a weekend."""
_LEARNING_SHARE = 0.6
"""Learning ends at a block that is worse than the first by this share of the least change."""
_ROWS_AFTER_REPAIR = 6
_UNMODELLED_SHARE = 0.06
"""The share of the steepest plausible slope that a straight line may miss, since the true response is curved."""


@dataclass(frozen=True, slots=True)
class Priors:
    """What is known of each signal apart from its series."""

    least_change: Floats
    """Healthy lanes change by up to this much, however quiet they are."""
    steepest_per_c: Floats
    """The largest plausible slopes against this end's temperature and the far one's, with the shape (signals, 2)."""
    least_gain: Floats
    """A clear and lasting improvement of this much becomes the baseline even though no repair was recorded."""
    start: Floats
    """The value from which the history starts, or NaN."""
    least_early_fall: Floats
    """`start` is one reading at unknown temperatures, so only a level this much worse is a fall from it."""


@dataclass(frozen=True, slots=True)
class BaselineFit:
    adjusted: Floats
    """The values as they would have been at the last block's temperatures."""
    block_starts: NDArray[np.intp]
    blocks: Floats
    """The median of `adjusted` in each block of time. A block is a day once there are four."""
    level: Floats
    scatter: Floats
    """The standard deviation of one row."""
    wander: Floats
    """The standard deviation of one block."""
    sigma: Floats
    """The standard deviation of the difference between a healthy block and `level`."""
    least_change: Floats
    slope_errors_per_c: Floats
    """The standard errors of the effects of the near and the far module's temperature."""

    @property
    def change(self) -> Floats:
        return self.blocks[..., -1] - self.level

    def limit(self, share: float = 1.0) -> Floats:
        """The smallest change that counts as drift, allowing for only this share of `least_change`."""
        return np.hypot(share * self.least_change, SIGMAS * self.sigma)


def median(values: Floats) -> Floats:
    """The median along the last axis, without NaN. It is several times quicker than `nanmedian`, and does not warn."""
    ordered = np.sort(values, axis=-1).reshape(-1, values.shape[-1])
    counts, rows = (ordered == ordered).sum(axis=-1), np.arange(len(ordered))
    return np.asarray((ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]) / 2).reshape(values.shape[:-1])


def fit_baselines(
    times_s: Floats,
    values: Floats,
    temperatures_c: Floats,
    priors: Priors,
    repairs_s: Sequence[float] = (),
    steps_s: Sequence[float] = (),
) -> BaselineFit:
    """Fits each signal. Changes across `steps_s` are to be measured, so they are kept out of the temperature fit."""
    slopes, slope_errors, scatter = _fit_temperature(values, temperatures_c, priors, np.searchsorted(times_s, steps_s))
    starts = _block_starts(times_s, repairs_s)
    block_c = _block_medians(temperatures_c, starts)
    adjusted = values - slopes @ (temperatures_c - block_c[..., -1:])
    blocks = _block_medians(adjusted, starts)
    learning = _learning_blocks(blocks, np.hypot(_LEARNING_SHARE * priors.least_change, 2 * scatter))
    learned = np.where(learning, blocks, np.nan)
    level = median(learned)

    count = (blocks == blocks).sum(axis=-1)
    wander = scatter * 1.25 / np.sqrt(len(times_s) - starts[-1])
    # A decline that began while the lane was being learned spreads its blocks, but never takes them back down.
    recoveries = (np.fmin(np.diff(learned), 0) ** 2).sum(axis=-1) / np.maximum(learning.sum(axis=-1) - 1, 1)
    spread = _SIGMA_PER_MAD * median(np.abs(learned - level[..., None]))
    wander = np.fmax(wander, np.minimum(spread, 1.5 * np.sqrt(recoveries)))
    if len(starts) > _LEARNING_BLOCKS:
        # Second differences see a lane's wander, but neither a steady decline nor, through their median, a step.
        wander = np.fmax(wander, _SIGMA_PER_MAD * median(np.abs(np.diff(blocks, 2))) / np.sqrt(6))
    learned_c = learning @ block_c.swapaxes(-1, -2) / np.maximum(learning.sum(axis=-1, keepdims=True), 1)
    errors = np.abs(learned_c - block_c[..., None, :, -1]) * slope_errors
    sigma = np.sqrt((wander * (1 + 3 / np.maximum(count, 1))) ** 2 + (errors**2).sum(axis=-1))
    # Until a lane has been seen through whole days, their cycle may pass for a change.
    age_days = (times_s[-1] - times_s[np.argmax(values == values, axis=-1)]) / DAY_S
    least_change = priors.least_change * (1 + np.exp(-age_days))

    limit = np.hypot(least_change, SIGMAS * sigma)
    level = _after_gains(blocks, level, np.maximum(priors.least_gain, limit))
    # A lane may have fallen before it was learned.
    level = np.where(priors.start < level - np.hypot(priors.least_early_fall, limit), priors.start, level)
    for start in np.searchsorted(times_s, repairs_s):
        if len(times_s) - start >= LEAST_BLOCK_ROWS:
            after = median(adjusted[..., start : start + _ROWS_AFTER_REPAIR])
            level = np.where(after < level - np.hypot(least_change / 2, 2 * scatter), after, level)
    return BaselineFit(adjusted, starts, blocks, level, scatter, wander, sigma, least_change, slope_errors)


def _fit_temperature(
    values: Floats, temperatures_c: Floats, priors: Priors, step_rows: NDArray[np.intp]
) -> tuple[Floats, Floats, Floats]:
    """The slopes, their standard errors, and the scatter that is left.

    The fit is to differences over a few rows, so that a slow decline does not enter it and a step is an outlier.
    A fault that came with a change of temperature is therefore not put down to that change.
    """
    lag = min(_LAG_ROWS, max(values.shape[-1] // 6, 1))
    rises, warmings = values[..., lag:] - values[..., :-lag], temperatures_c[..., lag:] - temperatures_c[..., :-lag]
    for row in step_rows:
        rises[..., max(row - lag, 0) : row] = np.nan
    near, far = warmings[..., 0, :], warmings[..., 1, :]
    products, by_time = np.stack([near * near, near * far, far * far], axis=-1), warmings.swapaxes(-1, -2)
    steepest, finest = priors.steepest_per_c, priors.least_change / 50
    noise = np.fmax(_SIGMA_PER_MAD * median(np.abs(rises)), finest)
    kept = np.abs(rises) <= _OUTLIER_SIGMAS * noise[..., None] + steepest @ np.abs(warmings)
    for _ in range(2):
        sums, moments = kept @ products, np.where(kept, rises, 0.0) @ by_time
        # Overlapping differences are not independent, so each counts for a share of one reading.
        variance = lag * noise[..., None] ** 2
        diagonal, cross = sums[..., ::2] + variance / (steepest / 2) ** 2, sums[..., 1:2]
        determinant = diagonal[..., :1] * diagonal[..., 1:] - cross**2
        slopes = np.clip(
            (diagonal[..., ::-1] * moments - cross * moments[..., ::-1]) / determinant, -steepest, steepest
        )
        misfit = np.abs(rises - slopes @ warmings)
        noise = np.fmax(_SIGMA_PER_MAD * median(misfit), finest)
        kept = misfit <= _OUTLIER_SIGMAS * noise[..., None]
    errors = np.sqrt(variance / diagonal + (_UNMODELLED_SHARE * steepest) ** 2)
    return slopes, errors, noise / np.sqrt(2)


def _block_starts(times_s: Floats, repairs_s: Sequence[float]) -> NDArray[np.intp]:
    """The first row of each block. Blocks are counted back from the last row, and none spans a repair."""
    length_s = min(DAY_S, (times_s[-1] - times_s[0]) / 4)
    numbers = (times_s[-1] - times_s + length_s / 100) // length_s
    starts = np.flatnonzero(numbers[1:] != numbers[:-1]) + 1
    starts = starts[(starts >= LEAST_BLOCK_ROWS) & (starts <= len(times_s) - LEAST_BLOCK_ROWS)]
    repaired = [row for row in np.searchsorted(times_s, repairs_s) if row <= len(times_s) - LEAST_BLOCK_ROWS]
    return np.array(sorted({0, *starts.tolist(), *repaired}))


def _block_medians(values: Floats, starts: NDArray[np.intp]) -> Floats:
    ends = np.append(starts[1:], values.shape[-1])
    medians = values[..., starts]
    if (long := ends - starts > 1).any():
        rows = starts[long, None] + np.arange((ends - starts).max())
        medians[..., long] = median(np.where(rows < ends[long, None], values.take(rows, axis=-1, mode="clip"), np.nan))
    return medians


def _learning_blocks(blocks: Floats, step: Floats) -> NDArray[np.bool_]:
    """The first week, or the first half of a shorter history, up to any block that is a step worse than the first."""
    read = blocks == blocks
    number = read.cumsum(axis=-1)
    first = np.where(read & (number == 1), blocks, 0.0).sum(axis=-1)
    has_left = np.logical_or.accumulate(blocks > (first + step)[..., None], axis=-1)
    return np.asarray(read & ~has_left & (number <= np.clip(number[..., -1:] // 2, 1, _LEARNING_BLOCKS)))


def _after_gains(blocks: Floats, level: Floats, limit: Floats) -> Floats:
    """Moves the baseline to a level that was clearly better for two blocks running. It never moves to a worse one."""
    held = np.maximum(blocks[..., 1:], blocks[..., :-1])
    best = np.fmin.reduce(held, axis=-1, initial=np.inf)
    if not (has_gained := best < level - limit).any():
        return level
    return np.where(has_gained, median(np.where(blocks <= (best + limit / 2)[..., None], blocks, np.nan)), level)
