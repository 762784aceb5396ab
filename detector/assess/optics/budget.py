"""How much light each fiber loses now. A loss test set is good to 0.1 dB and an OTDR to 0.2, so the test set wins."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from statistics import fmean

from msgspec.structs import replace

from detector.assess.optics.fibers import FiberFinding
from detector.assess.optics.observations import TraceObservation
from detector.assess.optics.visits import WORK_ON_GLASS
from detector.model.findings import FindingKind
from detector.model.links import Link, Strand
from detector.model.optics import LossChange, LossFailure, OpticalEvidence
from detector.model.records import LossTest
from detector.model.settings import DetectorSettings


def comparable_readings(link: Link, evidence: OpticalEvidence) -> list[LossTest]:
    """The loss readings that could show a fault, because they have a budget or a commissioning reading to go by."""
    readings = evidence.loss_readings
    referenced = {(each.fiber, each.wavelength_nm) for each in readings if each.is_reference}
    return [each for each in readings if link.budget_db is not None or (each.fiber, each.wavelength_nm) in referenced]


def loss_changes(
    link: Link,
    evidence: OpticalEvidence,
    traces: Mapping[int, Sequence[TraceObservation]],
    per_fiber: Sequence[FiberFinding],
    settings: DetectorSettings,
) -> list[LossChange]:
    """Each fiber's last reading at each wavelength against its reference and its limits, worst first."""
    readings, faulty = _in_order(evidence.loss_readings), {found.fiber for found in per_fiber if found.is_fault}
    references, last = _references(readings, link.budget_db), {(r.fiber, r.wavelength_nm): r for r in readings}

    def is_repaired(reading: LossTest, by: datetime) -> bool:
        return any(reading.at < repair.at <= by for repair in evidence.repairs if repair.action in WORK_ON_GLASS)

    def is_fixed(reading: LossTest) -> bool:
        return reading.fiber not in faulty and any(
            is_repaired(reading, each.at) for each in traces.get(reading.fiber, ())
        )

    changes = {}
    for (fiber, nm), reading in last.items():
        reference = references.get(reading.strand) or references.get((fiber, nm))
        added_db = round(reading.insertion_loss_db - reference.insertion_loss_db, 3) if reference else 0.0
        if added_db >= settings.floor_db and not is_fixed(reading):
            changes[fiber, nm] = LossChange(fiber=fiber, wavelength_nm=nm, added_loss_db=added_db, at=reading.at)
    # A pass from the other end does not undo a failure, so each direction's last reading counts.
    for reading in {each.strand: each for each in readings}.values():
        fiber, nm = key = reading.fiber, reading.wavelength_nm
        is_outdated = is_fixed(reading) or is_repaired(reading, last[key].at)
        if not is_outdated and (failure := _failure(reading, link.budget_db if key not in changes else None)):
            unchanged = LossChange(fiber=fiber, wavelength_nm=nm, added_loss_db=0.0, at=reading.at)
            changes[key] = replace(changes.get(key, unchanged), failure=failure)
    return sorted(
        changes.values(), key=lambda each: (not each.failure, -each.added_loss_db, each.fiber, each.wavelength_nm)
    )


def _references(readings: Iterable[LossTest], budget_db: float | None) -> dict[Strand | tuple[int, int], LossTest]:
    """Finds what later readings are compared with, by strand, and by fiber and wavelength. They come in order.

    That is the last commissioning reading. One that failed would hide any loss up to its own, so once a reading is
    better, the last commissioning reading that passed takes its place, or else that better reading.
    """
    references: dict[Strand | tuple[int, int], LossTest] = {}
    passed: dict[Strand | tuple[int, int], LossTest] = {}
    for reading in readings:
        for key in (reading.strand, (reading.fiber, reading.wavelength_nm)):
            if reading.is_reference:
                references[key] = reading
                if not _fails(reading, budget_db):
                    passed[key] = reading
            elif (old := references.get(key)) and _fails(old, budget_db):
                is_better = reading.insertion_loss_db < old.insertion_loss_db
                references[key] = passed.get(key, reading) if is_better else old
    return references


