"""The errors and drops that a port's counters show, across resets and counters that have stopped at their maximum."""

from datetime import datetime

from msgspec.structs import replace

from detector.model.fabric_settings import FabricSettings
from detector.model.port_health import Burst
from detector.model.samples import Counter, PortSample
from detector.ports.bursts import ERRORS_A_RESTART, ERRORS_A_TRAINING, add_reset
from detector.ports.track import DROPS, PHYSICAL_COUNTERS, WATCHED_COUNTERS, PortTrack, physical_errors

_DATA_ERRORS = (Counter.SYMBOL_ERRORS, Counter.RCV_ERRORS, Counter.BUFFER_OVERRUNS)
_NO_PHYSICAL_COUNTS = (None,) * len(PHYSICAL_COUNTERS)
_LARGEST_RISE = 10**12
"""The most that a counter may rise between samples. More can only be a driver's error, and would overflow totals."""


def read_counters(track: PortTrack, sample: PortSample, at: datetime, was_down: bool) -> Burst | None:
    counts = tuple(map(sample.counters.get, WATCHED_COUNTERS))
    burst = None
    if sample.stuck or track.health.stuck:
        _note_stuck(track, sample)
    if counts != track.counts:
        if _has_physical(track.counts) and not _has_physical(counts):
            return None
        burst = _count_rises(track, counts, at, was_down)
    track.has_rates, track.counted_at = track.counted_at is not None, at
    return burst


def _has_physical(counts: tuple[int | None, ...]) -> bool:
    return counts[: len(PHYSICAL_COUNTERS)] != _NO_PHYSICAL_COUNTS


def _note_stuck(track: PortTrack, sample: PortSample) -> None:
    """Updates which counters are stuck. One stays so until a sample gives a value for it."""
    was = track.health.stuck
    stuck = tuple(each for each in PHYSICAL_COUNTERS if each in (sample.stuck if each in sample.counters else was))
    if stuck != was:
        track.health = replace(track.health, stuck=stuck)


def note_stale_counters(track: PortTrack, at: datetime, settings: FabricSettings) -> None:
    is_stale = (at - (track.counted_at or at)).total_seconds() >= settings.stale_after_s
    if track.health.has_counters and is_stale != track.health.counters_stale:
        track.health = replace(track.health, counters_stale=is_stale)


def _count_rises(track: PortTrack, counts: tuple[int | None, ...], at: datetime, was_down: bool) -> Burst | None:
    if not track.health.has_counters and _has_physical(counts):
        track.health = replace(track.health, has_counters=True)
    if track.counted_at is None:
        track.counts = counts
        if track.health.up is False and counts[DROPS]:
            track.health = replace(track.health, dropped_unseen=True)
        return None
    pairs = list(zip(track.counts, counts, strict=True))
    rises = [0 if old is None or new is None else min(new - old, _LARGEST_RISE) for old, new in pairs]
    track.counts = tuple([old if new is None else new for old, new in pairs])
    if min(rises) < 0:
        # A counter that falls was reset, and has not wrapped. A few errors since then may be from link training.
        track.health = add_reset(track.health, at)
        rises = [
            rise if rise >= 0 else _errors_since_reset(counter, count or 0, track)
            for counter, rise, count in zip(WATCHED_COUNTERS, rises, counts, strict=True)
        ]
    *_, drops, _, unplugs, _ = rises
    if unplugs:
        track.health = replace(track.health, unplugged_at=at)
    errors = physical_errors(rises)
    if errors <= ERRORS_A_TRAINING * max(drops, was_down):
        errors = 0
    return Burst(track.counted_at, at, errors, drops) if errors or drops else None


def _errors_since_reset(counter: Counter, count: int, track: PortTrack) -> int:
    """The errors in a counter that fell. A few are from training, and a stuck one is a wide counter's narrow copy."""
    is_real = counter in _DATA_ERRORS and count > ERRORS_A_RESTART and counter not in track.health.stuck
    return min(count, _LARGEST_RISE) * is_real
