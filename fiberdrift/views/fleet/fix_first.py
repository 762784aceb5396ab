"""The links to fix first, with the reason and the time that is left."""

from collections.abc import Iterable
from typing import TextIO

from alerts.render.assessment import Wording
from alerts.render.reasons.notes import describe_days_left
from detector.model.assessment import Assessment, Condition, State
from fiberdrift.services.fleet.overview import LinkStatus
from fiberdrift.views.fleet.status import describe_state
from ingest.files.sheets.writer import write_csv

_HEADER = (
    *("rank", "link", "state", "cause", "time_left", "days_left_earliest", "days_left_latest", "reason", "action"),
    *("end_a", "end_b", "racks", "stage"),
)


def describe_time_left(assessment: Assessment) -> str:
    """Empty where the link works and no trend says for how long."""
    if assessment.state is State.DOWN:
        return "down now"
    if Condition.FLAPPING in assessment.conditions:
        return "flapping now"
    if Condition.ERRORS in assessment.conditions:
        return "errors now"
    return f"errors {describe_days_left(*assessment.days_left)}" if assessment.days_left else ""


def write_ranking_csv(stream: TextIO, rows: Iterable[LinkStatus], wording: Wording) -> None:
    write_csv(stream, _HEADER, ((place, *_cells(row, wording)) for place, row in enumerate(rows, 1)))


def _cells(row: LinkStatus, wording: Wording) -> tuple[object, ...]:
    link, assessment = row.link, row.assessment
    return (
        *(link.name, assessment.state, assessment.cause, describe_time_left(assessment)),
        *(assessment.days_left or (None, None)),
        *(describe_state(assessment, wording), assessment.advice),
        *(link.a and str(link.a), link.b and str(link.b), ", ".join(link.racks), link.stage),
    )
