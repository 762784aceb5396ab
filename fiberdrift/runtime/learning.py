"""Keeps what is learned from each link's series up to date, without learning it anew at every assessment.

A fall that cannot wait is seen by the port's gauges, which are held against the stored baselines.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from operator import attrgetter

from msgspec.structs import replace
from sqlalchemy import Connection

from baseline_store.plant.elements import element_key, elements_of_links, uses_by_name
from baseline_store.samples.link_histories import (
    StoredHistory,
    levels_at_repairs,
    light_falls,
    load_histories,
    save_histories,
)
from baseline_store.samples.series import load_series
from detector.assess.evidence.lanes import own_channels
from detector.drift.learn import HOURLY_FOR, learn_link
from detector.drift.start import first_light, first_quality
from detector.model.drift import SAME_ONSET, LinkHistory
from detector.model.elements import ElementKind
from detector.model.fabric_evidence import FabricEvidence, HistoryEvidence
from detector.model.fabric_settings import FabricSettings
from detector.model.links import Link
from detector.model.optics import OpticalEvidence
from detector.model.reasons.causes import SharedLoss
from detector.model.samples import PowerUnit
from detector.model.series import PortSeries, Resolution, Start
from detector.ports.gauges import LIGHT_STEPS, falls_db

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_OFTEN = timedelta(hours=6)
_YOUNG_FOR = timedelta(days=2)
LINKS_PER_TURN = 500
"""Links with consecutive ids are learned this many at a time, since they tend to share devices and so their series.

One link alone costs ten times as much, since the hours of both its devices are unpacked for it."""
_REPAIRS_FOLLOWED = 3
_SHARED_GLASS = (ElementKind.TRUNK, ElementKind.SPLITTER, ElementKind.PANEL)


def load_link_series(
    connection: Connection,
    links: Collection[Link],
    fabric: Mapping[int, FabricEvidence],
    settings: FabricSettings,
    now: datetime,
) -> dict[int, list[PortSeries]]:
    """By link, each source's days, followed by its hours of the last two weeks."""
    since = (now - HOURLY_FOR).astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    ids, found = [link.id for link in links if fabric[link.id].ports], {}
    days = load_series(connection, ids, Resolution.DAY, until=since - _HOUR)
    hours = load_series(connection, ids, since=since)
    for link in links:
        joined = {(each.side, each.source): each for each in days.get(link.id, ())}
        for each in hours.get(link.id, ()):
            earlier = joined.get((each.side, each.source))
            joined[each.side, each.source] = earlier.followed_by(each) if earlier else each
        found[link.id] = list(
            _from_their_starts(map(joined.__getitem__, sorted(joined)), link, fabric[link.id], settings)
        )
    return found


def _from_their_starts(
    series: Iterable[PortSeries], link: Link, fabric: FabricEvidence, settings: FabricSettings
) -> Iterator[PortSeries]:
    """Adds each series' first readings, and leaves out other links' channels and light whose unit is in doubt."""
    ports, channels = {(port.side, port.source): port for port in fabric.ports}, own_channels(link, fabric, settings)
    for each in series:
        if port := ports.get((each.side, each.source)):
            is_in_doubt = port.health.power_unit is PowerUnit.ASSUMED_MW
            own = slice(0) if is_in_doubt else channels.get((each.side, each.source), slice(None))
            rx, tx = (first_light(port, attrgetter(way))[own] for way in ("rx", "tx"))
            lanes = {name: getattr(each, name)[:, own] for name in ("rx_dbm", "tx_dbm", "bias_ma")}
            yield dataclasses.replace(each, start=Start(rx, tx, first_quality(port, fabric)), **lanes)


