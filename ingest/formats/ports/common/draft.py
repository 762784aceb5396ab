"""One port's reading, gathered in whatever order a source gives its values."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import takewhile
from typing import Any

from detector.model.errors import InputError
from detector.model.links import Medium
from detector.model.power_units import MOST_DBM, unit_shown_by
from detector.model.samples import MAX_ALIASES, MAX_LANES, MAX_RATE_GBPS, NO_LIGHT_DBM, Counter, PortSample, PowerUnit
from ingest.formats.base.values import adapter_port, parse_count, split_description, wrap_count
from ingest.formats.ports.common.counters import Register, find_register
from ingest.formats.ports.common.fields import Field, FieldFinder, counter
from ingest.formats.ports.common.modules import module_limits, parse_light

_MOST_MINUTES = 1e8


@dataclass(slots=True)
class PortDraft:
    source: str
    device: str
    port: str
    at: datetime
    number: int | None = None
    guid: str | None = None
    aliases: tuple[str, ...] = ()
    up: bool | None = None
    rate_gbps: float | None = None
    width_lanes: int | None = None
    lane_gbps: float | None = None
    medium: Medium | None = None
    module_serial: str | None = None
    module_c: float | None = None
    module_alarm_c: float | None = None
    raw_ber: float | None = None
    advice: str | None = None
    minutes_since_clear: float | None = None
    changes_only: bool = False
    unavailable: tuple[Counter, ...] = ()
    registers: dict[Register, tuple[bool, int]] = field(default_factory=dict)
    lanes: dict[str, dict[int, Any]] = field(default_factory=dict)
    """The values that each lane has, by a field's name and then by lane."""
    limits: dict[str, Any] = field(default_factory=dict)
    """The module's alarm levels, by names such as `rx_low_dbm`."""

    @property
    def has_values(self) -> bool:
        readings = (self.registers, self.lanes, self.width_lanes, self.lane_gbps, self.module_c, self.raw_ber)
        return any(readings) or self.up is not None

    def read(self, find_field: FieldFinder, values: Mapping[str, object]) -> None:
        """Takes those of a source's values that its table knows. An error names the one at fault."""
        for name, value in values.items():
            if found := find_field(name):
                try:
                    self.set(found, value)
                except InputError as error:
                    raise InputError(f"{name}: ", error) from None

    def read_counters(self, values: Mapping[str, object], *, wide: bool) -> None:
        self.read(partial(counter, wide=wide), values)

    def set(self, field: Field, stated: object) -> None:
        if field.parse is None:
            self.count(field.name, stated, wide=field.wide)
            return
        value = field.parse(stated)
        if field.edge:
            self.limits[field.name.replace("_", f"_{field.edge}_")] = value
        elif field.lane is not None:
            self.lanes.setdefault(field.name, {})[field.lane] = value
        # A port has several states, one for each layer, and is down if any of them says so.
        elif value is not None and not (field.name == "up" and self.up is False):
            setattr(self, field.name, value)

    def set_lanes(self, field: Field, stated: Iterable[object]) -> None:
        for lane, value in enumerate(stated):
            self.set(field._replace(lane=lane), value)

    def set_limits(self, field: Field, low: float | None, high: float | None) -> None:
        self.limits |= {field.name.replace("_", "_low_"): low, field.name.replace("_", "_high_"): high}

    def count(self, name: str, value: object, *, wide: bool) -> None:
        """Notes a counter, if it is one that matters. A `wide` copy has 64 bits, and wins over the narrow one.

        A zero never replaces another value, since tools print zero for a copy that the device lacks.
        """
        if (register := find_register(name)) is None:
            return
        if (count := parse_count(value)) is None:
            self.unavailable += (register.counter,)
        else:
            copies = (wide, count), self.registers.get(register, (False, 0))
            self.registers[register] = max(copies, key=lambda copy: (copy[1] > 0, copy))

    def by_lane(self, name: str) -> tuple[Any, ...]:
        """A field's values in order of lane, or () if it has none. A source expected to count from 1 may start at 0."""
        lanes = self.lanes.get(name, {})
        if all(value is None for value in lanes.values()):
            return ()
        if max(lanes) - (first := min(0, *lanes)) >= MAX_LANES:
            raise InputError(f"has lane or bin {max(lanes)}; the limit is {MAX_LANES}")
        return tuple(map(lanes.get, range(first, max(lanes) + 1)))

    @property
    def power_unit(self) -> PowerUnit | None:
        """The unit that the powers seem to be in. None if they fit neither, or are an unmonitored port's zeros."""
        rx, tx = ([power for power in self.by_lane(name) if power is not None] for name in ("rx_power", "tx_power"))
        # Zeros in one direction alone may be the only lanes that have changed.
        is_unmonitored = not any(rx + tx) and bool((rx and tx) or not self.changes_only)
        if is_unmonitored or max(rx + tx, default=math.inf) > MOST_DBM:
            return None
        # A healthy fleet's levels in mW never show their unit, but its receivers' low alarm does.
        unit, is_alarm_in_mw = unit_shown_by(rx, tx), 0 < (self.limits.get("rx_low_power") or 0) < 1
        return PowerUnit.MW if unit is PowerUnit.ASSUMED_MW and is_alarm_in_mw else unit

    def sample(self, power_unit: PowerUnit | None = None) -> PortSample:
        counters: dict[Counter, int] = {}
        for register, (_, count) in self.registers.items():
            counters[register.counter] = wrap_count(counters.get(register.counter, 0) + count)
        stuck = {register.counter for register, copy in self.registers.items() if copy == (False, register.maximum)}
        lane_errors, bins = self.by_lane("lane_errors"), self.by_lane("fec_bins")
        if not self.changes_only:
            bins = tuple(takewhile(lambda count: count is not None, bins))
            if lane_errors:
                counters.setdefault(Counter.RAW_ERRORS, wrap_count(sum(errors or 0 for errors in lane_errors)))
        unit = power_unit if power_unit and self.power_unit else None
        rx, tx, bias = self._light_dbm("rx", unit), self._light_dbm("tx", unit), self.by_lane("bias_ma")
        if self.medium is Medium.COPPER and {*rx, *tx} <= {0.0, NO_LIGHT_DBM, None}:
            rx, tx, unit = (), (), None
        # A port that is down shows a placeholder rate. It is kept where the source will not send it again.
        is_trained, minutes = self.up is not False or self.changes_only, self.minutes_since_clear
        return PortSample(
            port=self.port,
            number=self.number,
            guid=self.guid,
            aliases=tuple(dict.fromkeys(name for name in self.aliases if name and name != self.port))[:MAX_ALIASES],
            up=self.up,
            rate_gbps=self.rate_gbps if is_trained and 0 < (self.rate_gbps or 0) <= MAX_RATE_GBPS else None,
            counters=dict(sorted(counters.items())),
            stuck=tuple(sorted(stuck)),
            lane_errors=lane_errors,
            fec_bins=tuple(count or 0 for count in bins),
            rx_dbm=rx,
            tx_dbm=tx,
            module_serial=self.module_serial,
            width_lanes=self.width_lanes if is_trained and 0 < (self.width_lanes or 0) <= MAX_LANES else None,
            lane_gbps=self.lane_gbps if is_trained else None,
            medium=self.medium,
            module_c=self.module_c,
            module_alarm_c=self.module_alarm_c,
            power_unit=unit,
            changes_only=self.changes_only,
            unavailable=tuple(sorted({*self.unavailable} - counters.keys())) if self.changes_only else (),
            # A cable with no monitor gives zeros. A laser that is off does too, beside light levels.
            bias_ma=bias if rx or tx or any(bias) else (),
            limits=module_limits(self.limits) if self.limits else None,
            raw_ber=None if lane_errors or Counter.RAW_ERRORS in counters else self.raw_ber,
            advice=self.advice if self.changes_only else self.advice or None,
            counters_age_s=round(minutes * 60, 3) if minutes is not None and 0 <= minutes < _MOST_MINUTES else None,
        )

    def _light_dbm(self, way: str, unit: PowerUnit | None) -> tuple[float | None, ...]:
        if not unit:
            return self.by_lane(f"{way}_dbm")
        return tuple(
            parse_light(each, "dbm" if unit is PowerUnit.DBM else "mw") for each in self.by_lane(f"{way}_power")
        )


def infiniband_port(
    source: str, description: str, node_guid: str | None, number: int, at: datetime, port_guid: str | None = None
) -> PortDraft:
    """A draft named from the node's description, or by its GUID if the description names nothing."""
    name, adapter = split_description(description)
    port = adapter_port(adapter, number) if adapter else str(number)
    return PortDraft(source, name or node_guid or port_guid or "", port, at, number, port_guid or node_guid)
