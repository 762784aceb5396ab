"""Weeks of readings from the two modules of one link. It shares no logic with the detector.

The model is plausible and not measured: no public series from data-center optics is known.

>>> link = simulate_link(seed=1, days=10, fault=LaneFault.CREEP)
>>> link.ends[0].rx_dbm.shape[1]
4
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter
from scipy.special import ndtr, ndtri

from detector.model.links import Side
from detector.model.series import PortSeries

Array = NDArray[np.float64]

LANES = 4
FAILING_BER = 1e-5
_FUTURE_DAYS = 45
"""How far past the last reading the fault is followed, to find when it brings errors."""


class LaneFault(StrEnum):
    CREEP = "creep"
    """Loss that grows on one or two fibers."""
    DIRT = "dirt"
    BEND = "bend"
    THERMAL = "thermal"
    """A connector that moves when the cooling changes."""
    LASER = "laser"
    RECEIVER = "receiver"


@dataclass(frozen=True)
class SimulatedLink:
    ends: list[PortSeries]
    """One for each end that is polled. A fault shows at end A, and its laser is in end B."""
    days_left: float | None
    """From the last reading until the raw BER reaches `FAILING_BER`. It is 0 where it already has."""


@dataclass
class _Harm:
    """What a fault does to the light from B to A, by time and lane."""

    loss_db: Array
    reverse_loss_db: Array
    tx_fall_db: Array
    bias_gain: Array
    penalty_db: Array


def simulate_link(
    seed: int, days: float = 30, fault: LaneFault | None = None, *, plain: bool = False, start_s: float = 0.0
) -> SimulatedLink:
    """A plain link is read in full at both ends, and has no swap, gap or bad reading."""
    rng = np.random.default_rng(seed)
    poll_h = 2 if plain else rng.choice([1 / 120, 1 / 12, 1, 2, 4], p=[0.35, 0.25, 0.2, 0.15, 0.05])
    row_h = max(poll_h, 1)
    day = np.arange(row_h / 2, (days + _FUTURE_DAYS * bool(fault)) * 24, row_h) / 24
    months, readings = days / 30, round(row_h / poll_h)

    def happens(chance: float) -> bool:
        return rng.random() < chance and not plain

    def moment() -> NDArray[np.bool_]:
        return day >= rng.uniform(0, days)

    onset = rng.uniform(0.3, 0.85) * days
    cooled = day >= onset if fault is LaneFault.THERMAL else moment() * (rng.random() < 0.3 * months)
    celsius = [_temperature(rng, day) + cooled * rng.uniform(-6, 12) * (rng.random() < 0.7) for _ in Side]
    harm = _harm(rng, day, onset, days, fault)
    # A re-mated connector's loss changes by up to 0.2 dB, which is what durability tests allow.
    remated = moment()[:, None] * happens(0.1 * months)
    swapped = [moment() * (happens(0.03 * months) and not fault) for _ in Side]
    is_coarse, has_one_end = happens(0.1), happens(0.1) and fault is not LaneFault.LASER
    has_heat, has_bias, has_gap, bad_share = not happens(0.1), not happens(0.2), happens(0.15), 0.01 * happens(0.2)
    has_serial, has_one_digit, has_floors = not happens(0.1), happens(0.2), happens(0.1)
    # A mean since the counters were cleared hides a fault for weeks, so it is only tried for false warnings.
    is_cumulative = happens(0.1) and not fault
    gap_from = rng.uniform(0, days)
    rows = (day < days) & ~(has_gap & (day > gap_from) & (day < min(gap_from + rng.uniform(0.2, 4), days - 1)))

    def wander(size: float) -> Array:
        return size * _autoregressive(rng, (len(day), LANES), rng.uniform(3, 48) / row_h)

    def scatter(size: float, shape: tuple[int, ...] = (len(day), LANES)) -> Array:
        return rng.normal(0, size / min(readings, 9) ** 0.5, shape)

    def monitor(dbm: Array, end: int, per_c: float) -> Array:
        """It has its own offset, which a swap changes, and its own response to heat."""
        offsets = np.where(swapped[end][:, None], *rng.normal(0, 0.5, (2, 1, LANES)))
        drift = (celsius[end] - 50)[:, None] * (rng.normal(0, per_c) + rng.normal(0, per_c / 4, LANES))
        read = dbm + offsets + drift + scatter(rng.uniform(0.01, 0.08))
        read -= (rng.random(read.shape) < bad_share * (readings == 1)) * rng.uniform(-1, 6, read.shape)
        return np.asarray(np.round(read) if is_coarse else np.round(read, 2))

    heat = [(each - 50)[:, None] for each in celsius]
    tx_dbm = [
        rng.normal(1, 0.5, LANES) - rng.uniform(0, 0.025) * (each + each**2 / 80) + wander(0.015) for each in heat
    ]
    tx_dbm[1] = tx_dbm[1] - harm.tx_fall_db
    ends, days_left = [], None
    for end, side in enumerate([Side.A] if has_one_end else Side):
        added_db = np.clip(rng.normal(0, 0.08, LANES), -0.2, 0.2) * remated
        added_db = added_db + (harm.reverse_loss_db if end else harm.loss_db)
        rx_dbm = tx_dbm[1 - end] - rng.uniform(0.5, 2, LANES) - added_db + wander(rng.uniform(0.01, 0.05))
        lost_db = added_db + (0 if end else harm.tx_fall_db + harm.penalty_db)
        true_ber = _bit_error_ratio(rng, lost_db, swapped[0] | swapped[1])
        if not end and (failed := day[true_ber >= FAILING_BER]).size:
            days_left = max(float(failed[0] - day[rows][-1]), 0.0)
        decades = (
            rng.uniform(0, 0.03) * heat[end] + rng.uniform(0, 0.02) * heat[1 - end] + wander(rng.uniform(0.02, 0.12))
        )
        decades = decades[:, 0] + scatter(rng.uniform(0.03, 0.2), (len(day),))
        decades += (rng.random(len(day)) < bad_share) * rng.uniform(0.5, 2.5, len(day))
        raw_ber = true_ber * 10**decades
        if is_cumulative:
            raw_ber = _since_cleared(raw_ber, rng.random(len(day)) < row_h / 240)
        if has_floors:
            is_floor = (day < rng.uniform(0, 2)) | (rng.random(len(day)) < rng.uniform(0, 0.3))
            raw_ber = np.where(is_floor, 15e-255, raw_ber)
        if has_one_digit:
            decade = 10 ** np.floor(np.log10(raw_ber))
            raw_ber = np.round(raw_ber / decade) * decade
        serials = np.where(swapped[end], f"SN{seed}{side}2", f"SN{seed}{side}1")[rows].tolist()
        new_ma, old_ma = rng.normal(8, 0.5, (2, 1, LANES))
        bias_ma: Array = np.where(swapped[end][:, None], new_ma, old_ma)
        bias_ma = bias_ma * np.exp(rng.uniform(0.001, 0.008) * (heat[end] + heat[end] ** 2 / 60) + 5e-5 * day[:, None])
        bias_ma = bias_ma * (harm.bias_gain if end else 1) + scatter(rng.uniform(0.005, 0.06))
        module_c = np.round(celsius[end] + scatter(0.2, (len(day),)), rng.choice([0, 1]))
        series = PortSeries(
            side=side,
            source="readings",
            times_s=start_s + day[rows] * 86400,
            readings=np.full(rows.sum(), readings),
            rx_dbm=monitor(rx_dbm, end, 0.008)[rows],
            tx_dbm=monitor(tx_dbm[end], end, 0.003)[rows],
            bias_ma=np.round(bias_ma, 2)[rows, : LANES * has_bias],
            module_c=np.where(has_heat, module_c, np.nan)[rows],
            raw_ber=raw_ber[rows],
            lane_ber=np.empty((rows.sum(), 0)),
            serials=tuple(serials) if has_serial else (None,) * len(serials),
        )
        ends.append(series)
    return SimulatedLink(ends, days_left)


def _since_cleared(ber: Array, is_cleared: NDArray[np.bool_]) -> Array:
    parts = np.split(ber, np.flatnonzero(is_cleared))
    return np.concatenate([each.cumsum() / np.arange(1, len(each) + 1) for each in parts])


def _autoregressive(rng: np.random.Generator, shape: tuple[int, ...], memory_rows: float) -> Array:
    """It has unit variance from its first row."""
    kept, shocks = np.exp(-1 / memory_rows), rng.standard_normal(shape)
    shocks[1:] *= np.sqrt(1 - kept**2)
    return np.asarray(lfilter([1], [1, -kept], shocks, axis=0))


def _temperature(rng: np.random.Generator, day: Array) -> Array:
    """The hall's daily cycle, and jobs that start and end."""
    is_loaded = np.cumsum(rng.random(len(day)) < (day[1] - day[0]) / rng.uniform(0.3, 5)) % 2
    cycle = rng.uniform(0, 2) * np.sin(2 * np.pi * (day + rng.random()))
    return np.asarray(
        rng.uniform(40, 56) + cycle + rng.uniform(0, 8) * is_loaded + 0.4 * _autoregressive(rng, day.shape, 12)
    )


