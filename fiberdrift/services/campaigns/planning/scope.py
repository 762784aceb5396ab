"""From the names that a user typed to those of the cable map."""

import difflib
from collections.abc import Iterable, Sequence
from datetime import datetime

from baseline_store.campaigns.records import campaigns_settled_after
from baseline_store.plant.links import links_by_name, name_key
from detector.model.campaigns import Campaign, CampaignScope, Location, LocationKind
from detector.model.errors import InputError
from detector.model.formatting import some_of
from detector.model.links import Link
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.lookup.scope import ScopeFinder
from ingest.wire.messages import CoolingChange, Temperature


def resolve_scope(batch: Batch, typed: CampaignScope) -> CampaignScope:
    if typed == CampaignScope():
        raise InputError("say what to re-test: racks, zones, trunks, links, the queued links or the whole site")
    racks, zones, trunks = (
        tuple(sorted({_spelling(batch, kind, name) for name in names}))
        for kind, names in (("rack", typed.racks), ("zone", typed.zones), ("trunk", typed.trunks))
    )
    links = tuple(sorted(link.name for link in resolve_links(batch, typed.links)))
    return CampaignScope(racks, zones, trunks, links, typed.queued, typed.site)


def resolve_links(batch: Batch, names: Sequence[str]) -> list[Link]:
    """Finds links by name, or by an end as the work list prints it. A device stands for all its links."""
    named, finder = links_by_name(batch.connection, names), ScopeFinder(batch.connection)
    found = (link for name in names for link in ([named[name]] if name in named else finder.find_links(name)))
    return list({link.id: link for link in found if link.id}.values())


def _spelling(batch: Batch, kind: str, name: str) -> str:
    known = batch.places.spellings(kind)
    if found := known.get(name_key(name)):
        return found[0]
    if not known:
        raise InputError(f"no {kind} {name!r}: the cable map names no {kind}s, so import one that does")
    close = [known[key][0] for key in difflib.get_close_matches(name_key(name), known)]
    hint = f"did you mean {' or '.join(close)}?" if close else f"it has {some_of(n[0] for n in known.values())}"
    raise InputError(f"no {kind} {name!r} in the cable map: {hint}")


def place_named(rack: str | None, zone: str | None) -> Location:
    if rack and not zone:
        return Location(LocationKind.RACK, rack)
    if zone and not rack:
        return Location(LocationKind.ZONE, zone)
    raise InputError("name either a rack or a zone")


def places_of(batch: Batch, message: CoolingChange | Temperature) -> list[Location]:
    """The racks and zones that a message names. A cooling change may list several with commas in one name."""
    # A name is split only if the cable map has no place of that very name.
    if isinstance(message, Temperature):
        typed = place_named(message.rack, message.zone)
        return [Location(typed.kind, _spelling(batch, typed.kind, typed.name))]
    named = sorted(CampaignScope(racks=message.racks, zones=message.zones).places)
    if message.rack or message.zone or not named:
        named.append(place_named(message.rack, message.zone))
    places = set()
    for each in named:
        is_known = name_key(each.name) in batch.places.spellings(each.kind)
        parts = [] if is_known else [*filter(None, map(str.strip, each.name.split(",")))]
        places |= {Location(each.kind, _spelling(batch, each.kind, part)) for part in parts or [each.name]}
    return sorted(places)


def check_places(monitor: Monitor, messages: Iterable[CoolingChange | Temperature]) -> None:
    """Raises InputError for a rack or a zone that the cable map lacks."""
    with monitor.reading() as batch:
        for message in messages:
            places_of(batch, message)


def cooling_campaigns_near(batch: Batch, places: Iterable[Location], since: datetime) -> list[Campaign]:
    """The cooling campaigns near these places that have not opened, or that opened or closed after `since`."""
    nearby = batch.places.near(*places)
    return [each for each in campaigns_settled_after(batch.connection, since) if each.scope.places & nearby]
