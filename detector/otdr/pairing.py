"""A baseline and a re-test laid over one another, with the link marked out. Places are the baseline's."""

import math
from dataclasses import dataclass

from msgspec.structs import replace

from detector.model.trace import Trace
from detector.otdr.align import Match, best_match, tolerance_m
from detector.otdr.baseline import TraceFit
from detector.otdr.cells import SETTLED_PULSES
from detector.otdr.elements import has_joint, joints_m
from detector.otdr.ending import Ending
from detector.otdr.front import recovery_m
from detector.otdr.layout import LONGEST_PATCH_CORD_M, Layout
from detector.otdr.peaks import Peak
from detector.otdr.setup import Part, TraceSetup
from detector.otdr.span import (
    SHORTEST_TEST_CORD_M,
    Span,
    end_before_cord_m,
    find_span,
    link_start_m,
    may_hide_connectors,
)

_CORD_REPEATS_M = 0.08
"""How well one cord's length repeats, under a pulse of no length."""
_MOST_MOVED_M = 60.0
"""The furthest that a file's samples may have been shifted. Other software moved one public file's by 43.9 m."""
_MOST_MOVED_PULSES = 25
_NO_FRONT_DB = 0.6


@dataclass
class Pairing:
    baseline: Layout
    retest: Layout
    span: Span
    match: Match
    origin_m: float
    """The place that is reported as distance 0."""
    part: Part | None = None
    is_mirrored: bool = False
    """The baseline is the mirror image of the one that was shot."""
    setup: TraceSetup = TraceSetup()
    """The re-test's set-up."""
    has_same_instrument: bool = False

    def __post_init__(self) -> None:
        baseline, retest, span = self.baseline, self.retest, self.span
        self.tolerance_m = tolerance_m(baseline, retest)
        self.pulse_m = max(baseline.cells.pulse_m, retest.cells.pulse_m)
        self.has_same_pulse = _have_one_pulse(baseline, retest)
        self.retest_end_m = retest.end_m - self.match.shift_m
        # No receive cord is as short as a dead zone, so light that is gone by then was lost at the last connector.
        dead_zone_m = min(SETTLED_PULSES * self.pulse_m, SHORTEST_TEST_CORD_M)
        may_be_lost = span.has_receive_cord and not (
            self.part or self.match.ends_meet or retest.ending is Ending.CUT_OFF
        )
        if may_be_lost and self.tolerance_m < self.retest_end_m - span.end_m < dead_zone_m:
            self.retest_end_m = span.end_m
        self.cords_m = (
            (span.start_m - baseline.front_m, span.start_m + self.match.shift_m - retest.front_m),
            (baseline.end_m - span.end_m, self.retest_end_m - span.end_m),
        )
        """The baseline's launch cord and the re-test's, then their receive cords."""
        self._same_cord_m = _CORD_REPEATS_M + self.pulse_m / 8 + abs(baseline.cells.pulse_m - retest.cells.pulse_m) / 4
        change_m = self.cords_m[0][1] - self.cords_m[0][0]
        self.launch_change_m = change_m if abs(change_m) > self._same_cord_m else 0.0
        """How much longer the re-test's launch cord is; 0 where it may be the same one."""

    @property
    def is_part(self) -> bool:
        return self.part is not None

    @property
    def connectors_m(self) -> list[float]:
        """The places of the baseline's connectors. The link's ends are connectors even where they show no peak."""
        span, places_m = self.span, [peak.place_m for peak in self.baseline.connectors]
        for known_m in span.start_m, span.end_m, *span.unseen_connectors_m:
            if self.connector_at(known_m) is None:
                places_m.append(known_m)
        return sorted(places_m)

    def is_own_end(self, end: int) -> bool:
        """Whether the span's start (0) or its end (1) is the link's own, and so meets a test cord."""
        return self.part is None or (self.part.has_far_end if end else self.part.has_near_end)

    def is_other_cord(self, end: int) -> bool:
        """Whether the test cord at that end has another length. From the other end, the cords have changed places."""
        was_m, now_m = self.cords_m[end ^ self.is_mirrored][0], self.cords_m[end][1]
        # A fiber that ends early shows nothing of its receive cord.
        if end == 1 and now_m < self.tolerance_m:
            return False
        is_front = end == 0 and not self.is_mirrored
        shows_ends = is_front or (self.baseline.end_peak is not None and self.retest.end_peak is not None)
        return abs(now_m - was_m) > (self._same_cord_m if shows_ends else 3 * self.tolerance_m)

    def on_link(self, place_m: float) -> bool:
        near_m = self.tolerance_m if self.is_own_end(0) else -self.tolerance_m
        far_m = self.tolerance_m if self.is_own_end(1) else -self.tolerance_m
        return self.span.start_m - near_m <= place_m <= self.span.end_m + far_m

    def at_far_end(self, place_m: float) -> bool:
        return abs(place_m - self.span.end_m) <= self.tolerance_m

    def is_at_an_end(self, place_m: float) -> bool:
        return abs(place_m - self.span.start_m) <= self.tolerance_m or self.at_far_end(place_m)

    def connector_at(self, place_m: float) -> Peak | None:
        """The baseline's peak at that place, if it has one that is not a ghost."""
        nearest, least_m = None, self.tolerance_m
        for peak in self.baseline.peaks:
            if (off_m := abs(peak.place_m - place_m)) <= least_m and not peak.ghost:
                nearest, least_m = peak, off_m
        return nearest

    def distance_m(self, place_m: float) -> float:
        return round(max(place_m - self.origin_m, 0.0), 2)


