"""From the series of a link's ends to its baselines, its drifts and its forecast."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
from msgspec import structs

from detector.drift.baseline import DAY_S, LEAST_BLOCK_ROWS, BaselineFit, Priors, fit_baselines, median
from detector.drift.forecast import HORIZON_DAYS, Ramp, Receiver, find_ramp
from detector.drift.signals import (
    HARMLESS_BER,
    LEAST_LEARNED_BER,
    LEAST_ROWS,
    UNSEEN_WARMING_C,
    PortSignals,
    Swaps,
    last_swaps,
    port_signals,
)
from detector.model.drift import (
    LIGHT_SIGNALS,
    Drift,
    Forecast,
    LaneBaseline,
    LevelChange,
    LinkHistory,
    Signal,
    WorkEffect,
)
from detector.model.fabric_settings import FabricSettings
from detector.model.links import Side
from detector.model.series import Floats, PortSeries, Start

HOURLY_FOR = timedelta(days=14)
"""A link is learned from its hours this far back, and from its days before that."""
RAMP_SHARE = 0.85
"""Re-mating a connector makes a step and not a ramp, so a ramp counts from this share of the least change."""
_LEAST_BIAS_RISE = math.log10(1.08)
"""A laser is commonly called worn out at 20% more current, and a healthy one gains a few percent in years."""
_PAST_ONE_STEP = 1.4
"""A coarse reading moves by a whole step for the slightest change, so only a second step shows a fall."""
_SMOOTH_LOG_BER, _LEAST_BURST_LOG_BER = 0.05, 0.3
_AROUND_MOMENT_S = 2 * DAY_S
_ONE_SWAP_S = 6 * 3600
"""Sources see a swap at their own times, and a technician may change both ends' modules on one visit."""
_SIGNAL_PRIORITY = (Signal.BER, Signal.TX, Signal.BIAS, Signal.LOSS, Signal.RX)


class _SignalPrior(NamedTuple):
    share: float
    """The least change that is drift, as a share of the limit for a sudden fall, so that one setting moves both."""
    usual_per_c: tuple[float, float]
    steepest_per_c: tuple[float, float]
    """Both are slopes against this end's temperature and the far one's, in the signal's unit for each degree."""
    least_gain: float = np.inf


_PRIORS = {
    # Re-mating a connector changes its loss by up to about 0.3 dB.
    Signal.LOSS: _SignalPrior(0.33, (0.015, 0.006), (0.04, 0.04), least_gain=0.0),
    # The far laser's own changes are in this one too.
    Signal.RX: _SignalPrior(0.45, (0.015, 0.025), (0.04, 0.06), least_gain=0.0),
    Signal.TX: _SignalPrior(0.5, (0.03, 0.0), (0.06, 1e-6)),
    Signal.BIAS: _SignalPrior(1.0, (0.005, 0.0), (0.01, 1e-6)),
    # A link that trains again may gain a decade of BER and later give it back. Two decades mean that it was mended.
    Signal.BER: _SignalPrior(0.9, (0.03, 0.02), (0.08, 0.08), least_gain=2.0),
}


@dataclass(frozen=True, slots=True)
class FittedPort:
    signals: PortSignals
    fit: BaselineFit
    baselines: dict[int, LaneBaseline]
    """By row of the signals, for those that no other source gives better."""

    @property
    def times_s(self) -> Floats:
        return self.signals.series.times_s


def priors_for(signals: PortSignals, settings: FabricSettings) -> Priors:
    limits = {
        Signal.TX: settings.tx_fall_db,
        Signal.BIAS: _LEAST_BIAS_RISE,
        Signal.BER: math.log10(settings.raw_ber_rise),
    }
    kinds = [signal for signal, _ in signals.names]
    sudden = np.array([limits.get(each, settings.light_loss_db) for each in kinds])
    share, usual, steepest, least_gain = map(np.array, zip(*(_PRIORS[each] for each in kinds), strict=True))
    unseen_heat = usual * UNSEEN_WARMING_C * ~signals.temperatures_c.any(axis=1)
    least_change = np.sqrt((sudden * share) ** 2 + (unseen_heat**2).sum(axis=1))
    # A port that is down may state a BER of 0, which is no gain.
    is_ber = np.array([each is Signal.BER for each in kinds])
    least_gain[(is_ber & (signals.values <= np.log10(LEAST_LEARNED_BER)).any(axis=1)) | (signals.steps_db > 0)] = np.inf
    return Priors(
        np.maximum(least_change, _PAST_ONE_STEP * signals.steps_db), steepest, least_gain, signals.start, sudden
    )


