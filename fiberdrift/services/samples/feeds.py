"""Adding polls to their feeds and storing what they show. A poll with no event costs two rows and touches no link."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from itertools import chain

from baseline_store.db.bulk import chunked
from baseline_store.samples.feeds import (
    FeedName,
    PollKey,
    checkpoint_at,
    drop_history,
    keep_polls,
    lock_feeds,
    name_ports,
    polls_after,
    ports_of_feeds,
    save_checkpoints,
    save_feeds,
    set_replay_time,
    stored_tracks,
)
from baseline_store.samples.port_history import add_history
from baseline_store.samples.series import settle_polls, settled_buckets
from baseline_store.samples.unused_polls import note_unmatched_errors
from baseline_store.status.assessments import links_awaiting
from detector.model.columns import PollColumns
from detector.model.fabric_settings import FabricSettings
from detector.model.unused_polls import is_unmapped
from detector.ports.buckets import polls_to_replay
from detector.ports.bursts import past_limit
from detector.ports.feed import Feed, FeedLedger, add_polls_to, decode_ledger, decode_tracks, encode
from detector.ports.screen import PollRun
from detector.ports.track import PortTrack
from fiberdrift.runtime.batch import Batch

_SWEEP_RACE = timedelta(minutes=1)
"""A feed counts as stale this much early, since a sweep may call it so while its next poll is uncommitted."""
_FEEDS_AT_ONCE = 250
_SETTLING_SPREAD_S = 1200
"""Feeds wait up to this much longer than they must, so that a site does not settle all of its hours at once."""

_runs: dict[int, tuple[bytes, FabricSettings, PollRun]] = {}
"""By feed, its run of polls, with the ledger's revision and the settings that it was left under.

One is used only while the store has that revision. After a rollback, a crash or another worker's turn, the polls since
the stored tracks are read again.
"""


@dataclass(slots=True)
class FeedUpdate:
    feed_id: int
    device: str
    ledger: FeedLedger
    polls: dict[PollKey, PollColumns] = field(default_factory=dict)
    """The new polls that are to be stored in full, and not only in buckets."""
    packed: dict[PollKey, bytes] = field(default_factory=dict)
    redo_from: datetime | None = None
    """The time of the oldest poll that came out of order, from which the feed is replayed."""

    def note_polls(self, times: list[datetime], settings: FabricSettings) -> None:
        for at in times:
            self.ledger.move_to(at, settings.lateness_s + self.feed_id * 37 % _SETTLING_SPREAD_S)


def add_polls(batch: Batch, updates: Sequence[FeedUpdate], is_by_hand: bool = False) -> None:
    """Applies each feed's new polls, and stores its ledger and its ports' health. The caller has locked the feeds."""
    connection = batch.connection
    before = {update.feed_id: (update.ledger.seen_at, update.ledger.settled_at) for update in updates}
    eventful, states, checkpoints, settled = [], [], {}, {}
    for update, feed in _updated_feeds(batch, updates):
        feed_id, ledger = update.feed_id, update.ledger
        was_seen_at, was_settled_at = before[feed_id]
        tracks = feed.finish(ledger)
        ledger.revision = os.urandom(8)
        states.append((feed_id, encode(ledger), tracks, feed.stale_at))
        if feed.run:
            _runs[feed_id] = ledger.revision, feed.settings, feed.run
        if feed.checkpoints or ledger.settled_at != was_settled_at:
            checkpoints[feed_id] = ledger.checkpoints, feed.checkpoints
        if ledger.settled_at and ledger.settled_at != was_settled_at:
            settled[feed_id] = ledger.settled_at
        # Going over the past again may change every port's history, and with it what its link is compared with.
        is_all_changed = bool(update.redo_from) or _ends_silence(batch, was_seen_at, ledger.seen_at, is_by_hand)
        if is_all_changed or feed.changed or feed.history or feed.named:
            eventful.append((update, feed, is_all_changed))
        # A whole batch's tracks would take many times the memory of its polls.
        vars(feed).pop("tracks", None)
    save_feeds(connection, states)
    keep_polls(connection, [(each.feed_id, key, packed) for each in updates for key, packed in each.packed.items()])
    save_checkpoints(connection, checkpoints)
    settle_polls(connection, settled, batch.now)
    _save_ports(batch, eventful)
    batch.touch(links_awaiting(connection, {update.feed_id for update in updates}))


def replay_feeds(batch: Batch, names: Mapping[int, FeedName]) -> None:
    """Replays feeds from their buckets, so that polls too late to be stored in full count in their ports' health."""
    updates = []
    for feed_id, stored in lock_feeds(batch.connection, names).items():
        if redo_from := (ledger := decode_ledger(stored)).replay_from:
            ledger.replay_from = None
            updates.append(FeedUpdate(feed_id, names[feed_id][1], ledger, redo_from=redo_from))
    set_replay_time(batch.connection, names, None)
    add_polls(batch, updates)


def _updated_feeds(batch: Batch, updates: Sequence[FeedUpdate]) -> Iterator[tuple[FeedUpdate, Feed]]:
    for chunk in chunked((update for update in updates if not update.redo_from), _FEEDS_AT_ONCE):
        yield from zip(chunk, _extend_feeds(batch, chunk), strict=True)
    yield from ((update, _replay_feed(batch, update, update.redo_from)) for update in updates if update.redo_from)


