"""Polls that arrive and are of no use to any link, because they are refused or match none."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from enum import StrEnum
from fnmatch import fnmatchcase

from msgspec import Struct

from detector.model.links import End
from detector.model.port_names import device_key, may_be_port, may_be_renumbered, same_device

LAPSES_AFTER = timedelta(hours=2)
"""Such polls have stopped coming once there has been none for this long. Some sites poll only hourly."""
_LASTS_FOR = timedelta(minutes=10)


class PollProblem(StrEnum):
    AHEAD = "ahead"
    """They are refused, being dated in the future."""
    LATE = "late"
    """They are refused, being older than the feed's newest."""
    UNMATCHED = "unmatched"
    """No port of the device is an end of a link."""


class UnusedPolls(Struct, frozen=True, kw_only=True):
    """A run of one source's polls of one device, with none between that was used."""

    device: str
    source: str
    problem: PollProblem
    first_at: datetime
    last_at: datetime

    @property
    def is_lasting(self) -> bool:
        """Whether it is more than a stray file sent by hand. A clock that is ahead counts from its first poll."""
        return self.problem is PollProblem.AHEAD or self.last_at - self.first_at >= _LASTS_FOR

    @property
    def lapses_at(self) -> datetime:
        return self.last_at + LAPSES_AFTER


class UnmatchedErrors(Struct, frozen=True):
    """A port that matches no link, and that has counted errors past their limit."""

    device: str
    port: str
    last_at: datetime
    device_is_mapped: bool

    def may_be_at(self, end: End) -> bool:
        names = [name for name in (end.port, end.alias) if name]
        if not self.device_is_mapped:
            return any(may_be_port(self.port, name) for name in names)
        return same_device(self.device, end.device) and any(
            may_be_port(self.port, name) or may_be_renumbered(self.port, name) for name in names
        )


def is_unmapped(device: str, patterns: Iterable[str]) -> bool:
    """Whether the device matches one of the site's patterns for devices that belong in no cable map."""
    return any(fnmatchcase(name, each.casefold()) for each in patterns for name in (device, device_key(device)))
