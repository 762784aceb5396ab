"""A target takes any bytes, and may raise only InputError. What it reads must be fit for the next step."""

import json
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from zoneinfo import ZoneInfo

import msgspec

from detector.model.campaigns import CampaignSchedule, CampaignScope
from detector.model.columns import check_columns, unpack
from detector.model.errors import InputError
from detector.otdr import compare, event_table
from fiberdrift.services.campaigns.running.schedules import next_run
from ingest.collect.slurm import read_drained_nodes, read_job_runs
from ingest.files.archives import InputFile
from ingest.files.host_lists import expand_hosts
from ingest.files.sheets.cells import SheetOptions
from ingest.files.sheets.headers import parse_column_options
from ingest.files.times import parse_duration, parse_time
from ingest.formats.base.reading import Document, ParsedFile
from ingest.formats.cable_map.map_file import read_cable_map
from ingest.formats.cable_map.netbox.objects import Inventory
from ingest.formats.cable_map.netbox.plan import plan_of
from ingest.formats.cable_map.path import format_path, parse_path
from ingest.formats.cable_map.sheet import COLUMNS
from ingest.formats.limits import load_limits
from ingest.formats.logs.pods import read_pods
from ingest.formats.reader import read_bytes, unreadable
from ingest.formats.records.recognise import read_records
from ingest.formats.sor.names import split_label
from ingest.formats.sor.reader import read_sor
from ingest.formats.table import FORMATS
from ingest.wire import codec
from ingest.wire.messages import PortPoll
from tests.fuzz import seeds
from tests.support import inputs, switch_reports
from tests.support.clock import START
from tests.support.netbox import CABLES, WITH_PROFILES, answers
from tests.support.schedulers import PODS

ZONE = ZoneInfo("America/Chicago")
CONTEXT = inputs.context(zone=ZONE, host="gpu-041")


class Unfit(Exception):
    """A reader accepted its input, and a later step refused the result."""


@dataclass(frozen=True)
class Target:
    read: Callable[[bytes], object]
    seeds: Callable[[], list[bytes]]
    is_text: bool = True

    def run(self, data):
        with suppress(InputError):
            self.read(data)


def check_wire(messages):
    for message in messages:
        codec.address(message).key.encode()
        try:
            copy = codec.decode(codec.encode(message))
        except InputError as error:
            raise Unfit(error) from error
        if copy != message:
            raise Unfit(f"{message} arrives as {copy}")


def check_storable(*records):
    """Infinity and NaN turn into null in JSON, and PostgreSQL takes no NUL in text."""
    for record in records:
        stored = msgspec.json.encode(record)
        if b"\\u0000" in stored.replace(b"\\\\", b"") or msgspec.json.decode(stored, type=type(record)) != record:
            raise Unfit(f"{record} cannot be stored")


def any_file(data, name="input"):
    try:
        check_wire(read_bytes(name, data, CONTEXT).messages)
    except InputError as error:
        check_wire([unreadable(name, error, START, data)])
        raise


def in_format(name):
    """Straight to one reader, so that the fuzzer does not wander off into the others."""
    read = next(each.read for each in FORMATS if each.name == name)

    def target(data):
        result = read(Document("input", data), CONTEXT)
        check_wire(result.messages if isinstance(result, ParsedFile) else result)

    return target


@cache
def sound_trace():
    return read_sor(seeds.traces()[0])


def sor(data):
    trace = read_sor(data)
    in_format("sor")(data)
    try:
        check_storable(event_table(trace), compare(sound_trace(), trace), compare(trace, trace))
    except InputError as error:
        raise Unfit(error) from error


def columns(data):
    poll = unpack(zlib.compress(data))
    check_columns(poll)
    check_wire([PortPoll(device="leaf-08", source="ufm", at=START, ports=tuple(poll.samples()))])


def cable_map(data):
    content = read_cable_map("map", data, load_limits(), CONTEXT.sheet_options)
    check_storable(*(row.link for row in getattr(content, "rows", ())))


def netbox(data):
    try:
        objects = json.loads(data)
        names = ("cables", "devices", "front-ports", "rear-ports", "interfaces")
        inventory = msgspec.convert(
            dict(zip(Inventory.__struct_fields__, map(objects.get, names), strict=True)), Inventory
        )
    # The client turns these into an InputError.
    except (ValueError, AttributeError, RecursionError) as error:
        raise InputError(error) from error
    check_storable(*(row.link for row in plan_of(inventory, load_limits()).rows))


def mapped_column(text):
    options = SheetOptions(columns=parse_column_options([text], COLUMNS))
    read_cable_map("map", seeds.SCHEDULES[0].encode(), load_limits(), options)


def records(data):
    sheet = read_records(InputFile("sheet", data), CONTEXT.sheet_options, load_limits().walkdown, START, START)
    check_storable(*(each.record for each in sheet.fibers), *(sign_off for _, sign_off in sheet.walkdown))


def cron(text):
    next_run(CampaignSchedule(name="s", scope=CampaignScope(), cron=text, starts_at=START, timezone=ZONE.key), START)


def texts(*samples):
    return lambda: [sample.encode() for sample in samples]


def typed(read, *samples):
    """Bytes that are not UTF-8 reach a command's arguments in the same way."""
    return Target(lambda data: read(data.decode(errors="surrogateescape")), texts(*samples))


def reader(name, *samples):
    return Target(in_format(name), texts(*samples))


