"""Times when a link may drop without being at fault: maintenance, a technician at work, or a device that restarts."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from detector.assess.evidence.context import SIDES, LinkContext, Suppression, SuppressionKind
from detector.assess.evidence.restarts import DROPS_A_RESTART, ONE_ROUND, TOGETHER, unlogged_restarts
from detector.model.fabric_evidence import UP_KINDS
from detector.model.port_health import Burst
from detector.ports.bursts import ERRORS_A_RESTART, ERRORS_A_TRAINING

_AT_WORK = timedelta(minutes=15)
"""A re-test takes 2-3 minutes a connection."""
_DRIVERS_LOAD = timedelta(minutes=5)
_DROPS_A_VISIT = 2
_A_MOMENT = timedelta(seconds=1)
"""An interval between polls that only touches a training holds none of its errors."""


def find_suppressions(context: LinkContext) -> list[Suppression]:
    fabric, restart = context.fabric, context.restart_time
    around = {"boot": (restart, _DRIVERS_LOAD), "shutdown": (TOGETHER, restart)}
    restarts = [
        (each.event.at - span[0], each.event.at + span[1], each.side)
        for each in fabric.events
        if (span := around.get(each.event.kind))
    ]
    for side in SIDES:
        restarts += ((start - TOGETHER, end + restart, side) for start, end in unlogged_restarts(context, side))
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
        most_drops = _DROPS_A_VISIT if suppression.kind is SuppressionKind.WORK else DROPS_A_RESTART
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