def align(fit: TraceFit, trace: Trace, retest: Layout, setup: TraceSetup, part: Part | None) -> Pairing:
    launch_m = trace.launch_ns * fit.m_per_ns
    if part is None:
        pairing = _pair_link(fit, retest, launch_m, setup)
    else:
        pairing = _pair_part(fit.layout, fit.span, retest, link_start_m(retest, launch_m, setup), part)
    pairing.is_mirrored, pairing.setup = fit.is_mirrored, setup
    pairing.has_same_instrument = trace.instrument == fit.instrument
    return pairing


def _pair_link(fit: TraceFit, retest: Layout, retest_launch_m: float, setup: TraceSetup) -> Pairing:
    baseline, span = fit.layout, fit.span
    if not fit.is_mirrored:
        baseline, retest = _with_lost_front(baseline, retest), _with_lost_front(retest, baseline)
        retest = _with_moved_front(retest, baseline)
    if baseline is not fit.layout:
        span = find_span(baseline, link_start_m(baseline, fit.declared_launch_m, fit.setup), fit.setup)
    retest_start_m = link_start_m(retest, retest_launch_m, setup)
    pairing = _by_landmarks(baseline, retest, span, retest_start_m)
    if not pairing.match.is_sure and (may_hide_connectors(baseline, span.start_m) or not baseline.connectors):
        pairing = _by_steps(baseline, retest, span, retest_start_m)

    origin_m = span.start_m
    if not fit.is_mirrored and (start_m := _start_behind_cord_m(pairing, retest_start_m)) is not None:
        # A launch cord that is given for the re-test serves a baseline that has none of its own.
        if setup.launch_m is not None and fit.setup.launch_m is None and not span.has_launch_cord:
            origin_m = start_m
        span = find_span(baseline, start_m, fit.setup)
    span = _with_last_patch_cord(span, pairing)
    if setup.receive_m is not None and span.end_is_guessed:
        span = _with_stated_cord(span, baseline, pairing, setup.receive_m)
    if span is pairing.span and pairing.baseline is baseline:
        return pairing
    return Pairing(baseline, retest, span, best_match(baseline, span, retest, [pairing.match.shift_m], []), origin_m)


def _with_lost_front(layout: Layout, other: Layout) -> Layout:
    """Restores a front panel that was lost when the samples were shifted, so that the fiber does not seem shorter."""
    lost_m = (other.end_m - other.front_m) - (layout.end_m - layout.front_m)
    if not (0 < lost_m < max(_MOST_MOVED_M, _MOST_MOVED_PULSES * layout.cells.pulse_m) and _end_alike(layout, other)):
        return layout
    is_lost = layout.front_height_db < _NO_FRONT_DB < other.front_height_db / 2
    return replace(layout, front_m=layout.front_m - lost_m) if is_lost else layout


