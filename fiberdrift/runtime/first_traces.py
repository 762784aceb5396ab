"""Checking against the limits each baseline, and each re-test that has no baseline yet.

It is done as a link is assessed, so it follows a new cable map or profile, and covers what older versions stored.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from statistics import median_high
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection

from baseline_store.db.bulk import chunked
from baseline_store.plant.repairs import repairs_of_paths
from baseline_store.traces.baselines import (
    baseline_revisions,
    current_baselines,
    event_tables,
    judged_digests,
    kept_findings,
    save_baseline_results,
)
from baseline_store.traces.evidence import taken_at
from baseline_store.traces.files import load_files
from baseline_store.traces.retests import retests_of_paths, save_retest_results
from detector.assess.optics.baseline_faults import needs_limits
from detector.assess.optics.visits import VISIT, WORK_ON_GLASS, last_replaced_at
from detector.certify import SurveyedTrace
from detector.certify.over_limits import against_limits, is_plainly_within_limits
from detector.certify.subject import Criteria
from detector.model.events import EventTable
from detector.model.findings import Comparison, Finding, FindingKind, Verdict
from detector.model.grouping import grouped
from detector.model.links import Link, Medium
from detector.model.optics import OpticalEvidence, Repair
from detector.model.stored import Baseline, StoredRetest
from detector.otdr import event_table
from fiberdrift.runtime.rules import rules_of
from fiberdrift.runtime.settings import Settings
from ingest.formats.sor.reader import read_sor

_LINKS_AT_ONCE = 100


class _FirstTrace(NamedTuple):
    stored: Baseline | StoredRetest
    surveyed: SurveyedTrace

    @classmethod
    def of(cls, stored: Baseline | StoredRetest, table: EventTable, header_nm: int) -> "_FirstTrace":
        return cls(stored, SurveyedTrace.alone(table, stored.direction, header_nm))

    @property
    def at(self) -> datetime:
        return taken_at(self.stored) if isinstance(self.stored, Baseline) else self.stored.at


def judge_baselines(connection: Connection, links: Sequence[Link], settings: Settings) -> None:
    """Checks the baselines that have no result under the present limits. The caller holds the links' locks."""
    by_path = {link.path_id: link for link in links if link.medium is Medium.FIBER}
    if not (judged := judged_digests(connection, by_path)):
        return
    digest_of, rules = _digester(settings), rules_of(settings)
    due = sorted({path_id for path_id, digest in judged if digest != digest_of(by_path[path_id])})
    for path_ids in chunked(due, _LINKS_AT_ONCE):
        revisions = baseline_revisions(connection, path_ids)
        tables = event_tables(connection, (each.id for each in revisions))
        repairs, kept = repairs_of_paths(connection, path_ids), kept_findings(connection, path_ids)
        results: dict[int, tuple[str, Comparison | None]] = {}
        for path_id, own in grouped((each.path_id, each) for each in revisions).items():
            link, digest = by_path[path_id], digest_of(by_path[path_id])
            traces = [_FirstTrace.of(each, tables[each.id], each.header_nm or each.wavelength_nm) for each in own]
            criteria = {
                nm: Criteria(link, rules, [nm]) for nm in {each.surveyed.strand.wavelength_nm for each in traces}
            }
            for trace, each in zip(traces, own, strict=True):
                results[each.id], nm = (digest, None), trace.surveyed.strand.wavelength_nm
                if each.effective_at or not is_plainly_within_limits(trace.surveyed, criteria[nm]):
                    result = _judge(link, trace, traces, repairs[path_id], settings, digest)
                    results[each.id] = digest, _to_keep(each, result, kept.get(each.id, ()))
        save_baseline_results(connection, results)


def judge_waiting_retests(
    connection: Connection, links: Sequence[Link], evidence: Mapping[int, OpticalEvidence], settings: Settings
) -> list[Link]:
    """Checks re-tests with no baseline against the limits. Returns the links with new results; lock them first."""
    waiting = {
        link.id: [each for each in evidence[link.id].retests if needs_limits(each, evidence[link.id].judged_baselines)]
        for link in links
    }
    if not any(waiting.values()):
        return []
    digest_of, judged = _digester(settings), []
    for link in links:
        retests = waiting[link.id]
        due = [each for each in retests if not each.limits or each.limits.limits_digest != digest_of(link)]
        # A new trace may be the other end of one that was judged alone.
        ids = {
            each.id
            for each in retests
            if any(each.strand.fiber == new.strand.fiber and abs(each.at - new.at) <= VISIT for new in due)
        }
        if ids:
            _judge_retests(connection, link, ids, evidence[link.id].repairs, settings, digest_of(link))
            judged.append(link)
    return judged


