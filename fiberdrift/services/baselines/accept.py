"""Making re-tests the new baselines. Nothing does that by itself, since it would hide slow drift."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import asdict, replace

from alerts.render.findings import describe_finding
from alerts.render.limit_checks import describe_check
from baseline_store.plant.links import links_by_id, lock_links
from baseline_store.plant.repairs import repairs_of_paths
from baseline_store.traces.baselines import NewBaseline, add_baselines, baseline_revisions
from baseline_store.traces.evidence import is_current
from baseline_store.traces.references import References
from baseline_store.traces.retests import latest_retests, links_with_offers, retests_of_paths
from detector.assess.optics.visits import is_of_old_glass
from detector.certify import Rules, SurveyedTrace
from detector.certify.link import judge_trace
from detector.model.errors import InputError, Option
from detector.model.events import EventTable
from detector.model.findings import Finding, Verdict
from detector.model.limit_checks import Grade
from detector.model.limits import mode_mismatch
from detector.model.links import Link
from detector.model.optics import LinkFinding, Repair
from detector.model.stored import Baseline, ComparedRetest
from detector.otdr import event_table
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.runtime.rules import rules_of
from fiberdrift.services.baselines.absorbing import kept_in_baseline, open_findings
from fiberdrift.services.baselines.measuring import Header
from fiberdrift.services.lookup.scope import one_link
from fiberdrift.services.lookup.stored import read_trace
from fiberdrift.services.plant.link_edits import checked_note
from fiberdrift.services.retests.comparing import compare_again
from ingest.files.sheets.reader import refuse

_OR_FORCE = Option("force", clause=", or give {}")
_UNFIT = {
    Verdict.BREAK: "it shows a break",
    Verdict.WRONG_FIBER: "it seems to be of another fiber; if glass was replaced, record that repair first",
    Verdict.INCONCLUSIVE: "its comparison was inconclusive",
}


class Accepted(NamedTuple):
    baseline: Baseline
    events: EventTable
    grade: Grade
    problem: str | None
    kept: list[Finding]
    """Findings in glass that was not replaced. They stay open."""
    absorbed: list[LinkFinding]
    """Open findings on its fiber that are now part of the baseline."""


class PendingOffer(NamedTuple):
    link: Link
    retest: ComparedRetest


def accept_retests(
    monitor: Monitor,
    links: Sequence[str | Link],
    *,
    by: str,
    reason: str,
    force: bool = False,
    fibers: Collection[int] = (),
    dry_run: bool = False,
) -> list[tuple[Link, list[Accepted]]]:
    """Makes each strand's last re-test its baseline: for all of the links, or for none.

    Without `force`, it raises InputError where any of them fails its limits or would absorb an open finding.
    """
    with monitor.batch(dry_run) as batch:
        locked = lock_links(batch.connection, [one_link(batch.connection, each).id for each in links])
        if not checked_note(reason).strip() or not checked_note(by).strip():
            raise InputError("say who accepts it and why: both go into the baseline's history")
        return [(link, _accept(batch, link, fibers, by, reason, force)) for link in locked]


def _accept(batch: Batch, link: Link, fibers: Collection[int], by: str, reason: str, force: bool) -> list[Accepted]:
    connection = batch.connection
    retests = retests_of_paths(connection, [link.path_id])
    current = {each.strand: each for each in baseline_revisions(connection, [link.path_id])}
    repairs = repairs_of_paths(connection, [link.path_id])[link.path_id]
    wanted = (each for each in retests if not fibers or each.fiber in fibers)
    if not (last := last_of_each_strand(wanted, current.values())):
        which = "of those fibers " if fibers else ""
        raise InputError(f"{link.name} has no re-test {which}that is newer than its baseline")
    chosen = _choose(link, last, repairs, force)
    findings = open_findings(connection, link, chosen, batch.settings.detector)
    # A new cord or trunk need not be as long as the one in the plan.
    planned = replace(link, length_m=None) if any(repair.cables for repair in repairs) else link
    accepted = []
    for retest in chosen:
        trace, old = read_trace(connection, retest), current.get(retest.strand)
        events = event_table(trace, launch_m=retest.launch_m, length_m=link.length_m)
        grade, problem = _judge(retest, events, trace.wavelength_nm, planned, rules_of(batch.settings))
        baseline = Baseline(
            path_id=link.path_id,
            **asdict(retest.strand),
            sha256=retest.sha256,
            file_name=retest.file_name,
            launch_m=retest.launch_m,
            revision=old.revision + 1 if old else 1,
            stored_at=batch.now,
            effective_at=retest.at,
            stored_by=by,
            reason=reason,
            forced=grade is Grade.FAIL,
            **Header.of(trace)._replace(instrument_at=retest.instrument_at)._asdict(),
        )
        kept = [] if force else findings.kept.get(retest.id, [])
        kept = kept_in_baseline(connection, old, repairs, events, kept) if old and kept else kept
        absorbed = [each for each in (*findings.absorbed, *findings.staying) if force and retest.fiber in each.fibers]
        accepted.append(Accepted(baseline, events, grade, problem, kept, absorbed))
    if not force:
        faults = [f"{each.baseline.strand} fails: {each.problem}" for each in accepted if each.baseline.forced] or [
            f"has an open finding that the new baseline would absorb ({describe_finding(each)})"
            for each in findings.absorbed
        ]
        refuse([InputError(f"{link.name} {fault}. Mend it", _OR_FORCE) for fault in faults])
    add_baselines(
        connection, [NewBaseline(a.baseline, a.events, kept_findings=tuple(a.kept) or None) for a in accepted]
    )
    taken = {retest.strand: retest for retest in chosen}
    compare_again(batch, link, [each for each in retests if each.strand in taken and _is_due(each, taken[each.strand])])
    return accepted


def pending_offers(monitor: Monitor) -> list[PendingOffer]:
    """The re-tests of new glass that nobody has accepted yet."""
    with monitor.database.read() as connection:
        links = [link for link in links_by_id(connection, links_with_offers(connection)).values() if link.is_live]
        by_path, references = {link.path_id: link for link in links}, References(connection, links)
        offers = [(by_path[each.path_id], each) for each in latest_retests(connection, by_path, 1) if each.offer]
    return [
        PendingOffer(link, each)
        for link, each in sorted(offers, key=lambda offer: (offer[0].name, offer[1].strand))
        if is_current(each, references.baseline(link, each.path_id, each.strand, each.at))
        and not is_of_old_glass(each.at, references.repairs[each.path_id])
    ]


def _is_due(retest: ComparedRetest, accepted: ComparedRetest) -> bool:
    return retest.result is None or (retest.at, retest.id) > (accepted.at, accepted.id)


def _choose(link: Link, last: list[ComparedRetest], repairs: Sequence[Repair], force: bool) -> list[ComparedRetest]:
    """Leaves out the re-tests of glass that has been replaced, unless there are no others."""
    chosen = [each for each in last if not is_of_old_glass(each.at, repairs)]
    if not (chosen or force):
        problem = f"the last re-test of {link.name} came before its replacement: send a trace of the new glass"
        raise InputError(problem, _OR_FORCE, " if this is one")
    for retest in chosen or last:
        if retest.result and retest.result.from_other_end:
            raise InputError(
                f"the last re-test of {link.name} {retest.strand} was shot from the other end, "
                "so it cannot be the baseline of this one. Shoot it again from the baseline's end"
            )
    return chosen or last


def last_of_each_strand(retests: Iterable[ComparedRetest], revisions: Iterable[Baseline]) -> list[ComparedRetest]:
    """Each strand's last re-test, where that is newer than its baseline."""
    current = {each.strand: each for each in revisions}
    last = sorted({each.strand: each for each in retests}.items())
    return [retest for strand, retest in last if is_current(retest, current.get(strand))]


def _judge(retest: ComparedRetest, events: EventTable, nm: int, link: Link, rules: Rules) -> tuple[Grade, str | None]:
    unfit = mode_mismatch(link.fiber_type, nm) or (retest.verdict and _UNFIT.get(retest.verdict))
    if unfit or not events.events:
        return Grade.FAIL, unfit or "it shows no fiber"
    problems = judge_trace(SurveyedTrace.alone(events, retest.direction, nm), link, rules)
    return (problems[0].grade, describe_check(problems[0])) if problems else (Grade.PASS, None)
