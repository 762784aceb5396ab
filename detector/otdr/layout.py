"""What one trace shows of its fiber: the front panel, the reflections and the end."""

import math

from msgspec import Struct

from detector.model.remarks import Unusable
from detector.model.trace import Trace
from detector.otdr.cells import LEVEL_CELLS, NOISIEST_DB, PULSE, RISE, Cells, Floats, local_noise_db, median, to_cells
from detector.otdr.ending import Ending, find_end, find_falls, is_tail
from detector.otdr.front import find_front, first_backscatter
from detector.otdr.ghosts import mark_ghosts
from detector.otdr.peaks import Peak, find_peaks, response_lag_m, slow_tail

LONGEST_PATCH_CORD_M = 11.0


class Layout(Struct, array_like=True, eq=False):
    """A trace's front panel, peaks and end. Places are in meters after the first sample."""

    cells: Cells
    noise_db: Floats
    front_m: float
    stated_front_m: float
    clear_m: float
    """Where the front panel's dead zone ends."""
    peaks: list[Peak]
    """The peaks between the front panel and the end, without those two."""
    end_m: float
    end_peak: Peak | None
    ending: Ending
    slow_tail: float
    """How slowly the receiver recovers from a peak, from 0 for at once to 1 for as the slowest do."""
    joints_m: list[float] | None = None
    """Steps with no peak. They take as long to find as all the rest, so `elements.joints_m` finds them on demand."""
    known_lag_m: float | None = None

    @property
    def connectors(self) -> list[Peak]:
        return [peak for peak in self.peaks if not peak.ghost]

    @property
    def lag_m(self) -> float:
        """How far the middle of a step shows behind its true place."""
        if self.known_lag_m is None:
            self.known_lag_m = response_lag_m(self.cells, self.peaks)
        return self.known_lag_m

    @property
    def front_height_db(self) -> float:
        """How far the trace departs from backscatter at the front panel: up in a peak, or down in the dark."""
        levels = self.cells.levels_db[self.cells.at(self.front_m) : self.cells.at(self.clear_m) + 1].tolist()
        return float(max(levels) - min(levels))

    @property
    def sections_m(self) -> list[tuple[float, float]]:
        """The stretches between dead zones. One between close connectors may have no length."""
        starts_m, stops_m = [peak.clear_m for peak in self.peaks], [peak.place_m for peak in self.peaks]
        return list(zip([self.clear_m, *starts_m], [*stops_m, self.end_m], strict=True))

    def level_db(self, place_m: float, *, is_before: bool) -> float | None:
        """The level of the nearest backscatter on one side of a place."""
        cells = self.cells
        from_m, to_m = (0.0, place_m) if is_before else (place_m + 2 * cells.pulse_m, self.end_m)
        for start_m, stop_m in self.sections_m[:: -1 if is_before else 1]:
            if stop_m > from_m and start_m < to_m:
                start, stop = round(max(start_m, from_m) / cells.cell_m), int(min(stop_m, to_m) / cells.cell_m) - 1
                if stop - start >= RISE:
                    levels = cells.levels_db[start:stop]
                    return median(levels[-LEVEL_CELLS:] if is_before else levels[:LEVEL_CELLS])
        return None

    def noise_at(self, place_m: float) -> float:
        return self.noise_db.item(min(self.cells.at(place_m), len(self.noise_db) - 1))


def survey(trace: Trace, m_per_ns: float) -> Layout | Unusable:
    """Finds a trace's layout on the scale `m_per_ns`. A re-test uses its baseline's, which aligns the two in time."""
    cells = to_cells(trace, m_per_ns)
    if cells is None:
        return Unusable.EMPTY
    stated_front_m = trace.front_panel_ns * m_per_ns if math.isfinite(trace.front_panel_ns) else 0.0
    front_m = find_front(cells, stated_front_m)
    start = first_backscatter(cells, front_m)
    losses, fall = find_falls(cells, start)
    stop = len(cells.levels_db) if fall is None else fall
    if stop - start < 2 * PULSE:
        return Unusable.NO_FIBER
    noise_db = local_noise_db(cells.levels_db, start, stop, losses)
    peaks = find_peaks(cells, noise_db, start, stop)
    if peaks is None:
        return Unusable.TOO_MANY_PEAKS
    mark_ghosts(peaks, front_m, cells.pulse_m)
    end_m, end_peak, ending = find_end(cells, noise_db, peaks, start, fall)
    peaks = [peak for peak in peaks if peak.place_m < end_m]
    first = cells.levels_db[start : cells.at(peaks[0].place_m if peaks else end_m)]
    if end_m < (start + PULSE) * cells.cell_m or noise_db.item(start) > NOISIEST_DB:
        return Unusable.NO_FIBER
    if not peaks and end_peak is None and is_tail(first, cells.cell_m, parts=3):
        return Unusable.NO_FIBER
    slow = slow_tail(cells, end_peak)
    return Layout(cells, noise_db, front_m, stated_front_m, start * cells.cell_m, peaks, end_m, end_peak, ending, slow)
