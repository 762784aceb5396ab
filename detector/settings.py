"""Thresholds for comparing traces and grading findings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DetectorSettings:
    floor_db: float = 0.1
    """The smallest added loss that is reported, however quiet the traces are."""
    warning_db: float = 0.2
    """Added loss from which a finding is a warning."""
    critical_db: float = 0.5
    """Added loss from which a finding is critical."""
