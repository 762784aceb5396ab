"""Devices' polls, of any age and in any order."""

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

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
from fiberdrift.services.samples.unused_polls import PollOutcome, record_poll_outcomes
from ingest.wire.messages import PackedPoll, PortPoll

MAX_AHEAD = timedelta(hours=1)
"""A poll that is dated further ahead is refused, since it would hold its device's window open until then."""
_HISTORY_AFTER = timedelta(hours=6)
_FEW_POLLS = 4
"""A batch this small is taken to be a file sent by hand rather than a backlog."""
_REPLAY_AFTER = timedelta(seconds=30)
"""A feed is replayed this long after its last late poll, so that one replay serves thousands of them."""

Poll = PortPoll | PackedPoll
_Accepted = tuple[Poll, PollColumns]


class _Arrival(NamedTuple):
    """One feed's polls in a batch."""

    name: FeedName
    update: FeedUpdate
    given: int
    new: list[_Accepted]
    """The polls that were not stored before."""
    late: dict[PollId, _Accepted]
    """The polls of hours that are already summed into buckets. Those that the buckets lack are added to `new`."""


def handle(batch: Batch, messages: Sequence[Poll]) -> None:
    by_feed, ahead = _by_feed(batch, messages)
    ids = ensure_feeds(batch.connection, by_feed)
    stored, arrivals, outcomes = lock_feeds(batch.connection, ids.values()), [], {}
    for name, polls in by_feed.items():
        update = FeedUpdate(ids[name], polls[0].device, decode_ledger(stored[ids[name]]))
        if _has_clock_gone_back(batch, update.ledger, polls):
            outcomes[name] = PollOutcome(PollProblem.LATE, batch.now, batch.now)
        else:
            arrivals.append(_Arrival(name, update, len(polls), *_admit(batch, update, polls)))
    admitted = [pair for each in arrivals for pair in (*each.new, *each.late.values())]
    check_columns(*[columns for poll, columns in admitted if isinstance(poll, PackedPoll)])
    _add_late_polls(batch, {each.update.feed_id: each for each in arrivals if each.late})
    batch.count(Tally.REPEATS, "poll", sum([each.given - len(each.new) for each in arrivals]))

    arrivals = [each for each in arrivals if each.new]
    _add_new_polls(batch, arrivals, is_by_hand=len(messages) <= _FEW_POLLS)
    unmatched = unmatched_keys(batch.connection, [each.update.feed_id for each in arrivals])
    for name, update, _, new, _ in arrivals:
        outcomes[name] = _count(batch, new, update.ledger, unmatched.get(update.feed_id, set()))
    record_poll_outcomes(batch, outcomes | dict.fromkeys(ahead, PollOutcome(PollProblem.AHEAD, batch.now, batch.now)))


def _by_feed(batch: Batch, messages: Sequence[Poll]) -> tuple[dict[FeedName, list[Poll]], set[FeedName]]:
    """Groups the polls by feed, and rejects those dated too far ahead. Also returns the feeds whose last was one."""
    by_feed, ahead = defaultdict(list), set()
    for poll in messages:
        name = poll.source, full_device(poll.device)
        if poll.source == LOG_SOURCE:
            raise InputError(f"{poll.device}: the source name {LOG_SOURCE!r} is kept for log lines")
        if poll.at > batch.now + MAX_AHEAD:
            dated = f"its {poll.source} sample is dated {describe_time(poll.at)}, over an hour ahead"
            batch.reject(
                poll, RejectKind.REFUSED, poll.device, f"{poll.device}: {dated}: check its clock and time zone"
            )
            ahead.add(name)
        else:
            by_feed[name].append(poll)
            ahead.discard(name)
    return by_feed, ahead


def _add_new_polls(batch: Batch, arrivals: Sequence[_Arrival], is_by_hand: bool) -> None:
    """Stores and judges the new polls. Links whose history they fill in are marked to be learned again."""
    for _, update, _, new, _ in arrivals:
        if times := [poll.at for poll, _ in new if poll.backfill]:
            times += update.ledger.backfilled or ()
            update.ledger.backfilled = min(times), max(times)
    add_polls(batch, [each.update for each in arrivals], is_by_hand)
    with_history = [each.update.feed_id for each in arrivals if any(_is_history(batch, poll) for poll, _ in each.new)]
    for ports in ports_of_feeds(batch.connection, with_history).values():
        batch.backfilled.update(port.link_id for port in ports.values() if port.link_id)
    batch.touch(batch.backfilled)


def _is_history(batch: Batch, poll: Poll) -> bool:
    """Whether the poll fills in the past. With a broker, an old one is more often a backlog, which must stay fast."""
    return poll.backfill or (not batch.settings.kafka_broker and poll.at < batch.now - _HISTORY_AFTER)


def _has_clock_gone_back(batch: Batch, ledger: FeedLedger, polls: Sequence[Poll]) -> bool:
    """Whether the device's clock was ahead and has been set back. If so, its present polls are rejected here."""
    # Stored behind the polls from the future, they would make the counters seem to be reset.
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
    """Splits a feed's polls into new ones to store in full, and late ones whose hours are already in buckets."""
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
            # Decoding the ports checks them, which nothing else does before a late poll is stored.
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
    """Whether a stored poll of the same time has one of its ports. A large device's several polls share none."""
    keys = set(map(track_key, columns.ports()))
    return any(track_key(port) in keys for (at, _), other in known.items() if at == poll.at for port in other.ports())


def _add_late_polls(batch: Batch, arrivals: Mapping[int, _Arrival]) -> None:
    """Adds each feed's late polls to their buckets, and schedules the replay that updates its ports' health."""
    columns = {feed_id: {key: pair[1] for key, pair in each.late.items()} for feed_id, each in arrivals.items()}
    replays = []
    for feed_id, added in add_to_buckets(batch.connection, columns, batch.now).items():
        _, update, _, new, late = arrivals[feed_id]
        new += (late[key] for key in added)
        ledger, times = update.ledger, (time_of(time_us) for time_us, *_ in added)
        if unjudged := [at for at in times if not ledger.origin_at or at > ledger.origin_at]:
            ledger.replay_from = min(*unjudged, ledger.replay_from or unjudged[0])
            replays.append(feed_id)
    set_replay_time(batch.connection, replays, batch.now + _REPLAY_AFTER)


def _count(batch: Batch, polls: Sequence[_Accepted], ledger: FeedLedger, unmatched: set[str]) -> PollOutcome:
    """Tallies a feed's samples, and returns its outcome: unmatched only if none of its ports is on a link."""
    # One unmatched port is normal, since a management port is never on a link.
    for poll, columns in polls:
        batch.count(Tally.PORT_SAMPLES, poll.source, len(columns.levels))
        if unmatched:
            strays = sum(track_key(port) in unmatched for port in columns.ports())
            batch.count(Tally.UNMATCHED, poll.source, strays)
    times = [poll.at for poll, _ in polls]
    matches_nothing = 0 < ledger.port_count <= len(unmatched)
    return PollOutcome(PollProblem.UNMATCHED if matches_nothing else None, min(times), max(times))
