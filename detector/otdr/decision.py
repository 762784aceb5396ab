"""From the best explanation of a re-test to its verdict, its findings and its remarks."""

import math

from msgspec.structs import replace

from detector.model.findings import Alignment, Comparison, Finding, Verdict
from detector.model.grading import grade
from detector.model.remarks import About, Remark, remark
from detector.model.settings import DetectorSettings
from detector.otdr import coverage
from detector.otdr.baseline import TraceFit
from detector.otdr.causes import break_finding, classify
from detector.otdr.changes import FittedLoss
from detector.otdr.hypotheses import Hypothesis
from detector.otdr.layout import LONGEST_PATCH_CORD_M
from detector.otdr.pairing import Pairing
from detector.otdr.span import may_hide_connectors, span_loss_db


def decide(best: Hypothesis, baseline: TraceFit, settings: DetectorSettings, budget_db: float | None) -> Comparison:
    pairing, dimming, difference, span = best.pairing, best.dimming, best.difference, best.pairing.span
    length_m = round(span.end_m - (span.start_m if pairing.is_part else pairing.origin_m), 2)
    if best.refusal:
        verdict, doubt = best.refusal
        return Comparison(verdict=verdict, doubt=doubt, length_m=length_m if verdict is Verdict.WRONG_FIBER else None)

    findings, improvements = classify(pairing, [each for each in best.changes if _on_link(pairing, each)], settings)
    if best.is_broken:
        findings.append(break_finding(pairing, passes_light=bool(dimming and dimming.ends_as_before)))
    loss_db = (
        baseline.loss_db if best.is_from_other_end or span is baseline.span else span_loss_db(pairing.baseline, span)
    )
    left_db = None if best.is_broken else _budget_left_db(budget_db, loss_db, findings + improvements)

    noise_db = difference.detectable_db(span.start_m, span.end_m) if difference else math.inf
    detectable_db = max(settings.floor_db, noise_db)
    dark = coverage.may_be_dark(pairing, dimming)
    too_little = coverage.shortfall(pairing, detectable_db, max(settings.noise_limit_db, settings.floor_db))
    shortfall = None if best.is_broken else too_little or dark
    end_is_unmeasured = not best.is_broken and (findings or not too_little) and coverage.end_in_doubt(pairing, dimming)
    remarks = [shortfall] if findings and shortfall else []
    remarks += coverage.setup_remarks(pairing, cord_is_dim=bool(dimming or dark)) + _cord_remarks(best, settings)
    verdict = Verdict.DRIFT if findings else Verdict.INCONCLUSIVE if shortfall else Verdict.OK
    comparison = Comparison(
        verdict=Verdict.BREAK if best.is_broken else verdict,
        doubt=None if findings else shortfall,
        findings=tuple(replace(finding, severity=grade(finding, settings, left_db)) for finding in findings),
        improvements=tuple(improvements),
        detectable_db=round(detectable_db, 2) if math.isfinite(detectable_db) else None,
        length_m=length_m,
        baseline_loss_db=None if loss_db is None else round(loss_db, 2),
        budget_left_db=left_db,
        blind_m=coverage.blind_stretches(pairing, difference),
        unmeasured_end_m=length_m if end_is_unmeasured else None,
        remarks=tuple(remarks),
        alignment=Alignment(
            baseline_start_ns=round(pairing.origin_m / baseline.m_per_ns, 3),
            retest_start_ns=round((pairing.origin_m + pairing.match.shift_m) / baseline.m_per_ns, 3),
            level_offset_db=round(difference.level_offset_db(span.start_m), 3) if difference else 0.0,
        ),
        trunk_m=(pairing.distance_m(span.start_m), pairing.distance_m(span.end_m)) if pairing.is_part else None,
        end_readings=best.end_readings(),
    )
    return _turned_back(comparison, pairing, baseline) if best.is_from_other_end else comparison


