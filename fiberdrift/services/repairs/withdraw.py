"""Taking back a re-test or a repair that was filed by mistake, with everything that rested on it."""

from collections.abc import Sequence
from datetime import UTC
from pathlib import PurePath

from msgspec import Struct
from msgspec.structs import astuple, replace
from sqlalchemy import Connection

from alerts.incidents.withdrawn import drop_finding, unsettle_findings
from alerts.render.copies import describe_original
from alerts.render.plant import describe_repair
from baseline_store.plant.link_history import add_link_events
from baseline_store.plant.links import links_by_id, links_by_name, lock_links, name_key
from baseline_store.plant.repairs import recorded_repairs, repairs_recorded_with, withdraw_repairs, withdrawn_repairs
from baseline_store.plant.trunks import undo_trunk_replacement
from baseline_store.traces.baselines import baseline_revisions
from baseline_store.traces.evidence import is_current
from baseline_store.traces.references import References
from baseline_store.traces.retests import (
    drop_comparisons,
    refile_retests,
    retest_by_id,
    retests_of_paths,
    set_withdrawal,
    withdrawn_retests,
)
from detector.model.elements import ElementKind
from detector.model.errors import InputError
from detector.model.formatting import describe_time
from detector.model.links import FieldChange, Link
from detector.model.optics import RepairAction, Withdrawal
from detector.model.stored import Baseline, ComparedRetest, LinkEvent, LinkEventKind, StoredRepair
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.baselines.withdraw import set_baselines_aside
from fiberdrift.services.campaigns.running.opening import lock_campaigns
from fiberdrift.services.campaigns.running.progress import rejudge_after_repair, rejudge_after_retest
from fiberdrift.services.lookup.scope import one_link
from fiberdrift.services.lookup.stored import require_repair, require_retest
from fiberdrift.services.plant.link_edits import checked_note, hold_plant
from fiberdrift.services.retests.comparing import compare_again, compare_waiting, review_old_retests
from fiberdrift.services.retests.copies import KnownAcquisitions


class WithdrawnRetest(Struct, frozen=True, kw_only=True):
    retest: ComparedRetest
    baselines: list[Baseline]
    """The revisions that it had become, which went with it."""


def withdraw_retest(monitor: Monitor, retest_id: int, *, by: str, reason: str) -> WithdrawnRetest:
    """Withdraws a re-test and any baseline made of it, and keeps its row and its file. Raises InputError."""
    with monitor.batch() as batch:
        withdrawal = _signed(batch, by, reason)
        link, retest = _lock_retest(batch, retest_id)
        _check_not_withdrawn(f"re-test {retest.id}", retest.withdrawal)
        set_withdrawal(batch.connection, retest.id, withdrawal)
        if baselines := _baselines_made_of(batch.connection, retest):
            set_baselines_aside(batch, link, baselines, by=by, reason=reason)
        retest = replace(retest, withdrawal=withdrawal)
        rejudge_after_retest(batch, retest)
        batch.touch([link.id])
        batch.assess_touched()
        drop_finding(
            batch.connection, link.id, retest.at, withdrawal.by, withdrawal.reason, batch.settings.alerts, batch.now
        )
        return WithdrawnRetest(retest=retest, baselines=baselines)


