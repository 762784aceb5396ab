"""The files that the guides work on: two small simulated sites, and the files for a deployment."""

import csv
import io
import shutil
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from detector.model.links import Direction
from fiberdrift.simulate import dirty_connector, shoot_sor
from fiberdrift.simulate.fabric.cluster import LIT_FIBERS, Port, SimulatedCable, make_cluster
from fiberdrift.simulate.fabric.network import Network
from fiberdrift.simulate.fabric.reports import readings_sheet, topology_file
from fiberdrift.simulate.fiber import Route
from ingest.files.folders import file_errors
from ingest.formats.limits import load_limits
from ingest.formats.sor.names import trace_file_name

# The wheel carries these, as pyproject.toml says. The Compose stack is left out, since it builds from the source.
DEPLOY_FOLDERS = (
    "alertmanager",
    "grafana/dashboards",
    "grafana/provisioning",
    "node-problem-detector",
    "prometheus",
    "slurm",
    "systemd",
)
_WAVELENGTHS_NM = (1310, 1550)
_DIRTY_FIBER, _DIRT_DB = 11, 0.9
_HISTORY, _DECLINE, _READING_EVERY = timedelta(days=21), timedelta(days=10), timedelta(hours=4)


def write_examples(folder: Path, now: datetime) -> list[str]:
    """Writes the example folders and returns their names. One that exists is skipped, since it may have been edited."""
    samples = {"first-day": _first_day(now), "hand-over": _hand_over()}
    with file_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        missing = [name for name in (*samples, "deploy") if not (folder / name).exists()]
        for path, data in (file for name in missing for file in samples.get(name, ())):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
        if "deploy" in missing:
            for name in DEPLOY_FOLDERS:
                shutil.copytree(_deploy_files() / name, folder / "deploy" / name)
    return missing


def _deploy_files() -> Path:
    package = Path(__file__).parents[1]
    return package / "deploy" if (package / "deploy").is_dir() else package.parent / "deploy"


def _first_day(now: datetime) -> Iterator[tuple[str, bytes]]:
    """A running cluster, in which one connector is getting dirty and one laser is fading."""
    cluster = make_cluster(hosts=4, rails=2, uplinks=2)
    network, dirty, fading = Network(cluster, now - _HISTORY), cluster.cables[4], cluster.cables[1]
    share = _READING_EVERY / _DECLINE
    dirt_db, fade_db = share * (network.margin_db(dirty, 2) - 0.5), share * (network.margin_db(fading, 3) - 1.2)

    def steps() -> Iterator[timedelta]:
        while network.now < now:
            if network.now >= now - _DECLINE:
                network.dim(dirty, 2, dirt_db)
                network.fade_laser(fading, 3, fade_db)
            yield _READING_EVERY

    yield "first-day/ibnetdiscover.txt", topology_file(cluster)
    yield "first-day/readings.csv", readings_sheet(network, steps())


def _hand_over() -> Iterator[tuple[str, bytes]]:
    """Two links whose record is complete, with one dirty connector, and that fiber's traces after cleaning."""
    cluster = make_cluster(hosts=2, rails=1, uplinks=0)
    dirty = cluster.cables[1]
    routes = {(cable, fiber): cable.route(fiber) for cable in cluster.cables for fiber in LIT_FIBERS}
    routes[dirty, _DIRTY_FIBER] = dirty_connector(dirty.route(_DIRTY_FIBER), dirty.panels_m[1], _DIRT_DB)
    losses = [
        (cable.name, fiber, nm, round(route.loss_db(nm), 2))
        for (cable, fiber), route in routes.items()
        for nm in _WAVELENGTHS_NM
    ]
    inspections = [(cable.name, end, "pass") for cable in cluster.cables for end in "AB"]
    archive = io.BytesIO()
    with ZipFile(archive, "w", ZIP_DEFLATED) as zipped:
        for (cable, fiber), route in routes.items():
            for name, data in _traces(cable, fiber, route, visit=0):
                zipped.writestr(f"traces/{name}", data)
        zipped.writestr("loss.csv", _sheet("link,fiber,wavelength_nm,insertion_loss_db", losses))
        zipped.writestr("inspection.csv", _sheet("link,end,inspection", inspections))
    yield "hand-over/cable-map.csv", cluster.cable_map()
    yield "hand-over/handover.zip", archive.getvalue()
    yield "hand-over/walkdown.csv", _walkdown((dirty.a, dirty.b))
    for name, data in _traces(dirty, _DIRTY_FIBER, dirty.route(_DIRTY_FIBER), visit=1):
        yield f"hand-over/cleaned/{name}", data


def _traces(cable: SimulatedCable, fiber: int, route: Route, visit: int) -> Iterator[tuple[str, bytes]]:
    for shot, (direction, nm) in enumerate(product(Direction, _WAVELENGTHS_NM)):
        seed = ((cable.seed * 16 + fiber) * 4 + shot) * 2 + visit
        data = shoot_sor(route, seed=seed, wavelength_nm=nm, direction=direction)
        yield trace_file_name(cable.name, fiber, direction, nm), data


def _walkdown(ports: Iterable[Port]) -> bytes:
    checks = [check.name for check in load_limits().walkdown if check.required]
    return _sheet("rack,check,result", [(port.rack, check, "pass") for port in ports for check in checks])


def _sheet(header: str, rows: Iterable[tuple[object, ...]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([header.split(","), *rows])
    return text.getvalue().encode()
