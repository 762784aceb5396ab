"""Each link's latest assessment."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection, Row, select

from baseline_store.db.bulk import rows_in, upsert
from baseline_store.plant.links import link_from_row, lock_links
from baseline_store.plant.tables import links
from baseline_store.samples.tables import ports
from baseline_store.status.connectors import save_connector_findings
from baseline_store.status.tables import link_status
from detector.model.assessment import Assessment, State
from detector.model.links import Link
from detector.model.optics import OpticalEvidence
from detector.model.ranking import rank
from detector.model.reasons.gaps import OutOfDate

_ASSESSMENTS = select(link_status.c.link_id, link_status.c.assessment)


def save_assessments(
    connection: Connection, results: Sequence[tuple[Link, OpticalEvidence, Assessment]], now: datetime
) -> None:
    rows = [
        _row(link.id, assessment, now)
        | {"baseline_at": traced.baseline_at, "baseline_taken_at": traced.baseline_taken_at}
        for link, traced, assessment in results
    ]
    upsert(connection, link_status, rows)
    save_connector_findings(connection, {link.id: assessment.optics.findings for link, _, assessment in results})


def amend_assessments(connection: Connection, amended: Mapping[int, Assessment], now: datetime) -> None:
    """Replaces assessments, by link id, where baselines and findings are unchanged. The caller holds the locks."""
    upsert(connection, link_status, [_row(link_id, assessment, now) for link_id, assessment in amended.items()])


def _row(link_id: int, assessment: Assessment, now: datetime) -> dict[str, object]:
    optics = assessment.optics
    return {
        "link_id": link_id,
        "assessment": assessment,
        "assessed_at": now,
        "state": assessment.state.value,
        "rank": rank(assessment),
        "cause": assessment.cause and assessment.cause.value,
        "conditions": ",".join(sorted(assessment.conditions)),
        "has_fiber": assessment.has_fiber,
        "has_findings": bool(optics.findings or optics.loss_changes),
        "needs_retest": assessment.needs_retest,
        "last_retest_at": optics.last_retest_at,
        "look_again_at": assessment.look_again_at,
        "awaits_samples": assessment.awaits_samples,
        "unreviewed": True,
    }


def assessed_links(connection: Connection, link_ids: Iterable[int] | None = None) -> list[tuple[Link, Assessment]]:
    """These links with their assessments or, with none given, every link in order of name."""
    query = select(links, link_status.c.assessment).join(link_status)
    rows: Iterable[Row[*tuple[Any, ...]]] = (
        connection.execute(query.order_by(links.c.key))
        if link_ids is None
        else rows_in(connection, query, links.c.id, link_ids)
    )
    return [(link_from_row(row), row.assessment) for row in rows]


def assessments_by_id(connection: Connection, link_ids: Iterable[int]) -> dict[int, Assessment]:
    return {row[0]: row[1] for row in rows_in(connection, _ASSESSMENTS, link_status.c.link_id, link_ids)}


def assessments_at_rest(connection: Connection, link_ids: Iterable[int]) -> dict[int, Assessment]:
    """These links' assessments, except those scheduled for reassessment, whose time amending would overwrite."""
    query = _ASSESSMENTS.where(link_status.c.look_again_at.is_(None))
    return {row[0]: row[1] for row in rows_in(connection, query, link_status.c.link_id, link_ids)}


def mark_unassessed(connection: Connection, link_id: int, reason: OutOfDate, now: datetime, again_at: datetime) -> str:
    """Marks the assessment out of date, and returns the link's name. Trouble stays, and healthy becomes unknown."""
    (link,) = lock_links(connection, [link_id])
    last = assessments_by_id(connection, [link_id])[link_id]
    state = State.UNKNOWN if last.state is State.HEALTHY else last.state
    earlier = (each for each in last.reasons if not isinstance(each, OutOfDate))
    marked = replace(last, state=state, reasons=(reason, *earlier), look_again_at=again_at)
    amend_assessments(connection, {link_id: marked}, now)
    return link.name


def links_awaiting(connection: Connection, feed_ids: Collection[int]) -> set[int]:
    """The few links that these feeds report on, and whose assessment the next sample may change."""
    awaiting = select(link_status.c.link_id).where(link_status.c.awaits_samples)
    rows = connection.execute(select(ports.c.link_id, ports.c.feed_id).where(ports.c.link_id.in_(awaiting)))
    return {link_id for link_id, feed_id in rows if feed_id in feed_ids}
