"""What campaigns ask about the cable map, the baselines and the assessments, for many links at once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cache, cached_property
from itertools import permutations
from typing import NamedTuple

from msgspec.structs import asdict
from sqlalchemy import Connection, Text, cast, func, select, union, union_all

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


class LiveLink(NamedTuple):
    link_id: int
    switches: tuple[str, ...]


class BaselineFile(NamedTuple):
    sha256: str
    launch_m: float | None


class Places:
    """The cable map's racks, cooling zones and trunks. Listing them scans the map, so each list is read once."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.spellings = cache(self._read_spellings)

    def near(self, *places: Location) -> set[Location]:
        """These places, with each zone's racks and each rack's zones."""
        return set(places).union(*(self._neighbors[place.kind, name_key(place.name)] for place in places))

    def links_in(self, scope: CampaignScope) -> dict[int, str]:
        """The ids and names of the links that can be traced: fiber, and not retired."""
        connection, query = self._connection, select(links.c.id, links.c.name).where(TRACEABLE)
        if scope.site:
            return {row.id: row.name for row in connection.execute(query)}
        rows = [*rows_in(connection, query, links.c.key, map(name_key, scope.links))]
        for kind, names in (("rack", scope.racks), ("zone", scope.zones), ("trunk", scope.trunks)):
            spelt = [spelling for name in names for spelling in self.spellings(kind).get(name_key(name), ())]
            rows += (row for column in _NAMED_BY[kind] for row in rows_in(connection, query, column, spelt))
        if scope.queued:
            rows += rows_in(connection, query, links.c.id, connection.scalars(QUEUED_LINK_IDS).all())
        return {row.id: row.name for row in rows}

    def _read_spellings(self, kind: str) -> dict[str, list[str]]:
        """Every rack, zone or trunk by its name's key, with each way in which the map spells it."""
        names = union(*(select(column).where(column.is_not(None)).distinct() for column in _NAMED_BY[kind]))
        return dict(grouped((name_key(name), name) for name in sorted(self._connection.scalars(names))))

    @cached_property
    def _neighbors(self) -> Mapping[tuple[LocationKind, str], list[Location]]:
        """Each rack's zones and each zone's racks. A rack is in a zone if a link has both."""
        zoned = links.c.cooling_zone.is_not(None) & NOT_RETIRED
        query = union(*(select(rack, links.c.cooling_zone).where(zoned, rack != "") for rack in _NAMED_BY["rack"]))
        pairs = (map(self._location, LocationKind, row) for row in self._connection.execute(query))
        return grouped(((one.kind, name_key(one.name)), other) for pair in pairs for one, other in permutations(pair))

    def _location(self, kind: LocationKind, name: str) -> Location:
        return Location(kind, self.spellings(kind)[name_key(name)][0])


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