def restore_retest(monitor: Monitor, retest_id: int, *, by: str, reason: str) -> ComparedRetest:
    """Undoes a withdrawal, and records both it and the undoing in the link's history. Raises InputError."""
    with monitor.batch() as batch:
        restoration = _signed(batch, by, reason)
        link, retest = _lock_retest(batch, retest_id)
        if not retest.withdrawal:
            raise InputError(f"re-test {retest.id} is not withdrawn")
        known = KnownAcquisitions(batch.connection, [link], [retest.acquisition])
        counting = (each for each in known.retests_like(retest) if not each.withdrawal)
        if filed := next(iter(known.baselines_like(retest)), None) or next(counting, None):
            raise InputError(f"re-test {retest.id} cannot be restored: {describe_original(filed, link)}")
        set_withdrawal(batch.connection, retest.id, None)
        name, file_name = f"re-test {retest.id}", retest.file_name
        events = (
            LinkEvent.of(
                link, LinkEventKind.WITHDRAWN, [FieldChange(name, file_name, "")], *astuple(retest.withdrawal)
            ),
            LinkEvent.of(link, LinkEventKind.RESTORED, [FieldChange(name, "", file_name)], *astuple(restoration)),
        )
        add_link_events(batch.connection, events)
        retest = replace(retest, withdrawal=None)
        # Baselines and repairs may have changed while it was left out.
        drop_comparisons(batch.connection, [retest.id])
        compare_again(batch, link, [retest])
        rejudge_after_retest(batch, retest)
        return retest_by_id(batch.connection, retest.id) or retest


def withdraw_repair(monitor: Monitor, repair_id: int, *, by: str, reason: str) -> list[StoredRepair]:
    """Withdraws a repair, and returns its record on each link: a shared cable's has several. Raises InputError."""
    with monitor.batch() as batch:
        withdrawal, connection = _signed(batch, by, reason), batch.connection
        lock_campaigns(batch)
        hold_plant(batch)
        repair = require_repair(connection, repair_id)
        _check_not_withdrawn(f"repair {repair.id}", repair.withdrawal)
        together = _same_repair(connection, repair)
        trunk = (
            repair.element.name if repair.element else links_by_id(connection, [repair.link_id])[repair.link_id].trunk
        )
        # Re-tests of a trunk's spare strands are filed under a link of the trunk's name.
        spares = [each.id for each in links_by_name(connection, [trunk] if trunk else []).values()]
        link_ids = [each.link_id for each in together]
        links = {link.id: link for link in lock_links(connection, [*link_ids, *spares])}
        affected = {each.link_id: _judged_under(connection, links[each.link_id], each) for each in together}
        withdraw_repairs(connection, (each.id for each in together), withdrawal)
        if repair.action is RepairAction.TRUNK_REPLACED and trunk:
            if path_ids := undo_trunk_replacement(connection, trunk, repair.recorded_at):
                refile_retests(connection, *path_ids)
            compare_waiting(batch, links_by_id(connection, spares).values())
        for link in links_by_id(connection, link_ids).values():
            drop_comparisons(connection, [each.id for each in affected[link.id]])
            compare_again(batch, link, affected[link.id])
        rejudge_after_repair(batch, link_ids, repair.recorded_at)
        batch.assess_touched()
        unsettle_findings(connection, link_ids, repair.recorded_at)
        return [replace(each, withdrawal=withdrawal) for each in together]


def look_up_retest(monitor: Monitor, name: str, which: str, *, withdrawn: bool = False) -> tuple[Link, ComparedRetest]:
    """Finds a link's re-test by its id or its file's name. `withdrawn` says which kind to prefer."""
    file_name = PurePath(which).name.casefold()

    def named(retests: Sequence[ComparedRetest]) -> list[ComparedRetest]:
        return [
            each for each in retests if which == str(each.id) or PurePath(each.file_name).name.casefold() == file_name
        ]

    with monitor.database.read() as connection:
        link = one_link(connection, name)
        counting, void = (named(read(connection, [link.path_id])) for read in (retests_of_paths, withdrawn_retests))
    retests = (void or counting) if withdrawn else (counting or void)
    if not retests:
        raise InputError(f"{link.name} has no re-test {which}: `link show` lists those that it has")
    if len(retests) > 1:
        listed = ", ".join(f"{each.id} ({describe_time(each.at, UTC)})" for each in retests[-5:])
        raise InputError(f"{link.name} has {len(retests)} re-tests from {which}. Give the id of one, such as {listed}")
    return link, retests[0]


