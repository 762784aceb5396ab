"""The monitor's own faults and upkeep, in words."""

from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo

from baseline_store.delivery.backlog import Backlog
from detector.model.formatting import counted, describe_time
from detector.model.monitor_faults import FoundFault, MonitorFault, MonitorWarning

FAULT_SUMMARIES = {
    MonitorFault.CANNOT_WRITE: "the monitor cannot write to its database",
    MonitorFault.NOT_ASSESSING: "the monitor has stopped assessing links",
    MonitorFault.NOT_CONSUMING: "no worker is reading from Kafka",
}
_SET_ASIDE = "Set aside: {}. The notices page lists them, and can send them again."
_WARNINGS = {
    MonitorWarning.PAGE_REFUSED: ("a page was refused by its receiver", "notice", _SET_ASIDE),
    MonitorWarning.TICKET_REFUSED: ("a ticket was refused by its receiver", "notice", _SET_ASIDE),
    MonitorWarning.STALE_FEED: (
        "port counters have stopped arriving",
        "link",
        "Errors would go unseen on {} in service. Check their collectors.",
    ),
    MonitorWarning.UNUSED_POLLS: (
        "polls are not being used",
        "device",
        "The polls of {} are refused, or match nothing in the cable map. `fiberdrift doctor` names them.",
    ),
    MonitorWarning.INPUT_GAP: (
        "Kafka dropped messages before they were read",
        "gap",
        "The traces and errors in {} were never seen. `fiberdrift rejects list` gives them.",
    ),
}
"""For each, its summary, what it counts, and its advice."""
_DELIVERY_LATE_AFTER = timedelta(minutes=5)


def describe_fault(found: FoundFault, zone: tzinfo) -> str:
    last = "`serve` last did so at" if found.fault is MonitorFault.NOT_ASSESSING else "nothing has come through since"
    detail = f"{last} {describe_time(found.since, zone)}" if found.since else found.error
    return f"{FAULT_SUMMARIES[found.fault]}: {detail}"


def describe_backlog(backlog: Backlog, now: datetime, zone: tzinfo) -> Iterator[str]:
    if backlog.refused:
        yield f"the {backlog.receiver} refused {counted(backlog.refused, 'notice')}"
    if backlog.oldest_at and (backlog.failing or now - backlog.oldest_at > _DELIVERY_LATE_AFTER):
        waiting = f"{counted(backlog.queued, 'notice')} since {describe_time(backlog.oldest_at, zone)}"
        yield f"the {backlog.receiver} has yet to take {waiting}" + (f": {backlog.error}" if backlog.error else "")


def describe_monitor_alert(kind: MonitorFault | MonitorWarning, count: int) -> tuple[str, str]:
    """The summary and the advice."""
    if isinstance(kind, MonitorFault):
        return FAULT_SUMMARIES[kind], "No link can page until that is mended. `fiberdrift doctor` gives the cause."
    summary, noun, advice = _WARNINGS[kind]
    return summary, advice.format(counted(count, noun))


def describe_removed(removed: dict[str, int]) -> str:
    return "Removed " + (", ".join(f"{name}: {count:,}" for name, count in removed.items() if count) or "nothing") + "."
