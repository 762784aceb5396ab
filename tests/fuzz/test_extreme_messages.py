"""A well-formed message is handled or refused with a reason, whatever its values, and breaks nothing later."""

import io
import random
from contextlib import nullcontext, redirect_stdout
from datetime import UTC, datetime, timedelta, timezone
from unittest import mock

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from alerts.metrics import render_metrics
from detector.model.bounds import MAX_NAME_CHARS
from detector.model.errors import RejectKind
from detector.model.samples import MAX_COUNT, MAX_LANES, Counter, FiberEvidence, LogEvent, PortSample
from fiberdrift.cli.monitor.status import status
from fiberdrift.pipeline.intake.embedded import handle_messages
from fiberdrift.services.campaigns.running.lifecycle import tick
from fiberdrift.services.incidents import alerting
from fiberdrift.services.upkeep.sweep import sweep
from fiberdrift.simulate import cut, dirty_connector, shoot_sor
from ingest.wire import messages as m
from tests.support.fabric import LINK, ROUTE, Fabric

EXAMPLES = 30
one_of = st.sampled_from


def mostly(usual, *extremes):
    """A message with a dozen extreme fields would always be refused for one of them, and so test nothing else."""
    return one_of([*usual * (3 * len(extremes) // len(usual) + 1), *extremes])


def widest(length):
    """Four bytes a character, and nothing to compress."""
    chance = random.Random(length)
    return "".join(chr(chance.randrange(0x20000, 0x2A000)) for _ in range(length))


def names(*usual, most=MAX_NAME_CHARS):
    return mostly(usual, " ", ".", "²", "%_\\'\"{}\n\x1b[2J", "0x" + "f" * 16, "ΐ" * most, widest(most))


def rarely_broken(strategy, *broken):
    return st.integers(0, 39).flatmap(lambda roll: one_of(broken) if roll == 17 else strategy)


def times(now):
    near = [now - timedelta(seconds=seconds) for seconds in (0, 1e-6, 30, 200, 600)]
    zoned = now.astimezone(timezone(timedelta(hours=-23, minutes=-59)))
    years = [datetime(m.YEARS[0], 1, 1, tzinfo=UTC), datetime(m.YEARS[-1], 12, 31, tzinfo=UTC)]
    ends = (datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC), now.replace(tzinfo=None))
    return rarely_broken(mostly(near, zoned, now + timedelta(minutes=59), *years), *ends)


def lanes(values):
    return st.one_of(*(st.tuples(*[values] * size) for size in (0, 1, 4)), values.map(lambda one: (one,) * MAX_LANES))


TRACES = [shoot_sor(route, seed=5) for route in (ROUTE, cut(ROUTE, at_m=20), dirty_connector(ROUTE, 42.3, 0.9))]
COUNTS = one_of([0, 1, 255, 10**12, MAX_COUNT - 1, MAX_COUNT])
LEVELS = lanes(one_of([None, -100.0, -40.0, -1.0, 5e-324, 100.0]))
CELSIUS = one_of([m.COLDEST_C, 0.0, 21.5, m.HOTTEST_C])
DECIBELS = rarely_broken(one_of([-100.0, 0.0, 5e-324, 0.4, 100.0]), 1e308, float("nan"))
TEXTS = rarely_broken(one_of(["", "\\u0000", widest(2000)]), "a\0b", "x" * 100_000)
LINKS = rarely_broken(names("L1"), "", "L\0", "x" * 100_000)
STRAND = {"fiber": mostly([11], 0, 9999), "wavelength_nm": mostly([850], 0, 9999)}


def samples(port):
    sample = st.builds(
        PortSample,
        port=names(port, most=300),
        number=one_of([None, 0, 23, 9999]),
        guid=mostly([None], "", "0002c90300000001", widest(64)),
        aliases=mostly([()], ("",), ("23", "mlx5_2"), (widest(300),) * 8),
        up=one_of([None, True, False]),
        rate_gbps=one_of([None, 0.0, 5e-324, 400.0, 1e6]),
        counters=st.dictionaries(one_of(Counter), COUNTS) | COUNTS.map(lambda each: dict.fromkeys(Counter, each)),
        stuck=mostly([()], tuple(Counter)),
        lane_errors=lanes(st.none() | COUNTS),
        fec_bins=lanes(COUNTS),
        rx_dbm=LEVELS,
        tx_dbm=LEVELS,
        module_serial=mostly([None, "M1"], "", widest(300)),
    )
    broken = ({"counters": {Counter.SYMBOL_ERRORS: 10**30}}, {"rx_dbm": (1e308,) * 5000}, {"number": -(2**70)})
    return rarely_broken(sample, *(PortSample(port=port, **fields) for fields in broken))


def any_message(now):
    at = times(now)
    polls = [
        st.builds(
            m.PortPoll,
            device=names(device),
            source=names("mlxlink", most=64),
            at=at,
            ports=st.lists(samples(port), max_size=2).map(tuple),
        )
        for device, port in (("gpu-041", "mlx5_2"), ("leaf-08", "23"))
    ]
    event = st.builds(
        LogEvent,
        source=names("nccl", "kernel", most=64),
        kind=names("port_error", "link_down", "link_up", "retry_exceeded", "boot", "module_unplugged", most=64),
        fiber_evidence=one_of(FiberEvidence),
        at=at,
        began_before_s=one_of([0.0, 30.0, 1e7]),
        host=st.none() | names("gpu-041", most=300),
        device=st.none() | names("mlx5_2", most=300),
        line=TEXTS,
    )
    loss = st.builds(m.MeasuredLoss, **STRAND, insertion_loss_db=DECIBELS, return_loss_db=st.none() | DECIBELS, at=at)
    place = {"rack": st.none() | names("R1"), "zone": mostly([None], "Z1", widest(255))}
    maybe_celsius = st.none() | CELSIUS
    return st.one_of(
        *polls,
        st.builds(m.LogEvents, events=st.lists(event, max_size=3).map(tuple)),
        st.builds(m.LossReadings, link=LINKS, readings=st.lists(loss, max_size=3).map(tuple)),
        st.builds(
            m.TraceMessage,
            link=LINKS,
            **STRAND,
            file_name=TEXTS,
            data=mostly(TRACES, b""),
            sent_at=at,
            at=st.none() | at,
            instrument_at=st.none() | at,
            launch_m=mostly([None], 0.0, 5e-324, m.MAX_LAUNCH_M),
            temperature_c=maybe_celsius,
        ),
        st.builds(m.CoolingChange, **place, at=at, note=TEXTS, from_c=maybe_celsius, to_c=maybe_celsius),
        st.builds(m.Temperature, **place, sensor=names("inlet"), at=at, temperature_c=CELSIUS),
        st.builds(m.SourceReport, collector=names("c"), source=names("s", most=400), at=at, error=st.none() | TEXTS),
        st.builds(m.Unreadable, file_name=TEXTS, reason=TEXTS, data=st.just(b""), sent_at=at),
    )


def send_and_look(monitor, messages):
    """Returns the rejects, after everything that reads the stored state has run."""
    rejects = handle_messages(monitor, messages)
    assert [each.reason for each in rejects if each.kind is RejectKind.FAILED] == []
    sweep(monitor)
    alerting.tick(monitor)
    tick(monitor)
    with (
        mock.patch("fiberdrift.cli.monitor.status.open_monitor", lambda: nullcontext(monitor)),
        redirect_stdout(io.TextIOWrapper(printed := io.BytesIO(), write_through=True)),
    ):
        status()
        status(as_json=True)
        assert b'"L1"' in printed.getvalue()
    assert b"fiberdrift_links" in render_metrics(monitor.database, monitor.settings.alerts, monitor.clock())
    return rejects


def test_extreme_messages_are_handled_or_refused(any_monitor, clock):
    """The examples pile up in one database, as they would at a site, so they cannot be shrunk."""
    Fabric(any_monitor).map(LINK)
    sent, refused = [], []

    @settings(max_examples=EXAMPLES, phases=[Phase.generate])
    @given(st.data())
    def check(data):
        now = clock.advance(minutes=data.draw(mostly([1, 5], 200, 3000)))
        messages = data.draw(st.lists(any_message(now), min_size=4, max_size=8))
        sent.extend(messages)
        refused.extend(send_and_look(any_monitor, messages))

    check()
    assert len(refused) < len(sent) * 0.6
    assert {RejectKind.MALFORMED, RejectKind.REFUSED} <= {each.kind for each in refused}
