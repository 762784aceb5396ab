"""Counters over time: resets, gaps, silence, order of arrival and the size of what is kept."""

import shutil
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from sqlalchemy import func, select

from baseline_store.samples.port_names import renew_references
from baseline_store.samples.port_upkeep import prune_ports, thin_history
from baseline_store.samples.tables import checkpoints, port_history, ports, recent_polls
from baseline_store.samples.timeline import link_timeline
from baseline_store.status.tables import link_status
from baseline_store.stream.tallies import Tally, read_tallies
from detector.model.assessment import Condition
from detector.model.optics import RepairAction
from detector.model.reasons.gaps import PortSilent, UndatedErrors
from detector.model.reasons.symptoms import MarginalFec, RawBerRise
from detector.model.samples import Counter, PortSample
from fiberdrift.pipeline.intake.embedded import handle_messages
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.runtime.settings import Settings
from fiberdrift.services.repairs.places import RepairReport
from fiberdrift.services.repairs.record import record_repair
from fiberdrift.services.upkeep.retention import apply_retention
from fiberdrift.services.upkeep.sweep import sweep
from tests.support.clock import Clock
from tests.support.fabric import HOST, LEAF, LINK, Fabric, at, lanes, light, log, poll, verdict


@pytest.fixture
def fabric(monitor):
    return Fabric(monitor).map(LINK)


def query(monitor, statement):
    with monitor.database.read() as connection:
        return connection.execute(statement).all()


def test_a_lone_sample_is_only_a_starting_point(fabric):
    result = fabric.send(poll(0, errors=5000, drops=30)).assessment()
    assert verdict(result) == ("healthy", None)
    assert result.reasons[0] == UndatedErrors("gpu-041:mlx5_2", 5000)
    assert fabric.send(poll(1, errors=5000, drops=30)).assessment().reasons == ()


@pytest.mark.parametrize(
    ("counts", "state"),
    [
        ((10, 13), "healthy"),
        ((10, 12, 14), "degraded"),
        ((65000, 2, 2), "healthy"),
        ((65000, 2, 90), "degraded"),
        ((65000, 100), "healthy"),
        ((65000, 2000), "degraded"),
        ((900, None, 900), "healthy"),
        ((900, None, 990), "degraded"),
    ],
)
def test_errors_come_from_differences(fabric, counts, state):
    assert fabric.send(*(poll(minute, errors=n) for minute, n in enumerate(counts))).assessment().state == state


def test_errors_across_a_long_gap_are_spread_over_it(fabric):
    assert fabric.send(poll(0), poll(7 * 24 * 60, errors=40)).assessment().state == "healthy"


def test_two_sources_are_neither_subtracted_nor_added(fabric):
    fabric.send(poll(0, errors=7), poll(0, source="ufm", errors=9000))
    assert fabric.send(poll(1, errors=9), poll(1, source="ufm", errors=9002)).assessment().state == "healthy"
    result = fabric.send(poll(2, errors=107), poll(2, source="ufm", errors=9100)).assessment()
    assert (result.reasons[0].errors, result.reasons[0].counted_from, result.reasons[0].window_s) == (100, None, None)


def test_a_stuck_counter_is_never_healthy(fabric):
    stuck = {"errors": 65535, "stuck": (Counter.SYMBOL_ERRORS,)}
    result = fabric.send(poll(0, **stuck), poll(1, **stuck)).assessment()
    assert (result.state, result.conditions) == ("unknown", (Condition.STUCK_COUNTER,))
    assert fabric.send(poll(2)).assessment().state == "healthy"


def test_errors_clear_after_clean_samples_and_not_after_silence(fabric):
    fabric.send(poll(0), poll(1, errors=500))
    assert {Condition.ERRORS, Condition.STALE_FEED} <= set(fabric.assessment(minute=200).conditions)
    result = fabric.send(poll(201, errors=500)).assessment()
    assert (result.state, result.last_error_at, result.has_counters) == ("healthy", at(1), True)


