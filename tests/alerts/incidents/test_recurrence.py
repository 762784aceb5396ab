"""Trouble that comes back, and trouble that is learned of late."""

from datetime import timedelta

import pytest

from alerts.render.pages import incident_page
from baseline_store.campaigns.links import Places
from detector.model.assessment import Condition, Episode
from detector.model.campaigns import CampaignScope


def spells(line, condition, count, every_hours, **more):
    """Each spell shows for two hours, as long as a counter's errors count against it."""
    told = []
    for _ in range(count):
        began_at = line.clock()
        told += line.see("a", condition, **more) + line.wait(minutes=1) + line.wait(minutes=119)
        told += line.see("a", last_error_at=began_at)
        for _ in range(every_hours - 2):
            told += line.wait(hours=1)
    return told


def queued(line):
    with line.monitor.database.read() as connection:
        return list(Places(connection).links_in(CampaignScope(queued=True)).values())


def test_a_link_that_flaps_every_eight_hours_is_one_page_and_keeps_its_re_test(line):
    assert spells(line, "flapping", 7, every_hours=8, needs_retest=True) == ["opened 1 page flapping"]
    assert queued(line) == ["a"]
    assert incident_page(line.incidents()[0]).text.startswith(
        "Waiting for the fault to stay away, until 2026-03-05 05:00 UTC."
    )
    assert line.wait(hours=18) == ["resolved 1 page flapping"]
    assert queued(line) == []


def test_light_that_swings_daily_is_one_ticket(line):
    assert spells(line, "falling_light", 4, every_hours=24) == ["opened 1 ticket falling_light"]
    assert line.wait(days=3) == ["resolved 1 ticket falling_light"]


def test_errors_that_return_after_their_soak_reopen_the_incident_once(line):
    assert spells(line, "errors", 6, every_hours=8) == [
        f"{each} 1 page errors" for each in ("opened", "resolved", "opened")
    ]
    assert line.notices()[-1].note == "Page: errors. It has come back with no repair."
    assert [record["repeat_offender"] for record in line.records(resolved=True)] == [False]
    assert line.wait(days=1) == ["resolved 1 page errors"]


@pytest.mark.parametrize(("days", "is_repaired"), [(4, False), (0, True)])
def test_errors_after_a_repair_or_a_long_quiet_are_a_new_incident(line, days, is_repaired):
    spells(line, "errors", 1, every_hours=8)
    known = {"last_repair_at": line.clock()} if is_repaired else {}
    assert line.wait(days=days) + line.see("a", "errors", **known) + line.wait(minutes=1) == ["opened 2 page errors"]


def test_an_incident_that_opens_again_counts_once_towards_a_repeat_offender(line):
    spells(line, "errors", 1, every_hours=8)
    line.wait(days=4)
    assert spells(line, "errors", 2, every_hours=8)[-1] == "opened 2 page errors"
    assert not line.notices()[-1].repeat_offender


def test_a_repaired_flapper_needs_only_a_soak_and_pages_if_it_flaps_again(line):
    spells(line, "flapping", 2, every_hours=8)
    line.see("a", "flapping")
    line.wait(minutes=30)
    repaired = {"last_repair_at": line.clock()}
    assert line.see("a", last_error_at=line.clock(), **repaired) + line.wait(hours=1) == []
    assert line.see("a", "flapping", **repaired) + line.wait(minutes=1) == ["escalated 1 page flapping"]
    repaired = {"last_repair_at": line.clock.advance(minutes=30)}
    assert line.see("a", last_error_at=line.clock(), **repaired) + line.wait(minutes=125) == [
        "resolved 1 page flapping"
    ]


@pytest.mark.parametrize("is_seen_mended", [True, False])
def test_a_second_break_during_the_soak_pages_again(line, is_seen_mended):
    line.see("a", "break", line.finding(None))
    line.acknowledge(1)
    line.wait(hours=1)
    repaired = {"last_repair_at": line.clock()}
    if is_seen_mended:
        assert line.see("a", retest_at=line.clock(), **repaired) == []
    line.wait(hours=1)
    assert line.see("a", "break", line.finding(None, at_m=20), **repaired) == ["escalated 1 page break"]
    assert line.incidents()[0].state == "open"


@pytest.mark.parametrize(("is_repaired", "minutes"), [(True, 1), (False, 10)])
def test_a_link_that_goes_down_again_pages_once_it_stays_down(line, is_repaired, minutes):
    line.see("a", "port_down")
    line.wait(hours=1)
    line.wait(minutes=5)
    known = {"last_repair_at": line.clock()} if is_repaired else {}
    line.see("a", **known)
    line.wait(minutes=30)
    assert line.see("a", "port_down", **known) + line.wait(minutes=minutes, seconds=-1) == []
    assert line.wait(seconds=1) == ["escalated 1 page down"]


def test_trouble_that_was_over_when_its_samples_came_is_one_ticket_with_its_own_time(line):
    began_at = line.clock() - timedelta(hours=3)
    late = {"past_trouble": (Episode(Condition.ERRORS, began_at, began_at + timedelta(minutes=5), errors=15_000),)}
    assert line.see("a", **late) == ["opened 1 ticket errors"]
    assert "15,000 physical errors from 2026-03-02 00:00 UTC to 2026-03-02 00:05 UTC" in line.notices()[0].text
    assert line.wait(minutes=30) + line.see("a", **late) + line.wait(minutes=94) == []
    assert line.wait(minutes=1) == ["resolved 1 ticket errors"]
    assert line.see("a", **late) + line.wait(hours=1) == []


def test_trouble_that_paged_at_the_time_is_not_told_again_as_past(line):
    began_at = line.clock()
    line.see("a", "errors")
    line.wait(minutes=125)
    over = {"past_trouble": (Episode(Condition.ERRORS, began_at, began_at, errors=9),), "last_error_at": began_at}
    assert line.see("a", **over) + line.see("a", **over) == ["resolved 1 page errors"]


@pytest.mark.parametrize("was_down_before", [False, True])
def test_a_cut_pages_though_its_own_drop_first_passes_for_the_old_flapping(line, was_down_before):
    line.see("a", "port_down" if was_down_before else "flapping")
    assert len(line.wait(minutes=1)) == 1
    line.see("a", "flapping", last_error_at=line.clock() - timedelta(days=2))
    line.wait(hours=3)
    line.see("a")
    line.wait(hours=5)
    assert line.see("a", "flapping") + line.wait(minutes=2) == []
    assert line.see("a", "flapping port_down") + line.wait(minutes=1) == ["escalated 1 page down"]
