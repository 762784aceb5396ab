"""Why a link may drop without being at fault: maintenance, a technician at work, or a device that restarts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

from msgspec.structs import replace

from detector.fabric.bursts import ERRORS_A_RESTART
from detector.fabric.case import Case
from detector.fabric.evidence import Neighbour, PortEvidence
from detector.fabric.health import Burst
from detector.links import Side

_AT_WORK = timedelta(minutes=15)
"""A re-test takes 2-3 minutes a connection."""
_TOGETHER = timedelta(minutes=2)
"""Two ends are polled at different moments, by different clocks."""
_DRIVERS_LOAD = timedelta(minutes=5)
_DROPS_A_RESTART = 3
"""Firmware, the kernel and the driver may each bring a port up."""
_DROPS_A_VISIT = 2
_CROWD = 3
"""Neighbours that must drop too, where nothing was ever heard from the device itself."""


class Why(Enum):
    MAINTENANCE = auto()
    WORK = auto()
    RESTART = auto()


@dataclass(frozen=True)
class Excuse:
    why: Why
    start: datetime
    end: datetime
    side: Side | None = None
    """The end that restarted."""

    def covers(self, moment: datetime) -> bool:
        return self.start <= moment <= self.end

    def meets(self, burst: Burst) -> bool:
        return burst.start <= self.end and burst.end >= self.start


def find_excuses(case: Case) -> list[Excuse]:
    fabric, restart = case.fabric, timedelta(seconds=case.settings.reboot_s)
    excuses = [Excuse(Why.MAINTENANCE, window.starts_at, window.ends_at) for window in fabric.windows]
    for logged in fabric.events:
        if logged.event.kind == "boot":
            excuses.append(Excuse(Why.RESTART, logged.event.at - restart, logged.event.at + _DRIVERS_LOAD, logged.side))
        elif logged.event.kind == "shutdown":
            excuses.append(Excuse(Why.RESTART, logged.event.at - _TOGETHER, logged.event.at + restart, logged.side))
    for side in Side:
        excuses += _unlogged_restarts(case, side, restart)
    visits = {*(retest.at for retest in case.optical.retests), *work_times(case)}
    return excuses + [Excuse(Why.WORK, at - _AT_WORK, at + _AT_WORK) for at in sorted(visits)]


def work_times(case: Case) -> list[datetime]:
    swaps = (port.health.swapped_at for port in case.fabric.ports)
    return [*(repair.at for repair in case.optical.repairs), *filter(None, swaps)]


def unexcused(bursts: Sequence[Burst], excuses: Iterable[Excuse], now: datetime) -> list[Burst]:
    """The errors that come with an excused drop are excused too, unless a short visit cannot account for them."""
    excused: set[Burst] = set()
    undropped: set[Burst] = set()
    for excuse in excuses:
        met = [burst for burst in bursts if excuse.meets(burst)]
        if excuse.why is Why.MAINTENANCE:
            inside = (
                each for each in met if excuse.start - _AT_WORK <= each.start and each.end <= excuse.end + _AT_WORK
            )
            excused.update(burst for burst in inside if burst.drops or now >= excuse.end)
        if sum(burst.drops for burst in met) <= (_DROPS_A_VISIT if excuse.why is Why.WORK else _DROPS_A_RESTART):
            # After a restart, the link trains some polls later than it dropped.
            for each in met:
                if each.drops or (excuse.why is Why.RESTART and _is_training(each)):
                    (undropped if _outlasts(each, excuse) else excused).add(each)
    return [replace(burst, drops=0) if burst in undropped else burst for burst in bursts if burst not in excused]


def _outlasts(burst: Burst, excuse: Excuse) -> bool:
    outside = max(excuse.start - burst.start, burst.end - excuse.end)
    return excuse.why is Why.WORK and outside > _TOGETHER and not _is_training(burst)


def _is_training(burst: Burst) -> bool:
    return burst.errors <= ERRORS_A_RESTART and not burst.raw_ber and not burst.effective_ber


def _unlogged_restarts(case: Case, side: Side, restart: timedelta) -> Iterator[Excuse]:
    own, far = case.fabric.at(side), case.fabric.at(side.other)
    neighbours = [each for each in case.fabric.neighbours if each.side is side]
    for start, end in _drops(far):
        span = (start - _TOGETHER, end + _TOGETHER)
        was_reset = any((at := port.health.reset_at) and span[0] <= at <= end + restart for port in own)
        if was_reset or _fell_as_one(case, own, neighbours, span):
            yield Excuse(Why.RESTART, span[0], end + restart, side)


def _fell_as_one(
    case: Case, own: Sequence[PortEvidence], neighbours: Sequence[Neighbour], span: tuple[datetime, datetime]
) -> bool:
    """A cut trunk also takes all of a host's links at once, but the host is there to see it."""
    heard = [each for each in neighbours if any(_was_listening(port, span[0]) for port in each.far)]
    if not heard or not all(_dropped_in(each.far, span) for each in heard):
        return False
    trunks = {case.link.trunk, *(each.trunk for each in heard)}
    reports = [*own, *(port for each in heard for port in each.own)]
    if reports and not _dropped_in(reports, span):
        return True
    if len(heard) < _CROWD:
        return False
    return len(trunks - {None}) > 1 or (not reports and trunks == {None})


def _was_listening(port: PortEvidence, moment: datetime) -> bool:
    return port.seen_at >= moment and not (port.health.down_since and port.health.down_since < moment)


def _dropped_in(ports: Iterable[PortEvidence], span: tuple[datetime, datetime]) -> bool:
    return any(start <= span[1] and end >= span[0] for start, end in _drops(ports))


def _drops(ports: Iterable[PortEvidence]) -> Iterator[tuple[datetime, datetime]]:
    for port in ports:
        yield from ((burst.start, burst.end) for burst in port.health.bursts if burst.drops)
        if port.health.down_since:
            yield port.health.down_since, port.health.down_since
