"""Steps in a loss profile: found by binary segmentation, then thinned to those that the noise cannot explain."""

from copy import copy
from itertools import pairwise

import numpy as np

from detector.otdr.cells import PULSE, Floats
from detector.otdr.profile import Gap, Profile, absorb

STEP_SIGMAS = 5.0
"""A step may lie anywhere, so among thousands of places noise alone must not reach this."""
KEEP_SIGMAS = 3.0
"""A connector whose loss is less sure than this is taken as unchanged, which lengthens its neighbors' means."""
FEWEST_CELLS = 3
"""The shortest stretch of backscatter that gives a level."""

_SMALLEST_STEP_DB = 0.03
"""Backscatter itself wanders by about this much along a fiber."""
_SMALLEST_ON_TRIAL_DB = 0.08
_CONNECTOR_ODDS = 6.0
"""In chi-square: a change is about twenty times likelier at a connector than at one place beside it."""
_MOST_STEPS = 200
_WORTH_ANOTHER_LOOK = 0.85
_INFLATED_FACTOR = 5.0
"""A receiver's own noise stays below this, so more is slow wander, or steps that most long means straddle."""
_CLOSE_UP = 4 * PULSE
_ONE_EVENT = 3 * PULSE
"""Steps closer than this are the slope of one event, drawn out by the receiver."""


def find_steps(profile: Profile, gaps: list[Gap]) -> list[Gap]:
    """The gaps, with one added at each step between them, and all measured."""
    if profile.factor > _INFLATED_FACTOR:
        factor = profile.measure_noise(_with_sharp_steps(profile, gaps))
        profile.factor = factor if factor < profile.factor / 2 else profile.factor
    found = _with_steps(profile, gaps)
    # Steps inflate the noise as it was first measured, and may have hidden smaller ones.
    while len(found) > len(gaps) and (factor := profile.measure_noise(found)) < _WORTH_ANOTHER_LOOK * profile.factor:
        profile.factor = factor
        gaps, found = found, _with_steps(profile, found)
    for at in range(len(found)):
        profile.measure(found, at)
    return found


def _with_sharp_steps(profile: Profile, gaps: list[Gap]) -> list[Gap]:
    """The steps that show between short means, against the noise of such means alone."""
    close_up = copy(profile)
    close_up.window = _CLOSE_UP
    close_up.factor = close_up.measure_noise(gaps)
    return _with_steps(close_up, gaps)


def _with_steps(profile: Profile, gaps: list[Gap]) -> list[Gap]:
    found = [gaps[0]]
    budget = _MOST_STEPS - sum(gap.is_step for gap in gaps)
    for before, after in pairwise(gaps):
        splits = _split(profile, before.right, after.left, budget)
        budget -= len(splits)
        found += [*(Gap(at - 1, at + 1, is_step=True) for at in splits), after]
    return found


def _split(profile: Profile, start: int, stop: int, budget: int) -> list[int]:
    splits: list[int] = []
    pending = [(start, stop)]
    while pending and len(splits) < budget:
        start, stop = pending.pop()
        margin = FEWEST_CELLS + 1
        if stop - start < 2 * margin:
            continue
        sizes, scores = _scores(profile, start, stop, margin, profile.window)
        best = int(scores.argmax())
        size_db, sigmas = abs(sizes.item(best)), scores.item(best) ** 0.5 / profile.factor
        # Between close connectors a step cannot prove itself. It gets its chance once the unchanged ones are dropped.
        on_trial = stop - start < profile.window and sigmas > KEEP_SIGMAS and size_db > _SMALLEST_ON_TRIAL_DB
        if on_trial or (sigmas > STEP_SIGMAS and size_db > _SMALLEST_STEP_DB):
            at = start + margin + best
            splits.append(at)
            pending += [(start, at - 1), (at + 1, stop)]
    return sorted(splits)


def _scores(profile: Profile, start: int, stop: int, margin: int, window: int) -> tuple[Floats, Floats]:
    """The step at each cell from the means on its two sides, and its square in units of its variance."""
    weight_before, weight_after = _sides(profile.weight_sums[start : stop + 1], window, margin)
    loss_before, loss_after = _sides(profile.loss_sums[start : stop + 1], window, margin)
    sizes = loss_after / weight_after - loss_before / weight_before
    return sizes, sizes * sizes * (weight_before * weight_after / (weight_before + weight_after))


def _sides(sums: Floats, window: int, margin: int) -> tuple[Floats, Floats]:
    inner = sums[margin:-margin]
    before, after = inner - sums.item(0), sums.item(-1) - inner
    if len(sums) > window + margin:
        full = sums[window:] - sums[:-window]
        before[window - margin :] = full[:-margin]
        after[: len(full) - margin] = full[margin:]
    return before, after


def thin(profile: Profile, gaps: list[Gap]) -> list[Gap]:
    """Join steps that are one event, then drop the least sure gap until every one left is needed."""
    kept = [gaps[0]]
    for gap in gaps[1:]:
        if gap.is_step and kept[-1].is_step and gap.left - kept[-1].right < _ONE_EVENT:
            absorb(kept[-1], gap)
        else:
            kept.append(gap)
    if len(kept) < len(gaps):
        for at in range(len(kept)):
            profile.measure(kept, at)
    while len(kept) > 2:
        margin, at = min((_margin(gap), at) for at, gap in enumerate(kept[1:-1], 1))
        if margin >= 1:
            break
        del kept[at]
        profile.measure(kept, at - 1)
        profile.measure(kept, at)
    for at in range(1, len(kept) - 1):
        if (step := _better_step(profile, kept[at - 1], kept[at], kept[at + 1])) is not None:
            kept[at] = step
            for near in (at - 1, at, at + 1):
                profile.measure(kept, near)
    return kept


def _better_step(profile: Profile, before: Gap, gap: Gap, after: Gap) -> Gap | None:
    """A connector may have been left with the loss of a step near it, which its neighbors had hidden."""
    if gap.is_step or gap.keep or abs(gap.loss_db) < _SMALLEST_ON_TRIAL_DB:
        return None
    start, stop = max(before.right, gap.left - profile.window), min(after.left, gap.right + profile.window)
    margin = FEWEST_CELLS + 1
    if min(gap.left - start, stop - gap.right) < margin or not profile.is_usable(start, start + 1, stop - 1):
        return None
    _, scores = _scores(profile, start, stop, margin, stop - start)
    best = int(scores.argmax())
    at = start + margin + best
    gain = (scores.item(best) - scores.item(gap.left - start - margin)) / profile.factor**2
    is_clear = profile.is_usable(at - margin, at - 1, at, at + margin - 1)
    return Gap(at - 1, at + 1, is_step=True) if gain > _CONNECTOR_ODDS and is_clear else None


def _margin(gap: Gap) -> float:
    # A step that was found stays a little below its threshold, so that its loss does not move to a connector.
    return 1.0 if gap.keep else gap.sigmas / (STEP_SIGMAS - 1 if gap.is_step else KEEP_SIGMAS)


def middle(profile: Profile, gap: Gap, start: int, stop: int) -> float:
    """Where a step is half done, in cells: the place of a sharp step that leaves the same area under the profile."""
    before, _ = profile.mean(max(start, gap.left - 16 * PULSE), gap.left)
    after, _ = profile.mean(gap.right, min(stop, gap.right + 16 * PULSE))
    if before == after:
        return (gap.left + gap.right) / 2
    done = np.clip((profile.loss_db[gap.left - 1 : gap.right + 1] - before) / (after - before), -0.2, 1.2)
    return gap.right + 1 - float(done.sum())
