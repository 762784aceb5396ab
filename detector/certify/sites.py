"""Groups one fiber's events, from both directions and every wavelength, by where they lie."""

from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

from msgspec.structs import replace

from detector.certify.subject import DEAD_ZONE_M, Criteria, SurveyedTrace
from detector.model.events import Event, EventKind
from detector.model.findings import BEND_RATIO
from detector.model.grouping import grouped
from detector.model.limit_checks import LossSite, SiteKind
from detector.model.links import Direction, Landmark, Mode, Strand
from detector.model.places import SAME_PLACE_M, SAME_PLACE_SHARE

ONE_WAY_SIGMA_DB = 0.05
"""What unequal backscatter adds to a loss that is seen from one end only."""
_BEND_EXCESS_DB = 0.1
_CONNECTORS = (EventKind.CONNECTOR, EventKind.END)


class Loss(NamedTuple):
    db: float
    sigma_db: float


class Sighting(NamedTuple):
    """One trace's event, with where it lies from end A."""

    start_m: float
    end_m: float
    strand: Strand
    event: Event


class MeasuredSite(NamedTuple):
    place: LossSite
    sightings: list[Sighting]
    losses: dict[int, Loss]
    """By wavelength, the mean of both directions, which cancels a mismatch in backscatter."""

    @property
    def worst_nm(self) -> int:
        return max(self.losses, key=self.losses.__getitem__)

    @property
    def reflections(self) -> list[tuple[float, bool, int]]:
        """Each reflectance seen here, whether it is clipped, and its wavelength. An open end's does not count."""
        return [
            (event.reflectance_db, event.reflectance_is_bound, strand.wavelength_nm)
            for _, _, strand, event in self.sightings
            if event.kind is EventKind.CONNECTOR and event.reflectance_db is not None
        ]


def site_tolerance_m(length_m: float) -> float:
    return max(SAME_PLACE_M, SAME_PLACE_SHARE * length_m)


def gather_sites(traces: Sequence[SurveyedTrace], length_m: float, criteria: Criteria) -> list[MeasuredSite]:
    tolerance_m, is_angled = site_tolerance_m(length_m), criteria.glass.polish == "APC"
    clusters = _clusters([each for trace in traces for each in _sightings(trace, length_m)], tolerance_m)
    number = 1 if clusters and clusters[0][0].start_m <= tolerance_m else 2
    places, seen = [], [grouped((each.strand, each.event) for each in cluster) for cluster in clusters]
    for cluster, events in zip(clusters, seen, strict=True):
        start_m, end_m, is_stretch = cluster[0].start_m, max(map(itemgetter(1), cluster)), _is_stretch(cluster)
        landmark = _landmark_at(criteria.link.landmarks, start_m - tolerance_m, end_m + tolerance_m)
        # A good angled connector may reflect too little to show, but both ends have one, and so does a panel.
        is_expected = start_m <= tolerance_m or abs(end_m - length_m) <= tolerance_m or (is_angled and bool(landmark))
        connectors = max(int(is_expected and not is_stretch), *map(_count_connectors, events.values()))
        kind = SiteKind.CONNECTOR if connectors else SiteKind.STRETCH if is_stretch else SiteKind.STEP
        places.append(LossSite(kind, start_m, end_m, connectors, number, landmark))
        number += connectors
    sites, strands = [], grouped((trace.strand.wavelength_nm, trace.strand) for trace in traces)
    for place, cluster, events in zip(places, clusters, seen, strict=True):
        losses = {}
        for nm, own in strands.items():
            ways = (_loss_of(events[each]) if each in events else _unseen_loss(place, each, places) for each in own)
            if mean := _mean(ways):
                losses[nm] = mean
        sites.append(_measured(place, cluster, losses, criteria))
    return sites


def connectors_of(group: MeasuredSite, criteria: Criteria) -> Iterator[MeasuredSite]:
    """A group's connectors, as the sharpest traces resolve them. It gives none where no trace does."""
    parts = grouped((each.strand, part) for each in group.sightings for part in _parts(each))
    patterns = {strand: [_count_connectors([each.event]) for each in own] for strand, own in parts.items()}
    finest = max((each for each in patterns.values() if sum(each) == group.place.connectors), key=len, default=[])
    for index, connectors in enumerate(finest if len(finest) > 1 else ()):
        sightings = [own[index] for strand, own in parts.items() if patterns[strand] == finest]
        losses = {}
        for nm, events in grouped((each.strand.wavelength_nm, each.event) for each in sightings).items():
            if mean := _mean(_loss_of([each]) for each in events):
                is_one_way = sum(each.loss_db is not None for each in events) == 1
                losses[nm] = Loss(mean.db, max(mean.sigma_db, ONE_WAY_SIGMA_DB * is_one_way))
        start_m, end_m, number = *sightings[0][:2], group.place.first_number + sum(finest[:index])
        kind = SiteKind.CONNECTOR if connectors else SiteKind.STRETCH if _is_stretch(sightings) else SiteKind.STEP
        landmark = _landmark_at(criteria.link.landmarks, start_m - SAME_PLACE_M, end_m + SAME_PLACE_M)
        yield _measured(LossSite(kind, start_m, end_m, connectors, number, landmark), sightings, losses, criteria)


