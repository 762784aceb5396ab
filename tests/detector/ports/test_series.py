"""Each port's hourly and daily series, and polls of any age in any order."""

import random
from dataclasses import asdict
from datetime import timedelta

import numpy as np
import pytest
from msgspec.structs import replace
from sqlalchemy import select

from baseline_store.samples.series import congested_links, load_series
from baseline_store.samples.tables import buckets
from detector.model.columns import pack, to_columns
from detector.model.samples import Counter, PortSample, PowerUnit
from detector.model.series import Resolution
from detector.ports.buckets import Bucket, decode_bucket, encode_bucket, poll_ids, summarise
from fiberdrift.pipeline.handlers import handle_payloads
from fiberdrift.pipeline.intake.embedded import handle_messages
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.runtime.settings import Settings
from fiberdrift.services.upkeep.sweep import sweep
from ingest.wire import codec
from ingest.wire.messages import PortPoll
from tests.support.clock import Clock
from tests.support.fabric import HOST, LINK, Fabric, at, poll

DAY = 24 * 60
LANE_BITS_PER_MINUTE = 60 * 100 * 10**9


def reading(minute, **fields):
    return PortPoll(device=HOST[0], source="mlxlink", at=at(minute), ports=(PortSample(port=HOST[1], **fields),))


def on_the_hour(minute):
    return minute - at(0).minute


def series(monitor, resolution=Resolution.HOUR, since=None):
    with monitor.database.read() as connection:
        ((found,),) = load_series(connection, [1], resolution, since).values()
    return found


def send(monitor, polls, size=200):
    polls = list(polls)
    monitor.clock.now = max(monitor.clock.now, *(each.at for each in polls))
    for first in range(0, len(polls), size):
        assert handle_messages(monitor, polls[first : first + size]) == []


def test_an_hour_has_the_mean_of_each_lane_without_its_bad_readings(any_monitor):
    Fabric(any_monitor).map(LINK)
    polls = []
    for minute in range(180):
        rx = -40.0 if minute == 7 else -9.0 if minute == 70 else -1.0 - minute // 60 * 0.1
        fields = {"rx_dbm": (rx, -40.0), "tx_dbm": (0.5, None, 0.7), "bias_ma": (7.25,), "module_c": 40 + minute % 2}
        errors = (minute * 6000, minute * 600_000, 0, 0)
        polls.append(reading(on_the_hour(minute), rate_gbps=200, lane_errors=errors, module_serial="M1", **fields))
    send(any_monitor, polls, size=7)
    found = series(any_monitor)
    assert (found.side, found.source, found.serials) == ("A", "mlxlink", ("M1",) * 3)
    assert found.readings.tolist() == [60] * 3
    assert found.times_s[0] == at(on_the_hour(29.5)).timestamp()
    np.testing.assert_allclose(found.rx_dbm, [[-1.0, -40], [-1.1, -40], [-1.2, -40]])
    np.testing.assert_allclose(found.tx_dbm, [[0.5, np.nan, 0.7]] * 3)
    np.testing.assert_allclose(found.bias_ma, [[7.25]] * 3)
    np.testing.assert_allclose(found.module_c, [40.5] * 3)
    np.testing.assert_allclose(found.lane_ber, [[1e-9, 1e-7]] * 3)
    np.testing.assert_allclose(found.raw_ber, [5.05e-8] * 3)
    assert series(any_monitor, Resolution.DAY).readings.sum() == 180
    assert len(series(any_monitor, since=at(on_the_hour(61))).times_s) == 2


@pytest.mark.parametrize("order", [1, -1])
def test_a_sample_that_comes_again_among_other_ports_counts_once(monitor, order):
    Fabric(monitor).map(LINK)
    alone = [reading(on_the_hour(minute), rx_dbm=(-1,)) for minute in range(0, 600, 10)]
    together = [replace(each, ports=(PortSample(port="mlx5_3", rx_dbm=(-2,)), *each.ports)) for each in alone]
    for polls in (alone, together)[::order]:
        send(monitor, polls)
    assert series(monitor).readings.tolist() == [6] * 10
    assert series(monitor, Resolution.DAY).readings.sum() == 60


def test_sparse_counts_give_a_ber_but_not_across_a_reset_or_a_drop(monitor):
    Fabric(monitor).map(LINK)
    counts = [(0, 0), (720, 0), (10, 0), (730, 0), (10**9, 1)]
    counters = [{Counter.RAW_ERRORS: errors * 1000, Counter.LINK_DOWNED: drops} for errors, drops in counts]
    send(monitor, (reading(120 * n, rate_gbps=100, counters=each) for n, each in enumerate(counters)))
    np.testing.assert_allclose(series(monitor).raw_ber, [np.nan, 1e-9, np.nan, 1e-9, np.nan])