def fit_ports(
    series: Sequence[PortSeries],
    settings: FabricSettings,
    repairs: Sequence[datetime] = (),
    since: datetime | None = None,
    steps_s: Sequence[float] = (),
    swaps: Swaps | None = None,
) -> list[FittedPort]:
    """Fits each port's baselines. Of sources that overlap, the longest that was read in the last day gives a signal."""
    series = [each for each in series if len(each.times_s)]
    newest_s = max((each.times_s[-1] for each in series), default=0.0)
    repairs_s, since_s = sorted(at.timestamp() for at in repairs), _seconds(since)
    swaps = last_swaps(series, since_s) if swaps is None else swaps
    ports, taken = [], set()
    for near in sorted(series, key=lambda each: (each.times_s[-1] < newest_s - DAY_S, -len(each.times_s), each.source)):
        if len(near.times_s) < LEAST_ROWS or not (signals := port_signals(near, series, swaps, since_s)).names:
            continue
        priors = priors_for(signals, settings)
        fit = fit_baselines(near.times_s, signals.values, signals.temperatures_c, priors, repairs_s, steps_s)
        figures = np.array([fit.level, fit.limit(), fit.scatter, fit.change]).T.round(4).tolist()
        baselines = {}
        for row, (signal, lane) in enumerate(signals.names):
            key = near.side, Signal.LOSS if signal is Signal.RX else signal, lane
            if key not in taken and math.isfinite(sum(figures[row])):
                taken.add(key)
                baselines[row] = LaneBaseline(near.side, near.source, signal, lane, *figures[row])
        ports.append(FittedPort(signals, fit, baselines))
    return ports


def learn_link(
    series: Sequence[PortSeries],
    settings: FabricSettings,
    repairs: Sequence[datetime] = (),
    since: datetime | None = None,
) -> LinkHistory:
    """Learns a link's baselines, drifts and forecast. Nothing counts before `since`, when its reference was retaken."""
    swaps = last_swaps(series, _seconds(since))
    ports = fit_ports(series, settings, repairs, since, swaps=swaps)
    repaired_s = _seconds(max(repairs, default=None))
    drifts = tuple(drift for port in ports for drift in _drifts(port, repaired_s))
    swap, uncured = _across_swap(series, settings, repairs, since, swaps) if swaps else (None, [])
    drifting = {(each.baseline.side, each.baseline.signal) for each in drifts}
    drifts += tuple(each for each in uncured if (each.baseline.side, each.baseline.signal) not in drifting)
    forecasts = filter(None, (_forecast(port, ports, drifts, repaired_s, settings) for port in ports if drifts))
    times_s = [each.times_s[row] for each in series if len(each.times_s) for row in (0, -1)]
    return LinkHistory(
        baselines=tuple(each for port in ports for each in port.baselines.values()),
        drifts=drifts,
        forecast=min(forecasts, key=lambda each: each.earliest, default=None),
        repair=_repair_effect(ports, max(repairs)) if repairs else None,
        swap=swap,
        has_unnamed_swap=not all(each.is_named for each in swaps.values()),
        first_at=_moment(min(times_s)) if times_s else None,
        last_at=_moment(max(times_s)) if times_s else None,
    )


def changes_across(ports: Sequence[FittedPort], at: datetime, before_s: float = _AROUND_MOMENT_S) -> list[LevelChange]:
    """Compares each signal in the two days after a moment with the time before it, where both have enough readings."""
    changes = []
    for port in ports:
        offsets_s = port.times_s - at.timestamp()
        earlier, later = np.flatnonzero(offsets_s < 0), np.flatnonzero(offsets_s > 0)
        if min(len(earlier), len(later)) < LEAST_BLOCK_ROWS:
            continue
        earlier = earlier[-max(int(np.count_nonzero(offsets_s[earlier] >= -before_s)), LEAST_BLOCK_ROWS) :]
        later = later[: max(np.count_nonzero(offsets_s[later] <= _AROUND_MOMENT_S), LEAST_BLOCK_ROWS)]
        before, after = (median(port.fit.adjusted[:, rows]).round(3).tolist() for rows in (earlier, later))
        for row, each in port.baselines.items():
            if math.isfinite(before[row] + after[row]):
                figures = before[row], after[row], each.limit, each.level
                changes.append(LevelChange(each.side, each.signal, each.lane, *figures))
    return changes


