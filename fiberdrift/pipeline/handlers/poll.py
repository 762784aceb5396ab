"""Devices' polls, of any age and in any order."""

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta
from itertools import chain

from baseline_store.samples.feeds import (
    FeedName,
    PollKey,
    ensure_feeds,
    lock_feeds,
    polls_after,
    ports_of_feeds,
    set_replay_time,
    unmatched_keys,
)
from baseline_store.samples.series import add_to_buckets
from baseline_store.stream.tallies import Tally
from detector.model.columns import PollColumns, check_columns, pack, to_columns, unpack
from detector.model.errors import InputError, RejectKind
from detector.model.formatting import describe_time
from detector.model.port_names import full_device
from detector.model.samples import CLOCKS_DIFFER
from detector.model.unused_polls import PollProblem
from detector.ports.buckets import PollId, poll_ids, time_of
from detector.ports.feed import WINDOW_POLLS, FeedLedger, decode_ledger
from detector.ports.matching import LOG_SOURCE
from detector.ports.track import track_key
from fiberdrift.runtime.batch import Batch
from fiberdrift.services.samples.feeds import FeedUpdate, add_polls
from fiberdrift.services.upkeep.unused_polls import PollOutcome, record_poll_outcomes
from ingest.wire.messages import PackedPoll, PortPoll

MAX_AHEAD = timedelta(hours=1)
"""A poll from further in the future would hold its device's window open until then."""
_HISTORY_AFTER = timedelta(hours=6)
_FEW_POLLS = 4
"""A batch this small is taken to be a file sent by hand rather than a backlog."""
_REPLAY_AFTER = timedelta(seconds=30)
"""Late polls come by the thousand, and one replay after the last of them does for all."""

Poll = PortPoll | PackedPoll
_Accepted = tuple[Poll, PollColumns]


def handle(batch: Batch, messages: Sequence[Poll]) -> None:
    by_feed: defaultdict[FeedName, list[Poll]] = defaultdict(list)
    ahead: set[FeedName] = set()
    for poll in messages:
        name = poll.source, full_device(poll.device)
        if poll.source == LOG_SOURCE:
            raise InputError(f"{poll.device}: the source name {LOG_SOURCE!r} is kept for log lines")
        if poll.at > batch.now + MAX_AHEAD:
            _refuse_as_ahead(batch, poll)
            ahead.add(name)
        else:
            by_feed[name].append(poll)
            ahead.discard(name)
    ids = ensure_feeds(batch.connection, by_feed)
    stored = lock_feeds(batch.connection, ids.values())
    updates, accepted, late = {}, {}, {}
    outcomes: dict[FeedName, PollOutcome] = {}
    for name, polls in by_feed.items():
        update = FeedUpdate(feed_id := ids[name], polls[0].device, decode_ledger(stored[feed_id]))
        if _has_clock_gone_back(batch, update.ledger, polls):
            outcomes[name] = PollOutcome(PollProblem.LATE, batch.now, batch.now)
            continue
        updates[feed_id], (accepted[feed_id], settled) = update, _admit(batch, update, polls)
        if settled:
            late[feed_id] = settled
    unchecked = [*chain(*accepted.values()), *(each for polls in late.values() for each in polls.values())]
    check_columns(*(columns for poll, columns in unchecked if isinstance(poll, PackedPoll)))
    for feed_id, added in _add_late_polls(batch, updates, late).items():
        accepted[feed_id] += added
    if repeats := sum(len(by_feed[name]) - len(accepted[id_]) for name, id_ in ids.items() if id_ in accepted):
        batch.count(Tally.REPEATS, "poll", repeats)
    accepted = {feed_id: polls for feed_id, polls in accepted.items() if polls}
    for feed_id, new in accepted.items():
        if times := [poll.at for poll, _ in new if poll.backfill]:
            times += updates[feed_id].ledger.backfilled or ()
            updates[feed_id].ledger.backfilled = min(times), max(times)
    add_polls(batch, [updates[feed_id] for feed_id in accepted], is_by_hand=len(messages) <= _FEW_POLLS)
    _note_history(batch, [id_ for id_, polls in accepted.items() if any(_is_history(batch, poll) for poll, _ in polls)])
    unmatched = unmatched_keys(batch.connection, accepted)
    for name, feed_id in ids.items():
        if feed_id in accepted:
            outcomes[name] = _count(batch, accepted[feed_id], updates[feed_id].ledger, unmatched.get(feed_id, set()))
    record_poll_outcomes(batch, outcomes | dict.fromkeys(ahead, PollOutcome(PollProblem.AHEAD, batch.now, batch.now)))


def _is_history(batch: Batch, poll: Poll) -> bool:
    """With a broker, an old poll is more often a backlog, which must not be slowed and is learned in its turn."""
    return poll.backfill or (not batch.settings.kafka_broker and poll.at < batch.now - _HISTORY_AFTER)


