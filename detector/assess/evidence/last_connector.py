"""What the light says of a last connector that a trace could not measure."""

from datetime import timedelta

from msgspec.structs import replace

from detector.assess.evidence.context import LinkContext
from detector.assess.evidence.lanes import lanes_fed_by
from detector.assess.optics.merge import HIDES_THE_REST_DB
from detector.model.findings import Comparison, Defect, Diagnosis, Finding, FindingKind, Verdict
from detector.model.links import Side
from detector.model.optics import OpticalEvidence, Retest
from detector.model.port_health import Levels

_MODULE_ERROR_DB = 3.0
"""A module's own power figures are good to this much."""
_DR4_BUDGET_DB = 3.0
"""The budget to assume where none is known. It is not the largest, since a loss within it clears a connector."""
_READ_WITHIN = timedelta(days=1)
"""A fall in light that began more than this long after a re-test says nothing of the fiber at that re-test."""


def with_last_connectors_settled(context: LinkContext) -> OpticalEvidence:
    """Decides from the light, where it can, whether a re-test lacked a receive cord or met a dark last connector."""
    evidence = context.optical
    settled = {
        retest.id: replace(retest, comparison=comparison)
        for retest in evidence.last_retests
        if retest.comparison and (comparison := _settled(context, retest, retest.comparison))
    }
    retests = tuple(settled.get(each.id, each) for each in evidence.retests)
    return replace(evidence, retests=retests) if settled else evidence


def _settled(context: LinkContext, retest: Retest, comparison: Comparison) -> Comparison | None:
    if comparison.unmeasured_end_m is None or not (
        fed := lanes_fed_by(context.link, retest.strand.fiber, context.settings)
    ):
        return None
    receiver, lanes = fed
    light = context.light[receiver]
    losses_db = [loss_db for lane, loss_db in light.loss.db.items() if not lanes or lane in lanes]
    if not losses_db or not light.read_at or light.read_at <= retest.at:
        return None
    traced_db = sum(each.loss_db for each in comparison.findings)
    unexplained_db = max(losses_db) - traced_db
    # The light's reference may itself be from after the connector went dark, so the levels must be sound too.
    if unexplained_db <= context.recovered_within_db and _is_loss_in_budget(context, receiver, lanes, traced_db):
        verdict = Verdict.DRIFT if comparison.findings else Verdict.OK
        return replace(comparison, verdict=verdict, doubt=None, reason=None, unmeasured_end_m=None)
    fell_by_then = light.loss.since is not None and light.loss.since <= retest.at + _READ_WITHIN
    if unexplained_db < HIDES_THE_REST_DB or not light.far_is_known or not fell_by_then:
        return None
    diagnosis, at_m = Diagnosis(Defect.DARK_LAST_CONNECTOR), comparison.unmeasured_end_m
    dark = Finding(
        kind=FindingKind.CONNECTOR, distance_m=at_m, added_loss_db=round(unexplained_db, 1), diagnosis=diagnosis
    )
    others = (each for each in comparison.findings if abs(each.distance_m - at_m) > each.distance_uncertainty_m)
    return replace(comparison, verdict=Verdict.DRIFT, doubt=None, reason=None, findings=(*others, dark))


def _is_loss_in_budget(context: LinkContext, receiver: Side, lanes: tuple[int, ...], traced_db: float) -> bool:
    """Whether about as much arrives as was sent. A laser that was not read is taken to send 0 dBm."""
    rx = next((port.health.rx.levels for port in context.fabric.at(receiver) if port.health.rx), ())
    tx = next((port.health.tx.levels for port in context.fabric.at(receiver.other) if port.health.tx), ())
    received_dbm, sent_dbm = _of_lanes(rx, lanes), _of_lanes(tx, lanes)
    most_db = (context.link.budget_db or _DR4_BUDGET_DB) + _MODULE_ERROR_DB + traced_db
    return bool(received_dbm) and max(sent_dbm, default=0.0) - min(received_dbm) <= most_db


def _of_lanes(levels: Levels, lanes: tuple[int, ...]) -> list[float]:
    return [dbm for lane, dbm in enumerate(levels, 1) if dbm is not None and (not lanes or lane in lanes)]
