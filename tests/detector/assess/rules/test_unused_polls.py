"""Polls that are refused or match nothing."""

import dataclasses

import pytest
from msgspec.structs import replace

from baseline_store.samples.unused_polls import unheard_devices
from detector.model.actions import Action, ActionKind
from detector.model.links import End, Link
from detector.model.reasons.gaps import PollsRefused
from detector.model.samples import PortSample
from fiberdrift.pipeline.intake.embedded import handle_messages
from tests.support.fabric import HOST, LEAF, LINK, Fabric, at, poll
from tests.support.site import Site

ADDRESS = ("10.0.3.7", "mlx5_2")


@pytest.fixture
def fabric(any_monitor):
    return Fabric(any_monitor).map(LINK)


def run(fabric, minutes, *makers):
    """The leaf is polled well throughout, and each maker gives another poll for that minute."""
    for minute in minutes:
        fabric.monitor.clock.now = at(minute)
        handle_messages(fabric.monitor, [poll(minute, LEAF), *(make(minute) for make in makers)])


def ahead(minute):
    return poll(minute + 120, errors=1000 * minute)


def unheard(fabric, *unmapped):
    with fabric.monitor.database.read() as connection:
        return [(each.device, each.problem) for each in unheard_devices(connection, fabric.monitor.clock(), unmapped)]


@pytest.mark.parametrize("good_minutes", [(), (0, 1)], ids=["from the start", "after a jump"])
def test_a_link_is_unknown_while_one_ends_clock_is_ahead(fabric, good_minutes):
    run(fabric, good_minutes, poll)
    run(fabric, (2, 3), ahead)
    found = fabric.assessment()
    assert (found.state, found.action) == ("unknown", Action(ActionKind.CHECK_CLOCK, devices=("gpu-041",)))
    assert "refused_polls" in found.conditions
    assert unheard(fabric) == [("gpu-041", "ahead")]
    run(fabric, (4, 5), poll)
    assert (fabric.assessment().state, unheard(fabric)) == ("healthy", [])


def test_refused_polls_that_stop_leave_a_stale_feed_until_the_device_is_forgotten(fabric, tmp_path):
    run(fabric, (0, 1), ahead)
    run(fabric, (125,))
    assert (fabric.assessment().conditions, unheard(fabric)) == (("stale_feed",), [])
    Site(tmp_path, fabric.monitor.settings.db).run("ports", "forget", "gpu-041")
    assert not any(isinstance(reason, PollsRefused) for reason in fabric.assessment().reasons)


def test_another_source_may_speak_for_the_same_end(fabric):
    run(fabric, (0, 1), ahead, lambda minute: poll(minute, source="ufm"))
    assert (fabric.assessment().state, unheard(fabric)) == ("healthy", [("gpu-041", "ahead")])


def test_a_clock_that_was_set_back_is_told_and_one_old_file_is_not(fabric):
    run(fabric, range(31), lambda minute: poll(minute + 55))
    run(fabric, (32,), poll)
    assert (fabric.assessment().state, unheard(fabric)) == ("healthy", [])
    run(fabric, (37, 42), poll)
    assert (fabric.assessment().state, unheard(fabric)) == ("unknown", [("gpu-041", "late")])


def test_a_host_that_reports_under_its_address_is_told_until_it_is_named(fabric, tmp_path):
    run(fabric, (0, 5), lambda minute: poll(minute, ADDRESS))
    assert unheard(fabric) == []
    run(fabric, (10,), lambda minute: poll(minute, ADDRESS))
    assert (unheard(fabric), unheard(fabric, "10.0.*")) == ([("10.0.3.7", "unmatched")], [])
    Site(tmp_path, fabric.monitor.settings.db).run("ports", "alias", *ADDRESS, "--link", "L1", "--end", "A")
    assert unheard(fabric) == []


def test_a_management_port_is_quiet_beside_its_hosts_others_or_from_a_source_of_its_own(fabric):
    def with_management(minute):
        return replace(poll(minute), ports=(*poll(minute).ports, PortSample(port="eno1", up=True)))

    run(fabric, (0, 10, 20), with_management, lambda minute: poll(minute, (HOST[0], "eno2"), "ethtool"))
    assert (fabric.assessment().state, unheard(fabric)) == ("healthy", [])


