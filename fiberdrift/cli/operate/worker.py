"""Run the Faust agents, which handle what arrives on Kafka. Exits 4 when stuck, for a supervisor to restart."""

from contextlib import nullcontext
from typing import Annotated

import typer

from detector.model.errors import InputError
from fiberdrift.pipeline.streaming.health import serve_health
from fiberdrift.pipeline.streaming.worker import Worker
from fiberdrift.runtime.listen import parse_listen
from fiberdrift.runtime.logs import configure_logs
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.runtime.settings import load_settings


def worker(
    health: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Answer health checks here.")] = None,
) -> None:
    settings = load_settings()
    if not (broker := settings.kafka_broker):
        raise InputError("a worker needs FIBERDRIFT_KAFKA. Without a broker, `send` handles its own input")
    configure_logs(settings.log_json)
    with open_monitor(settings) as monitor:
        running = Worker(monitor, broker)
        with serve_health(running.health, parse_listen(health)) if health else nullcontext():
            running.run()
