"""What is wrong with a link from its first reading on.

Jobs have lived with such a fault for some time, so it never pages. It opens a ticket where the module, the tool or the
plan states it. Where it is only inferred, the link is watched.
"""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from operator import itemgetter

from msgspec import Struct
from msgspec.structs import replace

from detector.assess.evidence import readings
from detector.assess.evidence.context import SIDES, LinkContext
from detector.assess.evidence.lanes import optical_lane_count
from detector.assess.indication import Indication, Symptom, blame
from detector.assess.rules.diagnosis import cable_at_fault, clean_all_connectors
from detector.assess.symptoms.link_rate import find_rate_under_plan
from detector.model.actions import Action, ActionKind
from detector.model.assessment import Cause, Condition, Confidence, State
from detector.model.links import Medium, Side
from detector.model.reasons import Reason
from detector.model.reasons.audit import (
    BadSignalIntegrity,
    LaserOff,
    LifetimeDrops,
    LossPastBudget,
    NoLight,
    PastModuleLimit,
    WeakLane,
)
from detector.model.reasons.base import ModuleQuantity
from detector.model.reasons.causes import NoFreshTrace
from detector.model.reasons.symptoms import RawBerHigh
from detector.model.samples import Counter, PowerUnit
from detector.ports.bursts import KEPT_FOR

_LEAST_DROPS = 20
"""The fewest lifetime drops to report. Bringing up a host, with firmware and restarts, can cause a dozen in a day."""
_DARK = (NoLight, LaserOff)
_STATED = (*_DARK, PastModuleLimit)
_LARGEST_BUDGET_DB = 4.0
"""The budget to assume where none is known: FR4's, the largest of the optics that are usual inside one building."""


def audit_indications(context: LinkContext, seen: Sequence[Symptom]) -> Iterator[Indication]:
    """Audits a link that is not down. It leaves out what one of the `seen` symptoms reports already."""
    conditions, ports = [each.condition for each in seen], context.fabric.ports
    for side in SIDES if context.has_light else ():
        yield from _levels(context, side, seen)
    advised = {
        port.side for port in ports if port.sample and "bad signal integrity" in (port.sample.advice or "").lower()
    }
    for side in sorted(advised):
        yield _unlocated_fault(context, BadSignalIntegrity(context.port(side)), side, is_stated=True)
    if Condition.REDUCED_RATE not in conditions and (slow := find_rate_under_plan(context)):
        yield _unlocated_fault(context, slow, Side.A, is_stated=True)
    if Condition.FLAPPING not in conditions and (drops := _lifetime_drops(context)):
        yield drops
    yield from _stated_bers(context, seen)


def with_audited_cause(context: LinkContext, symptom: Symptom, diagnosis: Indication) -> Indication:
    """Takes an undetermined symptom's cause from a fault in the light levels. Only darkness explains an outage."""
    if diagnosis.cause is not Cause.UNDETERMINED or not isinstance(diagnosis.cause_reason, NoFreshTrace):
        return diagnosis
    fitting = [
        replace(fault, is_hint=False)
        for side in symptom.receivers
        for fault in _level_faults(context, side)
        if fault.cause is not Cause.UNDETERMINED
        and (symptom.condition is not Condition.PORT_DOWN or isinstance(fault.cause_reason, _DARK))
    ]
    return min(fitting, key=lambda each: each.cause is not Cause.TRANSCEIVER, default=diagnosis)


def _levels(context: LinkContext, side: Side, seen: Sequence[Symptom]) -> Iterator[Indication]:
    # A link cannot work with all of its lanes dark, so such a module does not measure light.
    faults = [
        each for each in _level_faults(context, side) if not isinstance(why := each.cause_reason, _DARK) or why.lanes
    ]
    stated = [each for each in faults if isinstance(each.cause_reason, _STATED)]
    if any(each.condition is Condition.FALLING_LIGHT and each.receiver is side for each in seen):
        # The fall has its own diagnosis and its own ticket.
        yield from (Indication(reason=each.cause_reason) for each in stated)
        return
    for fault in stated or faults[:1]:
        # The other faults of this direction may know where the light went.
        cause = next((each for each in faults if each.cause is not Cause.UNDETERMINED), fault)
        yield _graded(replace(cause, reason=fault.cause_reason), is_stated=bool(stated))


def _graded(found: Indication, is_stated: bool) -> Indication:
    if is_stated:
        return replace(found, state=State.DEGRADED, conditions=(Condition.OUT_OF_SPEC,))
    return replace(found, state=State.WATCH, is_hint=True, needs_retest=False)


def _unlocated_fault(context: LinkContext, reason: Reason, side: Side, is_stated: bool) -> Indication:
    found = cable_at_fault(context) or blame(Cause.UNDETERMINED, Confidence.LOW, clean_all_connectors(context, side))
    return _graded(replace(found, reason=reason, cause_reason=None, confidence=Confidence.LOW, is_hint=True), is_stated)


