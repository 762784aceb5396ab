"""What a comparison could not see, and what to do about that."""

import math

from detector.model.remarks import About, Remark, remark
from detector.otdr.behind import over_the_dark_db
from detector.otdr.cells import SETTLED_PULSES
from detector.otdr.difference import Difference
from detector.otdr.dimming import Dimming
from detector.otdr.elements import joints_m
from detector.otdr.ending import END_DROP_DB, Ending, drop_db
from detector.otdr.pairing import Pairing
from detector.otdr.peaks import Peak
from detector.otdr.physics import HALF_POWER_DB, WEAKEST_FLAT_END_DB
from detector.otdr.route import far_connector_shows
from detector.otdr.span import LONGEST_USUAL_CORD_M, SHORTEST_TEST_CORD_M, cord_reach_m, may_hide_connectors

_FADED_SHARE = 0.1
"""Where backscatter sinks into the noise varies by about this much from one trace to the next."""
_OTHER_CORDS_END_DB = 10.0
"""The open ends of two test cords are taken to reflect alike to within this."""
_SAME_PEAK_DB = 4.0
_SHOWS_THROUGH_DB = 21.0
"""A cord's end this far above the noise still shows behind 18 dB of loss, so its absence means there is no cord."""
_UNMATED_RISE_DB = 20.0
"""Dirt raises a mated connector's reflectance by less than this."""


def link_not_reached(pairing: Pairing) -> Remark | None:
    """The doubt where the light never entered the link, so that the trace says nothing about it."""
    if pairing.span.start_m >= pairing.baseline.end_m - pairing.tolerance_m:
        return remark(About.NO_LINK_IN_BASELINE)
    start_m = pairing.origin_m if pairing.is_part else pairing.span.start_m
    if pairing.retest.ending is not Ending.END or pairing.retest_end_m > start_m + pairing.tolerance_m:
        return None
    if pairing.retest_end_m < start_m - pairing.tolerance_m:
        return remark(About.ENDS_IN_LAUNCH_CORD)
    # A connector that is not plugged in would reflect more than it did.
    was, now = pairing.connector_at(pairing.retest_end_m), pairing.retest.end_peak
    if was and now and abs(was.reflectance_db - now.reflectance_db) < _SAME_PEAK_DB:
        return None
    return remark(About.ENDS_AT_FIRST_CONNECTOR)


def link_end_unknown(pairing: Pairing) -> Remark | None:
    """The doubt where an open end has moved, which may be a new receive cord if the last connector does not show."""
    span, old_end, new_end = pairing.span, pairing.baseline.end_peak, pairing.retest.end_peak
    if not span.end_is_guessed or not span.has_launch_cord or pairing.match.ends_meet or pairing.is_part:
        return None
    if old_end is None or new_end is None or abs(old_end.reflectance_db - new_end.reflectance_db) > _SAME_PEAK_DB:
        return None
    if not _may_be_other_cords(pairing):
        return None
    return remark(About.LINK_END_UNKNOWN, *map(pairing.distance_m, (pairing.retest_end_m, pairing.baseline.end_m)))


def _may_be_other_cords(pairing: Pairing) -> bool:
    baseline, span = pairing.baseline, pairing.span
    if span.has_receive_cord:
        # The last connector was only a step, which a cord with more backscatter can level.
        return _ends_in_a_step(pairing) and pairing.retest_end_m > span.end_m and not far_connector_shows(pairing)
    if pairing.launch_change_m and may_hide_connectors(baseline, span.start_m):
        return True
    ends_m = (baseline.end_m, pairing.retest_end_m)
    return any(
        all(SHORTEST_TEST_CORD_M < end_m - place_m < LONGEST_USUAL_CORD_M for end_m in ends_m)
        for place_m in joints_m(baseline)
        if place_m > span.start_m + pairing.tolerance_m
    )


def _ends_in_a_step(pairing: Pairing) -> bool:
    """Whether no peak marks the link's last connector, so that it may as well be a splice."""
    return not any(pairing.at_far_end(peak.place_m) for peak in pairing.baseline.peaks)


