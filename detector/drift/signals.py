"""From the series of a link's two ends to the signals that are followed at each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from detector.drift.baseline import DAY_S, median
from detector.model.drift import Signal
from detector.model.links import Side
from detector.model.port_health import DARK_DBM, Levels
from detector.model.samples import MEASURED_BER
from detector.model.series import Floats, PortSeries

LEAST_ROWS = 6
"""The fewest rows to learn from. Three give a median that one bad reading cannot move, and a change needs two."""
_SAME_TIME_S = 3 * 3600
"""Readings of the two ends this close are paired. They are polled apart, and a laser hardly changes in this time."""
LEAST_LEARNED_BER = 1e-12
"""Below this a port counts too few errors between polls for their number to mean much."""
HARMLESS_BER = 1e-9
"""FEC corrects ten thousand times this raw BER, so a rise that has ended under it says nothing."""
_QUIET_FOR_S = 3 * DAY_S
_COARSE_STEPS_DB = (1.0, 0.5)
_ROWS_TO_TELL_STEP = 24
_SWAP_BIAS_STEP = np.log10(1.03)
"""Two lasers of one type differ by more than this in the current that they need, and one never jumps by it."""
_SWAP_TX_STEP_DB = 0.25
"""The monitors of two modules seldom agree this well on one power."""
_TX_DIP_DB = 0.7
_MOST_BIAS_PER_C, _MOST_TX_DB_PER_C = 0.005, 0.04
UNSEEN_WARMING_C = 14.0
"""How much a module whose temperature is not read may have warmed, between an idle host and a change of cooling."""


@dataclass(frozen=True, slots=True)
class PortSignals:
    """One source's signals at one end. A value is NaN where it was not read, was dark, or is of an earlier module."""

    series: PortSeries
    names: list[tuple[Signal, int]]
    """The signal and the lane of each row of `values`."""
    values: Floats
    """The shape is (signals, times)."""
    temperatures_c: Floats
    """Of this end's module and of the far one, with the shape (2, times). One that is never read is 0."""
    steps_db: Floats
    """The step in which each signal is reported, or 0 where that is too fine to matter."""
    start: Floats
    """Each signal's first reading, or NaN."""


class Swap(NamedTuple):
    time_s: float
    """The time of the bucket that mixes the readings of the end's last two modules."""
    is_named: bool
    """Whether serial numbers show it."""


Swaps = Mapping[Side, Swap]


def port_signals(near: PortSeries, link: Sequence[PortSeries], swaps: Swaps, since_s: float = -np.inf) -> PortSignals:
    """Builds one port's signals. A swap restarts all that the module has a part in, as monitors are good to ±3 dB."""
    times_s = near.times_s
    here, there = (
        [each for each in link if each.side is near.side],
        [each for each in link if each.side is not near.side],
    )
    own_since_s = max(since_s, swaps[near.side].time_s) if near.side in swaps else since_s
    both_since_s = max([since_s, *(each.time_s for each in swaps.values())])
    rx_dbm, tx_dbm = _lit(near.rx_dbm), _lit(near.tx_dbm)
    rx_step_db, first_rx_dbm = _step_db(rx_dbm), _first(near.start.rx_dbm, rx_dbm)
    if not rx_step_db and (sent := _far_tx_dbm(near, there)):
        light = Signal.LOSS, sent[0] - rx_dbm, sent[1] - first_rx_dbm
    else:
        light = Signal.RX, -rx_dbm, -first_rx_dbm
    bias, quality_db = _log_bias(near), near.start.quality_db
    ber = np.column_stack([near.raw_ber, near.lane_ber]) if near.lane_ber.shape[1] > 1 else near.raw_ber[:, None]
    first_ber = _first((None, *quality_db) if len(quality_db) > 1 else quality_db, ber) / -10
    parts = [
        (*light, 1, both_since_s, rx_step_db),
        (Signal.TX, -tx_dbm, -_first(near.start.tx_dbm, tx_dbm), 1, own_since_s, _step_db(tx_dbm)),
        (Signal.BIAS, bias, _first((), bias), 1, own_since_s, 0.0),
        (Signal.BER, _log_ber(times_s, ber), first_ber, 0, both_since_s, 0.0),
    ]
    names = [(signal, first + lane) for signal, part, _, first, *_ in parts for lane in range(part.shape[1])]
    starts_s, steps_db = np.repeat([part[4:] for part in parts], [part[1].shape[1] for part in parts], axis=0).T
    values, start = np.concatenate([part[1].T for part in parts]), np.concatenate([part[2] for part in parts])
    values[(times_s <= starts_s[:, None]) | np.isinf(values)] = np.nan
    if not all(each.is_named for each in swaps.values()):
        start[starts_s > since_s] = np.nan
    kept = (values == values).sum(axis=1) >= LEAST_ROWS
    temperatures_c = np.array([_temperature_c(times_s, [near, *here]), _temperature_c(times_s, there)])
    names = [name for name, is_kept in zip(names, kept, strict=True) if is_kept]
    return PortSignals(near, names, values[kept], temperatures_c, steps_db[kept], start[kept])


def _lit(levels_dbm: Floats) -> Floats:
    return np.where(levels_dbm > DARK_DBM, levels_dbm, np.nan)


def _log_bias(series: PortSeries) -> Floats:
    return np.log10(np.where(series.bias_ma > 0, series.bias_ma, np.nan))


def _log_ber(times_s: Floats, ber: Floats) -> Floats:
    """The BER's logarithm, or NaN where not measured. A BER of 0 counts only on a lane whose first days were quiet."""
    rows = np.minimum(np.diff(times_s), DAY_S / 2).cumsum().searchsorted(_QUIET_FOR_S) + 1
    is_quiet = ~(ber[:rows] > LEAST_LEARNED_BER).any(axis=0)
    is_measured = (is_quiet | (ber > MEASURED_BER[0])) & (ber < MEASURED_BER[1])
    return np.log10(np.where(is_measured, np.maximum(ber, LEAST_LEARNED_BER), np.nan))


