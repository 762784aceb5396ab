"""The fourth stage: a link's page eases to a ticket, or the link leaves, once it has been proved and has soaked."""

from datetime import timedelta

from msgspec.structs import replace

from alerts.incidents.recurrence import is_repaired_since
from alerts.incidents.review import Review
from alerts.incidents.transitions import MemberEvent
from alerts.incidents.trouble import WATCHED_STAGES, proof_of
from detector.model.assessment import Condition
from detector.model.incidents import (
    Alert,
    Exit,
    ExitReason,
    FailureMode,
    IncidentKind,
    LinkFacts,
    Member,
    MemberState,
    Urgency,
    Wait,
    WaitReason,
)
from detector.model.links import Stage
from detector.model.repair_proof import MeasuredFault

_SOAK_BLOCKERS = {Condition.STALE_FEED: WaitReason.COUNTERS, Condition.STUCK_COUNTER: WaitReason.STUCK_COUNTER}
"""While one of these holds, nothing can show that the link is clean."""
_SPENT_BUDGET = Alert(IncidentKind.OVER_BUDGET, Urgency.PAGE)
"""The worst alert that harms no traffic."""


def resolve(review: Review) -> None:
    for link_id, (facts, trouble) in review.observations.items():
        if not (member := review.members.get(link_id)):
            continue
        if trouble is None:
            _recover(review, member, facts)
        elif member.state is MemberState.RECOVERING:
            if _ease(review, member, facts, trouble.alert):
                review.apply(member, MemberEvent.EASED)
        elif trouble.mode is FailureMode.PAST:
            # It is over already. The soak keeps its ticket open for long enough to be seen.
            member.soak_from, member.wait = review.now, Wait(WaitReason.SOAK, review.now + review.soak)
        elif trouble.fault and not trouble.is_page and is_repaired_since(trouble.fault.seen_at, member, facts):
            member.wait = _wait_for_proof(trouble.fault, facts)


def _recover(review: Review, member: Member, facts: LinkFacts) -> None:
    """Lets a link that shows no trouble leave, once its repair is proved and it has soaked."""
    now, fault = review.now, member.fault
    member.needs_retest &= not facts.assessment.optics.is_measured_after(member.since)
    proof = proof_of(fault, facts, review.settings) if fault else None
    if member.notified is None:
        review.leave(member, Exit(now, ExitReason.CLEARED_UNTOLD))
    elif facts.link.stage not in WATCHED_STAGES:
        review.leave(member, Exit(now, ExitReason.OUT_OF_SERVICE, stage=facts.link.stage))
    elif fault and not proof:
        _await_proof(review, member, facts, fault)
    else:
        if member.wait and member.wait.reason.is_for_proof:
            # The soak follows the proof.
            member.mended_at = facts.assessed_at
        if _has_soaked(review, member, facts):
            clean = _clean_time(review, member, facts)
            clean_minutes = None if clean is None else clean / timedelta(minutes=1)
            was_repaired = is_repaired_since(member.since, member, facts)
            review.leave(member, Exit(now, ExitReason.RECOVERED, proof, clean_minutes, was_repaired))


def _await_proof(review: Review, member: Member, facts: LinkFacts, fault: MeasuredFault) -> None:
    """Makes the link wait for proof of repair, and eases its page to a ticket once the impact has passed.

    The proof may be months away, and a page that stood until then would hide the link's next failure.
    """
    wait, optics = _wait_for_proof(fault, facts), facts.assessment.optics
    # With no counters, only a measurement can show that the impact has passed.
    is_watched = facts.assessment.has_counters or (
        optics.is_measured_after(fault.seen_at) and not optics.unproved_fibers
    )
    member.mended_at = None
    if member.is_paged and is_watched and _ease(review, member, facts, Alert(IncidentKind.DRIFT, Urgency.TICKET)):
        member.trouble = replace(member.trouble, kind=IncidentKind.DRIFT)
    member.wait = Wait(wait.reason, member.wait.until if member.wait and member.is_paged else None)


def _wait_for_proof(fault: MeasuredFault, facts: LinkFacts) -> Wait:
    is_repaired = (at := facts.assessment.last_repair_at) is not None and at >= fault.seen_at
    has_light = is_repaired and facts.assessment.light_loss_db is not None and not fault.may_predate_light
    return Wait(WaitReason.RETEST_OR_LIGHT if has_light else WaitReason.RETEST)


def _ease(review: Review, member: Member, facts: LinkFacts, alert: Alert) -> bool:
    """Lowers what on-call was told to this alert, if the worse trouble has been gone for long enough."""
    if facts.link.stage is Stage.IN_SERVICE and not _has_soaked(review, member, facts):
        return False
    member.notified, member.soak_from, member.wait = alert, None, None
    return True


def _has_soaked(review: Review, member: Member, facts: LinkFacts) -> bool:
    """Whether the link has run clean for long enough. If it has not, this sets what the member waits for."""
    assessment, clean = facts.assessment, _clean_time(review, member, facts)
    if clean is None:
        return True
    if blind := next((reason for each, reason in _SOAK_BLOCKERS.items() if each in assessment.conditions), None):
        member.soak_from, member.wait = None, Wait(blind)
        return False
    if member.soak_from is None:
        member.soak_from = facts.assessed_at
        # Errors count as trouble until they have long stopped, and that time is part of the soak.
        if member.notified and member.notified.exceeds(_SPENT_BUDGET) and not member.wait and assessment.last_error_at:
            # A counter reset moves only the soak's first start, or resets before each job would make it endless.
            member.soak_from = max(assessment.last_error_at, assessment.counters_reset_at or assessment.last_error_at)
    member.soak_from = max(filter(None, (member.soak_from, assessment.last_error_at, member.mended_at)))
    member.wait = Wait(WaitReason.QUIET if clean > review.soak else WaitReason.SOAK, member.soak_from + clean)
    return member.soak_from + clean <= review.now


def _clean_time(review: Review, member: Member, facts: LinkFacts) -> timedelta | None:
    """How long the link must run clean, or None where it has no counters to show that."""
    # Site-wide trouble comes from something that people did, so it is not expected to recur.
    may_return = not review.homes[member.link_id].is_site_wide and not is_repaired_since(member.since, member, facts)
    if member.quiet_s and may_return:
        return max(review.soak, timedelta(seconds=member.quiet_s))
    return review.soak if facts.assessment.has_counters or member.trouble.mode is FailureMode.PAST else None