def _extend_feeds(batch: Batch, updates: Sequence[FeedUpdate]) -> list[Feed]:
    """Appends the new polls to feeds that need no replay, since none came out of order."""
    connection, settings, blobs = batch.connection, batch.settings.fabric, dict[int, bytes | None]()

    def load_tracks(index: int) -> dict[str, PortTrack]:
        # Events tend to come together, as when an hour ends, so each query reads further ahead than the last.
        if updates[index].feed_id not in blobs:
            blobs.update(stored_tracks(connection, (each.feed_id for each in updates[index : index + 1 + len(blobs)])))
        return decode_tracks(blobs[updates[index].feed_id])

    feeds, unread = {}, {}
    for index, update in enumerate(updates):
        ledger, held = update.ledger, _runs.pop(update.feed_id, None)
        run = held[2] if held and held[:2] == (ledger.revision, settings) else None
        feeds[update.feed_id] = Feed(partial(load_tracks, index), settings, run)
        if not run and ledger.tracks_at != ledger.seen_at:
            unread[update.feed_id] = ledger.tracks_at
    # With no run in memory, one is made from the polls since the stored tracks.
    add_polls_to([(feeds[id_], _in_order(polls)) for id_, polls in polls_after(connection, unread).items()])
    new = []
    for update in updates:
        feed, ledger, polls = feeds[update.feed_id], update.ledger, _in_order(update.polls)
        feed.at, feed.gaps, had = ledger.seen_at, ledger.gaps, (ledger.settled_at, ledger.settling_at)
        update.note_polls([at for at, _ in polls], settings)
        if had != (ledger.settled_at, ledger.settling_at):
            feed.checkpoints_due = [at for at in ledger.checkpoints if at not in (*had, ledger.origin_at)]
        new.append((feed, polls))
    add_polls_to(new)
    return list(feeds.values())


def _replay_feed(batch: Batch, update: FeedUpdate, redo_from: datetime) -> Feed:
    """Makes a feed's tracks and history again, from the last checkpoint before a poll that came out of order."""
    connection, feed_id, ledger = batch.connection, update.feed_id, update.ledger
    start = max((at for at in ledger.checkpoints if at < redo_from), default=None)
    tracks = decode_tracks(checkpoint_at(connection, feed_id, start))
    feed = Feed(lambda: tracks, batch.settings.fabric)
    feed.at = max((track.seen_at for track in tracks.values()), default=None)
    feed.gaps = [gap for gap in ledger.gaps if start and gap[1] <= start]
    stored = polls_after(connection, {feed_id: start}).get(feed_id, {})
    whole = _in_order(stored | update.polls)
    if start is None or start != ledger.settling_at:
        # The late polls may be a month of history, most of which can be settled at once.
        ledger.seen_at = ledger.settling_at = None
    update.note_polls([at for at, _ in whole if not ledger.seen_at or at > ledger.seen_at], feed.settings)
    buckets = settled_buckets(connection, feed_id) if redo_from < whole[0][0] else ()
    feed.checkpoints_due = [at for at in ledger.checkpoints if not start or at > start]
    add_polls_to([(feed, chain(polls_to_replay(buckets, start), whole))])
    # Earlier history was made from every poll, and not only from those that buckets keep.
    feed.history = {(key, at): health for (key, at), health in feed.history.items() if at >= redo_from}
    drop_history(connection, feed_id, redo_from)
    return feed


def _in_order(polls: Mapping[PollKey, PollColumns]) -> list[tuple[datetime, PollColumns]]:
    return [(key[0], polls[key]) for key in sorted(polls)]


def _ends_silence(batch: Batch, was_seen_at: datetime | None, seen_at: datetime | None, is_by_hand: bool) -> bool:
    """Whether a stale feed's links must be assessed again. During a backlog they wait, since they stay stale."""
    stale_after = timedelta(seconds=batch.settings.fabric.stale_after_s)
    if was_seen_at is None or seen_at is None or was_seen_at > batch.now - stale_after + _SWEEP_RACE:
        return False
    return seen_at > batch.now - stale_after or seen_at - was_seen_at >= stale_after / 3 or is_by_hand


def _save_ports(batch: Batch, eventful: Sequence[tuple[FeedUpdate, Feed, bool]]) -> None:
    named = [(update.feed_id, key, sample) for update, feed, _ in eventful for key, sample in feed.named.items()]
    batch.touch_soon(name_ports(batch.connection, named))
    ports, history = ports_of_feeds(batch.connection, (update.feed_id for update, *_ in eventful)), []
    for update, feed, is_all_changed in eventful:
        own = ports[update.feed_id]
        history += [(own[key].id, at, health) for (key, at), health in feed.history.items()]
        batch.touch_soon(link_id for key in (own if is_all_changed else feed.named) if (link_id := own[key].link_id))
        batch.touch(link_id for key in feed.changed if (link_id := own[key].link_id))
    add_history(batch.connection, history)
    erring = {
        port.id: health.last_error_at
        for update, feed, _ in eventful
        for key, health in feed.changed.items()
        if health.last_error_at and not (port := ports[update.feed_id][key]).link_id
        if not is_unmapped(update.device, batch.settings.alerts.unmapped_devices)
        # Errors that come with a drop are most often a restart's, and the other end sees the drop for itself.
        if past_limit([each for each in health.bursts if not each.drops], batch.settings.fabric)
    }
    window = timedelta(seconds=batch.settings.fabric.error_window_s)
    batch.touch(note_unmatched_errors(batch.connection, erring, window))
