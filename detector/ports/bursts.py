"""A port's recent errors and drops, in bounded space."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec.structs import replace

from detector.model.fabric_settings import FabricSettings
from detector.model.port_health import Burst, PortHealth

ERRORS_A_RESTART = 120
"""What a link may count as it trains after a restart: an hour's allowance in NVSentinel."""
ERRORS_A_TRAINING = 30
"""A link lets a few errors through as it falls and as it comes up. The figure is chosen, not measured."""
KEPT_FOR = timedelta(days=7)
_MOST_BURSTS = 24
_MOST_RESETS = 24


def add_burst(health: PortHealth, burst: Burst, settings: FabricSettings) -> PortHealth:
    bursts = [*within_window(health.bursts, burst.end, settings), burst]
    # Only clean samples end a run of errors, so it goes on across a gap of any length.
    goes_on = past_limit(within_window(health.bursts, burst.start, settings), settings)
    since = health.errors_since if goes_on else None
    if since is None and past_limit(bursts, settings):
        since = next(each.end for each in bursts if has_errors(each))
    return replace(
        health,
        bursts=tuple(_merge_closest(bursts) if len(bursts) > _MOST_BURSTS else bursts),
        earlier_bursts=_earlier_bursts(health, burst.end, settings),
        errors_since=since,
        last_error_at=burst.end,
        total_errors=health.total_errors + burst.errors,
        total_drops=health.total_drops + burst.drops,
    )


def age_bursts(health: PortHealth, until: datetime, settings: FabricSettings) -> PortHealth:
    """Returns the same object, unless the error window is now clean or an earlier burst has expired."""
    if health.bursts:
        if within_window(health.bursts[-1:], until, settings):
            return health
    elif health.earlier_bursts[-1].end > until - KEPT_FOR:
        return health
    return replace(health, bursts=(), errors_since=None, earlier_bursts=_earlier_bursts(health, until, settings))


def add_reset(health: PortHealth, at: datetime) -> PortHealth:
    earlier = tuple(each for each in health.resets[-_MOST_RESETS:] if each > at - KEPT_FOR)
    return replace(health, reset_at=at, earlier_resets=earlier)


def _earlier_bursts(health: PortHealth, until: datetime, settings: FabricSettings) -> tuple[Burst, ...]:
    """The bursts to keep once they leave the error window. Stray errors are dropped, to keep the record small."""
    start, since = until - timedelta(seconds=settings.error_window_s), health.errors_since
    aged = (each for each in health.bursts if each.end <= start and (each.drops or (since and each.end >= since)))
    # What has only now left the window stays whatever its age, since it may not have been assessed yet.
    bursts = [*(each for each in health.earlier_bursts if each.end > until - KEPT_FOR), *aged]
    while len(bursts) > _MOST_BURSTS:
        bursts = _merge_closest(bursts)
    return tuple(bursts)


def within_window(bursts: Iterable[Burst], until: datetime, settings: FabricSettings) -> list[Burst]:
    start = until - timedelta(seconds=settings.error_window_s)
    return [burst for burst in bursts if burst.end > start]


def has_errors(burst: Burst) -> bool:
    return bool(burst.errors or burst.raw_ber or burst.effective_ber)


def past_limit(bursts: list[Burst], settings: FabricSettings) -> bool:
    errors = sum(burst.errors * window_share(burst, settings) for burst in bursts)
    return errors > settings.error_limit or any(burst.raw_ber or burst.effective_ber for burst in bursts)


def window_share(burst: Burst, settings: FabricSettings) -> float:
    """The share of a burst's errors that falls in one window. Those of a longer gap are spread evenly over it."""
    return settings.error_window_s / max((burst.end - burst.start).total_seconds(), settings.error_window_s)


def _merge_closest(bursts: list[Burst]) -> list[Burst]:
    """Merges the two closest old bursts. Drops stay apart longest, since a reboot or maintenance may explain each."""

    def cost(index: int) -> tuple[bool, timedelta]:
        first, second = bursts[index : index + 2]
        return bool(first.drops) != bool(second.drops), second.end - first.start

    index = min(range(len(bursts) - _MOST_BURSTS // 4), key=cost)
    first, second = bursts[index : index + 2]
    merged = Burst(
        min(first.start, second.start),
        second.end,
        first.errors + second.errors,
        first.drops + second.drops,
        max(first.raw_ber, second.raw_ber),
        max(first.effective_ber, second.effective_ber),
    )
    return [*bursts[:index], merged, *bursts[index + 2 :]]
