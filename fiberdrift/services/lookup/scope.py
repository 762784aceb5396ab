"""From what a user typed to the links, trunks and racks that are meant."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Connection

from baseline_store.plant.links import links_by_id, links_by_name, name_key, select_links
from baseline_store.plant.trunks import Trunk, all_trunks, links_in_trunks, trunks_by_name, trunks_of
from baseline_store.samples.port_names import mapped_ports, match_unstored
from baseline_store.traces.records import is_measured
from detector.model.errors import InputError, NotFoundError
from detector.model.links import Link, Stage
from detector.model.port_names import device_key, same_device
from detector.ports.matching import SeenPort
from fiberdrift.services.lookup.matching import LooseNames, loose_key

WHOLE_SITE = "the whole site"
MAX_QUERY_CHARS = 600
_MOST_SPLITS = 12
_BETWEEN_DEVICE_AND_PORT = re.compile(r"\s*[:/]\s*|\s+")


@dataclass(frozen=True)
class Scope:
    title: str
    links: Sequence[Link] = ()
    trunks: Sequence[Trunk] = ()
    racks: Sequence[str] | None = ()
    """The racks that were asked for, without those at their links' far ends. None means every rack."""


class Selection(NamedTuple):
    """A part of the site as a user named it. With nothing named, it is the whole site."""

    names: Sequence[str] = ()
    racks: Sequence[str] = ()
    halls: Sequence[str] = ()
    trunks: Sequence[str] = ()


class ScopeFinder:
    """Finds what a typed name stands for. It reads the whole cable map only for a name that needs it."""

    def __init__(self, connection: Connection, with_retired: bool = False) -> None:
        self._connection = connection
        self._with_retired = with_retired

    @cached_property
    def links(self) -> list[Link]:
        return [
            link for link in select_links(self._connection) if self._with_retired or link.stage is not Stage.RETIRED
        ]

    @cached_property
    def racks(self) -> dict[str, str]:
        return {name_key(rack): rack for link in self.links for rack in link.racks}

    def find(self, typed: str) -> Scope:
        """A link, a trunk, a port, a rack or a device, whichever fits first. Raises InputError where none does."""
        if not typed.strip() or len(typed) > MAX_QUERY_CHARS:
            raise InputError(f"a name has 1 to {MAX_QUERY_CHARS} characters")
        link = links_by_name(self._connection, [typed]).get(typed)
        trunk = trunks_by_name(self._connection, [typed]).get(typed)
        if link and not (trunk and trunk.path_id == link.path_id):
            return Scope(link.name, [link])
        if trunk:
            return self.trunk(typed)
        if links := self._at_port(typed):
            return Scope(links[0].name, links)
        if name_key(typed) in self.racks:
            return self.rack(typed)
        if links := self._of_device(typed):
            return Scope(typed, links)
        if link := LooseNames(self.links).get(typed):
            return Scope(link.name, [link])
        names = [*(link.name for link in self.links), *self.racks.values()]
        raise InputError(f"no link, trunk, rack, device or port is called {typed!r}{_hint(typed, names)}")

    def find_links(self, typed: str) -> Sequence[Link]:
        """The links that a name stands for. A trunk gives the links in it or, with none yet, itself as a link."""
        scope = self.find(typed)
        return (
            scope.links
            or links_in_trunks(self._connection, scope.trunks)
            or [Link(name=trunk.name, path_id=trunk.path_id, stage=Stage.PLANNED) for trunk in scope.trunks]
        )

    def trunk(self, name: str) -> Scope:
        """The trunk alone, or where it was never measured panel to panel, with the links that run in it."""
        if not (trunk := trunks_by_name(self._connection, [name]).get(name)):
            raise InputError(
                f"no trunk is called {name!r}{_hint(name, [t.name for t in all_trunks(self._connection)])}"
            )
        tested = is_measured(self._connection, trunk.path_id)
        return Scope(f"trunk {trunk.name}", [] if tested else links_in_trunks(self._connection, [trunk]), [trunk])

    def rack(self, name: str) -> Scope:
        if not (rack := self.racks.get(name_key(name))):
            raise InputError(f"no link has an end in a rack called {name!r}{_hint(name, self.racks.values())}")
        return self._of_racks(f"rack {rack}", [rack])

    def hall(self, name: str) -> Scope:
        """The racks whose names start with the hall's: H1 holds H1-R07 and H1R07, and not H10-R07."""
        start = f"{loose_key(name)} "
        racks = [rack for rack in self.racks.values() if f"{loose_key(rack)} ".startswith(start)]
        if not racks:
            example = f", such as {min(self.racks.values())}" if self.racks else ""
            raise InputError(
                f"no rack's name starts with {name!r}: a hall is named by the start of its racks' names{example}"
            )
        return self._of_racks(f"hall {name}", racks)

    def _of_racks(self, title: str, racks: Sequence[str]) -> Scope:
        keys = set(map(name_key, racks))
        links = [link for link in self.links if not keys.isdisjoint(map(name_key, link.racks))]
        return Scope(title, links, trunks_of(self._connection, links), racks)

    def _at_port(self, typed: str) -> list[Link]:
        """The link at a typed device and port. It is matched as a counter's is, so GUIDs, netdevs and aliases serve."""
        text = typed.strip()
        gaps = islice(_BETWEEN_DEVICE_AND_PORT.finditer(text), _MOST_SPLITS)
        ports = [SeenPort("typed", text[: gap.start()], text[gap.end() :]) for gap in gaps if gap.end() < len(text)]
        ids = [match.link_id for match in match_unstored(self._connection, ports) if match.link_id]
        return list(links_by_id(self._connection, ids[:1]).values())

    def _of_device(self, device: str) -> list[Link]:
        names = mapped_ports(self._connection, [device_key(device)])
        ids = (name.link_id for name in names if same_device(name.device, device) and not name.retired)
        return sorted(links_by_id(self._connection, ids).values(), key=lambda link: name_key(link.name))


