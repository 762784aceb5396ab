"""A comparison as a Plotly figure: both traces on one distance scale, their difference, and the findings."""

from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from alerts.render.findings import describe_change, describe_finding
from detector.model.findings import Alignment, Comparison, Finding, FindingKind, Severity
from detector.model.links import Landmark
from detector.model.trace import Trace

Array = NDArray[np.float64]
Spec = dict[str, Any]

PLOT_CONFIG = {
    "responsive": True,
    "displaylogo": False,
    "showSendToCloud": False,
    "modeBarButtonsToRemove": ["select2d", "lasso2d", "sendChartToCloud"],
}
"""The configuration for `Plotly.newPlot`. It leaves out the buttons that lead off the page."""

MAX_POINTS = 12_000
"""The most points in one line. More is slow to zoom, and shows nothing more on a screen."""
_DETAIL_SAMPLES = 300
"""This many samples are kept on each side of a finding, so that zooming in there shows every one."""
_DARK_DB = 5.0
"""A trace that drops by this much has gone dark, since no connector that still passes light loses as much."""
_LEVEL_POINTS = 200
_MAX_LABELS = 12
_LABEL_ROWS = 3
# Okabe and Ito's colours, which stay apart for colour-blind readers.
_BASELINE, _RETEST, _IMPROVED, _MUTED = "#7a8494", "#0072b2", "#00795a", "#5b6472"
_SEVERITY = {Severity.WATCH: "#8a6d00", Severity.WARNING: "#b85400", Severity.CRITICAL: "#c01c28"}


