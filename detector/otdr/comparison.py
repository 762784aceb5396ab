"""Compare a re-test with its baseline: align, fit, scan, decide."""

from detector.model.findings import Comparison, Verdict
from detector.model.settings import DetectorSettings
from detector.model.trace import Trace
from detector.otdr.baseline import TraceFit, fit_trace
from detector.otdr.decision import decide
from detector.otdr.hypotheses import Hypothesis, fit, likelier, may_be_from_other_end, scan
from detector.otdr.layout import Unusable, survey
from detector.otdr.pairing import align
from detector.otdr.setup import LONE, Part, SameCords, TraceSetup

_DEFAULTS = DetectorSettings()
_UNKNOWN = TraceSetup()
_AFTER_UNUSABLE = {
    Unusable.EMPTY: "Let the acquisition finish, and save it again.",
    Unusable.NO_FIBER: "Check that the cord is plugged into the instrument, and test again; average longer if it was.",
    Unusable.TOO_MANY_PEAKS: "Check that no transmitter is lighting the fiber, and test again.",
}


def compare_with_fit(
    baseline: TraceFit | Unusable,
    retest: Trace,
    setup: TraceSetup = _UNKNOWN,
    *,
    settings: DetectorSettings = _DEFAULTS,
    budget_db: float | None = None,
    part: Part | None = None,
    same_cords: SameCords = LONE,
) -> Comparison:
    """What has changed in a fiber since its baseline. `budget_db` is the loss that the link may have in all.

    Distances are from the baseline's end of the link, on its scale. With a `part` they are from the re-test's link
    start, and `trunk_m` says where the part lies; its end connectors meet other cords now, and so are no findings.
    """
    if isinstance(baseline, Unusable):
        return _inconclusive(f"The baseline {baseline.value}. Take a new baseline.")
    if (nm := baseline.wavelength_nm) != (now_nm := retest.wavelength_nm):
        return _inconclusive(f"The baseline is at {nm} nm and the re-test at {now_nm} nm. Re-test at {nm} nm.")
    seen = survey(retest, baseline.m_per_ns)
    if isinstance(seen, Unusable):
        return _inconclusive(f"The re-test {seen.value}. {_AFTER_UNUSABLE[seen]}")

    def explain(reference: TraceFit) -> Hypothesis:
        aligned = align(reference, retest, seen, setup, part)
        fitted = fit(aligned, settings, same_cords)
        return scan(fitted, settings)

    best = explain(baseline)
    if part is None and may_be_from_other_end(best) and baseline.from_other_end:
        best = likelier(best, explain(baseline.from_other_end))
    return decide(best, baseline, settings, budget_db)


def compare(
    baseline: Trace,
    retest: Trace,
    *,
    settings: DetectorSettings = _DEFAULTS,
    launch_m: float | None = None,
    baseline_launch_m: float | None = None,
    length_m: float | None = None,
    receive_m: float | None = None,
    budget_db: float | None = None,
    part: Part | None = None,
) -> Comparison:
    """`compare_with_fit`, for a baseline that is used once.

    `launch_m` replaces the launch cord that the re-test declares, and `baseline_launch_m` the baseline's; 0 means
    none. Where the baseline declares no cord, `launch_m` alone serves both: the baseline's link is taken to start
    at the same connector. The link's planned `length_m`, or the baseline's `receive_m`, says where the link ends.
    With a `part`, `baseline_launch_m` and `length_m` may mark out any stretch of the baseline.
    """
    known = TraceSetup(launch_m=baseline_launch_m, length_m=length_m, receive_m=receive_m)
    fitted, setup = fit_trace(baseline, known, is_part=part is not None), TraceSetup(launch_m=launch_m)
    return compare_with_fit(fitted, retest, setup, settings=settings, budget_db=budget_db, part=part)


def _inconclusive(reason: str) -> Comparison:
    return Comparison(verdict=Verdict.INCONCLUSIVE, reason=reason)
