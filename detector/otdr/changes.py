"""From the steps, ramps and reflections that differ, to changes at places on the link."""

import math
from dataclasses import dataclass
from enum import Enum, auto

from detector.otdr.cells import PULSE, median
from detector.otdr.difference import Difference
from detector.otdr.pairing import Pairing
from detector.otdr.peaks import response_lag_m
from detector.otdr.profile import Gap
from detector.otdr.ramps import Ramp
from detector.otdr.reflections import Reflection
from detector.otdr.steps import STEP_SIGMAS, middle

_CONNECTOR_SIGMAS = 4.0
"""A link has few connectors, so a change at one needs less proof than a step that could be anywhere."""
_REMATED_DB = 0.08
"""Mating an end connector anew moved its loss by up to this much on public traces."""
_OTHER_CORD_DB = 0.16
"""Another cord scatters back more or less light, which reads as about 0.1 dB at its connector, besides the mating."""
_LINEARITY = 0.05
"""An instrument's scale is taken as true to this share, so a slope in proportion to the fiber's own means nothing."""
_TOLD_APART_SIGMAS = 4.0
_CLOSE = 8 * PULSE
"""Connectors further apart than this have enough backscatter between them to be told apart."""
_PEAK_PLACE_PULSES = 0.15
_SMALLEST_JOINT_DB = 0.04
_ATTENUATION_DOUBT = 0.15
_CORRELATED = 1.8
"""How much more a mean of one trace's cells scatters than it would if they were independent."""


class Site(Enum):
    """What the baseline has where a change is."""

    CONNECTOR = auto()
    JOINT = auto()
    """A step with no reflection: a splice, or an angled connector."""
    FIBER = auto()
    SECTION = auto()


@dataclass(slots=True)
class Change:
    site: Site
    place_m: float
    place_sigma_m: float
    loss_db: float
    sigma_db: float | None
    """None where no backscatter lies on one side, so that only the reflection was measured."""
    reflection: Reflection | None = None
    also_at_m: tuple[float, ...] = ()
    end_m: float | None = None
    allowed_db: float = 0.0
    """What re-testing alone can add here."""

    def loss_counts(self, floor_db: float) -> bool:
        if self.sigma_db is None:
            return False
        sigmas = _CONNECTOR_SIGMAS if self.site is Site.CONNECTOR else STEP_SIGMAS
        least_db = math.hypot(sigmas * self.sigma_db, self.allowed_db)
        if self.site is Site.SECTION:
            floor_db += self.allowed_db
        return abs(self.loss_db) > least_db and round(abs(self.loss_db), 2) >= floor_db


def find_changes(pairing: Pairing, difference: Difference, reflections: list[Reflection]) -> list[Change]:
    """Every measured change, however small, test cords included."""
    changes = [_spread(pairing, difference, ramp) for ramp in difference.ramps]
    unplaced = list(reflections)
    gaps = difference.gaps
    for before, gap, after in zip(gaps, gaps[1:], gaps[2:], strict=False):
        if gap.is_step:
            changes.append(_step(pairing, difference, before, gap, after))
            continue
        from_m, to_m = difference.place_m(gap.left), difference.place_m(gap.right)
        here = sorted((each for each in unplaced if from_m <= each.place_m < to_m), key=lambda each: each.change_db)
        # The loss goes with the reflection that moved most in the same direction.
        reflection = here[-1 if gap.loss_db > 0 or here[-1].change_db > -here[0].change_db else 0] if here else None
        if reflection is not None:
            unplaced.remove(reflection)
        changes.append(_at_zone(pairing, difference, before, gap, after, reflection))
    changes += [
        Change(_site(pairing, each), each.place_m, _peak_sigma_m(pairing), 0.0, None, each) for each in unplaced
    ]
    return sorted(changes, key=lambda change: change.place_m)


def dimmed(pairing: Pairing, loss_db: float, sigma_db: float, reflection: Reflection | None) -> Change:
    """The change at a place where the re-test only seems to end."""
    end_m = pairing.retest_end_m
    connectors = _connectors_m(pairing)
    place_m = min(connectors, key=lambda place: abs(place - end_m))
    if abs(place_m - end_m) <= pairing.tolerance_m:
        close = tuple(place for place in connectors if 0 < abs(place - place_m) < _CLOSE / PULSE * pairing.pulse_m)
        return Change(Site.CONNECTOR, place_m, _peak_sigma_m(pairing), loss_db, sigma_db, reflection, close)
    return Change(Site.FIBER, end_m, pairing.pulse_m / 2, loss_db, sigma_db, reflection)


def _connectors_m(pairing: Pairing) -> list[float]:
    span, tolerance = pairing.span, pairing.tolerance_m
    places = [peak.place_m for peak in pairing.baseline.connectors]
    ends = [end_m for end_m in (span.start_m, span.end_m) if all(abs(end_m - place) > tolerance for place in places)]
    return sorted(places + ends)


def _site(pairing: Pairing, reflection: Reflection) -> Site:
    near = any(abs(place - reflection.place_m) <= pairing.tolerance_m for place in _connectors_m(pairing))
    return Site.CONNECTOR if near else Site.FIBER


def _peak_sigma_m(pairing: Pairing) -> float:
    return _PEAK_PLACE_PULSES * pairing.pulse_m + pairing.baseline.cells.spacing_m / 2


