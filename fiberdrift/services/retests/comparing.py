"""Pairing each re-test with its baseline, and comparing the two."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection

from baseline_store.db.bulk import chunked
from baseline_store.stream.tallies import Tally
from baseline_store.traces.baselines import baselines_by_id, event_tables
from baseline_store.traces.references import References, replaced_cables
from baseline_store.traces.retests import retests_of_paths, save_comparisons, set_retest_times, waiting_retests
from detector.certify.new_glass import LaunchedTrace, NewGlassRetest
from detector.model.findings import Comparison, Verdict
from detector.model.links import Link
from detector.model.remarks import About, remark
from detector.model.segments import CableRange
from detector.model.stored import Baseline, ComparedRetest, StoredRepair, StoredRetest, StoredTrace
from detector.model.trace_time import trace_time
from detector.otdr import TraceSetup, compare_with_fit, fit_trace
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.rules import rules_of
from fiberdrift.runtime.settings import Settings
from fiberdrift.services.lookup.stored import read_trace
from fiberdrift.services.retests.copies import identify_old_retests
from fiberdrift.services.retests.same_glass import SameGlass, baseline_setup

_FILES_AT_ONCE = 200
_LINKS_AT_ONCE = 1000


def compare_with_baseline(
    connection: Connection,
    link: Link,
    baseline: Baseline,
    later: LaunchedTrace,
    replaced: Collection[CableRange],
    settings: Settings,
) -> Comparison:
    """Compares a trace with a baseline, and stores nothing. `replaced` has the cables that are new since then."""
    before = LaunchedTrace(read_trace(connection, baseline), baseline.launch_m)
    if replaced:
        glass = NewGlassRetest(link, baseline.direction, later, rules_of(settings), settings.detector)
        return glass.after_replacing(before, event_tables(connection, [baseline.id])[baseline.id], replaced)
    fit = fit_trace(before.trace, baseline_setup(link, baseline.direction, baseline.launch_m))
    setup = TraceSetup(launch_m=later.launch_m)
    return compare_with_fit(fit, later.trace, setup, settings=settings.detector, budget_db=link.budget_db)


class RetestPair(NamedTuple):
    retest: StoredRetest
    baseline: Baseline
    at: datetime
    replaced: Collection[CableRange]
    trunks: Mapping[int | None, Baseline]
    """Where the strand has no baseline of its own, those of its trunks, by their index in the link's path."""


def review_old_retests(batch: Batch, link_ids: Iterable[int]) -> None:
    """Judges again what version 1 passed on weak evidence: copies, self-comparisons and partly measured traces."""
    for link in identify_old_retests(batch, link_ids):
        retests = retests_of_paths(batch.connection, [link.path_id])
        compared_with = baselines_by_id(batch.connection, (each.baseline_id for each in retests if each.baseline_id))
        own = [each for each in retests if each.baseline_id and each.has_samples_of(compared_with[each.baseline_id])]
        current = {each.id for each in References(batch.connection, [link]).covered(link).values()}
        doubtful = [
            each for each in retests if each.baseline_id in current and each not in own and _is_partly_measured(each)
        ]
        compare_again(batch, link, own + doubtful)


def _is_partly_measured(retest: ComparedRetest) -> bool:
    """True if the trace shows a replaced segment, or passed the link's last connector without seeing past it."""
    result = retest.result
    if retest.offer or not result or result.verdict not in (Verdict.OK, Verdict.DRIFT):
        return bool(retest.offer)
    return any(to_m == result.length_m for _, to_m in result.blind_m)


def compare_waiting(batch: Batch, links: Iterable[Link]) -> None:
    """Compares the re-tests that came before these links' baselines. The caller holds the links' locks."""
    for some in chunked(links, _LINKS_AT_ONCE):
        by_id = {link.id: link for link in some}
        waiting = waiting_retests(batch.connection, (link.path_id for link in some))
        before = {retest.id: retest.baseline_id for retest in waiting}
        pairs = pair_with_baselines(batch, [retest for retest in waiting if retest.link_id in by_id], by_id)
        for due in chunked((pair for pair in pairs if pair.baseline.id != before[pair.retest.id]), _FILES_AT_ONCE):
            compare_retests(batch, due, SameGlass(batch, by_id, {}))
        batch.touch(by_id)


