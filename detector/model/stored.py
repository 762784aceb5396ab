"""A link's baselines, re-tests, repairs and history, as the store keeps them and the front ends show them."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from detector.model.findings import Comparison, Finding, Verdict
from detector.model.links import Direction, FieldChange, Link, Strand
from detector.model.optics import Repair, Withdrawal
from detector.model.setups import Setup


class StoredTrace(Struct, frozen=True, kw_only=True):
    id: int = 0
    path_id: int
    fiber: int
    direction: Direction
    wavelength_nm: int
    sha256: str
    file_name: str
    instrument_at: datetime | None = None
    launch_m: float | None = None
    """Overrides the launch cord that the file declares."""

    @property
    def strand(self) -> Strand:
        return Strand(self.fiber, self.direction, self.wavelength_nm)


class Baseline(StoredTrace, frozen=True, kw_only=True):
    revision: int = 1
    stored_at: datetime
    effective_at: datetime | None = None
    stored_by: str
    reason: str
    acquisition: str | None = None
    """A digest of the samples. None where they are all alike, as in any empty acquisition."""
    header_nm: int | None = None
    """The wavelength that the file states, whatever its name says."""
    operator: str = ""
    instrument: str = ""
    forced: bool = False
    """Accepted although it failed its limits."""


class StoredRetest(StoredTrace, frozen=True, kw_only=True):
    link_id: int
    at: datetime
    stated_at: datetime | None = None
    sent_at: datetime
    temperature_c: float | None = None
    acquisition: str | None = None
    """A digest of the samples."""
    withdrawal: Withdrawal | None = None
    setup: Setup | None = None
    """None for one that version 1 stored."""

    def has_samples_of(self, baseline: Baseline) -> bool:
        return self.sha256 == baseline.sha256 or bool(self.acquisition and self.acquisition == baseline.acquisition)


class ComparedRetest(StoredRetest, frozen=True, kw_only=True):
    baseline_id: int | None = None
    result: Comparison | None = None
    """None while the strand has no baseline."""
    offer: str | None = None
    """Its grade against the limits, where it shows glass that its baseline does not."""
    limits: Comparison | None = None
    """Its result against the limits, where it has had no baseline to be compared with."""
    baseline_limits: Comparison | None = None
    """Its baseline's own result against the limits."""

    @property
    def verdict(self) -> Verdict | None:
        return self.result.verdict if self.result else None

    @property
    def unchanged_faults(self) -> tuple[Finding, ...]:
        """The faults of its baseline, where it shows that nothing has changed."""
        is_unchanged = self.result and self.verdict is Verdict.OK and not (self.result.improvements or self.offer)
        faults = self.baseline_limits.findings if is_unchanged and self.baseline_limits else ()
        return tuple(each for each in faults if not each.is_waived)

    @property
    def outcome(self) -> str:
        """Its verdict, `fail` for a fault that no comparison shows, or `no_baseline`."""
        if self.result:
            return "fail" if self.unchanged_faults else self.result.verdict.value
        return "fail" if self.limits and self.limits.findings else "no_baseline"


class StoredRepair(Repair, frozen=True, kw_only=True):
    id: int = 0
    link_id: int
    path_id: int
    recorded_at: datetime
    withdrawal: Withdrawal | None = None


class LinkEventKind(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    RENAMED = "renamed"
    MOVED = "moved"
    RECABLED = "recabled"
    STAGED = "staged"
    RETIRED = "retired"
    WITHDRAWN = "withdrawn"
    """A baseline that was filed under it by mistake, or a re-test that has since been restored."""
    RESTORED = "restored"
    ALIASED = "aliased"
    """Its traces' files spell its name in another way."""


class LinkEvent(Struct, frozen=True):
    link_id: int
    path_id: int
    at: datetime
    action: LinkEventKind
    changes: tuple[FieldChange, ...] = ()
    by: str = ""
    reason: str = ""
    former_path_id: int | None = None
    former_key: str | None = None

    @classmethod
    def of(
        cls, link: Link, action: LinkEventKind, changes: Iterable[FieldChange], at: datetime, by: str, reason: str = ""
    ) -> "LinkEvent":
        return cls(link.id, link.path_id, at, action, tuple(changes), by, reason)


class Copy(Struct, frozen=True):
    """An incoming trace of this strand repeats the samples of a stored one."""

    strand: Strand
    original: Baseline | StoredRetest
    is_edited: bool = False
    """It was cropped or shifted."""
    is_of_other_link: bool = False
