"""What campaigns ask about the cable map, the baselines and the assessments, for many links at once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cache, partial
from typing import Any, NamedTuple

from msgspec.structs import asdict
from sqlalchemy import Connection, Select, Text, cast, func, select, union, union_all

from baseline_store.db.bulk import rows_in
from baseline_store.incidents.tables import incident_links
from baseline_store.plant.links import name_key
from baseline_store.plant.tables import NOT_RETIRED, links
from baseline_store.status.tables import BASELINE_TAKEN_AT, link_status
from baseline_store.traces.tables import baselines
from detector.model.assessment import Assessment, State
from detector.model.campaigns import CampaignScope, Location, LocationKind
from detector.model.grouping import grouped
from detector.model.links import Direction, Medium, Stage, Strand

_CABLES = select(link_status.c.link_id).where(~link_status.c.has_fiber).correlate(None)
"""The links whose modules say that they are copper or AOC, which the cable map may not know."""
QUEUED_LINK_IDS = union(
    select(link_status.c.link_id).where(link_status.c.needs_retest),
    select(incident_links.c.link_id).where(incident_links.c.needs_retest),
)
"""The links that are queued for a re-test. An intermittent fault stays queued while its incident is open."""
TRACEABLE = (links.c.medium == Medium.FIBER) & NOT_RETIRED & links.c.id.not_in(_CABLES)
_NAMED_BY = {"rack": (links.c.a_rack, links.c.b_rack), "zone": (links.c.cooling_zone,), "trunk": (links.c.trunk,)}

Spellings = Callable[[str], dict[str, list[str]]]


class LiveLink(NamedTuple):
    link_id: int
    switches: tuple[str, ...]


class BaselineFile(NamedTuple):
    sha256: str
    launch_m: float | None


def spellings(connection: Connection, kind: str) -> dict[str, list[str]]:
    """Every rack, zone or trunk in the cable map: its name's key, and how the map spells it."""
    names = union(*(select(column).where(column.is_not(None)).distinct() for column in _NAMED_BY[kind]))
    return dict(grouped((name_key(name), name) for name in sorted(connection.scalars(names))))


def spellings_once(connection: Connection) -> Spellings:
    """Caches `spellings`, which reads the whole cable map, for a caller that resolves many scopes."""
    return cache(partial(spellings, connection))


def links_in_scope(connection: Connection, scope: CampaignScope, known: Spellings | None = None) -> dict[int, str]:
    """The ids and names of the links that can be traced: fiber, and not retired."""
    known = known or spellings_once(connection)
    query = select(links.c.id, links.c.name).where(TRACEABLE)
    if scope.site:
        return {row.id: row.name for row in connection.execute(query)}
    rows = [*rows_in(connection, query, links.c.key, map(name_key, scope.links))]
    for kind, names in (("rack", scope.racks), ("zone", scope.zones), ("trunk", scope.trunks)):
        rows += _named(connection, query, kind, names, known)
    if scope.queued:
        rows += rows_in(connection, query, links.c.id, connection.scalars(QUEUED_LINK_IDS).all())
    return {row.id: row.name for row in rows}


def racks_and_zones(connection: Connection, places: Iterable[Location]) -> dict[Location, set[Location]]:
    """Each zone's racks and each rack's zones, as the links that have both show them."""
    scope, known = CampaignScope.of(frozenset(places)), spellings_once(connection)
    query = select(links.c.a_rack, links.c.b_rack, links.c.cooling_zone).distinct()
    query = query.where(links.c.cooling_zone.is_not(None), NOT_RETIRED)
    related: defaultdict[Location, set[Location]] = defaultdict(set)
    for kind, names in (("rack", scope.racks), ("zone", scope.zones)):
        for *racks, zone_name in _named(connection, query, kind, names, known):
            zone = Location(LocationKind.ZONE, known("zone")[name_key(zone_name)][0])
            for name in filter(None, racks):
                rack = Location(LocationKind.RACK, known("rack")[name_key(name)][0])
                related[rack].add(zone)
                related[zone].add(rack)
    return {place: related[place] for place in scope.places}


