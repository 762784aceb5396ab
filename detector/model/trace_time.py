"""When a trace was taken. Instruments' clocks are often unset, stuck or in another zone."""

from datetime import UTC, datetime, timedelta, tzinfo

# An unset clock starts in 1970, 1980 or 2000.
_EARLIEST_PLAUSIBLE = datetime(2001, 1, 1, tzinfo=UTC)
_LATEST_IN_A_FILE = datetime.fromtimestamp(2**32, UTC)
_FURTHEST_WEST = timedelta(hours=12)
_MISSED_SUMMER_TIME = timedelta(hours=1)


def clock_time(shown: datetime | None, zone: tzinfo | None) -> datetime | None:
    """Converts what an instrument's clock showed in `zone` to UTC. A SOR file has no zone, so it was read as UTC."""
    if shown is None or zone is None or not _EARLIEST_PLAUSIBLE < shown < _LATEST_IN_A_FILE:
        return shown
    return shown.astimezone(UTC).replace(tzinfo=zone).astimezone(UTC)


def trace_time(
    *, stated: datetime | None, instrument: datetime | None, baseline: datetime | None, sent: datetime
) -> datetime:
    """The stated time; else the instrument's, where plausible and later than the baseline's; else that of sending."""
    if stated:
        return stated
    if instrument and max(_EARLIEST_PLAUSIBLE, baseline or _EARLIEST_PLAUSIBLE) < instrument <= sent:
        return instrument
    return sent


def latest_time(*, at: datetime, stated: datetime | None, sent: datetime, zone: tzinfo | None) -> datetime:
    """The latest that a trace dated `at` can have been taken. A clock of unknown zone may be 12 hours behind UTC."""
    return stated or min(sent, at + (_MISSED_SUMMER_TIME if zone else _FURTHEST_WEST))
