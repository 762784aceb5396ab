"""Keeping an open campaign's rows in step with the traces, the cable map and the drained hosts."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from msgspec.structs import replace

from baseline_store.campaigns.records import change_campaign, require_campaign
from baseline_store.campaigns.rows import (
    delete_rows,
    drained,
    judged_rows,
    links_with_new_results,
    rows_for,
    rows_of,
    save_rows,
    unqueued_rows,
    untraceable_rows,
    waiting_since,
)
from baseline_store.db.bulk import chunked
from baseline_store.plant.links import links_by_id
from baseline_store.traces.evidence import load_optical_evidence
from detector.assess.optics.baseline_faults import judged_traces
from detector.assess.optics.observations import is_usable
from detector.assess.optics.visits import REPLACEMENTS
from detector.model.campaign_reasons import COMPARED, CampaignReason, Why
from detector.model.campaigns import Campaign, CampaignOrigin, CampaignRow, CampaignState, RowState
from detector.model.findings import Finding, FindingKind, Verdict
from detector.model.optics import OpticalEvidence, Retest
from detector.model.settings import DetectorSettings
from detector.model.stored import StoredRetest
from fiberdrift.runtime.batch import Batch
from fiberdrift.services.campaigns.planning.selection import RequiredTraces, hosts_of
from fiberdrift.services.campaigns.running.opening import move_to

_LINKS_AT_ONCE = 1000
_OUTCOMES = {Verdict.BREAK: Why.BREAK, Verdict.DRIFT: Why.DRIFT, Verdict.OK: Why.OK}


def update_rows(batch: Batch, campaign: Campaign) -> Campaign:
    """Applies new results to the rows, and closes the campaign when no row is left to do."""
    connection = batch.connection
    # Rows that were put back are always judged again, since recording a replacement can make their trace usable.
    put_back = {row.link_id: row.results_seen for row in rows_of(connection, campaign.id, put_back=True)}
    results = put_back | links_with_new_results(connection, campaign.id)
    for link_ids in chunked(sorted(results), _LINKS_AT_ONCE):
        _judge_rows(batch, campaign, rows_for(connection, campaign.id, link_ids), results)
    skip(batch, untraceable_rows(connection, campaign.id), CampaignReason(Why.UNTRACEABLE))
    if campaign.origin is CampaignOrigin.FABRIC:
        skip(batch, unqueued_rows(connection, campaign.id), CampaignReason(Why.UNQUEUED))
    _drop_rows_of_undrained_hosts(batch, campaign)
    if not (oldest_at := waiting_since(connection, campaign.id)):
        return move_to(batch, campaign, CampaignState.DONE, None)
    # Links keep joining the queue's campaign, so it is late only when one of them is.
    due_at = oldest_at + timedelta(days=batch.settings.campaigns.due_days)
    if campaign.origin is CampaignOrigin.FABRIC and due_at > max(batch.now, campaign.due_at or batch.now):
        return change_campaign(connection, campaign, due_at=due_at)
    return campaign


def skip(batch: Batch, rows: list[CampaignRow], reason: CampaignReason) -> None:
    skipped = (replace(row, state=RowState.SKIPPED, put_back=False, note=reason, settled_at=batch.now) for row in rows)
    save_rows(batch.connection, skipped)


def _judge_rows(
    batch: Batch, campaign: Campaign, rows: list[CampaignRow], results: Mapping[int, int]
) -> list[CampaignRow]:
    links = links_by_id(batch.connection, (row.link_id for row in rows))
    evidence = load_optical_evidence(batch.connection, list(links.values()), batch.settings.otdr_timezone)
    required = RequiredTraces(batch.connection, list(links.values()), campaign.scope)
    judged = []
    for row in rows:
        link = links[row.link_id]
        fibers = [strand.fiber for strand in required.strands(link)] if required.fibers_are_known(link) else None
        seen = replace(row, results_seen=results[link.id])
        judged.append(_judge_row(seen, fibers, evidence[link.id], batch.settings.detector))
    save_rows(batch.connection, (new for old, new in zip(rows, judged, strict=True) if new != old))
    return judged


def _drop_rows_of_undrained_hosts(batch: Batch, campaign: Campaign) -> None:
    """Removes links that were added only because their host was drained, once it no longer is."""
    connection = batch.connection
    if rows := rows_of(connection, campaign.id, with_host=True, state=RowState.TODO):
        hosts = drained(connection, campaign.id, batch.now)
        links = links_by_id(connection, (row.link_id for row in rows))
        gone = [link.id for link in links.values() if hosts.isdisjoint(hosts_of(link))]
        delete_rows(connection, campaign.id, gone)


def _judge_row(
    row: CampaignRow, fibers: Collection[int] | None, evidence: OpticalEvidence, settings: DetectorSettings
) -> CampaignRow:
    """Updates a row from its traces. It is done once each fiber has a usable one, or any does if `fibers` is None."""
    latest = {each.strand: each for each in evidence.retests if each.may_be_since(row.counts_from)}
    usable: defaultdict[int, list[Retest]] = defaultdict(list)
    unusable: dict[int, Retest] = {}
    for retest in sorted(latest.values(), key=lambda each: each.at):
        if _is_result(retest):
            usable[retest.strand.fiber].append(retest)
        else:
            unusable[retest.strand.fiber] = retest
    missing = set(fibers or usable or unusable or [0]) - usable.keys()
    if not missing:
        traces = [retest for each in usable.values() for retest in each]
        done_at = max(row.counts_from, *(retest.at for retest in traces))
        outcome = CampaignReason(_outcome(traces, evidence, settings))
        return replace(row, state=RowState.DONE, put_back=False, note=outcome, settled_at=done_at)
    if row.state in (RowState.SKIPPED, RowState.LEFT_OUT):
        return row
    failed = {fiber: unusable[fiber] for fiber in sorted(missing & unusable.keys())}
    note = None
    if failed:
        shot_at = max(retest.at for retest in failed.values())
        is_replaced = any(each.action in REPLACEMENTS and each.at >= shot_at for each in evidence.repairs)
        results = ((fiber, it.verdict, it.why or "") for fiber, each in failed.items() if (it := each.comparison))
        note = CampaignReason(Why.UNUSABLE_TRACES, unusable=tuple(results), is_replaced_since=is_replaced)
    elif latest:
        note = CampaignReason(Why.FIBERS_TO_COME, fibers=tuple(sorted(missing)))
    elif evidence.retests:
        note = CampaignReason(Why.EARLY_TRACE, at=max(each.at for each in evidence.retests))
    return replace(row, state=RowState.TODO, put_back=bool(failed), note=note, settled_at=None)


def _is_result(retest: Retest) -> bool:
    """Whether the trace completes its fiber's part of a row.

    A trace with no baseline does, and so does one that has become the baseline or been overtaken by a new one.
    A trace of replaced glass does once the replacement is recorded, because it is then compared again.
    """
    return retest.comparison is None or is_usable(retest) or not retest.current


def _outcome(traces: list[Retest], evidence: OpticalEvidence, settings: DetectorSettings) -> Why:
    """The worst outcome among a row's traces. One that matches its baseline, or has none, can still show a fault."""
    found = {_OUTCOMES.get(each.comparison.verdict, Why.NEW_BASELINE) for each in traces if each.comparison}
    ids = {retest.id for retest in traces}
    for judged in judged_traces(evidence, settings):
        if judged.id in ids and judged.comparison:
            found |= {_outcome_of(finding) for finding in judged.comparison.findings if not finding.is_waived}
    return next((each for each in (*COMPARED, Why.NEW_BASELINE) if each in found), Why.NO_BASELINE)


