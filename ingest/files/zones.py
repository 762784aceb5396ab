"""The time zone that a header or a column names, as in `Time (PST)`."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

_OFFSET = re.compile(r"(?:UTC|GMT)? ?([-+−])([01]?\d)(?::?([0-5]\d))?", re.IGNORECASE)
_REGION = re.compile(r"(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific|US|Etc)(?:/[\w+-]{1,30}){1,2}")
_CITY = re.compile(r"[A-Za-z_]{4,30}")
_ABBREVIATION = re.compile(r"(?!TEST|LAST)[A-Z]{2,4}T")
# CST, IST and BST are left out, since each is in daily use for zones that are hours apart.
_HOURS = {"UTC": 0, "GMT": 0, "Z": 0, "ZULU": 0, "WET": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_HOURS |= {"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CDT": -5, "EST": -5, "EDT": -4}
_HOURS |= {"SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11}
_REGIONS_BY_NAME = {
    **dict.fromkeys(("BEIJING", "CHINA"), "Asia/Shanghai"),
    "INDIA": "Asia/Kolkata",
    "SYDNEY": "Australia/Sydney",
    **dict.fromkeys(("PT", "PACIFIC"), "America/Los_Angeles"),
    **dict.fromkeys(("MT", "MOUNTAIN"), "America/Denver"),
    **dict.fromkeys(("CT", "CENTRAL"), "America/Chicago"),
    **dict.fromkeys(("ET", "EASTERN"), "America/New_York"),
}


def _key(name: str) -> str:
    return name.upper().removesuffix(" TIME")


@lru_cache(maxsize=256)
def _city_zone(name: str) -> ZoneInfo | None:
    """As in `Time (Berlin)`, for the cities that the time zone database names."""
    if _CITY.fullmatch(city := _key(name).title().replace(" ", "_")):
        for continent in ("America", "Asia", "Europe", "Africa"):
            with suppress(KeyError, OSError):
                return ZoneInfo(f"{continent}/{city}")
    return None


def is_zone(name: str) -> bool:
    """Whether the name looks like a zone's, even that of an unknown one."""
    if _city_zone(name):
        return True
    shapes = (_OFFSET, _REGION, _ABBREVIATION)
    return _key(name) in (*_HOURS, *_REGIONS_BY_NAME, "LOCAL") or any(shape.fullmatch(name) for shape in shapes)


def zone_named(name: str | None, site: tzinfo) -> tzinfo:
    """Raises ValueError with the cause, worded to follow a quoted time.

    >>> str(zone_named("PST", timezone.utc)), str(zone_named("CST", ZoneInfo("Asia/Shanghai")))
    ('UTC-08:00', 'UTC+08:00')
    """
    if name is None or (key := _key(name)) == "LOCAL":
        return site
    if offset := _OFFSET.fullmatch(name):
        return timezone(timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)) * (1 if offset[1] == "+" else -1))
    # The site's own zone settles what an abbreviation means there.
    for season in (datetime(2026, month, 15, tzinfo=site) for month in (1, 7)):
        if season.tzname() == key:
            return timezone(season.utcoffset() or timedelta())
    if city := _city_zone(name):
        return city
    if key in _HOURS:
        return timezone(timedelta(hours=_HOURS[key]))
    if key in _REGIONS_BY_NAME or _REGION.fullmatch(name):
        try:
            return ZoneInfo(_REGIONS_BY_NAME.get(key, name))
        except (KeyError, OSError):
            pass
    raise ValueError(f"is in the zone {name[:60]}, which is unknown or differs by country: write it like UTC+01:00")
