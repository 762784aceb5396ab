"""The table of input formats. A file is recognised by its content."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from detector.model.errors import InputError
from ingest.files.sheets.cells import SheetOptions
from ingest.files.sheets.grids import is_workbook, open_grids
from ingest.files.sheets.headers import headers_found
from ingest.formats.base.parallel_shell import without_labels
from ingest.formats.base.reading import Document, ParsedFile, ReadContext
from ingest.formats.cable_map import map_file
from ingest.formats.logs import log_file
from ingest.formats.ports import (
    arista,
    ethtool,
    ibdiagnet,
    iblinkinfo,
    ibqueryerrors,
    mlxlink,
    perfquery,
    prometheus,
    readings,
    sonic,
    ufm,
)
from ingest.formats.ports.common.draft import PortDraft
from ingest.formats.ports.common.polls import build_polls
from ingest.formats.records import loss_sheet, temperature_sheet
from ingest.formats.sor import trace_file
from ingest.wire.messages import Message


@dataclass(frozen=True)
class Format:
    name: str
    recognises: Callable[[Document], bool]
    read: Callable[[Document, ReadContext], list[Message] | ParsedFile]


def _has(sign: re.Pattern[str]) -> Callable[[Document], bool]:
    return lambda document: bool(sign.search(document.head))


def _polls(
    read: Callable[[Document, ReadContext], list[PortDraft]],
) -> Callable[[Document, ReadContext], list[Message]]:
    return lambda document, context: build_polls(read(document, context))


JOB_LOG = Format("job_log", log_file.is_job_log, log_file.read_log)

# The first that fits is taken. A job's log may quote any other tool's output, so it comes before them.
FORMATS = (
    Format("sor", trace_file.is_trace, trace_file.read_trace_file),
    JOB_LOG,
    Format("prometheus", _has(prometheus.SIGN), prometheus.read_prometheus),
    Format("ufm_stream", _has(ufm.STREAM_SIGN), _polls(ufm.read_stream)),
    Format("ibdiagnet", _has(ibdiagnet.SIGN), _polls(ibdiagnet.read_ports)),
    # With --report-port, it holds lines of iblinkinfo too.
    Format("ibqueryerrors", _has(ibqueryerrors.SIGN), ibqueryerrors.read_ibqueryerrors),
    Format("iblinkinfo", _has(iblinkinfo.SIGN), _polls(iblinkinfo.read_ports)),
    Format("sonic", _has(sonic.SIGN), _polls(sonic.read_ports)),
    Format("arista", arista.is_arista, _polls(arista.read_ports)),
    Format("mlxlink", _has(mlxlink.SIGN), _polls(mlxlink.read_ports)),
    Format("perfquery", _has(perfquery.SIGN), _polls(perfquery.read_ports)),
    Format("ethtool", _has(ethtool.SIGN), _polls(ethtool.read_ports)),
    Format("kernel_log", log_file.is_kernel_log, log_file.read_log),
    Format("ufm_csv", ufm.is_csv, _polls(ufm.read_csv)),
    # A loss sheet may have the columns of the others as well.
    Format("loss_sheet", loss_sheet.is_loss_sheet, loss_sheet.read_loss_sheet),
    Format("readings", readings.is_readings, readings.read_readings),
    Format("temperatures", temperature_sheet.is_temperature_sheet, temperature_sheet.read_temperature_sheet),
    Format("cable_map", map_file.is_cable_map, map_file.preview_cable_map),
)


def recognise(document: Document, fallback: Format | None = None) -> Format:
    for candidate in FORMATS:
        if candidate.recognises(document):
            return candidate
    if fallback:
        return fallback
    if is_workbook(document.data):
        # Raises for one that is damaged or past a limit, which no format recognises.
        with open_grids(document.name, document.data, None):
            pass
    if prometheus.SIGN.search(without_labels(document.head)):
        raise InputError("Prometheus text with a host's label on each line: save one file a host, or use `collect`")
    if document.name.lower().endswith(".xls"):
        raise InputError("an .xls workbook: save it as .xlsx or as CSV")
    if document.name.lower().endswith((".csv", ".tsv", ".xlsx")):
        headers = headers_found(document.name, document.data, SheetOptions())
        raise InputError(
            "a sheet with neither the headers of loss readings (link, fiber, wavelength, insertion loss), of "
            "temperatures (time, rack or zone, temperature), of modules' readings (time, device, port), nor of a "
            "cable map (a_device, a_port, b_device, b_port)",
            f"; its headers are {headers}: `links import` and `records import` map them with --column" * bool(headers),
        )
    raise InputError("not a format that fiberdrift reads: a SOR trace, a sheet, port counters, or a job or kernel log")