def _outcome_of(finding: Finding) -> Why:
    return Why.BREAK if finding.kind is FindingKind.BREAK else Why.OVER_LIMITS if finding.over_limit else Why.DRIFT


def rejudge_after_retest(batch: Batch, retest: StoredRetest) -> None:
    """Judges a link's rows again after a re-test was withdrawn or restored. The caller holds `lock_campaigns`."""
    note = CampaignReason(Why.TRACE_WITHDRAWN, fibers=(retest.fiber,)) if retest.withdrawal else None
    for row in judged_rows(batch.connection, [retest.link_id], open_at=retest.sent_at):
        if row.counts_from <= retest.sent_at:
            _rejudge(batch, row, note)


def rejudge_after_repair(batch: Batch, link_ids: Collection[int], recorded_at: datetime) -> None:
    """Judges these links' rows again after a repair was withdrawn. The caller holds `lock_campaigns`."""
    for row in judged_rows(batch.connection, link_ids, open_at=recorded_at):
        _rejudge(batch, row, None)


def _rejudge(batch: Batch, row: CampaignRow, note: CampaignReason | None) -> None:
    campaign = require_campaign(batch.connection, row.campaign_id)
    (row,) = _judge_rows(batch, campaign, [row], {row.link_id: row.results_seen})
    if note and row.state is RowState.TODO and not row.put_back:
        save_rows(batch.connection, [replace(row, note=note)])
    if campaign.state is CampaignState.OPEN:
        change_campaign(batch.connection, campaign)
    elif row.state is RowState.TODO:
        move_to(batch, campaign, CampaignState.OPEN, CampaignReason(Why.RESULT_WITHDRAWN))
