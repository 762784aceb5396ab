"""What one link's assessment means for on-call: nothing, a ticket or a page."""

from collections.abc import Iterator
from datetime import timedelta

from alerts.incidents.parts import cabling_of, equipment_of, parts_at, silent_equipment
from alerts.incidents.settings import AlertSettings
from detector.model.actions import ActionKind
from detector.model.assessment import Assessment, Cause, Condition
from detector.model.elements import Element, panel_element
from detector.model.incidents import (
    MEASURED_KINDS,
    FailureMode,
    Incident,
    IncidentKind,
    LinkFacts,
    Member,
    Trouble,
    Urgency,
)
from detector.model.links import Link, Side, Stage
from detector.model.optics import LinkFinding
from detector.model.ranking import rank
from detector.model.repair_proof import MeasuredFault, Proof, measured_fault, prove_repair, serious_findings
from detector.model.shared_parts import PartKind, SharedPart

FAILURE_MODES = {
    Condition.BREAK: FailureMode.DOWN,
    Condition.PORT_DOWN: FailureMode.DOWN,
    Condition.FLAPPING: FailureMode.FLAPPING,
    Condition.ERRORS: FailureMode.ERRORS,
    Condition.REDUCED_RATE: FailureMode.REDUCED_RATE,
    Condition.MODULE_FAULT: FailureMode.MODULE_FAULT,
    Condition.OVER_BUDGET: FailureMode.OVER_BUDGET,
    Condition.OUT_OF_SPEC: FailureMode.DRIFT,
    Condition.DRIFT: FailureMode.DRIFT,
    Condition.REFLECTION: FailureMode.DRIFT,
    Condition.FALLING_LIGHT: FailureMode.DRIFT,
    Condition.RAW_BER_DRIFT: FailureMode.DRIFT,
}
"""Each condition that opens an incident, worst first. The incident's kind has the condition's name."""
WATCHED_STAGES = (Stage.BURN_IN, Stage.IN_SERVICE)
_COOLING_BLAMED_FOR = timedelta(days=30)
"""How long a cooling change is a suspect for new drift. The re-test campaign that finds the drift takes weeks."""

_REASONS_ON_A_PAGE = 3
_HISTORY_SHOWS_FAULTS_FOR = timedelta(hours=1)
_HISTORY_SHOWS_DRIFT_FOR = timedelta(days=1)
_MEASURED = frozenset(map(Condition, MEASURED_KINDS))
_DIAGNOSED = {Cause.FIBER: IncidentKind.DRIFT_WITH_ERRORS, Cause.TRANSCEIVER: IncidentKind.TRANSCEIVER}


def shows_trouble(assessment: Assessment) -> bool:
    return bool(assessment.past_trouble) or any(condition in FAILURE_MODES for condition in assessment.conditions)


def trouble_to_tell(facts: LinkFacts, home: tuple[Incident, Member] | None, settings: AlertSettings) -> Trouble | None:
    if facts.link.stage not in WATCHED_STAGES:
        return None
    trouble = present_trouble(facts, settings)
    if trouble and not home and _is_only_history(trouble, facts):
        trouble = None
    return trouble or _untold_past_trouble(facts, home)


def _is_only_history(trouble: Trouble, facts: LinkFacts) -> bool:
    """Whether the trouble shows only in old backfilled samples. The next batch of history may show that it ended."""
    until = facts.assessment.history_until
    recent = _HISTORY_SHOWS_DRIFT_FOR if trouble.mode is FailureMode.DRIFT else _HISTORY_SHOWS_FAULTS_FOR
    return until is not None and not trouble.is_certain and facts.assessed_at - until > recent


def proof_of(fault: MeasuredFault, facts: LinkFacts, settings: AlertSettings) -> Proof | None:
    if facts.settled_through and fault.seen_at <= facts.settled_through:
        return Proof.LIGHT
    limits_db = settings.clear_below_db, settings.recovered_within_db
    return prove_repair(fault, facts.assessment, facts.baseline_at, *limits_db)


