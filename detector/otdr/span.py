"""Which part of a trace is the link, and which parts are the tester's own cords."""

import math
from itertools import pairwise

from msgspec import Struct

from detector.otdr.elements import joints_m
from detector.otdr.ending import Ending
from detector.otdr.layout import LONGEST_PATCH_CORD_M, Layout
from detector.otdr.setup import TraceSetup

SHORTEST_TEST_CORD_M = 15.0
"""A launch or receive cord is longer than a patch cord, so as to clear the dead zone."""

LONGEST_USUAL_CORD_M = 210.0
_RECEIVE_OVER_LAUNCH = 1.5
"""Longer reels are used in pairs, so a last section much longer than both is part of the link."""
_STATED_CORD_SHARE = 0.03
"""Cords are declared by their nominal length, and are cut up to this much longer."""
_PLANNED_LENGTH_SHARE = 0.1


class Span(Struct, array_like=True, frozen=True):
    """The part of a trace that is the link. Places are in meters after the first sample."""

    start_m: float
    end_m: float
    has_launch_cord: bool
    has_receive_cord: bool
    end_is_guessed: bool
    """No planned length says where the link ends."""
    unseen_connectors_m: tuple[float, ...] = ()
    """The connectors that the cable map has between the two ends, and that show no peak."""


def span_loss_db(layout: Layout, span: Span) -> float | None:
    """The link's whole loss. An end connector counts where a test cord gives a level on its far side."""
    before = layout.level_db(span.start_m, is_before=span.has_launch_cord)
    after = layout.level_db(span.end_m, is_before=not span.has_receive_cord)
    if before is None or after is None:
        return None
    return before - after + layout.cells.attenuation_db_per_m * (span.end_m - span.start_m)


def cord_reach_m(layout: Layout, stated_m: float) -> float:
    """How far a test cord's length in a trace may be from the stated one."""
    return 2 * layout.cells.pulse_m + _STATED_CORD_SHARE * stated_m


def link_start_m(layout: Layout, declared_m: float, setup: TraceSetup) -> float:
    """The connector nearest to where the launch cord is said to end; that place itself where none shows."""
    launch_m = declared_m if setup.launch_m is None else setup.launch_m
    if not 0 < launch_m < math.inf:
        return layout.front_m
    reach_m = cord_reach_m(layout, launch_m)
    peaks = [*layout.connectors, *([layout.end_peak] if layout.end_peak else [])]
    for front_m in (layout.front_m, layout.stated_front_m):
        stated_m = front_m + launch_m
        near = [peak for peak in peaks if abs(peak.place_m - stated_m) <= reach_m]
        # The cord itself has no connectors, so unless one is right there the link begins with the first in reach.
        if near:
            there = (peak for peak in near if abs(peak.place_m - stated_m) <= layout.cells.pulse_m)
            return next(there, near[0]).place_m
    return layout.front_m + launch_m


def find_span(layout: Layout, start_m: float, setup: TraceSetup, *, is_part: bool = False) -> Span:
    """Marks out the link. A planned length says where it ends, and reveals an undeclared launch cord.

    `is_part` says that the length is that of a part of a link, which more connectors may follow.
    """
    end_m, length_m = None, setup.length_m or max(setup.connectors_m, default=None)
    if length_m is not None and 0 < length_m < math.inf:
        end_m = _planned_end_m(layout, start_m, length_m)
        cord_m = layout.connectors[0].place_m if layout.connectors else start_m
        may_be_cord = start_m == layout.front_m and end_m != layout.end_m and cord_m - start_m >= SHORTEST_TEST_CORD_M
        if may_be_cord and (end_after_cord_m := _planned_end_m(layout, cord_m, length_m)) is not None:
            start_m, end_m = cord_m, end_after_cord_m
    if end_m is not None and not is_part:
        end_m = _past_patch_cords_m(layout, end_m)
    if setup.receive_m is not None and 0 <= setup.receive_m < math.inf and not is_part:
        end_m = end_before_cord_m(layout, start_m, setup.receive_m) or end_m
    is_guessed, has_launch_cord = end_m is None, start_m > layout.clear_m
    if end_m is None:
        falls_short = length_m is not None and start_m + length_m > layout.end_m
        end_m = _guessed_end_m(layout, start_m, falls_short=falls_short) if has_launch_cord else layout.end_m
    unseen_m = _unseen_connectors_m(layout, start_m, end_m, setup.connectors_m) if setup.connectors_m else ()
    return Span(start_m, end_m, has_launch_cord, end_m < layout.end_m, is_guessed, unseen_m)


