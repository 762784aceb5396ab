"""What the store adds to a lone pair: the stored fit, the siblings, and the baseline from the other end."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from pytest import approx
from sqlalchemy import select, update

from baseline_store.traces.tables import baselines, comparisons, files, retests
from detector.model.links import Direction
from fiberdrift.simulate import OM4, Otdr, bend, cut, make_route, shifted_connector
from tests.support.plant import ROUTE, row

FIRST = Otdr(launch_m=100, receive_m=50)
OTHER_CORDS = replace(FIRST, launch_m=70, receive_m=90, cord_seed=3)
STRANDS = {fiber: make_route([10, 28, 10], OM4, seed=fiber) for fiber in (1, 2, 3, 4, 9, 10)}


def findings(status):
    return [(each["fibers"], each["distance_m"]) for each in status["findings"]]


def send(plant, name, route, **options):
    plant.site.send(plant.trace(f"retest/{name}", route, **options))
    return plant.site.status()["L1"]


@pytest.fixture
def trunk(plant):
    plant.map([row(1)])
    for fiber, route in STRANDS.items():
        plant.trace(f"baseline/L1-Fiber{fiber}.sor", route, otdr=FIRST)
    plant.imported("baseline")
    return plant


def test_the_first_strand_of_a_visit_is_judged_again_once_its_siblings_show_the_cords_offset(trunk):
    assert findings(send(trunk, "L1-Fiber1.sor", shifted_connector(STRANDS[1], 0, 0.16), otdr=OTHER_CORDS)) == []
    for fiber in list(STRANDS)[1:]:
        status = send(trunk, f"L1-Fiber{fiber}.sor", STRANDS[fiber], otdr=OTHER_CORDS)
    assert findings(status) == [([1], approx(0, abs=0.5))]


def test_two_strands_shot_from_both_ends_are_enough_to_show_the_cords_offset(plant):
    plant.map([row(1)])
    names = {(fiber, direction): f"L1-Fiber{fiber}_{direction.name}.sor" for fiber in (1, 2) for direction in Direction}
    for (fiber, direction), name in names.items():
        plant.trace(f"baseline/{name}", STRANDS[fiber], otdr=FIRST, direction=direction)
    plant.imported("baseline")
    routes = {1: shifted_connector(STRANDS[1], 0, 0.16), 2: STRANDS[2]}
    found = [
        findings(send(plant, name, routes[fiber], otdr=OTHER_CORDS, direction=direction))
        for (fiber, direction), name in names.items()
    ]
    assert (found[0], found[-1]) == ([], [([1], approx(0, abs=0.5))])


def test_an_offset_that_every_strand_shares_at_an_end_connector_is_the_test_cord(trunk):
    states = [
        send(trunk, f"L1-Fiber{fiber}.sor", shifted_connector(route, 0, 0.15), otdr=FIRST)["state"]
        for fiber, route in STRANDS.items()
    ]
    assert (states[0], states[-1]) == ("watch", "healthy")


@pytest.mark.parametrize("stored", [None, b"\x93\x00of another version"])
def test_a_baseline_with_no_fit_that_can_be_read_is_fitted_again_from_its_file(any_plant, stored):
    any_plant.map([row(1)])
    any_plant.baseline("L1-Fiber1.sor")
    database = any_plant.site.monitor().database
    with database.write() as connection:
        imported = connection.scalar(select(baselines.c.fit))
        connection.execute(update(baselines).values(fit=stored))
    assert findings(any_plant.retest("L1-Fiber1.sor", bend(ROUTE, 20, 0.3))) == [([1], approx(20, abs=0.5))]
    with database.read() as connection:
        assert imported and connection.scalar(select(baselines.c.fit)) == imported


def test_a_retest_is_compared_with_the_stored_fit_and_not_with_the_file(plant):
    plant.map([row(1)])
    plant.baseline("L1-Fiber1.sor")
    with plant.site.monitor().database.write() as connection:
        connection.execute(update(files).values(data=b"not to be read"))
    assert findings(plant.retest("L1-Fiber1.sor", bend(ROUTE, 20, 0.3))) == [([1], approx(20, abs=0.5))]


def test_a_retest_from_the_other_end_is_placed_from_the_baselines_and_is_no_new_baseline(plant):
    plant.map([row(1)])
    plant.baseline("L1-Fiber1.sor")
    status = send(plant, "L1-Fiber1.sor", bend(ROUTE, 15, 0.4), direction=Direction.BA)
    assert findings(status) == [([1], approx(15, abs=0.5))]
    assert "from the other end" in plant.run("baseline", "accept", "L1", "--reason", "x", "--force", expect=2).err


def test_a_baseline_from_that_end_shows_what_a_mirror_image_cannot(plant):
    plant.map([row(1)])
    for name in ("L1-Fiber1.sor", "L1-Fiber1_BA.sor", "L1-Fiber2.sor"):
        plant.baseline(name)
    shifted = shifted_connector(shifted_connector(ROUTE, 43, 0.15), 0, -0.11)
    send(plant, "L1-Fiber2.sor", shifted, direction=Direction.BA)
    assert findings(send(plant, "L1-Fiber1.sor", shifted, direction=Direction.BA)) == [([1], approx(43, abs=0.5))]


def test_a_baseline_from_that_end_places_a_break_on_a_link_that_looks_alike_from_both(plant):
    route = make_route([5, 40, 5], OM4, seed=2)
    plant.map([row(1, length_m=50)])
    for direction in Direction:
        plant.trace(f"baseline/L1-Fiber1_{direction.name}.sor", route, otdr=FIRST, direction=direction)
    plant.imported("baseline")
    status = send(plant, "L1-Fiber1.sor", cut(route, 15), otdr=FIRST, direction=Direction.BA)
    assert findings(status) == [([1], approx(15, abs=0.5))]
    assert "shot from the other end; " in plant.run("link", "show", "L1").out


def test_a_retest_from_the_other_end_with_no_receive_cord_says_which_connector_it_left_unmeasured(trunk):
    route = make_route([3, 40, 5], OM4, seed=1)
    trunk.trace("more/L1-Fiber11.sor", route, otdr=FIRST)
    trunk.imported("more")
    send(trunk, "L1-Fiber11.sor", route, otdr=replace(FIRST, receive_m=0), direction=Direction.BA)
    assert "shows no receive cord" in trunk.run("status").out
    assert "Seen from the other end, the re-test has no receive cord" in trunk.run("link", "show", "L1", "--json").out


@pytest.mark.parametrize(("otdr", "visits_db"), [(FIRST, [0.2]), (OTHER_CORDS, [0.0, 0.2])])
def test_a_loss_that_every_strand_shares_is_no_cord_of_a_fixed_test_head(trunk, otdr, visits_db):
    (trunk.site.folder / "fiberdrift.toml").write_text('[[commissioning.setups]]\ninstrument = "*"\nfixed = true\n')
    for visit, loss_db in enumerate(visits_db, 1):
        for fiber, route in STRANDS.items():
            trunk.trace(f"visit{visit}/L1-Fiber{fiber}.sor", shifted_connector(route, 0, loss_db), otdr=otdr)
        at = datetime.now(UTC) - timedelta(days=2 * (len(visits_db) - visit))
        trunk.site.send(f"visit{visit}", "--at", at.isoformat())
    assert findings(trunk.site.status()["L1"]) == [(list(STRANDS), approx(0, abs=0.5))]


def test_a_break_that_version_1_stored_stays_as_it_was(plant):
    plant.map([row(1)])
    for name in ("L1-Fiber1.sor", "L1-Fiber2.sor"):
        plant.baseline(name)
    plant.retest("L1-Fiber1.sor", cut(ROUTE, 20))
    database = plant.site.monitor().database
    with database.write() as connection:
        stored = msgspec.structs.replace(connection.scalar(select(comparisons.c.result)), notes=("In its words.",))
        connection.execute(update(comparisons).values(result=stored))
        connection.execute(update(retests).values(acquisition=None))
    plant.retest("L1-Fiber2.sor")
    with database.read() as connection:
        assert connection.scalar(select(comparisons.c.result).order_by(comparisons.c.retest_id)) == stored
