"""Which part of a trace is the link, and which parts are the tester's own cords."""

import math
from dataclasses import dataclass

from detector.otdr.cells import PULSE, median
from detector.otdr.layout import Ending, Layout
from detector.trace import Trace

SHORTEST_TEST_CORD_M = 15.0
"""Patch cords run to about 10 m. A launch or receive cord is longer, so as to clear the dead zone."""

_RECEIVE_OVER_LAUNCH = 2.2
"""Test cords are sold in pairs. A last section much longer than the launch cord is part of the link."""
_STATED_LAUNCH_SHARE = 0.03
"""Cords are declared by their nominal length, and are cut up to this much longer."""
_PLANNED_LENGTH_SHARE = 0.1
_LEVEL_CELLS = 24 * PULSE


@dataclass(slots=True)
class Span:
    """Places are in meters after the first sample."""

    start_m: float
    end_m: float
    has_launch_cord: bool
    has_receive_cord: bool


def launch_length_m(trace: Trace, override_m: float | None, m_per_ns: float) -> float:
    length_m = trace.launch_ns * m_per_ns if override_m is None else override_m
    return length_m if 0 < length_m < math.inf else 0.0


def link_start_m(layout: Layout, launch_m: float) -> float:
    """The connector nearest to where the launch cord is said to end; that place itself where none shows."""
    if not launch_m:
        return layout.front_m
    reach_m = 2 * layout.cells.pulse_m + _STATED_LAUNCH_SHARE * launch_m
    places = [peak.place_m for peak in layout.connectors] + [layout.end_m]
    for front_m in (layout.front_m, layout.stated_front_m):
        stated_m = front_m + launch_m
        near = [place for place in places if abs(place - stated_m) <= reach_m]
        if near:
            # The cord itself has no connectors, so of two in reach the link begins with the first.
            return near[0] if near[0] < stated_m + layout.cells.pulse_m or not _steps(layout, stated_m) else stated_m
    return layout.front_m + launch_m


def _steps(layout: Layout, place_m: float) -> bool:
    """Whether the level drops at a place: an angled connector may show no peak, but it still has a loss."""
    cells = layout.cells
    at = cells.at(place_m)
    before, after = cells.levels_db[max(at - 16, 0) : at].tolist(), cells.levels_db[at + 3 : at + 6].tolist()
    if not before or not after:
        return False
    return sum(before) / len(before) - max(after) > max(2 * layout.noise_at(place_m), 0.05)


def find_span(layout: Layout, start_m: float, length_m: float | None) -> Span:
    """The planned length, where there is one, says where the link ends, and shows up an undeclared launch cord."""
    end_m = None
    if length_m is not None and 0 < length_m < math.inf:
        end_m = _planned_end_m(layout, start_m, length_m)
        cord_m = _undeclared_cord_end_m(layout) if start_m == layout.front_m and end_m != layout.end_m else None
        if cord_m is not None and (end_after_cord_m := _planned_end_m(layout, cord_m, length_m)) is not None:
            start_m, end_m = cord_m, end_after_cord_m
    if end_m is None:
        end_m = _guessed_end_m(layout, start_m, start_m - layout.front_m)
    return Span(start_m, end_m, has_launch_cord=start_m > layout.clear_m, has_receive_cord=end_m < layout.end_m)


def _undeclared_cord_end_m(layout: Layout) -> float | None:
    connectors = layout.connectors
    is_cord = connectors and connectors[0].place_m - layout.front_m >= SHORTEST_TEST_CORD_M
    return connectors[0].place_m if is_cord else None


def _planned_end_m(layout: Layout, start_m: float, length_m: float) -> float | None:
    """The connector or end nearest to the planned length. None where the plan fits nothing in the trace."""
    planned_m = start_m + length_m
    reach_m = max(_PLANNED_LENGTH_SHARE * length_m, 2.0) + layout.cells.pulse_m
    places = [peak.place_m for peak in layout.connectors if peak.place_m > start_m] + [layout.end_m]
    nearest_m = min(places, key=lambda place: abs(place - planned_m))
    if abs(nearest_m - planned_m) > reach_m:
        return planned_m if planned_m < layout.end_m and _steps(layout, planned_m) else None
    # A plan that is a little short must not turn the last patch cord into part of the receive cord.
    for place_m in places:
        if nearest_m < place_m < nearest_m + SHORTEST_TEST_CORD_M and place_m < planned_m + reach_m:
            nearest_m = place_m
    return nearest_m


def _guessed_end_m(layout: Layout, start_m: float, launch_m: float) -> float:
    """The last connector, if what follows it looks like the mate of the launch cord; otherwise the fiber's end."""
    connectors = layout.connectors
    if not connectors or layout.ending is not Ending.END or connectors[-1].place_m <= start_m + layout.cells.pulse_m:
        return layout.end_m
    last_m = connectors[-1].place_m
    after_m = layout.end_m - last_m
    if not SHORTEST_TEST_CORD_M <= after_m <= _RECEIVE_OVER_LAUNCH * launch_m:
        return layout.end_m
    # A patch cord and then a long section is a trunk with an open end, unless the section matches the launch cord.
    only_a_patch_cord = last_m - start_m < SHORTEST_TEST_CORD_M * 0.7
    return layout.end_m if only_a_patch_cord and not math.isclose(after_m, launch_m, rel_tol=0.1) else last_m


def span_loss_db(layout: Layout, span: Span) -> float | None:
    """The link's whole loss. An end connector counts where a test cord gives a level on its far side."""
    before = _level_before(layout, span.start_m) if span.has_launch_cord else _level_after(layout, span.start_m)
    after = _level_after(layout, span.end_m) if span.has_receive_cord else _level_before(layout, span.end_m)
    if before is None or after is None:
        return None
    return before - after + layout.cells.attenuation_db_per_m * (span.end_m - span.start_m)


def _level_before(layout: Layout, place_m: float) -> float | None:
    return next(
        (_level(layout, max(a, b - _LEVEL_CELLS), b) for a, b in reversed(_stretches(layout, 0, place_m))), None
    )


def _level_after(layout: Layout, place_m: float) -> float | None:
    stretches = _stretches(layout, place_m + 2 * layout.cells.pulse_m, layout.end_m)
    return next((_level(layout, a, min(b, a + _LEVEL_CELLS)) for a, b in stretches), None)


def _level(layout: Layout, start: int, stop: int) -> float:
    return median(layout.cells.levels_db[start:stop])


def _stretches(layout: Layout, from_m: float, to_m: float) -> list[tuple[int, int]]:
    """The runs of cells between two places that are clear of dead zones."""
    cell_m = layout.cells.cell_m
    starts = [layout.clear_m, *(peak.clear_m for peak in layout.peaks)]
    stops = [*(peak.place_m for peak in layout.peaks), layout.end_m]
    runs = ((max(a, from_m), min(b, to_m)) for a, b in zip(starts, stops, strict=True))
    return [(round(a / cell_m), int(b / cell_m) - 1) for a, b in runs if b - a > 2 * PULSE * cell_m]
