"""Each lane's light and BER over time, with its baseline band and with what was done to the link meanwhile."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from itertools import groupby, pairwise

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from alerts.render.marks import SeriesMark, cooling_mark, repair_mark, retest_mark, swap_mark
from baseline_store.campaigns.links import zones_among
from baseline_store.cooling.changes import changed_places, changes_at
from baseline_store.samples.evidence import load_port_evidence
from detector.drift.learn import FittedPort, fit_ports, learn_link
from detector.drift.signals import last_swaps
from detector.model.campaigns import Location, LocationKind
from detector.model.drift import Forecast, LaneBaseline, Signal
from detector.model.links import Link, Side
from detector.model.port_health import DARK_DBM
from detector.model.series import Floats, PortSeries
from fiberdrift.runtime.learning import load_link_series
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.fleet.link_record import LinkRecord

DEFAULT_DAYS = 30


class LaneQuantity(StrEnum):
    RX_DBM = "rx_dbm"
    RAW_BER = "raw_ber"
    TX_DBM = "tx_dbm"
    BIAS_MA = "bias_ma"

    @property
    def is_power(self) -> bool:
        return self in (LaneQuantity.RX_DBM, LaneQuantity.TX_DBM)


_QUANTITY_OF = {
    Signal.LOSS: LaneQuantity.RX_DBM,
    Signal.RX: LaneQuantity.RX_DBM,
    Signal.TX: LaneQuantity.TX_DBM,
    Signal.BIAS: LaneQuantity.BIAS_MA,
    Signal.BER: LaneQuantity.RAW_BER,
}


class LanePoint(Struct, frozen=True, gc=False):
    """An hour's mean, or a day's once it is two weeks old."""

    at: datetime
    value: float
    low: float | None
    high: float | None
    """The baseline band, at that time's temperatures and far-end Tx. None until the module has a baseline."""


class LaneSeries(Struct, frozen=True, kw_only=True):
    side: Side
    source: str
    quantity: LaneQuantity
    lane: int
    """Lanes count from 1, and 0 is the whole port."""
    points: list[LanePoint]
    is_worse: bool
    """Whether it is drifting, or its last point is on the bad side of its band."""


class LinkSeries(Struct, frozen=True, kw_only=True):
    lanes: list[LaneSeries]
    serials: dict[Side, str]
    """The serial number of the module that each end has now."""
    marks: list[SeriesMark]
    forecast: Forecast | None
    raw_ber_limit: float


def link_series(monitor: Monitor, record: LinkRecord, days: int = DEFAULT_DAYS) -> LinkSeries:
    """The link's lanes over the last days. Their baselines come from its whole history, however few those days are."""
    link, now, settings = record.link, monitor.clock(), monitor.settings.fabric
    start = now - timedelta(days=days)
    with monitor.database.read() as connection:
        fabric = load_port_evidence(connection, [link.id])
        series = load_link_series(connection, [link], fabric, settings, now)[link.id]
        cooling = list(_cooling_marks(connection, link, start, now))
    series = sorted((each for each in series if len(each.times_s)), key=lambda each: each.times_s[-1])
    repairs, reference_at = [each.at for each in record.repairs], fabric[link.id].reference_at
    ports = fit_ports(series, settings, repairs, reference_at)
    drifting = [each.baseline for each in learn_link(series, settings, repairs, reference_at).drifts]
    marks = (*_work_marks(record), *_swap_marks(series), *cooling)
    return LinkSeries(
        lanes=_lanes(series, ports, drifting, start),
        serials={each.side: serial for each in series for serial in each.serials if serial},
        marks=sorted(each for each in marks if start <= each.at <= now),
        forecast=record.assessment.forecast if record.assessment and record.assessment.days_left else None,
        raw_ber_limit=settings.raw_ber_limit,
    )


def series_in_brief(series: LinkSeries) -> LinkSeries:
    """Keeps only each lane's last point of each day."""
    lanes = [
        replace(lane, points=list({each.at.date(): each for each in lane.points}.values())) for lane in series.lanes
    ]
    return replace(series, lanes=lanes)


