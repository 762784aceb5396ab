"""Reflections: where each begins, how high it stands, and how far its dead zone reaches."""

import math
from bisect import bisect

import numpy as np
from msgspec import Struct

from detector.model.remarks import MOST_PEAKS
from detector.otdr.cells import LARGEST_GAIN_DB, LONGEST_DEAD_ZONE, PULSE, RISE, Cells, Floats
from detector.otdr.physics import power, reflectance_db

FAINTEST_DB = 0.2
"""The lowest peak that counts, however quiet the trace."""
PEAK_SIGMAS = 7.5
"""A peak's least height, in units of one cell's noise. A rise spans two cells, so it is 5.3 of its own sigmas."""

FRONT_TAIL_DB = 1.0
"""The front panel's tail, which changes from one mating to the next."""

_TAIL_SHARE = 3e-4
"""Of a peak's power, what may linger past its dead zone: about twice the most on the public traces."""
_SLOW_TAIL_CELLS = 16 * PULSE
_SLOW_TAIL_MARGIN = 20.0
"""A slow tail has fallen to a fifth where it is measured, and stands for only an eighth of the whole."""
_CLIPPED_BY = 4.0
_NOISIER = 3.0
_FAINT_DB = 3.0
_USUAL_LAG_PULSES = 0.7
_LONGEST_LAG_PULSES = 1.5
_FOOT_SHARE = 0.25
"""A peak begins where it passes this share of its height in dB: clear of the noise, and still at its foot."""
_CLIPPED_FLAT_DB = 0.004
_CEILING_DB = 0.1


class Peak(Struct, array_like=True, gc=False):
    place_m: float
    summit_m: float
    clear_m: float
    """Where backscatter can be measured again, or the next peak begins."""
    base_db: float
    """The level of the cells before it."""
    height_db: float
    reflectance_db: float
    clipped: bool
    ghost: bool = False

    @property
    def top_db(self) -> float:
        return self.base_db + self.height_db

    @property
    def is_step(self) -> bool:
        """Whether it is not a real peak, and only stands in for a step as a place to align on."""
        return self.reflectance_db == -math.inf

    @property
    def is_faint(self) -> bool:
        """Whether it is so low that another connector of its kind may show no peak at all."""
        return self.height_db < _FAINT_DB


