"""Whether each strand of a trunk, and each leg of a splitter, exists and is given to one link."""

from collections.abc import Iterator, Sequence
from itertools import islice

from baseline_store.plant.links import name_key
from detector.model.formatting import counted
from detector.model.grouping import grouped
from detector.model.links import Link, TrunkUse

_BASE_8_HINT = "; for a trunk with 8 strands to an MPO, write Base-8 in the connector column"


def counts_at_odds(placed: Sequence[tuple[str, Link]], staying: Sequence[Link]) -> Iterator[str]:
    """Errors in trunks' counts of strands, for links that each come with their row's place.

    Any one of a trunk's links may give its count.
    """
    uses = [(place, use) for place, link in placed for use in link.trunks]
    givers: dict[str, TrunkUse] = {}
    for use in (*(use for link in staying for use in link.trunks), *(use for _, use in uses)):
        if use.cable.strands:
            givers.setdefault(name_key(use.name), use)
    for place, link in placed:
        if link.trunk_strands and not link.trunk:
            yield f"{place}, column trunk_strands: the row names no trunk"
    for place, use in uses if givers else ():
        giver, column = givers.get(name_key(use.name)), "trunk_strands" if use.index_in_path is None else "path"
        if giver and use.cable.strands not in (None, giver.cable.strands):
            yield f"{place}, column {column}: {giver.link.name} gives {use.name} {giver.cable.strands} strands"
        elif giver and (fault := overrun(use, giver.cable.strands)):
            yield f"{place}, column {column}: {fault}"


def overrun(use: TrunkUse, strands: int | None) -> str | None:
    last = max(use.strands(use.link.lit_fibers), default=use.cable.first_strand or 1)
    if strands is None or last <= strands:
        return None
    return f"{use.link.name} lights strand {last}, and {use.name} has {strands}{_BASE_8_HINT * (last - strands == 4)}"


def trunk_notes(links: Sequence[Link]) -> list[str]:
    """Warns of links that have no place in their trunk, or the same strand or leg as another."""
    by_trunk = grouped((name_key(use.name), use) for link in links for use in link.trunks)
    shared, notes = [uses for uses in by_trunk.values() if len(uses) > 1], []
    if unplaced := {use.link.name for uses in shared for use in uses if not use.cable.first_strand}:
        notes.append(
            "links that share a trunk and give no trunk_first_strand, "
            f"so its own baselines cannot serve them: {len(unplaced):,}"
        )
    if clashes := [clash for uses in shared for clash in _clashes(uses)]:
        first, second, strand = clashes[0]
        more = f", and so on for {counted(len(clashes) - 1, 'more link')}" if len(clashes) > 1 else ""
        is_eight_apart = abs(first.strands([1])[0] - second.strands([1])[0]) == 8
        notes.append(
            f"{first.link.name} and {second.link.name} both light strand {strand} of {first.name}{more}: "
            f"check trunk_first_strand{_BASE_8_HINT * is_eight_apart}"
        )
    return [*notes, *islice(_legs_taken_twice(links), 1)]


def _legs_taken_twice(links: Sequence[Link]) -> Iterator[str]:
    users: dict[tuple[str, int], Link] = {}
    for link in links:
        for cable in link.cabling.cables if link.cabling else ():
            if cable.name and cable.leg:
                first = users.setdefault((name_key(cable.name), cable.leg.number), link)
                if first is not link:
                    yield f"{first.name} and {link.name} are both leg {cable.leg.number} of {cable.name}"


def _clashes(uses: Sequence[TrunkUse]) -> Iterator[tuple[TrunkUse, TrunkUse, int]]:
    owners: dict[int, TrunkUse] = {}
    for use in uses:
        strands = use.strands(use.link.lit_fibers or (1,)) if use.cable.first_strand else ()
        if shared := [n for n in strands if owners.setdefault(n, use) is not use]:
            yield owners[shared[0]], use, shared[0]
