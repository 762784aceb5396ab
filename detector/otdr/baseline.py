"""A trace fitted once, to list its events and to hold any number of re-tests against."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import msgspec
import numpy as np

from detector.model.setups import Instrument
from detector.model.trace import Trace, excerpts
from detector.otdr.cells import PULSE, Cells, scale_m_per_ns
from detector.otdr.ending import SETTLED_PULSES, Ending
from detector.otdr.layout import Layout, Unusable, survey
from detector.otdr.mirror import mirrored
from detector.otdr.peaks import Peak
from detector.otdr.physics import backscatter_db
from detector.otdr.setup import TraceSetup
from detector.otdr.span import Span, find_span, launch_length_m, link_start_m, span_loss_db

_STEP_DB = 1 / 512
"""Levels are stored in 16 bits, as so many of these steps under the highest. No trace is as quiet as one step."""
_KEPT_BEHIND_THE_END = 4 * SETTLED_PULSES * PULSE
_NO_SAMPLES = np.empty(0)
_U2, _I8, _F8 = np.dtype("<u2"), np.dtype("<i8"), np.dtype("<f8")


class Header(msgspec.Struct, array_like=True, frozen=True):
    """What a fit keeps of its trace's header."""

    wavelength_nm: int
    instrument: Instrument
    launch_m: float
    backscatter_db: float


class _Stored(msgspec.Struct, array_like=True):
    version: Literal[4]
    """Raise it with any change to what `fit_trace` finds."""
    header: Header
    setup: TraceSetup
    m_per_ns: float
    span: Span
    loss_db: float | None
    excerpts: list[bytes]
    scale: tuple[int, float, float, float, float, float, float, float, float]
    """The fields of `Cells` after the levels."""
    found: tuple[float, float, float, list[Peak], float, Peak | None, Ending, float, list[float] | None, float]
    """The fields of `Layout` after the noise."""
    top_db: int
    steps: bytes
    noise_db: bytes
    noise_cells: bytes
    """For how many cells in a row each noise holds."""


_DECODER = msgspec.msgpack.Decoder(_Stored)


@dataclass(eq=False)
class TraceFit:
    """What few re-tests need, such as the steps and the mirror image, is fitted when it is first asked for."""

    header: Header
    setup: TraceSetup
    m_per_ns: float
    layout: Layout
    span: Span
    loss_db: float | None
    """The link's whole loss."""
    excerpts: list[bytes] | None = None
    """A stored fit's few samples from along the link, by which an edited copy of its file shows."""
    is_mirrored: bool = False

    def pack(self) -> bytes:
        """All that a comparison needs, so that the file is not read again. `unpack_fit` gives it back."""
        it, cells, span = self.layout, self.layout.cells, self.span
        places = [int(place_m / cells.spacing_m) for place_m in np.linspace(span.start_m, span.end_m, 3)]
        levels_db = cells.levels_db[: cells.at(it.end_m) + _KEPT_BEHIND_THE_END]
        top_db = math.ceil(levels_db.max())
        firsts = np.flatnonzero(np.diff(it.noise_db, prepend=0.0))
        found = it.front_m, it.stated_front_m, it.clear_m, it.peaks, it.end_m, it.end_peak, it.ending, it.slow_tail
        stored = _Stored(
            4,
            self.header,
            self.setup,
            self.m_per_ns,
            span,
            self.loss_db,
            excerpts(cells.samples_db, places),
            msgspec.structs.astuple(cells)[2:],
            (*found, it.joints_m, it.lag_m),
            top_db,
            ((top_db - levels_db) / _STEP_DB).clip(max=2**16 - 1).astype(_U2).tobytes(),
            it.noise_db[firsts].astype(_F8).tobytes(),
            np.diff(firsts, append=len(it.noise_db)).astype(_I8).tobytes(),
        )
        return msgspec.msgpack.encode(stored, enc_hook=np.generic.item)

    @cached_property
    def from_other_end(self) -> "TraceFit | None":
        if (turned := mirrored(self.layout, self.span)) is None:
            return None
        layout, span = turned
        setup = TraceSetup(launch_m=span.start_m, receive_m=layout.end_m - span.end_m)
        return TraceFit(self.header, setup, self.m_per_ns, layout, span, self.loss_db, is_mirrored=True)


def fit_trace(trace: Trace, setup: TraceSetup, *, is_part: bool = False) -> TraceFit | Unusable:
    """`is_part` says that the set-up marks out a part of a link, which more connectors may follow."""
    m_per_ns = scale_m_per_ns(trace)
    layout = survey(trace, m_per_ns)
    if isinstance(layout, Unusable):
        return layout
    # Rounded as they will be stored, so that both give one result.
    layout.cells.levels_db = np.rint(layout.cells.levels_db / _STEP_DB) * _STEP_DB
    header = Header(trace.wavelength_nm, trace.instrument, trace.launch_ns * m_per_ns, backscatter_db(trace))
    return TraceFit(header, setup, m_per_ns, layout, *_marked_out(header, layout, setup, is_part=is_part))


def unpack_fit(packed: bytes, setup: TraceSetup) -> TraceFit | None:
    """None where another version packed it. With another set-up, the link is marked out again."""
    try:
        it = _DECODER.decode(packed)
    except msgspec.DecodeError:
        return None
    levels_db = it.top_db - _STEP_DB * np.frombuffer(it.steps, _U2).astype(np.float64)
    noise_db = np.frombuffer(it.noise_db, _F8).repeat(np.frombuffer(it.noise_cells, _I8))
    layout = Layout(Cells(_NO_SAMPLES, levels_db, *it.scale), noise_db, *it.found)
    span, loss_db = (it.span, it.loss_db) if it.setup == setup else _marked_out(it.header, layout, setup)
    return TraceFit(it.header, setup, it.m_per_ns, layout, span, loss_db, it.excerpts)


def _marked_out(
    header: Header, layout: Layout, setup: TraceSetup, *, is_part: bool = False
) -> tuple[Span, float | None]:
    start_m = link_start_m(layout, launch_length_m(header.launch_m, setup.launch_m))
    span = find_span(layout, start_m, setup, is_part=is_part)
    return span, span_loss_db(layout, span)
