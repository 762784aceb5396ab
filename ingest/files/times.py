"""Times as people type them on a command line or in a form."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

from detector.model.errors import InputError
from ingest.files.dates import ForeignZone, in_utc, parse_date

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DURATION_PART = re.compile(r"(\d{1,9}(?:\.\d+)?)\s*(s|sec|seconds?|m|min|minutes?|h|hours?|d|days?|w|weeks?)\s*")
MAX_TYPED_CHARS = 100


def parse_duration(text: str) -> timedelta:
    """
    >>> parse_duration("1h30m")
    datetime.timedelta(seconds=5400)
    """
    typed = _trimmed(text).lower()
    seconds = sum(float(number) * _SECONDS[unit[0]] for number, unit in _DURATION_PART.findall(typed))
    if not re.fullmatch(f"(?:{_DURATION_PART.pattern})+", typed) or seconds > 50 * 366 * 86400:
        raise InputError(f"{text!r} is not a duration: write it like 90s, 30m, 1h30m or 7d")
    return timedelta(seconds=seconds)


def parse_time(text: str, zone: tzinfo, now: datetime) -> datetime:
    """A date, `now`, `2h ago`, `03:12` (the last one that passed) or Unix seconds. No zone means `zone`.

    A clock may be followed by an offset, by UTC, or by the abbreviation that `zone` had then, as in our own output.
    """
    typed = _trimmed(text)
    try:
        if typed.lower() == "now":
            moment = now
        elif typed.lower().endswith(" ago"):
            moment = now - parse_duration(typed[:-4])
        elif re.fullmatch(r"\d{9,10}(\.\d+)?", typed):
            moment = datetime.fromtimestamp(float(typed), UTC)
        elif re.match(r"\d\d?:\d\d", typed):
            moment = _last_passed(typed.upper(), zone, now)
        else:
            moment = parse_date(typed.upper(), zone)
        return in_utc(moment, zone)
    except ForeignZone as error:
        raise InputError(
            f"{zone} was not on {error.abbreviation} at that time: give an offset, as in 03:12-08:00"
        ) from None
    except (ValueError, OverflowError) as error:
        raise InputError(f"{text!r} is not a time: write it like 2026-03-01 03:12, 03:12 or '2h ago'") from error


def _last_passed(clock: str, zone: tzinfo, now: datetime) -> datetime:
    """The latest time with this clock reading. With an offset of its own, that may be on another day than here."""
    today = now.astimezone(zone).date()
    failure = ValueError("no such time has passed")
    for days_ago in (-1, 0, 1, 2):
        try:
            moment = parse_date(f"{today - timedelta(days_ago)} {clock}", zone)
        except ForeignZone as error:
            failure = error
            continue
        if timedelta() <= now - moment.astimezone(UTC) < timedelta(days=2):
            return moment
    raise failure


def _trimmed(text: str) -> str:
    if len(text.strip()) > MAX_TYPED_CHARS:
        raise InputError(f"a time or a duration is longer than the limit of {MAX_TYPED_CHARS} characters")
    return text.strip()
