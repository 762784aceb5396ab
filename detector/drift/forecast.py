"""Whether a signal is still getting worse, how fast, and when that will bring errors."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from detector.drift.baseline import DAY_S, median
from detector.model.series import Floats

_WINDOWS_DAYS = (1, 2, 3, 4.5, 7, 10, 15, 30, 60, 120, 365)
_LEAST_ROWS = 8
_SLOPE_SIGMAS = 6.0
"""A slope this many standard errors from zero is known to about a third, at two standard errors."""
_Q_DB_PER_DB, _Q_DB_PER_DB_SIGMA = 0.65, 0.2
"""The dB of Q lost for each dB of light: 1 where thermal noise limits a receiver, and 0.5 where shot noise does."""
_Q_DB_SIGMA = 0.15
"""How well a lane's fall in Q is known from its port's BER, since the lanes' own BERs differ."""
_BIAS_HEADROOM = 0.3
"""The extra current that a driver is assumed to give, as no module says. A laser is worn out at 20% to 50% more."""
_DB_PER_WEAR = 6.0
"""Light lost for each 100% more current that a laser needs and cannot get: 4.3 dB, and more as its threshold rises."""
_EARLY, _LATE = 0.72, 1.6
"""Factors for a forecast's earliest and latest date. The pace and the margin are each known only to about a third."""
_SLACK_DAYS = 1.0
"""Widens a near forecast, since the BER moves with the temperature from day to day, which matters near its limit."""
HORIZON_DAYS = 90.0


@dataclass(frozen=True, slots=True)
class Ramp:
    at_s: float
    """The time of the last row."""
    level: float
    per_day: float


def find_ramp(times_s: Floats, values: Floats, scatter: float, wander: float) -> Ramp | None:
    """The slope of the shortest recent stretch that has a clear one. A step, or a rise that has ended, is no ramp."""
    read = values == values
    days, values = (times_s[read] - times_s[-1]) / DAY_S, _without_spikes(values[read], scatter)
    steepest = np.inf
    for window in _WINDOWS_DAYS:
        x, y = days[days >= -window], values[days >= -window]
        if len(x) < _LEAST_ROWS or x[-1] - x[0] < window / 2:
            continue
        centred = x - x.mean()
        slope = centred @ y / (centred @ centred)
        misfit = y - y.mean() - slope * centred
        # Wander does not average out as the scatter of single readings does.
        error = np.hypot(scatter / np.sqrt(centred @ centred), wander / (x[-1] - x[0]))
        if _SLOPE_SIGMAS * error <= slope <= steepest and misfit @ misfit < _step_misfit(y):
            return Ramp(float(times_s[-1]), float(y.mean() - slope * x.mean()), float(slope))
        steepest = min(steepest, slope + 3 * error)
    return None


def _without_spikes(values: Floats, scatter: float) -> Floats:
    if len(values) < _LEAST_ROWS:
        return values
    usual = median(np.lib.stride_tricks.sliding_window_view(np.pad(values, 2, mode="reflect"), 5))
    usual[-2:] = median(values[-3:])
    return np.where(np.abs(values - usual) > 4 * scatter, usual, values)


def _step_misfit(values: Floats) -> float:
    """The least sum of squares that two flat levels leave."""
    centred, before = values - values.mean(), np.arange(1, len(values))
    explained = np.cumsum(centred)[:-1] ** 2 * len(values) / (before * before[::-1])
    return float(centred @ centred - explained.max())


class Decline(NamedTuple):
    """A margin that is being used up, in any one unit."""

    lost: float
    per_day: float
    left: float

    def days_left(self) -> tuple[float, float]:
        """The fewest days until errors, if the loss compounds as wear does, and the most, if it keeps today's pace."""
        steady = max(self.left, 0.0) / self.per_day
        compounding = self.lost / self.per_day * math.log1p(max(self.left, 0.0) / self.lost)
        slack = _SLACK_DAYS / (1 + steady)
        return max(_EARLY * compounding - slack / 2, 0.0), _LATE * steady + slack


@dataclass(frozen=True, slots=True)
class Receiver:
    """A port's raw BER and its limit. It is the lanes' mean, so steady lanes hide the start of the others' rise."""

    usual_ber: float
    ber: float
    limit_ber: float
    failing_share: float = 1.0

    def by_ber(self, decades_per_day: float) -> Decline:
        """The decline in dB of Q, which falls evenly where the logarithm of the BER rises ever more slowly."""
        per_day = (self._q_db(self.ber / 10**0.1) - self._q_db(self.ber)) * decades_per_day / 0.1
        return Decline(max(self._lost_q_db, per_day), per_day, self._left_q_db)

    def by_light(self, lost_db: float, db_per_day: float) -> Decline:
        """The decline in dB of light. The more is lost, the better its cost so far predicts that of the next dB."""
        weight = (lost_db * _Q_DB_PER_DB_SIGMA / _Q_DB_SIGMA) ** 2
        q_db_per_db = (_Q_DB_PER_DB + weight * self._lost_q_db / lost_db) / (1 + weight)
        return Decline(lost_db, db_per_day, self._left_q_db / max(q_db_per_db, _Q_DB_PER_DB / 2))

    def by_bias(self, rise: float, rise_per_day: float) -> Decline:
        """The decline as a share of the usual current. The light holds until the laser can be driven no harder."""
        wear = 10**rise - 1
        left = max(_BIAS_HEADROOM - wear, 0.0) + self._left_q_db / _Q_DB_PER_DB / _DB_PER_WEAR
        return Decline(wear, (1 + wear) * math.log(10) * rise_per_day, left)

    @property
    def _lost_q_db(self) -> float:
        return self._q_db(self.usual_ber) - self._q_db(self.ber)

    @property
    def _left_q_db(self) -> float:
        return self._q_db(self.ber) - self._q_db(self.limit_ber)

    def _q_db(self, port_ber: float) -> float:
        lane_ber = max(port_ber, self.usual_ber + (port_ber - self.usual_ber) / self.failing_share)
        return 10 * math.log10(-NormalDist().inv_cdf(min(lane_ber, 0.4)))
