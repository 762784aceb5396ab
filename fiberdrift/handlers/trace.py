"""Re-tests: kept as they came, and compared with their baselines as soon as there are any."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from baseline_store.baselines import Baseline, current_baselines
from baseline_store.bulk import chunked
from baseline_store.files import load_files, store_files
from baseline_store.links import ensure_links
from baseline_store.retests import StoredRetest, add_comparisons, add_retests, set_retest_times, waiting_retests
from baseline_store.tallies import Tally
from detector.findings import Comparison
from detector.links import Link
from detector.otdr import compare
from detector.trace import Trace
from detector.trace_time import trace_time
from fiberdrift.batch import Batch
from ingest.messages import TraceMessage
from ingest.sor import read_sor

_FILES_AT_ONCE = 200


def handle(batch: Batch, messages: Sequence[TraceMessage]) -> None:
    read = [read_sor(message.data, message.file_name) for message in messages]
    links = ensure_links(batch.connection, (message.link for message in messages), batch.now)
    digests = store_files(batch.connection, [message.data for message in messages])
    arrived = [_as_retest(each, links[each.link], digest) for each, digest in zip(messages, digests, strict=True)]
    new = add_retests(batch.connection, arrived)
    batch.count(Tally.REPEATS, "trace", len(arrived) - len(new))
    batch.touch(retest.link_id for retest in new)
    _compare(batch, new, {link.path_id: link for link in links.values()}, dict(zip(digests, read, strict=True)))


def compare_waiting(batch: Batch, links: Iterable[Link]) -> None:
    """Compares the re-tests that came before these links' baselines. The caller holds the links' locks."""
    by_path = {link.path_id: link for link in links}
    for retests in chunked(waiting_retests(batch.connection, by_path), _FILES_AT_ONCE):
        _compare(batch, retests, by_path, {})
    batch.touch(link.id for link in by_path.values())


def _as_retest(message: TraceMessage, link: Link, digest: str) -> StoredRetest:
    return StoredRetest(
        link_id=link.id,
        path_id=link.path_id,
        fiber=message.fiber,
        direction=message.direction,
        wavelength_nm=message.wavelength_nm,
        sha256=digest,
        file_name=message.file_name,
        instrument_at=message.instrument_at,
        launch_m=message.launch_m,
        at=trace_time(stated=message.at, instrument=message.instrument_at, baseline=None, sent=message.sent_at),
        stated_at=message.at,
        sent_at=message.sent_at,
        temperature_c=message.temperature_c,
    )


def _compare(
    batch: Batch, retests: Sequence[StoredRetest], links: Mapping[int, Link], traces: dict[str, Trace]
) -> None:
    """`links` is keyed by path, and `traces` holds the files that are read already, by digest."""
    baselines = current_baselines(batch.connection, (retest.path_id for retest in retests))
    pairs = [(retest, baseline) for retest in retests if (baseline := baselines.get((retest.path_id, retest.strand)))]
    unread = {each.sha256 for pair in pairs for each in pair} - traces.keys()
    traces |= {digest: read_sor(data) for digest, data in load_files(batch.connection, unread).items()}
    results = [
        (retest, baseline, _compare_pair(batch, links[retest.path_id], baseline, retest, traces))
        for retest, baseline in pairs
    ]
    add_comparisons(batch.connection, results, batch.now)
    times = {retest.id: at for retest, baseline in pairs if (at := _time_of(retest, baseline)) != retest.at}
    set_retest_times(batch.connection, times)
    for _, _, result in results:
        batch.count(Tally.COMPARISONS, result.verdict.value)


def _compare_pair(
    batch: Batch, link: Link, baseline: Baseline, retest: StoredRetest, traces: Mapping[str, Trace]
) -> Comparison:
    return compare(
        traces[baseline.sha256],
        traces[retest.sha256],
        settings=batch.settings.detector,
        launch_m=retest.launch_m,
        baseline_launch_m=baseline.launch_m,
        length_m=link.length_m,
        budget_db=link.budget_db,
    )


def _time_of(retest: StoredRetest, baseline: Baseline) -> datetime:
    clocks = [moment for moment in (baseline.instrument_at, baseline.effective_at) if moment]
    return trace_time(
        stated=retest.stated_at,
        instrument=retest.instrument_at,
        baseline=max(clocks, default=None),
        sent=retest.sent_at,
    )
