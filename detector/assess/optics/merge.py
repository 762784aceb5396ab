"""Merges the findings that several fibers have at one place, since they are one fault in a connector or a cable."""

from collections.abc import Mapping, Sequence

from msgspec.structs import asdict, replace

from detector.assess.optics.budget import worst_left_db
from detector.assess.optics.fibers import FiberFinding
from detector.assess.optics.trends import budget_runs_out_at
from detector.assess.optics.visits import VISIT
from detector.model.elements import element_at
from detector.model.findings import FindingKind, Severity
from detector.model.grading import grade
from detector.model.links import Link, Side
from detector.model.optics import LinkFinding
from detector.model.places import SAME_PLACE_ON_MAP_M, tolerance_m
from detector.model.settings import DetectorSettings

HIDES_THE_REST_DB = 3.0
"""A loss of this size can look like the end of the fiber in a trace."""


def without_measured_breaks(places: Sequence[Sequence[FiberFinding]]) -> list[list[FiberFinding]]:
    """Drops a break where another trace of the same visit measured a large loss there, since light still passes."""
    large = [found for place in places for found in place if found.finding.loss_db >= HIDES_THE_REST_DB]

    def is_measured(found: FiberFinding) -> bool:
        return found.finding.passes_light and any(
            other.fiber == found.fiber
            and other.traces[-1].measured_from is found.traces[-1].measured_from
            and abs(other.traces[-1].at - found.traces[-1].at) <= VISIT
            and other.traces[-1].strand != found.traces[-1].strand
            and abs(other.finding.distance_m - found.finding.distance_m) <= tolerance_m(other.finding, found.finding)
            for other in large
        )

    return [[found for found in place if not is_measured(found)] for place in places]


def merge_fibers(
    link: Link, per_fiber: Sequence[FiberFinding], left_db: Mapping[int, float | None], settings: DetectorSettings
) -> LinkFinding | None:
    """One finding for all the fibers at a place. None where no fiber has a fault there now."""
    faults = [found for found in per_fiber if found.is_fault]
    if not faults:
        return None
    faults = [found for found in faults if not found.is_dormant] or faults

    def severity(found: FiberFinding) -> Severity:
        return Severity.WATCH if found.is_dormant else grade(found.finding, settings, left_db.get(found.fiber))

    worst = max(faults, key=lambda found: (severity(found).rank, found.finding.loss_db))
    traces = [trace for found in faults for trace in found.traces]
    runs_out = (budget_runs_out_at(v.traces[-1].at, left_db.get(v.fiber), v.trend_db_per_year) for v in faults)
    finding = LinkFinding(
        **asdict(replace(worst.finding, severity=severity(worst))),
        fibers=tuple(found.fiber for found in faults),
        directions=tuple(sorted({trace.strand.direction for trace in traces})),
        wavelengths_nm=tuple(sorted({trace.strand.wavelength_nm for trace in traces})),
        first_seen=min(found.first_seen for found in faults),
        last_seen=max(trace.at for trace in traces),
        measured_from=traces[0].measured_from,
        budget_left_db=worst_left_db(left_db, (found.fiber for found in faults)),
        trend_db_per_year=max((v.trend_db_per_year for v in faults if v.trend_db_per_year is not None), default=None),
        budget_runs_out_at=min(filter(None, runs_out), default=None),
        follows_temperature=any(found.follows_temperature for found in faults),
    )
    return _on_map(finding, link) if finding.measured_from is Side.A else finding


def _on_map(finding: LinkFinding, link: Link) -> LinkFinding:
    """Adds the element of the cable map that the finding lies in, and the nearest landmark."""
    reach_m = max(tolerance_m(finding), SAME_PLACE_ON_MAP_M if finding.kind is FindingKind.CONNECTOR else 0.0)
    if link.landmarks:
        nearest = min(link.landmarks, key=lambda landmark: abs(landmark.distance_m - finding.distance_m))
        offset_m = round(finding.distance_m - nearest.distance_m, 1)
        finding = replace(
            finding, landmark=nearest.name, landmark_offset_m=offset_m if abs(offset_m) > reach_m else 0.0
        )
    return replace(finding, element=element_at(link, finding.distance_m, reach_m))
