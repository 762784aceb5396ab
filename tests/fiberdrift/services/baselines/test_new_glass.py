from datetime import UTC, datetime

import pytest
from pytest import approx

from fiberdrift.simulate import bend, cut, dirty_connector, make_route
from tests.support.plant import ROUTE, row

TRUNK = ROUTE.segment_alone(1)


def places(status):
    return [each["distance_m"] for each in status["findings"]]


@pytest.fixture
def commissioned(plant):
    plant.map([row(1)])
    plant.baseline("L1-Fiber1.sor")
    return plant


def test_accepting_keeps_the_drift_since_first_commissioning(any_plant):
    plant = any_plant
    plant.baseline("L1-Fiber1.sor")
    assert plant.retest("L1-Fiber1.sor", dirty_connector(ROUTE, 43, 0.25, 0))["state"] == "degraded"
    plant.run("baseline", "accept", "L1", "--by", "night-shift", "--reason", "stable for a month", "--force")
    assert plant.site.status()["L1"]["state"] == "healthy"

    (finding,) = plant.retest("L1-Fiber1.sor", dirty_connector(ROUTE, 43, 0.55, 0))["findings"]
    assert finding["added_loss_db"] == approx(0.3, abs=0.06)
    first, second, last = plant.history("L1")
    assert (first["revision"], first["since_first"]) == (1, None)
    assert (second["revision"], second["by"], second["reason"]) == (2, "night-shift", "stable for a month")
    assert second["since_first"]["added_loss_db"] == approx(0.25, abs=0.06)
    assert last["since_first"]["added_loss_db"] == approx(0.55, abs=0.06)
    assert "night-shift" in plant.run("baseline", "history", "L1").out


@pytest.mark.parametrize(("zone", "winter", "summer"), [("", "09:00", "09:00"), ("Europe/Berlin", "08:00", "07:00")])
def test_an_otdrs_clock_is_read_in_its_own_zone(plant, zone, winter, summer):
    plant.site.env |= {"FIBERDRIFT_TIMEZONE": "UTC", "FIBERDRIFT_OTDR_TIMEZONE": zone}
    plant.imported(plant.trace("baseline/L1-Fiber1.sor", at=datetime(2024, 1, 15, 9, tzinfo=UTC)))
    plant.site.send(plant.trace("L1-Fiber1.sor", at=datetime(2024, 7, 15, 9, tzinfo=UTC)))
    shown = plant.run("link", "show", "L1").out
    assert f"2024-01-15 {winter}" in shown
    assert f"2024-07-15 {summer}" in shown
    plant.run("baseline", "accept", "L1", "--reason", "re-dressed")
    assert plant.run("link", "show", "L1").out.count(f"2024-07-15 {summer}") == 2


def test_a_trace_over_its_limits_is_accepted_only_by_force(commissioned):
    commissioned.retest("L1-Fiber1.sor", dirty_connector(ROUTE, 43, 1.6))
    assert "connector" in commissioned.run("baseline", "accept", "L1", "--reason", "x", expect=2).err
    assert "why" in commissioned.run("baseline", "accept", "L1", "--reason", " ", "--force", expect=2).err
    commissioned.run("baseline", "accept", "L1", "--reason", "waiver", "--force", "--dry-run")
    assert [each["revision"] for each in commissioned.history("L1")] == [1, None]

    commissioned.run("baseline", "accept", "gpu-001:mlx5_2", "--reason", "waiver", "--force")
    assert [each["forced"] for each in commissioned.history("L1")] == [False, True]
    assert "no re-test" in commissioned.run("baseline", "accept", "L1", "--reason", "again", expect=2).err


@pytest.mark.parametrize("route", [cut(ROUTE, 20), make_route([10, 60, 8], seed=5)], ids=["break", "wrong_fiber"])
def test_a_break_or_another_fiber_is_refused(commissioned, route):
    commissioned.retest("L1-Fiber1.sor", route)
    commissioned.run("baseline", "accept", "L1", "--reason", "x", expect=2)


