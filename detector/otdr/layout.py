"""What one trace shows of its fiber: the front panel, the reflections and the end."""

import math
from dataclasses import dataclass
from enum import Enum, auto

from detector.otdr.cells import PULSE, Cells, Floats, local_noise_db, median, roughness_db, to_cells
from detector.otdr.extent import END_DROP_DB, NOISIEST_DB, drop_reach, find_fall, find_front, first_backscatter, is_tail
from detector.otdr.ghosts import mark_ghosts
from detector.otdr.peaks import Peak, find_peaks, response_lag_m
from detector.trace import Trace

_HALF_POWER_DB = 1.5
_ABOVE_ITS_GHOSTS_DB = 5.0
_ECHO_BELOW_DB = 12.0
_FEWEST_CELLS = 2 * PULSE


class Ending(Enum):
    END = auto()
    """The fiber ends."""
    FADED = auto()
    """Its backscatter sinks into the noise."""
    CUT_OFF = auto()
    """The trace stops first."""


class Unusable(Enum):
    EMPTY = auto()
    NO_FIBER = auto()


@dataclass(slots=True)
class Layout:
    """Places are in meters after the first sample."""

    cells: Cells
    noise_db: Floats
    front_m: float
    stated_front_m: float
    clear_m: float
    """Where the front panel's dead zone ends."""
    peaks: list[Peak]
    """Between the front panel and the end, and neither of those."""
    end_m: float
    end_peak: Peak | None
    ending: Ending
    joints_m: list[float] | None = None
    """Steps with no peak. They take as long to find as all the rest, so `sections.joints_m` finds them on demand."""

    @property
    def connectors(self) -> list[Peak]:
        return [peak for peak in self.peaks if not peak.ghost]

    @property
    def front_height_db(self) -> float:
        """How far the trace departs from backscatter at the front panel: up in a peak, or down in the dark."""
        levels = self.cells.levels_db[self.cells.at(self.front_m) : self.cells.at(self.clear_m) + 1].tolist()
        return float(max(levels) - min(levels))

    def noise_at(self, place_m: float) -> float:
        return self.noise_db.item(min(self.cells.at(place_m), len(self.noise_db) - 1))


def survey(trace: Trace, m_per_ns: float) -> Layout | Unusable:
    """`m_per_ns` is the scale to use. Two traces share the baseline's, which is to align them in time."""
    cells = to_cells(trace, m_per_ns)
    if cells is None:
        return Unusable.EMPTY
    stated_front_m = trace.front_panel_ns * m_per_ns if math.isfinite(trace.front_panel_ns) else 0.0
    front_m = find_front(cells, stated_front_m)
    start = first_backscatter(cells, front_m)
    fall = find_fall(cells, start)
    stop = len(cells.levels_db) if fall is None else fall
    if stop - start < _FEWEST_CELLS:
        return Unusable.NO_FIBER
    noise_db = local_noise_db(cells.levels_db, start, stop)
    peaks = find_peaks(cells, noise_db, start, stop)
    mark_ghosts(peaks, front_m, cells.pulse_m)
    end_m, end_peak, ending = _find_end(cells, noise_db, peaks, start, fall)
    peaks = [peak for peak in peaks if peak.place_m < end_m]
    first = cells.levels_db[start : cells.at(peaks[0].place_m if peaks else end_m)]
    if end_m < (start + PULSE) * cells.cell_m or noise_db.item(start) > NOISIEST_DB:
        return Unusable.NO_FIBER
    if not peaks and end_peak is None and is_tail(first, cells.cell_m):
        return Unusable.NO_FIBER
    return Layout(cells, noise_db, front_m, stated_front_m, start * cells.cell_m, peaks, end_m, end_peak, ending)


def _find_end(
    cells: Cells, noise_db: Floats, peaks: list[Peak], start: int, fall: int | None
) -> tuple[float, Peak | None, Ending]:
    stop = len(noise_db)
    if peak := _end_peak(cells, peaks, stop, fell=fall is not None):
        return peak.place_m, peak, Ending.END
    if noise_db.item(-1) > NOISIEST_DB:
        return int((noise_db > NOISIEST_DB).argmax()) * cells.cell_m, None, Ending.FADED
    if fall is None:
        return (stop - 1) * cells.cell_m, None, Ending.CUT_OFF
    if peaks:
        start = max(start, min(cells.at(peaks[-1].clear_m), fall - 1))
    lead = cells.levels_db[max(start, fall - drop_reach(cells) - PULSE) : fall]
    if len(lead) > 8 * PULSE and roughness_db(lead) > NOISIEST_DB:
        return (fall - len(lead)) * cells.cell_m, None, Ending.FADED
    return _dark_end_m(cells, peaks, median(lead), fall), None, Ending.END


def _end_peak(cells: Cells, peaks: list[Peak], stop: int, *, fell: bool) -> Peak | None:
    """The peak that no backscatter follows. Its tail may run for hundreds of pulses, with ghosts on it."""
    found, later_db = _last_real_peak(cells, peaks, stop) if fell else None, -math.inf
    for peak in reversed(peaks):
        if peak.height_db > END_DROP_DB and peak.top_db > later_db + _ABOVE_ITS_GHOSTS_DB:
            after = cells.levels_db[cells.at(min(peak.clear_m, peak.place_m + 12 * cells.pulse_m)) : stop]
            # A tail flattens out into the noise, so it is judged as far as it takes to fall for good.
            fallen = int((after < peak.base_db - END_DROP_DB).argmax()) if len(after) else 0
            if fallen > 12 * PULSE:
                after = after[:fallen]
            if (fell or fallen) and is_tail(after, cells.cell_m):
                found = peak
        later_db = max(later_db, peak.top_db)
    return found


def _last_real_peak(cells: Cells, peaks: list[Peak], fall: int) -> Peak | None:
    """Of the peaks that lead up to the fall with no backscatter between them, the last that is no echo."""
    chain = []
    for peak in reversed(peaks):
        after = cells.levels_db[cells.at(peak.clear_m) : fall]
        first = after[:_FEWEST_CELLS].tolist()
        if len(after) > 8 * PULSE or (len(first) == _FEWEST_CELLS and max(first) - min(first) < NOISIEST_DB):
            break
        chain.append(peak)
        fall = cells.at(peak.place_m)
    highest_db = max((peak.top_db for peak in chain), default=0.0)
    real = (peak for peak in chain if not peak.ghost and peak.top_db > highest_db - _ECHO_BELOW_DB)
    return next(real, chain[-1] if chain else None)


def _dark_end_m(cells: Cells, peaks: list[Peak], level_db: float, fall: int) -> float:
    """An end with no reflection is a step to nothing, whose middle is at half the power."""
    size = cells.samples_per_cell
    first = max(fall - 16 * PULSE, 0) * size
    samples = cells.samples_db[first : (fall + 1) * size].tolist()
    half_db = level_db - cells.attenuation_db_per_m * fall * cells.cell_m - _HALF_POWER_DB
    last = max((at for at, level in enumerate(samples) if level > half_db), default=0)
    return (first + last + 0.5) * cells.spacing_m - response_lag_m(cells, peaks)