def look_up_repair(monitor: Monitor, name: str, repair_id: int) -> StoredRepair:
    """Finds a link's repair by its id. An id of another link's repair is refused, since it is most likely a typo."""
    with monitor.database.read() as connection:
        link = one_link(connection, name)
        recorded = recorded_repairs(connection, [link.path_id])[link.path_id]
        known = {each.id: each for each in (*recorded, *withdrawn_repairs(connection, [link.path_id]))}
        if repair_id not in known:
            listed = "; ".join(f"{each.id}: {describe_repair(each)}" for each in recorded[-5:])
            raise InputError(f"{link.name} has no repair {repair_id}" + f". It has {listed}" * bool(listed))
    return known[repair_id]


def preview_retest_withdrawal(monitor: Monitor, retest_id: int) -> tuple[Link, ComparedRetest, list[Baseline]]:
    """Gives the re-test with its link, and the baseline revisions that would go with it."""
    with monitor.database.read() as connection:
        retest = require_retest(connection, retest_id)
        return links_by_id(connection, [retest.link_id])[retest.link_id], retest, _baselines_made_of(connection, retest)


def preview_repair_withdrawal(monitor: Monitor, repair_id: int) -> tuple[Link, StoredRepair, list[str]]:
    """Gives the repair with its link, and the names of the other links that it would be withdrawn for."""
    with monitor.database.read() as connection:
        repair = require_repair(connection, repair_id)
        links = links_by_id(connection, (each.link_id for each in _same_repair(connection, repair)))
    link = links.pop(repair.link_id)
    return link, repair, sorted(each.name for each in links.values())


def _baselines_made_of(connection: Connection, retest: ComparedRetest) -> list[Baseline]:
    revisions = baseline_revisions(connection, [retest.path_id])
    return [each for each in revisions if each.strand == retest.strand and retest.has_samples_of(each)]


def _same_repair(connection: Connection, repair: StoredRepair) -> list[StoredRepair]:
    """The records of one piece of work, this one among them."""
    if not repair.cables or repair.withdrawal:
        return [repair]
    recorded = repairs_recorded_with(connection, repair)
    links = links_by_id(connection, (each.link_id for each in recorded))
    cable = _shared_cable(repair, links[repair.link_id])
    return [each for each in recorded if _shared_cable(each, links[each.link_id]) == cable] if cable else [repair]


def _shared_cable(repair: StoredRepair, link: Link) -> str | None:
    """The key of the trunk or the splitter that it replaced. Version 1 stored no element, and knew only trunks."""
    if element := repair.element:
        return None if element.kind is ElementKind.CORD else name_key(element.name)
    return name_key(link.trunk) if link.trunk and repair.action is RepairAction.TRUNK_REPLACED else None


def _signed(batch: Batch, by: str, reason: str) -> Withdrawal:
    if not checked_note(by).strip() or not checked_note(reason).strip():
        raise InputError("say who does this and why: both go into the link's history")
    return Withdrawal(at=batch.now, by=by.strip(), reason=reason.strip())


def _check_not_withdrawn(what: str, withdrawal: Withdrawal | None) -> None:
    if withdrawal:
        raise InputError(f"{what} was already withdrawn by {withdrawal.by} ({withdrawal.reason})")


def _lock_retest(batch: Batch, retest_id: int) -> tuple[Link, ComparedRetest]:
    # Campaigns take their own lock before they lock links, so the same order here cannot deadlock with them.
    lock_campaigns(batch)
    retest = require_retest(batch.connection, retest_id)
    (link,) = lock_links(batch.connection, [retest.link_id])
    review_old_retests(batch, [link.id])
    return link, retest_by_id(batch.connection, retest_id) or retest


def _judged_under(connection: Connection, link: Link, repair: StoredRepair) -> Sequence[ComparedRetest]:
    """The re-tests whose comparison or time depended on a replacement, unless a later baseline has outdated them."""
    if not repair.cables:
        return []
    references = References(connection, [link], [repair.path_id])
    return [
        each
        for each in retests_of_paths(connection, [repair.path_id])
        if each.at >= repair.at or each.sent_at >= repair.recorded_at
        if not each.result or is_current(each, references.baseline(link, each.path_id, each.strand, each.at))
    ]
