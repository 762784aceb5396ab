"""A link's lanes over time: small charts on one time axis for its page, and a table for `link show`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

from alerts.render.marks import MarkKind, SeriesMark
from detector.model.drift import Forecast
from detector.model.links import Side
from fiberdrift.services.fleet.lane_series import LanePoint, LaneQuantity, LaneSeries, LinkSeries, is_dark

MARK_LETTERS = {MarkKind.REPAIR: "R", MarkKind.SWAP: "S", MarkKind.COOLING: "C", MarkKind.RETEST: "T"}
_NAMES = {
    LaneQuantity.RX_DBM: "Rx",
    LaneQuantity.RAW_BER: "raw BER",
    LaneQuantity.TX_DBM: "Tx",
    LaneQuantity.BIAS_MA: "bias",
}
_LEAST_SPAN = {LaneQuantity.RX_DBM: 2.0, LaneQuantity.TX_DBM: 2.0, LaneQuantity.RAW_BER: 3.0, LaneQuantity.BIAS_MA: 2.0}
"""A chart's least height, in dB, decades or mA. A tighter scale would make a steady lane's noise look like trouble."""
_LOWEST_BER = 1e-15
"""A BER of 0 has no place on a logarithmic scale, and is drawn here."""
_LONGEST_GAP = timedelta(days=2)
"""A line is not drawn across a longer silence."""
_SAME_PIN_PERCENT = 5.0
_BLOCKS = "▁▂▃▄▅▆▇█"
_SPARKLINE_CHARS = 20


@dataclass(frozen=True)
class TimeAxis:
    start: datetime
    now: datetime
    end: datetime

    def percent(self, at: datetime) -> float:
        return round(100 * ((at - self.start) / (self.end - self.start)), 2)


@dataclass(frozen=True, kw_only=True)
class LaneChart:
    """One lane's chart. `line`, `band` and `forecast` are SVG paths in a box of 100 by 100."""

    name: str
    last: str
    change: str
    is_worse: bool
    is_main: bool
    """Light received and the port's BER are always shown, and the rest once they get worse."""
    is_tall: bool
    line: str
    band: str
    forecast: str
    limit_y: float | None
    top: str
    bottom: str


@dataclass(frozen=True)
class LaneCharts:
    axis: TimeAxis
    ends: dict[Side, list[LaneChart]]
    marks: list[SeriesMark]
    pins: list[tuple[float, list[SeriesMark]]]
    """Marks that would cover each other share a pin."""


def lane_charts(series: LinkSeries, now: datetime) -> LaneCharts | None:
    if not series.lanes:
        return None
    start = min(now - timedelta(hours=1), *(each.points[0].at for each in series.lanes))
    last_at = max(now, *(each.points[-1].at for each in series.lanes))
    # The forecast gets half of the width at most.
    end = max(last_at, min(series.forecast.latest, now + (now - start))) if series.forecast else last_at
    axis, marks = TimeAxis(start, now, end), [each for each in series.marks if each.at >= start]
    pins: list[tuple[float, list[SeriesMark]]] = []
    for mark in marks:
        if not pins or axis.percent(mark.at) - pins[-1][0] > _SAME_PIN_PERCENT:
            pins.append((axis.percent(mark.at), []))
        pins[-1][1].append(mark)
    ends = {
        side: [_chart(lane, series, axis) for lane in lanes]
        for side, lanes in groupby(series.lanes, lambda each: each.side)
    }
    return LaneCharts(axis, ends, marks, pins)


def lane_rows(series: LinkSeries, everything: bool) -> Iterator[tuple[str, ...]]:
    """A row for each lane: its end, name, last reading, change from baseline, sparkline and whether it got worse."""
    for lane in series.lanes:
        if everything or _is_main(lane):
            note = "worse" if lane.is_worse else ""
            yield lane.side, _name(lane), _last(lane), _change(lane), _sparkline(lane), note


def _is_main(lane: LaneSeries) -> bool:
    return lane.is_worse or lane.quantity is LaneQuantity.RX_DBM or not lane.lane


def _name(lane: LaneSeries) -> str:
    return f"Lane {lane.lane} {_NAMES[lane.quantity]}" if lane.lane else "Raw BER"


