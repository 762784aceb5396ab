"""The values that a port can have, and how a source's table maps its own names to them."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

from ingest.formats.base.values import parse_count, parse_number, parse_serial
from ingest.formats.ports.common.counters import find_register
from ingest.formats.ports.common.modules import leading_number, parse_celsius, parse_light, parse_milliamps


class Field(NamedTuple):
    name: str
    """The name of an attribute of `PortDraft`, of a quantity that it keeps by lane, or of a counter."""
    parse: Callable[[Any], object] | None = None
    """The parser of its value, or None for a counter."""
    lane: int | None = None
    """Its lane, counted from 0, or None for a value of the whole port."""
    edge: str | None = None
    """`low` or `high`, for the module's alarm level of the quantity."""
    wide: bool = True
    """The counter has 64 bits."""


RX_DBM, TX_DBM = (Field(name, parse_light, lane=0) for name in ("rx_dbm", "tx_dbm"))
RX_MW, TX_MW = (each._replace(parse=partial(parse_light, unit="mw")) for each in (RX_DBM, TX_DBM))
RX_POWER, TX_POWER = (Field(name, parse_number, lane=0) for name in ("rx_power", "tx_power"))
"""In a unit that the source does not state."""
RX_POWER_LIMIT, TX_POWER_LIMIT = (each._replace(parse=leading_number) for each in (RX_POWER, TX_POWER))
BIAS_MA = Field("bias_ma", parse_milliamps, lane=0)
LANE_ERRORS = Field("lane_errors", parse_count, lane=0)
FEC_BINS = Field("fec_bins", parse_count, lane=0)
MODULE_C = Field("module_c", parse_celsius)
MODULE_ALARM_C = Field("module_alarm_c", parse_celsius)
LOGICAL_STATE = Field("up", lambda value: None if (state := parse_number(value)) is None else state > 1)
"""InfiniBand's port state, where 1 is down. In higher ones the link is trained, and at most awaits a subnet manager."""
SERIAL = Field("module_serial", parse_serial)

FieldFinder = Callable[[str], Field | None]


def counter(name: str, wide: bool = True) -> Field | None:
    """The field for a counter of this name, or None if the table of counters does not have it."""
    return Field(name, wide=wide) if find_register(name) else None


def field_finder(table: Mapping[str, Field], otherwise: FieldFinder = lambda _: None) -> FieldFinder:
    r"""Makes a look-up from patterns to fields. Groups give the `edge`, and the lane from 0 (`lane0`) or 1 (`lane1`).

    >>> find = field_finder({r"rx(?P<lane1>\d)power": RX_DBM})
    >>> find("rx4power").lane, find("rx4bias")
    (3, None)
    """

    @lru_cache(maxsize=4096)
    def find(name: str) -> Field | None:
        for pattern, field in table.items():
            if match := re.fullmatch(pattern, name):
                groups = match.groupdict()
                lanes = [int(number) - first for first in (0, 1) if (number := groups.get(f"lane{first}"))]
                return field._replace(lane=lanes[0] if lanes else field.lane, edge=groups.get("edge"))
        return otherwise(name)

    return find
