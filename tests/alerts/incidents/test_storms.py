"""Many links that fail for one reason are one page, and a fault of one link's own amid them is another."""

from datetime import timedelta

import pytest
from msgspec import json

from alerts.render.pages import incident_page
from baseline_store.cooling.changes import save_change
from baseline_store.plant.links import add_links
from detector.model.actions import Action, ActionKind
from detector.model.assessment import Cause, Condition, Episode
from detector.model.campaigns import CoolingEvent, Location, LocationKind
from detector.model.links import End, Link
from detector.model.reasons.causes import DevicesSilent, NoFreshTrace
from detector.model.shared_parts import PartKind, SuspectedPart

HOSTS, RAILS = range(16), range(4)
ADVICE = {
    "reasons": (NoFreshTrace((11,)),),
    "action": Action(ActionKind.CLEAN_ALL_CONNECTORS, "a-host:1", "a-leaf:1"),
    "drain_hosts": ("a-host",),
}


def links(hosts=HOSTS, rails=RAILS):
    return [f"h{host}-r{rail}" for host in hosts for rail in rails]


@pytest.fixture
def hall(line):
    """Four hosts to a rack, and each host's nth adapter on the nth leaf. All of its links are polled and clean."""
    cabled = [
        Link(name=name, a=End(f"gpu-{host}", str(rail), f"R{host // 4}"), b=End(f"leaf-{rail}", str(host)))
        for host in HOSTS
        for rail, name in enumerate(links([host]))
    ]
    with line.monitor.database.write() as connection:
        line.links = {link.name: link for link in add_links(connection, cabled, line.clock())}
    line.see(links())
    return line


def told(line):
    return [(notice.title, notice.link_count) for notice in line.notices() if notice.event in ("opened", "escalated")]


@pytest.mark.parametrize("condition", ["port_down", "flapping", "errors", "falling_light"])
@pytest.mark.parametrize(
    ("failed", "part", "name", "where"),
    [
        (links(rails=[1]), PartKind.DEVICE, "leaf-1", "on leaf-1"),
        (links([5]), PartKind.DEVICE, "gpu-5", "on gpu-5"),
        (links(range(4, 8)), PartKind.RACK, "R1", "in rack R1"),
        (links([0, 5, 10]), PartKind.SITE, "", "across the site"),
        (links(), PartKind.SITE, "", "across the site"),
    ],
    ids=["leaf", "host", "rack", "three hosts", "everything"],
)
def test_the_part_that_explains_the_links_is_named_once(hall, condition, failed, part, name, where):
    for third in range(3):
        assert hall.see(failed[third::3], condition, **ADVICE) + hall.wait(seconds=15) == []
    hall.wait(minutes=30)
    (notice,) = hall.notices()
    assert (notice.title, notice.suspected_part) == (f"{len(failed)} links {where}", SuspectedPart(part, name))
    assert "clean" not in notice.text
    assert notice.drain_hosts == (() if part is PartKind.SITE or condition == "falling_light" else ("a-host",))
    assert [record["suspected_part"] for record in hall.records()] == [notice.suspected_part]


@pytest.mark.parametrize("drifting", [links(rails=[1]), [f"h{host}-r{host % 4}" for host in range(12)], links([5])])
def test_drifts_that_began_days_apart_blame_no_equipment_though_found_at_once(hall, drifting):
    for days, name in enumerate(drifting):
        hall.see(name, "falling_light", since=hall.clock() - timedelta(days=days), **ADVICE)
    hall.wait(minutes=30)
    assert [count for _, count in told(hall)] == [1] * len(drifting)
    assert all("clean" in notice.text and notice.drain_hosts == () for notice in hall.notices())


def test_drifts_that_began_together_on_a_host_stand_out_from_the_others(hall):
    for days, name in enumerate(["h0-r0", "h4-r1", "h8-r2", "h12-r3", "h13-r0"], 5):
        hall.see(name, "falling_light", since=hall.clock() - timedelta(days=days))
    for hours, name in enumerate(links([2]), 40):
        hall.see(name, "falling_light", since=hall.clock() - timedelta(hours=hours))
    hall.wait(minutes=30)
    assert [each for each in told(hall) if each[1] > 1] == [("4 links on gpu-2", 4)]


