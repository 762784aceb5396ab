"""Groups one fiber's events, from both directions and every wavelength, by where they lie."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from detector.certify.subject import SurveyedTrace
from detector.model.events import Event, EventKind, EventTable
from detector.model.formatting import describe_distance
from detector.model.grouping import grouped
from detector.model.links import Direction, Landmark, Strand
from detector.model.places import SAME_PLACE_M, SAME_PLACE_SHARE
from detector.model.segments import SpanM

DEAD_ZONE_M = 5.0
"""How far behind a connector a short pulse can hide a small step."""
ONE_WAY_SIGMA_DB = 0.05
"""What unequal backscatter adds to a loss that is seen from one end only."""
_CONNECTORS = (EventKind.CONNECTOR, EventKind.END)


class Loss(NamedTuple):
    db: float
    sigma_db: float


@dataclass(slots=True)
class EventSite:
    """A connector, a group of connectors in one dead zone, a splice or bend, or a stretch that loses too much."""

    start_m: float
    end_m: float
    seen: dict[Strand, list[Event]] = field(default_factory=dict)
    spans_m: dict[Strand, list[SpanM]] = field(default_factory=dict)
    """Where each of those events lies, from end A."""
    connectors: int = 0
    first_number: int = 0
    """Of its first connector, counted from end A."""
    landmark: str | None = None
    losses: dict[int, Loss] = field(default_factory=dict)
    """By wavelength, the mean of both directions, which cancels a mismatch in backscatter."""

    @property
    def events(self) -> list[Event]:
        return [event for events in self.seen.values() for event in events]

    @property
    def is_stretch(self) -> bool:
        """Its loss is spread along the fiber."""
        return not self.connectors and any(event.end_m for event in self.events)

    @property
    def reflections(self) -> list[tuple[float, bool, int]]:
        """Each one's reflectance, whether it is clipped, and its wavelength. An open end's does not count."""
        return [
            (event.reflectance_db, event.reflectance_is_bound, strand.wavelength_nm)
            for strand, events in self.seen.items()
            for event in events
            if event.kind is EventKind.CONNECTOR and event.reflectance_db is not None
        ]

    def name(self, step: str = "splice or bend") -> str:
        if self.is_stretch:
            return f"the fiber from {describe_distance(self.start_m)} to {describe_distance(self.end_m)}"
        first, last = self.first_number, self.first_number + self.connectors - 1
        if self.connectors > 1:
            name = f"connectors {first}{' and ' if last == first + 1 else '-'}{last}"
            where = f"{describe_distance(self.start_m)} to {describe_distance(self.end_m)}"
        else:
            name = f"connector {first}" if self.connectors else step
            where = describe_distance((self.start_m + self.end_m) / 2)
        return f"{name} at {where} ({self.landmark})" if self.landmark else f"{name} at {where}"


def gather_sites(
    traces: Sequence[SurveyedTrace], length_m: float, landmarks: Sequence[Landmark], angled: bool
) -> list[EventSite]:
    tolerance_m = max(SAME_PLACE_M, SAME_PLACE_SHARE * length_m)
    spans = [span for trace in traces for span in _spans(trace, length_m)]
    sites: list[EventSite] = []
    for start_m, end_m, strand, event in sorted(spans, key=lambda span: span[0]):
        if not sites or _is_apart(sites[-1], start_m, strand, event, tolerance_m):
            sites.append(EventSite(start_m, end_m))
        sites[-1].end_m = max(sites[-1].end_m, end_m)
        sites[-1].seen.setdefault(strand, []).append(event)
        sites[-1].spans_m.setdefault(strand, []).append((start_m, end_m))
    number = 1 if sites and sites[0].start_m <= tolerance_m else 2
    for site in sites:
        site.landmark = _landmark_at(landmarks, site, tolerance_m)
        # A good angled connector may reflect too little to show, but both ends have one, and so does a panel.
        at_an_end = site.start_m <= tolerance_m or abs(site.end_m - length_m) <= tolerance_m
        expected = (at_an_end or (angled and bool(site.landmark))) and not site.is_stretch
        site.connectors = max(int(expected), *map(_count_connectors, site.seen.values()))
        site.first_number = number
        number += site.connectors
    by_wavelength = grouped((trace.strand.wavelength_nm, trace.strand) for trace in traces)
    for site in sites:
        for nm, strands in by_wavelength.items():
            if losses := [loss for strand in strands if (loss := _one_way_loss(site, strand, sites))]:
                site.losses[nm] = _mean(losses)
    return sites


def split_group(group: EventSite, landmarks: Sequence[Landmark]) -> Iterator[EventSite]:
    """A group's connectors, as the sharpest traces resolve them. It gives none where no trace does."""
    parts = {strand: list(_parts(group, strand)) for strand in group.seen}
    patterns = {strand: [_count_connectors([event]) for _, event in own] for strand, own in parts.items()}
    finest = max((each for each in patterns.values() if sum(each) == group.connectors), key=len, default=[])
    strands = [strand for strand, pattern in patterns.items() if pattern == finest]
    for index, connectors in enumerate(finest if len(finest) > 1 else ()):
        site = EventSite(*parts[strands[0]][index][0], connectors=connectors)
        site.seen = {strand: [parts[strand][index][1]] for strand in strands}
        site.first_number = group.first_number + sum(finest[:index])
        site.landmark = _landmark_at(landmarks, site, SAME_PLACE_M)
        for nm, own in grouped((strand.wavelength_nm, strand) for strand in strands).items():
            if losses := [loss for strand in own if (loss := _one_way_loss(site, strand, ()))]:
                ways, mean = sum(site.seen[strand][0].loss_db is not None for strand in own), _mean(losses)
                site.losses[nm] = Loss(mean.db, max(mean.sigma_db, ONE_WAY_SIGMA_DB * (ways == 1)))
        yield site


