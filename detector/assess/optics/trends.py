"""One place's loss over time: its trend, and whether it follows the temperature."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import correlation, fmean, linear_regression
from typing import NamedTuple

from detector.assess.optics.observations import TraceObservation
from detector.assess.optics.visits import VISIT
from detector.model.findings import Finding
from detector.model.links import Direction, Strand

YEAR = timedelta(days=365.25)
_HORIZON_YEARS = 20
"""No cabling stays in service longer, so no date further ahead is forecast."""
_REPEATABILITY_DB = 0.02
"""One standard deviation of a loss between healthy re-tests weeks apart, in public traces."""
_LEAST_SWING_C = 3.0
"""The least range of temperature to correlate with. A room sensor gives a connector's temperature no better."""
_LEAST_CORRELATION = 0.8


class Point(NamedTuple):
    at: datetime
    loss_db: float
    uncertainty_db: float
    temperature_c: float | None
    direction: Direction

    @classmethod
    def of(cls, trace: TraceObservation, finding: Finding | None) -> "Point":
        loss_db, spread_db = (finding.faulty_loss_db, finding.loss_uncertainty_db) if finding else (None, None)
        uncertainty_db = max(spread_db or 0.0, _REPEATABILITY_DB)
        return cls(trace.at, loss_db or 0.0, uncertainty_db, trace.temperature_c, trace.strand.direction)


def accepted_drift(
    earlier: Sequence[TraceObservation], seen: Mapping[TraceObservation, Finding], strand: Strand
) -> list[Point]:
    """The history of a loss that was accepted into newer baselines. It is still in the fiber, so it counts."""
    points: list[Point] = []
    carried_db, baseline_id = 0.0, None
    for trace in (trace for trace in earlier if trace.strand == strand):
        if trace.baseline_id != baseline_id:
            carried_db, baseline_id = points[-1].loss_db if points else 0.0, trace.baseline_id
        point = Point.of(trace, seen.get(trace))
        if trace not in seen or not seen[trace].is_in_baseline:
            point = point._replace(loss_db=point.loss_db + carried_db)
        points = [*points, point] if point.loss_db > 0 else []
    return points


def trend_db_per_year(points: Sequence[Point], repaired_at: Sequence[datetime]) -> float | None:
    """The slope since the fault appeared or was last repaired. The step when it appeared is left out."""
    since = max((*(point.at for point in points if point.loss_db <= 0), *repaired_at), default=None)
    run = [point for point in points if point.loss_db > 0 and (since is None or point.at >= since)]
    if not run or run[-1].at - run[0].at < VISIT:
        return None
    years = [(point.at - run[0].at) / YEAR for point in run]
    slope = linear_regression(years, [point.loss_db for point in run]).slope
    middle = fmean(years)
    slope_error = max(point.uncertainty_db for point in run) / math.hypot(*(year - middle for year in years))
    return round(slope, 3) if abs(slope) > 2 * slope_error else 0.0


def budget_runs_out_at(seen_at: datetime, left_db: float | None, db_per_year: float | None) -> datetime | None:
    if left_db is None or db_per_year is None or not 0 < left_db < db_per_year * _HORIZON_YEARS:
        return None
    return (seen_at + YEAR * (left_db / db_per_year)).replace(microsecond=0)


def follows_temperature(points: Sequence[Point], floor_db: float, must_return: bool = False) -> bool:
    """Whether the loss both came and went, in step with the temperature. Growth over a warm spring does not count.

    With `must_return`, it also has to have come back after going: going once may have been an unrecorded cleaning.
    """
    known = [point for point in points if point.temperature_c is not None]
    temperatures_c = [point.temperature_c or 0.0 for point in known]
    # Within one direction, since the two ends' figures differ even when nothing changes.
    return any(
        _comes_and_goes([point.loss_db for point in known if point.direction == direction], floor_db, must_return)
        for direction in Direction
    ) and (
        max(temperatures_c) - min(temperatures_c) >= _LEAST_SWING_C
        and abs(correlation(temperatures_c, [point.loss_db for point in known])) >= _LEAST_CORRELATION
    )


def _comes_and_goes(losses_db: Sequence[float], floor_db: float, must_return: bool) -> bool:
    rises = [after > before for before, after in pairwise(losses_db) if abs(after - before) >= floor_db]
    if must_return:
        return (False, True) in pairwise(rises)
    return len(set(rises)) == 2
