import dataclasses
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace
from sqlalchemy import event, select

from baseline_store.campaigns.records import open_campaigns
from baseline_store.incidents.tables import outbox
from detector.model.campaigns import CampaignScope
from detector.model.errors import InputError
from detector.model.links import Side, Stage
from detector.model.optics import RepairAction
from fiberdrift.services.campaigns.planning.waves import WorkStatus
from fiberdrift.services.campaigns.reporting.report import closing_report
from fiberdrift.services.campaigns.reporting.worklist import work_list
from fiberdrift.services.campaigns.running.actions import (
    cancel_campaign,
    drain_hosts,
    end_wave,
    skip_rows,
    start_campaign,
    start_wave,
)
from fiberdrift.services.campaigns.running.lifecycle import tick
from fiberdrift.services.incidents import alerting
from fiberdrift.services.repairs.places import RepairReport
from fiberdrift.services.repairs.record import record_repair
from fiberdrift.simulate import Otdr, crack, cut, dirty_connector, shifted_connector
from fiberdrift.views.campaigns.wording import describe_work
from tests.support.hall import OTHER_ROUTE, PANEL_M, ROUTE, Hall, hall_links

TWO = CampaignScope(links=("u1-1", "u2-2"))


@pytest.fixture
def hall(monitor):
    hall = Hall(monitor)
    hall.baseline("u1-1", "u2-2")
    hall.clock.advance(days=30)
    return hall


def row(hall, name):
    tick(hall.monitor)
    return next(each for each in work_list(hall.monitor, 1, list(WorkStatus)).rows if each.link == name)


def notices(hall):
    alerting.catch_up(hall.monitor)
    with hall.monitor.database.read() as connection:
        return list(connection.scalars(select(outbox.c.notice)))


def test_traces_tick_off_their_rows_and_the_last_closes_the_campaign(any_monitor):
    hall = Hall(any_monitor)
    hall.baseline("u1-1", fibers=(1, 2))
    start_campaign(hall.monitor, TWO)
    hall.trace("U1-1")
    assert (row(hall, "u1-1").status, row(hall, "u1-1").note) == ("ready", "fiber 2 still to come")
    hall.trace("u1-1", cut(ROUTE, 20), fiber=2)
    assert (row(hall, "u1-1").status, row(hall, "u1-1").note) == ("done", "break")
    hall.trace("u2-2")
    assert hall.wait() == ["done"]
    assert row(hall, "u2-2").note == "no baseline to compare with"


def test_an_old_trace_ticks_off_nothing(hall):
    hall.trace("u1-1")
    hall.clock.advance(minutes=1)
    start_campaign(hall.monitor, TWO)
    hall.trace("u2-2", at=hall.clock() - timedelta(hours=1))
    assert (row(hall, "u1-1").status, row(hall, "u1-1").note) == ("ready", "")
    assert "before the opening: check the OTDR's clock" in row(hall, "u2-2").note
    hall.trace("u1-1", instrument_at=hall.clock() - timedelta(days=2))
    assert row(hall, "u1-1").status == "ready"


def test_an_instrument_that_keeps_a_western_zones_time_ticks_off_its_row_and_is_reported(hall):
    start_campaign(hall.monitor, TWO)
    hall.clock.advance(minutes=20)
    hall.trace("u1-1", shifted_connector(ROUTE, PANEL_M, 0.6), instrument_at=hall.clock() - timedelta(hours=8))
    assert row(hall, "u1-1").status == "done"
    [move] = closing_report(hall.monitor, 1).moves
    assert (move.before_db, move.after_db) == (0, pytest.approx(0.6, abs=0.06))


