"""`serve`: the HTTP application and the periodic jobs, in one process."""

import logging
import socket
from collections.abc import Iterable
from dataclasses import replace

import uvicorn

from detector.model.errors import ServiceError
from fiberdrift.pipeline.jobs.schedule import PeriodicJob, running_jobs
from fiberdrift.runtime.listen import listen_url
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.runtime.settings import Settings
from fiberdrift.web.app import create_app
from fiberdrift.web.common.access import require_protection

log = logging.getLogger(__name__)

_STOP_WITHIN_S = 10


def listen_on(settings: Settings, host: str, port: int) -> socket.socket:
    """Opens the listening socket. An address that others could reach is refused, unless access is protected."""
    require_protection(settings, host)
    return bind(host, port)


def bind(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ServiceError(f"cannot listen on {host}:{port}: {error.strerror}") from error


def run_server(monitor: Monitor, listener: socket.socket, more_jobs: Iterable[PeriodicJob] = ()) -> None:
    """Serves HTTP and runs the periodic jobs, until SIGINT or SIGTERM."""
    host, port = listener.getsockname()[:2]
    alerts = replace(monitor.settings.alerts, public_url=monitor.settings.alerts.public_url or listen_url(host, port))
    monitor = replace(monitor, settings=monitor.settings.model_copy(update={"alerts": alerts}))
    config = uvicorn.Config(
        create_app(monitor, host), log_config=None, access_log=False, timeout_graceful_shutdown=_STOP_WITHIN_S
    )
    log.info("Serving on http://%s:%d", f"[{host}]" if ":" in host else host, port)
    with running_jobs(monitor, more_jobs):
        uvicorn.Server(config).run([listener])
