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
_EXITS = {
    ExitReason.CLEARED_UNTOLD: "It cleared before anyone was told.",
    ExitReason.SUPPRESSED_UNTOLD: "A maintenance window began before anyone was told.",
    ExitReason.OUT_OF_SERVICE: "The link is now {0.stage}.",
    ExitReason.MOVED: "It goes on in {to}.",
    ExitReason.RETEST_WITHDRAWN: "The re-test that showed it was withdrawn by {0.by}: {0.note}",
    ExitReason.REPAIR_WITHDRAWN: "It left on a repair that has since been withdrawn.",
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
    if exit.reason is ExitReason.RECOVERED:
        return _describe_recovery(exit.proof, exit.clean_minutes)
    return _EXITS[exit.reason].format(exit, to=f"incident {exit.to_incident}" if exit.to_incident else "a new incident")


def describe_event(incident: Incident, index: int) -> str:
    """The note on the event at that index of the incident's history."""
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