def link_events(table: EventTable) -> list[Event]:
    """Without ghosts, which are echoes, and without the receive cord's own end."""
    ignored = (EventKind.GHOST, EventKind.END) if table.has_receive_cord else (EventKind.GHOST,)
    # With no launch cord, the instrument's own recovery looks like a step.
    blind_m = 0.0 if table.launch_m else DEAD_ZONE_M
    return [
        event
        for event in table.events
        if event.kind not in ignored and not (event.kind is EventKind.STEP and event.distance_m < blind_m)
    ]


def _spans(trace: SurveyedTrace, length_m: float) -> Iterator[tuple[float, float, Strand, Event]]:
    scale = length_m / trace.table.length_m if trace.table.length_m else 1.0
    for event in link_events(trace.table):
        near_m, far_m = event.distance_m, event.end_m or event.distance_m
        if event.also_at_m:
            near_m, far_m = min(near_m, *event.also_at_m), max(far_m, *event.also_at_m)
        if trace.strand.direction is Direction.AB:
            yield near_m * scale, far_m * scale, trace.strand, event
        else:
            yield max(0.0, length_m - far_m * scale), max(0.0, length_m - near_m * scale), trace.strand, event


def _is_apart(site: EventSite, start_m: float, strand: Strand, event: Event, tolerance_m: float) -> bool:
    """Two events that one trace tells apart stay apart, unless another trace has them in one dead zone."""
    if start_m > site.end_m + tolerance_m or (event.kind in _CONNECTORS and site.is_stretch):
        return True
    return start_m > site.end_m and strand in site.seen and not any(each.also_at_m for each in site.events)


def _parts(group: EventSite, strand: Strand) -> Iterator[tuple[SpanM, Event]]:
    """One trace's events at a site, from end A. A group whose loss is shared out gives one event for each connector."""
    for span_m, event in zip(group.spans_m[strand], group.seen[strand], strict=True):
        if not event.shares_db:
            yield span_m, event
            continue
        offsets_m = [at_m - event.distance_m for at_m in (event.distance_m, *event.also_at_m)]
        members = list(zip(offsets_m, event.shares_db, strict=True))
        from_a = strand.direction is Direction.AB
        for offset_m, share in members if from_a else reversed(members):
            at_m = span_m[0] + offset_m if from_a else max(0.0, span_m[1] - offset_m)
            loss_db, sigma_db = share or (None, None)
            yield (at_m, at_m), Event(kind=event.kind, distance_m=at_m, loss_db=loss_db, loss_uncertainty_db=sigma_db)


def _landmark_at(landmarks: Sequence[Landmark], site: EventSite, tolerance_m: float) -> str | None:
    from_m, to_m = site.start_m - tolerance_m, site.end_m + tolerance_m
    return next((each.name for each in landmarks if from_m <= each.distance_m <= to_m), None)


def _count_connectors(events: Iterable[Event]) -> int:
    return sum(1 + len(event.also_at_m) for event in events if event.kind in _CONNECTORS)


def _one_way_loss(site: EventSite, strand: Strand, sites: Sequence[EventSite]) -> Loss | None:
    """None where this trace cannot measure it. A step that it could show, and does not, loses nothing."""
    if (events := site.seen.get(strand)) is None:
        from_a, connectors = strand.direction is Direction.AB, (each for each in sites if each.connectors)
        behind_m = (site.start_m - each.end_m if from_a else each.start_m - site.end_m for each in connectors)
        return None if site.connectors or any(0 <= gap_m <= DEAD_ZONE_M for gap_m in behind_m) else Loss(0.0, 0.0)
    if any(event.loss_db is None or event.kind is EventKind.END for event in events):
        return None
    return Loss(sum(each.loss_db or 0.0 for each in events), max(each.loss_uncertainty_db or 0.0 for each in events))


def _mean(losses: Sequence[Loss]) -> Loss:
    values_db, sigmas_db = zip(*losses, strict=True)
    return Loss(sum(values_db) / len(losses), max(sigmas_db) / len(losses) ** 0.5)