def same_fall(pairing: Pairing) -> Remark | None:
    """The doubt where one trace ends and the other falls just as far but goes on: only their noise differs."""
    if pairing.match.ends_meet:
        return None
    traces = [(pairing.baseline, 0.0), (pairing.retest, pairing.match.shift_m)]
    (short, short_shift_m), (long, long_shift_m) = sorted(traces, key=lambda each: each[0].end_m - each[1])
    place_m = short.end_m - short_shift_m
    further_m = long.end_m - long_shift_m - place_m
    if short.ending is not Ending.END or further_m < 2 * pairing.pulse_m:
        return None
    settled_m = min(SETTLED_PULSES * pairing.pulse_m, further_m / 2)
    places_m = (place_m, place_m + settled_m, place_m + min(3 * settled_m, further_m))
    fall_db, short_fall_db = (
        drop_db(layout.cells, *(at_m + shift_m for at_m in places_m))
        for layout, shift_m in ((long, long_shift_m), (short, short_shift_m))
    )
    if not END_DROP_DB <= fall_db < math.inf or abs(short_fall_db - fall_db) > HALF_POWER_DB:
        return None
    return remark(About.SAME_FALL, fall_db, pairing.distance_m(place_m))


def end_in_doubt(pairing: Pairing, dimming: Dimming | None) -> bool:
    """Whether the baseline's receive cord does not show, and nothing proves that it was left off."""
    if not pairing.span.has_receive_cord or pairing.is_part or not pairing.at_far_end(pairing.retest_end_m):
        return False
    if dimming:
        return dimming.loss_db is None
    if pairing.setup.receive_m:
        return True
    mated, end = pairing.connector_at(pairing.retest_end_m), pairing.retest.end_peak
    mated_db = mated.reflectance_db if mated and not mated.clipped else None
    is_open = proves_open_end(mated_db, end.reflectance_db if end else None)
    return pairing.retest.ending is not Ending.CUT_OFF and not is_open


def proves_open_end(mated_db: float | None, end_db: float | None) -> bool:
    """Whether a connector's reflectance has risen further than dirt can take it."""
    return mated_db is not None and end_db is not None and end_db - mated_db >= _UNMATED_RISE_DB


def _may_be_open(end: Peak, open_end: Peak) -> bool:
    """Whether `end` reflects as the far end of the baseline's receive cord did, or as any flat connector does."""
    rise_db = end.reflectance_db - open_end.reflectance_db
    is_weaker, is_stronger = rise_db < -_SAME_PEAK_DB, rise_db > _SAME_PEAK_DB
    is_other = (is_weaker and not end.clipped) or (is_stronger and not open_end.clipped)
    return end.reflectance_db >= WEAKEST_FLAT_END_DB or not is_other


def _reflect_alike(was: Peak, now: Peak) -> bool:
    """Whether two peaks may have the same reflectance. A clipped peak may be of any height."""
    return was.clipped if now.clipped else abs(was.reflectance_db - now.reflectance_db) < _SAME_PEAK_DB


def _would_show(pairing: Pairing, open_end: Peak, end: Peak) -> bool:
    return over_the_dark_db(pairing.retest, end.base_db + open_end.height_db) >= _SHOWS_THROUGH_DB


def may_be_dark(pairing: Pairing, dimming: Dimming | None) -> Remark | None:
    """The doubt where the re-test ends at the last connector, and does not show that it merely had no receive cord."""
    old_end, new_end = pairing.baseline.end_peak, pairing.retest.end_peak
    if not end_in_doubt(pairing, dimming):
        return None
    mated = pairing.connector_at(pairing.retest_end_m)
    if dimming:
        return remark(About.DARK_BUT_REFLECTS)
    if pairing.setup.receive_m is not None:
        return remark(About.DARK_WITH_RECEIVE_CORD) if pairing.setup.receive_m else None
    if mated and new_end and _reflect_alike(mated, new_end):
        return remark(About.DARK_AS_WHEN_MATED)
    if old_end and (new_end is None or not _may_be_open(new_end, old_end)):
        return remark(About.DARK_AND_NO_OPEN_END)
    return None if old_end and new_end and _would_show(pairing, old_end, new_end) else remark(About.DARK_OR_NO_CORD)