def _note_history(batch: Batch, feed_ids: Sequence[int]) -> None:
    for ports in ports_of_feeds(batch.connection, feed_ids).values():
        batch.backfilled.update(port.link_id for port in ports.values() if port.link_id)
    batch.touch(batch.backfilled)


def _refuse_as_ahead(batch: Batch, poll: Poll) -> None:
    reason = (
        f"{poll.device}: its {poll.source} sample is dated {describe_time(poll.at)}, over an hour ahead: "
        "check its clock and time zone"
    )
    batch.reject(poll, RejectKind.REFUSED, poll.device, reason)


def _has_clock_gone_back(batch: Batch, ledger: FeedLedger, polls: Sequence[Poll]) -> bool:
    """Refuses present polls that are far behind ones from the future. Mixed, their counters would seem to be reset."""
    if not ledger.seen_at or ledger.seen_at <= batch.now + CLOCKS_DIFFER or ledger.polls < WINDOW_POLLS:
        return False
    far_behind = ledger.seen_at - timedelta(seconds=batch.settings.fabric.lateness_s)
    if not all(batch.now - CLOCKS_DIFFER < poll.at < far_behind for poll in polls):
        return False
    for poll in polls:
        reason = (
            f"{poll.device}: its {poll.source} sample of {describe_time(poll.at)} follows one that is dated "
            f"{describe_time(ledger.seen_at)}, in the future: check its clock"
        )
        batch.reject(poll, RejectKind.LATE, poll.device, reason)
    return True


def _admit(batch: Batch, update: FeedUpdate, polls: Sequence[Poll]) -> tuple[list[_Accepted], dict[PollId, _Accepted]]:
    """Returns the new polls that are kept whole, and those whose hours are settled."""
    ledger, whole, settled = update.ledger, [], []
    behind = [
        poll.at for poll in polls if ledger.seen_at and poll.at <= ledger.seen_at and not ledger.is_settled(poll.at)
    ]
    starts = {update.feed_id: min(behind) - timedelta.resolution} if behind else {}
    known = polls_after(batch.connection, starts).get(update.feed_id, {}) if behind else {}
    for poll in polls:
        if isinstance(poll, PortPoll):
            packed = pack(columns := to_columns(poll.ports))
        else:
            columns = unpack(packed := poll.columns)
        if ledger.is_settled(poll.at):
            # Nothing else reads its states before they are stored.
            columns.ports()
            settled.append((poll, columns))
        elif (key := (poll.at, zlib.crc32(packed))) not in update.polls and key not in known:
            update.polls[key], update.packed[key] = columns, packed
            whole.append((poll, columns))
            if ledger.seen_at and (
                poll.at < ledger.seen_at or (poll.at == ledger.seen_at and _overlaps(poll, columns, known))
            ):
                update.redo_from = min(poll.at, update.redo_from or poll.at)
    ids = poll_ids([(poll.at, columns) for poll, columns in settled]) if settled else []
    return whole, dict(zip(ids, settled, strict=True))


def _overlaps(poll: Poll, columns: PollColumns, known: Mapping[PollKey, PollColumns]) -> bool:
    """A large device's ports come in several polls of one time, and the order of those does not matter."""
    keys = set(map(track_key, columns.ports()))
    return any(track_key(port) in keys for (at, _), other in known.items() if at == poll.at for port in other.ports())


def _add_late_polls(
    batch: Batch, updates: Mapping[int, FeedUpdate], late: Mapping[int, Mapping[PollId, _Accepted]]
) -> dict[int, list[_Accepted]]:
    """They go into their buckets now, and into their ports' health at the next sweep. Returns the new ones."""
    columns = {feed_id: {key: each[1] for key, each in polls.items()} for feed_id, polls in late.items()}
    added, replays = add_to_buckets(batch.connection, columns, batch.now), []
    for feed_id, new in added.items():
        ledger, times = updates[feed_id].ledger, (time_of(time_us) for time_us, *_ in new)
        if unjudged := [at for at in times if not ledger.origin_at or at > ledger.origin_at]:
            ledger.replay_from = min(*unjudged, ledger.replay_from or unjudged[0])
            replays.append(feed_id)
    set_replay_time(batch.connection, replays, batch.now + _REPLAY_AFTER)
    return {feed_id: [late[feed_id][key] for key in new] for feed_id, new in added.items()}


def _count(batch: Batch, polls: Sequence[_Accepted], ledger: FeedLedger, unmatched: set[str]) -> PollOutcome:
    """A poll counts as matched if any of its ports is on a link. Management ports never are."""
    for poll, columns in polls:
        batch.count(Tally.PORT_SAMPLES, poll.source, len(columns.levels))
        if unmatched:
            strays = sum(track_key(port) in unmatched for port in columns.ports())
            batch.count(Tally.UNMATCHED, poll.source, strays)
    times = [poll.at for poll, _ in polls]
    matches_nothing = 0 < ledger.port_count <= len(unmatched)
    return PollOutcome(PollProblem.UNMATCHED if matches_nothing else None, min(times), max(times))
