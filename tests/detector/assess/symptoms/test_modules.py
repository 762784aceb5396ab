"""What modules report: their kind, their heat, and light in whole dBm."""

import pytest
from msgspec.structs import replace
from sqlalchemy import select

from baseline_store.campaigns.links import TRACEABLE
from baseline_store.plant.tables import links
from detector.model.actions import ActionKind
from detector.model.assessment import Condition
from detector.model.links import Medium
from detector.model.reasons.symptoms import ModuleFaultLogged, ModuleOverheated
from tests.support.fabric import LEAF, LINK, Fabric, at, light, log, poll, verdict
from tests.support.inputs import events, only_port, read

OVERHEATED = "mlx5_port_module_event:1131:(pid 0): Port module event[error]: module 0, Cable error, High Temperature"


@pytest.fixture
def fabric(monitor):
    return Fabric(monitor).map(LINK)


@pytest.mark.parametrize(
    ("before", "rx", "far_tx", "state"),
    [
        ((-1, -1, -1, -1), (-2, -1, -1, -1), (1, 1, 1, 1), "healthy"),
        ((-1, -1, -1, -1), (-2, -1, -1, -1), (2, 1, 1, 1), "healthy"),
        ((-1, -1, -1, -1), (-1, -1, -1, -1), (0, 1, 1, 1), "healthy"),
        ((-1, -1, -1, -1), (-2.1, -1.3, -1.6, -1.4), (1, 1, 1, 1), "healthy"),
        ((-1, -1, -1, -1), (-3, -1, -1, -1), (1, 1, 1, 1), "watch"),
        ((-1.0, -1.1, -0.9, -1.2), (-2.0, -1.1, -0.9, -1.2), (1, 1, 1, 1), "watch"),
    ],
    ids=["one step", "opposite steps", "a step of Tx", "a newer mlxlink", "two steps", "1 dB in tenths"],
)
def test_a_fall_in_light_is_judged_by_the_readings_resolution(fabric, before, rx, far_tx, state):
    fabric.send(light(0, rx=before), light(0, LEAF), light(1, rx=rx), light(1, LEAF, tx=far_tx))
    assert fabric.assessment().state == state


def mlxlink(cable_type, technology="N/A", levels="0,0,0,0 [0..0]", celsius="0 [0..0]"):
    return (
        f"Operational Info\nState : Active\nTemperature [C] : {celsius}\nRx Power Current [dBm] : {levels}\n"
        f"Cable Technology : {technology}\nCable Type : {cable_type}\n"
    )


def ethtool(connector, technology):
    return (
        f"\tIdentifier : 0x11 (QSFP28)\n\tConnector : {connector}\n\tTransmitter technology : {technology}\n"
        "\tRcvr signal avg optical power(Channel 1) : 0.0000 mW / -inf dBm\n"
    )


@pytest.mark.parametrize(
    ("text", "medium", "has_light"),
    [
        (mlxlink("Passive copper cable"), Medium.COPPER, False),
        (mlxlink("Active cable (active copper / optics)", "Copper cable, linear active"), Medium.COPPER, False),
        (mlxlink("Active cable (active copper / optics)", "850 nm VCSEL"), Medium.AOC, False),
        (mlxlink("Optical Module (separated)", "850 nm VCSEL", "0,0,0,0 [-8..4]"), Medium.FIBER, True),
        (mlxlink("Cable unplugged"), None, False),
        (ethtool("0x23 (No separable connector)", "0xa0 (Copper cable unequalized)"), Medium.COPPER, False),
        (ethtool("0x23 (No separable connector)", "0x00 (850 nm VCSEL)"), Medium.AOC, True),
        (ethtool("0x0c (MPO Parallel Optic)", "0x00 (850 nm VCSEL)"), Medium.FIBER, True),
        ("Settings for eth0:\n\tPort: Direct Attach Copper\n\tLink detected: yes\n", Medium.COPPER, False),
    ],
)
def test_a_module_names_its_medium_and_placeholders_are_no_light(text, medium, has_light):
    sample = only_port(text, port="eth0")
    assert (sample.medium, bool(sample.rx_dbm)) == (medium, has_light)