def shortfall(pairing: Pairing, detectable_db: float, needed_db: float) -> Remark | None:
    """Why finding nothing does not mean that the link is unchanged."""
    span, retest = pairing.span, pairing.retest
    unseen_m = span.end_m - pairing.retest_end_m
    open_ended = pairing.baseline.ending is not Ending.END and not span.has_receive_cord
    slack_m = _FADED_SHARE * (span.end_m - span.start_m) if open_ended else 2 * pairing.tolerance_m
    if unseen_m > slack_m and retest.ending is not Ending.END:
        reached_m = pairing.distance_m(pairing.retest_end_m), pairing.distance_m(span.end_m)
        if retest.ending is Ending.FADED:
            return remark(About.RETEST_FADES, *reached_m)
        range_m = 1.25 * (pairing.baseline.end_m + pairing.match.shift_m - retest.front_m)
        return remark(About.RETEST_CUT_OFF, *reached_m, range_m)
    if _last_section_may_be_broken(pairing):
        return remark(About.ENDS_IN_RECEIVE_CORD, pairing.distance_m(pairing.retest_end_m))
    if not math.isfinite(detectable_db):
        return remark(About.WITHIN_DEAD_ZONES)
    if round(detectable_db, 2) > needed_db:
        was_db, now_db = pairing.baseline.noise_at(span.end_m), retest.noise_at(span.end_m + pairing.match.shift_m)
        return remark(About.BASELINE_TOO_NOISY if was_db > 1.5 * now_db else About.TOO_NOISY, detectable_db)
    return None


def _last_section_may_be_broken(pairing: Pairing) -> bool:
    """Whether an early end in a guessed receive cord may be a break. A shorter cord would end as the old one did."""
    span, old_end, new_end = pairing.span, pairing.baseline.end_peak, pairing.retest.end_peak
    if not span.has_receive_cord or not span.end_is_guessed or pairing.match.ends_meet or pairing.is_part:
        return False
    if not span.end_m + pairing.tolerance_m < pairing.retest_end_m < pairing.baseline.end_m:
        return False
    if (cord_m := pairing.setup.receive_m) and pairing.retest.ending is Ending.END:
        # The stated cord does not show whole, so it or the link is broken.
        return abs(pairing.cords_m[1][1] - cord_m) > cord_reach_m(pairing.retest, cord_m)
    is_doubtful = _ends_in_a_step(pairing)
    if old_end is None or pairing.retest.ending is not Ending.END or (pairing.launch_change_m and not is_doubtful):
        return False
    within_db = _SAME_PEAK_DB if is_doubtful else _OTHER_CORDS_END_DB
    return new_end is None or abs(new_end.reflectance_db - old_end.reflectance_db) > within_db


def blind_stretches(pairing: Pairing, difference: Difference | None) -> tuple[tuple[float, float], ...]:
    """The ends of the link that lie outside the two traces' common backscatter."""
    start_m, end_m = pairing.span.start_m, pairing.span.end_m
    stretches = [(start_m, end_m)]
    if difference is not None:
        first, last = difference.levels.gaps[0], difference.levels.gaps[-1]
        stretches = [(start_m, difference.place_m(first.right)), (difference.place_m(last.left), end_m)]
    return tuple(
        (pairing.distance_m(max(from_m, start_m)), pairing.distance_m(min(to_m, end_m)))
        for from_m, to_m in stretches
        if to_m > from_m
    )


def setup_remarks(pairing: Pairing, *, cord_is_dim: bool) -> list[Remark]:
    """How the two tests differed, and what that hides."""
    if pairing.is_part:
        return [remark(About.TRUNK_ONLY)]
    remarks = []
    span, retest = pairing.span, pairing.retest
    if not span.has_launch_cord or span.start_m + pairing.match.shift_m < retest.clear_m:
        remarks.append(remark(About.NO_LAUNCH_CORD))
    elif abs(change_m := pairing.launch_change_m) >= 0.5 and not pairing.is_mirrored:
        remarks.append(remark(About.LONGER_LAUNCH_CORD if change_m > 0 else About.SHORTER_LAUNCH_CORD, abs(change_m)))
    if pairing.baseline.ending is not Ending.END and not span.has_receive_cord:
        remarks.append(remark(About.BASELINE_STOPS_SHORT, pairing.distance_m(span.end_m)))
    elif span.has_receive_cord and retest.ending is Ending.END and not pairing.match.ends_meet:
        was_m, now_m = pairing.cords_m[1]
        if now_m > pairing.tolerance_m and not pairing.is_mirrored:
            remarks.append(remark(About.OTHER_RECEIVE_CORD, now_m, was_m))
        elif abs(now_m) <= pairing.tolerance_m and not cord_is_dim:
            remarks.append(remark(About.NO_RECEIVE_CORD))
    return remarks
