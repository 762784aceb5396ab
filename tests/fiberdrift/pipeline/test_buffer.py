"""When an agent's queue tells Faust to stop fetching, and to go on."""

import asyncio
from types import SimpleNamespace

import pytest
from faust.transport.consumer import Consumer

from fiberdrift.pipeline.streaming.agents import new_app
from ingest.kafka.broker import Broker, BrokerSettings


def with_queue(steps):
    async def run():
        app = new_app(Broker("127.0.0.1:9092", BrokerSettings()))
        return steps(app.topic("traces").clone(is_iterator=True).queue)

    return asyncio.run(run())


def fill(queue, value):
    """How many messages it took to pause the partition, and a list that gains an item when it resumes."""
    event, paused, resumed, count = SimpleNamespace(message=SimpleNamespace(value=value)), [], [], 0
    on_pause, on_resume = lambda: paused.append(True), lambda: resumed.append(True)
    while not paused:
        queue.put_nowait_enhanced(event, on_pressure_high=on_pause, on_pressure_drop=on_resume)
        count += 1
    return count, resumed


@pytest.mark.parametrize(("size", "count"), [(None, 410), (30_000, 410), (1_000_000, 27), (8_000_000, 5)])
def test_large_messages_pause_a_partition_sooner(size, count):
    assert with_queue(lambda queue: fill(queue, size and bytes(size))[0]) == count


def test_a_partition_resumes_before_the_queue_has_run_dry():
    def steps(queue):
        count, resumed = fill(queue, bytes(1_000_000))
        while not resumed:
            queue.get_nowait()
            count -= 1
        return count

    assert with_queue(steps) == 11


def test_a_fetch_does_not_wait_long_while_a_paused_partition_may_resume(monkeypatch):
    monkeypatch.setattr(Consumer, "getmany", lambda _, timeout: timeout)

    async def waits_s():
        app = new_app(Broker("127.0.0.1:9092", BrokerSettings()))
        queue = app.topic("traces").clone(is_iterator=True).queue
        idle_s = app.consumer.getmany(timeout=1.0)
        fill(queue, bytes(1_000_000))
        return idle_s, app.consumer.getmany(timeout=1.0)

    assert asyncio.run(waits_s()) == (1.0, 0.05)


def test_a_rebalance_leaves_the_queue_with_all_its_room():
    def steps(queue):
        fill(queue, bytes(1_000_000))
        queue.clear()
        return queue.qsize()

    assert with_queue(steps) == 0