def _repair_effect(ports: Sequence[FittedPort], at: datetime) -> WorkEffect | None:
    """What a repair did, by light if possible, else by BER. Only the last hours before count, as a fault may be new."""
    changes = changes_across(ports, at, before_s=0.0)
    for signals in (LIGHT_SIGNALS, (Signal.TX,), (Signal.BER,)):
        faulty = [
            each
            for each in changes
            if each.signal in signals and max(each.before, each.after) - each.usual >= RAMP_SHARE * each.limit
        ]
        if left := [each for each in faulty if not each.is_usual_after]:
            return WorkEffect(at, max(left, key=lambda each: each.after - each.usual), worked=False)
        if faulty:
            return WorkEffect(at, min(faulty, key=lambda each: each.change), worked=True)
    return None


def _across_swap(
    series: Sequence[PortSeries],
    settings: FabricSettings,
    repairs: Sequence[datetime],
    since: datetime | None,
    swaps: Swaps,
) -> tuple[WorkEffect | None, list[Drift]]:
    """What the last swap did, and the drifts that outlived it. Only the BER compares from one module to the next."""
    side = max(swaps, key=lambda each: swaps[each].time_s)
    swapped_s = swaps[side].time_s
    at, before = _moment(swapped_s), [each.until(swapped_s) for each in series]
    earlier = {end: swap for end, swap in last_swaps(before).items() if swap.time_s < swapped_s - _ONE_SWAP_S}
    ports = fit_ports([replace(each, start=Start()) for each in series], settings, [*repairs, at], since, swaps=earlier)
    changes = sorted(changes_across(ports, at, before_s=0.0), key=lambda each: _SIGNAL_PRIORITY.index(each.signal))
    old_ports = fit_ports([replace(each, start=Start()) for each in before], settings, repairs, since, swaps=earlier)
    drifts = (drift for port in old_ports for drift in _drifts(port, -np.inf))
    worse_by = {(each.baseline.side, each.baseline.signal, each.baseline.lane): each.change for each in drifts}
    faulty = [
        structs.replace(each, usual=each.before - worse_by[key])
        for each in changes
        if (key := (each.side, each.signal, each.lane)) in worse_by
    ]
    if not faulty:
        return next((WorkEffect(at, each, None, side) for each in changes if each.side is side), None), []
    level = max((each for each in faulty if each.signal is faulty[0].signal), key=lambda each: each.before - each.usual)
    is_new_laser = level.side is side and level.signal in (Signal.TX, Signal.BIAS)
    worked = is_new_laser or level.is_usual_after or (level.signal is not Signal.BER and level.is_halved)
    repaired_s = _seconds(max([*repairs, at]))
    lasting = (drift for port in ports for drift in _drifts(port, repaired_s) if drift.baseline.signal is Signal.BER)
    return WorkEffect(at, level, worked, side), list(lasting) if level.signal is Signal.BER and not worked else []


def _drifts(port: FittedPort, repaired_s: float) -> Iterator[Drift]:
    fit, times_s = port.fit, port.times_s
    if np.count_nonzero(times_s > repaired_s) < LEAST_BLOCK_ROWS:
        return
    ramp_limits = np.where(port.signals.steps_db > 0, fit.limit(), fit.limit(RAMP_SHARE))
    for row in np.flatnonzero(fit.change >= ramp_limits).tolist():
        if not (baseline := port.baselines.get(row)):
            continue
        changes = fit.adjusted[row] - baseline.level
        last = changes[changes == changes][-LEAST_BLOCK_ROWS:]
        # Two bad readings can carry the median of a short block, so there each of the last three must agree.
        latest = float(last.min() if len(times_s) - fit.block_starts[-1] < LEAST_ROWS else median(last))
        if latest < baseline.change / 2 - baseline.scatter and latest < ramp_limits[row]:
            continue
        ramp = _ramp(port, row, repaired_s)
        # A drift lasts while it stays over the lower limit, so that one at the higher limit does not come and go.
        blocks = fit.blocks[row] - baseline.level
        run = blocks[np.flatnonzero(np.append(True, blocks < ramp_limits[row]))[-1] :]
        onset = _onset(changes, min(baseline.change, baseline.limit) / 2)
        if baseline.signal is Signal.BER and _is_fading_burst(port.signals.values[row], onset):
            continue
        is_harmless = baseline.signal is Signal.BER and 10 ** (baseline.level + baseline.change) < HARMLESS_BER
        # Ageing is gradual. A step in bias is another module, or a change of its settings.
        is_step = baseline.signal is Signal.BIAS and not ramp and not _last_ramp(port, row, repaired_s)
        if ramp or (np.nanmax(run) >= baseline.limit and not is_harmless and not is_step):
            change = ramp.level - baseline.level if ramp else baseline.change
            yield Drift(baseline, _moment(times_s[onset]), round(change, 3), round(ramp.per_day, 5) if ramp else None)