def _stated_bers(context: LinkContext, seen: Sequence[Symptom]) -> Iterator[Indication]:
    """Reports a high BER that a tool states. It may be a mean over weeks, so it opens a ticket at most."""
    limit = context.settings.raw_ber_limit
    warning = min(context.settings.raw_ber_warning, limit)
    high = [
        port for port in context.fabric.ports if not port.health.lane_quality and (port.health.raw_ber or 0) >= warning
    ]
    for side in sorted({port.side for port in high}):
        ber = max(port.health.raw_ber or 0.0 for port in high if port.side is side)
        reason = RawBerHigh(context.device(side), context.port(side), (), ber, warning)
        # A symptom at this receiver has its own diagnosis.
        is_seen = any(each.receiver is side for each in seen)
        yield (
            _graded(Indication(reason=reason), ber >= limit)
            if is_seen
            else _unlocated_fault(context, reason, side, ber >= limit)
        )


def _lifetime_drops(context: LinkContext) -> Indication | None:
    """Drops from before the first sample, faster than the daily limit. Work on the link or a quiet week ends it."""
    for port in context.fabric.ports:
        if not port.sample or (age_s := port.sample.counters_age_s) is None or port.health.reset_at:
            continue
        drops = port.sample.counters.get(Counter.LINK_DOWNED, 0) - port.health.total_drops
        age, ends_at = timedelta(seconds=age_s), (port.first_at or port.seen_at) + KEPT_FOR
        if drops < _LEAST_DROPS or drops <= context.settings.daily_flap_limit * (age / timedelta(days=1)):
            continue
        worked_at = filter(None, (*context.work_times, context.fabric.rate_reference_at))
        if port.seen_at < ends_at and all(port.seen_at - at >= age for at in worked_at):
            reason = LifetimeDrops(context.port(port.side), drops, age_s)
            found = _unlocated_fault(context, reason, port.side, is_stated=False)
            return replace(found, look_again_at=ends_at, awaits_samples=context.now >= ends_at)
    return None


class _Lanes(Struct, frozen=True, gc=False):
    """The lanes in use of the newest Rx or Tx at one end."""

    reading: readings.Reading
    lit: dict[int, float]
    never_lit: tuple[int, ...]
    """The lanes that were dark from the start. One that has gone dark is a fall, judged against its reference."""
    is_accepted: bool
    """Someone has taken these levels as the reference, after which only a fall from them counts."""


def _level_faults(context: LinkContext, receiver: Side) -> list[Indication]:
    """Audits the light that goes to one end. The sender's faults come first, since they explain the receiver's."""
    rx, tx = _lanes(context, receiver, "rx"), _lanes(context, receiver.other, "tx")
    faults: list[Indication] = []
    if tx:
        faults += (replace(each, since=tx.reading.gauge.moved_at) for each in _sender_faults(context, tx))
    if rx:
        is_paired = tx and abs((rx.reading.at - tx.reading.at).total_seconds()) < context.settings.stale_after_s
        found = _receiver_faults(context, rx, tx if is_paired else None)
        faults += (replace(each, since=rx.reading.gauge.moved_at) for each in found)
    if context.link.medium is Medium.FIBER:
        return faults
    reseat = context.unplug(ActionKind.RESEAT_CABLE)
    return [replace(each, cause=Cause.TRANSCEIVER, action=reseat, is_hint=False, needs_retest=False) for each in faults]


def _sender_faults(context: LinkContext, tx: _Lanes) -> Iterator[Indication]:
    side, sample = tx.reading.port.side, tx.reading.port.sample

    def fault(reason: Reason, confidence: Confidence) -> Indication:
        return blame(Cause.TRANSCEIVER, confidence, context.unplug(ActionKind.REPLACE_MODULE, side), reason)

    if tx.never_lit and tx.lit:
        yield fault(LaserOff(context.port(side), tx.never_lit), Confidence.HIGH)
    # A module that has no power neither sends nor receives, and neither does the far end of one that is switched off.
    elif tx.never_lit and any(
        each and each.lit for each in (_lanes(context, side, "rx"), _lanes(context, side.other, "tx"))
    ):
        name = context.port(side)
        yield blame(Cause.TRANSCEIVER, Confidence.HIGH, Action(ActionKind.ENABLE_PORT, name), LaserOff(name, ()))
    if sample and (past := _past_limit(context, tx, "tx", sample.tx_dbm)):
        yield fault(past, Confidence.HIGH)
    # A module that does not measure bias reports 0 for a laser that is lit.
    if sample and (past := _past_limit(context, tx, "bias", [ma or None for ma in sample.bias_ma])):
        yield fault(past, Confidence.MEDIUM)
    if gaps := _weak_lanes(context, tx):
        yield fault(WeakLane(context.port(side), "tx", tuple(gaps), max(gaps.values())), Confidence.MEDIUM)


