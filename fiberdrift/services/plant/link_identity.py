"""Which link of the store each row of a plan is about."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from unicodedata import normalize

from baseline_store.plant.links import name_key
from detector.model.grouping import grouped
from detector.model.links import End, Link
from detector.model.port_names import end_key, full_device, spelling
from fiberdrift.services.lookup.matching import loose_key

_NOT_IN_FILE_NAMES = re.compile(r"[^\w.-]+")
_MAX_PART_CHARS = 100

Keys = Callable[[Link], Iterable[Hashable]]


def exact_port(end: End) -> tuple[str, str]:
    return full_device(end.device), spelling(end.port)


def identify(rows: Sequence[Link], stored: Collection[Link]) -> list[Link | None]:
    """Each row's stored link, if any. Each rule runs over all rows, surest first, so their order does not matter."""
    found: list[Link | None] = [None] * len(rows)
    if not stored:
        return found
    live = [link for link in stored if link.is_live and link.a]
    bare = [link for link in stored if not link.a]
    retired = [link for link in stored if not link.is_live]
    _claim(rows, found, stored, _name, _name)
    _claim(rows, found, live, _exact_ends, _exact_ends)
    _claim(rows, found, live, _usual_ends, _usual_ends)
    _claim(rows, found, retired, lambda row: () if row.name else _exact_ends(row), _exact_ends)
    _claim(rows, found, bare, _names_in_files, lambda link: [loose_key(link.name)])
    # A row with no name that shares one end with a link is taken to be that link, with its other end moved.
    _claim(rows, found, live, lambda row: [exact_port(row.a)] if row.a and not row.name else (), _each_end)
    _claim(rows, found, live, lambda row: [exact_port(row.b)] if row.b and not row.name else (), _each_end)
    return found


def _claim(rows: Sequence[Link], found: list[Link | None], among: Iterable[Link], of_row: Keys, of_link: Keys) -> None:
    """Matches a row to a link where they share a key that no other unmatched row or link has."""
    taken = {link.id for link in found if link}
    waiting = [index for index, link in enumerate(found) if not link]
    free = grouped((key, link) for link in among if link.id not in taken for key in of_link(link)) if waiting else {}
    keys = [(index, key) for index in waiting for key in dict.fromkeys(of_row(rows[index]))] if free else []
    uses = Counter(key for _, key in keys)
    for index, key in keys:
        if uses[key] == 1 and len(links := free.get(key, [])) == 1 and not found[index] and links[0].id not in taken:
            found[index] = links[0]
            taken.add(links[0].id)


def _name(link: Link) -> list[str]:
    return [name_key(link.name)] if link.name else []


def _each_end(link: Link) -> list[tuple[str, str]]:
    return [exact_port(end) for end in link.ends]


def _exact_ends(link: Link) -> list[Hashable]:
    return [frozenset(_each_end(link))] if link.a else []


def _usual_ends(link: Link) -> list[Hashable]:
    return [frozenset(map(end_key, link.ends))] if link.a else []


def _names_in_files(row: Link) -> list[str]:
    by_end = (f"{row.a}", f"{row.a.rack} {row.a}") if row.a else ()
    return [key for name in (row.name, *by_end) if (key := loose_key(name))]


def new_name(link: Link, taken: set[str]) -> str:
    """Names an unnamed link after its A end, in a form that a file's name can hold, and adds that to `taken`."""
    ends = (normalize("NFC", str(end)) for end in (link.a, link.b))
    a, b = (_NOT_IN_FILE_NAMES.sub("-", end).strip("-")[:_MAX_PART_CHARS] for end in ends)
    name, number = a if a and name_key(a) not in taken else f"{a}-{b}", 1
    while name_key(name) in taken:
        number += 1
        name = f"{a}-{b}-{number}"
    taken.add(name_key(name))
    return name
