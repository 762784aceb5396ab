"""Shoot a simulated route. The same arguments give the same trace, and each seed is one visit by a technician."""

import math
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import ParamSpec

import numpy as np

from detector.model.links import Direction
from detector.model.trace import LIGHT_M_PER_NS, InstrumentEvent, Labels, Trace
from fiberdrift.simulate.faults import GLASS_TO_AIR_DB
from fiberdrift.simulate.fiber import BACKSCATTER_SPREAD_DB, CableSegment, Joint, Optics, Route, SpreadLoss
from fiberdrift.simulate.instrument import Otdr
from fiberdrift.simulate.light import record
from ingest.formats.sor.writer import write_sor

_Arguments = ParamSpec("_Arguments")

_OPEN_END_DB = {"UPC": GLASS_TO_AIR_DB, "APC": -48.0}
_LEVEL_SPREAD_DB = 0.25
"""The standard deviation of the whole trace's level, which moves with each mating of the front panel."""


def shoot(
    route: Route,
    otdr: Otdr | None = None,
    *,
    seed: int = 0,
    wavelength_nm: int | None = None,
    direction: Direction = Direction.AB,
    at: datetime | None = None,
    labels: Labels | None = None,
) -> Trace:
    """Takes a trace of the route. `at` sets the instrument's clock, and the wavelength defaults to the working one."""
    otdr = otdr or Otdr()
    wavelength_nm = wavelength_nm or route.fiber.wavelength_nm
    optics = route.fiber.optics[wavelength_nm]
    m_per_ns = LIGHT_M_PER_NS / optics.group_index
    rng = np.random.default_rng([seed, wavelength_nm, direction == Direction.BA])
    plugged = _plug_in(route.reversed() if direction == Direction.BA else route, otdr, rng)
    range_m = otdr.range_m or 1.15 * plugged.length_m + otdr.header_error_m + 20 * otdr.pulse_ns * m_per_ns
    count = math.ceil((range_m / m_per_ns + otdr.lead_in_ns) / otdr.spacing_ns)
    mated = replace(otdr, level_db=otdr.level_db + rng.normal(0, _LEVEL_SPREAD_DB))
    start_m = otdr.launch_m if otdr.declares_launch else 0.0
    return Trace(
        levels_db=record(plugged, mated, optics, m_per_ns, count, rng).round(3),
        spacing_ns=otdr.spacing_ns,
        pulse_ns=float(otdr.pulse_ns),
        wavelength_nm=wavelength_nm,
        group_index=otdr.group_index or optics.group_index,
        backscatter_db=optics.backscatter_db,
        front_panel_ns=otdr.lead_in_ns,
        launch_ns=round(start_m / m_per_ns, 1),
        averages=16384,
        averaging_s=15.0,
        acquired_at=at,
        instrument=otdr.identity,
        labels=labels or Labels(),
        instrument_events=_own_table(plugged, optics, start_m, m_per_ns),
    )


def _saved(take: Callable[_Arguments, Trace]) -> Callable[_Arguments, bytes]:
    return lambda *arguments, **options: write_sor(take(*arguments, **options))


shoot_sor = _saved(shoot)
"""`shoot`, as the file that the instrument would save."""


def _plug_in(route: Route, otdr: Otdr, rng: np.random.Generator) -> Route:
    """The whole path from the front panel: the launch cord, the route with its ends mated anew, the receive cord."""
    launch_offset_db, receive_offset_db = np.random.default_rng([otdr.cord_seed, 2]).normal(0, BACKSCATTER_SPREAD_DB, 2)
    shift_m = otdr.launch_m
    first, *middle, last = (replace(joint, distance_m=joint.distance_m + shift_m) for joint in route.joints)
    joints = [_remated(first, otdr, rng), *middle]
    if otdr.launch_m:
        joints.insert(0, _remated(Joint(0.0, 0.0, otdr.front_panel_db), otdr, rng))
    if otdr.receive_m:
        joints.append(_remated(last, otdr, rng))
    joints.append(Joint(last.distance_m + otdr.receive_m, math.inf, _OPEN_END_DB[route.polish]))
    kinks = ((shift_m / 2, otdr.launch_kink_db), (last.distance_m + otdr.receive_m / 2, otdr.receive_kink_db))
    joints += (Joint(at_m, loss_db, None, "bend") for at_m, loss_db in kinks if loss_db)
    return replace(
        route,
        segments=(
            CableSegment(shift_m, launch_offset_db),
            *route.segments,
            CableSegment(otdr.receive_m, receive_offset_db),
        ),
        joints=tuple(sorted(joints, key=lambda joint: joint.distance_m)),
        spread=tuple(SpreadLoss(start + shift_m, end + shift_m, loss) for start, end, loss in route.spread),
    )


def _remated(joint: Joint, otdr: Otdr, rng: np.random.Generator) -> Joint:
    loss, reflectance = rng.standard_normal(2).clip(-2.5, 2.5).tolist()
    joint = replace(joint, loss_db=max(0.0, joint.loss_db + loss * otdr.remating_loss_db))
    if joint.reflectance_db is None:
        return joint
    return replace(joint, reflectance_db=joint.reflectance_db + reflectance * otdr.remating_reflectance_db)


def _own_table(plugged: Route, optics: Optics, start_m: float, m_per_ns: float) -> tuple[InstrumentEvent, ...]:
    events = []
    for joint in plugged.joints:
        is_end = math.isinf(joint.loss_db)
        if joint.distance_m >= start_m:
            time_ns = (joint.distance_m - start_m) / m_per_ns
            loss_db = 0.0 if is_end else joint.loss_at(optics)
            events.append(InstrumentEvent(time_ns, loss_db, joint.reflectance_db, is_end))
        if is_end:
            break
    return tuple(events)
