"""Racks' readiness, and all that a certification report holds."""

import base64
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Connection

from baseline_store.db.bulk import chunked
from baseline_store.plant.links import name_key
from baseline_store.status.assessments import assessments_by_id
from baseline_store.traces.files import load_files
from baseline_store.traces.records import records_of_paths, sign_offs_by_rack
from detector.certify import Rules
from detector.certify.readiness import Readiness, judge_walkdown
from detector.model.certification import LinkResult
from detector.model.errors import InputError
from detector.model.formatting import natural_key
from detector.model.grouping import grouped
from detector.model.limit_checks import FailedInspection
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.runtime.progress import ProgressTracker, untracked
from fiberdrift.runtime.rules import rules_of
from fiberdrift.services.certify.certify import Certification, certify_scope, open_certification
from fiberdrift.services.lookup.scope import Selection, racks_in, select_scope

MAX_IMAGES = 24
MAX_EMBEDDED_BYTES = 2**20
"""With MAX_IMAGES, this keeps the page small enough to send by mail."""
_IMAGE_TYPES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"BM": "bmp"}
_PATHS_AT_ONCE = 400


class FailedFace(NamedTuple):
    link: str
    inspection: FailedInspection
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


def judge_readiness(
    monitor: Monitor, selection: Selection, profile: str | None = None, track: ProgressTracker = untracked
) -> list[Readiness]:
    with monitor.database.read() as connection:
        rules, scope = rules_of(monitor.settings, profile), select_scope(connection, *selection)
        if not racks_in(scope):
            raise InputError("no link names a rack: import a cable map with a_rack and b_rack")
        certification = certify_scope(connection, scope, rules)
        return _rack_readiness(certification, track(certification, "Certifying", len(certification)))


def _rack_readiness(certification: Certification, results: Iterable[LinkResult]) -> list[Readiness]:
    """Each rack's readiness, no-go first. A link counts in the racks at both of its ends."""
    links = grouped((key, result) for result in results for key in set(map(name_key, result.link.racks)))
    signed, checks = sign_offs_by_rack(certification.connection), certification.rules.limits.walkdown
    judged = (
        Readiness(rack, list(judge_walkdown(checks, signed[name_key(rack)])), links[name_key(rack)])
        for rack in racks_in(certification.scope)
    )
    return sorted(judged, key=lambda each: (each.is_go, natural_key(each.rack)))


def certification_report(
    monitor: Monitor, selection: Selection, profile: str | None = None, track: ProgressTracker = untracked
) -> CertificationReport:
    with open_certification(monitor, selection, profile) as certification:
        connection, scope = certification.connection, certification.scope
        results = list(track(certification, "Certifying", len(certification)))
        assessments = assessments_by_id(connection, (link.id for link in scope.links))
        return CertificationReport(
            title=scope.title,
            is_whole_site=scope.racks is None,
            made_at=monitor.clock().astimezone(monitor.settings.zone),
            rules=certification.rules,
            results=results,
            racks=_rack_readiness(certification, results),
            states={link_id: assessment.state.value for link_id, assessment in assessments.items()},
            crews=_crews(connection, results),
            faces=list(_faces(connection, results)),
        )


def _crews(connection: Connection, results: list[LinkResult]) -> Counter[tuple[str, str, str]]:
    chunks = chunked((result.link.path_id for result in results), _PATHS_AT_ONCE)
    crews = (each.conditions for ids in chunks for own in records_of_paths(connection, ids).values() for each in own)
    named = (who for who in crews if who.technician or who.instrument)
    return Counter((who.technician or "", who.instrument or "", str(who.calibrated_on or "")) for who in named)


def _faces(connection: Connection, results: list[LinkResult]) -> Iterator[FailedFace]:
    """The failed end faces' images. Only raster formats, known by their first bytes, since others can carry scripts."""
    checks = ((result.link.name, each) for result in results for fiber in result.fibers for each in fiber.problems)
    failed = dict.fromkeys(
        (name, why, why.image_sha256)
        for name, check in checks
        if isinstance(why := check.reason, FailedInspection) and why.image_sha256
    )
    for name, inspection, digest in islice(failed, MAX_IMAGES):
        data = load_files(connection, [digest])[digest]
        kind = next((kind for start, kind in _IMAGE_TYPES.items() if data.startswith(start)), None)
        if kind and len(data) <= MAX_EMBEDDED_BYTES:
            yield FailedFace(name, inspection, f"data:image/{kind};base64,{base64.b64encode(data).decode()}")
