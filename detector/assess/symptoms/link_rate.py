"""A link that has retrained at a lower width or rate than it had, or that runs under its plan."""

import re
from datetime import datetime
from functools import lru_cache

from detector.assess.evidence.context import LinkContext
from detector.assess.evidence.lanes import optical_lane_count
from detector.assess.indication import Symptom
from detector.model.assessment import Condition
from detector.model.fabric_evidence import PortEvidence
from detector.model.port_health import LinkRate
from detector.model.reasons.audit import RateUnderPlan
from detector.model.reasons.symptoms import RateReduced

_SAME_RATE = 0.78
"""A rate within this share of another is the same: 8b/10b coding may add a fifth, and the next down is 5/7 at most."""
_NAMED_RATE = re.compile(r"(?<![\d.])(\d{1,4}(?:\.\d)?) ?([GT])|[EHNX]DR(\d{2,3})\b", re.IGNORECASE)


def find_reduced_rate(context: LinkContext) -> Symptom | None:
    """Finds a rate under the same source's earlier readings. A newer reading from any source can end it."""
    ports = [port for port in context.fabric.ports if port.health.rates]
    for port in (each for each in ports if len(each.health.rates) > 1):
        rate, best = port.health.rates[-1], _best_rate(port, context.fabric.rate_reference_at)
        if not best or _is_planned(context, rate):
            continue
        newer = (each.health.rates[-1] for each in ports if _read_at(each) > _read_at(port))
        if all(_is_lower(each, best) for each in newer):
            reason = RateReduced(rate.since, rate.gbps, rate.lanes, best.gbps, best.lanes)
            return Symptom(Condition.REDUCED_RATE, reason, rate.since, _read_at(port), awaits_samples=True)
    return None


def find_rate_under_plan(context: LinkContext) -> RateUnderPlan | None:
    """Finds a newest rate under that of the cable map's application, unless it was accepted as the reference."""
    link, ports = context.link, [port for port in context.fabric.ports if port.health.rates]
    if not ports or not link.application:
        return None
    newest, accepted_at = max(ports, key=_read_at), context.fabric.rate_reference_at
    rate = newest.health.rates[-1]
    plan = LinkRate(_planned_gbps(link.application), optical_lane_count(link, context.settings), rate.since)
    if not _is_lower(rate, plan) or (accepted_at and rate.since <= accepted_at):
        return None
    # The planes of one XDR cable are reported as several ports, each with its share of the rate.
    if sum((port.side, port.source) == (newest.side, newest.source) for port in ports) > 1:
        return None
    return RateUnderPlan(rate.gbps, rate.lanes, plan.gbps, plan.lanes)


def _best_rate(port: PortEvidence, reference_at: datetime | None) -> LinkRate | None:
    """The port's highest rate since the reference, if that is above the present one."""
    *earlier, present = port.health.rates
    held = (each for each in earlier if not (reference_at and each.until and each.until <= reference_at))
    higher = (each for each in held if _is_lower(present, each))
    return max(higher, key=lambda each: (each.gbps or 0.0, each.lanes or 0), default=None)


def _is_lower(rate: LinkRate, other: LinkRate) -> bool:
    """Whether `rate` is slower. Lanes count only where a speed is unknown, as half as many may run twice as fast."""
    if rate.gbps and other.gbps:
        return rate.gbps < other.gbps * _SAME_RATE
    return bool(rate.lanes and other.lanes and rate.lanes < other.lanes)


def _is_planned(context: LinkContext, rate: LinkRate) -> bool:
    """Whether the cable map's application, such as 200GBASE-SR2, is for this rate."""
    if not (planned_gbps := _planned_gbps(context.link.application)) or not rate.gbps:
        return False
    return min(planned_gbps, rate.gbps) >= max(planned_gbps, rate.gbps) * _SAME_RATE


@lru_cache
def _planned_gbps(application: str | None) -> float | None:
    named = _NAMED_RATE.search(application or "")
    return float(named[1] or named[3]) * (1000 if named[2] in ("T", "t") else 1) if named else None


def _read_at(port: PortEvidence) -> datetime:
    """When the port's rate was last read. It comes with the port's state, which some polls of the same source lack."""
    return max(port.state_at or port.seen_at, port.health.rates[-1].since)
