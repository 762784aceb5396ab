"""Making re-tests the new baselines. Nothing does that by itself, since it would hide slow drift."""

import dataclasses
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

from msgspec.structs import replace

from baseline_store.plant.links import links_by_id, lock_links
from baseline_store.plant.repairs import repairs_of_paths
from baseline_store.traces.baselines import add_baselines, baseline_revisions, current_baselines
from baseline_store.traces.evidence import is_current
from baseline_store.traces.limit_results import keep_findings
from baseline_store.traces.references import References
from baseline_store.traces.retests import latest_retests, links_with_offers, retests_of_paths
from detector.assess.optics.visits import is_of_old_glass
from detector.certify import Grade, Rules, SurveyedTrace
from detector.certify.checks import grade_of
from detector.certify.link import judge_trace
from detector.model.errors import InputError, Option
from detector.model.events import EventTable
from detector.model.findings import Finding, Verdict
from detector.model.limits import mode_mismatch
from detector.model.links import Link, Stage
from detector.model.optics import LinkFinding
from detector.model.stored import Baseline, ComparedRetest
from detector.model.wording import describe_finding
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


@dataclass(frozen=True)
class Accepted:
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
    """Makes the last re-tests of these links their baselines: for all of the links, or for none."""
    with monitor.batch(dry_run) as batch:
        by_id = {link.id: link for link in (one_link(batch.connection, each) for each in links)}
        return [
            (link, accept_baselines(batch, link, by=by, reason=reason, force=force, fibers=fibers))
            for _, link in sorted(by_id.items())
        ]


def accept_baselines(
    batch: Batch,
    link: Link,
    *,
    by: str,
    reason: str,
    force: bool = False,
    fibers: Collection[int] = (),
) -> list[Accepted]:
    """Makes each strand's last re-test its baseline.

    Without `force`, it raises InputError and takes none where any fails its limits or would absorb an open finding.
    """
    if not checked_note(reason).strip() or not checked_note(by).strip():
        raise InputError("say who accepts it and why: both go into the baseline's history")
    connection = batch.connection
    (link,) = lock_links(connection, [link.id])
    retests = retests_of_paths(connection, [link.path_id])
    revisions = baseline_revisions(connection, [link.path_id])
    chosen = _choose(link, retests, revisions, fibers)
    repairs = repairs_of_paths(connection, [link.path_id])[link.path_id]
    of_present_glass = [each for each in chosen if not is_of_old_glass(each.at, repairs)]
    if not (of_present_glass or force):
        raise InputError(
            f"the last re-test of {link.name} came before its replacement: send a trace of the new glass",
            _OR_FORCE,
            " if this is one",
        )
    chosen = of_present_glass or chosen
    # A new cord or trunk need not be as long as the one in the plan.
    any_length = any(repair.cables for repair in repairs)
    rules, accepted = rules_of(batch.settings), []
    findings = open_findings(connection, link, chosen, batch.settings.detector)
    for retest in chosen:
        if retest.result and retest.result.from_other_end:
            raise InputError(
                f"the last re-test of {link.name} {retest.strand} was shot from the other end, "
                "so it cannot be the baseline of this one. Shoot it again from the baseline's end"
            )
        trace = read_trace(connection, retest)
        events = event_table(trace, launch_m=retest.launch_m, length_m=link.length_m)
        grade, problem = _judge(
            retest, events, trace.wavelength_nm, replace(link, length_m=None) if any_length else link, rules
        )
        baseline = Baseline(
            path_id=link.path_id,
            fiber=retest.fiber,
            direction=retest.direction,
            wavelength_nm=retest.wavelength_nm,
            sha256=retest.sha256,
            file_name=retest.file_name,
            launch_m=retest.launch_m,
            revision=1 + max((each.revision for each in revisions if each.strand == retest.strand), default=0),
            stored_at=batch.now,
            effective_at=retest.at,
            stored_by=by,
            reason=reason,
            forced=grade is Grade.FAIL,
            **asdict(dataclasses.replace(Header.of(trace), instrument_at=retest.instrument_at)),
        )
        kept = [] if force else kept_in_baseline(connection, retest, events, findings.kept.get(retest.id, []))
        absorbed = [each for each in (*findings.absorbed, *findings.staying) if force and retest.fiber in each.fibers]
        accepted.append(Accepted(baseline, events, grade, problem, kept, absorbed))
    if not force:
        faults = [f"{each.baseline.strand} fails: {each.problem}" for each in accepted if each.baseline.forced] or [
            f"has an open finding that the new baseline would absorb ({describe_finding(each)})"
            for each in findings.absorbed
        ]
        refuse([InputError(f"{link.name} {fault}. Mend it", _OR_FORCE) for fault in faults])
    add_baselines(connection, [(each.baseline, each.events) for each in accepted])
    stored = current_baselines(connection, [link.path_id])
    for each in accepted:
        if each.kept:
            keep_findings(connection, stored[link.path_id, each.baseline.strand].id, each.kept)
    taken = {retest.strand: retest for retest in chosen}
    compare_again(batch, link, [each for each in retests if each.strand in taken and _is_due(each, taken[each.strand])])
    return accepted


def pending_offers(monitor: Monitor) -> list[PendingOffer]:
    """The re-tests of new glass that nobody has accepted yet."""
    with monitor.database.read() as connection:
        links = [
            link
            for link in links_by_id(connection, links_with_offers(connection)).values()
            if link.stage is not Stage.RETIRED
        ]
        by_path, references = {link.path_id: link for link in links}, References(connection, links)
        offers = [(by_path[each.path_id], each) for each in latest_retests(connection, by_path, 1) if each.offer]
        return sorted(
            (
                PendingOffer(link, each)
                for link, each in offers
                if is_current(each, references.baseline(link, each.path_id, each.strand, each.at))
                and not is_of_old_glass(each.at, references.repairs[each.path_id])
            ),
            key=lambda offer: (offer.link.name, offer.retest.strand),
        )


def _is_due(retest: ComparedRetest, accepted: ComparedRetest) -> bool:
    return retest.result is None or (retest.at, retest.id) > (accepted.at, accepted.id)


def _choose(
    link: Link, retests: Sequence[ComparedRetest], revisions: Sequence[Baseline], fibers: Collection[int]
) -> list[ComparedRetest]:
    wanted = (each for each in retests if not fibers or each.fiber in fibers)
    if not (chosen := last_of_each_strand(wanted, revisions)):
        raise InputError(
            f"{link.name} has no re-test {'of those fibers ' * bool(fibers)}that is newer than its baseline"
        )
    return chosen


def last_of_each_strand(retests: Iterable[ComparedRetest], revisions: Sequence[Baseline]) -> list[ComparedRetest]:
    """Each strand's last re-test, where that is newer than its baseline."""
    current = {each.strand: each for each in revisions}
    last = sorted({each.strand: each for each in retests}.items())
    return [retest for strand, retest in last if is_current(retest, current.get(strand))]


def _judge(retest: ComparedRetest, events: EventTable, nm: int, link: Link, rules: Rules) -> tuple[Grade, str | None]:
    unfit = mode_mismatch(link.fiber_type, nm) or (retest.verdict and _UNFIT.get(retest.verdict))
    if unfit or not events.events:
        return Grade.FAIL, unfit or "it shows no fiber"
    problems = judge_trace(SurveyedTrace.alone(events, retest.direction, nm), link, rules)
    return grade_of(problems), problems[0].reason if problems else None
