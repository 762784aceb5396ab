"""Which shared part explains the most troubled links and the fewest healthy ones.

This is a greedy set cover. A part scores the troubled links on it, times the share of its links that they are. The
best part takes its links, and the rest are scored again without them. Several parts that fail at once are a storm.
"""

import heapq
import statistics
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from alerts.incidents.parts import cabling_of, equipment_of
from alerts.incidents.trouble import FAILURE_MODES
from detector.model.assessment import Assessment, Condition
from detector.model.drift import SAME_ONSET
from detector.model.grouping import grouped
from detector.model.incidents import FailureMode, IncidentKind, Trouble
from detector.model.links import Link
from detector.model.places import SAME_PLACE_ACROSS_LINKS_M
from detector.model.shared_parts import PartKey, PartKind, SharedPart

STORM_PARTS = 3
"""How many parts must fail at once to be a storm. Two hosts or trunks may fail together by chance."""
STORM_LINKS = 8
"""How many links that share no part must fail at once to be a storm."""
_STORM_RACKS = 2
"""How many whole racks make a storm. One seldom fails, so two at once share their power or their cooling."""

_ENOUGH_LINKS = {
    PartKind.COOLING_CHANGE: (1, 1),
    PartKind.MODULE: (2, 2),
    PartKind.SPLITTER: (2, 2),
    PartKind.TRUNK: (2, 2),
    PartKind.PANEL: (2, 3),
    PartKind.DEVICE: (2, 4),
    PartKind.RACK: (3, STORM_LINKS),
    PartKind.ZONE: (STORM_LINKS, STORM_LINKS),
}
"""The troubled links that make a part a suspect: where they are at least half of its links, and where they are not."""
_RANKS = {kind: rank for rank, kind in enumerate(PartKind)}
_SITE = SharedPart(PartKind.SITE)

Failures = Mapping[int, Trouble]
"""Each failing link's trouble, by link id."""
LinksOn = Callable[[Collection[SharedPart]], Iterable[tuple[Link, Assessment]]]


@dataclass
class FailureGroup:
    suspects: tuple[SharedPart, ...]
    link_ids: set[int]
    mode: FailureMode

    @property
    def blames_equipment(self) -> bool:
        return bool(self.suspects) and self.suspects[0].kind.is_equipment


@dataclass
class _CandidateCause:
    part: SharedPart
    mode: FailureMode | None
    """How its links fail. It is None for cabling, since a crushed cable may fail each link in another way."""
    link_ids: set[int]
    healthy: int = 0

    def score(self, unexplained: set[int]) -> float:
        troubled = len(self.link_ids & unexplained)
        when_most, when_few = _ENOUGH_LINKS[self.part.kind]
        is_enough = troubled >= (when_most if troubled >= self.healthy else when_few)
        return troubled * troubled / (troubled + self.healthy) if is_enough else 0.0


def find_causes(failures: Failures, links_on: LinksOn) -> list[FailureGroup]:
    """Puts each link in one group, the largest group first."""
    failures = _without_unrelated_equipment(failures)
    candidates = list(_candidates(failures))
    _count_healthy(candidates, failures, links_on)
    unexplained = set(failures)
    candidates = _without_outweighed_modules(candidates, unexplained)
    storms = _storms_of_devices(candidates, failures)
    unexplained.difference_update(*storms.values())
    groups = list(_cover(candidates, unexplained, failures))
    unexplained.difference_update(*(group.link_ids for group in groups))
    groups += _lone_links(unexplained, groups, failures)
    groups = list(_gather_storms(groups, storms, candidates, failures))
    return sorted(_merge_by_suspect(groups), key=lambda group: (-len(group.link_ids), -group.mode, min(group.link_ids)))


def own_suspects(parts: Iterable[SharedPart]) -> tuple[SharedPart, ...]:
    """Names the suspects of a link that fails alone."""
    return _best_named([part for part in parts if part.is_evidenced])


def _without_unrelated_equipment(failures: Failures) -> Failures:
    """Equipment, or the site, is a suspect only for the drifts that began along with most of its others.

    That is because one pass over the history finds at once drifts that began weeks apart.
    """
    drifts = {link_id: each for link_id, each in failures.items() if each.mode is FailureMode.DRIFT}
    onsets: defaultdict[PartKey, list[datetime]] = defaultdict(list)
    for each in sorted(drifts.values(), key=lambda each: each.since):
        if keys := {part.key for part in each.parts if part.kind.is_equipment}:
            for key in (*keys, _SITE.key):
                onsets[key].append(each.since)

    def began_with_most(part: SharedPart, since: datetime) -> bool:
        times = onsets[part.key]
        return bisect_right(times, since + SAME_ONSET) - bisect_left(times, since - SAME_ONSET) > max(len(times) / 2, 1)

    for link_id, each in drifts.items():
        if not began_with_most(_SITE, each.since):
            related = (part for part in each.parts if not part.kind.is_equipment or began_with_most(part, each.since))
            drifts[link_id] = replace(each, parts=tuple(related))
    return {**failures, **drifts}


