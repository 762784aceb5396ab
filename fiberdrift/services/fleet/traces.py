"""Stored re-tests, and the files that instruments wrote."""

from typing import NamedTuple

from sqlalchemy import Connection

from baseline_store.plant.links import links_by_id
from baseline_store.traces.files import load_files
from baseline_store.traces.records import records_of_paths
from detector.model.errors import NotFoundError
from detector.model.findings import Comparison
from detector.model.links import Direction, Link
from detector.model.records import Inspection
from detector.model.stored import ComparedRetest, StoredTrace
from detector.model.trace import Trace
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.lookup.stored import read_trace, require_baseline, require_link, require_retest

StoredFile = tuple[bytes, str]
"""A file's contents and its name."""


class RetestTraces(NamedTuple):
    link: Link
    direction: Direction
    baseline: Trace
    retest: Trace
    comparison: Comparison


def get_retest(monitor: Monitor, retest_id: int) -> ComparedRetest:
    with monitor.database.read() as connection:
        return require_retest(connection, retest_id)


def retest_file(monitor: Monitor, retest_id: int) -> StoredFile:
    with monitor.database.read() as connection:
        return _file_of(connection, require_retest(connection, retest_id))


def baseline_file(monitor: Monitor, baseline_id: int) -> StoredFile:
    with monitor.database.read() as connection:
        return _file_of(connection, require_baseline(connection, baseline_id))


def inspection_image(monitor: Monitor, link_name: str, sha256: str) -> StoredFile:
    with monitor.database.read() as connection:
        link = require_link(connection, link_name)
        for record in records_of_paths(connection, [link.path_id]).get(link.path_id, ()):
            if isinstance(record, Inspection) and record.image_name and record.image_sha256 == sha256:
                return load_files(connection, [sha256])[sha256], record.image_name
    raise NotFoundError(f"no inspection of {link.name} has that image")


def retest_traces(monitor: Monitor, retest_id: int) -> RetestTraces:
    """Reads a re-test and the baseline that it was compared with."""
    with monitor.database.read() as connection:
        retest = require_retest(connection, retest_id)
        if not retest.result or not retest.baseline_id:
            raise NotFoundError(f"re-test {retest_id} has no baseline to be drawn over")
        baseline = require_baseline(connection, retest.baseline_id)
        link = links_by_id(connection, [retest.link_id])[retest.link_id]
        old, new = (read_trace(connection, each) for each in (baseline, retest))
    return RetestTraces(link, retest.direction, old, new, retest.result)


def _file_of(connection: Connection, trace: StoredTrace) -> StoredFile:
    return load_files(connection, [trace.sha256])[trace.sha256], trace.file_name
