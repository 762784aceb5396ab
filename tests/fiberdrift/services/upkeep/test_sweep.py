"""Assessments that are too many to make at once are left to the sweep, and never lost."""

from dataclasses import replace
from unittest import mock

import pytest

from baseline_store.status.assessments import assessed_links
from baseline_store.status.due import due_link_ids, silent_link_ids
from baseline_store.stream.heartbeat import Heartbeat, save_heartbeat
from detector.model.assessment import State
from detector.model.links import End, Link
from detector.model.samples import Counter, PortSample
from fiberdrift.cli.common.sweeping import sweep_or_warn
from fiberdrift.pipeline.intake.embedded import handle_messages
from fiberdrift.runtime.settings import Settings
from fiberdrift.runtime.silence import note_silence
from fiberdrift.services.upkeep.sweep import sweep
from ingest.wire.messages import PortPoll
from tests.support.fabric import Fabric, at

MANY = 250


@pytest.fixture
def worker(any_monitor):
    """The handlers as a worker runs them. They only note that there is a broker."""
    links = [Link(name=f"L{n}", a=End("leaf", str(n)), b=End("spine", str(n))) for n in range(1, MANY + 1)]
    Fabric(any_monitor).map(*links, fibers=())
    return replace(any_monitor, settings=Settings(db=any_monitor.settings.db, kafka="127.0.0.1:1"))


def poll(monitor, minute, ports=MANY, erring=()):
    monitor.clock.now = at(minute)
    samples = tuple(
        PortSample(port=str(n), up=True, counters={Counter.SYMBOL_ERRORS: 500 * (n in erring)})
        for n in range(1, ports + 1)
    )
    assert handle_messages(monitor, [PortPoll(device="leaf", source="ufm", at=at(minute), ports=samples)]) == []


def named(monitor, state):
    with monitor.database.read() as connection:
        return [link.name for link, assessment in assessed_links(connection) if assessment.state is state]


def test_a_few_new_ports_have_their_links_assessed_at_once(worker):
    poll(worker, 0, ports=5)
    assert len(named(worker, State.HEALTHY)) == 5


def test_a_site_s_new_ports_wait_for_the_sweep_and_its_errors_do_not(worker):
    poll(worker, 0)
    poll(worker, 1, erring=[7])
    assert (named(worker, State.DEGRADED), named(worker, State.HEALTHY)) == (["L7"], [])
    assert sweep(worker) == MANY - 1
    assert len(named(worker, State.HEALTHY)) == MANY - 1
    assert sweep(worker) == 0


def test_a_site_that_comes_out_of_a_silence_is_healthy_after_the_sweep(worker):
    poll(worker, 0)
    worker.clock.now = at(60)
    sweep(worker)
    assert len(named(worker, State.UNKNOWN)) == MANY
    poll(worker, 61, erring=[7])
    assert named(worker, State.HEALTHY) == []
    sweep(worker)
    assert len(named(worker, State.HEALTHY)) == MANY - 1


def test_a_command_leaves_many_links_to_serve_only_while_that_sweeps(worker):
    poll(worker, 0)
    with worker.database.write() as connection:
        save_heartbeat(connection, Heartbeat(at(0), at(0), ""))
    left = []
    assert (sweep(worker, left.append), left) == (0, [MANY])
    worker.clock.now = at(2)
    assert (sweep(worker, left.append), left) == (MANY, [MANY])


def test_a_command_warns_of_the_links_that_it_leaves_and_asks_for_them_once(worker, capsys):
    poll(worker, 0)
    with worker.database.write() as connection:
        save_heartbeat(connection, Heartbeat(at(0), at(0), ""))
    with mock.patch("fiberdrift.services.upkeep.sweep.due_link_ids", wraps=due_link_ids) as asked:
        sweep_or_warn(worker)
    assert (asked.call_count, f"The states of {MANY} links may be out of date" in capsys.readouterr().err) == (1, True)


def test_a_silence_that_is_noted_meanwhile_leaves_a_link_due(worker):
    poll(worker, 0)
    sweep(worker)
    worker.clock.now = at(60)
    with worker.database.read() as connection:
        silent = sorted(silent_link_ids(connection, at(60)))
    hot = tuple(PortSample(port=str(n), up=True, module_c=95) for n in range(1, MANY + 1))
    handle_messages(worker, [PortPoll(device="spine", source="ufm", at=at(60), ports=hot)])
    with worker.database.write() as connection:
        note_silence(connection, silent, worker.settings.fabric, at(60))
    sweep(worker)
    assert len(named(worker, State.DEGRADED)) == MANY


def test_a_port_that_only_gains_an_alias_finds_its_link(worker):
    for minute, aliases in enumerate([(), (), ("7",)]):
        worker.clock.now = at(minute)
        sample = PortSample(port="uplink", aliases=aliases, up=True, counters={Counter.SYMBOL_ERRORS: 0})
        handle_messages(worker, [PortPoll(device="leaf", source="ufm", at=at(minute), ports=(sample,))])
    assert named(worker, State.HEALTHY) == ["L7"]