@pytest.mark.parametrize(
    ("direction", "words", "segment", "length_m"),
    [
        ("AB", ("cord-replaced", "--end", "A"), 0, 7),
        ("BA", ("cord-replaced", "--end", "A"), 0, 2),
        ("AB", ("cord_replaced", "--end", "b"), 2, 10),
        ("BA", ("cord", "--at-m", "45"), 2, 3),
        ("AB", ("trunk-replaced",), 1, 55),
        ("BA", ("trunk-replaced",), 1, 30),
    ],
)
def test_a_replacement_is_offered_and_is_no_fault(plant, direction, words, segment, length_m):
    name, renewed = f"L1-Fiber1_{direction}.sor", ROUTE.with_segment_replaced(segment, length_m)
    plant.map([row(1)])
    plant.baseline(name)
    plant.run("repair", "L1", *words)

    status = plant.retest(name, renewed)
    assert (status["state"], status["findings"], plant.offers()) == ("healthy", [], [("L1", 1, "pass")])
    plant.run("baseline", "accept", "L1", "--reason", "new glass")
    assert plant.offers() == []
    assert plant.retest(name, renewed)["state"] == "healthy"
    assert plant.offers() == []


@pytest.mark.parametrize("direction", ["AB", "BA"])
def test_only_the_replaced_segment_starts_anew(plant, direction):
    name, bent = f"L1-Fiber1_{direction}.sor", bend(ROUTE, 20, 0.25)
    plant.baseline(name)
    before = plant.retest(name, dirty_connector(bent, 3, 0.9))
    assert places(before) == approx([3, 20], abs=0.7)

    # The findings say which cord it was.
    assert "end A" in plant.run("repair", "L1", "cord-replaced").out
    assert places(plant.site.status()["L1"]) == approx([20], abs=0.7)
    (finding,) = plant.retest(name, bent.with_segment_replaced(0, 7))["findings"]
    assert finding["distance_m"] == approx(20, abs=0.7)
    assert finding["first_seen"] == before["findings"][1]["first_seen"]

    plant.run("baseline", "accept", "L1", "--reason", "new cord")
    drift = plant.history("L1")[1]["since_first"]
    assert (drift["replaced"], drift["added_loss_db"]) == (["cord_a"], approx(0.25, abs=0.06))


def test_send_and_status_say_that_a_trace_of_new_glass_waits(commissioned):
    assert "offers" not in commissioned.run("send", commissioned.trace("L1-Fiber1.sor")).out
    commissioned.run("repair", "L1", "cord-replaced", "--end", "A")
    renewed = commissioned.trace("L1-Fiber1.sor", ROUTE.with_segment_replaced(0, 7))
    assert "1 trace of new glass. See `baseline offers`" in commissioned.run("send", renewed).out
    assert "baseline accept" in commissioned.run("status").out


def test_a_new_cord_over_its_limit_is_a_fault(commissioned):
    commissioned.run("repair", "L1", "cord-replaced", "--end", "A")
    status = commissioned.retest("L1-Fiber1.sor", dirty_connector(ROUTE.with_segment_replaced(0, 7), 7, 1.1))
    assert (status["state"], places(status)) == ("degraded", approx([3], abs=0.7))
    assert commissioned.offers() == [("L1", 1, "fail")]


@pytest.mark.parametrize("words", [("cord-replaced", "--end", "A"), ("cord-replaced", "--end", "B"), ("trunk",)])
def test_a_break_after_a_replacement_is_still_a_break(commissioned, words):
    commissioned.run("repair", "L1", *words)
    status = commissioned.retest("L1-Fiber1.sor", cut(ROUTE, 20))
    assert (status["state"], places(status), commissioned.offers()) == ("down", approx([20], abs=1), [])


def test_a_replacement_recorded_late_has_its_trace_judged_again(commissioned):
    assert commissioned.retest("L1-Fiber1.sor", ROUTE.with_segment_replaced(0, 9))["state"] != "healthy"
    commissioned.run("repair", "L1", "cord-replaced", "--end", "A", "--at", "1h ago")
    assert commissioned.site.status()["L1"]["state"] == "healthy"


def test_cleaning_clears_nothing_without_a_retest(commissioned):
    commissioned.retest("L1-Fiber1.sor", dirty_connector(ROUTE, 43, 0.5))
    commissioned.run("repair", "L1", "cleaned", "--at-m", "43")
    assert commissioned.site.status()["L1"]["state"] == "degraded"
    assert commissioned.retest("L1-Fiber1.sor")["state"] == "healthy"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("L1", "cord-replaced"), "--end A or --end B"),
        (("L1", "polished"), "is not one of cleaned"),
        (("L9", "cleaned"), "L9"),
        (("L1", "cleaned", "--at", "2199-01-01"), "still to come"),
    ],
)
def test_a_repair_that_is_unclear_is_refused(commissioned, words, cause):
    assert cause in commissioned.run("repair", *words, expect=2).err


