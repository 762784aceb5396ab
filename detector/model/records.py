"""The commissioning record beside the traces. These records are stored and printed as JSON."""

from collections.abc import Hashable
from datetime import date, datetime

from msgspec import Struct

from detector.model.links import Direction, Strand


class Conditions(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Who measured, with what, and in what air."""

    technician: str | None = None
    instrument: str | None = None
    calibrated_on: date | None = None
    temperature_c: float | None = None
    humidity_percent: float | None = None
    note: str | None = None


class Entry(Struct, frozen=True, kw_only=True):
    at: datetime
    conditions: Conditions = Conditions()


class LossTest(Entry, frozen=True, kw_only=True, tag="loss", tag_field="kind"):
    fiber: int
    direction: Direction = Direction.AB
    wavelength_nm: int
    insertion_loss_db: float
    return_loss_db: float | None = None
    is_reference: bool = True
    """Part of the commissioning record. A later reading is compared with it."""
    tester_limit_db: float | None = None
    tester_passed: bool | None = None
    """The test set's own limit and verdict, which count beside ours."""

    @property
    def strand(self) -> Strand:
        return Strand(self.fiber, self.direction, self.wavelength_nm)

    @property
    def subject(self) -> Hashable:
        """What it tests. Of a path's records of one kind and subject, only the latest counts."""
        return self.strand, self.is_reference

    @property
    def fails_by_tester(self) -> bool:
        is_over = self.tester_limit_db is not None and round(self.tester_limit_db - self.insertion_loss_db, 2) < 0
        return is_over or self.tester_passed is False


class PolarityTest(Entry, frozen=True, kw_only=True, tag="polarity", tag_field="kind"):
    fiber: int | None = None
    """None for every fiber of the link."""
    polarity_ok: bool | None = None
    measured: str | None = None
    """The type that the tester found, such as B."""
    continuity_ok: bool | None = None

    @property
    def subject(self) -> Hashable:
        return self.fiber, self.continuity_ok is None, self.polarity_ok is None and self.measured is None


class Inspection(Entry, frozen=True, kw_only=True, tag="inspection", tag_field="kind"):
    fiber: int | None = None
    """None for every fiber of the connector."""
    end: str = ""
    """A, B, or the name of a panel."""
    passed: bool
    """The scope's verdict under IEC 61300-3-35."""
    image_name: str | None = None
    image_sha256: str | None = None

    @property
    def subject(self) -> Hashable:
        return self.fiber, self.end.casefold()


FiberRecord = LossTest | PolarityTest | Inspection


def has_failed(record: FiberRecord) -> bool:
    if isinstance(record, PolarityTest):
        return False in (record.polarity_ok, record.continuity_ok)
    return record.fails_by_tester if isinstance(record, LossTest) else not record.passed


class SignOff(Entry, frozen=True, kw_only=True, tag="walkdown", tag_field="kind"):
    """One check of a rack's walkdown."""

    rack: str
    check: str
    label: str = ""
    """The sheet's own words, where they may mean only a part of the check, as in "PDU voltage, feed B"."""
    passed: bool | None = None
    reading: float | None = None
    """In the check's own unit."""
    at_least: float | None = None
    at_most: float | None = None
    """The sheet's own limits, which apply beside the list's."""

    @property
    def subject(self) -> Hashable:
        return self.check, self.label.casefold()
