"""Every strand of a trunk is asked for, by its own trace or by a link's."""

import pytest

from tests.support.plant import ROUTE, Plant, row

LIT = [1, 2, 3, 4, 9, 10, 11, 12]


def untested(plant, *scope):
    fibers = plant.run("certify", *scope, "--json", expect=1).records
    return {each["fiber"]: each["spare"] for each in fibers if each["trunk_only"] and each["result"] == "untested"}


def traced(plant, name, fibers, route=ROUTE):
    for fiber in fibers:
        plant.trace(f"{name}/{name}-Fiber{fiber}.sor", route)
    plant.imported(name)


@pytest.mark.parametrize(("strands", "spares"), [("", []), (16, [14, 15, 16])])
def test_spares_above_the_highest_tested_strand_are_missing(site, strands, spares):
    plant = Plant(site)
    plant.map([row(1, trunk="T1", trunk_strands=strands)])
    traced(plant, "T1", range(1, 14), ROUTE.segment_alone(1))
    assert untested(plant) == untested(plant, "T1") == dict.fromkeys(spares, True)


def test_a_trunk_that_is_tested_through_its_links_still_owes_its_spares(site):
    plant = Plant(site)
    plant.map([row(1, trunk="T1", trunk_first_strand=3, trunk_strands=15)])
    traced(plant, "L1", [*LIT, 5])
    for scope in [(), ("T1",), ("--rack", "R1")]:
        assert untested(plant, *scope) == dict.fromkeys([1, 2, 8, 9, 10, 15], True)
    traced(plant, "T1", [1, 2, 8, 9, 10], ROUTE.segment_alone(1))
    assert untested(plant) == {15: True}
