"""What is wrong with a link from its first reading on.

Jobs have lived with such a fault for some time, so it never pages. It opens a ticket where the module, the tool or the
plan states it. Where it is only inferred, the link is watched.
"""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from msgspec.structs import replace

from detector.assess.evidence.context import SIDES, LinkContext
from detector.assess.indication import Indication, Symptom, blame
from detector.assess.rules.diagnosis import cable_at_fault, clean_all_connectors
from detector.assess.rules.levels import level_faults
from detector.assess.symptoms.link_rate import find_rate_under_plan
from detector.model.assessment import Cause, Condition, Confidence, State
from detector.model.links import Side
from detector.model.reasons import Reason
from detector.model.reasons.audit import BadSignalIntegrity, LaserOff, LifetimeDrops, NoLight, PastModuleLimit
from detector.model.reasons.causes import NoFreshTrace
from detector.model.reasons.symptoms import RawBerHigh
from detector.model.samples import Counter
from detector.ports.bursts import KEPT_FOR

_LEAST_DROPS = 20
"""Bringing up a host, with its firmware and its restarts, can drop a link a dozen times in a day."""
_DARK = (NoLight, LaserOff)
_STATED = (*_DARK, PastModuleLimit)


def audit_indications(context: LinkContext, seen: Sequence[Symptom]) -> Iterator[Indication]:
    """Audits a link that is not down. It leaves out what one of the `seen` symptoms reports already."""
    conditions, ports = [each.condition for each in seen], context.fabric.ports
    for side in SIDES if context.has_light else ():
        yield from _levels(context, side, seen)
    advised = {
        port.side for port in ports if port.sample and "bad signal integrity" in (port.sample.advice or "").lower()
    }
    for side in sorted(advised):
        yield _unplaced(context, BadSignalIntegrity(context.port(side)), side, is_stated=True)
    if Condition.REDUCED_RATE not in conditions and (slow := find_rate_under_plan(context)):
        yield _unplaced(context, slow, Side.A, is_stated=True)
    if Condition.FLAPPING not in conditions and (drops := _lifetime_drops(context)):
        yield drops
    yield from _stated_bers(context, seen)


def with_audited_cause(context: LinkContext, symptom: Symptom, diagnosis: Indication) -> Indication:
    """The levels explain a symptom that no trace and no change explains. Only darkness explains a link that is down."""
    if diagnosis.cause is not Cause.UNDETERMINED or not isinstance(diagnosis.cause_reason, NoFreshTrace):
        return diagnosis
    fitting = [
        replace(fault, is_hint=False)
        for side in symptom.receivers
        for fault in level_faults(context, side)
        if fault.cause is not Cause.UNDETERMINED
        and (symptom.condition is not Condition.PORT_DOWN or isinstance(fault.cause_reason, _DARK))
    ]
    return min(fitting, key=lambda each: each.cause is not Cause.TRANSCEIVER, default=diagnosis)


def _levels(context: LinkContext, side: Side, seen: Sequence[Symptom]) -> Iterator[Indication]:
    # A link cannot work with all of its lanes dark, so such a module does not measure light.
    faults = [
        each for each in level_faults(context, side) if not isinstance(why := each.cause_reason, _DARK) or why.lanes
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


def _unplaced(context: LinkContext, reason: Reason, side: Side, is_stated: bool) -> Indication:
    found = cable_at_fault(context) or blame(Cause.UNDETERMINED, Confidence.LOW, clean_all_connectors(context, side))
    return _graded(replace(found, reason=reason, cause_reason=None, confidence=Confidence.LOW, is_hint=True), is_stated)


def _stated_bers(context: LinkContext, seen: Sequence[Symptom]) -> Iterator[Indication]:
    """A BER that is stated and not counted may be a mean over weeks, so it is a ticket at most."""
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
            else _unplaced(context, reason, side, ber >= limit)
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
            found = _unplaced(context, reason, port.side, is_stated=False)
            return replace(found, look_again_at=ends_at, awaits_samples=context.now >= ends_at)
    return None
