"""What one reading of light and bias shows with no history: against the module's limits, its lanes and the budget."""

from collections.abc import Iterator, Sequence
from operator import itemgetter

from msgspec import Struct
from msgspec.structs import replace

from detector.assess.evidence import readings
from detector.assess.evidence.context import LinkContext
from detector.assess.evidence.lanes import optical_lane_count
from detector.assess.indication import Indication, blame
from detector.assess.rules.diagnosis import clean_all_connectors
from detector.model.actions import Action, ActionKind
from detector.model.assessment import Cause, Confidence
from detector.model.links import Medium, Side
from detector.model.reasons import Reason
from detector.model.reasons.audit import LaserOff, LossPastBudget, NoLight, PastModuleLimit, WeakLane
from detector.model.reasons.base import ModuleQuantity
from detector.model.samples import PowerUnit

_LARGEST_BUDGET_DB = 4.0
"""For a link with no known budget: that of FR4, the largest of the optics that are usual inside one building."""


class _Lanes(Struct, frozen=True, gc=False):
    """The lanes in use of the newest Rx or Tx at one end."""

    reading: readings.Reading
    lit: dict[int, float]
    never_lit: tuple[int, ...]
    """One that has gone dark is a fall, and is judged against its reference."""
    is_accepted: bool
    """Someone has taken these levels as the reference, after which only a fall from them counts."""


def level_faults(context: LinkContext, receiver: Side) -> list[Indication]:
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
    """Holds the lit lanes' values against the limits that the module last stated to any source."""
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
