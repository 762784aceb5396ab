"""With no receive cord, a shorter far cord and a break both end the trace early."""

from datetime import datetime, timedelta

import pytest
from pytest import approx

from fiberdrift.simulate import OS2, Otdr, cut, dirty_connector, make_route
from fiberdrift.simulate.faults import GLASS_TO_AIR_DB
from tests.support.plant import ROUTE, row
from tests.support.web import client_of

OPEN_END = Otdr(receive_m=0)
SHORTER = ROUTE.with_segment_replaced(2, 2, seed=3)
NEW_CORD = ("repair", "L1", "cord-replaced", "--end", "B")


def commission(plant, otdr=OPEN_END, route=ROUTE, **columns):
    plant.map([row(1, **columns)])
    for way in ("AB", "BA"):
        plant.trace(f"baseline/L1-Fiber1_{way}.sor", route, otdr=otdr)
    plant.imported("baseline")


def send(plant, route, way="AB", otdr=OPEN_END):
    plant.site.send(plant.trace(f"L1-Fiber1_{way}.sor", route, otdr=otdr))
    return plant.site.status()["L1"]


@pytest.mark.parametrize("otdr", [OPEN_END, Otdr()], ids=["open_end", "receive_cord"])
@pytest.mark.parametrize("recorded_first", [True, False])
@pytest.mark.parametrize("length_m", [2, 4, 8])
def test_a_new_cord_is_offered_whichever_comes_first(plant, length_m, recorded_first, otdr):
    commission(plant, otdr)
    steps = [lambda: plant.run(*NEW_CORD), lambda: send(plant, ROUTE.with_segment_replaced(2, length_m, 3), otdr=otdr)]
    for step in steps if recorded_first else reversed(steps):
        step()
    assert (plant.site.status()["L1"]["state"], plant.offers()) == ("healthy", [("L1", 1, "pass")])
    assert plant.run("incidents", "--json").records == []


@pytest.mark.parametrize("ways", [("AB", "BA"), ("BA", "AB")])
def test_the_other_end_shows_a_new_cord_that_mates_as_the_old_one_did(plant, ways):
    commission(plant)
    for way in ways:
        send(plant, make_route([3, 40, 2], seed=1), way)
    assert "dated just before" in plant.run(*NEW_CORD).out
    assert len(plant.offers()) == 2


@pytest.mark.parametrize(
    "broken",
    [
        cut(ROUTE, 45, GLASS_TO_AIR_DB),
        cut(dirty_connector(ROUTE, 43, 0.5), 46, GLASS_TO_AIR_DB),
        cut(SHORTER, 44.5),
        cut(ROUTE, 45, None),
        cut(ROUTE, 43, GLASS_TO_AIR_DB),
        cut(ROUTE, 20, GLASS_TO_AIR_DB),
    ],
    ids=["clean", "behind_dirt", "ragged", "crushed", "at_the_panel", "in_the_trunk"],
)
def test_a_break_is_not_explained_by_the_repair_that_follows(plant, broken):
    commission(plant)
    assert send(plant, broken)["state"] == "down"
    (paged,) = plant.run("incidents", "--json").records
    assert "shows a break" in plant.run(*NEW_CORD).out
    assert plant.offers() == []
    assert [each["state"] for each in plant.run("incidents", "--json").records] == [paged["state"]] == ["open"]


def test_a_break_stays_on_record_when_the_trace_of_its_new_cord_is_explained(plant):
    commission(plant)
    send(plant, cut(ROUTE, 47, GLASS_TO_AIR_DB))
    send(plant, SHORTER)
    assert "dated just before" in plant.run(*NEW_CORD).out
    assert "break at 47.0 m" in plant.run("link", "show", "L1").out


