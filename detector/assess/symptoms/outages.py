"""A link that is down."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from detector.assess.evidence.context import SIDES, LinkContext, SuppressionKind
from detector.assess.evidence.suppressions import ONE_ROUND
from detector.assess.indication import Indication, Symptom
from detector.model.actions import Action, ActionKind
from detector.model.assessment import Cause, Condition, Confidence, State
from detector.model.fabric_evidence import UP_KINDS
from detector.model.links import Medium, Side
from detector.model.reasons.causes import DevicesSilent
from detector.model.reasons.notes import WentDown
from detector.model.reasons.symptoms import PortDown
from detector.ports.gauges import is_dark


def find_outage(context: LinkContext) -> Symptom | None:
    """The link's outage, if any. Only evidence that it is up ends one: not time passing, nor a poll with no state."""
    ports = context.fabric.ports
    ups = [at for port in ports if (at := port.up_at)]
    downs = [
        (port.health.down_since, port.seen_at, port.side)
        for port in ports
        if port.health.down_since and all(up_at <= (port.state_at or port.seen_at) + ONE_ROUND for up_at in ups)
    ]
    if not ups and context.link.medium is Medium.FIBER:
        downs += _dark_from_the_start(context)
    # Another source last said that the link is up, or only a log says that it is down.
    is_disputed = bool(ups) or not downs
    if logged := context.logged("link_down", *UP_KINDS):
        # Lines that were given one time by `--at` have no order, and then the link counts as back.
        last = max(logged, key=lambda each: (each.event.at, each.event.kind in UP_KINDS))
        if last.event.kind == "link_down" and all(up_at < last.event.at for up_at in ups):
            downs.append((last.event.at, last.event.at, last.side))
    if not downs:
        return None
    since, _, side = min(downs)
    pulls = [(port.side, port.health.unplugged_at) for port in ports]
    pulls += ((each.side, each.event.at) for each in context.logged("module_unplugged"))
    unplugged = next((context.port(end) for end, at in pulls if at and at >= since - ONE_ROUND), None)
    was_up = bool(logged) or any(port.health.was_up or port.health.total_drops for port in ports)
    return Symptom(
        Condition.PORT_DOWN,
        PortDown(context.port(side), since, was_up, unplugged),
        since,
        seen_at=max(seen_at for _, seen_at, _ in downs),
        has_worked=was_up or any(port.health.dropped_unseen for port in ports),
        awaits_samples=is_disputed,
    )


def _dark_from_the_start(context: LinkContext) -> list[tuple[datetime, datetime, Side]]:
    """Lists receivers that have never had light, from sources that give no state. They count as down.

    A module that cannot measure light reads dark too, so any evidence of a working link comes first.
    """
    read = [(port, rx) for port in context.fabric.ports if (rx := port.health.rx)]
    return [
        (rx.reference_at, port.seen_at, port.side)
        for port, rx in read
        if port.health.up is None and is_dark(rx)
        if all(is_dark(light) or other.seen_at < port.seen_at for other, light in read if other.side is port.side)
    ]


def suppress_outage(context: LinkContext, outage: Symptom) -> Indication | None:
    """What to report instead of an outage that is too new, or that maintenance or a restart explains."""

    def pending(state: State, reason: WentDown, until: datetime, *conditions: Condition) -> Indication:
        return Indication(state, reason, conditions=conditions, look_again_at=until, awaits_samples=True)

    since = outage.since
    suppressions = [each for each in context.suppressions if each.covers(since)]
    for each in suppressions:
        if each.kind is SuppressionKind.MAINTENANCE and context.now < each.end:
            reason = WentDown(since, maintenance_ends_at=each.end)
            return pending(State.UNKNOWN, reason, each.end, *outage.conditions)
    if restarted := [side for side in SIDES if any(each.side is side for each in suppressions)]:
        if context.now < (back_by := since + context.restart_time):
            reason = WentDown(since, restarting_device=context.device(restarted[0]))
            return pending(State.UNKNOWN, reason, back_by)
        if silent := [side for side in restarted if not _has_run_since(context, side, since)]:
            return _not_back(context, outage, silent)
    if context.now < (stays_at := since + timedelta(seconds=context.settings.down_after_s)):
        return pending(State.WATCH, WentDown(since), stays_at)
    return None


def _has_run_since(context: LinkContext, side: Side, moment: datetime) -> bool:
    fabric, back = context.fabric, moment + ONE_ROUND
    neighbours = (port for each in fabric.neighbours if each.side is side for port in (*each.own, *each.far))
    return (
        any(each.side is side and each.event.kind == "boot" and each.event.at > moment for each in fabric.events)
        or any(port.seen_at > back for port in fabric.at(side))
        or any(port.health.up and port.seen_at > back for port in neighbours)
    )


def _not_back(context: LinkContext, outage: Symptom, sides: Sequence[Side]) -> Indication:
    """Reports devices that have not come back. If they were never polled, a cut through all their links looks alike."""
    fabric, devices = context.fabric, tuple(map(context.device, sides))
    heard = {port.side for port in fabric.ports} | {event.side for event in fabric.events}
    is_polled = any(side in heard for side in sides) or any(
        each.own and each.side in sides for each in fabric.neighbours
    )
    reason = DevicesSilent(devices, outage.since, is_polled)
    action = Action(ActionKind.CHECK_DEVICES if is_polled else ActionKind.CHECK_DEVICES_AND_CABLING, devices=devices)
    cause = (Cause.NOT_OPTICAL, Confidence.MEDIUM) if is_polled else (Cause.UNDETERMINED, Confidence.LOW)
    return Indication(State.DOWN, reason, action, outage.conditions, *cause, since=outage.since)