def _hint(typed: str, names: Iterable[str]) -> str:
    # Only names of about the same length and start are compared, since a whole site's would take seconds.
    near = [name for name in names if name[:2].casefold() == typed[:2].casefold() and abs(len(name) - len(typed)) < 4]
    close = get_close_matches(typed, near[:2000], n=1, cutoff=0.75)
    return f": did you mean {close[0]}?" if close else ""


def select_scope(
    connection: Connection,
    names: Sequence[str] = (),
    racks: Sequence[str] = (),
    halls: Sequence[str] = (),
    trunks: Sequence[str] = (),
    with_retired: bool = False,
) -> Scope:
    """Everything that is named, or with nothing named, the whole site."""
    finder = ScopeFinder(connection, with_retired)
    parts = [*map(finder.find, names), *map(finder.rack, racks), *map(finder.hall, halls), *map(finder.trunk, trunks)]
    if not parts:
        return Scope(WHOLE_SITE, finder.links, all_trunks(connection), None)
    return Scope(
        ", ".join(part.title for part in parts),
        list({link.id: link for part in parts for link in part.links}.values()),
        sorted({trunk for part in parts for trunk in part.trunks}),
        sorted({rack for part in parts for rack in part.racks or ()}),
    )


def one_link(connection: Connection, typed: str | Link) -> Link:
    """Finds a link by its name or by either end. A link that the caller has found already stands for itself."""
    links = [typed] if isinstance(typed, Link) else ScopeFinder(connection).find(typed).links
    if len(links) != 1:
        some = f", such as {links[0].name}" if links else ""
        raise InputError(f"{typed!r} stands for {len(links):,} links{some}: name one")
    return links[0]


def links_named(connection: Connection, names: Sequence[str]) -> list[Link]:
    """Finds links by their own names only, and raises NotFoundError for the first that is unknown."""
    found = links_by_name(connection, names)
    if unknown := [name for name in names if name not in found]:
        raise NotFoundError(f"no link is named {unknown[0]}")
    return list(found.values())


def racks_in(scope: Scope) -> Sequence[str]:
    if scope.racks is not None:
        return scope.racks
    return list({name_key(rack): rack for link in scope.links for rack in link.racks}.values())
