"""Timelines through the real handlers: polls, logs and traces in, notices out."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from detector.model.links import End
from detector.model.optics import RepairAction
from detector.model.samples import Counter
from fiberdrift.pipeline.intake.embedded import handle_messages
from fiberdrift.services.baselines.accept import accept_retests
from fiberdrift.services.incidents.maintenance import maintenance_windows, start_maintenance
from fiberdrift.services.repairs.places import RepairReport
from fiberdrift.services.repairs.record import record_repair
from fiberdrift.services.upkeep.sweep import sweep
from fiberdrift.simulate import cut, dirty_connector
from tests.support.fabric import LEAF, LINK, ROUTE, Fabric, at, light, log, poll, retest
from tests.support.timeline import Timeline

DIRTY = dirty_connector(ROUTE, 42.3, loss_db=0.82)


class Live(Fabric):
    def __init__(self, monitor):
        super().__init__(monitor)
        self.line = Timeline(monitor)

    def run(self, minutes, *feeds):
        """Each feed gives a message for a minute. Returns what was told, by minute."""
        told = {}
        for minute in minutes:
            self.monitor.clock.now = at(minute)
            assert handle_messages(self.monitor, [feed(minute) for feed in feeds]) == []
            sweep(self.monitor)
            if notices := self.line.wait():
                told[minute] = ", ".join(notices)
        return told


@pytest.fixture
def live(monitor):
    return Live(monitor).map(LINK)


def test_a_dirty_connector_from_its_ticket_to_its_clean_soak(live):
    live.send(retest(1, 11, DIRTY))
    assert live.run(range(1, 12, 5), poll) == {1: "opened 1 ticket drift"}
    live.send(poll(12, errors=480), log(14, "port_error"))
    assert list(live.run(range(14, 30), lambda m: poll(m, errors=40 * m)).values()) == [
        "escalated 1 page drift_with_errors"
    ]
    page = live.line.notices()[-1]
    assert page.title == "gpu-041:mlx5_2 ↔ leaf-08:1/23"
    for words in ("fiber 11: +0.8", "reflection", "at 42.3 m (PP-3)", "errors", "NCCL", "03:14", "clean PP-3"):
        assert words in page.text

    live.send(retest(30, 11))
    assert live.run(range(30, 200, 5), lambda m: poll(m, errors=40 * 29)) == {155: "resolved 1 page drift_with_errors"}


def test_an_accepted_baseline_resolves(live):
    live.send(retest(1, 11, DIRTY))
    live.run([1])
    live.monitor.clock.now = at(5)
    accept_retests(live.monitor, [live.link()], by="day-shift", reason="a new panel", force=True)
    assert live.run([5]) == {5: "resolved 1 ticket drift"}
    assert live.line.notices()[-1].note == "A new baseline was accepted."


def test_a_cleaning_resolves_once_the_light_is_back(live):
    def far_end(minute):
        return light(minute, LEAF)

    live.run(range(0, 60, 5), light, far_end)
    live.send(retest(60, 11, dirty_connector(ROUTE, 42.3, loss_db=1.5)))
    assert live.run(range(60, 120, 5), lambda m: light(m, rx=(-1, -2.5, -1, -1)), far_end) == {
        60: "opened 1 ticket drift"
    }
    record_repair(live.monitor, live.link(), RepairReport(RepairAction.CLEANED, at_m=42.3))
    assert live.run(range(120, 260, 10), lambda m: light(m, rx=(-1, -2.5, -1, -1)), far_end) == {}
    ((minute, told),) = live.run(range(260, 460, 5), light, far_end).items()
    assert (told, 385 <= minute <= 420) == ("resolved 1 ticket drift", True)
    assert live.line.notices()[-1].note.startswith("The light recovered after a recorded repair")


def test_light_too_slight_to_alarm_still_counts_as_recovered_after_a_cleaning(live):
    def far_end(minute):
        return light(minute, LEAF)

    live.run(range(0, 60, 5), light, far_end)
    live.send(retest(60, 11, DIRTY))
    live.run(range(60, 120, 5), lambda m: light(m, rx=(-1, -1.8, -1, -1)), far_end)
    record_repair(live.monitor, live.link(), RepairReport(RepairAction.CLEANED, at_m=42.3))
    assert list(live.run(range(120, 320, 5), light, far_end).values()) == ["resolved 1 ticket drift"]


def test_a_cut_trunk_pages_once(monitor):
    hosts = [(f"gpu-{number}", "mlx5_2") for number in range(6)]
    links = [
        replace(
            LINK,
            name=f"L{n}",
            a=End(*host, "R1", True),
            b=End(f"leaf-{n}", "1", "R2"),
            trunk="T-7",
            trunk_first_strand=1 + 12 * n,
        )
        for n, host in enumerate(hosts)
    ]
    live = Live(monitor).map(*links, fibers=())
    feeds = [lambda m, host=host: poll(m, host, up=m < 3, drops=int(m >= 3)) for host in hosts]
    assert list(live.run(range(20), *feeds).values()) == ["opened 1 page down"]
    assert live.line.notices()[0].title == "6 links on trunk T-7"


@pytest.mark.parametrize(("back_at", "told"), [(20, []), (100, ["opened 1 page down"])])
def test_unplugging_in_a_window_pages_only_if_it_outlasts_it(live, back_at, told):
    def feed(minute):
        return poll(minute, up=not 5 <= minute < back_at, drops=int(minute >= 5), errors=90 * (minute >= 5))

    live.run(range(3), feed)
    start_maintenance(
        live.monitor, ["gpu-041"], live.monitor.clock(), at(2) + timedelta(minutes=28), "day-shift", "re-test"
    )
    assert live.run(range(3, 15), feed) == {}
    assert maintenance_windows(live.monitor)[0].will_page == ["L1"]
    assert live.run(range(15, 30), feed) == {}
    assert list(live.run(range(30, 34), feed).values()) == told


def test_a_page_at_a_windows_end_does_not_wait_for_the_sweep(live):
    live.run(range(3), poll)
    start_maintenance(live.monitor, ["gpu-041"], live.monitor.clock(), at(10), "day-shift", "re-test")
    assert live.run(range(3, 10), lambda minute: poll(minute, up=False)) == {}
    assert live.line.wait(minutes=1) == ["opened 1 page down"]
    assert "has been down since" in live.line.notices()[0].text


def test_a_first_power_on_wakes_nobody(live):
    assert live.run(range(30), lambda m: poll(m, up=m > 20)) == {}


def test_a_counter_that_errors_have_stuck_is_no_clean_soak(live):
    def failing(minute):
        return poll(minute, errors=min(20_000 * minute, 65535), stuck=(Counter.SYMBOL_ERRORS,) * (minute > 3))

    assert list(live.run([*range(5), *range(5, 300, 5)], failing).values()) == ["opened 1 page errors"]
    assert live.line.records()[0]["waiting_for"] == "its stuck counter to be cleared"
    assert live.run(range(300, 440, 5), poll) == {425: "resolved 1 page errors"}


@pytest.mark.parametrize(("count", "resolved_at"), [(200, 400), (0, 525)], ids=["unchanged", "reset"])
def test_a_silence_counts_as_clean_only_if_the_counter_lasted_through_it(live, count, resolved_at):
    live.run(range(5), lambda m: poll(m, errors=50 * m))
    assert live.run([100, 390]) == {}
    assert live.run(range(400, 540, 5), lambda m: poll(m, errors=count)) == {resolved_at: "resolved 1 page errors"}


def test_light_proves_a_new_cord_only_once_it_is_read_again_and_is_back(live):
    live.run(range(0, 60, 5), light, lambda minute: light(minute, LEAF))
    live.send(retest(56, 11, cut(ROUTE, 45)))
    live.monitor.clock.now = at(57)
    record_repair(live.monitor, live.link(), RepairReport(RepairAction.CORD_REPLACED))
    assert live.assessment().state == "unknown"
    # Fiber 11 feeds the host, so the leaf's light says nothing of it.
    assert live.send(light(58, LEAF)).assessment().state == "unknown"
    assert live.send(light(59)).assessment().state == "healthy"


def test_light_that_was_back_before_the_repair_was_recorded_proves_it_at_the_next_reading(live):
    live.run(range(0, 60, 5), light, lambda minute: light(minute, LEAF))
    live.send(retest(56, 11, DIRTY))
    live.run([60], light)
    record_repair(live.monitor, live.link(), RepairReport(RepairAction.CLEANED, at_m=42.3))
    live.run([61])
    assert live.line.records()[0]["waiting_for"] == "a clean re-test, or light levels that have recovered"
    live.run([65], light)
    assert live.line.records()[0]["waiting_for"] == "a clean soak"
