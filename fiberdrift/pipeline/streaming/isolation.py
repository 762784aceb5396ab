"""Handling records one by one in a child process, to find the one that hangs or kills whatever handles it.

The child's limit is of CPU time, so a record that only waits for the database is never blamed.
"""

import logging
import multiprocessing
import os
import resource
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection

from detector.model.errors import ServiceError
from fiberdrift.pipeline.streaming.transaction import transact
from fiberdrift.runtime.logs import configure_logs
from fiberdrift.runtime.monitor import Monitor, open_monitor
from fiberdrift.runtime.settings import Settings
from ingest.kafka.partitions import KafkaRecord

log = logging.getLogger(__name__)

# The child may use about three times what the largest trace needs. A record that needs more becomes a reject.
_MEMORY_BYTES = 1024**3
_RAISED_EXIT_CODE = os.EX_SOFTWARE
_OUT_OF_TIME = signal.SIGPROF
_CRASHES = (signal.SIGKILL, signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGILL, signal.SIGFPE)


def commit_apart(
    monitor: Monitor, topic: str, records: Sequence[KafkaRecord], stop_at_holes: bool, on_progress: Callable[[], None]
) -> None:
    """Commits each record in a child process, and rejects one that hangs or kills it. Other ends raise ServiceError."""
    suspect = None
    while records:
        done, exit_code = _run_child(monitor.settings, topic, records, stop_at_holes, on_progress)
        if done == len(records):
            return
        if done is None or not (failure := _failure(exit_code, monitor.settings)):
            raise ServiceError(f"the process that handles {topic} record by record ended with {exit_code}")
        records = records[done:]
        # A record is rejected at its first timeout, but only at its second crash: a lack of memory may kill any child.
        if -exit_code == _OUT_OF_TIME or records[0] is suspect:
            if transact(monitor, topic, records[:1], stop_at_holes, failure).handled:
                on_progress()
            records = records[1:]
        else:
            suspect = records[0]


def _run_child(
    settings: Settings, topic: str, records: Sequence[KafkaRecord], stop_at_holes: bool, on_progress: Callable[[], None]
) -> tuple[int | None, int]:
    """Runs one child. Returns how many records it finished, or None if it failed to start up, and its exit code."""
    receiving, sending = multiprocessing.Pipe(duplex=False)
    arguments = (settings, topic, records, stop_at_holes, sending)
    child = multiprocessing.get_context("spawn").Process(target=_commit_each, args=arguments)
    done = None
    with receiving:
        with sending:
            child.start()
        with suppress(EOFError):
            while True:
                done, was_new = receiving.recv()
                if was_new:
                    on_progress()
    child.join()
    return done, child.exitcode or 0


def _cpu_limit_s(settings: Settings) -> float:
    return settings.broker.stuck_after_s / 4


def _failure(exit_code: int, settings: Settings) -> str | None:
    if -exit_code == _OUT_OF_TIME:
        return f"handling it took over {_cpu_limit_s(settings):g} s of CPU time"
    if exit_code == _RAISED_EXIT_CODE:
        return "decoding or storing it met a bug"
    if -exit_code in _CRASHES:
        return f"handling it ended the process with {signal.Signals(-exit_code).name}"
    return None


def _commit_each(
    settings: Settings, topic: str, records: Sequence[KafkaRecord], stop_at_holes: bool, parent: Connection
) -> None:
    configure_logs(settings.log_json)
    if sys.platform == "linux":
        # Otherwise numpy sets memory aside for every core.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, resource.getrlimit(resource.RLIMIT_DATA)[1]))
    try:
        with open_monitor(settings) as monitor:
            parent.send((0, False))
            for done, record in enumerate(records, 1):
                signal.setitimer(signal.ITIMER_PROF, _cpu_limit_s(settings))
                outcome = transact(monitor, topic, [record], stop_at_holes)
                parent.send((done, bool(outcome.handled)))
    except (ServiceError, BrokenPipeError) as error:
        log.warning("%s", error)
        sys.exit(1)
    except Exception:
        log.exception("A record from %s could not be handled", topic)
        sys.exit(_RAISED_EXIT_CODE)