def _measured(place: LossSite, sightings: list[Sighting], losses: dict[int, Loss], criteria: Criteria) -> MeasuredSite:
    if place.kind is SiteKind.STEP and len(losses) > 1 and criteria.glass.mode is Mode.SINGLE_MODE:
        short_db, long_db = losses[min(losses)].db, losses[max(losses)].db
        is_bend = long_db >= max(short_db + _BEND_EXCESS_DB, short_db * BEND_RATIO)
        place = replace(place, kind=SiteKind.BEND if is_bend else SiteKind.SPLICE)
    return MeasuredSite(place, sightings, losses)


def _sightings(trace: SurveyedTrace, length_m: float) -> Iterator[Sighting]:
    scale, strand = length_m / trace.table.length_m if trace.table.length_m else 1.0, trace.strand
    for event in trace.events:
        near_m, far_m = event.distance_m, event.end_m or event.distance_m
        if event.also_at_m:
            near_m, far_m = min(near_m, *event.also_at_m), max(far_m, *event.also_at_m)
        if strand.direction is Direction.AB:
            yield Sighting(near_m * scale, far_m * scale, strand, event)
        else:
            yield Sighting(max(0.0, length_m - far_m * scale), max(0.0, length_m - near_m * scale), strand, event)


def _clusters(sightings: list[Sighting], tolerance_m: float) -> list[list[Sighting]]:
    clusters, end_m = list[list[Sighting]](), 0.0
    for each in sorted(sightings, key=itemgetter(0)):
        if not clusters or each.start_m > end_m + tolerance_m or _is_apart(each, clusters[-1], end_m):
            clusters.append([])
            end_m = each.end_m
        clusters[-1].append(each)
        end_m = max(end_m, each.end_m)
    return clusters


def _is_apart(new: Sighting, cluster: list[Sighting], end_m: float) -> bool:
    """Whether `new` starts another site. Events that a trace resolves do, unless another has them in one dead zone."""
    if new.event.kind in _CONNECTORS and _is_stretch(cluster):
        return True
    is_resolved = new.start_m > end_m and any(each.strand == new.strand for each in cluster)
    return is_resolved and not any(each.event.also_at_m for each in cluster)


def _is_stretch(sightings: Iterable[Sighting]) -> bool:
    return any(each.event.end_m for each in sightings)


def _parts(whole: Sighting) -> Iterator[Sighting]:
    """Splits a group whose loss is shared out into a sighting for each connector, in order from end A."""
    start_m, end_m, strand, event = whole
    if not event.shares_db:
        yield whole
        return
    offsets_m = [at_m - event.distance_m for at_m in (event.distance_m, *event.also_at_m)]
    members, from_a = list(zip(offsets_m, event.shares_db, strict=True)), strand.direction is Direction.AB
    for offset_m, share in members if from_a else reversed(members):
        at_m = start_m + offset_m if from_a else max(0.0, end_m - offset_m)
        loss_db, sigma_db = share or (None, None)
        member = Event(kind=event.kind, distance_m=at_m, loss_db=loss_db, loss_uncertainty_db=sigma_db)
        yield Sighting(at_m, at_m, strand, member)


def _landmark_at(landmarks: Sequence[Landmark], from_m: float, to_m: float) -> str | None:
    return next((each.name for each in landmarks if from_m <= each.distance_m <= to_m), None)


def _count_connectors(events: Iterable[Event]) -> int:
    return sum([1 + len(event.also_at_m) for event in events if event.kind in _CONNECTORS])


def _loss_of(events: Iterable[Event]) -> Loss | None:
    """What one trace's events at a site lose together. None where it cannot measure them."""
    loss_db = sigma_db = 0.0
    for event in events:
        if event.loss_db is None or event.kind is EventKind.END:
            return None
        loss_db, sigma_db = loss_db + event.loss_db, max(sigma_db, event.loss_uncertainty_db or 0.0)
    return Loss(loss_db, sigma_db)


def _unseen_loss(place: LossSite, strand: Strand, places: Sequence[LossSite]) -> Loss | None:
    """The loss at a site where a trace has no event: 0 for a step that it could have shown, or else None."""
    from_a, connectors = strand.direction is Direction.AB, (each for each in places if each.connectors)
    behind_m = (place.start_m - each.end_m if from_a else each.start_m - place.end_m for each in connectors)
    return None if place.connectors or any(0 <= gap_m <= DEAD_ZONE_M for gap_m in behind_m) else Loss(0.0, 0.0)


def _mean(ways: Iterable[Loss | None]) -> Loss | None:
    if not (losses := [each for each in ways if each]):
        return None
    values_db, sigmas_db = zip(*losses, strict=True)
    return Loss(sum(values_db) / len(losses), max(sigmas_db) / len(losses) ** 0.5)
