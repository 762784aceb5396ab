"""The traces, loss readings and repairs of one link, and the findings that follow from them."""

from datetime import datetime, timedelta
from enum import StrEnum

from msgspec import Struct

from detector.model.elements import Element
from detector.model.findings import Comparison, Finding, Severity
from detector.model.links import Direction, Side, Strand
from detector.model.records import LossTest
from detector.model.segments import CableRange

PAPERWORK_WITHIN = timedelta(days=1)
"""A replacement is often recorded up to this long after the trace that checked it."""


class Retest(Struct, frozen=True, kw_only=True):
    id: int
    strand: Strand
    at: datetime
    comparison: Comparison | None
    """None while the strand has no baseline."""
    current: bool = True
    """False once a newer baseline revision has replaced the one that it was compared with."""
    temperature_c: float | None = None
    baseline_id: int | None = None
    """The revision that it was compared with."""
    offer: str | None = None
    """Where it shows new glass, and so could be the new baseline: pass, marginal or fail against the limits."""
    latest_at: datetime | None = None
    """The latest that it can have been taken, whichever zone the instrument's clock is in."""
    limits: Comparison | None = None
    """Its result against the limits, where it had no baseline to be compared with."""
    is_mated_anew: bool = True
    """Whether the link was unplugged for it. A fixed test head unplugs nothing."""

    def may_be_since(self, moment: datetime) -> bool:
        return (self.latest_at or self.at) >= moment


class RepairAction(StrEnum):
    CLEANED = "cleaned"
    RESEATED = "reseated"
    CORD_REPLACED = "cord_replaced"
    TRUNK_REPLACED = "trunk_replaced"
    MODULE_REPLACED = "module_replaced"


class Repair(Struct, frozen=True, kw_only=True):
    action: RepairAction
    at: datetime
    by: str = ""
    note: str = ""
    span_m: tuple[float, float] | None = None
    """The stretch that was worked on, from end A."""
    segment: str | None = None
    """The name of the cables that were replaced, as it is stored and printed."""
    end: Side | None = None
    element: Element | None = None
    """The panel or cable that was worked on, where the cable map names it."""

    @property
    def cables(self) -> CableRange | None:
        """The cables that were replaced."""
        return CableRange.named(self.segment) if self.segment else None


class OpticalEvidence(Struct, frozen=True, kw_only=True):
    baselines: tuple[Strand, ...] = ()
    baseline_at: datetime | None = None
    """When the newest revision of any strand was stored."""
    baseline_taken_at: datetime | None = None
    judged_baselines: tuple[Retest, ...] = ()
    """The current baselines that have faults or that replaced others, each with its result against the limits."""
    retests: tuple[Retest, ...] = ()
    """Oldest first."""
    loss_readings: tuple[LossTest, ...] = ()
    repairs: tuple[Repair, ...] = ()
    joints_m: tuple[float, ...] = ()
    """The newest baseline's connectors, from end A. They are loaded only where the cable map lists panels."""

    @property
    def last_retests(self) -> list[Retest]:
        """Each strand's last re-test, among those of its present baseline."""
        return list({each.strand: each for each in self.retests if each.current}.values())


class LinkFinding(Finding, frozen=True, kw_only=True):
    """One place on a link, from every fiber, direction and wavelength that shows it. Distances are from end A."""

    fibers: tuple[int, ...]
    directions: tuple[Direction, ...]
    wavelengths_nm: tuple[int, ...]
    first_seen: datetime
    last_seen: datetime
    measured_from: Side = Side.A
    """The end that its distances count from. It is B only where no length is known to convert them with."""
    landmark: str | None = None
    """The nearest one."""
    landmark_offset_m: float = 0.0
    """How far past the landmark the finding lies, or 0 where it is at the landmark."""
    element: Element | None = None
    """The panel or cable that it is in, where the cable map names that."""
    budget_left_db: float | None = None
    """On the worst lit fiber among `fibers`."""
    trend_db_per_year: float | None = None
    """0 where re-tests show it steady, and None where there are too few to tell."""
    budget_runs_out_at: datetime | None = None
    """When no budget will be left, if the trend holds."""
    follows_temperature: bool = False


class LossFailure(Struct, frozen=True, kw_only=True):
    loss_db: float
    limit_db: float | None = None
    """The limit that the loss is over. None where the tester failed it for another reason."""


class LossChange(Struct, frozen=True, kw_only=True):
    """Added loss that a loss test set measured, or one of its readings that fails. It has no distance."""

    fiber: int
    wavelength_nm: int
    added_loss_db: float
    at: datetime
    severity: Severity = Severity.WATCH
    failure: LossFailure | None = None


class OpticalState(Struct, frozen=True, kw_only=True, gc=False):
    findings: tuple[LinkFinding, ...] = ()
    """Worst first."""
    loss_changes: tuple[LossChange, ...] = ()
    budget_left_db: float | None = None
    """On the worst lit fiber."""
    unusable: tuple[Retest, ...] = ()
    """Each strand's last re-test, where that was inconclusive or of another fiber."""
    awaiting_baseline: int = 0
    last_retest_at: datetime | None = None
    """The time of the last re-test that could be used."""
    last_reading_at: datetime | None = None
    """The time of the last loss reading that had a budget or a reference to be compared with."""
    unproved_fibers: tuple[int, ...] = ()
    """Lit fibers whose fault was cleared by a replacement, and that have had no trace or loss reading since."""
    unprovable_by_light: tuple[int, ...] = ()
    """Those of them whose fault was over a limit and not a change, so that the light's reference may include it."""

    @property
    def is_over_budget(self) -> bool:
        return (self.budget_left_db or 0.0) < 0

    @property
    def last_measured_at(self) -> datetime | None:
        return max(filter(None, (self.last_retest_at, self.last_reading_at)), default=None)

    def is_measured_after(self, moment: datetime) -> bool:
        return self.last_measured_at is not None and self.last_measured_at > moment


class Withdrawal(Struct, frozen=True, kw_only=True):
    """A re-test or a repair that was filed by mistake keeps its row, and stops counting."""

    at: datetime
    by: str
    reason: str


NOTHING_MEASURED = OpticalState()