def test_ber_is_of_the_interval_and_each_lane_has_its_own_history(fabric):
    usual = (3e-7, 1e-10, 1e-9, 1e-9)
    polls = lanes({0: usual, 2: usual, 4: (3e-7, 1e-10, 1e-7, 1e-9), 6: (9e-5, 1e-10, 1e-7, 1e-9)})
    assert fabric.send(*polls[:2]).assessment().state == "healthy"
    result = fabric.send(polls[2]).assessment()
    assert (result.state, result.conditions) == ("watch", (Condition.RAW_BER_DRIFT,))
    assert result.reasons[0] == RawBerRise(
        "gpu-041", "gpu-041:mlx5_2", (3,), at(4), pytest.approx(1e-7, rel=0.05), pytest.approx(1e-9, rel=0.05)
    )
    result = fabric.send(polls[3]).assessment()
    assert result.state == "degraded"
    assert result.raw_ber == pytest.approx(2.25e-5, rel=0.01)


def histogram(minute, marginal, bins=16, **fields):
    return poll(minute, fec_bins=((minute + 100) * 10**9, *(0,) * (bins - 2), marginal), **fields)


def test_fec_near_its_limit_is_watched_until_a_quiet_span(fabric):
    assert fabric.send(histogram(0, 0), histogram(1, 6)).assessment().state == "healthy"
    result = fabric.send(histogram(2, 12), histogram(3, 12)).assessment()
    assert (result.state, result.conditions) == ("watch", (Condition.RAW_BER_DRIFT,))
    assert result.reasons[0] == MarginalFec("gpu-041:mlx5_2", at(2))
    assert fabric.send(histogram(12, 14)).assessment().state == "healthy"


@pytest.mark.parametrize(
    ("first", "then", "state"),
    [
        (histogram(0, 5000, 8), histogram(1, 5200, 8), "healthy"),
        (histogram(0, 5000, 8), histogram(1, 5600, 8), "watch"),
        (histogram(0, 0), histogram(1, 900, drops=1), "healthy"),
        (histogram(0, 0, 5), histogram(1, 900, 5), "healthy"),
    ],
    ids=["its usual share", "12 times that", "training", "low bins only"],
)
def test_fec_bins_are_held_to_the_ports_own_history(fabric, first, then, state):
    assert fabric.send(first, then).assessment().state == state


def test_silence_is_noticed_once_and_a_feed_that_resumes_clears_it(any_monitor):
    fabric = Fabric(any_monitor).map(LINK).send(poll(0), poll(1))
    assert fabric.assessment(minute=15.9).state == "healthy"
    assert fabric.assessment(minute=16).conditions == (Condition.STALE_FEED,)
    any_monitor.clock.advance(minutes=30)
    assert sweep(any_monitor) == 0
    assert fabric.send(poll(47)).assessment().state == "healthy"


def test_a_port_that_its_feed_leaves_out_goes_stale(fabric):
    fabric.send(poll(0), *(poll(minute, ("gpu-041", "mlx5_7")) for minute in range(1, 17)))
    assert fabric.assessment().conditions == (Condition.STALE_FEED,)
    assert fabric.send(poll(17)).assessment().state == "healthy"


def test_counters_that_turn_to_na_go_stale(fabric):
    absent = {"errors": None, "drops": None}
    assert fabric.send(poll(0), poll(1), poll(15, **absent)).assessment().state == "healthy"
    result = fabric.send(poll(16, **absent)).assessment()
    assert (result.state, result.conditions) == ("unknown", (Condition.STALE_FEED,))
    assert result.reasons == (PortSilent("gpu-041:mlx5_2", at(1), only_counters=True),)
    assert fabric.send(poll(17)).assessment().state == "healthy"


def test_one_file_sent_by_hand_does_not_make_a_live_port_stale(fabric):
    assert fabric.send(light(0), *(poll(minute) for minute in range(0, 40, 5))).assessment().state == "healthy"


def test_files_from_the_past_may_come_in_any_order(fabric):
    fabric.monitor.clock.now = at(600)
    result = fabric.send(poll(300, errors=900), poll(0), poll(240, errors=1)).assessment()
    assert verdict(result) == ("degraded", "undetermined")
    assert result.reasons[-1] == PortSilent("gpu-041:mlx5_2", at(300), only_counters=False)


