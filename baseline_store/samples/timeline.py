"""A link's errors, drops, light levels and log lines over time."""

from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import Connection, select

from baseline_store.samples.evidence import load_ports
from baseline_store.samples.port_history import history_around
from baseline_store.samples.tables import log_events, ports
from detector.model.fabric_evidence import LoggedEvent, PortEvidence
from detector.model.links import Side
from detector.model.port_health import Gauge, Levels, Moment
from detector.model.timeline import Timeline, TimelinePoint

_MOST_EVENTS = 500


def link_timeline(connection: Connection, link_id: int, start: datetime) -> Timeline:
    """Oldest first, from the levels in force at the start to each source's newest sample."""
    seen = {id_: port for id_, port in load_ports(connection, [link_id])[link_id].items() if port.seen_at >= start}
    end = max((port.seen_at for port in seen.values()), default=start)
    history = history_around(connection, seen, start, end, following=0)
    points = [point for id_, port in seen.items() for point in _points(port, history[id_], start)]
    lines = select(ports.c.side, log_events.c.event).join(ports).where(ports.c.link_id == link_id)
    lines = lines.where(log_events.c.at >= start).order_by(log_events.c.at.desc()).limit(_MOST_EVENTS)
    events = [LoggedEvent(Side(side), event) for side, event in connection.execute(lines)]
    return Timeline(sorted(points, key=lambda point: point.at), events[::-1])


def _points(port: PortEvidence, history: list[Moment], start: datetime) -> Iterator[TimelinePoint]:
    before = None
    for at, health in ({max(at, start): health for at, health in history} | {port.seen_at: port.health}).items():
        yield TimelinePoint(
            at=at,
            side=port.side,
            source=port.source,
            errors=health.total_errors - (before or health).total_errors,
            drops=health.total_drops - (before or health).total_drops,
            up=health.up,
            raw_ber=health.raw_ber,
            rx_dbm=_levels(health.rx),
            tx_dbm=_levels(health.tx),
        )
        before = health


def _levels(gauge: Gauge | None) -> Levels:
    return gauge.levels if gauge else ()
