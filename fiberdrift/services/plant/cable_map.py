"""Importing a plan: what is new is added, what differs is changed, and what it leaves out stays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from baseline_store.plant.links import name_key, select_links
from baseline_store.plant.trunks import name_as_trunks, trunks_by_name
from detector.model.cabling import SPLITTER_LEGS, Cable, Cabling
from detector.model.errors import InputError
from detector.model.grouping import grouped
from detector.model.links import End, Landmark, Link, Origin, Stage
from detector.model.port_names import end_key, leg_label, same_device
from fiberdrift.runtime.batch import Batch
from fiberdrift.services.plant.link_edits import Edit, apply_edits, hold_plant, retirement, time_of_change
from fiberdrift.services.plant.link_fields import COLUMNS, Applications, with_path_values, without_path_values
from fiberdrift.services.plant.link_identity import exact_port, identify, new_name
from fiberdrift.services.plant.strand_plan import counts_at_odds, trunk_notes
from ingest.files.sheets.reader import refuse
from ingest.formats.cable_map.records import Plan, PlannedLink

_ADDED_TO_A_CABLE = ("polarity", "part_number", "strands", "first_strand", "base_8")
_OWN_FIELDS = [name for name in COLUMNS if name in Link.__struct_fields__ and name not in ("budget_db", "origin")]


@dataclass(frozen=True)
class MapOptions:
    by: str = ""
    at: str | None = None
    """When the changes were made, as the user typed it. The default is now."""
    retire_missing: bool = False
    keep_baselines: bool = False
    """A changed trunk or strand only corrects the record, so the link keeps its baselines."""
    shared_ports: bool = False
    dry_run: bool = False


@dataclass
class MapReport:
    is_plan: bool = True
    """False for a topology that the fabric reported."""
    links: list[Edit] = field(default_factory=list)
    missing: list[Link] = field(default_factory=list)
    """The links that are in the store and not in the file."""
    miswires: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    """Planned ports whose names could not be compared with those that the fabric reported."""
    notes: list[str] = field(default_factory=list)


def import_links(batch: Batch, links: Iterable[Link], by: str = "") -> list[Link]:
    """Imports links as a plan that states every column, and returns them as stored."""
    every_field = frozenset(COLUMNS)
    rows = [PlannedLink(replace(link, origin=Origin.PLAN), every_field, "links", link.name) for link in links]
    return [each.after for each in import_plan(batch, Plan(rows), MapOptions(by)).links[: len(rows)]]


def import_plan(batch: Batch, plan: Plan, options: MapOptions) -> MapReport:
    """Adds, changes and retires links to match the plan. Raises InputError where it contradicts itself or the store."""
    hold_plant(batch)
    report, at = MapReport(notes=list(plan.notes)), time_of_change(options.at, batch)
    rows = _without_repeats(plan.rows, report)
    stored = select_links(batch.connection)
    applications = Applications.of(batch.settings)
    found = identify([applications.with_aliases(row.link) for row in rows], stored)
    taken = {name_key(link.name) for link in (*stored, *(row.link for row in rows))}
    edits = []
    for row, before in zip(rows, found, strict=True):
        labelled = before and _with_labels(before, plan.labels)
        after = _merged(labelled, row, applications, taken)
        new_glass = on_other_glass(labelled, after) if labelled and not options.keep_baselines else False
        edits.append(Edit(before, after, min(row.since or at, batch.now), new_glass=new_glass))

    listed = {link.id for link in found if link}
    others = [link for link in stored if link.id not in listed and link.is_live]
    retired = _links_to_retire(batch, edits, others, options, report)
    report.missing = [link for link in others if link.a and link.id not in retired]
    clashes = _shared_ports(rows, edits, report.missing)
    if not (plan.shares_ports or options.shared_ports):
        refuse([f"{clash}: mend the row, retire the other link, or give --shared-ports" for clash in clashes])
    placed = [(row.place, edit.after) for row, edit in zip(rows, edits, strict=True) if edit.after.is_live]
    refuse(list(counts_at_odds(placed, report.missing)))
    report.notes += (f"{clash}, so its counters will match neither" for clash in clashes)
    edits += (retirement(link, at, retired[link.id]) for link in others if link.id in retired)
    report.links = apply_edits(batch, edits, options.by)
    live = [each.after for each in report.links if each.after.is_live]
    report.notes += [*trunk_notes([*report.missing, *live]), *applications.notes_on_models(live)]
    return report


def _without_repeats(rows: Sequence[PlannedLink], report: MapReport) -> list[PlannedLink]:
    first: dict[object, PlannedLink] = {}
    errors = []
    for row in rows:
        link = row.link
        key = name_key(link.name) or frozenset(map(exact_port, link.ends))
        if (earlier := first.setdefault(key, row)) is row:
            continue
        other = earlier.position if earlier.source == row.source else f"{earlier.position} of {earlier.source}"
        if link in (earlier.link, replace(earlier.link, a=earlier.link.b, b=earlier.link.a)):
            report.notes.append(f"{row.place} repeats {other}, and was left out")
        else:
            where = f"{row.place}, column link: {link.name}" if link.name else f"{row.place}: {link.title}"
            errors.append(f"{where} is in {other} too, with other values")
    refuse(errors)
    return list(first.values())


def _merged(before: Link | None, row: PlannedLink, applications: Applications, taken: set[str]) -> Link:
    new, stated = row.link, set(row.stated)
    if not before:
        new = replace(new, name=new.name or new_name(new, taken))
        return with_path_values(applications.complete(new, new.budget_db))
    if row.from_inventory and (before.stage, new.stage) == (Stage.BURN_IN, Stage.IN_SERVICE):
        stated.discard("stage")
    if (row.from_inventory or not new.name) and (_same_port(before.a, new.b) or _same_port(before.b, new.a)):
        new = _reversed_row(row, new.length_m or before.length_m)
        stated = {{"a_": "b_", "b_": "a_"}.get(name[:2], name[:2]) + name[2:] for name in stated}
    if row.from_inventory and "path" in stated and before.cabling and new.cabling:
        new = replace(new, cabling=_with_added_details(new.cabling, before.cabling, knows_legs="leg" in stated))
        if any(cable.leg for cable in before.cabling.cables):
            new = replace(new, a=_with_known_leg(new.a, before.a), b=_with_known_leg(new.b, before.b))
    # Most rows of a later import change nothing, and summing a path up again is most of the work.
    if before.cabling and _with_stated(before, new, stated, applications) == before:
        return before
    return with_path_values(_with_stated(without_path_values(before), new, stated, applications))


def _reversed_row(row: PlannedLink, length_m: float | None) -> Link:
    """Reverses a row that lists its link from the B end. The stored A end stays, as baselines count from it."""
    link = row.link
    length_m = (link.cabling.length_m if link.cabling else None) or length_m
    if not length_m and (link.landmarks or (link.cabling and any(each.distance_m for each in link.cabling.matings))):
        raise InputError(
            f"{row.place}: {link.a} is this link's B end, so to turn its distances round, give its length_m"
        )
    turned = (Landmark(each.name, max(0.0, round((length_m or 0.0) - each.distance_m, 3))) for each in link.landmarks)
    cabling = link.cabling and link.cabling.reversed(length_m)
    return replace(link, a=link.b, b=link.a, cabling=cabling, landmarks=tuple(turned)[::-1])


def _with_stated(before: Link, new: Link, stated: set[str], applications: Applications) -> Link:
    connected = new if "connector" in stated else before
    after = replace(
        before,
        cabling=_merged_cabling(before.cabling, new.cabling, stated),
        name=new.name or before.name,
        connector_kind=connected.connector_kind,
        base_8=connected.base_8,
        origin=new.origin if new.a else before.origin,
        a=_merged_end(before.a, new.a, "a", stated),
        b=_merged_end(before.b, new.b, "b", stated),
        **{name: getattr(new, name) for name in _OWN_FIELDS if name in stated},
    )
    if "trunk_strands" not in stated and name_key(after.trunk or "") != name_key(before.trunk or ""):
        after = replace(after, trunk_strands=None)
    if after.application != before.application or (before.cabling and not before.application):
        after = replace(after, lit_fibers=new.lit_fibers)
    return applications.complete(after, new.budget_db if "budget_db" in stated else applications.own_budget_db(before))


def _with_labels(link: Link, labels: Mapping[str, str]) -> Link:
    """Renames the link's cables that have since been given labels, so that they are not taken for new glass."""
    if not labels or not link.cabling:
        return link
    cables = tuple(replace(cable, name=labels.get(cable.name or "", cable.name)) for cable in link.cabling.cables)
    return replace(link, cabling=replace(link.cabling, cables=cables), trunk=labels.get(link.trunk or "", link.trunk))