@pytest.mark.parametrize(("zone", "offset_hours"), [("America/Phoenix", -7), ("Asia/Tokyo", 9), ("UTC", 0)])
def test_with_the_otdrs_zone_known_a_trace_from_before_the_opening_does_not_count(monitor, zone, offset_hours):
    settings = monitor.settings.model_copy(update={"otdr_timezone": ZoneInfo(zone)})
    hall = Hall(dataclasses.replace(monitor, settings=settings))
    hall.baseline("u1-1", "u2-2")
    opened_at = hall.clock.advance(days=30)
    start_campaign(hall.monitor, TWO)
    hall.clock.advance(hours=1)
    hall.trace("u1-1", instrument_at=opened_at + timedelta(hours=offset_hours, minutes=20))
    hall.trace("u2-2", instrument_at=opened_at + timedelta(hours=offset_hours - 3))
    assert [row(hall, name).status for name in ("u1-1", "u2-2")] == ["done", "ready"]
    assert f"dated {opened_at - timedelta(hours=3):%Y-%m-%d %H:%M} UTC" in row(hall, "u2-2").note


def test_a_trace_from_before_temperatures_settled_does_not_count(hall):
    hall.cooling("R1")
    hall.clock.advance(hours=2)
    hall.trace("u1-1")
    hall.wait(hours=22)
    assert hall.campaign().progress.done == 0


@pytest.mark.parametrize(
    ("shot", "verdict"),
    [({"route": OTHER_ROUTE}, "wrong fiber"), ({"otdr": Otdr(dynamic_range_db=0.5)}, "inconclusive")],
)
def test_an_unusable_trace_puts_the_row_back_with_the_reason(hall, shot, verdict):
    start_campaign(hall.monitor, CampaignScope(links=("u1-1",)))
    start_wave(hall.monitor, 1)
    hall.trace("u1-1", **shot)
    back = row(hall, "u1-1")
    assert back.put_back and back.note.startswith(f"fiber 1 {verdict}: ")
    assert start_wave(hall.monitor, 1).number == 2
    hall.clock.advance(minutes=3)
    hall.trace("u1-1")
    assert hall.wait() == ["done"]


@pytest.mark.parametrize("recorded_first", [True, False])
def test_a_recorded_replacement_explains_another_fiber(hall, recorded_first):
    def replace_trunk():
        record_repair(
            hall.monitor, hall.links["u1-1"], RepairReport(RepairAction.TRUNK_REPLACED, at=began, by="day-shift")
        )

    start_campaign(hall.monitor, TWO)
    began = hall.clock()
    hall.clock.advance(minutes=20)
    for step in [replace_trunk, lambda: hall.trace("u1-1", ROUTE.with_segment_replaced(1, 55))][
        :: 1 if recorded_first else -1
    ]:
        step()
        hall.wait(minutes=5)
    assert row(hall, "u1-1").status == "done"


@pytest.mark.parametrize(("action", "segment"), [(RepairAction.CORD_REPLACED, 0), (RepairAction.TRUNK_REPLACED, 1)])
def test_a_replacement_that_is_recorded_after_its_trace_needs_no_time(any_monitor, action, segment):
    hall = Hall(any_monitor)
    hall.baseline("u1-1")
    hall.clock.advance(days=30)
    start_campaign(hall.monitor, TWO)
    hall.trace("u1-1", ROUTE.with_segment_replaced(segment, 55))
    assert row(hall, "u1-1").put_back
    hall.clock.advance(hours=2)
    record_repair(hall.monitor, hall.links["u1-1"], RepairReport(action, end=Side.A))
    assert row(hall, "u1-1").status == "done"


@pytest.mark.parametrize("damaged", [cut(ROUTE, 20), crack(ROUTE, 20, loss_db=0.0)], ids=["break", "reflection"])
def test_a_host_with_a_fault_is_not_free_to_go_back_to_work(hall, damaged):
    names = ("h1.1-0", "h1.1-1", "h1.2-0", "h1.2-1")
    hall.baseline(*names)
    start_campaign(hall.monitor, CampaignScope(racks=("R1",)))
    drain_hosts(hall.monitor, 1, ["gpu-1-1", "gpu-1-2"])
    for name in names:
        hall.trace(name, damaged if name == "h1.1-1" else ROUTE)
    hall.wait()
    assert [each.link for each in closing_report(hall.monitor, 1).rework] == ["h1.1-1"]
    assert describe_work(work_list(hall.monitor, 1))[-2:] == [
        "Tested, and to be reworked while still drained: gpu-1-1.",
        "Tested, and free to go back to work once plugged in: gpu-1-2.",
    ]


