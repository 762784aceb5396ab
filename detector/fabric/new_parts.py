"""A link with a new cord or trunk is not healthy on the word of whoever fitted it."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from detector.assessment import Condition, State
from detector.fabric.case import Case
from detector.fabric.lanes import feeding_fibers
from detector.fabric.light import Light
from detector.fabric.opinion import Opinion, Weight
from detector.fabric.settings import RECOVERED_WITHIN_DB
from detector.link_optics.proof import last_replaced_at
from detector.links import Medium, Side
from detector.wording import describe_fibers

PAPERWORK_WITHIN = timedelta(days=1)
"""A replacement is often recorded after the trace that checked it."""


def unproved_replacement(case: Case, light: Mapping[Side, Light]) -> Opinion | None:
    if case.link.medium is not Medium.FIBER or not (replaced_at := last_replaced_at(case.optical)):
        return None
    recovered = {
        fiber
        for side, into in light.items()
        if _has_recovered(into, replaced_at)
        for fiber in feeding_fibers(case.link, side, case.settings)
    }
    if unproved := set(case.optics.unproved_fibers) - recovered:
        what = describe_fibers(unproved)
    elif case.optics.unproved_fibers or not case.optical.baselines or _has_a_sign_of_life(case, replaced_at):
        return None
    else:
        what = "the link"
    return Opinion(
        state=State.UNKNOWN,
        weight=Weight.GAP,
        conditions=(Condition.UNPROVED_REPAIR,),
        reasons=(f"Nothing has measured {what} since the replacement at {case.time(replaced_at)}.",),
        action=f"Re-test {what}.",
        needs_retest=True,
        awaits_samples=True,
    )


def _has_recovered(light: Light, since: datetime) -> bool:
    is_new = bool(light.loss_db and light.read_at and light.read_at > since)
    return is_new and max(light.loss_db.values()) <= RECOVERED_WITHIN_DB


def _has_a_sign_of_life(case: Case, since: datetime) -> bool:
    """Enough where no fault is known to have been in the old glass."""
    optics = case.optics
    return (
        any(at and at >= since - PAPERWORK_WITHIN for at in (optics.last_retest_at, optics.last_reading_at))
        or bool(case.optical.baseline_at and case.optical.baseline_at >= since)
        or any(port.seen_at > since and port.health.up is not False for port in case.fabric.ports)
    )
