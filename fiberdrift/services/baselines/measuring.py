"""Reading and measuring a hand-over's traces. It is the slow part of an import, so it holds no lock."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from datetime import datetime
from itertools import chain, islice
from typing import NamedTuple

from baseline_store.db.bulk import chunked
from detector.model.errors import InputError
from detector.model.events import EventTable
from detector.model.trace import Trace, acquisition_digest
from detector.otdr import TraceFit, TraceSetup, events_of, fit_trace
from fiberdrift.services.lookup.matching import MatchedStrand, Matcher
from ingest.files.archives import InputFile
from ingest.formats.sor.reader import read_sor

_TRACES_PER_TASK = 24
_TASKS_WORTH_A_POOL = 4


class Header(NamedTuple):
    """What a baseline keeps of its trace, beside the file."""

    acquisition: str | None
    header_nm: int
    instrument_at: datetime | None
    operator: str
    instrument: str

    @classmethod
    def of(cls, trace: Trace) -> "Header":
        instrument = " ".join(filter(None, (trace.instrument.maker, trace.instrument.model, trace.instrument.serial)))
        return cls(acquisition_digest(trace), trace.wavelength_nm, trace.acquired_at, trace.labels.operator, instrument)


class PlacedTrace(NamedTuple):
    name: str
    data: bytes
    header: Header
    place: MatchedStrand
    events: EventTable = EventTable()
    fit: bytes | None = None


class UnplacedTrace(NamedTuple):
    name: str
    data: bytes
    problem: str
    is_readable: bool = False


MeasuredTrace = PlacedTrace | UnplacedTrace


def measure_traces(
    files: Iterable[InputFile], matcher: Matcher, launch_m: float | None, jobs: int
) -> Iterator[MeasuredTrace]:
    """Matches and measures each file, in the order given and with only a few in memory at a time."""
    tasks = chunked((_place(file, matcher) for file in files), _TRACES_PER_TASK)
    first = list(islice(tasks, _TASKS_WORTH_A_POOL))
    if jobs == 1 or len(first) < _TASKS_WORTH_A_POOL:
        for task in chain(first, tasks):
            yield from _measure(task, launch_m)
        return
    pool = ProcessPoolExecutor(jobs, initializer=_init_pool_process)
    running: deque[Future[list[MeasuredTrace]]] = deque()
    try:
        for task in chain(first, tasks):
            running.append(pool.submit(_measure, task, launch_m))
            if len(running) > 2 * jobs:
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _place(file: InputFile, matcher: Matcher) -> MeasuredTrace:
    if file.error:
        return UnplacedTrace(file.name, b"", file.error)
    trace = None
    try:
        trace = read_sor(file.data)
        return PlacedTrace(file.name, file.data, Header.of(trace), matcher.place(file.name, trace))
    except InputError as error:
        return UnplacedTrace(file.name, file.data, str(error), is_readable=trace is not None)


def _measure(task: list[MeasuredTrace], launch_m: float | None) -> list[MeasuredTrace]:
    return [_fitted(each, launch_m) if isinstance(each, PlacedTrace) else each for each in task]


def _fitted(trace: PlacedTrace, launch_m: float | None) -> PlacedTrace:
    fit = fit_trace(read_sor(trace.data), TraceSetup(launch_m=launch_m, length_m=trace.place.length_m))
    return trace._replace(events=events_of(fit), fit=fit.pack() if isinstance(fit, TraceFit) else None)


def _init_pool_process() -> None:
    """Sets up a pool's process to leave Ctrl-C to its parent, and to exit if that parent is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def leave_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()
