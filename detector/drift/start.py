"""Where a port's history starts: its first readings since the link's reference was taken, or a module was swapped."""

from collections.abc import Callable
from itertools import zip_longest

from detector.model.fabric_evidence import FabricEvidence, PortEvidence, last_swap
from detector.model.port_health import Gauge, Levels, PortHealth
from detector.model.power_units import stated_values
from detector.model.samples import PowerUnit


def first_light(port: PortEvidence | None, pick: Callable[[PortHealth], Gauge | None]) -> Levels:
    if not port or not (gauge := pick(port.health)):
        return ()
    if not port.anchor or not (levels := _anchored(gauge, pick(port.anchor))):
        return gauge.reference
    was_taken_for_mw = port.anchor.power_unit is not PowerUnit.DBM and port.health.power_unit is PowerUnit.DBM
    return stated_values(levels) if was_taken_for_mw else levels


def first_quality(port: PortEvidence, fabric: FabricEvidence) -> Levels:
    """Each lane's starting quality. A new module has its own bad lanes, so none starts under the old one's worst."""
    if not (gauge := port.health.lane_quality):
        return ()
    if not (swap := last_swap(fabric.ports, fabric.reference_at)):
        return _anchored(gauge, port.anchor.lane_quality if port.anchor else None) or gauge.reference
    worst = min(filter(None, gauge.reference), default=None)
    lanes = zip_longest(gauge.levels, port.health.swap_quality if swap is port else ())
    return tuple(max(filter(None, (worst, own)), default=None) for _, own in lanes)


def _anchored(gauge: Gauge, then: Gauge | None) -> Levels:
    return then.levels if then and then.reference_at == gauge.reference_at else ()