def _fails(reading: LossTest, budget_db: float | None) -> bool:
    return reading.fails_by_tester or (budget_db is not None and round(budget_db - reading.insertion_loss_db, 2) < 0)


def _failure(reading: LossTest, budget_db: float | None) -> LossFailure | None:
    """How a reading fails its tester or the budget, if it does. A commissioning one's budget is left to `certify`."""
    loss_db = reading.insertion_loss_db
    limits_db = (reading.tester_limit_db, None if reading.is_reference else budget_db)
    over_db = min((limit for limit in limits_db if limit is not None and round(limit - loss_db, 2) < 0), default=None)
    return LossFailure(loss_db=loss_db, limit_db=over_db) if reading.fails_by_tester or over_db is not None else None


def _in_order(readings: Iterable[LossTest]) -> list[LossTest]:
    """Oldest first, and among re-tests with one time the worst last. Commissioning rows keep their sheet's order."""
    return sorted(readings, key=lambda r: (r.at, () if r.is_reference else (r.fails_by_tester, r.insertion_loss_db)))


def fiber_loss_db(
    link: Link,
    fiber: int,
    evidence: OpticalEvidence,
    traces: Sequence[TraceObservation],
    per_fiber: Sequence[FiberFinding],
    changes: Sequence[LossChange],
) -> float | None:
    """The fiber's total loss at the shortest wavelength measured. None where it is not known, or it is broken."""
    per_fiber = [found for found in per_fiber if found.fiber == fiber]
    if any(found.finding.kind is FindingKind.BREAK for found in per_fiber):
        return None
    added_db = sum(found.working_loss_db for found in per_fiber)
    readings = _valid_readings(fiber, evidence)
    if readings and (not traces or readings[-1].at >= traces[-1].at):
        return readings[-1].insertion_loss_db
    traced_db = _baseline_loss_db(traces)
    if not readings:
        return None if traced_db is None else traced_db + added_db
    reference = _references(readings, link.budget_db).get((fiber, readings[-1].wavelength_nm))
    if reference and reference.is_reference:
        loss_db = reference.insertion_loss_db + added_db
    else:
        # The reading already holds whatever the traces had shown by then.
        known_db = sum(found.working_loss_db for found in per_fiber if found.shown_since <= readings[-1].at)
        loss_db = readings[-1].insertion_loss_db + added_db - known_db
    still_high = any(change.fiber == fiber for change in changes)
    return max(loss_db, readings[-1].insertion_loss_db) if still_high else loss_db


def _valid_readings(fiber: int, evidence: OpticalEvidence) -> list[LossTest]:
    """The readings since the last accepted baseline. An older one lacks the drift that was accepted with it."""
    accepted = (retest.at for retest in evidence.retests if retest.strand.fiber == fiber and not retest.current)
    since = max(accepted, default=None)
    readings = [r for r in evidence.loss_readings if r.fiber == fiber and (since is None or r.at >= since)]
    shortest_nm = min((reading.wavelength_nm for reading in readings), default=0)
    return _in_order(reading for reading in readings if reading.wavelength_nm == shortest_nm)


def _baseline_loss_db(traces: Sequence[TraceObservation]) -> float | None:
    whole_links = [trace for trace in traces if not trace.comparison.trunk_m]
    # Skip traces that were judged by limits alone and passed: their totals would count other strands' drift twice.
    whole_links = [trace for trace in whole_links if trace.changes or not trace.is_by_limits] or whole_links
    by_strand = {trace.strand: db for trace in whole_links if (db := trace.comparison.baseline_loss_db) is not None}
    shortest_nm = min((strand.wavelength_nm for strand in by_strand), default=None)
    losses_db = [loss_db for strand, loss_db in by_strand.items() if strand.wavelength_nm == shortest_nm]
    return fmean(losses_db) if losses_db else None


def worst_left_db(left_db: Mapping[int, float | None], fibers: Iterable[int]) -> float | None:
    return min((left for fiber in fibers if (left := left_db.get(fiber)) is not None), default=None)
