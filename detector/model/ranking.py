"""The one order of links, worst first: by what their trouble costs, and then by the time or margin left."""

import math
from collections import defaultdict

from detector.model.assessment import HURT_TRAFFIC, Assessment, State

_STATES = {state: place for place, state in enumerate(State)}

_USUAL_MARGIN_DB = 1.5
"""What a link with no known budget is taken to have had: the allowance for connections in the SR4 budgets."""
_STEPS = 10_000
_SOON_DAYS = 30
"""A link whose errors are expected within this time comes before every link that works and has only lost margin."""


def rank(assessment: Assessment) -> int:
    """A link's place in the order: lower is worse. It is one number so that SQL can sort on it. Healthy links tie."""
    is_harmless = HURT_TRAFFIC.isdisjoint(assessment.conditions)
    impact = 2 * _STATES[assessment.state] + is_harmless
    if assessment.state is State.HEALTHY:
        return impact * _STEPS**2
    margin = max(_step(_STEPS / 2 + 100 * _margin_db(assessment)), 10 * _SOON_DAYS + 1)
    if assessment.days_left and (days := math.sqrt(math.prod(assessment.days_left))) <= _SOON_DAYS:
        impact, margin = min(impact, 2 * _STATES[State.DEGRADED] + is_harmless), _step(10 * days)
    quietness = _step(_STEPS - 1 - 100 * math.log10(1 + (assessment.errors_per_hour or 0)))
    return (impact * _STEPS + margin) * _STEPS + quietness


def _margin_db(assessment: Assessment) -> float:
    optics = assessment.optics
    if optics.budget_left_db is not None:
        return optics.budget_left_db
    traced_db: defaultdict[int, float] = defaultdict(float)
    for finding in optics.findings:
        for fiber in finding.fibers:
            traced_db[fiber] += finding.faulty_loss_db
    metered_db = (each.added_loss_db for each in optics.loss_changes)
    return _USUAL_MARGIN_DB - max(0.0, assessment.light_loss_db or 0.0, *traced_db.values(), *metered_db)


def _step(value: float) -> int:
    return min(max(round(value), 0), _STEPS - 1)
