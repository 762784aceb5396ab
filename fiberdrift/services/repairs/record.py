"""Recording what was done to a link, and what the technician should do next."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection

from baseline_store.plant.elements import links_through, uses_by_name
from baseline_store.plant.links import links_by_id, links_by_name, lock_links, name_key
from baseline_store.plant.repairs import add_repair
from baseline_store.plant.trunks import replace_trunk, trunks_by_name
from baseline_store.traces.baselines import baseline_revisions
from baseline_store.traces.evidence import load_optical_evidence, taken_at
from baseline_store.traces.retests import retests_of_paths
from detector.assess.optics import judge_optics
from detector.assess.optics.visits import REPLACEMENTS
from detector.model.elements import Element, ElementKind
from detector.model.errors import InputError
from detector.model.findings import Verdict
from detector.model.formatting import describe_time
from detector.model.links import Link
from detector.model.optics import RepairAction
from detector.model.stored import StoredRepair
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.runtime.settings import Settings
from fiberdrift.services.lookup.scope import one_link
from fiberdrift.services.plant.link_edits import check_not_ahead, checked_note, hold_plant
from fiberdrift.services.plant.measured_paths import measured_path
from fiberdrift.services.repairs.late_replacements import last_mismatches, traces_of_new_glass
from fiberdrift.services.repairs.places import RepairPlace, RepairReport, place_repair
from fiberdrift.services.retests.comparing import compare_again

_BEFORE_ANY_RECORD = timedelta(days=365)
"""A repair may be dated this long before a link's first baseline. An earlier date is taken for a typo."""


class NextStep(StrEnum):
    WATCH = "watch"
    RETEST = "retest"
    TRACE = "trace"
    TRACED_ALREADY = "traced_already"
    STILL_A_BREAK = "still_a_break"


class RepairReceipt(NamedTuple):
    repairs: list[StoredRepair]
    """There is one for each link that the work concerns."""
    links: dict[int, Link]
    next_step: NextStep


class SharedReplacement(NamedTuple):
    cable: Element
    link: Link | None
    """The link by which the cable was named, if it was not named itself."""
    other_links: list[str]


def record_repair(monitor: Monitor, target: str | Link, said: RepairReport) -> RepairReceipt:
    """Records a repair of a link. A trunk or a splitter may be the target, and is replaced for every link in it."""
    with monitor.batch() as batch:
        check_not_ahead(said.at or batch.now, batch.now)
        checked_note(said.by + said.note)
        connection, settings, action = batch.connection, batch.settings, said.action
        link, place = _locate(connection, settings, target, said)
        if cable := _shared_cable(action, place):
            action = RepairAction.TRUNK_REPLACED if cable.kind is ElementKind.TRUNK else RepairAction.CORD_REPLACED
            places = list(_replace_shared(batch, cable, action))
        else:
            places = [(each, place) for each in lock_links(connection, [link.id] if link else [])]
        repairs = []
        for each, own in places:
            repair = StoredRepair(
                link_id=each.id,
                path_id=each.path_id,
                action=action,
                segment=own.cables and own.cables.name,
                end=own.end,
                span_m=own.span_m,
                element=own.element,
                at=said.at or batch.now,
                recorded_at=batch.now,
                by=said.by,
                note=said.note,
            )
            if said.at:
                _check_not_long_past(batch, each, said.at)
            backdated = None if said.at else _store_before_its_traces(batch, each, repair)
            repairs.append(backdated or _store(batch, each, repair))
        links = links_by_id(connection, (each.link_id for each in repairs))
        return RepairReceipt(repairs, links, _next_step(batch, said, repairs, links))


def preview_replacement(monitor: Monitor, target: str | Link, said: RepairReport) -> SharedReplacement | None:
    """Says which other links a repair would change, so that a user can be asked before any lock is taken."""
    if said.action not in REPLACEMENTS:
        return None
    with monitor.database.read() as connection:
        link, place = _locate(connection, monitor.settings, target, said)
        if not (cable := _shared_cable(said.action, place)):
            return None
        others = [each.name for each in links_through(connection, cable) if not link or each.id != link.id]
        return SharedReplacement(cable, link, others) if others or not link else None


