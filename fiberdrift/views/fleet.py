"""Links' states as lines, as JSON records and as the sheet of what to fix first."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TextIO

from alerts.render.assessment import Wording
from alerts.render.findings import describe_budget, describe_finding, describe_loss_change
from alerts.render.reasons.notes import describe_days_left
from detector.model.assessment import Assessment, Cause, Condition, FleetRow, State
from detector.model.formatting import counted
from fiberdrift.services.fleet.overview import LinkStatus
from ingest.files.sheets.writer import write_csv

_MAX_NAME_COLUMN = 48
_MAX_FINDINGS_SHOWN = 3
_HEADER = (
    *("rank", "link", "state", "cause", "time_left", "days_left_earliest", "days_left_latest", "reason", "action"),
    *("end_a", "end_b", "racks", "stage"),
)


def status_record(row: FleetRow, wording: Wording) -> dict[str, object]:
    assessment = row.assessment
    return {
        "link": row.name,
        "state": assessment.state,
        "cause": assessment.cause,
        "findings": assessment.optics.findings,
        "stage": row.stage,
        "confidence": assessment.confidence,
        "conditions": assessment.conditions,
        "reasons": wording.sentences(assessment.reasons),
        "action": wording.advice(assessment.action),
        "loss_changes": assessment.optics.loss_changes,
        "budget_left_db": assessment.optics.budget_left_db,
        "fec_margins": assessment.fec_margins,
        "days_left": assessment.days_left,
        "needs_retest": assessment.needs_retest,
        "drain_hosts": assessment.drain_hosts,
        "last_retest_at": assessment.optics.last_retest_at,
        "reason_details": assessment.reasons,
        "action_details": assessment.action,
    }


def status_lines(
    rows: Sequence[FleetRow], wording: Wording, styled: Callable[[str, int], str], hide: State | None = None
) -> Iterator[str]:
    width = min(max(len("LINK"), *(len(row.name) for row in rows)), _MAX_NAME_COLUMN)
    labels = {
        (state, cause): f"{styled(state.value, 9)} {cause or '':<13}" for state in State for cause in (None, *Cause)
    }
    yield f"{'LINK':<{width}}  {'STATE':<9} {'CAUSE':<13} DETAIL\n"
    for row in rows:
        if (assessment := row.assessment).state is not hide:
            label = labels[assessment.state, assessment.cause]
            line = f"{row.name.ljust(width)}  {label} {describe_state(assessment, wording)}"
            yield line.rstrip() + "\n"
    counts = Counter(row.assessment.state for row in rows)
    yield f"\n{counted(len(rows), 'link')}: "
    yield ", ".join(f"{counts[state]:,} {state}" for state in State if counts[state]) + "\n"


def describe_state(assessment: Assessment, wording: Wording) -> str:
    """The findings and the first reason, in a line."""
    optics = assessment.optics
    if not (optics.findings or optics.loss_changes):
        return wording.sentence(assessment.reasons[0]) if assessment.reasons else ""
    changes = [*map(describe_finding, optics.findings), *map(describe_loss_change, optics.loss_changes)]
    if len(changes) > _MAX_FINDINGS_SHOWN:
        changes[_MAX_FINDINGS_SHOWN:] = [f"{len(changes) - _MAX_FINDINGS_SHOWN} more"]
    if optics.budget_left_db is not None:
        changes.append(describe_budget(optics.budget_left_db))
    return " ".join(("; ".join(changes) + ".", *wording.sentences(assessment.reasons[:1])))


def describe_time_left(assessment: Assessment) -> str:
    """When the link will fail, or how it fails now. Empty where it works and no trend says for how long."""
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