def history_evidence(
    connection: Connection,
    links: Sequence[Link],
    optical: Mapping[int, OpticalEvidence],
    fabric: Mapping[int, FabricEvidence],
    backfilled: Collection[int],
    settings: FabricSettings,
    now: datetime,
) -> dict[int, HistoryEvidence]:
    """Learns the links that are due, whose rows the caller has locked.

    One that is being backfilled is only made due, since more of its history may be in the next batch.
    """
    read = [link_id for link_id, each in fabric.items() if link_id in backfilled or _has_levels(each)]
    stored = load_histories(connection, fabric)
    repairs = {
        id_: sorted(each.at for each in optical[id_].repairs) for id_ in {*read, *stored} if optical[id_].repairs
    }
    changed, due, work = {}, {}, {}
    for link_id in {*read, *stored}:
        work[link_id] = _work_times(fabric[link_id], repairs.get(link_id, ()))
        restarts = tuple(sorted(filter(None, (fabric[link_id].reference_at, *work[link_id]))))
        known = stored.get(link_id)
        if link_id in backfilled:
            is_current = known and known.history.restarts == restarts
            changed[link_id] = StoredHistory(known.history if known and is_current else LinkHistory(), now)
        elif not known:
            changed[link_id] = StoredHistory(LinkHistory(restarts=restarts), now + _OFTEN)
        elif known.due_at <= now or known.history.restarts != restarts:
            due[link_id] = restarts
        elif (
            known.due_at > now + _HOUR
            and known.history.baselines
            and _is_unsettled(fabric[link_id], known.history, now)
        ):
            changed[link_id] = StoredHistory(known.history, now + _HOUR)
    series = (
        load_link_series(connection, [each for each in links if each.id in due], fabric, settings, now) if due else {}
    )
    for link_id, restarts in due.items():
        history = learn_link(series[link_id], settings, repairs.get(link_id, ()), fabric[link_id].reference_at)
        is_changing = _is_unsettled(fabric[link_id], history, now) or any(abs(now - at) < _DAY for at in work[link_id])
        due_at = _next_turn(link_id, _HOUR if is_changing else _learning_interval(history, now), now)
        changed[link_id] = StoredHistory(replace(history, restarts=restarts), due_at)
    save_histories(connection, changed)
    histories = {link_id: each.history for link_id, each in (stored | changed).items()}
    levels = levels_at_repairs(connection, {id_: times[-_REPAIRS_FOLLOWED:] for id_, times in repairs.items()})
    shared = _shared_falls(connection, [link_id for link_id, each in histories.items() if each.light_fell_at])
    unlearned = LinkHistory()
    return {id_: HistoryEvidence(histories.get(id_, unlearned), tuple(levels[id_]), shared.get(id_)) for id_ in fabric}


def _has_levels(fabric: FabricEvidence) -> bool:
    return any(
        port.health.rx
        or port.health.tx
        or port.health.lane_quality
        or (port.sample and port.sample.raw_ber is not None)
        for port in fabric.ports
    )


def _work_times(fabric: FabricEvidence, repairs: Sequence[datetime]) -> list[datetime]:
    return [*repairs, *(at for port in fabric.ports if (at := port.health.swapped_at))]


def _is_unsettled(fabric: FabricEvidence, history: LinkHistory, now: datetime) -> bool:
    """Whether to learn the link hourly: its light has just jumped, or has come back with no repair recorded."""
    gauges = (gauge for port in fabric.ports for gauge in (port.health.rx, port.health.tx, port.health.lane_quality))
    is_back = (gauge and not gauge.low_since and now - gauge.moved_at < _OFTEN for gauge in gauges)
    return bool(history.drifts and any(is_back)) or _has_jumped(fabric, now)


def _has_jumped(fabric: FabricEvidence, now: datetime) -> bool:
    """Whether light has just jumped in a module with no serial number. Only the next hours tell a fall from a swap."""
    return any(
        abs(fall_db) >= LIGHT_STEPS.large_db
        for port in fabric.ports
        for gauge in (port.health.rx, port.health.tx)
        if gauge and not port.health.module_serial and now - gauge.moved_at < _DAY / 2
        for fall_db in falls_db(gauge.reference, gauge.levels).values()
    )


def _learning_interval(history: LinkHistory, now: datetime) -> timedelta:
    is_young = not history.first_at or now - history.first_at < _YOUNG_FOR
    return _OFTEN if is_young or history.drifts else _DAY


def _next_turn(link_id: int, interval: timedelta, now: datetime) -> datetime:
    """When to learn the link next. Links take turns through the interval, so that a fleet is never due at once."""
    phase = datetime.fromtimestamp(0, UTC) + interval * (link_id // LINKS_PER_TURN % 48) / 48
    return now + interval - (now - phase) % interval


def _shared_falls(connection: Connection, link_ids: Collection[int]) -> dict[int, SharedLoss]:
    """For each link, the part on which the largest share of the links, and at least half, lost light when it did."""
    if not link_ids:
        return {}
    fell_at, elements = light_falls(connection), elements_of_links(connection, link_ids)
    members = defaultdict(set)
    for use in uses_by_name(
        connection, _SHARED_GLASS, {use.element.name for uses in elements.values() for use in uses}
    ):
        members[element_key(use.element)].add(use.link_id)
    found = {}
    for link_id, uses in elements.items():
        falls = []
        for use in uses:
            links = members[element_key(use.element)]
            together = sum(abs(fell_at[each] - fell_at[link_id]) <= SAME_ONSET for each in links & fell_at.keys())
            if together > 1 and 2 * together >= len(links):
                falls.append(SharedLoss(use.element, together, len(links)))
        if falls:
            found[link_id] = max(falls, key=lambda each: (each.fallen / each.links, each.fallen))
    return found
