"""How far a port's readings may wander, and for how long, before a sample is an event again."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import numpy as np

from detector.model import columns
from detector.model.columns import NO_LEVEL, PER_UNIT, Integers
from detector.model.fabric_settings import FabricSettings
from detector.model.port_health import DARK_DBM, Gauge
from detector.model.samples import PortSample
from detector.model.series import Floats
from detector.ports import bit_errors, fec
from detector.ports.bit_errors import BER_CLEARS_AT, quiet_ber, shows_traffic
from detector.ports.bursts import KEPT_FOR
from detector.ports.gauges import LIGHT_STEPS, QUALITY_STEPS, QUIETEST_BER, Steps, step_db
from detector.ports.modules import USUAL_ALARM_C, alarm_levels
from detector.ports.track import PortTrack

JudgedPorts = Sequence[tuple[PortTrack, PortSample]]
"""Ports with the samples that were just applied to them."""
WIDE, CLOSE = range(2)
"""The first axis of each band: the wide one holds for most polls, and the close one on the half hour."""

_FOREVER = datetime(9999, 1, 1, tzinfo=UTC)
_FAR_LEVEL = 1000.0
"""Beyond any light, bias or temperature."""
_ROUNDING_DB = 0.11
"""A lane's quality is rounded to a tenth of a decibel."""


def quiet_until(track: PortTrack, sample: PortSample, settings: FabricSettings) -> datetime:
    """The time until which samples within the port's bands would change only the times in its track."""
    health, at = track.health, track.seen_at
    is_uncounted = track.counted_at != at and (track.counted_at or sample.counters)
    is_inferred = sample.up is None and (shows_traffic(sample) or (health.up and track.state_at == at))
    is_troubled = track.unsaved or health.overheating or health.marginal_fec_since or (track.alarms and track.alarms[2])
    is_ber_high = sample.raw_ber is not None and max(sample.raw_ber, health.raw_ber or 0.0) >= quiet_ber(settings)
    if is_uncounted or is_inferred or is_troubled or is_ber_high or track.latest:
        return at
    ends = [_FOREVER]
    if health.bursts:
        ends.append(health.bursts[-1].end + timedelta(seconds=settings.error_window_s))
    elif health.earlier_bursts:
        ends.append(health.earlier_bursts[-1].end + KEPT_FOR)
    if track.fec and len(sample.fec_bins) in fec.WHOLE_HISTOGRAMS:
        ends.append(at if health.up is False else track.fec.at + fec.SPAN)
    return min(ends)


def level_bands(ports: JudgedPorts, levels: Integers, settings: FabricSettings) -> tuple[Integers, Integers]:
    """For each of these ports, the lowest and the highest light, bias and temperature that are not an event."""
    least, most = (np.full((2, *levels.shape), sign * _FAR_LEVEL) for sign in (-1, 1))
    most[..., columns.MODULE_C] = [sample.module_alarm_c or USUAL_ALARM_C for _, sample in ports]
    most[..., columns.STATED_BER] = math.log10(quiet_ber(settings)) * columns.PER_DECADE / PER_UNIT
    if lanes := levels[:, columns.RX].shape[1]:
        alarms = np.array([alarm_levels(sample) for _, sample in ports], float)
        has_errors = np.array([[bool(track.health.bursts)] for track, _ in ports])
        gauges = zip(*[(track.health.rx, track.health.tx, None) for track, _ in ports], strict=True)
        for kind, own, alarm in zip((columns.RX, columns.TX, columns.BIAS), gauges, alarms.swapaxes(0, 1), strict=True):
            level, steps_db = _levels_and_steps(own, lanes, LIGHT_STEPS)
            steps_db, is_dark = np.where(has_errors, steps_db[CLOSE], steps_db), level <= DARK_DBM
            low, high = np.where(is_dark, np.nan, level - steps_db), np.where(is_dark, DARK_DBM, level + steps_db)
            least[..., kind] = np.fmax(np.fmax(low, alarm[:, :1]), -_FAR_LEVEL)
            most[..., kind] = np.fmin(np.fmin(high, alarm[:, 1:]), _FAR_LEVEL)
    lowest, highest = ((each * PER_UNIT).round().astype(np.int32) for each in (least, most))
    return np.where(levels == NO_LEVEL, NO_LEVEL, lowest + 1), highest - 1


def rate_bands(ports: JudgedPorts, counts: Floats, settings: FabricSettings) -> tuple[Floats, Floats]:
    """The lowest and the highest error rates that are not an event. On a lane with no level yet, any rate is one."""
    least, most = (np.full((2, *counts.shape), sign * np.inf) for sign in (-1, 1))
    most[..., bit_errors.RAW] = quiet_ber(settings)
    most[..., bit_errors.EFFECTIVE] = min(settings.effective_ber_limit, settings.unretried_ber_limit) * BER_CLEARS_AT
    gauges = [
        None if (track.health.raw_ber or 0) >= settings.raw_ber_warning or track.awaits_swap_rates else gauge
        for track, _ in ports
        for gauge in [track.health.lane_quality]
    ]
    level, steps_db = _levels_and_steps(gauges, max(counts.shape[1] - bit_errors.FIRST_LANE, 1), QUALITY_STEPS)
    low, high = (10 ** ((sign * (steps_db - _ROUNDING_DB) - level) / 10) for sign in (-1, 1))
    low, high = np.where(low > QUIETEST_BER, low, 0), np.fmax(high, -np.inf)
    # Where no lane was measured, the port as a whole stands in as its only one.
    lanes = bit_errors.lanes_in_use(counts)
    whole, (row, lane) = np.flatnonzero(lanes == 0), np.nonzero(np.arange(level.shape[1]) < lanes[:, None])
    least[:, whole, bit_errors.RAW] = low[:, whole, 0]
    most[:, whole, bit_errors.RAW] = np.minimum(high[:, whole, 0], quiet_ber(settings))
    least[:, row, bit_errors.FIRST_LANE + lane] = low[:, row, lane] / lanes[row]
    most[:, row, bit_errors.FIRST_LANE + lane] = high[:, row, lane] / lanes[row]
    down = [row for row, (track, _) in enumerate(ports) if track.health.up is False]
    least[:, down], most[:, down] = -np.inf, np.inf
    return least, most


def _levels_and_steps(gauges: Sequence[Gauge | None], lanes: int, steps: Steps) -> tuple[Floats, Floats]:
    """By port and lane, each level or NaN. By band and port, the change that moves it."""
    unread = (None,) * lanes
    levels = np.array([(gauge.levels + unread)[:lanes] if gauge else unread for gauge in gauges], float)
    close_db = [step_db(gauge, steps, is_close_look=True) if gauge else 0 for gauge in gauges]
    return levels, np.array([[steps.large_db] * len(gauges), close_db])[..., None]
