"""Thinning ports' old history, and deleting all that is older than `retention_days`."""

import logging
from datetime import timedelta

from alerts.render.monitor import describe_removed
from baseline_store.campaigns.records import prune_campaigns
from baseline_store.cooling.temperatures import prune_temperatures
from baseline_store.db.bulk import chunked, claim
from baseline_store.delivery.queue import prune_outbox
from baseline_store.incidents.records import prune_incidents
from baseline_store.maintenance.windows import prune_windows
from baseline_store.samples.port_upkeep import prune_ports, thin_history
from baseline_store.samples.series import HOURS_KEPT
from baseline_store.stream.rejects import prune_rejects
from baseline_store.traces.records import prune_loss_readings
from baseline_store.upkeep.retention import remove_retests, superseded_retests
from fiberdrift.runtime.monitor import Monitor

log = logging.getLogger(__name__)

_RETESTS_AT_ONCE = 500
# Rows are deleted before the rows that they refer to.
_HISTORIES = {
    "notices": prune_outbox,
    "incidents": prune_incidents,
    "campaigns": prune_campaigns,
    "maintenance windows": prune_windows,
    "port history and log lines": prune_ports,
    "temperatures": prune_temperatures,
    "loss readings": prune_loss_readings,
    "rejects": prune_rejects,
}


def prune(monitor: Monitor, days: int) -> dict[str, int]:
    """Deletes old history in short transactions, so that workers can go on. Returns the count of each kind."""
    before = monitor.clock() - timedelta(days=days)
    removed = {}
    for name, prune_history in _HISTORIES.items():
        with monitor.database.write() as connection:
            claim(connection, "retention")
            removed[name] = prune_history(connection, before)
    with monitor.database.read() as connection:
        retest_ids = superseded_retests(connection, before)
    for ids in chunked(retest_ids, _RETESTS_AT_ONCE):
        with monitor.batch() as batch:
            claim(batch.connection, "retention")
            batch.touch(remove_retests(batch.connection, ids))
    return removed | {"re-tests": len(retest_ids)}


def apply_retention(monitor: Monitor) -> None:
    with monitor.database.write() as connection:
        claim(connection, "retention")
        thin_history(connection, monitor.clock() - HOURS_KEPT)
    if days := monitor.settings.retention_days:
        removed = prune(monitor, days)
        if any(removed.values()):
            log.info(describe_removed(removed))