def _candidates(failures: Failures) -> Iterator[_CandidateCause]:
    sharing: defaultdict[tuple[PartKey, FailureMode | None], list[tuple[int, SharedPart]]] = defaultdict(list)
    for link_id, failure in failures.items():
        for part in failure.parts:
            sharing[part.key, failure.mode if part.kind.is_equipment else None].append((link_id, part))
    for (_, shared_mode), on_it in sharing.items():
        # Traces that put faults at different places on one trunk have found different faults.
        for part in {part.along_m: part for _, part in on_it}.values():
            link_ids = {link_id for link_id, other in on_it if _may_be_one_place(part, other)}
            if len(link_ids) >= min(_ENOUGH_LINKS[part.kind]):
                yield _CandidateCause(part, shared_mode, link_ids)


def _may_be_one_place(one: SharedPart, other: SharedPart) -> bool:
    return one.along_m is None or other.along_m is None or abs(one.along_m - other.along_m) <= SAME_PLACE_ACROSS_LINKS_M


def _count_healthy(candidates: Sequence[_CandidateCause], failures: Failures, links_on: LinksOn) -> None:
    """Sets each candidate's count of healthy links. It stays 0 for a silent part, or one that only traces blame."""
    inferred = {part.key for failure in failures.values() for part in failure.parts if not part.is_evidenced}
    inferred -= {part.key for failure in failures.values() for part in failure.parts if part.is_silent}
    if not (doubted := [each for each in candidates if each.part.key in inferred]):
        return
    modes = {each.mode for each in doubted}
    healthy: Counter[tuple[PartKey, FailureMode | None]] = Counter()
    for link, assessment in links_on({each.part for each in doubted}):
        if free_of := _seen_free_of(modes, assessment):
            keys = {part.key for part in (*cabling_of(link), *equipment_of(link))}
            healthy.update((key, mode) for key in keys for mode in free_of)
    for each in doubted:
        each.healthy = healthy[each.part.key, each.mode]


def _seen_free_of(modes: Iterable[FailureMode | None], assessment: Assessment) -> list[FailureMode | None]:
    """Returns the failure modes that the link is seen not to have: none if it is dark or nobody polls it."""
    is_polled = assessment.has_counters or assessment.light_loss_db is not None
    if not is_polled or assessment.is_dark or Condition.STALE_FEED in assessment.conditions:
        return []
    shown = {FAILURE_MODES[condition] for condition in assessment.conditions if condition in FAILURE_MODES}
    past = {FailureMode.PAST} if assessment.past_trouble else set()
    return [mode for mode in modes if (not shown if mode is None else mode not in shown | past)]


def _without_outweighed_modules(candidates: Sequence[_CandidateCause], troubled: set[int]) -> list[_CandidateCause]:
    """Drops each module whose links lie within a wider suspect's, since any two neighbouring ports share one."""
    wider = grouped(
        (link_id, each.link_ids) for each in candidates if each.score(troubled) for link_id in each.link_ids
    )
    return [
        each
        for each in candidates
        if each.part.kind is not PartKind.MODULE
        or not any(each.link_ids < others for others in wider[min(each.link_ids)])
    ]


def _storms_of_devices(candidates: Sequence[_CandidateCause], failures: Failures) -> defaultdict[FailureMode, set[int]]:
    """Finds storms of devices whose links all failed. They are found first, or a half-dead switch would hide faults."""
    whole = [each for each in candidates if not each.healthy]
    on_dead_devices: defaultdict[FailureMode, set[int]] = defaultdict(set)
    for each in whole:
        if each.part.kind is PartKind.DEVICE and each.mode is not None:
            on_dead_devices[each.mode] |= each.link_ids
    for mode, link_ids in list(on_dead_devices.items()):
        kinds = [group.suspects[0].kind for group in _cover(whole, link_ids, failures)]
        if len(kinds) < STORM_PARTS and sum(kind in (PartKind.RACK, PartKind.ZONE) for kind in kinds) < _STORM_RACKS:
            del on_dead_devices[mode]
    return on_dead_devices


