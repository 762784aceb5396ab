"""What the traces that have arrived mean for one row."""

from collections import defaultdict
from collections.abc import Collection

from msgspec.structs import replace

from detector.campaigns import CampaignRow, RowState
from detector.findings import Verdict
from detector.link_optics.looks import is_usable
from detector.link_optics.visits import REPLACEMENTS
from detector.optics import OpticalEvidence, Retest
from detector.wording import describe_fibers

COMPARED = (Verdict.BREAK, Verdict.DRIFT, Verdict.OK)
"""The notes of rows whose traces were compared, worst first."""


def judge_row(row: CampaignRow, fibers: Collection[int] | None, evidence: OpticalEvidence) -> CampaignRow:
    """A row is done once each of its fibers has a trace that can be used. With `fibers` unknown, any one will do."""
    latest = {each.strand: each for each in evidence.retests if each.may_be_since(row.counts_from)}
    answered: defaultdict[int, list[Retest]] = defaultdict(list)
    refused: dict[int, Retest] = {}
    for retest in sorted(latest.values(), key=lambda each: each.at):
        if _answers(retest):
            answered[retest.strand.fiber].append(retest)
        else:
            refused[retest.strand.fiber] = retest
    missing = set(fibers or answered or refused or [0]) - answered.keys()
    if not missing:
        traces = [retest for each in answered.values() for retest in each]
        done_at = max(row.counts_from, *(retest.at for retest in traces))
        return replace(row, state=RowState.DONE, put_back=False, note=_outcome(traces), settled_at=done_at)
    if row.state in (RowState.SKIPPED, RowState.LEFT_OUT):
        return row
    failed = {fiber: refused[fiber] for fiber in sorted(missing & refused.keys())}
    note = (
        _why_back(failed, evidence)
        if failed
        else f"{describe_fibers(missing)} still to come"
        if latest
        else _too_old(evidence)
    )
    return replace(row, state=RowState.TODO, put_back=bool(failed), note=note, settled_at=None)


def _answers(retest: Retest) -> bool:
    """A trace of replaced glass is compared again once the replacement is on record, and is then usable.

    One that is no longer current has become the baseline, or is older than a new one.
    """
    return retest.comparison is None or is_usable(retest) or not retest.current


def _outcome(traces: list[Retest]) -> str:
    verdicts = {retest.comparison.verdict for retest in traces if retest.comparison}
    otherwise = "has a new baseline" if verdicts else "no baseline to compare with"
    return next((verdict.value for verdict in COMPARED if verdict in verdicts), otherwise)


def _why_back(failed: dict[int, Retest], evidence: OpticalEvidence) -> str:
    fibers: defaultdict[str, list[int]] = defaultdict(list)
    for fiber, retest in failed.items():
        if result := retest.comparison:
            fibers[f"{result.verdict.replace('_', ' ')}: {result.reason}"].append(fiber)
    reasons = " ".join(f"{describe_fibers(numbers)} {why.rstrip('.')}." for why, numbers in fibers.items())
    shot_at = max(retest.at for retest in failed.values())
    if any(repair.action in REPLACEMENTS and repair.at >= shot_at for repair in evidence.repairs):
        return f"{reasons} The replacement on record is dated after this trace, so shoot it again."
    return reasons


def _too_old(evidence: OpticalEvidence) -> str:
    if not evidence.retests:
        return ""
    taken_at = max(retest.at for retest in evidence.retests)
    return (
        f"the trace that came is dated {taken_at:%Y-%m-%d %H:%M} UTC, before the opening: "
        "check the OTDR's clock and the otdr_timezone setting"
    )
