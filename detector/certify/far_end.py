"""Whether a trace of new glass reaches the link's far end. With no receive cord, a break ends much as a link does."""

from collections.abc import Collection
from statistics import median
from typing import Any

from msgspec.structs import replace

from detector.model.events import Event, EventKind, EventTable
from detector.model.findings import Comparison, Defect, Diagnosis, Finding, FindingKind, OverLimit, Severity, Verdict
from detector.model.links import Direction
from detector.model.remarks import About, remark
from detector.model.segments import CableRange, joints_m, kept_cables
from detector.otdr import LONGEST_PATCH_CORD_M, WEAKEST_FLAT_END_DB, proves_open_end

SAME_LENGTH_M = 0.5
_REMATED_DB = 1.5
"""A connector that nobody touched keeps its reflectance to well within this, relative to the others."""
_SOILED_LOSS_DB = 0.25
_SOILED_RISE_DB = 6.0
"""A connector that has worsened by either of these may be dirty, and not new."""


def ends_in_new_cable(old: EventTable, direction: Direction, replaced: Collection[CableRange]) -> bool:
    """Whether the cable behind a baseline's last connector was replaced, so that it may have another length."""
    is_kept = any(each.to_m == old.length_m for each in kept_cables(old, direction, replaced))
    return bool(joints_m(old)) and not is_kept


def broken(at_m: float, diagnosis: Diagnosis, **details: Any) -> Comparison:
    cut = Finding(kind=FindingKind.BREAK, distance_m=at_m, added_loss_db=None, diagnosis=diagnosis, **details)
    return Comparison(verdict=Verdict.BREAK, findings=(replace(cut, severity=Severity.CRITICAL),))


def cut_short(at_m: float) -> Comparison:
    return broken(at_m, Diagnosis(Defect.CUT_SHORT, length_m=at_m))


def blocked(at_m: float) -> Comparison:
    return broken(at_m, Diagnosis(Defect.BLOCKED), passes_light=True, over_limit=OverLimit())


def doubt_far_end(
    old: EventTable, new: EventTable, direction: Direction, replaced: Collection[CableRange]
) -> Comparison | None:
    """The verdict where the re-test does not show light at the far connector, though the kept glass is whole."""
    if new.has_receive_cord or not new.length_m or not old.length_m:
        return None
    may_differ = ends_in_new_cable(old, direction, replaced)
    lacks_a_cable = len(joints_m(new)) < len(joints_m(old))
    is_shorter = lacks_a_cable or _last_cable_m(new) < _last_cable_m(old) - SAME_LENGTH_M
    should_be_flat = is_shorter if old.has_receive_cord else _ends_flat(old)
    if should_be_flat and _ends_dull(new):
        return cut_short(new.length_m)
    if is_shorter and (old.has_receive_cord or not may_differ or new.length_m < _last_joint_m(old) + SAME_LENGTH_M):
        doubt = remark(About.MAY_END_IN_A_BREAK, new.length_m)
        return Comparison(verdict=Verdict.INCONCLUSIVE, doubt=doubt, length_m=old.length_m)
    return None


def ends_as_before(old: EventTable, new: EventTable) -> bool:
    """Whether both traces end in a flat open connector, and show the same number of connectors before it."""
    return _ends_flat(old) and _ends_flat(new) and len(joints_m(old)) == len(joints_m(new)) > 0


def ends_like_a_link(table: EventTable) -> bool:
    """Whether it ends in a receive cord, in a patch cord behind a panel or, if it is one cable, in a flat connector."""
    if table.has_receive_cord:
        return True
    joints = joints_m(table)
    return len(joints) > 1 and _last_cable_m(table) < LONGEST_PATCH_CORD_M if joints else _ends_flat(table)


def may_end_dark(old: EventTable, new: EventTable) -> bool:
    """Whether the last connector may be dark: the baseline's receive cord is gone, and no open end reflects."""
    if not old.has_receive_cord or new.has_receive_cord:
        return False
    mated = (each.reflectance_db for each in old.events[-1:] if not each.reflectance_is_bound)
    open_db = next((each.reflectance_db for each in new.events if each.kind is EventKind.END), None)
    return not proves_open_end(next(mated, None), open_db)


def last_joint_was_remated(old: EventTable, new: EventTable) -> bool:
    """Whether the last joint changed as it does when a new cable is plugged in. A break in the old one leaves it be."""
    before, after = _connectors(old), _connectors(new)
    if len(before) != len(after) or len(before) < 2:
        return False
    pairs = zip(before, after, strict=True)
    *others_db, last_db = ((now.reflectance_db or 0.0) - (was.reflectance_db or 0.0) for was, now in pairs)
    added_db = (after[-1].loss_db or 0.0) - (before[-1].loss_db or 0.0)
    rise_db = last_db - median(others_db)
    # The others may be only the first connector, which every test mates anew, so its own figure must move too.
    return min(abs(rise_db), abs(last_db)) > _REMATED_DB and rise_db < _SOILED_RISE_DB and added_db < _SOILED_LOSS_DB


def _connectors(table: EventTable) -> list[Event]:
    return [each for each in table.events if each.kind is EventKind.CONNECTOR and each.reflectance_db is not None]


def _ends_flat(table: EventTable) -> bool:
    return any(each.kind is EventKind.END for each in table.events) and not _ends_dull(table)


def _ends_dull(table: EventTable) -> bool:
    return any(
        each.reflectance_db is None or (each.reflectance_db < WEAKEST_FLAT_END_DB and not each.reflectance_is_bound)
        for each in table.events
        if each.kind is EventKind.END
    )


def _last_joint_m(table: EventTable) -> float:
    return max(joints_m(table), default=0.0)


def _last_cable_m(table: EventTable) -> float:
    return (table.length_m or 0.0) - _last_joint_m(table)
