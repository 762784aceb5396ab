"""Optical power that comes with no unit, as UFM's does. It is read as milliwatts until its values show otherwise."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from detector.model.port_health import Gauge, Levels
from detector.model.samples import NO_LIGHT_DBM, PowerUnit

MOST_DBM = 8.2
_MOST_MW = 6.5535
"""Both are the top of a module's power monitor (SFF-8636, CMIS)."""
_DARK_MW = 0.001
_SUREST_FIRST = list(PowerUnit)


def unit_shown_by(rx: Collection[float], tx: Collection[float]) -> PowerUnit:
    """The unit that one port's values imply. A healthy lane has about 1 mW or 1 dBm, so many ports fit either.

    >>> [unit_shown_by(rx, [1.4]).value for rx in ([1.2, -0.3], [1.2, 0.0001], [0, 0], [1.2, 0.9])]
    ['dbm', 'mw', 'mw', 'assumed_mw']
    """
    values = {*rx, *tx}
    # No source rounds to whole milliwatts, though a value or two may be whole by chance.
    is_in_whole_steps = len(rx) + len(tx) > 3 and len(values - {0}) > 1 and not any(value % 1 for value in values)
    if is_in_whole_steps or any(not 0 <= value <= _MOST_MW for value in values):
        return PowerUnit.DBM
    is_dark = len(rx) > 1 and not any(rx) and any(value % 1 for value in tx)
    return PowerUnit.MW if is_dark or any(0 < value <= _DARK_MW for value in values) else PowerUnit.ASSUMED_MW


def surest_unit(units: Iterable[PowerUnit | None]) -> PowerUnit | None:
    """The best-proved of these units. dBm wins, as no milliwatts are negative, while dBm may look like a dark lane."""
    return min(filter(None, set(units)), key=_SUREST_FIRST.index, default=None)


def stated_values(levels: Levels) -> Levels:
    """The numbers that the source gave, from levels that took them for milliwatts.

    >>> stated_values((3.01, -40.0, None))
    (2.0, 0.0, None)
    """
    return tuple(
        None if level is None else 0.0 if level <= NO_LIGHT_DBM else round(10 ** (min(level, MOST_DBM) / 10), 2)
        for level in levels
    )


def restate_as_dbm(gauge: Gauge | None) -> Gauge | None:
    """Corrects a gauge whose levels in dBm were taken for milliwatts."""
    return gauge and replace(
        gauge, levels=stated_values(gauge.levels), reference=stated_values(gauge.reference), low_since=None
    )
