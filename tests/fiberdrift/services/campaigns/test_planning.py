from collections import Counter
from datetime import timedelta
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from baseline_store.campaigns.links import LiveLink
from detector.model.assessment import Assessment, Condition, State
from detector.model.campaigns import CampaignScope
from detector.model.errors import InputError
from detector.model.links import End, Link, Medium
from detector.model.optics import OpticalState
from fiberdrift.services.baselines.importing import import_baselines
from fiberdrift.services.baselines.storing import ImportOptions
from fiberdrift.services.campaigns.planning.selection import score_risk
from fiberdrift.services.campaigns.planning.waves import Uplinks, WaveTask, WorkStatus, group_by_rack, pack_waves
from fiberdrift.services.campaigns.reporting.report import closing_report
from fiberdrift.services.campaigns.reporting.worklist import work_list
from fiberdrift.services.campaigns.running.actions import (
    drain_hosts,
    end_wave,
    set_budget,
    start_campaign,
    start_wave,
    undrain_hosts,
    unskip_rows,
)
from fiberdrift.simulate import Otdr, dirty_connector, shoot_sor
from fiberdrift.views.campaigns.wording import report_headline
from ingest.files.archives import InputFile
from tests.support.clock import START
from tests.support.hall import PANEL_M, ROUTE, Hall, hall_links, with_settings


def waves(hall, campaign_id=1):
    rows = work_list(hall.monitor, campaign_id).rows
    return [[row.link for row in wave] for _, wave in groupby(rows, lambda row: row.wave)]


def with_status(hall, status, campaign_id=1):
    return {row.link: row for row in work_list(hall.monitor, campaign_id, [status]).rows}


def take_down(hall, name):
    hall.poll(name)
    for _ in range(3):
        hall.clock.advance(minutes=5)
        hall.poll(name, up=False)


def test_errors_outrank_margin_which_outranks_age():
    def score(days=1, **fields):
        return score_risk(Assessment(state=State.WATCH, **fields), START - timedelta(days=days), None, START).score

    scores = [
        score(conditions=(Condition.ERRORS,), errors_per_hour=500),
        score(conditions=(Condition.ERRORS,), errors_per_hour=5),
        score(conditions=(Condition.FALLING_LIGHT,)),
        score(optics=OpticalState(budget_left_db=0.1)),
        score(optics=OpticalState(budget_left_db=0.6)),
        score(days=900),
        score(days=30),
    ]
    assert scores == sorted(set(scores), reverse=True)


@given(
    cables=st.lists(st.tuples(st.integers(0, 4), st.integers(0, 3), st.booleans(), st.integers(0, 9)), max_size=80),
    share=st.sampled_from([0.1, 0.25, 0.5]),
)
def test_no_wave_takes_more_than_its_share_and_no_rack_is_walked_twice(cables, share):
    fabric = [LiveLink(n, (f"leaf{leaf}", f"spine{spine}")) for n, (leaf, spine, _, _) in enumerate(cables)]
    hosts = [LiveLink(1000 + leaf, (f"leaf{leaf}",)) for leaf in range(5)]
    down = {n for n, (_, _, flag, risk) in enumerate(cables) if flag and risk < 2}
    uplinks = Uplinks(fabric + hosts, down, share)
    tasks = [WaveTask(n, f"R{leaf // 2}", None, 2.5, risk) for n, (leaf, _, _, risk) in enumerate(cables)]
    tasks = [task for task in tasks if not uplinks.obstacle(task.link_id)]
    planned = pack_waves(group_by_rack(tasks), uplinks, most_minutes=20)
    assert sorted(task for wave in planned for task in wave) == tasks
    sizes = Counter(switch for cable in fabric for switch in cable.switches)
    for wave in planned:
        assert 0 < len(wave) <= 8
        unplugged = {task.link_id for task in wave} - down
        out = Counter(switch for n in unplugged | down for switch in fabric[n].switches)
        assert all(out[switch] <= max(1, sizes[switch] * share) for n in unplugged for switch in fabric[n].switches)
    visits = [rack for rack, _ in groupby(task.rack for wave in planned for task in wave)]
    assert len(visits) == len(set(visits))


