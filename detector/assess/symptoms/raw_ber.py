"""A raw BER that drifts at one receiver, and the lanes that have the most errors."""

from msgspec import Struct

from detector.assess.evidence import readings
from detector.assess.evidence.context import LinkContext
from detector.assess.evidence.lanes import optical_lanes
from detector.assess.indication import Symptom
from detector.drift.signals import HARMLESS_BER
from detector.drift.start import first_quality
from detector.model.assessment import Condition
from detector.model.drift import Signal
from detector.model.fabric_evidence import PortEvidence
from detector.model.links import Side
from detector.model.port_health import Gauge
from detector.model.reasons.symptoms import MarginalFec, RawBerHigh, RawBerRise, SymptomReason
from detector.ports.gauges import ber_of, falls_db, quality_db

_HARMLESS_DB = quality_db(HARMLESS_BER)
_STANDS_OUT_DB = 20.0
"""How much worse than the others a lane must be to be named. Healthy lanes of one port differ tenfold and more."""


class LaneBer(Struct, frozen=True, gc=False):
    """The raw BER of each host lane at one end, from the source that gives the most detail."""

    port: PortEvidence
    gauge: Gauge
    rises_db: dict[int, float] = {}
    """The rise of each lane that has risen enough to report."""
    is_unconfirmed: bool = False
    """Whether only the newest reading has left the learned baseline, so that the next must confirm it."""


def read_lane_ber(context: LinkContext, side: Side) -> LaneBer | None:
    read = [(port, own) for port in context.fabric.at(side) if (own := port.health.lane_quality) and own.levels]
    if len(read) > 1:
        # A source's only reading is the mean since the counters were cleared, which hides a recent rise.
        read = [each for each in read if each[0].first_at != each[0].seen_at] or read
        read = [
            max(read, key=lambda each: (not context.is_stale(each[0].seen_at), len(each[1].levels), each[0].seen_at))
        ]
    if not read:
        return None
    port, gauge = read[0]
    levels = first_quality(port, context.fabric)
    if usual := context.history.learned.by_lane(side, port.source, Signal.BER):
        if readings.is_single_reading(gauge, port.seen_at):
            return LaneBer(port, gauge, is_unconfirmed=True)
        # Lane 0 is the whole port, as is a gauge of one level.
        whole = usual.pop(0, None)
        usual = {1: whole} if whole and len(gauge.levels) == 1 else usual
        levels = readings.baseline_levels({lane: quality_db(10**each.level) for lane, each in usual.items()}, levels)
    if levels == gauge.levels:
        return LaneBer(port, gauge)
    limit_db = _rise_limit_db(context)
    falls = readings.beyond_scatter(falls_db(levels, gauge.levels), usual, limit_db)
    risen = (lane for lane in readings.lanes_past(falls, limit_db) if (gauge.levels[lane - 1] or 0.0) <= _HARMLESS_DB)
    return LaneBer(port, gauge, {lane: falls[lane] for lane in risen})


def _rise_limit_db(context: LinkContext) -> float:
    return quality_db(1 / context.settings.raw_ber_rise)


def worst_lanes(context: LinkContext, ber: LaneBer | None) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The lanes whose BER rose, or else one far worse than the rest: first as host lanes, then as optical lanes."""
    if not ber or len(ber.gauge.levels) < 2:
        return (), ()
    levels = {lane: level for lane, level in enumerate(ber.gauge.levels, 1) if level is not None}
    gaps_db = readings.sibling_gaps_db(levels, 2)
    worst = sorted(gaps_db, key=levels.__getitem__)[:1]
    standing_out = (lane for lane in worst if gaps_db[lane] >= _STANDS_OUT_DB and levels[lane] <= _HARMLESS_DB)
    lanes = tuple(ber.rises_db or standing_out)
    return lanes, optical_lanes(context.link, context.settings, lanes, of=len(ber.gauge.levels))


def find_ber_drift(context: LinkContext, side: Side) -> Symptom | None:
    return _learned_drift(context, side) or _sudden_drift(context, side) or _marginal_fec(context, side)


def _learned_drift(context: LinkContext, side: Side) -> Symptom | None:
    if not (drifts := context.history.learned.drifting(side, Signal.BER)):
        return None
    worst = max(drifts, key=lambda each: (each.baseline.lane > 0, each.change))
    lanes, since = (
        tuple(each.baseline.lane for each in drifts if each.baseline.lane),
        min(each.since for each in drifts),
    )
    bers = 10 ** (worst.baseline.level + worst.change), 10**worst.baseline.level
    days = round(1 / worst.per_day, 2) if worst.per_day else None
    reason = RawBerRise(context.device(side), context.port(side), lanes, since, *bers, days_per_decade=days)
    return Symptom(Condition.RAW_BER_DRIFT, reason, since, context.history.learned.last_at or since, side, lanes)


def _sudden_drift(context: LinkContext, side: Side) -> Symptom | None:
    ber, warning = read_lane_ber(context, side), context.settings.raw_ber_warning
    if not ber or not (ber.rises_db or (ber.port.health.raw_ber or 0.0) >= warning):
        return None
    port, gauge, (lanes, optical) = ber.port, ber.gauge, worst_lanes(context, ber)
    since, where = gauge.low_since or gauge.moved_at, (context.device(side), context.port(side), lanes)
    reason: SymptomReason = RawBerHigh(*where, port.health.raw_ber or 0.0, warning)
    if worst := max(ber.rises_db, key=ber.rises_db.__getitem__, default=None):
        now_db, swapped = gauge.levels[worst - 1] or 0.0, context.swapped_port
        since_swap_db = falls_db(port.health.swap_quality if swapped is port else (), gauge.levels)
        predates_swap = swapped is not None and since_swap_db.get(worst, 0.0) < _rise_limit_db(context)
        reason = RawBerRise(*where, since, ber_of(now_db), ber_of(now_db + ber.rises_db[worst]), predates_swap)
    return Symptom(Condition.RAW_BER_DRIFT, reason, since, port.seen_at, side, optical)


def _marginal_fec(context: LinkContext, side: Side) -> Symptom | None:
    for port in context.fabric.ports:
        if (since := port.health.marginal_fec_since) and port.side is side:
            reason = MarginalFec(context.port(side), since)
            return Symptom(Condition.RAW_BER_DRIFT, reason, since, port.counted_at or port.seen_at, side)
    return None
