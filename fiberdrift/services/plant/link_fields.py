"""A link as the columns of our sheet, with those that its application and its path fill in."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from msgspec.structs import replace

from detector.model.cabling import MPO_12, Cabling
from detector.model.limits import Application, Limits
from detector.model.links import End, FieldChange, Landmark, Link, Medium
from detector.model.port_names import is_host_cage
from fiberdrift.runtime.settings import Settings
from ingest.formats.cable_map.path import format_path
from ingest.formats.cable_map.values import in_order
from ingest.formats.limits import load_limits

COLUMNS = (
    *("link", "a_device", "a_port", "a_rack", "b_device", "b_port", "b_rack"),
    *("fiber_type", "application", "length_m", "polarity", "trunk", "trunk_first_strand", "polish", "connector"),
    *("cooling_zone", "landmarks", "budget_db", "medium", "stage", "a_is_host", "b_is_host", "origin"),
    *("trunk_strands", "a_model", "b_model", "a_unit", "b_unit", "path"),
)
END_PARTS = ("device", "port", "rack", "is_host", "model", "unit")


def fields_of(link: Link) -> dict[str, object]:
    special: dict[str, object] = {
        "link": link.name,
        "path": link.cabling and format_path(link.cabling),
        "landmarks": "; ".join(f"{each.name} @ {_as_text(each.distance_m)} m" for each in link.landmarks) or None,
    }
    for side, end in (("a", link.a), ("b", link.b)):
        special |= {f"{side}_{part}": end and getattr(end, part) for part in END_PARTS}
    return {column: special[column] if column in special else getattr(link, column) for column in COLUMNS}


def export_row(link: Link, applications: "Applications") -> list[str]:
    """The link as a row of our sheet. Cells that its application or path fills are empty, so that they follow those."""
    fields = fields_of(without_path_values(link)) | {"budget_db": applications.own_budget_db(link)}
    return [_as_text(value) for value in fields.values()]


def changes_between(before: Link, after: Link) -> tuple[FieldChange, ...]:
    old, new = ({**fields_of(link), "lit_fibers": " ".join(map(str, link.lit_fibers))} for link in (before, after))
    return tuple(FieldChange(name, _as_text(old[name]), _as_text(new[name])) for name in old if old[name] != new[name])


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value).removesuffix(".0") if isinstance(value, float) else str(value)


class Applications:
    """What a link's application, and the models of its devices, give it."""

    def __init__(self, limits: Limits) -> None:
        self._model, self._application = cache(limits.model), cache(limits.stored_application)

    @classmethod
    def of(cls, settings: Settings) -> "Applications":
        return cls(load_limits(settings.commissioning.limits_dir))

    def complete(self, link: Link, own_budget_db: float | None) -> Link:
        link = self.with_aliases(link)
        if not (found := self._of(link)):
            lit_fibers = link.lit_fibers if not link.application else ()
            return replace(link, budget_db=own_budget_db, lit_fibers=lit_fibers, lane_map=None)
        budget_db = own_budget_db or found.budget_db(link.fiber_type)
        return replace(link, budget_db=budget_db, lit_fibers=found.lit_fibers, lane_map=found.lane_map)

    def with_aliases(self, link: Link) -> Link:
        return replace(link, a=link.a and self._with_alias(link.a), b=link.b and self._with_alias(link.b))

    def notes_on_models(self, links: Iterable[Link]) -> Iterator[str]:
        ends = [end for link in links for end in link.ends]
        for name, count in Counter(end.model for end in ends if not end.alias and is_host_cage(end.port)).items():
            why = f"`fiberdrift limits` has no such port for {name!r}" if name else "the device has no model"
            yield f"ports such as OSFP1P1 that name no adapter, since {why}: {count:,}"
        for name in sorted({end.model for end in ends if end.model and end.alias}):
            if (model := self._model(name)) and not model.confirmed:
                yield f"the ports of {model.name} are unconfirmed: import ibnetdiscover's output to check them"

    def port_names(self, end: End) -> tuple[str, ...]:
        """Every name that the device's model has for the port."""
        model = self._model(end.model) if end.model else None
        return model.names_of(end.port) if model else ()

    def _with_alias(self, end: End) -> End:
        model = self._model(end.model) if end.model else None
        alias = model.other_name(end.port) if model else None
        return end if alias == end.alias else replace(end, alias=alias)

    def own_budget_db(self, link: Link) -> float | None:
        found = self._of(link)
        return None if found and link.budget_db == found.budget_db(link.fiber_type) else link.budget_db

    def _of(self, link: Link) -> Application | None:
        return self._application(link.application) if link.medium is Medium.FIBER else None


def with_path_values(link: Link) -> Link:
    """Fills in the length, polarity, trunk and landmarks from the link's path, where their columns are empty."""
    if not link.cabling:
        return link
    cabling = _with_own_trunk(link.cabling, link)
    given = {name: value for name, value in _given_by(cabling).items() if getattr(link, name) is None}
    link = replace(link, cabling=cabling, **given)
    panels = _panels(cabling, link.length_m)
    names = {each.name.casefold() for each in panels}
    landmarks = in_order([*panels, *(each for each in link.landmarks if each.name.casefold() not in names)])
    link = replace(link, landmarks=landmarks)
    if not any(cable.leg for cable in cabling.cables):
        return link
    # A leg lights only its share of the fibers, which at the common end are not those of its application.
    lit_fibers = tuple(fiber for fiber in range(1, MPO_12 + 1) if cabling.channel(fiber))
    return link if lit_fibers == link.lit_fibers else replace(link, lit_fibers=lit_fibers, lane_map=None)


def without_path_values(link: Link) -> Link:
    """Empties the columns that only repeat the path, so that a change to the path changes them."""
    if not link.cabling:
        return link
    panels = _panels(link.cabling, link.length_m)
    repeated = [name for name, value in _given_by(link.cabling).items() if getattr(link, name) == value]
    return replace(link, landmarks=tuple(x for x in link.landmarks if x not in panels), **dict.fromkeys(repeated))


def _given_by(cabling: Cabling) -> dict[str, Any]:
    given: dict[str, Any] = {"length_m": cabling.length_m, "polarity": cabling.polarity}
    if (index := cabling.main_trunk) is not None:
        trunk = cabling.cables[index]
        given |= {"trunk": trunk.name, "trunk_first_strand": trunk.first_strand, "trunk_strands": trunk.strands}
    return given


def _panels(cabling: Cabling, length_m: float | None) -> list[Landmark]:
    places = zip(cabling.matings, cabling.matings_m(length_m), strict=True)
    return [Landmark(mating.panel, at_m) for mating, at_m in places if mating.panel and at_m is not None and at_m > 0]


def _with_own_trunk(cabling: Cabling, link: Link) -> Cabling:
    """Applies the link's trunk columns, as a sheet or `links move --trunk` sets them, to its path's main trunk."""
    if (index := cabling.main_trunk) is None:
        return cabling
    old = cabling.cables[index]
    is_same = not link.trunk or link.trunk.casefold() == (old.name or "").casefold()
    new = replace(
        old,
        name=link.trunk or old.name,
        first_strand=link.trunk_first_strand or (old.first_strand if is_same else None),
        strands=link.trunk_strands or (old.strands if is_same else None),
        base_8=old.base_8 or link.base_8,
    )
    cables = (*cabling.cables[:index], new, *cabling.cables[index + 1 :])
    return cabling if new == old else replace(cabling, cables=cables)