def test_a_middle_switchs_downlinks_do_not_pad_its_uplinks():
    down_to_leaves = [LiveLink(n, (f"leaf{n}", "spine")) for n in range(12)] + [
        LiveLink(50 + n, (f"leaf{n}",)) for n in range(12)
    ]
    uplinks = Uplinks(down_to_leaves + [LiveLink(100 + n, ("spine", f"core{n}")) for n in range(4)], set(), 0.25)
    tasks = [WaveTask(100 + n, "N1", None, 2.5, 0) for n in range(4)]
    assert [len(wave) for wave in pack_waves(group_by_rack(tasks), uplinks, 120)] == [1, 1, 1, 1]


def test_host_links_wait_for_a_drain_and_uplinks_go_a_quarter_at_a_time(any_monitor):
    hall = Hall(any_monitor, hall_links(spines=8))
    start_campaign(hall.monitor, CampaignScope(racks=("R1",)))
    assert waves(hall) == [["u1-1", "u1-2"], ["u1-3", "u1-4"], ["u1-5", "u1-6"], ["u1-7", "u1-8"]]
    assert work_list(hall.monitor, 1).hosts_to_drain == ("gpu-1-1", "gpu-1-2")
    drained = drain_hosts(hall.monitor, 1, ["GPU-1-2.example.org", "gpu-2-1", "login-1"])
    assert (drained.hosts, drained.without_work, drained.unknown) == (("gpu-1-2",), ("gpu-2-1",), ("login-1",))
    assert waves(hall)[0] == ["h1.2-0", "h1.2-1", "u1-1", "u1-2"]
    hall.wait(hours=24)
    assert len(with_status(hall, WorkStatus.NEEDS_DRAIN)) == 4


def test_a_drained_host_is_tested_whole_and_in_one_wave(monitor):
    hall = Hall(with_settings(monitor, wave_minutes=5), hall_links(ports=4))
    start_campaign(hall.monitor, CampaignScope(links=("H1.1-2",)))
    with pytest.raises(InputError, match="may be unplugged now: drain gpu-1-1"):
        start_wave(hall.monitor, 1)
    assert drain_hosts(hall.monitor, 1, ["gpu-1-1"]).links_added == 3
    assert waves(hall) == [["h1.1-0", "h1.1-1", "h1.1-2", "h1.1-3"]]
    start_wave(hall.monitor, 1)
    with pytest.raises(InputError, match="still unplugging gpu-1-1"):
        undrain_hosts(hall.monitor, 1)
    end_wave(hall.monitor, 1)
    undrain_hosts(hall.monitor, 1)
    assert hall.campaign().links == ("h1.1-2",)


def test_a_link_between_two_hosts_needs_both_drained(monitor):
    hall = Hall(monitor, [Link(name="pair", a=End("a", "mlx5_0", "R1", True), b=End("b", "mlx5_0", "R1", True))])
    start_campaign(monitor, CampaignScope(site=True))
    drain_hosts(monitor, 1, ["a"])
    assert waves(hall) == []
    drain_hosts(monitor, 1, ["b"])
    assert waves(hall) == [["pair"]]


def test_uplinks_already_down_count_whatever_their_medium(monitor):
    links = [replace(link, medium=Medium.COPPER) if link.name == "u1-4" else link for link in hall_links(racks=1)]
    hall = Hall(monitor, links)
    take_down(hall, "u1-4")
    start_campaign(monitor, CampaignScope(racks=("R1",)))
    assert waves(hall) == []
    assert with_status(hall, WorkStatus.HELD)["u1-1"].note == "leaf-1 has 1 of its 4 uplinks out already"


@pytest.mark.parametrize("was_up", [True, False])
@pytest.mark.parametrize("down_for_s", [0, 600])
def test_an_uplink_counts_as_down_from_its_first_sample(monitor, was_up, down_for_s):
    hall = Hall(monitor, hall_links(racks=1))
    for up, seconds in ((was_up, 30), (False, down_for_s), (False, 1)):
        hall.poll("u1-4", up=up)
        hall.clock.advance(seconds=seconds)
    start_campaign(monitor, CampaignScope(links=("u1-1",)))
    assert waves(hall) == []


