"""Gathering what a certification report holds."""

import base64
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection

from baseline_store.db.bulk import chunked
from baseline_store.status.assessments import assessments_by_id
from baseline_store.traces.files import load_files
from baseline_store.traces.records import records_of_paths
from detector.certify import Rules
from detector.certify.readiness import Readiness
from detector.model.certification import LinkResult
from detector.model.records import FiberRecord, Inspection
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.runtime.progress import ProgressTracker, untracked
from fiberdrift.services.certify.certify import open_certification
from fiberdrift.services.certify.readiness import rack_readiness
from fiberdrift.services.lookup.scope import Selection

MAX_IMAGES = 24
MAX_IMAGE_BYTES = 2**20
"""With MAX_IMAGES, this keeps the page small enough to send by mail."""
_IMAGE_TYPES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"BM": "bmp"}
_PATHS_AT_ONCE = 400


class FailedFace(NamedTuple):
    caption: str
    data_url: str


@dataclass(frozen=True)
class CertificationReport:
    title: str
    is_whole_site: bool
    made_at: datetime
    rules: Rules
    results: list[LinkResult]
    racks: list[Readiness]
    states: Mapping[int, str]
    crews: Counter[tuple[str, str, str]]
    """How many records each technician, instrument and calibration date gave."""
    faces: list[FailedFace]


def certification_report(
    monitor: Monitor, selection: Selection, profile: str | None = None, track: ProgressTracker = untracked
) -> CertificationReport:
    with open_certification(monitor, selection, profile) as certification:
        connection, scope = certification.connection, certification.scope
        results = list(track(certification, "Certifying", len(certification)))
        assessments = assessments_by_id(connection, (link.id for link in scope.links))
        crews, failed = _crews_and_failed_inspections(connection, results)
        return CertificationReport(
            title=scope.title,
            is_whole_site=scope.racks is None,
            made_at=monitor.clock().astimezone(monitor.settings.zone),
            rules=certification.rules,
            results=results,
            racks=rack_readiness(certification, results),
            states={link_id: assessment.state.value for link_id, assessment in assessments.items()},
            crews=crews,
            faces=list(_faces(connection, failed[:MAX_IMAGES])),
        )


def _crews_and_failed_inspections(
    connection: Connection, results: list[LinkResult]
) -> tuple[Counter[tuple[str, str, str]], list[tuple[str, str]]]:
    """A failed inspection is given as its caption and its image's digest."""
    crews, failed = Counter[tuple[str, str, str]](), list[tuple[str, str]]()
    for chunk in chunked((result.link for result in results), _PATHS_AT_ONCE):
        records = records_of_paths(connection, (link.path_id for link in chunk))
        for link in chunk:
            own = records[link.path_id]
            for who in (each.conditions for each in own if each.conditions.technician or each.conditions.instrument):
                crews[who.technician or "", who.instrument or "", str(who.calibrated_on or "")] += 1
            failed += _failed_inspections(link.name, own)
    return crews, failed


def _failed_inspections(link: str, records: Sequence[FiberRecord]) -> Iterator[tuple[str, str]]:
    """Those with an image that still count: a later one of the fiber, or of its whole connector, takes their place."""
    inspections = [each for each in records if isinstance(each, Inspection)]
    for index, each in enumerate(inspections, 1):
        later = (other.fiber for other in inspections[index:] if other.end.casefold() == each.end.casefold())
        if each.image_sha256 and not each.passed and {None, each.fiber}.isdisjoint(later):
            caption = link, each.fiber is not None and f"fiber {each.fiber}", each.end and f"end {each.end}"
            yield ", ".join(part for part in caption if part), each.image_sha256


def _faces(connection: Connection, failed: list[tuple[str, str]]) -> Iterator[FailedFace]:
    """Embeds only raster images, known by their first bytes, since other formats could carry scripts."""
    images = load_files(connection, (digest for _, digest in failed))
    for caption, digest in failed:
        data = images[digest]
        kind = next((name for start, name in _IMAGE_TYPES.items() if data.startswith(start)), None)
        if kind and len(data) <= MAX_IMAGE_BYTES:
            yield FailedFace(caption, f"data:image/{kind};base64,{base64.b64encode(data).decode()}")
