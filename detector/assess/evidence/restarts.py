"""Restarts that no log line announced, inferred from how a device's links dropped together."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from detector.assess.evidence.context import LinkContext
from detector.model.fabric_evidence import Neighbour, PortEvidence
from detector.model.links import Side

TOGETHER = timedelta(minutes=2)
"""Two ends are polled at different moments, by different clocks."""
ONE_ROUND = timedelta(seconds=90)
"""Polls this close together may belong to one round, so the later one shows nothing that came after the earlier."""
DROPS_A_RESTART = 3
"""Firmware, the kernel and the driver may each bring a port up."""
_RESTARTS_A_WINDOW = 2
"""Links that keep dropping together are flapping together."""
_CROWD = 3
"""Neighbours that must drop too, where the device went on reporting."""
_DROPPED_PER_STEADY = 2
"""A far end that restarted at the same time may come back with no count of the drop, and so look steady."""

Interval = tuple[datetime, datetime]


def unlogged_restarts(context: LinkContext, side: Side) -> Iterator[Interval]:
    """Yields the polls on either side of each drop that a restart of the device at that end explains."""
    own, ports = context.fabric.at(side), context.fabric.ports
    resets = [at for port in own for at in port.health.resets]
    drops = {(burst.start, burst.end) for port in ports for burst in port.health.all_bursts if burst.drops}
    drops |= {(since, since) for port in ports if (since := port.health.down_since)}
    for start, end in sorted(drops):
        was_reset = any(start - TOGETHER <= at <= end + context.restart_time for at in resets)
        if was_reset or (not _keeps_dropping(context, end) and _device_fell(context, side, (start, end))):
            yield start, end


def _keeps_dropping(context: LinkContext, until: datetime) -> bool:
    counts = (
        sum(burst.drops for burst in port.health.all_bursts if until - context.window < burst.end <= until)
        for port in context.fabric.ports
    )
    return max(counts) > DROPS_A_RESTART * _RESTARTS_A_WINDOW


def _device_fell(context: LinkContext, side: Side, drop: Interval) -> bool:
    """Whether the device at that end restarted. A cut trunk drops its links too, but then it goes on reporting."""
    start, end = drop
    is_outage = any(port.health.down_since == end for port in context.fabric.ports)
    own, neighbours = context.fabric.at(side), [each for each in context.fabric.neighbours if each.side is side]
    has_counted = _dropped_in(own, drop)
    was_running = has_counted and (not is_outage or any(port.seen_at > end + ONE_ROUND for port in own))
    fallen, steady = _split(neighbours, drop, is_outage, was_running, has_counted or not own)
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
    return len(fallen) >= _CROWD and not steady and len(trunks) > 1


def _split(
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
