"""Whether replaced fiber has been shown to be sound. Recording a replacement clears findings, but proves nothing."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from detector.assess.optics.fibers import judge_fiber
from detector.assess.optics.observations import TraceObservation, is_usable
from detector.assess.optics.places import ObservedPlace
from detector.assess.optics.visits import REPLACEMENTS, last_replaced_at, repair_times
from detector.model.findings import Finding, FindingKind, Verdict
from detector.model.optics import Repair, Retest
from detector.model.records import LossTest
from detector.model.settings import DetectorSettings


def unproved_fibers(
    traces: Mapping[int, Sequence[TraceObservation]],
    places: Sequence[ObservedPlace],
    repairs: Sequence[Repair],
    readings: Sequence[LossTest],
    settings: DetectorSettings,
) -> dict[int, bool]:
    """Finds the fibers that need a measurement: a replacement cleared their fault, or a new connector may be dark.

    For each, it says whether that fault was over a limit.
    """

    def is_measured(fiber: int, since: datetime) -> bool:
        is_read = any(each.fiber == fiber and each.at >= since for each in readings)
        return is_read or any(not _may_be_dark_in(trace, repairs, since) for trace in _since(traces[fiber], since))

    if not (last_at := last_replaced_at(repairs)):
        return {}
    unproved = {fiber: False for fiber in traces if _since(traces[fiber], last_at) and not is_measured(fiber, last_at)}
    kept = [repair for repair in repairs if repair.action not in REPLACEMENTS]
    for place in places:
        if replaced_at := max(repair_times(place.anchor, repairs, REPLACEMENTS), default=None):
            for fiber in (each for each in place.fibers if not is_measured(each, replaced_at)):
                before = [trace for trace in traces[fiber] if trace.at < replaced_at]
                if (was := judge_fiber(place, before, kept, settings)) and was.is_fault:
                    unproved[fiber] = unproved.get(fiber) or was.finding.over_limit is not None
    return unproved


def _may_be_dark_in(trace: TraceObservation, repairs: Sequence[Repair], replaced_at: datetime) -> bool:
    """Whether the connector that the trace left unmeasured belongs to the new part."""
    if trace.unmeasured_m is None:
        return False
    connector = Finding(kind=FindingKind.CONNECTOR, distance_m=trace.unmeasured_m, added_loss_db=None)
    return replaced_at in repair_times(connector, repairs, REPLACEMENTS)


def _since(traces: Sequence[TraceObservation], replaced_at: datetime) -> list[TraceObservation]:
    """The traces since a replacement. An accepted one is listed twice, and only its comparison has the far end."""
    compared = {(trace.strand, trace.at) for trace in traces if not trace.is_by_limits}
    others = (trace for trace in traces if not (trace.is_by_limits and (trace.strand, trace.at) in compared))
    return [trace for trace in others if trace.at >= replaced_at]


def could_show_any_fault(retest: Retest) -> bool:
    """Whether a re-test with no finding shows its whole fiber to be sound, both end connectors included."""
    if (comparison := retest.comparison) and is_usable(retest):
        is_unchanged = retest.current or comparison.verdict is Verdict.OK
        return is_unchanged and comparison.unmeasured_end_m is None and retest.offer != "fail"
    is_first_trace = retest.comparison is None or not retest.current
    return bool(is_first_trace and retest.limits and retest.limits.verdict is Verdict.OK and not retest.limits.blind_m)
