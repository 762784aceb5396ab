"""One source's polls of one device, and what they have shown of its ports.

Each poll is measured as arrays and held against its ports' bands. A sample that leaves its band, or whose states differ
from the last, is an event, and only events are applied to a port's track. The tracks are a function of the polls in
time order, so a poll that comes out of order has them made again from the stored series.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct

from detector.model.columns import PollColumns, port_states, to_columns
from detector.model.errors import InputError
from detector.model.fabric_settings import FabricSettings
from detector.model.port_health import PortHealth
from detector.model.power_units import surest_unit
from detector.model.samples import MAX_PORTS, PortSample, PowerUnit
from detector.ports.advance import advance
from detector.ports.bands import JudgedPorts
from detector.ports.buckets import US_PER_S, time_of
from detector.ports.screen import Events, PollRun, screen, set_bands
from detector.ports.track import PortTrack, track_key
from detector.ports.unchanged import completed, needs_completing

WINDOW_POLLS = 20
"""The lateness window stretches to this many polls, since files that are sent by hand come hours or days apart."""
_LONGEST_WINDOW = timedelta(days=14)
_GAPS_KEPT = 32

Polls = Iterable[tuple[datetime, PollColumns | None]]
"""Oldest first. A poll of which only the time is given had the same states as those on either side."""

encode = msgspec.msgpack.Encoder().encode
_decode_tracks = msgspec.msgpack.Decoder(dict[str, PortTrack]).decode
_split_tracks = msgspec.msgpack.Decoder(dict[str, Raw]).decode
_decode_track = msgspec.msgpack.Decoder(PortTrack).decode


class FeedLedger(Struct, array_like=True):
    """How far a feed has come. It is stored by position, so new fields go last."""

    seen_at: datetime | None = None
    tracks_at: datetime | None = None
    """The poll that the stored tracks are of. Any later ones held no event."""
    settled_at: datetime | None = None
    """Polls up to here are in buckets, and later ones are kept whole."""
    settling_at: datetime | None = None
    """The end of the hour that is settled next, once its late polls have had time to come."""
    origin_at: datetime | None = None
    """Version 1 kept no polls up to here."""
    gaps: list[tuple[datetime, datetime]] = []
    polls: int = 0
    settles_after_polls: int = 0
    upgraded_at: datetime | None = None
    """The last poll that version 1 took."""
    port_count: int = 0
    backfilled: tuple[datetime, datetime] | None = None
    """The first and the last of the polls that were history, filled in on purpose."""
    replay_from: datetime | None = None
    """The oldest poll that went into a bucket late, and is not yet in the tracks."""
    revision: bytes = b""
    """It is new with each write, which tells a worker whether what it holds in memory is what was stored."""

    @property
    def checkpoints(self) -> list[datetime]:
        """The times, oldest first, as of which the tracks are kept, so that making them again can start there."""
        return sorted({at for at in (self.origin_at, self.settled_at, self.settling_at) if at})

    def is_settled(self, at: datetime) -> bool:
        return self.settled_at is not None and at <= self.settled_at

    def move_to(self, at: datetime, lateness_s: float) -> None:
        """Notes a newest poll. Whole hours are settled, so that each one's bucket is written once."""
        self.polls += 1
        if (
            self.seen_at
            and not self.settling_at
            and (start_s := at.timestamp() // 3600 * 3600) > self.seen_at.timestamp()
        ):
            self.settling_at, self.settles_after_polls = time_of(int(start_s) * US_PER_S - 1), self.polls + WINDOW_POLLS
        self.seen_at = at
        if self.settling_at:
            waited = at - self.settling_at
            if waited.total_seconds() > lateness_s and (
                self.polls >= self.settles_after_polls or waited > _LONGEST_WINDOW
            ):
                self.settled_at, self.settling_at = self.settling_at, None

    def seen_by(self, moment: datetime) -> datetime:
        """The time of the feed's last poll as of `moment`: the start of the gap that holds it, or else `moment`."""
        return next((start for start, end in self.gaps if start < moment < end), moment)


_decode_ledger = msgspec.msgpack.Decoder(FeedLedger).decode


def decode_ledger(data: bytes | None) -> FeedLedger:
    return _decode_ledger(data) if data else FeedLedger()


def decode_tracks(data: bytes | None) -> dict[str, PortTrack]:
    return _decode_tracks(data) if data else {}


def current_tracks(data: bytes | None, ledger: FeedLedger, keys: Iterable[str]) -> dict[str, PortTrack]:
    """Decodes only these ports' tracks, and gives them the times of the polls since they were stored."""
    packed = _split_tracks(data) if data else {}
    tracks = {key: _decode_track(packed[key]) for key in keys if key in packed}
    for track in tracks.values():
        if ledger.seen_at and track.seen_at == ledger.tracks_at != ledger.seen_at:
            track.extend_to(ledger.seen_at)
    return tracks


@dataclass
class Feed:
    """Applies polls in time order, and gathers what they changed."""

    load_tracks: Callable[[], dict[str, PortTrack]]
    """Loads the stored tracks. It is not called until a poll holds an event."""
    settings: FabricSettings
    run: PollRun | None = None
    at: datetime | None = None
    """The time of the last poll."""
    gaps: list[tuple[datetime, datetime]] = field(default_factory=list)
    checkpoints_due: list[datetime] = field(default_factory=list)
    """Oldest first."""
    checkpoints: dict[datetime, bytes] = field(default_factory=dict)
    history: dict[tuple[str, datetime], PortHealth] = field(default_factory=dict)
    named: dict[str, PortSample] = field(default_factory=dict)
    """The ports that are new or have new aliases."""
    changed: dict[str, PortHealth] = field(default_factory=dict)
    """The ports whose health has changed since an earlier sample."""
    _has_events: bool = False
    """Whether there were events since the tracks were last encoded."""
    _encoded: tuple[datetime | None, bytes] | None = None

    @cached_property
    def tracks(self) -> dict[str, PortTrack]:
        return self.load_tracks()

    @property
    def stale_at(self) -> datetime | None:
        return self.at and self.at + timedelta(seconds=self.settings.stale_after_s)

    def finish(self, ledger: FeedLedger) -> bytes | None:
        """Completes the ledger, and returns the tracks to store. None while the stored ones will do."""
        ledger.gaps = self.gaps
        if self._has_events:
            self._encode()
        if not self._encoded:
            return None
        (ledger.tracks_at, data), ledger.port_count = self._encoded, len(self.tracks)
        return data

    def move_to(self, at: datetime) -> None:
        """Notes a poll's time, before the poll is added."""
        while self.checkpoints_due and self.checkpoints_due[0] < at:
            self.checkpoints[self.checkpoints_due.pop(0)] = self._encode()
        if self.at and (at - self.at).total_seconds() > self.settings.stale_after_s:
            self.gaps = [*self.gaps[1 - _GAPS_KEPT :], (self.at, at)]
        self.at = at

    def _encode(self) -> bytes:
        if self.run:
            self.run.save(self.tracks)
        self._encoded, self._has_events = (self.at, encode(self.tracks)), False
        return self._encoded[1]

    def begin_run(self, at: datetime, poll: PollColumns) -> "_PendingPoll":
        """Starts a new run with a poll that does not fit the last. Each of its ports is an event."""
        tracks, samples = self.tracks, poll.samples()
        keys = list(map(track_key, samples))
        if run := self.run:
            run.save(tracks)
            # The newest sample of a port that this poll leaves out would soon be in no stored poll.
            if tracks.keys() - keys:
                for sample in run.poll.samples():
                    tracks[track_key(sample)].sample = tracks[track_key(sample)].sample or sample
        for key, sample in zip(keys, samples, strict=True):
            if key not in tracks:
                tracks[key], self.named[key] = PortTrack(at, at), sample
        self._has_events = True
        if len(tracks) > MAX_PORTS:
            raise InputError(f"one device has more than the limit of {MAX_PORTS:,} ports")
        own, unit = [tracks[key] for key in keys], self._power_unit(poll)
        if is_partial := any(needs_completing(sample, unit) for sample in samples):
            samples = [completed(track, sample, unit) for track, sample in zip(own, samples, strict=True)]
            poll = to_columns(samples)
        absent, stale_before = tracks.keys() - keys, at - timedelta(seconds=self.settings.stale_after_s)
        for key in absent:
            if not tracks[key].missing and tracks[key].seen_at <= stale_before:
                tracks[key].missing = True
                self.changed[key] = tracks[key].health
        run = PollRun(at, poll, own, samples)
        goes_on = not is_partial and len(set(keys)) == len(keys) and all(tracks[key].missing for key in absent)
        self.run = run if goes_on else None
        return _PendingPoll(self, run, at, poll, samples)

    def apply(self, pending: "_PendingPoll", events: Events) -> tuple[PollRun, list[int], JudgedPorts]:
        """Applies a poll's events. Returns its run, and the rows that need new bands with their tracks and samples."""
        _, run, at, poll, samples = pending
        if (rows := sorted(events)) and not samples:
            run.catch_up(self.tracks, rows)
            samples = poll.samples(rows)
        run.at, run.poll, judged = at, poll, []
        if samples:
            self._has_events, unit = True, self._power_unit(poll)
            for row, sample in zip(rows, samples, strict=True):
                track = self.tracks[key := track_key(sample)]
                before = track.health, track.missing, track.alarms
                if sample.aliases and sample.aliases != track.aliases:
                    track.aliases, self.named[key] = sample.aliases, sample
                if advance(track, sample, events[row], at, self.settings, unit):
                    self.history[key, at] = track.health
                if track.first_at != at and before != (track.health, track.missing, track.alarms):
                    self.changed[key] = track.health
                judged.append((track, sample))
        if run is self.run:
            return run, rows, judged
        run.save(self.tracks)
        return run, [], []

    def _power_unit(self, poll: PollColumns) -> PowerUnit | None:
        """The feed's unit of optical power. It is the same for all ports, so one port's values settle it."""
        unit = surest_unit({port.power_unit for port in port_states(poll.states)})
        return unit and surest_unit((unit, *(track.health.power_unit for track in self.tracks.values())))


class _PendingPoll(NamedTuple):
    feed: Feed
    run: PollRun
    at: datetime
    poll: PollColumns
    samples: Sequence[PortSample] = ()
    """Every port's sample, where the poll begins its run."""


def add_polls_to(feeds: Sequence[tuple[Feed, Polls]]) -> None:
    """Applies polls to feeds that share their settings. Each round takes a poll of each, to make one array."""
    waiting = [(feed, iter(polls)) for feed, polls in feeds]
    while waiting:
        pending, unfinished = [], []
        for feed, polls in waiting:
            for at, poll in polls:
                feed.move_to(at)
                if poll:
                    run = feed.run
                    fits = run and run.has_ports_of(at, poll)
                    pending.append(_PendingPoll(feed, run, at, poll) if run and fits else feed.begin_run(at, poll))
                    unfinished.append((feed, polls))
                    break
        while pending:
            screened = list(zip(pending, screen([each[1:4] for each in pending]), strict=True))
            judged = [each.feed.apply(each, events) for each, events in screened if events is not None]
            set_bands([each for each in judged if each[1]], pending[0].feed.settings)
            # A poll that gives other values than the last begins a run of its own.
            pending = [each.feed.begin_run(each.at, each.poll) for each, events in screened if events is None]
        waiting = unfinished
