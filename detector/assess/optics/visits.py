"""Work on a link's glass: how long a visit lasts, and which repairs can have changed a finding."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from detector.model.findings import Finding
from detector.model.optics import Repair, RepairAction
from detector.model.places import candidates_m, tolerance_m

VISIT = timedelta(days=3)
"""Traces this close in time show one state of the glass: a crew may reach the far end only the next shift."""
REPLACEMENTS = (RepairAction.CORD_REPLACED, RepairAction.TRUNK_REPLACED)
WORK_ON_GLASS = (*REPLACEMENTS, RepairAction.CLEANED, RepairAction.RESEATED)


def last_replaced_at(repairs: Iterable[Repair]) -> datetime | None:
    return max((repair.at for repair in repairs if repair.action in REPLACEMENTS), default=None)


def is_of_old_glass(at: datetime, repairs: Iterable[Repair]) -> bool:
    replaced_at = last_replaced_at(repairs)
    return replaced_at is not None and at < replaced_at


def repair_times(finding: Finding, repairs: Iterable[Repair], actions: Collection[RepairAction]) -> list[datetime]:
    return [repair.at for repair in repairs if repair.action in actions and _reaches(repair, finding)]


def _reaches(repair: Repair, finding: Finding) -> bool:
    if repair.span_m is None:
        # A cleaning may have been anywhere, but a replacement at an unknown place must not wipe the whole link.
        return repair.action not in REPLACEMENTS
    margin_m = tolerance_m(finding)
    places_m = candidates_m(finding) if finding.end_m is None else (finding.distance_m, finding.end_m)
    inside = (min(repair.span_m) - margin_m <= place_m <= max(repair.span_m) + margin_m for place_m in places_m)
    return all(inside) if repair.action in REPLACEMENTS else any(inside)