def _is_fading_burst(log_bers: Floats, onset: int) -> bool:
    """Whether a rise is an old burst in a BER averaged since the counters were cleared: a jump, then a smooth fall."""
    read, since = (each[each == each] for each in (log_bers, log_bers[onset:]))
    if not len(since) or np.diff(read).max() < _LEAST_BURST_LOG_BER:
        return False
    steps = np.diff(since[since.argmax() :])
    is_smooth = len(steps) >= LEAST_BLOCK_ROWS and median(np.abs(steps)) <= _SMOOTH_LOG_BER
    return bool(is_smooth and (steps < 0).sum() > 2 * (steps > 0).sum())


def _onset(changes: Floats, threshold: float) -> int:
    """The row from which the changes are, on balance, furthest over the threshold."""
    excess = np.nan_to_num(np.clip(changes - threshold, -threshold, threshold))
    return len(changes) - 1 - int(np.argmax(np.cumsum(excess[::-1])))


def _ramp(port: FittedPort, row: int, repaired_s: float, rows: int | None = None) -> Ramp | None:
    fit, times_s = port.fit, port.times_s[:rows]
    if port.signals.steps_db[row] or times_s[-1] - times_s[0] < 2 * DAY_S:
        return None
    values = np.where(times_s > repaired_s, fit.adjusted[row, :rows], np.nan)
    return find_ramp(times_s, values, float(fit.scatter[row]), float(fit.wander[row]))


def _last_ramp(port: FittedPort, row: int, repaired_s: float) -> Ramp | None:
    """Finds the ramp that took a signal most of the way to where it has stopped rising."""
    level, change = port.fit.level[row], port.fit.change[row]
    ramp = _ramp(port, row, repaired_s, 1 + _onset(port.fit.adjusted[row] - level, 0.85 * change))
    return ramp if ramp and ramp.level - level > change / 2 else None


def _forecast(
    port: FittedPort, ports: Sequence[FittedPort], drifts: Sequence[Drift], repaired_s: float, settings: FabricSettings
) -> Forecast | None:
    """Forecasts errors from the pace at which light is lost, or else the BER rises, or else the far laser ages."""
    row = next((row for row, each in port.baselines.items() if (each.signal, each.lane) == (Signal.BER, 0)), None)
    if row is None:
        return None
    ber, ramp, at_s = port.baselines[row], _ramp(port, row, repaired_s), port.times_s[-1]
    causes = [each for each in drifts if _dims_receiver(each.baseline, ber.side)]
    lanes = {each.baseline.lane for each in causes}
    share = len(lanes) / max(*lanes, *(lane for _, lane in port.signals.names)) if lanes else 1.0
    receiver = Receiver(
        10**ber.level, 10 ** (ramp.level if ramp else ber.level + ber.change), settings.raw_ber_limit, share
    )
    fading = [each for each in causes if each.per_day and each.baseline.signal is not Signal.BIAS]
    ageing = [each for each in causes if each.baseline.signal is Signal.BIAS]
    if fading:
        worst = max(fading, key=lambda each: each.change)
        decline = receiver.by_light(worst.change, worst.per_day or 0.0)
    elif ramp and (causes or any(each.baseline is ber for each in drifts)):
        decline = receiver.by_ber(ramp.per_day)
    elif ageing:
        bias = max(ageing, key=lambda each: each.change).baseline
        laser, row = next((each, row) for each in ports for row, own in each.baselines.items() if own is bias)
        if not (wear := _ramp(laser, row, repaired_s) or _last_ramp(laser, row, repaired_s)):
            return None
        decline = receiver.by_bias(max(bias.change, bias.limit), wear.per_day)
        # A laser that has held steady for as long as it took to wear has stopped, and not topped out.
        if at_s - wear.at_s > decline.lost / decline.per_day * DAY_S:
            return None
    else:
        return None
    if decline.left / decline.per_day > HORIZON_DAYS or 10 ** (ber.level + ber.change) >= receiver.limit_ber:
        return None
    earliest, latest = (_moment(at_s + days * DAY_S) for days in decline.days_left())
    return Forecast(ber.side, _moment(at_s), receiver.ber, earliest, latest)


def _dims_receiver(baseline: LaneBaseline, receiver: Side) -> bool:
    """Whether a drift in this signal takes light from that receiver, or will."""
    return baseline.signal in (LIGHT_SIGNALS if baseline.side is receiver else (Signal.TX, Signal.BIAS))


def _seconds(at: datetime | None) -> float:
    return at.timestamp() if at else -np.inf


def _moment(time_s: float) -> datetime:
    return datetime.fromtimestamp(round(time_s), UTC)
