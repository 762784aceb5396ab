"""The Faust application: one agent a topic, which acknowledges a batch only after its transaction has committed.

Faust's Tables, `take()` and plain iteration all lose messages on errors or restarts, so none is used.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property
from time import monotonic
from typing import Any, cast

import faust
from faust.types.auth import CredentialsT
from faust.types.transports import ConsumerT

from fiberdrift.pipeline.streaming.buffer import SLOTS, WeighedQueue
from ingest.kafka.broker import Broker
from ingest.kafka.partitions import KafkaRecord

Commit = Callable[[str, Sequence[KafkaRecord]], Awaitable[None]]

# One thread handles the topics in turn, so the size of a batch of traces bounds the wait for counters.
BATCH_MESSAGES = {"traces": 200, "counters": 500, "events": 200}
BATCH_WAIT_S = 0.1
_BUSY_FETCH_S = 0.05


class _App(faust.App):
    # A subclass would otherwise log Faust's chatter under this module's name.
    logger = logging.getLogger("faust")

    @cached_property
    def _queues(self) -> list[WeighedQueue]:
        return []

    def FlowControlQueue(self, maxsize: int | None = None, *, clear_on_resume: bool = False) -> WeighedQueue:
        queue = WeighedQueue(maxsize=maxsize, flow_control=self.flow_control, clear_on_resume=clear_on_resume)
        self._queues.append(queue)
        return queue

    def _new_consumer(self) -> ConsumerT:
        """Faust's consumer, with two of its waits shortened."""
        consumer: Any = super()._new_consumer()
        race, fetch = consumer.wait_first, consumer.getmany

        def getmany(timeout: float) -> Any:
            # A full queue pauses its partitions, and a fetch that is waiting on the others does not see them resume.
            return fetch(_BUSY_FETCH_S if any(each.qsize() for each in self._queues) else timeout)

        async def wait_first(*waits: Any, timeout: float | None = None) -> Any:
            # Faust races each delivery against a rebalance, with four tasks. One that cannot block needs no race.
            if len(waits) != 2 or not self.flow_control.is_active() or any(map(WeighedQueue.full, self._queues)):
                return await race(*waits, timeout=timeout)
            delivery, rebalance = waits
            rebalance.close()
            return await delivery

        consumer.wait_first, consumer.getmany = wait_first, getmany
        return cast(ConsumerT, consumer)


class _Undecoded(faust.Schema[None, None]):
    """A schema that leaves each message as bytes, since the handlers decode it themselves."""

    def compile(self, app: Any, **_: Any) -> Any:
        async def decode(message: Any, propagate: bool = False) -> Any:
            return faust.Event(app, None, None, None, message)

        return decode


def new_app(broker: Broker) -> faust.App:
    session_timeout_s = broker.settings.session_timeout_s
    return _App(
        broker.group,
        broker=[f"kafka://{address}" for address in broker.addresses],
        broker_credentials=_credentials(broker),
        broker_session_timeout=session_timeout_s,
        broker_heartbeat_interval=session_timeout_s / 6,
        broker_request_timeout=max(90.0, session_timeout_s),
        broker_commit_interval=1.0,
        consumer_auto_offset_reset="earliest",
        # Without a prefix, variables as common as BROKER_URL would override these arguments.
        env_prefix="FIBERDRIFT_FAUST_",
        stream_buffer_maxsize=SLOTS,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
        worker_redirect_stdouts=False,
    )


def add_agent(app: faust.App, topic: str, batch_messages: int, commit: Commit) -> None:
    """Adds an agent that passes the topic's records to `commit` in batches, and acknowledges them afterwards."""
    # `commit` must not raise: when an agent ends, Faust acknowledges records that it never handled.

    async def agent(stream: Any) -> None:
        stream.enable_acks = False
        queue = stream.channel.queue
        async for first in stream.events():
            if queue.qsize() < batch_messages:
                await asyncio.sleep(BATCH_WAIT_S)
            # The rest come straight from the queue, since the stream would spend a turn of the event loop on each.
            events = [first]
            while len(events) < batch_messages and not queue.empty():
                events.append(queue.get_nowait())
            # Faust logs an error for a partition that it has not seen in the stream.
            app.monitor.stream_inbound_time.update(dict.fromkeys({each.message.tp for each in events}, monotonic()))
            await commit(topic, [_as_record(event.message) for event in events])
            while events:
                events.pop().ack()

    app.agent(app.topic(topic, schema=_Undecoded()), name=topic)(agent)


def _as_record(message: Any) -> KafkaRecord:
    return KafkaRecord(message.partition, message.offset, round(message.timestamp * 1000), message.value or b"")


def _credentials(broker: Broker) -> CredentialsT | None:
    context = broker.ssl_context()
    if broker.settings.sasl_mechanism:
        # Given anywhere else, the context is ignored and the password travels in clear text.
        return faust.SASLCredentials(
            username=broker.settings.username,
            password=broker.password,
            mechanism=broker.settings.sasl_mechanism,
            ssl_context=context,
        )
    return faust.SSLCredentials(context) if context else None
