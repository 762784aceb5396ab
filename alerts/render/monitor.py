"""The monitor's own faults and upkeep, in words."""

from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo

from baseline_store.delivery.backlog import Backlog
from detector.model.formatting import counted, describe_time
from detector.model.monitor_faults import FoundFault, MonitorFault

FAULT_SUMMARIES = {
    MonitorFault.CANNOT_WRITE: "the monitor cannot write to its database",
    MonitorFault.NOT_ASSESSING: "the monitor has stopped assessing links",
    MonitorFault.NOT_CONSUMING: "no worker is reading from Kafka",
}
FAULT_ADVICE = "No link can page until that is mended. `fiberdrift doctor` gives the cause."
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


def describe_monitor_count(kind: str, count: int) -> tuple[str, str]:
    """The summary and the advice."""
    match kind:
        case "stale_feed":
            unseen = f"Errors would go unseen on {counted(count, 'link')} in service."
            return "port counters have stopped arriving", f"{unseen} Check their collectors."
        case "unused_polls":
            unused = f"The polls of {counted(count, 'device')} are refused, or match nothing in the cable map."
            return "polls are not being used", f"{unused} `fiberdrift doctor` names them."
        case "input_gap":
            lost = f"The traces and errors in {counted(count, 'gap')} were never seen."
            return "Kafka dropped messages before they were read", f"{lost} `fiberdrift rejects list` gives them."
    refused = f"Set aside: {counted(count, 'notice')}. `fiberdrift notices` lists them."
    return f"a {kind.removesuffix('_refused')} was refused by its receiver", refused


def describe_removed(removed: dict[str, int]) -> str:
    return "Removed " + (", ".join(f"{name}: {count:,}" for name, count in removed.items() if count) or "nothing") + "."
