"""Times as people type them on a command line or in a form."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

from detector.errors import InputError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DURATION_PART = re.compile(r"(\d{1,9}(?:\.\d+)?)\s*(s|sec|seconds?|m|min|minutes?|h|hours?|d|days?|w|weeks?)\s*")
_YEARS = range(1971, 2200)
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
    """ISO 8601, `now`, `2h ago`, `03:12` (the last one that passed) or Unix seconds. No zone means `zone`."""
    typed = _trimmed(text)
    try:
        if typed.lower() == "now":
            moment = now
        elif typed.lower().endswith(" ago"):
            moment = now - parse_duration(typed[:-4])
        elif re.fullmatch(r"\d{9,10}(\.\d+)?", typed):
            moment = datetime.fromtimestamp(float(typed), UTC)
        elif clock := re.fullmatch(r"(\d?\d):(\d\d)(?::(\d\d))?", typed):
            hour, minute, second = (int(part or 0) for part in clock.groups())
            moment = now.astimezone(zone).replace(hour=hour, minute=minute, second=second, microsecond=0)
            moment -= timedelta(days=moment > now)
        else:
            moment = datetime.fromisoformat(re.sub(r"\s*(UTC|Z)$", "+00:00", typed.upper()))
        if moment.year not in _YEARS:
            raise ValueError("year out of range")
    except ValueError as error:
        raise InputError(f"{text!r} is not a time: write it like 2026-03-01 03:12, 03:12 or '2h ago'") from error
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)


def _trimmed(text: str) -> str:
    if len(text.strip()) > MAX_TYPED_CHARS:
        raise InputError(f"a time or a duration is longer than the limit of {MAX_TYPED_CHARS} characters")
    return text.strip()