def end_before_cord_m(layout: Layout, start_m: float, cord_m: float) -> float | None:
    """Where the stated receive cord begins. None where the trace shows no such cord."""
    if not cord_m or layout.ending is not Ending.END:
        return None if cord_m else layout.end_m
    stated_m, reach_m = layout.end_m - cord_m, cord_reach_m(layout, cord_m)
    near_m = [peak.place_m for peak in layout.connectors if abs(peak.place_m - stated_m) <= reach_m]
    if not near_m and may_hide_connectors(layout, start_m):
        near_m = [place_m for place_m in joints_m(layout) if abs(place_m - stated_m) <= reach_m] or [stated_m]
    return near_m[-1] if near_m and near_m[-1] > start_m + layout.cells.pulse_m else None


def _unseen_connectors_m(
    layout: Layout, start_m: float, end_m: float, planned_m: tuple[float, ...]
) -> tuple[float, ...]:
    """Places each planned connector that shows no peak at the nearest step, since a plan is only roughly to scale."""
    places_m = set()
    for distance_m in planned_m:
        reach_m = max(_PLANNED_LENGTH_SHARE * min(distance_m, end_m - start_m - distance_m), 2.0) + layout.cells.pulse_m
        shown_m = (start_m, end_m, *(peak.place_m for peak in layout.connectors))
        if all(abs(place_m - start_m - distance_m) > reach_m for place_m in shown_m):
            off_m = {abs(place_m - start_m - distance_m): place_m for place_m in joints_m(layout)}
            if off_m and min(off_m) <= reach_m:
                places_m.add(off_m[min(off_m)])
    return tuple(sorted(places_m))


def may_hide_connectors(layout: Layout, start_m: float) -> bool:
    """Whether the link's connectors reflect so little that some may show only as steps."""
    peaks = [peak for peak in layout.connectors if peak.place_m >= start_m - layout.cells.pulse_m]
    starts_unseen = start_m > layout.clear_m and (not peaks or peaks[0].place_m > start_m + layout.cells.pulse_m)
    return starts_unseen or any(peak.is_faint for peak in peaks)


def _planned_end_m(layout: Layout, start_m: float, length_m: float) -> float | None:
    """The connector or end nearest to the planned length. None where the plan fits nothing in the trace."""
    planned_m = start_m + length_m
    reach_m = max(_PLANNED_LENGTH_SHARE * length_m, 2.0) + layout.cells.pulse_m
    places = [peak.place_m for peak in layout.connectors if peak.place_m > start_m] + [layout.end_m]
    if all(abs(place - planned_m) > layout.cells.pulse_m + 1 for place in places):
        places = sorted([*places, *(place for place in joints_m(layout) if abs(place - planned_m) < reach_m)])
    nearest_m = min(places, key=lambda place: abs(place - planned_m))
    if abs(nearest_m - planned_m) > reach_m:
        unmarked = all(place < planned_m for place in places[:-1]) and planned_m + SHORTEST_TEST_CORD_M < layout.end_m
        return planned_m if unmarked and may_hide_connectors(layout, start_m) else None
    return nearest_m


def _past_patch_cords_m(layout: Layout, end_m: float) -> float:
    """Moves the link's end past any patch cord, which a plan that is a little short would put in the receive cord."""
    for place_m in [*(peak.place_m for peak in layout.connectors), layout.end_m]:
        if end_m < place_m < end_m + LONGEST_PATCH_CORD_M:
            end_m = place_m
    return end_m


def _guessed_end_m(layout: Layout, start_m: float, *, falls_short: bool) -> float:
    """The last connector, if what follows it could be a receive cord; otherwise the fiber's end.

    A fiber that `falls_short` of its planned length is more likely broken, so it must look like a whole link.
    """
    if layout.ending is not Ending.END:
        return layout.end_m
    launch_m = start_m - layout.front_m
    longest_m = max(LONGEST_USUAL_CORD_M, _RECEIVE_OVER_LAUNCH * launch_m)
    places_m = [start_m, *(peak.place_m for peak in layout.connectors if peak.place_m > start_m)]
    last_m = places_m[-1]
    # A link that begins with a patch cord ends with one. Where that is not seen, a step may stand for a connector.
    patched = [b - a < LONGEST_PATCH_CORD_M for a, b in pairwise(places_m)]
    complete = len(patched) > 1 and patched[-1] and layout.end_m - last_m < longest_m
    if falls_short and (layout.end_peak is None or (any(patched[:1]) and not complete)):
        return layout.end_m
    if not complete and (any(patched[:1]) or may_hide_connectors(layout, start_m)):
        last_m = max([last_m, *joints_m(layout)])
    after_m = layout.end_m - last_m
    if last_m <= start_m + layout.cells.pulse_m or not SHORTEST_TEST_CORD_M <= after_m <= longest_m:
        return layout.end_m
    return last_m