@pytest.mark.parametrize("map_first", [True, False])
@pytest.mark.parametrize("flags", [(), ("--trunk",)])
def test_a_trunk_tested_alone_serves_its_links(plant, map_first, flags):
    rows = [row(1, trunk="T1", trunk_first_strand=1), row(2, trunk="t1", trunk_first_strand=13)]
    if map_first:
        plant.map(rows)
    for strand in (13, 24):
        plant.baseline(f"T1-Fiber{strand}.sor", TRUNK, *flags)
    assert "trunk only" in plant.run("certify", expect=None).out or not (map_first or flags)
    plant.map(rows)

    status = plant.retest("L2-Fiber1.sor")
    assert (status["state"], plant.offers()) == ("healthy", [("L2", 1, "pass")])
    assert places(plant.retest("L2-Fiber12.sor", bend(ROUTE, 30, 0.4))) == approx([30], abs=0.7)
    assert plant.retest("L1-Fiber1.sor")["state"] == "unknown"


def test_cords_on_a_tested_trunk_are_judged_against_limits(any_plant):
    plant = any_plant
    plant.map([row(1, trunk="T1")])
    assert plant.retest("L1-Fiber1_BA.sor", dirty_connector(ROUTE, 43, 1.0))["state"] == "degraded"
    plant.baseline("T1-Fiber1_BA.sor", TRUNK)
    assert places(plant.site.status()["L1"]) == approx([43], abs=0.7)

    assert plant.retest("L1-Fiber1_BA.sor", dirty_connector(ROUTE, 43, 0.2, 0))["state"] == "healthy"
    plant.run("baseline", "accept", "L1", "--reason", "cords in")
    assert places(plant.retest("L1-Fiber1_BA.sor", dirty_connector(ROUTE, 43, 0.45, 0))) == approx([43], abs=0.7)


def test_a_spare_strand_can_be_tested_again(plant):
    plant.baseline("T1-Fiber48.sor", TRUNK, "--trunk")
    assert places(plant.retest("T1-Fiber48.sor", bend(TRUNK, 10, 0.4))) == approx([10], abs=0.7)


def test_a_new_trunk_is_new_for_every_link_in_it(any_plant):
    plant, renewed = any_plant, ROUTE.with_segment_replaced(1, 44)
    plant.map([row(1, trunk="T1", trunk_first_strand=1), row(2, trunk="T1", trunk_first_strand=13)])
    plant.baseline("T1-Fiber1.sor", TRUNK)
    plant.baseline("L2-Fiber1.sor")
    assert plant.retest("L1-Fiber1.sor", bend(ROUTE, 30, 0.6))["state"] == "degraded"

    assert "2 links" in plant.run("repair", "T1", "trunk-replaced").out
    assert plant.baseline("T1-Fiber1.sor", renewed.segment_alone(1))["imported"] == 1
    assert [plant.retest(f"{link}-Fiber1.sor", renewed)["state"] for link in ("L1", "L2")] == ["healthy"] * 2


@pytest.mark.parametrize(
    ("fault", "words", "segment"),
    [
        (cut(ROUTE, 45.5), ("cord-replaced",), 2),
        (dirty_connector(ROUTE, 3, 0.9), ("cord-replaced", "--end", "A"), 0),
        (cut(ROUTE, 20), ("trunk-replaced",), 1),
    ],
    ids=["broken cord", "dirty cord", "broken trunk"],
)
def test_a_replacement_is_proved_fiber_by_fiber(commissioned, fault, words, segment):
    plant, renewed = commissioned, ROUTE.with_segment_replaced(segment)
    plant.baseline("L1-Fiber2.sor")
    for fiber in (1, 2):
        plant.retest(f"L1-Fiber{fiber}.sor", fault)
    assert len(plant.run("incidents", "--json").records) == 1
    for _ in range(2):
        plant.run("repair", "L1", *words, *("--end", "B") * (segment == 2))
        status = plant.site.status()["L1"]
        assert (status["state"], status["action"], status["needs_retest"]) == ("unknown", "Re-test fibers 1, 2.", True)

    status = plant.retest("L1-Fiber1.sor", renewed)
    assert (status["state"], status["action"]) == ("unknown", "Re-test fiber 2.")
    assert len(plant.run("incidents", "--json").records) == 1
    assert plant.retest("L1-Fiber2.sor", renewed)["state"] == "healthy"
    assert plant.run("incidents", "--json").records == []


