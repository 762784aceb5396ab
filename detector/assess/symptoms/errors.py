"""Errors and drops that were counted or logged: those that go on, and the episodes that are over."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta

from detector.assess.evidence.context import SIDES, LinkContext
from detector.assess.evidence.suppressions import unsuppressed
from detector.assess.indication import Symptom
from detector.assess.symptoms.raw_ber import read_lane_ber, worst_lanes
from detector.model.assessment import Condition, Episode
from detector.model.fabric_evidence import PortEvidence
from detector.model.links import Side
from detector.model.port_health import Burst
from detector.model.reasons.symptoms import LinkDrops, ReceiveErrors
from detector.ports.bursts import KEPT_FOR, has_errors, past_limit, window_share, within_window

_ONE_DROP = timedelta(seconds=2)
"""Lines this close together are one drop, since the driver and the network manager each log it."""
_UPTIME = re.compile(r"\[ *\d+\.\d{6}\]")


def find_errors(context: LinkContext, side: Side) -> Symptom | None:
    """One end's errors, if they are past the limit. Sources count the same errors, so the highest count is used."""
    views = [
        (port, bursts)
        for port in context.fabric.at(side)
        if past_limit(bursts := list(filter(has_errors, _counted(context, port))), context.settings)
    ]
    if not views:
        return None
    port, bursts = max(views, key=lambda view: (sum(burst.errors for burst in view[1]), view[1][-1].end))
    began = port.health.errors_since
    since = began if began and began < port.health.bursts[0].end else bursts[0].end
    first, (lanes, optical_lanes) = bursts[0], worst_lanes(context, read_lane_ber(context, side))
    follows_gap = first.start != since and (first.end - first.start).total_seconds() > context.settings.stale_after_s
    reason = ReceiveErrors(
        context.device(side),
        context.port(side),
        lanes,
        since,
        errors=sum(burst.errors for burst in bursts),
        effective_ber=max(burst.effective_ber for burst in bursts),
        raw_ber=max(burst.raw_ber for burst in bursts),
        counted_from=first.start if follows_gap else None,
        window_s=context.settings.error_window_s if since < first.start else None,
    )
    return Symptom(Condition.ERRORS, reason, since, _counted_until(context, port), side, optical_lanes, tuple(bursts))


def errors_per_hour(context: LinkContext, symptoms: Sequence[Symptom]) -> float:
    """The worse end's rate. It counts from when the errors began or, under the limit, over the whole error window."""
    rates = [
        sum(burst.errors for burst in each.bursts) / max((each.seen_at - each.bursts[0].start).total_seconds(), 1.0)
        for each in symptoms
        if each.condition is Condition.ERRORS
    ] or [
        sum(burst.errors for burst in _counted(context, port)) / context.settings.error_window_s
        for port in context.fabric.ports
        if port.health.bursts
    ]
    return round(max(rates) * 3600, 2) if rates else 0.0


def find_drops(context: LinkContext) -> tuple[Symptom | None, bool]:
    """Returns the unexplained drops, and whether they are so many that the link is flapping.

    They are those of the longest period that has too many, or else of the error window.
    Both ends and every source count the same drops, so the one that counted most is used.
    """
    views = [(port.health.all_bursts, _counted_until(context, port)) for port in context.fabric.ports]
    views += ((_logged_drops(context, side), context.now) for side in SIDES)
    kept = [(unsuppressed(context, bursts), until) for bursts, until in views]
    for period, limit in flap_limits(context):
        recent = [[each for each in bursts if each.drops and each.end > until - period] for bursts, until in kept]
        counts = [sum(each.drops * (period / max(each.end - each.start, period)) for each in own) for own in recent]
        drops = recent[counts.index(max(counts))]
        if is_flapping := max(counts) > limit:
            break
    if not drops:
        return None, False
    count, since = sum(burst.drops for burst in drops), drops[0].end
    reason = LinkDrops(count, since if count == 1 else drops[0].start)
    seen_at = max([drops[-1].end, *(_counted_until(context, port) for port in context.fabric.ports)])
    return Symptom(Condition.FLAPPING, reason, since, seen_at, bursts=tuple(drops)), is_flapping