def test_a_stated_ber_is_kept_and_two_modules_are_never_averaged(monitor):
    Fabric(monitor).map(LINK)
    old, new = {"module_serial": "M1", "raw_ber": 2.5e-9}, {"module_serial": "M2", "raw_ber": 0}
    send(monitor, [reading(on_the_hour(1), rx_dbm=(-1,), **old), reading(on_the_hour(2), rx_dbm=(-3,), **new)])
    found = series(monitor)
    assert (found.serials, found.rx_dbm.tolist()) == (("M1", "M2"), [[-1], [-3]])
    np.testing.assert_allclose(found.raw_ber, [2.5e-9, 0], rtol=1e-3)


@pytest.mark.parametrize("is_late", [False, True])
def test_two_sheets_of_the_same_times_with_other_columns_both_count_once(monitor, is_late):
    Fabric(monitor).map(LINK)
    times = [on_the_hour(minute) for minute in range(0, 120, 2)]
    sheets = [[reading(n, **fields) for n in times] for fields in ({"rx_dbm": (-1,)}, {"module_c": 40})]
    polls = [*sheets[0], *sheets[1]]
    send(monitor, polls if is_late else sorted(polls, key=lambda each: each.at), size=20)
    send(monitor, polls)
    found = series(monitor)
    assert (found.rx_dbm.tolist(), found.module_c.tolist()) == ([[-1], [-1]], [40, 40])
    assert found.readings.tolist() == [60, 60]


def test_levels_that_were_taken_for_milliwatts_are_put_right(monitor):
    Fabric(monitor).map(LINK)
    guessed = reading(0, rx_dbm=(3.01,), power_unit=PowerUnit.ASSUMED_MW)
    send(monitor, [guessed, reading(60, rx_dbm=(-0.5,), power_unit=PowerUnit.DBM)])
    np.testing.assert_allclose(series(monitor).rx_dbm, [[2], [-0.5]], atol=0.01)


