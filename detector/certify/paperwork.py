"""What the sheets say about one fiber, and what its record lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import product

from msgspec.structs import replace

from detector.certify.plan import polarity_fault
from detector.certify.subject import Criteria, SurveyedTrace
from detector.certify.totals import judge_total
from detector.model import limit_checks as why
from detector.model.certification import MissingPart
from detector.model.limit_checks import CheckKind, Grade, LimitCheck, LossLimit, problems_among
from detector.model.limits import Required
from detector.model.links import Direction, Mode, Strand
from detector.model.records import FiberRecord, Inspection, LossTest, PolarityTest, has_failed

_OF_TRACES = {Required.TRACE, Required.BOTH_DIRECTIONS, Required.BOTH_WAVELENGTHS, Required.LAUNCH_CORD}


@dataclass(slots=True)
class Paperwork:
    """The last entry of each kind for one fiber."""

    losses: dict[Strand, LossTest] = field(default_factory=dict)
    inspections: dict[str, Inspection] = field(default_factory=dict)
    polarity: PolarityTest | None = None
    continuity: PolarityTest | None = None

    def tester_checks(self) -> Iterator[LimitCheck]:
        """Checks each reading by the tester's own limit and verdict, which may be stricter than the profile's."""
        for test in self.losses.values():
            nm, loss_db = test.wavelength_nm, test.insertion_loss_db
            if test.tester_limit_db is not None:
                yield judge_total(why.TotalLoss(loss_db, True, test.tester_limit_db, LossLimit.TESTER), nm)
            if test.tester_passed is False:
                yield LimitCheck(CheckKind.TESTER_VERDICT, Grade.FAIL, why.FailedByTester(loss_db), wavelength_nm=nm)

    def problems(self, criteria: Criteria, trunk_only: bool) -> Iterator[LimitCheck]:
        yield from problems_among(self.tester_checks())[:1]
        for each in self.inspections.values():
            if not each.passed:
                yield LimitCheck(
                    CheckKind.INSPECTION, Grade.FAIL, why.FailedInspection(each.end, each.fiber, each.image_sha256)
                )
        if self.continuity and not self.continuity.continuity_ok:
            yield LimitCheck(CheckKind.CONTINUITY, Grade.FAIL, why.FailedContinuity())
        if test := self.polarity:
            if test.polarity_ok is False:
                yield LimitCheck(CheckKind.POLARITY, Grade.FAIL, why.FailedPolarityTest(test.measured))
            elif not (test.polarity_ok or trunk_only) and (
                fault := polarity_fault(test.measured, criteria.glass.connector)
            ):
                yield LimitCheck(CheckKind.POLARITY, Grade.FAIL, replace(fault, is_measured=True))
        most_days = criteria.rules.calibration_days
        for entry in filter(None, (*self.losses.values(), *self.inspections.values(), self.polarity, self.continuity)):
            calibrated_on = entry.conditions.calibrated_on
            if calibrated_on and (days := (entry.at.date() - calibrated_on).days) > most_days:
                reason = why.StaleCalibration(entry.conditions.instrument, days, most_days)
                yield LimitCheck(CheckKind.CALIBRATION, Grade.MARGINAL, reason)
                break

    def missing(self, traces: Sequence[SurveyedTrace], criteria: Criteria) -> Iterator[MissingPart]:
        required = criteria.rules.required
        # Something has to measure the fiber, so only a loss reading can stand in for a trace.
        if Required.LOSS_READING not in required or required & _OF_TRACES:
            yield from _missing_traces(traces, criteria.glass.mode, required)
        lacks = {
            Required.LAUNCH_CORD: any(not trace.table.launch_m for trace in traces),
            Required.LOSS_READING: not self.losses,
            Required.INSPECTION: not self.inspections,
            Required.POLARITY_TEST: not self.polarity,
            Required.CALIBRATION: any(not test.conditions.calibrated_on for test in self.losses.values()),
        }
        yield from (MissingPart(part) for part, is_lacking in lacks.items() if is_lacking and part in required)


def sort_records(
    records: Sequence[FiberRecord], fibers: Sequence[int], replaced_at: datetime | None
) -> dict[int, Paperwork]:
    sheets = {fiber: Paperwork() for fiber in fibers}
    for record in records:
        for sheet in sheets.values() if record.fiber is None else (sheets[record.fiber],):
            if isinstance(record, LossTest):
                # Sheets often give only the day, so a reading on the day of a replacement counts as later.
                if record.is_reference and not (replaced_at and (replaced_at - record.at).days >= 1):
                    sheet.losses[record.strand] = record
            elif isinstance(record, Inspection):
                sheet.inspections[record.end.casefold()] = record
            else:
                sheet.polarity = record if record.polarity_ok is not None or record.measured else sheet.polarity
                sheet.continuity = record if record.continuity_ok is not None else sheet.continuity
    return sheets


def _missing_traces(
    traces: Sequence[SurveyedTrace], mode: Mode | None, required: frozenset[Required]
) -> Iterator[MissingPart]:
    if not traces:
        yield MissingPart(Required.TRACE)
        return
    have = {(trace.strand.direction, trace.strand.wavelength_nm) for trace in traces}
    directions, wavelengths = {way for way, _ in have}, {nm for _, nm in have}
    ways = (Direction.AB, Direction.BA) if Required.BOTH_DIRECTIONS in required else ()
    nms = mode.test_wavelengths_nm if mode and Required.BOTH_WAVELENGTHS in required else ()
    yield from (MissingPart(Required.TRACE, way) for way in ways if way not in directions)
    yield from (MissingPart(Required.TRACE, None, nm) for nm in nms if nm not in wavelengths)
    for way, nm in product(ways, nms):
        if way in directions and nm in wavelengths and (way, nm) not in have:
            yield MissingPart(Required.TRACE, way, nm)
    if any(trace.outdated for trace in traces):
        yield MissingPart(Required.TRACE, is_outdated=True)


def passed_after_failing(records: Sequence[FiberRecord]) -> Iterator[FiberRecord]:
    """Finds rework that nobody recorded as a repair, which shows as a failure and then a pass."""
    last: dict[object, FiberRecord] = {}
    for record in records:
        test = record.subject if isinstance(record, LossTest | Inspection) else record.fiber
        if test in last and has_failed(last[test]) and not has_failed(record):
            yield record
        if not isinstance(record, LossTest) or record.is_reference:
            last[test] = record