NEIGHBOURS = (
    Link(name="same adapter", a=End("gpu-042", "mlx5_2", is_host=True), b=End("leaf-08", "24")),
    Link(name="other adapter", a=End("gpu-042", "mlx5_3", is_host=True), b=End("leaf-08", "25")),
)


def states(fabric, minute=None):
    return [fabric.assessment(minute, link.name).state for link in (LINK, *NEIGHBOURS)]


@pytest.mark.parametrize(
    ("reported", "expected"),
    [
        (ADDRESS, ["unknown", "unknown", "healthy"]),
        (("10.0.3.7", "ib0"), ["unknown"] * 3),
        (("gpu-041", "ib0"), ["unknown", "healthy", "healthy"]),
        (("10.0.9.1", "17"), ["healthy"] * 3),
    ],
)
def test_no_link_is_healthy_that_errors_under_an_unknown_name_may_be_of(monitor, reported, expected):
    fabric = Fabric(monitor).map(LINK, *NEIGHBOURS)
    run(fabric, (0, 1), lambda minute: poll(minute, reported))
    assert states(fabric) == ["healthy"] * 3
    run(fabric, (2, 3), lambda minute: poll(minute, reported, errors=500 * minute))
    assert states(fabric) == expected


@pytest.mark.parametrize("command", [("alias", *ADDRESS, "--link", "L1", "--end", "A"), ("forget", ADDRESS[0])])
def test_naming_or_forgetting_the_port_frees_the_other_links(fabric, command, tmp_path):
    fabric.map(*NEIGHBOURS)
    run(fabric, (0, 1), lambda minute: poll(minute, ADDRESS, errors=500 * minute))
    assert fabric.assessment().action == Action(ActionKind.NAME_PORT, "10.0.3.7:mlx5_2", devices=("10.0.3.7",))
    Site(tmp_path, fabric.monitor.settings.db).run("ports", *command)
    assert states(fabric)[1:] == ["healthy", "healthy"]


def test_such_errors_count_for_the_error_window(monitor):
    fabric = Fabric(monitor).map(LINK)
    run(fabric, (0, 1), lambda minute: poll(minute, ADDRESS, errors=500 * minute))
    run(fabric, (120,))
    assert fabric.assessment().state == "unknown"
    run(fabric, (130,))
    assert fabric.assessment().state == "healthy"


def test_errors_of_a_device_that_is_rightly_in_no_map_count_against_nothing(monitor):
    alerts = dataclasses.replace(monitor.settings.alerts, unmapped_devices=("10.0.*",))
    settings = monitor.settings.model_copy(update={"alerts": alerts})
    fabric = Fabric(dataclasses.replace(monitor, settings=settings)).map(LINK)
    run(fabric, (0, 1), lambda minute: poll(minute, ADDRESS, errors=500 * minute))
    assert fabric.assessment().state == "healthy"


def test_errors_that_came_with_a_drop_under_an_unknown_name_count_against_nothing(monitor):
    fabric = Fabric(monitor).map(LINK)
    run(fabric, (0, 1), lambda minute: poll(minute, ADDRESS, errors=500 * minute, drops=minute))
    assert fabric.assessment().state == "healthy"


@pytest.mark.parametrize(
    ("planned", "reported", "erring"), [(("1/2", "2/1"), ("3", "5"), "3"), (("mlx5_2", "mlx5_10"), ("HCA-3",), "HCA-3")]
)
def test_errors_under_a_name_that_fits_two_links_leave_neither_healthy(monitor, planned, reported, erring):
    links = [Link(name=f"L{n}", a=End(f"far-{n}", "eth0"), b=End("near", port)) for n, port in enumerate(planned)]
    fabric = Fabric(monitor).map(*links, fibers=())
    for minute in (0, 5, 10):
        fabric.send(*(poll(minute, (f"far-{n}", "eth0")) for n in (0, 1)))
        fabric.send(*(poll(minute, ("near", port), errors=900 * minute * (port == erring)) for port in reported[::-1]))
    name_it = Action(ActionKind.NAME_PORT, f"near:{erring}", devices=("near",))
    assert [fabric.assessment(name=link.name).action for link in links] == [name_it] * 2
