"""Which links a budget of hours pays for."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from fiberdrift.campaigns.risk import Risk

_NEVER = datetime.min.replace(tzinfo=UTC)
_ROUNDING_MINUTES = 1e-6


class Candidate(NamedTuple):
    link_id: int
    host: str | None
    minutes: float
    risk: Risk
    moved: bool
    sampled_at: datetime | None
    """When it was last re-tested, or last chosen by a campaign."""


def choose(candidates: Iterable[Candidate], hours: float, host_minutes: Mapping[str, float]) -> set[int]:
    """First what moved, then what else is suspect, then whatever has waited longest for its turn.

    A host is tested whole, so it is taken or left whole, at the cost of all its links: `host_minutes`.
    """
    units: defaultdict[str | int, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        units[candidate.host or candidate.link_id].append(candidate)
    minutes_left = hours * 60 + _ROUNDING_MINUTES
    chosen: set[int] = set()
    for unit in sorted(units.values(), key=_turn):
        minutes = host_minutes[unit[0].host] if unit[0].host else unit[0].minutes
        if minutes <= minutes_left:
            minutes_left -= minutes
            chosen.update(candidate.link_id for candidate in unit)
    return chosen


def _turn(unit: list[Candidate]) -> tuple[bool, float, datetime, bytes]:
    suspicion = max(each.risk.score if each.risk.suspect else 0.0 for each in unit)
    sampled_at = min(each.sampled_at or _NEVER for each in unit)
    # Equals are shuffled, or the sample would be the first racks of the cable map.
    shuffled = hashlib.sha256(str(unit[0].host or unit[0].link_id).encode()).digest()
    return not any(each.moved for each in unit), -suspicion, sampled_at, shuffled
