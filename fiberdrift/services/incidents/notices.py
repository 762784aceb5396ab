"""The notices that have not reached a receiver."""

from collections.abc import Sequence

from baseline_store.delivery.backlog import dismiss_deliveries, retry_deliveries, undelivered
from detector.model.deliveries import Delivery, RetryReceipt
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.incidents.incidents import require_incident


def waiting_notices(monitor: Monitor, limit: int | None = None) -> list[Delivery]:
    with monitor.database.read() as connection:
        return undelivered(connection, limit)


def retry_notices(monitor: Monitor, incident_ids: Sequence[int] = ()) -> RetryReceipt:
    """Makes the refused and failing notices of these incidents, or of all, due at once."""
    with monitor.database.write() as connection:
        return retry_deliveries(
            connection, [require_incident(connection, each).id for each in incident_ids], monitor.clock()
        )


def dismiss_notices(monitor: Monitor, incident_ids: Sequence[int] = ()) -> int:
    """Gives up the refused and failing notices of these incidents, or of all, and returns how many."""
    with monitor.database.write() as connection:
        return dismiss_deliveries(connection, [require_incident(connection, each).id for each in incident_ids])
