"""Whose light levels or raw BER moved across a cooling change: the fabric's hint at where to look first."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from sqlalchemy import Connection

from baseline_store.bulk import chunked
from baseline_store.fabric_evidence import ports_of_links
from baseline_store.port_history import health_at
from detector.fabric.gauges import LIGHT_STEPS, QUALITY_STEPS, ber_of, falls_db, quality_db
from detector.fabric.health import Gauge, PortHealth


def moved_across(connection: Connection, link_ids: Iterable[int], before: datetime, after: datetime) -> dict[int, str]:
    """In words, for the links that moved. Either way counts: a connector that gained light has shifted too."""
    moves: dict[int, tuple[float, str]] = {}
    for some in chunked(sorted(link_ids)):
        link_of = {port.id: port.link_id for port in ports_of_links(connection, some)}
        then, now = health_at(connection, link_of, before), health_at(connection, link_of, after)
        for port_id in then.keys() & now.keys():
            link_id = link_of[port_id]
            for move in _moves(then[port_id][1], now[port_id][1]):
                moves[link_id] = max(move, moves.get(link_id, move))
    return {link_id: f"{words} across the change" for link_id, (_, words) in moves.items()}


def _moves(then: PortHealth, now: PortHealth) -> Iterator[tuple[float, str]]:
    """Each with its size, in steps that noise does not explain."""
    for lane, fall_db in _falls_db(then.rx, now.rx).items():
        if abs(fall_db) >= LIGHT_STEPS.small_db:
            yield abs(fall_db) / LIGHT_STEPS.small_db, f"light on lane {lane} moved {-fall_db:+.1f} dB"
    falls = list(_falls_db(then.lane_quality, now.lane_quality).values())
    if then.raw_ber is not None and now.raw_ber is not None:
        falls.append(quality_db(then.raw_ber) - quality_db(now.raw_ber))
    for fall_db in falls:
        if abs(fall_db) >= QUALITY_STEPS.small_db:
            way = "rose" if fall_db > 0 else "fell"
            yield abs(fall_db) / QUALITY_STEPS.small_db, f"raw BER {way} {ber_of(-abs(fall_db)):,.0f}-fold"


def _falls_db(then: Gauge | None, now: Gauge | None) -> dict[int, float]:
    return falls_db(then.levels, now.levels) if then and now else {}
