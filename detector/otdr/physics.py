"""What light does in a fiber, as an OTDR shows it."""

import math

from detector.model.trace import Trace

# wavelength in nm: (attenuation in dB/km, backscatter coefficient in dB for 1 ns), typical of OM4 and OS2
_TYPICAL = {850: (2.3, -68.0), 1300: (0.6, -76.0), 1310: (0.33, -79.4), 1550: (0.19, -81.9), 1625: (0.21, -82.8)}
_PLAUSIBLE_BACKSCATTER_DB = (-95.0, -55.0)

HALF_POWER_DB = 1.5
"""Half the power, on a trace's 5·log10 scale."""
OPEN_END_DB = -14.0
"""Fresnel reflection of glass against air: the most that a fiber's end face returns."""
WEAKEST_FLAT_END_DB = -22.0
"""A flat open connector seems to reflect less by twice the loss before it. A ragged end reflects far less."""


def _typical(wavelength_nm: int) -> tuple[float, float]:
    return _TYPICAL.get(wavelength_nm) or _TYPICAL[min(_TYPICAL, key=lambda known: abs(known - wavelength_nm))]


def typical_attenuation_db_per_m(wavelength_nm: int) -> float:
    return _typical(wavelength_nm)[0] / 1000


def backscatter_db(trace: Trace) -> float:
    """The coefficient for 1 ns: the file's, unless it is missing or no fiber has it."""
    low, high = _PLAUSIBLE_BACKSCATTER_DB
    stated = trace.backscatter_db
    return stated if stated is not None and low <= stated <= high else _typical(trace.wavelength_nm)[1]


def reflectance_db(height_db: float, pulse_backscatter_db: float) -> float:
    """R = B + 10·log10(τ) + 10·log10(10^(H/5) - 1), where `pulse_backscatter_db` is the first two terms.

    >>> round(reflectance_db(5.0, -79.4 + 10), 1)
    -59.9
    """
    height_db = max(height_db, 0.001)
    return pulse_backscatter_db + 2 * height_db + 10 * math.log10(1 - 10 ** (-height_db / 5))


def power(level_db: float) -> float:
    """A ratio of powers, from a difference of levels on the trace's 5·log10 scale."""
    return math.pow(10, level_db / 5) if level_db < 500 else 1e100