def _turned_back(comparison: Comparison, pairing: Pairing, baseline: TraceFit) -> Comparison:
    """For a re-test from the other end: every place is counted from the baseline's link start instead."""
    span = baseline.span
    # That start, in the mirror image or in the baseline from the other end.
    start_m = baseline.layout.end_m - span.start_m if pairing.is_mirrored else pairing.span.end_m
    length_m = start_m - pairing.origin_m

    def turn_m(distance_m: float) -> float:
        return round(max(length_m - distance_m, 0.0), 2)

    def turn(finding: Finding) -> Finding:
        return replace(
            finding,
            distance_m=turn_m(finding.end_m or finding.distance_m),
            end_m=None if finding.end_m is None else turn_m(finding.distance_m),
            also_at_m=tuple(map(turn_m, reversed(finding.also_at_m))),
        )

    how = remark(About.FROM_OTHER_END if pairing.is_mirrored else About.WITH_OPPOSITE_BASELINE)
    return replace(
        comparison,
        doubt=comparison.doubt and replace(comparison.doubt, from_other_end=True),
        remarks=(how, *(replace(each, from_other_end=True) for each in comparison.remarks)),
        alignment=Alignment(
            baseline_start_ns=round(span.start_m / baseline.m_per_ns, 3),
            retest_start_ns=round((start_m + pairing.match.shift_m) / baseline.m_per_ns, 3),
            level_offset_db=0.0,
        ),
        findings=tuple(map(turn, reversed(comparison.findings))),
        improvements=tuple(map(turn, reversed(comparison.improvements))),
        blind_m=tuple((turn_m(to_m), turn_m(from_m)) for from_m, to_m in reversed(comparison.blind_m)),
        unmeasured_end_m=None if comparison.unmeasured_end_m is None else 0.0,
        from_other_end=True,
        end_readings=(None, None),
    )


def _on_link(pairing: Pairing, change: FittedLoss) -> bool:
    span = pairing.span
    if change.end_m is not None:
        return pairing.on_link((change.place_m + change.end_m) / 2)
    if pairing.is_part:
        # A reflection marks its own connector. Loss alone may be that of a new one in the same dead zone.
        return all(map(pairing.on_link, (change.place_m, *(() if change.reflection else change.also_at_m))))
    if span.end_m < change.place_m < span.end_m + LONGEST_PATCH_CORD_M + pairing.tolerance_m and span.end_is_guessed:
        return pairing.on_link(change.place_m) or may_hide_connectors(pairing.baseline, span.start_m)
    return pairing.on_link(change.place_m)


def _cord_remarks(best: Hypothesis, settings: DetectorSettings) -> list[Remark]:
    """A test cord that has begun to lose light is worth knowing about, and is not the link's fault."""
    pairing, remarks = best.pairing, []
    behind = About.LAST_SECTION_LOSS if pairing.span.end_is_guessed else About.RECEIVE_CORD_LOSS
    for change in () if pairing.is_part else best.changes:
        if change.loss_db > 0 and not _on_link(pairing, change) and change.loss_counts(settings.floor_db):
            about = About.LAUNCH_CORD_LOSS if change.place_m < pairing.span.start_m else behind
            remarks.append(remark(about, change.loss_db, change.place_m - pairing.origin_m))
    for end, (prior, gap) in enumerate(zip(best.ends or (), best.end_gaps, strict=False)):
        if prior.may_be_cord and gap and not gap.is_free and gap.loss_db >= settings.floor_db:
            remarks.append(remark(About.MAY_BE_THE_CORD, end, gap.loss_db))
        if prior.mean_db >= settings.floor_db:
            remarks.append(remark(About.PUT_DOWN_TO_THE_CORD, end, prior.mean_db))
    return remarks


def _budget_left_db(budget_db: float | None, baseline_loss_db: float | None, changes: list[Finding]) -> float | None:
    if budget_db is None or baseline_loss_db is None or not math.isfinite(budget_db):
        return None
    return round(budget_db - baseline_loss_db - sum(change.added_loss_db or 0.0 for change in changes), 2)