def _lanes(
    series: Sequence[PortSeries], ports: Sequence[FittedPort], drifting: Sequence[LaneBaseline], start: datetime
) -> list[LaneSeries]:
    """One series for each lane and quantity, from the source that has its baseline, or else the last one read."""
    fitted = {
        (each.side, each.source, _QUANTITY_OF[each.signal], each.lane): (port, row)
        for port in ports
        for row, each in port.baselines.items()
    }
    found: dict[tuple[Side, LaneQuantity, int], LaneSeries] = {}
    for one in reversed(series):
        times = list(map(_moment, one.times_s.tolist()))
        for quantity, lane, values in _columns(one):
            port, row = fitted.get((one.side, one.source, quantity, lane), (None, 0))
            if not port and (one.side, quantity, lane) in found:
                continue
            band = _band(port, row, values) if port else np.full((2, len(values)), np.nan)
            points = [
                LanePoint(at, _rounded(value), *(_rounded(each) if math.isfinite(each) else None for each in edges))
                for at, value, *edges in zip(times, values.tolist(), *band.tolist(), strict=True)
                if at >= start and math.isfinite(value)
            ]
            if points:
                is_worse = bool(port and port.baselines[row] in drifting) or _is_past_band(quantity, points[-1])
                found[one.side, quantity, lane] = LaneSeries(
                    side=one.side, source=one.source, quantity=quantity, lane=lane, points=points, is_worse=is_worse
                )
    return sorted(found.values(), key=lambda each: (each.side, list(LaneQuantity).index(each.quantity), each.lane))


def _columns(series: PortSeries) -> Iterator[tuple[LaneQuantity, int, Floats]]:
    yield LaneQuantity.RAW_BER, 0, series.raw_ber
    for quantity, by_lane in (
        (LaneQuantity.RX_DBM, series.rx_dbm),
        (LaneQuantity.RAW_BER, series.lane_ber),
        (LaneQuantity.TX_DBM, series.tx_dbm),
        (LaneQuantity.BIAS_MA, series.bias_ma),
    ):
        yield from ((quantity, lane, values) for lane, values in enumerate(by_lane.T, 1))


def _band(port: FittedPort, row: int, values: Floats) -> Floats:
    """The baseline band's lower and upper edge at each reading, in its unit, so that readings are shown unadjusted."""
    baseline = port.baselines[row]
    worse_by, edges = port.fit.adjusted[row] - baseline.level, np.array([[-baseline.limit], [baseline.limit]])
    if _QUANTITY_OF[baseline.signal].is_power:
        return np.asarray(values + worse_by + edges)
    return np.asarray(10 ** (port.signals.values[row] - worse_by + edges))


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def _is_past_band(quantity: LaneQuantity, point: LanePoint) -> bool:
    if point.low is None or point.high is None:
        return False
    return point.value < point.low if quantity.is_power else point.value > point.high


def is_dark(quantity: LaneQuantity, point: LanePoint) -> bool:
    return quantity.is_power and point.value <= DARK_DBM


def _work_marks(record: LinkRecord) -> list[SeriesMark]:
    hours = groupby(sorted(record.retests, key=lambda each: each.at), lambda each: each.at.timestamp() // 3600)
    return [*map(repair_mark, record.repairs), *(retest_mark(list(visit)) for _, visit in hours)]


def _swap_marks(series: Sequence[PortSeries]) -> list[SeriesMark]:
    """A mark for each swap of a module, at the time of the first source that saw it."""
    seen = sorted(
        (time_s, one.side, old, new)
        for one in series
        for (_, old), (time_s, new) in pairwise(
            each for each in zip(one.times_s.tolist(), one.serials, strict=True) if each[1]
        )
        if old != new
    )
    first_s = {(side, old, new): time_s for time_s, side, old, new in reversed(seen)}
    unnamed = (swap_mark(_moment(swap.time_s), side) for side, swap in last_swaps(series).items() if not swap.is_named)
    return [*(swap_mark(_moment(time_s), *swap) for swap, time_s in first_s.items()), *unnamed]


def _moment(time_s: float) -> datetime:
    return datetime.fromtimestamp(round(time_s), UTC)


def _cooling_marks(connection: Connection, link: Link, start: datetime, end: datetime) -> Iterator[SeriesMark]:
    changed = changed_places(connection, start, end)
    zones = zones_among(connection, [each.name for each in changed if each.kind is LocationKind.ZONE], link.racks)
    places = {Location(LocationKind.RACK, rack) for rack in link.racks}
    places |= {Location(LocationKind.ZONE, zone) for zone in (*zones, link.cooling_zone) if zone}
    return map(cooling_mark, changes_at(connection, places & changed, start, end))