def _receiver_faults(context: LinkContext, rx: _Lanes, tx: _Lanes | None) -> Iterator[Indication]:
    side, sample, sent = rx.reading.port.side, rx.reading.port.sample, tx.lit if tx else {}
    name, budget_db = context.port(side), context.link.budget_db or _LARGEST_BUDGET_DB
    losses = {lane: round(sent[lane] - dbm, 1) for lane, dbm in rx.lit.items() if lane in sent}

    def fault(reason: Reason, is_lost_on_the_way: bool) -> Indication:
        cause = (Cause.FIBER, Confidence.MEDIUM) if is_lost_on_the_way else (Cause.UNDETERMINED, Confidence.LOW)
        if isinstance(reason, PastModuleLimit) and not reason.is_low:
            return blame(*cause, Action(ActionKind.CHECK_OPTICS_MATCH, name), reason)
        # It is only a hint, since a trace that has placed a fault knows better.
        return blame(*cause, clean_all_connectors(context, side), reason, needs_retest=True, is_hint=True)

    if dark := tuple(lane for lane in rx.never_lit if lane in sent or not tx):
        yield fault(NoLight(name, dark if rx.lit else (), far_end_sends=bool(tx)), bool(tx))
    if sample and (past := _past_limit(context, rx, "rx", sample.rx_dbm)):
        yield fault(past, any(losses.get(lane, 0.0) > budget_db for lane in past.lanes))
    if gaps := _weak_lanes(context, rx):
        sent_gaps = readings.sibling_gaps_db(sent, 1)
        # A lane that is weak mostly because its laser is weak has lost little on the way.
        is_lost = any(lane in sent_gaps and sent_gaps[lane] < gap_db / 2 for lane, gap_db in gaps.items())
        yield fault(WeakLane(name, "rx", tuple(gaps), max(gaps.values())), is_lost)
    allowed_db = budget_db + context.settings.power_tolerance_db
    if not rx.is_accepted and (over := {lane: loss_db for lane, loss_db in losses.items() if loss_db > allowed_db}):
        yield fault(LossPastBudget(name, tuple(over), max(over.values()), context.link.budget_db), True)


def _lanes(context: LinkContext, side: Side, way: readings.Way) -> _Lanes | None:
    ports = [port for port in context.fabric.ports if port.health.power_unit is not PowerUnit.ASSUMED_MW]
    if not (reading := readings.newest(ports, side, way)):
        return None
    gauge, accepted_at = reading.gauge, context.fabric.rate_reference_at
    lit = readings.lit_lanes(gauge.levels)
    dark = [lane for lane, dbm in enumerate(gauge.levels, 1) if dbm is not None and lane not in lit]
    if dark and lit:
        dark = [
            lane for lane in dark if lane in _lanes_in_use([*lit], optical_lane_count(context.link, context.settings))
        ]
    never_lit = tuple([lane for lane in dark if gauge.reference[lane - 1 : lane] in ((), (None,))])
    return _Lanes(reading, lit, never_lit, accepted_at is not None and gauge.reference_at <= accepted_at)


def _lanes_in_use(lit: Sequence[int], planned: int | None) -> range:
    """A link runs on an aligned block of 1, 2, 4 or 8 lanes, and a module may list dark ones around that.

    >>> list(_lanes_in_use([3, 4], None)), list(_lanes_in_use([1, 2, 4], None))
    ([3, 4], [1, 2, 3, 4])
    """
    size = planned or 1
    while (block := (lit[0] - 1) // size) != (lit[-1] - 1) // size:
        size *= 2
    return range(block * size + 1, (block + 1) * size + 1)


def _past_limit(
    context: LinkContext, lanes: _Lanes, quantity: ModuleQuantity, values: Sequence[float | None]
) -> PastModuleLimit | None:
    """Finds the lit lanes whose values are past the limits that the module last stated to any source."""
    side = lanes.reading.port.side
    stated = [(port.seen_at, own) for port in context.fabric.at(side) if (own := port.sample and port.sample.limits)]
    if not stated:
        return None
    limits = max(stated, key=itemgetter(0))[1]
    low, high = {
        "rx": (limits.rx_low_dbm, limits.rx_high_dbm),
        "tx": (limits.tx_low_dbm, limits.tx_high_dbm),
        "bias": (limits.bias_low_ma, limits.bias_high_ma),
    }[quantity]
    lit = {lane: value for lane, value in enumerate(values, 1) if lane in lanes.lit and value is not None}
    if low is not None and high is not None and low >= high:
        return None
    if low is not None and (past := tuple(lane for lane, value in lit.items() if value <= low)):
        return PastModuleLimit(context.port(side), quantity, past, min(lit.values()), low, is_low=True)
    if high is not None and (past := tuple(lane for lane, value in lit.items() if value >= high)):
        return PastModuleLimit(context.port(side), quantity, past, max(lit.values()), high, is_low=False)
    return None


def _weak_lanes(context: LinkContext, lanes: _Lanes) -> dict[int, float]:
    dbm, limit_db = lanes.lit, context.settings.weak_lane_db
    if lanes.is_accepted or not dbm or round(max(dbm.values()) - min(dbm.values()), 1) < limit_db:
        return {}
    return {lane: gap for lane, gap in readings.sibling_gaps_db(dbm, 1).items() if gap >= limit_db}