def _with_moved_front(retest: Layout, baseline: Layout) -> Layout:
    """Corrects the header's front panel if its tail moved as far as the end, and there is no connector to align on."""
    if baseline.connectors or not _end_alike(retest, baseline):
        return retest
    moved_m = retest.end_m - baseline.end_m
    disputed_m = abs(moved_m - (retest.front_m - baseline.front_m))
    if disputed_m <= tolerance_m(baseline, retest):
        return retest
    was_m, now_m = (recovery_m(layout.cells, layout.clear_m) for layout in (baseline, retest))
    if was_m is None or now_m is None or abs(now_m - was_m - moved_m) > min(baseline.cells.pulse_m, disputed_m / 4):
        return retest
    return replace(retest, front_m=baseline.front_m + moved_m)


def _end_alike(one: Layout, other: Layout) -> bool:
    return one.ending is other.ending is Ending.END and _have_one_pulse(one, other)


def _have_one_pulse(one: Layout, other: Layout) -> bool:
    return math.isclose(one.cells.pulse_m, other.cells.pulse_m, rel_tol=0.1)


def _by_landmarks(baseline: Layout, retest: Layout, span: Span, retest_start_m: float) -> Pairing:
    guesses_m = _guesses_m(baseline, span, retest, retest_start_m)
    match = best_match(baseline, span, retest, guesses_m, [peak.place_m for peak in retest.connectors])
    return Pairing(baseline, retest, span, match, span.start_m)


def _by_steps(baseline: Layout, retest: Layout, span: Span, retest_start_m: float) -> Pairing:
    """Aligns on steps too, where too few peaks match. A step at the declared end of each launch cord settles it."""
    both_declare = span.has_launch_cord and retest_start_m > retest.clear_m
    if both_declare and has_joint(baseline, span.start_m) and has_joint(retest, retest_start_m):
        match = best_match(baseline, span, retest, [retest_start_m - span.start_m], [])
        return Pairing(baseline, retest, span, match, span.start_m)
    return _by_landmarks(_with_joints(baseline), _with_joints(retest), span, retest_start_m)


def _with_last_patch_cord(span: Span, pairing: Pairing) -> Span:
    """Extends a guessed span to a connector that the re-test shows just past it, as a receive cord has none there."""
    if not (span.has_receive_cord and span.end_is_guessed):
        return span
    from_m, to_m = span.end_m + pairing.tolerance_m, min(span.end_m + LONGEST_PATCH_CORD_M, pairing.baseline.end_m)
    later_m = [m for peak in pairing.retest.connectors if from_m < (m := peak.place_m - pairing.match.shift_m) < to_m]
    return replace(span, end_m=later_m[-1]) if later_m else span


def _with_stated_cord(span: Span, baseline: Layout, pairing: Pairing, cord_m: float) -> Span:
    """Decides from the re-test's stated receive cord, or its lack of one, whether the last section is link or cord."""
    if pairing.match.ends_meet:
        return find_span(baseline, span.start_m, TraceSetup(receive_m=cord_m))
    if cord_m:
        # The cord was plugged into what was the baseline's open end.
        cord_start_m = end_before_cord_m(pairing.retest, span.start_m + pairing.match.shift_m, cord_m) or math.inf
        is_link = abs(cord_start_m - pairing.match.shift_m - baseline.end_m) <= pairing.tolerance_m
        # Without the connector that begins that section, it is another fiber which happens to be as long.
        is_link = is_link and any(pairing.at_far_end(known.place_m) for known, _ in pairing.match.pairs)
    else:
        is_link = span.end_m + 2 * pairing.tolerance_m < pairing.retest.end_m - pairing.match.shift_m < baseline.end_m
    return find_span(baseline, span.start_m, TraceSetup(receive_m=0.0)) if is_link else span


def _with_joints(layout: Layout) -> Layout:
    """The layout with each step standing in as a peak of no height, to align on."""
    steps = [Peak(place_m, place_m, place_m, 0.0, 0.0, -math.inf, clipped=False) for place_m in joints_m(layout)]
    return replace(layout, peaks=sorted(layout.peaks + steps, key=lambda peak: peak.place_m))