def test_files_that_are_days_apart_may_come_newest_first(fabric):
    day = 24 * 60
    assert fabric.send(poll(20 * day, errors=5000), poll(17 * day)).assessment().state == "degraded"
    assert fabric.send(poll(5 * day), poll(2 * day)).assessment().state == "degraded"


def test_late_future_and_repeated_polls_are_counted(any_monitor):
    fabric = Fabric(any_monitor).map(LINK).send(*(poll(minute / 2) for minute in range(60)))
    refused = handle_messages(any_monitor, [poll(0.2), poll(0.5), poll(29), poll(95)])
    assert [each.kind for each in refused] == ["refused"]
    # The feed is in doubt until a poll after the refused one is taken.
    assert set(fabric.assessment().conditions) == {"stale_feed", "refused_polls"}
    assert fabric.send(poll(30)).assessment().state == "healthy"
    assert fabric.send(poll(0.3, errors=500)).assessment().state == "degraded"
    with any_monitor.database.read() as connection:
        tallies = read_tallies(connection)
    assert (tallies[Tally.PORT_SAMPLES]["sysfs"].total, tallies[Tally.REPEATS]["poll"].total) == (63, 2)


def test_a_healthy_port_stores_no_more_and_touches_no_link(any_monitor):
    fabric = Fabric(any_monitor).map(LINK)
    polls = lanes({minute: (1e-9 * (1 + minute % 3 / 2),) * 4 for minute in range(300)})
    noisy = [(-1 + minute % 3 / 10,) * 4 for minute in range(300)]
    polls = [replace(p, ports=(replace(p.ports[0], rx_dbm=rx),)) for p, rx in zip(polls, noisy, strict=True)]
    fabric.send(*polls[:3])
    assessed = query(any_monitor, select(link_status.c.assessed_at))
    for first in range(3, 300, 9):
        any_monitor.clock.now = polls[first + 8].at
        handle_messages(any_monitor, polls[first : first + 9])
        assert sweep(any_monitor) == 0
    sizes = [
        query(any_monitor, select(func.count()).select_from(t))[0][0] for t in (recent_polls, checkpoints, port_history)
    ]
    # An hour is settled once its late polls have had their time.
    assert sizes[0] <= 90
    assert sizes[1:] in ([1, 1], [2, 1])
    assert query(any_monitor, select(link_status.c.assessed_at)) == assessed


def test_a_port_with_errors_in_every_poll_keeps_few_rows_and_every_error(fabric):
    fabric.monitor.clock.now = at(200)
    handle_messages(fabric.monitor, [poll(half / 2, errors=half * 10) for half in range(401)])
    with fabric.monitor.database.read() as connection:
        points = link_timeline(connection, fabric.link().id, at(-1)).points
    assert len(points) <= 22
    assert sum(point.errors for point in points) == 4000
    assert (fabric.assessment().since, fabric.assessment().errors_per_hour) == (at(0.5), 1200)


def test_pruning_keeps_what_the_reference_rests_on(any_monitor):
    fabric = Fabric(any_monitor).map(LINK).send(light(0), light(1, rx=(-2,) * 4))
    with any_monitor.batch() as batch:
        renew_references(batch.connection, [1], at(2))
    fabric.send(light(3, rx=(-3,) * 4), light(4, rx=(-4,) * 4), log(4, "link_up"))
    with any_monitor.batch() as batch:
        assert link_timeline(batch.connection, 1, at(3)).points[0].rx_dbm == (-3,) * 4
        assert prune_ports(batch.connection, at(5)) == 3
        batch.touch([1])
    assert fabric.assessment().light_loss_db == 2


def test_a_flapping_port_keeps_little_of_its_old_days_and_every_drop(any_monitor):
    old, recent = range(1, 31), range(40 * 24 * 60, 40 * 24 * 60 + 30)
    fabric = Fabric(any_monitor).map(LINK)
    fabric.send(poll(0), *(poll(minute, up=minute % 2 == 0, drops=n) for n, minute in enumerate([*old, *recent])))
    assessed = fabric.assessment()
    apply_retention(any_monitor)
    times = query(any_monitor, select(port_history.c.at).order_by(port_history.c.at))
    assert [each for (each,) in times] == [at(0), at(30), *map(at, recent)]
    with any_monitor.batch() as batch:
        assert sum(point.drops for point in link_timeline(batch.connection, 1, at(-1)).points) == 59
        batch.touch([1])
    assert fabric.assessment() == assessed