def compare_again(batch: Batch, link: Link, retests: Sequence[StoredRetest]) -> None:
    """Compares stored re-tests again, after a replacement, a new baseline or a new date has changed their pairing."""
    for pairs in chunked(pair_with_baselines(batch, retests, {link.id: link}), _FILES_AT_ONCE):
        compare_retests(batch, pairs, SameGlass(batch, {link.id: link}, {}))
    batch.touch([link.id])


def pair_with_baselines(batch: Batch, retests: Sequence[StoredRetest], links: Mapping[int, Link]) -> list[RetestPair]:
    if not retests:
        return []
    concerned = [links[link_id] for link_id in {retest.link_id for retest in retests}]
    references = References(batch.connection, concerned, (retest.path_id for retest in retests))
    pairs = []
    for retest in retests:
        link, repairs = links[retest.link_id], references.repairs[retest.path_id]
        if baseline := references.baseline(link, retest.path_id, retest.strand, _time_of(retest, None, repairs)):
            at = _time_of(retest, baseline, repairs)
            trunks = references.of_trunks(link, retest.strand) if baseline.path_id != retest.path_id else {}
            pairs.append(RetestPair(retest, baseline, at, replaced_cables(baseline, repairs, at), trunks))
    return pairs


def compare_retests(batch: Batch, pairs: Sequence[RetestPair], same_glass: SameGlass) -> None:
    renewed = [pair for pair in pairs if pair.replaced or pair.trunks]
    same_glass.read(each for pair in renewed for each in (pair.retest, pair.baseline, *pair.trunks.values()))
    tables = event_tables(batch.connection, (pair.baseline.id for pair in pairs if pair.replaced))
    unchanged = same_glass.compare(
        [(pair.retest, pair.baseline) for pair in pairs if not pair.replaced and not pair.trunks]
    )

    def launched(stored: StoredTrace) -> LaunchedTrace:
        return LaunchedTrace(same_glass.traces[stored.sha256], stored.launch_m)

    def new_glass(retest: StoredRetest) -> NewGlassRetest:
        link = same_glass.links[retest.link_id]
        return NewGlassRetest(link, retest.direction, launched(retest), rules, batch.settings.detector)

    results, rules = [], rules_of(batch.settings)
    for retest, baseline, _, replaced, trunks in pairs:
        if trunks:
            comparison = new_glass(retest).against_cables({index: launched(each) for index, each in trunks.items()})
        elif replaced:
            comparison = new_glass(retest).after_replacing(launched(baseline), tables[baseline.id], replaced)
        else:
            comparison = unchanged[retest.id]
        if retest.has_samples_of(baseline):
            unmeasured = replace(comparison, end_readings=(None, None), new_glass=None)
            comparison = replace(unmeasured, verdict=Verdict.INCONCLUSIVE, doubt=remark(About.IS_THE_BASELINE))
        results.append(
            (retest, baseline, comparison, comparison.new_glass.grade.value if comparison.new_glass else None)
        )
    save_comparisons(batch.connection, results, batch.now)
    set_retest_times(batch.connection, {pair.retest.id: pair.at for pair in pairs if pair.at != pair.retest.at})
    revised = same_glass.compare_with_siblings(
        (replace(pair.retest, at=pair.at), unchanged[pair.retest.id]) for pair in pairs if pair.retest.id in unchanged
    )
    for retest, _, comparison, _ in results:
        if not (isinstance(retest, ComparedRetest) and retest.result):
            batch.count(Tally.COMPARISONS, revised.get(retest.id, comparison).verdict.value)


def _time_of(retest: StoredRetest, baseline: Baseline | None, repairs: Sequence[StoredRepair]) -> datetime:
    """When the re-test was taken. An OTDR's clock is ignored if it reads before the baseline or a known replacement."""
    clocks = [each.at for each in repairs if each.cables and each.recorded_at <= retest.sent_at]
    clocks += filter(None, (baseline.instrument_at, baseline.effective_at) if baseline else ())
    return trace_time(
        stated=retest.stated_at,
        instrument=retest.instrument_at,
        baseline=max(clocks, default=None),
        sent=retest.sent_at,
    )
