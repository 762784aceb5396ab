"""A trace fitted once, to list its events and to hold any number of re-tests against."""

import math
from functools import cached_property
from typing import Any, Literal

import numpy as np
from msgspec import DecodeError, Struct, msgpack
from msgspec.structs import replace

from detector.model.remarks import Unusable
from detector.model.setups import Instrument
from detector.model.trace import Trace, excerpts
from detector.otdr.cells import LEVEL_CELLS, Floats, scale_m_per_ns
from detector.otdr.layout import Layout, survey
from detector.otdr.mirror import mirrored
from detector.otdr.physics import backscatter_db
from detector.otdr.setup import TraceSetup
from detector.otdr.span import Span, find_span, link_start_m, span_loss_db

_STEP_DB = 1 / 512
"""Levels are stored as so many of these steps under the highest. No trace is as quiet as one step."""


class TraceFit(Struct, array_like=True, dict=True, eq=False):
    """A trace's layout and link. What few re-tests need, such as steps and the mirror image, is fitted on demand."""

    wavelength_nm: int
    instrument: Instrument
    declared_launch_m: float
    backscatter_db: float
    m_per_ns: float
    setup: TraceSetup
    layout: Layout
    span: Span
    loss_db: float | None
    """The link's whole loss."""
    excerpts: list[bytes] | None = None
    """A few runs of samples from along the link, kept in a stored fit to recognize an edited copy of its file."""
    is_mirrored: bool = False
    version: Literal[6] = 6
    """Raise it with any change to what `fit_trace` finds."""

    def pack(self) -> bytes:
        """Encodes all that a comparison needs, so that the file is not read again. `unpack_fit` decodes it."""
        layout, cells = self.layout, self.layout.cells
        samples = [int(place_m / cells.spacing_m) for place_m in np.linspace(self.span.start_m, self.span.end_m, 3)]
        kept = replace(cells, samples_db=np.empty(0), levels_db=cells.levels_db[: cells.at(layout.end_m) + LEVEL_CELLS])
        layout = replace(layout, cells=kept, known_lag_m=layout.lag_m)
        return _ENCODER.encode(replace(self, layout=layout, excerpts=excerpts(cells.samples_db, samples)))

    @cached_property
    def from_other_end(self) -> "TraceFit | None":
        if (turned := mirrored(self.layout, self.span)) is None:
            return None
        layout, span = turned
        setup = TraceSetup(launch_m=span.start_m, receive_m=layout.end_m - span.end_m)
        return replace(self, setup=setup, layout=layout, span=span, is_mirrored=True)


def fit_trace(trace: Trace, setup: TraceSetup, *, is_part: bool = False) -> TraceFit | Unusable:
    """Finds a trace's layout and its link. With `is_part` that is only part of a link, and connectors may follow."""
    m_per_ns = scale_m_per_ns(trace)
    layout, launch_m = survey(trace, m_per_ns), trace.launch_ns * m_per_ns
    if isinstance(layout, Unusable):
        return layout
    # Rounded as they will be stored, so that both give one result.
    layout.cells.levels_db = np.rint(layout.cells.levels_db / _STEP_DB) * _STEP_DB
    span = find_span(layout, link_start_m(layout, launch_m, setup), setup, is_part=is_part)
    header = trace.wavelength_nm, trace.instrument, launch_m, backscatter_db(trace), m_per_ns
    return TraceFit(*header, setup, layout, span, span_loss_db(layout, span))


def unpack_fit(packed: bytes, setup: TraceSetup) -> TraceFit | None:
    """Decodes a packed fit, or gives None if another version packed it. Another set-up marks out the link again."""
    try:
        fit = _DECODER.decode(packed)
    except DecodeError:
        return None
    if fit.setup != setup:
        fit.span = find_span(fit.layout, link_start_m(fit.layout, fit.declared_launch_m, setup), setup)
        fit.setup, fit.loss_db = setup, span_loss_db(fit.layout, fit.span)
    return fit


def _encoded(values: Floats | np.float64) -> object:
    """Encodes an array: as runs where values repeat, as noise does, or else as whole steps under the highest level."""
    if not isinstance(values, np.ndarray):
        return values.item()
    firsts = np.flatnonzero(np.diff(values, prepend=math.inf))
    if len(firsts) <= len(values) / 8:
        return values[firsts].tolist(), np.diff(firsts, append=len(values)).tolist()
    top_db = math.ceil(values.max())
    steps = (top_db - values) / _STEP_DB
    kind = np.min_scalar_type(int(steps.max())).newbyteorder("<")
    return top_db, kind.str, steps.astype(kind).tobytes()


def _decoded(_: type, stored: Any) -> Floats:
    if len(stored) == 2:
        return np.array(stored[0]).repeat(stored[1]) if stored[0] else np.empty(0)
    top_db, kind, steps = stored
    levels_db = np.frombuffer(steps, kind).astype(np.float64)
    levels_db *= -_STEP_DB
    levels_db += top_db
    return levels_db


_ENCODER, _DECODER = msgpack.Encoder(enc_hook=_encoded), msgpack.Decoder(TraceFit, dec_hook=_decoded)
