"""A lane's learned baseline, from the series to the assessment."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from benchmarks.simulated_lanes import LaneFault, simulate_link
from detector.drift.learn import changes_across, fit_ports, learn_link
from detector.model.drift import Signal
from detector.model.fabric_settings import FabricSettings
from detector.model.links import Side
from detector.model.series import PortSeries, Start

SETTINGS = FabricSettings()


def moment(day):
    return datetime.fromtimestamp(day * 86400, UTC)


def link(days=20, loss=lambda day: 0 * day, heat=lambda day: 0 * day, noise_db=0.03):
    """Hourly rows. `loss` is on lane 2 into end A, whose monitor reads 0.03 dB lower for each degree."""
    rng, day = np.random.default_rng(1), np.arange(0.5, days * 24) / 24
    celsius = 50 + 3 * np.sin(2 * np.pi * day) + heat(day)

    def end(side, lost_db):
        return PortSeries(
            side=side,
            source="readings",
            times_s=day * 86400,
            readings=np.ones(len(day), int),
            rx_dbm=rng.normal(-1.2, noise_db, (len(day), 4))
            - np.outer(lost_db, [0, 1, 0, 0])
            - 0.03 * (celsius[:, None] - 50),
            tx_dbm=rng.normal(1.2, 0.01, (len(day), 4)),
            bias_ma=np.empty((len(day), 0)),
            module_c=celsius,
            raw_ber=10 ** (rng.normal(-9, 0.05, len(day)) + 1.5 * lost_db),
            lane_ber=np.empty((len(day), 0)),
            serials=("M1",) * len(day),
        )

    return [end(Side.A, loss(day)), end(Side.B, 0 * day)]


def drifting(ends, **options):
    drifts = learn_link(ends, SETTINGS, **options).drifts
    return [(each.baseline.side, each.baseline.signal, each.baseline.lane) for each in drifts if each.baseline.lane]


LANE_2 = [(Side.A, Signal.LOSS, 2)]


def test_heat_is_not_a_loss_but_a_loss_that_comes_with_it_is():
    hotter = lambda day: 20.0 * (day > 12)  # noqa: E731
    assert drifting(link(heat=hotter)) == []
    ends = link(heat=hotter, loss=lambda day: 0.7 * (day > 12))
    assert drifting(ends) == LANE_2
    changes = changes_across(fit_ports(ends, SETTINGS), moment(12))
    lost_db = [each.change for each in changes if (each.side, each.signal) == (Side.A, Signal.LOSS)]
    assert lost_db == pytest.approx([0, 0.7, 0, 0], abs=0.08)


def test_a_noisy_lane_needs_a_larger_change():
    step = lambda day: 0.5 * (day > 12)  # noqa: E731
    assert (drifting(link(loss=step)), drifting(link(loss=step, noise_db=0.6))) == (LANE_2, [])


def test_a_step_is_dated_and_gives_no_forecast():
    history = learn_link(link(loss=lambda day: 1.5 * (day > 12)), SETTINGS)
    assert abs(history.light_fell_at - moment(12)) < timedelta(hours=2)
    assert history.forecast is None


def test_a_decline_is_never_followed_however_slow():
    (drift,) = learn_link(link(days=200, loss=lambda day: 0.0025 * day), SETTINGS).drifting(Side.A, Signal.LOSS)
    assert drift.change == pytest.approx(0.5, abs=0.05)


def test_a_decline_is_forecast_until_it_ends():
    forecast = learn_link(link(loss=lambda day: 0.15 * np.clip(day - 10, 0, None)), SETTINGS).forecast
    assert forecast.earliest < moment(10 + 4 / 1.5 / 0.15) < forecast.latest
    assert learn_link(link(loss=lambda day: 0.3 * np.clip(day - 10, 0, 5)), SETTINGS).forecast is None


@pytest.mark.parametrize("repairs", [[], [moment(8)]], ids=["unrecorded", "recorded"])
def test_a_second_fall_after_a_cleaning_is_seen(repairs):
    assert drifting(link(loss=lambda day: 1.0 * (day < 8)), repairs=repairs) == []
    assert drifting(link(loss=lambda day: 1.0 * (day < 8) + 0.8 * (day > 17)), repairs=repairs) == LANE_2


@pytest.mark.parametrize(("left_db", "worked"), [(0.0, True), (0.9, False)])
def test_a_repair_has_a_before_and_an_after(left_db, worked):
    ends = link(loss=lambda day: np.select([day > 18, day > 12], [left_db, 1.4]))
    level = learn_link(ends, SETTINGS, [moment(18)]).repair.level
    assert [level.before - level.usual, level.after - level.usual] == pytest.approx([1.4, left_db], abs=0.1)
    assert level.is_usual_after is worked


def ber_alone(log_ber):
    end = link()[0]
    unread, scatter = np.empty((len(end.times_s), 0)), end.raw_ber / 1e-9
    return [replace(end, rx_dbm=unread, tx_dbm=unread, raw_ber=scatter * 10 ** log_ber(end.times_s / 86400))]


def test_ber_alone_shows_a_second_fall_after_a_cleaning_that_nobody_recorded():
    history = learn_link(
        ber_alone(lambda day: np.where(day < 8, -6.5, -9.5 + 0.35 * np.clip(day - 14, 0, None))), SETTINGS
    )
    assert [each.baseline.signal for each in history.drifts] == [Signal.BER]
    assert history.forecast.earliest < moment(14 + 4.5 / 0.35) < history.forecast.latest


@pytest.mark.parametrize("log_ber", [-8.5, -np.inf], ids=["trained again", "down"])
def test_a_ber_that_is_better_for_some_days_may_go_back(log_ber):
    assert not learn_link(ber_alone(lambda day: np.where((day > 9) & (day < 14), log_ber, -7.0)), SETTINGS).drifts


def test_a_swap_or_a_new_reference_restarts_the_baseline():
    near, far = ends = link(loss=lambda day: 1.5 * (day > 12))
    assert drifting([near, replace(far, serials=("M1",) * 288 + ("M2",) * 192)]) == []
    assert drifting(ends, since=moment(12)) == []


def test_bad_readings_are_passed_over_even_at_the_end():
    assert drifting(link(loss=lambda day: 5.0 * (np.arange(len(day)) % 40 == 39))) == []


def test_it_works_from_the_first_hours_with_one_end_and_no_temperature():
    near, _ = link(days=0.5, loss=lambda day: 1.8 * (day > 0.3))
    assert drifting([replace(near, module_c=np.full(12, np.nan))]) == [(Side.A, Signal.RX, 2)]


@pytest.mark.parametrize(("lost_db", "expected"), [(0.4, []), (2.2, [(Side.A, Signal.RX, 2)])])
def test_one_step_of_whole_dbm_is_no_fall(lost_db, expected):
    near, far = link(loss=lambda day: lost_db * (day > 12))
    assert drifting([replace(near, rx_dbm=near.rx_dbm.round()), far]) == expected


def test_days_and_hours_join_though_their_lanes_differ():
    (hours, _), (days, _) = link(days=2), link(days=1)
    days = replace(days, times_s=days.times_s - 43200, rx_dbm=days.rx_dbm[:, :2])
    joined = days.until(0.0).followed_by(hours)
    assert joined.rx_dbm.shape == (60, 4) and len(joined.serials) == 60
    assert np.isnan(joined.rx_dbm[:12, 2:]).all() and (np.diff(joined.times_s) > 0).all()


def test_simulated_faults_drift_and_healthy_links_do_not():
    assert all(learn_link(simulate_link(2, fault=each, plain=True).ends, SETTINGS).drifts for each in LaneFault)
    assert not any(learn_link(simulate_link(seed).ends, SETTINGS).drifts for seed in range(20))


def test_two_bad_readings_are_no_drift_in_the_first_hours():
    assert drifting(link(days=0.5, loss=lambda day: 3.0 * np.isin(np.arange(12), [9, 11]))) == []


def with_bias(end, bias_ma):
    return replace(end, bias_ma=bias_ma + np.random.default_rng(2).normal(0, 0.02, bias_ma.shape))


def test_a_laser_whose_bias_climbs_or_has_topped_out_is_given_a_range():
    near, far = link()
    for most in (1.0, 0.24):
        wear = np.clip(0.03 * (far.times_s / 86400 - 10), 0, most)
        forecast = learn_link([near, with_bias(far, 8 + 8 * np.outer(wear, [0, 1, 0, 0]))], SETTINGS).forecast
        assert moment(20) < forecast.earliest < moment(35) < forecast.latest < moment(60)


@pytest.mark.parametrize("new_ma", [(9.2, 9.2, 9.2, 9.2), (9.3, 7.6, 8.1, 8.8)])
def test_a_swap_with_no_serial_is_neither_ageing_nor_loss(new_ma):
    near, far = link(loss=lambda day: 1.5 * (day > 12))
    far = with_bias(replace(far, serials=(None,) * 480), np.where(far.times_s[:, None] > 12 * 86400, new_ma, 8.0))
    assert drifting([near, far]) == []
    assert drifting([near, replace(far, serials=("M1",) * 480)]) == LANE_2


def test_two_lasers_that_age_quickly_are_no_swap():
    near, far = link()
    wear = np.outer(0.06 * np.clip(far.times_s / 86400 - 10, 0, None), [1, 1, 0, 0])
    far = with_bias(replace(far, serials=(None,) * 480), 8 + 8 * wear)
    assert drifting([near, far]) == [(Side.B, Signal.BIAS, 1), (Side.B, Signal.BIAS, 2)]


def test_a_fall_before_the_first_bucket_is_measured_from_the_start():
    near, far = link()
    far = replace(far, start=Start(tx_dbm=(1.2,) * 4))
    assert drifting([replace(near, start=Start(rx_dbm=(-1.2, 0.8, -1.2, -1.2))), far]) == LANE_2
    assert drifting([replace(near, start=Start(rx_dbm=(-1.2, -0.6, -1.2, -1.2))), far]) == []


def test_a_bad_first_reading_of_the_far_laser_is_no_start():
    near, far = link()
    ends = [replace(near, start=Start(rx_dbm=(-1.2,) * 4)), replace(far, start=Start(tx_dbm=(1.2, -3, 1.2, 1.2)))]
    assert drifting(ends) == []


@pytest.mark.parametrize(("steps_db", "is_swap"), [((0.6, -0.9, 0.1, -0.5), True), ((-0.9, -0.9, -0.9, -0.9), False)])
def test_with_neither_serial_nor_bias_only_a_laser_that_gains_shows_a_swap(steps_db, is_swap):
    near, far = link()
    far = replace(far, serials=(None,) * 480, tx_dbm=far.tx_dbm + np.outer(far.times_s > 12 * 86400, steps_db))
    history = learn_link([near, far], SETTINGS)
    assert (history.has_unnamed_swap, bool(history.drifts)) == (is_swap, not is_swap)


@pytest.mark.parametrize(("left_db", "worked"), [(0.0, True), (1.4, False)])
def test_a_swap_has_a_before_and_an_after_and_hides_no_fault_that_outlives_it(left_db, worked):
    near, far = link(loss=lambda day: np.select([day > 17, day > 12], [left_db, 1.4]))
    history = learn_link([near, replace(far, serials=("M1",) * 408 + ("M2",) * 72)], SETTINGS)
    swap = history.swap
    assert (swap.side, swap.worked, bool(history.drifts)) == (Side.B, worked, not worked)
    assert [swap.level.before, swap.level.after] == pytest.approx([-6.9, -9 + 1.5 * left_db], abs=0.15)


@pytest.mark.parametrize("stand_in", [0.0, 15e-255, 1e-15, 0.5])
def test_a_stand_in_for_a_ber_is_neither_a_baseline_nor_a_rise(stand_in):
    (end,) = ber_alone(lambda day: -7.5 + 0 * day)
    day = end.times_s / 86400
    stated = np.where((day < 2) | (day > 19), stand_in, end.raw_ber)
    assert not learn_link([replace(end, raw_ber=stated)], SETTINGS).drifts


def test_a_port_that_made_no_errors_for_days_and_now_does_has_drifted():
    assert learn_link(ber_alone(lambda day: np.where(day < 12, -np.inf, -7.0)), SETTINGS).drifts


@pytest.mark.parametrize(("hours", "is_drift"), [(1, False), (480, True)])
def test_a_mean_since_the_counters_were_cleared_shows_a_lasting_rise_and_not_a_burst(hours, is_drift):
    hour = np.arange(480)
    (end,) = ber_alone(lambda day: np.where((hour >= 400) & (hour < 400 + hours), -4.5, -8.5))
    assert bool(learn_link([replace(end, raw_ber=end.raw_ber.cumsum() / (hour + 1))], SETTINGS).drifts) is is_drift
