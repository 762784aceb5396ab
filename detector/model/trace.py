"""One OTDR acquisition. Positions are one-way times, because a wrong group index scales distances and not times."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from detector.model.setups import Instrument

LIGHT_M_PER_NS = 0.299792458
DEFAULT_GROUP_INDEX = 1.468
_ANCHORS = 8
_EXCERPT_STEPS = 24
_FEWEST_STEPS = 100
"""Traces that share a run of this many non-zero steps are copies: two acquisitions never do."""


@dataclass(frozen=True, slots=True)
class Labels:
    """What the technician typed into the instrument: often blank or wrong."""

    cable: str = ""
    fiber: str = ""
    origin: str = ""
    destination: str = ""
    operator: str = ""
    comment: str = ""


@dataclass(frozen=True, slots=True)
class InstrumentEvent:
    """A row of the instrument's own event table. Comparisons never rely on it."""

    time_ns: float
    """From the link's start."""
    loss_db: float
    reflectance_db: float | None
    is_end: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Trace:
    levels_db: NDArray[np.float64]
    """5·log10(power) for each sample, so differences read as one-way loss."""
    spacing_ns: float
    pulse_ns: float
    wavelength_nm: int
    """The nominal wavelength, such as 850 or 1310."""
    group_index: float = DEFAULT_GROUP_INDEX
    backscatter_db: float | None = None
    """The backscatter coefficient for a 1 ns pulse, where the file states it."""
    front_panel_ns: float = 0.0
    """Where the instrument's front panel lies, after the first sample."""
    launch_ns: float = 0.0
    """The declared launch cord, from the front panel to the link's start."""
    averages: int = 0
    averaging_s: float | None = None
    acquired_at: datetime | None = None
    """The instrument's clock, read as UTC. It may be unset or wrong."""
    instrument: Instrument = Instrument()
    labels: Labels = Labels()
    instrument_events: tuple[InstrumentEvent, ...] = ()
    notes: tuple[str, ...] = ()
    """What was assumed where the file could not be taken at its word."""

    @property
    def m_per_ns(self) -> float:
        return LIGHT_M_PER_NS / self.group_index

    @property
    def spacing_m(self) -> float:
        return self.spacing_ns * self.m_per_ns

    @property
    def pulse_m(self) -> float:
        """The length of fiber that one pulse covers on the trace."""
        return self.pulse_ns * self.m_per_ns / 2

    @property
    def launch_m(self) -> float:
        return self.launch_ns * self.m_per_ns

    @property
    def link_start_ns(self) -> float:
        """Where the header puts the link's start, after the first sample."""
        return self.front_panel_ns + self.launch_ns


def acquisition_digest(trace: Trace) -> str | None:
    """Identifies the samples, whatever the headers say. None where they are all alike, as in any empty acquisition."""
    steps = _steps(trace.levels_db)
    return hashlib.sha256(steps.tobytes()).hexdigest()[:32] if steps.any() else None


def is_same_acquisition(first: Trace, second: Trace) -> bool:
    """Whether two traces have the same samples wherever both have any, as a cropped, padded or shifted copy does."""
    short, long = sorted((_steps(first.levels_db), _steps(second.levels_db)), key=len)
    if len(short) < _FEWEST_STEPS:
        return False
    # The largest steps are the rarest, so few offsets need trying. Padding adds a large step of its own.
    for anchor in np.argpartition(-np.abs(short), _ANCHORS)[:_ANCHORS].tolist():
        for offset in np.flatnonzero(long == short[anchor])[:_ANCHORS] - anchor:
            start, stop = max(0, -offset), min(len(short), len(long) - offset)
            shared, other = short[start:stop], long[start + offset : stop + offset]
            if np.array_equal(shared, other) and np.count_nonzero(shared) >= _FEWEST_STEPS:
                return True
    return False


def excerpts(levels_db: NDArray[np.float64], samples: Iterable[int]) -> list[bytes]:
    """Short runs of a trace at some samples. A copy that covers any of those places has that run too."""
    firsts = (max(min(sample, len(levels_db) - _EXCERPT_STEPS - 1), 0) for sample in samples)
    return [_low_bytes(levels_db[first : first + _EXCERPT_STEPS + 1]) for first in firsts]


def has_any_excerpt(trace: Trace, wanted: Iterable[bytes]) -> bool:
    steps = _low_bytes(trace.levels_db)
    return any(each in steps for each in wanted)


def _low_bytes(levels_db: NDArray[np.float64]) -> bytes:
    """The lowest byte of each step. The other bytes of small steps are all alike, which would slow a search."""
    return _steps(levels_db).astype(np.uint8).tobytes()


def _steps(levels_db: NDArray[np.float64]) -> NDArray[np.int32]:
    """The change from each sample to the next, in 0.001 dB. It survives saving again, which can shift the level."""
    return np.rint((levels_db[1:] - levels_db[:-1]) * 1000).astype("<i4")