@pytest.mark.parametrize(("medium", "cause"), [(Medium.COPPER, "not_optical"), (Medium.AOC, "transceiver")])
def test_a_cable_is_neither_cleaned_nor_shot(monitor, medium, cause):
    fabric = Fabric(monitor).map(LINK, fibers=())
    assert fabric.send(poll(0, medium=medium)).assessment().state == "healthy"
    result = fabric.send(poll(1, errors=900, medium=medium)).assessment()
    assert (verdict(result), result.needs_retest) == (("degraded", cause), False)
    assert result.action.kind is ActionKind.RESEAT_CABLE
    with monitor.database.read() as connection:
        assert connection.scalars(select(links.c.name).where(TRACEABLE)).all() == []


def test_a_drivers_guess_does_not_overrule_the_module(fabric):
    fabric.send(light(0, medium=Medium.FIBER), poll(0, source="ethtool", medium=Medium.COPPER))
    assert fabric.send(poll(1, source="ethtool", errors=900, medium=Medium.COPPER)).assessment().needs_retest


def test_a_module_past_its_own_alarm_level_is_at_fault_until_it_cools(fabric):
    def send(minute, celsius):
        text = mlxlink("Optical Module (separated)", celsius=f"{celsius} [-10..75]")
        return fabric.send(*read(text, host="gpu-041:mlx5_2", now=at(minute)).messages).assessment()

    assert send(0, 72).state == "healthy"
    result = send(1, 78)
    assert (verdict(result), result.conditions) == (("degraded", "transceiver"), (Condition.MODULE_FAULT,))
    assert result.reasons == (ModuleOverheated("gpu-041:mlx5_2", at(1), peak_c=78, alarm_c=75),)
    assert send(2, 74).state == "degraded"
    assert send(3, 65).state == "healthy"


def test_errors_at_an_overheated_module_ask_for_air_and_not_for_cleaning(fabric):
    result = fabric.send(light(0, module_c=60), light(1, module_c=86, errors=900)).assessment()
    assert (verdict(result), result.needs_retest) == (("degraded", "transceiver"), False)
    assert result.action.kind is ActionKind.CHECK_COOLING


def test_a_module_line_takes_the_interface_that_the_log_pairs_with_its_address():
    dmesg = (
        f"[ 10.000001] mlx5_core 0000:5c:00.0: {OVERHEATED}\n[ 10.000002] mlx5_core 0000:5d:00.0: {OVERHEATED}\n"
        "[ 10.100001] mlx5_core 0000:5c:00.0 ens1np0: Link down\n"
    )
    assert [event.device for event in events(dmesg, host="gpu-041")] == ["ens1np0", "0000:5d:00.0", "ens1np0"]


def test_a_line_with_no_address_goes_to_the_link_that_fell_with_it(fabric):
    other = replace(LINK, name="L2", a=replace(LINK.a, port="mlx5_3"), b=replace(LINK.b, port="1/24"))
    fabric.map(other).send(*read(f"[ 10.000001] {OVERHEATED}\n", host="gpu-041", now=at(1)).messages)
    fallen = fabric.send(log(1.1, "link_down")).assessment(minute=5)
    assert (verdict(fallen), fallen.needs_retest) == (("down", "transceiver"), False)
    bystander = fabric.assessment(name="L2")
    assert bystander.state == "healthy"
    assert (type(bystander.reasons[0]), bystander.reasons[0].port) == (ModuleFaultLogged, None)


def test_a_logged_fault_other_than_heat_is_over_once_the_link_comes_up(fabric):
    assert fabric.send(log(1, "module_fault")).assessment().conditions == (Condition.MODULE_FAULT,)
    assert fabric.send(log(2, "link_up")).assessment().state == "healthy"
