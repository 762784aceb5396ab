"""Compare many pairs of files, on as many cores as the job is worth."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from detector.model.errors import InputError
from detector.model.findings import Comparison
from detector.model.trace import Trace
from fiberdrift.services.compare.pairs import Pair
from ingest.files.folders import printable
from ingest.formats.sor.reader import read_trace

Comparer = Callable[[Trace, Trace], Comparison]

_PAIRS_PER_TASK = 16
"""This many pairs make the cost of handing out a task small beside that of doing it."""


class Compared(NamedTuple):
    files: Pair
    pair: Pair
    """The files' names, made printable."""
    comparison: Comparison
    wavelength_nm: int


def compare_pairs(pairs: Sequence[Pair], comparer: Comparer, jobs: int | None) -> Iterator[Compared | InputError]:
    """Compares the pairs, in the order given. A pair that cannot be read gives its error, and the rest go on."""
    work = partial(_compare_pair, comparer)
    processes = min(jobs or usable_cores(), len(pairs))
    if processes <= 1:
        yield from map(work, pairs)
        return
    from concurrent.futures import ProcessPoolExecutor

    # Ctrl-C is the parent's to handle.
    pool = ProcessPoolExecutor(processes, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN))
    try:
        yield from pool.map(work, pairs, chunksize=max(1, min(_PAIRS_PER_TASK, len(pairs) // (4 * processes))))
    finally:
        pool.shutdown(cancel_futures=True)


def _compare_pair(comparer: Comparer, pair: Pair) -> Compared | InputError:
    try:
        baseline, retest = read_trace(pair.baseline), read_trace(pair.retest)
        return Compared(pair, Pair(*map(printable, pair)), comparer(baseline, retest), retest.wavelength_nm)
    except InputError as error:
        return error
    except Exception as error:
        error.add_note(f"While comparing {pair.retest} with {pair.baseline}")
        raise


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
