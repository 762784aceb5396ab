"""Adds to a link's action the other links that share its modules, since pulling a module takes them down too."""

from collections.abc import Sequence

from msgspec.structs import replace

from detector.model.actions import PULL_BOTH_MODULES, PULL_ONE_MODULE, ActionKind
from detector.model.assessment import Assessment, State
from detector.model.links import Link
from detector.model.twins import Twin, hosts_of_twins


def pulls_a_module(assessment: Assessment) -> bool:
    return assessment.action is not None and assessment.action.kind in PULL_ONE_MODULE + PULL_BOTH_MODULES


def with_twins(assessment: Assessment, link: Link, twins: Sequence[Twin]) -> Assessment:
    if not ((action := assessment.action) and pulls_a_module(assessment)):
        return assessment
    if action.kind in PULL_ONE_MODULE:
        twins = [twin for twin in twins if str(link.end(twin.side)) == action.port]
    action = replace(action, also_down=tuple(dict.fromkeys(twin.name for twin in twins)))
    # Its cooling is checked with the module in place.
    if action.kind is ActionKind.CHECK_COOLING:
        return replace(assessment, action=action)
    hosts = tuple(dict.fromkeys((*action.drain_hosts, *hosts_of_twins(twins))))
    # A link between switches has no host of its own to drain, but its twin may have.
    is_due = assessment.drain_hosts or (not action.drain_hosts and assessment.state in (State.DEGRADED, State.DOWN))
    return replace(assessment, action=replace(action, drain_hosts=hosts), drain_hosts=hosts if is_due else ())