def flap_limits(context: LinkContext) -> list[tuple[timedelta, int]]:
    """The drops that each period may have, longest first. No period is allowed fewer than a shorter one."""
    settings = context.settings
    daily = max(settings.daily_flap_limit, settings.flap_limit)
    weekly = max(settings.weekly_flap_limit, daily)
    return [(KEPT_FOR, weekly), (timedelta(days=1), daily), (context.window, settings.flap_limit)]


def _counted(context: LinkContext, port: PortEvidence) -> list[Burst]:
    """The unexplained bursts in the error window. It ends at the last sample, as silence does not show errors ended."""
    return unsuppressed(context, within_window(port.health.bursts, _counted_until(context, port), context.settings))


def _counted_until(context: LinkContext, port: PortEvidence) -> datetime:
    """When this end's error counters were last read. A sample of light levels alone does not read them."""
    counting = [port, *(each for each in context.fabric.at(port.side) if each.health.has_counters)]
    return max(each.counted_at or each.seen_at for each in counting)


def _logged_drops(context: LinkContext, side: Side) -> tuple[Burst, ...]:
    bursts: list[Burst] = []
    undated: set[str] = set()
    for event in (each.event for each in context.logged("link_down") if each.side is side):
        # dmesg dates its lines from boot, so the same one gets another time whenever it is sent again.
        if event.at_is_assumed and _UPTIME.search(event.line):
            if event.line in undated:
                continue
            undated.add(event.line)
        if event.at > context.now - KEPT_FOR and not (bursts and event.at - bursts[-1].end < _ONE_DROP):
            bursts.append(Burst(event.at, event.at, drops=1))
    return tuple(bursts)


def past_episodes(context: LinkContext) -> tuple[Episode, ...]:
    """Lists trouble that is over, oldest first, since a backlog or an outage of the monitor may have hidden it.

    One that a repair followed is left out, since someone knew of it, and so is filled-in history.
    """
    if not (ports := [port for port in context.fabric.ports if port.health.earlier_bursts]):
        return ()
    settings, found = context.settings, []

    def is_flapping(bursts: list[Burst]) -> bool:
        return sum(burst.drops * window_share(burst, settings) for burst in bursts) > settings.flap_limit

    for port in ports:
        bursts, until = unsuppressed(context, port.health.all_bursts), _counted_until(context, port)
        for condition, own, is_trouble in (
            (Condition.ERRORS, list(filter(has_errors, bursts)), lambda window: past_limit(window, settings)),
            (Condition.FLAPPING, [each for each in bursts if each.drops], is_flapping),
        ):
            for run in _ended_runs(context, own, is_trouble, until):
                errors, drops = sum(each.errors for each in run), sum(each.drops for each in run)
                if not port.is_backfilled(run[-1].end):
                    found.append(Episode(condition, run[0].end, run[-1].end, errors, drops))
    repaired_at = max(context.work_times, default=None)
    return _merged([each for each in found if not repaired_at or repaired_at < each.since])


def _ended_runs(
    context: LinkContext, bursts: Sequence[Burst], is_trouble: Callable[[list[Burst]], bool], until: datetime
) -> Iterator[list[Burst]]:
    """Each run of bursts that put an error window past its limit, leaving out a run that still goes on at `until`."""
    run: list[Burst] = []
    for index, burst in enumerate(bursts):
        if is_trouble(window := within_window(bursts[: index + 1], burst.end, context.settings)):
            if run and run[-1] not in window:
                yield run
                run = []
            run += [each for each in window if each not in run]
    last = within_window(bursts, until, context.settings)
    if run and not (run[-1] in last and is_trouble(last)):
        yield run


def _merged(episodes: Sequence[Episode]) -> tuple[Episode, ...]:
    """Merges overlapping episodes and keeps the largest counts, since all ends and sources count the same trouble."""
    merged: list[Episode] = []
    for each in sorted(episodes, key=lambda each: (each.condition, each.since)):
        if merged and (last := merged[-1]).condition is each.condition and each.since <= last.until:
            counts = max(last.errors, each.errors), max(last.drops, each.drops)
            merged[-1] = Episode(each.condition, last.since, max(last.until, each.until), *counts)
        else:
            merged.append(each)
    return tuple(sorted(merged, key=lambda each: each.until))
