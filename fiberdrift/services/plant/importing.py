"""Importing a cable map from a file or from NetBox."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from baseline_store.traces.records import add_sheet
from detector.model.errors import InputError
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.runtime.progress import ProgressTracker, untracked
from fiberdrift.services.plant.cable_map import MapOptions, MapReport, import_plan
from fiberdrift.services.plant.topology import import_topology
from ingest.files.folders import printable
from ingest.files.sheets.cells import SheetOptions
from ingest.files.sheets.grids import read_sheet_file
from ingest.formats.cable_map.map_file import read_cable_map
from ingest.formats.cable_map.netbox.client import fetch_inventory
from ingest.formats.cable_map.netbox.plan import plan_of
from ingest.formats.cable_map.records import Plan
from ingest.formats.limits import load_limits


class MapFile(NamedTuple):
    """A plan, or a topology that the fabric reported."""

    path: Path
    sheets: SheetOptions


class NetBox(NamedTuple):
    url: str
    sites: Sequence[str]


def import_cable_map(
    monitor: Monitor, source: MapFile | NetBox, options: MapOptions, track: ProgressTracker = untracked
) -> MapReport:
    """Imports a plan or a topology. It is read in full before the transaction, so a failed read changes nothing."""
    # Each step takes seconds on a whole site, and has no items to count.
    steps = track(range(3), "Importing links", 3)
    next(steps)
    limits, token = load_limits(monitor.settings.commissioning.limits_dir), monitor.settings.netbox_token
    if isinstance(source, MapFile):
        data = read_sheet_file(source.path)
        content = read_cable_map(str(source.path), data, limits, source.sheets)
        if not (content.rows if isinstance(content, Plan) else content.cables):
            raise InputError(f"{source.path}: holds no links")
    else:
        inventory = fetch_inventory(source.url, token.get_secret_value() if token else None, source.sites)
        content = plan_of(inventory, limits)
        if not content.rows:
            raise InputError(". ".join((f"{source.url}: has no cables between interfaces", *content.notes)))
    next(steps)
    with monitor.batch(options.dry_run) as batch:
        if isinstance(content, Plan):
            report = import_plan(batch, content, options)
            if isinstance(source, MapFile):
                add_sheet(batch.connection, printable(source.path), data, batch.now)
        else:
            report = import_topology(batch, content, options)
        next(steps)
    list(steps)
    return report