def comparison_figure(
    baseline: Trace, retest: Trace, comparison: Comparison, landmarks: Sequence[Landmark] = ()
) -> go.Figure:
    """Draws both traces and the findings. All distances, the landmarks' too, are from the end that was shot from."""
    alignment = comparison.alignment or Alignment(
        baseline_start_ns=baseline.link_start_ns, retest_start_ns=retest.link_start_ns, level_offset_db=0.0
    )
    old_m = _distances_m(baseline, alignment.baseline_start_ns, baseline.m_per_ns)
    new_m = _distances_m(retest, alignment.retest_start_ns, baseline.m_per_ns)
    new_db = retest.levels_db + alignment.level_offset_db
    if comparison.from_other_end:
        # Turned end for end, the two traces slope against each other, so they are only brought to a like level.
        new_m, new_db = -new_m[::-1], new_db[::-1]
        around_m = np.linspace(0.0, comparison.length_m or 0.0, _LEVEL_POINTS)
        gaps_db = np.interp(around_m, old_m, baseline.levels_db) - np.interp(around_m, new_m, new_db)
        new_db = new_db + np.median(gaps_db[-_LEVEL_POINTS // 4 :] if comparison.blind_m else gaps_db)
    overlays = comparison.alignment is not None and not comparison.from_other_end
    changes = sorted((*comparison.findings, *comparison.improvements), key=lambda change: change.distance_m)
    detail_m = [change.distance_m for change in changes[:_MAX_LABELS]]
    lines = [
        _line("Baseline", old_m, baseline.levels_db, detail_m, _BASELINE),
        _line("Re-test", new_m, new_db, detail_m, _RETEST),
    ]
    view_m = _view_m(comparison, old_m, new_m)
    layout = _layout(view_m, comparison.length_m if comparison.alignment else None)
    layout["yaxis"]["range"] = _level_range_db(lines, view_m)
    if overlays:
        end_m = next((f.distance_m for f in changes if f.kind is FindingKind.BREAK), comparison.length_m or view_m[1])
        lit_m = (_lit_until_m(at_m, db, end_m) for at_m, db in ((old_m, baseline.levels_db), (new_m, new_db)))
        inside = (old_m >= max(view_m[0], new_m[0])) & (old_m <= min(view_m[1], *lit_m))
        added_db = baseline.levels_db[inside] - np.interp(old_m[inside], new_m, new_db)
        lines.append(_line("Added loss", old_m[inside], added_db, detail_m, "#1f2733") | {"yaxis": "y2"})
        layout["yaxis"]["domain"] = [0.38, 1]
        layout["xaxis"]["anchor"] = "y2"
        layout["yaxis2"] = _axis("Added loss (dB)", domain=[0, 0.32], range=_loss_range_db(changes), zeroline=True)
    layout["shapes"] += [_band(*stretch_m, "y2" if overlays else "y") for stretch_m in comparison.blind_m]
    for landmark in landmarks:
        layout["shapes"].append(_rule(landmark.distance_m, _MUTED, "dot"))
        layout["annotations"].append(_landmark_label(landmark))
    for number, change in enumerate(changes):
        colour = _IMPROVED if change in comparison.improvements else _SEVERITY[change.severity]
        layout["shapes"] += [
            _rule(at_m, colour, "dash") for at_m in (change.distance_m, change.end_m) if at_m is not None
        ]
        if number < _MAX_LABELS:
            layout["annotations"].append(_finding_label(change, colour, number % _LABEL_ROWS))
    return go.Figure(lines, layout)


def _distances_m(trace: Trace, start_ns: float, m_per_ns: float) -> Array:
    return (np.arange(len(trace.levels_db), dtype=np.float64) * trace.spacing_ns - start_ns) * m_per_ns


def _view_m(comparison: Comparison, old_m: Array, new_m: Array) -> tuple[float, float]:
    """The distances to show: the link and a little of each cord, or everything where the traces do not match."""
    first_m, last_m = float(min(old_m[0], new_m[0])), float(max(old_m[-1], new_m[-1]))
    if not comparison.length_m or comparison.why:
        return first_m, last_m
    margin_m = max(10.0, 0.08 * comparison.length_m)
    return max(first_m, -margin_m), min(last_m, comparison.length_m + margin_m)


def _lit_until_m(at_m: Array, levels_db: Array, end_m: float) -> float:
    """Where the backscatter ends, at or after `end_m`. Beyond it a difference is only noise."""
    end = int(np.searchsorted(at_m, end_m).clip(1, len(at_m)))
    dark = np.flatnonzero(levels_db[end:] < np.median(levels_db[end * 9 // 10 : end]) - _DARK_DB)
    return float(at_m[end + dark[0]] if len(dark) else at_m[-1])


def _level_range_db(lines: Sequence[Spec], view_m: tuple[float, float]) -> tuple[float, float] | None:
    """The level axis's range. Plotly's own would take in the noise past the fiber's end, and flatten the link."""
    shown_db = np.concatenate([line["y"][(line["x"] >= view_m[0]) & (line["x"] <= view_m[1])] for line in lines])
    if not len(shown_db):
        return None
    low_db, high_db = float(np.percentile(shown_db, 1)), float(shown_db.max())
    return low_db - 1, high_db + max(1.0, 0.25 * (high_db - low_db))


def _loss_range_db(changes: Sequence[Finding]) -> tuple[float, float]:
    """The added loss axis's range, scaled to the steps. Peaks differ by many dB between tests, and may leave it."""
    steps_db = [3.0 if change.kind is FindingKind.BREAK else change.added_loss_db or 0.0 for change in changes]
    levels_db = np.cumsum([0.0, *steps_db])
    margin_db = max(0.3, 0.3 * float(np.ptp(levels_db)))
    return float(levels_db.min()) - margin_db, float(levels_db.max()) + margin_db


def _line(name: str, at_m: Array, levels_db: Array, detail_m: Sequence[float], colour: str) -> Spec:
    kept = samples_to_draw(levels_db, np.searchsorted(at_m, detail_m).tolist())
    return {
        "type": "scatter",
        "mode": "lines",
        "name": name,
        "x": at_m[kept].astype(np.float32),
        "y": levels_db[kept].astype(np.float32),
        "line": {"color": colour, "width": 1.3},
        "hovertemplate": "%{y:.2f} dB",
    }


def samples_to_draw(levels_db: Array, whole_around: Sequence[int] = ()) -> NDArray[np.intp]:
    """Indices that keep every peak and dip: the highest and lowest sample of each stretch."""
    count = len(levels_db)
    if count <= MAX_POINTS:
        return np.arange(count)
    width = -(-2 * count // MAX_POINTS)
    stretches = np.pad(levels_db, (0, -count % width), mode="edge").reshape(-1, width)
    starts = np.arange(0, count, width)
    details = (np.arange(index - _DETAIL_SAMPLES, index + _DETAIL_SAMPLES) for index in whole_around)
    kept = np.concatenate((starts + stretches.argmax(axis=1), starts + stretches.argmin(axis=1), *details))
    return np.asarray(np.unique(kept.clip(0, count - 1)))


def _axis(title: str, **more: object) -> Spec:
    return {"title": {"text": title, "standoff": 8}, "gridcolor": "#e6e9ee", "zeroline": False, **more}


def _layout(view_m: tuple[float, float], length_m: float | None) -> Spec:
    cords_m = [(view_m[0], 0.0), (length_m, view_m[1])] if length_m else []
    return {
        "template": "none",
        "height": 580,
        "margin": {"l": 64, "r": 16, "t": 36, "b": 48},
        "font": {"family": "system-ui, sans-serif", "color": "#1f2733"},
        "hovermode": "x unified",
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "xaxis": _axis("Distance from the link's start (m)", range=view_m, tickformat=",~f", hoverformat=",.1f"),
        "yaxis": _axis("Level (dB)"),
        "shapes": [_band(start_m, end_m, "y") for start_m, end_m in cords_m if end_m > start_m],
        "annotations": [],
    }


def _band(start_m: float, end_m: float, axis: str) -> Spec:
    """Shades a test cord, or a stretch that could not be measured."""
    box = {"type": "rect", "x0": start_m, "x1": end_m, "y0": 0, "y1": 1, "yref": f"{axis} domain"}
    return box | {"fillcolor": "#8892a0", "opacity": 0.12, "line": {"width": 0}, "layer": "below"}


def _rule(at_m: float, colour: str, dash: str) -> Spec:
    ends = {"type": "line", "x0": at_m, "x1": at_m, "y0": 0, "y1": 1, "yref": "paper", "layer": "below"}
    return ends | {"line": {"color": colour, "width": 1, "dash": dash}}


def _label(at_m: float, text: str, colour: str) -> Spec:
    # The text is escaped, since Plotly reads HTML tags in it.
    words = {"text": escape(text, quote=False), "font": {"color": colour}, "bgcolor": "rgba(255,255,255,0.85)"}
    return words | {"x": at_m, "yref": "y domain", "showarrow": False}


def _landmark_label(landmark: Landmark) -> Spec:
    return _label(landmark.distance_m, landmark.name, _MUTED) | {"y": 0, "textangle": -90, "xanchor": "right"}


def _finding_label(change: Finding, colour: str, row: int) -> Spec:
    label = _label(change.distance_m, describe_change(change), colour)
    return label | {"y": 1, "yshift": -22 * row, "bordercolor": colour, "hovertext": escape(describe_finding(change))}
