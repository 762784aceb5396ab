"""What accepting re-tests as baselines does to a link's open findings.

A trace of new glass is accepted for the new part, so what it shows in the kept glass stays open. Any other finding on
its fiber would go into the baseline, and never be reported again.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from baseline_store.plant.repairs import repairs_of_paths
from baseline_store.status.assessments import assessments_by_id
from baseline_store.traces.baselines import event_tables
from baseline_store.traces.evidence import load_optical_evidence
from baseline_store.traces.references import replaced_cables
from detector.assess.optics.baseline_faults import judged_traces
from detector.assess.optics.observations import observations_by_fiber
from detector.certify.new_glass import LaunchedTrace, on_own_scale
from detector.model.events import EventTable
from detector.model.findings import Finding, Verdict
from detector.model.links import Link
from detector.model.optics import LinkFinding
from detector.model.places import is_same_place
from detector.model.segments import kept_cables
from detector.model.settings import DetectorSettings
from detector.model.stored import Baseline, ComparedRetest, StoredRepair
from fiberdrift.runtime.batch import Batch
from fiberdrift.services.retests.comparing import compare_with_baseline


class OpenFindings(NamedTuple):
    absorbed: list[LinkFinding]
    """These findings would become part of the baseline, which needs `force`."""
    staying: list[LinkFinding]
    """These stay open, unless the traces are accepted by force."""
    kept: dict[int, list[Finding]]
    """The findings that stay open, by re-test id, as that re-test's comparison gives them."""


def open_findings(
    connection: Connection, link: Link, chosen: Sequence[ComparedRetest], settings: DetectorSettings
) -> OpenFindings:
    result = OpenFindings([], [], {})
    assessment = assessments_by_id(connection, [link.id]).get(link.id) if chosen else None
    if not assessment or not assessment.optics.findings:
        return result
    offers = {each.id for each in chosen if each.offer}
    evidence = load_optical_evidence(connection, [link])[link.id]
    traces = [each for each in judged_traces(evidence, settings) if each.id in offers]
    for trace in traces:
        if trace.comparison:
            result.kept[trace.id] = [each for each in trace.comparison.findings if not each.over_limit]
    observed = observations_by_fiber(link, traces)

    def stays(finding: LinkFinding, fiber: int) -> bool:
        all_show_new_glass = all(each.id in offers for each in chosen if each.fiber == fiber)
        changes = (change for each in observed.get(fiber, ()) for change in each.changes if not change.over_limit)
        return all_show_new_glass and any(is_same_place(finding, change) for change in changes)

    for finding in assessment.optics.findings:
        if not finding.is_waived and (fibers := {each.fiber for each in chosen} & set(finding.fibers)):
            is_staying = all(stays(finding, fiber) for fiber in fibers)
            (result.staying if is_staying else result.absorbed).append(finding)
    return result


def absorbed_by_import(batch: Batch, link: Link, old: Baseline, new: LaunchedTrace) -> LinkFinding | None:
    """The open finding, if any, that replacing `old` would absorb, because `new` does not show it to be gone."""
    connection = batch.connection
    assessment = assessments_by_id(connection, [link.id]).get(link.id)
    findings = assessment.optics.findings if assessment else ()
    # What fails its limits is found again in the new baseline.
    if not (found := next((each for each in findings if old.fiber in each.fibers and not each.over_limit), None)):
        return None
    replaced = replaced_cables(old, repairs_of_paths(connection, [link.path_id])[link.path_id])
    comparison = compare_with_baseline(connection, link, old, new, replaced, batch.settings)
    is_whole = comparison.verdict is Verdict.OK and comparison.unmeasured_end_m is None
    return None if is_whole and (comparison.improvements or not found.is_in_baseline) else found


def kept_in_baseline(
    connection: Connection, old: Baseline, repairs: Sequence[StoredRepair], events: EventTable, findings: list[Finding]
) -> list[Finding]:
    """Moves the findings from the old baseline's distances to the new one's, as a new cable may differ in length."""
    table = event_tables(connection, [old.id])[old.id]
    return on_own_scale(findings, kept_cables(table, old.direction, replaced_cables(old, repairs)), table, events)
