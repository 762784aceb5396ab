"""How a count, a list, a distance and a time are written. Every package's error messages need these.

No record is put into words here: `alerts.render` does that.
"""

import re
from collections.abc import Iterable
from datetime import datetime, tzinfo
from itertools import groupby

_WHOLE_METERS_FROM_M = 1000


def natural_key(name: str) -> list[tuple[str, int, str]]:
    """Sorts names as people count them.

    >>> sorted(["R10", "r2", "R1"], key=natural_key)
    ['R1', 'r2', 'R10']
    """
    parts = re.findall(r"([^0-9]*)0*([0-9]*)", name.casefold())
    return [(text, len(digits), digits) for text, digits in parts]


def snake_case(class_name: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", class_name).lower()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(words: Iterable[object]) -> str:
    """
    >>> listed([1]), listed([1, 2, 4])
    ('1', '1, 2 and 4')
    """
    *others, last = map(str, words)
    return f"{', '.join(others)} and {last}" if others else last


def some_of(names: Iterable[str], most: int = 3) -> str:
    """Lists `most` names and counts the rest. A single extra name is listed, since counting it would save no room.

    >>> some_of("abcd"), some_of("abcde")
    ('a, b, c, d', 'a, b, c and 2 more')
    """
    every = list(names)
    return ", ".join(every) if len(every) <= most + 1 else f"{', '.join(every[:most])} and {len(every) - most:,} more"


def capitalized(text: str) -> str:
    """Makes the first letter a capital. Unlike `str.capitalize`, it leaves the rest as it is."""
    return text[:1].upper() + text[1:]


def printable(text: str) -> str:
    """Replaces unprintable characters with spaces, so that a user's text cannot start a line or control a terminal."""
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)


def describe_distance(distance_m: float, uncertainty_m: float = 0.0) -> str:
    """
    >>> describe_distance(42.34), describe_distance(-0.01), describe_distance(10150.2), describe_distance(3, 0.02)
    ('42.3 m', '0.0 m', '10,150 m', '3.0 ±0.1 m')
    """
    within = f" ±{max(uncertainty_m, 0.1):,.1f}" if uncertainty_m else ""
    return f"{distance_m:z,.{0 if round(distance_m, 1) >= _WHOLE_METERS_FROM_M else 1}f}{within} m"


def describe_fibers(fibers: Iterable[int]) -> str:
    """
    >>> describe_fibers([11]), describe_fibers([1, 2, 3, 4, 9, 10])
    ('fiber 11', 'fibers 1-4, 9, 10')
    """
    numbers = sorted(set(fibers))
    parts: list[str] = []
    for _, ranked in groupby(enumerate(numbers), key=lambda ranked: ranked[1] - ranked[0]):
        run = [str(number) for _, number in ranked]
        parts += [f"{run[0]}-{run[-1]}"] if len(run) > 2 else run
    return f"fiber{'s' * (len(numbers) != 1)} {', '.join(parts)}"


def describe_time(moment: datetime, zone: tzinfo | None = None, *, seconds: bool = False, named: bool = True) -> str:
    """Writes a time in `zone`, or else in its own. A table or a page that names its zone once passes `named=False`.

    >>> from datetime import UTC
    >>> moment = datetime(2026, 3, 2, 3, 12, 45, tzinfo=UTC)
    >>> describe_time(moment), describe_time(moment, seconds=True, named=False)
    ('2026-03-02 03:12 UTC', '2026-03-02 03:12:45')
    """
    local = moment.astimezone(zone) if zone else moment
    return local.strftime(f"%Y-%m-%d %H:%M{':%S' * seconds}{' %Z' * named}")
