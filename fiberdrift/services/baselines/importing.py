"""A hand-over's traces become baselines: all of them in one transaction, or none."""

import pickle
from collections.abc import Iterable, Iterator
from io import BufferedRandom
from itertools import chain
from tempfile import TemporaryFile

from baseline_store.db.bulk import chunked, claim
from baseline_store.plant.links import links_by_every_name
from baseline_store.plant.trunks import all_trunks
from baseline_store.traces.files import KeptTrace, list_kept_traces, load_files
from detector.model.errors import InputError
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.runtime.progress import ProgressTracker, untracked
from fiberdrift.services.baselines.measuring import MeasuredTrace, PlacedTrace, measure_traces
from fiberdrift.services.baselines.storing import BaselineWriter, ImportOptions, ImportReport
from fiberdrift.services.certify.certify import Summarize, import_batch
from fiberdrift.services.lookup.matching import Matcher
from fiberdrift.services.plant.link_edits import PLANT
from ingest.files.archives import InputFile
from ingest.formats.sor.handover import is_trace_name
from ingest.formats.sor.names import compile_name_pattern

_FILES_AT_ONCE = 200


def import_baselines(
    monitor: Monitor,
    files: Iterable[InputFile],
    options: ImportOptions | None = None,
    *,
    track: ProgressTracker = untracked,
    summarize: Summarize | None = None,
) -> ImportReport:
    """Measures the traces and stores them as baselines. `summarize` gets the certification, even in a dry run."""
    options = options or ImportOptions()
    matcher, report = _matcher(monitor, options), ImportReport()
    with TemporaryFile() as named, TemporaryFile() as guessed:
        names: dict[tuple[str, bool], None] = {}
        total = 0
        for trace in measure_traces(_traces(files, report), matcher, options.launch_m, options.jobs):
            place = trace.place if isinstance(trace, PlacedTrace) else None
            # Traces placed by their headers, which are often wrong, are stored last, so a named file wins its strand.
            pickle.dump(trace, guessed if place and place.by_header else named)
            total += 1
            if place:
                names[place.name, place.is_trunk] = None
        with import_batch(monitor, options.dry_run, summarize) as (batch, path_ids):
            claim(batch.connection, PLANT)
            writer = BaselineWriter(batch, options, report, names)
            for traces in chunked(track(chain(_spooled(named), _spooled(guessed)), "Storing", total), _FILES_AT_ONCE):
                writer.store(traces)
            writer.finish()
            path_ids.update(report.link_path_ids, report.trunk_path_ids)
    return report


def unplaced_traces(monitor: Monitor) -> list[KeptTrace]:
    """Lists the files that earlier imports could not place, each with the reason."""
    with monitor.database.read() as connection:
        return list_kept_traces(connection)


def kept_files(monitor: Monitor) -> Iterator[InputFile]:
    """Loads the unplaced traces, to be tried again."""
    for some in chunked(unplaced_traces(monitor), _FILES_AT_ONCE):
        with monitor.database.read() as connection:
            contents = load_files(connection, (each.sha256 for each in some))
        yield from (InputFile(each.file_name, contents[each.sha256]) for each in some)


def _matcher(monitor: Monitor, options: ImportOptions) -> Matcher:
    pattern = options.name_pattern or monitor.settings.commissioning.name_pattern
    try:
        if pattern:
            compile_name_pattern(pattern)
    except ValueError as error:
        raise InputError(str(error)) from None
    with monitor.database.read() as connection:
        links, trunks = links_by_every_name(connection), all_trunks(connection)
    return Matcher(links, trunks, pattern, as_trunks=options.as_trunks, new_links=options.new_links)


def _traces(files: Iterable[InputFile], report: ImportReport) -> Iterator[InputFile]:
    for file in files:
        if file.data or file.error or is_trace_name(file.name):
            yield file
        else:
            report.other_files += 1


def _spooled(spool: BufferedRandom) -> Iterator[MeasuredTrace]:
    spool.seek(0)
    while spool.peek():
        yield pickle.load(spool)