def test_hours_give_way_to_days_with_no_job_and_a_repeat_still_does_nothing(any_monitor):
    Fabric(any_monitor).map(LINK)
    polls = [reading(minute, rx_dbm=(-1,)) for minute in range(0, 50 * DAY, DAY // 2)]
    for first in range(0, len(polls), 10):
        send(any_monitor, polls[first : first + 10])
    send(any_monitor, polls)
    with any_monitor.database.read() as connection:
        oldest_s = min(connection.scalars(select(buckets.c.start_s).where(buckets.c.length_s == Resolution.HOUR)))
    assert timedelta(days=35) <= timedelta(seconds=polls[-1].at.timestamp() - oldest_s) <= timedelta(days=40)
    assert series(any_monitor, Resolution.DAY).readings.sum() == len(polls)


def test_congestion_is_read_from_the_series(monitor):
    Fabric(monitor).map(LINK)
    waits = (min(max(minute - 120, 0), 20) * 60 * 3 * 10**7 for minute in range(300))
    send(monitor, (reading(on_the_hour(n), counters={Counter.XMIT_WAIT: count}) for n, count in enumerate(waits)))
    with monitor.database.read() as connection:
        found = [bool(congested_links(connection, [1], at(on_the_hour(minute)))) for minute in (100, 150, 290)]
    assert found == [False, True, False]


def test_a_batch_that_was_rolled_back_leaves_nothing_in_memory(monitor):
    fabric = Fabric(monitor).map(LINK).send(*map(poll, range(5)))
    with monitor.batch(dry_run=True) as batch:
        handle_payloads(batch, [("test", codec.encode(poll(5, errors=500)))])
    assert fabric.send(poll(6, errors=500)).assessment().state == "degraded"


def test_packed_polls_that_are_unsound_are_refused_alone(any_monitor):
    fabric = Fabric(any_monitor).map(LINK).send(*map(poll, range(0, 250, 5)))
    two_ports = to_columns([PortSample(port="1"), PortSample(port="2")])
    wrong = (b"junk", pack(to_columns([PortSample(port="a\0b")])), pack(two_ports._replace(states=b"\x90")))
    messages = [replace(codec.packed(poll(minute)), columns=each) for minute in (1, 246) for each in wrong]
    refused = handle_messages(any_monitor, [*messages, codec.packed(poll(247, errors=500))])
    assert [each.kind for each in refused] == ["refused"] * 6
    assert fabric.assessment().state == "degraded"


def eventful_polls(draw, step_minutes):
    """Noisy readings, with errors, drops, outages, resets, and at most one swap and one fall of light."""
    count, errors, drops, polls = 150, 0, 0, []
    swap, fall = draw.randrange(2 * count), draw.randrange(2 * count)
    for n in range(count):
        errors, drops = errors + draw.choice([0] * 30 + [2, 400]), drops + (draw.random() < 0.02)
        errors, drops = (0, 0) if draw.random() < 0.005 else (errors, drops)
        polls.append(
            reading(
                n * step_minutes,
                up=draw.random() > 0.02,
                counters={Counter.SYMBOL_ERRORS: errors, Counter.LINK_DOWNED: drops},
                rx_dbm=(round(draw.uniform(-1.1, -1), 2), -1.0 - 2 * (n >= fall)),
                module_c=round(draw.gauss(50, 2), 1),
                lane_errors=(int((n + 1) * step_minutes * 1e-9 * LANE_BITS_PER_MINUTE) + draw.randrange(9),) * 2,
                module_serial="M2" if n >= swap else "M1",
            )
        )
    return polls


@pytest.mark.parametrize(("seed", "step_minutes"), list(enumerate([0.5, 0.5, 2, 5, 5, 30, 120, 600])))
def test_any_order_at_any_age_gives_the_same_series_and_verdict(tmp_path, seed, step_minutes):
    draw = random.Random(seed)
    polls, outcomes = eventful_polls(draw, step_minutes), []
    shuffled = [*polls, *map(codec.packed, draw.sample(polls, 20))]
    draw.shuffle(shuffled)
    for name, arrivals, size in (("a", polls, 50), ("b", shuffled, draw.randint(5, 20)), ("c", polls[::-1], 30)):
        with open_monitor(Settings(db=f"sqlite:///{tmp_path}/{name}.db"), Clock(at(0))) as monitor:
            fabric = Fabric(monitor).map(LINK)
            send(monitor, arrivals, size)
            sweep(monitor)
            result = fabric.assessment()
            verdict = replace(result, reasons=tuple(map(type, result.reasons)), light_loss_db=None, raw_ber=None)
            outcomes.append(([asdict(series(monitor, each)) for each in Resolution], verdict))
    for found, verdict in outcomes[1:]:
        np.testing.assert_equal(found, outcomes[0][0])
        assert verdict == outcomes[0][1]


@pytest.mark.parametrize("seed", range(30))
def test_a_bucket_reads_back_as_it_was_written(seed):
    draw, polls = random.Random(seed), {}

    def values(*choices):
        return tuple(draw.choice(choices) for _ in range(draw.choice([0, 4, 4, 4, 8])))

    for minute in range(draw.randint(1, 6)):
        ports = [
            PortSample(
                port=str(port),
                module_serial=draw.choice(["M1"] * 9 + ["M2"]),
                rx_dbm=values(None, -100, -40, -1.234, 0.001, 100),
                raw_ber=draw.choice([None, 0, 1e-9]),
                counters=draw.choice([{}, {Counter.RAW_ERRORS: draw.choice([0, 7, 2**63 - 1])}]),
                lane_errors=values(None, 0, 7, 2**63 - 1),
                fec_bins=values(0, 9, 2**63 - 1),
            )
            for port in range(draw.choice([0, 2, 2, 2, 3]))
        ]
        columns = to_columns(ports)
        polls[poll_ids([(at(on_the_hour(minute)), columns)])[0]] = columns
    bucket = Bucket()
    bucket.add(polls, summarise(polls), Resolution.HOUR)
    found = decode_bucket(encode_bucket(bucket))
    np.testing.assert_equal(found.polls, bucket.polls)
    np.testing.assert_equal(found.summary, bucket.summary)


def test_another_port_s_history_reaches_days_whose_hours_have_expired(monitor):
    Fabric(monitor).map(LINK)
    own = [reading(on_the_hour(hour * 60), rx_dbm=(-1,)) for hour in range(30)]
    other = [replace(each, ports=(PortSample(port="mlx5_3", rx_dbm=(-2,)),)) for each in own]
    send(monitor, other)
    send(monitor, (replace(other[0], at=at(40 * DAY + hour * 60)) for hour in range(30)))
    for _ in range(2):
        send(monitor, own, size=7)
        sweep(monitor)
        assert series(monitor, Resolution.DAY).readings.sum() == 30