def test_a_clean_trace_does_not_free_a_host_whose_link_still_errs(hall):
    names = ("h1.1-0", "h1.1-1", "h1.2-0", "h1.2-1")
    hall.baseline(*names)
    start_campaign(hall.monitor, CampaignScope(racks=("R1",)))
    drain_hosts(hall.monitor, 1, ["gpu-1-1", "gpu-1-2"])
    for name in names:
        hall.trace(name)
    for count in range(6):
        hall.clock.advance(minutes=2)
        hall.poll("h1.1-0", errors=500 * count)
        hall.poll("h1.2-0", up=count < 3)
    hall.wait()
    work = work_list(hall.monitor, 1)
    assert (work.hosts_to_rework, work.hosts_tested) == (("gpu-1-1",), ("gpu-1-2",))


def test_a_replacement_explains_only_its_own_part_and_only_later_traces(hall):
    start_campaign(hall.monitor, TWO)
    hall.trace("u1-1", OTHER_ROUTE)
    hall.clock.advance(minutes=5)
    record_repair(hall.monitor, hall.links["u1-1"], RepairReport(RepairAction.CORD_REPLACED, end=Side.A))
    assert row(hall, "u1-1").note.endswith("dated after this trace, so shoot it again.")
    hall.clock.advance(minutes=5)
    hall.trace("u1-1", OTHER_ROUTE)
    assert row(hall, "u1-1").put_back
    hall.clock.advance(minutes=5)
    hall.trace("u1-1", ROUTE.with_segment_replaced(0, 7))
    assert row(hall, "u1-1").status == "done"


def test_skipping_cancelling_and_retiring(hall):
    start_campaign(hall.monitor, CampaignScope(links=("u1-1", "u1-2", "u1-3")))
    with pytest.raises(InputError, match="give a reason"):
        skip_rows(hall.monitor, 1, ["u1-1"], " ")
    with pytest.raises(InputError, match="does not cover u2-2"):
        skip_rows(hall.monitor, 1, ["u2-2"], "locked")
    skip_rows(hall.monitor, 1, ["u1-1"], "panel is locked", by="night-shift")
    hall.cable([replace(hall.links["u1-2"], stage=Stage.RETIRED)])
    assert hall.wait(minutes=5) == ["open"]
    assert cancel_campaign(hall.monitor, 1, "hall closed").progress.skipped == 2
    assert [(each.link, each.state, each.note) for each in closing_report(hall.monitor, 1).not_compared] == [
        ("u1-1", "skipped", "panel is locked (night-shift)"),
        ("u1-2", "skipped", "retired, or not fiber"),
        ("u1-3", "todo", ""),
    ]
    assert work_list(hall.monitor, 1).rows == ()


def test_an_overdue_campaign_alerts_once(hall):
    start_campaign(hall.monitor, TWO, due=timedelta(days=2))
    for days, overdue in ((2, False), (1, True), (1, True)):
        hall.wait(days=days)
        alerting.notice_overdue_campaigns(hall.monitor)
        with hall.monitor.database.read() as connection:
            assert [each.is_overdue(hall.clock()) for each, _ in open_campaigns(connection)] == [overdue]
        assert len(notices(hall)) == overdue