def _judge_retests(
    connection: Connection, link: Link, ids: set[int], repairs: Sequence[Repair], settings: Settings, digest: str
) -> None:
    link = replace(link, length_m=link.length_m or _traced_length_m(connection, link))
    traces = []
    for retest in retests_of_paths(connection, [link.path_id]):
        if retest.id in ids:
            trace = read_sor(load_files(connection, [retest.sha256])[retest.sha256])
            table = event_table(trace, launch_m=retest.launch_m, length_m=link.length_m)
            traces.append(_FirstTrace.of(retest, table, trace.wavelength_nm))
    save_retest_results(
        connection, {each.stored.id: _judge(link, each, traces, repairs, settings, digest) for each in traces}
    )


def _traced_length_m(connection: Connection, link: Link) -> float | None:
    """The median length that the link's baselines show, for a link with no length in the cable map."""
    tables = event_tables(connection, (each.id for each in current_baselines(connection, [link.path_id]).values()))
    lengths_m = [table.length_m for table in tables.values() if table.length_m]
    return median_high(lengths_m) if lengths_m else None


def _judge(
    link: Link,
    trace: _FirstTrace,
    among: Sequence[_FirstTrace],
    repairs: Sequence[Repair],
    settings: Settings,
    digest: str,
) -> Comparison:
    others = (each for each in among if _is_other_end(trace, each, repairs))
    other = min(others, key=lambda each: abs(each.at - trace.at), default=None)
    other_end, is_rebuilt = other.surveyed.table if other else None, last_replaced_at(repairs) is not None
    result = against_limits(trace.surveyed, link, rules_of(settings), settings.detector, other_end, is_rebuilt)
    return replace(result, limits_digest=digest)


def _is_other_end(trace: _FirstTrace, other: _FirstTrace, repairs: Sequence[Repair]) -> bool:
    """Whether `other` shows the same fiber from the far end, on the same visit and with no work done between."""
    if other.stored.strand != replace(trace.stored.strand, direction=trace.stored.direction.other):
        return False
    first, last = sorted((trace.at, other.at))
    return last - first <= VISIT and not any(
        first < each.at <= last for each in repairs if each.action in WORK_ON_GLASS
    )


def _to_keep(baseline: Baseline, result: Comparison, kept: Sequence[Finding]) -> Comparison | None:
    """The result to store with a baseline. None for a first revision with no fault; a later one keeps its loss."""
    faults = [*result.findings, *kept]
    if baseline.forced:
        # Whoever forces a trace that is short of the plan says that the plan is wrong.
        faults = [_waived(each) for each in faults if each.kind is not FindingKind.BREAK or each.passes_light]
    if not faults and (result.verdict is not Verdict.OK or not baseline.effective_at):
        return None
    loss_db = result.baseline_loss_db
    return replace(
        result,
        verdict=result.verdict if result.findings or not faults else Verdict.DRIFT,
        findings=tuple(replace(each, is_in_baseline=True) for each in faults),
        baseline_loss_db=loss_db and round(loss_db - sum(each.added_loss_db or 0.0 for each in kept), 3),
    )


def _waived(finding: Finding) -> Finding:
    return replace(finding, over_limit=finding.over_limit and replace(finding.over_limit, waived=True))


def _digester(settings: Settings) -> Callable[[Link], str]:
    """Returns a function that hashes whatever decides a link's limits, so that a stale result can be told."""
    profile = hashlib.sha256(msgspec.json.encode(rules_of(settings).profile)).digest()

    def digest_of(link: Link) -> str:
        plan = link.fiber_type, link.application, link.budget_db, link.length_m, link.polish, link.connector
        return hashlib.sha256(profile + msgspec.json.encode((plan, link.landmarks))).hexdigest()[:16]

    return digest_of
