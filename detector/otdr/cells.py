"""A trace averaged into cells of half a pulse. That keeps all that the pulse can resolve, in far fewer points."""

import math
from operator import truediv

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from detector.model.trace import DEFAULT_GROUP_INDEX, LIGHT_M_PER_NS, Trace
from detector.otdr.physics import backscatter_db, power, typical_attenuation_db_per_m

Floats = NDArray[np.float64]

PULSE = 2
"""Cells in one pulse."""
LEVEL_CELLS = 32 * PULSE
"""Cells that give the level of backscatter at one place, or its noise."""
SETTLED_PULSES = 8
"""No peak lasts this long, and a receiver has settled after a fall by then."""
LONGEST_DEAD_ZONE = 48 * PULSE
RISE = 3
"""Cells over which a receiver reaches the top of a peak, and over which its noise forgets itself."""
MAD_TO_SIGMA = 1.4826
"""For Gaussian noise, the standard deviation over the median absolute deviation."""
QUIETEST_DB = 0.002
"""Files store levels to 0.001 dB, so no noise is taken as less than this."""
NOISIEST_DB = 0.5
"""Backscatter noisier than this is within 3 dB of the noise floor, where levels in dB are biased."""
LARGEST_GAIN_DB = 2.0
"""Two kinds of glass differ by less than this in backscatter, so a higher rise is a reflection."""

_FEWEST_CELLS = 12
_POINT_SIGMA = MAD_TO_SIGMA / math.sqrt(2)
"""One point's noise, over the median size of the changes between two."""
_NOISE_JUMP = 1.6
_LEVEL_LIMIT_DB = 1e4
_GLASS_INDEX = (1.3, 1.7)


class Cells(Struct, array_like=True, eq=False):
    """A trace's levels, averaged into cells. Places are in meters after the first sample."""

    samples_db: Floats
    """The trace's samples. A stored fit has none, so a comparison reads only the re-test's."""
    levels_db: Floats
    """Each cell's level, with the fiber's typical attenuation taken out, so that backscatter is about level."""
    samples_per_cell: int
    spacing_m: float
    cell_m: float
    pulse_m: float
    """The resolution: the pulse's length on the trace, or two samples where that is more."""
    attenuation_db_per_m: float
    pulse_backscatter_db: float
    samples_per_pulse: float
    lowest_db: float
    highest_db: float

    def trend_db(self, count: float) -> float:
        """The typical attenuation over some cells, which `levels_db` has had added back."""
        return self.attenuation_db_per_m * self.cell_m * count

    def at(self, place_m: float) -> int:
        cell, last = int(place_m / self.cell_m), len(self.levels_db) - 1
        return 0 if cell < 0 else cell if cell < last else last

    def means(self, start_m: float, cell_m: float, count: int, lead_m: float = 0.0) -> Floats:
        """The mean level in each of some other cells, with each reaching `lead_m` further back."""
        spacing_m = self.spacing_m
        return _means(self.samples_db, start_m / spacing_m + 0.5, cell_m / spacing_m, count, lead_m / spacing_m)

    def coarse_means(self, start_m: float, cell_m: float, count: int, lead_m: float = 0.0) -> Floats:
        """As `means`, but from the cells and not the samples. It blurs nothing where the two grids' edges coincide."""
        start, step_db = (start_m + self.spacing_m / 2) / self.cell_m, self.attenuation_db_per_m * cell_m
        trend_db = np.arange(self.trend_db(start), self.trend_db(start) + (count - 0.5) * step_db, step_db)
        return _means(self.levels_db, start, cell_m / self.cell_m, count, lead_m / self.cell_m) - trend_db


def _means(values: Floats, start: float, width: float, count: int, lead: float) -> Floats:
    """The means of `count` windows over `values`. Places count in values, of which the first spans 0 to 1."""
    first, size = round(start), round(width)
    is_aligned = abs(width - size) * count < 1 / 4 and abs(start - first) <= size / 4
    if is_aligned and not lead and 0 <= first <= len(values) - count * size:
        return _averaged(values[first : first + count * size], size) if size > 1 else values[first : first + count]
    edges = np.arange(start, start + (count + 0.5) * width, width)
    first = min(max(int(start - lead) - 1, 0), len(values) - 1)
    sums = np.add.accumulate(values[first : max(int(start + count * width), first) + 1])
    places = np.arange(first + 1.0, first + 1.0 + len(sums))
    ends = np.interp(edges, places, sums)
    starts = np.interp(edges[:-1] - lead, places, sums) if lead else ends[:-1]
    means: Floats = (ends[1:] - starts) / (width + lead)
    return means


def scale_m_per_ns(trace: Trace) -> float:
    """The trace's own scale, unless its group index is not that of glass."""
    low, high = _GLASS_INDEX
    return LIGHT_M_PER_NS / (trace.group_index if low <= trace.group_index <= high else DEFAULT_GROUP_INDEX)


