"""The one reader of written dates, for sheets, logs, forms and flags."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, tzinfo

from detector.model.errors import InputError, Option

_YEAR_LAST = re.compile(r"(?:[^\W\d]+,? )?(\d\d?) ?([/.-]) ?(\d\d?) ?\2 ?(\d{4}|\d\d)(?!\d)")
_GMT_OFFSET = re.compile(r"\b(?:UTC|GMT) ?(?=[+-]\d)", re.IGNORECASE)
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ISO = re.compile(r"\d{4}-?W|\d{4}-\d\d-\d\d(?:$|[T ]\d\d:\d\d)")
_UNIX_SECONDS = re.compile(r"1\d{9}(\.\d+)?")
_PLAUSIBLE_YEARS = range(1971, 2200)
_MAX_DATE_CHARS = 100


class ForeignZone(ValueError):
    """An abbreviation that the site's zone did not have at that time. They are not unique: CST is also Shanghai's."""

    def __init__(self, abbreviation: str) -> None:
        super().__init__(f"has the zone {abbreviation}, which differs by country: write it like +01:00")
        self.abbreviation = abbreviation


def parse_date(text: str, zone: tzinfo, order: str | None = None) -> datetime:
    """A whole date, with or without a time of day, or Unix seconds. One that states no zone is in `zone`.

    Raises ValueError with the cause, worded to follow the quoted text.

    >>> parse_date("13/03/2026 2:30 PM GMT+1", UTC).isoformat()
    '2026-03-13T14:30:00+01:00'
    """
    if _ISO.match(text):
        # This is the usual form, and the standard library reads it far faster than dateutil.
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return moment if moment.tzinfo else moment.replace(tzinfo=zone)
    if _UNIX_SECONDS.fullmatch(text):
        return datetime.fromtimestamp(float(text), UTC)
    moment, abbreviation = _parse_any(_year_first(text, order))
    if not abbreviation:
        return moment if moment.tzinfo else moment.replace(tzinfo=zone)
    # When clocks go back, the abbreviation says which of the repeated hours is meant.
    for fold in (0, 1):
        if ((local := moment.replace(tzinfo=zone, fold=fold)).tzname() or "").upper() == abbreviation:
            return local
    raise ForeignZone(abbreviation)


def in_utc(moment: datetime, zone: tzinfo) -> datetime:
    """Converts the time to UTC, from `zone` if it states none. Raises ValueError for an implausible year."""
    if moment.year not in _PLAUSIBLE_YEARS:
        raise ValueError(f"is not a date between {_PLAUSIBLE_YEARS[0]} and {_PLAUSIBLE_YEARS[-1]}")
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)


def date_order_shown(cells: Iterable[object]) -> str | None:
    """`dmy` or `mdy`, if these dates agree on one."""
    matches = (_YEAR_LAST.match(cell) for cell in cells if isinstance(cell, str))
    orders = {order for match in matches if match and (order := _own_order(match))}
    return orders.pop() if len(orders) == 1 else None


def _own_order(match: re.Match[str]) -> str | None:
    if int(match[3]) > 12:
        return "mdy"
    # Nobody who puts the month first writes it with dots.
    return "dmy" if int(match[1]) > 12 or match[2] == "." else None


def _year_first(text: str, order: str | None) -> str:
    if not (match := _YEAR_LAST.match(text)):
        return text
    if order and int(match[3] if order == "dmy" else match[1]) > 12:
        raise ValueError(f"is not a date in the order {order}")
    order = order or _own_order(match)
    if not order and int(match[1]) != int(match[3]):
        raise InputError("may have the day or the month first", Option("date_order", ("dmy", "mdy")))
    day, month = (match[1], match[3]) if order == "dmy" else (match[3], match[1])
    return f"{match[4] if len(match[4]) == 4 else '20' + match[4]}-{month}-{day} {text[match.end() :]}"


def _parse_any(text: str) -> tuple[datetime, str | None]:
    """Parses a date with dateutil. It also returns the zone's abbreviation, where the text has one and no offset."""
    from dateutil import parser

    abbreviation = None

    def stated_offset_s(name: str | None, offset_s: int | None) -> int | None:
        nonlocal abbreviation
        abbreviation = name if offset_s is None else None
        return offset_s

    # dateutil reads GMT+1 as POSIX does, an hour behind.
    text = _GMT_OFFSET.sub("", text[:_MAX_DATE_CHARS])
    with suppress(ValueError, ArithmeticError):
        # It fills in what is missing from a default, so two defaults show whether the date is whole.
        one, other = (
            parser.parse(text, default=datetime.combine(day, time()), tzinfos=stated_offset_s)
            for day in (date(2000, 1, 1), date(2004, 3, 3))
        )
        if one == other:
            return one, abbreviation
    raise ValueError("is not a date: write it like 2026-03-01 or 2026-03-01 14:30")