@pytest.mark.parametrize(("found", "advice"), [(links([5]), "look at gpu-5"), (links(), "a cause of their own")])
def test_an_audit_does_not_say_that_links_drifted(hall, found, advice):
    hall.see(found, "out_of_spec")
    hall.wait(minutes=30)
    (notice,) = hall.notices()
    assert notice.text.startswith("They were found out of spec")
    assert advice in notice.text


def test_unrelated_links_that_one_audit_finds_get_a_ticket_each(hall):
    hall.see([f"h{host}-r{host % 4}" for host in range(8)], "out_of_spec")
    hall.wait(minutes=30)
    assert [len(incident.members) for incident in hall.incidents()] == [1] * 8


def test_a_storm_that_rolls_through_the_site_is_one_page(hall):
    for host in HOSTS:
        hall.see(links([host]), "flapping")
        hall.wait(seconds=20)
    hall.wait(minutes=5)
    assert [notice.event for notice in hall.notices()] == ["opened"]
    assert [incident_page(incident).title for incident in hall.incidents()] == ["64 links across the site"]


def test_a_page_for_one_host_is_repeated_once_when_the_site_follows(hall):
    assert hall.see(links([0]), "port_down") + hall.wait(minutes=5) == ["opened 1 page down"]
    for first in (1, 6, 11):
        hall.wait(seconds=1)
        hall.see(links(range(first, first + 5)), "port_down")
        hall.wait(minutes=2)
    assert told(hall) == [("4 links on gpu-0", 4), ("24 links across the site", 24)]


def test_links_that_were_excused_as_restarting_join_the_page_of_their_power_cut(hall):
    cut_at = hall.clock()
    hall.see(links([0, 5, 10]), "port_down", since=cut_at)
    hall.wait(minutes=20)
    assert hall.see(links([1, 6, 15]), "port_down", since=cut_at) + hall.wait(minutes=5) == []
    assert [len(incident.present) for incident in hall.incidents()] == [24]


@pytest.mark.parametrize("minutes_later", [0, 5, 60])
@pytest.mark.parametrize(
    ("storm", "condition", "own"),
    [
        (links(range(13)), "port_down", "port_down"),
        (links(), "flapping", "flapping errors"),
        (links(), "flapping", "flapping port_down"),
        (links(rails=[2]), "errors", "errors port_down"),
        (links(rails=[1]), "errors", "errors"),
    ],
    ids=["power cut", "errors in a restart", "cut in a restart", "cut on an erring leaf", "beside an erring leaf"],
)
def test_a_fault_of_one_link_amid_a_storm_has_its_own_page(hall, storm, condition, own, minutes_later):
    hall.see(storm, condition)
    hall.wait(minutes=minutes_later)
    hall.see("h15-r2", own)
    hall.wait(minutes=2)
    assert len(told(hall)) == 2
    assert ["h15-r2"] in [list(notice.links) for notice in hall.notices()]


def test_a_cut_trunk_amid_a_power_cut_has_its_own_page(hall):
    hall.cable("up-1", "up-2", "up-3", trunk="T-9")
    hall.see([*links([0, 5, 10]), "up-1", "up-2", "up-3"], "port_down")
    hall.wait(minutes=1)
    assert told(hall) == [("12 links across the site", 12), ("3 links on trunk T-9", 3)]


def test_a_link_that_flaps_on_after_a_storm_has_its_own_page(hall):
    hall.see(links(), "flapping")
    hall.wait(hours=1)
    assert hall.see(links(), "flapping") + hall.wait(hours=1) == []
    assert hall.see(links([3]), "flapping") + hall.wait(hours=1) == []
    assert hall.see("h15-r2", "flapping") + hall.wait(minutes=1) == ["opened 2 page flapping"]


def test_a_link_that_stays_down_when_its_leaf_is_back_has_its_own_page(hall):
    hall.see(links(rails=[1]), "port_down")
    hall.wait(hours=3)
    assert hall.see(links(range(15), [1])) + hall.wait(minutes=9) == []
    assert incident_page(hall.incidents()[0]).text.startswith("15 of these 16 links are back.")
    assert hall.wait(minutes=1) == ["opened 2 page down"]
    assert hall.notices()[-1].links == ("h15-r1",)


@pytest.mark.parametrize("condition", ["port_down", "errors"])
def test_a_few_faults_that_only_coincide_are_apart(hall, condition):
    hall.see("h0-r0 h5-r0 h10-r1 h11-r2", condition)
    assert len(hall.wait(minutes=1)) == 4


