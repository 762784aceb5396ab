"""A trace fitted once, to list its events and to hold any number of re-tests against."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import msgspec
import numpy as np

from detector.model.trace import Trace
from detector.otdr.cells import Cells, scale_m_per_ns
from detector.otdr.ending import Ending
from detector.otdr.layout import Layout, Unusable, survey
from detector.otdr.mirror import mirrored
from detector.otdr.peaks import Peak
from detector.otdr.setup import TraceSetup
from detector.otdr.span import Span, find_span, launch_length_m, link_start_m, span_loss_db

_Scale = tuple[int, int, float, float, float, float, float, float, float, float]
"""The fields of `Cells` but the samples."""
_Found = tuple[float, float, float, list[Peak], float, Peak | None, Ending, float, list[float] | None]
"""The fields of `Layout` after the noise."""
_Packed = tuple[Literal[3], _Scale, bytes, bytes, _Found, TraceSetup, Span, float | None]
"""Raise the version with any change to what `fit_trace` finds."""
_DECODER = msgspec.msgpack.Decoder(_Packed)


@dataclass(eq=False)
class TraceFit:
    """What few re-tests need, such as the steps and the mirror image, is fitted when it is first asked for."""

    trace: Trace
    setup: TraceSetup
    m_per_ns: float
    layout: Layout
    span: Span
    loss_db: float | None
    """The link's whole loss."""
    is_mirrored: bool = False
    was_packed: bool = False
    """It was stored just so, and need not be stored again."""

    def pack(self) -> bytes:
        """What `fit_trace` needs to spare itself the work on the same file."""
        it, scale = self.layout, msgspec.structs.astuple(self.layout.cells)[1:]
        # The noise is the same for many cells in a row.
        firsts = np.flatnonzero(np.diff(it.noise_db, prepend=0.0))
        noise = it.noise_db[firsts].tobytes(), np.diff(firsts, append=len(it.noise_db)).astype(np.int64).tobytes()
        found = it.front_m, it.stated_front_m, it.clear_m, it.peaks, it.end_m, it.end_peak, it.ending, it.slow_tail
        packed = 3, scale, *noise, (*found, it.joints_m), self.setup, self.span, self.loss_db
        return msgspec.msgpack.encode(packed, enc_hook=np.generic.item)

    @cached_property
    def from_other_end(self) -> "TraceFit | None":
        if (turned := mirrored(self.layout, self.span)) is None:
            return None
        layout, span = turned
        setup = TraceSetup(launch_m=span.start_m, receive_m=layout.end_m - span.end_m)
        return TraceFit(self.trace, setup, self.m_per_ns, layout, span, self.loss_db, is_mirrored=True)


def fit_trace(
    trace: Trace, setup: TraceSetup, *, is_part: bool = False, packed: bytes | None = None
) -> TraceFit | Unusable:
    """`is_part` says that the set-up marks out a part of a link, which more connectors may follow."""
    stored, m_per_ns = _unpacked(packed, trace) if packed else None, scale_m_per_ns(trace)
    if stored and stored.setup == setup and not is_part:
        return stored
    layout = stored.layout if stored else survey(trace, m_per_ns)
    if isinstance(layout, Unusable):
        return layout
    start_m = link_start_m(layout, launch_length_m(trace, setup.launch_m, m_per_ns))
    span = find_span(layout, start_m, setup, is_part=is_part)
    return TraceFit(trace, setup, m_per_ns, layout, span, span_loss_db(layout, span))


def _unpacked(data: bytes, trace: Trace) -> TraceFit | None:
    """None where another version packed it."""
    try:
        _, scale, noise_db, counts, found, setup, span, loss_db = _DECODER.decode(data)
    except msgspec.DecodeError:
        return None
    layout = Layout(
        Cells(trace.levels_db, *scale), np.frombuffer(noise_db).repeat(np.frombuffer(counts, np.int64)), *found
    )
    return TraceFit(trace, setup, scale_m_per_ns(trace), layout, span, loss_db, was_packed=True)