def test_a_link_that_is_down_costs_nothing_to_test(monitor):
    hall = Hall(monitor, hall_links(racks=1, spines=8))
    take_down(hall, "u1-5")
    start_campaign(monitor, CampaignScope(racks=("R1",)))
    assert waves(hall)[:2] == [["u1-5", "u1-1"], ["u1-2"]]


def test_a_link_left_unplugged_holds_the_next_wave(monitor):
    hall = Hall(monitor, hall_links(racks=1, hosts=0))
    hall.poll("u1-1")
    start_campaign(monitor, CampaignScope(racks=("R1",)))
    start_wave(monitor, 1)
    take_down(hall, "u1-1")
    hall.trace("u1-1")
    with pytest.raises(InputError, match="leaf-1 has 1 of its 4 uplinks out already"):
        start_wave(monitor, 1)
    hall.clock.advance(minutes=1)
    hall.poll("u1-1")
    assert start_wave(monitor, 1).number == 2


def test_a_link_with_only_its_trunks_baselines_is_shot_like_them(monitor):
    link = Link(name="L", a=End("a", "1"), b=End("b", "1"), trunk="T1", trunk_first_strand=13, lit_fibers=(1, 2))
    Hall(monitor, [link])
    files = [
        InputFile(f"T1-Fiber{n}_BA.sor", shoot_sor(ROUTE.segment_alone(1), Otdr(pulse_ns=10), seed=n)) for n in (13, 14)
    ]
    import_baselines(monitor, files, ImportOptions(as_trunks=True))
    start_campaign(monitor, CampaignScope(trunks=("T1",)))
    [row] = work_list(monitor, 1).rows
    assert [trace.file_name for trace in row.traces] == ["L-Fiber1_BA_850.sor", "L-Fiber2_BA_850.sor"]
    assert (row.near.device, row.setup.pulse_ns) == ("b", 10)


def test_another_campaigns_running_wave_counts(monitor):
    hall = Hall(monitor)
    start_campaign(monitor, CampaignScope(links=("u1-1",)))
    start_campaign(monitor, CampaignScope(links=("u1-2",)))
    start_wave(monitor, 1)
    assert waves(hall, 2) == []
    end_wave(monitor, 1)
    assert waves(hall, 2) == [["u1-2"]]


def test_the_riskiest_rack_comes_first_and_is_finished_before_the_next(monitor):
    hall = Hall(monitor, hall_links(racks=3, hosts=0))
    hall.baseline("u2-3", "u3-2")
    hall.trace("u2-3", dirty_connector(ROUTE, PANEL_M, 0.4))
    hall.trace("u3-2", dirty_connector(ROUTE, PANEL_M, 0.4))
    hall.clock.advance(days=1)
    start_campaign(monitor, CampaignScope(site=True))
    rows = work_list(monitor, 1).rows
    assert (rows[0].link, rows[0].why[0]) == ("u2-3", "has drifted before")
    assert [rack for rack, _ in groupby(row.rack for row in rows)] == ["R2", "R3", "R1"]
    start_wave(monitor, 1)
    hall.trace("u2-3")
    hall.wait(minutes=5)
    assert waves(hall)[0] == ["u2-1"]


def test_a_row_tells_the_technician_what_to_shoot(monitor):
    hall = Hall(monitor, hall_links(racks=1, hosts=0, spines=2))
    hall.baseline("u1-1", fibers=(1, 2))
    hall.baseline("u1-1", fibers=(1, 2), direction="BA")
    start_campaign(monitor, CampaignScope(racks=("N1",)))
    rows = {row.link: row for row in work_list(monitor, 1).rows}
    row = rows["u1-1"]
    assert (str(row.near), str(row.far), row.rack, row.minutes) == ("spine-1:1", "leaf-1:1", "N1", 2.5)
    assert [trace.file_name for trace in row.traces] == ["u1-1-Fiber1_BA_850.sor", "u1-1-Fiber2_BA_850.sor"]
    assert (row.setup.pulse_ns, row.setup.launch_m) == (5, 30)
    assert rows["u1-2"].setup is None
    assert (
        start_campaign(
            with_settings(monitor, fibers_per_connection=1), CampaignScope(links=("u1-1",))
        ).progress.hours_left
        == 0.08
    )