def find_peaks(cells: Cells, noise_db: Floats, start: int, stop: int) -> list[Peak] | None:
    """Finds the reflections between two cells. None where there are more than `MOST_PEAKS`."""
    levels = cells.levels_db
    feet = _feet(levels[:stop], noise_db, start)
    if len(feet) > MOST_PEAKS:
        return None
    peaks: list[Peak] = []
    base_db = 0.0
    for foot, following in zip(feet, [*feet[1:], stop + 2 * PULSE], strict=False):
        window = levels[foot : min(following + 1, foot + LONGEST_DEAD_ZONE)].tolist()
        in_dead_zone = bool(peaks) and peaks[-1].clear_m >= foot * cells.cell_m
        if in_dead_zone:
            base_db = min(base_db, window[0])
        else:
            lead = levels[max(foot - 2 * PULSE, start) : foot + 1].tolist()
            base_db = sorted(lead)[len(lead) // 2]
        if peak := _measure(cells, foot, window, base_db, noise_db):
            peaks.append(peak)
    return peaks


def _feet(levels: Floats, noise_db: Floats, start: int) -> list[int]:
    """The last cell before each rise that noise cannot explain. Between close peaks, that is the dip."""
    now, last = levels[start + RISE :], levels[start + RISE - 1 : -1]
    lowest = np.minimum(np.minimum(levels[start:-RISE], levels[start + 1 : 1 - RISE]), last)
    limit = np.maximum(noise_db[start + RISE :] * PEAK_SIGMAS, FAINTEST_DB)
    rising = ((now - lowest > limit) & (now > last)).nonzero()[0].tolist()
    feet = []
    for at, previous in zip(rising, [-2 * PULSE, *rising], strict=False):
        if at - previous > 1:
            foot = start + at + RISE - 2
            feet.append(foot + (levels.item(foot + 1) < levels.item(foot)))
    return feet


def _measure(cells: Cells, foot: int, window: list[float], base_db: float, noise_db: Floats) -> Peak | None:
    """Measures a peak in `window`, which runs to the next rise. None if it is not seen to come down, as at a gainer."""
    if foot + 2 * RISE >= len(cells.levels_db):
        return None
    own_db, behind_db = noise_db.item(foot), noise_db.item(min(foot + _SLOW_TAIL_CELLS, len(noise_db) - 1))
    top = min(PULSE, len(window) - 1)
    while top + 1 < len(window) and max(window[top + 1 : top + 1 + PULSE]) > window[top] + own_db:
        top += 1
    rise_db = window[top] - base_db
    past_top_db = window[top] - min(rise_db, LARGEST_GAIN_DB) / 2
    fallen = top
    while fallen < len(window) and window[fallen] >= past_top_db:
        fallen += 1
    if rise_db < LARGEST_GAIN_DB and min(fallen, len(window) - PULSE) > top + 3 * PULSE:
        return None
    # Behind a large loss the trace comes to rest in more noise than it left.
    clear = _recovery(window, fallen, behind_db if behind_db > _NOISIER * own_db else own_db)

    size, trend_db = cells.samples_per_cell, cells.trend_db(foot)
    first = (foot - 1) * size
    samples = cells.samples_db[first : (foot + max(clear - 1, PULSE)) * size].tolist()
    highest_db = max(samples[size:])
    summit, first_top_end = samples.index(highest_db, size), (top + 2) * size
    height_db = highest_db + trend_db - base_db
    # The place is that of the first top, though a higher one may have merged with it.
    first_top = summit if summit < first_top_end else samples.index(max(samples[size:first_top_end]), size)
    onset = _onset(samples, first_top, max(window[0], base_db) - trend_db)
    place_m, summit_m = (first + onset) * cells.spacing_m, (first + summit) * cells.spacing_m
    reflectance = reflectance_db(height_db, cells.pulse_backscatter_db)
    clipped = highest_db >= cells.highest_db - _CEILING_DB and height_db > LARGEST_GAIN_DB and _is_flat(samples, size)
    return Peak(place_m, summit_m, (foot + clear) * cells.cell_m, base_db, height_db, reflectance, clipped)


def _is_flat(samples: list[float], samples_per_cell: int) -> bool:
    """Whether the samples have a flat top for a third of a pulse or more, as a saturated receiver's do."""
    ordered = sorted(samples)
    return len(ordered) - bisect(ordered, ordered[-1] - _CLIPPED_FLAT_DB) >= max(2, samples_per_cell * PULSE // 3)


def _recovery(levels: list[float], start: int, noise_db: float) -> int:
    """The first cell from which the level no longer falls by more than its noise."""
    limit_db = max(1.5 * noise_db, 0.01)
    for at in range(start, len(levels) - PULSE):
        if levels[at] - levels[at + PULSE] <= limit_db:
            # The dip between two peaks is level too, for a moment, and a slow tail shows only over a longer stretch.
            ahead = levels[at : at + 4 * PULSE + 1]
            middle_db = ahead[len(ahead) // 2]
            if ahead[0] - middle_db <= limit_db or middle_db - ahead[-1] <= limit_db:
                near = sorted(ahead[: 2 * PULSE + 1])
                if near[-1] - near[0] <= 4 * limit_db:
                    return at + 1
    return len(levels)


def _onset(samples: list[float], top: int, foot_db: float) -> float:
    """Where the samples last rise through the foot's share of a top."""
    at, level_db = top, foot_db + (samples[top] - foot_db) * _FOOT_SHARE
    while at > 0 and samples[at - 1] > level_db:
        at -= 1
    if at == 0 or samples[at] <= samples[at - 1]:
        return at
    return at - (samples[at] - level_db) / (samples[at] - samples[at - 1])


def peak_at(cells: Cells, peaks: list[Peak], place_m: float) -> Peak:
    """Whatever stands at a place, be it noise or another peak's tail: the most that a reflection there can be."""
    at = cells.at(place_m)
    lead = cells.levels_db[max(at - 3 * PULSE, 0) : max(at - 1, 1)].tolist()
    covering = [peak.base_db for peak in peaks if peak.place_m <= place_m <= peak.clear_m + cells.pulse_m]
    base_db = min([sorted(lead)[len(lead) // 2], *covering])
    height_db = max(cells.levels_db[at : at + 2 * PULSE].tolist()) - base_db
    reflectance = reflectance_db(height_db, cells.pulse_backscatter_db)
    return Peak(place_m, place_m, place_m, base_db, height_db, reflectance, clipped=False)


def tail_db(peak: Peak, cancelled_by: Peak | None = None) -> float:
    """The most by which the receiver's recovery from a peak can lift the backscatter just past its dead zone."""
    excess = power(peak.height_db) * (_CLIPPED_BY if peak.clipped else 1.0)
    if cancelled_by is not None:
        excess -= power(cancelled_by.height_db)
    return 5 * math.log10(1 + _TAIL_SHARE * excess) if excess > 0 else 0.0


def slow_tail(cells: Cells, end: Peak | None) -> float:
    """What lingers in the dark behind the end's peak, as a share of the most that any receiver leaves."""
    first = cells.at(end.place_m) + _SLOW_TAIL_CELLS if end else len(cells.levels_db)
    levels = cells.levels_db[first : first + _SLOW_TAIL_CELLS]
    if end is None or len(levels) < RISE:
        return 1.0
    share = power(sorted(levels.tolist())[len(levels) // 4] - end.top_db) / (_CLIPPED_BY if end.clipped else 1.0)
    return min(_SLOW_TAIL_MARGIN * share / _TAIL_SHARE, 1.0)


def response_lag_m(cells: Cells, peaks: list[Peak]) -> float:
    """How far the middle of a step shows behind its true place: half a pulse, and the receiver's delay.

    A peak is the same response to a point, so the lag is the centroid of its power.
    """
    usable = [peak for peak in peaks if not peak.clipped and peak.height_db > LARGEST_GAIN_DB]
    if not usable:
        return _USUAL_LAG_PULSES * cells.pulse_m
    peak = min(usable, key=lambda peak: peak.clear_m - peak.place_m)
    first = int(peak.place_m / cells.spacing_m)
    samples = cells.samples_db[first : int(peak.clear_m / cells.spacing_m) + 2]
    excess = np.maximum(10 ** ((samples - samples.max()) / 5) - power(-peak.height_db), 0)
    centroid = float(excess @ np.arange(len(excess))) / float(excess.sum())
    pulses = ((first + centroid) * cells.spacing_m - peak.place_m) / cells.pulse_m
    return min(max(pulses, _USUAL_LAG_PULSES / 2), _LONGEST_LAG_PULSES) * cells.pulse_m
