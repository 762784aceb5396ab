"""What goes wrong with a route. Each function returns a new route, and distances are from end A."""

import math
from dataclasses import replace

from fiberdrift.simulate.fiber import Joint, Route, SpreadLoss

GLASS_TO_AIR_DB = -14.5
"""Fresnel reflection at a flat open end. No joint reflects more."""
_NEAR_M = 1.0


def dirty_connector(route: Route, at_m: float, loss_db: float = 0.5, reflectance_rise_db: float = 12.0) -> Route:
    return _worsen(route, "connector", at_m, loss_db, reflectance_rise_db)


def shifted_connector(route: Route, at_m: float, loss_db: float = 0.3) -> Route:
    return _worsen(route, "connector", at_m, loss_db, 0.0)


def splice(route: Route, at_m: float, loss_db: float = 0.1) -> Route:
    """A fusion splice, to put into a baseline."""
    return route.with_joint(Joint(at_m, loss_db, None, "splice"))


def degraded_splice(route: Route, at_m: float, loss_db: float = 0.3) -> Route:
    return _worsen(route, "splice", at_m, loss_db, 0.0)


def bend(route: Route, at_m: float, loss_db: float = 0.3) -> Route:
    """Adds a bend with this loss at 850 or 1310 nm. Single-mode fiber loses three times as much at 1550 nm."""
    return route.with_joint(Joint(at_m, loss_db, None, "bend"))


def crack(route: Route, at_m: float, loss_db: float = 0.3, reflectance_db: float = -40.0) -> Route:
    return route.with_joint(Joint(at_m, loss_db, reflectance_db, "crack"))


def cut(route: Route, at_m: float, reflectance_db: float | None = -35.0) -> Route:
    """A break. A crushed end reflects nothing, and a clean one up to -14.5 dB."""
    return route.with_joint(Joint(at_m, math.inf, reflectance_db, "break"))


def spread_loss(route: Route, start_m: float, end_m: float, loss_db: float = 0.4) -> Route:
    """Loss along a stretch, as in a crushed tray."""
    if not 0 <= start_m < end_m <= route.length_m:
        raise ValueError(f"{start_m} to {end_m} m is not on a route of {route.length_m} m")
    return replace(route, spread=(*route.spread, SpreadLoss(start_m, end_m, loss_db)))


def _worsen(route: Route, kind: str, at_m: float, loss_db: float, reflectance_rise_db: float) -> Route:
    near = [joint for joint in route.joints if joint.kind == kind and abs(joint.distance_m - at_m) <= _NEAR_M]
    if not near:
        raise ValueError(f"the route has no {kind} at {at_m} m")
    old = min(near, key=lambda joint: abs(joint.distance_m - at_m))
    new = replace(old, loss_db=old.loss_db + loss_db)
    if old.reflectance_db is not None:
        new = replace(new, reflectance_db=min(old.reflectance_db + reflectance_rise_db, GLASS_TO_AIR_DB))
    return replace(route, joints=tuple(new if joint is old else joint for joint in route.joints))