def present_trouble(facts: LinkFacts, settings: AlertSettings) -> Trouble | None:
    link, assessment = facts.link, facts.assessment
    conditions = [condition for condition in FAILURE_MODES if condition in assessment.conditions]
    findings, fault = serious_findings(assessment.optics), measured_fault(link, assessment.optics)
    if fault and proof_of(fault, facts, settings) is Proof.LIGHT:
        conditions, findings, fault = [each for each in conditions if each not in _MEASURED], [], None
    if not conditions or link.stage not in WATCHED_STAGES:
        return None
    worst = conditions[0]
    kind = IncidentKind.DOWN if worst is Condition.PORT_DOWN else IncidentKind(worst)
    if kind is IncidentKind.ERRORS and assessment.cause:
        kind = _DIAGNOSED.get(assessment.cause, kind)
    mode = max(FAILURE_MODES[condition] for condition in conditions)
    since = assessment.since or facts.assessed_at
    parts = [*_suspect_parts(facts, worst, findings)]
    if mode is FailureMode.DRIFT:
        parts += (
            each
            for each in facts.cooling_changes
            if (at := each.changed_at) and at <= since <= at + _COOLING_BLAMED_FOR
        )
    ends = tuple(end for end in (link.a, link.b) if end and (end.rack or end.unit))
    return Trouble(
        kind,
        mode.urgency if link.stage is Stage.IN_SERVICE else Urgency.TICKET,
        mode=mode,
        since=since,
        parts=tuple(parts),
        fault=fault,
        drain_hosts=assessment.drain_hosts,
        link_rank=rank(assessment),
        optics=assessment.optics,
        reasons=assessment.reasons[:_REASONS_ON_A_PAGE],
        action=assessment.action,
        ends=ends if any(end.unit for end in ends) else (),
        panels=_panels_to_visit(link, assessment),
    )


def _panels_to_visit(link: Link, assessment: Assessment) -> tuple[Element, ...]:
    cleans_all = assessment.action and assessment.action.kind is ActionKind.CLEAN_ALL_CONNECTORS
    matings = link.cabling.matings if link.cabling and cleans_all else ()
    return tuple(panel for each in matings if (each.rack or each.unit or each.port) and (panel := panel_element(each)))


def _untold_past_trouble(facts: LinkFacts, home: tuple[Incident, Member] | None) -> Trouble | None:
    """Returns a ticket for trouble that was over before its samples were read, unless an incident covered it."""
    link, episodes = facts.link, facts.assessment.past_trouble
    if home:
        incident, member = home
        # A link may wait for a day in the incident of a switch or a storm, which says nothing of its later faults.
        is_held_up = incident.blames_equipment and member.trouble.mode is not FailureMode.PAST
        back_at = member.improved_at if is_held_up else None
        episodes = tuple(each for each in episodes if back_at and each.since > back_at)
    elif facts.last_left_at:
        episodes = tuple(each for each in episodes if each.until > facts.last_left_at)
    if not episodes:
        return None
    return Trouble(
        IncidentKind(episodes[0].condition),
        Urgency.TICKET,
        mode=FailureMode.PAST,
        since=episodes[0].since,
        episodes=episodes,
        parts=(*cabling_of(link), *equipment_of(link), *_modules(facts)),
        drain_hosts=facts.assessment.drain_hosts,
        link_rank=rank(facts.assessment),
    )


def _suspect_parts(facts: LinkFacts, worst: Condition, findings: list[LinkFinding]) -> Iterator[SharedPart]:
    link = facts.link
    if worst not in _MEASURED:
        silent = facts.assessment.silent_devices
        yield from silent_equipment(link, silent) if silent else equipment_of(link)
        if not silent and not (findings and facts.assessment.cause is Cause.FIBER):
            yield from _modules(facts)
        if facts.assessment.cause in (Cause.TRANSCEIVER, Cause.NOT_OPTICAL):
            return
    # An old smudge does not explain why a port went dark.
    if findings and findings[0].measured_from is Side.A and worst is not Condition.PORT_DOWN:
        yield from parts_at(link, findings[0])
    else:
        yield from cabling_of(link)


def _modules(facts: LinkFacts) -> list[SharedPart]:
    return [SharedPart(PartKind.MODULE, name) for name in facts.shared_modules]