def _last(lane: LaneSeries) -> str:
    point = lane.points[-1]
    if is_dark(lane.quantity, point):
        return "no light"
    if lane.quantity is LaneQuantity.RAW_BER:
        return f"{point.value:.1e}" if point.value else "0"
    return f"{point.value:z.1f} {'dBm' if lane.quantity.is_power else 'mA'}"


def _change(lane: LaneSeries) -> str:
    """The last reading against the middle of its band."""
    point = lane.points[-1]
    if point.low is None or point.high is None:
        return ""
    if lane.quantity.is_power:
        return f"{point.value - (point.low + point.high) / 2:+z.1f} dB"
    ratio = point.value / math.sqrt(point.low * point.high)
    if lane.quantity is LaneQuantity.BIAS_MA:
        return f"{ratio - 1:+z.0%}"
    return f"×{ratio:,.0f}" if ratio >= 10 else f"×{ratio:.1f}"


def _scaled(quantity: LaneQuantity, value: float) -> float:
    return math.log10(max(value, _LOWEST_BER)) if quantity is LaneQuantity.RAW_BER else value


def _extent(lane: LaneSeries, *more: float) -> tuple[float, float]:
    """The bottom and top of a lane's scale. Dark readings are left out, since they would flatten the rest."""
    lit = [each for each in lane.points if not is_dark(lane.quantity, each)] or lane.points
    values = [*more, *(value for each in lit for value in (each.value, each.low, each.high) if value is not None)]
    low, high = _scaled(lane.quantity, min(values)), _scaled(lane.quantity, max(values))
    margin = max(0.1 * (high - low), (_LEAST_SPAN[lane.quantity] - (high - low)) / 2)
    return low - margin, high + margin


def _chart(lane: LaneSeries, series: LinkSeries, axis: TimeAxis) -> LaneChart:
    quantity, is_port = lane.quantity, not lane.lane
    low, high = _extent(lane, *[series.raw_ber_limit] * is_port)
    if quantity is LaneQuantity.RAW_BER:
        low, high = math.floor(low), math.ceil(high)

    def y(value: float) -> float:
        return round(min(100 * (high - _scaled(quantity, value)) / (high - low), 100), 1)

    def path(points: Sequence[tuple[datetime, float]]) -> str:
        return "M" + " ".join(f"{axis.percent(at):g},{y(value):g}" for at, value in points)

    def wedge(forecast: Forecast) -> str:
        limit = series.raw_ber_limit
        return path([(forecast.at, forecast.raw_ber), (forecast.earliest, limit), (forecast.latest, limit)]) + "Z"

    runs = _runs(lane.points)
    banded = [
        [(each.at, each.low, each.high) for each in run if each.low is not None and each.high is not None]
        for run in runs
    ]
    label = "1e{:03.0f}" if quantity is LaneQuantity.RAW_BER else "{:z.1f}"
    return LaneChart(
        name=_name(lane),
        last=_last(lane),
        change=_change(lane),
        is_worse=lane.is_worse or is_dark(quantity, lane.points[-1]),
        is_main=_is_main(lane),
        is_tall=is_port,
        # The step of no length shows a lone reading as a dot.
        line="".join(path([(each.at, each.value) for each in run]) + "h0" for run in runs),
        band="".join(
            path([*((at, lower) for at, lower, _ in run), *((at, upper) for at, _, upper in run[::-1])]) + "Z"
            for run in banded
            if run
        ),
        forecast=wedge(series.forecast) if is_port and series.forecast and series.forecast.side is lane.side else "",
        limit_y=y(series.raw_ber_limit) if is_port else None,
        top=label.format(high),
        bottom=label.format(low),
    )


def _runs(points: Sequence[LanePoint]) -> list[list[LanePoint]]:
    runs: list[list[LanePoint]] = []
    for point in points:
        if not runs or point.at - runs[-1][-1].at > _LONGEST_GAP:
            runs.append([])
        runs[-1].append(point)
    return runs


def _sparkline(lane: LaneSeries) -> str:
    """The lane as a line of blocks. Each covers an equal time, and shows the last reading in it."""
    (low, high), first_at = _extent(lane), lane.points[0].at
    span = lane.points[-1].at - first_at
    if not span:
        return ""
    chars = [" "] * _SPARKLINE_CHARS
    for point in lane.points:
        height = max(_scaled(lane.quantity, point.value) - low, 0) / (high - low)
        chars[round((point.at - first_at) / span * (len(chars) - 1))] = _BLOCKS[int(height * len(_BLOCKS))]
    return "".join(chars)