def zones_among(connection: Connection, zones: Sequence[str], racks: Sequence[str]) -> list[str]:
    """Those of these zones that a link in one of these racks belongs to. It reads only the racks' own links."""
    if not zones:
        return []
    query = select(links.c.cooling_zone).distinct().where(links.c.cooling_zone.is_not(None), NOT_RETIRED)
    query = query.where(links.c.a_rack.in_(racks) | links.c.b_rack.in_(racks))
    keys = set(map(name_key, connection.scalars(query)))
    return [zone for zone in zones if name_key(zone) in keys]


def host_links(connection: Connection) -> dict[str, list[int]]:
    """Each host's traceable links, by its name's key."""
    ends = (links.c.a_device, links.c.a_is_host), (links.c.b_device, links.c.b_is_host)
    query = union_all(*(select(device, links.c.id).where(TRACEABLE, is_host) for device, is_host in ends))
    return dict(grouped((name_key(name), link_id) for name, link_id in connection.execute(query)))


def live_links(connection: Connection) -> list[LiveLink]:
    """The links that carry traffic, of any medium."""
    ends = links.c.a_device, links.c.a_is_host, links.c.b_device, links.c.b_is_host
    query = select(links.c.id, *ends).where(links.c.stage.in_((Stage.BURN_IN, Stage.IN_SERVICE)))
    return [
        LiveLink(
            link_id, tuple(name_key(name) for name, is_host in ((a, a_is_host), (b, b_is_host)) if name and not is_host)
        )
        for link_id, a, a_is_host, b, b_is_host in connection.execute(query)
    ]


def down_link_ids(connection: Connection) -> set[int]:
    """The links that carry nothing. One whose port has only just gone down, or is in maintenance, is not yet `down`."""
    down = set(connection.scalars(select(link_status.c.link_id).where(link_status.c.state == State.DOWN)))
    undecided = select(link_status.c.link_id, link_status.c.assessment).where(link_status.c.awaits_samples)
    return down | {link_id for link_id, assessment in connection.execute(undecided) if assessment.is_dark}


def latest_assessments(
    connection: Connection, link_ids: Iterable[int]
) -> dict[int, tuple[Assessment, datetime | None]]:
    """Each link's assessment, with the time at which its baseline was taken."""
    query = select(link_status.c.link_id, link_status.c.assessment, BASELINE_TAKEN_AT)
    return {row[0]: (row[1], row[2]) for row in rows_in(connection, query, link_status.c.link_id, link_ids)}


def baseline_fibers(
    connection: Connection, path_ids: Iterable[int]
) -> dict[int, dict[tuple[Direction, int], set[int]]]:
    """For each path, the fibers that have a baseline in each direction and wavelength."""
    way = baselines.c.path_id, baselines.c.direction, baselines.c.wavelength_nm
    query = select(*way, func.aggregate_strings(cast(baselines.c.fiber, Text), ",")).group_by(*way)
    found: defaultdict[int, dict[tuple[Direction, int], set[int]]] = defaultdict(dict)
    for path_id, direction, wavelength_nm, fibers in rows_in(connection, query, baselines.c.path_id, path_ids):
        found[path_id][Direction(direction), wavelength_nm] = set(map(int, fibers.split(",")))
    return dict(found)


def baseline_files(
    connection: Connection, wanted: Iterable[tuple[int, Strand]]
) -> dict[tuple[int, Strand], BaselineFile]:
    """The current baselines of these strands of these paths."""
    paths = grouped((strand, path_id) for path_id, strand in wanted)
    query = select(baselines.c.path_id, baselines.c.sha256, baselines.c.launch_m).order_by(baselines.c.revision)
    return {
        (row.path_id, strand): BaselineFile(row.sha256, row.launch_m)
        for strand, path_ids in paths.items()
        for row in rows_in(connection, query.filter_by(**asdict(strand)), baselines.c.path_id, path_ids)
    }


def _named(
    connection: Connection, query: Select[*tuple[Any, ...]], kind: str, names: tuple[str, ...], known: Spellings
) -> list[Any]:
    spelt = [spelling for name in names for spelling in known(kind).get(name_key(name), ())]
    return [row for column in _NAMED_BY[kind] for row in rows_in(connection, query, column, spelt)]
