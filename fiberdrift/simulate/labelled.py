"""Random pairs of traces whose truth is known, over varied routes, instruments and set-ups."""

from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

from detector.model.findings import Verdict
from detector.model.links import Direction
from detector.model.trace import Trace
from fiberdrift.simulate import faults
from fiberdrift.simulate.fiber import OM4, OS2, Route, make_route
from fiberdrift.simulate.instrument import Otdr
from fiberdrift.simulate.otdr import shoot

LOSS_FAULTS = ("dirty", "shifted", "bend", "splice", "crack", "spread")
FAULTS = ("none", *LOSS_FAULTS, "break", "repair", "swap")
SETUPS = ("same", "cord", "undeclared", "pulse", "index", "header", "cord_fault", "all")
"""How the re-test's set-up differs from the baseline's."""
OTHER_CORDS = ("cord", "undeclared", "all")

_PULSES_NS = (3, 5, 10)
_DEAD_ZONE_PULSES = 8
"""Connectors closer than this many pulse lengths may leave no backscatter between them."""
_M_PER_PULSE_NS = 0.102


class TrueChange(NamedTuple):
    distance_m: float
    added_loss_db: float | None
    reflective: bool = False
    also_at_m: tuple[float, ...] = ()
    """Other connectors that may share its dead zone."""
    end_m: float | None = None


@dataclass(frozen=True)
class LabelledPair:
    baseline: Trace
    retest: Trace
    route: Route
    """The route as it was at the baseline."""
    fault: str
    setup: str
    verdict: Verdict
    change: TrueChange | None
    dynamic_range_db: float
    """The re-test's range from the backscatter at its front panel down to its noise."""


def random_pair(
    seed: int,
    fault: str | None = None,
    setup: str | None = None,
    loss_db: float | None = None,
    *,
    direction: Direction = Direction.AB,
    strand: int = 0,
) -> LabelledPair:
    """Makes a baseline and a re-test. What is not given is drawn from the seed. `loss_db` is at their wavelength.

    `direction` is the re-test's. The baseline is shot from end A, and the change is placed from there.
    The strands of one seed share their lengths, their instruments and their test cords, as those of a trunk do.
    """
    rng = Random(seed)
    route, otdr = _random_route(rng, strand), _random_otdr(rng)
    wavelength_nm = rng.choice(list(route.fiber.optics)[:2])
    drawn = rng.choice(FAULTS), rng.choice(SETUPS), rng.uniform(0.15, 1.5)
    fault, setup, loss_db = fault or drawn[0], setup or drawn[1], loss_db or drawn[2]
    if fault not in FAULTS or setup not in SETUPS:
        raise ValueError(f"no such fault or set-up: {fault}, {setup}")
    later_otdr = _another_setup(otdr, setup, rng)
    dead_zone_m = _DEAD_ZONE_PULSES * _M_PER_PULSE_NS * max(otdr.pulse_ns, later_otdr.pulse_ns)
    before, after, change = _inject(route, fault, loss_db, wavelength_nm, dead_zone_m, rng)
    verdicts = {"none": Verdict.OK, "repair": Verdict.OK, "break": Verdict.BREAK, "swap": Verdict.WRONG_FIBER}
    visit = 2 * seed + (strand << 40)
    return LabelledPair(
        shoot(before, otdr, seed=visit, wavelength_nm=wavelength_nm),
        shoot(after, later_otdr, seed=visit + 1, wavelength_nm=wavelength_nm, direction=direction),
        before,
        fault,
        setup,
        verdicts.get(fault, Verdict.DRIFT),
        change,
        later_otdr.dynamic_range_db,
    )


def _random_route(rng: Random, strand: int) -> Route:
    fiber = rng.choice((OM4, OS2))
    trunks_m = [rng.uniform(25, 250 if fiber.single_mode else 60) for _ in range(rng.choice((1, 1, 1, 2)))]
    if len(trunks_m) == 2 and rng.random() < 0.5:
        trunks_m.insert(1, rng.choice((2, 3, 5)))
    cords_m = (2, 3, 5, 7, 10)
    lengths_m = [rng.choice(cords_m), *trunks_m, rng.choice(cords_m)] if rng.random() < 0.8 else trunks_m
    return make_route(lengths_m, fiber, rng.choice(("UPC", "APC")), rng.getrandbits(32) + strand)