def test_a_budget_takes_first_what_moved_across_the_change(any_monitor):
    hall = Hall(
        with_settings(any_monitor, cooling_budget_hours=0.125, open_for_queued=False), hall_links(racks=1, spines=16)
    )

    def read(rise_c, losses_db):
        """The modules warm and cool by the hour, and read 0.03 dB less for each degree."""
        for hour in range(8):
            module_c = 45 + rise_c + 3 * (hour % 3)
            level_dbm = -1.01 - 0.03 * (module_c - 45)
            for name, loss_db in zip(("u1-3", "u1-9", "h1.2-1"), losses_db, strict=True):
                hall.poll(name, rx_dbm=(level_dbm, level_dbm - loss_db), module_c=module_c)
                hall.clock.advance(seconds=1)
            hall.clock.advance(hours=3)

    read(0, (0, 0, 0))
    hall.cooling("R1")
    hall.clock.advance(minutes=1)
    # Warming by 25 degrees takes more from every lane than the shifts do.
    read(25, (0.1, 0.8, 0.75))
    hall.wait(days=1)
    assert with_status(hall, WorkStatus.READY)["u1-9"].why[0] == "light moved -0.8 dB across the change"
    assert set(with_status(hall, WorkStatus.NEEDS_DRAIN)) == {"h1.2-0", "h1.2-1"}
    assert (hall.campaign().progress.left_out, len(hall.campaign().links)) == (17, 20)

    report = closing_report(hall.monitor, 1)
    assert [(each.link, each.moved, each.retested) for each in report.light] == [
        ("u1-9", True, False),
        ("h1.2-1", True, False),
        ("u1-3", False, False),
    ]
    assert [each.change_db for each in report.light] == pytest.approx([-0.8, -0.75, -0.1], abs=0.05)
    assert report_headline(report).endswith("moved on 2 of the 3 links with readings before and after.")


def test_the_sample_rotates_through_every_link(monitor):
    hall = Hall(monitor, hall_links(racks=3, hosts=0))
    samples = []
    for number in (1, 2, 3):
        start_campaign(monitor, CampaignScope(site=True), budget_hours=1 / 6)
        samples.append(set(with_status(hall, WorkStatus.READY, number)))
        hall.clock.advance(days=30)
    assert [len(sample) for sample in samples] == [4, 4, 4]
    assert set().union(*samples) == hall.links.keys()


def test_a_budget_pays_for_a_whole_host(monitor):
    Hall(monitor, hall_links(ports=8))
    with pytest.raises(InputError, match="too small"):
        start_campaign(monitor, CampaignScope(links=("h1.1-0",)), budget_hours=0.25)


def test_a_budget_can_be_changed_and_overruled(monitor):
    hall = Hall(monitor, hall_links(racks=3, hosts=0))
    start_campaign(monitor, CampaignScope(site=True))
    assert set_budget(monitor, 1, 0.25).progress.left == 6
    assert unskip_rows(monitor, 1, [next(iter(with_status(hall, WorkStatus.LEFT_OUT)))]).progress.left == 7
    assert set_budget(monitor, 1, None).progress.left == 12


@pytest.mark.parametrize("is_host", [False, True])
def test_a_map_that_marks_no_hosts_puts_a_warning_on_what_may_be_one(monitor, is_host):
    host_link = Link(name="h", a=End("node-1", "1", "R1", is_host), b=End("leaf", "1", "R1"))
    hall = Hall(monitor, [host_link, Link(name="u", a=End("leaf", "2", "R1"), b=End("spine", "1", "N1"))])
    start_campaign(monitor, CampaignScope(site=True))
    warned = {name for name, row in with_status(hall, WorkStatus.READY).items() if "marks no hosts" in row.note}
    assert warned == (set() if is_host else {"h", "u"})
