"""Re-tests: kept as they came, and compared with their baselines as soon as there are any."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace
from sqlalchemy import Connection

from alerts.render.copies import describe_refused_copy
from baseline_store.campaigns.rows import mark_results_changed
from baseline_store.plant.link_history import link_events
from baseline_store.plant.links import ensure_links, lock_links
from baseline_store.stream.tallies import Tally
from baseline_store.traces.baselines import traced_fibers
from baseline_store.traces.files import store_files
from baseline_store.traces.retests import NO_SAMPLES, add_retests, retests_of_paths, state_retest_time
from detector.model.errors import InputError, RejectKind
from detector.model.findings import Verdict
from detector.model.formatting import describe_time
from detector.model.links import Link, Medium
from detector.model.stored import ComparedRetest, LinkEvent, LinkEventKind, StoredRetest
from detector.model.trace import Trace, acquisition_digest
from detector.model.trace_time import clock_time, trace_time
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.settings import Settings
from fiberdrift.services.lookup.labels import label_trace, trace_labels
from fiberdrift.services.lookup.matching import why_no_such_fiber
from fiberdrift.services.retests.comparing import (
    compare_again,
    compare_retests,
    pair_with_baselines,
    review_old_retests,
)
from fiberdrift.services.retests.copies import KnownAcquisitions, disguised_copies, exact_copy
from fiberdrift.services.retests.same_glass import SameGlass
from ingest.formats.sor.reader import read_sor
from ingest.wire.messages import TraceMessage

_CLOCKS_AGREE_WITHIN = timedelta(hours=1)


def handle(batch: Batch, messages: Sequence[TraceMessage]) -> None:
    for message in messages:
        # A trace from the future would stay its strand's last re-test, and hide every later finding.
        if (at := message.at or message.sent_at) > batch.now + _CLOCKS_AGREE_WITHIN:
            raise InputError(f"{message.file_name} is dated {describe_time(at, UTC)}, which is still to come")
    connection = batch.connection
    messages = _labelled(batch, messages)
    read = [read_sor(message.data, message.file_name) for message in messages]
    links = ensure_links(connection, (message.link for message in messages), batch.now)
    # The links are locked first, so that a copy is found even if it arrives together with its original.
    by_id = {link.id: link for link in lock_links(connection, (link.id for link in links.values()))}
    review_old_retests(batch, by_id)
    recablings = link_events(connection, (links[each.link].id for each in messages if each.at), LinkEventKind.RECABLED)
    arrived = [
        _as_retest(each, trace, links[each.link], recablings[links[each.link].id], batch.settings)
        for each, trace in zip(messages, read, strict=True)
    ]
    known = KnownAcquisitions(connection, by_id.values(), (each.acquisition for each in arrived))
    fresh, repeats = [], []
    for message, retest in zip(messages, arrived, strict=True):
        link = by_id[retest.link_id]
        if earlier := known.same_file(retest):
            repeats.append((message, earlier))
        elif reason := _why_no_such_fiber(connection, link, retest.fiber):
            _refuse(batch, message, reason)
        elif copy := exact_copy(known, retest):
            _refuse(batch, message, describe_refused_copy(copy, link))
        else:
            known.add(retest)
            fresh.append((message, retest))
    same_glass = SameGlass(batch, by_id, {retest.sha256: trace for retest, trace in zip(arrived, read, strict=True)})
    pairs = pair_with_baselines(batch, [retest for _, retest in fresh], by_id)
    with_baselines = [(pair.retest, pair.baseline) for pair in pairs]
    copies = disguised_copies(connection, known, with_baselines, same_glass.edited_copies(with_baselines))
    for message, retest in fresh:
        if retest in copies:
            _refuse(batch, message, describe_refused_copy(copies[retest], by_id[retest.link_id]))
    fresh = [(message, retest) for message, retest in fresh if retest not in copies]
    store_files(connection, [message.data for message, _ in fresh])
    new = add_retests(connection, [retest for _, retest in fresh])
    batch.count(Tally.REPEATS, "trace", len(repeats) + len(fresh) - len(new))
    batch.touch(retest.link_id for retest in new)
    due = {pair.retest: pair._replace(retest=new[pair.retest]) for pair in pairs if pair.retest in new}
    compare_retests(batch, list(due.values()), same_glass)
    for message, earlier in repeats:
        if earlier.id and message.at and message.at != earlier.stated_at:
            _correct_time(batch, message, earlier, by_id[earlier.link_id], recablings[earlier.link_id])


def _labelled(batch: Batch, messages: Sequence[TraceMessage]) -> list[TraceMessage]:
    find, labelled = trace_labels(batch.connection, messages), []
    for message in messages:
        try:
            labelled.append(label_trace(message, find))
        except InputError as error:
            _refuse(batch, message, str(error))
    return labelled


def _why_no_such_fiber(connection: Connection, link: Link, fiber: int) -> str | None:
    reason = why_no_such_fiber(link, fiber)
    # A baseline shows that the fiber is there, whatever the cable map says of the connector.
    is_traced = (
        reason and link.medium is Medium.FIBER and fiber in traced_fibers(connection, [link.path_id])[link.path_id]
    )
    return None if is_traced else reason


def _refuse(batch: Batch, message: TraceMessage, reason: str) -> None:
    batch.reject(message, RejectKind.REFUSED, message.file_name, f"{message.file_name}: {reason}")


def _correct_time(
    batch: Batch, message: TraceMessage, retest: StoredRetest, link: Link, recablings: Sequence[LinkEvent]
) -> None:
    """Re-dates a re-test whose file was sent again with a time, to no later than its first arrival."""
    at = min(message.at or retest.at, retest.sent_at)
    stored = retests_of_paths(batch.connection, [link.path_id])
    for other in stored:
        if other.fiber == retest.fiber and other.sent_at > retest.sent_at and _overtakes(retest, other, at):
            reason = (
                f"it was already here when re-test {other.id} of that fiber arrived ({other.file_name}), "
                "so it cannot be dated after that one. Shoot the fiber again"
            )
            return _refuse(batch, message, reason)
    if at != retest.at:
        path_id = _path_at(link, recablings, at)
        state_retest_time(batch.connection, retest.id, at, path_id)
        compare_again(batch, link, [replace(retest, at=at, stated_at=at, path_id=path_id)])
        mark_results_changed(batch.connection, link.id)
    return None


def _overtakes(retest: StoredRetest, other: ComparedRetest, at: datetime) -> bool:
    return other.result is not None and other.result.verdict is not Verdict.OK and retest.at <= other.at <= at


def _path_at(link: Link, recablings: Sequence[LinkEvent], at: datetime | None) -> int:
    return next((each.former_path_id for each in recablings if at and at < each.at), None) or link.path_id


def _as_retest(
    message: TraceMessage, trace: Trace, link: Link, recablings: Sequence[LinkEvent], settings: Settings
) -> StoredRetest:
    instrument_at = clock_time(message.instrument_at, settings.otdr_timezone)
    setup = settings.commissioning.setup_of(trace.instrument, message.launch_m)
    return StoredRetest(
        link_id=link.id,
        path_id=_path_at(link, recablings, message.at),
        fiber=message.fiber,
        direction=message.direction,
        wavelength_nm=message.wavelength_nm,
        sha256=hashlib.sha256(message.data).hexdigest(),
        acquisition=acquisition_digest(trace) or NO_SAMPLES,
        file_name=message.file_name,
        instrument_at=instrument_at,
        launch_m=setup.launch_m,
        setup=setup,
        at=trace_time(stated=message.at, instrument=instrument_at, baseline=None, sent=message.sent_at),
        stated_at=message.at,
        sent_at=message.sent_at,
        temperature_c=message.temperature_c,
    )
