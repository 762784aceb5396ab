"""Which changes, seen at different times and on different strands, are at one place, and which are still there."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from detector.assess.optics import trends
from detector.assess.optics.observations import TraceObservation
from detector.assess.optics.visits import VISIT
from detector.assess.optics.wavelengths import hidden_at_shorter
from detector.model.findings import Finding, FindingKind
from detector.model.links import Side
from detector.model.places import candidates_m, distance_between_m, is_same_place, tolerance_m

_SURE_TO_SEE = 1.5
"""A trace cannot miss a loss that is this many times its smallest detectable one."""
_SURE_REFLECTION_DB = 4.0
"""One connector's reflectance differs by less than this between the two ends, or two wavelengths."""
_ONE_BATCH = timedelta(seconds=1)
"""Traces this close in time were sent together, so neither counts as the later one."""


@dataclass
class ObservedPlace:
    anchor: Finding
    """The change with the most exact distance. The others are matched against it."""
    measured_from: Side
    seen: dict[TraceObservation, Finding] = field(default_factory=dict)

    @property
    def fibers(self) -> list[int]:
        return sorted({trace.strand.fiber for trace in self.seen})


def group_places(traces: dict[int, list[TraceObservation]]) -> list[ObservedPlace]:
    observed = [(trace, change) for fiber in sorted(traces) for trace in traces[fiber] for change in trace.changes]
    observed.sort(key=lambda pair: (len(candidates_m(pair[1])), pair[1].distance_uncertainty_m))
    places: list[ObservedPlace] = []
    for trace, change in observed:
        # Two changes that one trace resolves are never put at one place.
        others = (place for place in places if trace not in place.seen and place.measured_from is trace.measured_from)
        gaps = ((distance_between_m(place.anchor, change), place) for place in others)
        near = [(gap_m, place) for gap_m, place in gaps if gap_m <= tolerance_m(place.anchor, change)]
        if near:
            min(near, key=lambda pair: pair[0])[1].seen[trace] = change
        else:
            places.append(ObservedPlace(change, trace.measured_from, {trace: change}))
    return places


@dataclass(frozen=True)
class PlaceHistory:
    """The traces of one fiber, oldest first, and the change that each showed at one place."""

    traces: Sequence[TraceObservation]
    seen: dict[TraceObservation, Finding]
    repaired_at: Sequence[datetime]
    floor_db: float

    def is_active(self, trace: TraceObservation) -> bool:
        later_traces = self.traces[self.traces.index(trace) + 1 :]
        return not any(self._supersedes(later, trace) for later in later_traces)

    def _supersedes(self, later: TraceObservation, trace: TraceObservation) -> bool:
        if later.strand == trace.strand:
            # A re-test without a launch cord, or one that stops short, says nothing of what it could not reach.
            finding = self.seen[trace]
            is_out_of_sight = trace.sees(finding) and not later.sees(finding) and finding.kind is not FindingKind.BREAK
            return later in self.seen or not (is_out_of_sight or later.may_be_dark_at(finding))
        if later in self.seen:
            # A shorter wavelength's figure does not stand in for a bend's loss at a longer one.
            is_bend = self.seen[trace].kind is FindingKind.BEND and hidden_at_shorter(self.seen[trace], trace, later)
            repaired = any(trace.at < at <= later.at for at in self.repaired_at)
            return not self._is_one_visit(trace, later) and (repaired or not is_bend)
        return later.at - trace.at > _ONE_BATCH and self._would_show(later, trace)

    def _is_one_visit(self, one: TraceObservation, other: TraceObservation) -> bool:
        first, last = sorted((one.at, other.at))
        return last - first <= VISIT and not any(first < at <= last for at in self.repaired_at)

    def _would_show(self, other: TraceObservation, trace: TraceObservation) -> bool:
        """Whether `other` could have detected the change that `trace` showed."""
        finding = self.seen[trace]
        if other.measured_from is not trace.measured_from or not other.sees(finding):
            return False
        if finding.kind is FindingKind.BREAK or any(is_same_place(finding, each) for each in other.fixed):
            return True
        if finding.over_limit:
            return other.strand == trace.strand or _is_far_over_its_limit(finding, trace, other)
        if finding.reflective and not other.is_by_limits:
            return True
        losses = [finding]
        if hidden_at_shorter(finding, trace, other):
            nm = other.strand.wavelength_nm
            losses = [each for by, each in self.seen.items() if by.strand.wavelength_nm <= nm and by.at < other.at]
        if not losses:
            return False
        margin = 1.0 if other.strand == trace.strand else _SURE_TO_SEE
        return abs(losses[-1].loss_db) >= margin * self._visible_db(other)

    def _visible_db(self, trace: TraceObservation) -> float:
        return max(trace.comparison.detectable_db or 0.0, self.floor_db)

    def unseen_at_shorter_db(self, trace: TraceObservation, shortest_nm: int) -> float | None:
        """The largest loss that a shorter wavelength can have missed, where it showed none on this visit or since."""
        bounds_db = (
            self._visible_db(other)
            for other in self.traces
            if other not in self.seen
            and other.strand.wavelength_nm < shortest_nm
            and other.sees(self.seen[trace])
            and (other.at > trace.at or self._is_one_visit(trace, other))
        )
        return min(bounds_db, default=None)

    def points(self, like: TraceObservation) -> list[trends.Point]:
        """The loss over time at one wavelength. A trace that could have detected it and did not counts as 0."""
        return [
            trends.Point.of(trace, self.seen.get(trace))
            for trace in self.traces
            if trace.strand.wavelength_nm == like.strand.wavelength_nm
            and (trace in self.seen or self._would_show(trace, like))
        ]

    def first_seen(self, active: TraceObservation) -> datetime:
        """The time of the first trace in the unbroken run that shows the change and ends with `active`."""
        first = active
        for trace in reversed(self.traces[: self.traces.index(active)]):
            if trace in self.seen and is_worse(self.seen[trace]):
                first = trace
            elif self._would_show(trace, first):
                break
        return first.at


def _is_far_over_its_limit(finding: Finding, trace: TraceObservation, other: TraceObservation) -> bool:
    """Whether it is so far over its limit that it would also fail from the other end, or at another wavelength."""
    if not (limit := finding.over_limit) or limit.of_total or hidden_at_shorter(finding, trace, other):
        return False
    if finding.new_reflection:
        return limit.excess_db >= _SURE_REFLECTION_DB
    loss_db = finding.faulty_loss_db
    return loss_db >= _SURE_TO_SEE * (loss_db - limit.excess_db)


def is_worse(change: Finding) -> bool:
    return change.kind is FindingKind.BREAK or change.reflective or change.loss_db > 0
