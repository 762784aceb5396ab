"""The baseline as its other end would have shown it, to hold against a re-test that was shot from there."""

import numpy as np
from msgspec.structs import replace

from detector.otdr.cells import PULSE, SETTLED_PULSES, Floats, median
from detector.otdr.elements import joints_m
from detector.otdr.ending import Ending
from detector.otdr.layout import Layout
from detector.otdr.peaks import Peak
from detector.otdr.span import Span


def mirrored(layout: Layout, span: Span) -> tuple[Layout, Span] | None:
    """The layout and span as seen from the far end, which becomes place 0. None if the trace does not show that end.

    Backscatter that fell by some loss toward the end now falls by as much from it, so the levels are turned both
    end for end and upside down. A peak reflects alike from either side.
    """
    if layout.ending is not Ending.END:
        return None
    cells, end_m = layout.cells, layout.end_m
    length_m = end_m - layout.front_m
    # A step shows a little behind its place, from whichever end it is seen.
    centers_m = np.arange(len(cells.levels_db)) * cells.cell_m + (cells.cell_m - cells.spacing_m) / 2
    sources_m = end_m + 2 * layout.lag_m - centers_m
    turned = replace(cells, levels_db=-np.interp(sources_m, centers_m, _backscatter_db(layout)))

    def turn(peak: Peak, place_m: float) -> Peak:
        moved_m = place_m - peak.place_m
        base_db = turned.levels_db.item(turned.at(place_m - cells.pulse_m))
        summit_m, clear_m = peak.summit_m + moved_m, peak.clear_m + moved_m
        return replace(peak, place_m=place_m, summit_m=summit_m, clear_m=clear_m, base_db=base_db)

    noise_db = layout.noise_db.take(cells.at(end_m) - np.arange(cells.at(length_m) + 1), mode="clip")
    turned_layout = Layout(
        turned,
        noise_db,
        front_m=0.0,
        stated_front_m=0.0,
        clear_m=3 * cells.pulse_m,
        peaks=[turn(peak, end_m - peak.place_m) for peak in reversed(layout.connectors)],
        end_m=length_m,
        end_peak=layout.end_peak and turn(layout.end_peak, length_m),
        ending=Ending.END,
        slow_tail=0.0,
        joints_m=[end_m - place_m for place_m in reversed(joints_m(layout))],
        known_lag_m=layout.lag_m,
    )
    turned_span = Span(
        end_m - span.end_m,
        end_m - span.start_m,
        has_launch_cord=span.has_receive_cord,
        has_receive_cord=span.has_launch_cord,
        end_is_guessed=False,
        unseen_connectors_m=tuple(end_m - place_m for place_m in reversed(span.unseen_connectors_m)),
    )
    return turned_layout, turned_span


def _backscatter_db(layout: Layout) -> Floats:
    """The levels, with each dead zone, and the tail after it, filled with the level that follows."""
    cell_m, levels_db = layout.cells.cell_m, layout.cells.levels_db.copy()
    filled, reach = 0, SETTLED_PULSES * PULSE
    for start_m, stop_m in layout.sections_m:
        start, stop = round(start_m / cell_m), round(stop_m / cell_m) - 1
        if stop > start:
            start += min((stop - start) // 3, reach)
            levels_db[filled:start] = median(levels_db[start:stop][:reach])
            # The level holds until the step at the next connector shows.
            filled = round((stop_m + layout.lag_m) / cell_m)
            levels_db[stop : filled if stop_m < layout.end_m else None] = median(levels_db[start:stop][-reach:])
    return levels_db
