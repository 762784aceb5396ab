"""Ghosts: light that has bounced between reflectors, and shows as a peak where nothing is."""

from itertools import combinations_with_replacement

from detector.otdr.peaks import Peak
from detector.otdr.physics import OPEN_END_DB

_FRONT_PANEL_DB = -20.0
"""The front panel's assumed reflectance, that of a worn port. No backscatter lies before it to measure it by."""
GHOST_MARGIN_DB = 12.0
"""How much stronger than predicted a ghost may be, from a wrong backscatter coefficient or ghosts that coincide."""
_WEAKER_BY_DB = 10.0
_PARENTS = 6
_PARENTS_BEHIND_THE_END = 16
"""How many reflectors to try behind the end. With no backscatter there, the ghosts of weaker ones show too."""


def mark_ghosts(peaks: list[Peak], front_m: float, tolerance_m: float) -> None:
    """Sets `ghost` on each peak that is an echo of earlier ones.

    Light that goes out to z2, back to z1 and out again to z3 shows at z2 + z3 - z1, with all three reflectances.
    """
    parents = [(_FRONT_PANEL_DB, front_m)]
    strongest_db = -float("inf")
    for peak in peaks:
        could_be = not peak.clipped and peak.reflectance_db < strongest_db - _WEAKER_BY_DB
        peak.ghost = could_be and _is_echo(peak.place_m, peak.reflectance_db, parents, tolerance_m)
        if not peak.ghost:
            strongest_db = max(strongest_db, peak.reflectance_db)
            parents.append(_as_parent(peak))
            if len(parents) > _PARENTS:
                parents.remove(min(parents))


def could_be_ghost(
    place_m: float, reflectance_db: float, peaks: list[Peak], front_m: float, tolerance_m: float, lead_m: float
) -> bool:
    """Whether the strongest of some peaks can leave a ghost of this size at this place."""
    parents = [(_FRONT_PANEL_DB, front_m), *sorted(map(_as_parent, peaks))[-_PARENTS_BEHIND_THE_END:]]
    return _is_echo(place_m, reflectance_db, parents, tolerance_m, lead_m)


def _as_parent(peak: Peak) -> tuple[float, float]:
    return OPEN_END_DB if peak.clipped else peak.reflectance_db, peak.place_m


def _is_echo(
    place_m: float, reflectance_db: float, parents: list[tuple[float, float]], tolerance_m: float, lead_m: float = 0.0
) -> bool:
    """Whether three bounces among `parents` explain this peak. The first parent may lie up to `lead_m` further back."""
    first_m = min(parent_m for _, parent_m in parents)
    return any(
        -tolerance_m <= place_m - (out_m + again_m - back_m) <= tolerance_m + lead_m * (back_m == first_m)
        for (out_db, out_m), (again_db, again_m) in combinations_with_replacement(parents, 2)
        for back_db, back_m in parents
        if back_m < out_m and out_db + back_db + again_db + GHOST_MARGIN_DB > reflectance_db
    )
