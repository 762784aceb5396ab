"""The event table of a single trace, from its samples alone."""

import math

import numpy as np

from detector.model.events import Event, EventKind, EventTable
from detector.model.remarks import About, Remark, Unusable, remark
from detector.model.trace import Trace
from detector.otdr.baseline import TraceFit, fit_trace
from detector.otdr.behind import reflection_behind_m
from detector.otdr.elements import Elements, fit_elements, section_slope
from detector.otdr.ending import Ending
from detector.otdr.front import rise_m
from detector.otdr.groups import split_group
from detector.otdr.layout import Layout
from detector.otdr.levels import Shape, Term
from detector.otdr.peaks import Peak
from detector.otdr.physics import power
from detector.otdr.setup import TraceSetup
from detector.otdr.span import Span

SMALLEST_EVENT_DB = 0.05
"""The usual splice threshold of instruments."""
_ATTENUATION_SHARE = 0.25
"""A section's attenuation is given where it is known to this share of the typical figure."""


def event_table(
    trace: Trace, *, launch_m: float | None = None, length_m: float | None = None, receive_m: float | None = None
) -> EventTable:
    """The link's events, from its start to its end; the test cords are left out.

    `launch_m` replaces the launch cord that the file declares. The link's planned `length_m`, or `receive_m`,
    tells its end from the receive cord.
    """
    return events_of(fit_trace(trace, TraceSetup(launch_m=launch_m, length_m=length_m, receive_m=receive_m)))


def events_of(fit: TraceFit | Unusable) -> EventTable:
    """The event table of a fit that was just made. A stored fit will not do, since it has no samples."""
    if isinstance(fit, Unusable):
        return EventTable(remarks=(remark(About.TRACE_UNUSABLE, fit),))
    layout, span, m_per_ns = fit.layout, fit.span, fit.m_per_ns
    cord_m = round(span.start_m - layout.front_m, 2)
    dimmed_at_m = _dimmed_at_m(layout, span)
    dim = () if dimmed_at_m is None else (remark(About.DIMMED, dimmed_at_m),)
    if span.start_m >= layout.end_m - layout.cells.pulse_m:
        remarks = dim or (remark(About.ENDS_BEFORE_THE_LINK),)
        return EventTable(launch_m=cord_m, remarks=remarks, dimmed_at_m=dimmed_at_m)

    known_m = (span.start_m, span.end_m, *span.unseen_connectors_m)
    events = _events(layout, span, fit_elements(layout, known_m, rise_m(layout.cells, layout.front_m)))
    reaches_end = span.has_receive_cord or layout.ending is Ending.END
    return EventTable(
        events=tuple(events),
        length_m=round(span.end_m - span.start_m, 2) if reaches_end else None,
        total_loss_db=None if fit.loss_db is None else round(fit.loss_db, 2),
        orl_db=_orl_db(layout, span, events, fit.backscatter_db, m_per_ns),
        launch_m=cord_m,
        has_receive_cord=span.has_receive_cord,
        remarks=(*dim, *_remarks(layout, span)),
        dimmed_at_m=dimmed_at_m,
    )


def _dimmed_at_m(layout: Layout, span: Span) -> float | None:
    at_m = layout.end_m - span.start_m
    in_a_test_cord = at_m < -layout.cells.pulse_m or (span.has_receive_cord and not span.end_is_guessed)
    return None if in_a_test_cord or reflection_behind_m(layout) is None else round(max(at_m, 0.0), 2)


def _events(layout: Layout, span: Span, elements: Elements | None) -> list[Event]:
    cells = layout.cells
    gaps = elements.levels.gaps if elements else [Term(0, len(cells.levels_db))]
    first_m, last_m = span.start_m - cells.pulse_m, span.end_m + cells.pulse_m
    events = []
    for at, gap in enumerate(gaps):
        from_m, to_m = gap.left * cells.cell_m, gap.right * cells.cell_m
        peaks = [peak for peak in layout.peaks if from_m <= peak.place_m < to_m]
        if elements and gap.shape is Shape.STEP:
            places_m = [elements.steps_m[gap]] if abs(gap.loss_db) >= SMALLEST_EVENT_DB else []
        else:
            places_m = _connectors_m(layout, span, peaks, from_m, to_m) or [peak.place_m for peak in peaks[:1]]
        distances_m = [round(max(place - span.start_m, 0.0), 2) for place in places_m if first_m <= place <= last_m]
        if not distances_m:
            continue
        measured = 0 < at < len(gaps) - 1
        strongest = max(peaks, key=lambda peak: peak.reflectance_db, default=None)
        kind = _kind(gap, peaks)
        is_group = measured and kind is EventKind.CONNECTOR and len(places_m) == len(distances_m) > 1
        shares_db = split_group(elements.levels, at, places_m, peaks, cells.cell_m) if elements and is_group else ()
        events.append(
            Event(
                kind=kind,
                distance_m=distances_m[0],
                loss_db=round(gap.loss_db, 3) + 0.0 if measured and kind is not EventKind.GHOST else None,
                loss_uncertainty_db=round(gap.sigma_db, 3) if measured and kind is not EventKind.GHOST else None,
                reflectance_db=None if strongest is None else round(strongest.reflectance_db, 1),
                reflectance_is_bound=strongest is not None and strongest.clipped,
                also_at_m=tuple(distances_m[1:]),
                shares_db=shares_db,
                attenuation_db_per_km=_attenuation_db_per_km(layout, elements, at) if to_m < span.end_m else None,
            )
        )
    for ramp in elements.levels.ramps if elements else ():
        from_m, to_m = (cell * cells.cell_m - cells.pulse_m / 2 for cell in (ramp.left, ramp.right))
        if first_m <= (from_m + to_m) / 2 <= last_m:
            events.append(_spread(ramp, max(from_m - span.start_m, 0.0), to_m - span.start_m))
    events.sort(key=lambda event: event.distance_m)
    if not span.has_receive_cord and layout.ending is Ending.END:
        events.append(_end(layout, span))
    return events


