"""The input that was refused and kept."""

from collections.abc import Iterable

from baseline_store.stream.rejects import Reject, get_reject, list_rejects, remove_reject
from detector.model.errors import NotFoundError, RejectKind
from fiberdrift.runtime.monitor import Monitor


def kept_rejects(monitor: Monitor, kind: RejectKind | None = None, limit: int | None = None) -> list[Reject]:
    """Lists the rejects, newest first."""
    with monitor.database.read() as connection:
        return list_rejects(connection, kind, limit)


def look_up_reject(monitor: Monitor, reject_id: int) -> Reject:
    with monitor.database.read() as connection:
        if reject := get_reject(connection, reject_id):
            return reject
    raise NotFoundError(f"there is no reject {reject_id}")


def drop_rejects(monitor: Monitor, reject_ids: Iterable[int]) -> None:
    """Drops all of them, or none."""
    with monitor.database.write() as connection:
        for reject_id in dict.fromkeys(reject_ids):
            if not remove_reject(connection, reject_id):
                raise NotFoundError(f"there is no reject {reject_id}, so none was dropped")