def _with_known_leg(common: End | None, before: End | None) -> End | None:
    """Keeps the splitter leg that a user gave this end, where an inventory knows only the port that the legs share."""
    if not common or not before or not same_device(common.device, before.device):
        return common
    legs = (leg_label(common.port, leg, of) for of in SPLITTER_LEGS for leg in range(1, of + 1))
    return replace(common, port=before.port) if before.port in legs else common


def _with_added_details(new: Cabling, before: Cabling, *, knows_legs: bool) -> Cabling:
    """Keeps the details that a sheet added to an inventory's path, while it runs through the same panel ports."""
    if [(each.panel, each.port) for each in new.matings] != [(each.panel, each.port) for each in before.matings]:
        return new
    cables = (
        replace(
            cable,
            leg=cable.leg if knows_legs else old.leg or cable.leg,
            **{part: getattr(cable, part) or getattr(old, part) for part in _ADDED_TO_A_CABLE},
        )
        if cable.name == old.name
        else cable
        for cable, old in zip(new.cables, before.cables, strict=True)
    )
    matings = (
        replace(mating, polarity=old.polarity, distance_m=old.distance_m)
        for mating, old in zip(new.matings, before.matings, strict=True)
    )
    return Cabling(tuple(cables), tuple(matings))


def _merged_cabling(before: Cabling | None, new: Cabling | None, stated: set[str]) -> Cabling | None:
    """The link's path after a row. A `path` replaces it, and a label or part number changes only a lone cable."""
    if "path" in stated or ("part_number" in stated and not before):
        return new
    if "part_number" not in stated or not before or before.matings:
        return before
    old, cable = before.cables[0], new.cables[0] if new else Cable()
    merged = replace(old, name=cable.name or old.name, part_number=cable.part_number)
    return Cabling((merged,)) if merged != Cable() else None