def path_cell(text):
    try:
        cabling = parse_path(text, mark=",")
    except ValueError as error:
        raise InputError(str(error)) from error
    if parse_path(format_path(cabling), mark=".") != cabling:
        raise Unfit(f"{cabling} is exported as {format_path(cabling)}")
    return [cabling.channel(fiber) for fiber in range(14)], cabling.matings_m(), cabling.reversed()


TARGETS = {
    "sor": Target(sor, seeds.traces, is_text=False),
    "columns": Target(columns, seeds.unpacked_columns, is_text=False),
    "wire": Target(lambda data: check_wire([codec.decode(data)]), seeds.payloads),
    "prometheus": reader("prometheus", inputs.NODE_EXPORTER, seeds.EXPORTERS, switch_reports.NETDEV_SERIES),
    "ibdiagnet": reader("ibdiagnet", switch_reports.IBDIAGNET),
    "ibqueryerrors": reader("ibqueryerrors", switch_reports.IBQUERYERRORS),
    "iblinkinfo": reader("iblinkinfo", switch_reports.IBLINKINFO),
    "sonic": reader("sonic", switch_reports.SONIC),
    "arista": reader(
        "arista",
        switch_reports.ARISTA + switch_reports.ARISTA_STATUS,
        switch_reports.ARISTA_DETAIL,
        switch_reports.ARISTA_JSON + switch_reports.ARISTA_STATUS_JSON,
    ),
    "ufm": reader("ufm_stream", inputs.UFM_STREAM),
    "ufm_csv": reader("ufm_csv", inputs.UFM_CSV),
    "readings": reader("readings", inputs.READINGS),
    "mlxlink": reader(
        "mlxlink", f"root@gpu-041:~# mlxlink -d mlx5_2 -m -c\n{inputs.MLXLINK}", seeds.MLXLINK_JSON, seeds.MLXLINK_LOOPS
    ),
    "perfquery": reader("perfquery", inputs.PERFQUERY, f"$ perfquery -C mlx5_2 -P 1\n{inputs.PERFQUERY}"),
    "ethtool": reader(
        "ethtool",
        f"a@gpu-041$ ethtool -S eth2\n{inputs.ETHTOOL_S}",
        inputs.ETHTOOL_M,
        "Settings for eth2:\n\tLink detected: no\n== eth3\nSettings for eth3:\n\tLink detected: yes\n",
        inputs.ETHTOOL_JSON,
        inputs.labelled({"gpu-041": inputs.ETHTOOL_S}),
        inputs.gathered({"gpu-041": inputs.ETHTOOL_M}),
    ),
    "logs": reader("job_log", seeds.JOB_LOG, seeds.KERNEL_LOG, inputs.JOURNAL, switch_reports.RDMA_LOG),
    "losses": reader("loss_sheet", seeds.LOSSES, seeds.WIDE_LOSSES, seeds.FIBER_COLUMNS),
    "temperatures": reader("temperatures", seeds.TEMPERATURES, seeds.UNIT_COLUMNS),
    "workbook": Target(lambda data: in_format("temperatures")(seeds.workbook(data)), texts(seeds.WORKSHEET)),
    "cable_map": Target(cable_map, texts(seeds.CABLE_MAP, seeds.NDT, seeds.TOPOLOGY, *seeds.SCHEDULES)),
    "netbox": Target(netbox, texts(json.dumps(answers(CABLES + WITH_PROFILES)), json.dumps(answers(CABLES, True)))),
    "path": typed(
        path_cell,
        'C-1 (3,5 m, A) > "P (1)" (rack R7, U42, port 3, B, at 3 m) > T (40 ft, strand 9, 96F, base-8)',
        "S-7 (20 m, B, leg 1 of 4, common B, part X) → () → ()",
    ),
    "column": typed(mapped_column, "b_port=Port#2", "length_m=U#1"),
    "records": Target(records, texts(seeds.LOSSES, seeds.TESTS, seeds.WALKDOWN)),
    "archive": Target(any_file, seeds.archives, is_text=False),
    "any_file": Target(any_file, texts(seeds.KERNEL_LOG, seeds.WIDE_LOSSES, seeds.TEMPERATURES, inputs.UFM_STREAM)),
    "trace_name": typed(lambda name: any_file(seeds.traces()[2], f"{name}.sor"), "hall/L%3A1-Fiber3_BA_850", "L1"),
    "label": typed(split_label, "C-7_850nm_EO_003", "C7F3 A to B 2026-03-01"),
    "time": typed(lambda text: parse_time(text, ZONE, START), "2026-03-01 03:12Z", "03:12", "2h ago", "1772420000.5"),
    "duration": typed(parse_duration, "1h30m", "1.5 days"),
    "hosts": typed(expand_hosts, "gpu-[009-011,20],r[1-2]n[1,3] login"),
    "pods": Target(lambda data: read_pods("pods", data).node_of("train-0"), texts(PODS)),
    "slurm_jobs": typed(read_job_runs, "7_1|FAILED|1772352000|2026-03-01T09:00:00|gpu-[1-2]\n8|PENDING|N/A|N/A|"),
    "slurm_nodes": typed(read_drained_nodes, "gpu-1|drained*\ngpu-2|draining"),
    "cron": typed(cron, "0 6 1 */3 mon-fri", "@weekly", "0,30 2 29 feb *"),
}
