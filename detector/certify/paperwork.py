"""What the sheets say about one fiber, and what its record lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import product

from detector.certify.checks import CheckKind, Grade, LimitCheck, problems_among
from detector.certify.plan import polarity_fault
from detector.certify.subject import Criteria, SurveyedTrace
from detector.certify.totals import TotalLoss, judge_total
from detector.model.limits import Mode, Required
from detector.model.links import Direction, Strand
from detector.model.records import FiberRecord, Inspection, LossTest, PolarityTest

_OF_TRACES = {Required.TRACE, Required.BOTH_DIRECTIONS, Required.BOTH_WAVELENGTHS, Required.LAUNCH_CORD}


@dataclass(slots=True)
class Paperwork:
    """The last entry of each kind for one fiber."""

    losses: dict[Strand, LossTest] = field(default_factory=dict)
    inspections: dict[str, Inspection] = field(default_factory=dict)
    polarity: PolarityTest | None = None
    continuity: PolarityTest | None = None

    def tester_checks(self) -> Iterator[LimitCheck]:
        """The tester's verdict counts too: its limit may be tighter than ours, or it may have another reason."""
        for test in self.losses.values():
            nm, loss_db = test.wavelength_nm, test.insertion_loss_db
            if test.tester_limit_db is not None:
                yield judge_total(nm, TotalLoss(loss_db, True), test.tester_limit_db, "the tester's limit")
            if test.tester_passed is False:
                why = f"the loss test set failed it, with {loss_db:z.2f} dB at {nm} nm: see its report, and test again"
                yield LimitCheck(CheckKind.TESTER_VERDICT, Grade.FAIL, why, wavelength_nm=nm)

    def problems(self, criteria: Criteria, trunk_only: bool) -> Iterator[LimitCheck]:
        yield from problems_among(self.tester_checks())[:1]
        for each in self.inspections.values():
            if not each.passed:
                reason = f"{_name_end(each)} failed inspection under IEC 61300-3-35: clean it and inspect it again"
                yield LimitCheck(CheckKind.INSPECTION, Grade.FAIL, reason)
        if self.continuity and not self.continuity.continuity_ok:
            yield LimitCheck(CheckKind.CONTINUITY, Grade.FAIL, "failed its continuity test")
        if (test := self.polarity) and test.polarity_ok is False:
            found = f", which found type {test.measured}" if test.measured else ""
            yield LimitCheck(CheckKind.POLARITY, Grade.FAIL, f"failed its polarity test{found}")
        elif (
            test
            and not (test.polarity_ok or trunk_only)
            and (fault := polarity_fault(test.measured, criteria.glass.connector))
        ):
            yield LimitCheck(CheckKind.POLARITY, Grade.FAIL, f"the measured {fault}")
        most_days = criteria.rules.calibration_days
        for entry in filter(None, (*self.losses.values(), *self.inspections.values(), self.polarity, self.continuity)):
            calibrated_on = entry.conditions.calibrated_on
            if calibrated_on and (days := (entry.at.date() - calibrated_on).days) > most_days:
                instrument = entry.conditions.instrument or "the instrument"
                reason = f"{instrument} was calibrated {days} days before the test (limit {most_days})"
                yield LimitCheck(CheckKind.CALIBRATION, Grade.MARGINAL, reason)
                break

    def missing(self, traces: Sequence[SurveyedTrace], criteria: Criteria) -> Iterator[str]:
        required = criteria.rules.required
        # Something has to measure the fiber, so only a loss reading can stand in for a trace.
        if Required.LOSS_READING not in required or required & _OF_TRACES:
            yield from _missing_traces(traces, criteria.glass.mode, required) if traces else ["every trace"]
            if any(trace.outdated for trace in traces):
                yield "baselines since a replacement"
        lacks = (
            (Required.LAUNCH_CORD, "a launch cord", any(not trace.table.launch_m for trace in traces)),
            (Required.LOSS_READING, "a loss reading", not self.losses),
            (Required.INSPECTION, "an inspection", not self.inspections),
            (Required.POLARITY_TEST, "a polarity test", not self.polarity),
            (
                Required.CALIBRATION,
                "a calibration date",
                any(not t.conditions.calibrated_on for t in self.losses.values()),
            ),
        )
        yield from (name for part, name, is_lacking in lacks if is_lacking and part in required)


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


def _name_end(inspection: Inspection) -> str:
    if inspection.end in ("A", "B"):
        return f"end {inspection.end}"
    return f"the end face at {inspection.end}" if inspection.end else "an end face"


def _missing_traces(traces: Sequence[SurveyedTrace], mode: Mode | None, required: frozenset[Required]) -> Iterator[str]:
    have = {(trace.strand.direction, trace.strand.wavelength_nm) for trace in traces}
    directions, wavelengths = {way for way, _ in have}, {nm for _, nm in have}
    ways = list(Direction) if Required.BOTH_DIRECTIONS in required else []
    nms = mode.test_wavelengths_nm if mode and Required.BOTH_WAVELENGTHS in required else ()
    yield from (f"traces from end {way[0]}" for way in ways if way not in directions)
    yield from (f"traces at {nm} nm" for nm in nms if nm not in wavelengths)
    for way, nm in product(ways, nms):
        if way in directions and nm in wavelengths and (way, nm) not in have:
            yield f"the trace from end {way[0]} at {nm} nm"


def passed_after_failing(records: Sequence[FiberRecord]) -> list[str]:
    """Finds rework that nobody recorded as a repair, which shows as a failure and then a pass."""
    failed: set[tuple[str, int | None]] = set()
    reworked = []
    for record in records:
        if isinstance(record, LossTest):
            if not record.is_reference:
                continue
            what = f"the loss test at {record.wavelength_nm} nm from end {record.direction[0]}"
            passed = not record.fails_by_tester
        elif isinstance(record, Inspection):
            what, passed = f"the inspection of {_name_end(record)}", record.passed
        else:
            what, passed = "the polarity and continuity test", False not in (record.polarity_ok, record.continuity_ok)
        key = what, record.fiber
        if not passed:
            failed.add(key)
        elif key in failed:
            failed.remove(key)
            whose = "" if record.fiber is None else f"fiber {record.fiber} "
            reworked.append(f"{record.at:%Y-%m-%d}: {whose}passed {what} after failing it")
    return reworked