def _same_port(one: End | None, other: End | None) -> bool:
    return bool(one and other and end_key(one) == end_key(other))


def _merged_end(before: End | None, new: End | None, side: str, stated: set[str]) -> End | None:
    if not before or not new or before.device.casefold() != new.device.casefold():
        return new or before
    unstated = (part for part in ("rack", "is_host", "model", "unit") if f"{side}_{part}" not in stated)
    return replace(new, **{part: getattr(before, part) for part in unstated})


def on_other_glass(before: Link, after: Link) -> bool:
    """Whether a trunk or a first strand was swapped for another. Adding or omitting one only corrects the record."""
    if before == after:
        return False
    old, new = ({name_key(use.name): use.cable.first_strand for use in link.trunks} for link in (before, after))
    is_replaced = bool(old.keys() - new.keys() and new.keys() - old.keys())
    return is_replaced or any(old[name] and new[name] and old[name] != new[name] for name in old.keys() & new.keys())


def _links_to_retire(
    batch: Batch, edits: Sequence[Edit], others: Sequence[Link], options: MapOptions, report: MapReport
) -> dict[int, str]:
    """The links to retire, by id, with the reason. It also notes miswires, and turns misfiled links into trunks."""
    reasons = {link.id: "not in the cable map" for link in others if link.a and options.retire_missing}
    if discovered := [link for link in others if link.origin is Origin.DISCOVERED]:
        planned = {end_key(end): e.after for e in edits if e.after.is_live for end in e.after.ends}
        for link in discovered:
            owners = [owner for end in link.ends if (owner := planned.get(end_key(end)))]
            if owners:
                reasons[link.id] = f"the plan gives its port to {owners[0].name}"
            if owners and (len(owners) == 1 or owners[0] is not owners[1]):
                report.miswires.append(f"{owners[0].name} is planned as {owners[0].title}, but {link.title} was seen")
    bare = [link for link in others if not link.a]
    trunks = {name_key(use.name): use.name for edit in edits if bare for use in edit.after.trunks}
    unknown = trunks.keys() - trunks_by_name(batch.connection, trunks).keys()
    mistaken = [link for link in bare if name_key(link.name) in unknown]
    name_as_trunks(batch.connection, {link.path_id: trunks[name_key(link.name)] for link in mistaken})
    return reasons | {link.id: "it is a trunk, and keeps its baselines as one" for link in mistaken}


def _shared_ports(rows: Sequence[PlannedLink], edits: Sequence[Edit], staying: Sequence[Link]) -> list[str]:
    """Describes each port that this import would give to a second link."""
    users = grouped((exact_port(end), link.name) for link in staying for end in link.ends)
    arrivals = []
    for row, edit in zip(rows, edits, strict=True):
        had = set(map(exact_port, edit.before.ends)) if edit.before and edit.before.is_live else set()
        for side, end in zip("ab", edit.after.ends if edit.after.is_live else (), strict=False):
            if (port := exact_port(end)) in had:
                users[port].append(edit.after.name)
            else:
                arrivals.append((row, side, end, port, edit.after.name))
    clashes = []
    for row, side, end, port, name in arrivals:
        if users[port]:
            clashes.append(f"{row.place}, column {side}_port: {end} is an end of {users[port][0]} too")
        users[port].append(name)
    return clashes
