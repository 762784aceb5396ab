"""What a module says of itself: whether it is a cable, how hot it is, its lasers' bias and its alarm levels."""

import math
import re
from collections.abc import Mapping

from detector.model.errors import InputError
from detector.model.links import Medium
from detector.model.samples import MAX_BIAS_MA, MAX_MODULE_C, NO_LIGHT_DBM, ModuleLimits
from ingest.formats.base.values import clip, is_absent, parse_number

_ACTIVE_OPTICAL = re.compile(r"\baoc\b|active optical cable")
_ACTIVE = re.compile(r"\bactive cable")
_COPPER = re.compile(r"copper|twisted pair|\brj45\b|base-?(?:t|cr\d?)\b")
_LASER = re.compile(r"\b\d{3,4} ?nm\b|vcsel")
_OPTICAL_MODULE = re.compile(r"optical module|(?:^|\()(?:lc|sc|cs|sn|mpo)\b")
_NUMBER = re.compile(r"-?\d{1,5}(?:\.\d{1,20})?(?:[eE][-+]\d\d?\b)?")
_AFTER_MILLIWATTS = re.compile(r"mw *[/,]| / ")
_LIMIT_PAIRS = (
    ("rx_low_dbm", "rx_high_dbm", NO_LIGHT_DBM, -NO_LIGHT_DBM),
    ("tx_low_dbm", "tx_high_dbm", NO_LIGHT_DBM, -NO_LIGHT_DBM),
    ("bias_low_ma", "bias_high_ma", 0, MAX_BIAS_MA),
)


def medium_of(cable_type: str, technology: str = "", *, has_light: bool = False) -> Medium | None:
    """mlxlink and UFM have one type for active copper and active optics, which the technology or light tells apart.

    >>> active = "Active cable (active copper / optics)"
    >>> medium_of(active, "850 nm VCSEL").value, medium_of(active, "Copper cable, linear active equalizers").value
    ('aoc', 'copper')
    >>> medium_of(active, has_light=True).value
    'aoc'
    >>> medium_of("Optical Module (separated)").value, medium_of("Cable unplugged")
    ('fiber', None)
    """
    cable_type, technology = cable_type.lower(), technology.lower()
    if _OPTICAL_MODULE.search(cable_type):
        return Medium.FIBER
    has_laser = _LASER.search(technology) or (has_light and not _COPPER.search(technology))
    if _ACTIVE_OPTICAL.search(cable_type) or (_ACTIVE.search(cable_type) and has_laser):
        return Medium.AOC
    is_copper = _ACTIVE.search(cable_type) or _COPPER.search(cable_type) or _COPPER.search(technology)
    return Medium.COPPER if is_copper else None


def medium_of_connector(connector: str, technology: str) -> Medium | None:
    """Judges by the connector type in a module's memory. A cable has no separable connector."""
    if technology and re.search("no separable|pigtail", connector.lower()):
        return medium_of(f"active cable {technology}", technology)
    return medium_of(connector, technology)


def parse_celsius(value: object) -> float | None:
    """The number that a text starts with. A cable with no thermometer gives 0.

    >>> parse_celsius("38.50 degrees C / 101.30 degrees F"), parse_celsius("0 [0..0]"), parse_celsius("N/A")
    (38.5, None, None)
    """
    celsius = leading_number(value)
    return celsius if celsius and abs(celsius) <= MAX_MODULE_C else None


def leading_number(value: object) -> float | None:
    found = _NUMBER.match(str(value).strip())
    return float(found[0]) if found else None


def parse_milliamps(value: object) -> float | None:
    """
    >>> parse_milliamps("7.700 mA"), parse_milliamps("0"), parse_milliamps("N/A")
    (7.7, 0.0, None)
    """
    current = leading_number(value)
    return current if current is not None and 0 <= current <= MAX_BIAS_MA else None


def parse_light(value: object, unit: str = "dbm") -> float | None:
    """A light level in dBm. `unit` applies to a value that states none.

    >>> [parse_light(each) for each in ("0.4898 mW / -3.10 dBm", "0.1000 mW", "-infdBm", "-2.5", "N/A")]
    [-3.1, -10.0, -40.0, -2.5, None]
    """
    text = _AFTER_MILLIWATTS.split(str(value).lower())[-1].strip()
    unit = "mw" if text.endswith("mw") else "dbm" if text.endswith("dbm") else unit
    if (number := parse_number(text.removesuffix(unit))) is None:
        return None
    if (level := dbm_of(number) if unit == "mw" else number) > -NO_LIGHT_DBM:
        raise InputError(f"{str(value)[:40]!r} is not a light level in dBm")
    return max(level, NO_LIGHT_DBM)


def dbm_of(power_mw: float) -> float:
    return max(round(10 * math.log10(power_mw), 2), NO_LIGHT_DBM) if power_mw > 0 else NO_LIGHT_DBM


def module_limits(stated: Mapping[str, float | None]) -> ModuleLimits | None:
    """The alarm levels that are plausible. A module that has none leaves both of a pair at zero.

    >>> module_limits({"rx_low_dbm": -8, "rx_high_dbm": 4, "tx_low_dbm": 0, "tx_high_dbm": 0}).tx_high_dbm is None
    True
    """
    stated = _in_dbm(stated) | dict(stated)
    limits: dict[str, float] = {}
    for low, high, floor, ceiling in _LIMIT_PAIRS:
        pair = {name: level for name in (low, high) if (level := stated.get(name)) is not None}
        if len(pair) < 2 or pair[low] < pair[high]:
            limits |= {name: level for name, level in pair.items() if floor < level <= ceiling}
    return ModuleLimits(**limits) if limits else None


def _in_dbm(stated: Mapping[str, float | None]) -> dict[str, float | None]:
    """Converts the alarm levels that state no unit. The receiver's low one shows it, being always under 1 mW."""
    powers = {name.replace("power", "dbm"): level for name, level in stated.items() if name.endswith("power")}
    lowest = min((level for name, level in powers.items() if level and "low" in name), default=1)
    if lowest < 0:
        return powers
    return {name: dbm_of(mw) for name, mw in powers.items() if mw} if lowest < 1 else {}


def parse_advice(value: object) -> str | None:
    """The tool's recommendation, or None if it has nothing to say against the link.

    >>> parse_advice("Bad signal integrity."), parse_advice("No issue was observed.")
    ('Bad signal integrity', None)
    """
    advice = clip(value).rstrip(". ")
    return None if is_absent(advice) or advice.lower().startswith("no issue") else advice
