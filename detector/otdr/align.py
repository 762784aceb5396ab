"""The shift that lays a re-test over its baseline. Headers give the first guess, and the connectors decide."""

from dataclasses import dataclass, field

from detector.otdr.ending import Ending
from detector.otdr.layout import Layout
from detector.otdr.peaks import Peak
from detector.otdr.span import Span

_CLOCK_SHARE = 2e-4
"""Two instruments' time bases, and a fiber's length from winter to summer, differ by less than this."""
_PULSE_SHARE = 0.75
"""A faint peak is placed later on its rise than a strong one, by less than this much of a pulse."""
_SLACK_M = 0.25
_ANCHORS = 4
_MOST_CANDIDATES = 64
_NEW_PEAK_COST = 0.4
"""A fault can add a peak, but hardly removes one, so a new peak counts less against a shift than a missing one."""
_GUESS_BONUS = (0.5, 0.3, 0.1)
"""Added to the guessed shifts' scores, in order. Each is less than one connector's, so it only breaks ties."""


@dataclass(slots=True)
class Match:
    shift_m: float
    """Add this to a place in the baseline to get the same place in the re-test."""
    pairs: list[tuple[Peak, Peak]] = field(default_factory=list)
    missing: list[Peak] = field(default_factory=list)
    """The baseline's connectors that the re-test reaches and does not show."""
    new: list[Peak] = field(default_factory=list)
    """The re-test's peaks inside the link that the baseline does not show."""
    ends_meet: bool = False
    score: float = 0.0

    @property
    def is_sure(self) -> bool:
        return len(self.pairs) + self.ends_meet >= 2 and not self.missing


def tolerance_m(baseline: Layout, retest: Layout) -> float:
    """How far apart two traces may put one connector."""
    pulse_m = max(baseline.cells.pulse_m, retest.cells.pulse_m)
    return _PULSE_SHARE * pulse_m + _SLACK_M + _CLOCK_SHARE * baseline.end_m


def best_match(
    baseline: Layout, span: Span, retest: Layout, guesses_m: list[float], candidates_m: list[float], cords: int = 0
) -> Match:
    """The best of the guessed shifts, and of those that put one of the baseline's first connectors on a candidate.

    A guess needs no support. Any other shift needs two places in common, since one can always be made
    to fit, two more for each connector that it loses or puts into the launch cord, and one for each lost step after
    the first. `cords` is how many more connectors the re-test may have before the span than the baseline has.
    """
    tolerance, seen, best = tolerance_m(baseline, retest), retest.connectors, None
    from_m, to_m = span.start_m - tolerance, span.end_m + tolerance
    reference = [peak for peak in baseline.connectors if from_m <= peak.place_m <= to_m]
    for shift_m, bonus in zip(guesses_m, _GUESS_BONUS, strict=False):
        match = _match(baseline, span, reference, retest, shift_m)
        match.score += bonus
        if best is None or match.score > best.score:
            best = match
        # A shift that implies a break must first beat the other guesses.
        if best.is_sure and retest.end_m > span.end_m + best.shift_m - tolerance:
            break
    assert best is not None
    if best.is_sure:
        return _refined(best)
    anchors = [span.start_m, *(peak.place_m for peak in reference[:_ANCHORS] if peak.place_m > span.start_m)]
    first_m = reference[0].place_m if reference and not span.has_launch_cord else span.start_m
    cords += sum(peak.place_m < first_m - tolerance for peak in baseline.connectors) + (not span.has_launch_cord)
    for shift_m in [place - anchor for place in candidates_m[:_MOST_CANDIDATES] for anchor in anchors]:
        if first_m + shift_m < retest.front_m - tolerance:
            continue
        match = _match(baseline, span, reference, retest, shift_m)
        start_m = span.start_m + shift_m
        starts_meet = not span.has_launch_cord and any(abs(peak.place_m - start_m) < tolerance for peak in seen)
        strays = max(sum(peak.place_m < first_m + shift_m - tolerance for peak in seen) - cords, 0)
        steps = sum(peak.is_step for peak in match.missing)
        needed = 2 + 2 * (len(match.missing) - steps + strays) + max(steps - 1, 0)
        if len(match.pairs) + match.ends_meet + starts_meet >= needed and match.score > best.score:
            best = match
    return _refined(best)


def _match(baseline: Layout, span: Span, reference: list[Peak], retest: Layout, shift_m: float) -> Match:
    match, tolerance = Match(shift_m), tolerance_m(baseline, retest)
    first_m, last_m = span.start_m + shift_m, span.end_m + shift_m
    inside = [peak for peak in retest.connectors if first_m - tolerance <= peak.place_m <= last_m + tolerance]
    unmatched = []
    at = 0
    for peak in reference:
        place_m = peak.place_m + shift_m
        # Of two peaks within reach, the nearer is the match.
        while at < len(inside) and (
            inside[at].place_m < place_m - tolerance
            or (at + 1 < len(inside) and inside[at].place_m + inside[at + 1].place_m < 2 * place_m)
        ):
            unmatched.append(inside[at])
            at += 1
        if at < len(inside) and inside[at].place_m <= place_m + tolerance:
            match.pairs.append((peak, inside[at]))
            at += 1
        elif retest.clear_m < place_m < retest.end_m - tolerance:
            match.missing.append(peak)
    seen_from_m, seen_to_m = baseline.clear_m + shift_m, baseline.end_m + shift_m - tolerance
    match.new = [peak for peak in unmatched + inside[at:] if seen_from_m < peak.place_m < seen_to_m]
    if baseline.ending is retest.ending is Ending.END:
        # An end with no peak is placed by its fall, which a slow receiver draws out.
        reach_m = tolerance if baseline.end_peak and retest.end_peak else 3 * tolerance
        match.ends_meet = abs(baseline.end_m + shift_m - retest.end_m) <= reach_m
    match.score = len(match.pairs) + match.ends_meet - len(match.missing) - _NEW_PEAK_COST * len(match.new)
    return match


def _refined(match: Match) -> Match:
    if match.pairs:
        offsets = sorted(seen.place_m - known.place_m for known, seen in match.pairs)
        match.shift_m = (offsets[len(offsets) // 2] + offsets[(len(offsets) - 1) // 2]) / 2
    return match