def test_new_glass_that_nothing_has_measured_is_not_healthy(commissioned):
    commissioned.run("repair", "L1", "trunk-replaced")
    status = commissioned.site.status()["L1"]
    assert (status["state"], status["conditions"]) == ("unknown", ["unproved_repair"])


def test_a_clean_trace_that_came_before_the_paperwork_proves_it(commissioned):
    commissioned.retest("L1-Fiber1.sor", cut(ROUTE, 45.5), "--at", "1h ago")
    commissioned.retest("L1-Fiber1.sor")
    commissioned.run("repair", "L1", "cord-replaced", "--end", "B")
    assert commissioned.site.status()["L1"]["state"] == "healthy"


def test_status_offers_no_trace_of_glass_that_was_replaced_again(commissioned):
    commissioned.run("repair", "L1", "cord-replaced", "--end", "A")
    commissioned.retest("L1-Fiber1.sor", ROUTE.with_segment_replaced(0, 7))
    commissioned.run("repair", "L1", "trunk-replaced")
    assert "baseline accept" not in commissioned.run("status").out
    assert commissioned.offers() == []


def test_a_trace_of_the_old_cord_is_no_baseline_for_the_new_one(commissioned):
    commissioned.retest("L1-Fiber1.sor", dirty_connector(ROUTE, 3, 0.25))
    commissioned.run("repair", "L1", "cord-replaced")
    refused = commissioned.run("baseline", "accept", "L1", "--reason", "new cord", expect=2)
    assert "came before its replacement" in refused.err
    assert commissioned.site.status()["L1"]["state"] == "unknown"


def test_a_corrected_time_leaves_the_new_cords_fault_standing(commissioned):
    commissioned.retest("L1-Fiber1.sor", dirty_connector(ROUTE, 3, 2))
    commissioned.run("repair", "L1", "cord-replaced", "--end", "A")
    commissioned.run("repair", "L1", "cord-replaced", "--end", "A", "--at", "1h ago")
    status = commissioned.site.status()["L1"]
    assert (status["state"], len(status["findings"])) == ("degraded", 1)


def test_new_glass_that_fails_only_as_a_whole_is_not_healthy(commissioned):
    commissioned.run("repair", "L1", "cord-replaced", "--end", "A")
    status = commissioned.retest("L1-Fiber1.sor", dirty_connector(dirty_connector(ROUTE, 3, 0.6, 0), 0, 0.55, 0))
    assert (status["state"], status["findings"], status["conditions"]) == ("degraded", [], ["over_budget"])


@pytest.mark.parametrize(("end", "at_m"), [("A", 3), ("B", 48)])
def test_a_new_cord_that_passes_almost_no_light_is_placed_at_its_connector(commissioned, end, at_m):
    commissioned.run("repair", "L1", "cord-replaced", "--end", end)
    status = commissioned.retest("L1-Fiber1.sor", dirty_connector(ROUTE, at_m, 10))
    assert (status["state"], places(status)) == ("down", approx([at_m], abs=0.7))


def test_the_notes_tell_a_replaced_cord_from_a_trunk_that_was_tested_alone(plant):
    plant.map([row(1), row(2, trunk="T1")])
    plant.baseline("L1-Fiber1.sor")
    plant.baseline("T1-Fiber1.sor", TRUNK)
    plant.run("repair", "L1", "cord-replaced", "--end", "B")
    plant.retest("L1-Fiber1.sor", ROUTE.with_segment_replaced(2, 7))
    plant.retest("L2-Fiber1.sor")
    shown = [plant.run("link", "show", link, "--json").out for link in ("L1", "L2")]
    assert [("Only the glass" in each, "Only the trunk" in each) for each in shown] == [(True, False), (False, True)]