def _cover(candidates: Sequence[_CandidateCause], link_ids: set[int], failures: Failures) -> Iterator[FailureGroup]:
    unexplained = set(link_ids)
    # Scores only fall, so a part that is still the best when it is scored again is the best.
    queue = [(-each.score(unexplained), index) for index, each in enumerate(candidates)]
    heapq.heapify(queue)
    while queue and queue[0][0]:
        stale_score, index = heapq.heappop(queue)
        best = candidates[index]
        if (score := best.score(unexplained)) != -stale_score:
            heapq.heappush(queue, (-score, index))
            continue
        taken = best.link_ids & unexplained
        one_id = min(taken)
        as_good = [
            each.part
            for each in candidates
            if one_id in each.link_ids and each.score(unexplained) == score and taken <= each.link_ids
        ]
        unexplained -= taken
        yield FailureGroup(_best_named(as_good), taken, statistics.mode(failures[each].mode for each in taken))


def _best_named(parts: Sequence[SharedPart]) -> tuple[SharedPart, ...]:
    """Chooses among parts that explain the same links: a panel that a trace points at, or else the narrowest part."""
    ranked = sorted({part.key[:2]: part for part in parts}.values(), key=lambda part: _RANKS[part.kind])
    placed = [each for each in ranked if each.is_evidenced and each.kind is not PartKind.TRUNK]
    narrow = [each for each in ranked if each.kind in (PartKind.SPLITTER, PartKind.TRUNK, PartKind.DEVICE)]
    modules = [each for each in ranked if each.kind is PartKind.MODULE]
    if modules:
        narrow = [*modules, *(each for each in narrow if each.kind is not PartKind.DEVICE)]
    return tuple(placed or narrow or [each for each in ranked if each.kind is ranked[0].kind])


def _lone_links(link_ids: Iterable[int], groups: Iterable[FailureGroup], failures: Failures) -> list[FailureGroup]:
    """Gives each link a group of its own, unless it can join the group of its device, which fails others as badly."""
    devices = {part.key: group for group in groups for part in group.suspects if part.kind is PartKind.DEVICE}
    lone = []
    for link_id in link_ids:
        mode, parts = failures[link_id].mode, failures[link_id].parts
        group = next((devices[part.key] for part in parts if part.key in devices), None)
        if group and FailureMode.FLAPPING <= mode <= group.mode:
            group.link_ids.add(link_id)
        else:
            lone.append(FailureGroup(own_suspects(parts), {link_id}, mode))
    return lone


def _gather_storms(
    groups: Iterable[FailureGroup],
    storms: defaultdict[FailureMode, set[int]],
    candidates: Sequence[_CandidateCause],
    failures: Failures,
) -> Iterator[FailureGroup]:
    """Merges groups into a storm where enough are alike. One link or trunk amid dead hosts keeps its own group."""
    equipment: defaultdict[FailureMode, list[FailureGroup]] = defaultdict(list)
    cabling: defaultdict[FailureMode, list[FailureGroup]] = defaultdict(list)
    lone: defaultdict[FailureMode, list[FailureGroup]] = defaultdict(list)
    for group in groups:
        failure = failures[min(group.link_ids)]
        is_polled = any(part.kind.is_equipment for part in failure.parts)
        # Links that share nothing but the time of one audit are no storm.
        is_audit = failure.kind is IncidentKind.OUT_OF_SPEC and not group.suspects
        if not is_polled or is_audit or any(each.is_evidenced for each in group.suspects):
            yield group
        else:
            (equipment if group.blames_equipment else cabling if group.suspects else lone)[group.mode].append(group)
    for by_mode, enough in ((cabling, STORM_PARTS), (lone, STORM_LINKS), (equipment, STORM_PARTS)):
        for mode, alike in by_mode.items():
            if len(alike) >= enough or (by_mode is equipment and mode in storms):
                storms[mode].update(*(group.link_ids for group in alike))
            else:
                yield from alike
    for mode, link_ids in storms.items():
        around = [each.part for each in candidates if each.healthy <= len(link_ids) and link_ids <= each.link_ids]
        yield FailureGroup(_best_named(around or [_SITE]), link_ids, mode)


def _merge_by_suspect(groups: Iterable[FailureGroup]) -> Iterator[FailureGroup]:
    """Merges groups that blame the same equipment: a switch may give some links errors and make others flap."""
    by_suspect: dict[PartKey, FailureGroup] = {}
    for group in sorted(groups, key=lambda each: -len(each.link_ids)):
        if group.blames_equipment:
            by_suspect.setdefault(group.suspects[0].key, group).link_ids |= group.link_ids
        else:
            yield group
    yield from by_suspect.values()