def _bit_error_ratio(rng: np.random.Generator, lost_db: Array, swapped: NDArray[np.bool_]) -> Array:
    """Each lane's Q factor falls with its light, but less than in proportion, since some noise falls with it too."""
    usual = np.where(swapped[:, None], *10 ** (rng.uniform(-10.5, -7.5) + rng.normal(0, 0.3, (2, 1, LANES))))
    return np.asarray(ndtr(ndtri(usual) * 10 ** (-rng.uniform(0.35, 0.9) * lost_db / 10)).mean(axis=1))


def _harm(rng: np.random.Generator, day: Array, onset: float, days: float, fault: LaneFault | None) -> _Harm:
    none = np.zeros((len(day), LANES))
    harm = _Harm(none, none, none, none + 1, none)
    if not fault:
        return harm
    age = (np.maximum(day - onset, 0) / (days - onset))[:, None]
    # Each shape is 1 at the last reading: steady, quickening in two ways, and slowing.
    growth = [age, age**2, np.expm1(2 * np.minimum(age, 4)) / np.expm1(2), age**0.7][rng.integers(4)]
    growth, step = np.minimum(growth, 30), age > 0
    some = rng.permutation(LANES) < rng.choice([1, 1, 2])
    size_db = np.exp(rng.uniform(np.log(0.6), np.log(2.5)))
    match fault:
        case LaneFault.CREEP:
            harm.loss_db = size_db * growth * some
        case LaneFault.DIRT:
            harm.loss_db = size_db * step * some
        case LaneFault.BEND:
            harm.loss_db, harm.reverse_loss_db = size_db * step * rng.uniform(0.8, 1.2, (2, 1, LANES))
        case LaneFault.THERMAL:
            harm.loss_db = size_db * step * rng.uniform(0.7, 1.2, LANES)
        case LaneFault.LASER:
            wear, most = rng.uniform(0.15, 0.6) * growth * some, rng.uniform(0.2, 0.35)
            harm.bias_gain, harm.tx_fall_db = 1 + np.minimum(wear, most), 6 * np.maximum(wear - most, 0)
        case LaneFault.RECEIVER:
            harm.penalty_db = rng.uniform(1.2, 2.5) * growth * np.ones(LANES)
    return harm
