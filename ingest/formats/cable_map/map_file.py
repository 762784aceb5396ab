"""A cable map in any of its three formats."""

from detector.model.errors import InputError
from detector.model.limits import Limits
from detector.model.links import Link
from ingest.files.sheets.cells import SheetOptions
from ingest.files.sheets.reader import is_sheet
from ingest.formats.base.reading import Document, ParsedFile, ReadContext
from ingest.formats.cable_map.ibnetdiscover import is_topology, read_topology
from ingest.formats.cable_map.ndt import NDT_COLUMNS, read_ndt
from ingest.formats.cable_map.records import Plan, Topology
from ingest.formats.cable_map.sheet import COLUMNS, read_plan
from ingest.formats.limits import load_limits


def is_cable_map(document: Document) -> bool:
    return is_topology(document.data) or any(is_sheet(document.data, columns) for columns in (NDT_COLUMNS, COLUMNS))


def read_cable_map(name: str, data: bytes, limits: Limits, options: SheetOptions) -> Plan | Topology:
    """Reads a map in whichever format its content shows. Raises InputError."""
    if is_topology(data):
        return read_topology(name, data)
    if not options.columns and is_sheet(data, NDT_COLUMNS):
        return read_ndt(name, data, options)
    return read_plan(name, data, limits, options)


def preview_cable_map(document: Document, context: ReadContext) -> ParsedFile:
    """Reads a map for a preview, and refuses it otherwise: it goes in by `links import`, which says what changes."""
    if not context.preview:
        raise InputError("is a cable map: load it with `fiberdrift links import`")
    content = read_cable_map(document.name, document.data, load_limits(context.limits_dir), context.sheet_options)
    if isinstance(content, Plan):
        links = tuple(row.link for row in content.rows)
    else:
        links = tuple(Link(name="", a=cable.a.end, b=cable.b.end) for cable in content.cables)
    return ParsedFile(document.name, "cable_map", [], tuple(content.notes), links=links)
