"""Times when a link may drop without being at fault: maintenance, a technician at work, or a device that restarts.

A restart that no log line announced is inferred from how the device's links dropped together.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from detector.assess.evidence.context import SIDES, LinkContext, Suppression, SuppressionKind
from detector.model.fabric_evidence import UP_KINDS, Neighbour, PortEvidence
from detector.model.links import Side
from detector.model.port_health import Burst
from detector.ports.bursts import ERRORS_A_RESTART, ERRORS_A_TRAINING

_AT_WORK = timedelta(minutes=15)
"""How long before and after recorded work a technician may have the link unplugged. A connection takes 2-3 minutes."""
_DRIVERS_LOAD = timedelta(minutes=5)
_DROPS_A_VISIT = 2
_A_MOMENT = timedelta(seconds=1)
"""Trimmed from a training's ends, since an interval between polls that only touches it holds none of its errors."""
TOGETHER = timedelta(minutes=2)
"""Events this close count as simultaneous, since two ends are polled at different moments, by different clocks."""
ONE_ROUND = timedelta(seconds=90)
"""Polls this close together may belong to one round, so the later one shows nothing that came after the earlier."""
_DROPS_A_RESTART = 3
"""The most drops that one restart explains. Firmware, the kernel and the driver may each bring a port up."""
_RESTARTS_A_WINDOW = 2
"""The most restarts to infer in one error window. Links that drop together more often are flapping together."""
_LEAST_NEIGHBOURS = 3
"""How many of a device's other links must drop too before a restart is inferred, where the device went on reporting."""
_DROPPED_PER_STEADY = 2
"""A restart is inferred only if this many of the device's links dropped for each that stayed up.

A far end that restarted at the same time may come back with no count of the drop, and so look steady.
"""

Interval = tuple[datetime, datetime]


def find_suppressions(context: LinkContext) -> list[Suppression]:
    fabric, restart = context.fabric, context.restart_time
    around = {"boot": (restart, _DRIVERS_LOAD), "shutdown": (TOGETHER, restart)}
    restarts = [
        (each.event.at - span[0], each.event.at + span[1], each.side)
        for each in fabric.events
        if (span := around.get(each.event.kind))
    ]
    for side in SIDES:
        restarts += ((start - TOGETHER, end + restart, side) for start, end in _unlogged_restarts(context, side))
    suppressions = [Suppression(SuppressionKind.MAINTENANCE, each.starts_at, each.ends_at) for each in fabric.windows]
    suppressions += (Suppression(SuppressionKind.RESTART, *each) for each in restarts)
    # A link that is judged as of a past time has later re-tests among its evidence.
    unplugged = (retest.at for retest in context.optical.retests if retest.is_mated_anew)
    visits = {at for at in (*unplugged, *context.work_times) if at <= context.now}
    suppressions += [Suppression(SuppressionKind.WORK, at - _AT_WORK, at + _AT_WORK) for at in sorted(visits)]
    return suppressions + _trainings(context, visits)


def _trainings(context: LinkContext, visits: Collection[datetime]) -> list[Suppression]:
    """When the link was training, by either end's polls, the logs or a repair. Both ends count errors then."""
    spans = {(each.event.at - ONE_ROUND, each.event.at + ONE_ROUND) for each in context.logged(*UP_KINDS)}
    for port in context.fabric.ports:
        for burst in (burst for burst in port.health.all_bursts if burst.drops):
            # Where no state says that it is back, the link may train in the poll after the one that counted its drop.
            next_poll = min(burst.end - burst.start, _AT_WORK) * (port.health.up is None)
            spans.add((burst.start, burst.end + next_poll))
        spans.update(filter(None, [port.health.came_up]))
    trainings = []
    for start, end in sorted(spans):
        is_visit = any(start - _AT_WORK <= at <= end + _AT_WORK for at in visits)
        most_errors = ERRORS_A_TRAINING * (_DROPS_A_VISIT if is_visit else 1)
        until = end + ONE_ROUND if is_visit else end - _A_MOMENT
        trainings.append(Suppression(SuppressionKind.TRAINING, start + _A_MOMENT, until, most_errors=most_errors))
    for at in context.work_times:
        trainings.append(Suppression(SuppressionKind.TRAINING, at, at + _AT_WORK, most_errors=ERRORS_A_TRAINING))
    return trainings


def unsuppressed(context: LinkContext, bursts: Sequence[Burst]) -> list[Burst]:
    """The bursts that nothing explains. Errors go with their drop, unless they outlast a technician's visit."""
    suppressed: set[Burst] = set()
    undropped: set[Burst] = set()
    for suppression in context.suppressions:
        met = [burst for burst in bursts if burst.start <= suppression.end and burst.end >= suppression.start]
        if suppression.kind is SuppressionKind.TRAINING:
            errors = [burst for burst in met if not burst.drops]
            if all(map(_is_training, errors)) and sum(burst.errors for burst in errors) <= suppression.most_errors:
                suppressed.update(errors)
            continue
        if suppression.kind is SuppressionKind.MAINTENANCE:
            start, end = suppression.start - _AT_WORK, suppression.end + _AT_WORK
            inside = (each for each in met if start <= each.start and each.end <= end)
            suppressed.update(burst for burst in inside if burst.drops or context.now >= suppression.end)
        most_drops = _DROPS_A_VISIT if suppression.kind is SuppressionKind.WORK else _DROPS_A_RESTART
        if sum(burst.drops for burst in met) <= most_drops:
            # After a restart, the link trains some polls later than it dropped.
            for each in met:
                if each.drops or (suppression.kind is SuppressionKind.RESTART and _is_training(each)):
                    (undropped if _outlasts(each, suppression) else suppressed).add(each)
    return [replace(burst, drops=0) if burst in undropped else burst for burst in bursts if burst not in suppressed]


