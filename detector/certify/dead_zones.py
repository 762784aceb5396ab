"""Compares, after a replacement, the kept connectors that lie close to a new mating, whose loss is unknown.

A comparison of levels cannot part their losses, but each trace's own events can, by the dips between their peaks.
"""

import math
from itertools import zip_longest

from msgspec.structs import replace

from detector.model.events import EventKind, EventTable
from detector.model.findings import Comparison, Defect, Diagnosis, Finding, FindingKind, Verdict
from detector.model.places import SAME_PLACE_M
from detector.model.segments import KeptCables, connectors_m
from detector.model.settings import DetectorSettings
from detector.otdr import LONGEST_PATCH_CORD_M

_SIGMAS = 3.0
_REMATED_LOSS_DB = 0.16
"""A port's connector meets a test cord, and another cord or mating moves its loss by up to this much."""


def compare_beside_new_matings(
    result: Comparison, old: EventTable, new: EventTable, cables: KeptCables, start_m: float, settings: DetectorSettings
) -> Comparison:
    """Adds those connectors' changes to `result`, in the re-test's distances. The kept cables begin at `start_m`."""
    matings_m = {cables.from_m, cables.to_m} - {0.0, old.length_m}
    for was_m in connectors_m(old) if result.verdict is not Verdict.BREAK else ():
        now_m = round(was_m - cables.from_m + start_m, 2)
        is_beside = any(0 < abs(was_m - at_m) < LONGEST_PATCH_CORD_M for at_m in matings_m)
        is_found = any(
            abs(each.distance_m - now_m) <= SAME_PLACE_M for each in (*result.findings, *result.improvements)
        )
        if is_found or not is_beside or not cables.from_m <= was_m <= cables.to_m:
            continue
        was, now = _own_loss_db(old, was_m), _own_loss_db(new, now_m)
        added_db, sigma_db = (now[0] - was[0], math.hypot(was[1], now[1])) if was and now else (math.inf, math.inf)
        if abs(added_db) > max(settings.floor_db, math.hypot(_SIGMAS * sigma_db, _REMATED_LOSS_DB)):
            change = Finding(
                kind=FindingKind.CONNECTOR,
                distance_m=now_m,
                added_loss_db=round(added_db, 3),
                loss_uncertainty_db=round(sigma_db, 3),
                diagnosis=Diagnosis(Defect.DISTURBED_CONNECTOR),
            )
            which = "findings" if added_db > 0 else "improvements"
            result = replace(result, **{which: (*getattr(result, which), change)})
        elif added_db >= settings.floor_db:
            result = replace(result, blind_m=(*result.blind_m, (now_m, now_m)))
    return result


def _own_loss_db(table: EventTable, at_m: float) -> tuple[float, float] | None:
    """A connector's loss and its uncertainty. None where the trace cannot part it from its neighbours'."""
    for event in table.events:
        own = None if event.loss_db is None or event.also_at_m else (event.loss_db, event.loss_uncertainty_db or 0.0)
        for place_m, share in zip_longest((event.distance_m, *event.also_at_m), event.shares_db or [own]):
            if event.kind is EventKind.CONNECTOR and abs(place_m - at_m) <= SAME_PLACE_M / 2:
                return share
    return None
