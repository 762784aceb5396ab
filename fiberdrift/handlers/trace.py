"""Re-tests: kept as they came, and compared with their baselines as soon as there are any."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

from baseline_store.baselines import Baseline, event_tables
from baseline_store.bulk import chunked
from baseline_store.files import load_files, store_files
from baseline_store.link_history import Action, LinkEvent, link_events
from baseline_store.links import ensure_links
from baseline_store.references import References, replacements_since
from baseline_store.repairs import StoredRepair
from baseline_store.retests import (
    ComparedRetest,
    StoredRetest,
    add_retests,
    save_comparisons,
    set_retest_times,
    waiting_retests,
)
from baseline_store.tallies import Tally
from detector.errors import InputError
from detector.links import Link
from detector.new_glass import Shot
from detector.segments import Segment
from detector.trace import Trace
from detector.trace_time import clock_time, trace_time
from fiberdrift.batch import Batch
from fiberdrift.commissioning.comparing import compare_with_baseline
from ingest.messages import TraceMessage
from ingest.sor import read_sor

_FILES_AT_ONCE = 200
_LINKS_AT_ONCE = 1000
_CLOCKS_AGREE_WITHIN = timedelta(hours=1)


class _Pair(NamedTuple):
    retest: StoredRetest
    baseline: Baseline
    at: datetime
    replaced: frozenset[Segment]


def handle(batch: Batch, messages: Sequence[TraceMessage]) -> None:
    for message in messages:
        # It would stay its strand's last re-test, and hide whatever is found until then.
        if (at := message.at or message.sent_at) > batch.now + _CLOCKS_AGREE_WITHIN:
            raise InputError(f"{message.file_name} is dated {at:%Y-%m-%d %H:%M} UTC, which is still to come")
    read = [read_sor(message.data, message.file_name) for message in messages]
    links = ensure_links(batch.connection, (message.link for message in messages), batch.now)
    digests = store_files(batch.connection, [message.data for message in messages])
    recablings = link_events(batch.connection, (links[each.link].id for each in messages if each.at), Action.RECABLED)
    arrived = [
        _as_retest(each, links[each.link], recablings[links[each.link].id], digest, batch.settings.otdr_timezone)
        for each, digest in zip(messages, digests, strict=True)
    ]
    new = add_retests(batch.connection, arrived)
    batch.count(Tally.REPEATS, "trace", len(arrived) - len(new))
    batch.touch(retest.link_id for retest in new)
    by_id = {link.id: link for link in links.values()}
    _compare(batch, _pairs(batch, new, by_id), by_id, dict(zip(digests, read, strict=True)))


def compare_waiting(batch: Batch, links: Iterable[Link]) -> None:
    """Compares the re-tests that came before these links' baselines. The caller holds the links' locks."""
    for some in chunked(links, _LINKS_AT_ONCE):
        by_id = {link.id: link for link in some}
        waiting = waiting_retests(batch.connection, (link.path_id for link in some))
        before = {retest.id: retest.baseline_id for retest in waiting}
        pairs = _pairs(batch, [retest for retest in waiting if retest.link_id in by_id], by_id)
        for due in chunked((pair for pair in pairs if pair.baseline.id != before[pair.retest.id]), _FILES_AT_ONCE):
            _compare(batch, due, by_id, {})
        batch.touch(by_id)


def compare_again(batch: Batch, link: Link, retests: Sequence[ComparedRetest]) -> None:
    """For when it turns out that they were taken after a replacement, or after their strand's new baseline."""
    for pairs in chunked(_pairs(batch, retests, {link.id: link}), _FILES_AT_ONCE):
        _compare(batch, pairs, {link.id: link}, {})
    batch.touch([link.id])


def _as_retest(
    message: TraceMessage, link: Link, recablings: Sequence[LinkEvent], digest: str, zone: tzinfo | None
) -> StoredRetest:
    left_since = (each.former_path_id for each in recablings if message.at and message.at < each.at)
    instrument_at = clock_time(message.instrument_at, zone)
    return StoredRetest(
        link_id=link.id,
        path_id=next(left_since, None) or link.path_id,
        fiber=message.fiber,
        direction=message.direction,
        wavelength_nm=message.wavelength_nm,
        sha256=digest,
        file_name=message.file_name,
        instrument_at=instrument_at,
        launch_m=message.launch_m,
        at=trace_time(stated=message.at, instrument=instrument_at, baseline=None, sent=message.sent_at),
        stated_at=message.at,
        sent_at=message.sent_at,
        temperature_c=message.temperature_c,
    )


def _pairs(batch: Batch, retests: Sequence[StoredRetest], links: Mapping[int, Link]) -> list[_Pair]:
    if not retests:
        return []
    concerned = [links[link_id] for link_id in {retest.link_id for retest in retests}]
    references = References(batch.connection, concerned, (retest.path_id for retest in retests))
    pairs = []
    for retest in retests:
        link, repairs = links[retest.link_id], references.repairs[retest.path_id]
        if baseline := references.baseline(link, retest.path_id, retest.strand, _time_of(retest, None, repairs)):
            at = _time_of(retest, baseline, repairs)
            replaced = (
                each.segment for each in replacements_since(baseline, repairs) if each.segment and each.at <= at
            )
            pairs.append(_Pair(retest, baseline, at, frozenset(replaced)))
    return pairs


def _compare(batch: Batch, pairs: Sequence[_Pair], links: Mapping[int, Link], traces: dict[str, Trace]) -> None:
    """`traces` holds the files that are read already, by digest."""
    unread = {each.sha256 for pair in pairs for each in (pair.retest, pair.baseline)} - traces.keys()
    traces |= {digest: read_sor(data) for digest, data in load_files(batch.connection, unread).items()}
    tables = event_tables(batch.connection, (pair.baseline.id for pair in pairs if pair.replaced))
    results = []
    for retest, baseline, _, replaced in pairs:
        comparison, grade = compare_with_baseline(
            links[retest.link_id],
            retest.direction,
            Shot(traces[baseline.sha256], baseline.launch_m),
            Shot(traces[retest.sha256], retest.launch_m),
            batch.settings,
            is_trunk=baseline.path_id != retest.path_id,
            replaced=(replaced, tables[baseline.id]) if replaced else None,
        )
        results.append((retest, baseline, comparison, grade and grade.value))
        if not (isinstance(retest, ComparedRetest) and retest.result):
            batch.count(Tally.COMPARISONS, comparison.verdict.value)
    save_comparisons(batch.connection, results, batch.now)
    set_retest_times(batch.connection, {pair.retest.id: pair.at for pair in pairs if pair.at != pair.retest.at})


def _time_of(retest: StoredRetest, baseline: Baseline | None, repairs: Sequence[StoredRepair]) -> datetime:
    """A clock that puts the trace before a replacement which was on record when it was sent is taken to be wrong."""
    clocks = [each.at for each in repairs if each.segment and each.recorded_at <= retest.sent_at]
    clocks += filter(None, (baseline.instrument_at, baseline.effective_at) if baseline else ())
    return trace_time(
        stated=retest.stated_at,
        instrument=retest.instrument_at,
        baseline=max(clocks, default=None),
        sent=retest.sent_at,
    )
