"""A gauge's levels by lane, and the ways in which light and raw BER alike are held against a baseline."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from operator import attrgetter
from statistics import median
from typing import Literal

from msgspec import Struct

from detector.drift.start import first_light
from detector.model.drift import LaneBaseline, Signal
from detector.model.fabric_evidence import LevelsAtRepair, PortEvidence
from detector.model.links import Side
from detector.model.port_health import DARK_DBM, Gauge, Levels
from detector.model.power_units import stated_values
from detector.model.samples import PowerUnit
from detector.ports.gauges import falls_db, is_dark

Way = Literal["rx", "tx"]
WAYS: tuple[Way, ...] = ("rx", "tx")

PAST_ONE_STEP_DB = 1.5
"""Readings in whole dBm step by 1 dB for the slightest move across a boundary, so only a second step shows a fall."""
_NOISE_IF_DBM = 0.35
"""A smaller change in a value of unknown unit may be a monitor's noise in dBm, whatever it would be in milliwatts."""


class Reading(Struct, frozen=True, gc=False):
    """One source's Rx or Tx at one end, in dBm."""

    port: PortEvidence
    way: Way
    gauge: Gauge
    at: datetime

    @property
    def unit_is_assumed(self) -> bool:
        return self.port.health.power_unit is PowerUnit.ASSUMED_MW

    @property
    def first_levels(self) -> Levels:
        return first_light(self.port, attrgetter(self.way))

    def falls_db(self, before: Levels) -> dict[int, float]:
        """Each lane's fall from `before`. A change that the readings cannot resolve is 0."""
        levels = self.gauge.levels
        if not any((falls := falls_db(before, levels)).values()):
            return falls
        if self.unit_is_assumed:
            if_dbm = self.falls_if_dbm(before)
            return {lane: fall if abs(if_dbm[lane]) >= _NOISE_IF_DBM else 0.0 for lane, fall in falls.items()}
        if _is_coarse(before, levels) or _is_coarse(levels, before):
            return {lane: fall if abs(fall) >= PAST_ONE_STEP_DB else 0.0 for lane, fall in falls.items()}
        return falls

    def falls_if_dbm(self, before: Levels) -> dict[int, float]:
        return falls_db(stated_values(before), stated_values(self.gauge.levels))

    def around_repair(self, repairs: Iterable[LevelsAtRepair], at: datetime) -> tuple[Levels, Levels]:
        """Its levels when that repair was recorded, and once it was lit again."""
        port = self.port
        own = (each for each in repairs if (each.at, each.side, each.source) == (at, port.side, port.source))
        rows = (row for each in own for row in (each.before, *each.after))
        gauges = (getattr(row, self.way) for row in rows if row and row.power_unit is port.health.power_unit)
        lit = [gauge for gauge in gauges if gauge and not is_dark(gauge)]
        before = next((gauge.levels for gauge in lit if gauge.moved_at <= at), ())
        return before, next((gauge.levels for gauge in lit if gauge.moved_at > at), before)


def newest(ports: Iterable[PortEvidence], side: Side, way: Way) -> Reading | None:
    found = None
    for port in ports:
        if port.side is side and (gauge := getattr(port.health, way)):
            at = port.light_at or port.seen_at
            found = found if found and found.at >= at else Reading(port, way, gauge, at)
    return found


def lit_lanes(levels: Sequence[float | None]) -> dict[int, float]:
    return {lane: dbm for lane, dbm in enumerate(levels, 1) if dbm is not None and dbm > DARK_DBM}


def is_whole(levels: Levels) -> bool:
    return not any(dbm % 1 for dbm in lit_lanes(levels).values())


def _is_coarse(levels: Levels, other: Levels) -> bool:
    """Whether `levels` are whole dBm, and `other` is too or has the decimals that a newer mlxlink prints."""
    return is_whole(levels) and (is_whole(other) or len({dbm % 1 for dbm in lit_lanes(other).values()} - {0}) > 2)


def lanes_past(changes_db: Mapping[int, float], limit_db: float) -> tuple[int, ...]:
    return tuple([lane for lane, change_db in changes_db.items() if change_db >= limit_db])


def sibling_gaps_db(levels_db: Mapping[int, float], digits: int) -> dict[int, float]:
    """By lane, how far it is under the median of the others."""
    others = {lane: [db for each, db in levels_db.items() if each != lane] for lane in levels_db}
    return {lane: round(median(others[lane]) - own_db, digits) for lane, own_db in levels_db.items() if others[lane]}


def is_single_reading(gauge: Gauge, read_at: datetime | None) -> bool:
    """Whether the gauge left its reference only with the newest reading."""
    return read_at is not None and (gauge.low_since or gauge.moved_at) >= read_at


def beyond_scatter(falls: dict[int, float], usual: Mapping[int, LaneBaseline], limit_db: float) -> dict[int, float]:
    """Sets to 0 each fall that is within its lane's scatter, where that scatter is more than the limit."""
    if not usual:
        return falls
    own_db = {lane: each.limit * (10 if each.signal is Signal.BER else 1) for lane, each in usual.items()}
    return {lane: 0.0 if max(limit_db, abs(fall)) < own_db.get(lane, 0.0) else fall for lane, fall in falls.items()}


def baseline_levels(learned: Mapping[int, float], first: Levels) -> Levels:
    """Each lane's learned level, or its first reading until there is enough to learn from."""
    if not learned:
        return first
    by_lane = dict(enumerate(first, 1)) | dict(learned)
    return tuple(by_lane.get(lane) for lane in range(1, max(by_lane) + 1))