def _random_otdr(rng: Random) -> Otdr:
    return Otdr(
        pulse_ns=rng.choice(_PULSES_NS),
        spacing_ns=rng.choice((0.2, 0.4, 0.5, 0.8)),
        launch_m=rng.uniform(25, 150),
        receive_m=rng.uniform(25, 150),
        cord_seed=rng.getrandbits(32),
        lead_in_ns=rng.choice((0.0, 0.0, 25.0, 100.0)),
        level_db=rng.uniform(-45, -25),
        dynamic_range_db=rng.uniform(10, 16),
        headroom_db=rng.uniform(14, 22),
        rise_fraction=rng.uniform(0.04, 0.1),
        tail_fraction=10 ** rng.uniform(-4, -3),
        tail_pulses=rng.uniform(0.5, 1.2),
        speckle_db=rng.uniform(0.004, 0.025),
        ripple_db=rng.uniform(0.001, 0.006),
        ripple_m=rng.uniform(3, 30),
    )


def _another_setup(otdr: Otdr, setup: str, rng: Random) -> Otdr:
    if setup in OTHER_CORDS:
        launch_m, receive_m = rng.uniform(25, 150), rng.uniform(25, 150)
        otdr = replace(otdr, launch_m=launch_m, receive_m=receive_m, cord_seed=rng.getrandbits(32))
    if setup in ("undeclared", "all"):
        otdr = replace(otdr, declares_launch=False)
    if setup in ("pulse", "all"):
        pulse_ns = rng.choice([pulse_ns for pulse_ns in _PULSES_NS if pulse_ns != otdr.pulse_ns])
        otdr = replace(otdr, pulse_ns=pulse_ns, spacing_ns=rng.choice((0.25, 0.4, 0.64)))
    if setup in ("index", "all"):
        otdr = replace(otdr, group_index=rng.uniform(1.45, 1.5))
    if setup == "header":
        otdr = replace(otdr, header_error_m=rng.uniform(2, 45))
    if setup == "cord_fault":
        otdr = replace(otdr, launch_kink_db=rng.uniform(0.2, 0.8), receive_kink_db=rng.uniform(0.2, 0.8))
    return otdr


def _inject(
    route: Route, fault: str, loss_db: float, wavelength_nm: int, dead_zone_m: float, rng: Random
) -> tuple[Route, Route, TrueChange | None]:
    """The route at the baseline and at the re-test, and the change for the worse between them."""
    connector_m = rng.choice(route.connectors_m)
    neighbours_m = _sharing_dead_zone(route, connector_m, dead_zone_m)
    start_m, end_m = _clear_stretch(route, dead_zone_m)
    at_m = rng.uniform(start_m, end_m)
    match fault:
        case "dirty":
            after = faults.dirty_connector(route, connector_m, loss_db, rng.uniform(6, 18))
            return route, after, TrueChange(connector_m, loss_db, True, neighbours_m)
        case "shifted":
            after = faults.shifted_connector(route, connector_m, loss_db)
            return route, after, TrueChange(connector_m, loss_db, False, neighbours_m)
        case "bend":
            after = faults.bend(route, at_m, loss_db / route.fiber.optics[wavelength_nm].bend_factor)
            return route, after, TrueChange(at_m, loss_db)
        case "splice":
            before = faults.splice(route, at_m, rng.uniform(0.05, 0.2))
            return before, faults.degraded_splice(before, at_m, loss_db), TrueChange(at_m, loss_db)
        case "crack":
            return route, faults.crack(route, at_m, loss_db, rng.uniform(-52, -35)), TrueChange(at_m, loss_db, True)
        case "spread":
            return route, faults.spread_loss(route, start_m, end_m, loss_db), TrueChange(start_m, loss_db, end_m=end_m)
        case "break":
            reflectance_db = rng.choice((None, rng.uniform(-55, -15)))
            return route, faults.cut(route, at_m, reflectance_db), TrueChange(at_m, None, reflectance_db is not None)
        case "repair":
            return faults.dirty_connector(route, connector_m, loss_db), route, None
        case "swap":
            lengths_m = [segment.length_m * rng.uniform(1.3, 1.8) for segment in route.segments]
            return route, make_route(lengths_m, route.fiber, route.polish, rng.getrandbits(32)), None
    return route, route, None


def _sharing_dead_zone(route: Route, connector_m: float, dead_zone_m: float) -> tuple[float, ...]:
    group = {connector_m}
    for _ in route.connectors_m:
        group |= {other_m for other_m in route.connectors_m if any(abs(other_m - m) < dead_zone_m for m in group)}
    return tuple(sorted(group - {connector_m}))


def _clear_stretch(route: Route, dead_zone_m: float) -> tuple[float, float]:
    """The longest segment, outside its connectors' dead zones."""
    index = max(range(len(route.segments)), key=lambda index: route.segments[index].length_m)
    return route.connectors_m[index] + dead_zone_m, route.connectors_m[index + 1] - dead_zone_m / 2