def _spread(ramp: Term, from_m: float, to_m: float) -> Event:
    return Event(
        kind=_kind(ramp, []),
        distance_m=round(from_m, 2),
        end_m=round(to_m, 2),
        loss_db=round(ramp.loss_db, 3),
        loss_uncertainty_db=round(ramp.sigma_db, 3),
    )


def _connectors_m(layout: Layout, span: Span, peaks: list[Peak], from_m: float, to_m: float) -> list[float]:
    """The connectors in a dead zone. The link's ends are connectors even where they show no peak."""
    places_m = [peak.place_m for peak in peaks if not peak.ghost]
    for end_m in (span.start_m, *span.unseen_connectors_m, *([span.end_m] if span.has_receive_cord else [])):
        if from_m <= end_m < to_m and all(abs(end_m - place_m) > layout.cells.pulse_m for place_m in places_m):
            places_m.append(end_m)
    return sorted(places_m)


def _kind(gap: Term, peaks: list[Peak]) -> EventKind:
    if gap.shape is not Shape.ZONE:
        return EventKind.STEP if gap.loss_db > 0 else EventKind.GAINER
    loses = gap.loss_db > max(2 * SMALLEST_EVENT_DB, 4 * gap.sigma_db)
    return EventKind.GHOST if peaks and all(peak.ghost for peak in peaks) and not loses else EventKind.CONNECTOR


def _attenuation_db_per_km(layout: Layout, elements: Elements | None, at: int) -> float | None:
    if elements is None or at + 1 >= len(gaps := elements.levels.gaps):
        return None
    start, stop, cells = gaps[at].right, gaps[at + 1].left, layout.cells
    slope_db, sigma_db = section_slope(elements, start, stop)
    if sigma_db > _ATTENUATION_SHARE * cells.trend_db(1) or any(
        ramp.left < stop and start < ramp.right for ramp in elements.levels.ramps
    ):
        return None
    return round(slope_db / cells.cell_m * 1000, 3)


def _end(layout: Layout, span: Span) -> Event:
    peak = layout.end_peak
    return Event(
        kind=EventKind.END,
        distance_m=round(layout.end_m - span.start_m, 2),
        reflectance_db=None if peak is None else round(peak.reflectance_db, 1),
        reflectance_is_bound=peak is not None and peak.clipped,
    )


def _orl_db(layout: Layout, span: Span, events: list[Event], one_ns_db: float, m_per_ns: float) -> float:
    """The link's optical return loss, from its backscatter and each reflection, after the loss there and back."""
    cells = layout.cells
    losses = [(event.distance_m, event.loss_db) for event in events if event.loss_db is not None]

    def round_trip(distance_m: float) -> float:
        passed_db = sum(loss_db for at_m, loss_db in losses if at_m < distance_m - cells.pulse_m / 2)
        return power(-passed_db - cells.attenuation_db_per_m * distance_m)

    length_m = span.end_m - span.start_m
    middles_m = ((np.arange(32) + 0.5) * length_m / 32).tolist()
    # One nanosecond of pulse lights half its length of fiber, which returns the coefficient's share.
    returned = power(one_ns_db / 2) / (m_per_ns / 2) * length_m * sum(map(round_trip, middles_m)) / len(middles_m)
    for peak in [*layout.connectors, *([layout.end_peak] if layout.end_peak else [])]:
        if -cells.pulse_m <= peak.place_m - span.start_m <= length_m + cells.pulse_m:
            returned += power(peak.reflectance_db / 2) * round_trip(peak.place_m - span.start_m)
    return round(-10 * math.log10(max(returned, 1e-12)), 1)


def _remarks(layout: Layout, span: Span) -> list[Remark]:
    remarks = [] if span.has_launch_cord else [remark(About.LAUNCH_CORD_UNDECLARED)]
    if span.has_receive_cord:
        remarks.append(remark(About.TAKEN_AS_RECEIVE_CORD, layout.end_m - span.end_m))
    elif layout.ending is not Ending.END:
        remarks.append(remark(About.TRACE_FADES if layout.ending is Ending.FADED else About.TRACE_CUT_OFF))
    return remarks