def _at_zone(
    pairing: Pairing, difference: Difference, before: Gap, gap: Gap, after: Gap, reflection: Reflection | None
) -> Change:
    from_m, to_m = difference.place_m(gap.left), difference.place_m(gap.right)
    connectors = _connectors_m(pairing)
    own = [place for place in connectors if from_m <= place < to_m]
    first, last = _indistinct(difference, before, gap, after)
    group = [place for place in connectors if difference.place_m(first) <= place < difference.place_m(last)]
    if reflection is not None:
        place_m, site = reflection.place_m, _site(pairing, reflection)
    else:
        place_m, site = (own[0], Site.CONNECTOR) if own else (from_m + difference.cell_m, Site.FIBER)
    if site is Site.FIBER and not own and _has_joint(pairing, difference, gap):
        site = Site.JOINT
    return Change(
        site,
        place_m,
        _peak_sigma_m(pairing),
        gap.loss_db,
        gap.sigma_db,
        reflection,
        also_at_m=tuple(place for place in group if abs(place - place_m) > pairing.tolerance_m),
        allowed_db=_allowed_db(pairing, group),
    )


def _indistinct(difference: Difference, before: Gap, gap: Gap, after: Gap) -> tuple[int, int]:
    """The cells over which the loss could as well lie: neighbors with too little backscatter in between."""

    def tells_apart(start: int, stop: int) -> bool:
        return abs(gap.loss_db) > _TOLD_APART_SIGMAS * math.sqrt(difference.profile.mean(start, stop)[1])

    first, last = gap.left, gap.right
    for zone in reversed([zone for zone in difference.zones if before.right <= zone.left < gap.left]):
        if first - zone.right > _CLOSE or tells_apart(zone.right, gap.left):
            break
        first = zone.left
    for zone in [zone for zone in difference.zones if gap.left < zone.left < after.left]:
        if zone.left - last > _CLOSE or tells_apart(gap.right, zone.left):
            break
        last = zone.right
    return first, last


def _allowed_db(pairing: Pairing, places_m: list[float]) -> float:
    span, tolerance = pairing.span, pairing.tolerance_m
    allowed_db = 0.0
    for end_m, other_cord in ((span.start_m, pairing.launch_change_m), (span.end_m, pairing.has_other_receive_cord)):
        if any(abs(place - end_m) <= tolerance for place in places_m):
            allowed_db += _OTHER_CORD_DB if other_cord else _REMATED_DB
    return allowed_db


def _step(pairing: Pairing, difference: Difference, before: Gap, gap: Gap, after: Gap) -> Change:
    longer = max(pairing.baseline, pairing.retest, key=lambda layout: layout.cells.pulse_m)
    middle_m = difference.place_m(middle(difference.profile, gap, before.right, after.left))
    # A step is placed to within the length over which the noise could hide it.
    _, variance = difference.profile.mean(gap.left - 1, gap.right + 1)
    hidden_m = 2 * variance * (gap.right - gap.left + 2) / max(abs(gap.loss_db), gap.sigma_db) ** 2 * difference.cell_m
    site = Site.JOINT if _has_joint(pairing, difference, gap) else Site.FIBER
    place_m = middle_m - response_lag_m(longer.cells, longer.peaks)
    return Change(site, place_m, math.hypot(pairing.pulse_m / 4, hidden_m), gap.loss_db, gap.sigma_db)


def _has_joint(pairing: Pairing, difference: Difference, gap: Gap) -> bool:
    """Whether the baseline already steps here."""
    start = max([gap.left - 32 * PULSE, *(zone.right for zone in difference.zones if zone.right < gap.left)])
    stop = min([gap.right + 32 * PULSE, *(zone.left for zone in difference.zones if zone.left > gap.right)])
    before, after = difference.baseline_db[max(start, 0) : gap.left], difference.baseline_db[gap.right : stop]
    if not len(before) or not len(after):
        return False
    apart = (len(before) + len(after)) / 2 + gap.right - gap.left
    fiber_db = pairing.baseline.cells.attenuation_db_per_m * difference.cell_m * apart
    noise_db = pairing.baseline.noise_at(difference.place_m(gap.left))
    sigma_db = _CORRELATED * noise_db * math.sqrt(1 / len(before) + 1 / len(after))
    least_db = max(_SMALLEST_JOINT_DB, _CONNECTOR_SIGMAS * sigma_db) + _ATTENUATION_DOUBT * fiber_db
    return abs(median(before) - median(after) - fiber_db) > least_db


def _spread(pairing: Pairing, difference: Difference, ramp: Ramp) -> Change:
    from_m, to_m = (difference.place_m(cell) - pairing.pulse_m / 2 for cell in (ramp.start, ramp.stop))
    fiber_db = pairing.baseline.cells.attenuation_db_per_m * (to_m - from_m)
    place_sigma_m = pairing.pulse_m + (to_m - from_m) * min(2 * ramp.sigma_db / abs(ramp.loss_db), 0.5)
    allowed_db = 2 * _LINEARITY * fiber_db
    return Change(Site.SECTION, from_m, place_sigma_m, ramp.loss_db, ramp.sigma_db, end_m=to_m, allowed_db=allowed_db)
