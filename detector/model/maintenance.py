"""Planned work on links, during which their pages are held back."""

from datetime import datetime

from msgspec import Struct


class MaintenanceWindow(Struct, frozen=True, kw_only=True):
    id: int
    starts_at: datetime
    ends_at: datetime
    """It is set to an earlier time when the window is ended early."""
    opened_by: str
    reason: str

    def covers(self, moment: datetime) -> bool:
        return self.starts_at <= moment < self.ends_at