def to_cells(trace: Trace, m_per_ns: float) -> Cells | None:
    """Averages a trace into cells. None where it holds nothing to measure."""
    samples = trace.levels_db
    if not (1e-6 < trace.spacing_ns < 1e9 and len(samples) >= _FEWEST_CELLS):
        return None
    # `min` and `max` take twice as long.
    lowest, highest = samples.item(samples.argmin()), samples.item(samples.argmax())
    if not -_LEVEL_LIMIT_DB < lowest < highest < _LEVEL_LIMIT_DB:
        return None
    pulse_ns = trace.pulse_ns if 0 < trace.pulse_ns < math.inf else 2 * trace.spacing_ns
    spacing_m = trace.spacing_ns * m_per_ns
    pulse_m = max(pulse_ns * m_per_ns / 2, PULSE * spacing_m)
    size = round(pulse_m / PULSE / spacing_m)
    count = len(samples) // size
    if count < _FEWEST_CELLS:
        return None
    attenuation = typical_attenuation_db_per_m(trace.wavelength_nm)
    levels_db, trend_db = _averaged(samples[: count * size], size), attenuation * size * spacing_m
    levels_db += np.arange(0.0, trend_db * (count - 0.5), trend_db)
    return Cells(
        samples_db=samples,
        levels_db=levels_db,
        samples_per_cell=size,
        spacing_m=spacing_m,
        cell_m=size * spacing_m,
        pulse_m=pulse_m,
        attenuation_db_per_m=attenuation,
        pulse_backscatter_db=backscatter_db(trace) + 10 * math.log10(pulse_ns),
        samples_per_pulse=pulse_ns / 2 / trace.spacing_ns,
        lowest_db=lowest,
        highest_db=highest,
    )


def _averaged(samples_db: Floats, size: int) -> Floats:
    """The mean of each `size` samples. A product with a matrix takes a third of the time that `mean` does."""
    means: Floats = samples_db.reshape(-1, size).dot([1 / size] * size)
    return means


def median(values: Floats) -> float:
    """The upper median, at a tenth of the cost of np.median."""
    middle = len(values) // 2
    ordered = values.copy()
    ordered.partition(middle)
    return ordered.item(middle)


def roughness_db(levels: Floats, lag: int = RISE) -> float:
    """One point's noise, from the changes over `lag` points. Peaks and steps hardly move it."""
    if len(levels) <= lag:
        return QUIETEST_DB
    return max(median(abs(levels[lag:] - levels[:-lag])) * _POINT_SIGMA, QUIETEST_DB)


def local_noise_db(levels: Floats, start: int, stop: int, losses: list[int]) -> Floats:
    """One cell's noise at each cell before `stop`. It grows as the light fades, and leaps at each large loss."""
    for at, loss in enumerate(losses):
        if min(loss - start, stop - loss) >= _FEWEST_CELLS:
            behind = local_noise_db(levels, loss, stop, losses[at + 1 :])
            behind[:loss] = _noise_db(levels, start, loss)
            return behind
    return _noise_db(levels, start, stop)


def _noise_db(levels: Floats, start: int, stop: int) -> Floats:
    blocks = (stop - start - RISE) // LEVEL_CELLS
    if blocks < 2:
        return np.full(stop, _short_noise_db(levels[start:stop]))
    size = (stop - start - RISE) // blocks
    rows = levels[start : start + blocks * size].reshape(blocks, size)
    changes = abs(levels[start + RISE : start + RISE + blocks * size] - rows.ravel()).reshape(blocks, size)
    changes.sort()
    own = _without_crowded(np.maximum(changes[:, size // 2] * _POINT_SIGMA, QUIETEST_DB).tolist(), rows)
    # One block's median is uncertain by a fifth, so a low one is raised to the mean with its neighbors.
    padded = [own[1], *own, own[-2]]
    noise = [b if b + b > a + c else (a + b + c) / 3 for a, b, c in zip(padded, own, padded[2:], strict=False)]
    counts = [size] * blocks
    counts[0] += start
    counts[-1] += stop - start - blocks * size
    return np.array(noise).repeat(counts)


def _short_noise_db(levels: Floats) -> float:
    """One cell's noise in a short stretch, leaving out a peak or a few steps, which can fill most of it."""
    levels = levels[levels < levels[:RISE].max() + LARGEST_GAIN_DB]
    noise_db, changes = roughness_db(levels), levels[RISE:] - levels[:-RISE]
    rises = changes[changes > 0]
    # Noise rises as often as it falls. Where the trace mostly falls, only its rises are noise.
    if noise_db > NOISIEST_DB / 2 and RISE <= len(rises) < len(changes) / 4:
        return max(float(rises.max()), QUIETEST_DB)
    return noise_db


def _without_crowded(noise_db: list[float], blocks_db: Floats) -> list[float]:
    """Caps the noise of blocks crowded with peaks. True noise tops a neighbor's only as far as the light is weaker."""
    capped = noise_db.copy()
    for at, ratio in enumerate(map(truediv, noise_db, noise_db[1:])):
        if not 1 / _NOISE_JUMP < ratio < _NOISE_JUMP:
            loud, quiet = (at, at + 1) if ratio > 1 else (at + 1, at)
            # Peaks hardly move a block's lower quartile.
            pair_db = blocks_db[at : at + 2].copy()
            pair_db.sort()
            quartile = pair_db.shape[1] // 4
            weaker_db = pair_db.item(quiet - at, quartile) - pair_db.item(loud - at, quartile)
            capped[loud] = min(capped[loud], _NOISE_JUMP * power(max(weaker_db, 0.0)) * noise_db[quiet])
    return capped