def _first(levels: Levels, like: Floats) -> Floats:
    """Pads or cuts the first readings to as many lanes as `like` has."""
    return np.array((*levels, *(None,) * like.shape[1])[: like.shape[1]], float)


def last_swaps(link: Sequence[PortSeries], since_s: float = -np.inf) -> dict[Side, Swap]:
    swaps = {side: _last_swap([each for each in link if each.side is side]) for side in Side}
    return {side: swap for side, swap in swaps.items() if swap.time_s > since_s}


def _last_swap(sources: Sequence[PortSeries]) -> Swap:
    named = [(each, serials) for each in sources if (serials := set(each.serials) - {None})]
    if not named:
        return Swap(max(map(_last_unnamed_swap_s, sources), default=-np.inf), is_named=False)
    swaps_s = [-np.inf]
    for series in (each for each, serials in named if len(serials) > 1):
        known = [(row, serial) for row, serial in enumerate(series.serials) if serial is not None]
        last_old = max(index for index, (_, serial) in enumerate(known) if serial != known[-1][1])
        swaps_s.append(series.times_s[known[last_old + 1][0]])
    return Swap(max(swaps_s), is_named=True)


def _last_unnamed_swap_s(series: PortSeries) -> float:
    """When a module with no serial was last swapped, from a step in several lasers at once that heat cannot explain."""
    if len(series.times_s) < LEAST_ROWS:
        return -np.inf
    bias = _steps(_log_bias(series), series.module_c, _MOST_BIAS_PER_C, _SWAP_BIAS_STEP)
    tx_dbm = _lit(series.tx_dbm)
    power = _steps(tx_dbm, series.module_c, _MOST_TX_DB_PER_C, _SWAP_TX_STEP_DB + _step_db(tx_dbm))
    # A failing module may lose power on all its lanes at once, but gains it on none.
    is_swap = (np.abs(bias).sum(axis=1) >= max(bias.shape[1] / 2, 2)) | (
        (np.abs(power).sum(axis=1) >= 2) & (power > 0).any(axis=1)
    )
    if not bias.size:
        # Dirt only takes light and a cleaning only gives it, but another monitor does both at once.
        rx_dbm = _lit(series.rx_dbm)
        light = _steps(rx_dbm, series.module_c, 0.0, 2 * _SWAP_TX_STEP_DB + _step_db(rx_dbm))
        is_swap |= (light > 0).any(axis=1) & (light < 0).any(axis=1)
    return float(series.times_s[2 + np.flatnonzero(is_swap)[-1]]) if is_swap.any() else -np.inf


def _steps(values: Floats, module_c: Floats, most_per_c: float, least: float) -> Floats:
    """Marks a step up as 1 and a step down as -1, for each lane and each row but the first two and the last two."""
    # The row of a swap mixes both modules, so a step is taken across it, less the slopes on either side.
    steps, slopes = values[3:-1] - values[1:-3], np.abs(np.diff(values, axis=0))
    if not steps.size:
        return steps
    most = most_per_c * np.nan_to_num(np.abs(module_c[3:-1] - module_c[1:-3]), nan=UNSEEN_WARMING_C)
    steps -= np.clip(median(steps), -most, most)[:, None]
    return np.where(np.abs(steps) - slopes[:-3] - slopes[3:] > least, np.sign(steps), 0.0)


def _step_db(levels_dbm: Floats) -> float:
    """Finds the step of coarse readings. The first and last rows are both tried, as an upgrade may add decimals."""
    for step_db in _COARSE_STEPS_DB:
        for rows in (levels_dbm[:_ROWS_TO_TELL_STEP], levels_dbm[-_ROWS_TO_TELL_STEP:]):
            if 2 * np.count_nonzero(rows % step_db == 0) > np.count_nonzero(rows == rows):
                return step_db
    return 0.0


def _far_tx_dbm(near: PortSeries, there: Sequence[PortSeries]) -> tuple[Floats, Floats] | None:
    """Returns the far Tx at the near end's times and at the start, from a live source that covers most of them."""
    times_s, lanes = near.times_s, near.rx_dbm.shape[1]
    for far in sorted(there, key=lambda each: -len(each.times_s)):
        if not 0 < lanes <= far.tx_dbm.shape[1] or far.times_s[-1] < times_s[-1] - DAY_S / 2:
            continue
        rows = np.searchsorted((far.times_s[1:] + far.times_s[:-1]) / 2, times_s)
        tx_dbm = _lit(far.tx_dbm[rows, :lanes])
        tx_dbm[np.abs(far.times_s[rows] - times_s) > _SAME_TIME_S] = np.nan
        if 2 * np.count_nonzero(tx_dbm == tx_dbm) >= tx_dbm.size and not _step_db(tx_dbm):
            # A laser does not get brighter, and a reading that was falsely low would pass for a link with less loss.
            least_dbm = median(tx_dbm[-LEAST_ROWS:].T) - _TX_DIP_DB
            first_dbm = _first(far.start.tx_dbm, tx_dbm)
            return np.where(tx_dbm < least_dbm, np.nan, tx_dbm), np.where(first_dbm < least_dbm, np.nan, first_dbm)
    return None


def _temperature_c(times_s: Floats, sources: Iterable[PortSeries]) -> Floats:
    for series in sources:
        if (read := np.isfinite(series.module_c)).any():
            return np.asarray(np.interp(times_s, series.times_s[read], series.module_c[read]))
    return np.zeros_like(times_s)