def _guesses_m(baseline: Layout, span: Span, retest: Layout, retest_start_m: float) -> list[float]:
    """Shifts that need no proof, likeliest first."""
    by_start_m, by_front_m = retest_start_m - span.start_m, retest.front_m - baseline.front_m
    retest_declares = retest_start_m > retest.clear_m
    if not span.has_launch_cord:
        by_cord_m = [*(retest_start_m - peak.place_m for peak in baseline.connectors[:1]), by_start_m]
        return [by_front_m, *by_cord_m] if retest_declares else [by_front_m]
    first = [peak for peak in retest.connectors[:1] if peak.place_m - retest.front_m >= SHORTEST_TEST_CORD_M / 2]
    at_start = (peak for peak in baseline.connectors if abs(peak.place_m - span.start_m) < baseline.cells.pulse_m)
    if retest.end_peak and not retest_declares and not retest.connectors and any(not peak.is_step for peak in at_start):
        # The first connector would have shown, so it is what seems to be the end.
        first = [retest.end_peak]
    # One step is too little to doubt a declared cord by.
    by_first_connector_m = [peak.place_m - span.start_m for peak in first if not (retest_declares and peak.is_step)]
    if retest_declares:
        return [by_start_m, *by_first_connector_m, by_front_m]
    return [*by_first_connector_m, by_front_m, by_start_m]


def _start_behind_cord_m(pairing: Pairing, retest_start_m: float) -> float | None:
    """The link's start, where the re-test reveals a launch cord that the baseline did not declare, or misstated."""
    span, match, retest, tolerance = pairing.span, pairing.match, pairing.retest, pairing.tolerance_m
    matched_m = [known.place_m for known, _ in match.pairs]
    if retest_start_m > retest.clear_m:
        declared_m = retest_start_m - match.shift_m
        if abs(declared_m - span.start_m) <= tolerance:
            return None
        if not span.has_launch_cord and span.start_m < declared_m < span.end_m - tolerance:
            return next((place for place in matched_m if abs(place - declared_m) <= tolerance), declared_m)
    # Neither header helps. If the fiber before the first connector has changed its length, it is a launch cord,
    # unless the re-test shows a connector, or its front panel, where the baseline's link starts.
    landmarks_m = [retest.front_m, *(peak.place_m for peak in retest.connectors)]
    if not pairing.launch_change_m or any(abs(at - match.shift_m - span.start_m) <= tolerance for at in landmarks_m):
        return None
    if span.has_launch_cord and has_joint(pairing.baseline, span.start_m):
        return None
    if not matched_m or matched_m[0] != pairing.baseline.connectors[0].place_m:
        return None
    return matched_m[0] if matched_m[0] > span.start_m + SHORTEST_TEST_CORD_M else None


def _pair_part(trunk: Layout, span: Span, retest: Layout, start_m: float, part: Part) -> Pairing:
    """Find a trunk in a port-to-port trace. It most likely begins at the far end of the first patch cord."""
    match = _find_trunk(trunk, span, retest, start_m, part)
    if not match.is_sure and (may_hide_connectors(trunk, span.start_m) or may_hide_connectors(retest, start_m)):
        shift_m = _find_trunk(_with_joints(trunk), span, _with_joints(retest), start_m, part).shift_m
        match = best_match(_with_open_end(trunk), span, retest, [shift_m], [])
    return Pairing(trunk, retest, span, match, origin_m=start_m - match.shift_m, part=part)


def _find_trunk(trunk: Layout, span: Span, retest: Layout, start_m: float, part: Part) -> Match:
    tolerance = tolerance_m(trunk, retest)
    panels_m = [peak.place_m for peak in retest.connectors if peak.place_m > start_m + tolerance]
    likely_m = [start_m + at_m for at_m in part.starts_m] or [*panels_m[:1], start_m]
    guesses_m = [place_m - span.start_m for place_m in likely_m]
    candidates_m = [] if part.starts_m else panels_m
    return best_match(_with_open_end(trunk), span, retest, guesses_m, candidates_m, cords=len(retest.peaks))


def _with_open_end(trunk: Layout) -> Layout:
    """A trunk's open end is a connector once its patch cord is there, so it is matched as one."""
    return replace(trunk, peaks=[*trunk.peaks, trunk.end_peak]) if trunk.end_peak else trunk
