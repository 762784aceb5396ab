"""A link's whole loss, from the levels of one trace on either side of it."""

from detector.otdr.cells import PULSE, median
from detector.otdr.layout import Layout
from detector.otdr.span import Span

_LEVEL_CELLS = 24 * PULSE


def span_loss_db(layout: Layout, span: Span) -> float | None:
    """The link's whole loss. An end connector counts where a test cord gives a level on its far side."""
    before = _level_before(layout, span.start_m) if span.has_launch_cord else _level_after(layout, span.start_m)
    after = _level_after(layout, span.end_m) if span.has_receive_cord else _level_before(layout, span.end_m)
    if before is None or after is None:
        return None
    return before - after + layout.cells.attenuation_db_per_m * (span.end_m - span.start_m)


def _level_before(layout: Layout, place_m: float) -> float | None:
    return next(
        (_level(layout, max(a, b - _LEVEL_CELLS), b) for a, b in reversed(_stretches(layout, 0, place_m))), None
    )


def _level_after(layout: Layout, place_m: float) -> float | None:
    stretches = _stretches(layout, place_m + 2 * layout.cells.pulse_m, layout.end_m)
    return next((_level(layout, a, min(b, a + _LEVEL_CELLS)) for a, b in stretches), None)


def _level(layout: Layout, start: int, stop: int) -> float:
    return median(layout.cells.levels_db[start:stop])


def _stretches(layout: Layout, from_m: float, to_m: float) -> list[tuple[int, int]]:
    """The runs of cells between two places that are clear of dead zones."""
    cell_m = layout.cells.cell_m
    starts = [layout.clear_m, *(peak.clear_m for peak in layout.peaks)]
    stops = [*(peak.place_m for peak in layout.peaks), layout.end_m]
    runs = ((max(a, from_m), min(b, to_m)) for a, b in zip(starts, stops, strict=True))
    return [(round(a / cell_m), int(b / cell_m) - 1) for a, b in runs if b - a > 2 * PULSE * cell_m]