def _outlasts(burst: Burst, suppression: Suppression) -> bool:
    outside = max(suppression.start - burst.start, burst.end - suppression.end)
    return suppression.kind is SuppressionKind.WORK and outside > TOGETHER and not _is_training(burst)


def _is_training(burst: Burst) -> bool:
    return burst.errors <= ERRORS_A_RESTART and not burst.raw_ber and not burst.effective_ber


def _unlogged_restarts(context: LinkContext, side: Side) -> Iterator[Interval]:
    """Yields the polls on either side of each drop that a restart of the device at that end explains."""
    own, ports = context.fabric.at(side), context.fabric.ports
    resets = [at for port in own for at in port.health.resets]
    drops = {(burst.start, burst.end) for port in ports for burst in port.health.all_bursts if burst.drops}
    drops |= {(since, since) for port in ports if (since := port.health.down_since)}
    for start, end in sorted(drops):
        was_reset = any(start - TOGETHER <= at <= end + context.restart_time for at in resets)
        if was_reset or (not _keeps_dropping(context, end) and _device_restarted(context, side, (start, end))):
            yield start, end


def _keeps_dropping(context: LinkContext, until: datetime) -> bool:
    counts = (
        sum(burst.drops for burst in port.health.all_bursts if until - context.window < burst.end <= until)
        for port in context.fabric.ports
    )
    return max(counts) > _DROPS_A_RESTART * _RESTARTS_A_WINDOW


def _device_restarted(context: LinkContext, side: Side, drop: Interval) -> bool:
    """Whether the device at that end restarted. A cut trunk drops its links too, but then it goes on reporting."""
    start, end = drop
    is_outage = any(port.health.down_since == end for port in context.fabric.ports)
    own, neighbours = context.fabric.at(side), [each for each in context.fabric.neighbours if each.side is side]
    has_counted = _dropped_in(own, drop)
    was_running = has_counted and (not is_outage or any(port.seen_at > end + ONE_ROUND for port in own))
    fallen, steady = _dropped_and_steady(neighbours, drop, is_outage, was_running, has_counted or not own)
    if (steady and was_running) or len(fallen) < _DROPPED_PER_STEADY * steady:
        return False
    reports = [*own, *(port for each in fallen for port in each.own)]
    if not reports:
        return len(fallen) >= (1 if is_outage else _DROPPED_PER_STEADY)
    last_heard = max(port.seen_at for port in reports)
    has_gone_silent = is_outage and last_heard <= end + ONE_ROUND
    if not fallen:
        is_outlived = any(port.seen_at > max(last_heard, end) for port in context.fabric.at(side.other))
        return has_gone_silent and is_outlived and (start - last_heard).total_seconds() < context.settings.stale_after_s
    if has_gone_silent or not _dropped_in(own or reports, drop):
        return True
    # No one trunk can take links that run through several, so this is the device's driver.
    trunks = {context.link.trunk, *(each.trunk for each in fallen)} - {None}
    return len(fallen) >= _LEAST_NEIGHBOURS and not steady and len(trunks) > 1


def _dropped_and_steady(
    neighbours: Sequence[Neighbour], drop: Interval, is_outage: bool, was_running: bool, trusts_device: bool
) -> tuple[list[Neighbour], int]:
    """The device's other links that dropped too, and the number that stayed up. It stops once too many stayed up.

    A link that was not polled since counts as neither, unless the device kept running and would have counted its drop.
    A device that did not count this drop may have reset its counters, so only the far ends' reports are then used.
    """
    fallen, steady, end = [], 0, drop[1]
    most_steady = 0 if was_running else len(neighbours) // (_DROPPED_PER_STEADY + 1)
    for each in neighbours:
        ports = each.own + each.far
        if _dropped_in(ports, drop) or (is_outage and any(_was_down_at(port, end) for port in ports)):
            fallen.append(each)
        elif any(
            port.health.up is not False and (was_running or port.seen_at >= end)
            for port in (ports if trusts_device else each.far)
        ):
            steady += 1
            if steady > most_steady:
                break
    return fallen, steady


def _was_down_at(port: PortEvidence, moment: datetime) -> bool:
    health = port.health
    if health.down_since and health.down_since <= moment:
        return health.was_up
    # A port that comes back up is given that time as its last error.
    back_at = health.last_error_at
    return bool(back_at and back_at > moment) and any(each.drops and each.start <= moment for each in health.all_bursts)


def _dropped_in(ports: Iterable[PortEvidence], drop: Interval) -> bool:
    earliest, latest = drop[0] - TOGETHER, drop[1] + TOGETHER
    for port in ports:
        health = port.health
        if health.down_since and earliest <= health.down_since <= latest:
            return True
        for burst in reversed(health.all_bursts):
            if burst.end < earliest:
                break
            if burst.drops and burst.start <= latest:
                return True
    return False
