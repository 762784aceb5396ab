"""The light that a route sends back, and what a receiver makes of it. Powers are linear."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.signal import fftconvolve

from fiberdrift.simulate.fiber import Optics, Route
from fiberdrift.simulate.instrument import Otdr

Array = NDArray[np.float64]

_STEPS_PER_PULSE = 12
_GHOSTING_REFLECTORS = 6
"""Only this many of the strongest reflectors make ghosts. Weaker ones' lie far below the noise."""
_DB_PER_NEPER = 5 / math.log(10)
_FLOOR_BELOW_NOISE_DB = 4.0


def record(route: Route, otdr: Otdr, optics: Optics, m_per_ns: float, count: int, rng: np.random.Generator) -> Array:
    """The levels in dB for a route that starts at the front panel, its cords included."""
    # A pulse of τ covers τ/2 of one-way time. The model runs finer than both that and the samples.
    oversampling = math.ceil(otdr.spacing_ns * _STEPS_PER_PULSE / (otdr.pulse_ns / 2))
    step_ns = otdr.spacing_ns / oversampling
    places_m = (np.arange(count * oversampling) * step_ns - otdr.lead_in_ns) * m_per_ns - otdr.header_error_m
    pulse_steps = otdr.pulse_ns / 2 / step_ns

    texture_db = otdr.speckle_db * math.sqrt(pulse_steps) * rng.standard_normal(len(places_m))
    texture_db += otdr.ripple_db * _wander(places_m, otdr.ripple_m, rng)
    light = _backscatter(route, optics, places_m) * (1 + texture_db / _DB_PER_NEPER)
    at_m, reflected = _reflections(route, optics)
    # The echoes are scaled to units of the backscatter that one pulse raises at the front panel.
    reflected *= pulse_steps / (10 ** (optics.backscatter_db / 10) * otdr.pulse_ns)
    light += _spikes((at_m - places_m[0]) / (step_ns * m_per_ns), reflected, len(light))

    receiver = _receiver(otdr, step_ns)
    power = _filter(light, _with_tail(fftconvolve(_pulse(pulse_steps), receiver), otdr, step_ns))[::oversampling]
    noise = 10 ** (-otdr.dynamic_range_db / 5)
    hiss = _filter(rng.standard_normal(len(light)), receiver / np.linalg.norm(receiver))[::oversampling]
    floor, ceiling = noise * 10 ** (-_FLOOR_BELOW_NOISE_DB / 5), 10 ** (otdr.headroom_db / 5)
    return np.asarray(otdr.level_db + 5 * np.log10(np.clip(power + noise * hiss, floor, ceiling)))


def _loss_before_db(route: Route, optics: Optics, places_m: Array) -> Array:
    joints_m = np.array([joint.distance_m for joint in route.joints])
    passed_db = np.cumsum([0.0, *(joint.loss_at(optics) for joint in route.joints)])
    loss_db: Array = places_m * optics.attenuation_db_per_km / 1000 + passed_db[np.searchsorted(joints_m, places_m)]
    for start_m, end_m, spread_db in route.spread:
        loss_db += np.interp(places_m, (start_m, end_m), (0.0, spread_db))
    return loss_db


def _backscatter(route: Route, optics: Optics, places_m: Array) -> Array:
    edges_m = np.cumsum([0.0, *(segment.length_m for segment in route.segments)])
    offsets_db = np.array([-np.inf, *(segment.backscatter_offset_db for segment in route.segments), -np.inf])
    levels_db = offsets_db[np.searchsorted(edges_m, places_m)] - _loss_before_db(route, optics, places_m)
    return np.asarray(np.exp(levels_db / _DB_PER_NEPER))


def _reflections(route: Route, optics: Optics) -> tuple[Array, Array]:
    """Where each echo appears and its power, ghosts included."""
    mirrors = [(joint.distance_m, joint.reflectance_db) for joint in route.joints if joint.reflectance_db is not None]
    at_m, reflectance_db = np.array(mirrors, dtype=float).reshape(-1, 2).T
    loss_db = _loss_before_db(route, optics, at_m)
    lit = np.isfinite(loss_db)
    at_m, reflectance_db, loss_db = at_m[lit], reflectance_db[lit], loss_db[lit]
    # A ghost goes out to one reflector, back to a nearer one, and out again to any beyond that.
    strong = np.argsort(-reflectance_db)[:_GHOSTING_REFLECTORS]
    out, back, again = (grid.ravel() for grid in np.meshgrid(strong, strong, strong))
    possible = (at_m[back] < at_m[out]) & (at_m[back] < at_m[again])
    out, back, again = out[possible], back[possible], again[possible]
    echo_db = reflectance_db - 2 * loss_db
    ghost_db = echo_db[out] + echo_db[again] + reflectance_db[back] + 2 * loss_db[back]
    ghost_m = at_m[out] + at_m[again] - at_m[back]
    return np.concatenate((at_m, ghost_m)), 10 ** (np.concatenate((echo_db, ghost_db)) / 10)


def _spikes(positions: Array, powers: Array, count: int) -> Array:
    """An array of impulses, with each power shared between the two steps around its position."""
    seen = (positions >= 0) & (positions < count - 1)
    share, whole = np.modf(positions[seen])
    spikes = np.zeros(count)
    np.add.at(spikes, whole.astype(int), powers[seen] * (1 - share))
    np.add.at(spikes, whole.astype(int) + 1, powers[seen] * share)
    return spikes


def _wander(places_m: Array, scale_m: float, rng: np.random.Generator) -> Array:
    knots_m = np.arange(places_m[0] - scale_m * rng.random(), places_m[-1] + scale_m, scale_m)
    # Interpolation takes away a third of the variance.
    return np.asarray(np.interp(places_m, knots_m, rng.normal(0, math.sqrt(1.5), len(knots_m))))


def _pulse(steps: float) -> Array:
    return np.asarray(np.clip(steps - np.arange(math.ceil(steps)), 0, 1) / steps)


def _receiver(otdr: Otdr, step_ns: float) -> Array:
    constant_steps = otdr.rise_fraction * otdr.pulse_ns / step_ns
    times = (np.arange(math.ceil(25 * constant_steps)) + 0.5) / constant_steps
    response: Array = times * np.exp(-times)
    return response / float(response.sum())


def _with_tail(response: Array, otdr: Otdr, step_ns: float) -> Array:
    constant_steps = otdr.tail_pulses * otdr.pulse_ns / step_ns
    tail = np.exp(-np.arange(math.ceil(20 * constant_steps)) / constant_steps)
    tail *= otdr.tail_fraction * response.max()
    tail[0] += 1
    return np.asarray(fftconvolve(response, tail / tail.sum()))


def _filter(signal: Array, response: Array) -> Array:
    return np.asarray(fftconvolve(signal, response)[: len(signal)])
