"""What a port's module says of itself: its serial number, its kind, its heat and its own alarm levels."""

from datetime import datetime

from msgspec.structs import replace

from detector.model.port_health import Overheating
from detector.model.samples import ModuleLimits, PortSample
from detector.ports.track import PortTrack

USUAL_ALARM_C = 80.0
"""The alarm temperature for a source that does not give the module's own. NVIDIA states this as the usual one."""
_COOLED_BY_C = 3.0
"""How far under its alarm level a module must cool, so that one which hovers there is overheated only once."""


def is_past_limits(sample: PortSample) -> bool:
    """Whether a lane's light or bias is at one of its module's own alarm levels, or beyond."""
    return any(
        (low is not None and value <= low) or (high is not None and value >= high)
        for values, (low, high) in zip(
            (sample.rx_dbm, sample.tx_dbm, sample.bias_ma), alarm_levels(sample), strict=True
        )
        for value in values
        if value is not None
    )


def alarm_levels(sample: PortSample) -> tuple[tuple[float | None, float | None], ...]:
    """The lowest and the highest of Rx, Tx and bias."""
    own = sample.limits or ModuleLimits()
    return (own.rx_low_dbm, own.rx_high_dbm), (own.tx_low_dbm, own.tx_high_dbm), (own.bias_low_ma, own.bias_high_ma)


def note_module(track: PortTrack, serial: str, at: datetime) -> None:
    health = track.health
    if health.module_serial:
        # The BER's reference stays: it is what the new module is checked against.
        health = replace(health, swapped_at=at, rx=None, tx=None, swap_quality=(), medium=None, overheating=None)
    track.health = replace(health, module_serial=serial)


def may_name_medium(track: PortTrack, sample: PortSample) -> bool:
    """Whether this sample may set the medium. A driver's guess does not overrule what was read from the module."""
    return bool(sample.module_serial or not (track.health.module_serial and track.health.medium))


def read_temperature(track: PortTrack, module_c: float, alarm_c: float, at: datetime) -> None:
    heat = track.health.overheating
    if heat and module_c <= alarm_c - _COOLED_BY_C:
        track.health = replace(track.health, overheating=None)
    elif module_c >= (heat.peak_c + 1 if heat else alarm_c):
        track.health = replace(track.health, overheating=Overheating(heat.since if heat else at, module_c, alarm_c))
