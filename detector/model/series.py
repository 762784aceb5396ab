"""A port's light, bias, temperature and bit errors over time."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from detector.model.links import Side
from detector.model.port_health import Levels

Floats = NDArray[np.float64]


class Resolution(IntEnum):
    """The length of a bucket in seconds. Days are those of UTC."""

    HOUR = 3600
    DAY = 86400


class Start(NamedTuple):
    """A port's first readings since the link's reference was taken. They may be older than any of its buckets."""

    rx_dbm: Levels = ()
    tx_dbm: Levels = ()
    quality_db: Levels = ()
    """Each lane's raw BER as -10 log10, or the whole port's where there is only one value."""


_COLUMNS = ("times_s", "readings", "rx_dbm", "tx_dbm", "bias_ma", "module_c", "raw_ber", "lane_ber", "serials")


@dataclass(frozen=True, slots=True, kw_only=True)
class PortSeries:
    """One source's readings of one port, with a row for each bucket that has any, oldest first.

    A value that was not read is NaN. Arrays by lane have the shape (rows, lanes), with lane 1 first and no column at
    all where the source gives none. A level is the mean of the bucket's lit readings without their highest and lowest,
    and is `NO_LIGHT_DBM` where all were dark.
    """

    side: Side
    source: str
    times_s: Floats
    """The mean time of each bucket's readings, in seconds since 1970."""
    readings: NDArray[np.int64]
    """How many samples each bucket holds."""
    rx_dbm: Floats
    tx_dbm: Floats
    bias_ma: Floats
    module_c: Floats
    raw_ber: Floats
    """Of the whole port: counted since the row before, or else as the source stated it. It may be 0."""
    lane_ber: Floats
    serials: tuple[str | None, ...]
    """The module's serial at the end of each bucket. A bucket in which it changed mixes both modules' readings."""
    start: Start = Start()

    def until(self, time_s: float) -> "PortSeries":
        count = self.times_s.searchsorted(time_s)
        return replace(self, **{name: getattr(self, name)[:count] for name in _COLUMNS})

    def followed_by(self, later: "PortSeries") -> "PortSeries":
        return replace(self, **{name: _joined(getattr(self, name), getattr(later, name)) for name in _COLUMNS})


def _joined(old: Any, new: Any) -> Any:
    if isinstance(old, tuple):
        return old + new
    if old.shape[1:] != new.shape[1:]:
        lanes = max(old.shape[1], new.shape[1])
        old, new = (np.pad(each, ((0, 0), (0, lanes - each.shape[1])), constant_values=np.nan) for each in (old, new))
    return np.concatenate([old, new])