def test_thinning_spares_the_day_of_a_repair(fabric):
    fabric.send(poll(0), *(poll(minute, up=minute % 2 == 0, drops=minute) for minute in range(1, 31)))
    record_repair(fabric.monitor, fabric.link(), RepairReport(RepairAction.CLEANED, at=at(15)))
    with fabric.monitor.batch() as batch:
        assert thin_history(batch.connection, at(60)) == 0


def test_thinning_spares_what_the_reference_rests_on(fabric):
    readings = [light(minute, rx=(-1 - minute % 2 * 2,) * 4) for minute in range(31)]
    fabric.send(*readings[:15])
    with fabric.monitor.batch() as batch:
        renew_references(batch.connection, [1], at(14.5))
    fabric.send(*readings[15:])
    with fabric.monitor.batch() as batch:
        thin_history(batch.connection, at(60))
    times = [each for (each,) in query(fabric.monitor, select(port_history.c.at).order_by(port_history.c.at))]
    assert len(times) == 3
    assert times[1] in (at(14), at(15))


def test_absurd_polls_are_refused_alone(fabric):
    crowd = replace(poll(0, LEAF), ports=tuple(PortSample(port=str(n)) for n in range(5000)))
    refused = handle_messages(fabric.monitor, [poll(0, errors=2**70), crowd, poll(0, source="ufm")])
    assert [each.kind for each in refused] == ["malformed", "malformed"]
    assert len(query(fabric.monitor, select(ports))) == 1


STEP = st.tuples(
    st.sampled_from([0, 0, 1, 50, -1]), st.sampled_from([0, 0, 0, 1]), st.sampled_from([True, True, True, False]),
    st.sampled_from([-1.0, -1.0, -1.4, -3.0]), st.sampled_from(["M1"] * 9 + ["M2"]),
)  # fmt: skip


@st.composite
def stories(draw):
    """Messages in time order, and again with repeats and each held up by less than the lateness window."""
    messages = []
    for end, count in ((HOST, draw(st.integers(2, 50))), (LEAF, draw(st.integers(0, 6)))):
        errors = drops = 0
        for half, (more, dropped, up, rx, serial) in enumerate(draw(st.lists(STEP, min_size=count, max_size=count))):
            errors, drops = (0, 0) if more < 0 else (errors + more, drops + dropped)
            minute = 25 - (count - half) / 2
            messages.append(
                (minute, light(minute, end, (-1, rx, -1, -1), serial=serial, errors=errors, drops=drops, up=up))
            )
    kinds = st.sampled_from(["port_error", "retry_exceeded", "link_down", "link_up", "boot"])
    messages += [(m, log(m, kind)) for m, kind in draw(st.lists(st.tuples(st.integers(0, 24), kinds), max_size=4))]
    messages.sort(key=lambda each: each[0])
    arrivals = [*messages, *draw(st.lists(st.sampled_from(messages), max_size=3))]
    delayed = sorted(((minute + draw(st.floats(0, 9.9)), each) for minute, each in arrivals), key=lambda each: each[0])
    return [each for _, each in messages], [each for _, each in delayed], draw(st.integers(1, 6))


@settings(max_examples=25)
@given(story=stories())
def test_the_order_of_arrival_changes_nothing(fabric, tmp_path, story):
    in_order, delayed, batch_size = story
    fabric.monitor.database.close()
    outcomes = []
    for name, messages, size in (("a", in_order, len(in_order)), ("b", delayed, batch_size)):
        path = shutil.copy(fabric.monitor.database.url.database, tmp_path / f"{name}.db")
        with open_monitor(
            Settings(db=f"sqlite:///{path}", timezone="UTC"), Clock(at(25) + timedelta(seconds=1))
        ) as copy:
            for first in range(0, len(messages), size):
                assert handle_messages(copy, messages[first : first + size]) == []
            history = select(ports.c.key, port_history.c.at, port_history.c.health).join(ports)
            outcomes.append((Fabric(copy).assessment(), query(copy, history.order_by(ports.c.key, port_history.c.at))))
    assert outcomes[0] == outcomes[1]
