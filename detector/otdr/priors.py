"""What a sound end connector may seem to gain or lose from one test to the next."""

import math
from collections.abc import Sequence
from statistics import NormalDist, median_low
from typing import NamedTuple

from detector.model.findings import Comparison, EndReading
from detector.model.settings import DetectorSettings
from detector.otdr.cells import QUIETEST_DB
from detector.otdr.noise import threshold_chi2
from detector.otdr.pairing import Pairing
from detector.otdr.setup import LONE, SameCords

REMATED_DB = 0.022
"""One standard deviation between two matings. The largest change on public traces, 0.08 dB, is 3.6 of these."""
BACKSCATTER_SPREAD_DB = 0.04
"""One standard deviation between reels of one fiber type. Two cords on public traces differ by about 0.1 dB."""

_OTHER_CORD_DB = math.sqrt(2) * BACKSCATTER_SPREAD_DB
_BOTH_CORDS_CHANCE = 0.25
_SAME_LENGTH_CHANCE = 0.02
"""The chance that a test cord was changed although both cords have their old lengths."""
_SAME_CORD_M = 0.25
"""Two readings of one cord's length agree to within this."""
_SOUND_CHI2 = 9.0
_LIKELIER_CHI2 = 4.0
"""Odds of seven to one."""
_SHARED_PLACES = 24
"""The places that a shared offset's threshold allows for. Taken for a fault, it alarms on 12 strands at either end."""
_NEAR_FLOOR = 0.7
_FEWEST_SIBLINGS = 3
"""The fewest other strands that can show a cord's offset. With fewer, a faulty one could pass for the cord."""


class Prior(NamedTuple):
    mean_db: float
    sigma_db: float
    may_be_cord: bool = False
    """The test cord may have been changed, and no other trace shows what offset that gives."""


_NEW_MATING = Prior(0.0, 1.0)
"""Where a part meets another cord than at its baseline, its loss may be anything."""


class _Offset(NamedTuple):
    """What other traces with the same cords read at an end connector."""

    mean_db: float
    variance: float


def end_priors(pairing: Pairing, same_cords: SameCords) -> tuple[Prior, Prior]:
    """The change to expect at the link's first connector and at its last, when nothing is wrong."""
    others = [pairing.is_own_end(at) and pairing.is_other_cord(at) for at in (0, 1)]
    mating_db = REMATED_DB if pairing.setup.is_mated_anew else 0.0
    priors = []
    for at in 0, 1:
        # Cords are carried in pairs, so one of another length casts doubt on the other too.
        chance = 1.0 if others[at] else _BOTH_CORDS_CHANCE * others[1 - at]
        # A fixed test head keeps its cords.
        read_chance = chance or _SAME_LENGTH_CHANCE * pairing.setup.is_mated_anew
        has_others = read_chance and same_cords is not LONE and not pairing.is_mirrored
        if not pairing.is_own_end(at):
            priors.append(_NEW_MATING)
        elif has_others and (read := _shared_offset(same_cords, at, pairing.cords_m[at])):
            cord = _cord_offset(read, read_chance)
            priors.append(Prior(cord.mean_db, math.sqrt(mating_db**2 + cord.variance)))
        else:
            sigma_db = math.sqrt(mating_db**2 + chance * _OTHER_CORD_DB**2)
            priors.append(Prior(0.0, sigma_db, may_be_cord=chance > 0 and not pairing.is_mirrored))
    return priors[0], priors[1]


def _cord_offset(read: _Offset, chance: float) -> _Offset:
    """The cord's part of an offset, by Bayes' rule. It is another cord with some `chance`; the same one has none."""
    variance = read.variance + _OTHER_CORD_DB**2
    other = chance * NormalDist(0, math.sqrt(variance)).pdf(read.mean_db)
    same = (1 - chance) * NormalDist(0, math.sqrt(read.variance)).pdf(read.mean_db)
    chance, share = other / (other + same) if same else 1.0, _OTHER_CORD_DB**2 / variance
    mean_db = share * read.mean_db
    return _Offset(chance * mean_db, chance * (share * read.variance + (1 - chance) * mean_db**2))


def cords_are_in_doubt(lone: Comparison, settings: DetectorSettings) -> bool:
    """Whether other traces with the same cords are worth looking up."""
    return any(
        abs(each.cord_m - each.baseline_cord_m) > _SAME_CORD_M or abs(each.change_db) > _NEAR_FLOOR * settings.floor_db
        for each in lone.end_readings
        if each
    )


def may_change_verdict(result: Comparison, same_cords: SameCords, settings: DetectorSettings) -> bool:
    """Whether an end connector has a finding that the other traces may explain, or may have one that they show."""
    for end, reading in enumerate(result.end_readings):
        if reading and (read := _shared_offset(same_cords, end, (reading.baseline_cord_m, reading.cord_m))):
            found_db = reading.change_db if result.findings or result.improvements else 0.0
            if max(abs(found_db), abs(reading.change_db - read.mean_db)) > _NEAR_FLOOR * settings.floor_db:
                return True
    return False


def _shared_offset(same_cords: SameCords, end: int, cords_m: tuple[float, float]) -> _Offset | None:
    own, opposite = (
        _with_same_cords(same_cords.siblings[end], cords_m),
        _with_same_cords(same_cords.opposite[end], cords_m),
    )
    # A cord shows at whichever connector it meets, and a fault only adds loss. So the lesser offset is the cord's.
    if shared := [read for each in (own, opposite) if (read := _sibling_offset(each))]:
        return min(shared)
    if pooled := _sibling_offset(own + opposite):
        return pooled
    # With the baseline's own cords an earlier re-test has nothing to add, and might only hide a slow drift.
    earlier = _with_same_cords(same_cords.earlier[end], cords_m) if abs(cords_m[0] - cords_m[1]) > _SAME_CORD_M else []
    # The first re-test with these cords shows their offset. A later one would let a slow drift through.
    return _Offset(earlier[0].change_db, max(earlier[0].noise_db, QUIETEST_DB) ** 2) if earlier else None


def _with_same_cords(readings: Sequence[EndReading], cords_m: tuple[float, float]) -> list[EndReading]:
    return [each for each in readings if math.dist(cords_m, (each.baseline_cord_m, each.cord_m)) < _SAME_CORD_M]


def _sibling_offset(readings: Sequence[EndReading]) -> _Offset | None:
    """The offset that the other strands share. None if they are too few, or it is more than a cord could cause."""
    if len(readings) < _FEWEST_SIBLINGS:
        return None
    variances = [(each.change_db, REMATED_DB**2 + each.noise_db**2) for each in readings]
    middle_db = median_low(db for db, _ in variances)
    # Most strands may be faulty. Then the sound ones read clearly less, and more as a cord does.
    lower = [db for db, variance in variances if db < middle_db - math.sqrt(_SOUND_CHI2 * variance)]
    if len(lower) > 1 and middle_db**2 - median_low(lower) ** 2 > _LIKELIER_CHI2 * _OTHER_CORD_DB**2:
        middle_db = median_low(lower)
    if middle_db**2 > threshold_chi2(_SHARED_PLACES) * _OTHER_CORD_DB**2:
        return None
    # A faulty sibling stands apart from the rest, and is left out.
    sound = [(db, 1 / variance) for db, variance in variances if (db - middle_db) ** 2 < _SOUND_CHI2 * variance]
    weight = sum(weight for _, weight in sound)
    return _Offset(sum(db * weight for db, weight in sound) / weight, 1 / weight)
