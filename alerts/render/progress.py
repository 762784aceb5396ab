"""The words for what a link waits for, why it left, and what happened to an incident."""

from datetime import tzinfo

from detector.model.formatting import counted, describe_time
from detector.model.incidents import Exit, ExitReason, Incident, IncidentChange, IncidentEvent, Wait, WaitReason
from detector.model.repair_proof import Proof

_AWAITED = {
    WaitReason.RETEST: "a clean re-test",
    WaitReason.RETEST_OR_LIGHT: "a clean re-test, or light levels that have recovered",
    WaitReason.COUNTERS: "its counters, which have gone silent",
    WaitReason.STUCK_COUNTER: "its stuck counter to be cleared",
    WaitReason.SOAK: "a clean soak",
    WaitReason.QUIET: "the fault to stay away",
    WaitReason.WINDOW_END: "the end of a maintenance window",
}
_PROOFS = {
    Proof.RETEST: "A re-test was clean",
    Proof.BASELINE: "A new baseline was accepted",
    Proof.LIGHT: "The light recovered after a recorded repair",
    Proof.WITHDRAWN: "The finding is gone",
}
_LONGEST_IN_MINUTES = 600


def describe_awaited(wait: Wait) -> str:
    return _AWAITED[wait.reason]


def describe_wait(wait: Wait, zone: tzinfo) -> str:
    if wait.until is None:
        return f"Waiting for {describe_awaited(wait)}."
    until = describe_time(wait.until, zone)
    if wait.reason.is_for_proof:
        return f"Waiting for {describe_awaited(wait)}. With none by {until}, it eases to a ticket."
    return f"Waiting for {describe_awaited(wait)}, until {until}."


def describe_exit(exit: Exit) -> str:
    match exit.reason:
        case ExitReason.CLEARED_UNTOLD:
            return "It cleared before anyone was told."
        case ExitReason.SUPPRESSED_UNTOLD:
            return "A maintenance window began before anyone was told."
        case ExitReason.OUT_OF_SERVICE:
            return f"The link is now {exit.stage}."
        case ExitReason.MOVED:
            return f"It goes on in {f'incident {exit.to_incident}' if exit.to_incident else 'a new incident'}."
        case ExitReason.RETEST_WITHDRAWN:
            return f"The re-test that showed it was withdrawn by {exit.by}: {exit.note}"
        case ExitReason.REPAIR_WITHDRAWN:
            return "It left on a repair that has since been withdrawn."
        case ExitReason.RECOVERED:
            return _describe_recovery(exit.proof, exit.clean_minutes)


def describe_event(incident: Incident, index: int) -> str:
    """The note on that entry of its history."""
    event = incident.history[index]
    match event.change:
        case IncidentChange.OPENED if any(each.change is IncidentChange.RESOLVED for each in incident.history[:index]):
            return f"{_describe_alert(event)}. It has come back with no repair."
        case IncidentChange.OPENED | IncidentChange.ESCALATED:
            return _describe_alert(event)
        case IncidentChange.EASED:
            return "Its impact has passed, and what is left is a ticket."
        case IncidentChange.JOINED:
            return counted(event.link_count, "more link")
        case _:
            return describe_exit(event.exit) if event.exit else event.note


def _describe_alert(event: IncidentEvent) -> str:
    return f"{event.alert.urgency}: {event.alert.kind}".capitalize().replace("_", " ") if event.alert else ""


def _describe_recovery(proof: Proof | None, clean_minutes: float | None) -> str:
    if clean_minutes is None:
        return f"{_PROOFS[proof]}." if proof else "The trouble is gone."
    length = f"{clean_minutes:g} minutes" if clean_minutes <= _LONGEST_IN_MINUTES else f"{clean_minutes / 60:.0f} hours"
    return (
        f"{_PROOFS[proof]}, and the link then ran clean for {length}." if proof else f"The link ran clean for {length}."
    )