def test_a_leaf_that_fails_its_links_in_two_ways_is_one_page(hall):
    hall.see(links(range(9), [1]), "errors", cause=Cause.TRANSCEIVER)
    hall.see(links(range(9, 16), [1]), "flapping")
    hall.wait(minutes=1)
    assert told(hall) == [("16 links on leaf-1", 16)]


def test_hosts_with_one_link_each_make_a_storm_too(line):
    line.see([f"l{number}" for number in range(8)], "port_down")
    line.wait(minutes=1)
    assert told(line) == [("8 links across the site", 8)]


def test_a_notice_stays_small_however_many_links_fail(line):
    line.see([f"l{number}" for number in range(700)], "flapping", **ADVICE)
    line.wait(minutes=1)
    (notice,) = line.notices()
    assert (notice.link_count, len(notice.links)) == (700, 500)
    assert len(notice.text) < 1000
    assert len(json.encode(notice)) < 6000


def test_drift_after_a_cooling_change_is_one_ticket_that_names_it(hall):
    def drift(name, **more):
        finding = hall.finding(at_m=len(hall.notices()) + 10)
        return hall.see(name, "drift", finding, **{"since": finding.first_seen} | more) + hall.wait(days=2)

    changed_at = hall.clock()
    with hall.monitor.database.write() as connection:
        save_change(connection, CoolingEvent(place=Location(LocationKind.RACK, "R1"), at=changed_at))
    hall.wait(days=3)
    assert drift("h4-r0") + drift("h5-r1") + drift("h7-r3") == ["opened 1 ticket drift"]
    assert hall.notices()[0].text.startswith("It drifted after the cooling change in rack R1 at 2026-03-02 03:00 UTC.")
    assert incident_page(hall.incidents()[0]).title == "3 links after the cooling change in rack R1"

    assert drift("h0-r0") == ["opened 2 ticket drift"]
    assert drift("h6-r0", since=changed_at - timedelta(days=1)) == ["opened 3 ticket drift"]
    assert hall.see("h5-r1", "break", hall.finding(None)) == ["opened 4 page break"]
    hall.wait(days=30)
    assert drift("h6-r1") == ["opened 5 ticket drift"]


def lose(hall, hosts, since):
    """The hosts have been silent for longer than a restart takes."""
    for host in hosts:
        silent = DevicesSilent((f"gpu-{host}",), since, is_polled=True)
        hall.see(links([host]), "port_down", cause=Cause.NOT_OPTICAL, reasons=(silent,), since=since)


def test_two_racks_that_lose_power_are_one_page(hall):
    lose(hall, range(8), hall.clock())
    hall.wait(minutes=1)
    assert told(hall) == [("32 links across the site", 32)]


def test_a_fault_on_a_running_leaf_neither_hides_dead_hosts_nor_hides_among_them(hall):
    since = hall.clock()
    hall.see("h15-r0", "port_down", since=since)
    hall.wait(minutes=20)
    lose(hall, range(15), since)
    hall.wait(minutes=1)
    hall.see("h15-r1", "flapping")
    hall.wait(minutes=1)
    assert [count for _, count in told(hall)] == [1, 60, 1]


def test_a_late_burst_is_told_though_its_link_still_waits_in_a_storm(hall):
    hall.see(links(rails=[1]), "flapping")
    hall.wait(minutes=1)
    hall.see(links(rails=[1]))
    burst_at = hall.clock() + timedelta(minutes=5)
    hall.wait(minutes=140)
    past = (Episode(Condition.ERRORS, burst_at, burst_at, errors=15000),)
    assert hall.see("h0-r1", past_trouble=past)[0] == "opened 2 ticket errors"
    hall.wait(days=3)
    hall.see("h0-r1", past_trouble=past)
    assert len(told(hall)) == 2


def test_an_old_drop_in_common_puts_no_new_fault_in_an_old_page(hall):
    first_drop_at = hall.clock()
    hall.see(links([0], range(3)), "flapping", since=first_drop_at)
    hall.wait(minutes=1)
    hall.wait(days=4)
    hall.see("h0-r3", "flapping", since=first_drop_at)
    hall.wait(minutes=2)
    assert told(hall) == [("3 links on gpu-0", 3), ("gpu-0:3 ↔ leaf-3:0", 1)]
