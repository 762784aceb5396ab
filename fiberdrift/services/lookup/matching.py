"""From a trace's file name, or else its header, to the strand that it is of."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from baseline_store.plant.links import name_key
from baseline_store.plant.trunks import Trunk
from detector.model.bounds import MAX_NAME_CHARS
from detector.model.errors import InputError
from detector.model.formatting import describe_fibers
from detector.model.links import Direction, End, Link, Medium, Stage, Strand
from detector.model.trace import Labels, Trace
from fiberdrift.services.lookup.labels import match_label, require_fiber
from ingest.formats.sor.names import name_to_match, parse_trace_name

_WORDS = re.compile(r"[^\W\d_]+|\d+")


def loose_key(name: str) -> str:
    """A key that ignores case, punctuation and leading zeros, which files' names and instruments change.

    >>> loose_key("gpu-041:mlx5_2") == loose_key("GPU_41 mlx5-2")
    True
    """
    return " ".join(word.lstrip("0") or "0" for word in _WORDS.findall(name.casefold()))


def why_no_such_fiber(link: Link, fiber: int) -> str | None:
    if link.medium is not Medium.FIBER:
        return f"{link.name} is {'copper' if link.medium is Medium.COPPER else 'an AOC'}, with no fiber to test"
    lit = f": its light runs on {describe_fibers(link.lit_fibers)}" if link.lit_fibers else ""
    return None if link.may_have(fiber) else f"{link.name} has no fiber {fiber}{lit}"


class LooseNames:
    """Links by other spellings of their names, and by their A ends. A spelling that fits two links finds neither."""

    def __init__(self, links: Iterable[Link]) -> None:
        self._links: dict[str, Link | None] = {}
        for link in links:
            spellings = [link.name]
            if link.a:
                spellings += [f"{link.a}", f"{link.a.rack} {link.a}", f"{link.a} {link.b}"]
            for key in set(map(loose_key, spellings)) - {""}:
                self._links[key] = None if key in self._links else link

    def get(self, name: str) -> Link | None:
        return self._links.get(loose_key(name))


@dataclass(frozen=True)
class MatchedStrand:
    name: str
    """The name of the link or the trunk."""
    strand: Strand
    is_trunk: bool = False
    length_m: float | None = None
    spelled: str | None = None
    """The name in the file's name, where that is another spelling."""
    by_header: bool = False


class Matcher:
    def __init__(
        self,
        links: dict[str, Link],
        trunks: Iterable[Trunk],
        pattern: str | None,
        *,
        as_trunks: bool = False,
        new_links: bool = False,
    ) -> None:
        """`links` is keyed by `name_key`. With no cable map, every unknown name is a new link."""
        mapped = {link.id: link for link in links.values() if link.a and link.stage is not Stage.RETIRED}
        self._links, self._loose = links, LooseNames(mapped.values())
        self._trunks = {name_key(trunk.name): trunk for trunk in trunks}
        self._by_ends = {(loose_key(str(link.a)), loose_key(str(link.b))): link for link in mapped.values()}
        self._pattern, self._as_trunks, self._new_links = pattern, as_trunks, new_links or not mapped

    def place(self, file_name: str, trace: Trace) -> MatchedStrand:
        """Returns the strand that the file is of, or raises InputError with the reason why none fits."""
        named = parse_trace_name(file_name, self._pattern)
        strand = Strand(named.fiber, named.direction, named.wavelength_nm or trace.wavelength_nm)
        if not named.link.strip() or len(named.link) > MAX_NAME_CHARS or not "".join(named.link.split()).isprintable():
            raise InputError(f"a link's name has 1 to {MAX_NAME_CHARS} printable characters")
        if self._as_trunks:
            return MatchedStrand(named.link, strand, is_trunk=True)
        place = self._by_label(file_name, trace) or self._known(named.link, strand)
        if place := place or (None if named.fits else self._from_header(trace)):
            return place
        if self._new_links:
            return MatchedStrand(named.link, strand)
        if named.fits:
            raise InputError(f"the cable map has no link or trunk named {named.link}")
        raise InputError("neither its name nor its header gives a link and a fiber of the cable map")

    def _by_label(self, file_name: str, trace: Trace) -> MatchedStrand | None:
        if not (name := name_to_match(file_name, self._pattern)):
            return None
        split = match_label(name, self._exactly) or match_label(name, self._loose.get)
        if not split or split.label == name:
            return None
        if split.fiber is None and (place := self._from_header(trace)):
            return place
        require_fiber(split, self._exactly(split.label) or self._loose.get(split.label))
        strand = Strand(split.fiber or 1, split.direction or Direction.AB, split.wavelength_nm or trace.wavelength_nm)
        return self._known(split.label, strand)

    def _exactly(self, name: str) -> Link | Trunk | None:
        link = self._links.get(name_key(name))
        return link if link and link.a else self._trunks.get(name_key(name)) or link

    def _known(self, name: str, strand: Strand, by_header: bool = False) -> MatchedStrand | None:
        link, trunk = self._links.get(name_key(name)), self._trunks.get(name_key(name))
        if trunk and not (link and link.a):
            return MatchedStrand(trunk.name, strand, is_trunk=True, by_header=by_header)
        spelled = None if link or by_header else name
        link = link or self._loose.get(name)
        if link and (reason := why_no_such_fiber(link, strand.fiber)):
            raise InputError(reason)
        if link and link.stage is Stage.RETIRED:
            raise InputError(f"{link.name} is retired")
        return MatchedStrand(link.name, strand, False, link.length_m, spelled, by_header) if link else None

    def _from_header(self, trace: Trace) -> MatchedStrand | None:
        labels = trace.labels
        # Some instruments put the whole name in the fiber's field.
        in_full = parse_trace_name(f"{labels.fiber}.sor", self._pattern)
        number = re.fullmatch(r"\D*(\d{1,4})", labels.fiber.strip())
        ends = loose_key(labels.origin), loose_key(labels.destination)
        between = self._by_ends.get(ends) or self._by_ends.get((ends[1], ends[0]))
        for name in (in_full.link if in_full.fits else "", labels.cable, between.name if between else ""):
            link = self._links.get(name_key(name)) or self._loose.get(name)
            is_in_map = (link and link.a) or name_key(name) in self._trunks
            if is_in_map and (in_full.fits or number):
                fiber = int(number[1]) if number and not in_full.fits else in_full.fiber
                direction = Direction.BA if link and _is_from_b(link, labels) else in_full.direction
                return self._known(name, Strand(fiber, direction, trace.wavelength_nm), by_header=True)
        return None


def _is_from_b(link: Link, labels: Labels) -> bool:
    return _names_end(labels.origin, link.b, "b") and not _names_end(labels.origin, link.a, "a")


def _names_end(label: str, end: End | None, letter: str) -> bool:
    names = (letter, f"end {letter}", str(end), end.device, end.rack or letter) if end else ()
    return loose_key(label) in map(loose_key, names)
