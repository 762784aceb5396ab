"""Handling records one by one in a child process, to find the one that hangs or kills whatever handles it.

The child's limit is of CPU time, so a record that only waits for the database is never blamed.
"""

import logging
import multiprocessing
import os
import resource
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection

from detector.errors import ServiceError
from fiberdrift.logs import configure_logs
from fiberdrift.monitor import Monitor, open_monitor
from fiberdrift.settings import Settings
from fiberdrift.streaming.transaction import transact
from ingest.partitions import Record

log = logging.getLogger(__name__)

# About three times what the largest trace needs. Past it an allocation raises, which makes an ordinary reject.
_MEMORY_BYTES = 1024**3
_OUT_OF_TIME = signal.SIGPROF
_CRASHES = (signal.SIGKILL, signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGILL, signal.SIGFPE)


def commit_apart(monitor: Monitor, topic: str, records: Sequence[Record], stop_at_holes: bool) -> Iterator[None]:
    """Yields as each record is begun. Raises ServiceError where the child ends for a reason that is not a record's."""
    while records:
        receiving, sending = multiprocessing.Pipe(duplex=False)
        arguments = (monitor.settings, topic, records, stop_at_holes, sending)
        child = multiprocessing.get_context("spawn").Process(target=_commit_each, args=arguments)
        with receiving:
            with sending:
                child.start()
            begun = 0
            with suppress(EOFError):
                while begun := receiving.recv():
                    yield
        child.join()
        if not child.exitcode:
            return
        if not begun or not (failure := _failure(child.exitcode, monitor.settings)):
            raise ServiceError(f"the process that handles {topic} record by record ended with {child.exitcode}")
        transact(monitor, topic, [records[begun - 1]], stop_at_holes, failure)
        records = records[begun:]


def _cpu_limit_s(settings: Settings) -> float:
    return settings.broker.stuck_after_s / 4


def _failure(exit_code: int, settings: Settings) -> str | None:
    if -exit_code == _OUT_OF_TIME:
        return f"handling it took over {_cpu_limit_s(settings):g} s of CPU time"
    if -exit_code in _CRASHES:
        return f"handling it ended the process with {signal.Signals(-exit_code).name}"
    return None


def _commit_each(
    settings: Settings, topic: str, records: Sequence[Record], stop_at_holes: bool, parent: Connection
) -> None:
    configure_logs(settings.log_json)
    if sys.platform == "linux":
        # Otherwise numpy sets memory aside for every core.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, resource.getrlimit(resource.RLIMIT_DATA)[1]))
    try:
        with open_monitor(settings) as monitor:
            for number, record in enumerate(records, 1):
                parent.send(number)
                signal.setitimer(signal.ITIMER_PROF, _cpu_limit_s(settings))
                transact(monitor, topic, [record], stop_at_holes)
    except (ServiceError, BrokenPipeError) as error:
        log.warning("%s", error)
        sys.exit(1)
