"""When a trace was taken. Instruments' clocks are often unset, stuck or in another zone."""

from datetime import UTC, datetime, timedelta

# An unset clock starts in 1970, 1980 or 2000.
_EARLIEST_PLAUSIBLE = datetime(2001, 1, 1, tzinfo=UTC)
_FURTHEST_WEST = timedelta(hours=12)


def trace_time(
    *, stated: datetime | None, instrument: datetime | None, baseline: datetime | None, sent: datetime
) -> datetime:
    """The stated time; else the instrument's, where plausible and later than the baseline's; else that of sending."""
    if stated:
        return stated
    if instrument and max(_EARLIEST_PLAUSIBLE, baseline or _EARLIEST_PLAUSIBLE) < instrument <= sent:
        return instrument
    return sent


def latest_time(*, at: datetime, stated: datetime | None, sent: datetime) -> datetime:
    """The latest that a trace dated `at` can have been taken, since its instrument may keep a western zone's time."""
    return stated or min(sent, at + _FURTHEST_WEST)