def test_a_waves_unplugging_pages_nobody_but_a_link_left_down_does(any_monitor):
    hall = Hall(any_monitor, hall_links(spines=8))

    def polls(minutes, **up):
        for _ in range(minutes // 2):
            for name, is_up in zip(("u1-1", "u1-2"), up.values(), strict=True):
                hall.clock.advance(minutes=1)
                hall.poll(name, up=is_up)
            told = notices(hall)
        return told

    polls(4, first=True, second=True)
    start_campaign(hall.monitor, CampaignScope(racks=("R1",)))
    wave = start_wave(hall.monitor, 1)
    assert wave.ends_at - wave.started_at == timedelta(minutes=35)
    assert polls(16, first=False, second=False) == []
    assert polls(18, first=True, second=False) == []
    [page] = polls(10, first=True, second=False)
    assert "spine-2" in page.title


def test_waves_run_one_at_a_time(hall):
    start_campaign(hall.monitor, CampaignScope(racks=("R1",)))
    start_wave(hall.monitor, 1)
    with pytest.raises(InputError, match="wave 1 is running, and awaits the traces of 1"):
        start_wave(hall.monitor, 1)
    end_wave(hall.monitor, 1)
    assert (row(hall, "u1-1").status, row(hall, "u1-1").wave >= 2) == ("ready", True)


def errors_on(hall, name, totals):
    for total in totals:
        hall.clock.advance(minutes=5)
        hall.poll(name, errors=total)


def test_queued_links_gather_in_one_campaign(any_monitor):
    hall = Hall(any_monitor)
    hall.baseline("u1-1", "u2-2")
    errors_on(hall, "u1-1", [0, 400, 800])
    assert hall.wait() == ["open"]
    errors_on(hall, "u2-2", [0, 400, 800])
    assert hall.wait() == ["open"]
    assert (hall.campaign().origin, hall.campaign().links) == ("fabric", ("u1-1", "u2-2"))
    cancel_campaign(hall.monitor, 1, "modules on order")
    assert hall.wait(minutes=1) == ["cancelled"]


def test_an_unusable_trace_alone_opens_no_campaign(hall):
    hall.trace("u1-1", OTHER_ROUTE)
    assert hall.wait() == []
    assert start_campaign(hall.monitor, CampaignScope(queued=True)).links == ("u1-1",)


def test_the_queues_campaign_is_overdue_only_when_one_of_its_links_is(hall):
    errors_on(hall, "u1-1", [0, 400, 800])
    hall.wait()
    hall.clock.advance(days=6)
    errors_on(hall, "u2-2", [0, 400, 800])
    hall.wait()
    hall.trace("u1-1")
    for days, overdue in ((0, False), (6, False), (2, True)):
        assert (hall.wait(days=days), hall.campaign().overdue) == (["open"], overdue)


def test_a_queued_link_on_another_campaigns_list_is_not_asked_for_twice(hall):
    start_campaign(hall.monitor, TWO)
    errors_on(hall, "u1-1", [0, 400, 800])
    assert hall.wait() == ["open"]
    assert work_list(hall.monitor, 1).rows[0].why[0].startswith("physical errors")


def test_an_idle_tick_neither_writes_nor_reads_the_rows(hall):
    start_campaign(hall.monitor, CampaignScope(site=True))
    hall.cooling("R1")
    hall.wait()
    statements = []
    event.listen(hall.monitor.database.engine, "before_cursor_execute", lambda _c, _k, sql, *_: statements.append(sql))
    hall.clock.advance(seconds=5)
    tick(hall.monitor)
    assert {sql.split()[0] for sql in statements} == {"BEGIN", "SELECT"}
    assert "BEGIN IMMEDIATE" not in statements
    assert len([sql for sql in statements if sql.startswith("SELECT")]) == 5


def test_many_waiting_campaigns_read_the_racks_names_no_more_often_than_one(monitor):
    hall, statements, scans = Hall(monitor, hall_links(racks=6)), [], []
    event.listen(monitor.database.engine, "before_cursor_execute", lambda _c, _k, sql, *_: statements.append(sql))
    for racks in (["R1"], ["R2", "R3", "R4", "R5", "R6"]):
        for rack in racks:
            hall.cooling(rack)
        statements.clear()
        hall.wait(minutes=10)
        scans.append(sum("SELECT DISTINCT" in sql for sql in statements))
    assert scans[0] == scans[1] > 0


def test_the_report_tells_what_moved_from_what_was_there_before(any_monitor):
    hall = Hall(any_monitor, hall_links(racks=1, hosts=0))
    hall.baseline("u1-1", "u1-2", "u1-3", "u1-4")
    old_dirt = dirty_connector(ROUTE, PANEL_M, 0.4)
    hall.clock.advance(days=20)
    hall.trace("u1-2", old_dirt)
    hall.clock.advance(days=10)
    hall.temperatures([18] * 3)
    hall.cooling("R1")
    hall.temperatures([22, 25, *[28] * 9])
    for name, route in (
        ("u1-1", shifted_connector(ROUTE, 3, 0.6)),
        ("u1-3", shifted_connector(ROUTE, 3, 0.4)),
        ("u1-2", old_dirt),
    ):
        hall.trace(name, route)
    hall.clock.advance(minutes=10)
    hall.trace("u1-3")
    hall.trace("u1-4")
    assert hall.wait() == ["done"]

    report = closing_report(hall.monitor, 1)
    assert [(move.link, move.landmark, move.before_db, move.rework) for move in report.moves] == [
        ("u1-1", "PP-R1 or its neighbor", 0, True),
        ("u1-3", "PP-R1 or its neighbor", 0, False),
    ]
    assert [move.change_db for move in report.moves] == pytest.approx([0.6, 0.4], abs=0.06)
    assert [(move.link, move.moved) for move in report.rework] == [("u1-1", True), ("u1-2", False)]
    [rack], [panel] = report.racks, report.connectors
    assert (rack.rack, rack.from_c, rack.to_c, rack.tested, rack.moved) == ("R1", 18, 28, 4, 2)
    assert rack.db_per_c == pytest.approx(0.05, abs=0.006)
    assert (panel.place, panel.links) == ("PP-R1 or its neighbor", ("u1-1", "u1-3"))


def test_the_report_takes_temperatures_from_the_announcement_or_the_traces(hall):
    hall.trace("u2-2", temperature_c=19)
    hall.clock.advance(days=10)
    hall.cooling("R1", hours_ago=30, from_c=18, to_c=27)
    hall.wait()
    start_campaign(hall.monitor, CampaignScope(racks=("R2",)))
    hall.trace("u2-2", temperature_c=24)
    hall.wait()
    racks = [closing_report(hall.monitor, number).racks[0] for number in (1, 2)]
    assert [(rack.rack, rack.from_c, rack.to_c) for rack in racks] == [("R1", 18, 27), ("R2", 19, 24)]


@pytest.mark.parametrize("has_baseline", [True, False])
def test_a_fault_that_no_comparison_shows_is_not_ok_and_is_reworked(monitor, has_baseline):
    hall, filthy = Hall(monitor), dirty_connector(ROUTE, PANEL_M, 2.3)
    hall.baseline("u2-2")
    if has_baseline:
        hall.baseline("u1-1", route=filthy)
    hall.clock.advance(days=30)
    start_campaign(monitor, TWO)
    hall.trace("u1-1", filthy)
    hall.trace("u2-2")
    assert [row(hall, name).note for name in TWO.links] == ["fails its limits", "ok"]
    report = closing_report(monitor, 1)
    assert [(each.link, round(each.distance_m)) for each in report.rework] == [("u1-1", PANEL_M)]
    assert report.moves == report.not_compared == ()


def test_a_failing_baseline_that_was_cleaned_is_ok(monitor):
    hall = Hall(monitor)
    hall.baseline("u1-1", route=dirty_connector(ROUTE, PANEL_M, 2.3))
    hall.clock.advance(days=30)
    start_campaign(monitor, TWO)
    hall.trace("u1-1")
    assert (row(hall, "u1-1").note, closing_report(monitor, 1).rework) == ("ok", ())


def test_rework_is_in_the_order_of_the_margin_left(hall):
    start_campaign(hall.monitor, TWO)
    hall.trace("u1-1", dirty_connector(ROUTE, PANEL_M, 0.6))
    hall.trace("u2-2", dirty_connector(dirty_connector(ROUTE, 0, 0.45), PANEL_M, 0.45))
    tick(hall.monitor)
    assert [each.link for each in closing_report(hall.monitor, 1).rework] == ["u2-2", "u2-2", "u1-1"]
