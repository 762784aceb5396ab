"""A notice's delivery, in words."""

from datetime import datetime, tzinfo

from detector.model.deliveries import Delivery, DeliveryState, RetryReceipt
from detector.model.formatting import counted, describe_time


def describe_delivery(delivery: Delivery, zone: tzinfo) -> str:
    """The detail shown beside a delivery's state: when it was tried, how often, and with what error."""

    def time(moment: datetime | None) -> str:
        return describe_time(moment, zone, seconds=True, named=False) if moment else ""

    attempts = counted(delivery.attempts, "attempt")
    match delivery.state:
        case DeliveryState.SENT:
            return f"at {time(delivery.tried_at)}" + (f", after {attempts}" if delivery.attempts > 1 else "")
        case DeliveryState.FAILING:
            return f"{delivery.error}; {attempts}, the next at {time(delivery.retry_at)}"
        case DeliveryState.REFUSED | DeliveryState.DISMISSED:
            return f"{delivery.error} at {time(delivery.tried_at)}"
        case DeliveryState.WAITING:
            return (
                f"no answer yet to the attempt at {time(delivery.tried_at)}" if delivery.attempts else "not yet tried"
            )
        case DeliveryState.SKIPPED:
            return "the receiver takes no tickets, or was added later"
        case DeliveryState.UNRECORDED:
            return "handled before deliveries were recorded"


def describe_retry(retried: RetryReceipt) -> str:
    if not (retried.queued or retried.overtaken):
        return "No notice was refused or is failing."
    again = f"`serve` will send {counted(retried.queued, 'notice')} again." if retried.queued else ""
    overtaken = f"Dismissed {counted(retried.overtaken, 'notice')} that later news has overtaken."
    return f"{again} {overtaken if retried.overtaken else ''}".strip()
