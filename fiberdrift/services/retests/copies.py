"""Traces that repeat samples which their link already has. Two real acquisitions never share their noise."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import Connection

from alerts.render.copies import describe_original
from baseline_store.campaigns.rows import mark_results_changed
from baseline_store.db.bulk import chunked
from baseline_store.plant.link_history import link_events
from baseline_store.plant.links import lock_links
from baseline_store.plant.trunks import trunks_by_name
from baseline_store.traces.baselines import baselines_with_acquisitions, current_baselines_with_acquisitions
from baseline_store.traces.files import load_files
from baseline_store.traces.retests import (
    NO_SAMPLES,
    retests_with_acquisitions,
    set_acquisitions,
    set_withdrawal,
    unidentified_retests,
)
from detector.model.links import Link
from detector.model.optics import Withdrawal
from detector.model.stored import Baseline, Copy, LinkEventKind, StoredRetest
from detector.model.trace import acquisition_digest
from fiberdrift.runtime.batch import Batch
from ingest.formats.sor.reader import read_sor

_FILES_AT_ONCE = 200


class KnownAcquisitions:
    """The baselines and re-tests of some links that hold any of the given acquisitions."""

    def __init__(self, connection: Connection, links: Collection[Link], acquisitions: Iterable[str | None]) -> None:
        wanted = set(filter(None, acquisitions))
        self._baselines: defaultdict[tuple[int, str | None], list[Baseline]] = defaultdict(list)
        self._retests: defaultdict[tuple[int, str | None], list[StoredRetest]] = defaultdict(list)
        for retest in retests_with_acquisitions(connection, (link.id for link in links), wanted):
            self.add(retest)
        baselines = baselines_with_acquisitions(connection, wanted)
        self.of_any_baseline = {each.acquisition for each in baselines if each.acquisition}
        """Those of the acquisitions that a baseline holds, of whatever link."""
        if not baselines:
            return
        trunks = trunks_by_name(connection, (use.name for link in links for use in link.trunks))
        recablings = link_events(connection, (link.id for link in links), LinkEventKind.RECABLED)
        for link in links:
            paths = {link.path_id, *(each.former_path_id for each in recablings[link.id])}
            paths.update(trunks[use.name].path_id for use in link.trunks if use.name in trunks)
            for baseline in baselines:
                if baseline.path_id in paths:
                    self._baselines[link.id, baseline.acquisition].append(baseline)

    def add(self, retest: StoredRetest) -> None:
        if retest.acquisition:
            self._retests[retest.link_id, retest.acquisition].append(retest)

    def retests_like(self, retest: StoredRetest) -> list[StoredRetest]:
        return self._retests[retest.link_id, retest.acquisition]

    def same_file(self, retest: StoredRetest) -> StoredRetest | None:
        """The re-test that this one repeats byte for byte, on the same strand."""
        alike = (each for each in self.retests_like(retest) if not each.withdrawal)
        return next((each for each in alike if (each.sha256, each.strand) == (retest.sha256, retest.strand)), None)

    def baselines_like(self, retest: StoredRetest) -> list[Baseline]:
        return self._baselines[retest.link_id, retest.acquisition]


def exact_copy(known: KnownAcquisitions, retest: StoredRetest) -> Copy | None:
    """The stored trace whose samples an incoming one repeats, if any. A withdrawn one may return on another strand."""
    earlier = known.retests_like(retest)
    withdrawn = (each for each in earlier if each.withdrawal and each.strand == retest.strand)
    counting = (each for each in earlier if not each.withdrawal)
    original = next(iter(known.baselines_like(retest)), None) or next(withdrawn, None) or next(counting, None)
    return Copy(retest.strand, original) if original else None


def disguised_copies(
    connection: Connection,
    known: KnownAcquisitions,
    pairs: Sequence[tuple[StoredRetest, Baseline]],
    edited: Collection[StoredRetest],
) -> dict[StoredRetest, Copy]:
    """The re-tests that are an `edited` copy of their baseline, or another link's baseline, which can look like it."""
    current = current_baselines_with_acquisitions(connection, known.of_any_baseline)
    others = {each.acquisition: each for each in current}
    copies = {}
    for retest, baseline in pairs:
        if other := others.get(retest.acquisition):
            copies[retest] = Copy(retest.strand, other, is_of_other_link=True)
        elif retest in edited:
            copies[retest] = Copy(retest.strand, baseline, is_edited=True)
    return copies


def identify_old_retests(batch: Batch, link_ids: Iterable[int]) -> list[Link]:
    """Adds the digest of samples that version 1's re-tests lack, and withdraws the copies that it let in.

    Returns the links that had such re-tests, locked.
    """
    connection = batch.connection
    if not (pending := {each.link_id for each in unidentified_retests(connection, link_ids)}):
        return []
    links = {link.id: link for link in lock_links(connection, pending)}
    for retests in chunked(unidentified_retests(connection, links), _FILES_AT_ONCE):
        files = load_files(connection, (each.sha256 for each in retests))
        digests = {each.id: acquisition_digest(read_sor(files[each.sha256])) or NO_SAMPLES for each in retests}
        set_acquisitions(connection, digests)
        known = KnownAcquisitions(connection, links.values(), digests.values())
        for retest in retests_with_acquisitions(connection, links, filter(None, digests.values())):
            if retest.id in digests and (original := _original(known, retest)):
                reason = describe_original(original, links[retest.link_id])
                set_withdrawal(connection, retest.id, Withdrawal(at=batch.now, by="fiberdrift", reason=reason))
                mark_results_changed(connection, retest.link_id)
    return list(links.values())


def _original(known: KnownAcquisitions, retest: StoredRetest) -> Baseline | StoredRetest | None:
    """Finds the trace that a stored re-test copies. A copy under another fiber may be a correction."""
    baselines = (each for each in known.baselines_like(retest) if each.stored_at < retest.sent_at)
    retests = (each for each in known.retests_like(retest) if each.id < retest.id and each.strand == retest.strand)
    return next(baselines, None) or next(retests, None)
