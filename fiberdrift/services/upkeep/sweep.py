"""Assessing the links that have fallen due, since silence sends no message."""

import logging
from collections.abc import Callable, Collection, Sequence
from datetime import datetime, timedelta

from sqlalchemy import Connection

from baseline_store.db.bulk import chunked
from baseline_store.db.database import is_database_failure
from baseline_store.status.assessments import mark_unassessed
from baseline_store.status.due import due_link_ids, feeds_to_replay, silent_link_ids
from baseline_store.stream.heartbeat import read_heartbeat
from baseline_store.traces.retests import links_with_unidentified_retests
from detector.model.errors import ServiceError
from detector.model.reasons.gaps import OutOfDate
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.monitor import SWEEP_JOB, Monitor

log = logging.getLogger(__name__)

_SWEEP_LINKS = 500
_SILENT_LINKS = 5000
_REPLAY_FEEDS = 4
_UPGRADE_LINKS = 50
_MOST_FOR_A_COMMAND = 100
_SERVE_SWEEPS_WITHIN = timedelta(minutes=1)
_ASSESS_AGAIN_AFTER = timedelta(minutes=10)


def sweep(monitor: Monitor, tell_left: Callable[[int], object] = lambda _: None) -> int:
    """Assesses the due links and returns how many. If it leaves them to `serve`, `tell_left` gets their number."""
    # With a broker more late polls may be on their way, so each feed waits until they have stopped coming.
    replay_late_polls(monitor, monitor.clock() if monitor.settings.kafka_broker else None)
    with monitor.database.read() as connection:
        due = due_link_ids(connection, monitor.clock())
        silent = silent_link_ids(connection, monitor.clock()) - due
        if not monitor.job_status.started_at and _is_left_to_serve(connection, due, monitor.clock()):
            tell_left(len(due))
            due = set()
        upgraded = links_with_unidentified_retests(connection)
    for link_ids in chunked(upgraded, _UPGRADE_LINKS):
        # Imported late, since it brings in the whole detector and runs only once for a store.
        from fiberdrift.services.retests.comparing import review_old_retests

        with monitor.batch() as batch:
            review_old_retests(batch, link_ids)
    for link_ids in chunked(sorted(silent), _SILENT_LINKS):
        due.update(_note_silence(monitor, link_ids))
    for link_ids in chunked(sorted(due), _SWEEP_LINKS):
        with monitor.batch() as batch:
            _assess_or_split(batch, link_ids)
        # A whole site's links may take minutes, during which assessing has not stopped.
        monitor.job_status.finished_at[SWEEP_JOB] = monitor.clock()
    return len(due | silent)


def _is_left_to_serve(connection: Connection, due: Collection[int], now: datetime) -> bool:
    """Whether a command should leave many due links to a running `serve`, which is assessing them already."""
    beat = read_heartbeat(connection) if len(due) > _MOST_FOR_A_COMMAND else None
    return beat is not None and now - beat.assessed_at < _SERVE_SWEEPS_WITHIN


def replay_late_polls(monitor: Monitor, due_by: datetime | None = None) -> None:
    with monitor.database.read() as connection:
        waiting = feeds_to_replay(connection, due_by)
    for feed_ids in chunked(sorted(waiting), _REPLAY_FEEDS):
        # Imported late, since it brings in numpy and is seldom needed.
        from fiberdrift.services.samples.feeds import replay_feeds

        with monitor.batch() as batch:
            replay_feeds(batch, {feed_id: waiting[feed_id] for feed_id in feed_ids})


def _note_silence(monitor: Monitor, link_ids: Sequence[int]) -> Collection[int]:
    """Marks links as silent, and returns those that need a full assessment: all after a bug, to find its link."""
    # Imported late, since it brings in numpy.
    from fiberdrift.runtime.silence import note_silence

    try:
        with monitor.batch() as batch:
            return note_silence(batch.connection, link_ids, monitor.settings.fabric, batch.now)
    except ServiceError:
        raise
    except Exception:
        log.exception("the silence of %d links could not be noted", len(link_ids))
        return link_ids


def _assess_or_split(batch: Batch, link_ids: Sequence[int]) -> None:
    """Assesses the links. After a bug each half is retried, so that only the link at fault stays unassessed."""
    try:
        with batch.attempt() as part:
            part.touch(link_ids)
    except Exception as error:
        if is_database_failure(error):
            raise
        if len(link_ids) > 1:
            _assess_or_split(batch, link_ids[: len(link_ids) // 2])
            _assess_or_split(batch, link_ids[len(link_ids) // 2 :])
        else:
            reason = OutOfDate(type(error).__name__)
            name = mark_unassessed(batch.connection, link_ids[0], reason, batch.now, batch.now + _ASSESS_AGAIN_AFTER)
            log.exception("%s could not be assessed", name)
