"""A link that is down, or that drops."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from detector.assessment import Cause, Condition, Confidence, State
from detector.fabric.bursts import window_share
from detector.fabric.case import Case
from detector.fabric.evidence import UP_KINDS
from detector.fabric.excuses import Excuse, Why, unexcused
from detector.fabric.health import Burst
from detector.fabric.opinion import Opinion, Weight
from detector.fabric.symptoms import Symptom, counted_bursts, counted_until
from detector.links import Side
from detector.wording import counted

_ONE_ROUND = timedelta(seconds=90)
"""A source that still says `up` this soon after another said `down` has only not been polled since."""
_ONE_DROP = timedelta(seconds=2)
"""The driver and the network manager each log the same drop."""


@dataclass(frozen=True)
class Outage:
    side: Side
    since: datetime
    seen_at: datetime
    was_up: bool
    has_worked: bool
    """Perhaps only before its first sample."""
    is_disputed: bool
    """Another source last said that the link is up."""


def find_outage(case: Case) -> Outage | None:
    ups = [port.seen_at for port in case.fabric.ports if port.health.up]
    downs = [
        (port.health.down_since, port.seen_at, port.side)
        for port in case.fabric.ports
        if port.health.down_since and all(up_at <= port.seen_at + _ONE_ROUND for up_at in ups)
    ]
    logged = [
        each
        for each in case.fabric.events
        if each.names_port and each.event.kind in ("link_down", *UP_KINDS) and each.event.at > case.now - case.window
    ]
    # Lines that were given one time by `--at` have no order, and then the link counts as back.
    last = max(logged, key=lambda each: (each.event.at, each.event.kind in UP_KINDS), default=None)
    if last and last.event.kind == "link_down" and all(port.seen_at < last.event.at for port in case.fabric.ports):
        downs.append((last.event.at, last.event.at, last.side))
    if not downs:
        return None
    since, _, side = min(downs)
    was_up = bool(logged) or any(port.health.was_up or port.health.total_drops for port in case.fabric.ports)
    has_worked = was_up or any(port.health.dropped_unseen for port in case.fabric.ports)
    return Outage(side, since, max(seen_at for _, seen_at, _ in downs), was_up, has_worked, bool(ups))


def excuse_outage(case: Case, outage: Outage, excuses: Sequence[Excuse]) -> Opinion | None:
    """None once the link has stayed down with nothing to explain it."""
    went_down = f"The link went down at {case.time(outage.since)}"
    for excuse in (each for each in excuses if each.covers(outage.since)):
        if excuse.why is Why.MAINTENANCE and case.now < excuse.end:
            reason = f"{went_down}, in a maintenance window that ends at {case.time(excuse.end)}."
            return _pending(State.UNKNOWN, reason, excuse.end, (Condition.PORT_DOWN,) * outage.has_worked)
        if excuse.why is Why.RESTART and excuse.side:
            device = case.device(excuse.side)
            if case.now < (back_by := outage.since + timedelta(seconds=case.settings.reboot_s)):
                return _pending(State.UNKNOWN, f"{went_down} with {device}, which seems to be restarting.", back_by)
            if not _is_running(case, excuse.side, outage):
                return Opinion(
                    state=State.DOWN,
                    weight=Weight.EXPLAINED_IMPACT,
                    cause=Cause.NOT_OPTICAL,
                    confidence=Confidence.MEDIUM,
                    reasons=(f"{went_down} with {device} itself, which has not come back.",),
                    action=f"Check that {device} has power and is running.",
                    since=outage.since,
                )
    if case.now < (stays_at := outage.since + timedelta(seconds=case.settings.down_after_s)):
        return _pending(State.WATCH, f"{went_down}.", stays_at)
    return None


def _pending(state: State, reason: str, until: datetime, conditions: tuple[Condition, ...] = ()) -> Opinion:
    return Opinion(
        state=state,
        weight=Weight.TREND,
        conditions=conditions,
        reasons=(reason,),
        look_again_at=until,
        awaits_samples=True,
    )


def _is_running(case: Case, side: Side, outage: Outage) -> bool:
    back = outage.since + _ONE_ROUND
    booted = (
        each.side is side and each.event.kind == "boot" and each.event.at > outage.since for each in case.fabric.events
    )
    neighbours = (port for each in case.fabric.neighbours if each.side is side for port in (*each.own, *each.far))
    return (
        any(booted)
        or any(port.seen_at > back for port in case.fabric.at(side))
        or any(port.health.up and port.seen_at > back for port in neighbours)
    )


def down_symptom(case: Case, outage: Outage) -> Symptom:
    port, since = case.port(outage.side), case.time(outage.since)
    sentence = (
        f"{port} has been down since {since}"
        if outage.was_up
        else f"{port} has been down since its first sample, at {since}"
    )
    pulled = [
        each.side for each in case.fabric.ports if (at := each.health.unplugged_at) and at >= outage.since - _ONE_ROUND
    ]
    pulled += [
        each.side
        for each in case.fabric.events
        if each.names_port and each.event.kind == "module_unplugged" and each.event.at >= outage.since - _ONE_ROUND
    ]
    if pulled:
        sentence += f", when the module was pulled from {case.port(pulled[0])}"
    return Symptom(condition=Condition.PORT_DOWN, sentence=sentence, since=outage.since, seen_at=outage.seen_at)


def find_drops(case: Case, excuses: Sequence[Excuse]) -> list[Burst]:
    """Both ends and every source count the same drops, so the one that saw most speaks for the link."""
    views = [[burst for burst in counted_bursts(case, port, excuses) if burst.drops] for port in case.fabric.ports]
    views += [unexcused(_logged_drops(case, side), excuses, case.now) for side in Side]
    return max(views, key=lambda bursts: sum(burst.drops for burst in bursts))


def _logged_drops(case: Case, side: Side) -> list[Burst]:
    bursts: list[Burst] = []
    for each in case.fabric.events:
        at = each.event.at
        is_drop = each.side is side and each.names_port and each.event.kind == "link_down"
        if is_drop and at > case.now - case.window and not (bursts and at - bursts[-1].end < _ONE_DROP):
            bursts.append(Burst(at, at, drops=1))
    return bursts


def is_flapping(case: Case, drops: Sequence[Burst]) -> bool:
    return sum(burst.drops * window_share(burst, case.settings) for burst in drops) > case.settings.flap_limit


def drop_symptom(case: Case, drops: Sequence[Burst]) -> Symptom:
    count, since = sum(burst.drops for burst in drops), drops[0].end
    when = f"at {case.time(since)}" if count == 1 else f"{counted(count, 'time')} since {case.time(drops[0].start)}"
    return Symptom(
        condition=Condition.FLAPPING,
        sentence=f"The link dropped {when}" if count == 1 else f"The link has dropped {when}",
        since=since,
        seen_at=max([drops[-1].end, *(counted_until(case, port) for port in case.fabric.ports)]),
        bursts=tuple(drops),
    )
