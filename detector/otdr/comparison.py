"""Compare a re-test with its baseline: align, fit, scan, decide."""

from collections.abc import Sequence
from typing import NamedTuple

from detector.model.findings import Comparison, Verdict
from detector.model.remarks import About, Remark, Unusable, remark
from detector.model.settings import DetectorSettings
from detector.model.trace import Trace
from detector.otdr.baseline import TraceFit, fit_trace
from detector.otdr.decision import decide
from detector.otdr.hypotheses import Hypothesis, fit, is_likelier, may_be_from_other_end, overlay, scan
from detector.otdr.layout import Layout, survey
from detector.otdr.pairing import align
from detector.otdr.setup import LONE, Part, SameCords, TraceSetup

_DEFAULTS = DetectorSettings()
_UNKNOWN = TraceSetup()
_AT_ONCE = 25
"""How many pairs go through each step together. Its code then stays in the processor's cache, which saves a tenth."""


class TracePair(NamedTuple):
    """A re-test, with its baseline and all else that it is compared with."""

    baseline: TraceFit | Unusable
    trace: Trace
    setup: TraceSetup = _UNKNOWN
    budget_db: float | None = None
    """The loss that the link may have in all."""
    part: Part | None = None
    same_cords: SameCords = LONE
    opposite: TraceFit | None = None
    """The strand's baseline from its other end, which shows more than a mirror image can."""


def compare_all(retests: Sequence[TracePair], settings: DetectorSettings = _DEFAULTS) -> list[Comparison]:
    """What has changed in each fiber since its baseline.

    Distances are from the baseline's end of the link, on its scale. With a `part` they are from the re-test's link
    start, and `trunk_m` says where the part lies; its end connectors meet other cords now, and so are no findings.
    """
    return [
        each for at in range(0, len(retests), _AT_ONCE) for each in _compared(retests[at : at + _AT_ONCE], settings)
    ]


def _compared(retests: Sequence[TracePair], settings: DetectorSettings) -> list[Comparison]:
    surveys = [_surveyed(retest) for retest in retests]
    usable = [each for each in surveys if isinstance(each, _Surveyed)]
    stated = _explained(usable, settings)
    best = [_from_likelier_end(*each, settings) for each in zip(usable, stated, strict=True)]
    decided = (
        decide(it, each.baseline, settings, each.retest.budget_db) for it, each in zip(best, usable, strict=True)
    )
    return [next(decided) if isinstance(each, _Surveyed) else each for each in surveys]


class _Surveyed(NamedTuple):
    retest: TracePair
    baseline: TraceFit
    layout: Layout


def _surveyed(retest: TracePair) -> _Surveyed | Comparison:
    """Finds the re-test's layout, or returns the verdict where the two traces cannot be compared at all."""
    baseline = retest.baseline
    if isinstance(baseline, Unusable):
        return _inconclusive(remark(About.BASELINE_UNUSABLE, baseline))
    if baseline.wavelength_nm != retest.trace.wavelength_nm:
        return _inconclusive(remark(About.OTHER_WAVELENGTH, baseline.wavelength_nm, retest.trace.wavelength_nm))
    seen = survey(retest.trace, baseline.m_per_ns)
    if isinstance(seen, Unusable):
        return _inconclusive(remark(About.RETEST_UNUSABLE, seen))
    return _Surveyed(retest, baseline, seen)


def _explained(pairs: Sequence[_Surveyed], settings: DetectorSettings) -> list[Hypothesis]:
    aligned = [align(baseline, retest.trace, layout, retest.setup, retest.part) for retest, baseline, layout in pairs]
    overlaid = [overlay(it, settings, each.retest.same_cords) for it, each in zip(aligned, pairs, strict=True)]
    fit(overlaid)
    return [scan(each, settings) for each in overlaid]


def _from_likelier_end(pair: _Surveyed, stated: Hypothesis, settings: DetectorSettings) -> Hypothesis:
    retest = pair.retest
    if retest.part is not None:
        return stated
    for turned in retest.opposite, pair.baseline.from_other_end if may_be_from_other_end(stated) else None:
        if turned is not None:
            # The other traces were shot from the stated end, so their cords met the other connectors.
            (other,) = _explained([_Surveyed(retest._replace(same_cords=LONE), turned, pair.layout)], settings)
            other.is_from_other_end = True
            if is_likelier(other, stated):
                return other
    return stated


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
    return compare_all([TracePair(baseline, retest, setup, budget_db, part, same_cords)], settings)[0]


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


def _inconclusive(doubt: Remark) -> Comparison:
    return Comparison(verdict=Verdict.INCONCLUSIVE, doubt=doubt)
