"""A worker runs the agents, retries temporary failures, and exits for its supervisor when it is stuck."""

import asyncio
import faulthandler
import gc
import logging
import os
import signal
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn

from detector.model.errors import ServiceError
from fiberdrift.pipeline.handlers import load_handlers
from fiberdrift.pipeline.streaming.agents import BATCH_MESSAGES, add_agent, new_app
from fiberdrift.pipeline.streaming.audit import AUDITS_WITHIN_LIMIT, Audit
from fiberdrift.pipeline.streaming.health import Health
from fiberdrift.pipeline.streaming.ledger import OffsetLedger
from fiberdrift.runtime.monitor import Monitor
from ingest.kafka.broker import Broker
from ingest.kafka.partitions import KafkaRecord
from ingest.kafka.topics import require_topics

log = logging.getLogger(__name__)

STUCK_EXIT_CODE = 4
_TICK_S = 0.25
_RETRY_S = 1.0
_STOP_WITHIN_S = 20.0

_NO_HEARTBEAT = "the event loop has hung"
_REBALANCING = "the consumer group has been rebalancing"
_NO_AUDIT = "the broker or the database has not answered"
_NOT_STARTED = "the agents have not started"


class Worker:
    def __init__(self, monitor: Monitor, broker: Broker) -> None:
        self.health = Health(broker.settings.stuck_after_s)
        self._broker = broker
        self._ledger = OffsetLedger(monitor, broker, self.health.renew_all)
        self._audit = Audit(self._ledger, self.health)
        self._executor = ThreadPoolExecutor(1, "handlers")
        self._assigned: frozenset[tuple[str, int]] = frozenset()

    def run(self) -> None:
        require_topics(self._broker)
        self.health.renew(_NO_AUDIT)
        for duty in (self._watch, self._audit_forever):
            threading.Thread(target=duty, daemon=True).start()
        load_handlers()
        # What has been imported lives as long as the worker, and each full collection would go through it again.
        gc.freeze()
        asyncio.run(self._run_agents())

    async def _run_agents(self) -> None:
        stopping = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        app = new_app(self._broker)
        for name, batch_messages in BATCH_MESSAGES.items():
            add_agent(app, self._broker.topic(name), batch_messages, self._commit)
        self.health.renew(_NO_HEARTBEAT)
        self.health.begin(_NOT_STARTED)
        starting = asyncio.ensure_future(app.start())
        log.info("Reading %s.* from %s", self._broker.group, self._broker.servers)
        while not stopping.is_set():
            await asyncio.sleep(_TICK_S)
            if failure := app.crash_reason or (starting.done() and starting.exception()):
                _abandon(f"Faust failed: {failure!r}")
            self.health.renew(_NO_HEARTBEAT)
            (self.health.begin if app.rebalancing else self.health.end)(_REBALANCING)
            if starting.done():
                self.health.end(_NOT_STARTED)
                self._assigned = frozenset((each.topic, each.partition) for each in app.consumer.assignment())
        # Stopping cleanly only hands the partitions over sooner: whatever is uncommitted is read again.
        await asyncio.wait([asyncio.ensure_future(app.stop())], timeout=_STOP_WITHIN_S)
        log.info("Stopped")
        _exit(0)

    async def _commit(self, topic: str, records: Sequence[KafkaRecord]) -> None:
        trouble = f"a batch from {topic} has not committed"
        self.health.begin(trouble)
        while True:
            try:
                await asyncio.get_running_loop().run_in_executor(self._executor, self._handle, topic, records)
            except ServiceError as error:
                log.warning("%s; trying again", error)
                await asyncio.sleep(_RETRY_S)
            except Exception:
                log.exception("A batch from %s failed", topic)
                _abandon(trouble)
            else:
                self.health.end(trouble)
                return

    def _handle(self, topic: str, records: Sequence[KafkaRecord]) -> None:
        # A batch's objects are freed as it ends, so a collection before then would only walk through them.
        gc.disable()
        try:
            self._ledger.commit(topic, records)
        finally:
            gc.enable()

    def _watch(self) -> None:
        while not (trouble := self.health.stuck()):
            # A call that keeps the interpreter's lock stops this thread too. This timer needs no lock, and exits 1.
            faulthandler.dump_traceback_later(self._broker.settings.stuck_after_s + _TICK_S, exit=True)
            time.sleep(_TICK_S)
        _abandon(trouble)

    def _audit_forever(self) -> None:
        while True:
            try:
                self._audit.run(self._assigned)
            except ServiceError as error:
                log.warning("%s", error)
            except Exception:
                log.exception("The audit of the partitions failed")
            else:
                self.health.renew(_NO_AUDIT)
            time.sleep(self._broker.settings.stuck_after_s / AUDITS_WITHIN_LIMIT)


def _abandon(reason: str) -> NoReturn:
    log.critical("Exiting, to be restarted: %s", reason)
    _exit(STUCK_EXIT_CODE)


def _exit(code: int) -> NoReturn:
    """Exits at once, since a hung thread would block an ordinary exit. An open transaction rolls back by itself."""
    logging.shutdown()
    os._exit(code)