def _replace_shared(batch: Batch, cable: Element, action: RepairAction) -> Iterator[tuple[Link, RepairPlace]]:
    """Gives each link in the cable, locked, with the cable's place on it. A trunk's own baselines are left behind."""
    hold_plant(batch)
    links = lock_links(batch.connection, (each.id for each in links_through(batch.connection, cable)))
    for trunk in trunks_by_name(batch.connection, [cable.name] if cable.kind is ElementKind.TRUNK else []).values():
        replace_trunk(batch.connection, trunk, batch.now)
    for link in links:
        # A link's main trunk needs no name, and has no place among its cables where the cable map lists none.
        part = None if name_key(cable.name) == name_key(link.trunk or "") else cable.name
        yield link, _place(batch.connection, batch.settings, link, RepairReport(action, part=part))


def _locate(
    connection: Connection, settings: Settings, target: str | Link, said: RepairReport
) -> tuple[Link | None, RepairPlace]:
    """The link and the place of the repair. The link is None where the target is a shared cable's own name."""
    if isinstance(target, str) and said.action in REPLACEMENTS:
        is_trunk = said.action is RepairAction.TRUNK_REPLACED
        if is_trunk and (trunk := trunks_by_name(connection, [target]).get(target)):
            return None, RepairPlace(element=Element(ElementKind.TRUNK, trunk.name))
        uses = uses_by_name(connection, [ElementKind.TRUNK if is_trunk else ElementKind.SPLITTER], [target])
        if uses and not links_by_name(connection, [target]):
            return None, RepairPlace(element=uses[0].element)
    link = one_link(connection, target)
    return link, _place(connection, settings, link, said)


def _place(connection: Connection, settings: Settings, link: Link, said: RepairReport) -> RepairPlace:
    def findings_m() -> list[float]:
        evidence = load_optical_evidence(connection, [link])[link.id]
        return [finding.distance_m for finding in judge_optics(link, evidence, settings.detector).findings]

    return place_repair(link, measured_path(connection, link), said, findings_m)


def _shared_cable(action: RepairAction, place: RepairPlace) -> Element | None:
    """The trunk or the splitter that this repair replaces."""
    element = place.element
    is_shared = element and element.kind in (ElementKind.TRUNK, ElementKind.SPLITTER)
    return element if is_shared and action in REPLACEMENTS else None


def _check_not_long_past(batch: Batch, link: Link, at: datetime) -> None:
    first_at = min(map(taken_at, baseline_revisions(batch.connection, [link.path_id])), default=batch.now)
    if at < first_at - _BEFORE_ANY_RECORD:
        when = describe_time(at, batch.settings.zone)
        raise InputError(f"{when} is over a year before anything was measured on {link.name}: check the date")


def _store(batch: Batch, link: Link, repair: StoredRepair) -> StoredRepair:
    repair = add_repair(batch.connection, repair)
    retests = retests_of_paths(batch.connection, [link.path_id]) if repair.cables else []
    compare_again(batch, link, [each for each in retests if each.at > repair.at])
    return repair


def _store_before_its_traces(batch: Batch, link: Link, repair: StoredRepair) -> StoredRepair | None:
    """Dates a replacement just before the last traces, if that makes them fit. Otherwise it stores nothing."""
    refused = traces_of_new_glass(batch, link, repair.cables) if repair.cables else []
    if not (unexplained_ids := {each.id for each in refused if each.verdict is not Verdict.INCONCLUSIVE}):
        return None
    with batch.connection.begin_nested() as trial:
        earlier = _store(batch, link, replace(repair, at=refused[-1].at - timedelta(microseconds=1)))
        retests = retests_of_paths(batch.connection, [link.path_id])
        if any(each.id in unexplained_ids and each.verdict in (Verdict.OK, Verdict.DRIFT) for each in retests):
            return earlier
        trial.rollback()
    return None


def _next_step(batch: Batch, said: RepairReport, repairs: list[StoredRepair], links: dict[int, Link]) -> NextStep:
    if (action := said.action) not in REPLACEMENTS:
        return NextStep.WATCH if action is RepairAction.MODULE_REPLACED else NextStep.RETEST
    if said.at:
        return NextStep.TRACE
    if any(each.at < each.recorded_at for each in repairs):
        return NextStep.TRACED_ALREADY
    last = last_mismatches(batch, links[repairs[0].link_id])[:1] if action is RepairAction.CORD_REPLACED else []
    return NextStep.STILL_A_BREAK if any(each.verdict is Verdict.BREAK for each in last) else NextStep.TRACE