def test_an_angled_end_cannot_be_told_from_a_break_without_a_time(plant):
    angled = make_route([3, 40, 5], OS2, "APC", seed=1)
    commission(plant, route=angled, fiber_type="OS2", application="")
    assert send(plant, angled.with_segment_replaced(2, 2, seed=3))["findings"]
    plant.run(*NEW_CORD)
    assert plant.offers() == []
    plant.run(*NEW_CORD, "--at", "1h ago")
    assert len(plant.offers()) == 1


@pytest.mark.parametrize("otdr", [OPEN_END, Otdr()], ids=["open_end", "receive_cord"])
@pytest.mark.parametrize("words", [NEW_CORD, ("repair", "L1", "trunk-replaced")], ids=["cord", "trunk"])
def test_a_break_in_the_far_cord_after_a_replacement_is_never_offered(plant, words, otdr):
    commission(plant, otdr)
    plant.run(*words)
    status = send(plant, cut(ROUTE, 46), otdr=otdr)
    assert (status["state"], status["findings"][0]["distance_m"]) == ("down", approx(46, abs=0.5))
    send(plant, cut(ROUTE, 43, GLASS_TO_AIR_DB), otdr=otdr)
    assert plant.offers() == []


def test_the_connector_that_every_test_mates_anew_is_no_sign_of_a_new_far_cord(plant):
    route = make_route([43, 10], seed=1)
    commission(plant, route=route, length_m=53)
    assert send(plant, cut(dirty_connector(route, 0, 0, -4), 48, GLASS_TO_AIR_DB))["state"] == "down"
    assert "shows a break" in plant.run(*NEW_CORD).out
    assert plant.offers() == []


def angled_and_traced_first(plant):
    angled = make_route([3, 40, 5], OS2, "APC", seed=1)
    commission(plant, route=angled, fiber_type="OS2", application="")
    send(plant, angled.with_segment_replaced(2, 2, seed=3))
    return client_of(plant.site.monitor())


def record_on_the_page(client, at):
    form = {"link": "L1", "action": "cord_replaced", "end": "B", "at": at}
    return client.post("/repairs", data=form, follow_redirects=True)


def test_the_form_asks_for_a_time_and_takes_it(plant):
    client = angled_and_traced_first(plant)
    assert "with a time before it under “When”" in record_on_the_page(client, " ").text
    for typed, cause in [("soon", "is not a time"), ("2100-01-01 00:00", "is still to come")]:
        refused = record_on_the_page(client, typed)
        assert refused.status_code == 400 and cause in refused.text
    assert plant.offers() == []
    assert "offered as the new baseline" in record_on_the_page(client, "1h ago").text
    assert len(plant.offers()) == 1


def test_the_page_says_when_a_repair_is_dated_before_its_trace(plant):
    commission(plant)
    send(plant, SHORTER)
    assert "dated just before" in record_on_the_page(client_of(plant.site.monitor()), "").text


def test_the_api_asks_for_a_time_and_takes_it(plant):
    client = angled_and_traced_first(plant)
    body = {"link": "L1", "action": "cord_replaced", "end": "B"}
    (undated,) = client.post("/api/v1/repairs", json=body).json()
    assert "with an `at` before it" in undated["next_step"] and plant.offers() == []
    earlier = datetime.fromisoformat(undated["at"]) - timedelta(hours=1)
    (dated,) = client.post("/api/v1/repairs", json=body | {"at": earlier.isoformat()}).json()
    assert datetime.fromisoformat(dated["at"]) == earlier and "break" not in dated["next_step"]
    assert len(plant.offers()) == 1


def test_a_repair_is_placed_on_the_newest_baseline_whichever_has_most_revisions(plant):
    plant.map([row(1, length_m="")])
    plant.baseline("L1-Fiber1.sor")
    plant.baseline("L1-Fiber1.sor", ROUTE, "--replace", "--reason", "shot again")
    plant.run(*NEW_CORD)
    plant.baseline("L1-Fiber2.sor", ROUTE.with_segment_replaced(2, 20, seed=3))
    assert plant.run(*NEW_CORD, "--json").records[0]["span_m"] == approx([43, 63], abs=0.5)
