"""Commission a simulated cluster, inject faults, print the findings and keep serving. Nothing is kept."""

import shlex
import shutil
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from alerts.incidents.settings import AlertSettings
from alerts.render.assessment import Wording
from alerts.render.pages import incident_page
from detector.model.assessment import State
from fiberdrift.cli.common.options import ListenOption
from fiberdrift.cli.common.output import styled
from fiberdrift.demo.scenario import INTRODUCTION, Demo
from fiberdrift.pipeline.jobs.schedule import PeriodicJob
from fiberdrift.runtime.listen import DEFAULT_LISTEN, listen_url, parse_listen
from fiberdrift.runtime.logs import configure_logs
from fiberdrift.runtime.monitor import Monitor, open_monitor
from fiberdrift.runtime.settings import Settings, load_settings
from fiberdrift.services.fleet.status import link_statuses
from fiberdrift.services.incidents.incidents import find_incidents
from fiberdrift.views.fleet import status_lines
from fiberdrift.web.server import listen_on, run_server

_POLL_S = 15


def demo(
    listen: ListenOption = DEFAULT_LISTEN,
    serve: Annotated[bool, typer.Option(help="Keep serving the pages and /metrics afterwards.")] = True,
) -> None:
    own, (host, port) = load_settings(), parse_listen(listen)
    url = listen_url(host, port)
    # SIGTERM becomes an ordinary exit, so that the scratch folder is removed.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as stack:
        if serve:
            listener = stack.enter_context(listen_on(own, host, port))
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="fiberdrift-demo-")))
        # Only access and the time zone carry over: the demo must reach no real database, broker or pager.
        settings = Settings.model_construct(
            db=f"sqlite:///{folder / 'demo.db'}",
            alerts=AlertSettings(public_url=url),
            token=own.token,
            web=own.web,
            timezone=own.timezone,
        )
        monitor = stack.enter_context(open_monitor(settings))
        scenario = Demo(monitor)
        print(f"Commissioning {len(scenario.cluster.cables)} simulated links on {len(scenario.cluster.hosts)} hosts.\n")
        print(INTRODUCTION, flush=True)
        scenario.simulate_history()
        _print_findings(monitor)
        if serve:
            scenario.write_files(folder)
            print(f"\nThe pages are at {url}. In another terminal, try:\n")
            if not shutil.which("fiberdrift"):
                print(f"  export PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH")
            # With a broker set, what is sent for practice would reach the real monitor.
            print(f"  cd {shlex.quote(str(folder))}\n  unset FIBERDRIFT_KAFKA FIBERDRIFT_CONFIG FIBERDRIFT_SECRETS_DIR")
            print(f"  export FIBERDRIFT_DB={settings.db}\n  fiberdrift explain {folder / 'job.log'}")
            print("  fiberdrift link show gpu-011-r2\n  fiberdrift campaign report 1\n", flush=True)
            configure_logs(own.log_json)
            run_server(monitor, listener, [PeriodicJob("demo", lambda _: scenario.poll_now(), _POLL_S)])


def _print_findings(monitor: Monitor) -> None:
    rows, incidents = link_statuses(monitor), find_incidents(monitor)
    print()
    wording = Wording(monitor.settings.zone, monitor.clock())
    sys.stdout.writelines(status_lines(rows, wording, styled, hide=State.HEALTHY))
    for incident in incidents:
        page = incident_page(incident, monitor.settings.zone)
        print(f"\n{incident.urgency.upper()}  {page.title}\n{page.text}")
