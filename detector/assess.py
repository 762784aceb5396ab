"""From a link's evidence to its state, its cause, and the reasons in words."""

from datetime import UTC, datetime, tzinfo

from msgspec import Struct

from detector.assessment import Assessment, Condition, State
from detector.fabric.optical import optical_opinions
from detector.fabric.settings import FabricSettings
from detector.link_optics import judge_optics
from detector.links import Link, Stage
from detector.optics import OpticalEvidence
from detector.settings import DetectorSettings


class Evidence(Struct, frozen=True):
    link: Link
    optical: OpticalEvidence = OpticalEvidence()


def assess(
    evidence: Evidence, now: datetime, detector: DetectorSettings, fabric: FabricSettings, zone: tzinfo = UTC
) -> Assessment:
    link = evidence.link
    if link.stage is Stage.RETIRED:
        return Assessment(state=State.UNKNOWN, reasons=("The link is retired.",))
    optics = judge_optics(link, evidence.optical, detector)
    opinions = sorted(optical_opinions(link, evidence.optical, optics), key=lambda each: -each.weight)
    lead = next((each for each in opinions if each.cause), None)
    return Assessment(
        state=min((each.state for each in opinions), key=list(State).index, default=State.HEALTHY),
        cause=lead and lead.cause,
        confidence=lead and lead.confidence,
        conditions=tuple(each for each in Condition if any(each in opinion.conditions for opinion in opinions)),
        reasons=tuple(reason for each in opinions for reason in each.reasons),
        action=next((each.action for each in opinions if each.action), None),
        optics=optics,
        needs_retest=any(each.needs_retest for each in opinions),
        since=lead and lead.since,
    )
