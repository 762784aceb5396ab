"""Serve the pages, the API and /metrics, and run incidents, delivery and schedules."""

from fiberdrift.cli.common.options import ListenOption
from fiberdrift.runtime.listen import DEFAULT_LISTEN, parse_listen
from fiberdrift.runtime.logs import configure_logs
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.runtime.settings import load_settings
from fiberdrift.web.server import listen_on, run_server


def serve(listen: ListenOption = DEFAULT_LISTEN) -> None:
    host, port = parse_listen(listen)
    settings = load_settings()
    with listen_on(settings, host, port) as listener, open_monitor(settings) as monitor:
        configure_logs(settings.log_json)
        run_server(monitor, listener)
