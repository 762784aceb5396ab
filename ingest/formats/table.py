"""The table of input formats. A file is recognised by its content."""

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
from ingest.formats.records import loss_sheet, temperature_sheet
from ingest.formats.sor import trace_file
from ingest.wire.messages import Message


@dataclass(frozen=True)
class Format:
    name: str
    recognises: Callable[[Document], bool]
    read: Callable[[Document, ReadContext], list[Message] | ParsedFile]


JOB_LOG = Format("job_log", log_file.is_job_log, log_file.read_log)

# The first that fits is taken. A job's log may quote any other tool's output, so it comes before them.
FORMATS = (
    Format("sor", trace_file.is_trace, trace_file.read_trace_file),
    JOB_LOG,
    Format("prometheus", prometheus.is_prometheus, prometheus.read_prometheus),
    Format("ufm_stream", ufm.is_ufm_stream, ufm.read_ufm_stream),
    Format("ibdiagnet", ibdiagnet.is_ibdiagnet, ibdiagnet.read_ibdiagnet),
    # With --report-port, it holds lines of iblinkinfo too.
    Format("ibqueryerrors", ibqueryerrors.is_ibqueryerrors, ibqueryerrors.read_ibqueryerrors),
    Format("iblinkinfo", iblinkinfo.is_iblinkinfo, iblinkinfo.read_iblinkinfo),
    Format("sonic", sonic.is_sonic, sonic.read_sonic),
    Format("arista", arista.is_arista, arista.read_arista),
    Format("mlxlink", mlxlink.is_mlxlink, mlxlink.read_mlxlink),
    Format("perfquery", perfquery.is_perfquery, perfquery.read_perfquery),
    Format("ethtool", ethtool.is_ethtool, ethtool.read_ethtool),
    Format("kernel_log", log_file.is_kernel_log, log_file.read_log),
    Format("ufm_csv", ufm.is_ufm_csv, ufm.read_ufm_csv),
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
    if prometheus.is_prometheus(Document(document.name, without_labels(document.head).encode())):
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
