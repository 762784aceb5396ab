"""The functions of the public Python API. They read no settings file and no environment."""

from os import PathLike

from msgspec.structs import replace

from alerts.render.findings import with_words
from detector import otdr
from detector.model.events import EventTable
from detector.model.findings import Comparison
from detector.model.settings import DetectorSettings
from detector.model.trace import Trace
from ingest.formats.sor.reader import read_trace

_DEFAULTS = DetectorSettings()


def compare(
    baseline: Trace | str | PathLike[str],
    retest: Trace | str | PathLike[str],
    *,
    settings: DetectorSettings = _DEFAULTS,
    launch_m: float | None = None,
    baseline_launch_m: float | None = None,
    length_m: float | None = None,
    receive_m: float | None = None,
    budget_db: float | None = None,
) -> Comparison:
    """What changed between a baseline and a re-test, each a trace or the path of a SOR file.

    `launch_m` and `baseline_launch_m` replace the launch cord that each file declares. `length_m` or the
    baseline's `receive_m`, which is 0 for none, tells the link from a receive cord after it. With `budget_db`, a
    finding that takes the link over its budget is critical.
    """
    old, new = _trace(baseline), _trace(retest)
    comparison = otdr.compare(
        old,
        new,
        settings=settings,
        launch_m=launch_m,
        baseline_launch_m=baseline_launch_m,
        length_m=length_m,
        receive_m=receive_m,
        budget_db=budget_db,
    )
    assumed = (*(f"Baseline: {note}" for note in old.notes), *(f"Re-test: {note}" for note in new.notes))
    worded: Comparison = with_words(comparison)
    return replace(worded, notes=(*worded.notes, *assumed))


def event_table(
    trace: Trace | str | PathLike[str], *, launch_m: float | None = None, length_m: float | None = None
) -> EventTable:
    """The connectors, steps and end of one trace, found in its samples and not in the instrument's table."""
    table: EventTable = with_words(otdr.event_table(_trace(trace), launch_m=launch_m, length_m=length_m))
    return table


def _trace(source: Trace | str | PathLike[str]) -> Trace:
    return source if isinstance(source, Trace) else read_trace(source)
