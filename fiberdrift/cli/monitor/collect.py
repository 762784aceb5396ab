"""Poll counters, follow logs and watch folders, and send what is read. Source options may be repeated."""

import re
import signal
import socket
import sys
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import httpx
import typer

from detector.model.errors import InputError, ServiceError
from detector.model.formatting import counted, describe_time
from fiberdrift.cli.common.options import DateOrderOption, DecimalOption
from fiberdrift.cli.common.output import progress
from fiberdrift.pipeline.intake.route import open_intake
from fiberdrift.runtime.logs import configure_logs
from fiberdrift.runtime.settings import Settings, load_settings, read_context
from ingest.collect.collector import Collector, PollSchedule
from ingest.collect.drop_folder import PATIENCE, DropFolder
from ingest.collect.history import Backfill
from ingest.collect.host import Ethtool, Mlxlink, Sysfs, adapters_in
from ingest.collect.log_files import LogFiles
from ingest.collect.remote import Exporter, PrometheusServer
from ingest.collect.source import Source
from ingest.collect.spool import Spool
from ingest.files.times import parse_duration, parse_time
from ingest.formats.base.reading import ReadContext

MAX_SOURCES = 1000
"""Each source has a thread. A whole fleet's exporters are better read through its Prometheus."""


def _source(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Sources", show_default=False)


Names = list[str] | None


def collect(
    sysfs: Annotated[
        bool, typer.Option("--sysfs", help="Poll this host's adapters.", rich_help_panel="Sources")
    ] = False,
    mlxlink: Annotated[Names, _source("Poll lanes and light levels of an adapter, or of 'all'.", "DEVICE")] = None,
    ethtool: Annotated[Names, _source("Poll a RoCE interface.", "INTERFACE")] = None,
    exporter: Annotated[Names, _source("Scrape node_exporter, infiniband_exporter or UFM.", "[HOST=]URL")] = None,
    prometheus: Annotated[Names, _source("Query a Prometheus that scrapes those exporters.", "URL")] = None,
    log: Annotated[Names, _source("Follow a job's or the kernel's log. Quote a pattern.", "PATH")] = None,
    watch: Annotated[list[Path] | None, _source("Send every file that is left in a folder.", "FOLDER")] = None,
    host: Annotated[str | None, typer.Option(help="This host's name in the cable map. Default: its own.")] = None,
    name: Annotated[str | None, typer.Option(help="This collector's name in its reports. Default: the host's.")] = None,
    interval: Annotated[str, typer.Option(help="Between polls.", metavar="DURATION")] = "30s",
    timeout: Annotated[str, typer.Option(help="For a command or a request.", metavar="DURATION")] = "30s",
    settle: Annotated[str, typer.Option(help="A file is whole once unchanged this long.", metavar="DURATION")] = "5s",
    sysfs_root: Annotated[Path, typer.Option(help="Where sysfs is mounted.")] = Path("/sys"),
    match: Annotated[str, typer.Option(help='Labels that Prometheus series must have: cluster="a".')] = "",
    since: Annotated[
        str | None, typer.Option(help="Fill in history from Prometheus, such as 30d, and then end.", metavar="WHEN")
    ] = None,
    step: Annotated[str, typer.Option(help="Between the samples that --since takes.", metavar="DURATION")] = "15m",
    token_file: Annotated[Path | None, typer.Option(help="Holds a bearer token for Prometheus.")] = None,
    state_dir: Annotated[
        Path, typer.Option(help="Holds the spool, and how far each source was read.", envvar="STATE_DIRECTORY")
    ] = Path("fiberdrift-collect"),
    spool_mib: Annotated[float, typer.Option(help="The spool's size limit.", min=0.001, max=2**20)] = 512,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    once: Annotated[bool, typer.Option("--once", help="Read each source once. Exit 1 if any failed.")] = False,
) -> None:
    settings, here = load_settings(), host or socket.gethostname()
    interval_s, timeout_s, settle_s = map(_seconds, (interval, timeout, settle))
    if since is not None and (not prometheus or any((sysfs, mlxlink, ethtool, exporter, log, watch))):
        raise InputError("--since needs --prometheus, which holds the history, and takes no other source")
    with ExitStack() as opened:
        client = opened.enter_context(httpx.Client(limits=httpx.Limits(max_connections=None)))
        servers = [PrometheusServer(url, client, timeout_s, match, token_file) for url in prometheus or []]
        sources: list[Source] = [
            *([Sysfs(sysfs_root, here)] if sysfs else []),
            *(Mlxlink(device, here, timeout_s, sysfs_root) for device in _adapters(mlxlink or [], sysfs_root)),
            *(Ethtool(interface, here, timeout_s, sysfs_root) for interface in ethtool or []),
            *(Exporter(url, client, timeout_s) for url in exporter or []),
            *servers,
            *(LogFiles(pattern, here) for pattern in log or []),
            *(DropFolder(folder, settle_s, 1 if once else PATIENCE) for folder in watch or []),
        ]
        _check(sources, watch or [], state_dir)
        configure_logs(settings.log_json)
        spool = opened.enter_context(closing(Spool(state_dir, round(spool_mib * 2**20))))
        context = read_context(settings, datetime.now(UTC), host=host, date_order=date_order, decimal=decimal)
        if since is not None:
            for server in servers:
                _fill_in(server, since, _seconds(step), spool, context, settings)
            return
        schedule = PollSchedule(interval_s, 2 * timeout_s, once, settle_s)
        _run(Collector(name or here, sources, spool, partial(open_intake, settings), context, schedule))


def _fill_in(
    server: PrometheusServer, since: str, step_s: float, spool: Spool, context: ReadContext, settings: Settings
) -> None:
    is_duration = re.fullmatch(r"[\d. ]+[a-z][\d. a-z]*(?<!ago)", since)
    start = parse_time(f"{since} ago" if is_duration else since, context.zone, context.now)
    try:
        history = Backfill(server, start, timedelta(seconds=step_s), spool, context)
    except InputError as error:
        raise InputError(f"{server.name}: ", error) from None
    if history.note:
        print(f"{server.name}: {history.note}", file=sys.stderr)
    if history.resumes_at:
        print(f"Going on from {describe_time(history.resumes_at, context.zone)}, where the last run stopped.")
    try:
        with open_intake(settings) as intake:
            for _ in progress(history.send(intake), "Filling in history", len(history.pages)):
                pass
    except InputError as error:
        raise ServiceError(f"{server.name}: {error}. Run this again to go on from there") from None
    if history.oldest:
        print(f"Filled in {counted(history.samples, 'sample')} since {describe_time(history.oldest, context.zone)}.")
        print("`fiberdrift status` ranks the links. To keep that current, run this without --since.", file=sys.stderr)
    elif not history.resumes_at:
        raise InputError(f"{server.name} has no port's series since {describe_time(start, context.zone)}")
    if history.refused:
        print(f"Refused {counted(history.refused, 'poll')}: see `rejects list`.", file=sys.stderr)
    if history.faults:
        print(f"Could not use {counted(history.faults, 'value')}, such as {history.first_fault}", file=sys.stderr)


def _seconds(duration: str) -> float:
    seconds = parse_duration(f"{duration}s" if duration.replace(".", "", 1).isdigit() else duration).total_seconds()
    if not seconds:
        raise InputError("--interval, --timeout, --settle and --step must be longer than zero")
    return seconds


def _adapters(devices: list[str], sysfs_root: Path) -> list[str]:
    if "all" not in devices:
        return devices
    return [adapter.name for adapter in adapters_in(sysfs_root) if adapter.name.startswith("mlx5")]


def _check(sources: list[Source], folders: list[Path], state_dir: Path) -> None:
    names = [source.name for source in sources]
    if not names:
        raise InputError("give a source: --sysfs, --mlxlink, --ethtool, --exporter, --prometheus, --log or --watch")
    if len(names) > MAX_SOURCES:
        raise InputError(f"more than {MAX_SOURCES:,} sources: read a fleet through --prometheus")
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"{repeated} is given twice")
    if any(state_dir.resolve().is_relative_to(folder.resolve()) for folder in folders):
        raise InputError(f"{state_dir} would lie in the watched folder: give a --state-dir outside it")


def _run(collector: Collector) -> None:
    with ExitStack() as handlers:
        for number in (signal.SIGTERM, signal.SIGINT):
            handlers.callback(signal.signal, number, signal.signal(number, lambda *_: collector.stop()))
        errors = collector.run()
    if not collector.schedule.once:
        return
    if outage := collector.sender.outage:
        raise ServiceError(f"{outage}; {collector.spool.count():,} messages wait for the next run")
    if any(errors.values()):
        raise typer.Exit(1)
